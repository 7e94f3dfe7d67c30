"""The `has_structure` flag and the `verdict` text of a clustering result."""

import numpy as np
import polars as pl

from bitsift.data.formatting import format_count
from bitsift.documents.clustering.fit_state import FitState
from bitsift.documents.hierarchy.resamples import MIN_STABLE_ARI, ResampleAgreement


def build_stability_curve(fit_state: FitState) -> pl.DataFrame:
    """Return the curve from the selection of k, or a single point if k was given."""
    if fit_state.stability_curve is not None:
        return fit_state.stability_curve
    runs = fit_state.levels[fit_state.root_level].resample_labels
    score, error = ResampleAgreement(fit_state.k, runs).compute_mean_ari()
    return pl.DataFrame({"k": [fit_state.k], "score": [score], "standard_error": [error]})


def _get_score(fit_state: FitState, curve: pl.DataFrame) -> float:
    return float(next(iter(curve.filter(k=fit_state.k)["score"]), np.nan))


def has_structure(fit_state: FitState, curve: pl.DataFrame) -> bool:
    """Check that there are several clusters, and that they are stable and significant."""
    is_stable = fit_state.k > 1 and _get_score(fit_state, curve) >= MIN_STABLE_ARI
    return bool(is_stable and fit_state.permutation_test.is_significant)


def format_verdict(fit_state: FitState, curve: pl.DataFrame, merged_k: int) -> str:
    """Explain the number of clusters. `merged_k` is their number after the user's merges."""
    n_reserved, fitted_k = fit_state.n_reserved, int(fit_state.labels.max()) + 1
    explain_k = _explain_given_k if fit_state.stability_curve is None else _explain_selected_k
    sentences = [explain_k(fit_state, curve)]
    if fit_state.selected_level != fit_state.root_level:
        side = "coarsest" if fit_state.selected_level < fit_state.root_level else "finest"
        themes = format_count(fitted_k - n_reserved, "theme")
        sentences.insert(0, f"The {side} level of the hierarchy has {themes}, and is shown.")
    if n_reserved:
        texts = format_count(n_reserved, "much-repeated text")
        others = f"{fitted_k - n_reserved} for the other documents"
        sentences.insert(0, f"The {fitted_k} clusters are {n_reserved} for {texts} and {others}.")
    if merged_k < fitted_k:
        sentences.insert(0, f"The {fitted_k} fitted clusters were merged into {merged_k}.")
    return " ".join(filter(None, [*sentences, fit_state.encoder_warning]))


def _explain_insignificance(fit_state: FitState) -> str:
    test = fit_state.permutation_test
    return (
        "No clear structure: the documents cluster hardly better than with their words shuffled "
        f"({test.observed_bits:.2f} against {test.null_mean_bits:.2f} bits)"
    )


def _explain_given_k(fit_state: FitState, curve: pl.DataFrame) -> str:
    score = _get_score(fit_state, curve)
    if fit_state.k == 1:
        return "One cluster was asked for."
    if np.isnan(score) or np.isnan(fit_state.permutation_test.observed_bits):
        return "There are too few documents to test these clusters by resampling."
    if not fit_state.permutation_test.is_significant:
        return f"{_explain_insignificance(fit_state)}, so do not rely on these clusters."
    if score < MIN_STABLE_ARI:
        return (
            f"These clusters do not hold up: resamples agree on only {score:.2f} of 1. "
            "Leave out --k to look for a number that does."
        )
    return f"Resamples agree on these clusters at {score:.2f} of 1."


def _explain_selected_k(fit_state: FitState, curve: pl.DataFrame) -> str:
    k, test = fit_state.k, fit_state.permutation_test
    if not test.is_significant and not np.isnan(test.observed_bits):
        return f"{_explain_insignificance(fit_state)}."
    if curve.is_empty():
        return "There are too few different documents to look for clusters. Give --k to split them."
    if k == 1:
        return "No clear structure: no number of clusters holds up under resampling."
    score = _get_score(fit_state, curve)
    return (
        f"{k} themes are the best balance of detail and stability from 2 to {curve['k'][-1]}: "
        f"resamples agree on them at {score:.2f} of 1."
        + (
            " That is low: the themes overlap, so check each one's stability."
            * (score < MIN_STABLE_ARI)
        )
        + (" It is the most that was tried." if k == curve["k"][-1] else "")
    )
