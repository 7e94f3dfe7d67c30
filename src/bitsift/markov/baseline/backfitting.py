"""Estimation of the baseline by backfitting.

A channel keeps a component only if it lowers the penalized deviance of an AR(2) model.
"""

from collections.abc import Sequence

import numpy as np

from bitsift.markov.baseline.amplitude_modulation import Modulation, find_amplitude_modulations
from bitsift.markov.baseline.components import Component
from bitsift.markov.baseline.level_shifts import (
    build_shift_columns,
    find_level_shifts,
    is_piecewise_constant,
)
from bitsift.markov.baseline.model import Baseline, build_trend_columns
from bitsift.markov.baseline.seasonality import build_harmonics, compute_max_harmonics, find_period
from bitsift.markov.baseline.treatments import Treatment
from bitsift.markov.regression.least_squares import compute_ar_deviance
from bitsift.markov.regression.outliers import extract_outlier_component, is_mostly_constant
from bitsift.markov.series.panel import Panel

#: The statistic that a trend must exceed, by parameter count. The first is the critical value of
#: a unit-root test, so that a random walk has no trend. Knots cost more: they absorb slow links.
_TREND_PENALTIES = frozendict({2: 16, 3: 28, 5: 70, 9: 130})
#: The lower penalties for the simplest forms of a component that another channel already has.
_SHARED_TREND_PENALTIES = frozendict({2: 3, 3: 6})
_SHARED_SEASON_PENALTIES = frozendict({2: 2, 4: 6})
#: A season with at least this many coefficients is taken to have discontinuities.
_DISCONTINUOUS_SEASON_SIZE = 26
_HARMONIC_COUNTS = (1, 2, 3, 4, 6, 9, 13, 19, 28, 42)
_MAX_DETECTED_PERIODS = 3
_HOURS_PER_DAY = 24


def fit_baseline(
    panel: Panel,
    series: np.ndarray,
    periods: Sequence[float] | None,
    treatments: Sequence[Treatment],
    treated_channels: Sequence[Sequence[int]],
) -> tuple[Baseline, np.ndarray, dict[int, Modulation]]:
    """Fit the baseline of every channel.

    Parameters
    ----------
    panel
        The padded panel.
    series
        Its channels on the modelling scale, of shape (channels, rows).
    periods
        The seasonal periods in steps, or None to detect them.
    treatments, treated_channels
        The treatments, and for each the channels that respond to it.

    Returns
    -------
    baseline : Baseline
    anomalies : numpy.ndarray
        The residuals in standard deviations, which still include the modulations.
    modulations : dict
        The amplitude modulation of each channel that has one.
    """
    counts = np.maximum(np.sum(~np.isnan(series), axis=1), 1)
    mean = np.nansum(series, axis=1) / counts
    standard_deviation = np.sqrt(np.nansum((series - mean[:, None]) ** 2, axis=1) / counts)
    standard_deviation[standard_deviation <= 1e-12 * np.abs(mean)] = 1
    residuals = (series - mean[:, None]) / standard_deviation[:, None]
    treatment_coefficients = [
        _subtract_treatment(panel, residuals, treatment, channels)
        for treatment, channels in zip(treatments, treated_channels, strict=True)
    ]
    fit = _fit_components(panel, residuals.copy(), periods)
    # A few outliers would mask a season, or bias its estimate in every cycle.
    outliers, modulations = np.zeros(residuals.shape), fit.find_modulations()
    for channel in np.flatnonzero(~is_piecewise_constant(series)).tolist():
        if not is_mostly_constant(series[channel]):
            modulation = modulations[channel].values if channel in modulations else 0
            outliers[channel] = extract_outlier_component(fit.residuals[channel] - modulation)
    if outliers.any():
        fit = _fit_components(panel, residuals - outliers, periods)
        modulations = fit.find_modulations()
    anomalies = fit.residuals + outliers
    shift_coefficients, trend_coefficients = np.hsplit(fit.trend.coefficients, [len(fit.shifts)])
    seasons = {period: item for period, item in fit.seasons.items() if item.coefficients.any()}
    pseudocounts = map(_estimate_pseudocount, anomalies, fit.replicate_offsets, strict=True)
    baseline = Baseline(
        mean=mean,
        standard_deviation=standard_deviation,
        periods=list(seasons),
        harmonic_coefficients=[_trim_harmonics(item.coefficients) for item in seasons.values()],
        time_range=fit.time_range,
        trend_coefficients=trend_coefficients.copy(),
        shifts=fit.shifts,
        shift_coefficients=shift_coefficients.copy(),
        treatments=treatments,
        treatment_coefficients=treatment_coefficients,
        replicate_offsets=fit.replicate_offsets,
        shrinkage_pseudocount=np.array(list(pseudocounts)),
    )
    return baseline, anomalies, modulations


