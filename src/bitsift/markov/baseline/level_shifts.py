"""Detection of abrupt or gradual level shifts that are common to several series.

An unmodelled common shift makes each of the series appear to predict the others.
"""

import numpy as np

from bitsift.markov.regression.least_squares import compute_cholesky

_MAX_SHIFTS = 4
#: A shift is tested only if, in two series, it explains this fraction of the variance, or as much
#: variance as this many rows have.
_MIN_EXPLAINED_FRACTION, _MIN_EXPLAINED_ROWS = 0.08, 40
#: The statistic that a third of the series must exceed, for the first shift and each further one.
_FIRST_SHIFT_PENALTY, _NEXT_SHIFT_PENALTY = 19, 12
#: The extra penalty for a shift in only a few series, of which one may be driving the others.
_FEW_SERIES_PENALTY = 17
_ABRUPT_WIDTH = 0.01
_MAX_ROWS = 20_000


def build_shift_columns(time_index: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Build the regressors of level shifts.

    Parameters
    ----------
    time_index
        The time of each row, in steps.
    shifts
        One (midpoint, width) pair per shift, in steps.

    Returns
    -------
    numpy.ndarray
        Sigmoids from -1 to 1, of shape (shifts, rows).
    """
    columns: np.ndarray = np.tanh((time_index - shifts[:, :1]) / shifts[:, 1:])
    return columns


def is_piecewise_constant(series: np.ndarray) -> np.ndarray:
    """Test which series rarely change, such as a dose or a valve's position.

    Parameters
    ----------
    series
        An array of shape (channels, rows), with NaN for missing values.

    Returns
    -------
    numpy.ndarray
        For each channel, whether it changes in under 5% of its steps.
    """
    changes = np.abs(np.diff(series))
    mask: np.ndarray = np.sum(changes > 0, axis=1) < 0.05 * np.sum(changes >= 0, axis=1)
    return mask


def find_level_shifts(series: np.ndarray, time_index: np.ndarray) -> np.ndarray:
    """Return the (midpoint, width) of each common shift, by forward selection."""
    fit = _ShiftRegression(series, time_index)
    best_shifts, best_gain, null_deviances = fit.shifts, 0.0, None
    while len(series) > 1 and len(fit.shifts) < _MAX_SHIFTS and fit.add_shift():
        if null_deviances is None:
            null_deviances = fit.compute_deviances(fit.shifts[:0])
        gains = np.sort(null_deviances - fit.compute_deviances(fit.shifts))[::-1]
        gain = max(gains[max(len(gains) // 3, 1)], gains[1] - _FEW_SERIES_PENALTY)
        gain -= _FIRST_SHIFT_PENALTY + _NEXT_SHIFT_PENALTY * (len(fit.shifts) - 1)
        if gain > best_gain:
            best_shifts, best_gain = fit.shifts, gain
        elif gain < best_gain - _NEXT_SHIFT_PENALTY:
            break
    return best_shifts


class _ShiftRegression:
    """The least-squares fit of each series to a linear trend plus the current `shifts`."""

    def __init__(self, series: np.ndarray, time_index: np.ndarray) -> None:
        self.series, self.time_index = series, time_index
        rows = np.flatnonzero(~np.isnan(series).all(axis=0))
        rows = rows[np.argsort(time_index[rows], kind="stable")][:: len(rows) // _MAX_ROWS + 1]
        self.sample_times = time_index[rows]
        self.sample_values = _interpolate_missing(series[:, rows])
        self.is_piecewise_constant = is_piecewise_constant(self.sample_values)
        self.shifts = np.empty((0, 2))

    def _build_design(self, time_index: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        trend = (time_index - self.sample_times[0]) / (np.ptp(self.sample_times) + 1)
        return np.vstack([np.ones(len(time_index)), trend, build_shift_columns(time_index, shifts)])

    def compute_deviances(self, shifts: np.ndarray) -> np.ndarray:
        """Return each series' autoregressive deviance after removing its trend and `shifts`."""
        design = self._build_design(self.sample_times, shifts)
        coefficients = np.linalg.lstsq(design @ design.T, design @ self.sample_values.T)[0]
        residuals = self.series - coefficients.T @ self._build_design(self.time_index, shifts)
        return np.array([_compute_long_memory_deviance(row[~np.isnan(row)]) for row in residuals])

    def add_shift(self) -> bool:
        """Add the best shift and re-estimate the earlier ones. Return whether one was found."""
        shift = self._find_best_shift(self.shifts)
        if shift is None:
            return False
        self.shifts = np.vstack([self.shifts, shift])
        for index in range(len(self.shifts) - 1):
            updated = self._find_best_shift(np.delete(self.shifts, index, axis=0))
            if updated is not None:
                self.shifts[index] = updated
        return True

    def _find_best_shift(self, other_shifts: np.ndarray) -> np.ndarray | None:
        times = self.sample_times
        orthonormal = np.linalg.qr(self._build_design(times, other_shifts).T)[0].T
        residuals = self.sample_values - self.sample_values @ orthonormal.T @ orthonormal
        residuals /= np.sqrt(np.sum(residuals**2, axis=1, keepdims=True) + 1e-9)
        # Cumulative sums give the R-squared of an abrupt shift at every row at once.
        norms = np.arange(1, len(times) + 1) - np.sum(orthonormal.cumsum(axis=1) ** 2, axis=0)
        cuts = np.flatnonzero((np.diff(times) > 0) & (norms[:-1] > 3))
        if not len(cuts):
            return None
        r_squared = residuals.cumsum(axis=1)[:, cuts] ** 2 / norms[cuts]
        best = int(r_squared.sum(axis=0).argmax())
        min_r_squared = min(_MIN_EXPLAINED_FRACTION, _MIN_EXPLAINED_ROWS / len(times))
        # A piecewise constant series that steps then is the likely cause, and must remain a link.
        has_cause = (r_squared[self.is_piecewise_constant, best] > 0.3).any()
        if np.sort(r_squared[:, best])[-2] < min_r_squared or has_cause:
            return None
        return self._refine_shift(times[cuts[best]] + 0.5, orthonormal, residuals)

    def _refine_shift(
        self, midpoint: float, orthonormal: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """Choose the width on a grid, then refine the midpoint and width by pattern search."""

        def select_best(candidates: np.ndarray) -> np.ndarray:
            columns = build_shift_columns(self.sample_times, candidates)
            norms = np.sum(columns**2, axis=1) - np.sum((columns @ orthonormal.T) ** 2, axis=1)
            explained = np.sum((columns @ residuals.T) ** 2, axis=1) / (norms + 1e-6)
            return candidates[int(np.argmax(explained)), :]

        widths = _ABRUPT_WIDTH, *np.geomspace(1, max(np.ptp(self.sample_times) / 8, 1), 5)
        best = select_best(np.array([(midpoint, width) for width in widths]))
        directions = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
        for step_size in (0.4, 0.2, 0.1) if best[1] > _ABRUPT_WIDTH else ():
            best = select_best(best + step_size * best[1] * directions)
        return best


def _compute_long_memory_deviance(values: np.ndarray) -> float:
    """Return n ln(RSS) of a regression on the sums of the last 1, 2, 8 and 32 values.

    With a shorter memory, a random walk with measurement noise would appear to shift.
    """
    sums, n = np.concatenate([np.zeros(33), values.cumsum()]), len(values)
    window_sums = [sums[32:-1] - sums[32 - window : -1 - window] for window in (1, 2, 8, 32)]
    rows = np.array([np.ones(n), *window_sums, values])[:, 2:]
    return float(n * np.log(compute_cholesky(rows @ rows.T)[-1, -1] ** 2 + 1e-8 * n + 1e-300))


def _interpolate_missing(values: np.ndarray) -> np.ndarray:
    """Fill NaN by linear interpolation in place, which is accurate enough to locate a shift."""
    indices = np.arange(values.shape[1])
    for row in values:
        is_observed = ~np.isnan(row)
        if not is_observed.any():
            row[:] = 0
        elif not is_observed.all():
            row[:] = np.interp(indices, indices[is_observed], row[is_observed])
    return values
