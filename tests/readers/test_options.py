"""Consistency of the reading options between the Python API and the command line."""

from dataclasses import fields

import pytest

from bitsift import read_table
from bitsift.cli.read_options import ReadOptions
from bitsift.readers.core.options import ReaderKeywords, ReaderOptions, parse_options

NON_DEFAULT_VALUES = {
    "encoding": "cp1252",
    "separator": ";",
    "sheet": "data",
    "header_row": 2,
    "first_row": 4,
    "last_row": 9,
    "decimal": "comma",
    "date_order": "dmy",
    "time_zone": "UTC",
    "censored": "limit",
    "missing": ["-1"],
    "keep": ["NA"],
    "as_text": ["a"],
    "as_number": ["b"],
    "keep_all": True,
}


def test_cli_keyword_and_validated_options_have_same_names():
    expected = set(NON_DEFAULT_VALUES)
    assert {field.name for field in fields(ReadOptions)} == expected
    assert {field.name for field in fields(ReaderOptions)} == expected
    assert set(ReaderKeywords.__annotations__) == expected


def test_cli_defaults_equal_python_defaults():
    assert parse_options(ReadOptions().to_keywords()) == ReaderOptions()


@pytest.mark.parametrize("name", NON_DEFAULT_VALUES)
def test_cli_option_changes_only_its_own_field(name):
    options = parse_options(ReadOptions(**{name: NON_DEFAULT_VALUES[name]}).to_keywords())
    defaults = vars(ReaderOptions())
    assert [key for key, value in vars(options).items() if value != defaults[key]] == [name]
    assert name in read_table.__doc__
