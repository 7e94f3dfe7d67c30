"""Python inputs of `measure_patterns`, and validation of its arguments."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitsift import InputError, measure_patterns, read_sequences, read_table
from tests.cvm.oracles import SENTENCE
from tests.cvm.samples import BITS, EXPECTED_Z, format_bits, make_date


@pytest.mark.parametrize(
    "container",
    [list, tuple, iter, pd.Series, pl.Series, pd.DataFrame, np.bool_, np.int64, np.float32],
)
def test_result_is_independent_of_container_and_dtype(container):
    assert measure_patterns(container(BITS)).z == EXPECTED_Z


def test_collections_preserve_ids_and_order():
    texts = {"a": SENTENCE, "empty": "", "none": None, "b": SENTENCE.upper() * 3}
    rows = measure_patterns(texts).sequences
    assert rows["id", "n"].rows() == [("a", 30), ("empty", 0), ("none", 0), ("b", 90)]
    assert rows["h"].round(4).to_list() == [0.7071, None, None, 0.7071]
    frame = pd.DataFrame({"level": BITS * 2.5, "rain": format_bits("wet", "dry", " ").split()})
    assert measure_patterns(frame).sequences["z"].to_list() == [list(EXPECTED_Z)] * 2
    with pytest.raises(AttributeError, match="several"):
        _ = measure_patterns(frame).h


def test_gap_breaks_chain_and_disables_ring():
    assert measure_patterns([1, 1, 1, None, 0, 0, 0]).y == (0.5, 0, 0.5)


def read_indexed_series(path):
    return pd.read_csv(path, parse_dates=["day"], index_col="day")["v"]


@pytest.mark.parametrize(
    "read_input",
    [
        read_table,
        pd.read_csv,
        pl.read_csv,
        lambda path: pl.scan_csv(path, try_parse_dates=True),
        lambda path: pd.read_csv(path, parse_dates=["day"]),
        lambda path: pd.read_csv(path, parse_dates=["day"]).set_index("day", drop=False),
        lambda path: pd.read_csv(path, parse_dates=["day"], index_col=["site", "day"]),
        read_indexed_series,
        lambda path: read_indexed_series(path).rename("day"),
        lambda path: (
            read_indexed_series(path).rename(None).rename_axis(None).tz_localize("Asia/Tokyo")
        ),
        lambda path: read_indexed_series(path).to_period("D"),
        lambda path: read_indexed_series(path).set_axis(
            read_indexed_series(path).index - make_date(0)
        ),
        lambda path: read_indexed_series(path).map({1: "wet", 0: "arid"}).eq("wet"),
        lambda path: read_indexed_series(path).map({1: "yes", 0: "no"}).astype("category"),
        lambda path: {"v": read_indexed_series(path)},
    ],
)
def test_frame_is_sorted_and_split_by_time_like_file(tmp_path, read_input):
    rows = [f"{make_date(i + 9 * (i > 99))},x,{int(bit)}" for i, bit in enumerate(BITS)]
    path = tmp_path / "a.csv"
    path.write_text("\n".join(["day,site,v", *np.random.default_rng(0).permutation(rows)]))
    expected = measure_patterns([*BITS[:100], None, *BITS[100:]])
    result = measure_patterns(read_input(path), window=60)
    assert result.z == expected.z == measure_patterns(read_sequences(path)).z
    assert measure_patterns(read_table(path, time=False)).z != expected.z


def test_frame_with_invalid_times_or_document_column_raises():
    days = pd.date_range("2020", periods=120).repeat(2)
    with pytest.raises(InputError, match="each run on its own"):
        measure_patterns(pd.Series(BITS, days))
    with pytest.raises(InputError, match="dates in 'day' are invalid"):
        measure_patterns(pd.DataFrame({"day": "2020-13-45", "v": BITS}))
    texts = [f"{SENTENCE} {i}" for i in range(240)]
    assert len(measure_patterns(pd.Series(texts, days)).sequences) == 240
    with pytest.raises(InputError, match="'text' contains documents"):
        measure_patterns(pd.DataFrame({"text": texts, "stars": BITS}))


LABEL_CONTAINERS = [
    list,
    np.array,
    pl.Series,
    pd.DataFrame,
    lambda x: pd.Series(x, dtype="category"),
]


@pytest.mark.parametrize("container", LABEL_CONTAINERS)
def test_categorical_labels_are_symbols_unless_text_encoding_is_set(container):
    weather = ["sun", "rain", "fog", "rain"] * 20
    with pytest.raises(InputError, match="states='A,B'"):
        measure_patterns(container(weather))
    assert measure_patterns(container(weather), states="rain").z == measure_patterns([0, 1] * 40).z
    assert len(measure_patterns(container(weather), encode="vowels").sequences) == 80


@pytest.mark.parametrize("container", LABEL_CONTAINERS)
def test_strings_listed_in_states_form_one_series(container):
    result = measure_patterns(container(["sun", "rain", "fog", "rain", "hail"]), states="rain")
    assert (result.n, result.x) == (5, (0.4, 0.6))


@pytest.mark.parametrize(
    ("sequence", "options", "message"),
    [
        ("", {}, "no three consecutive units"),
        ([], {}, "no three consecutive units"),
        ("AB", {}, "no three consecutive units"),
        ([math.nan] * 9, {}, "no three consecutive units"),
        ("AAAAAA", {}, "only one of the two states"),
        ([2.5] * 9, {}, "only one of the two states"),
        (3, {}, "Expected a string"),
        (["text", [1, 0]], {}, "mixture"),
        (SENTENCE, {"encode": "median"}, "encode='median' requires numbers"),
        ([1, 2, 3], {"encode": "vowels"}, "encode='vowels' requires text, got numbers"),
        ([1, 2, 3], {"encode": "symbols"}, "3 distinct symbols"),
        ("012012", {}, "states='A,B'"),
        ("012012", {"states": "0,1,2"}, "A,B"),
        ("012012", {"states": "01,12"}, "both states"),
        ("これは日本語の文章です", {}, r"script \((Hiragana|Cjk)\).*`vowels`"),
        ("שלום עולם זה משפט", {}, r"script \(Hebrew\)"),
        (SENTENCE, {"vowels": "12"}, "must be letters"),
        (SENTENCE, {"estimator": "other"}, "must be one of"),
        (SENTENCE, {"estimator": "averaging", "interval": "exact"}, "only with"),
        (SENTENCE, {"window": 31}, "window=31 exceeds the length"),
        (SENTENCE, {"window": 0}, "at least 4"),
        (SENTENCE, {"stride": 2}, "stride=2 requires `window`"),
        (SENTENCE, {"cluster": True}, "at least 12"),
        (np.ones(3_000_000, bool), {"window": 9, "stride": 1}, "limit is 2,000,000"),
        (["ABA", "AB", "BAB"], {"grid": True}, "row 2 has 2 cells"),
        (["ABA"] * 3, {"grid": True, "window": 4}, "window=4 is not supported with grid=True"),
        (["ABA"] * 3, {"lattice": "square"}, "lattice='square' applies only to a grid"),
        ([], {"grid": True}, "no sequences"),
        ([[1, 0, 1], ["a", "b", "a"]], {"grid": True}, "Use one type"),
        ([[1, 0, 1]], {"grid": True}, "3 rows"),
    ],
)
def test_invalid_input_raises_input_error(sequence, options, message):
    with pytest.raises(InputError, match=message):
        measure_patterns(sequence, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--string", "012012"], "--states 'A,B'"),
        (["--string", "これは日本語の文章です"], "--vowels"),
        (["--example", "--lattice", "square"], "Add --grid."),
        (["--example", "--cluster"], "read it with --lines."),
    ],
)
def test_cli_error_shows_parameter_as_flag(cli, arguments, message):
    assert message in cli("patterns", *arguments).err
