"""Kernels of sequential information-bottleneck clustering.

With f(n) = n log n, adding a document of masses x (total m) to a cluster of masses n (total A)
loses a constant minus the *affinity* ``sum(f(n + x) - f(n)) - (f(A + m) - f(A))``. Affinities are
in bits per unit of m. Scaling the last term by `size_weight` = 1 - λ maximizes I(T; Y) - λ H(T).

`rows` is a float32 CSR matrix. `masses` is a flattened words-by-clusters matrix with `stride`
values per word, so that a word's row takes a few vector loads. Its last row holds the cluster
totals.
"""

import math

import numpy as np

from bitsift.documents.core.count_matrix import CsrArrays
from bitsift.information.kernels import kernel, vector_kernel, xlogx
from bitsift.information.simd_kernels import (
    LANE_COUNT,
    clip_negative,
    load_vector,
    log2,
    store_vector,
)

#: Twice the maximum error of the approximate affinity. Smaller margins need the exact affinity.
_NEAR_TIE_MARGIN = 0.07
#: A smaller exact gain may be rounding error, and accepting it could cause a cycle.
_MIN_GAIN = 1e-6


@vector_kernel
def _approximate_slope(n: np.ndarray, x: float) -> np.ndarray:
    """Approximate (f(n + x) - f(n)) / x up to a constant, without catastrophic cancellation.

    That is the logarithm of the identric mean of n and n + x, which lies between n + x/e and
    n + x/2. The rational approximation is exact in both limits, and within 1.6% between them.
    """
    mean: np.ndarray = (
        n + x * np.float32(0.5) - x * x * np.float32(0.5 - 1 / math.e) / (n * 5.0 + x)
    )
    slope: np.ndarray = log2(mean)
    return slope


