from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import multigammaln
from scipy.stats import multivariate_normal

from bitsift.stability import adjusted_rand, contingency
from bitsift.stability.clusterers.kmeans import _build_tiles, _find_two_nearest_centres, fit_kmeans
from bitsift.stability.geometry.moment_kernels import compute_projected_histograms, merge_clusters
from bitsift.stability.geometry.moments import (
    _compute_log_likelihood,
    assign_most_probable,
    assign_nearest_centre,
    build_affine_maps,
    compute_moments,
    group_by_cluster,
)
from bitsift.stability.metrics.run_scores import compute_contingency_tables

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("n", [3, 257])
def test_two_nearest_centres_match_cdist(n):
    rng = np.random.default_rng(0)
    points, centres = rng.random((n, 5)), rng.random((4, 8), np.float32)
    tiles = _build_tiles(points)
    rows = np.concatenate(tiles.mT)[:n]
    assert rows[:, :5] / np.ptp(rows) == pytest.approx(
        (points - points[0]) / np.ptp(points - points[0]), abs=1e-6
    )
    labels = np.empty_like(tiles[:, 0], np.int32)
    min_distances = np.empty((2, *tiles.shape[::2]), np.float32)
    inertia = _find_two_nearest_centres(tiles, n, centres, labels, min_distances)
    distances = cdist(rows, centres, "sqeuclidean")
    assert labels.ravel()[:n].tolist() == distances.argmin(axis=1).tolist()
    assert min_distances.reshape(2, -1).T[:n] == pytest.approx(np.sort(distances)[:, :2], abs=1e-5)
    assert inertia == pytest.approx(distances.min(axis=1).sum(), rel=1e-5)


