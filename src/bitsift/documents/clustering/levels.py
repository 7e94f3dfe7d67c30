"""The tables that describe the levels of themes, under the user's names and merges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bitsift.documents.clustering.breakdown import Breakdown, compute_breakdown
from bitsift.documents.clustering.fit_state import FitState, FittedLevel
from bitsift.documents.clustering.keywords import name_clusters
from bitsift.documents.clustering.model import ClusterModel
from bitsift.resampling import Seed
from bitsift.stability.metrics.agreement import cluster_jaccard, contingency


@dataclass(frozen=True, eq=False)
class ThemeLevel:
    """One level of the hierarchy. The attribute names are keys of result.json.

    Attributes
    ----------
    k
        The number of themes.
    labels
        The theme of each document, or -1.
    clusters
        For each `cluster`: its `name`, its `parent` at the previous level, its `size`, its
        `stability` and its `top_words`.
    breakdown
        The cross-tabulation with the `by` column, if one was given.
    """

    k: int
    labels: np.ndarray
    clusters: pl.DataFrame
    breakdown: Breakdown | None


@dataclass(frozen=True)
class _Level:
    """A level after merging."""

    labels: np.ndarray
    names: Sequence[str]
    top_words: list[list[str]]
    stability: np.ndarray
    is_nested: bool

    def gather_names(self) -> pl.Series:
        return pl.Series([*self.names, None], dtype=pl.String).gather(self.labels)


@dataclass(frozen=True)
class LevelTables:
    """Builds the tables of all levels.

    Attributes
    ----------
    fit_state, model
        The fitted levels, and the names that define the merges at the selected level.
    fitted_top_words
        The top words of each fitted theme at each level.
    find_top_words
        Computes top words for other labels.
    """

    fit_state: FitState
    model: ClusterModel
    fitted_top_words: list[list[list[str]]]
    find_top_words: Callable[[np.ndarray], list[list[str]]]

    @cached_property
    def _levels(self) -> dict[int, _Level]:
        """The levels by their fitted index. Merges can make a coarser level redundant."""
        fitted_levels, selected = self.fit_state.levels, self.fit_state.selected_level
        labels = self.model.merge_labels(fitted_levels[selected].labels)
        levels = {selected: self._describe_level(selected, labels, self.model.names)}
        for index in range(selected + 1, len(fitted_levels)):
            level = fitted_levels[index]
            names = level.names or name_clusters(self.fitted_top_words[index])
            levels[index] = self._describe_level(index, level.labels, names)
        for index in reversed(range(selected)):
            # A merged theme moves as a whole to the parent that has most of its documents.
            parents = contingency(labels, fitted_levels[index].labels).argmax(axis=1)
            kept, parents = np.unique(parents, return_inverse=True)
            if 1 < len(kept) < len(parents):
                labels = np.append(parents, -1)[labels]
                names = [fitted_levels[index].names[parent] for parent in kept]
                levels[index] = self._describe_level(index, labels, names)
        return dict(sorted(levels.items()))

    def _describe_level(self, index: int, labels: np.ndarray, names: Sequence[str]) -> _Level:
        fitted, top_words = self.fit_state.levels[index], self.fitted_top_words[index]
        if not np.array_equal(labels, fitted.labels):
            top_words = self.find_top_words(labels)
        stability = _compute_stability(fitted, labels, self.fit_state.sample_indices)
        return _Level(labels, names, top_words, stability, fitted.is_nested)

    @property
    def selected(self) -> _Level:
        """The level that gives the labels."""
        return self._levels[self.fit_state.selected_level]

    @cached_property
    def _subclusters(self) -> _Level:
        if (index := self.fit_state.subcluster_level) is None:
            return _Level(
                np.full(len(self.selected.labels), -1, np.int32), [], [], np.empty(0), False
            )
        return self._levels[index]

    @property
    def subcluster_labels(self) -> np.ndarray:
        """The labels of the finest level if it is finer than the selected one, or else -1."""
        return self._subclusters.labels

    def build_hierarchy(self, groups: pl.Series | None, seed: Seed) -> list[ThemeLevel]:
        """Describe the nested levels, each with its breakdown by `groups`."""
        hierarchy: list[ThemeLevel] = []
        for level in (level for level in self._levels.values() if level.is_nested):
            labels, names = level.labels, list(level.names)
            parents = pl.Series([None] * len(names), dtype=pl.Int64)
            if hierarchy:
                parents = pl.Series(contingency(labels, hierarchy[-1].labels).argmax(axis=1))
            columns = {
                "cluster": np.arange(len(names)),
                "name": names,
                "parent": parents,
                "size": np.bincount(labels + 1)[1:],
                "stability": level.stability,
                "top_words": pl.Series(level.top_words, dtype=pl.List(pl.String)),
            }
            breakdown = None if groups is None else compute_breakdown(labels, groups, names, seed)
            hierarchy.append(ThemeLevel(len(names), labels, pl.DataFrame(columns), breakdown))
        return hierarchy

    def build_columns(self) -> dict[str, pl.Series]:
        """Return each document's subcluster, and its theme's name at the remaining levels."""
        columns = {
            "subcluster": pl.Series(self._subclusters.labels),
            "subcluster_name": self._subclusters.gather_names(),
        }
        nested = (level for level in self._levels.values() if level.is_nested)
        for index, level in enumerate(nested):
            if level is not self.selected and level is not self._subclusters:
                columns[f"level_{index}_name"] = level.gather_names()
        return columns

    @cached_property
    def subcluster_table(self) -> pl.DataFrame:
        """The themes of `subcluster_labels`, each with the cluster that contains it."""
        level = self._subclusters
        if not level.names:
            return pl.DataFrame(
                schema={"subcluster": pl.Int64, "name": pl.String, "cluster": pl.Int64}
            )
        counts = contingency(level.labels, self.selected.labels)
        columns = {
            "subcluster": np.arange(len(counts)),
            "name": level.names,
            "size": counts.sum(axis=1),
            "cluster": counts.argmax(axis=1),
            "share_in_cluster": counts.max(axis=1) / counts.sum(axis=1),
            "stability": level.stability,
            "top_words": level.top_words,
        }
        return pl.DataFrame(columns)

    def build_overlap_table(self) -> pl.DataFrame:
        """Cross-tabulate the clusters with the themes of the levels other than the subclusters."""
        frames = [pl.DataFrame(schema={"k": pl.Int64})]
        for level in self._levels.values():
            if level is self.selected or level is self._subclusters:
                continue
            counts = contingency(level.labels, self.selected.labels)
            level_cluster, cluster = np.nonzero(counts)
            columns = {
                "k": np.full(len(level_cluster), len(counts)),
                "level_cluster": level_cluster,
                "level_name": pl.Series(level.names).gather(level_cluster),
                "cluster": cluster,
                "share_of_cluster": (counts / counts.sum(axis=0).clip(1))[level_cluster, cluster],
            }
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames, how="diagonal_relaxed")


def _compute_stability(
    fitted: FittedLevel, labels: np.ndarray, sample_indices: np.ndarray
) -> np.ndarray:
    """Return the mean Jaccard index of each theme of `labels` with its best match in the refits."""
    reference, k = labels[sample_indices], int(labels.max()) + 1
    is_merged = np.count_nonzero(contingency(labels, fitted.labels), axis=1) > 1
    scores = []
    for run in fitted.resample_labels:
        # A merged theme is matched with the union of the clusters whose plurality it has.
        parents = contingency(run, reference).argmax(axis=1)
        mapping = np.where(is_merged[parents], parents, k + np.arange(len(parents)))
        scores.append(cluster_jaccard(reference, np.append(mapping, -1)[run]))
    stability = np.full(k, np.nan)
    if scores:
        stability[: len(scores[0])] = np.mean(scores, axis=0)
    return stability


def build_hierarchy_tables(hierarchy: list[ThemeLevel]) -> dict[str, pl.DataFrame]:
    """Stack the themes of all levels, and their breakdowns, for the output directory.

    Parameters
    ----------
    hierarchy
        The levels, coarse to fine.

    Returns
    -------
    dict
        The tables by file stem. Their column `level` is an index into `hierarchy`.
    """

    def stack_tables(tables: list[pl.DataFrame]) -> pl.DataFrame:
        numbered = (
            table.select(pl.lit(i).alias("level"), pl.all()) for i, table in enumerate(tables)
        )
        return pl.concat(numbered, how="vertical_relaxed")

    stacked = {"hierarchy": stack_tables([level.clusters for level in hierarchy])}
    if breakdowns := [level.breakdown.shares for level in hierarchy if level.breakdown]:
        stacked["hierarchy_breakdown"] = stack_tables(breakdowns)
    return stacked
