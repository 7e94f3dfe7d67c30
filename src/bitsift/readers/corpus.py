"""`read_corpus`: documents from a directory, a text file or a column of a table."""

from os import PathLike
from pathlib import Path
from typing import Unpack

import polars as pl

from bitsift.data.columns.names import is_id_name, tokenize_name
from bitsift.data.corpus import Corpus
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_list, quote_value
from bitsift.data.table import find_column
from bitsift.data.text_store import iter_batches, spill_frames
from bitsift.data.types import FilePath
from bitsift.readers.core import limits
from bitsift.readers.core.cell_patterns import TEXT_NAMES, CellType, classify_cell
from bitsift.readers.core.cells import RawTable, sample_cells
from bitsift.readers.core.options import ColumnNames, ReaderKeywords, parse_options
from bitsift.readers.formats.directory import read_directory
from bitsift.readers.formats.dispatch import read_raw_table
from bitsift.readers.inference.column_types import find_columns, infer_column_types

_SAMPLE_ROWS = 300
#: A column is selected automatically if it has this many times the words of any other.
_DOMINANCE_RATIO = 3


def read_corpus(
    path: FilePath,
    *,
    text: ColumnNames = None,
    id: str | None = None,
    truth: str | None = None,
    use: ColumnNames = None,
    **reading: Unpack[ReaderKeywords],
) -> Corpus:
    r"""Read documents from a directory of text files, a file with one per line, or a table.

    Parameters
    ----------
    path
        A directory, or a text, CSV, TSV, JSON Lines, JSON, Parquet or Excel file, optionally
        compressed. A directory gives the columns ``file``, ``folder`` and ``text``.
    text
        The text column, or several to concatenate. By default it is detected.
    id
        The identifier column. By default, one with an identifier name and unique values.
    truth
        The column of ground-truth labels.
    use
        The columns whose dates or numbers the caller needs. An ambiguous one, such as 01/02/2024,
        raises an error. Other ambiguous columns remain text in ``typed_columns``.
    **reading
        Options that override inferences, as for `read_table`.

    Returns
    -------
    Corpus
        The documents, with their identifiers, their labels and the other columns.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "tickets.csv"
    >>> _ = file.write_text("id,note\n007,Too much interest\n008,NA\n")
    >>> corpus = read_corpus(file)
    >>> corpus.ids.to_list(), corpus.texts.to_list()
    (['007', '008'], ['Too much interest', 'NA'])
    """
    options = parse_options(reading)
    if isinstance(path, str | PathLike) and Path(path).is_dir():
        table = read_directory(Path(path), options.encoding)
        text, id = text or "text", id or "file"
    else:
        table = read_raw_table(path, options, is_corpus=True)
    frame, notes = table.frame, list(table.inference_notes)
    id, truth = (name and find_column(frame.columns, name, table.source) for name in (id, truth))
    text_columns = find_columns(table, text) or [detect_text_column(table, {id, truth}, notes)]
    if truth in text_columns:
        raise InputError(
            t"{Argument('truth', truth)} cannot be both the text and the truth. "
            t"Specify another column."
        )
    id = id or _detect_id_column(frame.drop(text_columns), notes)
    used = find_columns(table, use)
    untyped = [*text_columns, *filter(None, [id])]
    typed_columns, log = infer_column_types(table, options, text_columns=untyped)
    log.raise_if_ambiguous(used)
    return Corpus(
        texts=_concatenate_text_columns(table, text_columns),
        ids=frame[id].cast(pl.String) if id else _get_line_number_ids(table),
        truth=frame[truth].cast(pl.String).str.strip_chars() if truth else None,
        columns=frame,
        typed_columns=pl.DataFrame({column.name: column for column in frame} | typed_columns),
        source=table.source,
        guesses=(*notes, *log.format_notes(used)),
    )


