"""One additive component of a baseline, with its order selected by penalized deviance."""

from collections.abc import Mapping

import numpy as np

from bitsift.markov.regression.least_squares import compute_ar_deviance, compute_whitening_matrix


class Component:
    """A season or a trend: nested sets of columns, of which each channel uses a prefix.

    Parameters
    ----------
    columns
        The regressors, of shape (columns, rows).
    penalties
        The penalty on the deviance of each allowed prefix size, in ascending order of size.
    channel_count
        The number of series.

    Attributes
    ----------
    coefficients
        An array of shape (channels, columns), which is zero beyond each selected prefix.
    """

    def __init__(
        self, columns: np.ndarray, penalties: Mapping[int, float], channel_count: int
    ) -> None:
        self.columns, self.penalties = columns, penalties
        self.gram = columns @ columns.T
        self.coefficients = np.zeros((channel_count, len(columns)))

    def predict(self, channel: int) -> np.ndarray:
        """Return the fitted values of one channel."""
        fitted: np.ndarray = self.coefficients[channel] @ self.columns
        return fitted

    def refit(self, channel: int, residuals: np.ndarray) -> None:
        """Run one backfitting step for `channel`, and update its `residuals` in place."""
        if self.coefficients[channel].any():
            residuals += self.predict(channel)
        is_observed = ~np.isnan(residuals)
        missing = self.columns[:, ~is_observed]
        whitening = compute_whitening_matrix(self.gram - missing @ missing.T)
        scores = whitening @ (self.columns @ np.where(is_observed, residuals, 0))
        best_criterion, best_coefficients = compute_ar_deviance(residuals), np.zeros(0)
        variance, failure_count = np.nansum(residuals**2) / max(is_observed.sum(), 1), 0
        for size, penalty in self.penalties.items():
            # Stop early only if no later column is strong: a week's seventh harmonic is the day.
            is_exhausted = failure_count >= 4 and np.max(scores[size // 2 :] ** 2) < 20 * variance
            if size > is_observed.sum() / 4 + 1 or is_exhausted:
                break
            coefficients = scores[:size] @ whitening[:size, :size]
            deviance = compute_ar_deviance(residuals - coefficients @ self.columns[:size])
            failure_count += 1
            if deviance + penalty < best_criterion:
                best_criterion, best_coefficients = deviance + penalty, coefficients
                failure_count = 0
        self.coefficients[channel] = 0
        self.coefficients[channel, : len(best_coefficients)] = best_coefficients
        residuals -= best_coefficients @ self.columns[: len(best_coefficients)]
