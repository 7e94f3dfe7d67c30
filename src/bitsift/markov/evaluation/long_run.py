"""A free-running simulation of held-out data, evaluated by its amplitude and period."""

import numpy as np
import polars as pl

from bitsift.markov.evaluation.metrics import MIN_SCORED_VALUES, compute_correlation
from bitsift.markov.model.filtering import FilterResult
from bitsift.markov.series.discretization import Discretization
from bitsift.markov.series.panel import MEASURED

LONG_RUN_SCHEMA = {
    "variable": pl.String,
    "correlation": pl.Float64,
    "amplitude": pl.Float64,
    "simulated_amplitude": pl.Float64,
    "period": pl.Float64,
    "simulated_period": pl.Float64,
    "inside_band": pl.Float64,
}
_RUN_COUNT, _PERIOD_RUN_COUNT = 60, 12
_MAX_STEPS, _MAX_VALUES, _MAX_PLOTTED_STEPS = 1000, 100_000, 150
#: The ranks of the runs at the 5th, 50th and 95th percentile.
_BAND_RANKS = [_RUN_COUNT // 20 - 1, _RUN_COUNT // 2, -_RUN_COUNT // 20]


def evaluate_long_run(
    filtered: FilterResult, test_rows: np.ndarray, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Simulate the replicate with the most `test_rows`. Return its statistics and its bands."""
    model, panel = filtered.model, filtered.panel
    replicate_index = panel.replicate_index[test_rows]
    rows = test_rows[replicate_index == np.bincount(replicate_index).argmax()]
    # In a replicate that is held out entirely, the first few rows are the initial state.
    is_held_out = np.isnan(filtered.centres[rows[0], 0])
    origin = rows[[min(max(model.order, 3), len(rows) // 8)]] if is_held_out else rows[:1] - 1
    steps = int(np.clip(rows[-1] - origin[0], 1, min(_MAX_STEPS, _MAX_VALUES // len(panel.names))))
    future = filtered.get_future_levels(origin, steps)[0]
    initial, inputs = filtered.get_initial_states(origin), filtered.get_future_inputs(origin, steps)
    simulated = model.simulate_levels(initial, inputs, _RUN_COUNT, rng, within_range=True)[0]
    times = panel.time_grid.to_times(panel.time_index[origin] + 1 + np.arange(steps))
    records, bands = [], []
    for variable in panel.get_variables(MEASURED):
        name, states = panel.names[variable], model.discretizations[variable]
        actual, runs = future[:, variable], simulated[:, :, variable]
        if states.labels or np.sum(~np.isnan(actual)) < MIN_SCORED_VALUES:
            continue
        low, median, high = np.sort(runs, axis=0)[_BAND_RANKS]
        coverage = np.mean(((low <= actual) & (actual <= high))[~np.isnan(actual)])
        records.append((name, *_compute_statistics(states, runs, actual), coverage))
        values = states.from_level(np.array([actual, low, median, high, runs[0]]))
        columns = zip(("observed", "low", "median", "high", "example"), values, strict=True)
        bands.append(pl.DataFrame({"variable": [name] * steps, "time": times, **dict(columns)}))
    plotted = pl.concat([band.head(_MAX_PLOTTED_STEPS) for band in bands] or [pl.DataFrame()])
    statistics = pl.DataFrame(records, LONG_RUN_SCHEMA, orient="row")
    return statistics.fill_nan(None), plotted.fill_nan(None)


def _compute_statistics(
    states: Discretization, runs: np.ndarray, actual: np.ndarray
) -> tuple[float | None, ...]:
    """Return the correlation, both amplitudes and both periods, over the observed steps."""
    is_observed = ~np.isnan(actual)
    return (
        float(compute_correlation(runs.mean(axis=0), actual)),
        states.from_level(actual[is_observed]).std(),
        np.median(states.from_level(runs[:, is_observed]).std(axis=1)),
        estimate_cycle_period(actual[None]),
        estimate_cycle_period(np.where(is_observed, runs[:_PERIOD_RUN_COUNT], np.nan)),
    )


def estimate_cycle_period(series: np.ndarray) -> float | None:
    """Return the lag of the first prominent peak of the rows' mean autocorrelation, or None.

    Examples
    --------
    >>> round(estimate_cycle_period(np.sin(np.arange(200)[None] * 2 * np.pi / 7.5)), 1)
    7.5
    """
    length = series.shape[1]
    centred = np.nan_to_num(series - np.nanmean(series, axis=1, keepdims=True))
    power = np.sum(np.abs(np.fft.rfft(centred, 2 * length)) ** 2, axis=0)
    autocovariance = np.fft.irfft(power)[: length // 2]
    if len(autocovariance) < 4 or autocovariance[0] <= 1e-20:
        return None
    acf = autocovariance / autocovariance[0]
    noise_level = max(0.1, 2.5 / np.sqrt(length * len(series)))
    prominence, interior = (acf - np.minimum.accumulate(acf))[1:-1], acf[1:-1]
    is_peak = (interior > acf[:-2]) & (interior >= acf[2:]) & (interior > 0)
    is_peak &= prominence > 2 * noise_level
    if not is_peak.any():
        return None
    lag = int(is_peak.argmax()) + 1
    left, peak, right = acf[lag - 1 : lag + 2]
    return float(lag + (right - left) / (2 * (2 * peak - left - right)))
