"""Removal of footers, blank rows, comments and repeated headers from the rows below a header."""

import re
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import and_

import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, quote_value
from bitsift.data.text_store import map_batches
from bitsift.readers.core.cell_patterns import CellType, classify_cell
from bitsift.readers.core.cells import Grid
from bitsift.readers.layout.row_profile import Row, is_comment

_MAX_FOOTER_ROWS = 50
_AGGREGATE_LABEL = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|summe|gesamt|totaal|totale|mean|average|avg|median"
    r"|min(?:imum)?|max(?:imum)?|std?\.? ?dev|sd|合计|合計):?",
    re.IGNORECASE,
)


@dataclass
class TableBody:
    """The rows below the header. The functions of this package filter them in place.

    Attributes
    ----------
    grid
        The remaining rows.
    source
        The file name, for messages.
    inference_notes
        Receives a sentence for each reported change.
    value_columns
        The indices of the numeric and date columns.
    """

    grid: Grid
    source: str
    inference_notes: list[str]
    value_columns: list[int]

    def drop_rows(
        self, mask: pl.Series, description: str | None = None, flag: str = "--keep-all"
    ) -> None:
        """Remove the rows in `mask`. With a `description`, add a note that names `flag`."""
        if not mask.any():
            return
        grid, first_index = self.grid, mask.arg_true()[0]
        if description:
            first_cell = next(filter(None, grid.cells.row(first_index)), "")
            self.inference_notes.append(
                f"Skipped {format_count(mask.sum(), 'row')} {description}, from "
                f"{quote_value(first_cell)} on line {grid.line_numbers[first_index]:,} ({flag})."
            )
        self.grid = grid.select_rows(~mask)


def find_blank_rows(cells: pl.DataFrame) -> pl.Series:
    """Return a mask of the rows whose cells are all null."""
    if any(column.null_count() == 0 for column in cells):
        return pl.repeat(False, cells.height, eager=True)
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()


def find_hash_prefixed_rows(cells: pl.DataFrame) -> pl.Series:
    """Return a mask of the rows whose first cell starts with ``#``."""
    return map_batches(lambda batch: batch.str.starts_with("#"), cells.to_series()).fill_null(False)


def drop_footer(body: TableBody, is_corpus: bool) -> None:
    """Remove trailing rows of aggregates and annotations."""
    cells, value_columns = body.grid.cells, body.value_columns
    non_blank = (~find_blank_rows(cells)).arg_true().tail(_MAX_FOOTER_ROWS + 1).to_list()
    # A candidate row joins the footer only if a definite footer row or a blank row precedes it.
    footer_start = candidate_start = cells.height
    for previous_index, index in reversed(list(pairwise(non_blank))):
        row = cells.row(index)
        label_column, label = next((j, cell) for j, cell in enumerate(row) if cell is not None)
        is_type_mismatch = label_column in value_columns and classify_cell(label) is CellType.TEXT
        has_values = any(classify_cell(row[j]) is CellType.VALUE for j in value_columns)
        is_aggregate = bool(value_columns and _AGGREGATE_LABEL.fullmatch(label)) and (
            is_type_mismatch
            or (not is_corpus and (cells.to_series(label_column) == label).sum() == 1)
        )
        # A short label can be data: "Max" is also a first name, and "SD" a US state.
        is_ambiguous = (
            is_aggregate
            and not is_type_mismatch
            and len(label) < 4
            and footer_start == cells.height
        )
        is_annotation = (
            not has_values
            and sum(map(bool, row)) == 1
            and (is_type_mismatch or bool(value_columns and not is_corpus))
        )
        is_multicolumn_mismatch = is_type_mismatch and cells.width > 1
        if is_ambiguous and label.lower() not in ("sum", "avg", "合计", "合計"):
            candidate_start = index
        elif is_aggregate or label == "```" or (is_annotation and is_multicolumn_mismatch):
            footer_start = candidate_start = index
        elif is_annotation or (is_multicolumn_mismatch and not is_corpus):
            candidate_start = index
        else:
            break
        if previous_index < index - 1:
            footer_start = candidate_start
    is_footer = (pl.int_range(cells.height, eager=True) >= footer_start) & ~find_blank_rows(cells)
    body.drop_rows(is_footer, "of totals or notes below the data", "--last-row")


def drop_blank_rows(body: TableBody, header: Row | None, is_corpus: bool) -> None:
    """Remove blank rows. Raise `InputError` if one precedes a second table."""
    is_blank = find_blank_rows(body.grid.cells)
    if not is_corpus:
        _check_single_table(body, header, (is_blank.shift(1) & ~is_blank).arg_true())
    if body.grid.cells.width == 1 and body.value_columns and not is_corpus:
        # In a single series a blank line is a missing value, so only trailing ones are removed.
        is_blank = is_blank.cast(pl.Int8).cum_min(reverse=True) == 1
    body.drop_rows(is_blank)


def drop_comments_and_repeated_headers(
    body: TableBody, header: Row | None, is_corpus: bool
) -> None:
    """Remove comment rows and copies of `header`."""
    if header is not None and sum(map(bool, header)) > 1:
        body.drop_rows(_find_repeated_headers(body, header), "that repeat the header")
    if body.value_columns:
        first_column, field_counts = body.grid.cells.to_series(), body.grid.field_counts
        has_hash = find_hash_prefixed_rows(body.grid.cells)
        if has_hash.any() and 0 in body.value_columns:
            # The pattern excludes spreadsheet errors, such as #DIV/0! and #NAME?.
            is_prose = first_column.str.contains(r"^#+(\s|[a-zA-Z]{3}[^/!?]*$|$)")
            body.drop_rows(has_hash & is_prose, "of comments")
        elif has_hash.any() and field_counts is not None and not is_corpus:
            body.drop_rows(has_hash & (field_counts == 1), "of comments")


def _find_repeated_headers(body: TableBody, header: Row) -> pl.Series:
    """Return a mask of the rows equal to `header`. Raise `InputError` for a permutation of it."""
    cells = body.grid.cells
    matches = [cells.to_series(j).eq_missing(name) for j, name in enumerate(header[:20]) if name]
    names = set(filter(None, header))
    for column_index in body.value_columns[:1]:
        text_names = [name for name in names if classify_cell(name) is CellType.TEXT]
        for index in cells.to_series(column_index).is_in(text_names).arg_true().head(1000):
            pairs = zip(cells.row(index), header, strict=True)
            if any(cell in names and cell != expected for cell, expected in pairs):
                raise _build_second_table_error(body, index, index)
    return reduce(and_, matches, pl.repeat(bool(matches), cells.height, eager=True))


def _build_second_table_error(body: TableBody, start_index: int, header_index: int) -> InputError:
    line_numbers = body.grid.line_numbers
    last_line, header_line = line_numbers[start_index] - 1, line_numbers[header_index]
    return InputError(
        t"{body.source} appears to contain a second table, with a header on line {header_line}. "
        t"Pass {Argument('last_row', last_line)} for the first, or "
        t"{Argument('header_row', header_line)} for the second."
    )


def _check_single_table(body: TableBody, header: Row | None, section_starts: pl.Series) -> None:
    """Raise `InputError` if a new header is within three rows of one of `section_starts`."""
    for start in section_starts.head(100) if len(body.value_columns) > 1 else ():
        for index, row in enumerate(body.grid.cells[start : start + 3].rows(), start):
            names = {row[j] for j in body.value_columns if classify_cell(row[j]) is CellType.TEXT}
            if len(names) == len(body.value_columns) and row != header and not is_comment(row):
                raise _build_second_table_error(body, start, index)
