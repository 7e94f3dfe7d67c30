"""The result of ``bitsift simulate``: simulated series, and the effect of an intervention."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from bitsift.data.formatting import format_count
from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.data.table import Table, find_column
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.interventions import estimate_between_slopes
from bitsift.markov.model.sampling import (
    Trajectories,
    build_forecast_table,
    build_simulation_table,
    sample_trajectories,
)
from bitsift.markov.model.series_model import SeriesModel
from bitsift.markov.series.panel import MEASURED, TREATMENT

_MAX_JSON_VALUES = 200_000
_MAX_PLOTTED_STEPS = 400
_MAX_SUMMARY_VARIABLES = 15
_STATISTICS_SCHEMA = {"variable": pl.String} | dict.fromkeys(
    ("mean", "sd", "min", "max", "mean_if_unset"), pl.Float64
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SimulationResult(Result):
    """Simulated series.

    Attributes
    ----------
    variables, steps, runs
        The variable names, and the length and the number of the series.
    held
        The value of each fixed variable.
    statistics
        Each numeric variable's mean, standard deviation and range. With an intervention,
        `mean_if_unset` is its mean under the same random numbers without the intervention.
    series
        `simulation` by column for the JSON, or None if there are too many values.
    simulation
        The columns run, step and time, then the variables.
    bands
        The median and 90% interval of the first steps of each scenario, for the report.
    is_example
        Whether the model was fitted to the built-in example.
    """

    kind: ClassVar[str] = "simulate"
    null_reasons: ClassVar[Mapping[str, str]] = frozendict(
        series="There are too many values for JSON. They are in simulation.csv.",
        mean_if_unset="Nothing was set.",
    )

    variables: list[str]
    steps: int
    runs: int
    held: dict[str, str | float]
    statistics: pl.DataFrame
    series: dict[str, pl.Series] | None
    simulation: pl.DataFrame = field(metadata=NOT_IN_JSON)
    bands: pl.DataFrame = field(metadata=NOT_IN_JSON)
    is_example: bool = False

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the series and their statistics, by file name."""
        return {"simulation": self.simulation, "statistics": self.statistics}

    @property
    def headline(self) -> str:
        """One sentence with the size of the simulation and its interventions."""
        held = ", ".join(f"{name} at {value}" for name, value in self.held.items())
        return (
            f"Simulated {format_count(self.runs, 'run')} of {format_count(self.steps, 'step')}"
            f"{' of the example microcosm' * self.is_example}"
            f"{f', holding {held}' if held else ''}."
        )

    def summary(self) -> str:
        """Return the headline, and each variable's mean and range."""
        lines, rows = [self.headline], self.statistics.head(_MAX_SUMMARY_VARIABLES).rows()
        for name, mean, _, minimum, maximum, control_mean in rows:
            control = f" ({_format_number(control_mean)} without the setting)" if self.held else ""
            value_range = f"from {_format_number(minimum)} to {_format_number(maximum)}"
            lines.append(f"  {name}: mean {_format_number(mean)}{control}, {value_range}")
        if omitted_count := len(self.statistics) - len(rows):
            lines.append(f"  and {omitted_count} more")
        return "\n".join(lines)


