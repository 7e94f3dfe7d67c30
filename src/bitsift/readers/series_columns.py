"""Selection of the columns of a file for `measure_patterns`: documents or series."""

import polars as pl

from bitsift.data.columns.names import is_id_name
from bitsift.data.columns.roles import ColumnRole, classify_text
from bitsift.data.sequences import Sequences
from bitsift.data.table import Table
from bitsift.data.table_series import drop_index_columns, select_series_columns, split_series
from bitsift.readers.core.cell_patterns import CellType, classify_cell
from bitsift.readers.core.options import ColumnNames
from bitsift.readers.inference.column_types import find_columns

_SAMPLE_ROWS = 200


def is_document_table(frame: pl.DataFrame) -> bool:
    """Return whether a table has long text, or high-cardinality strings and no numeric column."""
    sample = frame.gather_every(len(frame) // _SAMPLE_ROWS + 1)
    has_short_text = has_numbers = False
    for column in sample:
        values = column.drop_nulls()
        if is_id_name(column.name) or len(values) < len(sample) / 2:
            continue
        if column.dtype != pl.String:
            has_numbers |= column.dtype.is_numeric()
        elif sum(classify_cell(value) is CellType.TEXT for value in values) < len(values) / 2:
            has_numbers = True
        elif (role := classify_text(values)) is ColumnRole.FREE_TEXT:
            return True
        else:
            has_short_text |= role is ColumnRole.SHORT_TEXT
    return has_short_text and not has_numbers


def extract_series(table: Table, columns: ColumnNames, group: str | None) -> Sequences:
    """Return one series per selected column and group, sorted by time."""
    group = group and table.find_column(group)
    if columns:
        return split_series(table, find_columns(table, columns), group)
    frame = table.frame.drop(filter(None, {table.time_column, group}))
    frame, index_notes = drop_index_columns(frame)
    names, selection_notes = select_series_columns(frame, table.source)
    return split_series(table, names, group, [*index_notes, *selection_notes])
