"""The links as a directed graph, and as a heat map by lag."""

import numpy as np
import polars as pl

from bitsift.reports.charts.base import (
    BLUE,
    GREEN,
    RED,
    TEXT_COLOUR,
    Chart,
    ChartSpec,
    build_channel,
    build_chart_data,
    build_wide_chart,
)
from bitsift.reports.charts.series import build_panel_spec

_MAX_PAIRS = 40
_POINTS_PER_EDGE = 14
_ARROW_ANGLE = "atan2(datum.dx * width / 3.2, datum.dy * height / 2.5) * 180 / PI"
_SIGN_LABELS = {1: "raises", -1: "lowers", 0: "other"}
_COLOUR_CHANNEL = build_channel(
    "effect",
    None,
    "nominal",
    scale={"domain": list(_SIGN_LABELS.values()), "range": [BLUE, RED, GREEN]},
)
_BITS_TOOLTIP = build_channel("bits", "bits", format=".3f")
_PAIR_AXIS = {
    "grid": True,
    "zindex": 0,
    "labelExpr": "split(datum.label, '\\n')",
    "labelOffset": -6,
    "labelLimit": {"expr": "containerSize()[0] * 0.55 || 320"},
}


def aggregate_pairs(links: pl.DataFrame) -> pl.DataFrame:
    """Aggregate the links of each pair over its lags.

    Parameters
    ----------
    links
        The table of links.

    Returns
    -------
    polars.DataFrame
        The 40 pairs of most bits, with their lags and the sign at the shortest lag.
    """
    pairs = links.group_by("source", "target", maintain_order=True).agg(
        pl.sum("bits"),
        effect=pl.col("sign").sort_by("lag").first().replace_strict(_SIGN_LABELS),
        lags=pl.col("lag").sort().cast(pl.String).str.join(", "),
    )
    return pairs.sort("bits", descending=True, maintain_order=True).head(_MAX_PAIRS)


def build_driver_graph(pairs: pl.DataFrame, variables: list[str]) -> Chart:
    """Draw the linked variables in a circular layout, with one edge per pair.

    Parameters
    ----------
    pairs
        The output of `aggregate_pairs`.
    variables
        All variable names, in layout order.

    Returns
    -------
    Chart
    """
    names = [name for name in variables if name in {*pairs["source"], *pairs["target"]}]
    angle_fractions = (np.arange(len(names)) + 0.5 * (len(names) % 2 == 0)) / len(names)
    positions = 1j * np.exp(-2j * np.pi * angle_fractions)
    nodes = pl.DataFrame({"name": names, "x": positions.real, "y": positions.imag})
    lines, arrowheads = _build_edge_layers(
        _compute_edge_paths(pairs, dict(zip(names, positions, strict=True)))
    )
    node_mark = {"type": "circle", "size": 170, "color": TEXT_COLOUR, "opacity": 1}
    labels = [_build_label_layer(nodes, halo=halo) for halo in (True, False)]
    axes = {
        name: build_channel(name, None, axis=None, scale={"domain": [-limit, limit], "nice": False})
        for name, limit in (("x", 1.6), ("y", 1.25))
    }
    layers: list[ChartSpec] = [
        lines,
        *labels,
        arrowheads,
        {"data": build_chart_data(nodes), "mark": node_mark},
    ]
    return Chart(build_panel_spec(layers, height=300 + 10 * min(len(names), 24), encoding=axes))


def _compute_edge_paths(pairs: pl.DataFrame, positions: dict[str, complex]) -> pl.DataFrame:
    """Return the points of each edge, which is curved so that opposite edges do not overlap."""
    points = []
    for index, pair in enumerate(pairs.iter_rows(named=True)):
        start, end = positions[pair["source"]], positions[pair["target"]]
        length = abs(end - start)
        fraction = np.linspace(0.07 / length, 1 - 0.12 / length, _POINTS_PER_EDGE)
        path = start + (end - start) * (fraction + 0.3j * fraction * (1 - fraction))
        points += [
            pair | {"arrow": index, "order": order, "x": point.real, "y": point.imag}
            for order, point in enumerate(path)
        ]
    return pl.DataFrame(points)


