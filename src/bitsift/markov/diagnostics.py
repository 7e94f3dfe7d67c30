"""Notes and tables on the preprocessing of each variable, and on statistical power."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import ndtri

from bitsift.markov.links.structure import Structure
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.series.panel import MEASURED

_MIN_ROWS_WITHOUT_WARNING = 100
_MAX_LISTED_VARIABLES = 6


def build_variable_details(structure: Structure, model: FittedModel) -> pl.DataFrame:
    """Tabulate each variable's role, states, baseline components and longest lag."""
    names = structure.panel.names
    records = [
        {
            "variable": names[variable],
            "role": structure.panel.roles[variable],
            "n": int(np.sum(~np.isnan(structure.panel.values[variable]))),
            "scale": "as given" if states.log_offset is None else "log",
            "scheme": states.describe_scheme(),
            "states": states.get_state_names(),
            "removed": _describe_components(structure, variable),
            "computed_from": [
                names[index] for index in structure.derived_columns.get(variable, [])
            ],
            "memory": max((lag for _, lag in model.get_contexts(variable)), default=0),
            "super_states": (len(model.predictors[variable].splits) + 1) // 2,
        }
        for variable, states in enumerate(structure.discretizations)
    ]
    list_columns = dict.fromkeys(("removed", "computed_from"), pl.List(pl.String))
    return pl.DataFrame(records, schema_overrides=list_columns)


def _describe_components(structure: Structure, variable: int) -> list[str]:
    """Describe the baseline components that have a non-zero coefficient for `variable`."""
    baseline, grid = structure.baseline, structure.panel.time_grid
    seasons = zip(baseline.periods, baseline.harmonic_coefficients, strict=True)
    components = {f"a season of {grid.format_duration(period)}": block for period, block in seasons}
    for (midpoint, width), block in zip(
        baseline.shifts, baseline.shift_coefficients.T, strict=True
    ):
        kind = "gradual shift in level around" if width > 4 else "shift in level at"
        components[f"a {kind} {grid.format_time(math.ceil(midpoint))}"] = block
    components["a trend"] = baseline.trend_coefficients[:, 1:]
    components["each replicate's baseline"] = baseline.replicate_offsets
    is_modulated = np.isin(range(len(structure.channels)), list(structure.amplitude_modulations))
    components["slow changes in a season's strength"] = is_modulated
    channel_mask = structure.channels.variable_index == variable
    return [description for description, block in components.items() if block[channel_mask].any()]


def get_longest_lag(structure: Structure) -> int:
    """Return the longest lag of any selected term, whether a link or autoregressive."""
    terms = [item.test.term for selection in structure.selections for item in selection.terms]
    return max((lag for term in terms for _, lag in term.members), default=0)


def build_structure_notes(structure: Structure) -> list[str]:
    """Describe the derived, subsampled and log-scaled variables, and the baseline components."""
    names, grid = structure.panel.names, structure.panel.time_grid

    def format_names(variables: Sequence[int]) -> str:
        if len(variables) == len(names) > 1:
            return "every variable"
        omitted_count = len(variables) - _MAX_LISTED_VARIABLES
        listed = ", ".join(repr(names[index]) for index in variables[:_MAX_LISTED_VARIABLES])
        return listed + f" and {omitted_count} more" * (omitted_count > 0)

    notes = [
        f"{names[variable]!r} looks computed from {format_names(operands)}, so it was not tried as "
        "a driver. If another of these is the computed one, --exclude that."
        for variable, operands in structure.derived_columns.items()
    ]
    by_interval: dict[int, dict[int, None]] = {}
    for selection in structure.selections:
        variable = structure.channels.variable_index[selection.target]
        by_interval.setdefault(selection.sampling_interval, {})[variable] = None
    notes += [
        f"The values of {format_names(list(variables))} are about {grid.format_duration(interval)} "
        "apart. To simulate them well, use a --time-step of that length."
        for interval, variables in by_interval.items()
        if interval > 1
    ]
    log_offsets = [states.log_offset for states in structure.discretizations]
    if log_scaled := [index for index, offset in enumerate(log_offsets) if offset is not None]:
        notes.append(f"Used a log scale for {format_names(log_scaled)}.")
    by_component: dict[str, list[int]] = {}
    for variable in range(len(names)):
        for component in _describe_components(structure, variable):
            by_component.setdefault(component, []).append(variable)
    return notes + [
        f"Allowed for {component} in {format_names(variables)}."
        for component, variables in by_component.items()
    ]


def build_power_warning(structure: Structure) -> str | None:
    """State the minimum detectable correlation if there are few rows, or else return None."""
    panel = structure.panel
    if len(panel.names) == 1:
        return "There is one variable, so no link is possible. The model uses its own past."
    is_observed = ~np.isnan(panel.values[panel.get_variables(MEASURED)])
    # A replicate's first row has no lags, so it cannot be predicted.
    row_count = int(np.median(is_observed.sum(axis=1))) - len(panel.replicates) + 1
    if row_count >= _MIN_ROWS_WITHOUT_WARNING:
        return None
    test_count = len(panel.names) ** 2 * structure.max_lag
    critical_z = -ndtri(structure.alpha / (2 * test_count))
    min_correlation = math.tanh(critical_z / math.sqrt(max(row_count - 5, 1)))
    return (
        f"Too little data for a confident graph: with {max(row_count, 0)} usable values a "
        f"variable, a lagged link needs a correlation of about {min_correlation:.1f} to show. A "
        "missing link means nothing, and one that is found needs confirming."
    )
