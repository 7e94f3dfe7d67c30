"""Existing results are preserved when a later run fails or is interrupted."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

EXAMPLE_COMMAND = ("inspect", "--example")
OVERWRITE_COMMAND = (*EXAMPLE_COMMAND, "--keep", "-999", "--out", "out", "--overwrite")
requires_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="uses Linux's limits and devices"
)


@pytest.fixture
def initial_snapshot(cli, take_snapshot, tmp_path):
    """A snapshot of an output directory to which the user has added one file."""
    assert cli(*EXAMPLE_COMMAND, "--out", "out").status == 0
    (tmp_path / "out/notes.txt").write_text("my notes")
    return take_snapshot()


def check_single_line_error(text):
    assert text.startswith("bitsift: "), text
    assert text.count("\n") == 1, text
    return text


def test_default_output_directory_is_unique_per_run(cli, tmp_path):
    for _ in range(2):
        assert cli(*EXAMPLE_COMMAND).status == 0
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["bitsift-inspect", "bitsift-inspect-2"]


def test_json_without_out_writes_no_files(cli, take_snapshot):
    assert cli(*EXAMPLE_COMMAND, "--json").json["schema_version"] == 1
    assert take_snapshot() == {}


@pytest.mark.parametrize(
    ("out", "message"),
    [("out", "--overwrite"), ("out/notes.txt", "is a file"), ("out/notes.txt/child", "notes.txt")],
)
def test_occupied_output_path_is_rejected(cli, take_snapshot, initial_snapshot, out, message):
    result = cli(*EXAMPLE_COMMAND, "--out", out)
    assert result.status == 2
    assert message in check_single_line_error(result.err)
    assert take_snapshot() == initial_snapshot


def test_overwrite_replaces_results_and_keeps_other_files(
    cli, take_snapshot, initial_snapshot, tmp_path
):
    assert cli(*OVERWRITE_COMMAND).status == 0
    assert take_snapshot().keys() == initial_snapshot.keys()
    assert json.loads((tmp_path / "out/result.json").read_text())["settings"]["keep"] == ["-999"]
    assert (tmp_path / "out/notes.txt").read_text() == "my notes"


def test_invalid_input_preserves_existing_results(cli, take_snapshot, initial_snapshot):
    assert cli("inspect", "absent.csv", "--out", "out", "--overwrite").status == 2
    assert take_snapshot() == initial_snapshot


@pytest.mark.parametrize("move_count", [0, 1, 5, 9])
def test_interrupt_during_file_replacement_rolls_back(
    cli, take_snapshot, initial_snapshot, monkeypatch, move_count
):
    rename, calls = Path.rename, []

    def rename_then_interrupt(path, target):
        calls.append(rename(path, target))
        if len(calls) == move_count + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename_then_interrupt)
    assert cli(*OVERWRITE_COMMAND).status == 130
    assert take_snapshot() == initial_snapshot


@requires_linux
def test_write_failure_preserves_existing_results(start_process, take_snapshot, initial_snapshot):
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    process = start_process(*OVERWRITE_COMMAND, setup=limit_file_size)
    assert "too large" in check_single_line_error(process.communicate()[1])
    assert process.returncode == 2
    assert take_snapshot() == initial_snapshot


@requires_linux
def test_write_failure_on_standard_output_is_reported(start_process):
    with Path("/dev/full").open("w") as full_device:
        process = start_process(*EXAMPLE_COMMAND, "--json", stdout=full_device)
        assert "No space left" in check_single_line_error(process.communicate()[1])
    assert process.returncode == 2


def test_read_only_output_directory_is_rejected(
    cli, take_snapshot, initial_snapshot, tmp_path, monkeypatch
):
    (tmp_path / "out").chmod(0o555)
    if os.access(tmp_path / "out", os.W_OK):  # Root bypasses file permissions.
        monkeypatch.setattr(os, "access", lambda path, mode: Path(path).stat().st_mode & 0o200)
    result = cli(*OVERWRITE_COMMAND)
    (tmp_path / "out").chmod(0o755)
    assert result.status == 2
    assert "is not writable" in check_single_line_error(result.err)
    assert take_snapshot() == initial_snapshot


@requires_linux
def test_broken_pipe_exits_without_message(start_process):
    process = start_process(*EXAMPLE_COMMAND, "--json")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


@requires_linux
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_during_reading_preserves_existing_results(
    start_process, take_snapshot, initial_snapshot, tmp_path_factory, signal_number
):
    pipe = tmp_path_factory.mktemp("pipe") / "slow.csv"
    os.mkfifo(pipe)
    install_handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start_process("inspect", pipe, "--out", "out", "--overwrite", setup=install_handler)
    with pipe.open("w"):  # Blocks until the command opens its input.
        process.send_signal(signal_number)
    assert "Interrupted" in check_single_line_error(process.communicate(timeout=20)[1])
    assert process.returncode == 130
    assert take_snapshot() == initial_snapshot
