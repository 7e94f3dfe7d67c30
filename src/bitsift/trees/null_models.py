"""The null models: their expected contingency tables, and resampling of the tables."""

import numpy as np
import polars as pl
from scipy import sparse
lazy from scipy.stats import random_table

from bitsift.data.errors import Argument, InputError
from bitsift.resampling import Seed, parallel_map
from bitsift.trees.counts import LevelCounts
from bitsift.trees.permutation_test import Batch, build_seeded_batches, compute_xlog2x

#: The name of each null model, and the description of one resample that the report shows.
NULL_MODELS = frozendict(
    {
        "tree-shuffle": "root labels are shuffled among whole trees",
        "node-shuffle": "root labels are shuffled among the nodes of each level",
        "uniform": "node labels are drawn again, all equally likely",
        "independent-bootstrap": "node labels are drawn again from their level's shares",
        "pooled-bootstrap": "node labels are drawn again from all the nodes under their root label",
        "within-level": "the rows of each level's root-by-node table are permuted",
    }
)
#: Every null model except the tree shuffle resamples dense root-by-node tables.
MAX_TABLE_CELLS = 1_000_000


def compute_null_probabilities(
    counts: LevelCounts, joint_counts: pl.DataFrame, null: str, first_group: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Q(root), Q(label) and Q(root, label) under `null` for each row of `joint_counts`.

    `first_group` is the index of the first group that does not consist of the roots.
    """
    nodes, n_labels = pl.col("nodes"), len(counts.label_names)
    group, root, label = (joint_counts[name].to_numpy() for name in ("group", "root", "label"))
    q_root, q_label = (
        joint_counts.select(nodes.sum().over("group", name) / nodes.sum().over("group"))
        .to_series()
        .to_numpy()
        for name in ("root", "label")
    )
    if null == "pooled-bootstrap":
        label_given_root = _compute_pooled_conditionals(joint_counts, n_labels, first_group)
        p = joint_counts.select(nodes / nodes.sum().over("group")).to_series().to_numpy()
        p_root = sparse.csr_array((p, (group, root)), shape=(len(counts.groups), n_labels))
        q_label = (p_root @ label_given_root)[group, label]
        return q_root, q_label, q_root * label_given_root[root, label]
    if null == "uniform":
        q_label = np.full(len(joint_counts), 1 / n_labels)
    elif null == "within-level":
        q_root = np.full(len(joint_counts), 1 / len(np.unique(counts.root_labels)))
    elif null == "tree-shuffle":
        q_root = np.bincount(counts.root_labels)[root] / len(counts.root_labels)
    return q_root, q_label, q_root * q_label


def _compute_pooled_conditionals(
    joint_counts: pl.DataFrame, n_labels: int, first_group: int
) -> sparse.csr_array:
    """Return P(label | root), pooled over all nodes except the roots."""
    rows = joint_counts.filter(pl.col("group") >= first_group)
    probabilities = rows.select(pl.col("nodes") / pl.col("nodes").sum().over("root")).to_series()
    entries = probabilities.to_numpy(), (rows["root"].to_numpy(), rows["label"].to_numpy())
    return sparse.csr_array(entries, shape=(n_labels, n_labels))


def check_table_size(counts: LevelCounts, null: str) -> None:
    """Raise `InputError` if `null` would resample more than `MAX_TABLE_CELLS` cells."""
    n_cells = len(counts.groups) * len(np.unique(counts.root_labels)) * len(counts.label_names)
    if null != "tree-shuffle" and n_cells > MAX_TABLE_CELLS:
        raise InputError(
            t"{Argument('null', null)} resamples every cell of the root-by-node tables. These "
            t"trees have {n_cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}. Use "
            t"{Argument('null', 'tree-shuffle')}."
        )


def resample_tables(
    counts: LevelCounts,
    joint_counts: pl.DataFrame,
    null: str,
    first_group: int,
    n_resamples: int,
    seed: Seed,
    n_jobs: int | None,
) -> np.ndarray:
    """Resample each group's table under `null`, and return the same sums as `shuffle_trees`."""
    distinct_roots, n_labels = np.unique(counts.root_labels), len(counts.label_names)
    tables = np.zeros((len(counts.groups), len(distinct_roots), n_labels), np.int64)
    groups, labels = joint_counts["group"].to_numpy(), joint_counts["label"].to_numpy()
    rows = np.searchsorted(distinct_roots, joint_counts["root"])
    tables[groups, rows, labels] = joint_counts["nodes"]
    weights: np.ndarray = np.ones((1, 1, n_labels))
    if null == "independent-bootstrap":
        weights = tables.sum(axis=1, keepdims=True)
    elif null == "pooled-bootstrap":
        label_given_root = _compute_pooled_conditionals(joint_counts, n_labels, first_group)
        weights = label_given_root[distinct_roots].toarray()[None]
    label_probabilities = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
    batch_sums = parallel_map(
        _resample_batch,
        build_seeded_batches(n_resamples, seed),
        shared=(null, tables, label_probabilities),
        n_jobs=n_jobs,
        label="Resampling",
    )
    return np.concatenate(batch_sums, axis=1)


def _resample_batch(
    null: str, tables: np.ndarray, label_probabilities: np.ndarray, batch: Batch
) -> np.ndarray:
    n_resamples, seed = batch
    rng = np.random.default_rng(seed)
    if null == "node-shuffle":
        sums_by_group = [_resample_with_fixed_margins(table, n_resamples, rng) for table in tables]
        return np.stack(sums_by_group, axis=2)
    xlogx_sums = np.empty((3, n_resamples, len(tables)))
    for index in range(n_resamples):
        if null == "within-level":
            permutations = rng.random(tables.shape[:2]).argsort(axis=1)
            resampled = np.take_along_axis(tables, permutations[:, :, None], axis=1)
        else:
            resampled = rng.multinomial(tables.sum(axis=2), label_probabilities)
        cells = resampled.reshape(len(resampled), -1)
        xlogx_sums[:, index] = [
            compute_xlog2x(counts).sum(axis=1)
            for counts in (cells, resampled.sum(axis=2), resampled.sum(axis=1))
        ]
    return xlogx_sums


def _resample_with_fixed_margins(
    table: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample tables with the margins of `table`, which is equivalent to permuting its nodes.

    Returns the sums of x log2 x over the cells and the two margins, of shape (3, `n_resamples`).
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    margins = table.sum(axis=1), table.sum(axis=0)
    observed_sums = [compute_xlog2x(counts).sum() for counts in (table, *margins)]
    xlogx_sums = np.tile(np.array(observed_sums)[:, None], n_resamples)
    # The margins determine a table with one row or column, for which Patefield's algorithm in
    # SciPy 1.18 returns negative counts.
    if min(table.shape) > 1:
        chunk_size = MAX_TABLE_CELLS // table.size
        for start in range(0, n_resamples, chunk_size):
            size = min(chunk_size, n_resamples - start)
            samples = random_table.rvs(*margins, size=size, random_state=rng)
            xlogx_sums[0, start : start + size] = compute_xlog2x(samples).sum(axis=(1, 2))
    return xlogx_sums
