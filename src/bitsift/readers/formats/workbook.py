"""Excel and OpenDocument workbooks: sheet selection, and conversion of the cells to strings."""

import io
import logging
import re
import zipfile
from contextlib import suppress
from typing import Literal

import fastexcel
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list, quote_value
from bitsift.readers.core import limits
from bitsift.readers.core.cell_patterns import CellType, classify_cell
from bitsift.readers.core.cells import Grid, RawTable, sample_cells, strip_cells
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.core.source import Source, build_corruption_error
from bitsift.readers.layout.extraction import extract_table

# The parser logs a warning for each chart sheet that it skips.
logging.getLogger("calamine").setLevel(logging.ERROR)

#: A sheet is selected automatically if it has more than this many times the data of any other.
_DOMINANCE_RATIO = 5
#: An encrypted xlsx or xlsb workbook is a compound file with a stream of this name.
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")


def read_workbook(source: Source, options: ReaderOptions, *, is_corpus: bool) -> RawTable:
    """Read the sheet `options.sheet`, or else the dominant one."""
    content = source.read_bytes()
    notes = []
    try:
        if content.startswith(b"PK"):
            _check_workbook_size(content, source.name)
        workbook = fastexcel.read_excel(content)
        names = workbook.sheet_names
        if options.sheet is not None:
            name = _find_sheet(names, options.sheet, source.name)
        elif len(names) == 1:
            name = names[0]
        else:
            name = _select_dominant_sheet(workbook, source.name, is_corpus)
            notes.append(
                f"Read the sheet {quote_value(name)}, which holds the most data of "
                f"{format_count(len(names), 'sheet')} (--sheet)."
            )
        grid = _build_grid(_load_full_precision(workbook, name))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PanicException) as error:
        if _ENCRYPTED_STREAM_NAME in content:
            raise InputError(f"{source.name} has a password. Save a copy without one.") from None
        raise build_corruption_error(f"{source.name} is not a workbook, or", error) from None
    return extract_table(grid, source.name, options, notes, is_corpus=is_corpus)


def _check_workbook_size(content: bytes, source: str) -> None:
    """Apply the size limits to a zip-based workbook before it is parsed."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_byte_count(source, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as sheet:
                declared_range = re.findall(rb'ref="\w+:([A-Z]+)(\d+)"', sheet.read(2000))
                n_rows, n_columns = _compute_extent(declared_range)
                if n_rows * n_columns <= limits.MAX_SHEET_CELLS:
                    continue
                # The declared range includes cells that have a style but no value.
                n_rows = n_columns = 0
                while block := sheet.read(limits.MIB):
                    extent = _compute_extent(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', block))
                    n_rows, n_columns = max(n_rows, extent[0]), max(n_columns, extent[1])
                    limits.check_shape(source, n_rows, n_columns, limits.MAX_SHEET_CELLS)


def _compute_extent(references: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """Return the maximum row and column number of cell references such as ``(b"AB", b"12")``."""
    columns = (column for column, _ in references)
    letters = max(columns, key=lambda column: (len(column), column), default=b"")
    max_column = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return max((int(row) for _, row in references), default=0), max_column


def _find_sheet(names: list[str], requested: str | int, source: str) -> str:
    """Resolve a case-insensitive sheet name or a 1-based sheet number."""
    key = str(requested).strip().casefold()
    for name in names:
        if name.strip().casefold() == key:
            return name
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return names[int(key) - 1]
    raise InputError(
        t"{source} has no sheet {requested!r}. Set {Argument('sheet')} to one of "
        t"{format_list(names, 40)}."
    )


def _select_dominant_sheet(workbook: fastexcel.ExcelReader, source: str, is_corpus: bool) -> str:
    sizes = {}
    for name in workbook.sheet_names:
        sheet = _load_sheet(workbook, name, "string")
        if sheet.visible == "visible" and sheet.width:
            with suppress(InputError):
                table = extract_table(_build_grid(sheet.to_polars()), source, ReaderOptions(), [])
                sizes[name] = _estimate_data_size(table.frame, is_corpus)
    if not sizes:
        raise InputError(f"{source} is empty: none of its visible sheets contains a table.")
    max_size = max(sizes.values())
    candidates = [name for name, size in sizes.items() if size * _DOMINANCE_RATIO >= max_size]
    if len(candidates) > 1:
        candidates.sort(key=lambda name: -sizes[name])
        raise InputError(
            t"{source} has several sheets that could be the data: {format_list(candidates, 20)}. "
            t"Select one with {Argument('sheet')}."
        )
    return candidates[0]


def _estimate_data_size(frame: pl.DataFrame, is_corpus: bool) -> float:
    """Estimate the number of text characters of a corpus, or else of numeric and date cells."""
    size = 0.0
    for column in frame:
        non_null, sample = column.drop_nulls(), sample_cells(column)
        value_count = sum(classify_cell(cell) is CellType.VALUE for cell in sample)
        value_fraction = value_count / max(len(sample), 1)
        if is_corpus:
            size += (1 - value_fraction) * float(non_null.str.len_chars().sum())
        else:
            size += (value_fraction + 0.01) * len(non_null)
    return size


def _load_sheet(
    workbook: fastexcel.ExcelReader, name: str, dtype: Literal["string", "float"]
) -> fastexcel.ExcelSheet:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _load_full_precision(workbook: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Load a sheet as strings. That rounds to nine decimals, so floats are loaded separately."""
    strings = _load_sheet(workbook, name, "string").to_polars()
    if not any(column.str.contains(r"^-?(\d+\.\d+|0)$").any() for column in strings):
        return strings
    columns = []
    for text, numbers in zip(
        strings, _load_sheet(workbook, name, "float").to_polars(), strict=True
    ):
        is_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        columns.append(numbers.cast(pl.String).zip_with(is_rounded, text).alias(text.name))
    return pl.DataFrame(columns)


def _build_grid(cells: pl.DataFrame) -> Grid:
    # A time of day is stored as a datetime on the workbook's epoch date.
    cells = cells.select(strip_cells(pl.all().str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")))
    return Grid(cells, pl.int_range(1, cells.height + 1, eager=True))
