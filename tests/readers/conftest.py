import pytest
from xlsxwriter import Workbook

from bitsift import read_table


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a file, without newline translation."""

    def write_content(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_content(write_file):
    """Return a function that writes text or bytes to a file and reads it as a table."""
    return lambda content, name="data.csv", **options: read_table(
        write_file(content, name), **options
    )


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes a workbook with the given rows on each named sheet."""

    def write_sheets(**sheets):
        path = tmp_path / "book.xlsx"
        with Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for row_index, row in enumerate(rows):
                    sheet.write_row(row_index, 0, row)
        return path

    return write_sheets
