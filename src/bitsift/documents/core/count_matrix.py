"""Sparse count matrices: conversion, row normalization and deduplication."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.data.text_store import split_by_size
from bitsift.information.kernels import kernel

#: The ``(indptr, indices, data)`` arrays of a CSR matrix, as kernels take them.
type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

#: A row with more copies than this, such as the form response "No comment", has weight 1.
MAX_COPIES = 5
_BLOCK_NNZ = 2_000_000


def compute_duplicate_threshold(n_rows: int) -> float:
    """Compute the number of copies at which a repeated text gets a cluster of its own.

    Parameters
    ----------
    n_rows
        The number of documents, duplicates included.

    Returns
    -------
    float
        5% of `n_rows`, and at least 20.
    """
    return max(20, n_rows / 20)


def to_count_matrix(
    matrix: np.ndarray | sparse.csr_array | sparse.csc_array | sparse.coo_array,
) -> sparse.csr_array:
    """Convert a matrix to the canonical form that the kernels require.

    Parameters
    ----------
    matrix
        A dense or sparse matrix. It is not modified.

    Returns
    -------
    csr_array
        The matrix with sorted 32-bit indices and no stored zeros. It shares the buffers of
        `matrix` where possible.
    """
    counts = sparse.csr_array(matrix)
    if not counts.has_canonical_format or not counts.data.all():
        counts = counts.copy()
        counts.sum_duplicates()
        counts.eliminate_zeros()
    _check_nnz(counts.nnz)
    return replace_values(counts, counts.data)


def get_csr_arrays(matrix: sparse.csr_array) -> CsrArrays:
    """Get the arrays of a CSR matrix, without copying them.

    Parameters
    ----------
    matrix
        The matrix to pass to a kernel.

    Returns
    -------
    tuple of ndarray
        ``indptr``, ``indices`` and ``data``.
    """
    return matrix.indptr, matrix.indices, matrix.data


def stack_blocks(blocks: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """Stack count matrices vertically, in buffers that grow without being copied.

    Parameters
    ----------
    blocks
        At least one matrix of integer counts. They are consumed one at a time.

    Returns
    -------
    csr_array
        The int32 counts of all blocks.
    """
    values, indices, row_lengths = bytearray(), bytearray(), [np.zeros(1, np.int64)]
    for block in blocks:
        values += block.data.astype(np.int32, copy=False).data
        indices += block.indices.astype(np.int32, copy=False).data
        row_lengths.append(np.diff(block.indptr))
    indptr = np.cumsum(np.concatenate(row_lengths))
    _check_nnz(indptr[-1])
    arrays = np.frombuffer(values, np.int32), np.frombuffer(indices, np.int32), indptr.astype("i4")
    return sparse.csr_array(arrays, shape=(len(indptr) - 1, block.shape[1]))


def _check_nnz(nnz: int) -> None:
    if nnz >= 2**31:
        raise InputError(
            f"The matrix has {nnz:,} non-zero counts, and the limit is 2 billion. Cluster a sample."
        )


def replace_values(pattern: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Build a matrix with the sparsity pattern of another.

    Parameters
    ----------
    pattern
        The matrix whose indices are used.
    values
        One value per stored entry of `pattern`.

    Returns
    -------
    csr_array
        The new matrix, with 32-bit indices.
    """
    indices, indptr = (
        array.astype(np.int32, copy=False) for array in (pattern.indices, pattern.indptr)
    )
    return sparse.csr_array((values, indices, indptr), shape=pattern.shape)


def normalize_rows(
    counts: sparse.csr_array,
    row_totals: np.ndarray | float = 1.0,
    column_weights: np.ndarray | None = None,
    *,
    sublinear: bool = False,
) -> sparse.csr_array:
    """Weight the columns, then scale each row to a given sum.

    Parameters
    ----------
    counts
        A matrix of positive entries.
    row_totals
        The sum of each output row.
    column_weights
        A factor for each column. By default, 1.
    sublinear
        First raise the counts to the power 3/4, which discounts the repetitions of a word.

    Returns
    -------
    csr_array
        The float32 masses.
    """
    totals = np.full(counts.shape[0], row_totals, np.float64)
    weights = np.ones(counts.shape[1]) if column_weights is None else column_weights.astype(float)
    rows = replace_values(counts, counts.data.astype(np.float32))
    _normalize_rows_in_place(rows.indptr, rows.indices, rows.data, weights, totals, sublinear)
    return rows


