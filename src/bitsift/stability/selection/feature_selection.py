"""Selection of the columns and rows of a table to cluster, with a note on each exclusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl

from bitsift.data.columns.roles import ColumnRole, classify_column, is_numeric_column
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list
from bitsift.data.table import Table

#: A group of at most this many nearby extreme values is outliers. A larger one may be a cluster.
_MAX_OUTLIER_GROUP_SIZE = 3
#: The maximum number of values in each tail of a column that can be extreme.
_MAX_TAIL_COUNT = 10
#: Larger magnitudes risk overflow in the moments.
_MAX_MAGNITUDE = 1e100
_MAX_LISTED_ITEMS = 8
#: With fewer distinct rows than this, the table is discrete and equal rows are not duplicates.
_MIN_DISTINCT_ROWS = 20


class ExclusionReason(Enum):
    """Why a column is not a feature. The value is the text of the note."""

    EMPTY = "empty"
    NOT_NUMERIC = "not numbers"
    CONSTANT = "always the same"
    IDENTIFIER = "taken for row ids (--columns overrides that)"
    LABEL = "taken for known labels (--truth scores against them; --columns overrides that)"
    MOSTLY_MISSING = "too many missing values"


#: An identifier would dominate the distances, so a possible one is also excluded.
_EXCLUSION_REASON_BY_ROLE = frozendict(
    {
        ColumnRole.CONSTANT: ExclusionReason.CONSTANT,
        ColumnRole.ROW_COUNTER: ExclusionReason.IDENTIFIER,
        ColumnRole.IDENTIFIER: ExclusionReason.IDENTIFIER,
        ColumnRole.GROUP_IDENTIFIER: ExclusionReason.IDENTIFIER,
        ColumnRole.POSSIBLE_IDENTIFIER: ExclusionReason.IDENTIFIER,
        ColumnRole.KNOWN_LABELS: ExclusionReason.LABEL,
    }
)


@dataclass(frozen=True)
class Features:
    """The feature matrix of a table.

    Attributes
    ----------
    values
        The selected rows and columns, in float64.
    names
        The names of the columns.
    row_indices
        The indices of the selected rows in the table.
    notes
        One sentence per group of excluded columns or rows.
    """

    values: np.ndarray
    names: list[str]
    row_indices: np.ndarray
    notes: tuple[str, ...]


def select_features(
    table: Table, *, columns: Sequence[str] | None, exclude: Sequence[str], has_column_names: bool
) -> Features:
    """Select the numeric columns of a table, and its complete rows that are not outliers.

    Parameters
    ----------
    table
        The input.
    columns
        The columns to use. If empty, they are inferred.
    exclude
        The columns to drop.
    has_column_names
        Whether the input was a frame. In an array, identifier, label and constant columns are kept.

    Returns
    -------
    Features
        The matrix, and the notes on what was excluded.
    """
    frame, column_notes = _select_columns(table, columns, exclude, has_column_names)
    values = np.column_stack([column.cast(pl.Float64).to_numpy() for column in frame])
    if (is_too_large := np.abs(values) > _MAX_MAGNITUDE).any():
        row, column = np.argwhere(is_too_large)[0]
        raise InputError(
            f"{table.source}, data row {row + 1}, column {frame.columns[column]!r}: "
            f"{values[row, column]} cannot be clustered. Correct it or leave the cell empty."
        )
    row_indices, row_notes = _select_rows(values)
    return Features(values[row_indices], frame.columns, row_indices, (*column_notes, *row_notes))


def _select_columns(
    table: Table, columns: Sequence[str] | None, exclude: Sequence[str], has_column_names: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Return the feature columns, and one note per `ExclusionReason` that applied."""
    excluded = {table.find_column(name) for name in exclude}
    requested = dict.fromkeys(map(table.find_column, columns) if columns else table.frame.columns)
    if table.frame.height < 2:
        raise InputError(f"{table.source} has {table.frame.height} rows, too few to cluster.")
    frame = pl.DataFrame([table.frame[name] for name in requested if name not in excluded])
    frame = frame.fill_nan(None)
    infer_role = has_column_names and not columns
    reasons = {column.name: _get_exclusion_reason(column, infer_role) for column in frame}
    non_numeric = [name for name in reasons if reasons[name] is ExclusionReason.NOT_NUMERIC]
    if columns and non_numeric:
        raise InputError(
            t"{table.source}: {Argument('columns')} must name numeric columns, "
            t"got {format_list(non_numeric, _MAX_LISTED_ITEMS)}."
        )
    frame = pl.DataFrame([column for column in frame if reasons[column.name] is None])
    while not columns and frame.width > 1 and frame.drop_nulls().height < frame.height / 2:
        sparsest_name = max(frame, key=pl.Series.null_count).name
        frame.drop_in_place(sparsest_name)
        reasons[sparsest_name] = ExclusionReason.MOSTLY_MISSING
    notes = []
    for reason in filter(None, dict.fromkeys(reasons.values())):
        names = [name for name in reasons if reasons[name] is reason]
        notes.append(f"Left out {format_list(names, _MAX_LISTED_ITEMS)}: {reason.value}.")
    if not frame.width:
        raise InputError(" ".join([f"{table.source} has no numeric column to cluster.", *notes]))
    return frame, notes


