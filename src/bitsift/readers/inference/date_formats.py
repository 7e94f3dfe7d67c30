"""Parsing of date strings under each candidate order of day, month and year.

A date is first reduced to a canonical form: its digit groups separated by spaces, after ``m`` and
the month number if it has a month name. Thus "3rd March 2024" becomes ``m3 3 2024``. ISO week
5 of 2024 becomes ``w2024 05``. Polars then parses the canonical form with each candidate format.
"""

import re
from collections.abc import Iterable

import polars as pl

from bitsift.data.columns.date_fields import infer_base_year, parse_month_name
from bitsift.readers.core.cell_patterns import MAX_VALUE_LENGTH

#: The formats in which a four-digit year or a month name determines the order.
_COMMON_FORMATS = (
    *("%Y %m %d", "m%m %Y %d", "m%m %d %Y"),
    *("%Y %m", "%m %Y", "m%m %Y", "m%m %y", "w%G %V"),
)
_FORMATS_BY_ORDER = frozendict(
    dmy=(*_COMMON_FORMATS, "%d %m %Y", "%d %m %y", "m%m %d %y"),
    mdy=(*_COMMON_FORMATS, "%m %d %Y", "%m %d %y", "m%m %d %y"),
    ymd=(*_COMMON_FORMATS, "%y %m %d", "m%m %y %d"),
)
_FIELD_PATTERNS = frozendict(
    Y="[0-9]{4}", G="[0-9]{4}", y="[0-9]{2}", V="[0-9]{2}", m="[0-9]{1,2}", d="[0-9]{1,2}"
)
_QUARTER_STARTS = frozendict(q1=" jan ", q2=" apr ", q3=" jul ", q4=" oct ")

#: For each date order, the days since 1970 of each date string, or None if it is invalid.
type DaysByOrder = dict[str, list[int | None]]


def canonicalize_dates(dates: pl.Series) -> pl.Series:
    """Reduce lower-case date strings, without times of day, to the canonical form.

    Examples
    --------
    >>> canonicalize_dates(pl.Series(["3rd march 2024", "20240103", "2024-q2"])).to_list()
    ['m3 3 2024', '2024 01 03', 'm4 2024']
    """
    text = dates.str.head(MAX_VALUE_LENGTH)
    characters = set(text.str.join().item())
    if digits := {c: str(int(c)) for c in characters if c.isdecimal() and not c.isascii()}:
        text = text.str.replace_many(digits)
    text = text.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2}) ?$", "${1} ${2} ${3}")
    if not any(map(str.isalpha, characters)):
        return text.str.extract_all("[0-9]+").list.join(" ")
    text = text.str.replace_many(dict(_QUARTER_STARTS))
    words = text.str.extract_all(r"[^\W\d]+")
    prefixes = {
        word: f"m{month} "
        for word in words.explode().drop_nulls().unique()
        if (month := parse_month_name(word))
    }
    # The last month name applies, since a weekday such as "mar" (martes) can precede it.
    prefix = words.list.eval(
        pl.element().replace_strict(prefixes, default=None, return_dtype=pl.String).drop_nulls()
    ).list.last()
    prefix = prefix.set(text.str.contains(r"^[12][0-9]{3}[- ]?w[0-9]{2}$"), "w")
    return prefix.fill_null("") + text.str.extract_all("[0-9]+").list.join(" ")


def parse_epoch_days(canonical: pl.Series, orders: Iterable[str]) -> DaysByOrder:
    """Parse `canonical` dates under each of `orders`. A month or a week gives its first day."""
    two_digit_fields = canonical.str.extract_all(r"(?:^| )[0-9]{2}\b").explode().drop_nulls()
    base_year = infer_base_year({int(field) for field in two_digit_fields.unique()})
    formats = {order: _FORMATS_BY_ORDER[order] for order in orders}
    # Polars accepts any number of digits in a field, so the digit counts select the format.
    shapes = canonical.str.replace_all("[0-9]", "0").unique().to_list()
    days_by_format = {
        date_format: _parse_format(canonical, date_format, base_year)
        for date_format in {item for items in formats.values() for item in items}
        if any(map(re.compile(_build_pattern(date_format)).match, shapes))
    }
    days_by_order = {}
    for order, candidates in formats.items():
        parsed = [days_by_format[item] for item in candidates if item in days_by_format]
        days = (
            pl.select(pl.coalesce(parsed)).to_series()
            if parsed
            else canonical.clear(len(canonical))
        )
        days_by_order[order] = days.to_list()
    return days_by_order


def _build_pattern(date_format: str) -> str:
    return "^" + re.sub("%(.)", lambda match: _FIELD_PATTERNS[match[1]], date_format) + "$"


def _parse_format(canonical: pl.Series, date_format: str, base_year: int) -> pl.Series:
    """Return the days since 1970 of the dates in `date_format`, and null for the others."""
    text: pl.Expr = pl.when(pl.first().str.contains(_build_pattern(date_format))).then(pl.first())
    if "%d" not in date_format:
        text, date_format = text + " 1", date_format + (" %u" if "%V" in date_format else " %d")
    dates = text.str.to_datetime(date_format, time_unit="us", strict=False)
    if "%y" in date_format:
        dates = dates.dt.replace(year=base_year + (dates.dt.year() - base_year) % 100)
    return canonical.to_frame().select(dates.dt.epoch("d")).to_series()
