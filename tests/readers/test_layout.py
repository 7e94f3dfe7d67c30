"""Separators, headers, preambles and footers."""

import csv
import io
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, read_table
from bitsift.readers.formats.csv_tokenizer import tokenize_blocks

HEADER = "date,site,depth,count\n"
BODY = "".join(f"2024-01-{day},{'AB'[day % 2]}x,{day}.5,{day * 3}\n" for day in range(13, 21))
CLEAN = HEADER + BODY
EXPECTED = {
    "date": [datetime(2024, 1, day) for day in range(13, 21)],
    "site": ["Bx", "Ax"] * 4,
    "depth": [day + 0.5 for day in range(13, 21)],
    "count": [day * 3 for day in range(13, 21)],
}
ROWS = BODY.splitlines(keepends=True)


def insert_line(line):
    return HEADER + "".join(ROWS[:4]) + line + "".join(ROWS[4:])


LAYOUT_VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "quoted with spaces": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "declared separator": "sep=~\n" + CLEAN.replace(",", "~"),
    "markdown": "|"
    + (HEADER + "---,---,---,---\n" + BODY).replace(",", " | ").replace("\n", "|\n|")[:-1],
    "code fence": f"```csv\n{CLEAN}```\n",
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "end-of-file mark": CLEAN + "\x1a",
    "byte-order mark": "\ufeff" + CLEAN,
    "title": "Wells, north field\n\n" + CLEAN,
    "padded title": "Wells,,,\n,,,\n" + CLEAN,
    "metadata": "Station,12\nExported,2024-02-01\nLatitude,45.2\n" + CLEAN,
    "numeric metadata": "Start,x,1.5,2\nEnd,y,2.5,3\n\n" + CLEAN,
    "logger line": "TOA5,north,CR1000,v2\n" + CLEAN,
    "comments": "# a, b, c, d\n" * 500 + CLEAN,
    "commented header": "# by hand\n# " + CLEAN,
    "commented header and spaces": "# " + CLEAN.replace(",", " "),
    "group header": "When,Where,What,\n" + CLEAN,
    "units": HEADER + "yyyy-mm-dd,,m,1/l\n" + BODY,
    "dashes for units": HEADER + "-,-,-,-\n" + BODY,
    "dimensionless unit": HEADER + "UTC,,m,1\n" + BODY,
    "title above whitespace table": "Depths are marked as estimated here.\n"
    + CLEAN.replace(",", " "),
    "statistics footer": CLEAN + "\nStatistics\nN,8\nMean,17\n",
    "formats": HEADER + "10d,5s,14n,14n\n" + BODY,
    "blank line below header": HEADER + "\n" + BODY,
    "empty row": insert_line(",,,\n"),
    "comment between rows": insert_line("# battery changed\n"),
    "repeated header": insert_line(HEADER),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,")[:-1],
    "annotation column": HEADER + ROWS[0][:-1] + ",,checked by hand\n" + "".join(ROWS[1:]),
    "total": CLEAN + "Total,,136,396\n",
    "aggregate and annotations": CLEAN + "\n,Mean,17,49.5\n\nSource: field book\nEnd of file\n",
}


@pytest.mark.parametrize("variant", LAYOUT_VARIANTS)
def test_table_is_invariant_to_layout(read_content, variant):
    table = read_content(LAYOUT_VARIANTS[variant])
    assert table.frame.to_dict(as_series=False) == EXPECTED
    assert table.time_column == "date"


@pytest.mark.parametrize(
    ("variant", "expected_note"),
    [
        ("semicolons", "--separator"),
        ("title", "line 3 as the header"),
        ("units", "--first-row"),
        ("total", "'Total' on line 10 (--last-row)"),
        ("annotation column", "checked by hand"),
        ("comment between rows", "battery changed"),
    ],
)
def test_layout_inferences_are_reported(read_content, variant, expected_note):
    assert expected_note in " ".join(read_content(LAYOUT_VARIANTS[variant]).guesses)


