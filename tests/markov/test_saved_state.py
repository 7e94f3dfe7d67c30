"""Each integrity check rejects a corrupt state, with its own message."""

import numpy as np
import pytest

from bitsift import Discretizer, SequenceModel, SeriesModel, find_drivers
from tests.markov.series import make_driven_pair


@pytest.fixture(scope="module")
def series_model():
    return find_drivers(make_driven_pair(2000)).model


def set_nested(state, path, value):
    """Assign `value` at a path of keys and indices, calling it on the old value if callable."""
    *parents, key = path
    for parent in parents:
        state = state[parent]
    state[key] = value(state[key]) if callable(value) else value


def drop_last(values):
    return values[:-1]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("tail", "clock", "unit"), "fortnight", "time grid"),
        (("tail", "clock", "step"), 0.0, "time grid"),
        (("states", 0, "edges"), drop_last, "discretization"),
        (("states", 0, "labels"), ["a"], "discretization"),
        (("whole",), drop_last, "model"),
        (("baseline", "spread"), drop_last, "model"),
        (("channels", "code"), lambda codes: codes.astype(float), "model"),
        (("channels", "owner"), np.array([0, 0]), "model"),
        (("baseline", "shifts"), np.array([[10.0, 0.0]]), "model"),
        (("nodes",), lambda knots: knots[:, :-1], "model"),
        (("mixing",), np.eye(3), "model"),
        (("tail", "names"), ["x", "x"], "names"),
        (("tail", "names"), ["x", 1], "names"),
        (("predictors", 1, "effects"), lambda terms: terms.astype(float), "predictor"),
        (("predictors", 1, "effects"), lambda terms: terms[:, :2], "predictor"),
        (("predictors", 1, "curves"), drop_last, "predictor"),
        (("predictors", 1, "thresholds"), drop_last, "predictor"),
        (("predictors", 1, "values"), drop_last, "predictor"),
        (("predictors", 1, "effects", (0, 0)), 99, "predictor"),
        (("predictors", 1, "effects", (0, 1)), -5, "predictor"),
        (("predictors", 1, "tests", (0, 1)), 99, "predictor"),
        (("predictors", 1, "tests", (0, 2)), -1, "predictor"),
        (("predictors", 1, "tests", (0, 3)), 10**6, "predictor"),
        (("predictors", 1, "shares", (0, 0)), np.nan, "predictor"),
    ],
)
def test_corrupt_series_model_is_rejected(series_model, path, value, message):
    state = series_model.to_state()
    set_nested(state, path, value)
    with pytest.raises(ValueError, match=f"^Invalid {message}:"):
        SeriesModel.from_state(state)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("nodes", (0, 0)), 0),
        (("nodes", (1, 0)), 99),
        (("nodes", (-1, 1)), 99),
        (("nodes", (1, 1)), 1),
        (("keys",), np.flip),
        (("counts",), drop_last),
        (("counts", 0), 0),
    ],
)
def test_corrupt_sequence_model_is_rejected(path, value):
    state = SequenceModel().fit("abcab" * 20).to_state()
    set_nested(state, path, value)
    with pytest.raises(ValueError, match=r"^Invalid context tree:"):
        SequenceModel.from_state(state)


def test_corrupt_discretizer_is_rejected():
    state = Discretizer().fit(make_driven_pair()).to_state()
    set_nested(state, ("states", "x", "centres"), drop_last)
    with pytest.raises(ValueError, match=r"^Invalid discretization:"):
        Discretizer.from_state(state)
