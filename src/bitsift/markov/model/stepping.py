"""The kernel that advances all variables through time, for filtering and for simulation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from bitsift.information.kernels import kernel
from bitsift.markov.links.channels import Channels
from bitsift.markov.model.context_tree import BASELINE, CATEGORY, DIFFERENCE
from bitsift.markov.model.predictor import VALUES_PER_OUTCOME, Predictor
from bitsift.markov.regression.basis_functions import N_KNOTS, compute_extrapolation_bounds


class PackedModel(NamedTuple):
    """The predictors of all variables, concatenated into flat arrays."""

    variable_index: np.ndarray
    category_code: np.ndarray
    standard_deviation: np.ndarray
    knots: np.ndarray
    #: For each channel: the fractional knot indices to which it is clipped as a source.
    extrapolation_bounds: np.ndarray
    #: For each variable: its channel if it is continuous or else -1, its range of terms, its root.
    layout: np.ndarray
    intercepts: np.ndarray
    terms: np.ndarray
    curves: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    cdf: np.ndarray
    outcome_values: np.ndarray


def pack_predictors(
    predictors: Sequence[Predictor],
    channels: Channels,
    standard_deviation: np.ndarray,
    knots: np.ndarray,
) -> PackedModel:
    """Concatenate the predictors for `run_steps`."""
    term_bounds = np.cumsum([0, *(len(predictor.terms) for predictor in predictors)])
    roots = np.cumsum([0, *(len(predictor.splits) for predictor in predictors)])
    first_channels = np.searchsorted(channels.variable_index, np.arange(len(predictors)))
    centre_channels = np.where([item.is_continuous for item in predictors], first_channels, -1)
    max_outcomes = max(len(predictor.outcome_values) for predictor in predictors)
    cdf = np.full((roots[-1], max_outcomes), np.inf)
    outcome_values = np.zeros((len(predictors), max_outcomes, VALUES_PER_OUTCOME))
    for variable, predictor in enumerate(predictors):
        nodes, outcome_count = slice(*roots[variable : variable + 2]), len(predictor.outcome_values)
        cdf[nodes, :outcome_count] = predictor.probabilities.cumsum(axis=1)
        padded_outcomes = np.minimum(np.arange(max_outcomes), outcome_count - 1)
        outcome_values[variable] = predictor.outcome_values[padded_outcomes]
    concatenated = {
        name: np.ascontiguousarray(np.concatenate([getattr(item, name) for item in predictors]))
        for name in ("terms", "curves", "splits", "thresholds")
    }
    return PackedModel(
        *(channels.variable_index, channels.category_code, standard_deviation, knots),
        extrapolation_bounds=np.array(list(map(compute_extrapolation_bounds, knots))),
        layout=np.column_stack([centre_channels, term_bounds[:-1], term_bounds[1:], roots[:-1]]),
        intercepts=np.array([predictor.intercept for predictor in predictors], dtype=float),
        cdf=cdf,
        outcome_values=outcome_values,
        **concatenated,
    )


@kernel
def run_steps(
    model: PackedModel,
    levels: np.ndarray,
    expected: np.ndarray,
    draws: np.ndarray,
    bounds: np.ndarray,
    centres: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Advance the model, replacing the uniform `draws` with levels in place.

    Parameters
    ----------
    model
        The packed predictors.
    levels
        Of shape (origins, steps, variables), starting with a complete history. After the history,
        NaN is replaced by a draw and a number is kept.
    expected
        The baseline, of shape (origins, steps, channels).
    draws
        Uniform variates, of shape (origins, runs, new steps, variables).
    bounds
        The lower and upper bound of each variable's draws.
    centres, leaves
        Unless they are empty, these receive the predictions of the last run.
    """
    step_count, variable_count = levels.shape[1], levels.shape[2]
    order = step_count - draws.shape[2]
    # Only the last steps are needed, so they are kept in ring buffers whose size is a power of two.
    mask = 1
    while mask < order:
        mask = 2 * mask + 1
    history = np.zeros((mask + 1, variable_count))
    knot_indices = np.zeros((mask + 1, len(model.variable_index)))
    for origin in range(len(levels)):
        baseline = expected[origin]
        for run in range(draws.shape[1]):
            for t in range(step_count):
                for variable in range(variable_count):
                    level = levels[origin, t, variable]
                    if t >= order:
                        channel, centre = model.layout[variable, 0], 0.0
                        if channel >= 0:
                            effect = _sum_curves(model, variable, knot_indices, t)
                            scale = model.standard_deviation[channel]
                            centre = baseline[t, channel] + scale * effect
                        node = _find_leaf(model, variable, history, baseline, t)
                        if len(leaves):
                            centres[t - order, variable] = centre
                            leaves[t - order, variable] = node - model.layout[variable, 3]
                        if math.isnan(level):
                            draw = draws[origin, run, t - order, variable]
                            level = centre + _invert_cdf(model, variable, node, draw)
                            level = min(max(level, bounds[variable, 0]), bounds[variable, 1])
                        draws[origin, run, t - order, variable] = level
                    history[t & mask, variable] = level
                for k in range(len(model.variable_index)):
                    level = history[t & mask, model.variable_index[k]]
                    knot_indices[t & mask, k] = _find_knot_index(model, k, level, baseline[t, k])


