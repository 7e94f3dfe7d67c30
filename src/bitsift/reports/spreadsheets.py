"""Writers of CSV and xlsx files that prevent formula injection through text cells."""

from contextlib import suppress
from pathlib import Path

import polars as pl
lazy from xlsxwriter import Workbook

from bitsift.data.errors import Argument, InputError
from bitsift.data.table import is_lossy_conversion
from bitsift.data.text_store import count_characters, iter_batches

_FORMULA_PATTERN = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_PATTERN = r"^\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*$"
#: A leading zero, or more digits than Excel's precision, indicates an identifier and not a number.
_EXCEL_NUMBER_PATTERN = r"^-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,6})?$"
_ISO_DATETIME_PATTERN = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:]{5,8})?$"

_MAX_XLSX_ROWS = 1_048_575
_MAX_XLSX_CELL_LENGTH = 32_767
_MAX_SHEET_NAME_LENGTH = 31
_WORKBOOK_OPTIONS = frozendict(
    strings_to_formulas=False,
    strings_to_urls=False,
    nan_inf_to_errors=True,
    remove_timezone=True,
    default_date_format="yyyy-mm-dd hh:mm:ss",
    constant_memory=True,
)


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write a UTF-8 CSV file, prefixing ``'`` to text that a spreadsheet would evaluate.

    Parameters
    ----------
    frame
        The table. Nested values are converted to text.
    path
        The file to write.
    """
    frame = _convert_to_scalar_columns(frame)
    header = pl.DataFrame({"name": frame.columns}).select(_escape_formulas(0))
    # Excel detects UTF-8 only from a byte-order mark, which ASCII content does not need.
    needs_bom = not (_is_ascii(header) and all(map(_is_ascii, iter_batches(frame))))
    with path.open("wb") as file:
        for index, batch in enumerate(iter_batches(frame)):
            escaped = batch.with_columns(map(_escape_formulas, _get_text_column_indices(batch)))
            escaped.columns = header.to_series().to_list()
            escaped.write_csv(file, include_header=index == 0, include_bom=index == 0 and needs_bom)


def write_xlsx(frame: pl.DataFrame, path: Path) -> None:
    """Write a workbook of one sheet, in which no text becomes a formula or a hyperlink.

    Parameters
    ----------
    frame
        The table. Text columns of only numbers or only ISO dates are converted to those types.
    path
        The file to write. Its stem is the name of the sheet.
    """
    frame = pl.DataFrame([_infer_cell_type(column) for column in _convert_to_scalar_columns(frame)])
    text_columns = map(frame.to_series, _get_text_column_indices(frame))
    if len(frame) > _MAX_XLSX_ROWS or any(
        (count_characters(column) > _MAX_XLSX_CELL_LENGTH).any() for column in text_columns
    ):
        raise InputError(
            t"{path.name}: the table exceeds a workbook's limit of {_MAX_XLSX_ROWS:,} rows or "
            t"{_MAX_XLSX_CELL_LENGTH:,} characters per cell. Omit {Argument('xlsx')} and use the "
            t"CSV file."
        )
    with Workbook(path, _WORKBOOK_OPTIONS) as workbook:
        sheet = workbook.add_worksheet(path.stem[:_MAX_SHEET_NAME_LENGTH])
        # By default, XlsxWriter writes a string in braces as an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
        for row_index, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(row_index, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), frame.width - 1)


def _is_ascii(frame: pl.DataFrame) -> bool:
    text_columns = map(frame.to_series, _get_text_column_indices(frame))
    return all((column.str.len_bytes() == column.str.len_chars()).all() for column in text_columns)


def _infer_cell_type(column: pl.Series) -> pl.Series:
    """Parse a text column of only numbers or only ISO dates, so that Excel sorts it by value."""
    if column.dtype != pl.String:
        return column
    values = column.replace("", None)
    if values.str.contains(_EXCEL_NUMBER_PATTERN).all():
        numbers = values.cast(pl.Float64)
        return column if is_lossy_conversion(column, numbers) else numbers
    if values.str.contains(_ISO_DATETIME_PATTERN).all():
        with suppress(pl.exceptions.PolarsError):
            return values.str.to_datetime()
    return column


def _get_text_column_indices(frame: pl.DataFrame) -> list[int]:
    return [index for index, dtype in enumerate(frame.dtypes) if dtype == pl.String]


def _escape_formulas(column_index: int) -> pl.Expr:
    text = pl.nth(column_index)
    is_safe = ~text.str.contains(_FORMULA_PATTERN) | text.str.contains(_NUMBER_PATTERN)
    return pl.when(is_safe).then(text).otherwise("'" + text)


def _convert_to_scalar_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert lists, categories and other types that a cell cannot store to text."""

    def convert_column(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.Categorical | pl.Enum):
            return column.cast(pl.String)
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
            return pl.Series(column.name, list(map(_format_cell, column.to_list())), pl.String)
        return column

    return pl.DataFrame([convert_column(column) for column in frame])


def _format_cell(cell: object) -> str | None:
    if isinstance(cell, list):
        return ", ".join(map(str, cell))
    return None if cell is None else str(cell)
