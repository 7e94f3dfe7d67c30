"""Nested levels of clusters: the selection of their sizes, fitting, and top-down assignment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.bottleneck.partition import (
    Partition,
    find_nearest_clusters,
    sum_by_cluster,
)
from bitsift.documents.core.count_matrix import build_indicator_matrix, to_count_matrix
from bitsift.documents.encoders.sources import normalize_embeddings

_MAX_LEVELS = 4
#: The finest level has this many themes, or 2.5 per root theme, if they have enough documents.
_FINE_LEVEL_SIZE, _MIN_MEAN_THEME_SIZE, _MAX_THEMES = 50, 16, 600
_MIN_SPLIT_SIZE = 6
_THEME_TEMPERATURE = 0.3
#: A number of clusters whose log merit is within this of the best is a candidate level.
_RUNNER_UP_MARGIN = 0.25


def choose_level_sizes(k: int, document_count: int, curve: pl.DataFrame | None) -> list[int]:
    """Select the number of themes at each level.

    Parameters
    ----------
    k
        The number of themes at the root level, which is fitted first.
    document_count
        The number of distinct documents.
    curve
        The output of `evaluate_ks`, or None if `k` was given.

    Returns
    -------
    list of int
        Up to four sizes in ascending order, including `k`: a fine level, the best coarse one, the
        runner-up to `k`, and an intermediate level below the fine one, in order of priority.
    """
    fine = min(max(_FINE_LEVEL_SIZE, 5 * k // 2), document_count // _MIN_MEAN_THEME_SIZE)
    fine = min(fine, _MAX_THEMES)
    coarse = [round(np.sqrt(k))]
    runners_up: list[int] = []
    if curve is not None:
        ranked = curve.sort("merit", descending=True)
        coarse = ranked.filter(pl.col("k").is_between(np.sqrt(k) - 1, k / 2.5))["k"].to_list()
        is_close = pl.col("merit") >= pl.col("merit").max() - _RUNNER_UP_MARGIN
        # At a large k, a nearby number of themes gives a redundant level.
        is_different = (pl.col("k") - k).abs() >= (1 if k <= 12 else k / 3)
        runners_up = ranked.filter(is_close, is_different)["k"].to_list()
    sizes = [k, *[fine][: fine >= 1.5 * k], *coarse[: k >= 8], *runners_up[:1]]
    below_fine = max(size for size in sizes if size != fine or size == k)
    if fine >= 6 * below_fine:
        sizes.append(round(np.sqrt(fine * below_fine)))
    if len(sizes) == 1 and k >= 3:
        sizes.append(max(2, round(np.sqrt(k))))
    return sorted(list(dict.fromkeys(sizes))[:_MAX_LEVELS])


@dataclass(frozen=True)
class ThemeTree:
    """The nesting of the levels.

    Attributes
    ----------
    ancestors
        For each level, coarse to fine, the theme that contains each leaf. Leaves are the themes of
        the finest level.
    root_level
        The level at which assignment is unconstrained. Finer levels split its themes, and
        coarser levels merge them.
    entropy_weight
        See `Partition`.
    """

    ancestors: np.ndarray
    root_level: int
    entropy_weight: float

    @classmethod
    def from_labels(
        cls, labels: Sequence[np.ndarray], root_level: int, entropy_weight: float
    ) -> Self:
        """Build the tree from the nested `labels` of each level, which contain no -1."""
        ancestors = np.zeros((len(labels), labels[-1].max() + 1), np.int32)
        ancestors[:, labels[-1]] = labels
        return cls(ancestors, root_level, entropy_weight)

    @classmethod
    def from_arrays(cls, ancestors: np.ndarray, root_level: int, entropy_weight: float) -> Self:
        """Validate and restore a saved tree."""
        ancestors = ancestors.astype(np.int32)
        is_valid = (
            ancestors.ndim == 2
            and int(root_level) in range(len(ancestors))
            and 0 <= entropy_weight < 1
            and np.array_equal(ancestors[-1], np.arange(ancestors.shape[1]))
            and all(row.min() == 0 and len(set(row)) == row.max() + 1 for row in ancestors)
            and all(len(set(zip(a, b, strict=True))) == b.max() + 1 for a, b in pairwise(ancestors))
        )
        if not is_valid:
            raise ValueError("expected nested levels of themes, one of which is the root level")
        return cls(ancestors, int(root_level), float(entropy_weight))

    def sum_leaves(self, leaf_masses: np.ndarray, level: int) -> np.ndarray:
        """Sum the rows of `leaf_masses` for each theme of `level`."""
        themes = self.ancestors[level]
        sums: np.ndarray = build_indicator_matrix(themes, themes.max() + 1).T @ leaf_masses
        return sums

    def get_labels(self, leaves: np.ndarray) -> np.ndarray:
        """Return the levels-by-documents labels of documents in `leaves`, keeping -1."""
        return np.pad(self.ancestors, ((0, 0), (0, 1)), constant_values=-1)[:, leaves]

    def assign_rows(
        self, rows: sparse.csr_array, leaf_masses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Assign rows to a root theme, and then to the nearest child at each finer level.

        Parameters
        ----------
        rows
            Documents-by-features masses.
        leaf_masses
            Leaves-by-features masses.

        Returns
        -------
        leaves : ndarray
            The leaf of each row, or -1 for an empty row.
        margins : ndarray of shape (n_levels, n_rows)
            The minimum margin along the path from the root level to each level, in bits. Coarser
            levels have the margin of the root level.
        """
        root_masses = self.sum_leaves(leaf_masses, self.root_level)
        labels, margin = find_nearest_clusters(
            rows, root_masses, entropy_weight=self.entropy_weight
        )
        margins = [margin] * (self.root_level + 1)
        for level in range(self.root_level + 1, len(self.ancestors)):
            parents = np.zeros(self.ancestors[level].max() + 1, np.int64)
            parents[self.ancestors[level]] = self.ancestors[level - 1]
            order = np.argsort(parents, kind="stable")
            ranks, margin = find_nearest_clusters(
                rows,
                self.sum_leaves(leaf_masses, level)[order],
                entropy_weight=self.entropy_weight,
                label_ranges=_get_label_ranges(np.bincount(parents), labels),
            )
            labels = np.append(order, -1)[ranks]
            margins.append(np.minimum(margins[-1], margin))
        return labels, np.array(margins)


