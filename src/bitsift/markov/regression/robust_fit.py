"""Robust regression of one channel on lagged terms, and the test of one additional term.

Every fit and test uses exactly the rows in which its own terms are observed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from bitsift.markov.regression.basis_functions import MAX_BASIS_SIZE
from bitsift.markov.regression.design import BasisMatrix, Term
from bitsift.markov.regression.least_squares import (
    compute_cholesky,
    compute_whitening_matrix,
    sum_autocorrelation_products,
)
from bitsift.markov.regression.outliers import compute_outlier_threshold

#: The basis sizes that are tested, each with its fraction of the significance level.
_MAIN_EFFECT_SIZES = ((1, 0.55), (3, 0.32), (6, 0.1), (12, 0.03))
_INTERACTION_SIZES = ((1, 0.7), (3, 0.3))
#: No term is tested with fewer residual degrees of freedom.
MIN_DEGREES_OF_FREEDOM = 15
#: An effect of fewer bits is ignored, regardless of the sample size.
MIN_EFFECT_BITS = 0.003
#: A term is a proxy for an alternative explanation if conditioning on that explanation raises
#: the term's p-value above this threshold and halves its effect.
PROXY_P_VALUE = 0.002
_VARIANCE_BLOCK_COUNT = 8


@dataclass(frozen=True)
class TermTest:
    """The likelihood-ratio test of adding a term to a fit.

    Attributes
    ----------
    term, row_count
        The term, and the number of rows in its test.
    log_p
        The natural log of the p-value, corrected for the basis sizes tested.
    bits, basis_size
        The term's conditional information, and the basis size of highest penalized likelihood.
    degrees_of_freedom, statistic, alpha_fraction
        For the most significant basis size: its rank, its likelihood-ratio statistic, and its
        fraction of the significance level.
    """

    term: Term
    row_count: int
    log_p: float = 0.0
    bits: float = 0.0
    basis_size: int = 1
    degrees_of_freedom: int = 1
    statistic: float = 0.0
    alpha_fraction: float = 1.0

    def compute_corrected_log_p(self, inflation: float) -> float:
        """Return `log_p` for a null distribution that is `inflation` times a chi-square."""
        statistic = self.statistic / inflation
        return min(_compute_log_p(statistic, self.degrees_of_freedom, self.alpha_fraction), 0.0)


class PartialEffect(NamedTuple):
    """The per-row effect of adding a term to a fit; zero in the rows that its test excludes.

    Attributes
    ----------
    contribution
        The change in the fitted values.
    residuals
        The residuals without the term.
    leverage
        The diagonal of the hat matrix of the term's orthogonalized columns.
    """

    contribution: np.ndarray
    residuals: np.ndarray
    leverage: np.ndarray


class RobustFit:
    """A regression with clipped residuals (Huber 1964), so that no single row creates a link.

    Parameters
    ----------
    basis
        The evaluated basis functions.
    target
        The index of the response channel.
    terms
        The regressors, each with its basis size.
    baseline_df_fraction
        The fraction of the degrees of freedom that the target's baseline has used.

    Attributes
    ----------
    row_mask, row_count
        The rows in which the target and all terms are observed, and their number.
    design, term_ends
        The transposed design matrix, and the end index of the intercept and of each term in it.
    coefficients, residuals, residual_sum_of_squares
        The estimates, and the clipped residuals, which are zero outside `row_mask`.
    """

    def __init__(
        self,
        basis: BasisMatrix,
        target: int,
        terms: Mapping[Term, int],
        baseline_df_fraction: float,
    ) -> None:
        self.basis, self.target, self.terms = basis, target, dict(terms)
        self.baseline_df_fraction = baseline_df_fraction
        self.row_mask = basis.is_observed[target, basis.max_lag :].copy()
        for term in terms:
            self.row_mask &= basis.get_row_mask(term)
        self.row_count = int(np.count_nonzero(self.row_mask))
        blocks = [basis.get_columns(term, basis_size) for term, basis_size in terms.items()]
        self.term_ends = np.cumsum([1, *map(len, blocks)])
        # The residuals are stacked under the design, so that one matrix product covers both.
        self._augmented = np.empty((self.term_ends[-1] + 1, len(self.row_mask)))
        self.design, self.residuals = self._augmented[:-1], self._augmented[-1]
        np.concatenate([self.row_mask[None], *blocks], out=self.design)
        self.design[:, np.flatnonzero(~self.row_mask)] = 0
        response = np.where(self.row_mask, basis.anomalies[target, basis.max_lag :], 0)
        self._gram = self.design @ self.design.T
        whitening = compute_whitening_matrix(self._gram)
        inverse_gram = whitening.T @ whitening
        self.coefficients = inverse_gram @ (self.design @ response)
        residuals = response - self.coefficients @ self.design
        threshold = math.inf
        if target not in basis.rare_event_channels:
            threshold = compute_outlier_threshold(residuals[self.row_mask])
        for _ in range(3):
            clipped = np.minimum(np.maximum(residuals, -threshold), threshold)
            update = inverse_gram @ (self.design @ clipped)
            fitted_change = update @ self.design
            self.coefficients += update
            residuals -= fitted_change
            if fitted_change @ fitted_change * self.row_count <= 0.25 * (clipped @ clipped):
                break
        self.residuals[:] = clipped - fitted_change
        self.residual_sum_of_squares = float(self.residuals @ self.residuals)
        self._effect_cache: dict[tuple[Term, int, int], PartialEffect] = {}

    def test_term(
        self,
        term: Term,
        max_basis_size: int = MAX_BASIS_SIZE,
        *,
        penalty_scale: float = 1.0,
        row_mask: np.ndarray | None = None,
    ) -> TermTest:
        """Test `term` on the rows of the fit in which it is observed, or else in `row_mask`.

        `penalty_scale` multiplies the BIC penalty that selects the basis size.
        """
        _, _, gram = self._extend_gram(term, max_basis_size, row_mask)
        row_count, column_count = round(gram[0, 0]), len(self.design)
        residual_df = row_count * (1 - self.baseline_df_fraction) - column_count
        lower = compute_cholesky(gram)
        gains = (lower[-1, column_count:-1] ** 2).tolist()
        is_independent = (lower.diagonal()[column_count:-1] > 0).tolist()
        total = lower[-1, -1] ** 2 + sum(gains)
        if total <= 1e-9 * row_count:
            return TermTest(term, row_count)
        best_log_p, most_significant = 0.0, (1, 0.0, 1.0)
        best_score, bits, basis_size = -math.inf, 0.0, 1
        sizes = _INTERACTION_SIZES if term.is_interaction else _MAIN_EFFECT_SIZES
        for size, alpha_fraction in sizes if len(gains) > 1 else ((1, 1.0),):
            rank = sum(is_independent[:size])
            min_df = MIN_DEGREES_OF_FREEDOM + 4 * (rank - 1)
            if size > max_basis_size or not rank or residual_df < min_df:
                continue
            log_variance_ratio = -math.log(max(1 - sum(gains[:size]) / total, 1e-12))
            statistic = (residual_df - rank / 2 - 1) * log_variance_ratio
            log_p = _compute_log_p(statistic, rank, alpha_fraction)
            if log_p < best_log_p:
                best_log_p, most_significant = log_p, (rank, statistic, alpha_fraction)
            penalty = max(penalty_scale * math.log(row_count), row_count * MIN_EFFECT_BITS / 3)
            if (score := statistic - rank * penalty) > best_score:
                best_score, basis_size = score, min(size, len(gains))
                bits = log_variance_ratio / (2 * math.log(2))
        return TermTest(term, row_count, best_log_p, bits, basis_size, *most_significant)

    def compute_partial_effect(
        self, term: Term, basis_size: int, included_size: int = 0
    ) -> PartialEffect:
        """Compute the effect of `term`, given the fit and its first `included_size` columns."""
        key = term, basis_size, included_size
        if key in self._effect_cache:
            return self._effect_cache[key]
        row_mask, columns, gram = self._extend_gram(term, basis_size)
        p = len(self.design)
        whitening = compute_whitening_matrix(np.ascontiguousarray(gram[:-1, :-1]))
        scores = whitening @ gram[-1, :-1]
        orthonormal = (whitening[p:, :p] @ self.design + whitening[p:, p:] @ columns) * row_mask
        residuals = (self.residuals - (scores[:p] @ whitening[:p, :p]) @ self.design) * row_mask
        residuals -= scores[p : p + included_size] @ orthonormal[:included_size]
        orthonormal = orthonormal[included_size:]
        leverage = np.einsum("kt,kt->t", orthonormal, orthonormal)
        effect = PartialEffect(scores[p + included_size :] @ orthonormal, residuals, leverage)
        self._effect_cache = {key: effect}
        return effect

    def estimate_inflation(self, term: Term, basis_size: int, included_size: int = 0) -> float:
        """Estimate the factor by which the statistic of `term` is inflated under the null.

        The causes are heteroscedasticity, heavy tails and autocorrelation of the residuals.
        """
        contribution, residuals, leverage = self.compute_partial_effect(
            term, basis_size, included_size
        )
        final_residuals = residuals - contribution
        explained, unexplained = contribution @ contribution, final_residuals @ final_residuals
        homoscedastic_variance = explained * unexplained / max(np.count_nonzero(leverage), 1)
        if homoscedastic_variance <= 1e-9:
            return 1.0
        # A high-leverage row biases its own residual to zero, so the pre-fit residual is used.
        products = contribution * (final_residuals + np.minimum(8 * leverage, 1) * contribution)
        factor = float(products @ products / homoscedastic_variance)
        row_mask = leverage > 0
        # Heteroscedasticity moves the kurtosis away from 2.85, that of a clipped normal. Without
        # it, the sandwich estimate is only noise, which would cost power.
        squares = final_residuals[row_mask] ** 2
        kurtosis = (squares @ squares) * len(squares) / squares.sum() ** 2
        factor = 1 + (factor - 1) * min(max(2 * abs(kurtosis - 2.85) - 0.4, 0), 1)
        # Slowly varying variances barely change the kurtosis, but show in the sums of long blocks.
        starts = np.arange(_VARIANCE_BLOCK_COUNT) * len(squares) // _VARIANCE_BLOCK_COUNT
        effect_sums = np.add.reduceat(contribution[row_mask] ** 2, starts)
        residual_sums = np.add.reduceat(squares, starts)
        block_product = _VARIANCE_BLOCK_COUNT * (effect_sums @ residual_sums)
        factor = max(factor, block_product / (effect_sums.sum() * residual_sums.sum()))
        # The factor applies to the variance ratio, of which the statistic is the logarithm.
        ratio = explained / unexplained
        factor = math.log1p(ratio) / math.log1p(ratio / max(factor, 1.0))
        tail_factor = _estimate_tail_inflation(contribution[row_mask], residuals[row_mask])
        serial_factor = 1 + 2 * sum_autocorrelation_products(contribution, final_residuals, 12)
        return max(factor, tail_factor) * max(1.0, serial_factor)

    def _extend_gram(
        self, term: Term, basis_size: int, row_mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the common rows, the term's columns and the Gram of design, columns, residuals."""
        common = self.row_mask & (self.basis.get_row_mask(term) if row_mask is None else row_mask)
        columns = self.basis.get_columns(term, basis_size).astype(float)
        columns[:, (~common).nonzero()[0]] = 0
        p, k = len(self.design), len(columns)
        dropped = self._augmented[:, np.flatnonzero(self.row_mask ^ common)]
        dropped_gram, cross_products = dropped @ dropped.T, columns @ self._augmented.T
        # Only the lower triangle is read.
        gram = np.zeros((p + k + 1, p + k + 1))
        gram[:p, :p] = self._gram - dropped_gram[:p, :p]
        gram[p:-1, :p] = cross_products[:, :p]
        gram[p:-1, p:-1] = columns @ columns.T
        gram[-1, :p] = -dropped_gram[-1, :p]
        gram[-1, p:-1] = cross_products[:, -1]
        gram[-1, -1] = self.residual_sum_of_squares - dropped_gram[-1, -1]
        return common, columns, gram


