"""Encoding of numeric and symbolic series as two-state chains."""

from collections.abc import Collection

import numpy as np
import polars as pl

from bitsift.cvm.counting import GAP, A, B
from bitsift.cvm.encoding import alphabets
from bitsift.cvm.encoding.chains import NUMERIC_ENCODINGS, Chains, EncodingOptions
from bitsift.data.errors import Argument, InputError
from bitsift.data.sequences import ValueSeries, normalize_symbols

_MAX_DESCRIBED_SERIES = 12

#: The state of each unit, and descriptions of the states A and B.
type EncodedSeries = tuple[np.ndarray, tuple[str, str]]


def encode_series(series: list[ValueSeries], names: pl.Series, encoding: EncodingOptions) -> Chains:
    """Encode each series separately, with its own threshold or symbols."""
    state_arrays, descriptions, state_symbols = [], [], encoding.parse_states()
    for name, values in zip(names, series, strict=True):
        location = "The input" if len(series) == 1 else f"The series {name!r}"
        if isinstance(values, pl.Series) and encoding.encode in NUMERIC_ENCODINGS:
            raise InputError(
                t"{location} contains symbols, but {Argument('encode', encoding.encode)} requires "
                t"numbers."
            )
        if isinstance(values, pl.Series) or state_symbols or encoding.encode == "symbols":
            states, description = _encode_by_symbol(values, state_symbols, location)
        elif encoding.encode == "change":
            states, description = _encode_by_change(values)
        else:
            states, description = _encode_by_median(values)
        state_arrays.append(states)
        descriptions.append(description)
    states = state_arrays[0] if len(state_arrays) == 1 else np.concatenate(state_arrays)
    offsets = np.cumsum([0, *map(len, state_arrays)])
    is_numeric = not state_symbols and any(isinstance(values, np.ndarray) for values in series)
    encode = encoding.encode if encoding.encode != "auto" else "median" if is_numeric else "symbols"
    description, note = _merge_descriptions(names, descriptions)
    notes = [note]
    if encode == "change":
        notes.append(
            "Equal neighbours break the chain. For rises and falls, h = 1 is a random walk; "
            "independent noise around a level alternates, with h = 0.707."
        )
    return Chains(states, offsets, encode, description, tuple(notes))


def _merge_descriptions(
    names: pl.Series, descriptions: list[tuple[str, str]]
) -> tuple[tuple[str, str], str]:
    """Return state descriptions that apply to all series, and a note with the details."""
    if len(set(descriptions)) == 1:
        return descriptions[0], "A is {} and B is {} (--encode).".format(*descriptions[0])
    details = "; ".join(
        f"{name}: {state_a}"
        for name, (state_a, _) in zip(names[:_MAX_DESCRIBED_SERIES], descriptions, strict=False)
    )
    suffix = "; and so on" * (len(descriptions) > _MAX_DESCRIBED_SERIES)
    return ("high or present", "low or absent"), f"What A is (--encode). {details}{suffix}."


def _encode_by_median(values: np.ndarray) -> EncodedSeries:
    """Threshold at the median. Ties go to the state that gives the more balanced split."""
    if values.dtype == bool:
        return values.view(np.uint8), ("true", "false")
    if is_binary_integer_array(values):
        return values.astype(np.uint8, copy=False), ("1", "0")
    is_finite = np.isfinite(values)
    finite = values[is_finite]
    # The lower median is an observed value, so the threshold can be reported exactly.
    median_index = (len(finite) - 1) // 2
    median = np.partition(finite, median_index)[median_index] if len(finite) else 0
    if np.count_nonzero(finite > median) >= np.count_nonzero(finite < median):
        is_high, description = values > median, (f"above {median:g}", f"{median:g} or below")
    else:
        is_high, description = values >= median, (f"{median:g} or above", f"below {median:g}")
    return np.where(is_finite, is_high.view(np.uint8), np.uint8(GAP)), description


def is_binary_integer_array(values: np.ndarray) -> bool:
    """Return whether `values` has an integer dtype and contains only 0 and 1."""
    is_integer = values.dtype.kind in "iu"
    return is_integer and bool(values.view(f"u{values.itemsize}").max(initial=0) <= 1)


def _encode_by_change(values: np.ndarray) -> EncodedSeries:
    """Encode the sign of each first difference. A zero or undefined difference is a gap."""
    previous, current = values[:-1], values[1:]
    states = (current > previous).view(np.uint8)
    states[(current == previous) | ~np.isfinite(previous) | ~np.isfinite(current)] = GAP
    return states, ("rising", "falling")


def _encode_by_symbol(
    values: ValueSeries, state_symbols: alphabets.StateSymbols | None, location: str
) -> EncodedSeries:
    """Map each symbol to its state. Without `state_symbols`, at most two symbols may occur."""
    if isinstance(values, np.ndarray):
        values = pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    symbols = normalize_symbols(values)
    observed = alphabets.sort_symbols(symbols.drop_nulls().unique())
    if state_symbols is None:
        if len(observed) > 2:
            raise alphabets.build_symbol_count_error(observed, location)
        a_symbols, b_symbols = observed[:1], observed[1:]
    else:
        a_symbols = match_symbols(state_symbols[0], observed)
        if state_symbols[1] is None:
            b_symbols = [symbol for symbol in observed if symbol not in a_symbols]
        else:
            b_symbols = match_symbols(state_symbols[1], observed)
    alphabets.check_disjoint(a_symbols, b_symbols)
    codes = dict.fromkeys(b_symbols, B) | dict.fromkeys(a_symbols, A)
    states = symbols.replace_strict(codes, default=GAP, return_dtype=pl.UInt8).to_numpy()
    return states, (alphabets.format_symbols(a_symbols), alphabets.format_symbols(b_symbols))


def match_symbols(requested: Collection[str], observed: list[str]) -> list[str]:
    """Find the symbols of a series that `states` refers to.

    Parameters
    ----------
    requested
        The symbols of one state. A symbol without an exact match is also split at whitespace and
        matched ignoring case.
    observed
        The distinct symbols of a series.

    Returns
    -------
    list of str
        The matching items of `observed`.
    """
    candidates = [
        candidate
        for name in requested
        for candidate in ([name] if name in observed else [name, *name.split()])
    ]
    lowercase = {candidate.lower() for candidate in candidates if candidate not in observed}
    return [symbol for symbol in observed if symbol in candidates or symbol.lower() in lowercase]
