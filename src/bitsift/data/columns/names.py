"""Tokenization of column names, and the names that denote an identifier or a time."""

import re

#: Words that identify a column of dates or times by its name.
DATE_NAMES = frozenset(
    {"date", "datetime", "timestamp", "datum", "fecha", "dateutc", "epoch", "unixtime"}
    | {"yyyymmdd", "yyyymmddhh", "yyyymmddhhmm", "yyyymm"}
)
TIME_NAMES = DATE_NAMES | {"time", "zeit", "uhrzeit", "tiempo", "temps", "elapsed", "timestep"}
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "docid", "identifier", "key"})


def tokenize_name(name: str) -> list[str]:
    """Split a column name into lower-case words, at punctuation and camel-case boundaries.

    Parameters
    ----------
    name
        The column name.

    Returns
    -------
    list of str

    Examples
    --------
    >>> tokenize_name("ticketID (new_system)")
    ['ticket', 'id', 'new', 'system']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_id_name(name: str) -> bool:
    """Test whether a column name is ``idx``, or its last word denotes an identifier.

    Parameters
    ----------
    name
        The column name.

    Returns
    -------
    bool

    Examples
    --------
    >>> [is_id_name(name) for name in ("ticketID", "idx", "price_idx", "humid")]
    [True, True, False, False]
    """
    words = tokenize_name(name)
    return words == ["idx"] or not _ID_WORDS.isdisjoint(words[-1:])
