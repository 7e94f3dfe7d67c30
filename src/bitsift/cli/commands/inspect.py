"""``bitsift inspect``."""

from pathlib import Path
lazy from tempfile import TemporaryDirectory

from bitsift.cli.options import DEFAULT_RUN_OPTIONS, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions, RepeatableOption
from bitsift.cli.runner import check_input, run_analysis
lazy from bitsift.examples.logger import write_logger_file
lazy from bitsift.readers.inspection import Inspection, inspect_file


def run_inspect(
    file: Path | None = None,
    /,
    *,
    time: RepeatableOption = None,
    text: RepeatableOption = None,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Show how a file is read: its columns, missing values and inferences.

    Parameters
    ----------
    file
        A table, a file of documents, or a directory of text files.
    time
        The time column. Repeat it for a time with components in several columns.
    text
        The column that contains the documents.
    """
    check_input(file, run)

    def inspect_input() -> Inspection:
        if file is not None:
            return inspect_file(file, time=time, text=text, **reading.to_keywords())
        with TemporaryDirectory() as directory:
            example = write_logger_file(Path(directory))
            return inspect_file(example, time=time, text=text, **reading.to_keywords())

    run_analysis("inspect", run, inspect_input, file)
