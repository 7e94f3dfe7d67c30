"""Cluster sizes, means and scatter matrices, and the classifiers that they define."""

import math

import numpy as np
lazy from scipy.spatial import KDTree

from bitsift.stability.geometry.moment_kernels import (
    assign_min_cost,
    compute_pooled_covariance,
    group_columns,
    maximise_log_likelihood,
    sum_moments,
)

#: The training accuracy from which `transfer_labels` accepts a parametric classifier.
_MIN_TRAINING_ACCURACY = 0.97


def relabel_consecutively(labels: np.ndarray) -> np.ndarray:
    """Renumber non-negative labels from 0 without gaps, preserving their order.

    Parameters
    ----------
    labels
        One non-negative integer per row.

    Returns
    -------
    numpy.ndarray
        The new label of each row.

    Examples
    --------
    >>> relabel_consecutively(np.array([3, 0, 3])).tolist()
    [1, 0, 1]
    """
    consecutive_labels: np.ndarray = ((np.bincount(labels) > 0).cumsum() - 1)[labels]
    return consecutive_labels


def group_by_cluster(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points as columns (x, 1), sorted by cluster, and the k + 1 cluster offsets."""
    offsets = np.bincount(labels + 1).cumsum()
    labels = np.asarray(labels, np.int64)
    return group_columns(np.ascontiguousarray(points), labels, offsets), offsets


def compute_moments(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sum the outer products of (x, 1) over each cluster. Moments are additive over clusters.

    Parameters
    ----------
    points
        The rows-by-features matrix.
    labels
        The cluster of each row, numbered from 0 without gaps.

    Returns
    -------
    numpy.ndarray
        Shape (k, d + 1, d + 1), for k clusters and d features.
    """
    return sum_moments(*group_by_cluster(points, labels))


def get_sizes(moments: np.ndarray) -> np.ndarray:
    """Return the number of points in each cluster.

    Parameters
    ----------
    moments
        The output of `compute_moments`.

    Returns
    -------
    numpy.ndarray
        Shape (k,). It is a view of `moments`.
    """
    return moments[:, -1, -1]


def compute_centres(moments: np.ndarray) -> np.ndarray:
    """Compute the mean of each cluster."""
    centres: np.ndarray = moments[:, -1, :-1] / moments[:, -1, -1:]
    return centres


def compute_scatters(moments: np.ndarray) -> np.ndarray:
    """Compute each cluster's scatter matrix, which is its covariance times its size.

    Parameters
    ----------
    moments
        The output of `compute_moments`.

    Returns
    -------
    numpy.ndarray
        Shape (k, d, d).
    """
    scatters: np.ndarray = (
        moments[:, :-1, :-1] - moments[:, :-1, -1:] * compute_centres(moments)[:, None]
    )
    return scatters


def get_shrinkage_pseudocount(moments: np.ndarray) -> float:
    """Return the weight, in rows, of the pooled covariance in each cluster's covariance.

    Parameters
    ----------
    moments
        The output of `compute_moments`.

    Returns
    -------
    float
        2 (d + 1), for d features.
    """
    return float(2 * moments.shape[1])


def compute_bits_saved(moments: np.ndarray) -> float:
    """Compute the reduction in code length, in bits per row, that the clusters achieve.

    The clustered code gives each row's label, then its position under that cluster's normal
    distribution, and includes the cost of the parameters. The baseline is one normal distribution
    for all rows. The result is negative for a partition of a normal sample, about 0 for a partition
    of a uniform sample, and invariant to the units of the columns.

    Parameters
    ----------
    moments
        The output of `compute_moments`.

    Returns
    -------
    float
        The baseline code length minus the clustered one, in bits per row.
    """
    total = moments.sum(axis=0, keepdims=True)
    nats_saved = _compute_log_likelihood(moments) - _compute_log_likelihood(total)
    bits: float = nats_saved / (total[0, -1, -1] * math.log(2))
    return bits


def _compute_log_likelihood(moments: np.ndarray) -> float:
    pooled = compute_pooled_covariance(moments)
    return maximise_log_likelihood(moments, pooled, np.linalg.inv(pooled))


def compute_whitening_matrices(covariances: np.ndarray) -> np.ndarray:
    """Compute the lower triangular matrices that transform `covariances` to the identity.

    Parameters
    ----------
    covariances
        Positive definite matrices, on the last two axes.

    Returns
    -------
    numpy.ndarray
        The inverse Cholesky factor of each matrix.
    """
    # Inverting an upper triangular matrix leaves exact zeros, which the kernels skip.
    return np.linalg.inv(np.linalg.cholesky(covariances).mT).mT


def build_affine_maps(centres: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Build the matrices that map (x, 1) to ``matrix @ (x - centre)``."""
    affine_maps = np.empty((*centres.shape, centres.shape[1] + 1))
    affine_maps[:, :, :-1], affine_maps[:, :, -1:] = matrices, -matrices @ centres[:, :, None]
    return affine_maps


def assign_nearest_centre(
    moments: np.ndarray, points: np.ndarray, *, excluded_labels: np.ndarray | None = None
) -> np.ndarray:
    """Assign each point to the nearest cluster mean.

    Parameters
    ----------
    moments
        The output of `compute_moments`.
    points
        The rows-by-features matrix.
    excluded_labels
        For each point, a cluster to which it may not be assigned.

    Returns
    -------
    numpy.ndarray
        The label of each point.
    """
    affine_maps = build_affine_maps(compute_centres(moments), np.eye(points.shape[1]))
    return _assign_points(points, affine_maps, np.zeros(len(affine_maps)), excluded_labels)


def assign_most_probable(moments: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Assign each point to the cluster with the maximum posterior under normal distributions.

    Parameters
    ----------
    moments
        The output of `compute_moments`.
    points
        The rows-by-features matrix.

    Returns
    -------
    numpy.ndarray
        The label of each point.
    """
    # Shrinkage towards the pooled covariance keeps small clusters from overfitting.
    pseudocount, sizes = get_shrinkage_pseudocount(moments), get_sizes(moments)
    scatters = compute_scatters(moments) + pseudocount * compute_pooled_covariance(moments)
    matrices = compute_whitening_matrices(scatters / (sizes + pseudocount)[:, None, None])
    biases = -2 * (np.log(matrices.diagonal(axis1=1, axis2=2)).sum(axis=1) + np.log(sizes))
    affine_maps = build_affine_maps(compute_centres(moments), matrices)
    return _assign_points(points, affine_maps, biases, None)


def _assign_points(
    points: np.ndarray,
    affine_maps: np.ndarray,
    biases: np.ndarray,
    excluded_labels: np.ndarray | None,
) -> np.ndarray:
    if excluded_labels is None:
        excluded_labels = np.full(len(points), -1)
    return assign_min_cost(np.ascontiguousarray(points), affine_maps, biases, excluded_labels)


def transfer_labels(
    train_points: np.ndarray, train_labels: np.ndarray, test_points: np.ndarray
) -> np.ndarray:
    """Label `test_points` with the simplest classifier that reproduces `train_labels`.

    The classifiers are, in order: nearest centroid (k-means clusters), quadratic discriminant
    (anisotropic clusters) and nearest neighbour (any other shape).

    Parameters
    ----------
    train_points, train_labels
        The clustered rows and their labels, numbered from 0 without gaps.
    test_points
        The rows to label, with the same features.

    Returns
    -------
    numpy.ndarray
        The label of each test point.

    Examples
    --------
    >>> train_points = np.array([[-2.0], [-1.0], [1.0], [2.0]])
    >>> transfer_labels(train_points, np.array([0, 0, 1, 1]), np.array([[3.0]])).tolist()
    [1]
    """
    moments = compute_moments(train_points, train_labels)
    for classify in (assign_nearest_centre, assign_most_probable):
        if np.mean(classify(moments, train_points) == train_labels) >= _MIN_TRAINING_ACCURACY:
            return classify(moments, test_points)
    # In high dimensions an exact k-d tree query costs as much as a brute-force search.
    eps = 0 if train_points.shape[1] < 8 else 1
    test_labels: np.ndarray = train_labels[KDTree(train_points).query(test_points, eps=eps)[1]]
    return test_labels
