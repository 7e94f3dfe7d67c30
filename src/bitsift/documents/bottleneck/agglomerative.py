"""Agglomerative information-bottleneck clustering (Slonim and Tishby 1999)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.data.errors import Argument, InputError
from bitsift.documents.bottleneck.agglomerative_kernels import merge_rows

#: The pairwise cost matrix of this many rows takes 0.9 GB.
MAX_ROWS = 15_000


@dataclass(frozen=True)
class MergeTree:
    """The sequence of merges of an agglomerative clustering.

    Attributes
    ----------
    n_rows
        The number of leaves.
    pairs
        Two row indices per merge. The first represents the merged cluster in later merges.
    losses
        The information loss of each merge, in bits.
    """

    n_rows: int
    pairs: np.ndarray
    losses: np.ndarray

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return the label of each row when `n_clusters` clusters remain."""
        roots = np.arange(self.n_rows)
        for target, source in self.pairs[: self.n_rows - n_clusters][::-1]:
            roots[source] = roots[target]
        return np.unique(roots, return_inverse=True)[1].astype(np.int32)

    def add_duplicates(self, indices: np.ndarray, inverse: np.ndarray) -> MergeTree:
        """Extend a tree over distinct rows to all rows, given the fields of `DistinctRows`.

        Each duplicate first merges with its distinct row at zero cost, and each empty row with an
        arbitrary one.
        """
        duplicates = np.setdiff1d(np.arange(len(inverse)), indices)
        duplicate_pairs = np.column_stack([indices[inverse[duplicates]], duplicates])
        pairs = np.vstack([duplicate_pairs, indices[self.pairs]])
        losses = np.concatenate([np.zeros(len(duplicates)), self.losses])
        return MergeTree(len(inverse), pairs, losses)

    def to_linkage(self) -> np.ndarray:
        """Return a SciPy linkage matrix whose heights are the cumulative loss in bits."""
        nodes, sizes, rows = list(range(self.n_rows)), [1] * self.n_rows, []
        for step, ((target, source), height) in enumerate(
            zip(self.pairs.tolist(), np.cumsum(self.losses), strict=True)
        ):
            sizes[target] += sizes[source]
            rows.append([*sorted((nodes[target], nodes[source])), height, sizes[target]])
            nodes[target] = self.n_rows + step
        return np.array(rows, np.float64).reshape(-1, 4)

    def compute_information_curve(self) -> np.ndarray:
        """Return I(cluster; column) in bits for 1, 2, ... `n_rows` clusters."""
        return np.concatenate([[0.0], np.cumsum(self.losses[::-1])])


def check_agglomerative_size(n_rows: int) -> None:
    """Raise `InputError` if the pairwise cost matrix would be too large.

    Parameters
    ----------
    n_rows
        The number of distinct rows, which must not exceed `MAX_ROWS`.
    """
    if n_rows > MAX_ROWS:
        raise InputError(
            t"Agglomerative clustering stores the cost of every pair, so it accepts at most "
            t"{MAX_ROWS:,} distinct rows, got {n_rows:,}. Use the sequential method "
            t"({Argument('algorithm', 'sequential')}, or SequentialIB)."
        )


def agglomerate(
    masses: np.ndarray | sparse.csr_array | sparse.coo_array,
    *,
    n_clusters: int = 1,
    entropy_weight: float = 0.0,
) -> MergeTree:
    """Greedily merge the pair of rows with the smallest information loss.

    Parameters
    ----------
    masses
        An unnormalized joint distribution.
    n_clusters
        Stop when this many clusters remain.
    entropy_weight
        The weight λ in the objective I(T; Y) - λ H(T); see `Partition`.

    Returns
    -------
    MergeTree
        The merges in order.

    Examples
    --------
    >>> agglomerate(np.array([[5, 0], [0, 5], [4, 1]])).cut(2).tolist()
    [0, 1, 0]
    """
    n_rows, n_columns = masses.shape
    check_agglomerative_size(n_rows)
    if isinstance(masses, np.ndarray):
        flat = np.ascontiguousarray(masses.T).ravel()
        entries = np.flatnonzero(flat > 0)
        columns = entries // n_rows
        indptr = np.concatenate([[0], np.cumsum(np.bincount(columns, minlength=n_columns))])
        rows, values = entries - columns * n_rows, flat[entries]
    else:
        by_column = sparse.csc_array(masses).sorted_indices()
        indptr, rows, values = by_column.indptr, by_column.indices, by_column.data
    values = values / values.sum(dtype=np.float64)
    csc_arrays = indptr.astype(np.int64), rows.astype(np.int64), values.astype(np.float64)
    pairs, losses = merge_rows(*csc_arrays, n_rows, n_rows - n_clusters, 1.0 - entropy_weight)
    return MergeTree(n_rows, pairs, losses / math.log(2))
