"""Parallel tasks that each fit a clusterer to one resample of the rows."""

from typing import NamedTuple

import numpy as np

from bitsift.resampling import draw_subsample
from bitsift.stability.clusterers.problem import Problem
from bitsift.stability.geometry.moments import transfer_labels
from bitsift.stability.metrics.agreement import cluster_prediction_strength, matched_accuracy

SUBSAMPLE_FRACTION = 0.8
#: The number of pairs of random labellings that estimate the baseline of Lange's instability.
_BASELINE_DRAW_COUNT = 5
#: The number of clusters and a seed.
type FitTask = tuple[int, int]


class SplitScores(NamedTuple):
    """The scores of one split into halves, each averaged over the two directions.

    Attributes
    ----------
    prediction_strength
        The minimum over the clusters of the fraction of their pairs that the prediction keeps
        together.
    instability
        Lange's instability: the error rate of the prediction, relative to that of random labels.
    """

    prediction_strength: float
    instability: float


def fit_subsample(problem: Problem, task: FitTask) -> np.ndarray:
    """Cluster a subsample of `SUBSAMPLE_FRACTION` of the rows. The other rows get the label -1.

    Parameters
    ----------
    problem
        The data and the clusterer.
    task
        The number of clusters and the seed.

    Returns
    -------
    numpy.ndarray
        The label of every row.
    """
    k, seed = task
    return _fit_rows(problem, k, seed, draw_subsample(len(problem), SUBSAMPLE_FRACTION, seed))


def fit_bootstrap(problem: Problem, task: FitTask) -> np.ndarray:
    """Cluster the distinct rows of a bootstrap sample. The other rows get the label -1."""
    (k, seed), row_count = task, len(problem)
    row_indices = np.unique(np.random.default_rng(seed).integers(row_count, size=row_count))
    return _fit_rows(problem, min(k, len(row_indices)), seed, row_indices)


def _fit_rows(problem: Problem, k: int, seed: int, row_indices: np.ndarray) -> np.ndarray:
    labels = np.full(len(problem), -1, np.int16)
    labels[row_indices] = problem.fit(k, seed, row_indices)
    return labels


def score_split_halves(problem: Problem, task: FitTask) -> SplitScores:
    """Cluster two random halves of the rows, and predict the labels of each from the other.

    Parameters
    ----------
    problem
        The data and the clusterer.
    task
        The number of clusters and the seed.

    Returns
    -------
    SplitScores
        The prediction strength and the instability.
    """
    k, seed = task
    rng = np.random.default_rng(seed)
    halves = [np.sort(half) for half in np.array_split(rng.permutation(len(problem)), 2)]
    labels = [problem.fit(k, seed, half) for half in halves]
    points = [problem.geometry.points[half] for half in halves]
    strengths, error_rates = [], []
    for train, test in ((0, 1), (1, 0)):
        predicted = transfer_labels(points[train], labels[train], points[test])
        strengths.append(cluster_prediction_strength(labels[test], predicted).min())
        error_rates.append(1 - matched_accuracy(labels[test], predicted))
    random_labels = rng.integers(k, size=(_BASELINE_DRAW_COUNT, 2, len(halves[0])))
    baseline_error = np.mean([1 - matched_accuracy(*pair) for pair in random_labels])
    instability = float(np.mean(error_rates) / baseline_error) if baseline_error else 0.0
    return SplitScores(float(np.mean(strengths)), instability)
