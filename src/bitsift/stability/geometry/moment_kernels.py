"""Compiled loops that model clusters of points by normal distributions.

A cluster's *moments* are the sum of the outer products of (x, 1) over its points. They contain its
size, mean and scatter matrix, and the moments of a union are the sum of those of its parts. The
matrices have at most 20 dimensions, where the call overhead of NumPy's linear algebra dominates.
"""

import math

import numpy as np

from bitsift.information.kernels import kernel, vector_kernel

_BLOCK_SIZE = 256
#: Degrees of freedom of the covariance priors in excess of the dimension, from weak to strong.
_EXTRA_DEGREES_OF_FREEDOM = (2.0, 8.0, 32.0, 128.0, 1e3, 1e6)


@kernel
def group_columns(points: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return (x, 1) of each point as a column. Cluster c is contiguous from ``offsets[c]``."""
    n, d = points.shape
    columns, filled_counts = np.empty((d + 1, n)), np.zeros(len(offsets), np.int64)
    for i in range(n):
        index = offsets[labels[i]] + filled_counts[labels[i]]
        filled_counts[labels[i]] += 1
        for a in range(d):
            columns[a, index] = points[i, a]
        columns[d, index] = 1.0
    return columns


@vector_kernel
def sum_moments(columns: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the moments of each range of columns between consecutive `offsets`."""
    order = len(columns)
    moments = np.empty((len(offsets) - 1, order, order))
    for c in range(len(moments)):
        for a in range(order):
            for b in range(a + 1):
                values_a, values_b, total = columns[a, offsets[c] :], columns[b, offsets[c] :], 0.0
                for i in range(offsets[c + 1] - offsets[c]):
                    total += values_a[i] * values_b[i]
                moments[c, a, b] = moments[c, b, a] = total
    return moments


@kernel
def _compute_scatter_entry(moments: np.ndarray, a: int, b: int) -> float:
    entry: float = moments[a, b] - moments[a, -1] * moments[b, -1] / moments[-1, -1]
    return entry


@kernel
def compute_pooled_covariance(moments: np.ndarray) -> np.ndarray:
    """Compute the within-cluster covariance of centred points, with a small ridge.

    Parameters
    ----------
    moments
        The output of `compute_moments`.

    Returns
    -------
    numpy.ndarray
        Shape (d, d), for d features.
    """
    d, n = moments.shape[1] - 1, 0.0
    pooled = np.empty((d, d))
    for c in range(len(moments)):
        n += moments[c, d, d]
    for a in range(d):
        for b in range(d):
            total = 0.0
            for c in range(len(moments)):
                ridge = 1e-8 * (moments[c, a, a] + 1e-100) if a == b else 0.0
                total += _compute_scatter_entry(moments[c], a, b) + ridge
            pooled[a, b] = total / n
    return pooled


@kernel
def _factorise_scatter(
    moments: np.ndarray, weight: float, pooled: np.ndarray, lower: np.ndarray
) -> float:
    """Return log det(scatter + weight * pooled), and write the Cholesky factor to `lower`."""
    log_determinant = 0.0
    for a in range(len(pooled)):
        for b in range(a + 1):
            residual = entry = _compute_scatter_entry(moments, a, b) + weight * pooled[a, b]
            for j in range(b):
                residual -= lower[a, j] * lower[b, j]
            lower[a, b] = (
                residual / lower[b, b] if b < a else math.sqrt(max(residual, 1e-14 * abs(entry)))
            )
        log_determinant += 2 * math.log(lower[a, a])
    return log_determinant


@kernel
def maximise_log_likelihood(
    moments: np.ndarray, pooled: np.ndarray, precision: np.ndarray
) -> float:
    """Return the maximum penalised classification log-likelihood, in nats, over normal models.

    The covariances have an inverse-Wishart prior centred on `pooled`, whose inverse is `precision`.
    The models differ in the prior's degrees of freedom, and in whether each cluster has a scale.
    """
    k, d = len(moments), len(pooled)
    lower, cluster_scales = np.empty((d, d)), np.empty(k)
    n = label_term = 0.0
    for c in range(k):
        size, trace = moments[c, d, d], 0.0
        for a in range(d):
            for b in range(d):
                trace += precision[a, b] * _compute_scatter_entry(moments[c], a, b)
        cluster_scales[c] = (max(trace, 0.0) / d + 2) / (size + 2)
        n, label_term = n + size, label_term + (size - (d + 1) / 2) * math.log(size)
    label_term -= (n + k / 2) * math.log(n)
    # At a weight of 1e30 the cluster's scatter is negligible, which leaves log det(pooled).
    pooled_log_det = _factorise_scatter(moments[0], 1e30, pooled, lower) - d * math.log(1e30)
    best = -1e300
    for extra_dof in _EXTRA_DEGREES_OF_FREEDOM:
        prior_dof, gamma_term, unscaled, scaled = d + extra_dof, 0.0, 0.0, -2.0 * k
        for c in range(k):
            posterior_dof, weight = prior_dof + moments[c, d, d], prior_dof * cluster_scales[c]
            for a in range(d):
                gamma_term += math.lgamma((posterior_dof - a) / 2) - math.lgamma(
                    (prior_dof - a) / 2
                )
            unscaled += prior_dof * (d * math.log(prior_dof) + pooled_log_det) / 2
            unscaled -= posterior_dof * _factorise_scatter(moments[c], prior_dof, pooled, lower) / 2
            scaled += prior_dof * (d * math.log(weight) + pooled_log_det) / 2
            scaled -= posterior_dof * _factorise_scatter(moments[c], weight, pooled, lower) / 2
        best = max(best, gamma_term + max(unscaled, scaled))
    return best + label_term


@kernel
def _compute_union_cost(
    first: np.ndarray, second: np.ndarray, weight: float, pooled: np.ndarray, buffer: np.ndarray
) -> float:
    """Return twice the code length, in nats, of the labels and points of two merged clusters."""
    union, d = buffer[0], len(pooled)
    for a in range(d + 1):
        for b in range(d + 1):
            union[a, b] = first[a, b] + second[a, b]
    size: float = union[d, d]
    log_det = _factorise_scatter(union, weight, pooled, buffer[1]) - d * math.log(size + weight)
    return (size + weight) * log_det - 2 * size * math.log(size)


@kernel
def merge_clusters(moments: np.ndarray, k: int, weight: float) -> np.ndarray:
    """Greedily merge the pair with the least increase in code length until `k` clusters remain.

    Parameters
    ----------
    moments
        The output of `compute_moments`. It is updated in place.
    k
        The final number of clusters.
    weight
        The pseudocount with which each covariance is shrunk towards the pooled covariance.

    Returns
    -------
    numpy.ndarray
        For each input cluster, the index of the cluster that it merged into.
    """
    count, order, _ = moments.shape
    pooled, buffer = compute_pooled_covariance(moments), np.zeros((3, order, order))
    roots, costs, union_costs = np.empty(count, np.int64), np.empty(count), np.empty((count, count))
    for p in range(count):
        roots[p], costs[p] = p, _compute_union_cost(moments[p], buffer[2], weight, pooled, buffer)
    target = source = -1
    for _ in range(count - k):
        changed, min_increase = target, 1e300
        for p in range(count):
            for q in range(p if roots[p] == p else 0):
                if roots[q] != q:
                    continue
                if changed < 0 or p == changed or q == changed:
                    union_costs[p, q] = _compute_union_cost(
                        moments[p], moments[q], weight, pooled, buffer
                    )
                if union_costs[p, q] - costs[p] - costs[q] < min_increase:
                    min_increase, target, source = union_costs[p, q] - costs[p] - costs[q], p, q
        costs[target] = union_costs[target, source]
        for a in range(order):
            for b in range(order):
                moments[target, a, b] += moments[source, a, b]
        for p in range(count):
            roots[p] = target if roots[p] == source else roots[p]
    return roots


@vector_kernel
def _compute_squared_norms(
    columns: np.ndarray, start: int | np.int64, affine_map: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the squared norms of `affine_map` applied to the columns from `start`."""
    component = np.empty(_BLOCK_SIZE)
    for block_start in range(0, len(out), _BLOCK_SIZE):
        squares = out[block_start : block_start + _BLOCK_SIZE]
        for i in range(len(squares)):
            squares[i] = 0.0
        for a in range(len(affine_map)):
            for i in range(len(squares)):
                component[i] = affine_map[a, -1]
            for b in range(len(affine_map)):
                values, factor = columns[b, start + block_start :], affine_map[a, b]
                for i in range(len(squares) if factor else 0):
                    component[i] += factor * values[i]
            for i in range(len(squares)):
                squares[i] += component[i] * component[i]


@vector_kernel
def assign_min_cost(
    points: np.ndarray, affine_maps: np.ndarray, biases: np.ndarray, excluded_labels: np.ndarray
) -> np.ndarray:
    """Assign each point x to the minimum-cost cluster c other than its entry of `excluded_labels`.

    The cost is ``biases[c]`` plus the squared norm of ``affine_maps[c]`` times (x, 1).
    """
    n, d = points.shape
    labels, tile = np.zeros(n, np.int64), np.empty((d, _BLOCK_SIZE))
    costs, min_costs = np.empty(_BLOCK_SIZE), np.empty(_BLOCK_SIZE)
    for start in range(0, n, _BLOCK_SIZE):
        block = points[start : start + _BLOCK_SIZE]
        block_labels, excluded = labels[start:], excluded_labels[start:]
        for i in range(len(block)):
            min_costs[i] = 1e300
            for a in range(d):
                tile[a, i] = block[i, a]
        for c in range(len(affine_maps)):
            _compute_squared_norms(tile, np.int64(0), affine_maps[c], costs[: len(block)])
            bias = biases[c]
            for i in range(len(block)):
                cost = 1e300 if excluded[i] == c else costs[i] + bias
                block_labels[i] = c if cost < min_costs[i] else block_labels[i]
                min_costs[i] = min(cost, min_costs[i])
    return labels


@vector_kernel
def compute_projected_histograms(
    columns: np.ndarray,
    spans: np.ndarray,
    whitening_maps: np.ndarray,
    projections: np.ndarray,
    squared_distances: np.ndarray,
    n_bins: int,
) -> np.ndarray:
    """Bin the points of each cluster pair by their position, from -1 to 2, on the centre line.

    For each pair, `spans` holds the column ranges of the two clusters, `whitening_maps` whitens
    (x, 1) around the first centre, `projections` maps (x, 1) to its position (0 and 1 at the
    centres), and `squared_distances` is the squared whitened distance between the centres.

    A point's weight decays with its perpendicular distance from the line. Without that, two
    adjacent convex cells of a uniform density would show a valley where their union narrows.
    """
    counts = np.zeros((len(spans), n_bins))
    positions, squared_residuals = np.empty(columns.shape[1]), np.empty(columns.shape[1])
    for pair in range(len(spans)):
        n, residual_sum = 0, 0.0
        for side in range(2):
            start, size = spans[pair, side, 0], spans[pair, side, 1] - spans[pair, side, 0]
            position, residual = positions[n : n + size], squared_residuals[n : n + size]
            n = n + size
            _compute_squared_norms(columns, start, whitening_maps[pair], residual)
            for i in range(size):
                position[i] = 0.0
            for a in range(len(columns)):
                values, factor = columns[a, start:], projections[pair, a]
                for i in range(size):
                    position[i] += factor * values[i]
            for i in range(size):
                residual[i] = max(
                    residual[i] - position[i] * position[i] * squared_distances[pair], 0.0
                )
                residual_sum += residual[i]
        weight_sum = squared_weight_sum = 0.0
        for i in range(n):
            weight = math.exp(-0.5 * squared_residuals[i] / (residual_sum / n + 1e-9))
            fraction = (min(max(positions[i], -1.0), 2.0) + 1) / 3
            counts[pair, int(fraction * (n_bins - 1) + 0.5)] += weight
            weight_sum += weight
            squared_weight_sum += weight * weight
        # Rescale the counts so that they sum to the effective sample size.
        for bin_index in range(n_bins):
            counts[pair, bin_index] *= weight_sum / squared_weight_sum
    return counts
