import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from bitsift import SequenceModel, find_drivers
from bitsift.information import mutual_information
from bitsift.markov.model.context_tree import BASELINE, CATEGORY, DIFFERENCE, find_best_cuts
from bitsift.markov.model.sampling import filter_data
from bitsift.markov.regression.basis_functions import evaluate_piecewise_linear, fit_basis_functions
from bitsift.markov.regression.design import BasisMatrix, Term
from bitsift.markov.regression.least_squares import (
    compute_ar_gram,
    compute_cholesky,
    compute_whitening_matrix,
    sum_autocorrelation_products,
)
from bitsift.markov.regression.outliers import apply_ar1_filter
from bitsift.markov.regression.robust_fit import RobustFit

pytestmark = pytest.mark.kernel


def test_cholesky_matches_numpy_and_skips_collinear_column():
    columns = np.random.default_rng(0).normal(size=(4, 30))
    assert np.allclose(
        compute_cholesky(columns @ columns.T), np.linalg.cholesky(columns @ columns.T)
    )
    columns[2] = columns[0] - columns[1]
    orthonormal = compute_whitening_matrix(columns @ columns.T) @ columns
    assert np.allclose(orthonormal @ orthonormal.T, np.diag([1, 1, 0, 1]))


def test_ar1_filter_matches_geometric_sum():
    innovations = np.random.default_rng(0).normal(size=12)
    expected = [sum(innovations[s] * 0.7 ** (t - s) for s in range(t + 1)) for t in range(12)]
    apply_ar1_filter(innovations, 0.7)
    assert innovations == pytest.approx(expected)


def test_autocorrelation_products_match_direct_sum():
    a, b = np.random.default_rng(0).normal(size=(2, 40)).cumsum(axis=1)
    expected = sum((a[k:] @ a[:-k]) * (b[k:] @ b[:-k]) * (1 - (k - 1) / 3) for k in (1, 2, 3))
    assert sum_autocorrelation_products(a, b, 3) == pytest.approx(expected / (a @ a) / (b @ b))


def test_ar_gram_skips_missing_values():
    series = np.array([1, np.nan, 2, 4, np.nan, np.nan, 3, 7.0])
    rows = np.array([[1, 2, 1, 4], [1, 4, 2, 3], [1, 3, 4, 7]])
    assert np.allclose(compute_ar_gram(series), np.tril(rows.T @ rows))


def test_piecewise_linear_matches_numpy_interp():
    knots, functions = np.array([0, 1, 3, 4.0]), np.random.default_rng(0).normal(size=(2, 4))
    points = np.array([0, 0.5, 3, np.nan, 4])
    expected = [np.nan_to_num(np.interp(points, knots, row)) for row in functions]
    assert np.allclose(evaluate_piecewise_linear(points, knots, functions), expected, atol=1e-6)


@pytest.mark.parametrize("ordered", [True, False])
def test_split_gain_equals_count_times_mutual_information(ordered):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 4, size=(1, 200)).astype(np.int16)
    outcomes = (codes[0] == 1) + rng.integers(2, size=200)
    rows = np.arange(20, 200)
    observed_rows = rows[codes[0, rows] >= 0]
    expected_gains = []
    for cut in range(4):
        side = codes[0, observed_rows] > cut if ordered else codes[0, observed_rows] == cut
        table = stats.contingency.crosstab(side, outcomes[observed_rows]).count
        expected_gains.append(len(observed_rows) * mutual_information(table) * math.log(2))
    gains, cuts = find_best_cuts(codes, np.array([4]), np.array([ordered]), outcomes, rows)
    assert (gains[0], cuts[0]) == (pytest.approx(max(expected_gains)), np.argmax(expected_gains))


def test_term_test_matches_f_test_on_complete_rows():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, size=(2, 150))
    y += 0.3 * np.roll(x, 2)
    x[rng.random(150) < 0.2] = y[rng.random(150) < 0.1] = x[:3] = y[:3] = np.nan
    basis = BasisMatrix(np.array([x, y]), [fit_basis_functions(x), fit_basis_functions(y)], 3)
    test = RobustFit(basis, 1, {Term(1, 1): 1}, 0.0).test_term(Term(0, 2), 1)

    table = np.column_stack([y[3:], np.ones(147), y[2:-1], x[1:-2]])
    table = table[~np.isnan(table).any(axis=1)]
    reduced_rss, full_rss = (np.linalg.lstsq(table[:, 1:k], table[:, 0])[1][0] for k in (3, 4))
    residual_df = len(table) - 3
    assert test.row_count == len(table)
    assert test.bits == pytest.approx(np.log2(reduced_rss / full_rss) / 2, rel=1e-4)
    exact = stats.f.sf((reduced_rss / full_rss - 1) * residual_df, 1, residual_df)
    assert math.exp(test.log_p) * test.alpha_fraction == pytest.approx(exact, rel=0.02)


