"""Replicated multivariate series on one time grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bitsift.markov.series.time_grid import TimeGrid

MEASURED, INPUT, TREATMENT = "measured", "input", "treatment"


@dataclass(frozen=True)
class Panel:
    """Panel data, with rows sorted by replicate and then by time.

    Attributes
    ----------
    names, roles
        Each variable's name and role: `MEASURED`, `INPUT` or `TREATMENT`.
    labels
        The categories of each text variable, whose values are indices into them.
    values
        An array of shape (variables, rows), with NaN for missing values.
    time_index, replicate_index
        Each row's index on `time_grid`, and its index into `replicates`.
    replicates
        The replicate names.
    time_grid
        The mapping between time indices and times.
    onset
        The first time index at which treatments act.
    time_column, group_column
        The input columns that held the times and the replicate names.
    """

    names: Sequence[str]
    roles: Sequence[str]
    labels: Sequence[Sequence[str]]
    values: np.ndarray
    time_index: np.ndarray
    replicate_index: np.ndarray
    replicates: Sequence[str] = ("",)
    time_grid: TimeGrid = field(default_factory=TimeGrid)
    onset: int = 0
    time_column: str | None = None
    group_column: str | None = None

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.time_index)

    def select_rows(self, rows: np.ndarray) -> Panel:
        """Select rows by index or mask, and drop the replicates that become empty."""
        retained, replicate_index = np.unique(self.replicate_index[rows], return_inverse=True)
        return replace(
            self,
            values=self.values[:, rows],
            time_index=self.time_index[rows],
            replicate_index=replicate_index,
            replicates=tuple(self.replicates[index] for index in retained),
        )

    def get_padded_indices(self, max_lag: int) -> np.ndarray:
        """Return the index of each row in the output of `pad_rows`."""
        steps = np.minimum(np.diff(self.time_index, prepend=self.time_index[0]), max_lag + 1)
        steps[np.diff(self.replicate_index, prepend=-1) != 0] = max_lag + 1
        indices: np.ndarray = np.cumsum(steps) - 1
        return indices

    def pad_rows(self, max_lag: int) -> Panel:
        """Insert NaN rows, so that a row offset of up to `max_lag` equals the same time lag.

        Each replicate starts with `max_lag` NaN rows, so no lag reaches the previous replicate.
        """
        indices = self.get_padded_indices(max_lag)
        rows = np.arange(indices[-1] + 1)
        next_row = np.searchsorted(indices, rows)
        values = np.full((len(self.names), len(rows)), np.nan)
        values[:, indices] = self.values
        return replace(
            self,
            values=values,
            time_index=self.time_index[next_row] - (indices[next_row] - rows),
            replicate_index=self.replicate_index[next_row],
        )

    def compute_replicate_means(self, values: np.ndarray) -> np.ndarray:
        """Average `values`, one per row, within each replicate, ignoring NaN."""
        is_observed = ~np.isnan(values)
        replicate_index = self.replicate_index[is_observed]
        counts = np.bincount(replicate_index, minlength=len(self.replicates))
        sums = np.bincount(replicate_index, values[is_observed], len(self.replicates))
        means = np.full(len(counts), np.nan)
        np.divide(sums, counts, out=means, where=counts > 0)
        return means

    def get_variables(self, role: str) -> list[int]:
        """Return the indices of the variables that have `role`."""
        return [index for index, variable_role in enumerate(self.roles) if variable_role == role]


def apply_lag(values: np.ndarray, lag: int) -> np.ndarray:
    """Lag an array along its last axis.

    Parameters
    ----------
    values
        One or more series.
    lag
        The number of steps.

    Returns
    -------
    numpy.ndarray
        An array of the same shape, whose first `lag` steps are NaN.
    """
    lagged = np.full(values.shape, np.nan)
    lagged[..., lag:] = values[..., : max(values.shape[-1] - lag, 0)]
    return lagged
