"""The charts of document clusters."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.clustering.breakdown import Breakdown
from bitsift.reports.charts.base import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOUR,
    Chart,
    build_channel,
    build_chart_data,
    build_wide_chart,
)

_ROW_HEIGHT = 24
#: The width in pixels beyond which a theme's name is truncated. Generated names are shorter.
_NAME_LIMIT = 320
_MINIMAL_AXIS = {"ticks": False, "domain": False, "labelLimit": _NAME_LIMIT, "labelPadding": 6}


def widen_name_axes(chart: Chart) -> Chart:
    """Return `chart` with a label limit of `_NAME_LIMIT` on its nominal axes."""
    encoding = chart.spec["encoding"]
    if not isinstance(encoding, dict):
        return chart
    widened = {
        name: encoding[name] | {"axis": encoding[name]["axis"] | {"labelLimit": _NAME_LIMIT}}
        for name in "xy"
        if encoding[name]["type"] == "nominal"
    }
    return Chart({**chart.spec, "encoding": encoding | widened})


def _build_heat_map(
    rows: pl.DataFrame,
    titles: tuple[str, str],
    colour: Mapping[str, object],
    tooltip: Sequence[object],
) -> Chart:
    """Build a heat map of `row` by `column`, in order of appearance, with optional `text`."""
    n_columns = rows["column"].n_unique()
    label_width = 7.5 * max(map(len, rows["column"].cast(pl.String).unique()), default=0)
    step = int(np.clip(800 // max(n_columns, 1), 16, 40 if label_width < 40 else 64))
    rotation = {"labelAngle": -45 if step >= 24 else -90, "labelAlign": "left"}
    is_short = label_width < step
    angle = {"labelAngle": 0} if is_short else rotation
    column_axis = _MINIMAL_AXIS | angle | {"orient": "top"}
    encoding = {
        "y": build_channel("row", None, "nominal", sort=None, axis=_MINIMAL_AXIS),
        "x": build_channel("column", titles[1], "nominal", sort=None, axis=column_axis),
        "tooltip": [
            build_channel("row", titles[0], "nominal"),
            build_channel("column", titles[1], "nominal"),
            *tooltip,
        ],
    }
    layers: list[object] = [
        {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": colour}}
    ]
    if "text" in rows.columns:
        text_colour = {
            "condition": {"test": "datum.is_dark", "value": "white"},
            "value": TEXT_COLOUR,
        }
        text = {"text": build_channel("text", None, "nominal"), "color": text_colour}
        layers.append({"mark": {"type": "text", "fontSize": 11}, "encoding": text})
    return build_wide_chart(
        rows, {"step": _ROW_HEIGHT}, width={"step": step}, encoding=encoding, layer=layers
    )


def _build_ratio_colour(title: str, max_ratio: int) -> Mapping[str, object]:
    scale = {
        "type": "log",
        "domain": [1 / max_ratio, 1, max_ratio],
        "range": [ORANGE, "#F7F7F7", BLUE],
        "interpolate": "rgb",
        "clamp": True,
    }
    legend = {"values": [1 / max_ratio, 1, max_ratio], "format": ".2~f", "titleLimit": 300}
    return build_channel("ratio", title, scale=scale, legend=legend)


def build_word_heat_map(masses: np.ndarray, names: list[str], word_clusters: pl.DataFrame) -> Chart:
    """Build a heat map of the lift of each word cluster in each document cluster."""
    fractions = masses / masses.sum(axis=1, keepdims=True)
    ratios = fractions / (masses.sum(axis=0) / masses.sum())
    row, column = np.indices(masses.shape).reshape(2, -1)
    words = word_clusters["top_words"]
    cells = {
        "row": pl.Series(names).gather(row),
        "column": words.list.head(2).list.join(", ").gather(column),
        "words": words.list.head(8).list.join(", ").gather(column),
        "share": fractions.ravel(),
        "ratio": np.maximum(ratios.ravel(), 0.01),
    }
    tooltip = [
        build_channel("words", "Words", "nominal"),
        build_channel("share", "Share of the cluster's words", format=".1%"),
        build_channel("ratio", "Times the usual", format=".2f"),
    ]
    colour = _build_ratio_colour("Times the usual share", 8)
    return _build_heat_map(pl.DataFrame(cells), ("Cluster", "Word cluster"), colour, tooltip)


def build_breakdown_chart(breakdown: Breakdown, names: list[str]) -> Chart:
    """Build a heat map of each cluster's share of each group. An asterisk marks p <= 0.05."""
    share = pl.col("share")
    rows = breakdown.shares.filter(pl.col("cluster") < len(names)).sort(
        "cluster", maintain_order=True
    )
    rows = rows.select(
        "count",
        "share",
        row=pl.col("cluster").replace_strict(range(len(names)), names),
        column="group",
        ratio=(share / pl.col("overall_share")).fill_nan(1).clip(0.01),
        text=(share * 100).round().cast(pl.Int64).cast(pl.String)
        + pl.when(pl.col("p_adjusted") <= 0.05).then(pl.lit("%*")).otherwise(pl.lit("%")),
    ).with_columns(is_dark=pl.col("ratio") > 2.3)
    tooltip = [
        build_channel("count", "Documents"),
        build_channel("share", "Share of the group", format=".1%"),
    ]
    return _build_heat_map(
        rows, ("Cluster", "Group"), _build_ratio_colour("Times the overall share", 4), tooltip
    )


