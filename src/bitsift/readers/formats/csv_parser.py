"""The fast path for CSV text whose quoting conforms to RFC 4180.

`polars.read_csv` parses the fields. It reports neither the field count nor the line number of a
row, and does not locate stray quotes, so a NumPy scan of the delimiters supplies those. Deriving
them with Polars string expressions instead took 1.3 times the CPU time on a 4 MB block of
numbers, and 4.5 to 5 times on quoted documents and on 2,000 columns.
"""

import numpy as np
import polars as pl

from bitsift.readers.core.cells import PADDING, strip_cells

_QUOTE, _LINE_FEED = b'"\n'
#: A lookup table of the first and last UTF-8 byte of each padding character.
_IS_PADDING = np.isin(np.arange(256), [char.encode()[i] for char in PADDING for i in (0, -1)])


class CsvBlock:
    r"""A block of complete lines, indexed by the offsets of its quotes, separators and row ends.

    Attributes
    ----------
    field_counts, line_counts
        The number of fields and of lines in each complete row.

    Examples
    --------
    >>> block = CsvBlock('a,"b,\nc"\nd\n"e\n', ",")
    >>> block.is_well_formed(), block.field_counts.tolist(), block.get_remainder()
    (True, [2, 1], '"e\n')
    """

    def __init__(self, text: str, separator: str) -> None:
        self._content, self._separator = text.encode(), separator
        self._bytes = np.frombuffer(self._content, np.uint8)
        self._quotes = self._find_offsets(_QUOTE)
        line_ends = self._find_offsets(_LINE_FEED)
        self._row_ends = self._filter_unquoted(line_ends)
        self._separators = self._filter_unquoted(self._find_offsets(ord(separator)))
        self.field_counts = (
            np.diff(np.searchsorted(self._separators, self._row_ends), prepend=0) + 1
        )
        self.line_counts = np.diff(np.searchsorted(line_ends, self._row_ends), prepend=-1)

    def is_well_formed(self) -> bool:
        """Return whether there is a complete row, and quotes enclose only entire fields."""
        outer = self._bytes[np.concatenate([self._quotes[::2] - 1, self._quotes[1::2] + 1])]
        is_boundary = (outer == ord(self._separator)) | (outer == _LINE_FEED) | (outer == _QUOTE)
        return bool(len(self._row_ends) and is_boundary.all())

    def get_remainder(self) -> str:
        """Return the text after the last complete row, which has an unclosed quote."""
        return self._content[self._row_ends[-1] + 1 :].decode()

    def to_frame(self) -> pl.DataFrame:
        """Parse the complete rows into string columns."""
        header = self._separator.join(f'"{i}"' for i in range(self.field_counts.max()))
        cells = pl.read_csv(
            b"".join([header.encode(), b"\n", memoryview(self._content)[: self._row_ends[-1] + 1]]),
            separator=self._separator,
            infer_schema=False,
            null_values="",
        )
        if padded_columns := [str(i) for i in self._find_padded_columns() if i < cells.width]:
            cells = cells.with_columns(strip_cells(pl.col(padded_columns)))
        # A row that consists of "" is an empty string, whereas a blank line is null.
        two_byte_rows = np.flatnonzero(np.diff(self._row_ends, prepend=-1) == 3)
        is_quoted = self._bytes[self._row_ends[two_byte_rows] - 1] == _QUOTE
        if is_quoted.any():
            cells = cells.with_columns(cells.to_series().scatter(two_byte_rows[is_quoted], ""))
        return cells

    def _find_offsets(self, byte: int) -> np.ndarray:
        is_present = byte in self._content
        return np.flatnonzero(self._bytes == byte) if is_present else np.empty(0, np.intp)

    def _filter_unquoted(self, offsets: np.ndarray) -> np.ndarray:
        if len(self._quotes) == 0:
            return offsets
        unquoted: np.ndarray = offsets[np.searchsorted(self._quotes, offsets) & 1 == 0]
        return unquoted

    def _find_padded_columns(self) -> np.ndarray:
        """Find the columns that may have padded cells. Stripping the others would copy them."""
        is_unquoted_padding = _IS_PADDING.copy()
        is_unquoted_padding[[_LINE_FEED, ord(self._separator)]] = False
        delimiters = self._separators, self._row_ends
        field_edges = [offsets + step for offsets in delimiters for step in (-1, 1)] + [[0]]
        quoted_edges = [self._quotes[::2] + 1, self._quotes[1::2] - 1]
        padding = np.concatenate(
            [
                np.compress(table.take(self._bytes.take(offsets, mode="clip")), offsets)
                for table, edges in (
                    (is_unquoted_padding, field_edges),
                    (_IS_PADDING, quoted_edges),
                )
                for offsets in edges
            ]
        )
        row_starts = np.append(0, self._row_ends)[np.searchsorted(self._row_ends, padding)]
        count_separators_before = self._separators.searchsorted
        return np.unique(count_separators_before(padding) - count_separators_before(row_starts))