def run_simulation(
    model: SeriesModel,
    steps: int,
    *,
    runs: int,
    start: Table | str | None,
    interventions: Mapping[str, str | float],
    seed: int,
) -> SimulationResult:
    """Simulate, and with an intervention also a control with the same random numbers.

    Parameters
    ----------
    model
        The fitted model.
    steps, runs, start, seed
        As in `SeriesModel.simulate`.
    interventions
        The value of each variable to fix.

    Returns
    -------
    SimulationResult
    """
    fitted, names = model.engine_, model.variables_
    held = {find_column(names, name, "The model"): value for name, value in interventions.items()}
    scenarios = {"as set": held, "without the setting": {}} if held else {"simulated": held}
    frames, bands = [], []
    for scenario, values in scenarios.items():
        trajectories = sample_trajectories(
            fitted, steps, runs, start, values, seed, within_range=True
        )
        frames.append(build_simulation_table(fitted, trajectories))
        bands.append(_build_bands(fitted, trajectories).with_columns(scenario=pl.lit(scenario)))
    simulation = frames[0]
    reading_notes = start.guesses if isinstance(start, Table) else ()
    return SimulationResult(
        settings={"steps": steps, "runs": runs, "start": getattr(start, "source", start)},
        seed=seed,
        notes=(*reading_notes, *_build_notes(fitted, held, simulation, frames[-1])),
        variables=names,
        steps=steps,
        runs=runs,
        held=held,
        statistics=_compute_statistics(names, *frames),
        series=_to_columns(simulation) if np.prod(simulation.shape) <= _MAX_JSON_VALUES else None,
        simulation=simulation,
        bands=pl.concat(bands),
    )


def _build_bands(model: FittedModel, trajectories: Trajectories) -> pl.DataFrame:
    """Summarize the first steps of all runs, with the first run in the column "first"."""
    levels = trajectories.levels[:, :_MAX_PLOTTED_STEPS]
    time_index = trajectories.time_index[:_MAX_PLOTTED_STEPS]
    first_run = build_forecast_table(model, Trajectories(levels[:1], time_index), 0.9)["median"]
    bands = build_forecast_table(model, Trajectories(levels, time_index), 0.9)
    return bands.with_columns(first=first_run)


def _compute_statistics(
    variables: list[str], simulation: pl.DataFrame, control: pl.DataFrame | None = None
) -> pl.DataFrame:
    records = []
    for column in simulation[variables]:
        if column.dtype.is_numeric():
            statistics = column.mean(), column.std(ddof=0), column.min(), column.max()
            control_mean = None if control is None else control[column.name].mean()
            records.append((column.name, *statistics, control_mean))
    return pl.DataFrame(records, _STATISTICS_SCHEMA, orient="row")


def _format_number(value: float) -> str:
    """Format four significant digits without an exponent: 154,000 rather than 1.54e+05."""
    return f"{float(f'{value:.4g}'):,.12g}"


def _to_columns(simulation: pl.DataFrame) -> dict[str, pl.Series]:
    # A long run may pass the year 9999, the maximum of Python's datetime.
    return simulation.with_columns(
        pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    ).to_dict()


def _build_notes(
    model: FittedModel, held: Mapping[str, object], simulation: pl.DataFrame, control: pl.DataFrame
) -> list[str]:
    notes = []
    for variable, name in enumerate(model.last_rows.names):
        role, states = model.last_rows.roles[variable], model.discretizations[variable]
        if role == TREATMENT:
            value = control[name][0] if states.labels else f"{control[name][0]:g}"
            notes.append(f"Unless it is set, {name!r} is {value}, as in the last replicate.")
        if name not in held:
            continue
        if role == MEASURED:
            notes.append(
                f"{name!r} was measured, not set, in the data. "
                "The outcome holds only if its links are causes."
            )
        offsets = model.baseline.replicate_offsets[model.channels.variable_index == variable]
        if estimate_between_slopes(model, variable) is not None:
            notes.append(
                f"Brief changes in {name!r} and its lasting levels had different effects, so the "
                "outcome follows the baselines of the replicates that had it at different levels."
            )
        elif role != TREATMENT and offsets.any():
            notes.append(
                f"The response to {name!r} was learnt from its changes within replicates. What "
                "lasting differences between replicates did is not in the model."
            )
        predictor = model.predictors[variable]
        low, high = states.from_level(np.array([predictor.minimum, predictor.maximum]))
        tolerance = 1e-9 * (high - low)
        if not states.labels and not low - tolerance <= simulation[name][0] <= high + tolerance:
            notes.append(
                f"The data hold {name!r} only from {low:.4g} to {high:.4g}. "
                "Just beyond that, its effects stop growing."
            )
    return notes
