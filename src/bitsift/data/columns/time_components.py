"""Assembly of a time from the columns of its components, such as year, month and day."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from bitsift.data.columns.date_fields import (
    DATETIME,
    HOUR,
    MINUTE,
    expand_year,
    infer_base_year,
    parse_month_name,
)

type Columns = dict[str, pl.Series]


class _Component(NamedTuple):
    """The column names of a time component, separated by ``|``, and its inclusive range."""

    names: str
    minimum: int
    maximum: int


#: Removed from a lower-case column name before it is matched: units, punctuation and zone names.
_IGNORED_IN_NAME = re.compile(r"[(\[].*|[\W_]|utc|lst")
_COMPONENTS = frozendict(
    {
        "year": _Component("year|yr|yy|yyyy|jahr|année|annee|año|ano|anno|jaar", 0, 9999),
        "month": _Component("month|mon|mo|mm|monat|mois|mes|mese|maand", 1, 12),
        "day": _Component("day|dd|dy|da|dom|dayofmonth|tag|jour|día|dia|giorno|dag", 1, 31),
        "day of year": _Component("doy|dayofyear|julianday|jday|yday|jd|julian|day", 1, 367),
        "hour": _Component("hour|hr|hh|stunde|heure|hora|ora|uur", 0, 24),
        "minute": _Component("minute|min|mm|mn|mi|minuto", 0, 59),
        "second": _Component("second|sec|ss|sekunde", 0, 60),
        "hhmm": _Component("hhmm|hrmn|hourminute|time|hour|hr", 0, 2400),
    }
)
_MICROSECONDS = frozendict(hour=HOUR, minute=MINUTE, second=1_000_000)


@dataclass(frozen=True)
class TimeColumn:
    """The time of each row.

    Attributes
    ----------
    values
        Datetimes or numbers.
    source_columns
        The names of the columns that `values` was built from.
    """

    values: pl.Series
    source_columns: list[str]


def add_time_components(time: TimeColumn, columns: Columns) -> TimeColumn:
    """Add the hour, minute and second from other columns to dates.

    Parameters
    ----------
    time
        Datetimes at midnight.
    columns
        All columns of the table.

    Returns
    -------
    TimeColumn
        `time` itself if there is no column of hours.
    """
    others = {name: column for name, column in columns.items() if name not in time.source_columns}
    components = _find_components(others, ("hour", "hhmm", "minute", "second"))
    if "hour" in components:
        components.pop("hhmm", None)
        names = [column.name for column in components.values()]
    elif "hhmm" in components and time.values.is_duplicated().any():
        hhmm = components["hhmm"]
        components, names = {"hour": hhmm // 100, "minute": hhmm % 100}, [hhmm.name]
    else:
        return time
    terms = pl.DataFrame({key: column * _MICROSECONDS[key] for key, column in components.items()})
    offsets = terms.sum_horizontal(ignore_nulls=False).cast(pl.Int64)
    values = (time.values.to_physical() + offsets).cast(DATETIME)
    return TimeColumn(values, time.source_columns + names)


def find_redundant_components(times: pl.Series, columns: Columns) -> list[str]:
    """Find the columns that equal the year, month, day, hour or minute of the time.

    Parameters
    ----------
    times
        Datetimes.
    columns
        The other columns of the table.

    Returns
    -------
    list of str
    """
    getters = {
        "year": times.dt.year,
        "month": times.dt.month,
        "day": times.dt.day,
        "day of year": times.dt.ordinal_day,
        "hour": times.dt.hour,
        "minute": times.dt.minute,
    }
    components = _find_components(columns, tuple(getters))
    return [column.name for key, column in components.items() if (column == getters[key]()).all()]


def _find_components(columns: Columns, requested: tuple[str, ...]) -> Columns:
    """Match each `requested` component to a different column, by name and value range."""
    keys = {name: _IGNORED_IN_NAME.sub("", name.lower()) for name in columns}
    components: Columns = {}
    for component in requested:
        # Without an hour column, "mm" and "min" denote millimetres and a minimum.
        if component == "minute" and "hour" not in components:
            continue
        aliases = set(_COMPONENTS[component].names.split("|"))
        assigned = {column.name for column in components.values()}
        for name in (name for name in columns if keys[name] in aliases and name not in assigned):
            if (values := _parse_component(columns[name], component)) is not None:
                components[component] = values
                break
    return components


def _parse_component(column: pl.Series, component: str) -> pl.Series | None:
    """Return `column` as numbers, or None unless they are valid for `component`."""
    if component == "month" and column.dtype == pl.String:
        months = {name: parse_month_name(name) for name in column.drop_nulls().unique()}
        column = column.replace_strict(months, default=None, return_dtype=pl.Int64)
    if not column.dtype.is_numeric() or 2 * column.count() <= len(column):
        return None
    # pandas stores integers with missing values as floats.
    column, integers = column.cast(pl.Float64), column.cast(pl.Int64, strict=False)
    if column.eq_missing(integers).all():
        column = integers
    elif component not in ("day of year", "hour", "second"):
        return None
    if component == "hhmm" and (column % 100 >= 60).any():
        return None
    _, minimum, maximum = _COMPONENTS[component]
    return column if column.is_between(minimum, maximum).all() else None


def combine_components(
    columns: Columns,
    add_time_of_day: Callable[[TimeColumn, Columns], TimeColumn] = add_time_components,
) -> TimeColumn | None:
    """Build the time from a year with a month or a day of the year, and any finer components.

    Parameters
    ----------
    columns
        The candidate columns.
    add_time_of_day
        Adds the time of day from `columns` to the dates.

    Returns
    -------
    TimeColumn or None
        Datetimes, with null for an invalid date, or None if the components are absent.
    """
    components = _find_components(columns, ("year", "month", "day"))
    if "month" not in components or "day" not in components:
        ordinal_components = _find_components(columns, ("year", "day of year"))
        components = ordinal_components if len(ordinal_components) == 2 else components
    if "year" not in components or not components.keys() & {"month", "day of year"}:
        return None
    years = _expand_years(components["year"]).cast(pl.String).str.zfill(4)
    months, days = components.get("month", 1), components.get("day", 1)
    text = pl.format("{}-{}-{}", pl.lit(years), pl.lit(months), pl.lit(days))
    dates = pl.select(text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)).to_series()
    if "day of year" in components:
        seconds = ((components["day of year"] - 1) * 86_400).round().cast(pl.Int64)
        dates = (dates.to_physical() + seconds * 1_000_000).cast(DATETIME)
    time = TimeColumn(dates, [column.name for column in components.values()])
    has_day = len(components) > 2 or "day of year" in components
    return add_time_of_day(time, columns) if has_day else time


def _expand_years(years: pl.Series) -> pl.Series:
    """Add the century to two-digit years, unless three-digit years show that they count from 0."""
    if years.is_between(100, 999).any():
        return years
    distinct_years = set(years.drop_nulls().unique())
    base_year = infer_base_year(distinct_years)
    return years.replace({year: expand_year(year, base_year) for year in distinct_years})
