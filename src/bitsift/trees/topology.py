"""Operations on tree structure: wrapper removal, node heights and phrase lengths."""

from dataclasses import replace

import numpy as np

from bitsift.information.kernels import kernel
from bitsift.treebank.arrays import Treebank

_WRAPPER_LABELS = ("", "ROOT", "TOP", "VROOT", "S1")


def remove_wrappers(trees: Treebank) -> Treebank:
    """Remove each root that only wraps its tree, as in ``( (S ...))`` and ``(ROOT (S ...))``.

    A wrapper has one child and no word. It is unlabelled, has a conventional label, or has a label
    that occurs at every root and at no other node.

    Parameters
    ----------
    trees
        The parsed trees.

    Returns
    -------
    Treebank
        The trees without wrappers, with a note on the removal; or `trees` itself if it has none.
    """
    trees = _remove_id_nodes(trees)
    roots = trees.find_roots()
    root_labels = trees.labels[roots]
    is_wrapper_label = np.array([name.upper() in _WRAPPER_LABELS for name in trees.label_names])
    if len(roots) > 1 and np.array_equal(np.flatnonzero(trees.labels == root_labels[0]), roots):
        is_wrapper_label[root_labels[0]] = True
    is_wrapped = is_wrapper_label[root_labels] & (trees.words[roots] == 0)
    if is_wrapped.any():
        child_tree_indices = np.searchsorted(roots, np.flatnonzero(trees.levels == 1)) - 1
        is_wrapped &= np.bincount(child_tree_indices, minlength=len(roots)) == 1
    if not is_wrapped.any():
        return trees
    levels = trees.levels - np.repeat(is_wrapped, np.diff(roots, append=len(trees.levels)))
    names = {trees.label_names[code] or "unlabelled" for code in set(root_labels[is_wrapped])}
    note = (
        f"Removed the outer bracket ({', '.join(sorted(names))}) that wraps {is_wrapped.sum():,} "
        "of the trees; --keep-wrapper keeps it."
    )
    return _filter_nodes(replace(trees, levels=levels), levels >= 0, note)


def _remove_id_nodes(trees: Treebank) -> Treebank:
    """Remove the ``(ID ...)`` leaf that the Penn historical corpora put inside each wrapper."""
    if not {"", "ID"} <= set(trees.label_names):
        return trees
    roots = trees.find_roots()
    root_labels = np.repeat(trees.labels[roots], np.diff(roots, append=len(trees.levels)))
    is_id = (trees.labels == trees.label_names.index("ID")) & (trees.levels == 1)
    is_id &= (root_labels == trees.label_names.index("")) & (np.diff(trees.levels, append=0) <= 0)
    note = f"Left out the ID beside {is_id.sum():,} of the trees; --keep-wrapper keeps it."
    return _filter_nodes(trees, ~is_id, note) if is_id.any() else trees


def _filter_nodes(trees: Treebank, mask: np.ndarray, note: str) -> Treebank:
    levels, labels, words = trees.levels[mask], trees.labels[mask], trees.words[mask]
    return replace(trees, levels=levels, labels=labels, words=words, guesses=(*trees.guesses, note))


def compute_node_heights(trees: Treebank) -> np.ndarray:
    """Compute the number of edges from each node to its deepest leaf."""
    return _aggregate_subtrees(trees.levels, trees.words, int(trees.levels.max()), False)


def compute_phrase_lengths(trees: Treebank) -> np.ndarray:
    """Compute the number of words in each node's subtree. A leaf counts as at least one word."""
    return _aggregate_subtrees(trees.levels, trees.words, int(trees.levels.max()), True)


@kernel
def _aggregate_subtrees(
    levels: np.ndarray, word_counts: np.ndarray, max_level: int, sum_words: bool
) -> np.ndarray:
    """Compute lengths or heights in reverse preorder, which visits children before their parent."""
    values = np.empty(len(levels), np.int32)
    accumulators = np.zeros(max_level + 2, np.int64)
    for node in range(len(levels) - 1, -1, -1):
        level = levels[node]
        value = accumulators[level + 1]
        accumulators[level + 1] = 0
        if sum_words:
            value = max(value + word_counts[node], 1)
            accumulators[level] += value
        else:
            accumulators[level] = max(accumulators[level], value + 1)
        values[node] = value
    return values
