"""The options that override the readers' inferences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from bitsift.data.errors import Argument, InputError, check_choice, check_count

#: One column name, or several.
type ColumnNames = str | Sequence[str] | None
#: One cell value, or several.
type CellValues = str | float | Iterable[str | float] | None

#: The separator value that denotes any run of spaces and tabs.
WHITESPACE = " "
#: The separator value that makes each line a single field.
NO_SEPARATOR = ""
SEPARATOR_BY_NAME = frozendict(
    comma=",", semicolon=";", tab="\t", bar="|", space=WHITESPACE, none=NO_SEPARATOR
)
_DECIMAL_MARK_BY_NAME = frozendict({"point": ".", "comma": ",", ".": ".", ",": ","})


class ReaderKeywords(TypedDict, total=False):
    """The keyword arguments of the public readers, as `bitsift.read_table` documents them.

    Attributes
    ----------
    encoding, separator, sheet, header_row, first_row, last_row
        The file format and the position of the table.
    decimal, date_order, time_zone, censored, missing, keep, as_text, as_number, keep_all
        The interpretation of the cells, rows and columns.
    """

    encoding: str | None
    separator: str | None
    sheet: str | int | None
    header_row: int | None
    first_row: int | None
    last_row: int | None
    decimal: Literal["point", "comma", ".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    time_zone: str | None
    censored: Literal["half", "limit", "missing"] | None
    missing: CellValues
    keep: CellValues
    as_text: ColumnNames
    as_number: ColumnNames
    keep_all: bool | None


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """Validated and normalised `ReaderKeywords`. None means that the value is inferred.

    Attributes
    ----------
    encoding, separator, sheet, header_row, first_row, last_row
        The file format and the position of the table; see `bitsift.read_table`.
    decimal, date_order, time_zone, censored, keep_all
        See `bitsift.read_table`.
    missing, keep, as_text, as_number
        The arguments of the same names, as tuples of strings.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    first_row: int | None = None
    last_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_zone: str | None = None
    censored: str = "half"
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()
    as_number: tuple[str, ...] = ()
    keep_all: bool = False


def parse_options(keywords: ReaderKeywords) -> ReaderOptions:
    r"""Validate and normalise the keyword arguments of a reader.

    Parameters
    ----------
    keywords
        The caller's arguments. None selects the default.

    Returns
    -------
    ReaderOptions

    Examples
    --------
    >>> options = parse_options({"separator": "tab", "missing": -999})
    >>> options.separator, options.missing
    ('\t', ('-999',))
    """
    _validate_keywords(keywords)
    separator, decimal = keywords.get("separator"), keywords.get("decimal")
    date_order = keywords.get("date_order")
    return ReaderOptions(
        encoding=keywords.get("encoding"),
        separator=None if separator is None else _parse_separator(separator),
        sheet=keywords.get("sheet"),
        header_row=keywords.get("header_row"),
        first_row=keywords.get("first_row"),
        last_row=keywords.get("last_row"),
        decimal=None if decimal is None else _DECIMAL_MARK_BY_NAME[decimal],
        date_order=None if date_order is None else date_order.lower(),
        time_zone=keywords.get("time_zone"),
        censored=keywords.get("censored") or "half",
        missing=to_string_tuple(keywords.get("missing")),
        keep=to_string_tuple(keywords.get("keep")),
        as_text=to_string_tuple(keywords.get("as_text")),
        as_number=to_string_tuple(keywords.get("as_number")),
        keep_all=bool(keywords.get("keep_all")),
    )


def _validate_keywords(keywords: ReaderKeywords) -> None:
    specified = {name: value for name, value in keywords.items() if value is not None}
    valid_names = ReaderKeywords.__annotations__
    if unknown := [name for name in specified if name not in valid_names]:
        raise InputError(
            f"Unknown reading option {unknown[0]!r}. Use one of {', '.join(valid_names)}."
        )
    row_numbers = {
        name: check_count(name, specified[name], minimum=minimum)
        for name, minimum in (("header_row", 0), ("first_row", 1), ("last_row", 1))
        if name in specified
    }
    check_choice("decimal", specified.get("decimal", "point"), _DECIMAL_MARK_BY_NAME)
    check_choice(
        "date_order", str(specified.get("date_order", "dmy")).lower(), ("dmy", "mdy", "ymd")
    )
    check_choice("censored", specified.get("censored", "half"), ("half", "limit", "missing"))
    first_row, header_row = row_numbers.get("first_row"), row_numbers.get("header_row", 0)
    if first_row is not None and first_row <= header_row:
        raise InputError(
            t"{Argument('first_row', first_row)} must be greater than "
            t"{Argument('header_row', header_row)}."
        )


def to_string_tuple(value: object) -> tuple[str, ...]:
    """Convert None, a scalar or an iterable to a tuple of strings.

    Parameters
    ----------
    value
        The value to convert. A string is a scalar.

    Returns
    -------
    tuple of str
        The string form of each element; empty for None.
    """
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def _parse_separator(value: object) -> str:
    separator = (SEPARATOR_BY_NAME | {"\\t": "\t"}).get(str(value).lower(), str(value))
    if len(separator) > 1 or separator in ('"', "\n", "\r"):
        raise InputError(
            t"{Argument('separator')} must be one character or one of "
            t"{', '.join(SEPARATOR_BY_NAME)}, got {value!r}."
        )
    return separator
