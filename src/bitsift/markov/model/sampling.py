"""The implementation of `SeriesModel`'s forecasts and simulations, and their output tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.data.table import find_column
from bitsift.markov.model.filtering import FilterResult, compute_final_state, filter_panel
from bitsift.markov.model.fitted_model import FittedModel, InitialState
from bitsift.markov.model.interventions import apply_sustained_effect
from bitsift.markov.series.inputs import SeriesData
from bitsift.markov.series.panel import TREATMENT, Panel
from bitsift.markov.series.preprocessing import align_panel
from bitsift.resampling.seeds import Seed, spawn_seeds

MAX_SIMULATED_VALUES = 20_000_000

#: The variables to fix, each at one value for all steps or at one value per step.
type Interventions = Mapping[str, ArrayLike] | None
#: Data to continue, "end", "beginning", or None for the default.
type StartOption = SeriesData | str | None


class Trajectories(NamedTuple):
    """Simulated levels of shape (runs, steps, variables), and the time index of each step."""

    levels: np.ndarray
    time_index: np.ndarray


def filter_data(model: FittedModel, data: SeriesData, *, allow_drift: bool = True) -> FilterResult:
    """Align user data with `model`, and predict each step from the previous ones."""
    panel, has_times = align_panel(data, model.last_rows)
    if not has_times:
        panel = _infer_time_offset(model, panel)
    return filter_panel(model, panel, allow_drift=allow_drift)


def _infer_time_offset(model: FittedModel, panel: Panel) -> Panel:
    """Date undated rows after the training data, unless another offset fits the baseline better."""
    baseline = model.baseline
    first, last = baseline.time_range[0], baseline.time_range[1]
    default = last + 1 if len(baseline.replicate_offsets[0]) == 1 else first
    max_period = int(np.ceil(min(max(baseline.periods, default=0), 400)))
    candidates = [default, first, *range(default + 1, default + max_period)]
    sample = panel.select_rows(np.arange(min(panel.row_count, 500)))
    series = model.channels.expand_levels(model.to_levels(sample))

    def compute_loss(offset: int) -> float:
        residuals = series - baseline.predict(sample.time_index + offset, sample.values)
        loss = float(np.nansum((residuals / baseline.standard_deviation[:, None]) ** 2))
        return loss * (1 if offset == default else 1.02)

    return replace(panel, time_index=panel.time_index + min(candidates, key=compute_loss))


def sample_trajectories(
    model: FittedModel,
    steps: int,
    runs: int,
    start: StartOption,
    interventions: Interventions,
    seed: Seed,
    *,
    within_range: bool,
) -> Trajectories:
    """Validate the options of `SeriesModel.simulate` or `forecast`, and simulate."""
    steps, runs = check_count("steps", steps), check_count("runs", runs)
    if (size := steps * runs * len(model.channels)) > MAX_SIMULATED_VALUES:
        raise InputError(
            t"{Argument('runs', runs)} and {Argument('steps', steps)} give {size:,} values, and "
            t"the limit is {MAX_SIMULATED_VALUES:,}. Lower one of them."
        )
    initial, names = (
        _resolve_start(model, start, allow_drift=not within_range),
        model.last_rows.names,
    )
    fixed_levels = np.full((1, steps, len(names)), np.nan)
    for name, value in (interventions or {}).items():
        variable = names.index(find_column(names, name, "The model"))
        fixed_levels[0, :, variable] = _encode_intervention(model, variable, value, steps)
        if np.ptp(fixed_levels[0, :, variable]) == 0:
            initial = apply_sustained_effect(model, initial, variable, fixed_levels[0, 0, variable])
    rng = np.random.default_rng(spawn_seeds(seed, 1)[0])
    levels = model.simulate_levels(initial, fixed_levels, runs, rng, within_range=within_range)[0]
    return Trajectories(levels, initial.time_index[0] + 1 + np.arange(steps))


def _resolve_start(model: FittedModel, start: StartOption, *, allow_drift: bool) -> InitialState:
    if start is None:
        start = "beginning" if model.last_rows.get_variables(TREATMENT) else "end"
    if not isinstance(start, str):
        filtered = filter_data(model, start, allow_drift=allow_drift)
        return filtered.get_initial_states(filtered.data_rows[-1:])
    if start not in ("beginning", "end"):
        raise InputError(
            t"{Argument('start')} must be 'end', 'beginning' or a table, got {start!r}."
        )
    return model.build_default_state() if start == "beginning" else compute_final_state(model)


def _encode_intervention(
    model: FittedModel, variable: int, value: ArrayLike, steps: int
) -> np.ndarray:
    """Validate the value or values of one variable, and convert them to levels."""
    states, values = model.discretizations[variable], np.atleast_1d(value)
    subject = t"{model.last_rows.names[variable]!r} in {Argument('set')}"
    if values.shape not in ((1,), (steps,)):
        raise InputError(
            t"{subject} needs one value, or one for each of the {steps:,} steps, got shape "
            t"{values.shape}."
        )
    if states.labels:
        if unknown := [str(label) for label in values if str(label) not in states.labels]:
            raise InputError(
                t"{subject} has no category {unknown[0]!r}. "
                t"Choose one of: {', '.join(states.labels)}."
            )
        return np.array([states.labels.index(str(label)) for label in values], dtype=float)
    try:
        numbers = values.astype(float)
    except TypeError, ValueError:
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise InputError(t"{subject} must be a number, got {value!r}.")
    if states.log_offset is not None and (numbers < 0).any():
        raise InputError(
            t"{subject} is modelled on a log scale and cannot be negative, got {numbers.min():g}."
        )
    # Zero has no logarithm, so it is replaced by the training minimum.
    minimum = model.predictors[variable].minimum
    return np.where((numbers == 0) & (states.log_offset == 0), minimum, states.to_level(numbers))


def build_simulation_table(model: FittedModel, trajectories: Trajectories) -> pl.DataFrame:
    """Build the table that `SeriesModel.simulate` returns."""
    levels, time_index = trajectories
    run, step = np.divmod(np.arange(len(levels) * len(time_index)), len(time_index))
    keys = {"run": pl.Series(run + 1), "step": pl.Series(step + 1)}
    keys["time"] = model.last_rows.time_grid.to_times(time_index)[step]
    return build_value_table(model, keys, levels.reshape(len(run), -1).T, round_integers=True)


def build_forecast_table(
    model: FittedModel, trajectories: Trajectories, coverage: float
) -> pl.DataFrame:
    """Build the table that `SeriesModel.forecast` returns."""
    levels, time_index = trajectories
    times = model.last_rows.time_grid.to_times(time_index)
    keys = pl.DataFrame({"step": np.arange(1, len(time_index) + 1), "time": times})
    probabilities, frames = [0.5, (1 - coverage) / 2, (1 + coverage) / 2], []
    for variable, states in enumerate(model.discretizations):
        values = states.from_level(levels[:, :, variable])
        median, low, high = np.quantile(values, probabilities, axis=0)
        frame = keys.select(pl.lit(model.last_rows.names[variable]).alias("variable"), pl.all())
        frame = frame.with_columns(mean=values.mean(axis=0), median=median, low=low, high=high)
        frames.append(frame.clear() if states.labels else frame)
    return pl.concat(frames)


def build_value_table(
    model: FittedModel, keys: Mapping[str, pl.Series], levels: np.ndarray, *, round_integers: bool
) -> pl.DataFrame:
    """Join the `keys` columns with `levels`, of shape (variables, rows), in the original units."""
    names, columns = model.last_rows.names, []
    for name, column in keys.items():
        # A variable may also be named "run" or "time".
        while name in names:
            name += "_"
        columns.append(column.alias(name))
    for variable, (name, states) in enumerate(zip(names, model.discretizations, strict=True)):
        values = states.from_level(levels[variable])
        if round_integers and model.is_integer[variable]:
            values = values.round()
        column = pl.Series(name, values, nan_to_null=True)
        if states.labels:
            column = pl.Series(name, states.labels).gather(column.cast(pl.UInt32))
        columns.append(column)
    return pl.DataFrame(columns)
