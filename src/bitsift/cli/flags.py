"""The command-line flags that correspond to Python parameters in error messages."""

from os import PathLike, fspath

from bitsift.data.errors import NO_VALUE, Argument

#: The flags that are not the parameter's name with hyphens.
_IRREGULAR_FLAGS = frozendict(
    end="--to",
    n_init="--starts",
    n_jobs="--jobs",
    random_state="--seed",
    start="--from",
)


def format_flag(argument: Argument) -> str:
    """Format `argument` as it is typed on the command line.

    Parameters
    ----------
    argument
        A Python parameter and, optionally, its value.

    Returns
    -------
    str
        The flag, followed by the value unless that is absent or implied by the flag.

    Examples
    --------
    >>> [format_flag(Argument(*pair)) for pair in [("max_lag", 5), ("grid", True), ("n_jobs",)]]
    ['--max-lag 5', '--grid', '--jobs']
    """
    if argument.name == "time" and argument.value is False:
        return "--ignore-time"
    flag = _IRREGULAR_FLAGS.get(argument.name, "--" + argument.name.replace("_", "-"))
    if argument.value is NO_VALUE or argument.value is True:
        return flag
    if isinstance(argument.value, list | tuple):
        return f"{flag} {','.join(map(str, argument.value))!r}"
    if isinstance(argument.value, PathLike):
        return f"{flag} {fspath(argument.value)!r}"
    return f"{flag} {argument.value!r}"
