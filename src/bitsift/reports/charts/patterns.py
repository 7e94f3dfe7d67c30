"""The charts of the `measure_patterns` report."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from bitsift.cvm import theory
from bitsift.cvm.counting import GAP
from bitsift.cvm.result import PatternResult
from bitsift.cvm.variables import TRIPLET_NAMES, compute_variables
from bitsift.reports.charts.base import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    TEXT_COLOUR,
    Chart,
    ChartSpec,
    build_channel,
    build_chart_data,
    build_wide_chart,
)

_MAX_PLOTTED_WINDOWS = 1500
_H_TITLE = "h (below 1 alternates, above 1 clumps)"
#: The dashed layer that marks h = 1.
_REFERENCE_LINE: ChartSpec = {
    "mark": {"type": "rule", "color": TEXT_COLOUR, "strokeDash": [4, 4]},
    "data": {"values": [{}]},
}


def _build_h_channel(h_values: np.ndarray, title: str = _H_TITLE, **scale: object) -> ChartSpec:
    """Build a logarithmic h axis. Vega's default ticks have no label between 1 and 2."""
    low, high = np.nanmin(h_values, initial=1), np.nanmax(h_values, initial=1)
    candidates = np.outer(10.0 ** np.arange(-5, 5), [1, 2, 5]).ravel()
    if high < 5 * low:
        step = candidates[np.searchsorted(candidates, (high - low) / 10)]
        candidates = step * np.arange(low // step, high // step + 2)
    ticks = candidates[candidates > 0].round(6).tolist()
    axis = {"values": ticks, "format": "~g", "labelOverlap": "greedy", "labelSeparation": 6}
    return build_channel("h", title, scale={"type": "log", "nice": False, **scale}, axis=axis)


def _label_states(result: PatternResult, states: np.ndarray) -> tuple[pl.Series, ChartSpec]:
    """Return the legend label of each state, null for a gap, and the colour channel."""
    labels = [f"B: {result.states[1]}", f"A: {result.states[0]}"]
    scale = {"domain": labels[::-1], "range": [BLUE, ORANGE]}
    legend = {"symbolOpacity": 1, "symbolSize": 120}
    color = build_channel("state", None, "nominal", scale=scale, legend=legend)
    return pl.Series([*labels, None]).gather(states), color


def _build_pattern_color_channel() -> ChartSpec:
    scale = {"domain": ["alternates", "none", "clumps"], "range": [BLUE, GREY, ORANGE]}
    return build_channel("pattern", "Interaction", "nominal", scale=scale)


def _clip_intervals(frame: pl.DataFrame) -> pl.DataFrame:
    """Clip unbounded intervals, which a logarithmic axis cannot show."""
    h = pl.col("h")
    return frame.with_columns(
        pl.col("h_low").clip(h.min() / 1.5), pl.col("h_high").clip(None, h.max() * 1.5)
    )


def build_chain_chart(result: PatternResult) -> Chart:
    """Plot the first units of the previewed sequence as a zigzag chain.

    Parameters
    ----------
    result
        The result of `measure_patterns`.

    Returns
    -------
    Chart
        One circle per unit, coloured by state.
    """
    states = result.preview.states
    n_units, indices = len(states), np.arange(len(states))
    labels, color = _label_states(result, states)
    letters = list(result.preview.characters) or ["BA "[state] for state in states]
    frame = pl.DataFrame(
        {"index": indices, "row": indices % 2, "state": labels, "segment": np.cumsum(states == GAP)}
    ).with_columns(letter=pl.Series(letters).extend_constant("", n_units - len(letters)))
    # Circles in the same row would touch at a diameter of two x units.
    diameter = f"min(30, 1.7 * width / {n_units + 1})"
    text_color = {
        "condition": {"test": "datum.state[0] == 'A'", "value": "white"},
        "value": TEXT_COLOUR,
    }
    layers = [
        {"mark": {"type": "line", "color": GREY}, "encoding": {"detail": {"field": "segment"}}},
        {
            "mark": {"type": "circle", "opacity": 1, "size": {"expr": f"pow({diameter}, 2)"}},
            "encoding": {"color": color},
        },
        {
            "mark": {"type": "text", "fontWeight": 600, "fontSize": {"expr": f"0.58 * {diameter}"}},
            "encoding": {"text": build_channel("letter", None, "nominal"), "color": text_color},
        },
    ]
    encoding = {
        "x": build_channel(
            "index", None, axis=None, scale={"domain": [-1, n_units], "nice": False}
        ),
        "y": build_channel("row", None, axis=None, scale={"domain": [1.5, -0.5], "nice": False}),
    }
    return build_wide_chart(frame.drop_nulls("state"), 76, encoding=encoding, layer=layers)


def build_grid_chart(result: PatternResult) -> Chart:
    """Plot the cells in the top left corner of a grid.

    Parameters
    ----------
    result
        The result of `measure_patterns` with ``grid=True``.

    Returns
    -------
    Chart
        One square per cell, coloured by state.
    """
    cells = result.preview.states
    rows, columns = np.indices(cells.shape).reshape(2, -1)
    labels, color = _label_states(result, cells.ravel())
    left = columns + (rows % 2) / 2 * (result.settings["lattice"] == "zigzag")
    frame = pl.DataFrame({"left": left, "right": left + 1, "top": rows, "bottom": rows + 1})
    cell_size = min(28, 290 / max(cells.shape))
    encoding = {
        "x": build_channel("left", None, axis=None, scale={"nice": False}),
        "x2": {"field": "right"},
        "y": build_channel("top", None, axis=None, scale={"nice": False, "reverse": True}),
        "y2": {"field": "bottom"},
        "color": color,
    }
    mark = {"type": "rect", "stroke": "white", "strokeWidth": cell_size / 14}
    frame = frame.with_columns(state=labels).drop_nulls()
    height, width = cell_size * cells.shape[0], cell_size * cells.shape[1]
    return build_wide_chart(frame, height, width=width, mark=mark, encoding=encoding)


def build_triplet_chart(triplets: pl.DataFrame) -> Chart:
    """Plot the observed and expected triplet counts.

    Parameters
    ----------
    triplets
        The table `PatternResult.triplets`.

    Returns
    -------
    Chart
        A grouped bar chart.
    """
    legend_labels = {
        "observed": "observed",
        "expected": "expected at h",
        "expected_without_interaction": "at h = 1",
    }
    frame = triplets.rename(legend_labels).unpivot(index="triplet").drop_nulls()
    order, x_title = list(legend_labels.values()), "Triplet, with its mirror image"
    encoding = {
        "x": build_channel("triplet", x_title, "nominal", sort=None, axis={"labelAngle": 0}),
        "xOffset": build_channel("variable", None, "nominal", sort=order),
        "y": build_channel("value", "Count"),
        "color": build_channel(
            "variable", None, "nominal", scale={"domain": order, "range": [BLUE, ORANGE, GREY]}
        ),
        "tooltip": [
            build_channel("variable", "Count", "nominal"),
            build_channel("value", "Value", format=",.1~f"),
        ],
    }
    return build_wide_chart(frame, 260, mark="bar", encoding=encoding)


def _compute_equilibrium_curves(h: float, x1: float, grid: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of h to plot for the estimate `h`, and z1 to z6 at each."""
    if grid:
        h_values = np.geomspace(*theory.GRID_STABLE_RANGE, 15)
        solutions = [theory.compute_grid_triplets(value, x1, tolerance=1e-5) for value in h_values]
        return h_values, compute_variables(np.array(solutions).T)
    h_values = np.geomspace(min(0.4, h / 1.3), max(2.5, h * 1.3), 80)
    return h_values, compute_variables(theory.compute_chain_triplets(h_values, np.array(x1)))


def build_equilibrium_chart(row: Mapping[str, float], x1: float, *, grid: bool) -> Chart:
    """Plot the equilibrium values of z1 to z6 against h.

    Parameters
    ----------
    row
        One row of `PatternResult.flatten_sequences`, with h, its interval and z1 to z6.
    x1
        The fraction of A at which the equilibrium is solved.
    grid
        Use the equilibrium of the grid instead of the chain.

    Returns
    -------
    Chart
        The curves, the observed values as points, and the interval of h as a band.
    """
    h = row["h"]
    h_values, z = _compute_equilibrium_curves(h, x1, grid)
    labels = [f"z{i} {name}" for i, name in enumerate(TRIPLET_NAMES, 1)]
    curves = pl.DataFrame(dict(zip(labels, z, strict=True)) | {"h": h_values})
    observed = [row[f"z{i}"] for i in range(1, 7)]
    points = pl.DataFrame({"variable": labels, "value": observed, "h": h})
    domain = [min(h_values[0], h / 1.05), max(h_values[-1], h * 1.05)]
    interval = {"h": max(row["h_low"], domain[0]), "high": min(row["h_high"], domain[1])}
    encoding: ChartSpec = {
        "y": build_channel("value", "Fraction of triplets"),
        "color": build_channel("variable", None, "nominal", legend={"columns": 3}),
    }
    # At x1 = 0.5 the curves coincide in pairs, so the second of each pair is dashed.
    dashes = {"condition": {"test": "datum.variable >= 'z4'", "value": [6, 6]}, "value": [1, 0]}
    tooltip = [
        build_channel("variable", "Variable", "nominal"),
        build_channel("value", "Observed", format=".4f"),
    ]
    layers = [
        {
            "data": {"values": [interval]},
            "mark": {"type": "rect", "color": GREY, "opacity": 0.2},
            "encoding": {"x2": {"field": "high"}},
        },
        _REFERENCE_LINE | {"data": {"values": [{"h": 1}]}},
        {"mark": "line", "encoding": encoding | {"strokeDash": dashes}},
        {
            "data": build_chart_data(points),
            "mark": {"type": "circle", "size": 110, "opacity": 0.9, "stroke": "white"},
            "encoding": encoding | {"tooltip": tooltip},
        },
    ]
    x = _build_h_channel(np.array(domain), domain=domain)
    return build_wide_chart(curves.unpivot(index="h"), 300, encoding={"x": x}, layer=layers)


def build_interval_chart(sequences: pl.DataFrame) -> Chart:
    """Plot h with its confidence interval for each sequence.

    Parameters
    ----------
    sequences
        The table of `PatternResult.flatten_sequences`.

    Returns
    -------
    Chart
        One row per sequence with a defined h.
    """
    frame = sequences.select("id", "pattern", "h", "h_low", "h_high").drop_nulls("h")
    frame = _clip_intervals(frame)
    encoding = {
        "y": build_channel(
            "id", None, "nominal", sort=None, axis={"labelLimit": 130, "ticks": False}
        ),
        "color": _build_pattern_color_channel(),
        "tooltip": [
            build_channel("id", "Sequence", "nominal"),
            build_channel("h", "h", format=".3f"),
        ],
    }
    bounds = frame["h_low", "h_high"].to_numpy()
    x = _build_h_channel(bounds, "h, with its 95% interval", padding=12)
    layers = [
        _REFERENCE_LINE | {"encoding": {"x": {"datum": 1}}},
        {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": encoding | {"x": x | {"field": "h_low"}, "x2": {"field": "h_high"}},
        },
        {"mark": {"type": "circle", "size": 70, "opacity": 1}, "encoding": encoding | {"x": x}},
    ]
    return build_wide_chart(frame, max(22 * len(frame), 60), layer=layers)


def build_h_histogram(sequences: pl.DataFrame) -> Chart:
    """Plot a histogram of h.

    Parameters
    ----------
    sequences
        The table of `PatternResult.flatten_sequences`.

    Returns
    -------
    Chart
        Logarithmic bins, stacked by pattern.
    """
    sequences = sequences.drop_nulls("h")
    h = sequences["h"].to_numpy()
    edges = np.geomspace(min(h.min(), 0.9), max(h.max(), 1.1), 61)
    bins = np.clip(np.searchsorted(edges, h) - 1, 0, len(edges) - 2)
    frame = sequences.select("pattern", h=edges[bins], high=edges[bins + 1])
    frame = frame.group_by(pl.all()).len().sort("h", "pattern")
    frame = frame.with_columns(top=pl.col("len").cum_sum().over("h"))
    frame = frame.with_columns(bottom=pl.col("top") - pl.col("len"))
    encoding = {
        "x": _build_h_channel(edges),
        "x2": {"field": "high"},
        "y": build_channel("top", "Sequences"),
        "y2": {"field": "bottom"},
        "color": _build_pattern_color_channel(),
        "tooltip": [build_channel("len", "Sequences")],
    }
    layers = [
        {"mark": "rect", "encoding": encoding},
        _REFERENCE_LINE | {"encoding": {"x": {"datum": 1}}},
    ]
    return build_wide_chart(frame, 240, layer=layers)


def build_window_chart(result: PatternResult, sequence_index: int) -> Chart:
    """Plot the sliding-window h of one sequence.

    Parameters
    ----------
    result
        The result of `measure_patterns` with `window`.
    sequence_index
        The row of the sequence in `PatternResult.sequences`.

    Returns
    -------
    Chart
        A line with its confidence band, and a vertical rule at each change point.
    """
    windows = result.windows.filter(sequence=sequence_index)
    midpoint = (pl.col("start") + pl.col("end")) / 2
    frame = _clip_intervals(windows.gather_every(len(windows) // _MAX_PLOTTED_WINDOWS + 1))
    frame = frame.select("h", "h_low", "h_high", position=midpoint)
    changes = result.changes.filter(sequence=sequence_index)
    x = build_channel(
        "position", "Position, in units", scale={"nice": False}, axis={"tickCount": 8}
    )
    y = _build_h_channel(frame["h_low", "h_high"].to_numpy(), "h")
    tooltip = [
        build_channel("position", "Change at"),
        build_channel("h_before", "h before", format=".3f"),
        build_channel("h_after", "h after", format=".3f"),
    ]
    layers = [
        {
            "mark": {"type": "area", "opacity": 0.2},
            "encoding": {"x": x, "y": y | {"field": "h_low"}, "y2": {"field": "h_high"}},
        },
        {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": {"x": x, "y": y}},
        _REFERENCE_LINE | {"encoding": {"y": {"datum": 1}}},
        {
            "data": build_chart_data(changes.drop("id", "near")),
            "mark": {"type": "rule", "color": RED, "strokeWidth": 2},
            "encoding": {"x": x, "tooltip": tooltip},
        },
    ]
    return build_wide_chart(frame, 200, layer=layers if len(changes) else layers[:-1])
