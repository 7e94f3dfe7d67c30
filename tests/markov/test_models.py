import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from bitsift import Discretizer, InputError, MarkovModel, SequenceModel, load, save
from tests.markov.series import make_driven_pair

FIXTURES = Path(__file__).parent.parent / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def model():
    return MarkovModel().fit(make_driven_pair(2000))


def test_probabilities_are_calibrated_and_match_log_loss(model):
    test_data = make_driven_pair(2000, seed=1)
    probabilities = model.predict_proba(test_data)["y"][1:]
    states = model.engine_.discretizations[1].encode(test_data["y"])[1:]
    assert np.allclose(probabilities.sum(axis=1), 1)
    observed_probabilities = probabilities[np.arange(len(states)), states]
    assert model.bits(test_data)["y"] == pytest.approx(-np.log2(observed_probabilities).mean())
    assert np.mean(observed_probabilities) == pytest.approx(
        np.mean(np.sum(probabilities**2, axis=1)), abs=0.02
    )
    assert model.score(test_data) > model.score({"x": test_data["x"][::-1], "y": test_data["y"]})


def test_prediction_is_independent_of_future_values(model):
    test_data = make_driven_pair(100, seed=1)
    changed = {name: np.append(values[:60], values[60:] + 5) for name, values in test_data.items()}
    assert model.predict(test_data)[:61].equals(model.predict(changed)[:61])
    assert np.std(
        model.predict(test_data)["y"].to_numpy()[3:] - test_data["y"][3:]
    ) == pytest.approx(1, abs=0.15)


def test_forecast_matches_generating_process(model):
    start = {"x": [0, 0, 2.0, 1.0], "y": [0, 0, 0, 1.0]}
    forecast = model.forecast(2, start=start, runs=4000).filter(variable="y")
    assert forecast["median"].to_list() == pytest.approx([2.6, 2.56], abs=0.2)
    widths = (forecast["high"] - forecast["low"]) / (2 * 1.645)
    assert widths.to_list() == pytest.approx([1, np.hypot(1, 0.6)], rel=0.1)


def test_forecast_preserves_seasonal_phase():
    cycle = 5 * np.sin(np.arange(400) * 2 * np.pi / 12)
    series = cycle + np.random.default_rng(0).normal(0, 0.3, 400)
    model = MarkovModel().fit(series[:300])
    assert model.forecast(12)["median"].to_numpy() == pytest.approx(cycle[300:312], abs=0.3)
    continuation = model.forecast(12, start=series[310:355])
    assert continuation["median"].to_numpy() == pytest.approx(cycle[355:367], abs=0.3)


def test_prediction_tracks_deviation_from_trend():
    steps = np.arange(900)
    rise_and_fall = np.minimum(steps, 1200 - steps) / 20
    series = rise_and_fall + np.random.default_rng(0).normal(size=900)
    model = MarkovModel().fit({"step": steps[:600], "x": series[:600]})
    continuation = {"step": steps[600:], "x": series[600:]}
    assert np.abs(model.predict(continuation)["x"].to_numpy() - rise_and_fall[600:])[50:].mean() < 2
    assert model.forecast(1, start=continuation)["median"][0] == pytest.approx(15, abs=2)


def test_simulation_preserves_range_marginals_and_correlations():
    rng = np.random.default_rng(0)
    data = make_driven_pair(3000)
    data["twin"] = np.exp(0.5 * data["x"] + 0.3 * rng.normal(size=3000))
    data["rain"] = rng.exponential(size=3000) * (rng.random(3000) < 0.2)
    real = pl.DataFrame(data)
    run = MarkovModel().fit(real).simulate(30_000)[real.columns]
    for name in real.columns:
        assert (
            real[name].min() - 1e-9 <= run[name].min() < run[name].max() <= real[name].max() + 1e-9
        )
        assert stats.ks_2samp(real[name], run[name], method="asymp").statistic < 0.04
    for first, second, lag in [("x", "x", 1), ("y", "y", 3), ("x", "y", 2), ("x", "twin", 0)]:
        actual, expected = (
            frame.select(pl.corr(pl.col(first).shift(lag), second, method="spearman")).item()
            for frame in (run, real)
        )
        assert actual == pytest.approx(expected, abs=0.06)


def test_intervention_shifts_target_mean(model):
    run = model.simulate(2000, set={"x": 1})
    assert set(run["x"]) == {1}
    assert run["y"].mean() == pytest.approx(1 / (1 - 0.6), abs=0.3)


def test_estimators_clone_and_raise_before_fit():
    assert clone(MarkovModel(3, inputs=["x"])).get_params()["inputs"] == ["x"]
    for call in (MarkovModel().simulate, SequenceModel().sample, Discretizer().describe):
        with pytest.raises(NotFittedError):
            call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 10**6, "runs": 10**3}, "limit is 20,000,000"),
        ({"steps": 0}, "at least 1"),
        ({"set": {"z": 1}}, "no column named 'z'"),
        ({"set": {"x": "high"}}, "a number"),
        ({"set": {"x": [1, 2]}}, "one for each"),
        ({"start": {"x": [1.0]}}, "no column named 'y'"),
    ],
)
def test_invalid_simulation_options_raise(model, options, message):
    with pytest.raises(InputError, match=message):
        model.simulate(**options)


def test_saved_model_reproduces_simulation(model, tmp_path):
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.simulate(20, random_state=3).equals(model.simulate(20, random_state=3))


def compute_fixture_outputs(directory):
    tanks = load(directory / "series_model.bitsift")
    test_data = {"date": np.datetime64("2024-05-03") + np.arange(4), "dose": [10] * 4}
    test_data |= {
        "algae": [500, 620, 710, 650],
        "rotifers": [40, 33, 30, 35],
        "temperature": [20, 21, 22, 21],
    }
    pair = {"x": [0, 1, 2, 1.0], "y": [0, 0, 1, 2.0]}
    return {
        "series_model": [*tanks.predict(test_data)["algae"][1:], tanks.score(test_data)],
        "markov_model": list(load(directory / "markov_model.bitsift").bits(pair).values()),
        "sequence_model": load(directory / "sequence_model.bitsift").surprises("abracad").tolist(),
        "discretizer": load(directory / "discretizer.bitsift").transform(pair).ravel().tolist(),
    }


def test_format_1_models_reproduce_recorded_outputs():
    recorded = json.loads((FIXTURES / "markov_answers.json").read_text())
    for name, outputs in compute_fixture_outputs(FIXTURES).items():
        assert outputs == pytest.approx(recorded[name])


def test_source_is_clipped_outside_training_range():
    data = make_driven_pair()
    model = MarkovModel(inputs="x").fit(data)
    mean_at_maximum = model.forecast(5, set={"x": data["x"].max()}).filter(variable="y")["mean"][-1]
    for x in (50, 1e9):
        assert (
            mean_at_maximum
            < model.forecast(5, set={"x": x}).filter(variable="y")["mean"][-1]
            < 2 * mean_at_maximum
        )
    corrupted = data | {"x": np.where(np.arange(400) == 200, -9999, data["x"])}
    assert (
        np.abs(model.predict(corrupted)["y"].to_numpy()[200:]).max() < 2 * np.abs(data["y"]).max()
    )
