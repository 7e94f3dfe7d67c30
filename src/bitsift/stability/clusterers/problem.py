"""A clusterer paired with its validated input and that input's projection."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.errors import InputError
from bitsift.data.table import Table, coerce_table
from bitsift.data.types import FrameLike
from bitsift.resampling import limit_native_threads
from bitsift.stability.clusterers.adapters import Clusterer
from bitsift.stability.geometry.moments import relabel_consecutively
from bitsift.stability.geometry.projection import FloatMatrix, Geometry, embed_rows

#: A matrix, a frame, a `Table`, or one string per row for a text pipeline.
type DataLike = FrameLike | Table | Iterable[str]

MIN_ROWS = 8
#: With more columns than this, the built-in algorithms are fitted on the leading principal axes.
_MAX_UNPROJECTED_COLUMNS = 30


@dataclass(frozen=True)
class Problem:
    """The data that all resampling tasks share.

    Attributes
    ----------
    clusterer
        The algorithm.
    data
        Its input: a `FloatMatrix` or, for a pipeline, a text array or a frame of any library.
    geometry
        The projection of the same rows.
    """

    clusterer: Clusterer
    data: Any
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.geometry.points)

    def select_rows(self, row_indices: np.ndarray) -> Problem:
        """Return the problem restricted to `row_indices`, which must be strictly increasing."""
        if len(row_indices) == len(self):
            return self
        return replace(
            self,
            data=self._index_rows(self.data, row_indices),
            geometry=self.geometry.select_rows(row_indices),
        )

    def fit(self, k: int, seed: int, row_indices: np.ndarray | None = None) -> np.ndarray:
        """Cluster `row_indices`, or all rows.

        The labels are consecutive from 0. An estimator's noise label becomes an ordinary cluster.
        """
        data = self.geometry.points if self.clusterer.uses_projection else self.data
        data = data if row_indices is None else self._index_rows(data, row_indices)
        labels = np.asarray(self.clusterer.fit(data, k, seed))
        if labels.shape != data.shape[:1]:
            raise InputError(
                f"{self.clusterer.name} must return one label for each of {data.shape[0]} rows, "
                f"but returned shape {labels.shape}."
            )
        if self.clusterer.is_built_in:
            return relabel_consecutively(labels)
        return np.unique(labels, return_inverse=True)[1]

    def _index_rows(self, data: Any, row_indices: np.ndarray) -> Any:
        if self.clusterer.pairwise_kind:
            return data[row_indices][:, row_indices]
        return data.take(row_indices, axis=0) if hasattr(data, "take") else data[row_indices]


def build_problem(clusterer: Clusterer, X: DataLike, *, standardize: bool = False) -> Problem:
    """Validate the input of a clusterer and compute its projection.

    Parameters
    ----------
    clusterer
        The algorithm.
    X
        Its input, with at least `MIN_ROWS` rows.
    standardize
        Whether to scale the columns of a dense `X` to zero mean and unit variance.

    Returns
    -------
    Problem
        The clusterer, the converted input and the projection.
    """
    is_raw = clusterer.requires_raw_input or (clusterer.transform and is_text(X))
    data = coerce_raw_input(X) if is_raw else coerce_matrix(X)
    if data.shape[0] < MIN_ROWS:
        raise InputError(
            f"The input has {data.shape[0]} usable rows, but resampling requires {MIN_ROWS}."
        )
    if clusterer.pairwise_kind and data.shape[0] != data.shape[1]:
        raise InputError(f"A precomputed `X` must be square, got shape {data.shape}.")
    column_scales = None
    if standardize:
        dense = np.asarray(data)
        column_scales = np.where(np.ptp(dense, axis=0) > 0, dense.std(axis=0), 1)
        data = (dense - dense.mean(axis=0)) / column_scales
    with limit_native_threads():
        if clusterer.transform:
            geometry = embed_rows(coerce_matrix(clusterer.transform(data)), clusterer.pairwise_kind)
        else:
            geometry = embed_rows(data, clusterer.pairwise_kind, column_scales)
    if clusterer.is_built_in and (
        sparse.issparse(data) or data.shape[-1] > _MAX_UNPROJECTED_COLUMNS
    ):
        data = geometry.points
    return Problem(clusterer, data, geometry)


def is_text(X: object) -> TypeGuard[Iterable[str]]:
    """Return whether `X` holds one string per row, as the input of a text pipeline does.

    Parameters
    ----------
    X
        Any input.

    Returns
    -------
    bool
        Whether `X` is one-dimensional and its first item is a string.
    """
    is_flat = len(getattr(X, "shape", [0])) == 1 and not isinstance(X, str | dict)
    if not (is_flat and hasattr(X, "__len__") and isinstance(X, Iterable)):
        return False
    return isinstance(next(iter(X), None), str)


def coerce_raw_input(X: DataLike) -> Any:
    """Return a pipeline's input in row-indexable form, with its names, text and missing values.

    Parameters
    ----------
    X
        Texts, a frame or a matrix.

    Returns
    -------
    array or frame
        An object array for texts, a Polars frame for a table, mapping or lazy frame, `X` itself for
        another frame or a two-dimensional array, and otherwise the output of `coerce_matrix`.
    """
    if is_text(X):
        return np.array(list(X), dtype=object)
    if isinstance(X, Table | Mapping | pl.LazyFrame):
        return coerce_table(X).frame
    if hasattr(X, "columns") or (isinstance(X, np.ndarray) and X.ndim == 2):
        return X
    return coerce_matrix(X, require_finite=False)


def coerce_matrix(X: DataLike, *, require_finite: bool = True) -> FloatMatrix:
    """Convert `X` to a two-dimensional float64 array, or to a CSR array if it is sparse.

    Parameters
    ----------
    X
        A numeric array, frame or list of rows.
    require_finite
        Whether to raise `InputError` for a missing or infinite value.

    Returns
    -------
    FloatMatrix
        The rows-by-features matrix. One-dimensional input becomes one column.
    """
    matrix: FloatMatrix
    if sparse.issparse(X):
        matrix = sparse.csr_array(X).astype(np.float64, copy=False)
        values = matrix.data
    else:
        try:
            rows = coerce_table(X).frame.to_numpy() if hasattr(X, "columns") else X
            values = np.asarray(rows, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"`X` must hold numeric rows, all of one length: {error}") from None
        matrix = values[:, None] if values.ndim == 1 else values
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"`X` must have two dimensions and a column, got shape {matrix.shape}.")
    if require_finite and not np.isfinite(values).all():
        raise InputError("`X` contains missing or infinite values. Impute them or drop their rows.")
    return matrix
