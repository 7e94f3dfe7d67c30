"""Handling of the rows of a text file whose field count differs from the header's."""

from dataclasses import replace

import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, quote_value
from bitsift.readers.core.cell_patterns import (
    TIME_OF_DAY_PATTERN,
    CellType,
    classify_cell,
    is_date_like,
    is_number_like,
)
from bitsift.readers.core.cells import sample_cells
from bitsift.readers.core.options import WHITESPACE
from bitsift.readers.layout.body import TableBody, find_blank_rows


def align_ragged_rows(body: TableBody, names: list[str], header_width: int) -> list[str]:
    """Reconcile the rows with a header of `header_width` fields, and return the column names."""
    grid = body.grid
    assert grid.field_counts is not None
    modal_width: int = grid.field_counts.mode().sort()[0]
    if modal_width == header_width + 1 and (
        completed := _add_missing_name(body, names, header_width)
    ):
        names, header_width = completed, modal_width
    if grid.cells.width > header_width:
        _resolve_extra_fields(body, header_width)
    is_whitespace = grid.separator == WHITESPACE
    is_short = grid.field_counts < min(header_width, header_width if is_whitespace else modal_width)
    if is_short.any():
        line_number = grid.line_numbers.filter(is_short)[0]
        if is_whitespace and line_number != grid.line_numbers[-1] and not is_short.all():
            raise InputError(
                f"{body.source}, line {line_number:,}, has fewer fields than the header, and "
                "whitespace does not show which are missing. Write NA for missing values, or "
                "save the file as CSV."
            )
        body.inference_notes.append(
            f"Found {format_count(is_short.sum(), 'row')} with too few cells, the first on line "
            f"{line_number:,}; the last columns are missing there."
        )
        if is_short[-1] and is_short.sum() == 1:
            _discard_truncated_value(body, grid.field_counts[-1] - 1)
    return names


def _add_missing_name(body: TableBody, names: list[str], header_width: int) -> list[str] | None:
    """Name the column that the header omits, if it holds times of day or row names."""
    cells = body.grid.cells
    if cells.to_series(header_width).null_count() >= cells.height / 2:
        return None
    first_column, second_column = cells.to_series(0), cells.to_series(1)
    is_whitespace = body.grid.separator == WHITESPACE
    if is_whitespace and second_column.str.contains(f"^{TIME_OF_DAY_PATTERN}$").all():
        return [names[0], "time of day", *names[1:-1]]
    if first_column.equals(pl.int_range(1, cells.height + 1, eager=True).cast(pl.String)) or (
        0 not in body.value_columns
        and header_width in body.value_columns
        and first_column.is_unique().all()
    ):
        body.inference_notes.append(
            "The header is one name short; took the first column as row names."
        )
        return ["row", *names[:-1]]
    return None


def _discard_truncated_value(body: TableBody, column_index: int) -> None:
    """Set the last value of a column to null if it is shorter than each of the 50 before it."""
    cells = body.grid.cells
    column = cells.to_series(column_index)
    previous_lengths = column[:-1].tail(50).str.len_bytes()
    if (
        column_index in body.value_columns
        and column[-1]
        and len(previous_lengths) > 4
        and (previous_lengths > len(column[-1])).all()
    ):
        body.inference_notes.append(
            f"Took {quote_value(column[-1])} on the last line as cut short, and missing."
        )
        repaired = column[:-1].extend_constant(None, 1)
        body.grid = replace(body.grid, cells=cells.with_columns(repaired))


def _resolve_extra_fields(body: TableBody, header_width: int) -> None:
    """Merge the extra fields into a last column of text, or check that they are annotations."""
    grid = body.grid
    has_extra = ~find_blank_rows(grid.cells[:, header_width:])
    if not has_extra.any():
        return
    last_index = header_width - 1
    last_column = grid.cells.to_series(last_index)
    is_split_text = (
        last_index not in body.value_columns
        and _compute_mean_word_count(last_column.filter(has_extra)) >= 1
        and all(_compute_mean_word_count(column) < 2 for column in grid.cells[:, :last_index])
        and _compute_mean_word_count(last_column) > 2
    )
    if not is_split_text:
        _check_extra_fields(body, header_width, has_extra)
        return
    separator = f"{grid.separator} ".replace("  ", " ")
    text = pl.concat_str(grid.cells.columns[last_index:], separator=separator, ignore_nulls=True)
    cells = grid.cells.with_columns(text.replace("", None).alias(last_column.name))
    body.grid = replace(grid, cells=cells[:, :header_width])
    body.inference_notes.append(
        f"Kept the unquoted {grid.separator!r} inside the last column's text on "
        f"{format_count(has_extra.sum(), 'row')} (--separator)."
    )


def _check_extra_fields(body: TableBody, header_width: int, has_extra: pl.Series) -> None:
    """Raise `InputError` unless each extra field is an annotation: its row may be misaligned."""
    grid = body.grid
    assert grid.field_counts is not None
    # If no number has a decimal point, an unquoted decimal comma may have split every row alike.
    has_decimal_points = any(
        "." in cell
        for cell in grid.cells.row(0)
        if cell and is_number_like(cell) and not is_date_like(cell)
    )
    if grid.field_counts.n_unique() == 1 and (grid.separator != "," or has_decimal_points):
        return
    for index in has_extra.arg_true().head(1000):
        row = grid.cells.row(index)
        extra_field = row[header_width]
        is_aligned = all(
            classify_cell(row[j]) is not CellType.TEXT
            for j in body.value_columns
            if j < header_width
        )
        is_annotation = classify_cell(extra_field) is not CellType.VALUE and is_aligned
        if extra_field and not (is_annotation and header_width - 1 in body.value_columns):
            is_decimal = grid.separator == "," and extra_field.isdecimal()
            example = "such as a number with a decimal comma, " if is_decimal else ""
            raise InputError(
                t"{body.source}, line {grid.line_numbers[index]:,}, has "
                t"{grid.field_counts[index]} fields, but the header has {header_width}. Quote any "
                t"field that contains {grid.separator!r}, {example}"
                t"or pass {Argument('separator')} or {Argument('header_row')}."
            )


def _compute_mean_word_count(column: pl.Series) -> float:
    """Compute the mean number of words per cell in a sample of `column`."""
    word_counts = sample_cells(column).str.count_matches(r"\S+")
    return float(word_counts.sum()) / max(len(word_counts), 1)
