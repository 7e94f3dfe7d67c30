"""A partition of documents, optimized by reassigning one document at a time."""

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck import sequential_kernels
from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.core.count_matrix import get_csr_arrays
from bitsift.information import entropy
from bitsift.information.simd_kernels import LANE_COUNT

_CACHE_LINE = 64
#: Rows whose margin is below this many bits get extra passes during convergence.
_LOW_MARGIN_BITS = 0.05
_UNCONSTRAINED = np.empty((0, 2), np.int64)


def _compute_stride(k: int) -> int:
    """Round `k` up to a multiple of the SIMD width."""
    return -(-k // LANE_COUNT) * LANE_COUNT


def _allocate_masses(n_words: int, k: int) -> np.ndarray:
    """Return zeros in the kernels' layout, aligned so that no load spans two cache lines."""
    size = (n_words + 1) * _compute_stride(k)
    buffer = np.zeros(size + _CACHE_LINE, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[start : start + size]


class Partition:
    """Cluster labels, with each cluster's word masses updated incrementally.

    Parameters
    ----------
    rows
        Documents-by-words masses from `normalize_rows`.
    labels
        The initial label of each row, or -1 if it is unassigned. No cluster may be empty.
    entropy_weight
        The weight λ in the objective I(T; Y) - λ H(T). At 0, clusters tend to equal sizes. A
        positive value charges for the description length of the labels, as in the deterministic
        information bottleneck (Strouse and Schwab 2017), which permits unequal sizes.
    label_ranges
        For each row, the start and stop of the labels that it may take. By default, any label.

    Attributes
    ----------
    rows, labels
        The masses, and the current labels.
    sizes
        The number of rows in each cluster.
    margins
        Each row's leave-one-out affinity to its best cluster minus that to the second best, in
        bits, as of its last visit.
    """

    def __init__(
        self,
        rows: sparse.csr_array,
        labels: np.ndarray,
        entropy_weight: float = 0.0,
        label_ranges: np.ndarray = _UNCONSTRAINED,
    ) -> None:
        self.rows = rows
        self.entropy_weight = entropy_weight
        self._label_ranges = label_ranges
        self.labels = labels.astype(np.int32)
        self.sizes = np.bincount(self.labels[self.labels >= 0])
        self.margins = np.zeros(len(labels), np.float32)
        self._stride = _compute_stride(self.k)
        self._recompute_masses()

    def _recompute_masses(self) -> None:
        self._masses = _allocate_masses(self.rows.shape[1], self.k)
        rows = get_csr_arrays(self.rows)
        sequential_kernels.sum_clusters(rows, self.labels, self._masses, self._stride)

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.sizes)

    @property
    def masses(self) -> np.ndarray:
        """A clusters-by-words view. Removed rows may leave rounding residues of either sign."""
        return self._masses.reshape(-1, self._stride)[:-1, : self.k].T

    def compute_objective(self) -> float:
        """Return I(cluster; word) in bits, times the total mass, plus a constant of the rows."""
        word_masses, totals = np.split(self._masses, [-self._stride])
        cluster_term = float(np.log2(totals.clip(1e-20), dtype=float) @ totals)
        return sequential_kernels.sum_xlogx(word_masses) - cluster_term

    def compute_information(self) -> float:
        """Return I(cluster; word) in bits."""
        word_totals = self._masses.reshape(-1, self._stride)[:-1] @ np.ones(self._stride, "f4")
        word_totals = np.pad(word_totals, (0, -len(word_totals) % LANE_COUNT))
        total = word_totals.sum(dtype=float)
        word_term = sequential_kernels.sum_xlogx(word_totals)
        return float((self.compute_objective() - word_term) / total + np.log2(total))

    def compute_entropy(self) -> float:
        """Return H(cluster) in bits, with each row weighted by its mass."""
        return entropy(self._masses[-self._stride :].clip(0))

    def reassign_rows(self, order: np.ndarray | None = None, *, exact: bool = False) -> int:
        """Move each row of `order`, by default all, to its best cluster. Return the move count."""
        order = np.arange(len(self.labels)) if order is None else order
        state = self._masses, self._stride, self.sizes, self.labels, self.margins
        objective = np.float32(1 - self.entropy_weight), self._label_ranges
        return sequential_kernels.reassign_rows(
            get_csr_arrays(self.rows), order, *state, *objective, exact, False
        )

    def assign_remaining(self) -> Partition:
        """Assign the rows labelled -1, in place."""
        self.reassign_rows(np.flatnonzero(self.labels < 0))
        return self

    def refine(self, max_passes: int, *, tolerance: float = 0.0) -> Partition:
        """Reassign all rows in place, until a pass moves at most the fraction `tolerance`."""
        for _ in range(max_passes):
            if self.reassign_rows() <= tolerance * len(self.labels):
                break
        return self

    def converge(self) -> Partition:
        """Reassign rows in place with exact costs, until no move increases the information."""
        # Every move increases the objective, so the iteration limits only guard against rounding.
        for _ in range(100):
            if not self.reassign_rows(exact=True):
                break
            for _ in range(50):
                uncertain_rows = np.flatnonzero(self.margins < _LOW_MARGIN_BITS)
                if not self.reassign_rows(uncertain_rows, exact=True):
                    break
        self._recompute_masses()
        return self

    def merge_clusters(self, k: int) -> Partition:
        """Return the partition after greedily merging its clusters down to `k`."""
        if k == self.k:
            return self
        tree = agglomerate(self.masses, n_clusters=k, entropy_weight=self.entropy_weight)
        return Partition(self.rows, tree.cut(k)[self.labels], self.entropy_weight)


def find_nearest_clusters(
    rows: sparse.csr_array,
    masses: np.ndarray,
    training_labels: np.ndarray | None = None,
    *,
    entropy_weight: float = 0.0,
    label_ranges: np.ndarray = _UNCONSTRAINED,
) -> tuple[np.ndarray, np.ndarray]:
    """Assign each row to the cluster with the smallest information loss.

    Parameters
    ----------
    rows
        Documents-by-words masses.
    masses
        Clusters-by-words masses. They are not updated.
    training_labels
        If `masses` includes the rows, their labels. Each row is then left out of its own cluster.
    entropy_weight, label_ranges
        See `Partition`.

    Returns
    -------
    labels : ndarray
        The nearest cluster of each row, or -1 for an empty row.
    margins : ndarray
        The affinity to the nearest cluster minus that to the second nearest, in bits.
    """
    k, n_words = masses.shape
    flat, stride = _allocate_masses(n_words, k), _compute_stride(k)
    by_word = flat.reshape(-1, stride)
    by_word[:-1, :k], by_word[-1, :k] = masses.T, masses.sum(axis=1, dtype=np.float64)
    if training_labels is None:
        labels = np.full(rows.shape[0], -1, np.int32)
    else:
        labels = training_labels.astype(np.int32)
    sizes = np.bincount(labels[labels >= 0], minlength=k)
    margins = np.zeros(len(labels), np.float32)
    order = np.flatnonzero(np.diff(rows.indptr))
    state = flat, stride, sizes, labels, margins, np.float32(1 - entropy_weight), label_ranges
    sequential_kernels.reassign_rows(get_csr_arrays(rows), order, *state, True, True)
    return labels, margins * (k > 1)


def sum_by_cluster(rows: sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Sum the rows of each cluster.

    Parameters
    ----------
    rows
        A documents-by-words matrix.
    labels
        The cluster of each row. Rows labelled -1 are skipped.
    k
        The number of clusters.

    Returns
    -------
    ndarray
        The clusters-by-words sums, accumulated in float32 and returned as float64.
    """
    flat, stride = _allocate_masses(rows.shape[1], k), _compute_stride(k)
    arrays = rows.indptr, rows.indices, rows.data.astype(np.float32, copy=False)
    sequential_kernels.sum_clusters(arrays, labels.astype(np.int32), flat, stride)
    return flat.reshape(-1, stride)[:-1, :k].T.astype(np.float64)