def compute_reference_prediction(fitted, variable, levels, expected, t):
    """Return one variable's centre and leaf at step t, without the kernel."""
    predictor, standard_deviation = fitted.predictors[variable], fitted.baseline.standard_deviation
    anomalies = (fitted.channels.expand_levels(levels.T).T - expected) / standard_deviation
    total = predictor.intercept
    for term, curves in zip(predictor.terms, predictor.curves, strict=True):
        total += math.prod(
            np.interp(anomalies[t - lag, channel], fitted.knots[channel], curve)
            for (channel, lag), curve in zip(term.reshape(2, 2), curves, strict=True)
            if channel >= 0
        )
    node = 0
    while child := predictor.splits[node, 3]:
        kind, source, lag, _ = predictor.splits[node]
        value = expected[t, source] if kind == BASELINE else levels[t - lag, source]
        value -= levels[t - lag - 1, source] if kind == DIFFERENCE else 0
        threshold = predictor.thresholds[node]
        node = child + (value == threshold if kind == CATEGORY else value >= threshold)
    channel = fitted.channels.get_first_channel(variable)
    return predictor.is_continuous * (
        expected[t, channel] + standard_deviation[channel] * total
    ), node


def test_stepping_kernel_matches_reference_prediction():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 250))
    kind = rng.choice(list("pqr"), 250)
    y = 2 * np.roll(a, 1) * np.roll(b, 3) + 3 * (np.roll(kind, 2) == "q") + 0.3 * noise
    data = {"a": a, "b": b, "kind": kind, "y": y, "echo": np.roll(kind, 1)}
    model = find_drivers(data, 3).model
    assert {("a", 1), ("b", 3)} < set(model.contexts_["y"])
    filtered = filter_data(model.engine_, data)
    for t in filtered.data_rows[5:25]:
        for variable in range(5):
            centre, leaf = compute_reference_prediction(
                model.engine_, variable, filtered.levels, filtered.expected_levels, t
            )
            assert (filtered.centres[t, variable], filtered.leaves[t, variable]) == (
                pytest.approx(centre),
                leaf,
            )
    run = model.simulate(30)
    assert run["echo"][1:].to_list() == run["kind"][:-1].to_list()


def test_sequence_probabilities_match_reference_kneser_ney():
    text = "the cat sat on the mat; the rat sat on the hat; that cat ate the rat. " * 3
    model = SequenceModel(4, penalty=0.5).fit(text)
    table = model.contexts()
    contexts = set(table["context"])
    assert max(map(len, contexts)) == 4
    for context, count in table.select("context", "count").rows():
        assert count == sum(text[:i].endswith(context) for i in range(len(text)))

    counts = {context: Counter() for context in contexts}
    for i, symbol in enumerate(text):
        counts[max((c for c in contexts if text[:i].endswith(c)), key=len)][symbol] += 1
    for context in sorted(contexts - {""}, key=len, reverse=True):
        counts[context[1:]].update(counts[context].keys())
    query, expected = "that mat ate the cat", []
    for i, symbol in enumerate(query):
        probability = 1 / len(set(text))
        for context in sorted((c for c in contexts if query[:i].endswith(c)), key=len):
            context_counts = counts[context]
            probability = (
                max(context_counts[symbol] - 0.8, 0)
                + (0.6 + 0.8 * len(context_counts)) * probability
            ) / (context_counts.total() + 0.6)
        expected.append(-math.log2(probability))
    assert model.surprises(query) == pytest.approx(expected)


def test_sampled_symbols_follow_predicted_distribution():
    model = SequenceModel(2, penalty=0).fit("aabacabcaabbaacab" * 2)
    sample = model.sample(6000)
    next_counts = Counter(
        sample[i + 2] for i in range(len(sample) - 2) if sample[i : i + 2] == "ab"
    )
    expected = model.predict_proba("ab") * next_counts.total()
    assert stats.chisquare([next_counts[s] for s in model.alphabet_], expected).pvalue > 0.001
