"""Extraction of the named columns from a grid, with a note for everything that is dropped."""

from collections import Counter
from dataclasses import replace
from itertools import takewhile

import polars as pl

from bitsift.data.columns.names import tokenize_name
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list, quote_value
from bitsift.readers.core.cell_patterns import (
    CellType,
    classify_cell,
    is_common_column_name,
    is_date_like,
    is_number_like,
)
from bitsift.readers.core.cells import Grid, RawTable, sample_cells
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.layout.body import (
    TableBody,
    drop_blank_rows,
    drop_comments_and_repeated_headers,
    drop_footer,
    find_blank_rows,
    find_hash_prefixed_rows,
)
from bitsift.readers.layout.header import Layout, build_column_names, detect_layout
from bitsift.readers.layout.ragged_rows import align_ragged_rows
from bitsift.readers.layout.row_profile import Row, is_comment

_HEAD_ROW_COUNT = 300
#: A column with such a name annotates single rows, so it is never forward-filled.
_ANNOTATION_NAMES = frozenset({"event", "note", "comment", "remark", "flag", "marker", "alarm"})


def extract_table(
    grid: Grid,
    source: str,
    options: ReaderOptions,
    inference_notes: list[str],
    *,
    is_corpus: bool = False,
) -> RawTable:
    """Locate the header and the data rows in a grid.

    Parameters
    ----------
    grid
        All rows of the file or worksheet.
    source
        The file name, for messages.
    options
        Overrides of the detected layout.
    inference_notes
        Receives a sentence for each inference.
    is_corpus
        Whether the rows are documents. If so, ambiguous rows and columns are kept.

    Returns
    -------
    RawTable
        The data rows, with unique column names.
    """
    if options.last_row is not None:
        grid = grid.select_rows(slice(int((grid.line_numbers <= options.last_row).sum())))
    if not is_corpus and not options.keep_all:
        grid = _drop_double_spacing(grid, inference_notes)
    head, layout = _resolve_layout(grid, source, options, is_corpus)
    header = None if layout.header_index is None else head[layout.header_index]
    inference_notes += _describe_layout(grid, head, layout, options)
    data_rows = grid.select_rows(slice(layout.data_start, None))
    body = TableBody(data_rows, source, inference_notes, layout.value_columns)
    _drop_non_data_rows(body, header, options, is_corpus)
    names, units = [""] * grid.cells.width, {}
    if layout.header_index is not None and header is not None:
        group_row = head[layout.header_index - 1] if layout.header_index else ()
        names = build_column_names(header, () if group_row and is_comment(group_row) else group_row)
        unit_rows = [row for row in head[layout.header_index + 1 : layout.data_start] if any(row)]
        if grid.field_counts is not None:
            names = align_ragged_rows(body, names, grid.field_counts[layout.header_index])
        if unit_rows:
            units = {name: unit for name, unit in zip(names, unit_rows[0], strict=False) if unit}
    frame = _assign_column_names(body, names, keep_annotations=is_corpus or options.keep_all)
    if not is_corpus and not options.keep_all:
        frame = _fill_merged_cells(frame, inference_notes)
    return RawTable(frame, source, inference_notes, body.grid.line_numbers, units, grid.separator)


def _drop_double_spacing(grid: Grid, inference_notes: list[str]) -> Grid:
    """Drop the even lines of a single column if all are blank: they are not missing values."""
    if grid.cells.width > 1 or grid.cells.height < 4:
        return grid
    is_even = grid.line_numbers % 2 == 0
    if not is_even.any() or not find_blank_rows(grid.cells).filter(is_even).all():
        return grid
    inference_notes.append("Skipped the blank line after each line (--keep-all).")
    return grid.select_rows(~is_even)


def _drop_non_data_rows(
    body: TableBody, header: Row | None, options: ReaderOptions, is_corpus: bool
) -> None:
    if options.last_row is None and not options.keep_all:
        drop_footer(body, is_corpus)
    drop_blank_rows(body, header, is_corpus)
    if not options.keep_all:
        drop_comments_and_repeated_headers(body, header, is_corpus)
    if body.grid.cells.is_empty():
        raise InputError(
            t"{body.source} has a header but no rows of data. Check that the export is complete; "
            t"if that line is data, pass {Argument('header_row', 0)}."
        )


def _resolve_layout(
    grid: Grid, source: str, options: ReaderOptions, is_corpus: bool
) -> tuple[list[Row], Layout]:
    """Return the first rows of `grid`, and their layout with the overrides applied."""
    if not any((column != "").any() for column in grid.cells):
        raise InputError(f"{source} is empty: all of its cells are blank.")
    header_index = data_start = None
    if options.header_row:
        header_index = _find_row_index(grid, options.header_row, "header_row", source)
    if options.first_row:
        data_start = _find_row_index(grid, options.first_row, "first_row", source)
    head = _get_head_rows(grid, max(header_index or 0, data_start or 0))
    layout = detect_layout(
        head,
        header_index,
        has_header=options.header_row != 0,
        is_all_text=is_corpus and grid.cells.width == 1,
    )
    if header_index is None and _is_header_plain_comment(grid, head, layout):
        layout = replace(layout, header_index=None)
    if data_start is not None:
        if layout.header_index is not None and layout.header_index >= data_start:
            layout = replace(layout, header_index=None)
        layout = replace(layout, data_start=data_start)
    elif layout.header_index is not None and grid.cells.width == 1 and not is_corpus:
        # Blank lines below the header of a single series are missing values.
        skipped_rows = head[layout.header_index + 1 : layout.data_start]
        if not any(row[0] for row in skipped_rows):
            layout = replace(layout, data_start=layout.header_index + 1)
    return head, layout


