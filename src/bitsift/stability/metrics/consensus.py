"""Consensus of several clusterings by matching and voting, in memory linear in the row count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import LabelsLike
from bitsift.stability.metrics.agreement import contingency, solve_assignment

_MAX_ITERATIONS = 3


@dataclass(frozen=True)
class Consensus:
    """The plurality vote of several clusterings.

    Attributes
    ----------
    labels
        Each row's most frequent cluster, in the numbering of the reference.
    confidence
        Of the runs that contain the row, the fraction that vote for that cluster; NaN if no run
        contains it.
    """

    labels: np.ndarray
    confidence: np.ndarray


def consensus_clustering(
    runs: Sequence[LabelsLike] | np.ndarray, reference: LabelsLike | None = None
) -> Consensus:
    """Match each run's clusters to a reference and vote, then iterate with the vote as reference.

    Parameters
    ----------
    runs
        Integer labels of the same rows, with -1 for a row that the run does not contain.
    reference
        The initial labels, which also break ties. The default is the first run.

    Returns
    -------
    Consensus
        The label and the confidence of each row.

    Examples
    --------
    >>> vote = consensus_clustering([[0, 0, 1, 1], [1, 1, 0, -1], [0, 0, 1, 0], [0, 0, 1, 1]])
    >>> vote.labels.tolist(), vote.confidence.round(2).tolist()
    ([0, 0, 1, 1], [1.0, 1.0, 1.0, 0.67])
    """
    run_labels = [np.asarray(run) for run in runs]
    if not run_labels or any(run.dtype.kind not in "iu" for run in run_labels):
        dtypes = sorted({str(run.dtype) for run in run_labels})
        raise InputError(
            t"{Argument('runs')} must hold one or more arrays of integer labels, "
            t"got {len(run_labels)} with the dtypes {dtypes}."
        )
    labels = run_labels[0] if reference is None else np.asarray(reference)
    row_indices = np.arange(len(labels))
    for _ in range(_MAX_ITERATIONS):
        votes = _count_votes(run_labels, labels)
        max_votes = votes.max(axis=1)
        has_plurality = (labels >= 0) & (votes[row_indices, labels] == max_votes)
        is_unchanged = (max_votes == 0) | has_plurality
        labels = np.where(is_unchanged, labels, votes.argmax(axis=1))
        if is_unchanged.all():
            break
    run_counts = sum((run >= 0).astype(np.int32) for run in run_labels)
    return Consensus(labels, max_votes / np.where(run_counts, run_counts, np.nan))


def _count_votes(runs: list[np.ndarray], reference: np.ndarray) -> np.ndarray:
    """Count, per row and reference cluster, the runs that assign the row to that cluster."""
    votes = np.zeros((len(reference), max(reference.max(), 0) + 1), np.min_scalar_type(len(runs)))
    for run in runs:
        table = contingency(run, reference)
        # An unmatched cluster maps to the reference cluster with the largest overlap.
        label_map = table.argmax(axis=1)
        run_clusters, reference_clusters = solve_assignment(table)
        label_map[run_clusters] = reference_clusters
        row_indices = np.flatnonzero(run >= 0)
        votes[row_indices, label_map[run[row_indices]]] += 1
    return votes
