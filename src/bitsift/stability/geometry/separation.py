"""Separation of clusters: the bits that they save, and the density valleys between them.

Stability does not measure separation: a uniform square has the same four quadrants as clusters in
every resample.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bitsift.information import entropy
from bitsift.stability.geometry.moment_kernels import (
    compute_pooled_covariance,
    compute_projected_histograms,
    sum_moments,
)
from bitsift.stability.geometry.moments import (
    assign_nearest_centre,
    build_affine_maps,
    compute_bits_saved,
    compute_centres,
    compute_scatters,
    compute_whitening_matrices,
    get_sizes,
    group_by_cluster,
)
from bitsift.stability.geometry.projection import Geometry

# Positions on the line between two centres, which are at 0 and 1. The rows are binned on the line,
# and the smoothed histogram is evaluated on the grid.
_BIN_POSITIONS = np.linspace(-1, 2, 121)
_GRID_POSITIONS = np.linspace(-0.2, 1.2, 29)
_INTERIOR_INDICES = np.flatnonzero((_GRID_POSITIONS > 0.09) & (_GRID_POSITIONS < 0.91))


@dataclass(frozen=True, kw_only=True)
class SeparationSettings:
    """The tuned constants of the separation test. ``benchmarks.choose_k_refit`` refits them.

    Attributes
    ----------
    min_valley_depth, min_valley_z_score
        The clusters have valleys if the minimum depth and the mean z-score reach these values.
    weak_valley_depth, weak_valley_z_score
        A valley is weak if both its depth and its z-score are below these values.
    max_weak_valley_fraction
        A clustering has weak valleys if more than this fraction, and more than one, are weak.
    bandwidth
        The standard deviation of the Gaussian kernel of the density estimate, as a fraction of the
        distance between two centres.
    min_adjacency_fraction
        Two clusters are adjacent if one is the second nearest for this fraction of the other's
        rows.
    min_convex_accuracy
        Clusters are convex if nearest-centre assignment reproduces more than this fraction of the
        labels.
    max_cut_fraction
        Clusters are disconnected if less than this fraction of each one's nearest-neighbour edges
        leave it.
    """

    min_valley_depth: float = 0.2
    min_valley_z_score: float = 1.8
    weak_valley_depth: float = 0.8
    weak_valley_z_score: float = 2.0
    max_weak_valley_fraction: float = 0.25
    bandwidth: float = 0.1
    min_adjacency_fraction: float = 0.2
    min_convex_accuracy: float = 0.9
    max_cut_fraction: float = 0.004


@dataclass(frozen=True)
class Separation:
    """Separation statistics of one clustering.

    Attributes
    ----------
    bits
        Bits saved per row; see `compute_bits_saved`.
    min_valley_depth, median_valley_depth
        Statistics of the relative depth of the valleys between adjacent clusters. The depth is 0
        if the density has no local minimum, and 1 if it falls to zero.
    mean_valley_z_score, median_valley_z_score
        Statistics of the depth of those valleys in standard errors.
    has_valleys
        Whether all adjacent clusters have a valley between them that exceeds sampling noise.
    has_weak_valleys
        Whether several of the valleys could be sampling noise.
    is_nonconvex
        Whether the clusters are disconnected in the neighbour graph but are not reproduced by
        nearest-centre assignment, as with concentric rings.
    """

    bits: float
    min_valley_depth: float
    median_valley_depth: float
    mean_valley_z_score: float
    median_valley_z_score: float
    has_valleys: bool = False
    has_weak_valleys: bool = False
    is_nonconvex: bool = False


def measure_separation(
    geometry: Geometry, labels: np.ndarray, settings: SeparationSettings, *, allow_nonconvex: bool
) -> Separation:
    """Compute the separation statistics of a clustering.

    Parameters
    ----------
    geometry
        The projected rows.
    labels
        Each row's cluster, numbered consecutively from 0.
    settings
        The thresholds.
    allow_nonconvex
        Whether to test for non-convex clusters, which requires the neighbour graph.

    Returns
    -------
    Separation
        The statistics, which are all 0 for a single cluster.
    """
    if not labels.any():
        return Separation(0.0, 0.0, 0.0, 0.0, 0.0)
    points = geometry.dithered_points
    columns, offsets = group_by_cluster(points, labels)
    moments = sum_moments(columns, offsets)
    bits = compute_bits_saved(moments)
    is_nonconvex = allow_nonconvex and _is_nonconvex_and_disconnected(
        geometry, labels, moments, settings
    )
    if is_nonconvex:
        # No normal distribution fits a ring, but a row's neighbours determine its label, so the
        # clusters save at least the entropy of the labels.
        sizes = get_sizes(moments)
        bits, depths, z_scores = max(bits, entropy(sizes)), np.ones(1), np.sqrt([sizes.min()])
    else:
        pairs = _find_adjacent_pairs(points, labels, moments, settings.min_adjacency_fraction)
        histograms = _compute_pair_histograms(columns, offsets, moments, pairs)
        depths, z_scores = _measure_valleys(histograms, settings.bandwidth)
    min_depth, mean_z_score = float(depths.min()), float(z_scores.mean())
    is_weak = (depths < settings.weak_valley_depth) & (z_scores < settings.weak_valley_z_score)
    max_weak_count = max(1, settings.max_weak_valley_fraction * len(depths))
    return Separation(
        bits,
        min_depth,
        float(np.median(depths)),
        mean_z_score,
        float(np.median(z_scores)),
        has_valleys=min_depth >= settings.min_valley_depth
        and mean_z_score >= settings.min_valley_z_score,
        has_weak_valleys=bool(np.count_nonzero(is_weak) > max_weak_count),
        is_nonconvex=is_nonconvex,
    )


@cache
def _compute_smoothing_weights(bandwidth: float) -> np.ndarray:
    """Compute the Gaussian kernel weight of each bin at each grid position."""
    weights: np.ndarray = np.exp(
        -0.5 * ((_GRID_POSITIONS[:, None] - _BIN_POSITIONS) / bandwidth) ** 2
    )
    return weights


def _measure_valleys(histograms: np.ndarray, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the relative depth and the z-score of each histogram's most significant valley."""
    density = histograms @ _compute_smoothing_weights(bandwidth).T + 1e-9
    left_maxima = np.maximum.accumulate(density, axis=1)
    right_maxima = np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    peaks = np.minimum(left_maxima, right_maxima)[:, _INTERIOR_INDICES]
    interior = density[:, _INTERIOR_INDICES]
    significance = (peaks - interior) / np.sqrt(peaks + interior)
    valley_indices = np.arange(len(histograms)), significance.argmax(axis=1)
    peaks, minima = peaks[valley_indices], interior[valley_indices]
    # The variance of a count under a Gaussian kernel is its mean divided by sqrt(2).
    return 1 - minima / peaks, (peaks - minima) / np.sqrt((peaks + minima) / np.sqrt(2))


