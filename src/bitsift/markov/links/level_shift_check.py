"""One level shift in the target, as an alternative explanation of a link.

A shift below the detection threshold remains in the anomalies, where any source that shifted at
the same time predicts it. Such a link is a noisy proxy for the shift, and adds nothing given the
shift, whereas a true link also acts before and after it. A piecewise constant source cannot, so
its link is rejected only if the shift fits significantly better.
"""

import numpy as np
from scipy.special import chdtrc

from bitsift.markov.baseline.level_shifts import build_shift_columns
from bitsift.markov.baseline.model import Baseline, build_trend_columns
from bitsift.markov.regression.least_squares import compute_whitening_matrix
from bitsift.markov.regression.robust_fit import PROXY_P_VALUE, PartialEffect, RobustFit

_BIN_COUNT = 64
#: The candidate shifts: one at each bin edge for each width, from abrupt to gradual.
_SHIFT_COLUMNS = build_shift_columns(
    np.arange(_BIN_COUNT) + 0.5,
    np.array([(edge, width) for edge in range(1, _BIN_COUNT) for width in (0.01, 1, 2, 4)]),
)
_SQUARED_SHIFT_COLUMNS = _SHIFT_COLUMNS**2


class LevelShiftCheck:
    """Tests links against level shifts. Time is binned, so that sums by bin are sufficient."""

    def __init__(self, baseline: Baseline, time_index: np.ndarray) -> None:
        first, last = baseline.time_range
        edges = np.linspace(first, last, _BIN_COUNT + 1)
        self.bin_index = np.searchsorted(edges[1:-1], time_index)
        midpoints = (edges[1:] + edges[:-1]) / 2
        self.trend_columns = build_trend_columns(midpoints, baseline.time_range)[1:]
        self.has_trend_column = baseline.trend_coefficients[:, 1:] != 0

    def is_confounded(
        self, reduced_fit: RobustFit, effect: PartialEffect, basis_size: int, *, is_controlled: bool
    ) -> bool:
        """Test whether the best shift explains the `effect` that a link adds to `reduced_fit`."""
        row_mask = effect.leverage > 0
        # The remainder of a shift depends on the trend that was subtracted from the target.
        trend = self.trend_columns[self.has_trend_column[reduced_fit.target]]
        series = np.vstack([reduced_fit.design * row_mask, effect.contribution, effect.residuals])
        row_count, counts = row_mask.sum(), np.bincount(self.bin_index, row_mask, _BIN_COUNT)
        sums = np.array([np.bincount(self.bin_index, row, _BIN_COUNT) for row in series])
        cross = sums @ trend.T
        gram = np.block([[trend * counts @ trend.T, cross.T], [cross, series @ series.T]])
        # The last two orthonormal directions are those of the link and of the residuals.
        whitening = compute_whitening_matrix(gram)
        projections = _SHIFT_COLUMNS @ (whitening @ np.vstack([trend * counts, sums])).T
        link_score, residual_score = whitening[-2:] @ gram[-1]
        squared_norms = _SQUARED_SHIFT_COLUMNS @ counts - np.sum(projections[:, :-2] ** 2, axis=1)
        norms = np.sqrt(np.where(squared_norms > 1e-6 * row_count, squared_norms, np.inf))
        shift_scores = projections[:, -2:] @ (link_score, residual_score) / norms
        best = int(np.abs(shift_scores).argmax())
        shift_score, correlation = shift_scores[best], projections[best, -2] / norms[best]
        # The partial sum of squares of each, given the other.
        scores = np.array([link_score, shift_score])
        link_partial, shift_partial = (scores - correlation * scores[::-1]) ** 2 / (
            1 - correlation**2 + 1e-9
        )
        explained = np.array([link_partial, shift_partial if is_controlled else shift_score**2])
        statistics = explained * row_count / (link_score**2 + residual_score**2 + 1e-9)
        link_p, shift_p = chdtrc([basis_size, 1], statistics)
        return bool(link_p > PROXY_P_VALUE > shift_p and link_partial < link_score**2 / 2)
