"""The map of documents, with cluster labels that do not overlap at any width."""

import unicodedata
from itertools import pairwise

import polars as pl

from bitsift.reports.charts.base import TEXT_COLOUR, Chart, build_channel, build_chart_data
from bitsift.reports.charts.stability import build_cluster_scatter

#: The labels are positioned once for each interval of chart widths, in pixels.
_WIDTH_BREAKPOINTS = (0, 310, 480, 680, 960, 100_000)
_MIN_WIDTH, _HEIGHT, _PADDING = 260, 520, 16
_FONT_SIZE, _LINE_HEIGHT, _MAX_LABEL_WIDTH = 12, 16, 250
#: The vertical offsets from its cluster at which a label is tried, in lines.
_LINE_OFFSETS = (0, -1, 1)


def build_document_map(points: pl.DataFrame) -> Chart:
    """Build a scatter plot that labels as many clusters as fit, in the order of their labels.

    Parameters
    ----------
    points
        The columns `x`, `y` and `name`, which is an Enum.

    Returns
    -------
    Chart
    """
    spec = dict(build_cluster_scatter(points).spec)
    layers = spec["layer"]
    if not isinstance(layers, list) or points["name"].n_unique() < 2:
        return Chart(spec)
    anchors = _find_anchors(points)
    labels = pl.concat(
        _position_labels(anchors, max(low, _MIN_WIDTH)).with_columns(low=low, high=high)
        for low, high in pairwise(_WIDTH_BREAKPOINTS)
    )
    mark = {"type": "text", "fontWeight": 600, "fontSize": _FONT_SIZE, "limit": _MAX_LABEL_WIDTH}
    outline = {"stroke": "white", "strokeWidth": 4, "strokeJoin": "round"}
    label_layer = {
        "data": build_chart_data(
            labels.with_columns(_restore_units(points, axis) for axis in "xy")
        ),
        "transform": [{"filter": "width >= datum.low && width < datum.high"}],
        "encoding": {"text": build_channel("name", None, "nominal")},
        "layer": [{"mark": mark | outline}, {"mark": mark | {"color": TEXT_COLOUR}}],
    }
    return Chart(spec | {"height": _HEIGHT, "layer": [layers[0], label_layer]})


def _restore_units(points: pl.DataFrame, axis: str) -> pl.Expr:
    low, high = points.select(low=pl.min(axis), high=pl.max(axis)).row(0)
    return pl.col(axis) * pl.lit(high - low) + pl.lit(low)


def _find_anchors(points: pl.DataFrame) -> pl.DataFrame:
    """Return each cluster's point nearest its median, with coordinates scaled to [0, 1]."""
    xy = pl.col("x", "y")
    scaled = points.with_columns(((xy - xy.min()) / (xy.max() - xy.min())).fill_nan(0.5))
    x, y = (pl.col(axis) - pl.col(axis).median() for axis in "xy")
    return scaled.group_by("name").agg(xy.get((x**2 + y**2).arg_min())).sort("name")


def _estimate_width(text: str) -> float:
    """Return a generous estimate of the width of a label in pixels, with a margin."""
    ems = sum(
        1.1
        if unicodedata.east_asian_width(character) in "WF"
        else 0.8
        if character.isupper()
        else 0.62
        for character in text
    )
    return min(ems * _FONT_SIZE, _MAX_LABEL_WIDTH) + 6


def _position_labels(anchors: pl.DataFrame, chart_width: int) -> pl.DataFrame:
    """Position labels greedily inside the chart, and omit those that would overlap another."""
    width, height = chart_width - 2 * _PADDING, _HEIGHT - 2 * _PADDING
    boxes: list[tuple[str, float, float, float]] = []
    for name, anchor_x, anchor_y in anchors.select("name", "x", "y").iter_rows():
        radius = _estimate_width(name) / 2
        margin = max(0, radius - _PADDING)
        x = min(max(anchor_x * width, margin), width - margin)
        for y in (anchor_y * height + offset * _LINE_HEIGHT for offset in _LINE_OFFSETS):
            if 0 <= y <= height and all(
                abs(y - other_y) > _LINE_HEIGHT - 0.5 or abs(x - other_x) >= radius + other_radius
                for _, other_x, other_y, other_radius in boxes
            ):
                boxes.append((name, x, y, radius))
                break
    rows = [(name, x / width, y / height) for name, x, y, _ in boxes]
    return pl.DataFrame(rows, ["name", "x", "y"], orient="row")
