import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, find_drivers
from bitsift.markov.series.derived_columns import find_derived_columns
from bitsift.markov.series.inputs import coerce_tables
from bitsift.markov.series.panel import Panel
from bitsift.markov.series.preprocessing import build_panel, filter_time_range
from bitsift.markov.series.row_ordering import collect_rows
from bitsift.markov.series.variable_selection import ColumnSelection
from tests.markov.series import get_link_set, make_driven_pair

PAIR = make_driven_pair(120)
STEPS = np.arange(120)
DAYS = np.datetime64("2020-01-01") + STEPS


def prepare_panel(data, *, start=None, end=None, time_step=None, columns=None):
    notes = []
    rows = filter_time_range(collect_rows(coerce_tables(data), None, None, notes), start, end)
    return build_panel(rows, ColumnSelection(columns), time_step, notes), notes


@pytest.mark.parametrize(
    ("data", "step"),
    [
        (pl.DataFrame({"when": DAYS, **PAIR}).reverse(), "1 day"),
        (
            pl.DataFrame({"when": DAYS.astype(str), **PAIR}).sample(
                fraction=1, shuffle=True, seed=0
            ),
            "1 day",
        ),
        (
            pd.DataFrame(
                PAIR, pd.date_range("2020-03-27", periods=120, freq="h", tz="Europe/Rome")
            ),
            "1 hour",
        ),
        (pd.DataFrame({"end": pd.date_range("1990", periods=120, freq="ME"), **PAIR}), "1 month"),
        ({"Year": 1990 + STEPS // 12, "Month": STEPS % 12 + 1, **PAIR}, "1 month"),
        ({"year": (1990 + STEPS / 12).round(3), **PAIR}, "1 step"),
        ({"time": 2 * STEPS + np.random.default_rng(0).normal(0, 0.2, 120), **PAIR}, "1 step"),
    ],
)
def test_time_formats_give_identical_panels(data, step):
    panel, _ = prepare_panel(data)
    assert np.array_equal(panel.values, list(PAIR.values()))
    assert set(np.diff(panel.time_index)) == {1}
    assert panel.time_grid.format_duration(1) == step


def test_wrapping_direction_is_converted_to_compass_points():
    rng = np.random.default_rng(0)
    degrees = rng.uniform(0, 360, 600)
    from_north = np.roll(np.minimum(degrees, 360 - degrees) < 22.5, 1)
    data = {"wind_dir": degrees, "smog": 3 * from_north + rng.normal(size=600)}
    result = find_drivers(data, 3)
    assert result.links.select("source", "shape").rows() == [("wind_dir", "N raises it")]
    start = {"wind_dir": [180, 90, 359], "smog": [0, 0, 0]}
    assert result.model.forecast(1, start=start)["median"][0] == pytest.approx(3, abs=0.6)
    numeric_result = find_drivers(data, 3, discretize={"wind_dir": "scalar:30"})
    assert numeric_result.model.simulate(1)["wind_dir"].dtype.is_numeric()


def test_calendar_columns_are_excluded():
    months = np.datetime_as_string(DAYS, "M")
    data = {"date": DAYS, **PAIR, "YearMonth": [int(month.replace("-", "")) for month in months]}
    assert find_drivers(data | {"month": months}, 2).variables == ["x", "y"]


def test_twice_weekly_samples_infer_half_week_step():
    dates = np.datetime64("2020-01-06") + np.cumsum(np.tile([3, 4], 60))
    assert prepare_panel({"date": dates, **PAIR})[0].time_grid.format_duration(1) == "3.5 days"


def test_time_range_filters_and_time_step_averages():
    panel, _ = prepare_panel({"date": DAYS, **PAIR}, start="2020-02", end="2020-03")
    assert np.array_equal(panel.values[0], PAIR["x"][31:91])
    panel, _ = prepare_panel({"date": DAYS, **PAIR}, time_step="3d")
    assert panel.values[0, 1] == pytest.approx(PAIR["x"][3:6].mean())


def test_isolated_duplicate_time_is_averaged_and_noted():
    panel, notes = prepare_panel({"day": np.where(STEPS == 6, 5, STEPS), **PAIR})
    assert panel.values[0, 5] == pytest.approx(PAIR["x"][5:7].mean())
    assert "Averaged 1 row with another of the same time." in notes


def test_metadata_columns_are_excluded_and_noted():
    extra = {
        "No": STEPS + 1,
        "depth": np.ones(120),
        "x_qc": STEPS % 7 // 6,
        "note": STEPS.astype("U"),
    }
    extra["note"] = np.char.add("n", extra["note"])
    panel, notes = prepare_panel({**extra, **PAIR, "wind": np.tile(["N", "S", "E"], 40)})
    assert panel.names == ("x", "y", "wind")
    assert all(any(repr(name) in note for note in notes) for name in extra)
    assert prepare_panel({**extra, **PAIR}, columns=[" no", "Y"])[0].names == ("No", "y")


def test_derived_columns_are_detected_and_trends_are_not():
    rng = np.random.default_rng(0)
    eggs, adults, a, b = np.exp(rng.normal(3, 0.5, size=(4, 200)))
    ratio = (eggs / adults).round(2)
    columns = {"ratio": ratio, "eggs": eggs, "adults": adults, "a": a, "b": b, "c": a + 2 * b}
    columns |= {name: np.arange(200) + rng.normal(size=200) for name in ("rising", "also")}
    assert find_derived_columns(prepare_panel(columns)[0]) == {0: [1, 2], 5: [3, 4]}
    result = find_drivers({**PAIR, "fahrenheit": 1.8 * PAIR["x"] + 32})
    assert get_link_set(result) == {("x", "y", 2)}
    assert any("'fahrenheit' looks computed from 'x'" in note for note in result.notes)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=1, unique=True),
    st.integers(1, 6),
)
def test_padded_row_offset_equals_time_lag_within_replicate(cells, max_lag):
    replicate_index, time_index = np.array(sorted(cells)).T
    panel = Panel(
        ("x",),
        ("measured",),
        ((),),
        (100.0 * replicate_index + time_index)[None],
        time_index,
        replicate_index,
    ).pad_rows(max_lag)
    codes = panel.values[0]
    for row in np.flatnonzero(~np.isnan(codes)):
        for lag in range(1, max_lag + 1):
            exists = (panel.replicate_index[row], panel.time_index[row] - lag) in cells
            assert codes[row - lag] == codes[row] - lag if exists else np.isnan(codes[row - lag])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"day": STEPS % 30, "tank": STEPS // 30, **PAIR}, {}, "group='tank'"),
        (np.zeros((0, 2)), {}, "no rows"),
        (make_driven_pair(7), {}, "Too little data"),
        (np.ones((50, 2)), {}, "no usable variable"),
        ({**PAIR, "z": np.append(PAIR["x"][1:], np.inf)}, {}, "'z' contains inf"),
        ({**PAIR, "z": [*PAIR["x"][1:].astype(str), "n.d."]}, {}, "'n.d.'"),
        ("lake.csv", {}, "read_table"),
        (PAIR, {"columns": ["q"]}, "no column named 'q'"),
        (PAIR, {"inputs": ["x", "y"]}, "Every variable is an input"),
        (PAIR, {"onset": 5}, "needs a treatment"),
        (PAIR, {"max_lag": 0}, "at least 1"),
        (PAIR, {"max_lag": 200}, "no series spans"),
        (PAIR, {"period": 1}, "from 2"),
        (PAIR, {"alpha": 5}, "between 0 and 1"),
        (PAIR, {"discretize": "log"}, "negative values"),
        (PAIR, {"discretize": "scalar:1e-6"}, "limit is 1,000"),
        ({"date": DAYS, **PAIR}, {"start": "March"}, "a date such as"),
        ({"date": DAYS, **PAIR}, {"time_step": 3}, "needs a unit"),
        (np.random.default_rng(0).normal(size=(600, 50)), {"max_lag": 500}, "variables times lags"),
    ],
)
def test_invalid_input_raises_descriptive_error(data, options, message):
    with pytest.raises(InputError, match=message):
        find_drivers(data, **options)


def test_dict_of_frames_is_read_as_replicates():
    frames = [pl.DataFrame(make_driven_pair(300)), pl.DataFrame(make_driven_pair(200))]
    from_dict = find_drivers(dict(zip("ab", frames, strict=True)), 3)
    assert from_dict.links.equals(find_drivers(frames, 3).links)
