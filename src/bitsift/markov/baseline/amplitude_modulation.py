"""Slow amplitude modulation of seasonality, such as a daily cycle that is stronger in summer.

A modulation that several series have in common makes each appear to predict the others. It is
modelled as a smooth envelope that multiplies a carrier. The first carrier is the seasonal cycle.
If that is modulated, the cycle's mean, phase and first harmonics may have envelopes too, because
a change in day length also changes the cycle's shape.
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from bitsift.markov.baseline.components import Component
from bitsift.markov.regression.least_squares import compute_ar_deviance, compute_whitening_matrix
from bitsift.markov.regression.robust_fit import MIN_EFFECT_BITS

#: Seasonal components, each with the number of its cycles in the data.
type Seasons = Sequence[tuple[Component, float]]

#: The penalized gain in deviance at which two series suffice as evidence of modulation.
_STRONG_GAIN = 40
_MODULATED_HARMONICS = 6
_BASIS_SIZES = (2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 128)
_GRID = np.linspace(0, 1, 513)
#: A quadratic, which models the slopes at both ends, then cosines of increasing frequency.
_ENVELOPE_BASIS = np.vstack(
    [
        _GRID ** np.arange(3)[:, None],
        np.cos(np.pi * np.outer(range(1, _BASIS_SIZES[-1] - 2), _GRID)),
    ]
)


class Modulation(NamedTuple):
    """The amplitude modulation of one channel.

    Attributes
    ----------
    values
        Its contribution to the anomaly in each row.
    parameter_count
        The number of fitted coefficients.
    """

    values: np.ndarray
    parameter_count: int


def find_amplitude_modulations(
    residuals: np.ndarray, seasons: Seasons, trends: np.ndarray, relative_time: np.ndarray
) -> dict[int, Modulation]:
    """Fit modulations by channel, if over a third of the channels have one, or two strongly.

    `residuals` are the series without `seasons` and `trends`. `relative_time` is each row's time,
    scaled to [0, 1].
    """
    gains, seasons_by_channel = np.zeros(len(residuals) + 1), {}
    for channel, row in enumerate(residuals):
        active = [season for season in seasons if season[0].coefficients[channel].any()]
        seasons_by_channel[channel] = active
        for component, cycle_count in active:
            # Modulation creates sidebands, which may have been fitted as separate seasons.
            sidebands = [
                other
                for other, other_count in active
                if other is not component and 0.7 < other_count / cycle_count < 1.4
            ]
            series = row + sum(other.predict(channel) for other in sidebands)
            sizes = _get_basis_sizes(row, component.coefficients[channel], cycle_count)
            carrier = component.predict(channel)
            gains[channel] += _subtract_envelope(series, carrier, relative_time, sizes)[1]
    ranked = np.sort(gains)[::-1]
    if ranked[1] < _STRONG_GAIN and not ranked[max(len(residuals) // 3, 1)]:
        return {}
    modulations = {
        channel: _fit_modulation(
            residuals[channel], channel, active, trends[channel], relative_time
        )
        for channel, active in seasons_by_channel.items()
        if active
    }
    return {channel: item for channel, item in modulations.items() if item.parameter_count}


def _fit_modulation(
    anomaly: np.ndarray,
    channel: int,
    seasons: Seasons,
    trend: np.ndarray,
    relative_time: np.ndarray,
) -> Modulation:
    """Refit one channel's seasons and their envelopes alternately, since each biases the other."""
    seasons = [(copy(component), cycle_count) for component, cycle_count in seasons]
    residuals, contributions = anomaly.copy(), np.zeros((len(seasons), len(anomaly)))
    for component, _ in seasons:
        residuals += component.predict(channel)
        component.coefficients = np.zeros(component.coefficients.shape)
    for iteration in range(3):
        parameter_count = 0
        for (component, cycle_count), contribution in zip(seasons, contributions, strict=True):
            component.refit(channel, residuals)
            modulated = residuals + contribution
            residuals = modulated.copy()
            parameter_count += _subtract_all_envelopes(
                residuals, component, channel, relative_time, cycle_count
            )
            contribution[:] = modulated - residuals
        if not parameter_count:
            break
        # The envelope of the mean replaces the trend, whose corners a smooth basis cannot cancel.
        residuals += trend * (iteration == 0)
    return Modulation(anomaly - residuals, parameter_count)


def _get_basis_sizes(
    residuals: np.ndarray, coefficients: np.ndarray, cycle_count: float
) -> list[int]:
    """Return the basis sizes whose highest frequency is below that of the strongest harmonic."""
    strongest_harmonic = np.abs(coefficients).argmax() // 2 + 1
    max_size = min(1.5 * cycle_count * strongest_harmonic, np.sum(~np.isnan(residuals)) / 8)
    return [size for size in _BASIS_SIZES if size <= max(max_size, 2)]


def _subtract_all_envelopes(
    residuals: np.ndarray,
    season: Component,
    channel: int,
    relative_time: np.ndarray,
    cycle_count: float,
) -> int:
    """Subtract the modulation of each carrier of `season` in place; return the parameter count."""
    cycle = season.predict(channel)
    sizes = _get_basis_sizes(residuals, season.coefficients[channel], cycle_count)
    if not (parameter_count := _subtract_envelope(residuals, cycle, relative_time, sizes)[0]):
        return 0
    sizes = [size for size in sizes if size <= max(2 * parameter_count, 18)]
    harmonics = season.columns[: 2 * _MODULATED_HARMONICS]
    for carrier in (np.ones(len(residuals)), np.gradient(cycle), *harmonics):
        parameter_count += _subtract_envelope(residuals, carrier, relative_time, sizes)[0]
    return parameter_count


def _subtract_envelope(
    residuals: np.ndarray, carrier: np.ndarray, relative_time: np.ndarray, sizes: Sequence[int]
) -> tuple[int, float]:
    """Subtract `carrier` times the best envelope by AIC, in place; return its size and net gain."""
    is_observed, basis = ~np.isnan(residuals), _ENVELOPE_BASIS[: sizes[-1]]
    bins = np.rint(relative_time[is_observed] * (len(_GRID) - 1)).astype(np.intp)
    weights, sums = (
        np.bincount(bins, (carrier * series)[is_observed], len(_GRID))
        for series in (carrier, residuals)
    )
    whitening = compute_whitening_matrix(basis * (weights + 1e-6 * weights.mean()) @ basis.T)
    scores, original = whitening @ (basis @ sums), residuals.copy()
    # A modulation whose gain is below the minimum effect of a link cannot create a false link.
    min_gain = max(6, len(bins) * MIN_EFFECT_BITS * np.log(4))
    best_size, best_gain, reference = 0, 0.0, compute_ar_deviance(residuals) - min_gain
    for size in sizes:
        envelope = scores[:size] @ whitening[:size, :size] @ basis[:size]
        candidate = original - carrier * np.interp(relative_time, _GRID, envelope)
        if (gain := reference - compute_ar_deviance(candidate) - 2 * size) > best_gain:
            residuals[:], best_size, best_gain = candidate, size, gain
    return best_size, best_gain