def test_clean_table_has_no_inferences(read_content):
    assert read_content(CLEAN).guesses == ()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2.5\n3,4.5\n", {"column 1": [1, 3], "column 2": [2.5, 4.5]}),
        ("1,5;2,5\n3,5;4\n", {"column 1": [1.5, 3.5], "column 2": [2.5, 4]}),
        ("a,1\nb,2\n", {"column 1": ["a", "b"], "column 2": [1, 2]}),
        ("1.5\n2.5\n", {"column 1": [1.5, 2.5]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("m,k\n1,2\n3,4\n", {"m": [1, 3], "k": [2, 4]}),
        ("depth\n1,5\n2,25\n3\n", {"depth": [1.5, 2.25, 3]}),
        ("water depth\n1.5\n\n2.5\n\n", {"water depth": [1.5, None, 2.5]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        (",x\n0,1.5\n1,2.5\n", {"column 1": [0, 1], "x": [1.5, 2.5]}),
        ("land,2020,2021\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2020": [1, 3], "2021": [2, 4]}),
        (
            "name,400,410\nA,1.5,2\nB,3.5,4\n",
            {"name": ["A", "B"], "400": [1.5, 3.5], "410": [2, 4]},
        ),
        ("x,x,\n1,2,3\n4,5,6\n", {"x": [1, 4], "x 2": [2, 5], "column 3": [3, 6]}),
        ("Air,,Sea\nlow,high,low\n1,2,3\n", {"Air low": [1], "high": [2], "Sea low": [3]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"row": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("a,b\nNA,NA\n1,2\n3,4\n", {"a": [None, 1, 3], "b": [None, 2, 4]}),
        ("s,v\nA,broken\n" + "B,1\nC,2\n" * 3, {"s": ["A", *"BC" * 3], "v": [None, *[1, 2] * 3]}),
        ("s,v\nA,1\nB,2\nC,\n", {"s": ["A", "B", "C"], "v": [1, 2, None]}),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, None]}),
        (
            'v,s\n1,5" pipe\n2,"big" one\n3,"open\n',
            {"v": [1, 2, 3], "s": ['5" pipe', '"big" one', '"open']},
        ),
        ('v\ts\n1\t"so\n2\tit goes"\n', {"v": [1, 2], "s": ['"so', 'it goes"']}),
        ("^a.*$,*\n1,2\n3,4\n", {"(^a.*$)": [1, 3], "(*)": [2, 4]}),
        ("who,v\nAnn,1\nBo,2\nMax,3\n", {"who": ["Ann", "Bo", "Max"], "v": [1, 2, 3]}),
        ("who,v\nAnn,1\nBo,3\nMean,2\nMax,3\n", {"who": ["Ann", "Bo"], "v": [1, 3]}),
        ('# note\nv\ts\n1\t"so\n2\tit ""goes"\n', {"v": [1, 2], "s": ['"so', 'it ""goes"']}),
        ("#,v\n1,5\n2,6\n", {"#": [1, 2], "v": [5, 6]}),
        ("colour,v\n#ff0000,5\n#00ff00,6\n", {"colour": ["#ff0000", "#00ff00"], "v": [5, 6]}),
    ],
)
def test_small_and_irregular_tables_keep_all_rows(read_content, content, expected):
    assert read_content(content).frame.to_dict(as_series=False) == expected


def test_timestamp_with_space_in_whitespace_separated_file(read_content):
    table = read_content("stamp v\n2024-01-13 10:00 1.5\n2024-01-13 11:00 2.5\n")
    assert table.frame.rows() == [
        (datetime(2024, 1, 13, 10), 1.5),
        (datetime(2024, 1, 13, 11), 2.5),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (insert_line("2024-01-16,Ax,1,5,3\n"), "line 6, has 5 fields, but the header has 4"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2, has 4 fields"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n1 2 3\n", "line 3, has fewer fields"),
        (CLEAN + "\nday,plot,ph,n\n" + BODY * 9, "second table.*last_row=10.*header_row=11"),
        (HEADER, "header but no rows"),
        ("\n\n", "empty"),
        (",,\n,,\n", "empty"),
    ],
)
def test_inconsistent_layout_raises(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_options_override_layout(read_content):
    table = read_content(
        "x:y\n1:2\n3:4\n5:6\n7:8\n", separator=":", header_row=2, first_row=4, last_row=4
    )
    assert table.frame.to_dict(as_series=False) == {"1": [5], "2": [6]}
    assert read_content("a,b\nc,d\n", header_row=0).frame.height == 2
    assert read_content(CLEAN + "Total,,136,396\n", last_row=10).frame.height == 9


CELLS = st.text(' ab"\n,;\t#é', max_size=6).map(lambda cell: f"x{cell}x")


@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1),
    st.sampled_from(",;|"),
    st.booleans(),
)
def test_tokenizer_inverts_csv_writer_for_any_block_size(rows, separator, by_line):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    text = file.getvalue()
    grid = tokenize_blocks(text.splitlines(keepends=True) if by_line else [text], separator, "")
    assert [[cell for cell in row if cell] for row in grid.cells.rows()] == rows


QUOTED = ['"a"', '" b "', '""', '"c,\n"', '"d""e"', '"\n"']


@given(st.lists(st.sampled_from([*QUOTED, *'aé ,,,\n\n"\xa0\ufeff']), max_size=20).map("".join))
def test_fast_path_matches_regex_tokenizer(text):
    # A non-ASCII separator bypasses the fast path.
    fast = tokenize_blocks((text + "\n").splitlines(keepends=True), ",", "")
    reference = tokenize_blocks([text.replace(",", "¦") + "\n"], "¦", "")
    assert fast.cells.rows() == reference.cells.select(pl.all().str.replace_all("¦", ",")).rows()
    assert fast.field_counts.to_list() == reference.field_counts.to_list()
    assert fast.line_numbers.to_list() == reference.line_numbers.to_list()


FRAGMENTS = [
    "1",
    "2.5",
    "a",
    ",",
    ",",
    ";",
    "\n",
    "\n",
    '"',
    " ",
    "\t",
    "#",
    "NA",
    "<",
    "-999",
    "é",
]
FRAGMENTS += ["1/2/20", "2020-01-01", "10:00", "time", "year", "month", "text", "Total", "{", "\r"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_arbitrary_text_gives_table_or_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        is_expected_outcome = read_table(path).frame.height > 0
    except InputError as error:
        is_expected_outcome = "any.csv" in str(error)
    assert is_expected_outcome
