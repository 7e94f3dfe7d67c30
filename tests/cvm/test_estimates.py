"""Estimators of h, confidence intervals and hypothesis tests."""

import math
import re
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom

from bitsift import PatternFeatures, measure_patterns
from bitsift.cvm.estimates import invert_triplet_fractions
from bitsift.cvm.significance import compute_one_sided_p_value
from tests.cvm.oracles import SENTENCE, count_patterns, simulate_chains


def test_example_sentence_matches_reference_values():
    result = measure_patterns(SENTENCE)
    assert (result.n, result.x) == (30, (0.5, 0.5))
    assert result.triplets["observed"].to_list() == [1, 8, 6, 6, 8, 1]
    assert 30 * np.array([result.y, result.w]) * [1, 2, 1] == pytest.approx(
        np.array([[5, 20, 5], [7, 16, 7]])
    )
    assert result.z == pytest.approx([1 / 30, 4 / 30, 0.2, 0.2, 4 / 30, 1 / 30])
    actual = (
        result.h,
        result.p_one_sided,
        result.entropy,
        result.next_nearest_h,
        result.next_nearest_g,
    )
    assert actual == pytest.approx((0.707107, 0.097394, 0.615475, 0.577350, 0.782542), abs=1e-6)
    assert (result.p_value, result.pattern) == (2 * result.p_one_sided, "none")
    fit_tests = (
        result.fit_statistic,
        result.fit_p_value,
        result.h_alone_statistic,
        result.h_alone_p_value,
    )
    assert fit_tests == pytest.approx((1.2623, 0.532, 1.2623, 0.738), abs=5e-4)
    assert result.free_energy == pytest.approx(math.log(result.h) / 3 - 0.615475, abs=1e-6)
    assert measure_patterns(SENTENCE, estimator="equiprobable").h == pytest.approx(0.707107)
    assert measure_patterns(SENTENCE, estimator="averaging").h == pytest.approx(0.67615, abs=1e-5)
    inverses = invert_triplet_fractions(np.array([1, 4, 6, 4, 4, 6, 4, 1]))
    assert inverses == pytest.approx([0.58997, 0.76232], abs=1e-5)
    without_y = measure_patterns(SENTENCE, vowels="aeiou")
    assert without_y.triplets["observed"].to_list() == [2, 8, 6, 6, 8, 0]
    assert without_y.x[0] == pytest.approx(16 / 30)
    with_pseudocounts = PatternFeatures(ring=True).fit_transform([SENTENCE])
    assert math.exp(with_pseudocounts[0, 0]) == pytest.approx(0.723747, abs=1e-6)


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ("wald", (0.48378, 1.03352)),
        ("likelihood", (0.47374, 1.02171)),
        ("exact", (0.46226, 1.12592)),
    ],
)
def test_example_sentence_intervals_match_reference_values(interval, expected):
    actual = measure_patterns(SENTENCE, interval=interval).h_interval
    assert actual == pytest.approx(expected, abs=1e-5)


def test_zero_cell_gives_finite_h_and_one_sided_interval():
    result = measure_patterns("AB" * 50)
    assert (result.h, result.h_interval[0]) == (pytest.approx((0.5 / 50.5) ** 0.5), 0)
    assert result.pattern == "alternates"


def test_rare_state_without_like_pairs_gives_h_below_one():
    result = measure_patterns(("B" * 300 + "A") * 3)
    assert result.h_interval[0] < result.h < 1 < result.h_interval[1]


@pytest.mark.parametrize(
    ("vowels", "expected", "statistic"),
    [
        ("aeiou", (0.70999, 0.71882, 0.61526, 0.448609, 0.744886, 0.68277, 0.73722), 3345.13),
        ("aeiouy", (0.68526, 0.69921, 0.62197, 0.509285, 0.793290, 0.64588, 0.72464), 3406.56),
    ],
)
def test_english_text_matches_reference_values(public_data, vowels, expected, statistic):
    content = (public_data / "trees/en_pud-ud-test.conllu").read_text(encoding="utf-8")
    text = re.sub("[^a-z]", "", "".join(re.findall("^# text = (.*)", content, re.M)).lower())
    estimators = "averaging", "equiprobable", "general"
    *_, result = results = [
        measure_patterns(text, vowels=vowels, estimator=name) for name in estimators
    ]
    inverses = invert_triplet_fractions(np.array(result.z)[[5, 4, 3, 1, 4, 2, 1, 0]])
    actual = [
        *(estimate.h for estimate in results),
        result.next_nearest_h,
        result.next_nearest_g,
        *inverses,
    ]
    assert actual == pytest.approx(expected, abs=1e-5)
    assert (result.n, result.fit_statistic) == (88_839, pytest.approx(statistic, abs=0.005))
    assert "not enough" in result.summary()


