"""Sustained interventions whose effect between replicates differs from the effect within them.

Links are estimated from changes within replicates. A short pulse of nutrient may dilute the algae
that a sustained supply increases, and only the replicate offsets show the second effect.
"""

import numpy as np
from scipy.special import stdtrit

from bitsift.data.errors import Argument, InputError
from bitsift.markov.model.fitted_model import FittedModel, InitialState
from bitsift.markov.series.panel import INPUT

_MIN_REPLICATES = 4
_STEADY_STATE_STEPS, _STEADY_STATE_RUNS = 200, 20


def apply_sustained_effect(
    model: FittedModel, initial: InitialState, variable: int, level: float
) -> InitialState:
    """Shift the offsets to those of replicates with `variable` at `level`, if the links do not."""
    slopes = estimate_between_slopes(model, variable)
    if slopes is None:
        return initial
    channel = model.channels.get_first_channel(variable)
    means = _get_replicate_means(model, channel)
    if abs(level - np.clip(level, means.min(), means.max())) > 0.1 * np.ptp(means):
        states = model.discretizations[variable]
        low, high, value = states.from_level(np.array([means.min(), means.max(), level]))
        raise InputError(
            t"{Argument('set')} fixes {model.last_rows.names[variable]!r} at {value:.4g}, where "
            t"its effect is not estimable: its transient and sustained effects differ, and the "
            t"replicates have sustained levels only from {low:.4g} to {high:.4g}. "
            t"Set a value in that range."
        )
    change = level - model.baseline.mean[channel] - initial.offsets[:, channel, None]
    return initial._replace(offsets=initial.offsets + change * slopes)


def estimate_between_slopes(model: FittedModel, variable: int) -> np.ndarray | None:
    """Regress each channel's replicate offsets on those of an input.

    Returns the slopes if one is significant and differs from the links' steady-state response,
    and None otherwise.
    """
    channel, baseline = model.channels.get_first_channel(variable), model.baseline
    means = _get_replicate_means(model, channel)
    if not _is_exogenous(model, variable) or len(means) < _MIN_REPLICATES or not np.ptp(means):
        return None
    centred = means - means.mean()
    offsets = baseline.standard_deviation[:, None] * baseline.replicate_offsets
    offsets -= offsets.mean(axis=1, keepdims=True)
    slopes: np.ndarray = offsets @ centred / (centred @ centred)
    residual_df = len(means) - 2
    residual_squares = np.sum((offsets - slopes[:, None] * centred) ** 2, axis=1)
    standard_errors = np.sqrt(residual_squares / residual_df / (centred @ centred))
    margins = stdtrit(residual_df, 1 - 0.025 / len(slopes)) * standard_errors
    low, high = (
        _simulate_steady_state(model, variable, level) for level in (means.min(), means.max())
    )
    discrepancies = np.abs(slopes - (high - low) / np.ptp(means))
    is_unexplained = discrepancies > np.maximum(margins, np.abs(slopes) / 2)
    return slopes if ((np.abs(slopes) > margins) & is_unexplained).any() else None


def _is_exogenous(model: FittedModel, variable: int) -> bool:
    """Test whether a numeric variable is an input, or is discrete and has no sources."""
    if model.discretizations[variable].labels:
        return False
    has_sources = any(source != variable for source, _ in model.get_contexts(variable))
    is_discrete = not model.predictors[variable].is_continuous
    return model.last_rows.roles[variable] == INPUT or (is_discrete and not has_sources)


def _get_replicate_means(model: FittedModel, channel: int) -> np.ndarray:
    baseline = model.baseline
    offsets = baseline.standard_deviation[channel] * baseline.replicate_offsets[channel]
    means: np.ndarray = baseline.mean[channel] + offsets
    return means


def _simulate_steady_state(model: FittedModel, variable: int, level: float) -> np.ndarray:
    """Return each channel's mean after burn-in, with `variable` fixed and without offsets."""
    variable_count = len(model.discretizations)
    fixed_levels = np.full((1, _STEADY_STATE_STEPS, variable_count), np.nan)
    fixed_levels[:, :, variable] = level
    initial, rng = model.build_default_state(), np.random.default_rng(0)
    levels = model.simulate_levels(
        initial, fixed_levels, _STEADY_STATE_RUNS, rng, within_range=True
    )
    after_burn_in = levels[0, :, _STEADY_STATE_STEPS // 2 :].reshape(-1, variable_count)
    means: np.ndarray = model.channels.expand_levels(after_burn_in.T).mean(axis=1)
    return means
