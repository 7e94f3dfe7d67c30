"""The "ellipsoids" algorithm: clusters of unequal size and covariance, where k-means fails.

k-means first over-partitions the rows. The two clusters whose union has the shortest code length
under one normal distribution are merged until k remain, and classification EM (Celeux and Govaert
1992) then refines the labels. A second run is initialised by plain k-means, which is better where
clusters overlap.
"""

import numpy as np

from bitsift.stability.clusterers.kmeans import fit_kmeans
from bitsift.stability.geometry.moment_kernels import merge_clusters
from bitsift.stability.geometry.moments import (
    assign_most_probable,
    compute_bits_saved,
    compute_moments,
    get_shrinkage_pseudocount,
    get_sizes,
    relabel_consecutively,
)

_MAX_ITERATIONS = 10
#: A cluster below both this size and a tenth of the mean size consists of outliers, and is dropped.
_MIN_CLUSTER_SIZE = 8


def fit_classification_em(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Cluster points by classification EM with full covariances.

    Parameters
    ----------
    points
        A dense matrix with one point per row and few columns.
    k
        The maximum number of clusters.
    seed
        The seed of the k-means initialisations.

    Returns
    -------
    numpy.ndarray
        Consecutive labels from the run with the most clusters, and then the most bits saved.
    """
    points = points - points.mean(axis=0)
    initial_k = max(k, min(2 * k + 8, len(points) // 10))
    fine_labels = relabel_consecutively(fit_kmeans(points, initial_k, seed, refine=False))
    moments = compute_moments(points, fine_labels)
    merged_labels = merge_clusters(moments, k, get_shrinkage_pseudocount(moments))[fine_labels]
    runs = [_run_em(points, labels) for labels in (merged_labels, fit_kmeans(points, k, seed))]
    return max(
        runs, key=lambda labels: (labels.max(), compute_bits_saved(compute_moments(points, labels)))
    )


def _run_em(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Iterate until at most one row in 300 changes its label."""
    labels = relabel_consecutively(labels)
    for _ in range(_MAX_ITERATIONS):
        moments = compute_moments(points, labels)
        sizes = get_sizes(moments)
        retained_moments = moments[sizes >= min(_MIN_CLUSTER_SIZE, sizes.mean() / 10)]
        previous_labels = labels
        labels = relabel_consecutively(assign_most_probable(retained_moments, points))
        if np.count_nonzero(labels != previous_labels) <= len(points) // 300:
            break
    return labels
