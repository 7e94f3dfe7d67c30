"""Conversion of user input to tables, and concatenation of replicate tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.table import Table
from bitsift.data.time_column import coerce_indexed_table
from bitsift.data.types import FrameLike

#: One table with a row per time, or several tables that are replicates.
type SeriesData = Table | FrameLike | Sequence[Table | FrameLike] | Mapping[str, FrameLike]


def coerce_tables(data: SeriesData) -> list[Table]:
    """Convert user input to one table per replicate.

    Parameters
    ----------
    data
        One table, or replicates as a list of tables, a dict of tables or a 3-D array.

    Returns
    -------
    list of Table
    """
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"Expected a table, got the path {str(data)!r}. Use bitsift.read_table.")
    if isinstance(data, Mapping) and any(map(_is_two_dimensional, data.values())):
        return coerce_tables(list(data.values()))  # type: ignore[arg-type]
    if (
        isinstance(data, list | tuple | np.ndarray)
        and len(data) > 0
        and (isinstance(data[0], Table | Mapping) or _is_two_dimensional(data[0]))
    ):
        return [coerce_indexed_table(replicate) for replicate in data]
    return [coerce_indexed_table(data)]


def _is_two_dimensional(data: object) -> bool:
    return np.ndim(data) == 2  # type: ignore[arg-type]


def concat_tables(tables: Sequence[Table]) -> pl.DataFrame:
    """Concatenate the rows of `tables`, matching column names to those of the first table."""
    if len(tables) == 1:
        return tables[0].frame
    # An all-null column has no meaningful dtype, and must not coerce the others to text.
    renamed = (_match_column_names(table, tables[0]) for table in tables)
    frames = [frame.select(column for column in frame if column.count()) for frame in renamed]
    for name in tables[0].frame.columns:
        table_by_is_text = {
            frame[name].dtype == pl.String: table
            for table, frame in zip(tables, frames, strict=True)
            if name in frame
        }
        if len(table_by_is_text) > 1:
            raise InputError(
                f"{name!r} is text in {table_by_is_text[True].source} and numeric in "
                f"{table_by_is_text[False].source}. Use the same type in both."
            )
    return pl.concat(frames, how="diagonal_relaxed")


def _match_column_names(table: Table, reference: Table) -> pl.DataFrame:
    """Rename the columns of `table` to their spelling in `reference`."""
    time_kinds = {
        item.time_column and item.frame[item.time_column].dtype.is_temporal()
        for item in (reference, table)
    }
    if len(time_kinds) > 1:
        raise InputError(
            f"The time columns of {reference.source} and {table.source} differ in type. "
            "Use dates in both or numbers in both."
        )
    expected = reference.frame.columns
    by_normalized_name = {name.strip().casefold(): name for name in expected}
    renames = {
        name: name if name in expected else by_normalized_name.get(name.strip().casefold(), name)
        for name in table.frame.columns
    }
    if table.time_column and reference.time_column:
        renames[table.time_column] = reference.time_column
    common_names = (set(renames.values()) - {reference.time_column}) & set(expected)
    if table is not reference and not common_names:
        raise InputError(
            f"{table.source} has no column in common with {reference.source}. "
            "Replicates need the same columns."
        )
    return table.frame.rename(renames)
