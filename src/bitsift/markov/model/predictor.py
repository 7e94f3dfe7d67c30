"""The conditional distribution of one variable's next value, given the past."""

from dataclasses import dataclass

import numpy as np

from bitsift.markov.model.context_tree import BASELINE, DIFFERENCE
from bitsift.markov.regression.basis_functions import N_KNOTS

#: The number of equiprobable values that represent each outcome of a tree.
VALUES_PER_OUTCOME = 64


@dataclass(frozen=True)
class Predictor:
    """One variable's model, on the modelling scale.

    The next level is a centre plus a draw from the distribution at the tree's leaf. For a discrete
    variable the centre is 0, and the outcomes are its states. For a continuous one the centre is
    the baseline plus the effect curves, which retains the order of and distances between states.

    Attributes
    ----------
    is_continuous
        Whether the variable has a centre.
    intercept, terms, curves
        The centre's regression, in standard deviations. Each row of `terms` is a `Term`, and
        `curves`, of shape (terms, 2, `N_KNOTS`), holds the two functions whose product it adds.
    splits, thresholds
        For each node: the kind, variable and lag of its context, and its first child, or 0 for a
        leaf. A context at or above the threshold, or in that category, takes the second child.
    probabilities, outcome_values
        Each node's distribution over outcomes, and the values that represent each outcome.
    minimum, median, maximum
        Statistics of the training levels.
    row_count
        The number of training rows.
    """

    is_continuous: bool
    intercept: float
    terms: np.ndarray
    curves: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    probabilities: np.ndarray
    outcome_values: np.ndarray
    minimum: float
    median: float
    maximum: float
    row_count: int

    @property
    def order(self) -> int:
        """The longest lag that the predictor uses."""
        lags = self.splits[:, 2] + (self.splits[:, 0] == DIFFERENCE)
        return int(max(1, lags.max(), self.terms[:, 1::2].max(initial=0)))

    def check_integrity(self, variable_count: int, channel_count: int, max_lag: int) -> None:
        """Raise `ValueError` for arrays that would make `run_steps` index out of bounds."""
        kind, variable, lag, child = self.splits.T
        node_count, outcome_count = self.probabilities.shape
        term_channels, term_lags = self.terms[:, ::2], self.terms[:, 1::2]
        is_internal = child != 0
        index_limit = np.where(kind == BASELINE, channel_count, variable_count)
        float_arrays = self.curves, self.probabilities, self.outcome_values
        if not (
            self.terms.dtype == self.splits.dtype == np.int64
            and self.terms.shape[1] == 4
            and self.curves.shape == (len(self.terms), 2, N_KNOTS)
            and self.thresholds.shape == (node_count,) == kind.shape
            and self.outcome_values.shape == (outcome_count, VALUES_PER_OUTCOME)
            and node_count * outcome_count > 0
            and np.all((term_channels >= [0, -1]) & (term_channels < channel_count))
            and np.all((term_lags >= [1, 0]) & (term_lags <= max_lag))
            and np.all((variable >= 0) & (variable < index_limit))
            and np.all((lag >= 0) & (lag <= max_lag))
            and np.all(((child > np.arange(node_count)) & (child < node_count - 1))[is_internal])
            and all(np.isfinite(array).all() for array in float_arrays)
        ):
            raise ValueError(
                "Invalid predictor: a shape, index or value is out of range for "
                f"{variable_count=}, {channel_count=}, {max_lag=}"
            )

    def compute_cdf(self, leaves: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Evaluate the residual CDF of each of `leaves` at the matching row of `residuals`."""
        values, outcome_count = self.outcome_values.ravel(), len(self.outcome_values)
        grid = (np.arange(values.size) + 0.5) / VALUES_PER_OUTCOME
        positions = np.interp(residuals, values, grid, 0, outcome_count)
        outcomes = np.minimum(positions.astype(int), outcome_count - 1)
        excess = self.probabilities[leaves[:, None], outcomes] * (outcomes + 1 - positions)
        cdf: np.ndarray = self.probabilities.cumsum(axis=1)[leaves[:, None], outcomes] - excess
        return cdf
