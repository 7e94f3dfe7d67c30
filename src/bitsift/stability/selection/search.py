"""Cached fits and resamples of one clusterer over a range of k."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, partial

import numpy as np

from bitsift.resampling import draw_subsample, parallel_map, spawn_seeds
from bitsift.stability.clusterers.problem import Problem
from bitsift.stability.geometry.separation import Separation, measure_separation
from bitsift.stability.metrics.run_scores import (
    RunScores,
    compute_cluster_recovery,
    compute_pairwise_ari,
    summarise_runs,
)
from bitsift.stability.selection.settings import DEFAULT_SETTINGS, StableBitsSettings
from bitsift.stability.validation.indices import internal_indices
from bitsift.stability.validation.resample_fits import (
    FitTask,
    SplitScores,
    fit_subsample,
    score_split_halves,
)

#: Without `max_k`, the initial and the largest upper end of the range.
_INITIAL_UPPER_K, _MAX_AUTOMATIC_K = 10, 100
#: The largest valid value of `max_k`.
MAX_K_LIMIT = 500
#: Internal indices take quadratic time, so they are computed on a subsample of this size.
_MAX_INDEX_ROWS = 1000
#: On fewer rows than this, thread overhead exceeds the time of a built-in fit.
_MIN_THREADED_ROWS = 2000
_EMPTY_SCORES = summarise_runs([])


class _SeedStream(IntEnum):
    """The independent sequences of seeds that a search derives from its own seed."""

    FIT = 0
    RESTART = 1
    SUBSAMPLE = 2
    SPLIT = 3


@dataclass
class Trial:
    """The fit of all rows at one k, and the resamples computed for it so far.

    Attributes
    ----------
    k
        The requested number of clusters. `labels` may have fewer.
    labels, separation
        The clustering of all rows, and its separation statistics.
    settings
        The thresholds by which the trial is accepted and scored.
    subsample_labels
        The clustering of each subsample, with -1 for the rows outside it.
    splits
        The scores of each split into halves.
    indices
        The internal validity indices by name, or empty if they have not been computed.
    splits_component
        Whether the clustering divides a connected component of a valid non-convex clustering.
    min_jaccard, mean_jaccard
        The Jaccard index in each subsample: of the cluster with the lowest mean index, and the
        size-weighted mean over the clusters.
    """

    k: int
    labels: np.ndarray
    separation: Separation
    settings: StableBitsSettings
    subsample_labels: list[np.ndarray] = field(default_factory=list)
    splits: list[SplitScores] = field(default_factory=list)
    indices: dict[str, float] = field(default_factory=dict)
    splits_component: bool = False
    min_jaccard: RunScores = _EMPTY_SCORES
    mean_jaccard: RunScores = _EMPTY_SCORES

    def add_subsamples(self, subsample_labels: list[np.ndarray]) -> None:
        """Append subsample clusterings, and recompute the Jaccard scores over all of them."""
        self.subsample_labels += subsample_labels
        recovery = compute_cluster_recovery(self.labels, self.subsample_labels)
        sizes, is_present = np.bincount(self.labels), ~np.isnan(recovery.scores)
        self.min_jaccard = summarise_runs(recovery.scores[:, np.nanargmin(recovery.mean)])
        self.mean_jaccard = summarise_runs(
            np.where(is_present, recovery.scores, 0) @ sizes / (is_present @ sizes)
        )

    def compute_agreement(self) -> RunScores:
        """Compute each subsample's mean adjusted Rand index with the other subsamples."""
        return compute_pairwise_ari(self.subsample_labels)

    def summarise_prediction_strength(self) -> RunScores:
        """Summarise the prediction strength over the splits into halves."""
        return summarise_runs([split.prediction_strength for split in self.splits])

    def summarise_instability(self) -> RunScores:
        """Summarise Lange's normalised instability over the splits into halves."""
        return summarise_runs([split.instability for split in self.splits])


