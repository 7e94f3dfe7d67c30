"""The rules that select the time column, in a file and in a frame."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from bitsift.data.columns.names import DATE_NAMES, TIME_NAMES, tokenize_name

_STEP_NAMES = frozenset(
    {"t", "step", "tick", "day", "week", "month", "year", "hour", "minute", "second", "doy"}
)
#: As the only word of a name, these leave little doubt that a column is the time.
_STANDARD_NAMES = _STEP_NAMES | {"time", "timestamp", "date", "datetime"}
#: After a step name, these denote a time ("week_no", "t_s") and not a measurement ("day_length").
_STEP_QUALIFIERS = frozenset(
    {"no", "nr", "num", "number", "index", "idx", "id", "s", "sec", "ms", "us", "ns", "h", "hr"}
    | {"seconds", "minutes", "hours", "days", "weeks", "months", "years"}
)
#: The priority of a column as the time, by its name. Lower is preferred.
_TIME_NAME_RANK, _STEP_NAME_RANK, _OTHER_NAME_RANK = range(3)
_MAX_REGULAR_STEP_SIZES = 4


def select_date_column(columns: Mapping[str, pl.Series]) -> str:
    """Select the first date column with at least half the maximum cardinality.

    Parameters
    ----------
    columns
        At least one column of dates, by name. An export or calibration date is nearly constant.

    Returns
    -------
    str
    """
    cardinalities = {name: column.head(10_000).n_unique() for name, column in columns.items()}
    return next(name for name in columns if 2 * cardinalities[name] >= max(cardinalities.values()))


def find_time_names(names: Iterable[str]) -> list[str]:
    """Select the column names that can denote the time.

    Parameters
    ----------
    names
        The column names.

    Returns
    -------
    list of str
        Names such as ``time`` or ``date``, followed by those of steps, such as ``day``.

    Examples
    --------
    >>> find_time_names(["tick", "depth", "Zeit (s)"])
    ['Zeit (s)', 'tick']
    """
    return sorted((name for name in names if _rank_name(name) != _OTHER_NAME_RANK), key=_rank_name)


def has_time_values(column: pl.Series) -> bool:
    """Test whether the values of a column with a time name are times, and not measurements.

    Parameters
    ----------
    column
        A numeric column that `find_time_names` selected.

    Returns
    -------
    bool
        True if they are mostly monotonic, which allows concatenated runs. A name that can denote
        a measurement also needs regular steps, and a column ``time`` can be a shuffled time grid.
    """
    values = column.cast(pl.Float64).drop_nulls().drop_nans()
    steps = values.diff().drop_nulls().round_sig_figs(6)
    minority_count, majority_count = sorted([int((steps > 0).sum()), int((steps < 0).sum())])
    if majority_count == 0:
        return False
    if _is_ambiguous_name(column.name) and steps.n_unique() > _MAX_REGULAR_STEP_SIZES:
        return False
    if majority_count >= 4 * minority_count:
        return True
    # Short runs restart often. Zero steps count against them: those indicate a grouping column.
    if _is_standard_name(column.name) and 3 * majority_count > 2 * len(steps):
        return True
    return column.name.lower() == "time" and _is_shuffled_grid(values)


def decode_compact_dates(column: pl.Series) -> pl.Series | None:
    """Convert integers such as 20240131 or 202401311200 to datetimes.

    Parameters
    ----------
    column
        A numeric column. Six digits are a year and a month only if it has a date name.

    Returns
    -------
    polars.Series or None
        None unless every value is a valid date from 1700 to 2100.
    """
    if not column.dtype.is_integer() or not column.count():
        return None
    width = len(str(column.drop_nulls()[0]))
    has_date_name = not DATE_NAMES.isdisjoint(tokenize_name(column.name))
    if width not in (8, 10, 12, 14) and not (width == 6 and has_date_name):
        return None
    text = (column.cast(pl.String) + ("01" if width == 6 else "")).str.pad_end(14, "0")
    dates = text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    is_valid = dates.count() == column.count() and dates.dt.year().is_between(1700, 2100).all()
    return dates if is_valid else None


def _remove_unit(name: str) -> str:
    return re.sub(r"[(\[].*", "", name).strip()


def _is_standard_name(name: str) -> bool:
    return _remove_unit(name).lower().removesuffix("s") in _STANDARD_NAMES


def _rank_name(name: str) -> int:
    words = tokenize_name(_remove_unit(name)) or [""]
    if words[0] in TIME_NAMES or set(words) & DATE_NAMES or words[-1] == "time":
        return _TIME_NAME_RANK
    is_step = words[0].removesuffix("s") in _STEP_NAMES or words[-1] in ("year", "day")
    is_candidate = (is_step and len(words) <= 2) or _is_standard_name(name)
    return _STEP_NAME_RANK if is_candidate else _OTHER_NAME_RANK


def _is_ambiguous_name(name: str) -> bool:
    """Return whether a step name can denote a measurement, such as "T" or "day length"."""
    if _rank_name(name) != _STEP_NAME_RANK or _STEP_QUALIFIERS.intersection(tokenize_name(name)):
        return False
    stem = _remove_unit(name)
    words = tokenize_name(stem)
    return stem == "T" or (len(words) == 2 and words[-1] not in ("year", "day"))


def _is_shuffled_grid(values: pl.Series) -> bool:
    """Return whether the distinct values are equally frequent, and repeated or evenly spaced."""
    counts = values.unique_counts()
    if counts.n_unique() > 1:
        return False
    steps = values.sort().diff().drop_nulls().round_sig_figs(6)
    return bool(counts[0] > 1 or (steps == steps.median()).sum() >= 0.8 * len(steps))
