"""`read_sequences`: texts, FASTA records, a table's series or a grid, from a file or directory."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list
from bitsift.data.sequences import Sequences, coerce_sequences, coerce_value_series
from bitsift.data.table_series import drop_index_columns
from bitsift.data.types import FilePath
from bitsift.readers.core.decoding import iter_text_blocks, read_text
from bitsift.readers.core.options import ColumnNames, ReaderKeywords, parse_options, to_string_tuple
from bitsift.readers.core.source import escape_file_name, open_source
from bitsift.readers.corpus import read_corpus
from bitsift.readers.formats.directory import list_files
from bitsift.readers.formats.dispatch import read_raw_table
from bitsift.readers.formats.fasta import is_fasta, parse_fasta
from bitsift.readers.inference.column_types import find_columns
from bitsift.readers.series_columns import extract_series, is_document_table
from bitsift.readers.table import build_table, read_table

_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_STRUCTURED_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".parquet"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".nc", ".cdf"),
)
_SAMPLE_CHARACTERS = 20_000
_SAMPLE_FILES = 15
_MAX_NOTES = 12


def read_sequences(
    path: FilePath,
    *,
    text: ColumnNames = None,
    id: str | None = None,
    columns: ColumnNames = None,
    exclude: ColumnNames = None,
    group: str | None = None,
    time: ColumnNames | Literal[False] = None,
    lines: bool = False,
    grid: bool = False,
    **reading: Unpack[ReaderKeywords],
) -> Sequences:
    """Read the input of `measure_patterns`.

    Parameters
    ----------
    path
        A file, optionally compressed, or a directory of files.
    text, id
        A table's document column and identifier column.
    columns, exclude, group
        A table's series, the columns to exclude, and a column that splits each series into runs.
    time
        The time column, by default detected. A gap in time breaks the sequence. False treats the
        rows as evenly spaced.
    lines
        Treat each line of a text file as a separate sequence.
    grid
        Read the rows of a two-dimensional grid.
    **reading
        Options that override inferences, as for `read_table`.

    Returns
    -------
    Sequences
        One sequence for a text file, and one per record of a FASTA or FASTQ file. For a table,
        one per document, or one per numeric or two-symbol column.
    """
    encoding = parse_options(reading).encoding
    has_series_options = any((columns, exclude, group, time))
    _check_exclusive_options(has_series_options, any((text, id, lines)), grid)
    is_table_required = has_series_options or not set(reading) <= {"encoding"}

    def read_file(file: FilePath) -> Sequences:
        if text or id:
            return coerce_sequences(read_corpus(file, text=text, id=id, **reading))
        sequences = None if is_table_required else _read_non_tabular(file, encoding, lines)
        if sequences is not None:
            return sequences
        return _read_tabular(file, columns, exclude, group, time, reading)

    if grid:
        return _read_grid(path, reading)
    if not Path(path).is_dir():
        return read_file(path)
    files, _ = list_files(Path(path))
    sample = list(files.values())[:: len(files) // _SAMPLE_FILES + 1]
    if 2 * sum(_is_data_file(file, encoding) for file in sample) > len(sample):
        names = [name for name, file in files.items() if _is_data_file(file, encoding)]
    elif files and (has_series_options or lines):
        names = list(files)
    else:
        return coerce_sequences(read_corpus(path, text=text, id=id, **reading))
    return _concatenate_files({name: read_file(files[name]) for name in names}, files, Path(path))


def _check_exclusive_options(has_series_options: bool, has_text_options: bool, grid: bool) -> None:
    if has_series_options + has_text_options + grid > 1:
        raise InputError(
            t"Pass options of one kind: for documents ({Argument('text')}, {Argument('id')}, "
            t"{Argument('lines')}), for series ({Argument('columns')}, {Argument('exclude')}, "
            t"{Argument('group')}, {Argument('time')}), or {Argument('grid')}."
        )


def _is_data_file(path: FilePath, encoding: str | None) -> bool:
    """Return whether a file is a table or FASTA, as opposed to prose or an unreadable file."""
    with suppress(InputError), open_source(path) as source:
        if source.suffix in _STRUCTURED_SUFFIXES:
            return True
        head = next(iter_text_blocks(source, encoding, []), "")
        return is_fasta(head, source.suffix) or _is_table(head, source.suffix)
    return False


def _concatenate_files(
    sequences_by_file: dict[str, Sequences], all_files: Iterable[str], directory: Path
) -> Sequences:
    """Concatenate the sequences of a directory, prefixing each identifier with its file name."""
    parts = sequences_by_file.values()
    texts = [part.values for part in parts if isinstance(part.values, pl.Series)]
    if 0 < len(texts) < len(parts):
        raise InputError(f"Some files of {directory} contain texts and some series. Use one kind.")
    notes = list(dict.fromkeys(note for part in parts for note in part.guesses))
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = ["There are more such notes. Give one file to see its own."]
    if skipped := [name for name in all_files if name not in sequences_by_file]:
        notes.append(
            f"Skipped {format_count(len(skipped), 'file')} without data: {format_list(skipped)}."
        )
    times = [series for part in parts for series in part.times or ()]
    ids = pl.concat(f"{name}: " + part.get_names() for name, part in sequences_by_file.items())
    encodings = {part.encode for part in parts}
    return Sequences(
        pl.concat(texts) if texts else [series for part in parts for series in part.values],
        ids,
        times if len(times) == len(ids) else None,
        encode="symbols" if "symbols" in encodings else "dna" if encodings == {"dna"} else None,
        source=escape_file_name(directory.resolve().name),
        guesses=tuple(notes),
    )


def _read_tabular(
    path: FilePath,
    columns: ColumnNames,
    exclude: ColumnNames,
    group: str | None,
    time: ColumnNames | Literal[False],
    reading: ReaderKeywords,
) -> Sequences:
    """Read a table's series, or its documents if it has any and no series option is set."""
    options = parse_options(reading)
    table = read_raw_table(path, options)
    if options.header_row is None and _is_header_data(table.frame):
        table = read_raw_table(path, replace(options, header_row=0))
    if not any((columns, exclude, group, time)) and is_document_table(table.frame):
        return coerce_sequences(read_corpus(path, **reading))
    use = [*to_string_tuple(columns), *to_string_tuple(group)] if columns else None
    table = replace(table, frame=table.frame.drop(find_columns(table, exclude)))
    if not table.frame.width:
        raise InputError(
            t"{Argument('exclude')} leaves no column of {table.source}. Exclude fewer columns."
        )
    return extract_series(build_table(table, options, time, use), columns, group)


