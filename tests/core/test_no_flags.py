"""Library errors name Python parameters. The CLI formats each as one of its flags."""

import ast
import re
from pathlib import Path

import pytest

import bitsift
from bitsift.cli.flags import format_flag
from bitsift.data.errors import Argument

PACKAGE = Path(bitsift.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
#: For each package, commands that together have a flag for every parameter in its errors.
COMMANDS_BY_PACKAGE = frozendict(
    {
        "cvm": "patterns",
        "data": "cluster drivers patterns",
        "documents": "cluster assign topics",
        "markov": "drivers simulate",
        "output": "cluster",
        "readers": "cluster drivers patterns trees",
        "reports": "cluster",
        "resampling": "cluster",
        "stability": "choose-k",
        "treebank": "trees",
        "trees": "trees",
    }
)
#: Parameters that no command passes, or that the command renames, by package.
PARAMETERS_WITHOUT_FLAG = frozendict(
    cvm={"X", "h", "x1"},
    documents={"X", "document", "method", "n_clusters", "n_word_clusters", "namer"},
    markov={"level", "max_depth", "n", "penalty"},
    output={"path", "result"},
    reports={"path"},
    resampling={"method"},
    stability={"candidates", "depth", "estimator", "k", "labels", "parameter", "runs"},
)


def find_raised_flags(source):
    """Return the line and text of each flag in a ``raise`` statement or an `InputError` call."""
    return sorted(
        {
            (literal.lineno, flag)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Raise)
            or (isinstance(node, ast.Call) and ast.unparse(node.func) == "InputError")
            for literal in ast.walk(node)
            if isinstance(literal, ast.Constant) and isinstance(literal.value, str)
            for flag in FLAG.findall(literal.value)
        }
    )


@pytest.mark.parametrize(
    "source",
    [
        'raise ValueError("Use --max-k.")',
        'raise InputError(t"{name}: use --max-k.")',
        'error = InputError(f"{name}: use --max-k.")',
    ],
)
def test_detector_finds_flag_in_each_kind_of_string(source):
    assert find_raised_flags(source) == [(1, "--max-k")]


def find_error_parameters(directory):
    """Return the literal parameter names in the errors and checks of the modules in `directory`."""
    return {
        node.args[0].value
        for path in directory.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("Argument", "check_choice", "check_count")
        and isinstance(node.args[0], ast.Constant)
    }


@pytest.mark.parametrize("package", COMMANDS_BY_PACKAGE)
def test_error_parameters_map_to_existing_flags(package, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    commands = COMMANDS_BY_PACKAGE[package].split()
    flags = {flag for command in commands for flag in FLAG.findall(cli(command, "--help").out)}
    names = find_error_parameters(PACKAGE / package)
    unmapped = {name for name in names if format_flag(Argument(name)) not in flags}
    assert unmapped == PARAMETERS_WITHOUT_FLAG.get(package, set())


@pytest.mark.parametrize(
    "line",
    [
        "choose-k --algorithm=magic",
        "cluster --algorithm=magic",
        "cluster --starts=0",
        "drivers --from=never",
        "drivers --to=never",
        "patterns --estimator=magic",
        "simulate --start=never",
    ],
)
def test_error_names_irregular_flag(line, cli):
    command, option = line.split()
    result = cli(command, "--example", option)
    assert result.status == 2
    assert set(FLAG.findall(result.err)) - {"--help"} == set(FLAG.findall(option))


def test_no_error_outside_cli_contains_a_flag():
    violations = [
        f"{path.relative_to(PACKAGE)}:{line} {flag}"
        for path in sorted(PACKAGE.rglob("*.py"))
        if not path.is_relative_to(PACKAGE / "cli")
        for line, flag in find_raised_flags(path.read_text(encoding="utf-8"))
    ]
    assert violations == []
