"""Neighbours and prototypes in embedding space, as sparse features for the bottleneck."""

import numpy as np
from scipy import sparse

from bitsift.documents.core.count_matrix import build_indicator_matrix, to_count_matrix
from bitsift.documents.core.top_k_kernels import select_top_scores
from bitsift.documents.encoders.sources import normalize_embeddings
from bitsift.resampling import limit_native_threads, parallel_map

_BLOCK_ROWS = 512
#: The mean and the minimum number of documents per prototype. The minimum prevents a model file
#: from storing the embedding of any single document.
_MEAN_PROTOTYPE_SIZE, _MIN_PROTOTYPE_SIZE = 5, 3
_KMEANS_ITERATIONS = 3
_N_NEAREST_PROTOTYPES, _TEMPERATURE = 8, 0.1


def find_nearest_vectors(
    queries: np.ndarray, vectors: np.ndarray, n_nearest: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Find the vectors with the largest inner product with each query, exactly.

    Parameters
    ----------
    queries, vectors
        Unit-length float32 rows.
    n_nearest
        The number of vectors per query, capped at ``len(vectors)``.
    n_jobs
        The number of threads.

    Returns
    -------
    indices, similarities : ndarray of shape (n_queries, n_nearest)
        The nearest vectors first.
    """
    starts = range(0, len(queries) or 1, _BLOCK_ROWS)
    blocks = [queries[start : start + _BLOCK_ROWS] for start in starts]
    shared = vectors, min(n_nearest, len(vectors))
    outputs = parallel_map(_query_block, blocks, shared=shared, n_jobs=n_jobs, local=True)
    indices, similarities = map(np.vstack, zip(*outputs, strict=True))
    return indices, similarities


def _query_block(
    vectors: np.ndarray, n_nearest: int, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return select_top_scores(queries @ vectors.T, n_nearest)


def build_feature_rows(
    columns: np.ndarray, weights: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """Build a matrix whose row i has ``weights[i]``, scaled to sum to 1, in ``columns[i]``.

    Parameters
    ----------
    columns
        The column indices of each row, as a 2-D array.
    weights
        Non-negative weights of the same shape, with a positive sum in each row.
    n_columns
        The number of columns of the result.

    Returns
    -------
    csr_array of shape (len(columns), n_columns)
        The normalized weights, in float32.
    """
    values = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    indptr = np.arange(0, columns.size + 1, columns.shape[1])
    arrays = values.ravel(), columns.ravel().copy(), indptr
    return to_count_matrix(sparse.csr_array(arrays, shape=(len(columns), n_columns)))


def fit_prototypes(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Summarize each cluster by the centres of a spherical k-means of its embeddings.

    Parameters
    ----------
    embeddings
        Unit-length rows in random order.
    labels
        The cluster of each row.

    Returns
    -------
    ndarray of shape (n_prototypes, n_dimensions)
        Unit-length centres, in float16. A cluster of fewer than three rows has none. If no
        cluster has any, the result is one zero vector.
    """
    order = np.argsort(labels, kind="stable")
    with limit_native_threads():
        prototypes = [
            _fit_centres(embeddings[members])
            for members in np.split(order, np.cumsum(np.bincount(labels))[:-1])
            if len(members) >= _MIN_PROTOTYPE_SIZE
        ]
    return np.vstack(prototypes or [np.zeros_like(embeddings[:1])]).astype(np.float16)


def _fit_centres(embeddings: np.ndarray) -> np.ndarray:
    centres = embeddings[: max(1, len(embeddings) // _MEAN_PROTOTYPE_SIZE)]
    for _ in range(_KMEANS_ITERATIONS):
        nearest = (embeddings @ centres.T).argmax(axis=1)
        sums = build_indicator_matrix(nearest, len(centres)).T @ embeddings
        is_large = np.bincount(nearest, minlength=len(centres)) >= _MIN_PROTOTYPE_SIZE
        centres = normalize_embeddings(sums[is_large])
    return centres


def compute_prototype_features(
    embeddings: np.ndarray, prototypes: np.ndarray, n_jobs: int | None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Distribute each document's unit mass over its nearest prototypes, by a softmax.

    Parameters
    ----------
    embeddings, prototypes
        Unit-length rows.
    n_jobs
        The number of threads.

    Returns
    -------
    features : csr_array of shape (n_documents, n_prototypes)
    similarities : ndarray
        Each document's cosine similarity to its nearest prototype.
    """
    columns, similarities = find_nearest_vectors(
        embeddings, prototypes.astype(np.float32), _N_NEAREST_PROTOTYPES, n_jobs
    )
    weights = np.exp((similarities - similarities[:, :1]) / _TEMPERATURE)
    return build_feature_rows(columns, weights, len(prototypes)), similarities[:, 0]
