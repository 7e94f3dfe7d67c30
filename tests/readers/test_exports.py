"""Conventions of data-logger and agency exports, and the `keep_all` option."""

from datetime import datetime, timedelta

import pytest

from bitsift import InputError, read_corpus

DAYS = range(13, 19)


def format_rows(pattern):
    return "".join(pattern.format(day=day) + "\n" for day in DAYS)


def test_unquoted_decimal_comma_in_csv_raises(read_content):
    with pytest.raises(InputError, match=r"line 2.*decimal comma"):
        read_content("Date,Unit,Value\n" + format_rows("{day}.03.2023,C,{day},56"))


@pytest.mark.parametrize("metadata_row", ["Limit,50,9.5", "S/N,612345,612345", ",,quality"])
def test_metadata_row_below_header_is_skipped(read_content, metadata_row):
    text = f"Date,Nitrate,pH\n{metadata_row}\n" + format_rows("2023-03-{day},{day},7.1")
    table = read_content(text)
    assert table.frame["Nitrate"].to_list() == list(DAYS)
    assert "--first-row" in table.guesses[0]
    assert len(read_content(text, first_row=2).frame) == len(DAYS) + 1


@pytest.mark.parametrize("date", ["", "NA", "2023-03-l2x"])
def test_first_row_with_invalid_date_is_kept(read_content, date):
    table = read_content(f"Date,a,b\n{date},12,7.1\n" + format_rows("2023-03-{day},{day},7.1"))
    assert table.frame["a"].to_list() == [12, *DAYS]


@pytest.mark.parametrize("time_of_day", ["6:30 p", "18h30"])
def test_time_of_day_column_is_combined_with_date(read_content, time_of_day):
    table = read_content("Date;Heure;a\n" + format_rows(f"2023-03-{{day}};{time_of_day};1"))
    assert table.frame["Date"][0] == datetime(2023, 3, 13, 18, 30)


@pytest.mark.parametrize(
    ("pattern", "first_time"),
    [
        ("20{day}M02", datetime(2013, 2, 1)),
        ("{day}.03.2023 10:00 - {day}.03.2023 11:00", datetime(2023, 3, 13, 10)),
    ],
)
def test_interval_is_parsed_as_its_start(read_content, pattern, first_time):
    assert read_content("period,a\n" + format_rows(pattern + ",1")).frame["period"][0] == first_time


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("TIMESTAMP_START,TIMESTAMP_END,a", "202303{day}1000,202303{day}1030,1"),
        ("Date/Time,Time (LST),a", "2023-03-{day} 10:{day},10:{day},1"),
    ],
)
def test_redundant_time_column_is_dropped(read_content, header, pattern):
    names, text = header.split(","), f"{header}\n{format_rows(pattern)}"
    assert read_content(text).frame.columns == [names[0], "a"]
    assert read_content(text, keep_all=True).frame.columns == names


def test_asterisk_comments_and_settings_are_not_used_as_header(read_content):
    start = "* Profiler 9 Data File:\n# bad_flag = -9.990e-29\n*END*\n"
    table = read_content(
        start + " 12.0 -9.990e-29 3.5\n" + format_rows(" {day}.0 {day}.5 3.5"), "cast.cnv"
    )
    assert table.frame["column 2"].to_list() == [None, *(day + 0.5 for day in DAYS)]


def test_relative_humidity_unit_is_stripped(read_content):
    assert read_content("a,b\n" + format_rows("{day},{day}.5 %RH")).frame["b"][0] == 13.5


def test_keep_all_retains_comments_and_annotations(read_content):
    text = (
        "a,b,\n1,2,cleaned\n"
        + format_rows("{day},3,")
        + "# new battery,,\n"
        + format_rows("{day},4,")
    )
    table = read_content(text)
    assert table.frame.shape == (13, 2)
    assert ["--keep-all" in note for note in table.guesses] == [True, True]
    assert read_content(text, keep_all=True).frame.shape == (14, 3)


