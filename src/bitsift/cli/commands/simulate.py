"""``bitsift simulate``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bitsift.cli.commands.drivers import analyse_example
from bitsift.cli.options import DEFAULT_RUN_OPTIONS, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions, RepeatableOption
from bitsift.cli.runner import check_input, run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.data.table import Table
lazy from bitsift.markov.model.series_model import SeriesModel
lazy from bitsift.markov.model.simulation import SimulationResult, run_simulation
lazy from bitsift.markov.options import DriverOptions
lazy from bitsift.readers.table import read_table
lazy from bitsift.serialization import load


def run_simulate(
    model: Path | None = None,
    /,
    *,
    steps: int = 100,
    runs: int = 1,
    start: str | None = None,
    settings: Annotated[RepeatableOption, Parameter(name="--set")] = None,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Simulate series from a model that "bitsift drivers" saved, with optional interventions.

    Parameters
    ----------
    model
        The model.bitsift of a drivers run, or its output directory.
    steps
        The length of each series.
    runs
        The number of series. From 10 on, the report draws their band.
    start
        A table to continue from, "end" to continue the fitted data, or "beginning" to restart
        at its first time. The default is end, or beginning where there is a treatment.
    settings
        Fix a variable at a value, such as dose=0. Can be repeated.
    """
    check_input(model, run)
    interventions = {}
    for setting in settings or []:
        name, _, value = setting.rpartition("=")
        if not name or not value:
            raise InputError(f"--set must be NAME=VALUE, such as dose=0, got {setting!r}.")
        interventions[name] = value.strip()

    def simulate_model() -> SimulationResult:
        fitted = analyse_example(run, DriverOptions()).model if model is None else load(model)
        if not isinstance(fitted, SeriesModel):
            raise InputError(
                f"{model} contains a {type(fitted).__name__}. Pass the model of a drivers run."
            )
        initial = _read_start(start, reading)
        result = run_simulation(
            fitted, steps, runs=runs, start=initial, interventions=interventions, seed=run.seed
        )
        return replace(result, is_example=model is None)

    run_analysis("simulate", run, simulate_model, model)


def _read_start(start: str | None, reading: ReadOptions) -> Table | str | None:
    """Read the table that --start names, or return its keyword unchanged."""
    if start is None or start in ("end", "beginning"):
        return start
    if not Path(start).exists():
        raise InputError(f"--start must be end, beginning or a table, and {start} does not exist.")
    return read_table(start, **reading.to_keywords())
