"""Cell-type statistics of the first rows of a file, which header detection is based on."""

import re

from bitsift.readers.core.cell_patterns import (
    CellType,
    classify_cell,
    is_common_column_name,
    is_date_like,
    is_unit_like,
)

type Row = tuple[str | None, ...]

COMMENT_PREFIX = re.compile(r"(?:#+|%|//|!)\s*")
#: Only this many leading columns are examined.
_MAX_COLUMNS = 60


def is_comment(row: Row) -> bool:
    """Return whether the first cell of `row` is text with a comment prefix."""
    first_cell = row[0] or ""
    has_prefix = COMMENT_PREFIX.match(first_cell) is not None
    return has_prefix and classify_cell(first_cell) is CellType.TEXT


class RowProfile:
    """The first rows of a file, with column types estimated from their last two thirds.

    Each method takes the index of a row.

    Attributes
    ----------
    rows
        The rows, truncated to `_MAX_COLUMNS` cells.
    non_blank
        The indices of the rows with at least one cell.
    data_sample
        The indices of up to 40 rows that are assumed to be data.
    populated_columns
        The indices of the columns that are non-empty in at least 20% of `data_sample`.
    value_columns
        The indices of the numeric and date columns. Empty if `is_all_text` is true.
    """

    def __init__(self, rows: list[Row], is_all_text: bool) -> None:
        self.rows = [row[:_MAX_COLUMNS] for row in rows]
        self._cell_types: dict[int, list[CellType]] = {}
        self.non_blank = [i for i, row in enumerate(self.rows) if any(row)]
        uncommented = [i for i in self.non_blank if not is_comment(self.rows[i])] or self.non_blank
        tail = uncommented[len(uncommented) // 3 or min(1, len(uncommented) - 1) :]
        # Exclude footers below a short table: rows with at most half the upper-quartile cell count.
        cell_counts = sorted(self.count_cells(i) for i in tail)
        tail = [i for i in tail if 2 * self.count_cells(i) > cell_counts[len(cell_counts) * 3 // 4]]
        self.data_sample = tail[:: len(tail) // 40 + 1]
        columns = list(zip(*map(self.get_cell_types, self.data_sample), strict=True))
        self.populated_columns = [
            j for j, types in enumerate(columns) if types.count(CellType.EMPTY) <= 0.8 * len(types)
        ]
        self.value_columns = [
            j
            for j, types in enumerate([] if is_all_text else columns)
            if types.count(CellType.VALUE) > types.count(CellType.TEXT)
            or (len(types) < 4 and CellType.VALUE in types)
        ]

    def get_cell_types(self, index: int) -> list[CellType]:
        """Return the type of each cell of the row. The result is cached."""
        if index not in self._cell_types:
            self._cell_types[index] = [classify_cell(cell) for cell in self.rows[index]]
        return self._cell_types[index]

    def count_cells(self, index: int) -> int:
        """Count the non-empty cells of the row."""
        return sum(map(bool, self.rows[index]))

    def count_type(self, index: int, cell_type: CellType) -> int:
        """Count the row's cells of `cell_type` within `value_columns`."""
        return sum(self.get_cell_types(index)[j] is cell_type for j in self.value_columns)

    def is_full_width(self, index: int) -> bool:
        """Return whether the row fills most populated columns, unlike a title."""
        row, width = self.rows[index], len(self.populated_columns)
        cell_count = sum(bool(row[j]) for j in self.populated_columns)
        has_unnamed_index = cell_count == 1 and width == 2 and not row[0]
        return 2 * cell_count > width or has_unnamed_index

    def is_data_row(self, index: int) -> bool:
        """Return whether a non-comment row has more values than text in `value_columns`."""
        has_values = self.count_type(index, CellType.VALUE) > self.count_type(index, CellType.TEXT)
        return has_values and not is_comment(self.rows[index])

    def is_unit_row(self, index: int) -> bool:
        """Return whether at least half of the row's cells are units or formats."""
        cells = [cell.lstrip("#") for cell in self.rows[index] if cell]
        return 2 * sum(map(is_unit_like, cells)) >= len(cells)

    def is_header_candidate(self, index: int) -> bool:
        """Return whether the row is full-width, with mostly text in `value_columns`."""
        text_count = self.count_type(index, CellType.TEXT)
        if not text_count and index == self.non_blank[0] and self.is_unit_row(index):
            # A column name such as "m" is also a missing-value token.
            text_count = self.count_type(index, CellType.MISSING)
        return (
            self.is_full_width(index)
            and text_count > 0
            and text_count >= self.count_type(index, CellType.VALUE)
        )

    def has_common_name(self, index: int) -> bool:
        """Return whether the row contains a frequent column name."""
        return any(is_common_column_name(cell) for cell in self.rows[index] if cell)

    def is_after_blank_row(self, index: int) -> bool:
        """Return whether the previous row is blank."""
        return index > 0 and not any(self.rows[index - 1])

    def is_undated_metadata(self, index: int) -> bool:
        """Return whether the row starts with text in a value column, and lacks the data's date."""
        row = self.rows[index]
        first_column = next(j for j, cell in enumerate(row) if cell)
        is_text = self.get_cell_types(index)[first_column] is CellType.TEXT
        if first_column not in self.value_columns or not is_text:
            return False
        if re.search(r"\d", row[first_column] or ""):
            return False  # The cell may be a malformed date.
        return not any(is_date_like(cell) for cell in row if cell) and any(
            2 * sum(is_date_like(self.rows[i][j] or "") for i in self.data_sample)
            > len(self.data_sample)
            for j in self.value_columns
        )

    def is_subheader(self, index: int) -> bool:
        """Return whether the row lacks the id and date of every other row, as in survey exports."""
        complete_columns = [
            j
            for j in self.value_columns
            if all(self.rows[i][j] for i in self.data_sample if i != index)
        ]
        has_key = len(complete_columns) > 1 and complete_columns[0] == 0
        is_empty = self.count_type(index, CellType.EMPTY) == len(self.value_columns)
        return has_key and len(self.data_sample) > 3 and is_empty

    def has_recurring_text(self, index: int) -> bool:
        """Return whether a text cell recurs lower in its column, as a category label does."""
        row = self.rows[index]
        later_rows = [other for other in self.rows[index + 1 :] if other != row]
        text_columns = [j for j in self.populated_columns if j not in self.value_columns and row[j]]
        return any(other[j] == row[j] for j in text_columns for other in later_rows)
