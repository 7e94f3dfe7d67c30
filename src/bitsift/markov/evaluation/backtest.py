"""Rolling-origin evaluation of the model and the reference forecasts on held-out data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import ndtr

from bitsift.markov.evaluation.metrics import (
    MIN_SCORED_VALUES,
    compute_correlation,
    compute_nan_mean,
    compute_normal_crps,
    compute_sample_crps,
)
from bitsift.markov.evaluation.reference_forecasts import (
    NormalForecast,
    compute_reference_forecasts,
)
from bitsift.markov.links.structure import Structure
from bitsift.markov.model.filtering import FilterResult
from bitsift.markov.series.panel import MEASURED

#: The model's name in the column "method".
MODEL_METHOD = "Markov model"
_KEY_SCHEMA = {"variable": pl.String, "horizon": pl.Int64, "method": pl.String, "n": pl.Int64}
SCORE_SCHEMA = _KEY_SCHEMA | dict.fromkeys(("correlation", "crps", "bits"), pl.Float64)
_HORIZONS = (1, 2, 3, 6, 12, 24)
#: Few runs add variance to a score but no bias. The first step is cheap, so it has more runs.
_FIRST_STEP_RUNS, _LATER_STEP_RUNS = 48, 16
#: The number of origins decreases once origins times steps times channels exceeds the budget.
_MIN_ORIGINS, _MAX_ORIGINS, _VALUE_BUDGET = 100, 600, 50_000


def score_forecasts(
    structure: Structure, filtered: FilterResult, test_rows: np.ndarray, rng: np.random.Generator
) -> pl.DataFrame:
    """Forecast from just before a sample of `test_rows`, and return a table of `SCORE_SCHEMA`."""
    panel, discretizations = filtered.panel, filtered.model.discretizations
    max_length = np.bincount(panel.replicate_index[test_rows]).max()
    horizons = [horizon for horizon in _HORIZONS if horizon == 1 or horizon <= max_length / 2]
    origin_budget = _VALUE_BUDGET // (horizons[-1] * len(filtered.model.channels))
    rows = rng.permutation(test_rows[~np.isnan(filtered.centres[test_rows, 0])])
    rows = np.sort(rows[: np.clip(origin_budget, _MIN_ORIGINS, _MAX_ORIGINS)])
    if not len(rows):
        return pl.DataFrame(schema=SCORE_SCHEMA)
    origins = rows - 1
    actual = filtered.get_future_levels(origins, horizons[-1])[:, np.subtract(horizons, 1)]
    references = compute_reference_forecasts(structure, filtered, origins, horizons)
    forecasts = {MODEL_METHOD: _forecast_with_model(filtered, origins, horizons, actual, rng)}
    for method, forecast in references.items():
        forecasts[method] = forecast.means, compute_normal_crps(*forecast, actual)
    scores = {
        method: np.dstack([compute_correlation(means, actual), compute_nan_mean(crps)]).tolist()
        for method, (means, crps) in forecasts.items()
    }
    counts, records = np.sum(~np.isnan(actual), axis=0).tolist(), list[tuple[object, ...]]()
    for variable in panel.get_variables(MEASURED):
        name, is_text = panel.names[variable], bool(discretizations[variable].labels)
        bits, scored_count = _compute_one_step_bits(
            replace(filtered, data_rows=rows), variable, {} if is_text else references
        )
        if is_text:
            records.append((name, 1, MODEL_METHOD, scored_count, None, None, bits[MODEL_METHOD]))
            continue
        records += [
            (
                name,
                horizon,
                method,
                count,
                *values[index][variable],
                None if index else bits[method],
            )
            for index, horizon in enumerate(horizons)
            if (count := counts[index][variable]) >= MIN_SCORED_VALUES
            for method, values in scores.items()
        ]
    return pl.DataFrame(records, SCORE_SCHEMA, orient="row").fill_nan(None)


def _forecast_with_model(
    filtered: FilterResult,
    origins: np.ndarray,
    horizons: Sequence[int],
    actual: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the model's means and CRPS, each of shape (origins, horizons, variables)."""
    initial = filtered.get_initial_states(origins)
    inputs = filtered.get_future_inputs(origins, horizons[-1])
    means, crps = np.empty((2, *actual.shape))
    for block, run_count in ((slice(1), _FIRST_STEP_RUNS), (slice(1, None), _LATER_STEP_RUNS)):
        if steps := horizons[block]:
            runs = filtered.model.simulate_levels(
                initial, inputs[:, : steps[-1]], run_count, rng, within_range=False, antithetic=True
            )
            draws = np.ascontiguousarray(np.moveaxis(runs[:, :, np.subtract(steps, 1)], 1, -1))
            # Antithetic draws are independent only within each half.
            halves = np.split(draws, 2, axis=-1)
            half_scores = [compute_sample_crps(half, actual[:, block]) for half in halves]
            means[:, block], crps[:, block] = draws.mean(axis=-1), np.mean(half_scores, axis=0)
    return means, crps


def _compute_one_step_bits(
    filtered: FilterResult, variable: int, references: Mapping[str, NormalForecast]
) -> tuple[dict[str, float], int]:
    """Return each method's mean surprisal of the next state, and the number of rows scored."""
    surprisals = {MODEL_METHOD: filtered.compute_surprisals(variable)}
    codes = np.maximum(filtered.get_observed_states(variable), 0)
    edges = filtered.get_lower_edges(variable, codes[:, None] + [0, 1])
    for method, (means, deviations) in references.items():
        probabilities = np.diff(ndtr((edges - means[:, :1, variable]) / deviations[0, variable]))
        surprisals[method] = -np.log2(filtered.smooth_probabilities(variable, probabilities[:, 0]))
    scored = np.column_stack(list(surprisals.values()))[~np.isnan(surprisals[MODEL_METHOD])]
    return dict(zip(surprisals, compute_nan_mean(scored).tolist(), strict=True)), len(scored)
