"""`read_table`, the reader of tabular input for every command."""

from typing import Literal, Unpack

import polars as pl

from bitsift.data.columns.time_components import Columns, TimeColumn
from bitsift.data.table import Table
from bitsift.data.types import FilePath
from bitsift.readers.core.cells import RawTable
from bitsift.readers.core.options import (
    ColumnNames,
    ReaderKeywords,
    ReaderOptions,
    parse_options,
    to_string_tuple,
)
from bitsift.readers.formats.dispatch import read_raw_table
from bitsift.readers.inference.column_types import find_columns, infer_column_types
from bitsift.readers.inference.inference_log import AmbiguityKind
from bitsift.readers.inference.time_column import detect_time_column, find_redundant_columns


def read_table(
    path: FilePath,
    *,
    time: ColumnNames | Literal[False] = None,
    use: ColumnNames = None,
    ignore: ColumnNames = None,
    **reading: Unpack[ReaderKeywords],
) -> Table:
    r"""Read a table, inferring its format, layout, column types and time column.

    An ambiguous column, such as 01/02/2024 or 1,234, raises an error only if it is needed: dates
    if they are the time or are named in `use`, and numbers unless `use` or `ignore` excludes
    them. Otherwise it remains text, and ``guesses`` gives the reason.

    Parameters
    ----------
    path
        A delimited text, JSON Lines, JSON, Parquet, Excel, OpenDocument or NetCDF file,
        optionally compressed.
    time
        The time column, or the columns of its components, which are replaced by one column.
        By default it is detected. False disables detection.
    use, ignore
        The only columns that the caller needs, or those that it does not. All are still read, and
        a time component that is named in `use` remains a column.
    **reading
        Options that override inferences. Line and sheet numbers start at 1.

        encoding, separator, sheet
            Such as ``"cp1252"``; ``";"``, ``"tab"``, ``"space"`` or ``"none"``; a name or number.
        header_row, first_row, last_row
            The line numbers of the header (0 for none) and of the first and last data row.
        decimal, date_order, time_zone
            ``"point"`` or ``"comma"``; ``"dmy"``, ``"mdy"`` or ``"ymd"``; the zone whose daylight
            saving time the timestamps follow, or ``"UTC"`` for none.
        missing, keep
            Additional missing-value tokens or sentinels, and values that are never missing.
        censored
            The substitute for ``<0.25``: ``"half"`` the limit, the ``"limit"``, or ``"missing"``.
        as_text, as_number
            Columns whose type is fixed instead of inferred.
        keep_all
            Keep the rows and columns that are classified as non-data: comments, totals, repeated
            headers, annotations, quality flags, and columns that are redundant with the time.

    Returns
    -------
    Table
        Numeric, datetime and string columns, with null for missing values, and one sentence per
        inference in ``guesses``. Rows keep the file's order, including duplicate times.

    Raises
    ------
    InputError
        If the file is unreadable or exceeds a limit, or a needed column is ambiguous.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "well.csv"
    >>> _ = file.write_text("Well 7\n\nDatum;Tiefe\n30.01.2024;1,5\n31.01.2024;n/a\n")
    >>> table = read_table(file)
    >>> table.time_column, table.frame["Tiefe"].to_list()
    ('Datum', [1.5, None])
    """
    options = parse_options(reading)
    return build_table(read_raw_table(path, options), options, time, use, ignore)


def build_table(
    raw_table: RawTable,
    options: ReaderOptions,
    time: ColumnNames | Literal[False] = None,
    use: ColumnNames = None,
    ignore: ColumnNames = None,
) -> Table:
    """Infer the column types and the time column. `read_table` documents the parameters."""
    columns, log = infer_column_types(raw_table, options)
    used, ignored = _match_columns(raw_table, use), _match_columns(raw_table, ignore)
    ambiguous_numbers = log.get_ambiguous_columns(AmbiguityKind.DECIMAL_MARK)
    log.raise_if_ambiguous(used if use else ambiguous_numbers - ignored)
    time_column = None
    if time is not False:
        requested = find_columns(raw_table, time)
        time_column = detect_time_column(columns, raw_table, requested, options, log)
    if time_column:
        redundant = [] if options.keep_all else find_redundant_columns(time_column, columns)
        redundant = [name for name in redundant if name not in used]
        for name in redundant:
            log.add_note("Left out {columns}, which the time already holds (--keep-all).", name)
        dropped = {*time_column.source_columns, *redundant} - used
        columns = _insert_time_column(columns, time_column, dropped)
    is_all_text = all(dtype == pl.String for dtype in raw_table.frame.dtypes)
    return Table(
        frame=pl.DataFrame(columns).rechunk(),
        source=raw_table.source,
        time_column=time_column.values.name if time_column else None,
        guesses=(*raw_table.inference_notes, *log.format_notes()),
        raw_frame=raw_table.frame if is_all_text else None,
    )


def _insert_time_column(columns: Columns, time: TimeColumn, dropped: set[str]) -> Columns:
    """Insert `time` at the position of its first source column, and remove `dropped`."""
    result = {}
    for name, column in columns.items():
        if name == time.source_columns[0]:
            result[time.values.name] = time.values
        if name not in dropped and name != time.values.name:
            result[name] = column
    return result


def _match_columns(raw_table: RawTable, names: ColumnNames) -> set[str]:
    """Resolve `names`, ignoring unknown ones: the caller reports those with their purpose."""
    names = to_string_tuple(names)
    requested = [*names, *(part for name in names for part in name.split(","))]
    keys = {name.strip().casefold() for name in requested}
    return {name for name in raw_table.frame.columns if name.strip().casefold() in keys}
