"""The default criterion, "stable-bits": the separated, stable clustering that saves the most bits.

The score of a k is the bits that its clusters save per row, times their mean Jaccard stability. The
score is 0, as for k = 1, if two adjacent clusters have no density valley between them or if a
cluster is unstable. The bits come from one fit and are an upper bound on the score, so only a few
values of k need all resamples. The thresholds are the fields of `StableBitsSettings`.
"""

from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from bitsift.stability.clusterers.connected_components import is_interleaved
from bitsift.stability.geometry.moments import relabel_consecutively
from bitsift.stability.geometry.projection import Geometry
from bitsift.stability.geometry.separation import is_disconnected, measure_separation
from bitsift.stability.metrics.run_scores import RunScores, summarise_runs
from bitsift.stability.selection.search import Search, Trial
from bitsift.stability.selection.search_loop import search_over_k

#: The number of subsamples that decides whether a k needs all resamples.
SCREENING_RESAMPLES = 4
#: In more dimensions than this, the search for connected components is slow and rarely succeeds.
_MAX_COMPONENT_DIMENSIONS = 5
#: Many small clusters are indistinguishable from one at a small k, so these values are also fitted.
_PROBE_KS = (15, 23, 35, 52, 80)
#: The number of trials with the most bits that are refitted, and the restarts of each.
_RESTARTED_TRIAL_COUNT, _RESTART_COUNT = 4, 2


class RejectionReason(Enum):
    """Why a clustering is rejected. The value is the text in the curve's `verdict` column."""

    TOO_FEW_CLUSTERS = "fewer clusters found"
    NO_BITS_SAVED = "saves no bits"
    NO_VALLEY = "no clear valley"
    UNSTABLE_CLUSTER = "a cluster dissolves"


class _Evaluation(NamedTuple):
    """The best k so far, and the next trial that needs `subsample_count` subsamples, if any."""

    best_k: int
    candidate: Trial | None = None
    subsample_count: int = 0


def get_rejection_reason(trial: Trial) -> RejectionReason | None:
    """Return the first condition that `trial` fails, given its resamples so far, or None."""
    separation = trial.separation
    if trial.labels.max() + 1 < trial.k:
        return RejectionReason.TOO_FEW_CLUSTERS
    if separation.bits <= 0:
        return RejectionReason.NO_BITS_SAVED
    if not separation.has_valleys or trial.splits_component:
        return RejectionReason.NO_VALLEY
    if trial.subsample_labels and trial.min_jaccard.mean < _get_required_jaccard(trial):
        return RejectionReason.UNSTABLE_CLUSTER
    return None


def is_accepted(trial: Trial) -> bool:
    """Return whether `trial` meets every condition, given its resamples so far."""
    return get_rejection_reason(trial) is None


def format_verdict(trial: Trial) -> str:
    """Format the entry of `trial` in the curve's `verdict` column."""
    if reason := get_rejection_reason(trial):
        return reason.value
    return "holds, faintly" if trial.separation.has_weak_valleys else "holds"


def _get_required_jaccard(trial: Trial) -> float:
    settings = trial.settings
    is_significant = trial.separation.median_valley_z_score >= settings.significant_valley_z_score
    return settings.min_jaccard if is_significant else settings.strict_min_jaccard


def score_stable_bits(trial: Trial) -> RunScores:
    """Compute the criterion's score, in bits per row, for each subsample of `trial`."""
    bits = trial.separation.bits if is_accepted(trial) else 0.0
    factor = trial.settings.weak_valley_factor if trial.separation.has_weak_valleys else 1.0
    return summarise_runs(bits * factor * trial.mean_jaccard.scores)