def _compute_pair_histograms(
    columns: np.ndarray, offsets: np.ndarray, moments: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """Bin the rows of each cluster pair along its regularised linear discriminant."""
    d, centres = len(columns) - 1, compute_centres(moments)
    sizes = get_sizes(moments)[pairs].sum(axis=1)[:, None, None]
    covariances = compute_scatters(moments)[pairs].sum(axis=1) / sizes
    covariances += 1e-6 * compute_pooled_covariance(moments)
    # With few rows per dimension, an unregularised discriminant would find a spurious valley.
    shrinkage = np.minimum(1, 0.02 + 2 * d / sizes)
    isotropic = covariances.trace(axis1=1, axis2=2)[:, None, None] / d * np.eye(d)
    matrices = compute_whitening_matrices((1 - shrinkage) * covariances + shrinkage * isotropic)
    whitening_maps = build_affine_maps(centres[pairs[:, 0]], matrices)
    directions = matrices @ (centres[pairs[:, 1]] - centres[pairs[:, 0]])[:, :, None]
    squared_distances = (directions**2).sum(axis=(1, 2))
    projections = (directions * whitening_maps).sum(axis=1) / (squared_distances[:, None] + 1e-300)
    spans = np.ascontiguousarray(offsets[pairs[:, :, None] + np.arange(2)])
    return compute_projected_histograms(
        columns, spans, whitening_maps, projections, squared_distances, len(_BIN_POSITIONS)
    )


def _find_adjacent_pairs(
    points: np.ndarray, labels: np.ndarray, moments: np.ndarray, min_fraction: float
) -> np.ndarray:
    """Return the pairs (i, j), i < j, of adjacent clusters. Every cluster is in at least one."""
    k = len(moments)
    second_labels = assign_nearest_centre(moments, points, excluded_labels=labels)
    counts = np.bincount(labels * k + second_labels, minlength=k * k).reshape(k, k)
    fractions = counts / get_sizes(moments)[:, None]
    fractions = np.maximum(fractions, fractions.T)
    pairs = np.argwhere(fractions >= min(min_fraction, fractions.max(axis=1).min()))
    return pairs[pairs[:, 0] < pairs[:, 1]]


def _is_nonconvex_and_disconnected(
    geometry: Geometry, labels: np.ndarray, moments: np.ndarray, settings: SeparationSettings
) -> bool:
    accuracy = np.mean(assign_nearest_centre(moments, geometry.dithered_points) == labels)
    is_convex = accuracy > settings.min_convex_accuracy
    return not is_convex and is_disconnected(geometry, labels, settings)


def is_disconnected(geometry: Geometry, labels: np.ndarray, settings: SeparationSettings) -> bool:
    """Return whether almost no nearest-neighbour edge joins rows of different clusters.

    Parameters
    ----------
    geometry
        The rows and their nearest neighbours.
    labels
        The cluster of each row, numbered from 0 without gaps.
    settings
        Supplies `max_cut_fraction`.

    Returns
    -------
    bool
        Whether, in every cluster, the fraction of outgoing edges is below `max_cut_fraction`.
    """
    cut_fractions = (labels[geometry.neighbours] != labels[:, None]).mean(axis=1)
    return bool(
        np.max(np.bincount(labels, cut_fractions) / np.bincount(labels)) < settings.max_cut_fraction
    )
