"""Approximate scores that shortlist candidate terms for the exact test."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from bitsift.markov.links.candidates import CandidateSet
from bitsift.markov.regression.design import Term
from bitsift.markov.regression.robust_fit import RobustFit

#: A term that retains less than this fraction of a fit's rows is sparse. It is tested last, and
#: the other terms are not conditioned on it.
MIN_RETAINED_ROW_FRACTION = 0.55
_SHORTLIST_SIZE = 4


@lru_cache
def compute_log_lag_weights(max_lag: int) -> np.ndarray:
    """Return the log of each lag's fraction of the error rate, which decays as a power law."""
    weights = np.arange(1, max_lag + 1) ** -1.25
    log_weights: np.ndarray = np.log(weights / weights.sum())
    return log_weights


class TermScreener:
    """Ranks the candidates for one target by their correlation with the residuals of a fit.

    `ar_mask` marks the target's autoregressors among the channels, and `source_mask` its sources.
    """

    def __init__(
        self, candidates: CandidateSet, target: int, ar_mask: np.ndarray, source_mask: np.ndarray
    ) -> None:
        self.candidates, self.target = candidates, target
        self.ar_mask, self.source_mask = ar_mask, source_mask
        self.max_lag = candidates.basis.max_lag
        self.log_lag_weights = compute_log_lag_weights(self.max_lag)
        row_count = int(candidates.basis.is_observed[target].sum())
        first_lag = np.roll(candidates.features[target, 0], 1)[self.max_lag :]
        products = candidates.compute_lagged_products(first_lag, candidates.features[:, 0])
        # The fraction of each candidate's variance that the target's lag 1 does not explain.
        self.unique_variance = np.maximum(1 - (products / max(row_count, 1)) ** 2, 0.02)

    def screen_main_effects(
        self, fit: RobustFit, allowed: np.ndarray, sparse_channels: Collection[int]
    ) -> tuple[list[Term], Term | None]:
        """Return the best main effects, and the first of them with predictive innovations."""
        channels = np.flatnonzero(allowed)
        block = slice(channels[0], channels[-1] + 1)
        gains, counts = self._compute_gains(fit, block)
        linear, innovation = gains[:, 0] / self.unique_variance[block], gains[:, -1]
        scores = np.maximum(np.maximum(linear, innovation), linear + gains[:, 1:-1].sum(axis=1) - 6)
        priors = 2 * (self.log_lag_weights - self.log_lag_weights[0])
        scores += priors
        scores[self.target - block.start, :6] -= priors[:6]
        scores[~allowed[block]] = -np.inf
        # A sparse term is shortlisted only until its channel has been deferred.
        restricted = [
            index
            for index, channel in enumerate(range(block.start, block.stop))
            if channel in sparse_channels or self.ar_mask[channel]
        ]
        if fit.terms:
            is_sparse = counts[restricted] < MIN_RETAINED_ROW_FRACTION * fit.row_count
            scores[restricted] = np.where(is_sparse, -np.inf, scores[restricted])
        for term in fit.terms:
            if not term.is_interaction and allowed[term.channel]:
                scores[term.channel - block.start, term.lag - 1] = -np.inf
        order = np.argsort(-scores, axis=None)[:_SHORTLIST_SIZE]
        order = order[scores.flat[order] > max(3, scores.flat[order[0]] / 3)]
        indices, lag_indices = np.divmod(order, self.max_lag)
        terms = [
            Term(int(index + block.start), int(lag_index + 1))
            for index, lag_index in zip(indices, lag_indices, strict=True)
        ]
        is_difference = innovation[indices, lag_indices] > 12
        is_difference &= (lag_indices + 1 < self.max_lag) & self.source_mask[block][indices]
        return terms, terms[is_difference.argmax()] if is_difference.any() else None

    def screen_interactions(self, fit: RobustFit, allowed: np.ndarray) -> list[Term]:
        """Return the best products of two lagged channels, which need no marginal effect."""
        signs, lag_count = self.candidates.soft_signs, self.candidates.max_interaction_lag
        residuals = fit.residuals[: signs.shape[1]].astype(np.float32)
        weighted = signs * residuals
        squared_norms = np.einsum("it,it->i", weighted, weighted)
        variance = np.outer(squared_norms, squared_norms) / (residuals @ residuals + 1e-12) + 1e-12
        priors = np.where(allowed[:, None], 2 * self.log_lag_weights[:lag_count], -np.inf).ravel()
        scores = (weighted @ signs.T) ** 2 / variance + priors[:, None] + priors
        scores[np.tri(len(scores), dtype=bool)] = -np.inf
        shortlist = []
        for _ in range(2 + sum(term.is_interaction for term in fit.terms)):
            i, j = divmod(int(scores.argmax()), len(scores))
            term = Term(i // lag_count, i % lag_count + 1, j // lag_count, j % lag_count + 1)
            if scores[i, j] > 4 and term not in fit.terms:
                shortlist.append(term)
            scores[i, j] = -np.inf
        return shortlist

    def _compute_gains(self, fit: RobustFit, block: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return score statistics by (channel, feature, lag), and row counts by (channel, lag)."""
        candidates, features = self.candidates, self.candidates.features[block]
        columns = features.reshape(-1, features.shape[2])
        products = candidates.compute_lagged_products(fit.residuals, columns)
        counts = np.full((len(features), self.max_lag), fit.row_count)
        if candidates.has_missing:
            indicator = candidates.observed_indicator[block]
            counts = candidates.compute_lagged_products(fit.row_mask, indicator)
        residual_variance = (fit.residual_sum_of_squares + 1e-12) / max(fit.row_count, 1)
        variance = residual_variance * np.maximum(counts, 1)
        return products.reshape(len(features), -1, self.max_lag) ** 2 / variance[:, None], counts
