"""Detection of a file's time column, and of the columns that are redundant with it."""

from datetime import datetime

import polars as pl

from bitsift.data.columns.date_fields import DATETIME, DAY
from bitsift.data.columns.names import DATE_NAMES, TIME_NAMES, tokenize_name
from bitsift.data.columns.time_components import (
    Columns,
    TimeColumn,
    combine_components,
    find_redundant_components,
)
from bitsift.data.columns.time_detection import (
    decode_compact_dates,
    find_time_names,
    has_time_values,
    select_date_column,
)
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list, quote_value
from bitsift.readers.core.cells import RawTable, sample_cells
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.inference.column_types import find_columns, is_time_of_day_column
from bitsift.readers.inference.inference_log import AmbiguityKind, InferenceLog
from bitsift.readers.inference.time_of_day import add_time_of_day
from bitsift.readers.inference.time_zones import (
    convert_to_single_zone,
    convert_to_standard_time,
    parse_times_of_day,
    parse_utc_offset,
    parse_varying_offsets,
    remove_dst_transitions,
)

_ZONE_NAMES = frozenset({"tz", "zone", "timezone", "tzone"})
#: The spreadsheet serial number, in days since 30 December 1899, of 1 January 1970.
_UNIX_EPOCH_SERIAL = 25_569


def detect_time_column(
    columns: Columns,
    table: RawTable,
    requested: list[str],
    options: ReaderOptions,
    log: InferenceLog,
) -> TimeColumn | None:
    """Build the time column from dates, from components or from a numeric column.

    Parameters
    ----------
    columns
        The columns after type inference.
    table
        The raw table, for locations in messages.
    requested
        The user's time columns. If empty, all columns are candidates.
    options
        Supplies `as_number` and `time_zone`.
    log
        The ambiguities so far. Receives the inferences.

    Returns
    -------
    TimeColumn or None
        None if `requested` is empty and no column qualifies.
    """
    candidates = columns
    if requested:
        candidates = {name: columns[name] for name in requested if name in columns}
    log.raise_if_ambiguous(requested)
    time = (
        _select_datetime_column(candidates, log)
        or combine_components(candidates, add_time_of_day)
        or _select_by_name(candidates, find_columns(table, options.as_number), bool(requested), log)
    )
    _check_requested_columns(time, requested, table.source)
    if time is None:
        return None
    if time.values.dtype == DATETIME:
        if len(requested) == 1 and time.source_columns == requested:
            time = add_time_of_day(time, columns)
        time = _normalize_time_zone(time, columns, options.time_zone, log)
    sources = time.source_columns
    name = sources[0]
    if len(sources) > 1:
        available = (n for n in ("time", "date and time") if n not in columns or n in sources)
        name = name if columns[name].dtype == DATETIME else next(available, name)
        log.add_note(
            f"Built the time {quote_value(name)} from {format_list(sources, 8)} (--time).", name
        )
    elif not requested and not _has_time_name(name):
        log.add_note("Took {columns} as the time (--time).", name)
    if time.values.null_count():
        location = table.format_location(time.values.is_null().arg_max() or 0)
        row_count = format_count(time.values.null_count(), "row")
        log.add_note(f"Found no time for {row_count}, the first on {location}.", name)
    return TimeColumn(time.values.alias(name), sources)


def _has_time_name(name: str) -> bool:
    return not TIME_NAMES.isdisjoint(tokenize_name(name))


def _check_requested_columns(time: TimeColumn | None, requested: list[str], source: str) -> None:
    """Raise `InputError` unless `time` uses every `requested` column."""
    if time is None and requested:
        raise InputError(
            t"{source}: {format_list(requested)} cannot be read as a time. Set {Argument('time')} "
            t"to a date or numeric column, or to the columns of year, month, day and so on."
        )
    if time and (unused := [name for name in requested if name not in time.source_columns]):
        raise InputError(
            t"{source}: {format_list(unused)} cannot be combined with "
            t"{format_list(time.source_columns)}. Set {Argument('time')} to a date and a time of "
            t"day, or to columns named year, month, day and so on."
        )


def _select_datetime_column(columns: Columns, log: InferenceLog) -> TimeColumn | None:
    """Select the first datetime column with at least half the maximum cardinality."""
    ambiguous = log.get_ambiguous_columns(AmbiguityKind.DATE_ORDER)
    names = [
        name
        for name, column in columns.items()
        if name in ambiguous
        or (
            column.dtype == DATETIME
            and 2 * column.count() > len(column)
            and not _is_duration(column)
        )
    ]
    if not names:
        return None
    name = select_date_column({name: columns[name] for name in names})
    log.raise_if_ambiguous([name])
    if len(names) > 1:
        others = format_list(other for other in names if other != name)
        log.add_note(f"Took the time from {{columns}} and not {others} (--time).", name)
    return add_time_of_day(TimeColumn(columns[name], [name]), columns)


def _is_duration(column: pl.Series) -> bool:
    """Return whether datetimes are spreadsheet durations: offsets from the end of 1899."""
    return bool(column.is_between(datetime(1899, 12, 30), datetime(1900, 1, 31)).all())