def build_level_chart(level: pl.DataFrame, names: list[str]) -> Chart:
    """Build a heat map of each cluster's distribution over the clusters at another k."""
    share = pl.col("share_of_cluster")
    main_cluster = pl.col("cluster").sort_by(share).last().over("level_cluster")
    level = level.filter(share >= 0.02, pl.col("cluster") < len(names)).with_columns(
        main_cluster=main_cluster
    )
    rows = level.sort("main_cluster", "level_cluster", "cluster").select(
        share=share,
        row=pl.col("cluster").replace_strict(range(len(names)), names),
        column="level_name",
        text=(share * 100).round().cast(pl.Int64).cast(pl.String) + "%",
        is_dark=share > 0.6,
    )
    scale = {"domain": [0, 1], "range": ["#F2F7FB", BLUE], "interpolate": "rgb"}
    colour = build_channel("share", None, scale=scale, legend=None)
    title = f"At {level['k'][0]} clusters"
    return _build_heat_map(
        rows, ("Cluster", title), colour, [build_channel("share", "Share", format=".0%")]
    )


def build_dendrogram(masses: np.ndarray, names: list[str]) -> Chart:
    """Build a dendrogram with each merge at the information, in bits, that remains after it."""
    tree = agglomerate(masses)
    leaves = {row: [row] for row in range(len(names))}
    for target, source in tree.pairs.tolist():
        leaves[target] += leaves.pop(source)
    (order,) = leaves.values()
    information = tree.compute_information_curve()[::-1]
    node_positions = {row: (information[0], float(order.index(row))) for row in order}
    segments = []
    for bits, (target, source) in zip(information[1:], tree.pairs.tolist(), strict=True):
        (x1, y1), (x2, y2) = node_positions[target], node_positions.pop(source)
        segments += [(x1, y1, bits, y1), (x2, y2, bits, y2), (bits, y1, bits, y2)]
        node_positions[target] = bits, (y1 + y2) / 2
    rules = pl.DataFrame(segments, ["x", "y", "x2", "y2"], orient="row")
    labels = pl.DataFrame(
        {"name": [names[row] for row in order], "x": information[0]}
    ).with_row_index("y")
    x_scale = {"reverse": True, "nice": False, "domain": [0, information[0]]}
    encoding = {
        "x": build_channel("x", "Bits kept after merging", scale=x_scale, axis={"tickCount": 6}),
        "y": build_channel(
            "y", None, axis=None, scale={"domain": [len(order) - 0.5, -0.5], "nice": False}
        ),
    }
    text = {
        "type": "text",
        "align": "right",
        "dx": -6,
        "limit": _NAME_LIMIT,
        "fontSize": 12,
        "color": TEXT_COLOUR,
    }
    layers = [
        {
            "data": build_chart_data(rules),
            "mark": {"type": "rule", "color": BLUE, "strokeWidth": 1.5},
            "encoding": {"x2": {"field": "x2"}, "y2": {"field": "y2"}},
        },
        {
            "data": build_chart_data(labels),
            "mark": text,
            "encoding": {"text": build_channel("name", None, "nominal")},
        },
    ]
    return Chart(
        {
            "width": "container",
            "height": _ROW_HEIGHT * len(order),
            "encoding": encoding,
            "layer": layers,
        }
    )


def build_size_chart(clusters: pl.DataFrame, names: list[str]) -> Chart:
    """Build a stacked bar chart of each cluster's inliers and outliers."""
    categories = ["Fits the cluster", "Nearest, but like none"]
    rows = (
        clusters.head(len(names))
        .select(pl.col("size") - pl.col("like_none"), "like_none", name=pl.Series(names))
        .rename(dict(zip(["size", "like_none"], categories, strict=True)))
        .unpivot(index="name")
    )
    encoding = {
        "y": build_channel("name", None, "nominal", sort=None, axis=_MINIMAL_AXIS),
        "x": build_channel("value", "Documents"),
        "color": build_channel(
            "variable", None, "nominal", scale={"domain": categories, "range": [BLUE, GREY]}
        ),
        "order": build_channel("variable", None, "ordinal"),
        "tooltip": [
            build_channel("name", "Cluster", "nominal"),
            build_channel("value", "Documents"),
        ],
    }
    return build_wide_chart(rows, {"step": _ROW_HEIGHT}, mark="bar", encoding=encoding)
