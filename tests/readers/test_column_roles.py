"""The roles of columns and the time column, which must agree between files and frames."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from bitsift import InputError, read_corpus, read_sequences, read_table
from bitsift.cvm.encoding.chains import EncodingOptions
from bitsift.cvm.inputs import collect_sequences
from bitsift.data.columns.roles import ColumnRole, classify_column
from bitsift.data.table import Table
from bitsift.data.time_column import resolve_time_column
from bitsift.markov.series.inputs import coerce_tables
from bitsift.markov.series.row_ordering import collect_rows
from bitsift.markov.series.variable_selection import ColumnSelection, select_variables
from bitsift.stability.selection.feature_selection import select_features

ROW_COUNT = 60
RNG = np.random.default_rng(0)
STEPS = np.arange(ROW_COUNT)
MEASUREMENTS = {"x": RNG.normal(size=ROW_COUNT), "y": RNG.normal(size=ROW_COUNT)}
DISTINCT_INTEGERS = RNG.choice(900, ROW_COUNT, replace=False)
REPEATED_INTEGERS = RNG.integers(4, size=ROW_COUNT)
FRACTIONS = RNG.uniform(1, 9, ROW_COUNT)
IRREGULAR_TIMES = FRACTIONS.cumsum()
DATES = pl.date_range(date(2024, 1, 1), date(2024, 2, 29), eager=True)
MONTHS = STEPS % 12 + 1


def select_driver_variables(data):
    rows = collect_rows(coerce_tables(data), None, None, [])
    return [variable.name for variable in select_variables(rows, STEPS, ColumnSelection(), [])]


def select_pattern_series(data):
    return collect_sequences(data, EncodingOptions()).ids.to_list()


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("a", [None, None], ColumnRole.EMPTY),
        ("id", [3, None, 3], ColumnRole.CONSTANT),
        ("a", ["on", "on"], ColumnRole.CONSTANT),
        ("a", STEPS + 1.0, ColumnRole.ROW_COUNTER),
        ("ticketID", ["a7", "b2", "c9"], ColumnRole.IDENTIFIER),
        ("site_id", STEPS // 20, ColumnRole.GROUP_IDENTIFIER),
        ("a", STEPS * 10, ColumnRole.POSSIBLE_IDENTIFIER),
        ("a", np.roll(STEPS, 7), ColumnRole.POSSIBLE_IDENTIFIER),
        ("class", REPEATED_INTEGERS, ColumnRole.KNOWN_LABELS),
        ("target", DISTINCT_INTEGERS, ColumnRole.NUMERIC),
        ("a", [True, False, True], ColumnRole.NUMERIC),
        ("a", [1, np.inf, -np.inf, 1], ColumnRole.NUMERIC),
        ("a", pl.Series(["sun", "rain"] * 5, dtype=pl.Categorical), ColumnRole.CATEGORICAL),
        ("a", ["a" * 30, "b" * 30] * 5, ColumnRole.REPEATED_TEXT),
        ("a", ["Ada", "Grace"], ColumnRole.SHORT_TEXT),
        ("a", ["a" * 30, "b" * 30], ColumnRole.FREE_TEXT),
        ("a", [date(2024, 1, 1)], ColumnRole.OTHER),
    ],
)
def test_column_role_is_classified(name, values, expected):
    assert classify_column(pl.Series(name, values, strict=False)) is expected


@pytest.mark.parametrize(
    ("name", "values", "expected_analyses"),
    [
        *((name, DISTINCT_INTEGERS, "") for name in ("idx", "id", "uid", "sampleID", "key")),
        ("n", STEPS, ""),
        ("site_id", STEPS // 20, "drivers"),
        *((name, DISTINCT_INTEGERS, "drivers patterns") for name in ("NO", "index", "price_idx")),
        *((name, REPEATED_INTEGERS, "drivers patterns") for name in ("key", "state_id", "class")),
        *((name, FRACTIONS, "choose-k drivers patterns") for name in ("idx", "ID", "index")),
        ("heatIndex", DISTINCT_INTEGERS, "choose-k drivers patterns"),
    ],
)
def test_analyses_select_same_columns_in_file_and_frame(
    write_file, name, values, expected_analyses
):
    frame = pl.DataFrame({name: values, **MEASUREMENTS})
    path = write_file(frame.write_csv())
    features = [
        select_features(table, columns=None, exclude=(), has_column_names=True).names
        for table in (Table(frame), read_table(path))
    ]
    selections = {
        "choose-k": features,
        "drivers": [select_driver_variables(data) for data in (frame, read_table(path))],
        "patterns": [select_pattern_series(data) for data in (frame, read_sequences(path))],
    }
    for analysis, selected in selections.items():
        expected = frame.columns if analysis in expected_analyses else ["x", "y"]
        assert selected == [expected, expected], analysis


@pytest.mark.parametrize(("other_name", "expected"), [("code", ["7", "3"]), ("doc_id", ["a", "b"])])
def test_idx_is_document_id_unless_another_column_is(write_file, other_name, expected):
    path = write_file(f"idx,{other_name},text\n7,a,first note\n3,b,second note\n")
    assert read_corpus(path).ids.to_list() == expected


def resolve_file_and_frame(write_file, columns, expected_variables):
    """Check the variables of a table as a file and as a frame, and return both as tables."""
    frame = pl.DataFrame({**columns, **MEASUREMENTS})
    path = write_file(frame.write_csv())
    file_table = read_table(path)
    assert select_driver_variables(frame) == expected_variables
    assert select_driver_variables(file_table) == expected_variables
    assert select_pattern_series(frame) == expected_variables
    assert select_pattern_series(read_sequences(path)) == expected_variables
    return file_table, resolve_time_column(Table(frame))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(
            (name, IRREGULAR_TIMES)
            for name in ("time", "Zeit", "elapsed", "tick", "ticks", "t", "times", "Time (s)")
        ),
        *((name, IRREGULAR_TIMES) for name in ("T [s]", "elapsed_s", "week_no", "study day")),
        *((name, STEPS / 10) for name in ("T", "t_rel")),
        ("tiempo", IRREGULAR_TIMES[::-1]),
        ("time", RNG.permutation(STEPS)),
        ("Datum", DATES.dt.strftime("%Y%m%d").cast(pl.Int64)),
    ],
)
def test_time_column_is_same_in_file_and_frame(write_file, name, values):
    file_table, frame_table = resolve_file_and_frame(write_file, {name: values}, ["x", "y"])
    assert file_table.time_column == frame_table.time_column == name
    assert file_table.frame[name].to_list() == frame_table.frame[name].to_list()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, FRACTIONS) for name in ("time", "elapsed", "reaction time", "tick", "t")),
        *((name, IRREGULAR_TIMES) for name in ("T", "T (°C)", "t_air", "day_length", "depth")),
    ],
)
def test_measurement_with_time_name_is_variable_in_file_and_frame(write_file, name, values):
    tables = resolve_file_and_frame(write_file, {name: values}, [name, "x", "y"])
    assert [table.time_column for table in tables] == [None, None]


@pytest.mark.parametrize(
    ("columns", "expected_start"),
    [
        ({"year": 1990 + STEPS // 12, "month": MONTHS}, date(1990, 1, 1)),
        ({"Jahr": 1990.0 + STEPS // 12, "Monat": MONTHS.astype(np.int8)}, date(1990, 1, 1)),
        ({"yr": 95 + STEPS // 12, "mo": MONTHS}, date(1995, 1, 1)),
        ({"year": 98 + STEPS // 12, "month": MONTHS}, date(98, 1, 1)),
        ({"year": 2300 + STEPS // 12, "month": MONTHS}, date(2300, 1, 1)),
        ({"year": [2024] * ROW_COUNT, "doy": STEPS + 32}, date(2024, 2, 1)),
        ({"exported": [date(2025, 1, 1)] * ROW_COUNT, "sampled": DATES}, DATES[0]),
        ({"date": DATES, "month": DATES.dt.month()}, DATES[0]),
    ],
)
def test_dates_from_several_columns_are_same_in_file_and_frame(write_file, columns, expected_start):
    tables = resolve_file_and_frame(write_file, columns, ["x", "y"])
    file_times, frame_times = (table.frame[table.time_column].to_list() for table in tables)
    assert file_times == frame_times == sorted(set(frame_times))
    assert frame_times[0].date() == expected_start


@pytest.mark.parametrize(("repeat_count", "expected"), [(1, "year"), (3, None)])
def test_short_runs_are_time_unless_most_steps_are_zero(write_file, repeat_count, expected):
    years = 2007 + STEPS // repeat_count % 4
    frame = pl.DataFrame({"year": years, **MEASUREMENTS})
    assert read_table(write_file(frame.write_csv())).time_column == expected
    assert resolve_time_column(Table(frame)).time_column == expected


def test_invalid_date_components_in_frame_raise():
    frame = pl.DataFrame({"year": 2023, "month": 2, "day": [28, 29], "x": [1.5, 2.5]})
    with pytest.raises(InputError, match=r"year \+ month \+ day do not form valid dates"):
        resolve_time_column(Table(frame))
