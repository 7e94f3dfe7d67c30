"""Selection of the number of topics by term stability (Greene, O'Callaghan and Cunningham 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.documents.topics.fitting import (
    TopicFit,
    fit_resamples,
    fit_topic_models,
    score_topic_stability,
)
from bitsift.stability.selection.search_loop import search_over_k

INITIAL_MAX_K, MAX_AUTOMATIC_K = 10, 40
#: The numbers of resamples for every k, and for a k that may score high. A k that may be selected
#: gets all resamples.
_INITIAL_RESAMPLES, _SCREENING_RESAMPLES = 6, 15
#: The number of values of k by which the range is extended.
_RANGE_EXTENSION = 5


@dataclass(frozen=True, kw_only=True)
class TopicCountCriterion:
    """The tuned constants that select the number of topics.

    Attributes
    ----------
    min_stable_score
        A k other than the most stable one is eligible only if its score is at least this.
    score_tolerance
        A larger k is preferred if its score is within this of the best score.
    min_topic_tolerance
        Its least stable topic must also be within this of the least stable topic at k - 1.
    extension_margin
        The range is extended while its last scores are within this of the best, because a finer
        stable level often follows.
    """

    min_stable_score: float = 0.5
    score_tolerance: float = 0.07
    min_topic_tolerance: float = 0.07
    extension_margin: float = 0.12


DEFAULT_CRITERION = TopicCountCriterion()


def select_topic_count(
    fits: dict[int, TopicFit], criterion: TopicCountCriterion = DEFAULT_CRITERION
) -> int:
    """Return the largest k whose stability is near the maximum and that adds no unstable topic."""
    best_k = max(fits, key=lambda k: fits[k].score)
    min_score = max(criterion.min_stable_score, fits[best_k].score - criterion.score_tolerance)
    return max(
        k
        for k, fit in fits.items()
        if k == best_k
        or (
            fit.score >= min_score
            and fit.min_topic_score
            >= fits.get(k - 1, fit).min_topic_score - criterion.min_topic_tolerance
        )
    )


def find_runners_up(
    fits: dict[int, TopicFit], selected_k: int, criterion: TopicCountCriterion = DEFAULT_CRITERION
) -> tuple[int, ...]:
    """Return up to three other local maxima that are near the best or prominent, best first."""
    scores = {k: fit.score for k, fit in fits.items()}
    near_best = _find_near_best(fits, criterion.score_tolerance)

    def is_peak(k: int) -> bool:
        valley = min(scores[other] for other in range(min(k, selected_k), max(k, selected_k) + 1))
        is_prominent = scores[k] - 2 * fits[k].standard_error > valley
        is_local_maximum = scores[k] >= max(scores.get(k - 1, 0), scores.get(k + 1, 0))
        return is_local_maximum and (k in near_best or is_prominent)

    return tuple(sorted(filter(is_peak, fits.keys() - {selected_k}), key=lambda k: -scores[k])[:3])


def find_next_range(
    fits: dict[int, TopicFit], max_k: int, criterion: TopicCountCriterion = DEFAULT_CRITERION
) -> range:
    """Return the values of k to fit next, which are none if the last two scores are both low."""
    scores = [fit.score for fit in fits.values()]
    min_score = max(criterion.min_stable_score, max(scores) - criterion.extension_margin)
    extension = _RANGE_EXTENSION if max(scores[-2:]) >= min_score else 0
    return range(max(fits) + 1, min(max(fits) + extension, max_k) + 1)


def search_topic_counts(
    matrix: sparse.csr_array,
    *,
    max_k: int,
    adaptive: bool,
    n_resamples: int,
    seed: int,
    n_jobs: int | None,
    criterion: TopicCountCriterion = DEFAULT_CRITERION,
) -> dict[int, TopicFit]:
    """Fit from 2 to `max_k` topics. If `adaptive`, stop when scores fall well below the best."""
    fits: dict[int, TopicFit] = {}

    def add_resamples(targets: dict[int, int]) -> bool:
        """Bring each k up to its target number of resamples. Return whether any were missing."""
        ranges = {
            k: range(len(fits[k].resamples), min(targets[k], n_resamples)) for k in sorted(targets)
        }
        if missing := {k: indices for k, indices in ranges.items() if indices}:
            for k, models in fit_resamples(matrix, missing, seed=seed, n_jobs=n_jobs).items():
                fits[k] = score_topic_stability(fits[k].topics, fits[k].resamples + models)
        return bool(missing)

    n_initial = min(n_resamples, _INITIAL_RESAMPLES)
    search_over_k(
        range(2, (min(INITIAL_MAX_K, max_k) if adaptive else max_k) + 1),
        fit=lambda ks: fits.update(
            fit_topic_models(matrix, ks, n_resamples=n_initial, seed=seed, n_jobs=n_jobs)
        ),
        score=lambda: _find_near_best(fits, criterion.extension_margin),
        resample=lambda near_best: add_resamples(dict.fromkeys(near_best, _SCREENING_RESAMPLES)),
        widen=lambda _: find_next_range(fits, max_k, criterion),
    )
    while True:
        candidates = _find_candidate_ks(fits, criterion)
        predecessors = {k - 1: _SCREENING_RESAMPLES for k in candidates if k - 1 in fits}
        if not add_resamples(predecessors | dict.fromkeys(candidates, n_resamples)):
            return fits


def _find_near_best(fits: dict[int, TopicFit], margin: float) -> list[int]:
    """Return each k whose score plus two standard errors is within `margin` of the best score."""
    best_score = max(fit.score for fit in fits.values())
    return [
        k for k, fit in fits.items() if fit.score + 2 * fit.standard_error >= best_score - margin
    ]


def _find_candidate_ks(fits: dict[int, TopicFit], criterion: TopicCountCriterion) -> set[int]:
    """Return the most stable k, the current selection, and any larger k that may still qualify."""
    best_k, selected_k = max(fits, key=lambda k: fits[k].score), select_topic_count(fits, criterion)
    larger_ks = [
        k
        for k in _find_near_best(fits, criterion.score_tolerance)
        if k > selected_k
        and _compute_min_topic_bound(fits[k], 2)
        >= _compute_min_topic_bound(fits[k - 1], -2) - criterion.min_topic_tolerance
    ]
    return {best_k, selected_k, *larger_ks}


def _compute_min_topic_bound(fit: TopicFit, n_standard_errors: int) -> float:
    """Return the minimum over the topics of a confidence bound on their stability."""
    topics = fit.stability.topics
    return float(np.min(topics.mean + n_standard_errors * topics.standard_error))
