"""Every command rejects invalid input with a one-line message, and writes no file."""

import gzip
import random

import numpy as np
import pytest

import bitsift
from bitsift import InputError

READING_COMMANDS = ["cluster", "topics", "choose-k", "drivers", "patterns", "trees", "inspect"]
COMMANDS = [*READING_COMMANDS, "assign", "simulate"]
RNG = random.Random(0)
NUMERIC_CSV = "".join(f"{RNG.random():.4f},{RNG.random():.4f}\n" for _ in range(60))

UNREADABLE_CONTENTS = {
    "empty": b"",
    "blank": b"\n \n",
    "binary": RNG.randbytes(200) + bytes(200),
    "truncated": gzip.compress(NUMERIC_CSV.encode())[:-40],
    "header only": b"time,depth,text\n",
}


@pytest.fixture
def run_failing_command(cli, take_snapshot):
    """Run a command that must exit with status 2 and change no file; return its message."""

    def run_command(*arguments):
        snapshot = take_snapshot()
        result = cli(*arguments)
        assert (result.status, result.out) == (2, ""), result
        assert result.err.startswith("bitsift: ")
        assert result.err.count("\n") == 1, result.err
        assert take_snapshot() == snapshot
        return result.err

    return run_command


@pytest.mark.parametrize("fault", UNREADABLE_CONTENTS)
@pytest.mark.parametrize("command", READING_COMMANDS)
def test_unreadable_file_error_names_the_file(run_failing_command, tmp_path, command, fault):
    (tmp_path / "input.csv").write_bytes(UNREADABLE_CONTENTS[fault])
    assert "input.csv" in run_failing_command(command, "input.csv")


@pytest.mark.parametrize("command", COMMANDS)
def test_missing_input_is_rejected(run_failing_command, command):
    inputs = ["absent", "absent"] if command == "assign" else ["absent"]
    assert "absent does not exist" in run_failing_command(command, *inputs)
    assert "--example" in run_failing_command(command)


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1.5,2.5\n",
        "a,b\n" + "NA,\n" * 60,
        "a,b\n" + "inf,-inf\n" * 60,
        "id,text\n" + "".join(f"{i},\n" for i in range(60)),
    ],
    ids=["one row", "all missing", "all infinite", "no text"],
)
@pytest.mark.parametrize("command", [name for name in READING_COMMANDS if name != "inspect"])
def test_table_without_usable_data_is_rejected(run_failing_command, tmp_path, command, content):
    (tmp_path / "input.csv").write_text(content)
    assert len(run_failing_command(command, "input.csv").split()) > 6


@pytest.mark.parametrize(
    "option", ["--no-such-option", "--seed=-1", "--seed=x", "--jobs=0", "--jobs=-5", "--out"]
)
@pytest.mark.parametrize("command", COMMANDS)
def test_invalid_shared_option_error_names_the_flag(run_failing_command, command, option):
    assert option.partition("=")[0] in run_failing_command(command, "--example", option)


@pytest.mark.parametrize(
    "line",
    [
        "cluster --k=0",
        "cluster --k=100000",
        "cluster --algorithm=magic",
        "cluster --language=klingon",
        "topics --k=0",
        "topics --max-k=-1",
        "choose-k --max-k=0",
        "choose-k --criterion=magic",
        "choose-k --columns=absent",
        "choose-k --truth=absent",
        "drivers --max-lag=0",
        "drivers --max-lag=100000000",
        "drivers --columns=absent",
        "drivers --group=absent",
        "simulate --steps=0",
        "simulate --steps=100000000000",
        "simulate --runs=-1",
        "patterns --window=0",
        "patterns --encode=magic",
        "trees --resamples=-1",
        "trees --null=magic",
        "inspect --time=absent",
        "inspect --separator=magic",
        "inspect --encoding=magic",
    ],
)
def test_invalid_option_error_names_the_value(run_failing_command, line):
    command, option = line.split()
    message = run_failing_command(command, "--example", option).replace(",", "")
    assert option.partition("=")[2] in message


@pytest.mark.parametrize(
    "data",
    [
        None,
        3.5,
        [],
        [None, None],
        np.empty((0, 2)),
        np.full((40, 2), np.nan),
        np.full((40, 2), np.inf),
    ],
    ids=["none", "number", "empty", "missing", "no rows", "nan", "infinite"],
)
@pytest.mark.parametrize(
    "name",
    [
        "cluster_documents",
        "find_topics",
        "choose_k",
        "find_drivers",
        "measure_patterns",
        "profile_trees",
    ],
)
def test_analysis_functions_raise_input_error_for_invalid_data(name, data):
    with pytest.raises(InputError):
        getattr(bitsift, name)(*([None, data] if name == "choose_k" else [data]))


@pytest.mark.parametrize("name", ["SequentialIB", "AgglomerativeIB", "TwoPhaseIB", "WordClusterer"])
@pytest.mark.parametrize(
    ("value", "pattern"), [(-1, "[Nn]egative"), (np.inf, "inf"), (np.nan, "NaN")]
)
def test_estimators_reject_invalid_counts(name, value, pattern):
    counts = np.random.default_rng(0).poisson(2, (12, 12)).astype(float)
    counts[3, 4] = value
    with pytest.raises(ValueError, match=pattern):
        getattr(bitsift, name)(2).fit(counts)
