"""k-means with centre swaps and Hartigan moves, which rarely ends in a poor local optimum.

Poor local optima lower the measured stability, and restarts remove them slowly when k is large.
After greedy k-means++ seeding (Arthur and Vassilvitskii 2007), a local search therefore adds the
best of several candidate centres and removes the centre with the lowest removal cost, for as long
as that lowers the inertia. Finally, single-row moves (Hartigan and Wong 1979) find improvements
that Lloyd iterations miss.

`sklearn.cluster.KMeans` is not used because it is slower or less accurate. On the 25 public
benchmark tables, ``choose_k("kmeans", X)`` selects the true k for 23. With KMeans and one start it
does so for 20 in twice the CPU time, and with ten starts for 23 in nine times the CPU time.
Importing KMeans takes a further 0.8 s.

The kernels share these arrays:

- `tiles`: the rows in float32, with shape (tile count, padded dimension, `_TILE_SIZE`);
- `assignments`: each row's current cluster, with shape (tile count, `_TILE_SIZE`);
- `sums`: per cluster of `assignments`, the sum of its rows followed by their count.
"""

from functools import partial

import numpy as np

from bitsift.information.kernels import kernel, vector_kernel

_TILE_SIZE = 128
_CANDIDATE_COUNT = 4
_MAX_FAILED_SWAPS = 3
_MAX_ITERATIONS, _SWAP_ITERATIONS = 100, 4
#: The minimum relative decrease in inertia for a Lloyd iteration, a swap and a Hartigan pass.
_LLOYD_TOLERANCE, _SWAP_TOLERANCE, _HARTIGAN_TOLERANCE = 1e-4, 1e-3, 3e-5


def fit_kmeans(
    points: np.ndarray, k: int, seed: int | np.random.Generator, *, refine: bool = True
) -> np.ndarray:
    """Cluster points by k-means.

    Parameters
    ----------
    points
        A dense matrix with one point per row.
    k
        The number of clusters.
    seed
        The seed or the generator of the initialisation and the swaps.
    refine
        Whether to apply centre swaps and Hartigan moves. If false, at most 8 Lloyd iterations run.

    Returns
    -------
    numpy.ndarray
        Each row's cluster, from 0 to `k` - 1. A cluster may be empty.

    Examples
    --------
    >>> labels = fit_kmeans(np.array([[0.0], [0.1], [5.0], [5.1]]), 2, seed=0)
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """
    rng, n = np.random.default_rng(seed), len(points)
    tiles = _build_tiles(np.ascontiguousarray(points, np.float64))
    # All iterations update these two arrays incrementally. Rows start in the unused cluster k + 1.
    assignments = np.full((len(tiles), _TILE_SIZE), k + 1, np.int32)
    sums = np.zeros((k + 2, tiles.shape[1] + 1))
    run_lloyd = partial(_run_lloyd, tiles, n, assignments, sums)
    tile_index, offset = divmod(rng.integers(n), _TILE_SIZE)
    first_centre = tiles[None, tile_index, :, offset].copy()
    centres = _add_centres(tiles, n, first_centre, rng.random((k - 1, _CANDIDATE_COUNT)))
    inertia, labels, _ = run_lloyd(centres, _MAX_ITERATIONS if refine else 2 * _SWAP_ITERATIONS)
    if not refine:
        return labels.ravel()[:n]
    failure_count = 0
    while failure_count < _MAX_FAILED_SWAPS:
        proposal = _add_centres(tiles, n, centres, rng.random((1, 2 * _CANDIDATE_COUNT)))
        removed_index = run_lloyd(proposal, _SWAP_ITERATIONS)[2]
        proposal[removed_index] = proposal[k]
        proposal = proposal[:k]
        new_inertia = run_lloyd(proposal, 2 * _SWAP_ITERATIONS)[0]
        failure_count = 0 if new_inertia < inertia * (1 - _SWAP_TOLERANCE) else failure_count + 1
        if new_inertia < inertia * (1 - _LLOYD_TOLERANCE):
            centres = proposal
            inertia = run_lloyd(centres, _MAX_ITERATIONS)[0]
    # If the last proposal was rejected, `assignments` and `sums` still describe its clusters.
    run_lloyd(centres, 2)
    _run_hartigan(tiles, n, assignments, sums, centres)
    return assignments.ravel()[:n]