def test_kmeans_reaches_global_optimum_in_one_dimension():
    values = np.sort(np.random.default_rng(1).exponential(size=24))

    def compute_inertia(clusters):
        return sum(cluster.var() * len(cluster) for cluster in clusters)

    expected = min(
        compute_inertia(np.split(values, [i, j])) for j in range(2, 24) for i in range(1, j)
    )
    labels = fit_kmeans(values[:, None], 3, seed=0)
    assert compute_inertia(values[labels == label] for label in range(3)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_is_locally_optimal_under_single_row_moves(seed):
    points = np.random.default_rng(seed).normal(size=(40, 6))

    def compute_inertia(labels):
        return sum(points[labels == c].var(axis=0).sum() * np.sum(labels == c) for c in set(labels))

    labels = fit_kmeans(points, 4, seed)
    moves = [np.where(np.arange(40) == row, c, labels) for row in range(40) for c in range(4)]
    assert min(map(compute_inertia, moves)) == pytest.approx(compute_inertia(labels))


def generate_anisotropic_blobs(n=300):
    """Return centred points in four anisotropic, overlapping clusters, with their labels."""
    rng = np.random.default_rng(0)
    labels = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    axes = rng.normal(size=(4, 4, 3))[labels]
    points = np.einsum("ij,ijk->ik", np.column_stack([rng.normal(size=(n, 3)), [3] * n]), axes)
    return points - points.mean(axis=0), labels


def compute_cluster_statistics(points, labels):
    """Return each cluster's points, its scatter matrix, and the pooled covariance."""
    clusters = [points[labels == label] for label in np.unique(labels)]
    scatters = [np.cov(cluster.T, bias=True) * len(cluster) for cluster in clusters]
    return clusters, scatters, sum(scatters) / len(points)


def test_log_likelihood_matches_maximum_inverse_wishart_evidence():
    points, labels = generate_anisotropic_blobs()
    clusters, scatters, pooled = compute_cluster_statistics(points, labels)
    sizes = np.bincount(labels)

    def compute_log_evidence(dof, is_scaled):
        total = -2 * is_scaled * len(clusters)
        for n, scatter in zip(sizes, scatters, strict=True):
            scale = (np.trace(np.linalg.solve(pooled, scatter)) / 3 + 2) / (n + 2)
            prior = dof * pooled * scale**is_scaled
            total += multigammaln((dof + n) / 2, 3) - multigammaln(dof / 2, 3)
            total += dof / 2 * np.log(np.linalg.det(prior))
            total -= (dof + n) / 2 * np.log(np.linalg.det(prior + scatter))
        return total

    max_evidence = max(
        compute_log_evidence(3 + extra_dof, is_scaled)
        for extra_dof in (2, 8, 32, 128, 1e3, 1e6)
        for is_scaled in (0, 1)
    )
    label_term = sizes @ np.log(sizes / 300) - 2 * np.log(sizes).sum() - 2 * np.log(300)
    actual = _compute_log_likelihood(compute_moments(points, labels))
    assert actual == pytest.approx(max_evidence + label_term)


def test_assignments_match_nearest_centre_and_maximum_posterior():
    points, labels = generate_anisotropic_blobs()
    clusters, scatters, pooled = compute_cluster_statistics(points, labels)
    moments = compute_moments(points, labels)
    distances = cdist(points, [cluster.mean(axis=0) for cluster in clusters])
    assert (assign_nearest_centre(moments, points) == distances.argmin(axis=1)).all()
    distances[np.arange(300), labels] = np.inf
    second_labels = assign_nearest_centre(moments, points, excluded_labels=labels)
    assert (second_labels == distances.argmin(axis=1)).all()
    densities = [
        len(cluster)
        * multivariate_normal.pdf(
            points, cluster.mean(axis=0), (scatter + 8 * pooled) / (len(cluster) + 8)
        )
        for cluster, scatter in zip(clusters, scatters, strict=True)
    ]
    assert (assign_most_probable(moments, points) == np.argmax(densities, axis=0)).all()


def test_merge_clusters_matches_exhaustive_pair_search():
    points, labels = generate_anisotropic_blobs()
    fine_labels = labels = 2 * labels + np.arange(300) % 2
    pooled = compute_cluster_statistics(points, fine_labels)[2]

    def compute_cost(labels):
        clusters, scatters, _ = compute_cluster_statistics(points, labels)
        return sum(
            (n + 8) * np.log(np.linalg.det((scatter + 8 * pooled) / (n + 8))) - 2 * n * np.log(n)
            for n, scatter in zip(map(len, clusters), scatters, strict=True)
        )

    for k in range(7, 1, -1):
        merges = [np.where(labels == a, b, labels) for a, b in combinations(np.unique(labels), 2)]
        labels = min(merges, key=compute_cost)
        label_map = merge_clusters(compute_moments(points, fine_labels), k, 8.0)
        assert adjusted_rand(label_map[fine_labels], labels) == 1


def test_projected_histogram_matches_weighted_numpy_histogram():
    points, labels = generate_anisotropic_blobs(900)
    columns, offsets = group_by_cluster(points, labels)
    origin, direction = points[0], np.array([3.0, 1, -2])
    projection = np.append(direction, -direction @ origin) / 14
    spans = np.array([[offsets[:2], offsets[2:4]]])
    affine_maps = build_affine_maps(origin[None], np.eye(3))
    counts = compute_projected_histograms(
        columns, spans, affine_maps, projection[None], np.array([14.0]), 7
    )

    centred = points[labels % 2 == 0] - origin
    positions = centred @ direction / 14
    squared_residuals = np.sum((centred - np.outer(positions, direction)) ** 2, axis=1)
    weights = np.exp(-squared_residuals / squared_residuals.mean() / 2)
    expected = np.histogram(positions.clip(-1, 2), 7, (-1.25, 2.25), weights=weights)[0]
    assert counts[0] == pytest.approx(expected * weights.sum() / np.sum(weights**2))


def test_stacked_contingency_tables_match_single_tables():
    reference, *runs = np.random.default_rng(0).integers(-1, 3, (4, 50), np.int16)
    expected = [contingency(reference, run).tolist() for run in runs]
    assert compute_contingency_tables(reference, np.array(runs)).tolist() == expected
