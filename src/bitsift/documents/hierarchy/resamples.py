"""Resamples of documents, and the agreement between their clusterings."""

from collections.abc import Iterable

import numpy as np

from bitsift.resampling import draw_subsample
from bitsift.stability.metrics.agreement import compute_table_ari, compute_table_jaccard

RESAMPLE_FRACTION = 0.8
#: Clusters are stable if the mean adjusted Rand index between resamples is at least this.
MIN_STABLE_ARI = 0.5


def split_rows(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the training indices and the held-out indices of one resample.

    Parameters
    ----------
    n_rows, seed
        The number of rows, and the random seed.

    Returns
    -------
    train : ndarray
        A fraction `RESAMPLE_FRACTION` of the indices, drawn without replacement.
    held_out : ndarray
        The remaining indices, in ascending order.
    """
    train, is_held_out = draw_subsample(n_rows, RESAMPLE_FRACTION, seed), np.ones(n_rows, np.bool_)
    is_held_out[train] = False
    return train, np.flatnonzero(is_held_out)


class ResampleAgreement:
    """Labelings of the same rows with `k` clusters, and their cached pairwise agreement.

    Parameters
    ----------
    k
        The number of clusters.
    labelings
        The initial labelings, with labels from 0 to ``k - 1``, or -1 for an unassigned row.

    Attributes
    ----------
    k, labelings
        The number of clusters, and the list of labelings, which `add_labels` extends.
    """

    def __init__(self, k: int, labelings: Iterable[np.ndarray] = ()) -> None:
        self.k = k
        self.labelings: list[np.ndarray] = []
        self._ari = np.zeros((0, 0))
        for labels in labelings:
            self.add_labels(labels)

    def add_labels(self, labels: np.ndarray) -> None:
        """Add a labeling, and compute its adjusted Rand index with each earlier one."""
        self._ari = np.pad(self._ari, (0, 1))
        if self.labelings:
            ari = compute_table_ari(self._build_contingency_tables(labels))
            self._ari[-1, :-1] = self._ari[:-1, -1] = ari
        self.labelings.append(labels)

    def _build_contingency_tables(self, labels: np.ndarray) -> np.ndarray:
        """Cross-tabulate `labels` with each labeling, excluding the label -1."""
        size = self.k + 1
        row_offsets = (labels.astype(np.intp) + 1) * size + 1
        tables = [np.bincount(row_offsets + other, minlength=size**2) for other in self.labelings]
        return np.array(tables).reshape(-1, size, size)[:, 1:, 1:]

    def compute_mean_ari(self) -> tuple[float, float]:
        """Return the mean adjusted Rand index over all pairs, and its standard error."""
        if len(self.labelings) < 2:
            return np.nan, np.nan
        means = self._ari.sum(axis=1) / (len(self.labelings) - 1)
        # The mean over pairs is a U-statistic of order 2, which doubles the standard error.
        return means.mean(), 2 * means.std(ddof=1) / np.sqrt(len(means))

    @property
    def _medoid_index(self) -> int:
        return int(self._ari.sum(axis=1).argmax())

    @property
    def medoid(self) -> np.ndarray:
        """The labeling with the highest mean agreement with the others."""
        return self.labelings[self._medoid_index]

    def compute_cluster_jaccard(self) -> np.ndarray:
        """Return the mean Jaccard index of each cluster of the medoid with its best matches."""
        tables = np.delete(self._build_contingency_tables(self.medoid), self._medoid_index, axis=0)
        means: np.ndarray = compute_table_jaccard(tables).mean(axis=0)
        return means