def detect_text_column(
    table: RawTable, excluded: set[str | None], inference_notes: list[str]
) -> str:
    """Select the column named ``text``, or the one with the dominant word count."""
    frame = table.frame
    word_counts = {
        column.name: _estimate_word_count(column)
        for column in frame
        if column.dtype == pl.String and column.name not in excluded
    }
    exact_matches = [name for name in word_counts if tokenize_name(name) == ["text"]]
    if len(exact_matches) == 1 and frame[exact_matches[0]].count():
        return exact_matches[0]
    max_count = max(word_counts.values(), default=0)
    if (
        max_count == 0
        or exact_matches
        or _is_label_column(frame, max(word_counts, key=word_counts.__getitem__))
    ):
        raise InputError(
            t"{table.source} has no obvious column of text among "
            t"{format_list(frame.columns, 20)}. Name one with {Argument('text')}."
        )
    candidates = [name for name, n in word_counts.items() if n * _DOMINANCE_RATIO > max_count]
    named = list(filter(_is_text_name, candidates))
    if len(named) == 1 and word_counts[named[0]] == max_count:
        others = (frame[name] for name in candidates if name not in named)
        candidates = candidates if any(map(_has_sentences, others)) else named
    if len(candidates) > 1:
        raise InputError(
            t"{table.source} has several columns that could be the text: "
            t"{format_list(candidates, 20)}. Name one with {Argument('text')}, or repeat "
            t"{Argument('text')} to join several."
        )
    if frame.width > 1:
        inference_notes.append(
            f"Took the documents from the column {quote_value(candidates[0])} (--text)."
        )
    return candidates[0]


def _is_text_name(name: str) -> bool:
    return any(word.removesuffix("s") in TEXT_NAMES for word in tokenize_name(name))


def _is_label_column(frame: pl.DataFrame, name: str) -> bool:
    """Return whether a column of a multi-column table contains only single words or codes."""
    has_phrases = _sample_prefixes(frame[name]).str.contains(r"\s|[^\x00-\u07ff]").any()
    return frame.width > 1 and not has_phrases and not _is_text_name(name)


def _has_sentences(column: pl.Series) -> bool:
    """Return whether the cells have more than three spaces on average."""
    sample = _sample_prefixes(column)
    return sample.str.count_matches(" ").sum() > 3 * len(sample)


def _sample_prefixes(column: pl.Series) -> pl.Series:
    return sample_cells(column, _SAMPLE_ROWS).str.slice(0, 2000)


def _estimate_word_count(column: pl.Series) -> float:
    """Estimate the word count, down-weighting repeated labels, numbers, dates and identifiers."""
    sample = _sample_prefixes(column)
    distinct = pl.Series(
        [cell for cell in sample.unique() if classify_cell(cell) is CellType.TEXT], dtype=pl.String
    )
    unsegmented_word = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}"
    boundary_count = int(distinct.str.count_matches(rf"\s+|{unsegmented_word}").sum())
    word_count = boundary_count + len(distinct) * (0.01 if is_id_name(column.name) else 0.2)
    return word_count * (len(column) - column.null_count()) / max(len(sample), 1)


def _detect_id_column(frame: pl.DataFrame, inference_notes: list[str]) -> str | None:
    """Select a complete, unique column with an identifier name, "id" first and "idx" last."""
    priorities = {"id": -1, "idx": 1}
    names = filter(is_id_name, frame.columns)
    for name in sorted(names, key=lambda name: priorities.get(name.lower(), 0)):
        if frame[name].null_count() == 0 and frame[name].n_unique() == frame.height:
            if name.lower() != "id":
                inference_notes.append(f"Took the ids from the column {quote_value(name)} (--id).")
            return name
    return None


def _get_line_number_ids(table: RawTable) -> pl.Series | None:
    """Return the line numbers as identifiers if skipped lines make them non-consecutive."""
    numbers = table.line_numbers
    if numbers is None or table.frame.width > 1 or numbers[-1] - numbers[0] < len(numbers):
        return None
    batches = iter_batches(table.frame.to_series())
    is_multiline = any(batch.str.contains("\n", literal=True).any() for batch in batches)
    return None if is_multiline else numbers.cast(pl.String).alias("line")


def _concatenate_text_columns(table: RawTable, names: list[str]) -> pl.Series:
    """Join the columns with line feeds, replace null with "", and apply the document size limit."""
    frame = pl.DataFrame([table.frame[name].cast(pl.String) for name in names])
    if frame.width > 1:
        joined = pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)
        frame = pl.concat(
            spill_frames(batch.select(joined) for batch in iter_batches(frame)), rechunk=False
        )
    texts = frame.to_series().alias("text")
    if texts.has_nulls():
        # Unlike fill_null, this does not copy the text.
        texts = texts.zip_with(texts.is_not_null(), pl.Series([""]))
    sizes = texts.str.len_bytes()
    longest_index = sizes.arg_max() or 0
    subject = f"The document on {table.format_location(longest_index)} of {table.source}"
    limits.check_byte_count(subject, sizes[longest_index], limits.MAX_LINE_BYTES)
    return texts