def _estimate_tail_inflation(contribution: np.ndarray, residuals: np.ndarray) -> float:
    """Compare the normal tail of a sum of products with its tail under permuted residuals.

    If both series are heavy-tailed, a few coincident extremes give a large sum. The permutation
    tail is a saddlepoint approximation from the cumulant generating function (Daniels 1954).
    """
    n = len(contribution)
    scaled = [row / math.sqrt(row @ row / n + 1e-300) for row in (contribution, residuals)]
    squares = [row * row for row in scaled]
    if (squares[0] @ squares[0]) * (squares[1] @ squares[1]) < 20 * n * n:
        return 1.0
    correlation = scaled[0] @ scaled[1] / n
    (effect_bins, effect_mass), (residual_bins, residual_mass) = map(_build_histogram, scaled)
    tilts = correlation * np.geomspace(0.04, 1.3, 16)
    exponents = np.minimum(tilts[:, None, None] * effect_bins[:, None] * residual_bins, 600)
    rate = np.max(tilts * correlation - np.log(np.exp(exponents) @ residual_mass) @ effect_mass)
    return float(correlation**2 / max(2 * rate, 1e-12))


def _build_histogram(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the relative frequency of each non-empty bin on an arcsinh scale."""
    bins = (4 * np.arcsinh(2 * values) + 64.5).astype(np.intp)
    counts = np.bincount(bins)
    is_used = counts > 0
    return np.bincount(bins, values)[is_used] / counts[is_used], counts[is_used] / len(values)


def _compute_log_p(statistic: float, degrees_of_freedom: int, alpha_fraction: float) -> float:
    """Return ln(chi-square tail / `alpha_fraction`), asymptotically where the tail underflows."""
    if statistic < 1000:
        return math.log(chdtrc(degrees_of_freedom, statistic) / alpha_fraction)
    shape = degrees_of_freedom / 2
    log_tail = (shape - 1) * math.log(statistic / 2) - statistic / 2 - math.lgamma(shape)
    return log_tail - math.log(alpha_fraction)
