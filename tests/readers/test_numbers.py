"""Number formats, censored values and missing-value sentinels."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, read_table


@pytest.fixture
def parse_column(read_content):
    """Return a function that parses cells as a column, and gives its values and notes."""

    def read_column(cells, name="v", **options):
        table = read_content(f"s;{name}\n" + "".join(f"x;{cell}\n" for cell in cells), **options)
        return table.frame[name].to_list(), " ".join(table.guesses)

    return read_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "12,256", "3"], [1.5, 12.256, 3]),
        (["1,234.5", "12,256", "3"], [1234.5, 12256, 3]),
        (["1.234,5", "12.256", "3"], [1234.5, 12256, 3]),
        (["1.234.567", "12.256"], [1234567, 12256]),
        (["1 234,5", "1\xa0000", "2'500"], [1234.5, 1000, 2500]),
        (["12,34,567.5", "1.5"], [1234567.5, 1.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (
            ["−1.5", "(2.5)", "3.5-", "+4", "１２.256", "0.256"],
            [-1.5, -2.5, -3.5, 4, 12.256, 0.256],
        ),
        (["1e3", "1,5E-2", "2,0D+01"], [1000, 0.015, 20]),
        (["45%", "7.5%"], [45, 7.5]),
        (["$1,200.50", "-$3.25"], [1200.5, -3.25]),
        (["1.5 mg/l", "2 mg/l"], [1.5, 2]),
        (["<0.25", "> 100", "1"], [0.125, 100, 1]),
        (["1", "NA", "n/a", "-", "#DIV/0!", "NaN", "", "inf", "2"], [1, *[None] * 7, 2]),
        ([*(f"{i}.5" for i in range(12)), "1,047"], [*(i + 0.5 for i in range(12)), 1.047]),
        (["1", "2", "3", "4", "about 5"], [1, 2, 3, 4, None]),
        (["1.5*", "2"], [1.5, 2]),
        (["Ice"] * 20 + list("1234567"), [None] * 20 + [1, 2, 3, 4, 5, 6, 7]),
        (["045", "180"], [45, 180]),
        (["03401385", "03401386"], ["03401385", "03401386"]),
        (["1", "2", "many", "many"], ["1", "2", "many", "many"]),
        (["1 kg", "2 g", "3 g"], ["1 kg", "2 g", "3 g"]),
        (["None", "Some", "NA"], ["None", "Some", None]),
        (["M", "M"], ["M", "M"]),
    ],
)
def test_number_formats_are_parsed(parse_column, cells, expected):
    assert parse_column(cells)[0] == expected


def test_non_numeric_cells_are_reported(parse_column):
    assert "'about 5' on line 6" in parse_column(["1", "2", "3", "4", "about 5"])[1]
    assert "--as-number" in parse_column(["1", "2", "many", "many"])[1]


def test_other_columns_disambiguate_decimal_mark(read_content):
    assert read_content("a;b\n1.234;0,5\n2.500;1,5\n").frame["a"].to_list() == [1234, 2500]
    assert read_content("a;b\n1,234;0,5\n2,500;1,5\n").frame["a"].to_list() == [1.234, 2.5]
    assert read_content("a;b\n1,234;0.5\n2,500;1.5\n").frame["a"].to_list() == [1234, 2500]


def test_ambiguous_decimal_mark_raises_only_if_column_is_used(read_content):
    content = "a;b\n1,234;1\n2,500;2\n"
    with pytest.raises(InputError, match=r"line 2, column 'a'.*'1,234'.*decimal='point'"):
        read_content(content)
    assert read_content(content, decimal="comma").frame["a"].to_list() == [1.234, 2.5]
    assert read_content(content, decimal="point").frame["a"].to_list() == [1234, 2500]
    for options in ({"use": "B"}, {"ignore": ["a"]}):
        assert read_content(content, **options).frame["a"].to_list() == ["1,234", "2,500"]


def test_options_override_type_inference(parse_column):
    assert parse_column(["<1", ">5", "2"], censored="limit")[0] == [1, 5, 2]
    assert parse_column(["<1", ">5", "2"], censored="missing")[0] == [None, None, 2]
    assert parse_column(["1", "dry", "dry", "-1"], missing=["Dry", -1])[0] == [1, None, None, None]
    assert parse_column(["EU", "NA"], keep="NA")[0] == ["EU", "NA"]
    assert parse_column(["1", "2"], as_text=" V")[0] == ["1", "2"]
    assert parse_column(["1", "a", "b"], as_number="v")[0] == [1, None, None]
    assert parse_column(["007", "012"], name="plot id")[0] == ["007", "012"]


def test_qualifier_column_censors_adjacent_column(read_content):
    table = read_content("day,remark,nitrate\n1,,1.4\n2,<,0.5\n")
    assert table.frame.to_dict(as_series=False) == {"day": [1, 2], "nitrate": [1.4, 0.25]}


WIND = [3.1, 5.2, 0.4, 8.8, 12.0, 6.5]


@pytest.mark.parametrize(
    "sentinels", [[-999], [-9999, -999], [99.0] * 2, [-200] * 9, [999.9], [-99.99], [1e36], [6999]]
)
def test_sentinels_become_null_and_are_reported(parse_column, sentinels):
    values, notes = parse_column([*WIND, *sentinels])
    assert values == WIND + [None] * len(sentinels)
    assert f"{sentinels[0]:.10g} as a code" in notes
    assert parse_column([*WIND, *sentinels], keep=sentinels)[0] == WIND + sentinels


@pytest.mark.parametrize(
    "values",
    [
        [999, 999, 1010, 1012, 1013, 1015],
        [990, 993, 991, 999, 999],
        [60, 75, 82, 91, 99, 99],
        [0, 1, 2, 5, 30, 99],
        [-9, -9, -4, 0, 3, 8],
        [-9, 0, 2, 5, 9, 14, 21],
        [-200, -200, 0, 0, 200, 200],
        [-100, -100, -35, 10, 42, 100],
        [0, 0, 100, 100, 1000, 1000],
        [99, 99, 99],
    ],
)
def test_inliers_with_sentinel_pattern_are_kept(parse_column, values):
    assert parse_column(values)[0] == values


def test_in_range_sentinel_is_detected_by_cooccurrence(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.uniform(0, 9, 60), "flux": rng.uniform(-400, 400, 60)})
    is_outage = pl.int_range(60).is_between(10, 14)
    frame.select(pl.when(is_outage).then(-200).otherwise(pl.all()).name.keep()).write_csv(
        tmp_path / "t.csv"
    )
    assert read_table(tmp_path / "t.csv").frame.null_count().row(0) == (5, 5)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=20),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ","), ("'", ".")]),
)
def test_amounts_round_trip_with_any_separators(tmp_path_factory, cents, separators):
    values = [cent / 100 for cent in cents]
    table = str.maketrans({",": separators[0], ".": separators[1]})
    path = tmp_path_factory.getbasetemp() / "amounts.csv"
    path.write_text("s;v\n" + "".join(f"x;{value:,.2f}\n".translate(table) for value in values))
    assert read_table(path, keep=values).frame["v"].to_list() == values
