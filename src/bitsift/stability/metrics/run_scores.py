"""Scores of resampled runs. A run labels a subset of the rows, and gives the other rows -1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bitsift.information.kernels import kernel
from bitsift.stability.metrics.agreement import compute_table_ari, compute_table_jaccard


@dataclass(frozen=True)
class RunScores:
    """The per-run values of a stability measure, with their mean and its standard error.

    Attributes
    ----------
    scores
        One score per run. A per-cluster or per-topic measure has one column per cluster or topic.
    mean, standard_error
        Statistics over the runs: scalars, or arrays with one value per cluster or topic.
    """

    scores: np.ndarray
    mean: float | np.ndarray
    standard_error: float | np.ndarray


def summarise_runs(scores: ArrayLike, *, pairwise: bool = False) -> RunScores:
    """Compute the mean and its standard error over runs (axis 0), ignoring NaN.

    Parameters
    ----------
    scores
        One score, or one row of scores, per run.
    pairwise
        Whether each score is a run's mean over its pairs with the other runs. Every pair then
        contributes to two scores, and the standard error is the jackknife estimate.

    Returns
    -------
    RunScores
        The scores with their statistics.

    Examples
    --------
    >>> summary = summarise_runs([1.0, 3.0])
    >>> summary.mean, summary.standard_error
    (2.0, 1.0)
    """
    values = np.asarray(scores, dtype=np.float64)
    count = np.count_nonzero(~np.isnan(values), axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis=0) / count
        standard_error = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / (count * (count - 1)))
        if pairwise:
            standard_error = standard_error * 2 * (count - 1) / (count - 2)
    if values.ndim == 1:
        return RunScores(values, float(mean), float(standard_error))
    return RunScores(values, mean, standard_error)


def compute_pairwise_ari(runs: list[np.ndarray]) -> RunScores:
    """Score each run by its mean adjusted Rand index with the other runs, on their common rows.

    Parameters
    ----------
    runs
        The label of every row in each run, which is -1 for the rows outside its sample.

    Returns
    -------
    RunScores
        One score per run.
    """
    stacked_runs, ari_sums = np.array(runs, np.int16), np.zeros(len(runs))
    for i in range(1, len(runs)):
        ari = compute_table_ari(compute_contingency_tables(stacked_runs[i], stacked_runs[:i]))
        ari_sums[:i] += ari
        ari_sums[i] += ari.sum()
    return summarise_runs(ari_sums / (len(runs) - 1), pairwise=True)


def compute_cluster_recovery(reference: np.ndarray, runs: list[np.ndarray]) -> RunScores:
    """Score each cluster of `reference` by its maximum Jaccard index in each run.

    Parameters
    ----------
    reference
        The label of every row in the reference clustering.
    runs
        The label of every row in each run, which is -1 for the rows outside its sample.

    Returns
    -------
    RunScores
        One row per run and one column per cluster.
    """
    tables = compute_contingency_tables(reference, np.array(runs, np.int16))
    return summarise_runs(compute_table_jaccard(tables))


def compute_contingency_tables(reference: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Compute the contingency table of `reference` with each run, on their common rows."""
    tables = np.zeros((len(runs), reference.max() + 2, runs.max() + 2), np.int64)
    _count_label_pairs(reference.astype(np.int16), runs, tables)
    return tables[:, 1:, 1:]


@kernel
def _count_label_pairs(reference: np.ndarray, runs: np.ndarray, tables: np.ndarray) -> None:
    """Add each row to `tables`, at its labels plus 1, so that index 0 collects the label -1."""
    for run in range(len(runs)):
        for row in range(len(reference)):
            tables[run, np.uint16(reference[row] + 1), np.uint16(runs[run, row] + 1)] += 1
