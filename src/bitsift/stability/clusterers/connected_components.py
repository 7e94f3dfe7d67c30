"""The "islands" algorithm: disconnected non-convex clusters, such as rings and crescents."""

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree

from bitsift.stability.geometry.moments import (
    assign_most_probable,
    assign_nearest_centre,
    compute_moments,
    relabel_consecutively,
)
from bitsift.stability.geometry.projection import find_nearest_neighbours

#: A component is a cluster if it has at least this many rows and this fraction of all rows.
_MIN_COMPONENT_SIZE, _MIN_COMPONENT_FRACTION = 20, 0.02


def fit_connected_components(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Label the connected components of the mutual nearest-neighbour graph.

    Parameters
    ----------
    points
        A dense matrix with one point per row.
    k, seed
        Ignored. They complete the signature that all clusterers share.

    Returns
    -------
    numpy.ndarray
        Consecutive labels. A row of a small component gets the label of the nearest large one.

    Examples
    --------
    >>> ring = np.column_stack([np.cos(np.arange(99)), np.sin(np.arange(99))])
    >>> np.bincount(fit_connected_components(np.vstack([ring, 3 * ring]), 2, seed=0)).tolist()
    [99, 99]
    """
    n, neighbours = len(points), find_nearest_neighbours(points)
    indptr = np.arange(n + 1) * neighbours.shape[1]
    graph = sparse.csr_array((np.ones(neighbours.size), neighbours.ravel(), indptr), (n, n))
    labels = connected_components(graph.multiply(graph.T), directed=False)[1]
    is_core = np.bincount(labels)[labels] >= max(_MIN_COMPONENT_SIZE, _MIN_COMPONENT_FRACTION * n)
    if not is_core.any():
        return np.zeros(n, int)
    nearest_indices = KDTree(points[is_core]).query(points[~is_core])[1]
    labels[~is_core] = labels[is_core][nearest_indices]
    return relabel_consecutively(labels)


def is_interleaved(points: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the clusters are nested, or are not separable by normal distributions.

    Parameters
    ----------
    points
        The rows-by-features matrix.
    labels
        The cluster of each row, numbered from 0 without gaps.

    Returns
    -------
    bool
        Whether the training accuracy is below 70% for the nearest centroid, or below 93% for the
        quadratic discriminant.
    """
    moments = compute_moments(points, labels)
    centroid_accuracy = np.mean(assign_nearest_centre(moments, points) == labels)
    quadratic_accuracy = np.mean(assign_most_probable(moments, points) == labels)
    return bool(centroid_accuracy < 0.7 or quadratic_accuracy < 0.93)
