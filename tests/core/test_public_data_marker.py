"""Selection of the tests that need the public data, checked on a two-test suite."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = """
import pytest

@pytest.fixture
def corpus(public_data):
    return public_data

def test_with_data(corpus):
    assert corpus.is_dir()

def test_without_data():
    pass
"""
NOTICE = "public_data: 1 deselected, because BITSIFT_DATA is not set"


@pytest.mark.parametrize(
    ("data_directory", "options", "status", "summary", "has_notice"),
    [
        ("", [], 0, "1 passed, 1 deselected", True),
        ("", ["-n", "1"], 0, "1 passed", True),
        ("", ["-m", "public_data"], 1, "1 deselected, 1 error", False),
        ("", ["-m", "not public_data"], 0, "1 passed, 1 deselected", False),
        ("absent", [], 1, "1 passed, 1 error", False),
        (".", [], 0, "2 passed", False),
    ],
    ids=["unset", "unset with xdist", "selected", "excluded", "wrong path", "set"],
)
def test_selection_depends_on_data_and_marker_expression(
    tmp_path, data_directory, options, status, summary, has_notice
):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_suite.py").write_text(SUITE)
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--strict-markers", *options],
        cwd=tmp_path,
        env=os.environ | {"BITSIFT_DATA": data_directory},
        capture_output=True,
        text=True,
    )
    assert process.returncode == status, process.stdout
    assert summary in process.stdout
    assert (NOTICE in process.stdout) == has_notice
