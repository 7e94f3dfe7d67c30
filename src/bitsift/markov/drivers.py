"""`find_drivers`: lagged predictive links between time series."""

import numpy as np

from bitsift.data.errors import Argument, InputError
from bitsift.markov.diagnostics import build_power_warning, build_structure_notes, get_longest_lag
from bitsift.markov.links.ranking import score_pairs
from bitsift.markov.links.structure import FitOptions, learn_structure
from bitsift.markov.links.tables import build_link_tables, build_response_table
from bitsift.markov.options import DriverOptions, Periods
from bitsift.markov.result import DriversResult, LazyResults
from bitsift.markov.series.discretization import Schemes
from bitsift.markov.series.inputs import SeriesData, coerce_tables
from bitsift.markov.series.panel import Panel
from bitsift.markov.series.preprocessing import build_panel, detect_treatments, filter_time_range
from bitsift.markov.series.row_ordering import collect_rows
from bitsift.markov.series.time_grid import TimeLike
from bitsift.markov.series.variable_selection import ColumnNames, ColumnSelection
from bitsift.resampling.parallel import limit_native_threads
from bitsift.resampling.seeds import Seed, get_recorded_seed, spawn_seeds


def find_drivers(
    data: SeriesData,
    max_lag: int | None = None,
    *,
    time: str | None = None,
    group: str | None = None,
    columns: ColumnNames = None,
    exclude: ColumnNames = None,
    inputs: ColumnNames = None,
    onset: TimeLike | None = None,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    period: Periods = None,
    time_step: float | str | None = None,
    discretize: Schemes = None,
    alpha: float = 0.05,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> DriversResult:
    """Find which series predict which at what lag, and fit a model that can simulate them.

    Parameters
    ----------
    data
        A table, frame or array with one row per time, or a list of them as replicates.
    max_lag
        The longest lag to test, in steps. By default up to 48, depending on the data's length.
    time, group
        The time column, which is inferred by default, and the column of replicate names.
    columns, exclude
        The only columns to use, or columns to exclude.
    inputs
        Exogenous variables, which can be sources but not targets.
    onset
        The time from which a treatment acts. By default time 0, or else the first time.
    start, end
        The first and last time to use.
    period
        The seasonal periods, in steps or with a unit such as "24h"; 0 for none. By default they
        are detected.
    time_step
        The duration of a step, such as "6h" or, for numeric times, 0.5.
    discretize
        A scheme for all variables or a dict of schemes by name; see `Discretizer`.
    alpha
        The family-wise error rate: the probability of any link among independent series.
    random_state, n_jobs
        The seed, and the number of cores.

    Returns
    -------
    DriversResult
        The links and their tests. The model and its validation are computed on first access.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> rain = rng.normal(size=300)
    >>> river = np.roll(rain, 2) + rng.normal(size=300)
    >>> result = find_drivers({"rain": rain, "river": river})
    >>> result.links.select("source", "target", "lag", "sign").rows()
    [('rain', 'river', 2, 1)]
    """
    options = DriverOptions(
        max_lag=max_lag,
        time=time,
        group=group,
        columns=columns,
        exclude=exclude,
        inputs=inputs,
        onset=onset,
        start=start,
        end=end,
        period=period,
        time_step=time_step,
        discretize=discretize,
        alpha=alpha,
    )
    return analyse_series(data, options, random_state, n_jobs)


def analyse_series(
    data: SeriesData, options: DriverOptions, random_state: Seed, n_jobs: int | None
) -> DriversResult:
    """Run the analysis of `find_drivers`.

    Parameters
    ----------
    data, random_state, n_jobs
        As in `find_drivers`.
    options
        Its other parameters.

    Returns
    -------
    DriversResult
    """
    alpha = options.alpha
    if isinstance(alpha, bool) or not isinstance(alpha, float | int) or not 0 < alpha < 1:
        raise InputError(t"{Argument('alpha')} must be between 0 and 1, got {alpha!r}.")
    panel, notes = _prepare_panel(data, options)
    periods = _parse_periods(options.period, panel)
    fit_options = FitOptions(periods, alpha, spawn_seeds(random_state, 1)[0], n_jobs)
    with limit_native_threads():
        structure = learn_structure(panel, options.max_lag, fit_options, schemes=options.discretize)
        links, support, effects = build_link_tables(structure)
        pair_scores = score_pairs(structure, links)
    return DriversResult(
        settings=options.to_settings(),
        seed=get_recorded_seed(random_state),
        notes=(*notes, *build_structure_notes(structure)),
        variables=list(panel.names),
        links=links,
        pair_scores=pair_scores,
        n_rows=panel.row_count,
        replicates=list(panel.replicates) if len(panel.replicates) > 1 else [],
        time_step=panel.time_grid.format_duration(1),
        max_lag=structure.max_lag,
        longest_lag=get_longest_lag(structure),
        periods=list(structure.baseline.periods),
        caution=build_power_warning(structure),
        support=support,
        effects=effects,
        responses=build_response_table(structure),
        time_grid=panel.time_grid,
        _lazy_results=LazyResults(structure, fit_options),
    )


def _prepare_panel(data: SeriesData, options: DriverOptions) -> tuple[Panel, list[str]]:
    """Convert the input to a panel, with a note on each inference."""
    notes: list[str] = []
    rows = collect_rows(coerce_tables(data), options.time, options.group, notes)
    rows = filter_time_range(rows, options.start, options.end)
    selection = ColumnSelection(
        options.columns, options.exclude, options.inputs, options.discretize
    )
    panel = build_panel(rows, selection, options.time_step, notes)
    return detect_treatments(panel, rows, options.onset, notes), notes


def _parse_periods(period: Periods, panel: Panel) -> list[float] | None:
    """Return the requested periods in steps, or None if they are to be detected."""
    if period is None:
        return None
    is_sequence = not isinstance(period, str) and np.ndim(period) > 0
    durations: list[float | str] = list(period) if is_sequence else [period]  # type: ignore[arg-type, list-item]
    periods = [
        round(panel.time_grid.parse_step_count(duration, "period"), 9)
        for duration in durations
        if str(duration).strip().lower() not in ("0", "0.0", "none")
    ]
    step_count = int(np.ptp(panel.time_index)) + 1
    for steps in periods:
        if not 2 <= steps <= step_count:
            raise InputError(
                t"{Argument('period')} must be from 2 steps to the data's {step_count:,}, "
                t"got {steps:g}."
            )
    return periods
