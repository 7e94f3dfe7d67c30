"""``bitsift drivers``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bitsift.cli.options import DEFAULT_RUN_OPTIONS, RunOptions, split_names
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions, RepeatableOption
from bitsift.cli.runner import check_input, run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.data.table import Table
lazy from bitsift.examples.microcosm import (
    GROUP_COLUMN,
    INPUT_COLUMNS,
    ONSET_DATE,
    simulate_microcosm,
)
lazy from bitsift.markov.drivers import analyse_series
lazy from bitsift.markov.options import DriverOptions
lazy from bitsift.markov.result import DriversResult
lazy from bitsift.readers.table import read_table


def run_drivers(
    *tables: Path,
    time: RepeatableOption = None,
    group: str | None = None,
    columns: RepeatableOption = None,
    exclude: RepeatableOption = None,
    inputs: RepeatableOption = None,
    onset: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    start: Annotated[str | None, Parameter(name="--from", allow_leading_hyphen=True)] = None,
    end: Annotated[str | None, Parameter(name="--to", allow_leading_hyphen=True)] = None,
    max_lag: int | None = None,
    period: RepeatableOption = None,
    time_step: str | None = None,
    discretize: RepeatableOption = None,
    alpha: float = 0.05,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Find which time series drive which, and fit a model that can simulate them.

    Parameters
    ----------
    tables
        A table with a row for each time. Several tables are replicates.
    time
        The column of times, or the columns that make them up, if it is inferred wrongly.
    group
        The column that names replicates, such as tanks or sites.
    columns
        The only columns to use, separated by commas.
    exclude
        The columns to exclude, separated by commas.
    inputs
        Exogenous columns, such as a dose. They can be sources but not targets.
    onset
        The time from which a treatment acts. By default time 0, or else the first time.
    start
        The first time to use, such as 1975 or 2020-03-31.
    end
        The last time to use.
    max_lag
        The longest lag to test, in steps. By default up to 48, depending on the data's length.
    period
        A seasonal period, in steps or as 24h, 7d or 1y; 0 for none. By default they are detected.
    time_step
        The duration of a step, such as 6h, 3.5d or 1month, or a number for numeric times.
    discretize
        The states of every column, or of one as NAME=SCHEME. Schemes are auto, scalar:STEP,
        log:FACTOR, quantile:BINS, category and dynamic:BAND. Can be repeated.
    alpha
        The probability of reporting any link among independent series.
    """
    check_input(tables, run)
    for path in tables:
        if sum(path.resolve() == other.resolve() for other in tables) > 1:
            raise InputError(f"{path} is given twice, which would count its rows twice.")

    def run_search() -> DriversResult:
        replicates = [
            _read_replicate(path, time, group, columns, exclude, inputs, reading) for path in tables
        ]

        def parse_names(values: RepeatableOption) -> list[str] | None:
            return _split_column_names(values, replicates[0]) if tables else split_names(values)

        # `time` is applied by the reader, which can also combine several columns.
        options = DriverOptions(
            max_lag=max_lag,
            group=group,
            columns=parse_names(columns),
            exclude=parse_names(exclude),
            inputs=parse_names(inputs),
            onset=onset,
            start=start,
            end=end,
            period=split_names(period),
            time_step=time_step,
            discretize=_parse_schemes(discretize),
            alpha=alpha,
        )
        if tables:
            result = analyse_series(replicates, options, run.seed, run.jobs)
        else:
            result = analyse_example(run, options)
        # Grow the trees and validate now, while the progress bar and the workers are active.
        result.tables()
        return result

    run_analysis("drivers", run, run_search, *tables)


def analyse_example(run: RunOptions, options: DriverOptions) -> DriversResult:
    """Analyse the simulated microcosm, with its design as the default of `options`."""
    options = replace(
        options,
        group=GROUP_COLUMN if options.group is None else options.group,
        inputs=list(INPUT_COLUMNS) if options.inputs is None else options.inputs,
        onset=ONSET_DATE if options.onset is None else options.onset,
    )
    result = analyse_series(simulate_microcosm(), options, run.seed, run.jobs)
    return replace(result, is_example=True)


def _read_replicate(
    path: Path,
    time: RepeatableOption,
    group: str | None,
    columns: RepeatableOption,
    exclude: RepeatableOption,
    inputs: RepeatableOption,
    reading: ReadOptions,
) -> Table:
    def expand_commas(values: list[str]) -> list[str]:
        """Return each value both whole and split at commas, since a name may contain one."""
        return [*values, *(split_names(values) or [])]

    use = expand_commas([*columns, *(inputs or []), *filter(None, [group])]) if columns else None
    ignore = expand_commas(exclude) if exclude else None
    time_columns = split_names(time) if time and len(time) == 1 and ", " not in time[0] else time
    return read_table(path, time=time_columns, use=use, ignore=ignore, **reading.to_keywords())


def _split_column_names(values: list[str] | None, table: Table) -> list[str] | None:
    """Split at commas, except those that are part of a column's name."""
    if values is None:
        return None
    normalized_columns = {name.strip().casefold() for name in table.frame.columns}
    names = []
    for tokens in (value.split(",") for value in values):
        while tokens:
            length = len(tokens)
            while (
                length > 1
                and ",".join(tokens[:length]).strip().casefold() not in normalized_columns
            ):
                length -= 1
            names.append(",".join(tokens[:length]).strip())
            tokens = tokens[length:]
    return [name for name in names if name]


def _parse_schemes(values: list[str] | None) -> dict[str, str] | None:
    if values is None:
        return None
    return {name or "*": scheme for name, _, scheme in (text.rpartition("=") for text in values)}
