"""Compression, workbooks, JSON, Parquet, NetCDF, and the limits on size."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest

from bitsift import InputError, read_table
from bitsift.readers.core import limits

TABLE = b"a,b\n1,2.5\n3,4.5\n"
ROWS = [(1, 2.5), (3, 4.5)]


def build_zip(content, names=("data.csv",)):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("compress", "name"),
    [
        (gzip.compress, "a.CSV.GZ"),
        (gzip.compress, "a.csv"),
        (bz2.compress, "a.csv.bz2"),
        (lzma.compress, "a.xz"),
        (build_zip, "a.zip"),
        (bytes, "plain.csv.gz"),
        (bytes, "really text.xls"),
        (bytes, "[1] *.dat"),
    ],
)
def test_format_is_detected_from_content(read_content, compress, name):
    assert read_content(compress(TABLE), name).frame.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "is empty"),
        (gzip.compress(b""), "a.csv.gz", "is empty"),
        (gzip.compress(TABLE)[:-9], "a.csv.gz", "truncated"),
        (bytes(range(256)) * 4, "a.csv", "binary"),
        (b"%PDF-1.4\n1 0 obj\n", "a.csv", "application/pdf"),
        (b"<table><tr><td>1</td></tr></table>", "a.xls", "HTML"),
        (b"PAR1" + bytes(20), "a.parquet", "corrupt"),
        (build_zip(TABLE)[:30], "a.xlsx", "corrupt"),
        (build_zip(TABLE), "a.xlsx", "workbook"),
        (build_zip(TABLE, "xy"), "a.zip", "2 files"),
        (b'{"a": 1}\n{"a": 2\n{"a": 3}\n', "a.jsonl", "line 2, is not valid JSON"),
        (b'{"a":' + b"[" * 50_000 + b"]" * 50_000 + b"}\n", "a.jsonl", "nests deeper"),
        (b"[]", "a.json", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_includes_name_and_cause(read_content, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_content(content, name)


def test_invalid_path_or_option_raises(tmp_path, write_file):
    for path, message in [
        (tmp_path / "no.csv", "does not exist"),
        (tmp_path, "directory"),
        (3, "name"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path)
    for option, value in [
        ("separator", "ab"),
        ("header_row", -1),
        ("header_row", 9),
        ("decimal", ";"),
    ]:
        with pytest.raises(InputError, match=option):
            read_table(write_file(TABLE), **{option: value})
    with pytest.raises(InputError, match="'sep'"):
        read_table(write_file(TABLE), sep=";")


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 1000, TABLE * 100),
        ("MAX_BYTES", 1000, bz2.compress(TABLE * 100)),
        ("MAX_LINE_BYTES", 1000, b"a" * 2000),
        ("MAX_LINE_BYTES", 1000, gzip.compress(b"1\n" * 100_000)),
        ("MAX_COLUMNS", 1, TABLE),
        ("MAX_CELLS", 5, TABLE),
    ],
    ids=["file", "decompressed", "line", "ratio", "columns", "cells"],
)
def test_input_over_limit_raises(read_content, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('{"a": 1, "b": 2.5}\n\n{"b": 4.5, "a": 3}', "a.jsonl"),
        ('{"a": 1, "b": "2,5"}\n{"a": "3", "b": "4,5"}\n', "a.txt"),
        ('// export\n{"a": 1, "b": 2.5},\n{"a": 3, "b": 4.5}\n', "a.jsonl"),
        ('[{"a": 1, "b": 2.5},\n{"a": 3, "b": 4.5}]', "a.jsonl"),
        ('{"n": 2, "items": [{"a": 1, "b": 2.5}, {"a": 3, "b": 4.5}]}', "a.json"),
        ('{"a": [1, 3], "b": [2.5, 4.5]}', "a.json"),
        ('{"a": {"0": 1, "1": 3}, "b": {"0": 2.5, "1": 4.5}}', "a.json"),
        ('{"a": 1, "x": {"b": 2.5}}\n{"a": 3, "x": {"b": 4.5}}\n', "a.jsonl"),
    ],
)
def test_common_json_layouts_are_read(read_content, content, name):
    assert read_content(content, name).frame.rows() == ROWS


def test_parquet_types_are_cast_to_numbers_datetimes_and_strings(tmp_path):
    frame = pl.DataFrame(
        {
            "day": [date(2024, 1, 1), date(2024, 1, 2)],
            "clock": [time(6), time(7)],
            "v": pl.Series([0.1, float("nan")], dtype=pl.Float32),
            "tags": [["a", "b"], []],
        }
    )
    frame.write_parquet(tmp_path / "t.parquet")
    rows = read_table(tmp_path / "t.parquet").frame.rows()
    assert rows == [(datetime(2024, 1, 1, 6), 0.1, "a, b"), (datetime(2024, 1, 2, 7), None, None)]


SHEET = [["x", "y"], *([i, i / 4] for i in range(20))]


def test_sheet_preserves_precision_dates_and_ids(write_workbook):
    rows = [
        ("007", datetime(2024, 1, 13), time(17), 1.234, 1.5e-12),
        ("008", datetime(2024, 1, 13), time(0), 987, 1 / 3),
    ]
    header = [None, "id", "date", "time", "a", "b"]
    table = read_table(
        write_workbook(data=[[], ["Title"], header, *([None, *row] for row in rows)])
    )
    assert table.frame.rows() == [
        ("007", datetime(2024, 1, 13, 17), 1.234, 1.5e-12),
        ("008", datetime(2024, 1, 13), 987, 1 / 3),
    ]
    assert "line 3 as the header" in table.guesses[0]


def test_dominant_sheet_is_selected(write_workbook):
    table = read_table(write_workbook(notes=[["About"], ["Made by hand"]], empty=[], data=SHEET))
    assert table.frame.height == 20
    assert "'data'" in table.guesses[0]


def test_similar_sized_sheets_require_sheet(write_workbook):
    path = write_workbook(notes=[["About"]], north=SHEET, south=SHEET[:15])
    with pytest.raises(InputError, match=r"data: 'north' and 'south'. .*`sheet`"):
        read_table(path)
    assert [read_table(path, sheet=sheet).frame.height for sheet in (" South", 2)] == [14, 20]
    with pytest.raises(InputError, match="no sheet 'west'"):
        read_table(path, sheet="west")


def test_sparse_sheet_over_cell_limit_raises(write_workbook):
    with pytest.raises(InputError, match="limit"):
        read_table(write_workbook(data=[*SHEET, *[[]] * 50_000, [None] * 16_000 + [1]]))


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_netcdf_series_exclude_quality_flags(tmp_path, file_format):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(tmp_path / "t.nc", "w", format=file_format) as file:
        file.createDimension("time", 3)
        for name, values in {
            "temp": [1.5, -77, 2],
            "qc_temp": [0, 1, 0],
            "time": [0, 1, 2],
        }.items():
            file.createVariable(name, "f4", ("time",), fill_value=-77)[:] = np.array(values)
        file["time"].units = "hours since 2024-01-13"
    table = read_table(tmp_path / "t.nc")
    times = [datetime(2024, 1, 13, hour) for hour in range(3)]
    assert table.frame.to_dict(as_series=False) == {"time": times, "temp": [1.5, None, 2]}
    assert "qc_temp" in table.guesses[0]
    assert read_table(tmp_path / "t.nc", keep_all=True).frame["qc_temp"].to_list() == [0, 1, 0]


def build_encrypted_workbook():
    """Build the smallest compound file with the stream that marks an encrypted xlsx workbook."""
    free, end_of_chain, fat_sector = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD

    def pack_entry(name, entry_type, child):
        encoded = (name + "\0").encode("utf-16-le")
        fields = encoded, len(encoded), entry_type, 1, free, free, child, end_of_chain, 0
        return struct.pack("<64sHBB3I36xIQ", *fields)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10I", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end_of_chain, 0, end_of_chain, 0, 0
    )
    allocation_table = struct.pack("<2I", fat_sector, end_of_chain)
    directory = pack_entry("Root Entry", 5, 1) + pack_entry("EncryptedPackage", 2, free)
    sectors = header.ljust(512, b"\xff"), allocation_table.ljust(512, b"\xff"), directory
    return b"".join(sectors).ljust(1536, b"\0")


def test_encrypted_workbook_error_mentions_password(read_content):
    with pytest.raises(InputError, match=r"secret\.xlsx has a password"):
        read_content(build_encrypted_workbook(), "secret.xlsx")
