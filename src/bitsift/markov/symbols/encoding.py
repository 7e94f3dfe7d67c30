"""Conversion of user sequences to a stream of integer codes."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.table import coerce_series

type Symbol = str | int | float
#: A string, bytes, or a list, array or series of symbols; or a list of such sequences.
type SymbolData = Collection[object] | pl.Series


def coerce_sequences(data: SymbolData) -> list[np.ndarray]:
    """Convert one sequence, or a list of sequences, to one array of symbols per sequence."""
    if (
        isinstance(data, list | tuple | np.ndarray)
        and len(data)
        and isinstance(data[0], list | tuple | bytes | np.ndarray)
    ):
        if isinstance(data, np.ndarray) and data.shape[1:] == (1,):
            return [coerce_symbols(np.ravel(data))]
        return [coerce_symbols(sequence) for sequence in data]
    return [coerce_symbols(data)]


def coerce_symbols(sequence: object) -> np.ndarray:
    """Convert one sequence to an array of numbers or strings."""
    if isinstance(sequence, str):
        return np.frombuffer(sequence.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(sequence, bytes):
        return np.frombuffer(sequence, np.uint8)
    if hasattr(sequence, "toarray"):
        raise InputError("Expected a string or a list of symbols, got a sparse matrix.")
    if not hasattr(sequence, "__len__") or hasattr(sequence, "columns"):
        raise InputError(
            f"Expected a string or a list of symbols, got a {type(sequence).__name__}."
        )
    series = coerce_series(sequence)
    if series.null_count() or series.dtype.is_nested():
        raise InputError(
            "A sequence has a missing or nested value. "
            "Split it at that value, and pass the subsequences as a list."
        )
    if series.dtype == pl.Object and any(isinstance(value, complex) for value in series):
        raise InputError("Complex data not supported: symbols must be real numbers or text.")
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.to_numpy()
    return series.cast(pl.String).to_numpy().astype(str)


def build_alphabet(symbols: np.ndarray) -> np.ndarray:
    """Return the sorted distinct symbols, by counting if they are characters or small integers."""
    if (ordinals := _get_ordinals(symbols)) is None:
        return np.unique(symbols)
    distinct = np.flatnonzero(np.bincount(ordinals.astype(int)))
    return distinct.astype(ordinals.dtype).view(symbols.dtype)


def encode_stream(
    alphabet: Sequence[Symbol], sequences: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the stream of codes, and the positions of the symbols in it.

    The code ``len(alphabet)`` precedes each sequence, and replaces each unknown symbol.
    """
    sorted_symbols, blocks = np.array(alphabet), []
    for sequence in sequences:
        if len(sequence) and (sequence.dtype.kind == "U") != (sorted_symbols.dtype.kind == "U"):
            raise InputError(
                f"The symbols differ in type: the model has {alphabet[0]!r}, and the input has "
                f"{sequence[0].item()!r}."
            )
        blocks += [np.array([len(alphabet)]), _encode_symbols(sorted_symbols, sequence)]
    stream = np.concatenate(blocks, dtype=np.int32, casting="unsafe")
    is_symbol = np.ones(len(stream), bool)
    is_symbol[np.cumsum([0, *(len(sequence) + 1 for sequence in sequences[:-1])])] = False
    return stream, np.arange(len(stream), dtype=np.int32)[is_symbol]


def _get_ordinals(symbols: np.ndarray) -> np.ndarray | None:
    """Return characters or small non-negative integers as array indices, or else None."""
    if symbols.dtype == "<U1":
        return symbols.view(np.uint32)
    is_integer = symbols.dtype.kind in "iu" and len(symbols)
    return symbols if is_integer and 0 <= symbols.min() <= symbols.max() < 2**21 else None


def _encode_symbols(alphabet: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """Return each symbol's index in the sorted `alphabet`, or its length for an unknown symbol."""
    if not len(symbols):
        return np.zeros(0, int)
    known, ordinals = _get_ordinals(alphabet), _get_ordinals(symbols)
    if known is None or ordinals is None:
        indices = np.minimum(np.searchsorted(alphabet, symbols), len(alphabet) - 1)
        return np.where(alphabet[indices] == symbols, indices, len(alphabet))
    lookup = np.full(max(int(known.max()), int(ordinals.max())) + 1, len(alphabet), np.int32)
    lookup[known] = np.arange(len(known))
    codes: np.ndarray = lookup[ordinals]
    return codes
