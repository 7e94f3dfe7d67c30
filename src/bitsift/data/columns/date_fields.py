"""The fields of a date: units of time, month names and two-digit years."""

from collections.abc import Collection

import polars as pl

#: Durations in microseconds, the unit of `DATETIME`.
MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
DATETIME = pl.Datetime("us")

#: By default, two-digit years below this are in the 2000s.
_CENTURY_PIVOT = 50

#: Month name prefixes in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_PREFIXES = (
    "jan jän ene gen",
    "feb fév fev",
    "mar mär mrz maa mrt",
    "apr avr abr",
    "may mai mag mei",
    "jun juin giu",
    "jul juil lug",
    "aug aoû aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
)
MONTH_BY_PREFIX = frozendict(
    (prefix, month)
    for month, prefixes in enumerate(_MONTH_PREFIXES, start=1)
    for prefix in prefixes.split()
)


def parse_month_name(word: str) -> int | None:
    """Return the month number, from 1 to 12, or None if `word` is not a month name.

    Parameters
    ----------
    word
        A month name or abbreviation. Its first three or four letters are matched, ignoring case.

    Returns
    -------
    int or None
        The month number, or None if no key of `MONTH_BY_PREFIX` matches.
    """
    return MONTH_BY_PREFIX.get(word[:4].lower()) or MONTH_BY_PREFIX.get(word[:3].lower())


def infer_base_year(years: Collection[int]) -> int:
    """Return the start of a 100-year window that keeps consecutive two-digit `years` consecutive.

    Parameters
    ----------
    years
        The two-digit years, from 0 to 99.

    Returns
    -------
    int
        The first year of the window: 1950, or earlier if a run of `years` spans 49 and 50.

    Examples
    --------
    >>> infer_base_year([98, 99, 0]), infer_base_year([48, 49, 50, 51])
    (1950, 1948)
    """
    pivot = _CENTURY_PIVOT
    while pivot in years and pivot - 1 in years:
        pivot -= 1
    return 1900 + pivot


def expand_year(year: int, base_year: int) -> int:
    """Map a two-digit `year` into the 100 years from `base_year`."""
    return year if year >= 100 else base_year + (year - base_year) % 100