def fit_levels(
    root: Partition,
    level_sizes: Sequence[int],
    seed: int,
    *,
    embeddings: np.ndarray | None,
    exact: bool,
) -> list[np.ndarray]:
    """Derive nested levels from the root partition.

    Parameters
    ----------
    root
        The partition of the root level.
    level_sizes
        The number of themes at each level, ascending. One of them is ``root.k``. A finer level has
        fewer themes than requested if its parents have too few rows.
    seed
        The random seed.
    embeddings
        The centred unit-length embedding of each row, if there are any.
    exact
        Whether to run the finer levels to convergence.

    Returns
    -------
    list of ndarray
        The labels of the rows at each level.
    """
    levels = [root.labels]
    for size in (size for size in level_sizes if size > root.k):
        partition = _split_clusters(root.rows, levels[-1], size, root.entropy_weight, seed)
        levels.append((partition.converge() if exact else partition).labels)
    for size in (size for size in reversed(level_sizes) if size < root.k):
        masses = sum_by_cluster(root.rows, levels[0], int(levels[0].max()) + 1)
        if embeddings is not None:
            masses = _append_similarities(masses, embeddings, levels[0])
        tree = agglomerate(masses, n_clusters=size, entropy_weight=root.entropy_weight)
        theme_rows = to_count_matrix(masses.astype(np.float32))
        parents = Partition(theme_rows, tree.cut(size), root.entropy_weight).converge().labels
        levels.insert(0, parents[levels[0]])
    return levels


def _append_similarities(
    masses: np.ndarray, embeddings: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Give each theme as much mass again, distributed over the themes by their similarity to it.

    Related themes may share no word and no neighbour, and would then be merged by size alone.
    """
    centroids = normalize_embeddings(build_indicator_matrix(labels, len(masses)).T @ embeddings)
    weights = np.exp(centroids @ centroids.T / _THEME_TEMPERATURE)
    scales = masses.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    return np.hstack([masses, weights * scales])


def _get_label_ranges(child_counts: np.ndarray, parent_labels: np.ndarray) -> np.ndarray:
    """Return each row's range of labels, if the children of a parent are numbered consecutively."""
    stops = np.cumsum(child_counts, dtype=np.int64)
    ranges: np.ndarray = np.column_stack([stops - child_counts, stops])[parent_labels]
    return ranges


def _split_clusters(
    rows: sparse.csr_array, parents: np.ndarray, k: int, entropy_weight: float, seed: int
) -> Partition:
    """Over-partition each cluster, and merge siblings until at most `k` clusters remain."""
    sizes = np.bincount(parents)
    child_counts = np.minimum(np.ceil(1.5 * k * sizes / len(parents)), sizes // _MIN_SPLIT_SIZE)
    child_counts = child_counts.clip(1).astype(np.int64)
    ranges = _get_label_ranges(child_counts, parents)
    # The first rows of each parent in a random order initialize its children.
    order = np.random.default_rng(seed).permutation(len(parents))
    by_parent = order[np.argsort(parents[order], kind="stable")]
    ranks = np.empty(len(parents), np.int64)
    ranks[by_parent] = np.arange(len(parents)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    labels = np.where(ranks < child_counts[parents], ranges[:, 0] + ranks, -1)
    partition = Partition(rows, labels, 0.0, ranges)
    partition.reassign_rows(order[labels[order] < 0])
    merged, child_counts = _merge_siblings(partition.refine(3, tolerance=0.05), child_counts, k)
    ranges = _get_label_ranges(child_counts, parents)
    return Partition(rows, merged[partition.labels], entropy_weight, ranges).refine(
        3, tolerance=0.02
    )


def _merge_siblings(
    partition: Partition, child_counts: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Merge siblings by ascending loss to `k` clusters. Return the labels and child counts."""
    blocks = [partition.masses[a:b].clip(0) for a, b in pairwise([0, *np.cumsum(child_counts)])]
    trees = [agglomerate(block) for block in blocks]
    # A parent's merges must be applied in order, so their costs are made non-decreasing.
    costs = [
        np.maximum.accumulate(tree.losses) * block.sum()
        for tree, block in zip(trees, blocks, strict=True)
    ]
    merge_parents = np.repeat(np.arange(len(trees)), child_counts - 1)
    cheapest = np.argsort(np.concatenate(costs), kind="stable")[: max(0, partition.k - k)]
    remaining = child_counts - np.bincount(merge_parents[cheapest], minlength=len(trees))
    offsets = np.cumsum(remaining) - remaining
    cuts = zip(trees, remaining, offsets, strict=True)
    return np.concatenate([tree.cut(count) + offset for tree, count, offset in cuts]), remaining