def _build_edge_layers(paths: pl.DataFrame) -> tuple[ChartSpec, ChartSpec]:
    """Return the layers of the edges' lines and arrowheads."""
    tooltip = [build_channel(name, name, "nominal") for name in ("source", "target", "lags")]
    encoding = {"color": _COLOUR_CHANNEL, "tooltip": [*tooltip, _BITS_TOOLTIP]}
    width_scale = {"type": "sqrt", "domainMin": 0, "range": [0.8, 5]}
    line_encoding: ChartSpec = {"detail": {"field": "arrow"}, "order": {"field": "order"}}
    line_encoding["strokeWidth"] = build_channel("bits", None, legend=None, scale=width_scale)
    segments = paths.with_columns(dx=pl.col("x").diff(), dy=pl.col("y").diff())
    lines: ChartSpec = {
        "data": build_chart_data(paths),
        "mark": {"type": "line", "opacity": 0.85},
        "encoding": encoding | line_encoding,
    }
    arrowheads: ChartSpec = {
        "data": build_chart_data(segments.filter(order=_POINTS_PER_EDGE - 1)),
        "transform": [{"calculate": _ARROW_ANGLE, "as": "angle"}],
        "mark": {"type": "point", "shape": "triangle", "filled": True, "size": 190, "opacity": 1},
        "encoding": encoding | {"angle": build_channel("angle", None, scale=None)},
    }
    return lines, arrowheads


def _build_label_layer(nodes: pl.DataFrame, *, halo: bool) -> ChartSpec:
    mark: ChartSpec = {"type": "text", "fontSize": 13, "fontWeight": 600, "color": TEXT_COLOUR}
    mark |= {
        "dy": {"expr": "datum.y < -0.01 ? 19 : -17"},
        "dx": {"expr": "datum.x * abs(datum.x) * width / 16"},
        "limit": {"expr": "width * 0.36"},
    }
    return {
        "data": build_chart_data(nodes),
        "mark": mark
        | ({"stroke": "white", "strokeWidth": 4, "strokeJoin": "round"} if halo else {}),
        "encoding": {"text": {"field": "name"}, "tooltip": {"field": "name"}},
    }


def build_lag_heatmap(links: pl.DataFrame, pairs: pl.DataFrame) -> Chart:
    """Draw each pair's bits at each lag.

    Parameters
    ----------
    links
        The table of links.
    pairs
        The output of `aggregate_pairs`.

    Returns
    -------
    Chart
    """
    cells = pairs.select("source", "target").join(
        links, ["source", "target"], maintain_order="left"
    )
    cells = cells.select(
        "lag",
        "bits",
        pair=pl.col("source") + "\n→ " + pl.col("target"),
        effect=pl.col("sign").replace_strict(_SIGN_LABELS),
    )
    used_lags = sorted(set(cells["lag"]))
    lags = (
        list(range(min(used_lags[0], 1), max(used_lags[-1], 5) + 1))
        if used_lags[-1] <= 30
        else used_lags
    )
    opacity_scale = {"type": "sqrt", "domainMin": 0, "range": [0.15, 1]}
    lag_axis = {"labelAngle": 0, "labelOverlap": True}
    encoding = {
        "x": build_channel(
            "lag", "Lag, in steps", "ordinal", scale={"domain": lags}, axis=lag_axis
        ),
        "y": build_channel("pair", None, "nominal", sort=None, axis=_PAIR_AXIS),
        "color": _COLOUR_CHANNEL | {"legend": None},
        "opacity": build_channel("bits", None, scale=opacity_scale, legend=None),
        "tooltip": [
            build_channel("pair", "pair", "nominal"),
            build_channel("lag", "lag"),
            _BITS_TOOLTIP,
        ],
    }
    mark = {"type": "rect", "stroke": "white", "cornerRadius": 2}
    return build_wide_chart(cells, 32 * len(pairs), mark=mark, encoding=encoding)