def test_repeated_header_with_permuted_names_raises(read_content):
    body = format_rows("2023-03-{day},{day},7.1")
    with pytest.raises(InputError, match=r"second table.*last_row=7 .*header_row=8"):
        read_content(f"time,a,b\n{body}time,b,a\n{body}")


@pytest.mark.parametrize(
    ("last_line", "expected"),
    [("2023-03-1", (None, None, None)), ("2023-03-19,1", (datetime(2023, 3, 19), None, None))],
)
def test_truncated_last_value_is_null(read_content, last_line, expected):
    table = read_content("time,a,b\n" + format_rows("2023-03-{day},{day}.5,7.1") + last_line)
    assert table.frame.row(-1) == expected


def test_merged_labels_are_forward_filled(read_content):
    body = "".join(f"{site},1,2\n,3,4\n,5,6\n" for site in ("Inlet", "Outlet"))
    assert (
        read_content("Site,a,b\n" + body).frame["Site"].to_list() == ["Inlet"] * 3 + ["Outlet"] * 3
    )
    assert read_content("Site,a,b\n" + body, keep_all=True).frame["Site"].null_count() == 4
    assert read_content("Event,a,b\n" + body).frame["Event"].null_count() == 4
    numbers = body.replace("Inlet", "7.5").replace("Outlet", "8")
    assert read_content("pH,a,b\n" + numbers).frame["pH"].null_count() == 4


@pytest.mark.parametrize("subheader", [",,Open-Ended Response", "---+------+------"])
def test_subheader_is_not_read_as_document(write_file, subheader):
    text = f"Respondent ID,Start,Any comments?\n{subheader}\n"
    corpus = read_corpus(
        write_file(text + format_rows("1{day},2023-03-{day},It broke after {day} days"))
    )
    assert corpus.ids.to_list() == [f"1{day}" for day in DAYS]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1 - Poor", "2", "3", "5 (very good)"], [1, 2, 3, 5]),
        (["1", "2", "5 or more", "10+"], [1, 2, 5, 10]),
        (["1.5m/s", "2m/s", "3m/s"], [1.5, 2, 3]),
        (["1 - Critical", "2 - High", "3 - Low"], None),
        (["12x", "13x", "14x"], None),
        (["18-24", "25-34", "35-64", "65+"], None),
        (["May 13", "May 14", "May 15", "May 16"], None),
    ],
)
def test_numbers_with_text_affixes(read_content, cells, expected):
    table = read_content("n,answer\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    assert table.frame["answer"].to_list() == (expected or cells)


def test_version_column_is_not_parsed_as_date(read_content):
    assert read_content("app version,a\n" + format_rows("2.1.{day},1")).time_column is None


@pytest.mark.parametrize("pattern", ["10:00 {day}/03/2023", "16787016{day}000000000"])
def test_time_first_format_and_unix_nanoseconds_are_parsed(read_content, pattern):
    first_time = read_content("time,a\n" + format_rows(pattern + ",1")).frame["time"][0]
    assert first_time.replace(second=0, microsecond=0) == datetime(2023, 3, 13, 10)


@pytest.mark.parametrize(("zone", "hour"), [(None, 0), ("Europe/Rome", 0), ("UTC", -1)])
@pytest.mark.parametrize(("header", "separator"), [("time", ""), ("time,tz", ",")])
def test_mixed_utc_offsets_give_evenly_spaced_times(read_content, zone, hour, header, separator):
    local_times = [("01", "+02:00"), ("02", "+02:00"), ("02", "+01:00"), ("03", "+01:00")]
    lines = [
        f"2024-10-27T{time_of_day}:00:00{separator}{offset},1\n"
        for time_of_day, offset in local_times
    ]
    table = read_content(f"{header},a\n" + "".join(lines), time_zone=zone)
    start = datetime(2024, 10, 27)
    assert table.frame["time"].to_list() == [start + timedelta(hours=hour + i) for i in range(4)]
    with pytest.raises(InputError, match="not a known zone"):
        read_content(f"{header},a\n" + "".join(lines), time_zone="Atlantis")
