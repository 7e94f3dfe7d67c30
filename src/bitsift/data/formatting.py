"""Formatting of counts, values and lists in notes, errors and summaries."""

from collections.abc import Iterable
from typing import SupportsInt

_MAX_QUOTED_LENGTH = 60


def format_count(count: SupportsInt, noun: str) -> str:
    """Format a count with thousands separators and a singular or plural noun.

    Parameters
    ----------
    count
        The number of items.
    noun
        The singular noun. The plural appends "s".

    Returns
    -------
    str

    Examples
    --------
    >>> format_count(1, "row"), format_count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{int(count):,} {noun}" + ("" if count == 1 else "s")


def quote_value(value: object) -> str:
    """Quote a value from the user's data.

    Parameters
    ----------
    value
        The value to quote.

    Returns
    -------
    str
        The quoted ``str(value)``, truncated to 60 characters.
    """
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_list(values: Iterable[object], limit: int = 6) -> str:
    """Format values as a quoted list in a sentence.

    Parameters
    ----------
    values
        The values to list.
    limit
        The maximum number of values shown. The remainder is replaced by its count.

    Returns
    -------
    str

    Examples
    --------
    >>> format_list("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    items = [quote_value(value) for value in values]
    if len(items) > limit:
        items[limit:] = [f"{len(items) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
