"""The options that every analysis command accepts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

#: A Boolean option without a negative form.
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Output and execution options.

    Parameters
    ----------
    example
        Run on the built-in example instead of an input.
    out
        The output directory. By default, a new one in the current directory.
    overwrite
        Replace earlier results in the output directory.
    json
        Print only result.json. Without --out, write no files.
    seed
        The random seed. The same seed gives the same result.
    jobs
        The number of cores to use; -1 is all.
    scheduler
        The address of a Dask scheduler to run on.
    quiet
        Print only errors and, with --json, the result.
    """

    example: Flag = False
    out: Path | None = None
    overwrite: Flag = False
    json: Flag = False
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    quiet: Flag = False


DEFAULT_RUN_OPTIONS = RunOptions()


def split_names(values: list[str] | None) -> list[str] | None:
    """Flatten a repeatable option whose values may also be comma-separated.

    Parameters
    ----------
    values
        The value of each occurrence of the option, or None if it is absent.

    Returns
    -------
    list of str or None
        The non-empty names, stripped of whitespace.

    Examples
    --------
    >>> split_names(["a, b", "c"])
    ['a', 'b', 'c']
    """
    if values is None:
        return None
    return [name.strip() for value in values for name in value.split(",") if name.strip()]
