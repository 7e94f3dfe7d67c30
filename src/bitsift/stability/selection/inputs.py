"""Conversion of the arguments of `choose_k` to the rows to cluster and their ground truth."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.errors import Argument, InputError
from bitsift.data.table import Table, coerce_series, coerce_table
from bitsift.data.types import ColumnLike
from bitsift.stability.clusterers.adapters import Clusterer
from bitsift.stability.clusterers.problem import DataLike, coerce_matrix, coerce_raw_input, is_text
from bitsift.stability.metrics.agreement import check_truth_length
from bitsift.stability.selection.feature_selection import (
    Features,
    format_unlabelled_note,
    select_features,
)

#: One column name or several. pandas allows integers as names.
type ColumnNames = str | Sequence[str | int] | None


@dataclass(frozen=True)
class Dataset:
    """The input rows, and the subset of them that is clustered.

    Attributes
    ----------
    row_count
        The number of input rows.
    table, features
        The input and its feature matrix; None if the input is passed to the clusterer unchanged.
    truth
        One ground-truth label per input row, if any were given.
    outlier_indices
        The input rows that were removed because they formed clusters of one or two rows.
    """

    row_count: int
    table: Table | None = None
    features: Features | None = None
    truth: pl.Series | None = None
    outlier_indices: tuple[int, ...] = ()

    @property
    def row_indices(self) -> np.ndarray:
        """The indices of the input rows that are clustered."""
        if self.features:
            return self.features.row_indices
        return np.delete(np.arange(self.row_count), list(self.outlier_indices))

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes from reading the table and from selecting its columns and rows."""
        notes = [*self.table.guesses, *self.features.notes] if self.table and self.features else []
        if self.outlier_indices:
            outlier_indices = np.sort(self.outlier_indices)
            notes.append(format_unlabelled_note(outlier_indices, "far from every cluster"))
        return tuple(notes)

    def drop_outliers(self, is_outlier: np.ndarray) -> Dataset:
        """Return the dataset without the entries of `row_indices` that `is_outlier` flags."""
        features = self.features
        if features:
            features = replace(
                features,
                values=features.values[~is_outlier],
                row_indices=features.row_indices[~is_outlier],
            )
        outlier_indices = (*self.outlier_indices, *self.row_indices[is_outlier])
        return replace(self, features=features, outlier_indices=outlier_indices)

    def expand_to_input_rows(self, values: np.ndarray, fill_value: float) -> np.ndarray:
        """Return one value per input row: `values` at `row_indices`, and `fill_value` elsewhere."""
        expanded = np.full(self.row_count, fill_value)
        expanded[self.row_indices] = values
        return expanded


def build_dataset(
    X: DataLike,
    clusterer: Clusterer,
    columns: ColumnNames = None,
    exclude: ColumnNames = None,
    truth: str | ColumnLike | None = None,
) -> Dataset:
    """Select the features of a frame or a dense array. Other input is clustered unchanged.

    Parameters
    ----------
    X, columns, exclude, truth
        As in `choose_k`.
    clusterer
        The algorithm, which determines whether `X` holds features.

    Returns
    -------
    Dataset
        The rows to cluster, and their ground-truth labels.
    """
    is_frame = isinstance(X, Table | Mapping | pl.LazyFrame) or hasattr(X, "columns")
    if isinstance(X, str) or not (is_frame or isinstance(X, Sized) or sparse.issparse(X)):
        raise InputError(
            f"`X` must hold numeric rows, got a {type(X).__name__}. For a file, call read_table."
        )
    table = features = None
    if _is_passed_unchanged(X, clusterer):
        if columns or exclude or isinstance(truth, str):
            _reject_column_names(clusterer)
        rows = coerce_raw_input(X) if clusterer.requires_raw_input else X
        row_count = rows.shape[0] if hasattr(rows, "shape") else len(cast(Sized, rows))
    else:
        table = coerce_table(X if is_frame else coerce_matrix(X, require_finite=False))
        excluded = _to_name_list(exclude)
        if isinstance(truth, str):
            excluded.append(truth)
            truth = table.frame[table.find_column(truth)]
        features = select_features(
            table, columns=_to_name_list(columns), exclude=excluded, has_column_names=is_frame
        )
        row_count = table.frame.height
    if truth is None:
        return Dataset(row_count, table, features)
    true_labels = coerce_series(truth)
    check_truth_length(true_labels, row_count)
    return Dataset(row_count, table, features, true_labels)


def _to_name_list(names: ColumnNames) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names or ()]


def _is_passed_unchanged(X: DataLike, clusterer: Clusterer) -> bool:
    """Return whether `X` is raw pipeline input, text, or a sparse or precomputed matrix."""
    return bool(
        clusterer.requires_raw_input
        or sparse.issparse(X)
        or clusterer.pairwise_kind
        or (clusterer.transform and is_text(X))
    )


def _reject_column_names(clusterer: Clusterer) -> None:
    """Raise the error for column names with an input that skips feature selection."""
    parameters = t"{Argument('columns')}, {Argument('exclude')} and {Argument('truth')}"
    if clusterer.requires_raw_input:
        raise InputError(
            t"A pipeline that selects columns or imputes values receives `X` unchanged, so "
            t"{parameters} cannot name columns. Select the columns beforehand, and pass "
            t"{Argument('truth')} as values."
        )
    raise InputError(t"{parameters} can name columns only in a frame or a dense feature array.")
