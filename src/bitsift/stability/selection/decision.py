"""Selection of the best method and k, the null test of that clustering, and the score tables."""

from dataclasses import dataclass

import polars as pl

from bitsift.stability.metrics.agreement import adjusted_rand
from bitsift.stability.selection import default_criterion
from bitsift.stability.selection.criteria import Criterion
from bitsift.stability.selection.null_test import NULL_SAMPLE_COUNT, compute_null_p_value
from bitsift.stability.selection.search import Search, Trial

_MAX_RUNNERS_UP = 3
#: The number of splits into halves for each row of `checks`.
_CHECK_SPLIT_COUNT = 5
#: Two clusterings with the same k are equivalent from this adjusted Rand index.
_MIN_EQUIVALENT_ARI = 0.98
_CURVE_SCHEMA = {
    "k": pl.Int64,
    **dict.fromkeys(("score", "standard_error", "agreement", "agreement_error"), pl.Float64),
    **dict.fromkeys(("weakest_cluster", "bits", "valley_depth"), pl.Float64),
    "resamples": pl.Int64,
    "verdict": pl.String,
}


@dataclass(frozen=True)
class Decision:
    """The search of the selected method, and the fields of `Choice` that are not per row."""

    method: str
    search: Search
    k: int
    reason: str
    runners_up: tuple[int, ...]
    p_value: float | None
    stability_curve: pl.DataFrame
    checks: pl.DataFrame
    comparison: pl.DataFrame
    runs: pl.DataFrame


def select_method_and_k(
    searches: dict[str, Search], criterion: Criterion, *, indices: bool, exhaustive: bool
) -> Decision:
    """Run the search of each method, and select the clustering with the best score.

    Parameters
    ----------
    searches
        The search of each method by name, with simpler methods first.
    criterion
        The score and the selection rule.
    indices
        Whether to compute the internal indices and the `checks` table.
    exhaustive
        Whether to search every method in full. If false, a method is skipped when its first fits
        show that it cannot improve on an earlier one.

    Returns
    -------
    Decision
        The selected method and k, with the evidence.
    """
    method, k_by_method = _run_searches(searches, criterion, exhaustive)
    best_trials = {name: searches[name].trials[k] for name, k in k_by_method.items() if k > 1}
    search, k, p_value = searches[method], k_by_method[method], None
    if k > 1:
        search.ensure_subsamples([best_trials[method]], search.resamples)
        geometry, separation = search.problem.geometry, best_trials[method].separation
        p_value = compute_null_p_value(
            geometry,
            k,
            separation,
            search.settings.separation,
            seed=search.seed,
            n_jobs=search.n_jobs,
        )
    if criterion.is_default:
        reported_trials = default_criterion.select_reported_trials(search, k)
        search.trials = {trial.k: trial for trial in reported_trials}
    search.ensure_subsamples(search.get_trials_in_range(), default_criterion.SCREENING_RESAMPLES)
    search.ensure_indices(search.get_trials_in_range() if indices else [])
    top_trials = _rank_top_trials(search, criterion, k)
    if criterion.is_default:
        if p_value and p_value > 1 / (NULL_SAMPLE_COUNT + 1):
            k = 1
        reason = _format_default_reason(search, k, p_value)
    else:
        reason = criterion.format_reason(k)
    return Decision(
        method=method,
        search=search,
        k=k,
        reason=reason,
        runners_up=tuple(trial.k for trial in top_trials if trial.k != k),
        p_value=p_value,
        stability_curve=_build_curve_table(search, criterion),
        checks=_build_checks_table(search, top_trials if indices else []),
        comparison=_build_comparison_table(k_by_method, best_trials, criterion),
        runs=_build_runs_table(search, criterion),
    )


def _run_searches(
    searches: dict[str, Search], criterion: Criterion, exhaustive: bool
) -> tuple[str, dict[str, int]]:
    """Return the best method, and the best k of each method that was searched in full."""
    k_by_method: dict[str, int] = {}
    best_trials: dict[str, Trial] = {}
    best_method = next(iter(searches))
    for name, search in searches.items():
        incumbent = best_trials.get(best_method)
        if search.problem.clusterer.ignores_k:
            if (k := default_criterion.select_component_count(search, incumbent)) > 1:
                return name, k_by_method | {name: k}
        elif exhaustive or not incumbent or default_criterion.can_improve_on(search, incumbent):
            k = k_by_method[name] = criterion.select_k(search)
            if k > 1:
                best_trials[name] = search.trials[k]
                best_method = _select_best_method(best_trials, criterion)
    return best_method, k_by_method


