"""Kernels of agglomerative information-bottleneck clustering.

With f(n) = n ln n and g(a, b) = f(a + b) - f(a) - f(b), merging rows a and b with totals A and B
loses ``g(A, B) - sum(g(a_w, b_w))``. The sum is their *overlap*. The overlap of a merged row with
any other is the sum of its two parts' overlaps, corrected only in the columns that both parts use.

The matrix is in CSC format: `indptr`, and the `rows` and `values` of the entries. The pairwise
`costs` are a flattened lower triangle.
"""

import math

import numpy as np

from bitsift.information.kernels import kernel, vector_kernel

#: The bit pattern of sqrt(1/2) as a float64.
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@kernel
def _get_pair_index(i: int, j: int) -> int:
    high, low = max(i, j), min(i, j)
    return high * (high - 1) // 2 + low


@vector_kernel
def _compute_xlogx(n: float) -> float:
    """Return n ln n to double precision, without a library call, so that loops vectorize."""
    bits = np.float64(n).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    # ln m = 2 artanh((m - 1) / (m + 1)), whose series converges quickly for m near 1.
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for power in range(19, 0, -2):
        series = series * (ratio * ratio) + 2 / power
    return n * (ratio * series + exponent * math.log(2))


@vector_kernel
def _fill_pair_terms(x: float, others: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with g(x, z) for each z of `others`."""
    constant = _compute_xlogx(x)
    for i in range(len(others)):
        out[i] = _compute_xlogx(x + others[i]) - _compute_xlogx(others[i]) - constant


@vector_kernel
def _fill_correction_terms(x: float, y: float, others: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with g(x + y, z) - g(x, z) - g(y, z) for each z of `others`."""
    constant = _compute_xlogx(x + y) - _compute_xlogx(x) - _compute_xlogx(y)
    for i in range(len(others)):
        z = others[i]
        out[i] = (
            _compute_xlogx(x + y + z)
            - _compute_xlogx(x + z)
            - _compute_xlogx(y + z)
            + _compute_xlogx(z)
            - constant
        )


@kernel
def _compute_initial_costs(
    indptr: np.ndarray, rows: np.ndarray, values: np.ndarray, totals: np.ndarray, size_weight: float
) -> np.ndarray:
    n_rows = len(totals)
    costs, terms = np.empty(n_rows * (n_rows - 1) // 2), np.empty(n_rows)
    for row in range(n_rows):
        _fill_pair_terms(totals[row], totals[:row], costs[row * (row - 1) // 2 :])
    for pair in range(len(costs)):
        costs[pair] *= size_weight
    for column in range(len(indptr) - 1):
        start = indptr[column]
        for entry in range(start + 1, indptr[column + 1]):
            _fill_pair_terms(values[entry], values[start:entry], terms)
            offset = rows[entry] * (rows[entry] - 1) // 2
            for other in range(start, entry):
                costs[offset + rows[other]] -= terms[other - start]
    return costs


@kernel
def _find_nearest_row(costs: np.ndarray, is_active: np.ndarray, row: int) -> tuple[int, float]:
    """Return the earlier active row with the lowest cost of merging with `row`, and that cost."""
    nearest, min_cost, offset = -1, np.inf, row * (row - 1) // 2
    for other in range(row):
        if costs[offset + other] < min_cost and is_active[other]:
            nearest, min_cost = other, costs[offset + other]
    return nearest, min_cost


@kernel
def _merge_entries(
    target: int,
    source: int,
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    linked_lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    corrections: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Move the entries of row `source` to row `target`, and accumulate each row's correction."""
    indptr, columns, rows, values = matrix
    heads, next_entries, target_entries = linked_lists
    target_entry = heads[target]
    while target_entry >= 0:
        target_entries[columns[target_entry]] = target_entry
        target_entry = next_entries[target_entry]
    entry = heads[source]
    while entry >= 0:
        next_entry, target_entry = next_entries[entry], target_entries[columns[entry]]
        if target_entry < 0 or rows[target_entry] != target or values[target_entry] == 0:
            rows[entry], next_entries[entry], heads[target] = target, heads[target], entry
        else:
            start, stop = indptr[columns[entry]], indptr[columns[entry] + 1]
            _fill_correction_terms(values[target_entry], values[entry], values[start:stop], terms)
            values[target_entry], values[entry] = values[target_entry] + values[entry], 0
            for other in range(start, stop):
                corrections[rows[other]] += terms[other - start] * (values[other] > 0)
        entry = next_entry


@kernel
def merge_rows(
    indptr: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    n_rows: int,
    n_merges: int,
    size_weight: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Merge the lowest-cost pair `n_merges` times. `rows` and `values` are overwritten.

    Return the (target, source) pairs and their losses in unnormalized nats. The costs are not
    reducible, so the nearest-neighbour chain algorithm would not be exact.
    """
    columns, next_entries = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    heads, totals = np.full(n_rows, -1), np.zeros(n_rows)
    for column in range(len(indptr) - 1):
        for entry in range(indptr[column], indptr[column + 1]):
            row = rows[entry]
            columns[entry], next_entries[entry], heads[row] = column, heads[row], entry
            totals[row] += values[entry]
    matrix = indptr, columns, rows, values
    linked_lists = heads, next_entries, np.full(len(indptr), -1)
    costs = _compute_initial_costs(indptr, rows, values, totals, size_weight)
    is_active, terms = np.full(n_rows, 1), np.empty(n_rows)
    # Where `nearest` is -1, `min_costs` is only a lower bound. A `size_weight` below 1 makes costs
    # negative, by at most (1 - size_weight) ln 2 of the total mass.
    nearest, corrections = np.full(n_rows, -1), np.zeros(n_rows)
    min_costs = np.full(n_rows, (size_weight - 1.0) * totals.sum())
    pairs, losses = np.empty((n_merges, 2), np.int64), np.empty(n_merges)
    for step in range(n_merges):
        source = _find_min_cost_row(costs, is_active, nearest, min_costs)
        target = nearest[source]
        pairs[step, 0], pairs[step, 1], losses[step] = target, source, max(min_costs[source], 0.0)
        _merge_entries(target, source, matrix, linked_lists, corrections, terms)
        x, y = totals[target], totals[source]
        _fill_correction_terms(x, y, totals, terms)
        totals[target], is_active[source], min_costs[source] = x + y, 0, np.inf
        nearest[target], min_costs[target] = -1, -np.inf
        for row in range(n_rows):
            if is_active[row] and row != target:
                pair = _get_pair_index(target, row)
                costs[pair] += (
                    costs[_get_pair_index(source, row)]
                    + size_weight * terms[row]
                    - corrections[row]
                )
                if row > target and costs[pair] < min_costs[row]:
                    nearest[row], min_costs[row] = target, costs[pair]
                elif nearest[row] == target or nearest[row] == source:
                    nearest[row] = -1
            corrections[row] = 0
    return pairs, losses


@kernel
def _find_min_cost_row(
    costs: np.ndarray, is_active: np.ndarray, nearest: np.ndarray, min_costs: np.ndarray
) -> int:
    """Return the later row of the lowest-cost pair, recomputing lower bounds as needed."""
    while True:
        best, best_cost = 0, np.inf
        for row in range(len(min_costs)):
            if min_costs[row] < best_cost:
                best, best_cost = row, min_costs[row]
        if nearest[best] >= 0:
            return best
        nearest[best], min_costs[best] = _find_nearest_row(costs, is_active, best)
