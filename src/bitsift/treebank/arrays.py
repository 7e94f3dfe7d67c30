"""A collection of labelled trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bitsift.data.errors import InputError
from bitsift.data.formatting import format_count

MAX_DEPTH = 100_000
MAX_LABELS = 1_000_000
DEPTH_LIMIT_MESSAGE = f"the tree is more than {MAX_DEPTH:,} levels deep, which is the limit"
LABEL_LIMIT_MESSAGE = f"there are more than {MAX_LABELS:,} distinct labels, which is the limit"


@dataclass(frozen=True, eq=False, repr=False)
class Treebank:
    """Concatenated trees, each with its nodes in preorder.

    Attributes
    ----------
    levels
        The depth of each node, in edges from its root. Each 0 starts a tree.
    labels
        The label of each node, as an index into `label_names`.
    words
        The number of words that are direct children of each node.
    label_names
        The labels as they appear in the input. An unlabelled node has the empty string.
    source
        The name of the input, for messages and titles.
    guesses
        One sentence per inference made while reading.
    """

    levels: np.ndarray
    labels: np.ndarray
    words: np.ndarray
    label_names: tuple[str, ...]
    source: str = "the trees"
    guesses: tuple[str, ...] = ()

    def find_roots(self) -> np.ndarray:
        """Find the root of each tree.

        Returns
        -------
        numpy.ndarray
            The node indices, in increasing order.
        """
        return np.flatnonzero(self.levels == 0)

    def __len__(self) -> int:
        return len(self.find_roots())

    def __repr__(self) -> str:
        trees, nodes = format_count(len(self), "tree"), format_count(len(self.levels), "node")
        return f"<Treebank: {trees}, {nodes}>"


def concatenate_treebanks(treebanks: Sequence[Treebank]) -> Treebank:
    """Concatenate treebanks, merging their label vocabularies.

    Parameters
    ----------
    treebanks
        At least one treebank.

    Returns
    -------
    Treebank
        All trees in order, with the `source` of the first treebank.
    """
    if len(treebanks) == 1:
        return treebanks[0]
    codes: dict[str, int] = {}
    labels = np.empty(sum(len(part.labels) for part in treebanks), np.int32)
    start = 0
    for part in treebanks:
        new_codes = [codes.setdefault(name, len(codes)) for name in part.label_names]
        labels[start : start + len(part.labels)] = np.array(new_codes, np.int32)[part.labels]
        start += len(part.labels)
    if len(codes) > MAX_LABELS:
        raise InputError(f"In {treebanks[0].source} and the later inputs, {LABEL_LIMIT_MESSAGE}.")
    return replace(
        treebanks[0],
        levels=np.concatenate([part.levels for part in treebanks]),
        labels=labels,
        words=np.concatenate([part.words for part in treebanks]),
        label_names=tuple(codes),
        guesses=tuple(dict.fromkeys(note for part in treebanks for note in part.guesses)),
    )