def select_k(search: Search) -> int:
    """Run the search, and return the k with the highest score, or 1 if every k is rejected."""
    search.extend_range(search.get_initial_range())
    _fit_probes(search)
    _ascend_bits(search)
    # Restarts keep one poor local optimum from eliminating the correct k.
    top_trials = _sort_by_bits(search)[:_RESTARTED_TRIAL_COUNT]
    search.restart_trials([each for each in top_trials if each.separation.bits > 0], _RESTART_COUNT)
    # If all of these are rejected, the values of k that the probes skipped are also fitted.
    has_accepted_trial = any(map(is_accepted, _sort_by_bits(search)[:_RESTARTED_TRIAL_COUNT]))
    final_evaluation: _Evaluation = search_over_k(
        range(0) if has_accepted_trial else range(2, search.upper_k + 1),
        fit=partial(_fit_range, search),
        score=partial(_evaluate_trials, search),
        resample=partial(_resample_candidate, search),
        widen=lambda evaluation: search.get_neighbourhood(evaluation.best_k),
    )
    return final_evaluation.best_k


def prefer_finer_trial(best: Trial, method_trials: list[Trial]) -> Trial:
    """Return another method's trial if it has a larger k and nearly the scores of `best`.

    A more flexible method also saves bits by fitting the tails of clusters, which is no evidence
    about k.
    """
    min_score = best.settings.finer_score_ratio * score_stable_bits(best).mean
    min_jaccard = best.min_jaccard.mean - best.settings.finer_jaccard_tolerance
    finer_trials = [
        trial
        for trial in method_trials
        if trial.k > best.k
        and score_stable_bits(trial).mean >= min_score
        and trial.min_jaccard.mean >= min_jaccard
    ]
    return max(finer_trials, key=lambda trial: score_stable_bits(trial).mean, default=best)


def can_improve_on(search: Search, incumbent: Trial) -> bool:
    """Return whether the method of `search` may outscore `incumbent`, and so needs a full search.

    Only a larger k can outscore well-separated, stable clusters, so two larger values are fitted.
    """
    if (
        incumbent.separation.min_valley_depth < search.settings.decisive_valley_depth
        or incumbent.min_jaccard.mean < search.settings.decisive_jaccard
    ):
        return True
    search.fit_trials(k for k in (incumbent.k + 1, 2 * incumbent.k + 2) if k <= search.k_limit)
    return any(
        trial.separation.bits > incumbent.separation.bits for trial in search.trials.values()
    )


def select_component_count(search: Search, incumbent: Trial | None) -> int:
    """Return the number of connected components if they replace `incumbent`, and otherwise 1.

    Scores cannot decide this: the curvature of a crescent produces shallow valleys, and its arcs
    save more bits than the whole crescent.
    """
    geometry, decisive_depth = search.problem.geometry, search.settings.decisive_valley_depth
    is_decisive = incumbent and incumbent.separation.min_valley_depth >= decisive_depth
    if is_decisive or not 2 <= geometry.points.shape[1] <= _MAX_COMPONENT_DIMENSIONS:
        return 1
    components = search.problem.fit(1, search.seed)
    k = int(components.max()) + 1
    if not 1 < k <= search.k_limit or not is_interleaved(geometry.points, components):
        return 1
    if incumbent and _measure_inner_depth(geometry, components, incumbent) >= decisive_depth:
        return 1
    search.upper_k = k
    search.fit_trials([k])
    search.ensure_subsamples(search.get_trials_in_range(), search.resamples)
    trial = search.trials[k]
    return k if trial.separation.is_nonconvex and is_accepted(trial) else 1


def _measure_inner_depth(geometry: Geometry, components: np.ndarray, trial: Trial) -> float:
    """Return the median valley depth between the clusters of `trial` in the largest component."""
    row_indices = np.flatnonzero(components == np.bincount(components).argmax())
    labels = relabel_consecutively(trial.labels[row_indices])
    separation = measure_separation(
        geometry.select_rows(row_indices), labels, trial.settings.separation, allow_nonconvex=False
    )
    return separation.median_valley_depth


