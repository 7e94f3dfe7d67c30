"""Saving writes the keys of format 2, whatever the fields are named in the code."""

import json
import zipfile
from pathlib import Path

import pytest

from bitsift import load, save
from tests.documents.corpora import make_tickets

FORMAT_1, FORMAT_2 = (
    Path(__file__).parents[1] / f"fixtures/format-{version}" for version in (1, 2)
)


def read_key_paths(path):
    def iter_key_paths(value, prefix):
        if isinstance(value, dict):
            for key, item in value.items():
                yield (*prefix, key)
                yield from iter_key_paths(item, (*prefix, key))
        elif isinstance(value, list):
            for item in value:
                yield from iter_key_paths(item, prefix)

    with zipfile.ZipFile(path) as archive:
        return set(iter_key_paths(json.loads(archive.read("model.json")), ()))


@pytest.mark.parametrize(
    "fixture",
    sorted([*FORMAT_1.glob("*.bitsift"), *FORMAT_2.glob("*.bitsift")]),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_saved_model_has_format_2_keys(fixture, tmp_path):
    """A kind without a format-2 fixture has kept its keys."""
    expected = FORMAT_2 / fixture.name if (FORMAT_2 / fixture.name).exists() else fixture
    save(load(fixture), tmp_path / "model.bitsift")
    assert read_key_paths(tmp_path / "model.bitsift") == read_key_paths(expected)


@pytest.mark.parametrize("name", ["findings.zip", "model.bitsift"])
def test_cluster_directory_has_format_2_keys(name, cli, tmp_path):
    (tmp_path / "documents.txt").write_text("\n".join(make_tickets(20)[0]))
    assert cli("cluster", "documents.txt", "--encoder=none", "--out=run").status == 0
    assert read_key_paths(tmp_path / "run" / name) == read_key_paths(FORMAT_2 / "clusters" / name)
