"""The arrays of a fitted model, and simulation from any initial state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bitsift.markov.baseline.model import Baseline
from bitsift.markov.links.channels import MAX_LAG, Channels, to_levels
from bitsift.markov.model.context_tree import BASELINE
from bitsift.markov.model.predictor import Predictor
from bitsift.markov.model.stepping import PackedModel, pack_predictors, run_steps
from bitsift.markov.regression.basis_functions import N_KNOTS
from bitsift.markov.series.discretization import Discretization
from bitsift.markov.series.panel import TREATMENT, Panel

#: The `centres` and `leaves` arguments of `run_steps` when the predictions are not recorded.
_NO_OUTPUTS = np.zeros((0, 0)), np.zeros((0, 0), np.int64)


class InitialState(NamedTuple):
    """The states from which simulations start.

    Attributes
    ----------
    history
        The latest levels, of shape (origins, order, variables).
    time_index
        The time index of each origin's last step.
    offsets
        The offsets from the baseline, of shape (origins, channels).
    """

    history: np.ndarray
    time_index: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class FittedModel:
    """All parameters of a fitted model.

    Attributes
    ----------
    last_rows
        The last steps of the training data, with its names, roles and time grid.
    discretizations, channels, baseline
        As in `Structure`.
    knots
        The anomalies at which each channel's curves are stored, of shape (channels, `N_KNOTS`).
    predictors
        The conditional distribution of each variable.
    noise_mixing
        The matrix that gives independent normal draws the residuals' contemporaneous correlation.
    is_integer
        Whether each variable has only integer values.
    """

    last_rows: Panel
    discretizations: Sequence[Discretization]
    channels: Channels
    baseline: Baseline
    knots: np.ndarray
    predictors: Sequence[Predictor]
    noise_mixing: np.ndarray
    is_integer: Sequence[bool]

    def check_integrity(self) -> None:
        """Raise `ValueError` if the arrays are inconsistent, as in a corrupt model file."""
        names, variable_index = self.last_rows.names, self.channels.variable_index
        per_variable = self.discretizations, self.predictors, self.is_integer, self.last_rows.roles
        baseline = self.baseline
        per_channel = self.channels.category_code, baseline.standard_deviation, baseline.mean
        if not (
            all(len(values) == len(names) for values in per_variable)
            and all(values.shape == variable_index.shape for values in per_channel)
            and variable_index.dtype == self.channels.category_code.dtype == np.int64
            and np.array_equal(np.unique(variable_index), np.arange(len(names)))
            and np.all(baseline.shifts[:, 1] > 0)
            and self.knots.shape == (len(variable_index), N_KNOTS)
            and self.noise_mixing.shape == (len(names), len(names))
        ):
            raise ValueError(
                f"Invalid model: its arrays are inconsistent with {len(names)} variables and "
                f"{len(variable_index)} channels"
            )
        for predictor in self.predictors:
            predictor.check_integrity(len(names), len(variable_index), MAX_LAG)
        texts = [*names, *(label for states in self.discretizations for label in states.labels)]
        if not all(isinstance(text, str) for text in texts) or len(set(names)) < len(names):
            raise ValueError("Invalid names: expected distinct variable names and string labels")

    @cached_property
    def order(self) -> int:
        """The longest lag that any predictor uses."""
        return max(predictor.order for predictor in self.predictors)

    @cached_property
    def packed(self) -> PackedModel:
        """The model in the layout of `run_steps`."""
        scales = self.baseline.standard_deviation
        return pack_predictors(self.predictors, self.channels, scales, self.knots)

    @cached_property
    def forecast_bounds(self) -> np.ndarray:
        """Each variable's bounds: far outside the data, but zero if that was its minimum."""
        bounds = []
        for states, predictor in zip(self.discretizations, self.predictors, strict=True):
            low, high, is_log = predictor.minimum, predictor.maximum, states.log_offset is not None
            margin = (high - low) * (1 if is_log else 1000)
            has_floor = bool(states.log_offset) if is_log else low == 0
            bounds.append((low if has_floor else low - margin, high + margin))
        return np.array(bounds, dtype=float)

    def get_contexts(self, variable: int) -> list[tuple[int, int]]:
        """Return the (variable, lag) pairs that the curves and the tree of `variable` use."""
        predictor, variable_index = self.predictors[variable], self.channels.variable_index.tolist()
        members = predictor.terms.reshape(-1, 2).tolist()
        in_curves = {(variable_index[channel], lag) for channel, lag in members if channel >= 0}
        splits = predictor.splits.tolist()
        in_tree = {(other, lag) for kind, other, lag, child in splits if child and kind != BASELINE}
        return sorted(in_curves | in_tree)

    def to_levels(self, panel: Panel) -> np.ndarray:
        """Transform `panel` to levels. A value without a logarithm becomes the training minimum."""
        levels = to_levels(self.discretizations, panel.values)
        for variable, states in enumerate(self.discretizations):
            if states.log_offset is not None:
                is_invalid = panel.values[variable] + states.log_offset <= 0
                levels[variable, is_invalid] = self.predictors[variable].minimum
        return levels

    def get_default_levels(self, expected: np.ndarray) -> np.ndarray:
        """Return the baseline `expected` for continuous variables, and the median for others."""
        channels = self.packed.layout[:, 0]
        medians = [predictor.median for predictor in self.predictors]
        return np.where(channels >= 0, expected[..., channels], medians)

    def build_default_state(self) -> InitialState:
        """Return the state at the default levels, just before the first training time."""
        time_index = self.baseline.time_range[0] + np.arange(-self.order, 0)
        values = np.repeat(self.last_rows.values[:, -1:], self.order, axis=1)
        history = self.get_default_levels(self.baseline.predict(time_index, values).T)
        for variable in self.last_rows.get_variables(TREATMENT):
            history[:, variable] = self.to_levels(self.last_rows)[variable, -1]
        return InitialState(history[None], time_index[-1:], np.zeros((1, len(self.knots))))

    def simulate_levels(
        self,
        initial: InitialState,
        fixed_levels: np.ndarray,
        run_count: int,
        rng: np.random.Generator,
        *,
        within_range: bool,
        antithetic: bool = False,
    ) -> np.ndarray:
        """Simulate from each origin.

        Parameters
        ----------
        initial
            The state at each origin.
        fixed_levels
            Of shape (origins, steps, variables): the levels to impose, and NaN for those to draw.
        run_count, rng
            The number of runs per origin, and the random generator.
        within_range
            Whether to clip to the observed range, and to keep trends constant after the data.
        antithetic
            Whether the second half of the runs uses antithetic draws, to reduce variance.

        Returns
        -------
        numpy.ndarray
            Levels of shape (origins, runs, steps, variables).
        """
        origin_count, steps, variable_count = fixed_levels.shape
        levels = np.concatenate([initial.history, fixed_levels], axis=1)
        treatments = {}
        for variable in self.last_rows.get_variables(TREATMENT):
            # A treatment keeps its last value unless it is fixed.
            doses = fixed_levels[:, :, variable]
            doses = np.where(np.isnan(doses), initial.history[:, -1:, variable], doses)
            levels[:, :, variable] = doses[:, np.maximum(np.arange(-self.order, steps), 0)]
            states = self.discretizations[variable]
            treatments[variable] = states.from_level(levels[:, :, variable].ravel())
        time_index = initial.time_index[:, None] + np.arange(1 - self.order, steps + 1)
        expected = self.baseline.predict(
            time_index.ravel(), treatments, extrapolate_trend=not within_range
        )
        expected = np.ascontiguousarray(expected.T).reshape(*time_index.shape, -1)
        expected += initial.offsets[:, None]
        draw_count = origin_count * (run_count // 2 if antithetic else run_count) * steps
        draws: np.ndarray = rng.standard_normal((draw_count, variable_count)) @ self.noise_mixing
        draws = ndtr(draws, out=draws).reshape(origin_count, -1, steps, variable_count)
        if antithetic:
            draws = np.concatenate([draws, 1 - draws], axis=1)
        last_levels = initial.history[:, -1]
        bounds = self._get_observed_range(last_levels) if within_range else self.forecast_bounds
        run_steps(self.packed, levels, expected, draws, bounds, *_NO_OUTPUTS)
        return draws

    def _get_observed_range(self, last_levels: np.ndarray) -> np.ndarray:
        """Return each variable's minimum and maximum over the training data and `last_levels`."""
        # The margin keeps the rounding error of the inverse logarithm inside the range.
        margin = np.array([1e-12 * (item.log_offset is not None) for item in self.discretizations])
        low, high = np.array([(item.minimum, item.maximum) for item in self.predictors]).T
        low = np.minimum(low + margin, last_levels.min(axis=0))
        return np.column_stack([low, np.maximum(high - margin, last_levels.max(axis=0))])
