"""Input above a size limit is rejected within 2 GiB of address space."""

import gzip
import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's memory limit")

# Each thread reserves address space, so the thread counts are fixed too.
LIMIT_MEMORY = (
    "import os, resource; os.environ.update(POLARS_MAX_THREADS='2', OPENBLAS_NUM_THREADS='1');"
    "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))"
)


def write_oversized_file(file):
    file.truncate(3 * 2**30)


def write_compressed_long_line(file):
    file.write(gzip.compress(b"word " * 2**21) * 400)


def write_compressed_rows(file):
    file.write(gzip.compress(b"1,2,3,4\n" * 2**20) * 400)


def write_too_many_cells(file):
    file.write(b"1,2,3,4\n" * 2**20)
    file.truncate(2**30)


def write_one_wide_row(file):
    file.write(b"a,b\n" + b"1,2\n" * 50_000 + b"1," * 15_000 + b"\n")


def write_distinct_key_per_record(file):
    file.writelines(json.dumps({f"word{i}": 1}).encode() + b"\n" for i in range(100_000))


@pytest.mark.parametrize(
    "write_input",
    [
        write_oversized_file,
        write_compressed_long_line,
        write_compressed_rows,
        write_too_many_cells,
        write_one_wide_row,
        write_distinct_key_per_record,
    ],
)
def test_input_above_limit_is_rejected(start_process, tmp_path, write_input):
    with (tmp_path / "big.csv").open("wb") as file:
        write_input(file)
    process = start_process("inspect", "big.csv", setup=LIMIT_MEMORY)
    message = process.communicate(timeout=120)[1]
    assert (process.returncode, message.count("\n")) == (2, 1), message
    assert "limit" in message


def test_ordinary_input_with_empty_cache_fits_memory_limit(start_process, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "no cache yet"))
    process = start_process("inspect", "--example", setup=LIMIT_MEMORY)
    assert "336 rows" in process.communicate(timeout=120)[0]