def _get_exclusion_reason(column: pl.Series, infer_role: bool) -> ExclusionReason | None:
    """Classify a column. Only with `infer_role` can it be a constant, an identifier or a label."""
    if not column.count():
        return ExclusionReason.EMPTY
    if not is_numeric_column(column):
        return ExclusionReason.NOT_NUMERIC
    return _EXCLUSION_REASON_BY_ROLE.get(classify_column(column)) if infer_role else None


def _select_rows(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the indices of the complete rows that are not outliers, and notes on the others."""
    is_complete = ~np.isnan(values).any(axis=1)
    complete_rows = np.flatnonzero(is_complete)
    outlier_rows = complete_rows[_detect_outliers(values[complete_rows])]
    excluded_rows = {
        "with a missing value": np.flatnonzero(~is_complete),
        "with a wild value": outlier_rows,
    }
    notes = [
        format_unlabelled_note(rows, text) for text, rows in excluded_rows.items() if len(rows)
    ]
    return np.setdiff1d(complete_rows, outlier_rows, assume_unique=True), notes


def format_unlabelled_note(row_indices: np.ndarray, description: str) -> str:
    """Format the note that lists excluded rows, numbered from 1."""
    row_numbers = ", ".join(map(str, row_indices[:_MAX_LISTED_ITEMS] + 1))
    if len(row_indices) > _MAX_LISTED_ITEMS:
        row_numbers += f" and {len(row_indices) - _MAX_LISTED_ITEMS:,} more"
    return (
        f"{format_count(len(row_indices), 'row')} {description} got no cluster "
        f"(label -1): data row {row_numbers}."
    )


def _detect_outliers(values: np.ndarray) -> np.ndarray:
    """Flag rows with an isolated value more than two trimmed ranges beyond its column's range."""
    if len(values) < 10 * _MAX_OUTLIER_GROUP_SIZE:
        return np.zeros(len(values), bool)
    tail_count = np.clip(len(values) // 20, _MAX_OUTLIER_GROUP_SIZE, _MAX_TAIL_COUNT)
    ranks = [tail_count, len(values) - 1 - tail_count]
    low, high = np.partition(values, ranks, axis=0)[ranks]
    margins = np.where(high > low, 2 * (high - low), np.inf)
    is_extreme = (values < low - margins) | (values > high + margins)
    for column in np.flatnonzero(is_extreme.sum(axis=0) > _MAX_OUTLIER_GROUP_SIZE):
        row_indices = np.flatnonzero(is_extreme[:, column])
        extreme_values = values[row_indices, column]
        is_near = np.abs(extreme_values[:, None] - extreme_values) <= margins[column]
        is_in_large_group = is_near[is_near.sum(axis=1) > _MAX_OUTLIER_GROUP_SIZE].any(axis=0)
        is_extreme[row_indices[is_in_large_group], column] = False
    is_outlier: np.ndarray = is_extreme.any(axis=1)
    return is_outlier


def find_first_occurrences(values: np.ndarray) -> np.ndarray:
    """Return the index of each row's first duplicate, if the features are continuous.

    Duplicates of a continuous row would form a stable cluster of zero variance. In a table of
    counts or ratings equal rows are expected, and each row gets its own index.
    """
    hashes = pl.DataFrame(values, orient="row").hash_rows().to_numpy()
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    if _MIN_DISTINCT_ROWS <= len(first_indices) < len(values) and values.shape[1] > 1:
        # In discrete data, distinct rows often share the value of a single column.
        sample = values[first_indices[:2000]]
        if max(len(np.unique(column)) for column in sample.T) >= 0.7 * len(sample):
            return first_indices[inverse]
    return np.arange(len(values))


def compute_scale_ratio(values: np.ndarray) -> float:
    """Return the ratio of the largest to the smallest non-zero column standard deviation."""
    scales = values.std(axis=0)[np.ptp(values, axis=0) > 0] if len(values) else np.empty(0)
    return float(scales.max() / scales.min()) if len(scales) else 1.0
