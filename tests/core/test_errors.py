"""`InputError` names Python parameters, and the CLI shows them as flags."""

import copy
import pickle
from pathlib import Path

import pytest

from bitsift import InputError, measure_patterns, write_report
from bitsift.cli.flags import format_flag
from bitsift.data.errors import Argument, check_choice, check_count


def get_messages(error):
    """Return the message in Python and on the command line."""
    return str(error), error.format_message(format_flag)


@pytest.mark.parametrize(
    ("argument", "python_text", "cli_text"),
    [
        (Argument("max_lag"), "`max_lag`", "--max-lag"),
        (Argument("max_lag", 5), "max_lag=5", "--max-lag 5"),
        (Argument("encoding", "x y"), "encoding='x y'", "--encoding 'x y'"),
        (Argument("overwrite", True), "overwrite=True", "--overwrite"),
        (Argument("k", 1), "k=1", "--k 1"),
        (Argument("n_jobs", 0), "n_jobs=0", "--jobs 0"),
        (Argument("time", False), "time=False", "--ignore-time"),
        (Argument("columns", ["a", "b"]), "columns=['a', 'b']", "--columns 'a,b'"),
        (Argument("names", Path("a")), f"names={Path('a')!r}", "--names 'a'"),
    ],
)
def test_argument_is_parameter_in_python_and_flag_in_cli(argument, python_text, cli_text):
    error = InputError(t"Check {argument}.")
    assert get_messages(error) == (f"Check {python_text}.", f"Check {cli_text}.")
    assert error.parameters == (argument.name,)


def test_string_message_is_value_error_without_parameters():
    error = InputError("The file is empty.")
    assert isinstance(error, ValueError)
    assert (error.args, error.parameters) == (("The file is empty.",), ())


def test_template_applies_conversions_and_format_specs():
    assert str(InputError(t"{'a'!r} has {12345:,} rows, {0.5:.0%}")) == "'a' has 12,345 rows, 50%"


def test_nested_errors_and_templates_keep_their_arguments():
    cause = InputError(t"{Argument('max_lag', 9)} is too large.")
    remedy = t"Set {Argument('time_step')}."
    error = InputError(t"a.csv: {cause} {remedy}")
    assert error.parameters == ("max_lag", "time_step")
    assert get_messages(error) == (
        "a.csv: max_lag=9 is too large. Set `time_step`.",
        "a.csv: --max-lag 9 is too large. Set --time-step.",
    )


@pytest.mark.parametrize("text", ["{k}", "{Argument('k')}", "{0} }{", "`max_lag`", "k=5", "%s"])
def test_user_text_is_never_interpreted(text):
    errors = [InputError(text), InputError(t"{text}"), InputError(t"{InputError(text)}")]
    for error in [*errors, errors[0].rename_parameters(k="other", max_lag="other")]:
        assert get_messages(error) == (text, text)
        assert error.parameters == ()


@pytest.mark.parametrize(
    "duplicate",
    [lambda error: pickle.loads(pickle.dumps(error)), copy.copy, copy.deepcopy],
    ids=["pickle", "copy", "deepcopy"],
)
def test_error_survives_serialization(duplicate):
    # Dask pickles an error that a worker raises. The generator itself cannot be pickled.
    generator = (index for index in range(3))
    error = InputError(t"{Argument('k', 3)} and {Argument('max_k')} conflict: {generator}")
    restored = duplicate(error)
    assert type(restored) is InputError
    assert restored.parameters == ("k", "max_k")
    assert get_messages(restored) == get_messages(error)


def test_rename_parameters_keeps_values_and_other_names():
    error = InputError(t"{Argument('path', 'a')} needs {Argument('overwrite')}.")
    assert str(error.rename_parameters(path="out")) == "out='a' needs `overwrite`."
    assert error.parameters == ("path", "overwrite")


@pytest.mark.parametrize("value", [0, 11, 1.0, True, "1", None])
def test_check_count_names_parameter_and_value(value):
    with pytest.raises(InputError, match=f"`n_init` must be .* got {value!r}") as caught:
        check_count("n_init", value, maximum=10)
    assert caught.value.parameters == ("n_init",)


@pytest.mark.parametrize("value", ["c", None, ["a"]])
def test_check_choice_names_parameter_and_value(value):
    with pytest.raises(InputError) as caught:
        check_choice("method", value, {"a": 1, "b": 2})
    assert str(caught.value) == f"`method` must be one of a, b, got {value!r}."


@pytest.mark.parametrize(
    ("path", "problem"),
    [("used", "is not empty"), ("used/a.html", "already exists"), ("used/a.txt", "is a file")],
)
def test_output_error_names_path_in_python_and_out_in_cli(cli, tmp_path, path, problem):
    (tmp_path / "used").mkdir()
    (tmp_path / "used/a.html").touch()
    (tmp_path / "used/a.txt").touch()
    with pytest.raises(InputError) as caught:
        write_report(measure_patterns("0110100110010110"), path)
    assert str(caught.value).startswith(f"path={path!r} {problem}")
    assert "--" not in str(caught.value)
    assert cli("inspect", "--example", "--out", path).err.startswith(
        f"bitsift: --out {path!r} {problem}"
    )


def test_error_raised_while_writing_names_out_in_cli(cli):
    assert cli("inspect", "--example", "--out", "run").status == 0
    result = cli("inspect", "run/columns.csv", "--out", "run", "--overwrite")
    assert result.err.endswith("Choose another --out.\n")
