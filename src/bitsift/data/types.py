"""Type aliases for the inputs that public functions accept."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

lazy import polars as pl
lazy from numpy.typing import ArrayLike
lazy from scipy import sparse

type FilePath = str | PathLike[str]
type SparseMatrix = sparse.sparray | sparse.spmatrix
#: A dense or sparse matrix. pandas and Polars frames are array-like.
type MatrixLike = ArrayLike | SparseMatrix
#: One value per row: a list, an array, or a pandas or Polars series.
type ColumnLike = Iterable[object]
#: One cluster or class label per row.
type LabelsLike = ArrayLike | ColumnLike
#: A frame, a dict of columns, a matrix or a list of rows.
type FrameLike = pl.DataFrame | pl.LazyFrame | Mapping[str, ColumnLike] | MatrixLike
type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None
