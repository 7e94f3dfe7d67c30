"""Parsing of date strings, with the order of day and month inferred from the data."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from bitsift.data.columns.date_fields import DATETIME, DAY
from bitsift.data.errors import Argument
from bitsift.data.formatting import quote_value
from bitsift.readers.core.cell_patterns import TIME_OF_DAY_PATTERN
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.inference.date_formats import DaysByOrder, canonicalize_dates, parse_epoch_days
from bitsift.readers.inference.inference_log import AmbiguityError, AmbiguityKind, InferenceLog
from bitsift.readers.inference.time_zones import (
    ZONE_PATTERN,
    convert_to_single_zone,
    parse_times_of_day,
    parse_varying_offsets,
)

_ISO_DATETIME = re.compile(r"\d{4}([-/])\d\d[-/]\d\d(?:([T ])\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_NUMERIC_DATE = r"\d+[-/.]\d+[-/.]\d+"
_TIME_WITH_ZONE = f"{TIME_OF_DAY_PATTERN} ?{ZONE_PATTERN}"
_TIME_SUFFIX = rf"(?:[t_:, ]+|,? at | - )({_TIME_WITH_ZONE})"
_ORDER_DESCRIPTIONS = frozendict(dmy="day first", mdy="month first", ymd="year first")


def parse_dates(
    column: pl.Series,
    options: ReaderOptions,
    log: InferenceLog,
    *,
    format_hint: str = "",
    find_times_of_day: Callable[[], pl.Series | None] = lambda: None,
) -> pl.Series:
    """Parse a column of dates with optional times of day and zones.

    Parameters
    ----------
    column
        The strings, at least one of them non-null.
    options
        Supplies `date_order` and `time_zone`.
    log
        Receives the inferences.
    format_hint
        The column's name and unit, which may contain a format such as ``dd/mm/yyyy``.
    find_times_of_day
        Returns the times of day in another column, as further evidence of the date order.

    Returns
    -------
    polars.Series
        Naive datetimes; null for a cell that is not a date.

    Raises
    ------
    AmbiguityError
        If the data do not determine the date order, or the dates are incomplete.

    Examples
    --------
    >>> dates = pl.Series(["1/2/24 3:00 PM", "1/13/24", "Mon, 15 Jan 2024"])
    >>> parse_dates(dates, ReaderOptions(), InferenceLog()).dt.strftime("%F %H").to_list()
    ['2024-01-02 15', '2024-01-13 00', '2024-01-15 00']
    """
    if (iso_times := _parse_iso(column)) is not None:
        return iso_times
    date_strings, time_strings = _split_date_and_time(column)
    times_of_day, offsets = _parse_times_and_offsets(time_strings)
    distinct = date_strings.drop_nulls().unique(maintain_order=True).to_list()
    order = options.date_order
    canonical = canonicalize_dates(pl.Series(distinct, dtype=pl.String))
    _check_dates_complete(canonical, column)
    days_by_order = parse_epoch_days(canonical, [order] if order else _ORDER_DESCRIPTIONS)

    def compute_timestamps(candidate: str) -> pl.Series:
        days = pl.Series(days_by_order[candidate], dtype=pl.Int64)
        return date_strings.replace_strict(distinct, days, default=None) * DAY + times_of_day

    if order is None and len({tuple(days) for days in days_by_order.values()}) > 1:
        orders = _find_plausible_orders(days_by_order, distinct, date_strings, format_hint)
        order = orders[0]
        if len(orders) > 1:
            timestamps = {candidate: compute_timestamps(candidate) for candidate in orders}
            order = _select_most_regular_order(timestamps, find_times_of_day(), column)
        log.add_note(
            f"Read the dates in {{columns}} with the {_ORDER_DESCRIPTIONS[order]} (--date-order).",
            column.name,
        )
    times = compute_timestamps(order or "dmy").cast(DATETIME).alias(column.name)
    if offsets is None:
        return times
    return convert_to_single_zone(times, offsets, options.time_zone, log)


def _check_dates_complete(canonical: pl.Series, column: pl.Series) -> None:
    """Reject May 13, May 14, May 15: a year would change less often than the month."""
    matches = canonical.str.extract(r"^m([0-9]+ [0-9]+)$").drop_nulls()
    pairs = [tuple(map(int, match.split())) for match in matches]
    if 2 * len(pairs) > len(canonical) and all(number <= 31 for _, number in pairs):
        month_changes, number_changes = (np.diff(pairs, axis=0) != 0).sum(axis=0)
        if number_changes > 2 * max(month_changes, 1):
            raise AmbiguityError(
                AmbiguityKind.INCOMPLETE_DATE,
                column.is_not_null().arg_max() or 0,
                f"{quote_value(column.drop_nulls()[0])} lacks its year or its day. Write both out.",
            )


def _parse_iso(column: pl.Series) -> pl.Series | None:
    """Parse ISO 8601 in one pass. Return None unless every cell has the first one's format."""
    non_null = column.drop_nulls()
    match = _ISO_DATETIME.fullmatch(non_null[0]) if len(non_null) else None
    if match is None:
        return None
    time_format = f"{match[2]}%H:%M" if match[2] else ""
    time_format += (":%S" if match[3] else "") + ("%.f" if match[4] else "")
    datetime_format = f"%Y{match[1]}%m{match[1]}%d{time_format}"
    times = column.str.to_datetime(datetime_format, time_unit="us", strict=False, cache=False)
    is_complete = times.null_count() == column.null_count() and (times.dt.year() > 999).all()
    return times if is_complete else None


