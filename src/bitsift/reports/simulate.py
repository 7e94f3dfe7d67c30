"""The report of ``bitsift simulate``."""

import polars as pl

from bitsift.markov.model.simulation import SimulationResult
from bitsift.reports.charts.base import BLUE, ORANGE, Chart, build_channel, build_chart_data
from bitsift.reports.charts.series import (
    MAX_PANELS,
    build_panel_spec,
    build_time_channel,
    build_value_channel,
)
from bitsift.reports.page import Page

_MIN_RUNS_FOR_BAND = 10


def build_page(result: SimulationResult) -> Page:
    """Build one chart per simulated variable.

    Parameters
    ----------
    result
        The result of `run_simulation`.

    Returns
    -------
    Page
    """
    has_band = result.runs >= _MIN_RUNS_FOR_BAND
    bands = result.bands.filter(~pl.col("variable").is_in(list(result.held)))
    frames = bands.partition_by("variable", maintain_order=True)
    # A variable that the intervention does not affect is drawn once, after the affected ones.
    frames = [
        frame.unique(["step", "mean"], keep="first", maintain_order=True)
        if _is_unaffected(frame)
        else frame
        for frame in frames
    ]
    frames.sort(key=_is_unaffected)
    line_field = "median" if has_band and result.held else "first"
    panels = [
        (frame["variable"][0], _build_series_chart(frame, line_field, has_band))
        for frame in frames[: 2 * MAX_PANELS]
    ]
    charts = {f"series_{index}": chart for index, (_, chart) in enumerate(panels)}
    context = {
        "panels": panels,
        "has_band": has_band,
        "plotted_step_count": bands["step"].max() or 0,
    }
    return Page("What if?" if result.held else "Simulated series", charts, context)


def _is_unaffected(frame: pl.DataFrame) -> bool:
    return frame.n_unique(["step", "mean"]) == frame["step"].n_unique()


def _build_series_chart(frame: pl.DataFrame, line_field: str, has_band: bool) -> Chart:
    y = build_value_channel(line_field, pl.concat([frame["low"], frame["high"]]))
    colour = build_channel(
        "scenario", None, "nominal", scale={"range": [BLUE, ORANGE]}, legend={"symbolOpacity": 1}
    )
    encoding = {
        "x": build_time_channel(frame),
        "color": {"value": BLUE} if _is_unaffected(frame) else colour,
    }
    layers = [{"mark": {"type": "line", "strokeWidth": 1.4}, "encoding": {"y": y}}]
    if has_band:
        band = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
        layers.insert(0, {"mark": {"type": "area", "opacity": 0.2}, "encoding": band})
    rows = build_chart_data(frame.select("time", "scenario", "low", "high", line_field))
    return Chart(build_panel_spec(layers, data=rows, encoding=encoding), frame["variable"][0])
