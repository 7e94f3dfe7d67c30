"""The reference forecasts of the validation: linear VAR, persistence and seasonal mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitsift.markov.links.structure import Structure
from bitsift.markov.model.filtering import FilterResult
from bitsift.markov.regression.basis_functions import EXTRAPOLATION_MARGIN
from bitsift.markov.regression.least_squares import compute_cholesky, compute_whitening_matrix

_MAX_COLUMNS = 400
_MAX_ROWS = 20_000
_SHRINKAGE_PENALTIES = np.array([1e9, 10, 1, 0.1, 0.01, 0.001, 1e-9])


class NormalForecast(NamedTuple):
    """Means by (origin, horizon, variable), and standard deviations by (horizon, variable)."""

    means: np.ndarray
    standard_deviations: np.ndarray


def compute_reference_forecasts(
    structure: Structure, filtered: FilterResult, origins: np.ndarray, horizons: Sequence[int]
) -> dict[str, NormalForecast]:
    """Return each method's forecasts, which are NaN for text. The VAR uses the model's baseline."""
    numeric = [index for index, states in enumerate(structure.discretizations) if not states.labels]
    if not numeric:
        return {}
    channels = [structure.channels.get_first_channel(variable) for variable in numeric]
    mean, scale = structure.baseline.mean[channels], structure.baseline.standard_deviation[channels]
    levels, expected = filtered.levels[:, numeric], filtered.expected_levels[:, channels]
    offsets, training = filtered.offsets[:, channels], structure.anomalies[channels].T
    future_baseline = expected[np.minimum(origins[:, None] + horizons, len(levels) - 1)]
    future_baseline += offsets[origins, None]

    replicate_index = structure.panel.replicate_index
    padded_index = np.arange(len(replicate_index)) - np.searchsorted(
        replicate_index, replicate_index
    )
    var = _VectorAutoregression(training, padded_index - structure.max_lag, structure.max_lag)
    anomalies = _fill_forward((levels - (expected + offsets)) / scale)
    # One value far outside the training range would corrupt every forecast, so the VAR gets
    # clipped values, and the excess is added to that variable's own forecast.
    low, high = np.quantile(np.nan_to_num(training), [0, 1], axis=0)
    margin = EXTRAPOLATION_MARGIN * (high - low)
    clipped = anomalies.clip(low - margin, high + margin)
    var_means, var_deviations = var.forecast(clipped, origins, horizons)
    var_means += (anomalies - clipped)[origins, None]

    last_levels = mean + _fill_forward(levels - mean)[origins, None]
    history = structure.levels[numeric].T
    changes = np.array([_compute_rms(history[lag:] - history[:-lag]) for lag in horizons])

    def expand_to_all_variables(means: np.ndarray, deviations: np.ndarray) -> NormalForecast:
        stacked = np.full((len(origins) + 1, len(horizons), len(structure.discretizations)), np.nan)
        stacked[:-1, :, numeric], stacked[-1:, :, numeric] = means, deviations
        return NormalForecast(stacked[:-1], stacked[-1])

    forecasts = {
        "linear VAR": (future_baseline + scale * var_means, scale * var_deviations),
        "persistence": (last_levels, np.where(changes > 2e-9, changes, scale)),
        "seasonal mean": (future_baseline, scale * _compute_rms(training)),
    }
    return {method: expand_to_all_variables(*forecast) for method, forecast in forecasts.items()}


def _fill_forward(anomalies: np.ndarray) -> np.ndarray:
    """Replace NaN with the previous value in its column, or with 0 if there is none."""
    rows = np.where(np.isnan(anomalies), 0, np.arange(len(anomalies))[:, None])
    filled: np.ndarray = np.nan_to_num(
        np.take_along_axis(anomalies, np.maximum.accumulate(rows), 0)
    )
    return filled


def _compute_rms(values: np.ndarray) -> np.ndarray:
    """Return the root mean square of each column, ignoring NaN."""
    counts = np.maximum(np.sum(~np.isnan(values), axis=0), 1)
    rms: np.ndarray = np.sqrt(np.nansum(values**2, axis=0) / counts) + 1e-9
    return rms


def _fit_shrinkage_path(
    design: np.ndarray, targets: np.ndarray, ridge: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the VAR's coefficients and effective degrees of freedom under each penalty."""
    gram, products = design.T @ design + np.diag(ridge), design.T @ targets
    prior = np.zeros(products.shape)
    for variable in range(targets.shape[1]):
        ar_columns = np.r_[0, 1 + variable : len(gram) : targets.shape[1]]
        ar_gram = gram[np.ix_(ar_columns, ar_columns)]
        prior[ar_columns, variable] = np.linalg.lstsq(ar_gram, products[ar_columns, variable])[0]
    scale = np.sqrt(gram.diagonal() + 1e-9)[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(gram / scale / scale.T)
    eigenvectors, inverses = eigenvectors / scale, 1 / (eigenvalues + _SHRINKAGE_PENALTIES[:, None])
    projections = eigenvectors.T @ (products - gram @ prior)
    coefficients = prior + eigenvectors @ (inverses[:, :, None] * projections)
    return coefficients, np.maximum(inverses @ eigenvalues, len(ar_columns))


class _VectorAutoregression:
    """A linear VAR, with its order selected by AIC.

    Each equation is shrunk toward the variable's univariate autoregression, by the penalty that
    best predicts the last quarter of the rows. Without shrinkage, a VAR of many persistent series
    is far worse than persistence.

    `anomalies` has shape (rows, variables). `index_in_replicate` is negative in the padding.
    """

    def __init__(self, anomalies: np.ndarray, index_in_replicate: np.ndarray, max_lag: int) -> None:
        width = anomalies.shape[1]
        observed_rows = np.flatnonzero(~np.isnan(anomalies).all(axis=1))
        max_order = max(1, min(max_lag, _MAX_COLUMNS // width, len(observed_rows) // (4 * width)))
        rows = observed_rows[index_in_replicate[observed_rows] >= max_order][-_MAX_ROWS:]
        filled = _fill_forward(anomalies)
        lags = (filled[rows - lag] for lag in range(1, max_order + 1))
        design, targets = np.hstack([np.ones((len(rows), 1)), *lags]), filled[rows]
        # A ridge of one mean squared first difference stabilizes nearly collinear lags.
        ridge = np.append(0, np.tile(np.mean((targets - filled[rows - 1]) ** 2, axis=0), max_order))
        whitening = compute_whitening_matrix(design.T @ design + np.diag(ridge))
        scores, target_gram = whitening @ (design.T @ targets), filled[rows].T @ targets

        def compute_aic(size: int) -> float:
            diagonal = compute_cholesky(target_gram - scores[:size].T @ scores[:size]).diagonal()
            return float(2 * len(rows) * np.log(diagonal + 1e-6).sum() + 2 * size * width)

        size = min(range(1 + width, len(whitening) + 1, width), key=compute_aic)
        self.order, design = (size - 1) // width, design[:, :size]
        split = 3 * len(rows) // 4
        path = _fit_shrinkage_path(design[:split], targets[:split], ridge[:size])[0]
        best = np.abs(targets[split:] - design[split:] @ path).sum(axis=1).argmin(axis=0)
        path, effective_df = _fit_shrinkage_path(design, targets, ridge[:size])
        self.coefficients = path[best, :, np.arange(width)].T
        residuals = anomalies[rows] - design @ self.coefficients
        correction = np.sqrt(len(rows) / np.maximum(len(rows) - effective_df[best], 1))
        scale = _compute_rms(residuals) * correction
        residuals = np.nan_to_num(residuals)
        residuals *= scale / (np.linalg.norm(residuals, axis=0) + 1e-300)
        self.covariance = residuals.T @ residuals

    def forecast(
        self, anomalies: np.ndarray, origins: np.ndarray, horizons: Sequence[int]
    ) -> NormalForecast:
        """Forecast each of `horizons` from each of the rows `origins` of complete `anomalies`."""
        width, intercepts, slopes = anomalies.shape[1], self.coefficients[0], self.coefficients[1:]
        state = np.hstack([anomalies[np.maximum(origins - lag, 0)] for lag in range(self.order)])
        impulse_responses = np.eye(width, state.shape[1])
        means, variances = [], []
        for _ in range(horizons[-1]):
            means.append(intercepts + state @ slopes)
            latest = impulse_responses[:, :width]
            variances.append(np.sum(latest * (self.covariance @ latest), axis=0))
            state = np.hstack([means[-1], state[:, :-width]])
            impulse_responses = np.hstack(
                [impulse_responses @ slopes, impulse_responses[:, :-width]]
            )
        indices, deviations = np.subtract(horizons, 1), np.sqrt(np.cumsum(variances, axis=0))
        return NormalForecast(np.stack(means, axis=1)[:, indices], deviations[indices] + 1e-9)