class _Backfitter:
    """Fits replicate offsets, seasons and the trend in turn, updating `residuals` in place."""

    def __init__(self, panel: Panel, residuals: np.ndarray) -> None:
        self.panel, self.residuals = panel, residuals
        observed_times = panel.time_index[~np.isnan(residuals).all(axis=0)]
        self.row_count = len(observed_times)
        self.time_range = int(observed_times.min()), int(observed_times.max())
        trend_columns = build_trend_columns(panel.time_index, self.time_range)
        self.trend = Component(trend_columns, _TREND_PENALTIES, len(residuals))
        self.replicate_offsets = np.zeros((len(residuals), len(panel.replicates)))
        self.seasons: dict[float, Component] = {}
        self.shifts = np.empty((0, 2))
        for row, offsets in zip(residuals, self.replicate_offsets, strict=True):
            _refit_offsets(panel, row, offsets)

    def add_seasons(self, periods: Sequence[float]) -> None:
        """Add seasons, remove existing ones that are harmonics of them, and refit."""
        for period in [old for old in self.seasons if _is_harmonic(old, periods, self.time_range)]:
            season = self.seasons.pop(period)
            self.residuals += season.coefficients @ season.columns
        for period in periods:
            max_count = compute_max_harmonics(period, self.row_count)
            counts = [count for count in _HARMONIC_COUNTS if count < max_count] + [max_count]
            penalties = {2 * count: 6 + 4 * count for count in counts}
            columns = build_harmonics(self.panel.time_index, period, max_count)
            self.seasons[period] = Component(columns, penalties, len(self.residuals))
        self._refit_all()

    def add_shifts(self) -> None:
        """Detect common level shifts, prepend them to the trend's columns, and refit."""
        series = self.residuals + self.trend.coefficients @ self.trend.columns
        self.shifts = find_level_shifts(series, self.panel.time_index)
        if shift_count := len(self.shifts):
            shift_columns = build_shift_columns(self.panel.time_index, self.shifts)
            columns = np.vstack([shift_columns, self.trend.columns])
            penalties = {
                shift_count + size: 2 * shift_count + penalty
                for size, penalty in {1: 0, **_TREND_PENALTIES, **_SHARED_TREND_PENALTIES}.items()
            }
            self.residuals[:], self.trend = series, Component(columns, penalties, len(series))
            self._refit_all()

    def refit_with_shared_penalties(self) -> None:
        """Refit with lower penalties for each component that at least one channel has.

        A component that is removed from a source but left in its target would mask their link.
        """
        active = [item for item in (self.trend, *self.seasons.values()) if item.coefficients.any()]
        for component in active:
            if component is not self.trend:
                component.penalties = _get_shared_season_penalties(component)
            elif not len(self.shifts):
                component.penalties = _TREND_PENALTIES | _SHARED_TREND_PENALTIES
        if active or self.replicate_offsets.any():
            self._refit_all()

    def find_modulations(self) -> dict[int, Modulation]:
        """Return the seasons' amplitude modulations, if several channels have them."""
        shift_count, duration = len(self.shifts), np.ptp(self.time_range)
        relative_time = np.interp(self.panel.time_index, self.time_range, (0, 1))
        seasons = [(season, duration / period) for period, season in self.seasons.items()]
        trends = self.trend.coefficients[:, shift_count:] @ self.trend.columns[shift_count:]
        return find_amplitude_modulations(self.residuals, seasons, trends, relative_time)

    def _refit_all(self) -> None:
        for channel, row in enumerate(self.residuals):
            for component in (*self.seasons.values(), self.trend):
                component.refit(channel, row)
            _refit_offsets(self.panel, row, self.replicate_offsets[channel])


