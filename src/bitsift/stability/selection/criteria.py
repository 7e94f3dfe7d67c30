"""The criteria that select a number of clusters, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from operator import attrgetter

import numpy as np

from bitsift.stability.metrics.run_scores import RunScores, summarise_runs
from bitsift.stability.selection import default_criterion
from bitsift.stability.selection.search import Search, Trial
from bitsift.stability.selection.search_loop import search_over_k

DEFAULT_CRITERION = "stable-bits"
_NEAR_MAXIMUM_TOLERANCE = 0.02


class SelectionRule(Enum):
    """How a k is selected from the mean scores. Ties go to the larger k.

    The value is the text in the result's `reason`.
    """

    MAXIMUM = "highest"
    MINIMUM = "lowest"
    #: The largest k within `_NEAR_MAXIMUM_TOLERANCE` of the maximum.
    NEAR_MAXIMUM = "near best"


@dataclass(frozen=True)
class Criterion:
    """A score for each k, and the rule that selects a k from the scores.

    Attributes
    ----------
    title
        The name of the score in a sentence or on an axis.
    prepare_trials
        Computes the resamples or indices that `score_trial` reads.
    score_trial
        Returns the per-run scores of a prepared trial.
    rule
        A `SelectionRule`, or a threshold: the largest k that scores above it is selected.
    """

    title: str
    prepare_trials: Callable[[Search, list[Trial]], None]
    score_trial: Callable[[Trial], RunScores]
    rule: SelectionRule | float = SelectionRule.MAXIMUM

    @property
    def is_default(self) -> bool:
        """Whether this is `DEFAULT_CRITERION`, which has its own search."""
        return self.score_trial is default_criterion.score_stable_bits

    def compute_objective(self, trial: Trial) -> float:
        """Return the mean score, signed so that higher is better; -inf if it is undefined."""
        mean = float(self.score_trial(trial).mean)
        if np.isnan(mean):
            return -np.inf
        return -mean if self.rule is SelectionRule.MINIMUM else mean

    def select_k(self, search: Search) -> int:
        """Search for the best k, widening the range while that k is near its upper end."""
        if self.is_default:
            return default_criterion.select_k(search)
        return search_over_k(
            search.get_initial_range(),
            fit=partial(self._fit_range, search),
            score=lambda: self._apply_rule(search.get_trials_in_range()),
            widen=search.get_range_beyond,
        )

    def _fit_range(self, search: Search, ks: range) -> None:
        search.extend_range(ks)
        self.prepare_trials(search, search.get_trials_in_range())

    def _apply_rule(self, trials: list[Trial]) -> int:
        objectives = {trial.k: self.compute_objective(trial) for trial in trials}
        if isinstance(self.rule, float):
            return max((k for k, value in objectives.items() if value > self.rule), default=1)
        tolerance = _NEAR_MAXIMUM_TOLERANCE if self.rule is SelectionRule.NEAR_MAXIMUM else 0
        cutoff = max(objectives.values(), default=0) - tolerance
        return max((k for k, value in objectives.items() if value >= cutoff), default=1)

    def format_reason(self, k: int) -> str:
        """Format the sentence that explains why a published criterion selected `k`."""
        rule_text = self.rule if isinstance(self.rule, float) else self.rule.value
        if k == 1:
            return f"No number of clusters has a {self.title} above {rule_text}."
        if isinstance(self.rule, float):
            return f"{k} is the largest number of clusters with a {self.title} above {rule_text}."
        if self.rule is SelectionRule.NEAR_MAXIMUM:
            return (
                f"{k} is the largest number of clusters within {_NEAR_MAXIMUM_TOLERANCE} of the "
                f"best {self.title}."
            )
        return f"{k} clusters have the {rule_text} {self.title}."


def _prepare_subsamples(search: Search, trials: list[Trial]) -> None:
    search.ensure_subsamples(trials, search.resamples)


def _prepare_splits(search: Search, trials: list[Trial]) -> None:
    search.ensure_splits(trials, search.resamples)


def _prepare_subsamples_and_indices(search: Search, trials: list[Trial]) -> None:
    _prepare_subsamples(search, trials)
    search.ensure_indices(trials)


def _score_index(index_name: str, trial: Trial) -> RunScores:
    return summarise_runs([trial.indices[index_name]])


def _score_ari_times_calinski_harabasz(trial: Trial) -> RunScores:
    scores = trial.compute_agreement().scores * trial.indices["calinski_harabasz"]
    return summarise_runs(scores, pairwise=True)


def _build_index_criterion(
    title: str, index_name: str, rule: SelectionRule = SelectionRule.MAXIMUM
) -> Criterion:
    return Criterion(title, Search.ensure_indices, partial(_score_index, index_name), rule)


CRITERIA = frozendict(
    {
        DEFAULT_CRITERION: Criterion(
            "stable bits per row", _prepare_subsamples, default_criterion.score_stable_bits
        ),
        "resampling": Criterion(
            "agreement between resamples",
            _prepare_subsamples,
            Trial.compute_agreement,
            SelectionRule.NEAR_MAXIMUM,
        ),
        "prediction-strength": Criterion(
            "prediction strength", _prepare_splits, Trial.summarise_prediction_strength, 0.8
        ),
        "lange": Criterion(
            "normalised instability",
            _prepare_splits,
            Trial.summarise_instability,
            SelectionRule.MINIMUM,
        ),
        "jaccard": Criterion(
            "weakest cluster's Jaccard index", _prepare_subsamples, attrgetter("min_jaccard"), 0.85
        ),
        "ari-ch": Criterion(
            "agreement times Calinski-Harabasz index",
            _prepare_subsamples_and_indices,
            _score_ari_times_calinski_harabasz,
        ),
        "silhouette": _build_index_criterion("silhouette", "silhouette"),
        "calinski-harabasz": _build_index_criterion("Calinski-Harabasz index", "calinski_harabasz"),
        "davies-bouldin": _build_index_criterion(
            "Davies-Bouldin index", "davies_bouldin", SelectionRule.MINIMUM
        ),
        "dunn": _build_index_criterion("Dunn index", "dunn"),
    }
)
