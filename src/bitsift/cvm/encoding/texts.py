"""Encoding of texts as two-state chains."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from bitsift.cvm.counting import GAP
from bitsift.cvm.encoding.alphabets import (
    SKIPPED,
    UNKNOWN_SCRIPT,
    Alphabet,
    get_script,
    sample_characters,
)
from bitsift.cvm.encoding.chains import Chains
from bitsift.data.errors import Argument, InputError

#: A chunk of this many characters stays in the CPU cache through all encoding steps.
_CHUNK_SIZE = 2**18


def encode_texts(texts: pl.Series, alphabet: Alphabet) -> Chains:
    """Map the characters of texts to states.

    Parameters
    ----------
    texts
        One string per sequence.
    alphabet
        The mapping from characters to states.

    Returns
    -------
    Chains
        The states, without notes.
    """
    texts = alphabet.normalize(texts)
    text_offsets = np.append(0, texts.str.len_chars().cast(pl.Int64).to_numpy().cumsum())
    states, offsets = np.empty(text_offsets[-1], np.uint8), np.zeros(len(text_offsets), np.int64)
    n_characters = n_units = n_unknown_script = 0
    for chunk in _iterate_chunks(texts, text_offsets):
        classes = alphabet.classify(chunk)
        units = np.frombuffer(classes.tobytes().replace(bytes([SKIPPED]), b""), np.uint8)
        # Convert the text boundaries in this chunk from character offsets to unit offsets.
        chunk_range = [n_characters, n_characters + len(chunk)]
        boundaries = slice(*np.searchsorted(text_offsets, chunk_range, side="right"))
        text_ends = text_offsets[boundaries] - n_characters
        n_skipped = np.searchsorted(np.flatnonzero(classes == SKIPPED), text_ends)
        offsets[boundaries] = n_units + text_ends - n_skipped
        np.minimum(units, GAP, out=states[n_units : n_units + len(units)])
        n_unknown_script += int(np.count_nonzero(units == UNKNOWN_SCRIPT))
        n_characters, n_units = n_characters + len(chunk), n_units + len(units)
    return Chains(
        states[:n_units],
        offsets,
        alphabet.kind,
        alphabet.describe_states(),
        alphabet=alphabet,
        n_unknown_script=n_unknown_script,
    )


def _iterate_chunks(texts: pl.Series, text_offsets: np.ndarray) -> Iterator[str]:
    """Yield the concatenation of `texts` in chunks of at most `_CHUNK_SIZE` characters."""
    batch_starts = np.flatnonzero(np.diff(text_offsets[:-1] // _CHUNK_SIZE, prepend=-1)).tolist()
    for start, end in zip(batch_starts, [*batch_starts[1:], len(texts)], strict=True):
        batch = "".join(texts[start:end].to_list())
        for offset in range(0, len(batch), _CHUNK_SIZE):
            yield batch[offset : offset + _CHUNK_SIZE]


def check_script(chains: Chains, alphabet: Alphabet, texts: pl.Series) -> list[str]:
    """Return a note on letters of scripts without known vowels, or raise if they are a majority."""
    if not chains.n_unknown_script:
        return []
    if chains.n_unknown_script <= np.count_nonzero(chains.states != GAP):
        return [f"Letters of scripts without known vowels are gaps: {chains.n_unknown_script:,}."]
    sample = sample_characters(texts)
    indices = np.flatnonzero(alphabet.classify(sample) == UNKNOWN_SCRIPT)[:1000]
    most_common = Counter(get_script(sample[index]) for index in indices).most_common(1)
    script = most_common[0][0] if most_common else "unknown"
    raise InputError(
        t"Most of the text is in a script ({script}) whose vowels are not known. List them with "
        t"{Argument('vowels')}, if it has any."
    )


def describe_alphabet(alphabet: Alphabet, texts: pl.Series) -> str:
    """Return the note that states how `texts` were encoded, and the options that control it."""
    if alphabet.kind == "symbols":
        return "A is {} and B is {} (--states, --encode).".format(*alphabet.describe_states())
    if alphabet.kind == "dna":
        return "Read as DNA (--encode): A is a purine (A, G), and B a pyrimidine (C, T, U)."
    scripts = {get_script(letter) for letter in set(sample_characters(texts))}
    vowels = [letter for letter in alphabet.b_characters or "" if get_script(letter) in scripts]
    handling = "break the chain" if alphabet.word_breaks else "are passed over (--word-breaks)"
    return (
        f"Read as text (--encode): A is a consonant, and B a vowel: {' '.join(vowels)}, in either "
        f"case and with any accent (--vowels). Spaces, digits and punctuation {handling}."
    )
