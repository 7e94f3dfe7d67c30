"""Detection of a file's format, and dispatch to its parser."""

import re
from itertools import chain

import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.formatting import format_count
from bitsift.data.text_store import spill_frames
from bitsift.data.types import FilePath
from bitsift.readers.core.cells import Grid, RawTable
from bitsift.readers.core.decoding import iter_line_blocks, iter_text_blocks
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.core.source import Source, open_source
from bitsift.readers.formats.delimited import is_line_corpus, read_grid
from bitsift.readers.formats.json_records import read_json, read_json_lines
from bitsift.readers.formats.netcdf import read_netcdf
from bitsift.readers.formats.parquet import read_parquet
from bitsift.readers.layout.extraction import extract_table
lazy from bitsift.readers.formats.workbook import read_workbook

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MARKUP_SIGNATURE = re.compile(r"\s*(%PDF-|\{\\rtf|<\?xml|<!doctype html|<html|<table)", re.I)


def read_raw_table(path: FilePath, options: ReaderOptions, *, is_corpus: bool = False) -> RawTable:
    """Read the named columns of a file. Its signature takes precedence over its extension.

    Parameters
    ----------
    path
        A file in any supported tabular format.
    options
        Overrides of the inferences.
    is_corpus
        Resolve ambiguities in favour of text: a line that starts with ``#`` or contains commas
        remains one document. The text of a large file is then spilled to a temporary file.

    Returns
    -------
    RawTable
        At least one row, before type inference.
    """
    with open_source(path) as source:
        table = _dispatch_format(source, options, is_corpus)
    if table.frame.is_empty():
        raise InputError(f"{source.name} has no rows of data. Check that the export is complete.")
    # Polars interprets "*" and "^...$" as column selectors.
    names = [re.sub(r"(?s)^(\*|\^.*\$)$", r"(\1)", name) for name in table.frame.columns]
    table.frame.columns = names
    return table


def _dispatch_format(source: Source, options: ReaderOptions, is_corpus: bool) -> RawTable:
    if source.head.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(source, options, is_corpus=is_corpus)
    if source.head.startswith(_NETCDF_SIGNATURES):
        return read_netcdf(source, keep_flags=options.keep_all)
    if source.head.startswith(b"PAR1"):
        return RawTable(read_parquet(source, spill_frames if is_corpus else list), source.name)
    is_single_value = source.suffix in _JSON_SUFFIXES and re.match(rb"\s*(\[|\{\s*\n)", source.head)
    if source.suffix == ".json" or is_single_value:
        notes: list[str] = []
        text = "".join([*iter_text_blocks(source, options.encoding, notes), "\n"])
        return RawTable(read_json(text, source.name, options.sheet, notes), source.name, notes)
    return _read_line_format(source, options, is_corpus)


def _read_line_format(source: Source, options: ReaderOptions, is_corpus: bool) -> RawTable:
    """Read JSON Lines, delimited text, or one document per line."""
    notes: list[str] = []
    blocks = iter_line_blocks(source, options.encoding, notes)
    first_block = next(blocks, "\n")
    if source.suffix in _JSON_SUFFIXES or re.match(r'\s*\{\s*"[^"\n]*"\s*:.*\}\s*\n', first_block):
        collect = spill_frames if is_corpus else list
        frame = read_json_lines(chain([first_block], blocks), source.name, collect)
        return RawTable(frame, source.name, notes)
    if _MARKUP_SIGNATURE.match(first_block):
        raise InputError(
            f"{source.name} is a PDF, RTF, XML or HTML document, not a table or plain text. "
            "Export its content as CSV or text."
        )
    grid = read_grid(source, first_block, blocks, options, notes, is_corpus=is_corpus)
    if is_corpus and is_line_corpus(source, grid) and not options.header_row:
        return _build_line_corpus(grid, source.name, options, notes)
    return extract_table(grid, source.name, options, notes, is_corpus=is_corpus)


def _build_line_corpus(
    grid: Grid, source: str, options: ReaderOptions, inference_notes: list[str]
) -> RawTable:
    """Convert each non-blank line to a document, excluding an enclosing Markdown code fence."""
    frame = pl.DataFrame({"line": grid.line_numbers, "text": grid.cells.to_series()}).drop_nulls()
    frame = frame.filter(
        pl.col("line").is_between(options.first_row or 1, options.last_row or grid.line_numbers[-1])
    )
    if len(frame) > 2 and frame["text"][0].startswith("```") and frame["text"][-1] == "```":
        frame = frame[1:-1]
    line_numbers = frame["line"]
    if len(frame) and (n_blank := line_numbers[-1] - line_numbers[0] + 1 - len(frame)):
        inference_notes.append(
            f"Read a document from each line, and skipped {format_count(n_blank, 'blank line')}."
        )
    return RawTable(frame.select("text"), source, inference_notes, line_numbers)
