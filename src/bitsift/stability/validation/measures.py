"""Published stability measures, each for a fixed number of clusters."""

from collections.abc import Callable
from typing import TypedDict, Unpack

import numpy as np

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.resampling import Seed, parallel_map, spawn_seeds
from bitsift.stability.clusterers.adapters import ClustererLike, coerce_clusterer
from bitsift.stability.clusterers.problem import DataLike, Problem, build_problem
from bitsift.stability.metrics.run_scores import (
    RunScores,
    compute_cluster_recovery,
    compute_pairwise_ari,
    summarise_runs,
)
from bitsift.stability.validation.resample_fits import (
    FitTask,
    fit_bootstrap,
    fit_subsample,
    score_split_halves,
)


class MeasureOptions(TypedDict, total=False):
    """The keyword arguments that every measure shares with `choose_k`."""

    parameter: str | None
    random_state: Seed
    n_jobs: int | None


def resampling_stability(
    estimator: ClustererLike,
    X: DataLike,
    k: int,
    *,
    resamples: int = 20,
    **options: Unpack[MeasureOptions],
) -> RunScores:
    """Compute the adjusted Rand index between clusterings of subsamples (Levine and Domany 2001).

    Parameters
    ----------
    estimator
        A clusterer, as in `choose_k`.
    X
        A dense, sparse or precomputed matrix.
    k
        The number of clusters, at most half the number of rows.
    resamples
        The number of 80% subsamples.
    **options
        `parameter`, `random_state` and `n_jobs`, as in `choose_k`.

    Returns
    -------
    RunScores
        Each subsample's mean index with the other subsamples.

    Examples
    --------
    >>> X = [[value + shift] for value in range(10) for shift in (0, 100)]
    >>> resampling_stability("kmeans", X, 2).mean
    1.0
    """
    _, subsample_labels = _run_resamples(fit_subsample, estimator, X, k, resamples, **options)
    return compute_pairwise_ari(subsample_labels)


def prediction_strength(
    estimator: ClustererLike,
    X: DataLike,
    k: int,
    *,
    resamples: int = 50,
    **options: Unpack[MeasureOptions],
) -> RunScores:
    """Compute the prediction strength (Tibshirani and Walther 2005).

    The authors choose the largest k that scores above 0.8.

    Parameters
    ----------
    estimator
        A clusterer, as in `choose_k`.
    X
        A dense, sparse or precomputed matrix.
    k
        The number of clusters, at most half the number of rows.
    resamples
        The number of random splits into halves.
    **options
        `parameter`, `random_state` and `n_jobs`, as in `choose_k`.

    Returns
    -------
    RunScores
        For each split, the minimum over the clusters of one half of the fraction of row pairs
        that the other half's clusters also co-cluster.
    """
    _, splits = _run_resamples(score_split_halves, estimator, X, k, resamples, **options)
    return summarise_runs([split.prediction_strength for split in splits])


def lange_instability(
    estimator: ClustererLike,
    X: DataLike,
    k: int,
    *,
    resamples: int = 20,
    **options: Unpack[MeasureOptions],
) -> RunScores:
    """Compute the normalised instability of Lange, Roth, Braun and Buhmann (2004).

    Parameters
    ----------
    estimator
        A clusterer, as in `choose_k`.
    X
        A dense, sparse or precomputed matrix.
    k
        The number of clusters, at most half the number of rows.
    resamples
        The number of random splits into halves.
    **options
        `parameter`, `random_state` and `n_jobs`, as in `choose_k`.

    Returns
    -------
    RunScores
        For each split, the error rate of one half's clusters on the other half, divided by the
        error rate of random labels. Lower is better.
    """
    _, splits = _run_resamples(score_split_halves, estimator, X, k, resamples, **options)
    return summarise_runs([split.instability for split in splits])


def cluster_stability(
    estimator: ClustererLike,
    X: DataLike,
    k: int,
    *,
    resamples: int = 100,
    **options: Unpack[MeasureOptions],
) -> tuple[np.ndarray, RunScores]:
    """Cluster `X`, and compute the bootstrap stability of each cluster (Hennig 2007).

    Parameters
    ----------
    estimator
        A clusterer, as in `choose_k`.
    X
        A dense, sparse or precomputed matrix.
    k
        The number of clusters, at most half the number of rows.
    resamples
        The number of bootstrap samples.
    **options
        `parameter`, `random_state` and `n_jobs`, as in `choose_k`.

    Returns
    -------
    labels : numpy.ndarray
        Each row's cluster.
    scores : RunScores
        Each cluster's maximum Jaccard index in each bootstrap sample. A cluster with a mean of at
        least 0.75 is stable, and one below 0.6 is unreliable.
    """
    problem, bootstrap_labels = _run_resamples(fit_bootstrap, estimator, X, k, resamples, **options)
    labels = problem.fit(k, spawn_seeds(options.get("random_state", 0), resamples + 1)[-1])
    return labels, compute_cluster_recovery(labels, bootstrap_labels)


def _run_resamples[Output](
    run_task: Callable[[Problem, FitTask], Output],
    estimator: ClustererLike,
    X: DataLike,
    k: int,
    resamples: int,
    *,
    parameter: str | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> tuple[Problem, list[Output]]:
    """Validate the arguments, and call `run_task` with `resamples` different seeds."""
    problem = build_problem(coerce_clusterer(estimator, parameter), X)
    if check_count("k", k) > len(problem) // 2:
        raise InputError(
            t"{Argument('k', k)} is too large for resamples of {len(problem)} rows. "
            t"It must be at most {len(problem) // 2}."
        )
    seeds = spawn_seeds(random_state, check_count("resamples", resamples, minimum=3))
    tasks = [(k, seed) for seed in seeds]
    outputs = parallel_map(run_task, tasks, shared=(problem,), n_jobs=n_jobs, label="Resampling")
    return problem, outputs