def _get_head_rows(grid: Grid, min_index: int) -> list[Row]:
    """Return enough rows for layout detection beyond the preamble and `min_index`."""
    is_blank = find_blank_rows(grid.cells)
    is_preamble = is_blank | find_hash_prefixed_rows(grid.cells)
    preamble_length = min(is_preamble.arg_min() or 0, 10_000) if not is_preamble.all() else 0
    first_non_blank = is_blank.arg_min() or 0
    row_count = _HEAD_ROW_COUNT if grid.cells.width < 500 else _HEAD_ROW_COUNT // 3
    return grid.cells.head(max(preamble_length, first_non_blank, min_index) + row_count).rows()


def _is_header_plain_comment(grid: Grid, head: list[Row], layout: Layout) -> bool:
    """Return whether the detected header is a comment with a setting or another field count."""
    if layout.header_index is None or grid.field_counts is None or layout.data_start >= len(head):
        return False
    is_mismatch = grid.field_counts[layout.header_index] != grid.field_counts[layout.data_start]
    row = head[layout.header_index]
    return (is_mismatch or "=" in row) and row[0] != "#" and is_comment(row)


def _find_row_index(grid: Grid, line_number: int, parameter: str, source: str) -> int:
    if line_number > grid.line_numbers[-1]:
        raise InputError(
            t"{Argument(parameter, line_number)} is out of range: {source} ends at line "
            t"{grid.line_numbers[-1]:,}."
        )
    return int((grid.line_numbers < line_number).sum())


def _describe_layout(
    grid: Grid, head: list[Row], layout: Layout, options: ReaderOptions
) -> list[str]:
    """Return the inference notes on the header and the rows around it."""
    notes = []
    top_index = layout.data_start if layout.header_index is None else layout.header_index
    preamble_length = sum(map(any, head[:top_index]))
    skipped = f"skipped {format_count(preamble_length, 'line')} of titles or comments above"
    if layout.header_index is None and options.header_row is None:
        notes.append(
            f"Found no header: the data starts on line {grid.line_numbers[layout.data_start]:,}"
            f"{', and ' + skipped if preamble_length else ''} (--header-row)."
        )
    elif preamble_length and options.header_row is None:
        notes.append(
            f"Took line {grid.line_numbers[top_index]:,} as the header, and {skipped} "
            "(--header-row)."
        )
    elif options.header_row is None and not layout.value_columns:
        names = list(filter(None, head[top_index]))
        if not any(map(is_common_column_name, names)):
            notes.append(f"Took {format_list(names, 3)} as the header (--header-row 0).")
    unit_rows = [row for row in head[top_index + 1 : layout.data_start] if any(row)]
    if unit_rows and options.first_row is None:
        units = format_list(filter(None, dict.fromkeys(unit_rows[0])), 3)
        notes.append(
            f"Skipped {format_count(len(unit_rows), 'row')} of units or formats below the header, "
            f"with {units} (--first-row)."
        )
    return notes


def _assign_column_names(
    body: TableBody, names: list[str], *, keep_annotations: bool
) -> pl.DataFrame:
    """Make the names unique, and drop unnamed columns that are empty or hold annotations."""
    columns: dict[str, pl.Series] = {}
    renamed = []
    name_counts = Counter(names)
    for number, (column, name) in enumerate(zip(body.grid.cells, names, strict=False), start=1):
        non_null_count = len(column) - column.null_count()
        if not name and non_null_count == 0:
            continue
        if not name and any(names) and not keep_annotations and _is_annotation_column(column):
            body.inference_notes.append(
                f"Left out column {number}, which has no name and holds "
                f"{format_count(non_null_count, 'note')} such as "
                f"{quote_value(column.drop_nulls()[0])} (--keep-all)."
            )
            continue
        unique_name, suffix = name or f"column {number}", 1
        while unique_name in columns or (unique_name != name and unique_name in name_counts):
            suffix += 1
            unique_name = f"{name or 'column'} {suffix}"
        if name and unique_name != name:
            renamed.append(unique_name)
        columns[unique_name] = column.alias(unique_name)
    if renamed:
        body.inference_notes.append(
            f"Numbered the columns whose names repeat: {format_list(renamed)}."
        )
    return pl.DataFrame(list(columns.values()))


def _is_annotation_column(column: pl.Series) -> bool:
    """Return whether most cells are null, and at least half of the others are text."""
    sample = sample_cells(column)
    text_count = sum(classify_cell(cell) is CellType.TEXT for cell in sample)
    return 2 * column.count() < len(column) and 2 * text_count >= len(sample)


def _fill_merged_cells(frame: pl.DataFrame, inference_notes: list[str]) -> pl.DataFrame:
    """Forward-fill up to three leading columns that have one label or date per group of rows."""
    merged = list(takewhile(_is_merged_column, frame[:, :3][:, : frame.width - 1]))
    if not merged or frame[:, len(merged) :].null_count().min_horizontal().item() > len(frame) / 5:
        return frame
    inference_notes.append(
        f"Filled the gaps in {format_list(column.name for column in merged)} with the value above, "
        "as for merged cells (--keep-all)."
    )
    return frame.with_columns(column.forward_fill() for column in merged)


def _is_merged_column(column: pl.Series) -> bool:
    """Return whether `column` starts with a label, and a null follows at least 80% of labels."""
    if column[0] is None or 2 * column.null_count() < len(column) or column.count() < 2:
        return False
    has_labels = not any(map(is_number_like, sample_cells(column))) or is_date_like(column[0])
    words = {word.removesuffix("s") for word in tokenize_name(column.name)}
    is_present = column.is_not_null()
    adjacent_count = (is_present & is_present.shift(1)).sum()
    return has_labels and not _ANNOTATION_NAMES & words and 5 * adjacent_count <= column.count()