def _compile_inline[**Parameters, Value](
    function: Callable[Parameters, Value],
) -> Callable[Parameters, Value]:
    """Compile a helper of `run_steps` inline. Calls that pass the model would slow it by half."""
    compiled: Callable[Parameters, Value] = njit(forceinline=True, error_model="numpy")(function)
    return compiled


@_compile_inline
def _find_knot_index(model: PackedModel, channel: int, level: float, expected: float) -> float:
    """Return the fractional knot index of a channel's anomaly, which all its curves then use."""
    knots, code = model.knots, model.category_code[channel]
    value = level if code < 0 else 1.0 if level == code else 0.0
    value = (value - expected) / model.standard_deviation[channel]
    segment = 0
    for k in range(1, N_KNOTS - 1):
        segment += knots[channel, k] <= value
    lower = knots[channel, segment]
    fraction: float = (value - lower) / (knots[channel, segment + 1] - lower)
    return segment + (min(fraction, 1 - 1e-12) if fraction > 0 else 0.0)


@_compile_inline
def _sum_curves(model: PackedModel, variable: int, knot_indices: np.ndarray, t: int) -> float:
    terms, curves, mask = model.terms, model.curves, len(knot_indices) - 1
    total: float = model.intercepts[variable]
    for term in range(model.layout[variable, 1], model.layout[variable, 2]):
        product = 1.0
        for member in range(2 if terms[term, 2] >= 0 else 1):
            channel = terms[term, 2 * member]
            index = knot_indices[(t - terms[term, 2 * member + 1]) & mask, channel]
            if model.variable_index[channel] != variable:
                index = max(index, model.extrapolation_bounds[channel, 0])
                index = min(index, model.extrapolation_bounds[channel, 1])
            segment = int(index)
            lower = curves[term, member, segment]
            product *= lower + (index - segment) * (curves[term, member, segment + 1] - lower)
        total += product
    return total


@_compile_inline
def _find_leaf(
    model: PackedModel, variable: int, history: np.ndarray, baseline: np.ndarray, t: int
) -> int:
    splits, mask = model.splits, len(history) - 1
    root: int = model.layout[variable, 3]
    node = root
    while splits[node, 3]:
        kind, source, step = splits[node, 0], splits[node, 1], t - splits[node, 2]
        value = baseline[t, source] if kind == BASELINE else history[step & mask, source]
        if kind == DIFFERENCE:
            value -= history[(step - 1) & mask, source]
        threshold = model.thresholds[node]
        is_right = value == threshold if kind == CATEGORY else value >= threshold
        node = root + splits[node, 3] + int(is_right)
    return node


@_compile_inline
def _invert_cdf(model: PackedModel, variable: int, node: int, draw: float) -> float:
    """Return the quantile `draw` of a node's distribution."""
    cdf, outcome = model.cdf, 0
    # Counting without branches is faster than an early exit, which is mispredicted.
    for k in range(cdf.shape[1] - 1):
        outcome += cdf[node, k] <= draw
    lower = cdf[node, outcome - 1] if outcome else 0.0
    fraction = (draw - lower) / (cdf[node, outcome] - lower)
    index = int(fraction * VALUES_PER_OUTCOME) if 0 <= fraction < 1 else VALUES_PER_OUTCOME - 1
    value: float = model.outcome_values[variable, outcome, index]
    return value
