import numpy as np
import pytest
from scipy import integrate, stats

from bitsift import find_drivers
from bitsift.markov.evaluation.metrics import compute_normal_crps
from tests.markov.series import make_driven_pair


def test_var_reference_is_robust_to_out_of_range_source():
    x, y = np.random.default_rng(0).normal(size=(2, 800))
    data = {"x": x * np.where(np.arange(800) < 620, 1, 1000), "y": y}
    scores = find_drivers(data, 2).validation.scores
    crps = scores.filter(variable="y", horizon=1, method="linear VAR")["crps"].item()
    assert crps == pytest.approx(1 / np.sqrt(np.pi), rel=0.15)


def test_model_outperforms_var_on_nonlinear_link():
    x, noise = np.random.default_rng(0).normal(size=(2, 1600))
    scores = find_drivers({"x": x, "y": np.roll(x, 2) ** 2 + noise}, 4).validation.scores
    crps = {
        row[:3]: row[3] for row in scores.select("variable", "horizon", "method", "crps").rows()
    }
    assert crps["y", 1, "Markov model"] == pytest.approx(1 / np.sqrt(np.pi), rel=0.1)
    assert crps["y", 2, "Markov model"] < 0.75 * crps["y", 2, "linear VAR"]
    assert crps["y", 3, "Markov model"] > 0.9 * crps["y", 3, "linear VAR"]
    assert crps["x", 1, "persistence"] == pytest.approx(
        2**0.5 * crps["x", 1, "seasonal mean"], rel=0.1
    )


def test_var_reference_is_optimal_on_linear_system():
    scores = find_drivers(make_driven_pair(2400), 6).validation.scores.filter(
        variable="y", method="linear VAR"
    )
    assert scores["crps"][:2].to_list() == pytest.approx(
        np.array([1, np.hypot(1, 0.6)]) / np.sqrt(np.pi), rel=0.1
    )


def test_normal_crps_matches_numerical_integral():
    below = integrate.quad(lambda x: stats.norm.cdf(x, 1, 2) ** 2, -30, 0.3)[0]
    above = integrate.quad(lambda x: stats.norm.sf(x, 1, 2) ** 2, 0.3, 30)[0]
    assert compute_normal_crps(np.array(1.0), 2.0, np.array(0.3)) == pytest.approx(below + above)


def test_var_reference_matches_persistence_on_random_walks():
    walks = np.random.default_rng(0).normal(size=(400, 30)).cumsum(axis=0)
    ratios = find_drivers(walks, 6).validation.compute_one_step_ratios()
    assert ratios["persistence"] / ratios["linear VAR"] < 1.15