def _split_date_and_time(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split each cell into its date, and its time of day with any zone."""
    if match := re.match(rf"{_NUMERIC_DATE}([T ])", column.drop_nulls()[0]):
        # Fast path: split at a literal, and validate only the distinct parts with a pattern.
        dates, times = column.str.splitn(match[1], 2).struct.unnest()
        is_time = times.unique().str.to_lowercase().str.contains(f"^{_TIME_WITH_ZONE}$")
        if is_time.all() and dates.unique().str.contains(f"^{_NUMERIC_DATE}$").all():
            return dates, times
    # An interval, such as 1.2.2024 10:00 - 1.2.2024 11:00, is represented by its start.
    text = column.str.to_lowercase().str.replace(r"(:\d\d) - \d.*$", "${1}")
    text = text.str.replace(rf"^({TIME_OF_DAY_PATTERN}),? ({_NUMERIC_DATE})$", "${2} ${1}")
    if not text.str.contains(":", literal=True).all():
        text = text.str.replace(r"^(\d{8})t(\d\d)(\d\d)(\d\d)?", "${1} ${2}:${3}:${4}")
        text = text.str.replace(r":(z?)$", "${1}")
        text = text.str.replace(r"(\d[ t]\d\d?)\.(\d\d)\.(\d\d)$", "${1}:${2}:${3}")
        text = text.str.replace(r"(\d[ t]\d\d?)\.(\d\d)$", "${1}:${2}")
        text = text.str.replace(rf"^({_NUMERIC_DATE}[ t]\d\d?)$", "${1}:00")
    return text.str.replace(_TIME_SUFFIX, " "), text.str.extract(_TIME_SUFFIX)


def _parse_times_and_offsets(strings: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Return the times of day in microseconds, and their UTC offsets if those vary."""
    distinct = strings.drop_nulls().unique()
    zones = distinct.str.to_lowercase().str.replace(f"^{TIME_OF_DAY_PATTERN}", "")
    offsets = parse_varying_offsets(zones)
    if offsets is not None:
        offsets = strings.replace_strict(distinct, offsets, default=None)
    return parse_times_of_day(strings).set(strings.is_null(), 0), offsets


def _find_plausible_orders(
    days_by_order: DaysByOrder, distinct: list[str], date_strings: pl.Series, format_hint: str
) -> list[str]:
    """Return the orders with the fewest invalid dates, excluding those with identical results."""
    invalid_counts = {order: days.count(None) for order, days in days_by_order.items()}
    orders = [order for order, n in invalid_counts.items() if n == min(invalid_counts.values())]
    best_days = days_by_order[orders[0]]
    swapped_days = days_by_order["mdy" if orders[0] == "dmy" else "dmy"]
    conflicts = [
        cell
        for cell, best, swapped in zip(distinct, best_days, swapped_days, strict=True)
        if best is None and swapped
    ]
    if conflicts and orders[0] != "ymd":
        raise AmbiguityError(
            AmbiguityKind.DATE_ORDER,
            (date_strings == conflicts[0]).arg_max() or 0,
            t"{quote_value(conflicts[0].strip())} has day and month in the other order than most "
            t"dates. Write them all one way; with {Argument('date_order')}, those that do not fit "
            t"become missing.",
        )
    if len(orders) > 1 and "ymd" in orders:
        # A leading two-digit year is rare, so it remains a candidate only with the smallest range.
        ranges = {
            order: np.ptp([day for day in days_by_order[order] if day is not None] or [0])
            for order in orders
        }
        if ranges["ymd"] >= min(ranges[order] for order in orders[:-1]):
            orders.pop()
    declared = re.search(r"\b(d|m|y)\1+\W?(d|m)\2+\W?(d|y)\3+\b", format_hint.lower())
    if declared and "".join(declared.groups()) in orders:
        return ["".join(declared.groups())]
    if {"dmy", "mdy"} <= {*orders} and all(re.match(r"\d+\. ?\d+\.", cell) for cell in distinct):
        orders.remove("mdy")  # Dot-separated dates are day-first by convention.
    return list({tuple(days_by_order[order]): order for order in reversed(orders)}.values())[::-1]


def _select_most_regular_order(
    timestamps: dict[str, pl.Series], times_of_day: pl.Series | None, column: pl.Series
) -> str:
    """Select the order whose gap ratio is at most 4, and at most a tenth of every other's."""
    combined = {
        order: values if times_of_day is None else values + times_of_day
        for order, values in timestamps.items()
    }
    for arrange in (pl.Series.sort, pl.Series.clone):
        ratios = {order: _compute_gap_ratio(arrange(values)) for order, values in combined.items()}
        best, second = sorted(ratios, key=ratios.__getitem__)[:2]
        if ratios[best] <= 4 and ratios[second] >= 10 * ratios[best]:
            return best
    row_index = (timestamps[best] != timestamps[second]).arg_max() or 0
    best_date, second_date = (
        _format_date(timestamps[order], row_index) for order in (best, second)
    )
    raise AmbiguityError(
        AmbiguityKind.DATE_ORDER,
        row_index,
        t"{quote_value(column[row_index])} could be {best_date} or {second_date}, and the other "
        t"dates do not settle it. Give {Argument('date_order', best)} or "
        t"{Argument('date_order', second)}.",
    )


def _compute_gap_ratio(timestamps: pl.Series) -> float:
    """Compute the maximum over the median step between distinct timestamps."""
    steps = np.abs(np.diff(timestamps.drop_nulls().unique(maintain_order=True).to_numpy()))
    return float(steps.max() / np.median(steps)) if len(steps) > 3 else np.inf


def _format_date(timestamps: pl.Series, row_index: int) -> str:
    time = timestamps.cast(DATETIME)[row_index]
    return f"{time.day} {time:%B %Y}" if time else "no date"
