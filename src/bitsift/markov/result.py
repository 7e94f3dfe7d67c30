"""The result of `find_drivers`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from bitsift.data.formatting import format_count
from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.markov.diagnostics import build_variable_details
from bitsift.markov.evaluation.validation import Validation, validate_model
from bitsift.markov.links.structure import FitOptions, Structure, restore_amplitude_modulations
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.fitting import fit_model
from bitsift.markov.model.rules import Rule, build_rule_table
from bitsift.markov.model.series_model import SeriesModel
from bitsift.markov.series.time_grid import TimeGrid
from bitsift.resampling.parallel import limit_native_threads

CAUSALITY_CAVEAT = (
    "A link means that the source's past helps to predict the target. It is no proof of cause: "
    "something unmeasured that drives both can produce one."
)
SIGN_REVERSAL_NOTE = (
    "Opposite signs at nearby lags mean that the target follows the source's change."
)
_MAX_SUMMARY_LINKS = 15


@dataclass
class LazyResults:
    """The attributes of a result that are computed on first access, since the links need none."""

    structure: Structure
    options: FitOptions

    @cached_property
    def _model_and_rules(self) -> tuple[FittedModel, list[Rule]]:
        n_jobs = self.options.n_jobs
        return fit_model(restore_amplitude_modulations(self.structure, n_jobs), n_jobs)

    @cached_property
    def model(self) -> SeriesModel:
        """The fitted model."""
        return SeriesModel(self._model_and_rules[0])

    @cached_property
    def rules(self) -> pl.DataFrame:
        """The super-states as sentences."""
        return build_rule_table(self._model_and_rules[1])

    @cached_property
    def variable_details(self) -> pl.DataFrame:
        """Each variable's role, states, baseline and memory."""
        return build_variable_details(self.structure, self._model_and_rules[0])

    @cached_property
    def validation(self) -> Validation:
        """The performance of a second fit on held-out data."""
        return validate_model(self.structure, self.options)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DriversResult(Result):
    """The links between series, and the fitted model.

    `model`, `rules`, `variable_details` and `validation` are computed on first access.

    Attributes
    ----------
    variables, variable_details
        The names in order, and each one's role, states, baseline and memory.
    links
        The significant links between different variables, in descending order of bits.
    pair_scores
        A ranking of all pairs, source by target. Linked pairs score above 1.
    support
        Each link's effect in each replicate or half, as a multiple of the overall effect.
    effects, responses
        Each lagged link's effect curve, and each response to a treatment over time.
    rules
        The model's super-states as sentences.
    max_lag, longest_lag, periods
        In steps: the longest lag tested, the longest lag selected, and the seasonal periods.
    n_rows, replicates, time_step, time_grid
        The number of steps with data, the replicate names, one step as text, and the time grid.
    caution
        A warning of low statistical power, or None.
    validation
        The model's performance on held-out data.
    model
        The fitted model, which predicts, scores, forecasts and simulates.
    is_example
        Whether the data are the built-in example.
    """

    kind: ClassVar[str] = "drivers"
    null_reasons: ClassVar[Mapping[str, str]] = {
        "partner": "The link acts alone.",
        "caution": "There is enough data.",
        "bits": "Bits are scored one step ahead only.",
        "crps": "A category has no CRPS.",
        "correlation": "The variable is a category, or it or its forecast does not vary.",
        "period": "There is no clear cycle.",
        "simulated_period": "There is no clear cycle.",
    }

    variables: list[str]
    links: pl.DataFrame
    pair_scores: np.ndarray
    validation: Validation = field(init=False)
    n_rows: int
    replicates: list[str]
    time_step: str
    max_lag: int
    longest_lag: int
    periods: list[float]
    caution: str | None
    variable_details: pl.DataFrame = field(init=False)
    support: pl.DataFrame
    rules: pl.DataFrame = field(init=False)
    effects: pl.DataFrame = field(metadata=NOT_IN_JSON)
    responses: pl.DataFrame = field(metadata=NOT_IN_JSON)
    model: SeriesModel = field(init=False, metadata=NOT_IN_JSON)
    time_grid: TimeGrid = field(metadata=NOT_IN_JSON)
    is_example: bool = False
    _lazy_results: LazyResults = field(metadata=NOT_IN_JSON)

    def __getattr__(self, name: str) -> object:
        if name not in ("model", "rules", "variable_details", "validation"):
            raise AttributeError(f"The result has no attribute {name!r}.")
        with limit_native_threads():
            return getattr(self._lazy_results, name)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Collect the tables of a report directory, including the ranking and the validation.

        Returns
        -------
        dict
            The links and all other non-empty tables, by file name without ``.csv``.
        """
        source, target = np.nonzero(~np.eye(len(self.variables), dtype=bool))
        names = pl.Series(self.variables)
        pairs = pl.DataFrame(
            {
                "source": names[source],
                "target": names[target],
                "score": self.pair_scores[source, target],
            }
        )
        tables = super().tables() | {
            "pair_scores": pairs.sort("score", descending=True, maintain_order=True),
            "validation": self.validation.scores,
            "long_run": self.validation.long_run,
        }
        return {name: table for name, table in tables.items() if len(table) or name == "links"}

    @property
    def headline(self) -> str:
        """One sentence with the numbers of links, variables and steps, and the longest lag."""
        link_count = {0: "No link beyond chance", 1: "1 link"}.get(
            len(self.links), f"{len(self.links):,} links"
        )
        replicates = f" in {len(self.replicates):,} replicates" * (len(self.replicates) > 1)
        variable_count = len(self.variables)
        return (
            f"{link_count} among {format_count(variable_count, 'variable')}, "
            f"from {self.n_rows:,} steps{replicates}, "
            f"looking back up to {self.time_grid.format_duration(self.max_lag)}."
        )

    def describe_validation(self) -> str:
        """Summarize the validation in one sentence.

        Returns
        -------
        str
            The model's one-step CRPS relative to each reference forecast.
        """
        ratios = self.validation.compute_one_step_ratios()
        if not ratios:
            return "The model's forecasts could not be checked on held-out data."
        comparisons = [
            f"{abs(ratio - 1):.0%} {'above' if ratio > 1 else 'below'} {method}"
            if abs(ratio - 1) > 0.005
            else f"level with {method}"
            for method, ratio in ratios.items()
        ]
        return f"On held-out data, a typical variable's one-step error is {', '.join(comparisons)}."

    def describe_link(self, link: Mapping[str, Any]) -> str:
        """Describe one link.

        Parameters
        ----------
        link
            A row of `links`, by column name.

        Returns
        -------
        str
            The source, effect, target and lag as a phrase.
        """
        source, target = link["source"], link["target"]
        timing = (
            f"after {self.time_grid.format_duration(link['lag'])}"
            if link["lag"]
            else "from the onset"
        )
        if link["sign"]:
            return f"{source} {link['shape']} {target} {timing}"
        shape = f"jointly with {link['partner']}" if link["shape"] == "jointly" else link["shape"]
        return f"{source} affects {target} {timing} ({shape})"

    def has_sign_reversal(self) -> bool:
        """Test for the pattern of a target that follows a source's first difference.

        Returns
        -------
        bool
            Whether any pair has links of opposite sign at lags that differ by at most 2.
        """
        is_opposite = pl.col("sign") * pl.col("sign").shift() < 0
        is_reversal = (is_opposite & (pl.col("lag").diff() <= 2)).over("source", "target")
        return bool(self.links.sort("lag").select(is_reversal.any()).item())

    def summary(self) -> str:
        """Summarize the result as text.

        Returns
        -------
        str
            The strongest links with their tests, the validation and any caveats.
        """
        lines = ["A simulated microcosm."] * self.is_example + [self.headline]
        lines += [self.caution] if self.caution else []
        lines += [
            f"  {self.describe_link(link)}: {link['bits']:.2g} bits, adjusted p "
            + (f"= {link['p_adjusted']:.1g}" if link["p_adjusted"] > 1e-10 else "< 1e-10")
            + f", n = {link['n']:,}"
            for link in self.links.head(_MAX_SUMMARY_LINKS).iter_rows(named=True)
        ]
        if (omitted_count := len(self.links) - _MAX_SUMMARY_LINKS) > 0:
            lines.append(f"  and {omitted_count:,} more")
        if self.has_sign_reversal():
            lines.append(SIGN_REVERSAL_NOTE)
        lines.append(self.describe_validation())
        if len(self.links):
            lines.append(CAUSALITY_CAVEAT)
        return "\n".join(lines)
