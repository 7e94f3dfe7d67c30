"""Patterns that classify a single cell: number, date, missing-value token, unit or column name."""

import re
from enum import Enum

from bitsift.data.columns.date_fields import MONTH_BY_PREFIX

#: Lower-case missing-value tokens in a text column.
TEXT_MISSING_TOKENS = frozenset({"na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"})
#: Lower-case missing-value tokens in a numeric or date column.
MISSING_TOKENS = TEXT_MISSING_TOKENS | {
    *("", "-", "--", "---", "–", "—", ".", "..", "...", "?", ":", "*", "**", "***", "m", "mm"),
    "n.a.",
    *("nd", "n.d.", "n/d", "nat", "-nan", "nil", "none", "missing", "no data", "nodata", "k.a."),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "#wert!"),
}

#: A longer cell is text, and is not matched against the patterns.
MAX_VALUE_LENGTH = 60

#: Valid in both Python's and Polars' regular expression syntax.
TIME_OF_DAY_PATTERN = r"\d{1,2}(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)"
_MONTH = rf"(?:{'|'.join(MONTH_BY_PREFIX)})[^\W\d]{{0,7}}\.?"
_DAY = r"\d{1,4}(?:st|nd|rd|th|er)?"
_DATE = re.compile(
    rf"(?:[^\W\d]{{2,10}}\.?,? )?(?:\d{{1,4}}[-/.年년] ?\d{{1,2}}[-/.月월] ?\d{{1,4}}[日일.]?"
    rf"|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}[- ]?(?:q[1-4]|[wm]\d\d)|q[1-4][- ]\d{{4}}"
    rf"|(?:{_DAY}[-/. ]*(?:de )?)?{_MONTH}[-/, ]*(?:de )?{_DAY}(?:[-/, ]+\d{{2,4}})?|\d{{8}}t\d+z?)"
    rf"(?:(?:[t_:, ]+| at | - )(?:{TIME_OF_DAY_PATTERN}|\d\d?(?:\.\d\d){{0,2}}).{{0,24}})?"
    rf"|{TIME_OF_DAY_PATTERN}(?:.{{0,7}}|,? \d+[-/.]\d+[-/.]\d+)",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"[<>≤≥]?=? ?[-+−–(]?[$€£]? ?(?:\d+(?:[.,'’\s]\d+)*[.,]?|[.,]\d+)(?:[ed][-+]?\d+)?"
    r"[-)]? ?(?:[%€$£]|°[cf]?|[*#†]+)?|[-+]?inf(?:inity)?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"(?!n/?a$|#)(?:[\[(].*[\])]|.{0,8}[°%µμ/^²³‰].{0,8}"
    r"|\d+[sdn]|:?-+:?|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+"
    r"|[kcmnu]?(?:m|g|l|s|v|w|a|pa)[23]?|hpa|m?bar|psi|pp[mbt]|psu|[nf][tn]u|deg.{0,8}|c|f|k|ft|in"
    r"|sec|min|h|hr|yr|mo|dy|mn|kts?|mph|cfs|lux|units?|unitless|utc|eur|usd|avg|smp|text|number)",
    re.IGNORECASE,
)

#: Words that identify a column of documents by its name.
TEXT_NAMES = frozenset(
    {"text", "body", "content", "document", "doc", "message", "comment", "review", "abstract"}
    | {"description", "answer", "response", "feedback", "sentence", "tweet", "narrative", "post"}
)
_COMMON_COLUMN_NAMES = TEXT_NAMES | {
    *("id", "date", "time", "datetime", "timestamp", "year"),
    *("label", "name", "category", "title", "sample", "site", "country"),
}


class CellType(Enum):
    """The class of a cell's content. `VALUE` is a number, a date or a time of day."""

    EMPTY = 0
    MISSING = 1
    VALUE = 2
    TEXT = 3


def classify_cell(cell: str | None) -> CellType:
    """Classify a cell by its content.

    Parameters
    ----------
    cell
        The stripped text, or None for an empty cell.

    Returns
    -------
    CellType

    Examples
    --------
    >>> [classify_cell(cell).name for cell in ("<0,25", "3 Jan 2024", "n/a", "depth")]
    ['VALUE', 'VALUE', 'MISSING', 'TEXT']
    """
    if not cell:
        return CellType.EMPTY
    if len(cell) > MAX_VALUE_LENGTH:
        return CellType.TEXT
    if is_number_like(cell) or is_date_like(cell):
        return CellType.VALUE
    return CellType.MISSING if cell.lower() in MISSING_TOKENS else CellType.TEXT


def is_number_like(cell: str) -> bool:
    """Return whether `cell` matches a supported number format.

    Parameters
    ----------
    cell
        The stripped text of a cell.

    Returns
    -------
    bool
        True for a full match of at most `MAX_VALUE_LENGTH` characters.
    """
    return len(cell) <= MAX_VALUE_LENGTH and _NUMBER.fullmatch(cell) is not None


def is_date_like(cell: str) -> bool:
    """Return whether `cell` matches a supported date or time-of-day format.

    Parameters
    ----------
    cell
        The stripped text of a cell.

    Returns
    -------
    bool
        True for a full match of at most `MAX_VALUE_LENGTH` characters. The ranges of the fields are
        not validated.
    """
    return len(cell) <= MAX_VALUE_LENGTH and _DATE.fullmatch(cell) is not None


def is_time_of_day_like(cell: str) -> bool:
    """Return whether `cell` is a time of day without a date.

    Parameters
    ----------
    cell
        The stripped text of a cell.

    Returns
    -------
    bool
        True for a full match, with an optional suffix of up to four letters, such as ``UTC``.
    """
    return re.fullmatch(rf"\d*{TIME_OF_DAY_PATTERN} ?[a-z]{{0,4}}", cell, re.IGNORECASE) is not None


def is_unit_like(cell: str) -> bool:
    """Return whether `cell` is a unit or a format, such as ``mg/l`` or ``dd/mm/yyyy``.

    Parameters
    ----------
    cell
        The stripped text of a cell.

    Returns
    -------
    bool
        True for a full match, ignoring case. Any text in brackets or parentheses matches.
    """
    return _UNIT.fullmatch(cell) is not None


def is_common_column_name(cell: str) -> bool:
    """Return whether `cell` is a frequent column name, such as ``id`` or ``date``.

    Parameters
    ----------
    cell
        The stripped text of a cell.

    Returns
    -------
    bool
        True for a match, ignoring case and a final ``s``.
    """
    return len(cell) < 20 and cell.lower().removesuffix("s") in _COMMON_COLUMN_NAMES
