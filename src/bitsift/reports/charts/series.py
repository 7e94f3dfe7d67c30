"""Time series chart elements, common to the reports of ``drivers`` and ``simulate``."""

from collections.abc import Mapping, Sequence

import polars as pl

from bitsift.reports.charts.base import ChartSpec, build_channel

#: The maximum number of small charts in a section.
MAX_PANELS = 12


def build_time_channel(frame: pl.DataFrame) -> ChartSpec:
    """Build the encoding channel of a time axis.

    Parameters
    ----------
    frame
        Data with a column "time", of dates or numbers.

    Returns
    -------
    dict
        A Vega-Lite channel.
    """
    if frame.schema["time"].is_temporal():
        return build_channel("time", None, "temporal", axis={"tickCount": 4, "labelOverlap": True})
    return build_channel("time", None, scale={"zero": False, "nice": False}, axis={"tickCount": 5})


def build_value_channel(field: str, values: pl.Series) -> ChartSpec:
    """Build a quantitative channel, on a log scale if the values span orders of magnitude.

    Parameters
    ----------
    field
        The column to encode.
    values
        All values on the axis.

    Returns
    -------
    dict
        A Vega-Lite channel.
    """
    return build_channel(field, None, "quantitative", **_choose_scale_and_axis(values))


def _choose_scale_and_axis(values: pl.Series) -> dict[str, ChartSpec]:
    """Choose a linear, log or symlog scale for `values`, and the matching axis."""
    ordered = values.drop_nulls().drop_nans().sort()
    scale: ChartSpec = {"zero": False}
    axis: ChartSpec = {"tickCount": 4, "labelOverlap": True}
    positive = ordered.filter(ordered > 0)
    if len(positive) and ordered[0] >= 0 and positive[-1] > 8 * positive[len(positive) // 2]:
        if ordered[0] > 0:
            scale = {"type": "log", "nice": False}
        else:
            linear_range = positive[len(positive) // 10]
            scale = {"type": "symlog", "constant": linear_range, "nice": False}
            powers = (10.0**power for power in range(-12, 16))
            axis["values"] = [
                0,
                *(power for power in powers if linear_range < power <= positive[-1]),
            ]
        axis["format"] = ",.7~g"
    return {"scale": scale, "axis": axis}


def build_panel_spec(layers: Sequence[Mapping[str, object]], **properties: object) -> ChartSpec:
    """Combine layers into a small chart as wide as its container.

    Parameters
    ----------
    layers
        Vega-Lite layer specifications.
    **properties
        Further top-level properties.

    Returns
    -------
    dict
        A Vega-Lite specification.
    """
    return {"width": "container", "height": 150, "layer": layers, **properties}
