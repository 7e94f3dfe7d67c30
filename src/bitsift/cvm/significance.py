"""Tests of independence and of goodness of fit, and confidence intervals by test inversion.

Conditional on the state counts and on the first and last unit, the number of state switches
follows the noncentral hypergeometric distribution with odds ratio h ** 4.
"""

import numpy as np
from scipy.special import chdtrc, xlogy

from bitsift.cvm.theory import find_root_by_bisection
from bitsift.cvm.variables import allow_undefined, compute_pair_coupling

#: The 95% quantile of the chi-squared distribution with one degree of freedom.
_CHI_SQUARED_CRITICAL_VALUE = 3.841458820694124


def _build_conditional_table(pairs: np.ndarray) -> np.ndarray:
    """Return BB, BA, AB and AA without the last switch, which the last unit determines."""
    min_switches, max_switches = np.sort(pairs[1:3], axis=0)
    return np.array([pairs[0], min_switches, np.maximum(max_switches - 1, 0), pairs[3]], np.float64)


@allow_undefined
def _compute_relative_tail_mass(cells: np.ndarray, odds_ratio: np.ndarray) -> np.ndarray:
    """Sum the probabilities of the tables with more like pairs, relative to the observed table."""
    total, last_term = np.zeros(cells.shape[1]), np.ones(cells.shape[1])
    active, n_summed = np.arange(len(total)), 0
    while len(active):
        chunk_size = min(max(n_summed, 16), max(2**18 // len(active), 2))
        steps = n_summed + np.arange(chunk_size)[:, None]
        bb, ba, ab, aa = cells[:, active]
        numerators = np.maximum(ba - steps, 0) * np.maximum(ab - steps, 0) * odds_ratio[active]
        terms = last_term * np.cumprod(numerators / ((bb + steps + 1) * (aa + steps + 1)), axis=0)
        # A NaN is infinity times zero: the sum overflowed before its last term.
        total[active] += np.nansum(terms, axis=0)
        is_unconverged = terms[-1] > 1e-13 * total[active]
        active, last_term = active[is_unconverged], terms[-1, is_unconverged]
        n_summed += chunk_size
    return total


@allow_undefined
def _compute_tail_probabilities(
    cells: np.ndarray, log_h: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities of at most, and of at least, the observed number of like pairs."""
    odds_ratio = np.exp(4 * log_h)
    upper_mass = _compute_relative_tail_mass(cells, odds_ratio)
    lower_mass = _compute_relative_tail_mass(cells[[1, 0, 3, 2]], 1 / odds_ratio)
    return 1 / (1 + upper_mass / (1 + lower_mass)), 1 / (1 + lower_mass / (1 + upper_mass))


def compute_one_sided_p_value(pairs: np.ndarray) -> np.ndarray:
    """Compute the exact p-value for h = 1, one-sided in the observed direction.

    Examples
    --------
    >>> compute_one_sided_p_value(np.array([[5], [10], [10], [5]])).round(6).tolist()
    [0.097394]
    """
    tails = _compute_tail_probabilities(_build_conditional_table(pairs), np.zeros(pairs.shape[1]))
    p_value: np.ndarray = np.minimum(*tails)
    return p_value


def compute_exact_interval(pairs: np.ndarray) -> np.ndarray:
    """Compute the bounds of ln h at which each tail probability of the exact test is 2.5%."""
    # Short sequences have few distinct tables, so each distinct table is solved once.
    cells, inverse = np.unique(_build_conditional_table(pairs), axis=1, return_inverse=True)
    center = compute_pair_coupling(cells + 0.5)
    radius = 2 * np.sqrt((1 / (cells + 0.5)).sum(axis=0))
    bracket = center - radius, center + radius
    low = find_root_by_bisection(
        lambda log_h: _compute_tail_probabilities(cells, log_h)[1] - 0.025, *bracket
    )
    high = find_root_by_bisection(
        lambda log_h: 0.025 - _compute_tail_probabilities(cells, log_h)[0], *bracket
    )
    low[cells[[0, 3]].min(axis=0) == 0], high[cells[1:3].min(axis=0) == 0] = -np.inf, np.inf
    return np.array([low, high])[:, inverse.ravel()]


@allow_undefined
def compute_likelihood_interval(pairs: np.ndarray) -> np.ndarray:
    """Compute the 95% profile likelihood interval of ln h."""
    bounds = []
    for sign in (-1, 1):
        # Shifting counts between like and unlike pairs preserves the margins of the table.
        direction = sign * np.array([[1], [-1], [-1], [1]])
        max_shift = pairs[direction[:, 0] < 0].min(axis=0)

        def compute_residual(shift: np.ndarray, direction: np.ndarray = direction) -> np.ndarray:
            statistic = _compute_g_statistic(pairs, pairs + direction * shift)
            residual: np.ndarray = statistic - _CHI_SQUARED_CRITICAL_VALUE
            return residual

        shift = find_root_by_bisection(compute_residual, 0.0 * max_shift, max_shift)
        log_h = compute_pair_coupling(pairs + direction * shift)
        bounds.append(np.where(max_shift, log_h, sign * np.inf))
    return np.array(bounds)


def _compute_g_statistic(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    expected = np.where(observed > 0, expected, 1)
    statistic: np.ndarray = np.maximum(2 * xlogy(observed, observed / expected).sum(axis=0), 0)
    return statistic


@allow_undefined
def compute_fit_tests(triplets: np.ndarray) -> dict[str, np.ndarray]:
    """Compute G tests of the first-order Markov chain against the second-order chain.

    The test of the model with h and x1 has two degrees of freedom. The test of the model with h
    alone, at x1 = 0.5, has three.
    """
    table = triplets.reshape(2, 2, 2, -1)
    leading_pairs, trailing_pairs = table.sum(axis=2, keepdims=True), table.sum(axis=0)
    like_fraction = (trailing_pairs[0, 0] + trailing_pairs[1, 1]) / triplets.sum(axis=0)
    general_statistic, symmetric_statistic = (
        _compute_g_statistic(triplets, (leading_pairs * transitions).reshape(triplets.shape))
        for transitions in (
            trailing_pairs / trailing_pairs.sum(axis=1, keepdims=True),
            np.array([[like_fraction, 1 - like_fraction], [1 - like_fraction, like_fraction]]),
        )
    )
    return {
        "fit_statistic": general_statistic,
        "fit_p_value": chdtrc(2, general_statistic),
        "misfit_bits": general_statistic / (2 * np.log(2) * triplets.sum(axis=0)),
        "h_alone_statistic": symmetric_statistic,
        "h_alone_p_value": chdtrc(3, symmetric_statistic),
    }
