"""Filtering: one-step-ahead prediction of observed data with a fitted model."""

from dataclasses import dataclass

import numpy as np

from bitsift.markov.model.fitted_model import FittedModel, InitialState
from bitsift.markov.model.predictor import VALUES_PER_OUTCOME
from bitsift.markov.model.stepping import run_steps
from bitsift.markov.regression.basis_functions import compute_knot_dispersion
from bitsift.markov.series.panel import MEASURED, TREATMENT, Panel

#: The number of steps over which a deviation from a trend is averaged.
_DRIFT_WINDOW = 16


@dataclass(frozen=True)
class FilterResult:
    """The one-step predictions of a panel. Arrays have one row per row of the padded `panel`.

    The methods that take a `variable` return one entry per element of `data_rows`.

    Attributes
    ----------
    model, panel
        The model, and the data padded for its order.
    data_rows
        The indices of the rows that are not padding.
    levels, imputed_levels
        The observed levels, and the same with missing values replaced by their predictions.
    expected_levels, offsets
        The channels' baseline, and the replicate's offset from it as estimated after each row.
    centres, leaves
        The location and the tree leaf of each prediction. A replicate's first centre is NaN.
    """

    model: FittedModel
    panel: Panel
    data_rows: np.ndarray
    levels: np.ndarray
    imputed_levels: np.ndarray
    expected_levels: np.ndarray
    offsets: np.ndarray
    centres: np.ndarray
    leaves: np.ndarray

    def get_initial_states(self, origins: np.ndarray) -> InitialState:
        """Return the model's state just after each of the rows `origins`."""
        history = self.imputed_levels[origins[:, None] + np.arange(1 - self.model.order, 1)]
        return InitialState(history, self.panel.time_index[origins], self.offsets[origins])

    def get_future_levels(self, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return the next levels, of shape (origins, steps, variables); NaN beyond the segment."""
        time_index, replicate_index = self.panel.time_index, self.panel.replicate_index
        horizons = np.arange(1, steps + 1)
        rows = np.minimum(origins[:, None] + horizons, len(time_index) - 1)
        is_contiguous = time_index[rows] - time_index[origins, None] == horizons
        is_contiguous &= replicate_index[rows] == replicate_index[origins, None]
        return np.where(is_contiguous[..., None], self.levels[rows], np.nan)

    def get_future_inputs(self, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return `get_future_levels` for inputs and treatments, and NaN for measured variables."""
        is_measured = np.array(self.panel.roles) == MEASURED
        return np.where(is_measured, np.nan, self.get_future_levels(origins, steps))

    def get_observed_states(self, variable: int) -> np.ndarray:
        """Return the state index in each row, or -1 where it is missing."""
        codes = self.model.discretizations[variable].encode(self.panel.values[variable])
        observed: np.ndarray = codes[self.data_rows]
        return observed

    def get_lower_edges(self, variable: int, codes: np.ndarray) -> np.ndarray:
        """Return the level at the lower edge of the states `codes` in each row."""
        states = self.model.discretizations[variable]
        edges: np.ndarray = np.concatenate([[-np.inf], states.to_level(states.edges), [np.inf]])[
            codes
        ]
        if states.scheme == "dynamic":
            edges = edges + self.imputed_levels[self.data_rows - 1, variable, None]
        return edges

    def smooth_probabilities(self, variable: int, probabilities: np.ndarray) -> np.ndarray:
        """Mix in a uniform distribution, so that a state absent from the data remains possible."""
        weight = 1 / (self.model.predictors[variable].row_count + 2)
        state_count = len(self.model.discretizations[variable])
        smoothed: np.ndarray = (1 - weight) * np.maximum(probabilities, 0) + weight / state_count
        return smoothed

    def predict_distributions(self, variable: int) -> np.ndarray:
        """Return the probability of each state, of shape (rows, states)."""
        state_count = len(self.model.discretizations[variable])
        return self._compute_probabilities(variable, np.arange(state_count + 1)[None])

    def compute_surprisals(self, variable: int) -> np.ndarray:
        """Return the surprisal of the observed state in each row, in bits.

        It is NaN unless the variable is also observed in one of the previous `model.order` steps.
        """
        codes = self.get_observed_states(variable)
        probabilities = self._compute_probabilities(
            variable, np.maximum(codes, 0)[:, None] + [0, 1]
        )
        counts = np.append(0, np.cumsum(~np.isnan(self.levels[:, variable])))
        has_history = counts[self.data_rows] > counts[self.data_rows - self.model.order]
        return np.where((codes >= 0) & has_history, -np.log2(probabilities[:, 0]), np.nan)

    def predict_levels(self, variable: int) -> np.ndarray:
        """Return the median level, or the most probable category, in each row."""
        predictor = self.model.predictors[variable]
        if self.model.discretizations[variable].labels:
            node_values = predictor.probabilities.argmax(axis=1).astype(float)
        else:
            cdf = predictor.probabilities.cumsum(axis=1)
            outcomes, nodes = np.argmax(cdf > 0.5, axis=1), np.arange(len(cdf))
            fractions = 1 - (cdf[nodes, outcomes] - 0.5) / predictor.probabilities[nodes, outcomes]
            indices = np.clip(fractions * VALUES_PER_OUTCOME, 0, VALUES_PER_OUTCOME - 1).astype(int)
            node_values = predictor.outcome_values[outcomes, indices]
        rows = self.data_rows
        levels = self.centres[rows, variable] + node_values[self.leaves[rows, variable]]
        clipped: np.ndarray = np.clip(levels, *self.model.forecast_bounds[variable])
        return clipped

    def _compute_probabilities(self, variable: int, codes: np.ndarray) -> np.ndarray:
        """Return the probabilities of all but the last of the consecutive states `codes`."""
        predictor, rows = self.model.predictors[variable], self.data_rows
        leaves, centres = self.leaves[rows, variable], self.centres[rows, variable, None]
        if predictor.is_continuous:
            residuals = self.get_lower_edges(variable, codes) - np.nan_to_num(centres)
            probabilities = np.diff(predictor.compute_cdf(leaves, residuals), axis=1)
        else:
            probabilities = predictor.probabilities[leaves[:, None], codes[:, :-1]]
        smoothed = self.smooth_probabilities(variable, probabilities)
        return np.where(np.isnan(centres), np.nan, smoothed)


def filter_panel(
    model: FittedModel, panel: Panel, offsets: np.ndarray | None = None, *, allow_drift: bool = True
) -> FilterResult:
    """Predict each step of a panel from the previous steps.

    Parameters
    ----------
    model
        The fitted model.
    panel
        The data, without padding.
    offsets
        Each channel's offset from its baseline. By default, estimated online in each replicate.
    allow_drift
        Whether the offsets also track deviations from a trend after the training period.

    Returns
    -------
    FilterResult
    """
    order, baseline = model.order, model.baseline
    data_rows, panel = panel.get_padded_indices(order), panel.pad_rows(order)
    for variable in panel.get_variables(TREATMENT):
        doses = panel.compute_replicate_means(panel.values[variable])
        panel.values[variable] = doses[panel.replicate_index]
    levels = model.to_levels(panel)
    expected = baseline.predict(panel.time_index, panel.values)
    replicate_starts = np.searchsorted(panel.replicate_index, np.arange(len(panel.replicates)))
    starts = replicate_starts[panel.replicate_index]
    deviations = model.channels.expand_levels(levels) - expected
    if offsets is None and baseline.replicate_offsets.any():
        row_offsets = _compute_running_means(deviations, starts, baseline.shrinkage_pseudocount)
    else:
        row_offsets = np.broadcast_to(0.0 if offsets is None else offsets[:, None], expected.shape)
    if allow_drift:
        drift = _estimate_drift(model, deviations - row_offsets, starts)
        row_offsets = row_offsets + (panel.time_index > baseline.time_range[1]) * drift
    # Each row uses the offsets estimated before it. A replicate's first row is not predicted.
    previous_rows = np.maximum(np.arange(panel.row_count) - 1, starts + order)
    adjusted = np.ascontiguousarray((expected + row_offsets[:, previous_rows]).T)
    imputed = np.ascontiguousarray(levels.T)
    presample = replicate_starts[:, None] + np.arange(order + 1)
    first_levels = imputed[replicate_starts + order]
    imputed[presample] = _build_presample(model, first_levels, adjusted[presample])
    draws = np.full((1, 1, len(imputed) - order, imputed.shape[1]), 0.5)
    centres, leaves = np.zeros(imputed.shape), np.zeros(imputed.shape, np.int64)
    outputs = centres[order:], leaves[order:]
    run_steps(model.packed, imputed[None], adjusted[None], draws, model.forecast_bounds, *outputs)
    imputed[order:] = draws[0, 0]
    centres[presample] = np.nan
    return FilterResult(
        model, panel, data_rows, levels.T, imputed, expected.T, row_offsets.T, centres, leaves
    )


def compute_final_state(model: FittedModel) -> InitialState:
    """Return the model's state at the end of the training data."""
    offsets = model.baseline.replicate_offsets[:, -1] * model.baseline.standard_deviation
    filtered = filter_panel(model, model.last_rows, offsets)
    return filtered.get_initial_states(filtered.data_rows[-1:])


def _build_presample(
    model: FittedModel, first_levels: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """Build each replicate's presample, with the same deviation from baseline as its first row."""
    defaults = model.get_default_levels(expected)
    deviations = np.nan_to_num(first_levels - defaults[:, -1])
    first_levels = np.where(np.isnan(first_levels), defaults[:, -1], first_levels)
    is_continuous = [predictor.is_continuous for predictor in model.predictors]
    return np.where(is_continuous, defaults + deviations[:, None], first_levels[:, None])


def _estimate_drift(model: FittedModel, deviations: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each trending channel's recent mean deviation, shrunk to zero unless it is large."""
    baseline, drift = model.baseline, np.zeros(deviations.shape)
    has_trend = baseline.trend_coefficients[:, 1:].any(axis=1)
    has_trend |= baseline.shift_coefficients.any(axis=1)
    has_trend &= np.isin(np.arange(len(drift)), model.packed.layout[:, 0])
    window_starts = np.maximum(starts, np.arange(len(starts)) - _DRIFT_WINDOW)
    means = _compute_running_means(deviations[has_trend], window_starts, np.zeros(has_trend.sum()))
    dispersions = baseline.standard_deviation * list(map(compute_knot_dispersion, model.knots))
    thresholds = dispersions[has_trend, None] / 2
    drift[has_trend] = means * np.maximum(1 - thresholds**2 / (means**2 + 1e-100), 0)
    return drift


def _compute_running_means(
    deviations: np.ndarray, starts: np.ndarray, pseudocounts: np.ndarray
) -> np.ndarray:
    """Average each channel from after row ``starts[t]`` to row t, shrunk toward zero."""
    sums, counts = np.nancumsum(deviations, axis=1), np.cumsum(~np.isnan(deviations), axis=1)
    denominators = counts - counts[:, starts] + pseudocounts[:, None] + 1e-9
    means: np.ndarray = (sums - sums[:, starts]) / denominators
    return means
