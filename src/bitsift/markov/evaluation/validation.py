"""Out-of-sample validation.

The whole analysis, including link selection, is repeated on a training split. The test split is
then forecast from many origins, and simulated in free run from its start.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bitsift.data.progress import report_progress
from bitsift.data.result import NOT_IN_JSON
from bitsift.markov.evaluation.backtest import MODEL_METHOD, SCORE_SCHEMA, score_forecasts
from bitsift.markov.evaluation.long_run import LONG_RUN_SCHEMA, evaluate_long_run
from bitsift.markov.links.structure import (
    FitOptions,
    Structure,
    learn_structure,
    restore_amplitude_modulations,
)
from bitsift.markov.model.filtering import filter_panel
from bitsift.markov.model.fitting import fit_model
from bitsift.markov.series.panel import Panel

_MIN_TRAINING_ROWS, _MIN_TEST_ROWS = 40, 12
#: Long series are truncated to about this many values, but keep at least these steps and cycles.
_MAX_VALUES, _MIN_STEPS, _MIN_SEASONAL_CYCLES = 1_000_000, 4000, 4
_MAX_LISTED_REPLICATES = 8


@dataclass(frozen=True)
class Validation:
    """The model's performance on held-out data. The field names are public keys of result.json.

    Attributes
    ----------
    held_out
        A description of the test split, or the reason that there is none.
    scores
        For each variable, horizon and method: the correlation of forecast and observation, the
        CRPS on the modelling scale, and at horizon 1 the surprisal of the next state in bits.
    long_run
        A free-running simulation compared with the data: the correlation of its mean, the standard
        deviation, the period of any cycle in steps, and the coverage of the 90% band.
    bands
        The first steps of that simulation, for the report.
    """

    held_out: str
    scores: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SCORE_SCHEMA))
    long_run: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=LONG_RUN_SCHEMA))
    bands: pl.DataFrame = field(default_factory=pl.DataFrame, metadata=NOT_IN_JSON)

    def compute_relative_crps(self) -> pl.DataFrame:
        """Compare each method with the seasonal mean.

        Returns
        -------
        polars.DataFrame
            By method and horizon, the medians over the variables of the CRPS ratio ("relative")
            and of the correlation.
        """
        reference = pl.col("crps").filter(pl.col("method") == "seasonal mean").first()
        return (
            self.scores.filter(pl.col("crps") > 0)
            .with_columns(relative=pl.col("crps") / reference.over("variable", "horizon"))
            .group_by("method", "horizon", maintain_order=True)
            .agg(pl.median("relative", "correlation"))
            .drop_nulls("relative")
        )

    def compute_one_step_ratios(self) -> dict[str, float]:
        """Compare the model with each reference forecast at horizon 1.

        Returns
        -------
        dict
            By reference method, the median over the variables of the model's CRPS over its CRPS.
        """
        scores = self.scores.filter(pl.col("crps") > 0, horizon=1)
        model_crps = pl.col("crps").filter(method=MODEL_METHOD).first().over("variable")
        ratios = scores.with_columns(ratio=model_crps / pl.col("crps"))
        ratios = ratios.filter(pl.col("method") != MODEL_METHOD)
        medians = ratios.group_by("method", maintain_order=True).agg(pl.median("ratio"))
        return dict(medians.drop_nulls().rows())


def validate_model(full_structure: Structure, options: FitOptions) -> Validation:
    """Refit on about three quarters of the data, and evaluate on the remainder.

    Parameters
    ----------
    full_structure
        The structure of all the data, which supplies the panel, lag limit and discretizations.
    options
        The options of that fit.

    Returns
    -------
    Validation
    """
    panel, truncation_note = _truncate_panel(full_structure)
    is_test, description = _split_train_test(panel)
    if is_test.sum() < _MIN_TEST_ROWS or (~is_test).sum() < _MIN_TRAINING_ROWS:
        return Validation("nothing, as there is too little data")
    training = panel.select_rows(~is_test)
    max_length = int(np.bincount(training.replicate_index).max())
    max_lag = max(1, min(full_structure.max_lag, max_length - 1))
    discretizations = full_structure.discretizations
    structure = learn_structure(training, max_lag, options, discretizations=discretizations)
    structure = restore_amplitude_modulations(structure, options.n_jobs)
    model = fit_model(structure, options.n_jobs)[0]
    report_progress("Validating")
    # The earlier rows of a test replicate are the history of its test rows.
    in_test_replicate = np.isin(panel.replicate_index, panel.replicate_index[is_test])
    filtered = filter_panel(model, panel.select_rows(in_test_replicate))
    rows, rng = filtered.data_rows[is_test[in_test_replicate]], np.random.default_rng(options.seed)
    scores = score_forecasts(structure, filtered, rows, rng)
    return Validation(
        description + truncation_note, scores, *evaluate_long_run(filtered, rows, rng)
    )


def _truncate_panel(structure: Structure) -> tuple[Panel, str]:
    """Remove the padding, and keep only the end of long replicates, which suffices to score."""
    panel = structure.panel.select_rows(~np.isnan(structure.panel.values).all(axis=0))
    step_budget = _MAX_VALUES // (len(panel.names) * len(panel.replicates))
    seasonal_steps = int(_MIN_SEASONAL_CYCLES * max(structure.baseline.periods, default=0))
    max_length = max(step_budget, _MIN_STEPS, seasonal_steps)
    replicate_ends = np.searchsorted(panel.replicate_index, panel.replicate_index, "right")
    remaining_rows = replicate_ends - np.arange(panel.row_count)
    if remaining_rows.max() <= max_length:
        return panel, ""
    note = f", after cutting to the last {max_length:,} steps"
    return panel.select_rows(remaining_rows <= max_length), note


def _split_train_test(panel: Panel) -> tuple[np.ndarray, str]:
    """Return the test mask and its description: every fourth replicate, or the last quarter."""
    replicate_count, replicate_index = len(panel.replicates), panel.replicate_index
    if replicate_count >= 4:
        test_replicates = np.arange(replicate_count - 1, 1, -4)[::-1]
        names = [panel.replicates[index] for index in test_replicates[:_MAX_LISTED_REPLICATES]]
        names += ["..."] * (len(test_replicates) > _MAX_LISTED_REPLICATES)
        counts = f"{len(test_replicates):,} of {replicate_count:,} replicates"
        return np.isin(replicate_index, test_replicates), f"{counts} ({', '.join(names)})"
    row_index = np.arange(panel.row_count) - np.searchsorted(replicate_index, replicate_index)
    is_test = row_index >= 0.75 * np.bincount(replicate_index)[replicate_index]
    scope = "the series" if replicate_count == 1 else "each replicate"
    return is_test, f"the last quarter of {scope}"
