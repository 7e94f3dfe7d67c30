"""External and internal cluster validity indices."""

import numpy as np
lazy import sklearn
lazy from sklearn import metrics

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import LabelsLike, MatrixLike
from bitsift.stability.clusterers.problem import coerce_matrix
from bitsift.stability.geometry.projection import FloatMatrix
from bitsift.stability.metrics import agreement

#: The maximum size of one block of pairwise distances.
_WORKING_MEMORY_MEGABYTES = 16


def external_indices(a: LabelsLike, b: LabelsLike) -> dict[str, float]:
    """Compute all agreement indices of two labellings of the same rows.

    Parameters
    ----------
    a, b
        One label per row. A row with a negative label in either is ignored.

    Returns
    -------
    dict
        The keys "rand", "adjusted_rand", "pair_jaccard", "nmi", "ami" and "matched_accuracy".

    Examples
    --------
    >>> external_indices([0, 0, 1, 1], [0, 0, 1, 2])["pair_jaccard"]
    0.5
    """
    table = agreement.contingency(a, b)
    codes_a, codes_b = (np.repeat(codes, table[table > 0]) for codes in np.nonzero(table))
    return {
        "rand": float(metrics.rand_score(codes_a, codes_b)),
        "adjusted_rand": agreement.adjusted_rand(codes_a, codes_b),
        "pair_jaccard": agreement.pair_jaccard(codes_a, codes_b),
        "nmi": float(metrics.normalized_mutual_info_score(codes_a, codes_b)),
        "ami": agreement.adjusted_mutual_information(codes_a, codes_b),
        "matched_accuracy": agreement.matched_accuracy(codes_a, codes_b),
    }


def internal_indices(X: MatrixLike, labels: LabelsLike) -> dict[str, float]:
    """Compute all internal validity indices of a clustering, from Euclidean distances.

    Parameters
    ----------
    X
        A dense or sparse matrix, or a frame, with one row per sample.
    labels
        Each row's cluster.

    Returns
    -------
    dict
        The keys "silhouette", "calinski_harabasz", "davies_bouldin" and "dunn". Lower is better
        for "davies_bouldin", and higher for the others.
    """
    matrix, codes = _validate_clustering(X, labels)
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    with sklearn.config_context(working_memory=_WORKING_MEMORY_MEGABYTES):  # type: ignore[attr-defined]
        return {
            "silhouette": float(metrics.silhouette_score(matrix, codes)),
            "calinski_harabasz": float(metrics.calinski_harabasz_score(dense, codes)),
            "davies_bouldin": float(metrics.davies_bouldin_score(dense, codes)),
            "dunn": dunn_index(matrix, codes),
        }


def dunn_index(X: MatrixLike, labels: LabelsLike, *, metric: str = "euclidean") -> float:
    """Compute the Dunn index (Dunn 1974), from one block of pairwise distances at a time.

    Parameters
    ----------
    X
        A dense or sparse matrix, or a frame, with one row per sample.
    labels
        Each row's cluster.
    metric
        A scikit-learn distance metric, or "precomputed" if `X` is a distance matrix.

    Returns
    -------
    float
        The minimum distance between rows of different clusters, divided by the maximum cluster
        diameter; infinity if that diameter is 0.

    Examples
    --------
    >>> dunn_index([[0], [1], [5], [7]], [0, 0, 1, 1])
    2.0
    """
    matrix, codes = _validate_clustering(X, labels)
    if metric == "euclidean" and isinstance(matrix, np.ndarray):
        # The dot-product formula for distances loses precision far from the origin.
        matrix = matrix - matrix.mean(axis=0)
    min_separation, max_diameter, start = np.inf, 0.0, 0
    for block in metrics.pairwise_distances_chunked(
        matrix, metric=metric, working_memory=_WORKING_MEMORY_MEGABYTES
    ):
        is_same_cluster = codes[start : start + len(block), None] == codes
        min_separation = min(min_separation, np.where(is_same_cluster, np.inf, block).min())
        max_diameter = max(max_diameter, np.where(is_same_cluster, block, 0).max())
        start += len(block)
    return float(min_separation / max_diameter) if max_diameter else np.inf


def _validate_clustering(X: MatrixLike, labels: LabelsLike) -> tuple[FloatMatrix, np.ndarray]:
    """Return `X` as a matrix and `labels` as consecutive codes."""
    matrix = coerce_matrix(X)
    distinct_labels, codes = np.unique(np.asanyarray(labels), return_inverse=True)
    if codes.shape != matrix.shape[:1]:
        raise InputError(
            t"{Argument('labels')} has {codes.size:,} values for {matrix.shape[0]:,} rows."
        )
    if not 1 < len(distinct_labels) < len(codes):
        raise InputError(
            t"An internal index requires at least 2 clusters and fewer clusters than rows, but "
            t"{Argument('labels')} has {len(distinct_labels):,} for {len(codes):,} rows."
        )
    return matrix, codes
