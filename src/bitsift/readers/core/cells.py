"""The cells of a file, before (`Grid`) and after (`RawTable`) header detection."""

import math
from dataclasses import dataclass, field

import polars as pl

from bitsift.data.text_store import gather_cells

#: The characters that are stripped from both ends of a cell.
PADDING = " \t\n\0\x1a\xa0\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Grid:
    """All rows of a text file or a worksheet, including titles, comments and footers.

    Attributes
    ----------
    cells
        Stripped strings; null for an empty cell.
    line_numbers
        The 1-based line on which each row starts.
    field_counts
        The number of fields in each row of a text file. None for a worksheet.
    separator
        The field separator of a text file. None for a worksheet.
    """

    cells: pl.DataFrame
    line_numbers: pl.Series
    field_counts: pl.Series | None = None
    separator: str | None = None

    def select_rows(self, rows: slice | pl.Series) -> Grid:
        """Select rows by a slice or a Boolean mask, without copying their text."""

        def select[T: (pl.Series, pl.DataFrame)](data: T) -> T:
            return data[rows] if isinstance(rows, slice) else data.filter(rows)

        field_counts = None if self.field_counts is None else select(self.field_counts)
        return Grid(select(self.cells), select(self.line_numbers), field_counts, self.separator)


@dataclass(frozen=True)
class RawTable:
    """The named columns of a file, before type inference.

    Attributes
    ----------
    frame
        Unparsed strings, or the types that the file format stores.
    source
        The file name, for messages.
    inference_notes
        One sentence for each inference made so far.
    line_numbers
        The 1-based line on which each row starts, if the format has lines.
    units
        The unit or format of each column, by column name.
    separator
        The field separator of a text file.
    """

    frame: pl.DataFrame
    source: str
    inference_notes: list[str] = field(default_factory=list)
    line_numbers: pl.Series | None = None
    units: dict[str, str] = field(default_factory=dict)
    separator: str | None = None

    def format_location(self, row_index: int) -> str:
        """Format the location of a row in the file: its line, or else its 1-based number."""
        if self.line_numbers is None:
            return f"row {row_index + 1:,}"
        return f"line {self.line_numbers[row_index]:,}"


def strip_cells(cells: pl.Expr) -> pl.Expr:
    """Strip `PADDING` from a string expression, and replace empty strings with null.

    Parameters
    ----------
    cells
        An expression of type String.

    Returns
    -------
    Expr
        The stripped strings, or null.
    """
    cells = cells.str.strip_chars(PADDING)
    return pl.when(cells != "").then(cells)


def sample_cells(column: pl.Series, size: int = 40) -> pl.Series:
    """Take a systematic sample of a column.

    Parameters
    ----------
    column
        The cells. Nulls are excluded.
    size
        The approximate sample size.

    Returns
    -------
    polars.Series
        Evenly spaced cells, in their original order.
    """
    non_null = column.drop_nulls()
    stride = len(non_null) // size + 1
    # A stride coprime to 2, 3, 5 and 7 avoids aliasing with a daily or weekly period.
    while stride > 1 and math.gcd(stride, 2 * 3 * 5 * 7) > 1:
        stride -= 1
    return gather_cells(non_null, range(0, len(non_null), stride))
