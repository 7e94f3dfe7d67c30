"""Conversion of ordered rows to a panel. Each inference is appended to a list of notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count
from bitsift.data.table import Table, find_column
from bitsift.markov.series.inputs import SeriesData, coerce_tables
from bitsift.markov.series.panel import MEASURED, TREATMENT, Panel
from bitsift.markov.series.row_ordering import (
    OrderedRows,
    aggregate_rows,
    check_duplicate_times,
    collect_rows,
    compute_time_indices,
)
from bitsift.markov.series.time_grid import TimeGrid, TimeLike, infer_time_grid, parse_time
from bitsift.markov.series.variable_selection import (
    MIN_ROWS,
    ColumnSelection,
    select_variables,
    to_float_array,
)


def build_panel(
    rows: OrderedRows, selection: ColumnSelection, time_step: float | str | None, notes: list[str]
) -> Panel:
    """Resample the selected variables to a regular time grid.

    Parameters
    ----------
    rows
        The input rows.
    selection
        The user's options about columns.
    time_step
        The grid's step, or None to infer it.
    notes
        Receives a sentence for each inference.

    Returns
    -------
    Panel
        One row per replicate and time index that has any value.
    """
    _check_row_count(len(rows.replicate_index), rows.source)
    if time_step is None:
        check_duplicate_times(rows, notes)
    elif rows.times is None:
        raise InputError(
            t"{Argument('time_step', time_step)} needs a time column. "
            t"Specify one with {Argument('time')}."
        )
    time_grid = TimeGrid()
    if rows.times is not None:
        time_grid = infer_time_grid(rows.times, rows.replicate_index, time_step)
    input_time_index = compute_time_indices(rows, time_grid)
    variables = select_variables(rows, input_time_index, selection, notes)
    names, roles, labels, series = zip(*variables, strict=True)
    values, time_index, replicate_index = aggregate_rows(
        np.array(series), labels, input_time_index, rows.replicate_index
    )
    panel = Panel(
        *(names, roles, labels, values, time_index, replicate_index, rows.replicates, time_grid),
        time_column=None if rows.times is None else rows.times.name,
        group_column=rows.group_column,
    )
    panel = panel.select_rows(~np.isnan(values).all(axis=0))
    _check_row_count(panel.row_count, rows.source)
    if rows.times is not None:
        notes.append(_describe_grid(panel, rows.times, len(input_time_index) - len(time_index)))
    if len(panel.replicates) == panel.row_count:
        raise InputError("Too little data: every replicate has one row, so there are no lags.")
    return panel


def _check_row_count(row_count: int, source: str) -> None:
    if row_count < MIN_ROWS:
        raise InputError(
            f"Too little data: {source} has {format_count(row_count, 'usable time step')}, and a "
            f"significance test needs at least {MIN_ROWS}. Most links need 100 or more. "
            "Add a longer series or replicates."
        )


def _parse_time_option(
    rows: OrderedRows, value: TimeLike, parameter: str
) -> tuple[pl.Series, pl.Series]:
    """Return the rows' times, or their row numbers, and `value` parsed to the same type."""
    times = rows.times
    if times is None:
        times = pl.Series("row", compute_time_indices(rows, TimeGrid()))
    return times, parse_time(value, times, parameter)


def filter_time_range(
    rows: OrderedRows, start: TimeLike | None, end: TimeLike | None
) -> OrderedRows:
    """Select the rows in a time range.

    Parameters
    ----------
    rows
        The input rows.
    start, end
        The inclusive bounds, or None for no bound.

    Returns
    -------
    OrderedRows
    """
    if start is None and end is None:
        return rows
    in_range = np.ones(len(rows.replicate_index), bool)
    if start is not None:
        times, first = _parse_time_option(rows, start, "start")
        in_range &= (times >= first).to_numpy()
    if end is not None:
        times, last = _parse_time_option(rows, end, "end")
        if times.dtype.is_temporal():
            # The bound extends to the end of its own resolution: "2020-03" includes all of March.
            bound = np.datetime64(str(end))
            resolution = np.timedelta64(1, np.datetime_data(bound.dtype))  # type: ignore[arg-type]
            last = parse_time(bound + resolution, times, "end")
        in_range &= (times < last if times.dtype.is_temporal() else times <= last).to_numpy()
    if not in_range.any():
        lower = "its first time" if start is None else Argument("start", start)
        upper = "its last time" if end is None else Argument("end", end)
        raise InputError(
            t"No row of {rows.source} lies between {lower} and {upper}. Its times range from "
            t"{times.min()!s} to {times.max()!s}."
        )
    return rows.select_rows(np.flatnonzero(in_range))


