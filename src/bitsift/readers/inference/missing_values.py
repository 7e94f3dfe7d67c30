"""Detection of sentinel values, such as -999, that encode a missing number.

A sentinel has a conventional digit pattern and is an outlier in its column. A pattern that is also
plausible as a measurement, such as -200 or 99, needs further evidence: it repeats, or it is an
outlier in other columns too.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import polars as pl

from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.inference.inference_log import InferenceLog

_STRONG_PATTERN = re.compile(
    r"-?(?:9{3,}|[678]999+|8{4,})|-(?:888|777+|32767|32768|2147483648)|32767|65535"
)
_WEAK_PATTERN = re.compile(r"-?99|-9|-88|-77|-?9998?|-998|-[1-9]00+")
#: The sentinel of some oceanographic instruments. It is never a measurement, although no outlier.
_NEAR_ZERO_SENTINEL = -9.99e-29


class _PatternStrength(Enum):
    """Whether a digit pattern is rare (`STRONG`) or plausible (`WEAK`) as a measurement."""

    STRONG = auto()
    WEAK = auto()


@dataclass(frozen=True)
class _Candidate:
    """An extreme value of a column that matches a sentinel pattern."""

    column: str
    value: float
    count: int
    #: The distance from the other values, in units of their range.
    distance: float
    has_strong_pattern: bool

    @property
    def is_outlier(self) -> bool:
        return self.distance > 1

    @property
    def is_sentinel(self) -> bool:
        """Whether the evidence of this column alone is sufficient."""
        if self.has_strong_pattern:
            return self.is_outlier
        return self.distance > 3 or (self.is_outlier and self.count > 1 and self.value > -100)


def replace_sentinel_values(
    columns: dict[str, pl.Series], options: ReaderOptions, log: InferenceLog
) -> dict[str, pl.Series]:
    """Replace sentinels, infinities and NaN with null, and cast integral columns to integers."""
    specified, exempt = _parse_floats(options.missing), _parse_floats(options.keep)
    arrays = {name: column.cast(pl.Float64).to_numpy() for name, column in columns.items()}

    def set_missing(name: str, mask: np.ndarray, description: str, override: str = "") -> None:
        if mask.any():
            template = f"Took {description}: {{values}} in {{columns}}{override}."
            log.add_note(template, name, int(mask.sum()))
            arrays[name] = np.where(mask, np.nan, arrays[name])

    for name in columns:
        set_missing(name, np.isinf(arrays[name]), "infinity as missing")
        for sentinel in specified:
            set_missing(name, arrays[name] == sentinel, f"{sentinel:.10g} as missing")
    for name, sentinel, mask in list(_find_sentinels(arrays)):
        if sentinel not in exempt:
            set_missing(name, mask, f"{sentinel:.10g} as a code for missing", " (--keep)")
    return {name: _to_series(column, arrays[name]) for name, column in columns.items()}


def _to_series(original: pl.Series, values: np.ndarray) -> pl.Series:
    """Convert NaN to null, with an integer type if every value is exactly representable in it."""
    series = pl.Series(original.name, values, nan_to_null=True)
    if original.dtype.is_integer():
        return original.set(series.is_null(), None)
    for subset in (values[:20], values):
        if ((np.abs(subset - np.rint(subset)) > 0) | (np.abs(subset) > 2.0**53)).any():
            return series
    return series.cast(pl.Int64) if series.count() else series


def _parse_floats(tokens: Sequence[str]) -> set[float]:
    numbers = set()
    for token in tokens:
        with suppress(ValueError):
            numbers.add(float(token.replace(",", ".")))
    return numbers


def _find_sentinels(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield a column name, a sentinel, and the mask of the rows in which it means missing.

    Examples
    --------
    >>> columns = {"wind": np.array([3, 5, 999, 4]), "hPa": np.array([999, 997, 1002, 1010])}
    >>> [(name, sentinel) for name, sentinel, mask in _find_sentinels(columns)]
    [('wind', 999.0)]
    """
    candidates = [item for name in columns for item in _find_candidates(name, columns[name])]
    outlier_counts = Counter(item.value for item in candidates if item.is_outlier)
    sentinels = {
        item.value for item in candidates if item.is_sentinel or outlier_counts[item.value] > 1
    }
    masks: dict[float, dict[str, np.ndarray]] = {sentinel: {} for sentinel in sorted(sentinels)}
    for item in candidates:
        if item.value in sentinels and item.distance > (0.25 if item.value < 0 else 0.5):
            masks[item.value][item.column] = columns[item.column] == item.value
    for name, values in columns.items():
        if (is_near_zero := values == _NEAR_ZERO_SENTINEL).any():
            yield name, _NEAR_ZERO_SENTINEL, is_near_zero
        # A constant column may consist entirely of a sentinel.
        minimum = np.fmin.reduce(values)
        is_strong = _match_pattern(minimum) is _PatternStrength.STRONG
        is_fill_value = minimum in sentinels or (is_strong and (minimum < 0 or bool(sentinels)))
        if is_fill_value and minimum == np.fmax.reduce(values):
            masks.setdefault(float(minimum), {})[name] = values == minimum
    for sentinel, masks_by_column in masks.items():
        yield from ((name, sentinel, mask) for name, mask in masks_by_column.items())
        is_missing = np.logical_or.reduce(list(masks_by_column.values()))
        for name in [name for name in columns if name not in masks_by_column]:
            if _is_cooccurring(mask := columns[name] == sentinel, is_missing):
                yield name, sentinel, mask & is_missing