def _select_by_name(
    columns: Columns, forced_numeric: list[str], is_requested: bool, log: InferenceLog
) -> TimeColumn | None:
    """Select a column of numbers or times of day that is requested or is named as a time."""
    names = find_time_names(columns)
    for name in dict.fromkeys([*names, *columns]) if is_requested else names:
        column = columns[name]
        if is_time_of_day_column(column):
            log.add_note("Took {columns} as times of day, from an arbitrary date (--time).", name)
            return TimeColumn(_unwrap_times_of_day(parse_times_of_day(column)), [name])
        if not column.dtype.is_numeric() or column.n_unique() < 2:
            continue
        dates = None if name in forced_numeric else _decode_numeric_dates(column, log)
        if dates is not None:
            return add_time_of_day(TimeColumn(dates, [name]), columns)
        if is_requested or has_time_values(column):
            return TimeColumn(column, [name])
    return None


def _unwrap_times_of_day(times: pl.Series) -> pl.Series:
    """Convert times of day to datetimes, changing the date at each wrap past midnight."""
    steps = times.fill_null(strategy="forward").diff().fill_null(0)
    if (steps > 0).sum() >= (steps < 0).sum():
        days = (steps < -DAY / 2).cum_sum().cast(pl.Int64)
    else:
        days = -(steps > DAY / 2).cum_sum().cast(pl.Int64)
    return (times + days * DAY).cast(DATETIME)


def _decode_numeric_dates(column: pl.Series, log: InferenceLog) -> pl.Series | None:
    """Decode compact dates such as 20240131, spreadsheet serial numbers, or Unix times."""
    name, numbers = column.name, column.cast(pl.Float64)
    words = set(tokenize_name(name))
    has_date_name = bool(words & DATE_NAMES)
    if (dates := decode_compact_dates(column)) is not None:
        log.add_note(
            "Read the digits in {columns} as year, month, day and so on (--as-number).", name
        )
        return dates
    is_serial = has_date_name or (words == {"time"} and column.dtype.is_float())
    if is_serial and numbers.is_between(10_000 if has_date_name else 30_000, 60_000).all():
        log.add_note(
            "Read {columns} as a spreadsheet's count of days since 1900 (--as-number).", name
        )
        seconds = ((numbers - _UNIX_EPOCH_SERIAL) * 86_400).round().cast(pl.Int64)
        return (seconds * 10**6).cast(DATETIME)
    for units_per_second in (1, 1e3, 1e6, 1e9):
        if (numbers / units_per_second).is_between(3e8, 4e9).all() and words & TIME_NAMES:
            log.add_note("Read {columns} as Unix time, counted from 1970 (--as-number).", name)
            return (numbers * (1e6 / units_per_second)).round().cast(pl.Int64).cast(DATETIME)
    return None


def _normalize_time_zone(
    time: TimeColumn, columns: Columns, zone: str | None, log: InferenceLog
) -> TimeColumn:
    """Convert to standard time, by a column of zones, by `zone`, or by detected DST transitions."""
    name = time.source_columns[0]
    if name in log.zone_normalized_columns:
        return time
    for zone_column, column in columns.items():
        if column.dtype != pl.String or _ZONE_NAMES.isdisjoint(tokenize_name(zone_column)):
            continue
        if all(parse_utc_offset(cell) is not None for cell in sample_cells(column)):
            if (offsets := parse_varying_offsets(column)) is not None:
                converted = convert_to_single_zone(time.values.alias(name), offsets, zone, log)
                return TimeColumn(converted, [*time.source_columns, zone_column])
            if zone is None:
                return time
    if zone is not None:
        return TimeColumn(convert_to_standard_time(time.values, zone), time.source_columns)
    standard_times = remove_dst_transitions(time.values)
    if standard_times is None:
        return time
    log.add_note(
        "The times in {columns} jump by an hour when the clocks change; moved them to standard "
        "time (--time-zone UTC leaves them).",
        name,
    )
    return TimeColumn(standard_times, time.source_columns)


def find_redundant_columns(time: TimeColumn, columns: Columns) -> list[str]:
    """Find the columns that duplicate a component of the time, or the end of its interval.

    Parameters
    ----------
    time
        The result of `detect_time_column`.
    columns
        All columns after type inference.

    Returns
    -------
    list of str
        The column names, excluding `time.source_columns`.
    """
    if time.values.dtype != DATETIME:
        return []
    others = {name: column for name, column in columns.items() if name not in time.source_columns}
    return [
        *find_redundant_components(time.values, others),
        *(
            name
            for name in others
            if _has_time_name(name) and _is_redundant(others[name], time.values)
        ),
    ]


def _is_redundant(column: pl.Series, times: pl.Series) -> bool:
    """Return whether `column` is the time of day of `times`, or encodes them at a constant lag."""
    if is_time_of_day_column(column):
        return bool((parse_times_of_day(column) == times.to_physical() % DAY).all())
    if not column.dtype.is_integer() or len(column) < 3 or column.has_nulls():
        return False
    dates = _decode_numeric_dates(column, InferenceLog())
    return dates is not None and (dates - times).n_unique() == 1
