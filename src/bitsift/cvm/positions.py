"""Mapping from the units of a chain back to the characters and times of the input."""

import numpy as np

from bitsift.cvm.encoding.alphabets import SKIPPED
from bitsift.cvm.encoding.chains import Chains
from bitsift.cvm.result import Preview
from bitsift.data.sequences import Sequences

_PREVIEW_UNITS = 40
_CONTEXT_CHARACTERS = 30


def _map_units_to_characters(
    sequences: Sequences, chains: Chains, sequence_index: int, max_characters: int | None = None
) -> tuple[str, np.ndarray]:
    """Return a normalised text, cut at `max_characters`, and the character index of each unit."""
    if chains.alphabet is None or isinstance(sequences.values, list):
        return "", np.zeros(0, np.int64)
    prefix = sequences.values[sequence_index : sequence_index + 1].str.slice(0, max_characters)
    text = chains.alphabet.normalize(prefix)[0]
    return text, np.flatnonzero(chains.alphabet.classify(text) != SKIPPED)


def build_preview(sequences: Sequences, chains: Chains, sequence_index: int) -> Preview:
    """Return the first units of one sequence, with their characters."""
    start, end = chains.offsets[sequence_index : sequence_index + 2]
    states = chains.states[start:end][:_PREVIEW_UNITS]
    text, offsets = _map_units_to_characters(
        sequences, chains, sequence_index, 100 * _PREVIEW_UNITS
    )
    characters = "".join(text[offset] for offset in offsets[:_PREVIEW_UNITS])
    return Preview(sequence_index, states.astype(np.uint8), characters)


def describe_positions(
    sequences: Sequences, chains: Chains, sequence_index: int, positions: list[int]
) -> list[str]:
    """Return the time or the surrounding words of each unit position, or "" if it has neither."""
    if sequences.times:
        return [str(time) for time in sequences.times[sequence_index].gather(positions)]
    if chains.encode != "vowels" or isinstance(sequences.values, list):
        return [""] * len(positions)
    text, offsets = _map_units_to_characters(sequences, chains, sequence_index)
    contexts = (
        text[max(offset - _CONTEXT_CHARACTERS, 0) : offset + _CONTEXT_CHARACTERS].split()
        for offset in offsets[positions]
    )
    # The first and last word may be truncated.
    return [f"“{' '.join(words[1:-1] or words)}”" for words in contexts]
