"""The report of ``bitsift inspect``."""

import polars as pl

from bitsift.data.formatting import format_count
from bitsift.readers.inspection import Inspection
from bitsift.reports.charts.base import BLUE, ORANGE, Chart, build_channel, build_chart_data
from bitsift.reports.page import Page

_MAX_CHARTS = 24
_BIN_COUNT = 200
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _PREVIEW_CHARACTERS = 8, 40, 120


def build_page(result: Inspection) -> Page:
    """Build the report page.

    Parameters
    ----------
    result
        The result of `inspect_file`.

    Returns
    -------
    Page
        One chart per numeric column, and a preview of the first rows.
    """
    frame, time = result.frame, result.time_column
    names = [
        column.name
        for column in frame
        if column.dtype.is_numeric() and column.name != time and column.count()
    ]
    x_values = frame[time] if time else pl.int_range(1, frame.height + 1, eager=True)
    gaps = result.find_time_gaps()
    charts = {
        name: _build_column_chart(x_values, frame[name], gaps, bool(time))
        for name in names[:_MAX_CHARTS]
    }
    counts = {"row": result.n_rows, "column": frame.width}
    counts["missing cell"] = int(result.columns["n_missing"].sum())
    statistics = [format_count(count, noun).split(" ", 1) for noun, count in counts.items()]
    n_guesses = len(result.guesses)
    preview = frame[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    return Page(
        title=f"How {result.source} is read",
        charts=charts,
        context={
            "n_omitted_charts": len(names) - len(charts),
            "statistics": [*statistics, (n_guesses, "guess" if n_guesses == 1 else "guesses")],
            "preview": pl.DataFrame(map(_format_preview_column, preview)),
        },
    )


def _format_preview_column(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    if column.dtype.is_temporal():
        text = text.str.strip_suffix(".000000")
    is_truncated = (text.str.len_chars() > _PREVIEW_CHARACTERS).fill_null(False)
    return (text.str.slice(0, _PREVIEW_CHARACTERS) + "…").zip_with(is_truncated, text)


def _to_coordinates(times: pl.Series) -> pl.Series:
    return (times.dt.epoch("ms") if times.dtype.is_temporal() else times).cast(pl.Float64)


def _aggregate_bins(x_values: pl.Series, column: pl.Series, gaps: pl.DataFrame) -> pl.DataFrame:
    """Aggregate `column` in equal-width bins, with a null bin in each gap to break the line."""
    x, y = pl.col("x"), pl.col("y")
    points = pl.DataFrame({"x": _to_coordinates(x_values), "y": column.cast(pl.Float64)})
    points = points.drop_nulls("x")
    start, end = _to_coordinates(gaps["start"]), _to_coordinates(gaps["end"])
    bin_width = points.select((x.max() - x.min() + 1e-9) / _BIN_COUNT).item()
    # A gap that is narrower than a bin would be invisible.
    breaks = ((start + end) / 2).filter(end - start > bin_width).to_frame("x")
    bins = points.group_by(bin=((x - x.min()) / bin_width).floor()).agg(
        x.mean(), mean=y.mean(), low=y.min(), high=y.max(), missing=y.is_null().mean()
    )
    bins = pl.concat([bins.drop("bin"), breaks.with_columns(missing=0.0)], how="diagonal").sort("x")
    # `build_chart_data` rounds floats, but not integer milliseconds.
    return bins.with_columns(x.cast(pl.Int64)) if x_values.dtype.is_temporal() else bins


def _build_column_chart(
    x_values: pl.Series, column: pl.Series, gaps: pl.DataFrame, has_time: bool
) -> Chart:
    """Plot the mean and the range of each bin. The range keeps a single outlier visible."""
    x_channel = build_channel(
        "x", None if has_time else "row", axis={"tickCount": 4, "grid": False}
    )
    if x_values.dtype.is_temporal():
        x_channel = {**x_channel, "type": "temporal", "scale": {"type": "utc"}}
    else:
        x_channel = {**x_channel, "scale": {"zero": False, "nice": False}}
    low_channel, mean_channel = (
        build_channel(name, None, scale={"zero": False}, axis={"tickCount": 3, "minExtent": 44})
        for name in ("low", "mean")
    )
    missing_channel = build_channel(
        "missing", None, scale={"domain": [0, 1], "range": [0, 0.25]}, legend=None
    )
    return Chart(
        {
            "data": build_chart_data(_aggregate_bins(x_values, column, gaps)),
            "width": "container",
            "height": 110,
            "encoding": {"x": x_channel},
            "layer": [
                {
                    "mark": {"type": "rule", "color": ORANGE, "strokeWidth": 2},
                    "encoding": {"opacity": missing_channel},
                },
                {
                    "mark": {"type": "area", "color": BLUE, "opacity": 0.25},
                    "encoding": {"y": low_channel, "y2": {"field": "high"}},
                },
                {
                    "mark": {"type": "line", "strokeWidth": 1, "point": {"size": 5}},
                    "encoding": {"y": mean_channel},
                },
            ],
        }
    )
