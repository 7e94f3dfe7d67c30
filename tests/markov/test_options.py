from dataclasses import fields
from inspect import signature

import numpy as np
import pytest

from bitsift import MarkovModel, find_drivers, load, save
from bitsift.cli.commands.drivers import run_drivers
from bitsift.markov.options import DriverOptions
from tests.markov.series import make_driven_pair

DEFAULTS = {field.name: field.default for field in fields(DriverOptions)}
DATED_PAIR = {"date": np.datetime64("2020-01-01") + np.arange(200), **make_driven_pair(200)}


@pytest.mark.parametrize(
    ("function", "other_parameters"),
    [
        (find_drivers, {"data", "random_state", "n_jobs"}),
        (MarkovModel, {"random_state", "n_jobs"}),
        (run_drivers, {"tables", "reading", "run"}),
    ],
)
def test_signature_matches_driver_options(function, other_parameters):
    parameters = signature(function).parameters.values()
    defaults = {item.name: item.default for item in parameters if item.name not in other_parameters}
    assert defaults == DEFAULTS


def test_settings_record_every_option():
    values = {name: f"value of {name}" for name in DEFAULTS}
    assert DriverOptions(**values).to_settings() == values


def test_estimator_fits_time_range_and_saves_it(tmp_path):
    time_range = {"start": np.datetime64("2020-02-01"), "end": "2020-05"}
    model = MarkovModel(3, **time_range).fit(DATED_PAIR)
    assert model.links_.equals(find_drivers(DATED_PAIR, 3, **time_range).links)
    assert str(model.simulate(1)["time"][0].date()) == "2020-06-01"
    save(model, tmp_path / "model.bitsift")
    loaded = load(tmp_path / "model.bitsift")
    assert (loaded.start, loaded.end) == ("2020-02-01", "2020-05")
    assert loaded.fit(DATED_PAIR).links_.equals(model.links_)


@pytest.mark.parametrize(
    ("random_state", "expected"), [(7, 7), (np.int64(7), 7), (np.random.default_rng(7), None)]
)
def test_result_records_integer_seed(random_state, expected):
    assert find_drivers(DATED_PAIR, 1, random_state=random_state).seed == expected
