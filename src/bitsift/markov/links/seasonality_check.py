"""Residual seasonality, as an alternative explanation of a link.

Outliers bias the fitted season, and all replicates have the same one although its amplitude may
differ between them. Either leaves a cycle in the anomalies, which any source with the same period
predicts. A true link remains significant when the season is refitted.
"""

import math

import numpy as np
from scipy.special import chdtrc

from bitsift.markov.baseline.model import Baseline
from bitsift.markov.baseline.seasonality import build_harmonics
from bitsift.markov.regression.least_squares import compute_cholesky, compute_whitening_matrix
from bitsift.markov.regression.robust_fit import PartialEffect, RobustFit
from bitsift.markov.series.panel import Panel

#: A link that loses half of its effect must keep this p-value. It is low because a residual
#: season makes many lags significant.
_MAX_P_VALUE = 1e-5


class SeasonalityCheck:
    """Tests links against each season's first two harmonics and its amplitude by replicate."""

    def __init__(self, baseline: Baseline, panel: Panel) -> None:
        self.replicate_index = panel.replicate_index
        self.seasons = baseline.predict_seasonal(panel.time_index)
        self.harmonics = [
            build_harmonics(panel.time_index, period, 2) for period in baseline.periods
        ]

    def is_confounded(self, reduced_fit: RobustFit, effect: PartialEffect, basis_size: int) -> bool:
        """Test whether refitted seasons explain the `effect` that a link adds to `reduced_fit`."""
        rows, season = np.flatnonzero(effect.leverage > 0), self.seasons[reduced_fit.target]
        if not (len(rows) and season.any()):
            return False
        max_lag = reduced_fit.basis.max_lag
        harmonics = (columns[:, max_lag:] for columns in self.harmonics)
        series = np.vstack([*harmonics, reduced_fit.design, effect.contribution, effect.residuals])
        series = series[:, rows]
        rows += max_lag
        # The autoregressive terms introduce the target's season at lags 1 and 2.
        lagged_seasons = season[rows - np.arange(3)[:, None]]
        cuts = np.flatnonzero(np.diff(self.replicate_index[rows])) + 1
        by_replicate = zip(np.hsplit(lagged_seasons, cuts), np.hsplit(series, cuts), strict=True)
        projections = np.vstack(
            [
                compute_whitening_matrix(columns @ columns.T) @ columns @ values.T
                for columns, values in by_replicate
            ]
        )
        gram = series @ series.T
        marginal = _compute_log_variance_ratio(gram[-2:, -2:].copy())
        conditional = _compute_log_variance_ratio(gram - projections.T @ projections)
        residual_df = max(len(rows) - len(projections) - len(series), 0)
        return conditional < marginal / 2 and bool(
            chdtrc(basis_size, residual_df * conditional) > _MAX_P_VALUE
        )


def _compute_log_variance_ratio(gram: np.ndarray) -> float:
    """Return the log of the factor by which the penultimate column reduces the last one's RSS."""
    explained, unexplained = compute_cholesky(gram)[-1, -2:] ** 2
    return math.log1p(explained / (unexplained + 1e-9))
