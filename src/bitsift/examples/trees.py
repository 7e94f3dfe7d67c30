"""Synthetic sentiment trees, in which the dependence on the root label decays with depth."""

import random
from dataclasses import replace

from bitsift.treebank.arrays import Treebank
from bitsift.treebank.conversion import coerce_treebank

_LABELS = range(5)
_ROOT_WEIGHTS, _NODE_WEIGHTS = (2, 4, 3, 4, 2), (1, 3, 14, 3, 1)
_INHERITANCE_PROBABILITY = 0.62


def make_example_trees(n_trees: int = 1500) -> Treebank:
    """Generate binary trees with labels from 0 (very negative) to 4 (very positive).

    A node inherits its parent's label with probability 0.62, and otherwise has a random label
    that is usually neutral.

    Parameters
    ----------
    n_trees
        The number of trees.

    Returns
    -------
    Treebank
        The same trees on every call.
    """
    rng = random.Random(0)

    def generate_subtree(label: int, n_words: int) -> list[object]:
        if n_words == 1:
            return [label, "word"]
        n_left = rng.choice([1, rng.randint(1, n_words - 1)])
        sizes = n_left, n_words - n_left
        return [label, *(generate_subtree(draw_child_label(label), size) for size in sizes)]

    def draw_child_label(parent_label: int) -> int:
        if rng.random() < _INHERITANCE_PROBABILITY:
            return parent_label
        return rng.choices(_LABELS, _NODE_WEIGHTS)[0]

    root_labels = rng.choices(_LABELS, _ROOT_WEIGHTS, k=n_trees)
    trees = coerce_treebank(generate_subtree(label, rng.randint(4, 32)) for label in root_labels)
    return replace(trees, source="the example")