def _fit_components(
    panel: Panel, residuals: np.ndarray, periods: Sequence[float] | None
) -> _Backfitter:
    """Subtract replicate offsets, seasons, shifts and trends from `residuals` in place."""
    fit = _Backfitter(panel, residuals)
    duration = fit.time_range[1] - fit.time_range[0]
    calendar_periods = panel.time_grid.get_calendar_periods(duration + 1)
    fit.add_seasons(calendar_periods if periods is None else periods)
    for _ in range(_MAX_DETECTED_PERIODS if periods is None else 0):
        period = find_period(residuals, panel.time_index)
        if period is None or _is_harmonic(period, list(fit.seasons), fit.time_range):
            break
        # Undated rows with period 24 are probably hourly; a few weeks give no sharp spectral peak.
        is_hourly = period == _HOURS_PER_DAY and not calendar_periods
        period = _snap_to_multiple(period, list(fit.seasons), fit.time_range)
        has_weeks = is_hourly and duration >= 14 * _HOURS_PER_DAY
        fit.add_seasons([period, 7 * period] if has_weeks else [period])
    fit.add_shifts()
    fit.refit_with_shared_penalties()
    return fit


def _get_shared_season_penalties(season: Component) -> dict[int, float]:
    """Return lower penalties. A discontinuity, such as a weekend, adds power to every harmonic."""
    if np.count_nonzero(season.coefficients, axis=1).max() >= _DISCONTINUOUS_SEASON_SIZE:
        return {size: 0.9 * size for size in season.penalties}
    return {
        size: _SHARED_SEASON_PENALTIES.get(size, penalty)
        for size, penalty in season.penalties.items()
    }


def _is_harmonic(period: float, fundamentals: Sequence[float], time_range: Sequence[int]) -> bool:
    """Test whether `period` is one of the first 12 harmonics of any of `fundamentals`."""
    duration = time_range[1] - time_range[0]
    return any(
        1 <= (order := round(fundamental / period)) <= 12
        and abs(duration / period - order * duration / fundamental) < 0.5
        for fundamental in fundamentals
    )


def _snap_to_multiple(
    period: float, known_periods: Sequence[float], time_range: Sequence[int]
) -> float:
    """Round `period` to a close multiple of a known period, which is estimated more precisely."""
    for known in known_periods:
        multiple = round(period / known)
        if 2 <= multiple <= 12:
            drift = abs(1 / period - 1 / (multiple * known)) * np.ptp(time_range)
            if drift < 0.15:
                return multiple * known
    return period


def _trim_harmonics(coefficients: np.ndarray) -> np.ndarray:
    last = np.flatnonzero(coefficients.any(axis=0))[-1]
    return coefficients[:, : last // 2 * 2 + 2].copy()


def _subtract_treatment(
    panel: Panel, residuals: np.ndarray, treatment: Treatment, channels: Sequence[int]
) -> np.ndarray:
    """Subtract the response of `channels` to `treatment` in place; return its coefficients."""
    doses = panel.compute_replicate_means(panel.values[treatment.variable])[panel.replicate_index]
    design = treatment.build_design(doses, panel.time_index)
    coefficients = np.zeros((len(residuals), len(design)))
    for channel in channels:
        rows = ~np.isnan(residuals[channel])
        solution = np.linalg.lstsq(design[:, rows].T, residuals[channel, rows], 1e-6)
        coefficients[channel] = solution[0]
        residuals[channel] -= coefficients[channel] @ design
    return coefficients


def _refit_offsets(panel: Panel, residuals: np.ndarray, offsets: np.ndarray) -> None:
    """Centre each replicate of one channel in place, if the replicate means differ.

    Centring short replicates slightly biases the links, so it requires evidence of a difference.
    """
    if len(offsets) == 1:
        return
    residuals += offsets[panel.replicate_index]
    means = np.nan_to_num(panel.compute_replicate_means(residuals))
    centred = residuals - means[panel.replicate_index]
    gain = compute_ar_deviance(residuals) - compute_ar_deviance(centred)
    means_differ = gain > len(means) + 2 * np.sqrt(2 * len(means)) or np.var(means) > 0.2
    offsets[:] = means if means_differ else 0
    residuals -= offsets[panel.replicate_index]


def _estimate_pseudocount(anomaly: np.ndarray, offsets: np.ndarray) -> float:
    """Return the long-run variance within replicates over the variance between them."""
    if not offsets.any():
        return 1e18
    values = anomaly[~np.isnan(anomaly)]
    autocorrelation = np.clip(values[1:] @ values[:-1] / (values @ values + 1e-12), 0, 0.9)
    long_run_variance = np.mean(values**2) * (1 + autocorrelation) / (1 - autocorrelation)
    return float(long_run_variance / np.mean(offsets**2))
