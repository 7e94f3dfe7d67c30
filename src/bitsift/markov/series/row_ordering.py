"""Sorting of rows by replicate and time, and aggregation to one row per time index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count
from bitsift.data.table import Table
from bitsift.data.time_column import resolve_time_column
from bitsift.markov.series.inputs import concat_tables
from bitsift.markov.series.time_grid import TimeGrid

_MAX_DUPLICATE_FRACTION = 0.1


@dataclass(frozen=True)
class OrderedRows:
    """The rows of all replicates, sorted by replicate and time.

    Attributes
    ----------
    frame
        The columns other than the time and the replicate name.
    source
        The name of the input, for messages.
    replicate_index, replicates
        Each row's index into the replicate names, and those names.
    times
        Each row's time, or None if there is no time column.
    group_column
        The column that held the replicate names.
    """

    frame: pl.DataFrame
    source: str
    replicate_index: np.ndarray
    replicates: tuple[str, ...]
    times: pl.Series | None
    group_column: str | None

    def select_rows(self, indices: np.ndarray) -> OrderedRows:
        """Select rows in the order of `indices`, and drop the replicates that become empty."""
        if np.array_equal(indices, np.arange(len(self.replicate_index))):
            return self
        retained, replicate_index = np.unique(self.replicate_index[indices], return_inverse=True)
        return replace(
            self,
            frame=self.frame[indices],
            replicate_index=replicate_index,
            replicates=tuple(self.replicates[index] for index in retained),
            times=None if self.times is None else self.times[indices],
        )


def collect_rows(
    tables: Sequence[Table], time: str | None, group: str | None, notes: list[str]
) -> OrderedRows:
    """Concatenate tables, and sort their rows by replicate and time.

    Parameters
    ----------
    tables
        The input. Each table is at least one replicate.
    time
        The time column, or None to infer it.
    group
        The column of replicate names, if any.
    notes
        Receives the readers' inference notes, and a sentence for each further inference.

    Returns
    -------
    OrderedRows
    """
    has_multiple_tables = len(tables) > 1
    for table in tables:
        if table.frame.is_empty():
            raise InputError(f"{table.source} has no rows.")
    for note in dict.fromkeys(note for table in tables for note in table.guesses):
        sources = [table.source for table in tables if note in table.guesses]
        notes.append(note if len(sources) == len(tables) else f"{', '.join(sources)}: {note}")
    group = None if group is None else tables[0].find_column(group)
    tables = [resolve_time_column(table, time, group) for table in tables]
    frame = concat_tables(tables)
    table_names = [table.source for table in tables]
    if len(set(table_names)) < len(table_names):
        table_names = [str(number) for number in range(1, len(tables) + 1)]
    keys = pl.Series(table_names if has_multiple_tables else [""]).gather(
        np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])
    )
    source = "the tables" if has_multiple_tables else tables[0].source
    if group is not None:
        if null_count := frame[group].null_count():
            raise InputError(
                t"{source}: the column of {Argument('group', group)} is empty in {null_count:,} "
                t"rows. Give every row a replicate name."
            )
        keys = keys + (" " if has_multiple_tables else "") + frame[group].cast(pl.String)
    replicates = keys.unique(maintain_order=True).to_list()
    codes = keys.cast(pl.Enum(replicates)).to_physical().to_numpy().astype(np.int64)
    time = tables[0].time_column
    times = None if time is None else frame[time]
    frame = frame.drop([name for name in (time, group) if name is not None])
    if not frame.width:
        raise InputError(f"{source} has no columns other than the time and the replicate.")
    return _sort_rows(OrderedRows(frame, source, codes, tuple(replicates), times, group), notes)


def _sort_rows(rows: OrderedRows, notes: list[str]) -> OrderedRows:
    if rows.times is None:
        notes.append("No time column was found, so each row is one step. --time names one.")
        return rows.select_rows(np.argsort(rows.replicate_index, kind="stable"))
    timestamps = rows.times.to_physical().cast(pl.Float64).to_numpy()
    valid = np.flatnonzero(np.isfinite(timestamps))
    if not len(valid):
        raise InputError(
            t"{rows.source}: {rows.times.name!r} is empty. "
            t"Specify the time column with {Argument('time')}."
        )
    if len(valid) < len(timestamps):
        notes.append(f"Left out {len(timestamps) - len(valid):,} rows that have no time.")
    input_order = valid[np.argsort(rows.replicate_index[valid], kind="stable")]
    time_order = valid[np.lexsort((timestamps[valid], rows.replicate_index[valid]))]
    if (input_order != time_order).any():
        is_descending = bool(np.median(np.diff(timestamps[input_order])) < 0)
        notes.append(f"Sorted the rows by time{'; they were newest first' * is_descending}.")
    return rows.select_rows(time_order)


def check_duplicate_times(rows: OrderedRows, notes: list[str]) -> None:
    """Note a few duplicate times, and reject many, which indicate undeclared replicates."""
    if rows.times is None:
        return
    times = rows.times.to_physical().to_numpy()
    duplicate_count = int(np.sum((np.diff(times) == 0) & (np.diff(rows.replicate_index) == 0)))
    if duplicate_count > max(_MAX_DUPLICATE_FRACTION * len(times), 2):
        keys = pl.DataFrame({"time": times, "group": rows.replicate_index})
        candidates = [
            column.name
            for column in rows.frame
            if column.n_unique() <= len(column) / 3
            and keys.with_columns(column.alias("key")).n_unique() >= 0.98 * len(column)
        ]
        suggestion = t", probably {Argument('group', candidates[0])}" if candidates else t""
        raise InputError(
            t"{rows.source}: {duplicate_count:,} of {len(times):,} rows repeat a time in "
            t"{rows.times.name!r}. If they are replicates, specify the column that identifies them "
            t"with {Argument('group')}{suggestion}. To average them instead, set "
            t"{Argument('time_step')}."
        )
    if duplicate_count:
        duplicates = format_count(duplicate_count, "row")
        notes.append(f"Averaged {duplicates} with another of the same time.")


def compute_time_indices(rows: OrderedRows, time_grid: TimeGrid) -> np.ndarray:
    """Return each row's index on `time_grid`; without times, its index within its replicate."""
    if rows.times is None:
        replicate_starts = np.searchsorted(rows.replicate_index, rows.replicate_index)
        return np.arange(len(rows.replicate_index)) - replicate_starts
    return time_grid.to_time_indices(rows.times)


def aggregate_rows(
    values: np.ndarray,
    labels: Sequence[Sequence[str]],
    time_index: np.ndarray,
    replicate_index: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Average the rows of equal time index and replicate; categories take the last observed value.

    Returns the new `values`, `time_index` and `replicate_index`.
    """
    is_boundary = (np.diff(time_index) != 0) | (np.diff(replicate_index) != 0)
    starts = np.flatnonzero(np.append(True, is_boundary))
    if len(starts) == len(time_index):
        return values, time_index, replicate_index
    is_observed = ~np.isnan(values)
    counts = np.add.reduceat(is_observed, starts, axis=1, dtype=float)
    sums = np.add.reduceat(np.where(is_observed, values, 0), starts, axis=1)
    aggregated = sums / np.where(counts, counts, np.nan)
    for variable in np.flatnonzero(list(map(len, labels))):
        observed_rows = np.where(is_observed[variable], np.arange(len(time_index)), -1)
        last = np.maximum.reduceat(observed_rows, starts)
        aggregated[variable] = np.where(last >= 0, values[variable, last], np.nan)
    return aggregated, time_index[starts], replicate_index[starts]
