"""The steps that all commands share: validation, the progress bar, output and the summary."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from bitsift.cli.options import RunOptions
from bitsift.data.errors import InputError, check_count
from bitsift.data.progress import report_progress, watch_progress
from bitsift.data.terminal import escape_control_characters
lazy from bitsift.data.atomic_write import FileWriter
lazy from bitsift.data.result import Result
lazy from bitsift.output.directory import check_destination, write_report
lazy from bitsift.resampling import use_scheduler
lazy from bitsift.serialization import MODEL_FILE_NAME


def check_input(input_argument: object, run: RunOptions) -> None:
    """Require exactly one of an input and ``--example``.

    Parameters
    ----------
    input_argument
        The command's input, which is falsy if none was given.
    run
        The shared options.
    """
    if input_argument and run.example:
        raise InputError("Pass an input or --example, not both.")
    if not input_argument and not run.example:
        raise InputError("No input was given. Pass one, or try --example.")


def run_analysis[CommandResult: Result](
    command: str,
    run: RunOptions,
    analyse: Callable[[], CommandResult],
    *inputs: Path | None,
    more_files: Callable[[CommandResult], Mapping[str, FileWriter]] | None = None,
) -> None:
    """Run an analysis, write its output directory, and print its notes and summary.

    Parameters
    ----------
    command
        The command name, which determines the default output directory.
    run
        The shared options.
    analyse
        Reads the input and returns the result.
    *inputs
        The input paths, which the output must not replace. A directory denotes its model file.
    more_files
        Given the result, returns the writers of additional output files by name.
    """
    output_path = _resolve_output_path(command, run)
    with _show_progress(run.quiet), _configure_execution(run):
        report_progress("Reading")
        result = analyse()
        if output_path:
            report_progress("Writing the report")
            writers = more_files(result) if more_files else None
            files = [path / MODEL_FILE_NAME if path.is_dir() else path for path in inputs if path]
            with _rename_path_to_out():
                report_path = write_report(
                    result, output_path, overwrite=run.overwrite, more_files=writers, inputs=files
                )
    if not run.quiet:
        sys.stderr.writelines(f"Note: {escape_control_characters(note)}\n" for note in result.notes)
    if run.json:
        sys.stdout.write(result.to_json() + "\n")
    elif not run.quiet:
        summary = f"{result.summary()}\n\nReport: {report_path}\n"
        sys.stdout.write(escape_control_characters(summary))


def _resolve_output_path(command: str, run: RunOptions) -> Path | None:
    """Choose and validate the output path, so that an invalid one fails before the analysis."""
    if run.json and run.out is None:
        return None
    defaults = (Path(f"bitsift-{command}" + (f"-{n}" if n > 1 else "")) for n in count(1))
    path = run.out or next(default for default in defaults if run.overwrite or not default.exists())
    with _rename_path_to_out():
        check_destination(path, overwrite=run.overwrite)
    nearest_existing = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not os.access(nearest_existing, os.W_OK):
        raise InputError(
            f"{nearest_existing} is not writable. Choose another output directory with --out."
        )
    return path


@contextmanager
def _rename_path_to_out() -> Iterator[None]:
    """Show the `path` of `write_report` as --out. For a reader, `path` is the input instead."""
    try:
        yield
    except InputError as error:
        raise error.rename_parameters(path="out") from None


@contextmanager
def _configure_execution(run: RunOptions) -> Iterator[None]:
    """Validate the seed and the job count, and connect to the Dask scheduler, if any."""
    check_count("random_state", run.seed, minimum=0)
    if run.jobs != -1:
        check_count("n_jobs", run.jobs)
    if run.scheduler is None:
        yield
        return
    with use_scheduler(run.scheduler):
        yield


@contextmanager
def _show_progress(quiet: bool) -> Iterator[None]:
    """Show a progress bar on standard error, if that is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")

        def update_bar(label: str, completed: int, total: int) -> None:
            # Rich stops the timer of a finished task, so `total` must exceed `completed`.
            bar.update(task, description=label, completed=completed, total=total + 1e-9)

        with watch_progress(update_bar):
            yield
