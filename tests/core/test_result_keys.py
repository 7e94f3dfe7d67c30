"""The keys of result.json are public, so renaming a field of a result must not change them."""

from pathlib import Path

import pytest

from bitsift.cli.app import COMMANDS

#: One file per command, with the sorted key paths of its example under schema version 1.
EXPECTED_KEYS = Path(__file__).parents[1] / "fixtures/result-keys"


def iter_key_paths(value, prefix=""):
    """Yield the path of every key, such as ``clusters[].size``."""
    if isinstance(value, dict):
        for key, item in value.items():
            path = f"{prefix}.{key}" if prefix else key
            yield path
            if path != "null_reasons":  # Its keys depend on which values are null.
                yield from iter_key_paths(item, path)
    elif isinstance(value, list):
        for item in value:
            yield from iter_key_paths(item, f"{prefix}[]")


@pytest.mark.parametrize("command", [command for command in COMMANDS if command != "rename"])
def test_example_result_has_schema_1_keys(cli, command):
    result = cli(command, "--example", "--json").json
    expected = (EXPECTED_KEYS / f"{command}.txt").read_text().splitlines()
    assert sorted(set(iter_key_paths(result))) == expected
