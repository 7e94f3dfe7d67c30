"""`Table`, the container for typed columns, and the conversion of frames and series to Polars."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Number

import numpy as np
import polars as pl
lazy import narwhals

from bitsift.data.errors import InputError

_MAX_LISTED_COLUMNS = 40


@dataclass(frozen=True)
class Table:
    """Typed columns, with a record of how they were read.

    Attributes
    ----------
    frame
        The columns: numbers, datetimes or strings, with null for a missing value.
    source
        The name of the input, for messages.
    time_column
        The name of the column of timestamps, if one was detected.
    guesses
        One note for each inference that the reader made about the input.
    raw_frame
        The same rows as unparsed text, which preserves an identifier such as 007. None if the
        source stores typed values.
    """

    frame: pl.DataFrame
    source: str = "the table"
    time_column: str | None = None
    guesses: tuple[str, ...] = ()
    raw_frame: pl.DataFrame | None = None

    def find_column(self, name: str) -> str:
        """Resolve a column name, ignoring case and surrounding whitespace.

        Parameters
        ----------
        name
            The name that the user gave.

        Returns
        -------
        str
            The exact name of the column in `frame`.
        """
        return find_column(self.frame.columns, name, self.source)


def find_column(columns: Iterable[str], name: str, source: str = "the table") -> str:
    """Resolve a column name, ignoring case and surrounding whitespace.

    Parameters
    ----------
    columns
        The available column names.
    name
        The name that the user gave. An exact match takes precedence.
    source
        The name of the input, for the error message.

    Returns
    -------
    str
        The only matching element of `columns`.

    Examples
    --------
    >>> find_column(["Date", "Depth"], " depth")
    'Depth'
    """
    columns, name = list(columns), str(name)  # pandas allows numeric column names.
    if name in columns:
        return name
    normalized_name = name.strip().casefold()
    matches = [column for column in columns if column.strip().casefold() == normalized_name]
    if len(matches) == 1:
        return matches[0]
    problem = "several columns" if matches else "no column"
    choices = ", ".join(map(repr, (matches or columns)[:_MAX_LISTED_COLUMNS]))
    raise InputError(f"{source} has {problem} named {name!r}. Choose one of: {choices}.")


def coerce_table(data: object) -> Table:
    """Convert tabular data in any supported container to a `Table`.

    Parameters
    ----------
    data
        A `Table`, a pandas or Polars frame, a dict of columns, an array or a list of rows.

    Returns
    -------
    Table
        The columns, with NaN as null. The columns of an array are named x0, x1, ...

    Examples
    --------
    >>> coerce_table([[1.0, 2.0], [3.0, float("nan")]]).frame.null_count().row(0, named=True)
    {'x0': 0, 'x1': 1}
    >>> coerce_table(np.ma.masked_equal([[1, -999], [3, 4]], -999)).frame.rows()
    [(1, None), (3, 4)]
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        frame = data
    elif isinstance(data, Mapping):
        _check_unique_names(data)
        frame = _build_frame(data.items())
    elif hasattr(data, "columns"):
        _check_unique_names(data.columns)
        wrapped = narwhals.from_native(data, eager_only=True)  # type: ignore[call-overload]
        frame = _build_frame((name, wrapped.get_column(name)) for name in wrapped.columns)
    else:
        dense = data.toarray() if hasattr(data, "toarray") else data
        array = dense if isinstance(dense, np.ma.MaskedArray) else np.asarray(dense)
        if array.ndim not in (1, 2):
            raise InputError(f"Expected rows and columns, got {array.ndim} dimensions.")
        columns = list(array.T) if array.ndim == 2 else [array]
        frame = _build_frame((f"x{index}", column) for index, column in enumerate(columns))
    return Table(frame.fill_nan(None))


def _check_unique_names(names: Iterable[object]) -> None:
    if duplicates := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"Several columns are named {duplicates[0]!r}. Make the names unique.")


def _build_frame(named_columns: Iterable[tuple[object, object]]) -> pl.DataFrame:
    columns = [coerce_series(values).alias(str(name)) for name, values in named_columns]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(
            f"The columns differ in length, from {min(lengths):,} to {max(lengths):,} values. "
            "Each needs one value per row."
        )
    return pl.DataFrame(columns)


def coerce_series(values: object) -> pl.Series:
    """Convert one column in any supported container to a Polars series.

    Parameters
    ----------
    values
        An iterable, an array, a masked array, a pandas index, or a pandas or Polars series.

    Returns
    -------
    polars.Series
        The values, with every kind of missing value as null. A Polars series is not modified.
    """
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ma.MaskedArray):
        return coerce_series(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    if hasattr(values, "to_series") and getattr(values, "ndim", None) == 1:  # A pandas index.
        values = values.to_series()
    if hasattr(values, "to_frame"):
        values = _convert_series_to_numpy(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OU":
        return pl.Series(values, nan_to_null=True)
    elements = iter(values)  # type: ignore[call-overload]
    return pl.Series([_coerce_scalar(value) for value in elements], strict=False)


def _convert_series_to_numpy(series: object) -> np.ndarray:
    """Convert a pandas series to an array, with UTC datetimes and None for missing objects."""
    wrapped = narwhals.from_native(series, series_only=True)  # type: ignore[call-overload]
    if isinstance(wrapped.dtype, narwhals.Datetime) and wrapped.dtype.time_zone:
        wrapped = wrapped.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    values: np.ndarray = wrapped.to_numpy()
    if values.dtype == object:
        return np.where(wrapped.is_null().to_numpy(), np.array(None), values)
    return values


def is_lossy_conversion(raw: pl.Series, typed: pl.Series) -> bool:
    """Test whether parsing text as numbers merged distinct values, such as versions 1.1 and 1.10.

    Parameters
    ----------
    raw, typed
        One column, before and after parsing.

    Returns
    -------
    bool
    """
    if raw.dtype != pl.String or not typed.dtype.is_float():
        return False
    is_decimal = raw.str.contains(r"^\d+\.\d*[1-9]0*$") & typed.is_not_null()
    return raw.filter(is_decimal).n_unique() > typed.filter(is_decimal).n_unique()


def _coerce_scalar(value: object) -> object:
    """Convert a value to a type that Polars supports. Intervals, periods and others become text."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, list | tuple | dict | np.ndarray):
        return value
    if not isinstance(value, Number | date | time | timedelta | bytes | np.generic):
        return None if str(value) == "<NA>" else str(value)
    # NaN and NaT are the only values that are unequal to themselves.
    return None if value != value else value