@kernel
def _build_tiles(points: np.ndarray) -> np.ndarray:
    """Store the rows as the columns of tiles, shifted and scaled for single precision.

    The last tile is zero-padded, and so is the dimension, to a multiple of four.
    """
    n, d = points.shape
    tiles, scale = np.zeros((-(-n // _TILE_SIZE), -(-d // 4) * 4, _TILE_SIZE), np.float32), 1e-300
    for i in range(n):
        for j in range(d):
            if abs(points[i, j] - points[0, j]) > scale:
                scale = 2 * abs(points[i, j] - points[0, j])
    for t in range(len(tiles)):
        rows = points[t * _TILE_SIZE : (t + 1) * _TILE_SIZE]
        for j in range(d):
            for i in range(len(rows)):
                tiles[t, j, i] = (rows[i, j] - points[0, j]) * (1 / scale)
    return tiles


@vector_kernel
def _find_two_nearest_centres(
    tiles: np.ndarray, n: int, centres: np.ndarray, labels: np.ndarray, min_distances: np.ndarray
) -> float:
    """Write each row's nearest centre to `labels`, and return the inertia.

    ``min_distances[0]`` and ``min_distances[1]`` receive the squared distances to the nearest and
    the second nearest centre.
    """
    # Local buffers cannot alias the arguments, which lets the compiler vectorise the loops.
    distances, tile_labels = np.empty(_TILE_SIZE, np.float32), np.empty(_TILE_SIZE, np.int32)
    first, second, inertia = np.empty(_TILE_SIZE, np.float32), np.empty(_TILE_SIZE, np.float32), 0.0
    for t in range(len(tiles)):
        for i in range(_TILE_SIZE):
            tile_labels[i] = 0
            first[i] = second[i] = 1e30 if t * _TILE_SIZE + i < n else 0
        for c in range(len(centres)):
            for i in range(_TILE_SIZE):
                distances[i] = 0
            for j in range(0, tiles.shape[1], 4):
                p, q, r, s = centres[c, j], centres[c, j + 1], centres[c, j + 2], centres[c, j + 3]
                for i in range(_TILE_SIZE):
                    w, x = tiles[t, j, i] - p, tiles[t, j + 1, i] - q
                    y, z = tiles[t, j + 2, i] - r, tiles[t, j + 3, i] - s
                    distances[i] += w * w + x * x + y * y + z * z
            for i in range(_TILE_SIZE):
                new, old = distances[i], first[i]
                tile_labels[i] = np.int32(c) if new < old else tile_labels[i]
                first[i], second[i] = min(new, old), min(second[i], max(new, old))
        for i in range(_TILE_SIZE):
            labels[t, i] = tile_labels[i]
        for i in range(_TILE_SIZE):
            min_distances[0, t, i], inertia = first[i], inertia + first[i]
        for i in range(_TILE_SIZE):
            min_distances[1, t, i] = second[i]
    return inertia


@kernel
def _run_lloyd(
    tiles: np.ndarray,
    n: int,
    assignments: np.ndarray,
    sums: np.ndarray,
    centres: np.ndarray,
    max_iterations: int,
) -> tuple[float, np.ndarray, int]:
    """Update `centres` in place by Lloyd iterations.

    `assignments` and `sums` are updated only for the rows that change cluster. Returns the inertia,
    the labels, and the index of the centre whose removal would raise the inertia least.
    """
    (k, d), previous_inertia = centres.shape, 1e30
    labels = np.empty(assignments.shape, np.int32)
    min_distances = np.empty((2, *assignments.shape), np.float32)
    moved_offsets = np.empty(_TILE_SIZE, np.int32)
    for iteration in range(max_iterations):
        inertia = _find_two_nearest_centres(tiles, n, centres, labels, min_distances)
        if inertia >= previous_inertia * (1 - _LLOYD_TOLERANCE) or iteration == max_iterations - 1:
            break
        for t in range(len(tiles)):
            moved_count = 0
            for i in range(min(_TILE_SIZE, n - t * _TILE_SIZE)):
                moved_offsets[np.uint32(moved_count)] = i
                moved_count += labels[t, i] != assignments[t, i]
            for index in range(moved_count):
                offset = np.uint32(moved_offsets[index])
                new, old = np.uint32(labels[t, offset]), np.uint32(assignments[t, offset])
                for j in range(d + 1):
                    value = tiles[t, j, offset] if j < d else 1.0
                    sums[new, j] += value
                    sums[old, j] -= value
                assignments[t, offset] = new
        for c in range(k):
            for j in range(d if sums[c, d] else 0):
                centres[c, j] = sums[c, j] / sums[c, d]
        previous_inertia = inertia
    removal_costs, min_cost_index = np.zeros(k, np.float32), 0
    for t in range(len(tiles)):
        for i in range(_TILE_SIZE):
            removal_costs[np.uint32(labels[t, i])] += (
                min_distances[1, t, i] - min_distances[0, t, i]
            )
    for c in range(k):
        min_cost_index = c if removal_costs[c] < removal_costs[min_cost_index] else min_cost_index
    return inertia, labels, min_cost_index


@kernel
def _run_hartigan(
    tiles: np.ndarray, n: int, assignments: np.ndarray, sums: np.ndarray, centres: np.ndarray
) -> None:
    """Move single rows while that lowers the inertia. `centres` must be the means of `sums`."""
    k, d = centres.shape
    labels = np.empty(assignments.shape, np.int32)
    min_distances = np.empty((2, *assignments.shape), np.float32)
    for _ in range(_MAX_ITERATIONS):
        inertia = _find_two_nearest_centres(tiles, n, centres, labels, min_distances)
        decrease, min_size = 0.0, 1e30
        for c in range(k):
            min_size = min(min_size, max(sums[c, d], 2.0))
        # A move can lower the inertia only if the two nearest centres are within this ratio.
        max_ratio = (min_size + 1) / (min_size - 1)
        for row in range(n):
            t, i = np.uint32(row // _TILE_SIZE), np.uint32(row % _TILE_SIZE)
            if (
                min_distances[1, t, i] < min_distances[0, t, i] * max_ratio
                or labels[t, i] != assignments[t, i]
            ):
                decrease += _move_row(tiles, row, assignments, sums, centres)
        if decrease <= inertia * _HARTIGAN_TOLERANCE:
            break


@vector_kernel
def _move_row(
    tiles: np.ndarray, row: int, assignments: np.ndarray, sums: np.ndarray, centres: np.ndarray
) -> float:
    """Move `row` to the cluster that minimises the inertia, and return the decrease."""
    t, i = np.uint32(row // _TILE_SIZE), np.uint32(row % _TILE_SIZE)
    (k, d), old = centres.shape, assignments[t, i]
    if sums[old, d] < 2:
        return 0.0
    new, min_cost, current_cost = old, 1e30, 0.0
    for c in range(k):
        cost = 0.0
        for j in range(d):
            cost += (tiles[t, j, i] - centres[c, j]) ** 2
        # This factor accounts for the shift of the mean when the row is removed or added.
        cost *= sums[c, d] / (sums[c, d] + (-1 if c == old else 1))
        current_cost = cost if c == old else current_cost
        if cost < min_cost:
            new, min_cost = c, cost
    if min_cost >= current_cost:
        return 0.0
    sums[old, d], sums[new, d] = sums[old, d] - 1, sums[new, d] + 1
    for j in range(d):
        sums[old, j], sums[new, j] = sums[old, j] - tiles[t, j, i], sums[new, j] + tiles[t, j, i]
        centres[old, j], centres[new, j] = sums[old, j] / sums[old, d], sums[new, j] / sums[new, d]
    assignments[t, i] = new
    return current_cost - min_cost


@vector_kernel
def _add_centres(tiles: np.ndarray, n: int, centres: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Append one greedy k-means++ centre per row of the uniform variates `draws`.

    Each variate samples a candidate row in proportion to its squared distance from the nearest
    centre, and the candidate that gives the lowest inertia is kept.
    """
    k, d = centres.shape
    extended, candidate = np.empty((k + len(draws), d), np.float32), np.empty((1, d), np.float32)
    for c in range(k):
        for j in range(d):
            extended[c, j] = centres[c, j]
    labels, shape = np.empty((len(tiles), _TILE_SIZE), np.int32), (2, len(tiles), _TILE_SIZE)
    # Squared distances under the current centres, the best candidate and the proposed candidate.
    current = np.empty(shape, np.float32)
    best = np.empty(shape, np.float32)
    proposed = np.empty(shape, np.float32)
    current_inertia = _find_two_nearest_centres(tiles, n, centres, labels, current)
    for added_count in range(len(draws)):
        min_inertia = 1e30
        for draw in draws[added_count]:
            tile_index, offset = _search_cumulative_weight(current[0], draw * current_inertia)
            for j in range(d):
                candidate[0, j] = tiles[tile_index, j, offset]
            _find_two_nearest_centres(tiles, n, candidate, labels, proposed)
            inertia, current_flat, proposed_flat = 0.0, current.ravel(), proposed.ravel()
            for i in range(labels.size):
                proposed_flat[i] = min(proposed_flat[i], current_flat[i])
                inertia += proposed_flat[i]
            if inertia < min_inertia:
                min_inertia, proposed, best = inertia, best, proposed
                for j in range(d):
                    extended[k + added_count, j] = candidate[0, j]
        current, best, current_inertia = best, current, min_inertia
    return extended


@vector_kernel
def _search_cumulative_weight(weights: np.ndarray, target: float) -> tuple[int, int]:
    """Return the tile index and offset at which the cumulative `weights` exceed `target`."""
    for t in range(len(weights)):
        tile_sum = 0.0
        for i in range(_TILE_SIZE):
            tile_sum += weights[t, i]
        if tile_sum <= target:
            target -= tile_sum
            continue
        for i in range(_TILE_SIZE):
            target -= weights[t, i]
            if target < 0:
                return t, i
    return 0, 0
