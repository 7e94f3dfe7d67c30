"""`Sequences`, the container for texts and series before their binary encoding."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from math import isnan
from os import PathLike

import numpy as np
import polars as pl

from bitsift.data.corpus import Corpus
from bitsift.data.errors import InputError
from bitsift.data.table import coerce_series

#: A numeric array in which NaN is missing, or a series of string symbols in which null is missing.
type ValueSeries = np.ndarray | pl.Series

_MAX_SYMBOL_LENGTH = 16
#: A time step above this multiple of the typical step implies a missing row.
_GAP_STEP_RATIO = 1.75
_SCALAR_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Texts, or series of numbers or symbols.

    Attributes
    ----------
    values
        A series of one string per text, or a list of one `ValueSeries` per series.
    ids
        One identifier per sequence. None numbers them from 0.
    times
        The timestamps of the elements of each series, if known.
    encode
        The encoding that the file format implies, if any.
    source
        The name of the input, for messages and titles.
    guesses
        One note for each inference that the reader made about the input.
    """

    values: pl.Series | list[ValueSeries]
    ids: pl.Series | None = None
    times: list[pl.Series] | None = None
    encode: str | None = None
    source: str = "the input"
    guesses: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def get_names(self) -> pl.Series:
        """Return the identifier of each sequence.

        Returns
        -------
        polars.Series
            A string series named "id".
        """
        ids = pl.int_range(len(self), eager=True) if self.ids is None else self.ids
        return ids.cast(pl.String).alias("id")


def coerce_sequences(data: object) -> Sequences:
    """Convert one sequence or a collection of sequences to `Sequences`.

    Parameters
    ----------
    data
        One sequence is a string, or a flat list, array or series of numbers, of single characters
        or of two repeated symbols. A collection is a `Corpus`, or a list or dict of sequences.

    Returns
    -------
    Sequences

    Examples
    --------
    >>> [len(coerce_sequences(data)) for data in (["up", "down", "up"], ["one text", "another"])]
    [1, 2]
    """
    if isinstance(data, Sequences):
        return data
    if isinstance(data, str):
        return Sequences(_build_text_series([data]))
    if isinstance(data, Corpus):
        return Sequences(data.texts, data.ids, source=data.source, guesses=data.guesses)
    if isinstance(data, Mapping):
        ids = pl.Series(map(str, data), dtype=pl.String)
        return replace(coerce_sequence_collection(data.values()), ids=ids)
    if isinstance(data, bytes | PathLike) or not isinstance(data, Iterable):
        raise InputError(
            f"Expected a string, a list or an array, got {type(data).__name__}. "
            "To read a file, use read_sequences."
        )
    items = data if hasattr(data, "shape") else list(data)
    item_types = set(map(type, items if isinstance(items, list) else islice(items, 1)))
    if any(issubclass(each, Iterable) and not issubclass(each, str) for each in item_types):
        return coerce_sequence_collection(items)
    series = coerce_value_series(items)
    if isinstance(series, np.ndarray) or is_binary_symbol_series(series):
        return Sequences([series])
    if series.str.len_chars().max() == 1:
        return Sequences(_build_text_series(["".join(series.fill_null("?"))]))
    return Sequences(series.fill_null(""))


def coerce_sequence_collection(items: Iterable[object]) -> Sequences:
    """Convert a collection to `Sequences`, with one sequence per item.

    Parameters
    ----------
    items
        Either all strings, where None and NaN are empty texts, or all series.

    Returns
    -------
    Sequences
    """
    items = list(items)
    if all(isinstance(item, str | float | None) for item in items):
        if any(isinstance(item, float) and not isnan(item) for item in items):
            raise InputError("Expected several sequences, got single numbers.")
        texts = (item if isinstance(item, str) else "" for item in items)
        return Sequences(_build_text_series(texts))
    if any(isinstance(item, str) or not isinstance(item, Iterable) for item in items):
        raise InputError("Expected all texts or all series, got a mixture. Pass one type.")
    return Sequences([coerce_value_series(item) for item in items])


def coerce_value_series(values: object) -> ValueSeries:
    """Convert one series to a numeric array or a string series.

    Parameters
    ----------
    values
        A flat list, array, masked array, or pandas or Polars series.

    Returns
    -------
    numpy.ndarray or polars.Series
        An array for numbers and Booleans, and a series for symbols.
    """
    if isinstance(values, list | tuple) and all(
        issubclass(value_type, _SCALAR_NUMBER_TYPES) for value_type in set(map(type, values))
    ):
        values = np.array(values)  # Many times faster than converting element by element.
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    series = coerce_series(values)
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        is_integer = series.dtype.is_integer() or series.dtype == pl.Boolean
        has_numpy_dtype = is_integer and not series.has_nulls() and series.dtype != pl.Int128
        return (series if has_numpy_dtype else series.cast(pl.Float64)).to_numpy()
    if isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum):
        return series.cast(pl.String)
    raise InputError(f"Expected a sequence of numbers or symbols, got {series.dtype}.")


def is_binary_symbol_series(strings: pl.Series) -> bool:
    """Return whether `strings` repeats at most two short symbols, and so is not documents."""
    if (strings.str.len_chars() > _MAX_SYMBOL_LENGTH).any():
        return False
    distinct = normalize_symbols(strings).drop_nulls().unique()
    return len(distinct) <= 2 < len(strings) and not (distinct.str.count_matches(" ") > 1).any()


def normalize_symbols(strings: pl.Series) -> pl.Series:
    """Strip whitespace from symbols, and lowercase them if there are more than two.

    Parameters
    ----------
    strings
        The symbols. Two symbols may differ only in case.

    Returns
    -------
    polars.Series
        The normalized symbols, with null for an empty string.
    """
    strings = strings.str.strip_chars().replace("", None)
    return strings if strings.drop_nulls().n_unique() <= 2 else strings.str.to_lowercase()


def detect_time_gaps(steps: np.ndarray) -> np.ndarray:
    """Detect the time steps that exceed 1.75 times the lower quartile of the positive steps.

    Parameters
    ----------
    steps
        The differences between consecutive sorted times.

    Returns
    -------
    numpy.ndarray
        A Boolean mask of the gaps.

    Examples
    --------
    >>> detect_time_gaps(np.array([1, 1, 0, 3, 1])).tolist()
    [False, False, False, True, False]
    """
    positive = steps[steps > 0]
    threshold = _GAP_STEP_RATIO * np.quantile(positive, 0.25) if len(positive) else np.inf
    is_gap: np.ndarray = steps > threshold
    return is_gap


def _build_text_series(texts: Iterable[str]) -> pl.Series:
    return pl.Series("text", list(texts), pl.String)
