"""Dates, times built from several columns, and daylight saving time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, read_table


def generate_times(start, n, **step):
    return [start + i * timedelta(**step) for i in range(n)]


def format_table(header, pattern, times):
    return f"{header};v\n" + "".join(
        f"{time:{pattern}};{i % 7}.5\n" for i, time in enumerate(times)
    )


def get_times(table):
    return table.frame[table.time_column].to_list()


HOURS = generate_times(datetime(2024, 1, 11, 0, 30), 20, hours=5)
DAYS = generate_times(datetime(2024, 1, 5), 40, days=1)
MONTHS = [datetime(2020 + i // 12, i % 12 + 1, 1) for i in range(30)]


@pytest.mark.parametrize(
    ("header", "pattern", "times"),
    [
        ("when", "%Y-%m-%dT%H:%M:%S", HOURS),
        ("when", "%Y-%m-%dT%H:%M:%S.000Z", HOURS),
        ("when", "%Y-%m-%d %H:%M:%S+05:30", HOURS),
        ("when", "%Y-%m-%d %H:%M:%S UTC", HOURS),
        ("when", "%Y/%m/%d %H:%M", HOURS),
        ("when", "%Y%m%dT%H%M%SZ", HOURS),
        ("when", "%d/%m/%Y %H.%M.%S", HOURS),
        ("when", "%d.%m.%y, %H:%M", HOURS),
        ("when", "%m/%d/%y %I:%M:%S %p", HOURS),
        ("when", "%d-%b-%Y %Hh%M", HOURS),
        ("when", "%a, %d %b %Y %H:%M:%S GMT", HOURS),
        ("when", "%a %b %d %H:%M:%S +0000 %Y", HOURS),
        ("when", "%B %d, %Y at %I:%M %p", HOURS),
        ("when", "%d%b%Y:%H:%M:%S", HOURS),
        ("when", "%Y年%m月%d日 %H:%M", HOURS),
        ("when", "%d-%b-%y", DAYS),
        ("when", "%y-%m-%d", DAYS),
        ("when", "%A, %B %d, %Y", DAYS),
        ("when", "%Y-%m", MONTHS),
        ("when", "%b %Y", MONTHS),
        ("when", "%b-%y", MONTHS),
        ("when", "%d/%m/%Y", MONTHS),
        ("when", "%m/%d/%Y", MONTHS),
        ("date", "%Y%m%d", DAYS),
        ("MESS_DATUM", "%Y%m%d%H%M", HOURS),
        ("TIMESTAMP_START", "%Y%m%d%H%M", HOURS),
        ("Date;Time", "%d/%m/%Y;%H.%M.%S", HOURS),
        ("Time;Date", "%I:%M %p;%m/%d/%Y", HOURS),
        ("date;time", "%Y%m%d;%H%M", HOURS),
        ("date;hour;minute", "%Y-%m-%d;%H;%M", HOURS),
        ("#YY;MM;DD;hh;mm", "%y;%m;%d;%H;%M", HOURS),
        ("Year;DOY;HHMM", "%Y;%j;%H%M", HOURS),
        ("Tag;Monat;Jahr", "%d;%m;%Y", DAYS),
        ("year;month", "%Y;%B", MONTHS),
        ("date;year;month", "%F;%Y;%m", DAYS),
    ],
)
def test_time_formats_are_parsed_into_one_column(read_content, header, pattern, times):
    table = read_content(format_table(header, pattern, times))
    assert get_times(table) == times
    assert table.frame.columns == [table.time_column, "v"]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("date", ["45304", "45305.5"], ["2024-01-13 00:00", "2024-01-14 12:00"]),
        ("timestamp", ["1705104000", "1705107600"], ["2024-01-13 00:00", "2024-01-13 01:00"]),
        ("time", ["1705104000000", "1705107600000"], ["2024-01-13 00:00", "2024-01-13 01:00"]),
        ("d", ["3. März 2024", "1er août 2024"], ["2024-03-03 00:00", "2024-08-01 00:00"]),
        ("d", ["2024-01-13 23:00", "2024-01-13 24:00"], ["2024-01-13 23:00", "2024-01-14 00:00"]),
        ("d", ["2024-01-13 23:00", "2024-01-14"], ["2024-01-13 23:00", "2024-01-14 00:00"]),
        ("d", ["2020-W53", "2021-W01"], ["2020-12-28 00:00", "2021-01-04 00:00"]),
        ("d", ["２０２４年１月１３日", "١٤/٠١/٢٠٢٤"], ["2024-01-13 00:00", "2024-01-14 00:00"]),
        ("d", ["2024-Q1", "2024-Q2"], ["2024-01-01 00:00", "2024-04-01 00:00"]),
        ("d", ["01.02.2024", "05.03.2024"], ["2024-02-01 00:00", "2024-03-05 00:00"]),
        ("d (mm/dd/yyyy)", ["01/02/2024", "05/03/2024"], ["2024-01-02 00:00", "2024-05-03 00:00"]),
        (
            "time",
            ["23:00", "23:30", "00:00"],
            ["1970-01-01 23:00", "1970-01-01 23:30", "1970-01-02 00:00"],
        ),
    ],
)
def test_numeric_localized_and_partial_time_formats_are_parsed(read_content, name, cells, expected):
    table = read_content(f"{name};v\n" + "".join(f"{cell};1\n" for cell in cells))
    assert [f"{time:%F %R}" for time in get_times(table)] == expected


AMBIGUOUS = format_table("date", "%d/%m/%Y", generate_times(datetime(2024, 3, 1), 12, days=1))


def test_ambiguous_date_order_requires_option(read_content):
    with pytest.raises(InputError, match=r"line 2.*1 March 2024 or 3 January 2024.*date_order"):
        read_content(AMBIGUOUS)
    assert get_times(read_content(AMBIGUOUS, date_order="dmy"))[0] == datetime(2024, 3, 1)
    assert get_times(read_content(AMBIGUOUS, date_order="mdy"))[0] == datetime(2024, 1, 3)


def test_ambiguous_dates_raise_only_if_used(read_content):
    assert read_content(AMBIGUOUS, time=False).frame["date"][0] == "01/03/2024"
    assert read_content(AMBIGUOUS, time="v").time_column == "v"
    with pytest.raises(InputError, match="date_order"):
        read_content(AMBIGUOUS, time=False, use=["date"])


@pytest.mark.parametrize("pattern", ["%d/%m/%Y;%H:%M", "%m/%d/%Y;%H:%M"])
def test_regular_time_steps_disambiguate_date_order(read_content, pattern):
    times = generate_times(datetime(2024, 3, 1), 60, hours=1)
    assert get_times(read_content(format_table("date;time", pattern, times))) == times


def test_mixed_date_orders_raise(read_content):
    with pytest.raises(InputError, match=r"line 4.*'01/15/2024'"):
        read_content("date,v\n13/01/2024,1\n14/01/2024,2\n01/15/2024,3\n")


def test_row_with_invalid_date_is_kept_and_reported(read_content):
    table = read_content(format_table("date", "%F", DAYS).replace("2024-01-09", "2024-01-99"))
    assert get_times(table) == [*DAYS[:4], None, *DAYS[5:]]
    assert "'2024-01-99' on line 6" in " ".join(table.guesses)


@pytest.mark.parametrize("pattern", ["%F %R;x", "%F %R;%Z", "%F %R%z;x"])
@pytest.mark.parametrize("minutes", [15, 60, -30])
@pytest.mark.parametrize(
    ("zone", "transition_date"),
    [("Europe/Rome", (3, 31)), ("Europe/London", (10, 27)), ("America/Denver", (11, 3))],
)
def test_dst_transition_is_converted_to_standard_time(
    read_content, zone, transition_date, minutes, pattern
):
    utc_times = generate_times(
        datetime(2024, *transition_date, tzinfo=UTC) - timedelta(hours=3), 50, minutes=abs(minutes)
    )
    local = [utc_time.astimezone(ZoneInfo(zone)) for utc_time in utc_times][
        :: 1 if minutes > 0 else -1
    ]
    table = read_content(format_table("time;tz", pattern, local))
    assert get_times(table) == [time.replace(tzinfo=None) - time.dst() for time in local]
    assert table.guesses[1:]


def test_gap_outside_dst_transition_is_preserved(read_content):
    times = generate_times(datetime(2024, 3, 24), 10, hours=1)
    del times[2]
    assert get_times(read_content(format_table("time", "%F %R", times))) == times


def test_time_zone_option_overrides_detection(read_content):
    times = generate_times(datetime(2024, 3, 31), 10, hours=1)
    del times[2]
    content = format_table("time", "%F %R", times)
    assert get_times(read_content(content, time_zone="UTC")) == times
    assert get_times(read_content(content, time_zone="Europe/Oslo"))[-1] == datetime(2024, 3, 31, 8)
    with pytest.raises(InputError, match="time_zone='Mars'"):
        read_content(content, time_zone="Mars")


def test_row_order_and_duplicate_times_are_preserved(read_content):
    times = [DAYS[20], DAYS[10], DAYS[10], DAYS[30]]
    assert get_times(read_content(format_table("date", "%F", times))) == times


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("run,time (days),v\n1,0.5,3\n1,1.5,2\n", "time (days)"),
        ("Year,v\n1990,3\n1991,2\n", "Year"),
        ("T,v\n5,1\n7,1\n4,1\n8,1\n3,1\n", None),
        ("x,y\n1,2\n3,4\n", None),
        ("exported,taken,v\n" + "".join(f"2025-01-01,{day:%F},1\n" for day in DAYS), "taken"),
    ],
)
def test_time_column_is_detected_by_name_and_values(read_content, content, name):
    assert read_content(content).time_column == name


@pytest.mark.parametrize(("header", "pattern"), [("date", "%d/%m/%y"), ("yr;mo;dy", "%y;%m;%d")])
def test_two_digit_years_stay_consecutive_across_pivot(read_content, header, pattern):
    times = [datetime(year, 6, 15) for year in range(1945, 1956)]
    assert get_times(read_content(format_table(header, pattern, times))) == times


def test_used_time_component_is_kept(read_content):
    table = read_content("year,month,v\n2023,1,5\n2024,2,6\n", use=["Year", "v"])
    assert table.frame.columns == ["time", "year", "v"]


def test_mm_and_min_are_not_minutes_without_hour_column(read_content):
    table = read_content("year,month,day,mm,min\n2024,1,13,4,2\n2024,1,14,0,3\n")
    assert table.frame.columns == ["time", "mm", "min"]


def test_time_option_selects_columns(read_content):
    content = "a,b,c,site\n2024-01-13,10:00,5,x\n2024-01-13,11:00,6,y\n"
    assert get_times(read_content(content, time=" C")) == [5, 6]
    for time in (["a", "b"], "a,b", "A"):
        assert get_times(read_content(content, time=time))[1] == datetime(2024, 1, 13, 11)
    for time, message in [("d", "no column named 'd'"), ("site", "cannot be read as a time")]:
        with pytest.raises(InputError, match=message):
            read_content(content, time=time)


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2048, 1, 1)), min_size=1, max_size=12),
    st.sampled_from(["%d/%m/%Y %T", "%m/%d/%Y %T", "%d/%m/%y %T", "%m-%d-%y %r", "%d %b %Y %T"]),
)
def test_arbitrary_dates_round_trip_or_raise(tmp_path_factory, times, pattern):
    times = [time.replace(microsecond=0) for time in times]
    path = tmp_path_factory.getbasetemp() / "dates.csv"
    path.write_text(format_table("date", pattern, times))
    try:
        outcome = get_times(read_table(path))
    except InputError as error:
        outcome = "date_order" in str(error) and times
    assert outcome == times
