"""Selection of the text or series encoder for a collection of sequences."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from bitsift.cvm.encoding.chains import NUMERIC_ENCODINGS, TEXT_ENCODINGS, Chains, EncodingOptions
from bitsift.cvm.encoding.series import encode_series, is_binary_integer_array
from bitsift.cvm.encoding.texts import check_script, describe_alphabet, encode_texts
from bitsift.data.errors import Argument, InputError
from bitsift.data.sequences import Sequences

_BINARY_PREFIX_LENGTH = 2**16
#: An atomic group, which prevents catastrophic backtracking on a long run of digits.
_NUMBER_PATTERN = r"(?>[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?|NA|[nN]a[nN])"
_NUMBER_LIST_PATTERN = re.compile(
    rf"[\s\[(]*+{_NUMBER_PATTERN}(?:[\s,;]++{_NUMBER_PATTERN}){{2,}}+[\s,;\])]*"
)


def encode_sequences(sequences: Sequences, encoding: EncodingOptions) -> Chains:
    """Assign a state to every unit of every sequence.

    Parameters
    ----------
    sequences
        The texts or series.
    encoding
        The options that map them to two states.

    Returns
    -------
    Chains
        The states, with notes on the encoding.
    """
    values = sequences.values
    if not len(values):
        raise InputError("The input contains no sequences. Provide at least one.")
    if isinstance(values, list):
        if encoding.encode not in TEXT_ENCODINGS and encoding.vowels is None:
            return encode_series(values, sequences.get_names(), encoding)
        if not all(isinstance(series, pl.Series) for series in values):
            name = "encode" if encoding.vowels is None else "vowels"
            raise InputError(
                t"{Argument(name, getattr(encoding, name))} requires text, got numbers."
            )
        values = pl.Series(["".join(pl.Series(series).fill_null("?")) for series in values])
    may_be_numeric = len(values) == 1 and encoding.encode in ("auto", *NUMERIC_ENCODINGS)
    if may_be_numeric and (numbers := _parse_number_list(values)) is not None:
        return encode_series([numbers], sequences.get_names(), encoding)
    alphabet = encoding.build_alphabet(values, sequences.encode)
    chains = encode_texts(values, alphabet)
    notes = describe_alphabet(alphabet, values), *check_script(chains, alphabet, values)
    return replace(chains, notes=notes)


def try_view_as_binary(sequences: Sequences, encoding: EncodingOptions) -> Chains | None:
    """View one integer array as a chain if its prefix has only 0 and 1; otherwise return None.

    Validating the rest would take as long as counting it. Other values are counted as gaps, so
    the caller must discard the view if the counts show a gap.

    Parameters
    ----------
    sequences
        The texts or series.
    encoding
        The options that map them to two states.

    Returns
    -------
    Chains or None
        The view, if the input is one such array and `encoding` has its default values.
    """
    values = sequences.values[0] if len(sequences) == 1 else None
    if not isinstance(values, np.ndarray) or encoding != EncodingOptions():
        return None
    if not is_binary_integer_array(prefix := values[:_BINARY_PREFIX_LENGTH]):
        return None
    chains = encode_series([prefix], sequences.get_names(), encoding)
    states = np.ascontiguousarray(values).view(f"u{values.itemsize}")
    return replace(chains, states=states, offsets=np.array([0, len(values)]))


def _parse_number_list(texts: pl.Series) -> np.ndarray | None:
    """Parse the first text as a list of numbers. Return None for other text, or grouped bits."""
    prefix = texts.str.slice(0, 1000)[0]
    if not re.match(r"[\s\[(]*[-+.\dNn]", prefix):
        return None
    if not _NUMBER_LIST_PATTERN.fullmatch(text := texts[0]):
        return None
    if re.fullmatch(r"[01\s]*", prefix) and re.search(r"\d{4}", prefix):
        return None
    if re.search(r"\d,\d+[ ;\t]", text):  # A decimal comma.
        text = text.replace(",", ".")
    return np.array(re.findall(r"[^\s,;\[\]()]+", text.replace("NA", "nan")), np.float64)
