import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from benchmarks.random_systems import (
    generate_modulated_season,
    simulate_independent,
)
from bitsift import find_drivers, load, save
from tests.markov.series import apply_ar1, get_link_set, make_driven_pair


def test_common_level_shift_is_modelled_without_masking_link(tmp_path):
    noise = np.random.default_rng(1).normal(size=400)
    data = {
        name: x + 8 * (np.arange(400) >= 250)
        for name, x in (make_driven_pair() | {"z": noise}).items()
    }
    result = find_drivers(data)
    assert get_link_set(result) == {("x", "y", 2)}
    assert "Allowed for a shift in level at 250 in every variable." in result.notes
    save(result.model, tmp_path / "model.bitsift")
    assert load(tmp_path / "model.bitsift").simulate(300)["z"].mean() == pytest.approx(8, abs=0.3)


def test_undetected_level_shift_neither_creates_nor_masks_links():
    false_positive_count = true_positive_count = 0
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(600, 8))
        data = apply_ar1(noise, 0.5)
        data[:, :2] += 1.7 * np.tanh(np.arange(-300, 300) / 20)[:, None]
        false_positive_count += len(find_drivers(data, 8).links) > 0
        data[:, 1] += np.roll(data[:, 0], 2) / 3
        true_positive_count += ("x0", "x1", 2) in get_link_set(find_drivers(data, 8))
    assert false_positive_count <= 2
    assert true_positive_count == 20


@pytest.mark.parametrize(("shape", "step"), [((120, 3), 2), ((300, 2), 2), ((2000, 5), 1)])
def test_false_positive_rate_with_simultaneous_level_shifts(shape, step):
    jump = step * (np.arange(shape[0])[:, None] >= 0.55 * shape[0])
    noises = np.random.default_rng(0).normal(size=(40, *shape))
    actual = [len(find_drivers(apply_ar1(noise, 0.5) + jump, 8).links) for noise in noises]
    assert np.count_nonzero(actual) <= 4


def test_amplitude_modulation_preserves_links_and_model_contexts():
    notes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        data = apply_ar1(rng.normal(size=(600, 8)), 0.5)
        data[:, 1] -= apply_ar1(np.roll(data[:, 0], 2) / 2, 0.5)
        result = find_drivers(data + 2 * generate_modulated_season(rng, 600), 8)
        assert result.links.filter(target="x1").select("source", "lag", "sign").rows() == [
            ("x0", 2, -1)
        ]
        assert {pair for pair in result.model.contexts_["x1"] if pair[0] != "x1"} == {("x0", 2)}
        notes += result.notes
    assert "Allowed for slow changes in a season's strength in every variable." in notes


def test_replicate_specific_seasonal_amplitude_creates_no_links():
    cycle = np.sin(2 * np.pi * (np.arange(120)[:, None] / 12 + [0, 0.1, 0.3, 0.6]))
    noises = np.random.default_rng(0).normal(size=(15, 4, 120, 4))
    sites = (
        [x + amplitude * cycle for x, amplitude in zip(replicate_noise, (1, 2, 3, 5), strict=True)]
        for replicate_noise in noises
    )
    assert sum(len(find_drivers(runs, 8).links) > 0 for runs in sites) <= 2


def test_daily_and_weekly_periods_are_detected_in_hourly_data():
    hours = np.datetime64("2024-01-01T00:00", "ms") + np.arange(600) * 3_600_000
    for seed in range(3):
        frame = pl.DataFrame(simulate_independent("weekly", seed))
        for data in (frame, frame.with_columns(time=hours)):
            assert find_drivers(data, 2).periods == [24, 168]


def test_seasonal_rare_categories_neither_create_nor_mask_links():
    day = np.sin(np.arange(1200) * 2 * np.pi / 24)[:, None]
    false_positive_count = 0
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=(1200, 4))
        categories = np.rint(0.44 * apply_ar1(noise, 0.9) + 0.45 * day).astype(int).astype(str)
        false_positive_count += len(
            find_drivers(dict(zip("abcd", categories.T, strict=True)), 12, period=24).links
        )
    assert false_positive_count <= 2
    x, error = noise.T[:2]
    exceedances = (np.roll(x, 2) + error + day[:, 0] > 2.6) * 1.0
    assert get_link_set(find_drivers({"x": x, "y": exceedances}, 12, period=24)) == {("x", "y", 2)}


def test_seasonal_forecast_is_robust_to_single_outlier():
    cycle = np.sin(np.arange(480) * 2 * np.pi / 24)
    series = cycle + np.random.default_rng(0).normal(0, 0.1, 480) + 300 * (np.arange(480) == 100)
    forecast = find_drivers({"x": series}).model.forecast(24)
    assert forecast["median"].to_numpy() == pytest.approx(cycle[:24], abs=0.15)


@pytest.mark.parametrize(("period", "length"), [(12, 300), (12.42, 600), (365, 1100)])
def test_period_is_detected_automatically(period, length):
    rng = np.random.default_rng(0)
    cycle = np.exp(1.5 * np.sin(2 * np.pi * np.arange(length)[:, None] / period + rng.random(3)))
    result = find_drivers(cycle + apply_ar1(rng.normal(size=(length, 3)), 0.4), 6)
    assert result.periods == [pytest.approx(period, rel=0.01)]
    assert not get_link_set(result)


def test_phase_drifting_cycle_is_not_seasonal():
    noise = np.random.default_rng(0).normal(size=(1000, 2))
    assert find_drivers(lfilter([1], [1, -1.5, 0.9], noise, axis=0), 4).periods == []