@dataclass
class Search:
    """The trials of one problem. Each method computes only what is not yet cached.

    Attributes
    ----------
    problem
        The clusterer and its rows.
    max_k, resamples, n_jobs
        As in `choose_k`.
    seed
        The seed from which all fits derive theirs.
    settings
        The constants of the default criterion.
    upper_k
        The inclusive upper end of the range. Trials above it are only probes.
    trials
        The trial of each k that has been fitted.
    """

    problem: Problem
    max_k: int | None
    resamples: int
    seed: int
    n_jobs: int | None
    settings: StableBitsSettings = DEFAULT_SETTINGS
    upper_k: int = 1
    trials: dict[int, Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        is_fast = self.problem.clusterer.is_built_in and len(self.problem) < _MIN_THREADED_ROWS
        if self.n_jobs and is_fast:
            self.n_jobs = 1

    @cached_property
    def distinct_row_count(self) -> int:
        """The number of distinct rows, counted on a projection that is injective on lattices."""
        points = self.problem.geometry.points
        return len(np.unique((points * np.cos(np.arange(points.shape[1]))).sum(axis=1)))

    @cached_property
    def k_limit(self) -> int:
        """The largest k that may be fitted, which is less than half the number of rows."""
        row_count = len(self.problem)
        requested = self.max_k or min(_MAX_AUTOMATIC_K, max(3, row_count // 5))
        return min(requested, row_count // 2 - 1, self.distinct_row_count)

    def get_trials_in_range(self) -> list[Trial]:
        """Return the trials from 2 to `upper_k`, in ascending order of k."""
        return [self.trials[k] for k in sorted(self.trials) if k <= self.upper_k]

    def get_initial_range(self) -> range:
        """Return the values of k that every criterion fits."""
        return range(2, min(self.max_k or _INITIAL_UPPER_K, self.k_limit) + 1)

    def get_range_beyond(self, k: int) -> range | None:
        """Return the next values above the range if `k` is at or near its upper end."""
        if k + max(2, k // 8) <= self.upper_k:
            return None
        return range(self.upper_k + 1, min(k + max(4, k // 4), self.k_limit) + 1)

    def get_neighbourhood(self, k: int) -> range | None:
        """Return the values on both sides of `k`, or None if all are fitted and in the range."""
        radius = max(2, k // 10)
        ks = range(max(2, k - radius), min(k + radius, self.k_limit) + 1)
        return None if all(each in self.trials and each <= self.upper_k for each in ks) else ks

    def extend_range(self, ks: range) -> None:
        """Fit `ks`, and raise `upper_k` to include them."""
        self.upper_k = max([self.upper_k, *ks])
        self.fit_trials(ks)

    def fit_trials(self, ks: Iterable[int]) -> None:
        """Cluster all rows at each of `ks` that has no trial."""
        (seed,) = self._spawn_seeds(_SeedStream.FIT, 1)
        tasks = [(k, seed) for k in ks if k not in self.trials]
        self.trials |= {trial.k: trial for trial in self._run_fits(tasks)}

    def restart_trials(self, trials: list[Trial], restart_count: int) -> None:
        """Refit `trials` from other seeds, and keep the clustering that saves the most bits."""
        seeds = self._spawn_seeds(_SeedStream.RESTART, restart_count)
        tasks = [(trial.k, seed) for trial in trials for seed in seeds]
        for restart in self._run_fits(tasks):
            if restart.separation.bits > self.trials[restart.k].separation.bits:
                self.trials[restart.k] = restart

    def ensure_subsamples(self, trials: list[Trial], count: int) -> None:
        """Fit subsamples until each trial has `count`, capped at `resamples`."""
        seeds = self._spawn_seeds(_SeedStream.SUBSAMPLE, min(count, self.resamples))
        tasks = [
            (trial.k, seed) for trial in trials for seed in seeds[len(trial.subsample_labels) :]
        ]
        labels = iter(self._run_tasks(fit_subsample, tasks))
        for trial in trials:
            if missing_seeds := seeds[len(trial.subsample_labels) :]:
                trial.add_subsamples([next(labels) for _ in missing_seeds])

    def ensure_splits(self, trials: list[Trial], count: int) -> None:
        """Score splits into halves until each trial has `count`, capped at `resamples`."""
        seeds = self._spawn_seeds(_SeedStream.SPLIT, min(count, self.resamples))
        tasks = [(trial.k, seed) for trial in trials for seed in seeds[len(trial.splits) :]]
        for (k, _), scores in zip(tasks, self._run_tasks(score_split_halves, tasks), strict=True):
            self.trials[k].splits.append(scores)

    def ensure_indices(self, trials: list[Trial]) -> None:
        """Compute the internal indices of each trial that lacks them."""
        trials = [trial for trial in trials if not trial.indices]
        outputs = self._run_tasks(_compute_indices, [trial.labels for trial in trials], "Scoring")
        for trial, indices in zip(trials, outputs, strict=True):
            trial.indices = indices

    def _spawn_seeds(self, stream: _SeedStream, count: int) -> list[int]:
        """Return seeds that are the same for every k, so that scores differ only through k."""
        return spawn_seeds(spawn_seeds(self.seed, stream + 1)[stream], count)

    def _run_fits(self, tasks: list[FitTask]) -> list[Trial]:
        return self._run_tasks(partial(_fit_trial, self.settings), tasks, "Clustering")

    def _run_tasks[Task, Output](
        self,
        run_task: Callable[[Problem, Task], Output],
        tasks: Sequence[Task],
        label: str = "Resampling",
    ) -> list[Output]:
        if not tasks:
            return []
        return parallel_map(
            run_task, tasks, shared=(self.problem,), n_jobs=self.n_jobs, label=label
        )


def _fit_trial(settings: StableBitsSettings, problem: Problem, task: FitTask) -> Trial:
    k, seed = task
    labels = problem.fit(k, seed)
    allow_nonconvex = not problem.clusterer.is_built_in
    separation = measure_separation(
        problem.geometry, labels, settings.separation, allow_nonconvex=allow_nonconvex
    )
    return Trial(k, labels, separation, settings)


def _compute_indices(problem: Problem, labels: np.ndarray) -> dict[str, float]:
    row_indices = draw_subsample(len(labels), min(1, _MAX_INDEX_ROWS / len(labels)), seed=0)
    if not 1 < len(np.unique(labels[row_indices])) < len(row_indices):
        return dict.fromkeys(("silhouette", "calinski_harabasz", "davies_bouldin", "dunn"), np.nan)
    clusterer = problem.clusterer
    has_dense_features = isinstance(problem.data, np.ndarray) and not (
        clusterer.pairwise_kind or clusterer.transform
    )
    points = problem.data if has_dense_features else problem.geometry.points
    return internal_indices(points[row_indices], labels[row_indices])