def _is_header_data(frame: pl.DataFrame) -> bool:
    """Return whether each column name also occurs as a value of its column."""
    return all(column.dtype == pl.String and column.name in column for column in frame)


def _read_non_tabular(path: FilePath, encoding: str | None, lines: bool) -> Sequences | None:
    """Read FASTA, FASTQ or plain text. Return None for a table."""
    notes: list[str] = []
    with open_source(path) as source:
        if source.suffix in _STRUCTURED_SUFFIXES:
            return None
        blocks = iter_text_blocks(source, encoding, notes)
        first_block = next(blocks, "")
        if is_fasta(first_block, source.suffix):
            return parse_fasta(chain([first_block], blocks), source.name, notes)
        if not lines and _is_table(first_block, source.suffix):
            return None
        content = "".join(chain([first_block], blocks))
    if lines:
        texts = pl.Series(content.split("\n"))
        indices = (texts.str.strip_chars() != "").arg_true()
        return Sequences(
            texts.gather(indices), indices + 1, source=source.name, guesses=tuple(notes)
        )
    if "\n" in content.strip():
        notes.append("Read the whole file as one sequence; --lines makes one of each line.")
    return Sequences(
        pl.Series([content]), pl.Series([source.name]), source=source.name, guesses=tuple(notes)
    )


def _is_table(head: str, suffix: str) -> bool:
    has_table_suffix = suffix in _DELIMITED_SUFFIXES and not _is_single_data_row(head.strip())
    return has_table_suffix or _has_tabular_content(head[:_SAMPLE_CHARACTERS])


def _is_single_data_row(text: str) -> bool:
    """Return whether `text` is one row of symbols or numbers, as opposed to a lone header."""
    return "\n" not in text and not re.search(r"[^\W\d]{3}[,;\t]|[,;\t][^\W\d]{3}", text)


def _has_tabular_content(sample: str) -> bool:
    """Return whether the lines are numeric, tab-separated, JSON objects, or one symbol each."""
    lines = [line for line in sample.split("\n") if line.strip() and not line.startswith("# ")]
    body = lines[len(lines) // 4 :]
    if len(lines) < 3:
        return not lines and bool(sample.strip())
    tokens = " ".join(body).split()
    # Long lines over an alphabet of at most four symbols are one wrapped sequence.
    if len(set("".join(tokens))) <= 4 and len("".join(tokens)) > 7 * len(body):
        return False
    numeric_count = sum(bool(re.search(r"\d", token)) for token in tokens)
    has_tabs = all("\t" in line.strip() for line in body[:-1])
    is_symbol_column = (
        len({line.strip().lower() for line in body[:-1]}) <= 3
        and len(tokens) == len(body)
        and max(map(len, tokens)) <= 16
    )
    is_numeric = numeric_count > len(tokens) / 3
    return has_tabs or is_numeric or is_symbol_column or body[0].startswith('{"')


def _read_grid(path: FilePath, reading: ReaderKeywords) -> Sequences:
    with open_source(path) as source:
        is_text = source.suffix not in _STRUCTURED_SUFFIXES and set(reading) <= {"encoding"}
    if is_text:
        content, notes = read_text(path, encoding=reading.get("encoding"))
        rows = [row for row in content.split("\n") if re.match(r"(?!# \w\w).*[^\s,;]", row)]
        if _is_character_grid(rows):
            return Sequences(pl.Series(rows), source=source.name, guesses=tuple(notes))
    table = read_table(path, time=False, **reading)
    frame, first_row = table.frame, table.frame.row(0)[1:]
    # pandas writes the column indices as a header, which is read as a data row.
    index_ranges = (tuple(range(start, start + len(first_row))) for start in range(3))
    if len(first_row) > 4 and first_row in index_ranges:
        frame = frame[1:]
    frame, notes = drop_index_columns(frame)
    if any(dtype == pl.String for dtype in frame.dtypes):
        frame = frame.cast(pl.String)
    values = [coerce_value_series(row) for row in np.asarray(frame.to_numpy())]
    return Sequences(values, source=table.source, guesses=(*table.guesses, *notes))


def _is_character_grid(rows: Iterable[str]) -> bool:
    """Return whether each character is a cell: no separators, or few single-character fields."""
    text = "\n".join(rows)
    if not re.search(r"[^\s,;][ \t,;]+[^\s,;]", text):
        return True
    has_empty_cell = re.search(r"^[,;\t]|[,;\t]{2}", text, re.MULTILINE)
    return not has_empty_cell and not re.search(r'[^\s,;"]{2}', text) and len(set(text)) < 9
