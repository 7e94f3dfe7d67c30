"""The report page of `measure_patterns`."""

import polars as pl

from bitsift.cvm.result import PatternResult
from bitsift.cvm.theory import GRID_STABLE_RANGE
from bitsift.cvm.variables import TRIPLET_NAMES
from bitsift.reports.charts.base import Chart
from bitsift.reports.charts.patterns import (
    build_chain_chart,
    build_equilibrium_chart,
    build_grid_chart,
    build_h_histogram,
    build_interval_chart,
    build_triplet_chart,
    build_window_chart,
)
from bitsift.reports.charts.stability import build_cluster_scatter, build_stability_curve
from bitsift.reports.page import Page

#: With more sequences than this, a histogram replaces the chart of intervals.
_MAX_INTERVALS = 40
_MAX_WINDOW_CHARTS = 6
#: The patterns that each configuration variable counts.
_PATTERN_NAMES = frozendict(
    x=("A", "B"), y=("AA", "AB", "BB"), w=("A·A", "A·B", "B·B"), z=TRIPLET_NAMES
)


def build_page(result: PatternResult) -> Page:
    """Build the charts and the template context of the report.

    Parameters
    ----------
    result
        The result of `measure_patterns`.

    Returns
    -------
    Page
        The input of the template patterns.html.
    """
    sequences = result.flatten_sequences()
    preview_row = sequences.row(result.preview.sequence_index, named=True)
    lattice = result.settings.get("lattice")
    model_x1 = preview_row["x1"] if result.settings["estimator"] == "general" else 0.5
    charts = {
        "units": build_grid_chart(result) if lattice else build_chain_chart(result),
        "triplets": build_triplet_chart(result.triplets),
        "equilibrium": build_equilibrium_chart(preview_row, model_x1, grid=bool(lattice)),
    }
    if len(sequences) > _MAX_INTERVALS:
        charts["h"] = build_h_histogram(sequences)
    elif len(sequences) > 1:
        charts["h"] = build_interval_chart(sequences)
    window_sequences = _select_window_sequences(result)
    for name, (sequence_index, _) in window_sequences.items():
        charts[name] = build_window_chart(result, sequence_index)
    if len(result.clusters) > 1:
        charts |= _build_cluster_charts(result, sequences)
    fractions = {
        letter: [
            (f"{letter}{i}", pattern, preview_row[f"{letter}{i}"])
            for i, pattern in enumerate(patterns, 1)
        ]
        for letter, patterns in _PATTERN_NAMES.items()
    }
    context = {
        "sequences": sequences,
        "preview_row": preview_row,
        "lattice": lattice,
        "fractions": fractions,
        "window_sequences": window_sequences,
        "stable_range": GRID_STABLE_RANGE,
    }
    return Page(result.headline, charts, context)


def _select_window_sequences(result: PatternResult) -> dict[str, tuple[int, str]]:
    """Map chart names to (sequence index, id), with sequences that have change points first."""
    if not result.windows.width:
        return {}
    candidates = pl.concat(table["sequence", "id"] for table in (result.changes, result.windows))
    selected = candidates.unique(maintain_order=True).head(_MAX_WINDOW_CHARTS).rows()
    return {f"windows_{i}" if i > 1 else "windows": row for i, row in enumerate(selected, 1)}


def _build_cluster_charts(result: PatternResult, sequences: pl.DataFrame) -> dict[str, Chart]:
    points = sequences.drop_nulls("h").sort("cluster")
    points = points.select(x="x1", y="h", name=pl.format("Cluster {}", "cluster"))
    return {
        "clusters": build_cluster_scatter(points, axis_titles=("Share of A", "h")),
        "stability": build_stability_curve(result.stability_curve, len(result.clusters)),
    }
