"""Conversion of Python objects to `Sequences`: texts, labels or series, with optional times."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from bitsift.cvm.encoding.chains import TEXT_ENCODINGS, EncodingOptions
from bitsift.cvm.encoding.series import match_symbols
from bitsift.data.columns.roles import ColumnRole, classify_text
from bitsift.data.columns.time_components import find_redundant_components
from bitsift.data.corpus import Corpus
from bitsift.data.errors import InputError
from bitsift.data.formatting import format_list, quote_value
from bitsift.data.sequences import Sequences, coerce_sequences
from bitsift.data.table import Table, coerce_table
from bitsift.data.table_series import drop_index_columns, select_series_columns, split_series
from bitsift.data.time_column import coerce_indexed_table, has_time_index, resolve_time_column
from bitsift.data.types import ColumnLike, FrameLike

#: One sequence, a collection of sequences, or the rows of a grid.
type SequenceInput = str | ColumnLike | FrameLike | Sequences | Corpus | Table


def collect_sequences(data: object, encoding: EncodingOptions) -> Sequences:
    """Convert any input of `coerce_sequences`, or a table, whose time is treated as in a file."""
    if isinstance(data, Table):
        return _convert_table(data, encoding)
    if isinstance(data, pl.LazyFrame) or hasattr(data, "columns") or has_time_index(data):
        table = coerce_indexed_table(data) if has_time_index(data) else coerce_table(data)
        if table.frame.width > 1:
            table = _drop_redundant_components(resolve_time_column(table))
        return _convert_table(table, encoding)
    if len(getattr(data, "shape", ())) > 1:
        table = coerce_table(data)
        if table.frame.width == 1:
            return _convert_table(table, encoding)
        return split_series(table, table.frame.columns)
    if isinstance(data, Mapping) and _is_first_time_indexed(data.values()):
        return _convert_time_indexed_series(data, encoding)
    if isinstance(data, list | tuple) and _is_first_time_indexed(data):
        return _convert_time_indexed_series(dict(enumerate(data)), encoding)
    sequences = coerce_sequences(data)
    if isinstance(sequences.values, pl.Series):
        is_text_collection = isinstance(data, Sequences | Corpus | Mapping)
        if _is_label_series(sequences.values, encoding, is_text_collection):
            return replace(sequences, values=[sequences.values], ids=None)
    return sequences


def _drop_redundant_components(table: Table) -> Table:
    """Drop the columns that equal a component of the time, such as its month, as in a file."""
    if table.time_column is None or table.frame[table.time_column].dtype != pl.Datetime:
        return table
    others = table.frame.drop(table.time_column).to_dict()
    names = find_redundant_components(table.frame[table.time_column], others)
    if not names or len(names) == len(others):
        return table
    note = f"Left out {format_list(names)}, which the time already holds."
    return replace(table, frame=table.frame.drop(names), guesses=(*table.guesses, note))


def _is_label_series(
    strings: pl.Series, encoding: EncodingOptions, is_text_collection: bool
) -> bool:
    """Return whether each string is one symbol of a series: named in `states`, or categorical."""
    if len(strings) <= 2:
        return False
    symbols = encoding.parse_states()
    if symbols and match_symbols(symbols[0], strings.unique().str.strip_chars().to_list()):
        return True
    encodes_letters = encoding.encode in TEXT_ENCODINGS or encoding.vowels or encoding.word_breaks
    if is_text_collection or encodes_letters:
        return False
    return classify_text(strings) is ColumnRole.CATEGORICAL


def _convert_table(table: Table, encoding: EncodingOptions) -> Sequences:
    """Convert each column to a series, or a single column of documents to a text collection."""
    frame = table.frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    table = replace(table, frame=frame)
    frame = frame.drop(filter(None, [table.time_column])).select(
        pl.exclude(pl.Datetime, pl.Date, pl.Time)
    )
    if not frame.width:
        raise InputError(
            f"Found no column to measure in {table.source}. Add a column that is not a time."
        )
    frame, index_notes = drop_index_columns(frame)
    table = replace(table, guesses=(*table.guesses, *index_notes))
    if frame.width == 1:
        sequences = collect_sequences(frame.to_series(), encoding)
        if len(sequences) != 1 or table.time_column is None:
            ids = pl.Series(frame.columns) if len(sequences) == 1 else None
            return replace(sequences, ids=ids, source=table.source, guesses=table.guesses)
    for column in frame.select(pl.col(pl.String)):
        if 2 * column.count() >= len(column) and classify_text(column) is ColumnRole.FREE_TEXT:
            raise InputError(
                f"The column {quote_value(column.name)} contains documents. Pass only that column "
                "to measure them, or drop it to measure the other columns."
            )
    column_names, exclusion_notes = select_series_columns(frame, table.source)
    return split_series(table, column_names, inference_notes=exclusion_notes)


def _is_first_time_indexed(items: Iterable[object]) -> bool:
    return has_time_index(next(iter(items), None))


def _convert_time_indexed_series[Key](
    series_by_id: Mapping[Key, object], encoding: EncodingOptions
) -> Sequences:
    """Convert each series separately, so that it is sorted by its own time index."""
    parts = [collect_sequences(series, encoding) for series in series_by_id.values()]
    if any(len(part) != 1 or not isinstance(part.values, list) for part in parts):
        raise InputError(
            "Each item of a collection of time-indexed series must be one series of numbers or "
            "symbols. Pass texts and frames separately."
        )
    times = [series_times for part in parts for series_times in part.times or ()]
    return Sequences(
        [part.values[0] for part in parts],
        pl.Series(map(str, series_by_id), dtype=pl.String),
        times if len(times) == len(parts) else None,
        guesses=tuple(dict.fromkeys(note for part in parts for note in part.guesses)),
    )
