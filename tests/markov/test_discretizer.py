import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import Discretizer
from tests.markov.series import apply_ar1


def test_discretizer_applies_scheme_per_column():
    data = {"a": [0.1, 0.6, 1.4, None], "b": [1.0, 1.05, 2.0, 1.0], "c": ["u", "v", "u", None]}
    discretizer = Discretizer({"a": "scalar:0.5", "B": "dynamic:0.1"}).fit(data)
    states = discretizer.transform(data)
    assert states.T.tolist() == [[0, 1, 3, -1], [-1, 1, 2, 0], [0, 1, 0, -1]]
    assert discretizer.inverse_transform(states)[2].tolist() == [1.5, pytest.approx(0.95), "u"]
    assert discretizer.describe()["states"][1].to_list() == ["falling", "steady", "rising"]


def test_detection_limit_forms_separate_state():
    values = np.append([0.125] * 10, np.geomspace(0.13, 50, 40))
    states = Discretizer("log:4").fit_transform(values).ravel()
    assert np.array_equal(states == 0, values == 0.125)


def test_auto_scheme_depends_on_distribution():
    noise = np.random.default_rng(0).normal(size=500)
    data = {
        "even": noise,
        "growing": np.exp(apply_ar1(noise)),
        "tails": noise**3,
        "few": noise.round() // 2,
    }
    assert Discretizer().fit(data).describe()["scheme"].to_list() == [
        "scalar",
        "log",
        "quantile",
        "category",
    ]


@given(
    st.lists(st.floats(0, 1e6).map(lambda x: round(x, 3)), min_size=1, max_size=60),
    st.sampled_from(["auto", "scalar", "log", "log:2", "quantile:4", "category"]),
)
def test_discretization_is_monotonic_and_round_trips(values, scheme):
    discretizer = Discretizer(scheme).fit(values)
    states = discretizer.transform(sorted(values))
    assert (np.diff(states.ravel()) >= 0).all()
    assert np.array_equal(discretizer.transform(discretizer.inverse_transform(states)), states)