def _select_best_method(best_trials: dict[str, Trial], criterion: Criterion) -> str:
    """Return the first, and so the simplest, method whose clustering is equivalent to the best."""
    best = max(best_trials.values(), key=criterion.compute_objective)
    if criterion.is_default:
        best = default_criterion.prefer_finer_trial(best, list(best_trials.values()))
    return next(
        name
        for name, trial in best_trials.items()
        if trial.k == best.k and adjusted_rand(trial.labels, best.labels) >= _MIN_EQUIVALENT_ARI
    )


def _rank_top_trials(search: Search, criterion: Criterion, k: int) -> list[Trial]:
    """Return the trial of `k`, followed by the runners-up in descending order of score."""
    alternatives = [trial for trial in search.get_trials_in_range() if trial.k != k]
    if criterion.is_default:
        accepted = [trial for trial in alternatives if default_criterion.is_accepted(trial)]
        # If all are rejected, the runner-up is the most stable clustering that saves bits.
        stable = [
            trial
            for trial in alternatives
            if trial.separation.bits > 0 and trial.min_jaccard.mean >= search.settings.min_jaccard
        ]
        alternatives = accepted or sorted(stable, key=lambda trial: -trial.min_jaccard.mean)[:1]
    alternatives.sort(key=criterion.compute_objective, reverse=True)
    return ([search.trials[k]] if k > 1 else []) + alternatives[:_MAX_RUNNERS_UP]


def _format_default_reason(search: Search, k: int, p_value: float | None) -> str:
    if k > 1:
        trial = search.trials[k]
        if search.problem.clusterer.ignores_k:
            return (
                f"{k} clusters wind around each other with empty space between them, and the "
                f"weakest has stability {trial.min_jaccard.mean:.2f}."
            )
        return (
            f"Of the clusterings that have a valley between all neighbours and come back in "
            f"resamples, {k} clusters describe the rows best: they save "
            f"{trial.separation.bits:.2f} bits a row, and the weakest has stability "
            f"{trial.min_jaccard.mean:.2f}."
        )
    if p_value:
        return f"The best clusters are not clearly more distinct than noise's (p = {p_value:.2f})."
    if search.upper_k < 2:
        return "The rows are all the same."
    return (
        f"No clustering into 2 to {search.upper_k} parts saves bits, has a valley between all "
        "neighbours and comes back in resamples, so the rows are best seen as one group."
    )


def _build_curve_table(search: Search, criterion: Criterion) -> pl.DataFrame:
    rows, trials = [], search.get_trials_in_range()
    for trial in trials:
        score, agreement = criterion.score_trial(trial), trial.compute_agreement()
        rows.append(
            {
                "k": trial.k,
                "score": score.mean,
                "standard_error": score.standard_error,
                "agreement": agreement.mean,
                "agreement_error": agreement.standard_error,
                "weakest_cluster": trial.min_jaccard.mean,
                "bits": trial.separation.bits,
                "valley_depth": trial.separation.min_valley_depth,
                "resamples": len(score.scores),
                "verdict": default_criterion.format_verdict(trial),
            }
        )
    curve, indices = pl.DataFrame(rows, _CURVE_SCHEMA), [trial.indices for trial in trials]
    return curve.hstack(pl.DataFrame(indices)) if any(indices) else curve


def _build_runs_table(search: Search, criterion: Criterion) -> pl.DataFrame:
    rows = [
        (trial.k, run_index, score)
        for trial in search.get_trials_in_range()
        for run_index, score in enumerate(criterion.score_trial(trial).scores)
    ]
    return pl.DataFrame(rows, {"k": pl.Int64, "run": pl.Int64, "score": pl.Float64}, orient="row")


def _build_checks_table(search: Search, trials: list[Trial]) -> pl.DataFrame:
    search.ensure_splits(trials, _CHECK_SPLIT_COUNT)
    rows = [
        (trial.k, trial.summarise_prediction_strength().mean, trial.summarise_instability().mean)
        for trial in trials
    ]
    schema = {"k": pl.Int64, "prediction_strength": pl.Float64, "lange_instability": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def _build_comparison_table(
    k_by_method: dict[str, int], best_trials: dict[str, Trial], criterion: Criterion
) -> pl.DataFrame:
    scores = [
        criterion.score_trial(best_trials[name]).mean if name in best_trials else None
        for name in k_by_method
    ]
    columns = {"method": list(k_by_method), "k": list(k_by_method.values()), "score": scores}
    return pl.DataFrame(columns, schema_overrides={"score": pl.Float64})