@kernel
def _normalize_rows_in_place(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    sublinear: bool,
) -> None:
    for entry in range(len(values) * sublinear):
        root = np.sqrt(values[entry])
        values[entry] = root * np.sqrt(root)
    for row in range(len(totals)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += values[np.uint64(entry)] * weights[np.uint32(indices[np.uint64(entry)])]
        for entry in range(indptr[row], indptr[row + 1]):
            weighted = values[np.uint64(entry)] * weights[np.uint32(indices[np.uint64(entry)])]
            # The square of a smaller mass would underflow in float32.
            values[np.uint64(entry)] = max(weighted / total * totals[row], 1e-15)


def sum_counts(counts: sparse.csr_array, *, axis: int) -> np.ndarray:
    """Sum along an axis, without the 64-bit copy of all counts that SciPy's ``sum`` makes.

    Parameters
    ----------
    counts
        A count matrix.
    axis
        0 for column totals, 1 for row totals.

    Returns
    -------
    ndarray
        The totals, in the dtype of `counts`.
    """
    ones = np.ones(counts.shape[axis], counts.dtype)
    totals: np.ndarray = counts @ ones if axis else ones @ counts
    return totals


def compute_document_frequencies(counts: sparse.csr_array) -> np.ndarray:
    """Count the rows in which each column is non-zero.

    Parameters
    ----------
    counts
        A count matrix without stored zeros.

    Returns
    -------
    ndarray
        One count per column.
    """
    frequencies = np.zeros(counts.shape[1], np.int64)
    np.add.at(frequencies, counts.indices, 1)
    return frequencies


def build_indicator_matrix(labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """One-hot encode cluster labels.

    Parameters
    ----------
    labels
        One label per row. The label -1 gives an empty row.
    n_clusters
        The number of columns.

    Returns
    -------
    csr_array
        The float32 rows-by-clusters matrix.
    """
    is_assigned = labels >= 0
    indptr = np.concatenate([[0], np.cumsum(is_assigned)]).astype(np.int32)
    arrays = np.ones(indptr[-1], np.float32), labels[is_assigned].astype(np.int32), indptr
    return sparse.csr_array(arrays, shape=(len(labels), n_clusters))


@dataclass(frozen=True)
class DistinctRows:
    """The non-empty rows of a count matrix that differ after normalization.

    Attributes
    ----------
    indices
        For each distinct row, the index of its first occurrence in the matrix.
    inverse
        For each row of the matrix, the index of its distinct row, or -1 if it is empty.
    copy_counts
        For each distinct row, its number of occurrences.
    max_copies
        A distinct row with more occurrences than this has weight 1.
    """

    indices: np.ndarray
    inverse: np.ndarray
    copy_counts: np.ndarray
    max_copies: int

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, max_copies: int = MAX_COPIES) -> DistinctRows:
        """Deduplicate the rows of `counts` by a random projection of the normalized rows."""
        nonempty = np.flatnonzero(np.diff(counts.indptr))
        direction = np.random.default_rng(0).random(counts.shape[1])
        blocks = split_by_size(np.diff(counts.indptr), _BLOCK_NNZ)
        keys = np.concatenate(
            [normalize_rows(counts[start:stop]) @ direction for start, stop in blocks]
        )
        # The projection correlates with the topic. Sorting by its hash makes every prefix of the
        # distinct rows a uniform sample, in an order that is independent of the input order.
        hashes = keys[nonempty].view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return cls.from_hashes(hashes, nonempty, counts.shape[0], max_copies)

    @classmethod
    def from_hashes(
        cls, hashes: np.ndarray, nonempty: np.ndarray, n_rows: int, max_copies: int = MAX_COPIES
    ) -> DistinctRows:
        """Group the rows `nonempty` of `n_rows` by their `hashes`, in the order of the hashes."""
        _, first_indices, nonempty_inverse, copy_counts = np.unique(hashes, True, True, True)
        inverse = np.full(n_rows, -1)
        inverse[nonempty] = nonempty_inverse
        return cls(nonempty[first_indices], inverse, copy_counts, max_copies)

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def weights(self) -> np.ndarray:
        """The sample weight of each distinct row."""
        return np.where(self.copy_counts > self.max_copies, 1.0, self.copy_counts)

    def expand_values(self, values: np.ndarray, fill_value: float = -1) -> np.ndarray:
        """Map one value per distinct row to one per row of the matrix.

        Empty rows, and distinct rows past the end of `values`, get `fill_value`.
        """
        padding = np.full(len(self) + 1 - len(values), fill_value, values.dtype)
        expanded: np.ndarray = np.append(values, padding)[self.inverse]
        return expanded

    def check_cluster_count(self, parameter: str, value: object) -> int:
        """Validate `value`, the argument named `parameter`, as a number of clusters."""
        n_clusters = check_count(parameter, value)
        if n_clusters > len(self):
            raise InputError(
                t"{Argument(parameter, n_clusters)} is too large: the number of distinct documents "
                t"that are not empty is {len(self):,} (n_samples={len(self.inverse)}). "
                t"Request fewer clusters."
            )
        return n_clusters