@pytest.mark.parametrize("ring", [True, False])
def test_p_value_matches_exhaustive_enumeration(ring):
    def count_switches(states):
        return sum(count_patterns(states, ring)[9:11])

    arrangements = [
        [int(i in indices) for i in range(11)] for indices in combinations(range(11), 4)
    ]
    for states in arrangements[::17]:
        reference_set = [
            other
            for other in arrangements
            if ring or (other[0], other[-1]) == (states[0], states[-1])
        ]
        excess = np.array(list(map(count_switches, reference_set))) - count_switches(states)
        expected = min((excess >= 0).mean(), (excess <= 0).mean())
        assert measure_patterns(states, ring=ring).p_one_sided == pytest.approx(expected)


def test_p_value_of_long_chain_matches_hypergeometric_tail():
    pairs = np.array([[1_001_500, 999_000, 999_000, 1_000_000], [5000, 10, 10, 5000]]).T
    expected = hypergeom.sf(1_000_000 - 1, pairs[:, 0].sum() - 1, 1_999_000, 1_998_999)
    assert compute_one_sided_p_value(pairs) == pytest.approx([expected, 0], rel=1e-6)


def compute_coverage(chains, true_h, **options):
    rows = measure_patterns(list(chains), **options).flatten_sequences().drop_nulls("h")
    return ((rows["h_low"] <= true_h) & (rows["h_high"] >= true_h)).mean()


@pytest.mark.parametrize("model", [{"x1": 0.3}, {"h": 0.6, "x1": 0.4}, {"h": 2}, {"g": 1.4}])
@pytest.mark.parametrize(("n", "max_coverage"), [(50, 1), (1000, 0.97)])
def test_block_interval_has_nominal_coverage(model, n, max_coverage):
    assert (
        0.93
        <= compute_coverage(*simulate_chains(np.random.default_rng(0), n, 2000, **model))
        <= max_coverage
    )


def test_block_interval_of_short_second_order_chain_has_nominal_coverage():
    chains, true_h = simulate_chains(np.random.default_rng(3), 30, 2000, g=1.4)
    rows = measure_patterns(list(chains)).flatten_sequences()
    assert ((rows["h_low"] <= true_h) & (rows["h_high"] >= true_h)).mean() >= 0.93


@pytest.mark.parametrize(("n", "max_bias"), [(30, 0.04), (100, 0.013), (1000, 0.002)])
def test_general_estimator_has_small_bias(n, max_bias):
    chains, true_h = simulate_chains(np.random.default_rng(0), n, 8000, h=0.7)
    estimates = measure_patterns(list(chains), interval="wald").sequences["h"]
    assert estimates.mean() == pytest.approx(true_h, rel=max_bias)


@pytest.mark.parametrize("n", [30, 100, 1000])
def test_fit_tests_have_nominal_type_1_error_rate(n):
    chains = simulate_chains(np.random.default_rng(0), n, 8000, h=0.8)[0]
    rows = measure_patterns(list(chains), interval="wald").sequences
    for name in ("fit_p_value", "h_alone_p_value"):
        assert 0.04 < (rows[name] <= 0.05).mean() < 0.075


def test_wald_interval_undercovers_for_second_order_chain():
    assert (
        compute_coverage(
            *simulate_chains(np.random.default_rng(0), 1000, 1000, g=1.4), interval="wald"
        )
        < 0.88
    )


@pytest.mark.parametrize("estimator", ["equiprobable", "averaging"])
def test_symmetric_estimators_have_nominal_wald_coverage_at_equal_fractions(estimator):
    chains, true_h = simulate_chains(np.random.default_rng(0), 600, 2000, h=0.6)
    assert 0.93 <= compute_coverage(chains, true_h, estimator=estimator, interval="wald") <= 0.97


def test_independent_units_with_unequal_fractions_show_no_interaction():
    noise = np.random.default_rng(0).random((2000, 500)) < 0.3
    result = measure_patterns(list(noise))
    assert result.sequences["h"].median() == pytest.approx(1, abs=0.005)
    assert 0.025 < (result.sequences["p_value"] <= 0.05).mean() < 0.06
    assert 0.035 < (result.sequences["fit_p_value"] <= 0.05).mean() < 0.07
    assert result.headline.startswith("None of 2,000")
    assert "equal shares" in measure_patterns(noise.ravel(), estimator="averaging").notes[-1]