def _is_cooccurring(mask: np.ndarray, is_missing: np.ndarray) -> bool:
    """Return whether 80% of `mask` lies within `is_missing`, with a p-value below 0.001."""
    overlap = np.count_nonzero(mask & is_missing)
    return bool(overlap >= 0.8 * mask.sum() and overlap and is_missing.mean() ** overlap < 1e-3)


def _match_pattern(value: float) -> _PatternStrength | None:
    """Match `value` against the sentinel patterns. In a run of nines, the point is ignored."""
    if abs(value) >= 1e20:
        is_fill_value = re.match(r"-?(1\.0+e|9\.9|3\.40)", f"{value:.4e}")
        return _PatternStrength.STRONG if is_fill_value else None
    digits = f"{value:.10g}"
    if digits.lstrip("-").startswith("0"):
        return None
    digits = digits.replace(".", "") if set(digits) <= set("-9.") else digits
    if _STRONG_PATTERN.fullmatch(digits):
        return _PatternStrength.STRONG if value < -10 or value >= 999 else _PatternStrength.WEAK
    is_weak = _WEAK_PATTERN.fullmatch(digits) and not 0 < value < 9.99
    return _PatternStrength.WEAK if is_weak else None


def _find_candidates(name: str, values: np.ndarray) -> Iterator[_Candidate]:
    """Yield up to three negative minima and three positive maxima that match a pattern."""
    if not (_match_pattern(np.fmin.reduce(values)) or _match_pattern(np.fmax.reduce(values))):
        return
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    # distinct[start:stop] are the regular values.
    start, stop = 0, len(distinct)
    while start < min(stop, 3) and distinct[start] < 0 and _match_pattern(distinct[start]):
        start += 1
    min_stop = max(start, len(distinct) - 3)
    while stop > min_stop and distinct[stop - 1] > 0 and _match_pattern(distinct[stop - 1]):
        stop -= 1
    if start == stop:
        return
    minimum, maximum = distinct[start], distinct[stop - 1]
    # A narrow range underestimates the variability, so the scale is at least half the magnitude.
    scale = max(maximum - minimum, 0.5 * min(abs(minimum), abs(maximum)), 1e-300)
    for index in (*range(start), *range(stop, len(distinct))):
        value = float(distinct[index])
        is_strong = _match_pattern(value) is _PatternStrength.STRONG
        distance = (minimum - value if index < start else value - maximum) / scale
        if value < 0 <= minimum and stop - start >= 5:
            distance = max(distance, 4 if counts[index] > 1 else 2)  # The only negative value.
        elif not is_strong and stop - start < 3:
            distance = min(distance, 1)  # It may be one level of a factor.
        elif not is_strong and counts[index] == 1 and value > 0:
            distance /= 3  # A single large count may equal 99 by coincidence.
        yield _Candidate(name, value, int(counts[index]), distance, is_strong)
