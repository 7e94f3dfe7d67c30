"""Classification of a column's role. Each analysis decides which roles it uses."""

import re
from enum import Enum, auto

import polars as pl

from bitsift.data.columns.names import is_id_name

#: Names of identifiers, some of which also denote measurements: "NO", "heat index", "key".
_POSSIBLE_ID_NAME = re.compile(
    r"(?i:(^|[\W_])((doc|u|uu|gu)?id|identifier|idx|index|row|no|nr|key)\W*$|^\W*$|^unnamed)"
    r"|[a-z]I[dD]$"
)
_LABEL_NAME = re.compile(
    r"(?i)\s*(true[\W_]?)?(labels?|class|cluster|target|truth|group|species|category)\s*"
)
#: The mean length, in characters, from which strings are text and not labels.
_MIN_MEAN_TEXT_LENGTH = 20
#: Fewer consecutive integers than this can be a coincidence.
_MIN_ROW_COUNTER_LENGTH = 5


class ColumnRole(Enum):
    """What a column contains.

    Attributes
    ----------
    EMPTY, CONSTANT
        No value, or one distinct number or string.
    ROW_COUNTER
        Integers that increase by 1 in every row.
    IDENTIFIER
        Integers or strings with an identifier name, over half of them distinct.
    GROUP_IDENTIFIER
        Integers or strings with an identifier name, each in one contiguous block of rows.
    POSSIBLE_IDENTIFIER
        Integers that may also be measurements: with a name such as ``index``, ``no`` or
        ``state_id``, with a constant step, or a permutation of a range.
    KNOWN_LABELS
        Repeated integers with a name such as ``class`` or ``label``.
    NUMERIC
        Any other numbers or booleans.
    CATEGORICAL, REPEATED_TEXT
        Short and long strings of low cardinality.
    SHORT_TEXT, FREE_TEXT
        Short and long strings of high cardinality.
    OTHER
        Neither numbers nor strings, such as dates or lists.
    """

    EMPTY = auto()
    CONSTANT = auto()
    ROW_COUNTER = auto()
    IDENTIFIER = auto()
    GROUP_IDENTIFIER = auto()
    POSSIBLE_IDENTIFIER = auto()
    KNOWN_LABELS = auto()
    NUMERIC = auto()
    CATEGORICAL = auto()
    REPEATED_TEXT = auto()
    SHORT_TEXT = auto()
    FREE_TEXT = auto()
    OTHER = auto()


def classify_column(column: pl.Series) -> ColumnRole:
    """Determine the role of a column from its name and values.

    Parameters
    ----------
    column
        A typed column, with null for a missing value.

    Returns
    -------
    ColumnRole

    Examples
    --------
    >>> classify_column(pl.Series("idx", [17, 4, 9])).name
    'IDENTIFIER'
    >>> classify_column(pl.Series("idx", [1.7, 0.4, 0.9])).name
    'NUMERIC'
    """
    values = column.drop_nulls()
    if values.is_empty():
        return ColumnRole.EMPTY
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    elif not is_numeric_column(column):
        return ColumnRole.OTHER
    if values.min() == values.max():
        return ColumnRole.CONSTANT
    if values.dtype == pl.String:
        return _classify_identifier(values) or classify_text(values)
    values = values.cast(pl.Float64)
    if not (values == values.round()).all():
        return ColumnRole.NUMERIC
    return _classify_integers(values, has_nulls=column.has_nulls())


def is_numeric_column(column: pl.Series) -> bool:
    """Test whether a column contains numbers or booleans.

    Parameters
    ----------
    column
        A typed column.

    Returns
    -------
    bool
    """
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def classify_text(strings: pl.Series) -> ColumnRole:
    """Classify strings by their mean length and cardinality, regardless of the column name.

    Parameters
    ----------
    strings
        A string column. Empty strings do not count as a category.

    Returns
    -------
    ColumnRole
        `CATEGORICAL`, `REPEATED_TEXT`, `SHORT_TEXT` or `FREE_TEXT`.
    """
    strings = strings.drop_nulls()
    non_empty = strings.filter(strings != "")
    if not _is_long_text(non_empty) and _has_low_cardinality(non_empty):
        return ColumnRole.CATEGORICAL
    if _has_low_cardinality(strings):
        return ColumnRole.REPEATED_TEXT
    return ColumnRole.FREE_TEXT if _is_long_text(strings) else ColumnRole.SHORT_TEXT


def _classify_integers(values: pl.Series, *, has_nulls: bool) -> ColumnRole:
    steps = values.diff()
    has_constant_step = steps.min() == steps.max()
    if (
        has_constant_step
        and steps[1] == 1
        and len(values) >= _MIN_ROW_COUNTER_LENGTH
        and not has_nulls
    ):
        return ColumnRole.ROW_COUNTER
    if role := _classify_identifier(values):
        return role
    value_range = values.to_numpy().max() - values.to_numpy().min()
    is_permutation = value_range == len(values) - 1 and values.n_unique() == len(values)
    if has_constant_step or is_permutation or _POSSIBLE_ID_NAME.search(values.name):
        return ColumnRole.POSSIBLE_IDENTIFIER
    if _LABEL_NAME.fullmatch(values.name) and values.n_unique() <= len(values) / 2:
        return ColumnRole.KNOWN_LABELS
    return ColumnRole.NUMERIC


def _classify_identifier(values: pl.Series) -> ColumnRole | None:
    """Return an identifier role only if both the name and the values indicate it."""
    if not is_id_name(values.name):
        return None
    distinct_count = values.n_unique()
    if distinct_count > len(values) / 2:
        return ColumnRole.IDENTIFIER
    return ColumnRole.GROUP_IDENTIFIER if len(values.rle()) == distinct_count else None


def _is_long_text(strings: pl.Series) -> bool:
    return int(strings.str.len_chars().sum()) >= _MIN_MEAN_TEXT_LENGTH * len(strings)


def _has_low_cardinality(strings: pl.Series) -> bool:
    """Allow 12 distinct long strings, or up to 50 short labels, such as compass points."""
    max_distinct = min(len(strings) / 2, 12)
    if not _is_long_text(strings):
        max_distinct = max(max_distinct, min(len(strings) / 10, 50))
    return strings.n_unique() <= max_distinct
