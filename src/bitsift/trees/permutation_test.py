"""The default null model: permutation of the root labels among whole trees."""

import numpy as np

from bitsift.information.kernels import kernel
from bitsift.resampling import Seed, parallel_map, spawn_seeds
from bitsift.trees.counts import LevelCounts

#: One pass over the counts evaluates this many permutations, one per SIMD lane.
_BATCH_SIZE = 32
#: Up to this many root labels, their counts fit in the bit fields of one 64-bit word.
_MAX_PACKED_ROOTS = 10

#: The number of resamples in a task, and its seed.
type Batch = tuple[int, int]


def shuffle_trees(
    counts: LevelCounts, n_resamples: int, seed: Seed, n_jobs: int | None
) -> np.ndarray:
    """Permute the root labels among the trees `n_resamples` times.

    Returns the sums of x log2 x over the cells, the root margin and the label margin of each
    group's contingency table, in an array of shape (3, resamples, groups).
    """
    distinct_roots, root_codes = np.unique(counts.root_labels, return_inverse=True)
    # Permuting many trees is memory-bound, so one byte per tree is several times as fast.
    root_codes = root_codes.astype(np.uint8 if len(distinct_roots) <= 256 else np.int32)
    matrix = counts.cells_by_tree
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    group_offsets = np.searchsorted(counts.cell_groups, np.arange(len(counts.groups) + 1))
    batch_sums = parallel_map(
        _shuffle_batch,
        build_seeded_batches(n_resamples, seed),
        shared=(root_codes, group_offsets, indptr, indices, matrix.data),
        n_jobs=n_jobs,
        label="Shuffling trees",
    )
    # The label margin is the same in every permutation.
    label_sums = np.bincount(counts.cell_groups, compute_xlog2x(matrix.sum(axis=1)))
    return np.stack([*np.concatenate(batch_sums, axis=1), np.tile(label_sums, (n_resamples, 1))])


def build_seeded_batches(n_resamples: int, seed: Seed) -> list[Batch]:
    """Divide `n_resamples` into batches with independent seeds."""
    sizes = [min(_BATCH_SIZE, n_resamples - start) for start in range(0, n_resamples, _BATCH_SIZE)]
    return list(zip(sizes, spawn_seeds(seed, len(sizes)), strict=True))


def compute_xlog2x(counts: np.ndarray) -> np.ndarray:
    """Compute x log2 x of non-negative integers, with 0 log2 0 = 0."""
    values: np.ndarray = counts * np.log2(np.maximum(counts, 1))
    return values


def _shuffle_batch(
    root_codes: np.ndarray,
    group_offsets: np.ndarray,
    indptr: np.ndarray,
    tree_indices: np.ndarray,
    node_counts: np.ndarray,
    batch: Batch,
) -> np.ndarray:
    """Return the sums of x log2 x over cells and root margin for one batch of permutations."""
    n_resamples, seed = batch
    rng, permutations = np.random.default_rng(seed), np.tile(root_codes, (_BATCH_SIZE, 1))
    for permutation in permutations[:n_resamples]:
        _shuffle_in_place(permutation, rng.random(len(permutation)))
    sums = np.zeros((2, len(group_offsets) - 1, _BATCH_SIZE))
    buffers = np.zeros((2, int(root_codes.max()) + 1, _BATCH_SIZE), np.int32)
    _sum_xlog2x_by_group(
        group_offsets, indptr, tree_indices, node_counts, permutations.T.copy(), *buffers, *sums
    )
    return sums.transpose(0, 2, 1)[:, :n_resamples]


@kernel
def _shuffle_in_place(values: np.ndarray, uniforms: np.ndarray) -> None:
    """Apply the Fisher-Yates shuffle, several times as fast as NumPy's."""
    for i in range(len(values)):
        j = np.uint32(uniforms[i] * (i + 1))
        values[i], values[j] = values[j], values[i]


@kernel
def _sum_xlog2x_by_group(
    group_offsets: np.ndarray,
    indptr: np.ndarray,
    tree_indices: np.ndarray,
    node_counts: np.ndarray,
    root_codes: np.ndarray,
    cell_counts: np.ndarray,
    margin_counts: np.ndarray,
    cell_sums: np.ndarray,
    margin_sums: np.ndarray,
) -> None:
    """Split each cell's count by root label, and sum x log2 x over the table and its root margin.

    `indptr`, `tree_indices` and `node_counts` are the CSR arrays of the cell-by-tree matrix.
    `root_codes` has one row per tree, the zeroed buffers `cell_counts` and `margin_counts` one per
    root label, and the two outputs one per group. Each has one column per permutation.
    """
    n_roots, packed_counts = len(cell_counts), np.zeros(_BATCH_SIZE, np.int64)

    def flush_counts(
        buffer: np.ndarray, start: int, end: int, sums: np.ndarray, update_margin: bool
    ) -> None:
        # Iterate over the smaller set: all root labels, or those of the trees in the entries.
        for i in range(min(n_roots, end - start)):
            for lane in range(_BATCH_SIZE):
                root = (
                    i
                    if n_roots <= end - start
                    else np.int64(root_codes[tree_indices[start + i], lane])
                )
                count, buffer[root, lane] = buffer[root, lane], 0
                if update_margin:
                    margin_counts[root, lane] += count
                if count > 1:
                    sums[lane] += count * np.log2(count)

    for group in range(len(group_offsets) - 1):
        for cell in range(group_offsets[group], group_offsets[group + 1]):
            entries = slice(indptr[cell], indptr[cell + 1])
            _accumulate_by_root(
                tree_indices[entries], node_counts[entries], root_codes, cell_counts, packed_counts
            )
            flush_counts(cell_counts, entries.start, entries.stop, cell_sums[group], True)
        start, end = indptr[group_offsets[group]], indptr[group_offsets[group + 1]]
        flush_counts(margin_counts, start, end, margin_sums[group], False)


@kernel
def _accumulate_by_root(
    tree_indices: np.ndarray,
    node_counts: np.ndarray,
    root_codes: np.ndarray,
    totals: np.ndarray,
    packed_counts: np.ndarray,
) -> None:
    """Add each tree's node count to the row of `totals` for its root label.

    Indexing by the label does not vectorise, but shifting by it does. With few labels, the counts
    therefore accumulate in bit fields of `packed_counts`, which are flushed before they overflow.
    """
    field_bits = 62 // len(totals) if len(totals) <= _MAX_PACKED_ROOTS else 0
    capacity = field_mask = (1 << field_bits) - 1
    for entry in range(len(tree_indices)):
        # Unsigned indices avoid Numba's check for negative indices.
        tree, count = np.uint32(tree_indices[entry]), np.int64(node_counts[entry])
        if count > capacity:
            for lane in range(_BATCH_SIZE):
                totals[np.uint32(root_codes[tree, lane]), lane] += count
        else:
            capacity -= int(count)
            for lane in range(len(packed_counts)):
                packed_counts[lane] += count << root_codes[tree, lane] * field_bits
        if capacity < field_mask and (capacity < field_mask // 8 or entry == len(tree_indices) - 1):
            for root in range(len(totals)):
                for lane in range(len(packed_counts)):
                    totals[root, lane] += packed_counts[lane] >> root * field_bits & field_mask
            packed_counts[:], capacity = 0, field_mask