@vector_kernel
def _fill_affinities(
    rows: CsrArrays,
    row: int,
    masses: np.ndarray,
    stride: int,
    size_weight: float,
    start: int,
    stop: int,
    membership: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out[start:stop]`` with approximate affinities. `membership` is one-hot or zero."""
    indptr, indices, values = rows
    for block in range(start - start % LANE_COUNT, stop, LANE_COUNT):
        is_member = load_vector(membership, block)
        total, row_mass = is_member * 0.0, np.float32(0)
        for entry in range(indptr[row], indptr[row + 1]):
            x, offset = values[np.uint64(entry)], np.uint32(indices[np.uint64(entry)]) * stride
            n = clip_negative(load_vector(masses, offset + block) - is_member * x)
            total = total + _approximate_slope(n, x) * x
            row_mass += x
        cluster_masses = clip_negative(
            load_vector(masses, len(masses) - stride + block) - is_member * row_mass
        )
        size_term = _approximate_slope(cluster_masses, row_mass) * size_weight
        store_vector(out, block, total / row_mass - size_term)


@kernel
def _compute_exact_affinity(
    rows: CsrArrays,
    row: int,
    masses: np.ndarray,
    stride: int,
    size_weight: float,
    cluster: int,
    is_member: bool,
) -> float:
    indptr, indices, values = rows
    total, row_mass = 0.0, 0.0
    for entry in range(indptr[row], indptr[row + 1]):
        x = np.float64(values[entry])
        n = max(
            np.float64(masses[np.int64(indices[entry]) * stride + cluster]) - is_member * x, 0.0
        )
        total += xlogx(n + x) - xlogx(n)
        row_mass += x
    cluster_mass = max(
        np.float64(masses[len(masses) - stride + cluster]) - is_member * row_mass, 0.0
    )
    size_term = size_weight * (xlogx(cluster_mass + row_mass) - xlogx(cluster_mass))
    return (total - size_term) / (row_mass * math.log(2))


@vector_kernel
def _find_best_cluster(affinities: np.ndarray, start: int, stop: int) -> tuple[int, float]:
    """Return the cluster with the highest affinity, and its margin over the second highest."""
    best, highest, second_highest = start, np.float32(-1e30), np.float32(-1e30)
    for cluster in range(start, stop):
        affinity = affinities[cluster]
        best = cluster if affinity > highest else best
        second_highest = max(second_highest, min(affinity, highest))
        highest = max(highest, affinity)
    return best, highest - second_highest


@kernel
def _resolve_near_tie(
    rows: CsrArrays,
    row: int,
    masses: np.ndarray,
    stride: int,
    size_weight: float,
    start: int,
    stop: int,
    label: int,
    affinities: np.ndarray,
) -> int:
    """Choose by exact affinity among the clusters within `_NEAR_TIE_MARGIN` of the best."""
    threshold = affinities[_find_best_cluster(affinities, start, stop)[0]] - _NEAR_TIE_MARGIN
    best, highest = start, -np.inf
    for cluster in range(start, stop):
        if affinities[cluster] >= threshold:
            affinity = _compute_exact_affinity(
                rows, row, masses, stride, size_weight, cluster, cluster == label
            )
            affinity += _MIN_GAIN * (cluster == label)
            if affinity > highest:
                best, highest = cluster, affinity
    return best


@kernel
def _update_cluster(
    rows: CsrArrays, row: int, masses: np.ndarray, stride: int, cluster: int, sign: int
) -> None:
    """Add a row to a cluster's masses, or subtract it if `sign` is -1."""
    indptr, indices, values = rows
    row_mass = np.float32(0)
    for entry in range(indptr[row], indptr[row + 1]):
        x = values[np.uint64(entry)] * np.float32(sign)
        masses[np.uint64(np.uint32(indices[np.uint64(entry)]) * stride + cluster)] += x
        row_mass += x
    masses[len(masses) - stride + cluster] += row_mass


@kernel
def reassign_rows(
    rows: CsrArrays,
    order: np.ndarray,
    masses: np.ndarray,
    stride: int,
    sizes: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
    size_weight: np.float32,
    label_ranges: np.ndarray,
    exact: bool,
    freeze_masses: bool,
) -> int:
    """Move each row of `order` to its best cluster, and return the number of moves.

    The label -1 marks an unassigned row. The only row of a cluster is not moved. With
    `freeze_masses`, only `labels` and `margins` are modified. `label_ranges` is empty, or has the
    start and stop of the labels that each row may take.
    """
    membership, affinities = np.zeros(stride, np.float32), np.zeros(stride, np.float32)
    n_moves = 0
    for row in order:
        old_label = np.int64(labels[row])
        if old_label >= 0 and sizes[old_label] == 1:
            margins[row] = 0
            continue
        start, stop = np.int64(0), np.int64(len(sizes))
        if len(label_ranges):
            start, stop = label_ranges[row, 0], label_ranges[row, 1]
        membership[max(old_label, 0)] = old_label >= 0
        _fill_affinities(
            rows, row, masses, stride, size_weight, start, stop, membership, affinities
        )
        membership[max(old_label, 0)] = 0
        new_label, margins[row] = _find_best_cluster(affinities, start, stop)
        if exact and margins[row] < _NEAR_TIE_MARGIN:
            new_label = _resolve_near_tie(
                rows, row, masses, stride, size_weight, start, stop, old_label, affinities
            )
        labels[row] = new_label
        if new_label == old_label or freeze_masses:
            continue
        n_moves += 1
        for cluster, sign in ((new_label, 1), (old_label, -1)):
            if cluster >= 0:
                _update_cluster(rows, row, masses, stride, cluster, sign)
                sizes[cluster] += sign
    return n_moves


@kernel
def sum_clusters(rows: CsrArrays, labels: np.ndarray, masses: np.ndarray, stride: int) -> None:
    """Accumulate the rows of each cluster in `masses`, which must be zero on entry."""
    for row in range(len(labels)):
        if labels[row] >= 0:
            _update_cluster(rows, row, masses, stride, np.int64(labels[row]), np.int64(1))


@vector_kernel
def sum_xlogx(masses: np.ndarray) -> float:
    """Return the sum of n log2 n. Short float32 partial sums limit the rounding error."""
    total, lanes = 0.0, np.zeros(LANE_COUNT, np.float32)
    for start in range(0, len(masses), 64 * LANE_COUNT):
        partial_sums = load_vector(masses, start) * 0.0
        for offset in range(start, min(start + 64 * LANE_COUNT, len(masses)), LANE_COUNT):
            n = clip_negative(load_vector(masses, offset))
            partial_sums = partial_sums + n * log2(n + 1e-20)
        store_vector(lanes, 0, partial_sums)
        for lane in lanes:
            total += lane
    return total