def _describe_grid(panel: Panel, times: pl.Series, merged_count: int) -> str:
    grid = panel.time_grid
    if len(grid.sampling_times):
        return (
            f"The {len(grid.sampling_times)} sampling times in {times.name!r} are uneven, so each "
            "is one step: lag 1 is the previous visit. --time-step sets an even grid."
        )
    step = grid.format_duration(1) if grid.is_calendar else f"{grid.step:.6g}"
    note = f"One step is {step} in {times.name!r}"
    indices = grid.to_fractional_indices(times)
    if np.mean(np.abs(indices - indices.round()) > 0.05) > 0.02 and merged_count < len(times) / 3:
        note += (
            "; the times are uneven, so each went to its nearest step (--time-step sets another)"
        )
    if merged_count:
        note += f"; {merged_count:,} of the rows shared a step with another and were averaged"
    gaps = (np.diff(panel.time_index) - 1)[np.diff(panel.replicate_index) == 0]
    if missing_count := int(np.sum(gaps)):
        note += f"; {missing_count:,} of the steps have no row"
    return note + "."


def detect_treatments(
    panel: Panel, rows: OrderedRows, onset: TimeLike | None, notes: list[str]
) -> Panel:
    """Mark as treatments the variables that are constant within each replicate from the onset.

    Parameters
    ----------
    panel, rows
        The data, and the rows that it was built from.
    onset
        The time from which treatments act. By default time 0, or else the first time.
    notes
        Receives a sentence for each treatment.

    Returns
    -------
    Panel
        The panel with updated roles and onset. A treatment has one value per replicate.
    """
    onset_index = _resolve_onset_index(panel, rows, onset)
    roles, values, replicate_index = list(panel.roles), panel.values.copy(), panel.replicate_index
    for variable, series in enumerate(values):
        post_onset = np.where(panel.time_index >= onset_index, series, np.nan)
        means = panel.compute_replicate_means(post_onset)
        deviation = np.nansum(np.abs(post_onset - means[replicate_index]))
        varies_within = deviation > 1e-9 * np.nansum(np.abs(post_onset))
        if not varies_within and len(np.unique(means[~np.isnan(means)])) > 1:
            # An observed value replaces the mean, which may have rounding error.
            means[replicate_index[~np.isnan(post_onset)]] = post_onset[~np.isnan(post_onset)]
            roles[variable], values[variable] = TREATMENT, means[replicate_index]
            notes.append(
                f"{panel.names[variable]!r} is constant within each replicate, so it was tested as "
                f"a treatment that acts from {panel.time_grid.format_time(onset_index)} on "
                "(--onset sets another time)."
            )
    if onset is not None and TREATMENT not in roles:
        raise InputError(
            t"{Argument('onset', onset)} needs a treatment: a column that differs between "
            t"replicates but is constant within each."
        )
    if MEASURED not in roles:
        raise InputError("Every variable is an input or a treatment, so there is no target.")
    return replace(panel, roles=tuple(roles), values=values, onset=onset_index)


def _resolve_onset_index(panel: Panel, rows: OrderedRows, onset: TimeLike | None) -> int:
    """Return the time index of `onset`, or else of time 0 if it is in range, or else the first."""
    first_index = int(panel.time_index.min())
    if onset is None and panel.time_grid.unit != "number":
        return first_index
    time = pl.Series([0.0]) if onset is None else _parse_time_option(rows, onset, "onset")[1]
    onset_index = int(np.ceil(panel.time_grid.to_fractional_indices(time)[0] - 0.01))
    if onset_index <= panel.time_index.max():
        return max(onset_index, first_index)
    if onset is not None:
        raise InputError(t"{Argument('onset', onset)} is after the last time in {rows.source}.")
    return first_index


def align_panel(data: SeriesData, reference: Panel) -> tuple[Panel, bool]:
    """Convert new data to a panel with the variables and the time grid of `reference`.

    Parameters
    ----------
    data
        The new data. Treatment columns are optional.
    reference
        A panel of the training data.

    Returns
    -------
    panel : Panel
        The aligned data.
    has_times : bool
        Whether its time indices come from a time column, rather than from row numbers.
    """
    tables = [rename_default_columns(table, reference.names) for table in coerce_tables(data)]
    key_columns = reference.time_column, reference.group_column
    time, group = (name if name in tables[0].frame.columns else None for name in key_columns)
    rows = collect_rows(tables, time, group, [])
    if reference.time_column is None:
        rows = replace(rows, times=None)
    series = np.full((len(reference.names), len(rows.replicate_index)), np.nan)
    for variable, name in enumerate(reference.names):
        if reference.roles[variable] != TREATMENT or name in rows.frame.columns:
            column = rows.frame[find_column(rows.frame.columns, name, rows.source)]
            series[variable] = to_float_array(column, reference.labels[variable])
    input_time_index = compute_time_indices(rows, reference.time_grid)
    values, time_index, replicate_index = aggregate_rows(
        series, reference.labels, input_time_index, rows.replicate_index
    )
    if reference.group_column and len(time_index) < 0.9 * len(rows.replicate_index):
        check_duplicate_times(rows, [])
    panel = replace(
        reference,
        values=values,
        time_index=time_index,
        replicate_index=replicate_index,
        replicates=rows.replicates,
    )
    return panel, rows.times is not None


def rename_default_columns(table: Table, names: Sequence[str]) -> Table:
    """Replace an array's default column names, x0, x1, ..., with `names`."""
    if table.frame.columns != [f"x{index}" for index in range(len(names))]:
        return table
    renames = dict(zip(table.frame.columns, names, strict=True))
    return replace(table, frame=table.frame.rename(renames))
