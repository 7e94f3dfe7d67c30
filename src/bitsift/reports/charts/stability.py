"""The charts shared by the analyses that select a number of clusters or topics."""

from collections.abc import Mapping

import polars as pl

from bitsift.reports.charts.base import (
    BLUE,
    CATEGORY_COLOURS,
    ORANGE,
    RED,
    TEXT_COLOUR,
    Chart,
    build_channel,
    build_chart_data,
    build_wide_chart,
)

_MAX_POINTS = 3000
_MIN_POINTS_PER_CLUSTER = 10
_MAX_CONFUSION_LABELS = 60
#: Hennig's stability bands: the minimum mean Jaccard index, the name and the colour of each.
STABILITY_BANDS = ((0.75, "stable", BLUE), (0.6, "doubtful", ORANGE), (0.0, "unstable", RED))
#: The Vega-Lite properties of a categorical axis beside bars or heatmap cells.
NAME_AXIS = {"labelLimit": 170, "labelPadding": 5, "ticks": False, "domain": False}
_MARKER_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross")


def build_stability_curve(
    curve: pl.DataFrame,
    chosen_k: int,
    *,
    title: str = "Stability",
    unit_name: str = "clusters",
    max_score: float | None = None,
) -> Chart:
    """Build a line chart of the score against k, with a band of two standard errors.

    Parameters
    ----------
    curve
        The columns `k`, `score` and `standard_error`.
    chosen_k
        The k to highlight.
    title
        The title of the y axis.
    unit_name
        The plural noun that k counts, for the title of the x axis.
    max_score
        The maximum possible score, at which the band is clipped.

    Returns
    -------
    Chart
        A full-width chart.
    """
    score, margin = pl.col("score"), 2 * pl.col("standard_error").fill_nan(None).fill_null(0)
    high = (score + margin).clip(upper_bound=max_score)
    rows = curve.select("k", "score", "standard_error", low=score - margin, high=high)
    ks = rows["k"].to_list()
    ticks = {"values": ks} if len(ks) <= 20 else {"tickMinStep": 1}
    axis = {"format": "d", "grid": False, "labelOverlap": True, **ticks}
    x = build_channel(
        "k",
        f"Number of {unit_name}",
        axis=axis,
        scale={"zero": False, "nice": False, "padding": 14},
    )
    y = build_channel("score", title, scale={"zero": False})
    tooltip = [
        build_channel("k", "k"),
        build_channel("score", title, format=".3f"),
        build_channel("standard_error", "Standard error", format=".3f"),
    ]
    chosen_k_filter = {"transform": [{"filter": {"field": "k", "equal": int(chosen_k)}}]}
    layers = [
        {
            "mark": {"type": "area", "opacity": 0.18},
            "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        {**chosen_k_filter, "mark": {"type": "rule", "color": RED, "strokeDash": [4, 4]}},
        {"mark": {"type": "line", "point": True}, "encoding": {"y": y, "tooltip": tooltip}},
        {
            **chosen_k_filter,
            "mark": {"type": "circle", "size": 150, "color": RED, "opacity": 1},
            "encoding": {"y": y, "tooltip": tooltip},
        },
    ]
    return build_wide_chart(rows, 240, encoding={"x": x}, layer=layers)


def build_stability_bars(frame: pl.DataFrame, *, colour_by_band: bool = True) -> Chart:
    """Build a bar chart of the stability of each cluster or topic.

    Parameters
    ----------
    frame
        The columns `name` and `stability`.
    colour_by_band
        Whether to colour the bars by `STABILITY_BANDS`.

    Returns
    -------
    Chart
        A full-width chart.
    """
    band = pl.coalesce(
        pl.when(pl.col("stability") >= minimum).then(pl.lit(name))
        for minimum, name, _ in STABILITY_BANDS
    )
    rows = frame.select(pl.col("name").cast(pl.String), "stability", band=band)
    scale = {
        "domain": [name for _, name, _ in STABILITY_BANDS],
        "range": [colour for *_, colour in STABILITY_BANDS],
    }
    bar_encoding = (
        {"color": build_channel("band", None, "nominal", scale=scale)} if colour_by_band else {}
    )
    encoding = {
        "y": build_channel("name", None, "nominal", sort=None, axis=NAME_AXIS),
        "x": build_channel(
            "stability", "Stability", scale={"domain": [0, 1]}, axis={"tickCount": 5}
        ),
        "tooltip": [
            build_channel("name", "Name", "nominal"),
            build_channel("stability", "Stability", format=".2f"),
        ],
    }
    layers = [
        {"mark": {"type": "bar", "cornerRadiusEnd": 2}, "encoding": bar_encoding},
        {
            "mark": {"type": "text", "align": "left", "dx": 4, "color": TEXT_COLOUR},
            "encoding": {"text": build_channel("stability", None, format=".2f")},
        },
    ]
    height = len(rows) * (24 if len(rows) <= 20 else 16)
    return build_wide_chart(rows, height, encoding=encoding, layer=layers)


def build_cluster_scatter(
    frame: pl.DataFrame, *, axis_titles: tuple[str, str] | None = None
) -> Chart:
    """Build a scatter plot with a text label on each cluster.

    Parameters
    ----------
    frame
        The columns `x`, `y` and `name`. Colours follow the categories of `name` if it is an Enum,
        and otherwise its order of first occurrence.
    axis_titles
        The titles of the x and y axes. If None, the coordinates have no units and the axes are
        hidden.

    Returns
    -------
    Chart
        A full-width chart of a stratified sample of about 3,000 points at most.
    """
    column = frame["name"]
    order = column.dtype.categories if isinstance(column.dtype, pl.Enum) else column.cast(pl.String)
    names = order.unique(maintain_order=True).to_list()
    points = frame.select("x", "y", pl.col("name").cast(pl.String))
    label_layers = _build_label_layers(points, len(names)) if len(names) > 1 else []
    if len(points) > _MAX_POINTS:
        sample_size = (pl.len() * (_MAX_POINTS / len(points))).clip(_MIN_POINTS_PER_CLUSTER)
        points = points.filter((pl.int_range(pl.len()).shuffle(seed=0) < sample_size).over("name"))
    axis = {"grid": False, "tickCount": 6} if axis_titles else None
    scale = {"zero": False, "nice": False, "padding": 16}
    encoding = {
        field: build_channel(field, title, scale=scale, axis=axis)
        for field, title in zip("xy", axis_titles or (None, None), strict=True)
    }
    layers = [_build_point_layer(names, len(points)), *label_layers]
    return build_wide_chart(
        points, 460, encoding=encoding, layer=layers, view={"stroke": "#DFE3E8"}
    )


def _build_point_layer(names: list[str], point_count: int) -> Mapping[str, object]:
    """Build the layer of markers, whose shape changes each time the colours repeat."""
    colour_count = len(CATEGORY_COLOURS)
    colours = [CATEGORY_COLOURS[i % colour_count] for i in range(len(names))]
    shapes = [_MARKER_SHAPES[i // colour_count % len(_MARKER_SHAPES)] for i in range(len(names))]
    encoding = {
        "color": build_channel(
            "name", None, "nominal", scale={"domain": names, "range": colours}, legend=None
        ),
        "shape": build_channel(
            "name", None, "nominal", scale={"domain": names, "range": shapes}, legend=None
        ),
        "tooltip": [build_channel("name", "Cluster", "nominal")],
    }
    size = 22 if point_count > 1000 else 44
    mark = {"type": "point", "filled": True, "size": size, "opacity": 0.65}
    return {"mark": mark, "encoding": encoding}


def _build_label_layers(points: pl.DataFrame, cluster_count: int) -> list[Mapping[str, object]]:
    """Build the layers of cluster names: a white outline, then the text."""
    # A label is anchored at the point nearest the median, since the centroid of a ring is empty.
    x, y = ((pl.col(axis) - pl.col(axis).median()) / pl.col(axis).std() for axis in "xy")
    anchor_index = (x.fill_nan(0) ** 2 + y.fill_nan(0) ** 2).fill_null(0).arg_min()
    anchors = points.group_by("name", maintain_order=True).agg(pl.col("x", "y").get(anchor_index))
    font_size = 13 if cluster_count < 16 else 11
    mark = {"type": "text", "fontWeight": 600, "fontSize": font_size, "limit": 150}
    outline = {"stroke": "white", "strokeWidth": 4, "strokeJoin": "round"}
    encoding = {"text": build_channel("name", None, "nominal")}
    return [
        {"data": build_chart_data(anchors), "mark": styled_mark, "encoding": encoding}
        for styled_mark in (mark | outline, mark | {"color": TEXT_COLOUR})
    ]


def build_confusion_chart(frame: pl.DataFrame) -> Chart:
    """Build a heatmap of clusters against ground-truth labels, with matches on the diagonal.

    Parameters
    ----------
    frame
        The columns `name` (the cluster), `truth` and `count`.

    Returns
    -------
    Chart
        A chart of the 60 most frequent labels, shaded by their fraction of each cluster.
    """
    cells, names, true_labels = _arrange_confusion_cells(frame)
    label_axis = NAME_AXIS | {"labelAngle": -40}
    encoding = {
        "x": build_channel(
            "truth", "Known label", "nominal", scale={"domain": true_labels}, axis=label_axis
        ),
        "y": build_channel("name", None, "nominal", scale={"domain": names}, axis=NAME_AXIS),
        "tooltip": [
            build_channel("name", "Cluster", "nominal"),
            build_channel("truth", "Known label", "nominal"),
            build_channel("count", "Count"),
        ],
    }
    colour_scale = {"domain": [0, 1], "range": ["#F2F7FB", BLUE], "interpolate": "rgb"}
    fill_colour = build_channel("share", None, scale=colour_scale, legend=None)
    text_colour = {
        "condition": {"test": "datum.share > 0.6", "value": "white"},
        "value": TEXT_COLOUR,
    }
    layers = [
        {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": fill_colour}},
        {
            "mark": {"type": "text", "fontSize": 11},
            "encoding": {"text": build_channel("count", None), "color": text_colour},
        },
    ]
    size = {"width": {"step": 48 if len(true_labels) <= 12 else 34}, "height": {"step": 24}}
    return Chart({"data": build_chart_data(cells), **size, "encoding": encoding, "layer": layers})


def _arrange_confusion_cells(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str], list[str]]:
    """Return the cells, the cluster names, and the labels ordered by their modal cluster."""
    cells = frame.select(pl.col("name", "truth").cast(pl.String), "count")
    totals = cells.group_by("truth", maintain_order=True).agg(pl.col("count").sum())
    ranked_labels = totals.sort("count", descending=True, maintain_order=True)["truth"]
    cells = cells.with_columns(share=pl.col("count") / pl.col("count").sum().over("name"))
    cells = cells.filter(pl.col("truth").is_in(ranked_labels.head(_MAX_CONFUSION_LABELS).to_list()))
    names = cells["name"].unique(maintain_order=True).to_list()
    modes = cells.sort("count", descending=True, maintain_order=True).unique("truth", keep="first")
    sort_keys = sorted((names.index(name), label) for name, label, *_ in modes.iter_rows())
    return cells, names, [label for _, label in sort_keys]
