"""The baseline: each channel's expected level given only the time and the replicate.

It is the sum of seasons, a trend, level shifts, treatment responses and a replicate offset. Links
are searched for in the residual from the baseline, which is called the anomaly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bitsift.markov.baseline.level_shifts import build_shift_columns
from bitsift.markov.baseline.seasonality import build_harmonics
from bitsift.markov.baseline.treatments import Treatment

_TREND_KNOTS = np.array([0, 4, 2, 6, 1, 3, 5, 7]) / 8


@dataclass(frozen=True)
class Baseline:
    """The expected level of each channel. Coefficient arrays have one row per channel.

    Attributes
    ----------
    mean, standard_deviation
        Each channel's mean and standard deviation. All coefficients are in standard deviations.
    periods, harmonic_coefficients
        Each season's period in steps, and the coefficients of its harmonics.
    time_range, trend_coefficients
        The first and last time index, and the coefficients of a linear spline between them.
    shifts, shift_coefficients
        The midpoint and width of each level shift in steps, and the shifts' coefficients.
    treatments, treatment_coefficients
        The treatments, and the coefficients of each one's design.
    replicate_offsets
        Each replicate's intercept, of shape (channels, replicates).
    shrinkage_pseudocount
        The number of rows at which a new replicate's mean is shrunk halfway to zero.
    """

    mean: np.ndarray
    standard_deviation: np.ndarray
    periods: Sequence[float]
    harmonic_coefficients: Sequence[np.ndarray]
    time_range: Sequence[int]
    trend_coefficients: np.ndarray
    shifts: np.ndarray
    shift_coefficients: np.ndarray
    treatments: Sequence[Treatment]
    treatment_coefficients: Sequence[np.ndarray]
    replicate_offsets: np.ndarray
    shrinkage_pseudocount: np.ndarray

    def predict(
        self,
        time_index: np.ndarray,
        values: np.ndarray | Mapping[int, np.ndarray],
        *,
        extrapolate_trend: bool = True,
    ) -> np.ndarray:
        """Return the expected levels without replicate offsets, of shape (channels, rows).

        `values` supplies the treatments, by variable index. After `time_range`, a trend continues
        for the length of one spline segment if `extrapolate_trend`, and is constant otherwise.
        """
        shift_columns = build_shift_columns(time_index, self.shifts)
        total = self.predict_seasonal(time_index) + self.shift_coefficients @ shift_columns
        trend = self.trend_coefficients
        segment_counts = np.maximum(np.count_nonzero(trend[:, 1:], axis=1), trend.any(axis=1))
        for count in np.unique(segment_counts[segment_counts > 0]):
            extension = 1 / count if extrapolate_trend else 0
            columns = build_trend_columns(time_index, self.time_range, extension)
            total[segment_counts == count] += trend[segment_counts == count] @ columns
        for treatment, coefficients in zip(
            self.treatments, self.treatment_coefficients, strict=True
        ):
            total += coefficients @ treatment.build_design(values[treatment.variable], time_index)
        levels: np.ndarray = self.mean[:, None] + self.standard_deviation[:, None] * total
        return levels

    def predict_seasonal(self, time_index: np.ndarray) -> np.ndarray:
        """Return the sum of the seasons, in standard deviations, of shape (channels, rows)."""
        total = np.zeros((len(self.mean), len(time_index)))
        for period, coefficients in zip(self.periods, self.harmonic_coefficients, strict=True):
            total += coefficients @ build_harmonics(time_index, period, coefficients.shape[1] // 2)
        return total

    def count_parameters(self) -> np.ndarray:
        """Return the number of non-zero coefficients of each channel."""
        blocks = (
            *self.harmonic_coefficients,
            self.trend_coefficients,
            self.shift_coefficients,
            *self.treatment_coefficients,
            self.replicate_offsets,
        )
        counts: np.ndarray = np.count_nonzero(np.hstack(blocks), axis=1)
        return counts


def build_trend_columns(
    time_index: np.ndarray, time_range: Sequence[int], extension: float = 0
) -> np.ndarray:
    """Build the linear spline basis of a trend.

    Parameters
    ----------
    time_index
        The time of each row, in steps.
    time_range
        The first and last time index of the training data.
    extension
        The fraction of that range for which the trend continues after it.

    Returns
    -------
    numpy.ndarray
        An intercept, then hinges from coarse to fine, of shape (columns, rows).
    """
    first, last = time_range[0], time_range[1]
    relative_time = np.clip((time_index - first) / max(last - first, 1), 0, 1 + extension)
    hinges = np.maximum(relative_time - _TREND_KNOTS[:, None], 0)
    return np.vstack([np.ones(len(time_index)), hinges])
