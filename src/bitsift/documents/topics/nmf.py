"""Non-negative matrix factorization of one sparse matrix at several ranks at once.

The algorithm is hierarchical alternating least squares (Cichocki and Phan 2009). Its cost is in
products of the sparse matrix with a factor, which has too few columns to vectorize. So the factors
of all ranks are concatenated in one wide array, and share each pass over the matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
lazy from scipy.sparse.linalg import svds

from bitsift.documents.core.count_matrix import CsrArrays
from bitsift.documents.topics.nmf_kernels import update_factor
from bitsift.information.simd_kernels import LANE_COUNT

_SWEEPS_PER_UPDATE, _MAX_ITERATIONS = 2, 300
#: A model has converged when the relative change of its explained sum of squares is below this.
_TOLERANCE = 5e-5
#: After the warm-up iterations, each update is extrapolated by this factor to converge faster.
_EXTRAPOLATION, _WARMUP_ITERATIONS = 0.55, 2
_MIN_NORM = np.float32(1e-12)
_CACHE_LINE = 64

#: The documents-by-topics and the terms-by-topics factors.
type Factors = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Factorization:
    """An approximation of a matrix as ``weights @ topics``.

    Attributes
    ----------
    weights
        The documents-by-topics factor.
    topics
        The topics-by-terms factor, with rows of unit L2 norm.
    error
        The Frobenius norm of the residual.
    """

    weights: np.ndarray
    topics: np.ndarray
    error: float


def initialize_random(matrix: sparse.csr_array, k: int, seed: int) -> Factors:
    """Draw uniform factors whose product has approximately the mean of `matrix`."""
    rng, (n_rows, n_columns) = np.random.default_rng([seed, k]), matrix.shape
    scale = 2 * np.sqrt(matrix.data.sum() / (n_rows * n_columns * k))
    return scale * rng.random((n_rows, k), np.float32), scale * rng.random(
        (n_columns, k), np.float32
    )


def _compute_truncated_svd(
    matrix: sparse.csr_array, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return U, the `k` largest singular values, and V. The singular vectors are columns."""
    if min(matrix.shape) <= 2 * k + 20:
        left, values, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        initial_vector = np.random.default_rng(0).random(min(matrix.shape))
        left, values, right = svds(matrix.astype(np.float64), k, v0=initial_vector, tol=1e-3)
    order = np.argsort(-values, kind="stable")[:k]
    return left[:, order], values[order], right[order].T


def initialize_nndsvd(matrix: sparse.csr_array, k: int) -> Factors:
    """Compute the NNDSVD initialization (Boutsidis and Gallopoulos 2008).

    It keeps the positive or the negative part of each singular pair, whichever has the larger
    norm. Its leading columns are the initialization for every lower rank.
    """
    left, values, right = _compute_truncated_svd(matrix, k)
    parts = [(np.maximum(sign * left, 0), np.maximum(sign * right, 0)) for sign in (1, -1)]
    positive, negative = (np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0) for u, v in parts)
    scales = np.sqrt(values * np.maximum(positive, negative))
    documents, terms = (np.where(positive >= negative, *pair) for pair in zip(*parts, strict=True))
    return scales * scale_to_unit_norm(documents.T).T, scales * scale_to_unit_norm(terms.T).T


def scale_to_unit_norm(array: np.ndarray) -> np.ndarray:
    """Scale each non-zero row to unit L2 norm."""
    scaled: np.ndarray = array / np.maximum(np.linalg.norm(array, axis=1, keepdims=True), _MIN_NORM)
    return scaled


def factorize(matrix: sparse.csr_array, initial_factors: Sequence[Factors]) -> list[Factorization]:
    """Fit one model per initialization. Each model stops updating when it converges."""
    by_row, by_column = _to_kernel_arrays(matrix), _to_kernel_arrays(matrix.T.tocsr())
    documents, terms = (
        _concatenate_factors(factors) for factors in zip(*initial_factors, strict=True)
    )
    offsets = np.cumsum([0, *(left.shape[1] for left, _ in initial_factors)])
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    term_gram = (terms.T @ terms).astype(np.float64)
    explained, is_active = np.zeros(len(spans)), np.ones(len(spans), bool)
    for iteration in range(_MAX_ITERATIONS):
        extrapolation = _EXTRAPOLATION if iteration >= _WARMUP_ITERATIONS else 0.0
        options = spans[is_active], _SWEEPS_PER_UPDATE, extrapolation
        document_gram, _ = update_factor(by_row, terms, term_gram, documents, *options)
        term_gram, inner_products = update_factor(
            by_column, documents, document_gram, terms, *options
        )
        by_topic = 2 * inner_products - (term_gram * document_gram).sum(axis=1)
        updated = np.where(is_active, np.add.reduceat(by_topic, offsets[:-1]), explained)
        explained, is_active = updated, abs(updated - explained) > _TOLERANCE * abs(updated)
        if not is_active.any():
            break
    errors = np.sqrt(np.maximum(0, np.sum(matrix.data.astype(np.float64) ** 2) - explained))
    return [
        _normalize_factors(documents[:, start:stop], terms[:, start:stop].T.copy(), error)
        for (start, stop), error in zip(spans, errors.tolist(), strict=True)
    ]


def _normalize_factors(weights: np.ndarray, topics: np.ndarray, error: float) -> Factorization:
    return Factorization(
        weights * np.linalg.norm(topics, axis=1), scale_to_unit_norm(topics), error
    )


def fit_weights(matrix: sparse.csr_array, topics: np.ndarray) -> np.ndarray:
    """Solve non-negative least squares for each row's weights on the fixed `topics`."""
    k, terms = len(topics), _concatenate_factors([topics.T])
    weights = np.zeros((matrix.shape[0], terms.shape[1]), np.float32)
    gram = (terms.T @ terms).astype(np.float64)
    update_factor(_to_kernel_arrays(matrix), terms, gram, weights, np.array([[0, k]]), 30, 0.0)
    return weights[:, :k]


def _to_kernel_arrays(matrix: sparse.csr_array) -> CsrArrays:
    """Return the CSR arrays in the dtypes that `update_factor` is compiled for."""
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


def _concatenate_factors(factors: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate the columns of factors, zero-padded to the SIMD width and cache-line aligned."""
    n_rows, n_columns = len(factors[0]), sum(factor.shape[1] for factor in factors)
    width = -(-n_columns // LANE_COUNT) * LANE_COUNT
    buffer = np.zeros(n_rows * width + _CACHE_LINE, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    padded = buffer[start : start + n_rows * width].reshape(n_rows, width)
    np.concatenate(factors, axis=1, out=padded[:, :n_columns])
    return padded
