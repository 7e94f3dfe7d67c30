"""Detection and conversion of the time column of an in-memory frame."""

from dataclasses import replace
from typing import Any

import polars as pl

from bitsift.data.columns.time_components import combine_components
from bitsift.data.columns.time_detection import (
    decode_compact_dates,
    find_time_names,
    has_time_values,
    select_date_column,
)
from bitsift.data.errors import Argument, InputError
from bitsift.data.table import Table, coerce_table

ISO_DATE_PATTERN = r"^\d{4}-\d\d-\d\d"


def has_time_index(data: object) -> bool:
    """Test whether a pandas object is indexed by time.

    Parameters
    ----------
    data
        A table or series in any container.

    Returns
    -------
    bool
        True if a level of the index contains dates, periods or durations, or is named "time".
    """
    if not (hasattr(data, "reset_index") and hasattr(data, "index")):
        return False
    levels = getattr(data.index, "levels", [data.index])
    return any(
        level.dtype.kind in "Mm"
        or level.inferred_type in ("period", "date")
        or level.name == "time"
        for level in levels
    )


def coerce_indexed_table(data: Any) -> Table:
    """Convert tabular data to a `Table`, turning a time or named pandas index into columns.

    Parameters
    ----------
    data
        A pandas series, or any input of `coerce_table`.

    Returns
    -------
    Table
    """
    if hasattr(data, "reset_index") and (has_time_index(data) or any(data.index.names)):
        data = data.to_timestamp() if hasattr(data.index, "to_timestamp") else data
        if not hasattr(data, "columns"):
            data = data.to_frame("value") if data.name in data.index.names else data.to_frame()
        if not set(data.index.names) & set(data.columns):
            data = data.reset_index()
    return coerce_table(data)


def resolve_time_column(table: Table, time: str | None = None, group: str | None = None) -> Table:
    """Determine the time column, and convert it to datetimes or numbers.

    Parameters
    ----------
    table
        The input.
    time
        The name of the time column. None uses ``table.time_column``, or else detects it.
    group
        The column that identifies independent runs, which cannot be the time column.

    Returns
    -------
    Table
        The table with `time_column` set, or with None if it has no time column. Durations are
        converted to seconds, and integers such as 20240131 to datetimes.
    """
    frame = table.frame
    name = table.find_column(time) if time is not None else table.time_column
    if name is None or (time is None and name == group):
        frame, name = _detect_time_column(frame, group)
    if name is None:
        return replace(table, time_column=None)
    if name == group:
        raise InputError(t"{name!r} cannot be both {Argument('time')} and {Argument('group')}.")
    times = frame[name]
    if times.dtype == pl.String and times.str.contains(ISO_DATE_PATTERN).all():
        times = _parse_iso_dates(times)
    if name != table.time_column and (dates := decode_compact_dates(times)) is not None:
        times = dates
    if times.dtype == pl.Duration:
        times = times.dt.total_milliseconds() / 1000
    if times.dtype == pl.Date or times.dtype == pl.Datetime:
        times = times.dt.epoch("us").cast(pl.Datetime("us"))
    elif not times.dtype.is_numeric():
        raise InputError(
            t"{table.source}: the time column {name!r} contains neither dates nor numbers. "
            t"Convert it, or select another column with {Argument('time')}."
        )
    return replace(table, frame=frame.with_columns(times), time_column=name)


def _parse_iso_dates(column: pl.Series) -> pl.Series:
    try:
        return column.str.to_datetime()
    except pl.exceptions.PolarsError:
        raise InputError(
            f"The dates in {column.name!r} are invalid or differ in format. Convert them, or "
            "read the file with read_table."
        ) from None


def _detect_time_column(frame: pl.DataFrame, group: str | None) -> tuple[pl.DataFrame, str | None]:
    """Return the frame, with any date components combined, and the name of its time column."""
    columns = {column.name: column for column in frame if column.name != group}
    if dates := {name: column for name, column in columns.items() if _has_dates(column)}:
        return frame, select_date_column(dates)
    if time := combine_components(columns):
        name = " + ".join(time.source_columns)
        if time.values.count() < len(frame.select(time.source_columns).drop_nulls()):
            raise InputError(
                t"The columns {name} do not form valid dates. "
                t"Select the time column with {Argument('time')}."
            )
        return frame.with_columns(time.values.alias(name)).drop(time.source_columns), name
    for name in find_time_names(columns):
        column = columns[name]
        if not column.dtype.is_numeric() or column.n_unique() < 2:
            continue
        if has_time_values(column) or decode_compact_dates(column) is not None:
            return frame, name
    return frame, None


def _has_dates(column: pl.Series) -> bool:
    """Return whether a column contains dates, durations or ISO date strings."""
    if column.dtype == pl.String:
        return column.count() > 0 and column.str.contains(ISO_DATE_PATTERN).all()
    return column.dtype in (pl.Date, pl.Datetime, pl.Duration)
