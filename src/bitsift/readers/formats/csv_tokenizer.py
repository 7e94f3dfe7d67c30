"""Tokenization of delimited text into rows of fields.

A quote opens a quoted field only if its closing quote ends that field. Other quotes are literal
text, so a stray one never consumes later rows.

Well-formed blocks go to `csv_parser`. The others are split with Polars string expressions, because
`csv.reader` cannot keep a stray quote and honour a valid one in the same row: it reads
``"big" one,"a,b"`` either without the first pair of quotes or as three fields. It also has no mode
for mixed runs of spaces and tabs, and took four times the CPU time on unquoted text.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from bitsift.data.text_store import Collector
from bitsift.readers.core import limits
from bitsift.readers.core.cell_patterns import CellType, classify_cell
from bitsift.readers.core.cells import Grid, strip_cells
from bitsift.readers.core.options import NO_SEPARATOR, WHITESPACE
from bitsift.readers.formats.csv_parser import CsvBlock

_UNCLOSED_FIELD = r'"(?:[^"]|"")*'


def tokenize_blocks(
    blocks: Iterable[str],
    separator: str,
    source: str,
    *,
    allow_quoting: bool = True,
    collect: Collector = list,
) -> Grid:
    r"""Split delimited text into a grid.

    Parameters
    ----------
    blocks
        Consecutive blocks of complete lines.
    separator
        One character, `WHITESPACE` or `NO_SEPARATOR`.
    source
        The file name, for messages.
    allow_quoting
        False treats every quote as literal text.
    collect
        Stores the frames of the blocks, in memory or in a temporary file.

    Returns
    -------
    Grid

    Examples
    --------
    >>> tokenize_blocks(['a,"b,\nc"\n5" pipe\n'], ",", "").cells.rows()
    [('a', 'b,\nc'), ('5" pipe', None)]
    """
    field_counts, line_counts = [], []

    def iter_frames() -> Iterator[pl.DataFrame]:
        n_rows = n_columns = n_cells = 0
        for rows in _iter_tokenized_blocks(blocks, separator, source, allow_quoting):
            n_rows += len(rows.field_counts)
            n_columns = max(n_columns, int(rows.field_counts.max()))
            n_cells += int(rows.field_counts.sum())
            limit = limits.MAX_SHEET_CELLS if n_rows * n_columns > 4 * n_cells else None
            limits.check_shape(source, n_rows, n_columns, limit)
            field_counts.append(rows.field_counts)
            line_counts.append(rows.line_counts)
            yield rows.to_frame()

    frame = pl.concat(collect(iter_frames()), how="diagonal", rechunk=False)
    lines_per_row = np.concatenate(line_counts)
    line_numbers = pl.Series(np.cumsum(lines_per_row) - lines_per_row + 1)
    return Grid(frame, line_numbers, pl.Series(np.concatenate(field_counts)), separator)


class _RaggedRows(NamedTuple):
    """All fields in row-major order, with the field count and the line count of each row."""

    fields: pl.Series
    field_counts: np.ndarray
    line_counts: np.ndarray

    def to_frame(self) -> pl.DataFrame:
        """Arrange the fields in columns, padding short rows with null."""
        row_starts = np.cumsum(self.field_counts) - self.field_counts
        fields = self.fields.extend_constant(None, 1).rechunk()
        columns = {
            str(j): fields.gather(np.where(self.field_counts > j, row_starts + j, len(fields) - 1))
            for j in range(self.field_counts.max())
        }
        return pl.DataFrame(columns)


def _iter_tokenized_blocks(
    blocks: Iterable[str], separator: str, source: str, allow_quoting: bool
) -> Iterator[_RaggedRows | CsvBlock]:
    remainder = ""
    rows: _RaggedRows | CsvBlock
    is_single_byte = separator not in (NO_SEPARATOR, WHITESPACE) and separator.isascii()
    for block in blocks:
        text, remainder = remainder + block, ""
        if (
            allow_quoting
            and is_single_byte
            and (csv_block := CsvBlock(text, separator)).is_well_formed()
        ):
            rows, remainder = csv_block, csv_block.get_remainder()
        elif allow_quoting and '"' in text and separator != WHITESPACE:
            rows, remainder = _tokenize_quoted(text, separator, is_final=False)
        else:
            rows = _tokenize_unquoted(text, separator)
        if separator == "\t" and (rows.line_counts > 1).any():
            unquoted_rows = _tokenize_unquoted(text, separator)
            if _is_spurious_quoting(rows, unquoted_rows):
                rows, remainder = unquoted_rows, ""
        limits.check_byte_count(
            f"A quoted field of {source}", len(remainder), limits.MAX_LINE_BYTES
        )
        if len(rows.field_counts):
            yield rows
    if remainder:
        yield _tokenize_quoted(remainder, separator, is_final=True)[0]


def _is_spurious_quoting(quoted: _RaggedRows | CsvBlock, unquoted: _RaggedRows) -> bool:
    """Return whether the lines of multiline rows are rows of plain TSV, which has no quoting.

    Over 80% of them must have the table's width. So can the lines of a quoted field that contains
    tabs, so if all quotes conform to RFC 4180, the lines must also continue one of the columns.
    """
    line_counts, median_width = quoted.line_counts, np.median(quoted.field_counts)
    line_indices = np.flatnonzero(np.repeat(line_counts > 1, line_counts))
    if median_width <= 1 or np.mean(unquoted.field_counts[line_indices] == median_width) <= 0.8:
        return False
    if not isinstance(quoted, CsvBlock):
        return True
    return any(
        _is_column_continued(row_cells, line_cells, line_indices, line_counts)
        for row_cells, line_cells in zip(quoted.to_frame(), unquoted.to_frame(), strict=False)
    )


def _is_column_continued(
    row_cells: pl.Series, line_cells: pl.Series, line_indices: np.ndarray, line_counts: np.ndarray
) -> bool:
    """Return whether the lines at `line_indices` contain a column's row numbers, values or labels.

    `row_cells` is the column with quoting, in rows of `line_counts` lines, and `line_cells` is the
    column with one row per line.
    """
    cells = line_cells.gather(line_indices)
    if _has_consecutive_integers(row_cells):
        is_integer = not cells.cast(pl.Int64, strict=False).has_nulls()
        return is_integer and _has_consecutive_integers(line_cells)
    labels = set(row_cells.filter(line_counts == 1))
    return all(
        cell and '"' not in cell and (cell in labels or classify_cell(cell) is CellType.VALUE)
        for cell in cells
    )


def _has_consecutive_integers(cells: pl.Series) -> bool:
    """Return whether there are integer cells, and each exceeds the previous one by 1."""
    integers = cells.cast(pl.Int64, strict=False).drop_nulls()
    return len(integers) > 0 and bool((integers.diff() == 1).all())


def _tokenize_unquoted(text: str, separator: str) -> _RaggedRows:
    """Split `text` into one row per line. Only whitespace-separated fields may be quoted."""
    lines = pl.Series([text[:-1]]).str.split("\n")[0]
    ones = np.ones(len(lines), np.int64)
    if separator == NO_SEPARATOR:
        return _RaggedRows(_evaluate_expression(strip_cells(pl.first()), lines), ones, ones)
    if separator == WHITESPACE:
        lines = lines.str.replace(r"^[ \t]*([#%])[ \t]+", "#")
        # An asterisk is also a missing-value token, so it starts a comment only before a word.
        lines = lines.str.replace(r"^\*+[ \t]*([\p{L}<])", "#${1}")
        rows = lines.str.extract_all(r'"[^"]*"|[^ \t]+|^[ \t]*$')
        fields = rows.explode().str.strip_chars('"')
    else:
        rows = lines.str.split(separator)
        fields = rows.explode()
    fields = _evaluate_expression(strip_cells(pl.first()), fields)
    return _RaggedRows(fields, rows.list.len().to_numpy().astype(np.int64), ones)


def _tokenize_quoted(text: str, separator: str, *, is_final: bool) -> tuple[_RaggedRows, str]:
    """Split `text`, returning as the remainder a last row whose quote may close later."""
    terminators = rf"\n\x{{{ord(separator):x}}}" if separator else r"\n"
    quoted_field = rf' *{_UNCLOSED_FIELD}" *[{terminators}]'
    incomplete_field = "" if is_final else rf"| *{_UNCLOSED_FIELD}\z"
    # Each token is a field with its terminating separator or line feed.
    token_pattern = rf"{quoted_field}{incomplete_field}|[^{terminators}]*[{terminators}]"
    tokens = pl.Series([text]).str.extract_all(token_pattern)[0]
    row_ends = np.flatnonzero(tokens.str.ends_with("\n").to_numpy()) + 1
    remainder = ""
    if not is_final and re.match(' *"', tokens[-1]) and tokens[-1].count('"') % 2:
        row_ends = row_ends[:-1]
        n_complete = int(row_ends[-1]) if len(row_ends) else 0
        tokens, remainder = tokens[:n_complete], "".join(tokens[n_complete:])
    line_totals = np.cumsum(tokens.str.count_matches("\n", literal=True).to_numpy(), dtype=np.int64)
    field_counts = np.diff(row_ends, prepend=0)
    line_counts = np.diff(line_totals[row_ends - 1], prepend=0)
    fields = _unquote_tokens(tokens, separator, quoted_field)
    # A row that consists of "" is an empty string, whereas a blank line is null.
    single_fields = row_ends[field_counts == 1] - 1
    fields.scatter(single_fields[(tokens.gather(single_fields) == '""\n').to_numpy()], "")
    return _RaggedRows(fields, field_counts, line_counts), remainder


def _unquote_tokens(tokens: pl.Series, separator: str, quoted_field: str) -> pl.Series:
    """Strip each token's terminator and padding, and unquote those that match `quoted_field`."""
    token = pl.first()
    raw_field = (
        pl.when(token.str.ends_with("\n"))
        .then(token.str.strip_suffix("\n"))
        .otherwise(token.str.strip_suffix(separator))
    )
    content = raw_field.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    field = (
        pl.when(token.str.contains(rf"\A{quoted_field}\z"))
        .then(content.str.replace_all('""', '"', literal=True))
        .otherwise(raw_field)
    )
    return _evaluate_expression(strip_cells(pl.first()), _evaluate_expression(field, tokens))


def _evaluate_expression(expression: pl.Expr, series: pl.Series) -> pl.Series:
    return series.to_frame().lazy().select(expression).collect().to_series().rechunk()