def _fit_probes(search: Search) -> None:
    """Fit `_PROBE_KS` until two consecutive fits have an insignificant median valley."""
    previous_k, min_z_score = search.upper_k, search.settings.separation.min_valley_z_score
    for k in _PROBE_KS:
        if search.upper_k < k <= min(search.k_limit, len(search.problem) // 10):
            search.fit_trials([k])
            separations = search.trials[previous_k].separation, search.trials[k].separation
            if max(each.median_valley_z_score for each in separations) < min_z_score:
                return
            previous_k = k


def _ascend_bits(search: Search) -> None:
    """Fit around the k with the most bits until it is a local maximum, or rises without valleys.

    A k below the true one still has valleys. Partitions of a curved unimodal sample have none, but
    their bits increase with k indefinitely.
    """
    k = _find_max_bits_k(search)
    while ks := search.get_neighbourhood(k):
        search.extend_range(ks)
        previous_k, k = k, _find_max_bits_k(search)
        nearby_trials = [
            trial for trial in search.get_trials_in_range() if 0.8 * previous_k - 2 <= trial.k <= k
        ]
        if k > previous_k and not any(trial.separation.has_valleys for trial in nearby_trials):
            return


def select_reported_trials(search: Search, k: int) -> list[Trial]:
    """Return the trials of the curve, omitting rejected ones far above `k` to save resamples."""
    return [
        trial
        for trial in search.get_trials_in_range()
        if trial.k <= (search.max_k or max(_PROBE_KS[0], 2 * k))
        or trial.k in (*_PROBE_KS, search.upper_k)
        or trial.subsample_labels
        or is_accepted(trial)
    ]


def _sort_by_bits(search: Search) -> list[Trial]:
    return sorted(search.get_trials_in_range(), key=lambda trial: -trial.separation.bits)


def _find_max_bits_k(search: Search) -> int:
    """Return the k with the most bits among the trials with significant valleys, or 1."""
    bits_by_k = {1: 0.0} | {
        k: trial.separation.bits
        for k, trial in search.trials.items()
        if trial.separation.mean_valley_z_score >= search.settings.significant_valley_z_score
    }
    return max(bits_by_k, key=bits_by_k.__getitem__)


def _mark_split_components(search: Search) -> None:
    """Reject the trials that divide a connected component, if a non-convex trial is accepted.

    Dividing a non-convex cluster into convex parts saves bits without finding structure.
    """
    trials = search.get_trials_in_range()
    nonconvex_trials = [trial for trial in trials if trial.separation.is_nonconvex]
    search.ensure_subsamples(nonconvex_trials, SCREENING_RESAMPLES)
    if any(map(is_accepted, nonconvex_trials)):
        geometry, settings = search.problem.geometry, search.settings.separation
        for trial in trials:
            trial.splits_component = not is_disconnected(geometry, trial.labels, settings)


def _fit_range(search: Search, ks: range) -> None:
    search.extend_range(ks)
    _mark_split_components(search)


def _evaluate_trials(search: Search) -> _Evaluation:
    """Maximise the score by branch and bound, stopping at a candidate that lacks subsamples."""
    best_k, best_score = 1, 0.0
    for trial in _sort_by_bits(search):
        bits, reason = trial.separation.bits, get_rejection_reason(trial)
        if bits <= best_score or reason not in (None, RejectionReason.UNSTABLE_CLUSTER):
            continue
        if len(trial.subsample_labels) < min(SCREENING_RESAMPLES, search.resamples):
            return _Evaluation(best_k, trial, SCREENING_RESAMPLES)
        can_be_stable = _compute_upper_bound(trial.min_jaccard) >= _get_required_jaccard(trial)
        if can_be_stable and _compute_upper_bound(trial.mean_jaccard) * bits > best_score:
            if len(trial.subsample_labels) < search.resamples:
                return _Evaluation(best_k, trial, search.resamples)
            if (score := float(score_stable_bits(trial).mean)) > best_score:
                best_k, best_score = trial.k, score
    return _Evaluation(best_k)


def _resample_candidate(search: Search, evaluation: _Evaluation) -> bool:
    if evaluation.candidate is None:
        return False
    search.ensure_subsamples([evaluation.candidate], evaluation.subsample_count)
    return True


def _compute_upper_bound(scores: RunScores) -> float:
    """Return the mean plus three standard errors, or plus 0.03 if that is larger."""
    return float(scores.mean + max(0.03, 3 * np.nan_to_num(scores.standard_error, nan=1)))
