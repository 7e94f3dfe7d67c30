"""Conversion of a table's columns to time-ordered series, with missing values at time gaps."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from bitsift.data.columns.roles import ColumnRole, classify_column, classify_text, is_numeric_column
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_list
from bitsift.data.sequences import (
    Sequences,
    coerce_value_series,
    detect_time_gaps,
    is_binary_symbol_series,
)
from bitsift.data.table import Table

#: Below this fraction of distinct timestamps, a table probably contains several runs.
_MIN_DISTINCT_TIME_FRACTION = 0.6
_INDEX_ROLES = (ColumnRole.ROW_COUNTER, ColumnRole.IDENTIFIER, ColumnRole.GROUP_IDENTIFIER)


def drop_index_columns(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Drop the row counters and identifiers, unless every column is one.

    Parameters
    ----------
    frame
        The candidate columns.

    Returns
    -------
    frame : polars.DataFrame
        The other columns.
    notes : list of str
        A note on the dropped columns, if there are any.
    """
    names = [column.name for column in frame if classify_column(column) in _INDEX_ROLES]
    if not names or len(names) == frame.width:
        return frame, []
    return frame.drop(names), [f"Left out {format_list(names)}, as numbering the rows."]


def select_series_columns(frame: pl.DataFrame, source: str) -> tuple[list[str], list[str]]:
    """Select the non-constant numeric and binary columns or, if there are none, the categorical.

    Parameters
    ----------
    frame
        The candidate columns. A single column is always selected.
    source
        The name of the input, for the error message.

    Returns
    -------
    names : list of str
        The selected columns.
    notes : list of str
        A note on the excluded columns, if there are any.
    """
    if frame.width == 1:
        return frame.columns, []
    non_constant = [
        column
        for column in frame
        if classify_column(column) not in (ColumnRole.EMPTY, ColumnRole.CONSTANT)
    ]
    names = [column.name for column in non_constant if _is_numeric_or_binary(column)] or [
        column.name
        for column in non_constant
        if column.dtype == pl.String and classify_text(column) is ColumnRole.CATEGORICAL
    ]
    if not names:
        raise InputError(
            t"{source} has no column of numbers or of two symbols that varies, among "
            t"{format_list(frame.columns, 20)}. When reading a file, select a series with "
            t"{Argument('columns')}, or documents with {Argument('text')}."
        )
    excluded = [name for name in frame.columns if name not in names]
    note = f"Left out {format_list(excluded)}, as constant or as text (--columns, --text)."
    return names, [note] if excluded else []


def _is_numeric_or_binary(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return is_binary_symbol_series(column)
    return is_numeric_column(column)


def split_series(
    table: Table, names: list[str], group: str | None = None, inference_notes: Iterable[str] = ()
) -> Sequences:
    """Extract one time-ordered series for each column and group.

    Parameters
    ----------
    table
        The input. If it has a time column, a missing value is inserted at each time gap.
    names
        The columns to extract.
    group
        The column that identifies independent runs, if any.
    inference_notes
        Notes to append to those of `table`.

    Returns
    -------
    Sequences
    """
    time = table.time_column
    runs = table.frame.partition_by(group, maintain_order=True) if group else [table.frame]
    if time:
        _check_distinct_times(runs, time, table.source)
    ids, values, times, gap_count = [], [], [], 0
    for run in runs:
        if time:
            # A row without a timestamp stays after the preceding row.
            run = run.sort(pl.col(time).forward_fill(), maintain_order=True)
        for name in names:
            column = run[name]
            if time:
                indices = _get_indices_with_gaps(column, run[time])
                column = column.gather(indices)
                times.append(run[time].gather(indices.forward_fill()))
                gap_count += indices.null_count()
            ids.append(f"{run[group][0]}: {name}" if group else name)
            values.append(coerce_value_series(column))
    notes = (*table.guesses, *inference_notes)
    if gap_count:
        notes += (f"Broke the chain wherever a step of {time!r} has no value (--ignore-time).",)
    return Sequences(values, pl.Series(ids), times or None, source=table.source, guesses=notes)


def _check_distinct_times(runs: list[pl.DataFrame], time: str, source: str) -> None:
    distinct_count = sum(run[time].n_unique() for run in runs)
    if distinct_count < _MIN_DISTINCT_TIME_FRACTION * sum(run[time].count() for run in runs):
        raise InputError(
            t"In {source}, most times in {time!r} repeat. When reading a file, select the column "
            t"that identifies the runs with {Argument('group')}, or keep the row order with "
            t"{Argument('time', False)}. With a frame, pass each run on its own, or drop the "
            t"time column."
        )


def _get_indices_with_gaps(values: pl.Series, times: pl.Series) -> pl.Series:
    """Return the indices of the non-null values, with a null inserted at each gap."""
    indices = np.flatnonzero(values.is_not_null().to_numpy())
    numeric_times = times.to_physical().cast(pl.Float64).interpolate().to_numpy()
    is_gap = np.zeros(max(len(indices) - 1, 0), bool)
    # Steps are relative to the column's own sampling interval, which may span several rows.
    for steps in (np.diff(indices), np.diff(numeric_times[indices])):
        is_gap |= detect_time_gaps(steps)
    return pl.Series(np.insert(indices, np.flatnonzero(is_gap) + 1, -1)).replace(-1, None)
