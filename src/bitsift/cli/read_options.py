"""The options that override the inferences of the readers."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal, cast

from cyclopts import Parameter

lazy from bitsift.readers.core.options import ReaderKeywords

#: An option that can be repeated, and whose values may start with a minus sign.
RepeatableOption = Annotated[list[str] | None, Parameter(negative=(), allow_leading_hyphen=True)]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides of the inferred format, layout and types of the input.

    Parameters
    ----------
    encoding
        The file's text encoding, such as cp1252.
    separator
        The field separator: a character, or comma, semicolon, tab, bar, space or none.
    sheet
        A workbook's sheet, by name or number, or the key of a list in a JSON file.
    header_row
        The line number of the header, from 1; 0 for no header.
    first_row
        The line number of the first data row.
    last_row
        The line number of the last data row.
    decimal
        The decimal mark.
    date_order
        The order of day, month and year in dates such as 01/02/03.
    time_zone
        The zone whose daylight saving time applies, such as Europe/Rome; UTC for none.
    missing
        An additional token or number that denotes a missing value. Can be repeated.
    keep
        A token or number that never denotes a missing value. Can be repeated.
    censored
        The substitute for a censored value such as <0.25. By default, half the limit.
    as_text
        A column to keep as text. Can be repeated.
    as_number
        A column to read as numbers, even if some cells are not. Can be repeated.
    keep_all
        Keep the rows and columns that are classified as non-data, such as comments and totals.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    first_row: int | None = None
    last_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_zone: str | None = None
    missing: RepeatableOption = None
    keep: RepeatableOption = None
    censored: Literal["half", "limit", "missing"] | None = None
    as_text: RepeatableOption = None
    as_number: RepeatableOption = None
    keep_all: Annotated[bool | None, Parameter(negative=())] = None

    def to_keywords(self) -> ReaderKeywords:
        """Return the specified options as keyword arguments for `read_table` or `read_corpus`."""
        specified = {name: value for name, value in asdict(self).items() if value is not None}
        return cast("ReaderKeywords", specified)


DEFAULT_READ_OPTIONS = ReadOptions()
