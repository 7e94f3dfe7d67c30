"""Delimited text files, and detection of their field separator."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain

from bitsift.data.text_store import spill_frames
from bitsift.readers.core import limits
from bitsift.readers.core.cell_patterns import (
    TEXT_NAMES,
    CellType,
    classify_cell,
    is_common_column_name,
)
from bitsift.readers.core.cells import Grid
from bitsift.readers.core.options import NO_SEPARATOR, SEPARATOR_BY_NAME, WHITESPACE, ReaderOptions
from bitsift.readers.core.source import Source
from bitsift.readers.formats.csv_tokenizer import tokenize_blocks

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_SAMPLE_CHARACTERS = 300_000
_SAMPLE_ROWS = 300


def read_grid(
    source: Source,
    first_block: str,
    later_blocks: Iterator[str],
    options: ReaderOptions,
    inference_notes: list[str],
    *,
    is_corpus: bool,
) -> Grid:
    """Tokenize a text file at the specified, declared (``sep=``) or detected separator."""
    is_prose = is_corpus and source.suffix not in _TABLE_SUFFIXES
    separator = options.separator
    if declaration := re.match(r'"?sep=(.)"?[,;\t]*\n', first_block, re.IGNORECASE):
        separator = declaration[1] if separator is None else separator
        first_block = first_block[declaration.end() - 1 :]
    if separator is None:
        sample = first_block[: first_block.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
        separator = _detect_separator(sample, source.name, is_corpus, is_prose)
        expected = "\t" if source.suffix in (".tsv", ".tab") else ","
        if separator == NO_SEPARATOR:
            if not is_prose and re.search("[,;\t]", sample):
                inference_notes.append("Read each line as one cell (--separator).")
        elif separator != expected or source.suffix not in _TABLE_SUFFIXES:
            name = next(name for name, value in SEPARATOR_BY_NAME.items() if value == separator)
            inference_notes.append(f"Split the cells at {name}s (--separator).")
    _check_extrapolated_shape(source, first_block, separator)
    return tokenize_blocks(
        chain([first_block], later_blocks),
        separator,
        source.name,
        allow_quoting=not (is_prose and separator == NO_SEPARATOR),
        collect=spill_frames if is_corpus else list,
    )


def _check_extrapolated_shape(source: Source, first_block: str, separator: str) -> None:
    """Extrapolate the cell count from the first MiB, to fail before memory is exhausted."""
    sample = first_block[: limits.MIB]
    n_lines = max(sample.count("\n"), 1)
    if separator == WHITESPACE:
        n_cells = len(sample.split())
    else:
        n_cells = sample.count(separator or "\0") + n_lines
    scale = 0.9 * source.size / len(sample.encode())
    if n_cells * scale > limits.MAX_CELLS:
        limits.check_shape(source.name, int(n_lines * scale), -(-n_cells // n_lines))


def is_line_corpus(source: Source, grid: Grid) -> bool:
    """Return whether a corpus file has one document per line, and no header."""
    return grid.separator == NO_SEPARATOR and source.suffix not in _TABLE_SUFFIXES


def _detect_separator(sample: str, source: str, is_corpus: bool, is_prose: bool) -> str:
    """Select the separator that gives the most consistent field counts and the most values."""
    sample = _trim_sample(sample)
    unquoted_text = re.sub(r'"[^"]*"', '""', sample)
    candidates = [separator for separator in "\t;|," if separator in unquoted_text]
    if not is_corpus and re.search(r"\S[ \t]+\S", sample):
        candidates.append(WHITESPACE)
    scores = {NO_SEPARATOR: 0.0}
    for separator in candidates:
        grid = tokenize_blocks([sample], separator, source)
        assert grid.field_counts is not None
        padded_rows = zip(grid.cells[:_SAMPLE_ROWS, :200].rows(), grid.field_counts, strict=False)
        rows = [[cell or "" for cell in row[:width]] for row, width in padded_rows if any(row)]
        scores[separator] = (
            _score_separator(rows, separator, unquoted_text, is_prose) if rows else 1.0
        )
    return max(scores, key=scores.__getitem__)


def _trim_sample(sample: str) -> str:
    """Keep up to `_SAMPLE_ROWS` complete rows, from two lines before the first non-comment line."""
    lines = sample.split("\n")[:-1]
    n_comments = next((i for i, line in enumerate(lines) if line and line[0] != "#"), 0)
    lines = lines[max(n_comments - 2, 0) :][: 10 * _SAMPLE_ROWS]
    quote_totals = accumulate(line.count('"') for line in lines)
    row_ends = [i for i, total in enumerate(quote_totals, start=1) if total % 2 == 0][:_SAMPLE_ROWS]
    if len(lines) > _SAMPLE_ROWS and row_ends:
        lines = lines[: row_ends[-1]]
    return "\n".join(lines) + "\n"


def _score_separator(
    rows: list[list[str]], separator: str, unquoted_text: str, is_prose: bool
) -> float:
    """Score the `rows` that `separator` produces, from 0 (not a separator) to about 3."""
    tail = rows[len(rows) // 3 :]
    width_counts = Counter(len(row) for row in tail if len(row) > 1)
    if not width_counts or (len(rows[0]) == 1 and rows[0][0].lower() in TEXT_NAMES):
        return 0.0
    modal_width = width_counts.most_common(1)[0][0]
    modal_rows = [row for row in tail if len(row) == modal_width]
    consistency = len(modal_rows) / len(tail)
    columns = list(zip(*modal_rows[-20:], strict=True))
    fractions = [
        sum(classify_cell(cell) is not CellType.TEXT for cell in column) / len(column)
        for column in columns
    ]
    value_fraction, has_value_column = sum(fractions) / len(fractions), max(fractions) >= 0.8
    has_header = len(rows[0]) == modal_width and all(map(_is_name_like, rows[0]))
    if separator == WHITESPACE:
        # Down-weighted: spaces also occur consistently inside dates and next to other separators.
        has_names = any(map(_is_definite_header, rows[:30]))
        is_table = consistency > 0.5 and (value_fraction >= 0.3 or has_names)
        return 0.6 * (consistency + value_fraction + has_names) if is_table else 0.0
    if _is_definite_header(rows[0]) and (consistency > 0.9 or not is_prose):
        return 1 + consistency + value_fraction
    if not is_prose and consistency > 0.5 and any(map(_is_definite_header, rows[:30])):
        return 1 + consistency + value_fraction
    if separator == "," and _is_single_numeric_column(rows, modal_rows):
        return 0.0
    is_tabular = separator == "\t" or (has_header and has_value_column)
    if is_prose and (consistency < 0.95 or not is_tabular):
        return 0.0
    if not has_value_column and _is_punctuation(separator, unquoted_text):
        has_labels = any(2 * len(set(column)) <= len(column) for column in columns)
        if not (has_header and consistency > 0.95 and has_labels):
            return 0.0
    is_rare = consistency < 0.5 and width_counts.total() < 0.9 * len(tail)
    if is_rare or (consistency < 0.8 and not has_value_column and not has_header):
        return 0.0
    return consistency + value_fraction + 0.25 * has_header


def _is_punctuation(separator: str, unquoted_text: str) -> bool:
    """Return whether a space and no quote follow over 90% of the commas or semicolons."""
    n_spaced = unquoted_text.count(f"{separator} ") - unquoted_text.count(f'{separator} "')
    return separator in ",;" and n_spaced > 0.9 * unquoted_text.count(separator)


def _is_name_like(cell: str) -> bool:
    is_value = classify_cell(cell) is CellType.VALUE
    return not is_value and cell.count(" ") < 3 and not cell.endswith((".", "!"))


def _is_definite_header(row: list[str]) -> bool:
    """Return whether `row` has only names, one of them common, and contains no other separator."""
    return (
        len(row) > 1
        and all(_is_name_like(cell) and not re.search("[,;\t|]", cell) for cell in row)
        and any(map(is_common_column_name, row))
        and not row[0].startswith("#")
    )


def _is_single_numeric_column(rows: list[list[str]], modal_rows: list[list[str]]) -> bool:
    """Return whether the commas are decimal or thousands separators in one named column."""
    number_pattern = re.compile(r"-?\d+,\d+|-?\d{1,3}(,\d{3})+(\.\d+)?")
    return (
        len(rows[0]) == 1
        and all(classify_cell(row[0]) is CellType.VALUE for row in rows[1:3])
        and all(number_pattern.fullmatch(",".join(row)) for row in modal_rows)
    )
