"""Stepwise selection of the lagged terms that predict one channel.

Screening ranks every candidate against the current residuals, the best few are tested exactly,
and terms are added and removed until each is significant given all the others. The error rate is
divided among all candidates in advance (a weighted Bonferroni correction), with more weight on
short lags and small bases.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bitsift.markov.links.candidates import CandidateSet
from bitsift.markov.links.event_check import is_due_to_single_event
from bitsift.markov.links.screening import (
    MIN_RETAINED_ROW_FRACTION,
    TermScreener,
    compute_log_lag_weights,
)
from bitsift.markov.links.selected_terms import SelectedTerm, TargetSelection
from bitsift.markov.regression.design import Term
from bitsift.markov.regression.robust_fit import (
    MIN_EFFECT_BITS,
    PROXY_P_VALUE,
    PartialEffect,
    RobustFit,
    TermTest,
)

_INTERACTION_ALPHA_FRACTION = 0.12
_MAX_TERMS = 32
_MAX_CACHED_VALUES = 4_000_000
#: The log of the factor by which the threshold is relaxed on entry, since other terms may still
#: mask the new one.
_ENTRY_TOLERANCE = math.log(8)
#: The log of the same factor for the next lag of a long autoregression.
_LONG_MEMORY_LOG_WEIGHT = math.log(5)


class StepwiseSearch:
    """The forward-backward search for the terms of one target.

    Parameters
    ----------
    candidates, target
        The candidate set, and the index of the target channel.
    ar_mask, source_mask
        The channels whose lags are autoregressive terms, and those that may be sources.
    previous_terms
        The terms of an earlier search. If given, their links are fixed and none are added.
    """

    def __init__(
        self,
        candidates: CandidateSet,
        target: int,
        ar_mask: np.ndarray,
        source_mask: np.ndarray,
        previous_terms: Sequence[SelectedTerm] | None = None,
    ) -> None:
        self.candidates, self.basis, self.target = candidates, candidates.basis, target
        self.ar_mask, self.source_mask = ar_mask, source_mask & (previous_terms is None)
        self.screener = TermScreener(candidates, target, self.ar_mask, self.source_mask)
        self.fixed_links = {
            selected.test.term: selected
            for selected in previous_terms or ()
            if not self._is_autoregressive(selected.test.term)
        }
        #: The current terms, each with its basis size.
        self.terms: dict[Term, int] = {}
        #: The deferred term of each sparsely observed channel.
        self.sparse_terms: dict[int, Term] = {}
        self.tested_differences: set[Term] = set()
        self.fit_cache: dict[tuple[tuple[Term, int], ...], RobustFit] = {}
        self.row_count = int(self.basis.is_observed[target].sum())
        self.log_alpha = math.log(candidates.alpha)
        self.log_lag_weights: list[float] = compute_log_lag_weights(self.basis.max_lag).tolist()
        source_count, target_count = max(int(source_mask.sum()), 1), candidates.target_count
        pair_count = (source_count + ar_mask.sum()) ** 2 / 2
        main_fraction = 1 - _INTERACTION_ALPHA_FRACTION
        self.log_main_weight = math.log(main_fraction / (target_count * source_count))
        self.log_pair_weight = math.log(_INTERACTION_ALPHA_FRACTION / (target_count * pair_count))
        # The previous observation is always a term. If the target is subsampled, its lag is over 1.
        indicator = candidates.observed_indicator[target]
        counts = candidates.compute_lagged_products(
            indicator[self.basis.max_lag :], indicator[None]
        )[0]
        self.first_ar_term = Term(target, int(np.argmax(counts >= 0.7 * counts.max())) + 1)

    def select_terms(self) -> TargetSelection:
        """Run the search."""
        self.terms[self.first_ar_term] = self._get_fit().test_term(self.first_ar_term).basis_size
        indicator = self.candidates.observed_indicator[self.target, self.basis.max_lag :]
        if self.basis.get_row_mask(self.first_ar_term) @ indicator < 0.2 * self.row_count:
            del self.terms[self.first_ar_term]
        self.terms |= {
            term: link.test.basis_size for term, link in self.fixed_links.items() if link.is_in_fit
        }
        self._add_terms(self.ar_mask)
        if self.source_mask.any():
            self._add_terms(self.ar_mask | self.source_mask)
        previous = set(self.terms)
        retained = self._prune_terms()
        if set(self.terms) != previous:
            previous = set(self.terms)
            self._add_terms(self.ar_mask | self.source_mask, tolerance=0)
            if set(self.terms) != previous:
                retained = self._prune_terms()
        fit = self._get_fit()
        blocks = np.split(fit.coefficients, fit.term_ends[:-1])[1:]
        selected = [
            replace(retained[term], coefficients=coefficients)
            for term, coefficients in zip(fit.terms, blocks, strict=False)
        ]
        selected += self._select_sparse_terms(fit)
        selected += [link for link in self.fixed_links.values() if not link.is_in_fit]
        intercept = float(fit.coefficients[0])
        return TargetSelection(self.target, selected, intercept, self.first_ar_term.lag)

    def _add_terms(self, allowed: np.ndarray, tolerance: float = _ENTRY_TOLERANCE) -> None:
        """Run forward selection over the channels in the mask `allowed`."""
        has_sources = bool((allowed & self.source_mask).any())
        while len(self.terms) < _MAX_TERMS:
            fit = self._get_fit()
            shortlist, difference = self.screener.screen_main_effects(
                fit, allowed, self.sparse_terms
            )
            best = self._find_best_term(fit, shortlist, tolerance)
            if best is None and has_sources:
                shortlist = self.screener.screen_interactions(fit, allowed)
                best = self._find_best_term(fit, shortlist, tolerance)
            if best is None and difference and difference not in self.tested_differences:
                # If a source acts through its first difference, neither lag is significant alone.
                self.tested_differences.add(difference)
                next_lag = {difference._replace(lag=difference.lag + 1): 1}
                trial = self._get_fit(self.terms | next_lag | self.terms)
                if trial.row_count >= MIN_RETAINED_ROW_FRACTION * fit.row_count and (
                    best := self._find_best_term(trial, [difference], 0)
                ):
                    self.terms = dict(trial.terms)
            if best is None:
                break
            self.terms[best.term] = best.basis_size

    def _find_best_term(
        self, fit: RobustFit, shortlist: Iterable[Term], tolerance: float
    ) -> TermTest | None:
        """Return the test of lowest margin below `tolerance`, and defer the sparse terms."""
        best, best_margin = None, tolerance
        min_rows = max(MIN_RETAINED_ROW_FRACTION * fit.row_count, min(0.25 * self.row_count, 150))
        for test in sorted((fit.test_term(term, 6) for term in shortlist), key=self._get_margin):
            term = test.term
            if self._get_margin(test) >= best_margin:
                break
            test = self._correct_test(fit, test)
            margin = self._get_margin(test)
            if margin >= (0 if self._is_autoregressive(term) else best_margin):
                continue
            if self.terms and test.row_count < min_rows:
                if not term.is_interaction and not self._is_autoregressive(term):
                    self.sparse_terms.setdefault(term.channel, term)
            elif margin < best_margin:
                best, best_margin = test, margin
        return fit.test_term(best.term) if best and best.basis_size == 6 else best

    def _prune_terms(self) -> dict[Term, SelectedTerm]:
        """Run backward elimination, least significant first, and return the remaining terms."""
        adjust_lag = True
        while True:
            tested = {}
            for term in [term for term in self.terms if term not in self.fixed_links]:
                test, reduced_fit = self._retest_term(term, adjust_lag=adjust_lag)
                tested[test.term] = self._assess_term(reduced_fit, test)
            margins = {term: self._get_margin(selected.test) for term, selected in tested.items()}
            margins.pop(self.first_ar_term, None)
            failing = sorted(
                (term for term in margins if margins[term] >= 0), key=margins.__getitem__
            )
            if not failing:
                return tested | self.fixed_links
            del self.terms[failing.pop()]
            for term in reversed(failing):
                if self._get_margin(self._retest_term(term, adjust_lag=False)[0]) >= 0:
                    del self.terms[term]
            adjust_lag = False

    def _retest_term(self, term: Term, *, adjust_lag: bool) -> tuple[TermTest, RobustFit]:
        """Test `term` given the others, update its basis size and optionally its lag."""
        others = {other: size for other, size in self.terms.items() if other != term}
        reduced_fit = self._get_fit(others)
        test = reduced_fit.test_term(term)
        if self._is_autoregressive(term) and test.basis_size > 1:
            # Persistent or heteroscedastic series show spurious non-linearity.
            scale = self.candidates.spectral_inflation[self.target, self.target]
            scale *= reduced_fit.estimate_inflation(term, test.basis_size, included_size=1)
            test = reduced_fit.test_term(term, penalty_scale=scale)
        if adjust_lag and not term.is_interaction and not self._is_autoregressive(term):
            test = self._find_best_lag(reduced_fit, test)
        self.terms = dict(
            (test.term, test.basis_size) if other == term else (other, size)
            for other, size in self.terms.items()
        )
        return self._correct_test(reduced_fit, test), reduced_fit

    def _find_best_lag(self, fit: RobustFit, test: TermTest) -> TermTest:
        """Test the adjacent lags. With missing values, two are compared on their common rows."""
        initial, basis_size, has_missing = test.term, test.basis_size, self.candidates.has_missing
        for offset in (-1, 1, -2, 2) if has_missing else (-1, 1):
            neighbour = initial._replace(lag=initial.lag + offset)
            if not 1 <= neighbour.lag <= self.basis.max_lag or neighbour in self.terms:
                continue
            alternative = fit.test_term(neighbour, basis_size)
            if has_missing and alternative.row_count > 0.8 * test.row_count:
                common = self.basis.get_row_mask(test.term) & self.basis.get_row_mask(neighbour)
                current_on_common = fit.test_term(test.term, basis_size, row_mask=common)
                neighbour_on_common = fit.test_term(neighbour, basis_size, row_mask=common)
                if current_on_common.row_count > 0.3 * test.row_count:
                    if self._get_margin(neighbour_on_common) < self._get_margin(current_on_common):
                        test = alternative
                    continue
            test = min(test, alternative, key=self._get_margin)
        return test

    def _select_sparse_terms(self, fit: RobustFit) -> list[SelectedTerm]:
        """Test the deferred terms given `fit`, and then given each stronger deferred term."""
        tests = [
            self._correct_test(fit, self._find_best_lag(fit, fit.test_term(term)))
            for term in self.sparse_terms.values()
            if term not in self.terms
        ]
        selected, extended_fits = [], list[RobustFit]()
        for test in sorted(tests, key=lambda test: -test.bits):
            assessed = self._assess_term(fit, test)
            if self._get_margin(assessed.test) < 0 and not any(
                _is_proxy(test, fit, extended_fit) for extended_fit in extended_fits
            ):
                extended_fits.append(self._get_fit(self.terms | {test.term: test.basis_size}))
                coefficients = extended_fits[-1].coefficients[fit.term_ends[-1] :]
                selected.append(replace(assessed, coefficients=coefficients, is_in_fit=False))
        return selected

    def _assess_term(self, reduced_fit: RobustFit, test: TermTest) -> SelectedTerm:
        """Compute a link's support, and set its p-value to 1 if an alternative explains it."""
        support, candidates, size = np.empty((2, 0)), self.candidates, test.basis_size
        if not self._is_autoregressive(test.term):
            effect = reduced_fit.compute_partial_effect(test.term, size)
            is_controlled = candidates.is_controlled[test.term.channel]
            if (
                candidates.level_shift_check.is_confounded(
                    reduced_fit, effect, size, is_controlled=is_controlled
                )
                or (not is_controlled and is_due_to_single_event(reduced_fit, effect, test))
                or candidates.seasonality_check.is_confounded(reduced_fit, effect, size)
            ):
                test = replace(test, log_p=0.0)
            support = self._compute_support(test.term, effect)
        return SelectedTerm(test, test.log_p - self._get_log_weight(test.term), support)

    def _compute_support(self, term: Term, effect: PartialEffect) -> np.ndarray:
        """Return each subset's row count and relative effect; NaN if the source is constant."""
        subsets = self.candidates.subset_index[self.basis.max_lag :]
        counts = np.bincount(subsets, effect.leverage > 0)
        covariances = np.bincount(subsets, effect.contribution * effect.residuals)
        variances = np.bincount(subsets, effect.contribution**2)
        source = self.basis.anomalies[term.channel, self.basis.get_lag_slice(term.lag)]
        change_counts = np.bincount(subsets, np.abs(np.diff(source, prepend=np.nan)) > 1e-9)
        ratios = np.full(len(counts), np.nan)
        np.divide(covariances, variances, out=ratios, where=(variances > 0) & (change_counts > 0))
        return np.array([counts, ratios])

    def _get_fit(self, terms: dict[Term, int] | None = None) -> RobustFit:
        terms = self.terms if terms is None else terms
        key = tuple(terms.items())
        if key not in self.fit_cache:
            if sum(fit.design.size for fit in self.fit_cache.values()) > _MAX_CACHED_VALUES:
                self.fit_cache.clear()
            df_fraction = self.candidates.baseline_df_fractions[self.target]
            self.fit_cache[key] = RobustFit(self.basis, self.target, terms, df_fraction)
        return self.fit_cache[key]

    def _is_autoregressive(self, term: Term) -> bool:
        return not term.is_interaction and bool(self.ar_mask[term.channel])

    def _get_log_weight(self, term: Term) -> float:
        """Return the log of the fraction of the error rate that is allocated to `term`."""
        lag_weight = self.log_lag_weights[term.lag - 1]
        if self._is_autoregressive(term):
            # These terms are controls: too few cause false links, and too many are harmless.
            if term.channel != self.target:
                return lag_weight
            if self._is_long_memory_extension(term):
                return _LONG_MEMORY_LOG_WEIGHT
            is_contiguous = term.lag <= 2 or term._replace(lag=term.lag - 1) in self.terms
            return 0.0 if is_contiguous else lag_weight
        if term.is_interaction:
            return lag_weight + self.log_lag_weights[term.partner_lag - 1] + self.log_pair_weight
        return lag_weight + self.log_main_weight

    def _is_long_memory_extension(self, term: Term) -> bool:
        """Test whether `term` continues a run of lags, as a noisy persistent series needs."""
        lags = [lag for lag in range(1, min(term.lag, 13)) if Term(self.target, lag) in self.terms]
        return len(lags) >= 3 and term.lag - lags[-1] <= 2 and not self.candidates.has_missing

    def _get_margin(self, test: TermTest) -> float:
        """Return ln(p-value / threshold), which is negative only for an acceptable term."""
        margin = test.log_p - self._get_log_weight(test.term) - self.log_alpha
        min_bits = MIN_EFFECT_BITS / 3 if self._is_autoregressive(test.term) else MIN_EFFECT_BITS
        return margin if test.bits >= min_bits else max(margin, 0) + 10 - test.bits

    def _correct_test(self, fit: RobustFit, test: TermTest) -> TermTest:
        """Correct a p-value for spectral overlap and for residuals that are not i.i.d. normal."""
        term, is_autoregressive = test.term, self._is_autoregressive(test.term)
        if (is_autoregressive and term.lag <= 2) or self._get_margin(test) > _ENTRY_TOLERANCE:
            return test
        factors = self.candidates.spectral_inflation[self.target]
        inflation = 1.0 if is_autoregressive else min(factors[index] for index, _ in term.members)
        inflation *= fit.estimate_inflation(term, test.degrees_of_freedom)
        return replace(test, log_p=test.compute_corrected_log_p(inflation))


def _is_proxy(test: TermTest, fit: RobustFit, extended_fit: RobustFit) -> bool:
    """Test whether a term loses most of its effect, on the same rows, given `extended_fit`."""
    term, basis_size = test.term, test.basis_size
    common = extended_fit.row_mask & fit.basis.get_row_mask(term)
    marginal = fit.test_term(term, basis_size, row_mask=common)
    conditional = extended_fit.test_term(term, basis_size)
    return conditional.log_p > math.log(PROXY_P_VALUE) and conditional.bits < marginal.bits / 2
