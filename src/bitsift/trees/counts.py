"""Node counts by tree, level and label: the sufficient statistics for all measures and tests."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.treebank.arrays import Treebank

_TREES_PER_BATCH = 20_000


@dataclass(frozen=True)
class LevelCounts:
    """The node counts of a treebank by group. A group is one level, height or phrase length.

    A cell is a (group, node label) pair that occurs in the data. Cells are sorted by group.

    Attributes
    ----------
    label_names
        The labels that occur, in natural sort order. Label codes index this tuple.
    root_labels
        The label code of each tree's root.
    groups
        The level, height or length of each group, in ascending order.
    cell_groups, cell_labels
        The group of each cell, as an index into `groups`, and its label code.
    cells_by_tree
        The node counts, of shape (cells, trees).
    trees_by_root
        The number of trees with a node in the group, of shape (groups, root labels).
    """

    label_names: tuple[str, ...]
    root_labels: np.ndarray
    groups: np.ndarray
    cell_groups: np.ndarray
    cell_labels: np.ndarray
    cells_by_tree: sparse.csr_array
    trees_by_root: sparse.csr_array

    def compute_joint_counts(self) -> pl.DataFrame:
        """Return the nonzero cells of each group's root-by-node contingency table.

        The columns are group, root, label, nodes, and trees: the number of trees with that root
        label and a node in that group.
        """
        nodes = (self.cells_by_tree @ _encode_one_hot(self.root_labels)).tocoo()
        groups = self.cell_groups[nodes.row]
        columns = {"group": groups, "root": nodes.col, "label": self.cell_labels[nodes.row]}
        columns |= {"nodes": nodes.data, "trees": self.trees_by_root[groups, nodes.col]}
        return pl.DataFrame(columns).cast(pl.Int64).sort("group", "root", "label")


def count_nodes(trees: Treebank, node_groups: np.ndarray, *, include_roots: bool) -> LevelCounts:
    """Count the nodes by tree, label and `node_groups`: each node's level, height or length."""
    label_names, code_map = _compact_labels(trees)
    n_labels = len(label_names)
    root_indices = trees.find_roots()
    root_labels = code_map[trees.labels[root_indices]]
    tree_offsets = np.append(root_indices, len(node_groups))
    batch_starts = range(0, len(root_indices), _TREES_PER_BATCH)
    batches = []
    for start in batch_starts:
        offsets = tree_offsets[start : start + _TREES_PER_BATCH + 1]
        nodes, indptr = slice(offsets[0], offsets[-1]), offsets - offsets[0]
        keys = node_groups[nodes].astype(np.int64) * n_labels + code_map.take(trees.labels[nodes])
        if not include_roots:
            keys, indptr = np.delete(keys, indptr[:-1]), indptr - np.arange(len(offsets))
        batches.append(_count_keys_by_tree(keys, indptr))
    cell_keys = np.unique(np.concatenate([keys for keys, _ in batches]))
    groups, cell_groups = np.unique(cell_keys // n_labels, return_inverse=True)
    # The matrix of a batch has rows only for the cells that occur in that batch.
    matrices = [
        _scatter_rows(matrix, np.searchsorted(cell_keys, keys), len(cell_keys))
        for keys, matrix in batches
    ]
    group_indicator = _encode_one_hot(cell_groups).T.tocsr()
    tree_counts = (
        (group_indicator @ matrix).sign()
        @ _encode_one_hot(root_labels[start : start + _TREES_PER_BATCH], n_labels)
        for start, matrix in zip(batch_starts, matrices, strict=True)
    )
    return LevelCounts(
        label_names=label_names,
        root_labels=root_labels,
        groups=groups,
        cell_groups=cell_groups,
        cell_labels=cell_keys % n_labels,
        trees_by_root=sum(tree_counts, next(tree_counts)).sorted_indices(),
        cells_by_tree=sparse.hstack(matrices, format="csr"),
    )


def _compact_labels(trees: Treebank) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the labels that occur, in natural sort order, and a map from old to new codes."""
    is_used = np.zeros(len(trees.label_names), bool)
    is_used[trees.labels] = True
    used_codes = sorted(
        np.flatnonzero(is_used), key=lambda code: _get_natural_sort_key(trees.label_names[code])
    )
    code_map = np.zeros(len(is_used), np.int32)
    code_map[used_codes] = np.arange(len(used_codes))
    return tuple(trees.label_names[code] for code in used_codes), code_map


def _count_keys_by_tree(
    keys: np.ndarray, indptr: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the distinct keys, and their counts per tree. Tree i starts at ``indptr[i]``."""
    rows: np.ndarray
    if keys.max(initial=0) < len(keys):
        is_present = np.bincount(keys) > 0
        distinct_keys = np.flatnonzero(is_present)
        rows = (np.cumsum(is_present, dtype=np.int32) - 1).take(keys)
    else:
        distinct_keys, rows = np.unique(keys, return_inverse=True)
    entries = np.ones(len(rows), np.int32), rows.astype(np.int32), indptr.astype(np.int32)
    counts = sparse.csc_array(entries, shape=(len(distinct_keys), len(indptr) - 1)).tocsr()
    counts.sum_duplicates()
    return distinct_keys, counts.copy()  # The copy releases the memory of the duplicate entries.


def _scatter_rows(
    matrix: sparse.csr_array, row_indices: np.ndarray, n_rows: int
) -> sparse.csr_array:
    """Move the rows of `matrix` to the ascending `row_indices` of an otherwise empty matrix."""
    indptr = matrix.indptr[np.searchsorted(row_indices, np.arange(n_rows + 1))]
    return sparse.csr_array((matrix.data, matrix.indices, indptr), (n_rows, matrix.shape[1]))


def _encode_one_hot(codes: np.ndarray, n_codes: int | None = None) -> sparse.csr_array:
    indptr = np.arange(len(codes) + 1, dtype=np.int32)
    entries = np.ones(len(codes), np.int32), codes.astype(np.int32), indptr
    return sparse.csr_array(entries, (len(codes), n_codes) if n_codes else None)


def _get_natural_sort_key(name: str) -> tuple[float, str]:
    """Sort numeric labels by value, before all other labels."""
    return float(name) if re.fullmatch(r"[-+]?\d+(\.\d+)?", name) else np.inf, name
