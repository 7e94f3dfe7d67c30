"""Sliding windows and change point detection."""

import re

import numpy as np
import pytest

from bitsift import measure_patterns
from tests.cvm.oracles import simulate_chains, simulate_symmetric_chain


def test_window_estimate_equals_estimate_of_slice():
    values = simulate_symmetric_chain(np.random.default_rng(0), 700, 0.7).astype(float)
    values[[100, 333]] = np.nan
    windows = measure_patterns([values[:20], values], window=150, stride=37).windows
    assert windows["start"].to_list() == list(range(0, 551, 37))
    for row in windows.iter_rows(named=True):
        expected = measure_patterns(values[row["start"] : row["end"]], ring=False, interval="wald")
        assert (row["h"], row["h_low"], row["h_high"]) == pytest.approx(
            (expected.h, *expected.h_interval)
        )


def test_planted_change_points_are_located():
    rng = np.random.default_rng(0)
    segments = [
        simulate_symmetric_chain(rng, n, h) for n, h in [(6000, 0.7), (3000, 1.4), (9000, 0.8)]
    ]
    changes = measure_patterns(np.concatenate(segments), window=500).changes
    assert changes["position"].to_list() == pytest.approx([6000, 9000], abs=100)
    assert changes["h_after"].to_list() == pytest.approx([1.4, 0.8], abs=0.07)


def test_change_in_fraction_of_a_is_reported_in_x1_columns():
    probabilities = np.repeat([0.1, 0.5], [5000, 20_000])
    result = measure_patterns(np.random.default_rng(0).random(25_000) < probabilities, window=500)
    rows = result.changes["h_before", "h_after", "x1_before", "x1_after"].rows()
    assert rows == [pytest.approx((1, 1, 0.1, 0.5), abs=0.04)]
    assert re.search(r"A from 1\d% to 50%", result.summary())


@pytest.mark.parametrize("model", [{"x1": 0.3}, {"h": 5}, {"g": 1.4}, {"h": 0.5, "g": 0.8}])
def test_stationary_chain_has_low_false_change_point_rate(model):
    chains = simulate_chains(np.random.default_rng(0), 3000, 200, **model)[0]
    assert sum(len(measure_patterns(chain, window=3000).changes) for chain in chains[:60]) <= 3
    assert measure_patterns(list(chains), window=500).changes["id"].n_unique() <= 1
