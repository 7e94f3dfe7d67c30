"""Atomic writing of a result's output directory."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bitsift.data.atomic_write import FileWriter, create_staging_directory
from bitsift.data.errors import Argument, InputError
from bitsift.data.result import Result
from bitsift.data.types import FilePath
from bitsift.reports.page import render_html
from bitsift.reports.spreadsheets import write_csv
from bitsift.serialization import MODEL_FILE_NAME, save
lazy from bitsift.output.cluster_state import get_state_writers

#: Lists the files of a run and their sizes, so that overwriting removes only those files.
_MANIFEST_NAME = ".bitsift-files.json"
_REPORT_NAME = "report.html"
_WRITER_THREAD_COUNT = 3


def write_report(
    result: Result,
    path: FilePath,
    *,
    overwrite: bool = False,
    more_files: Mapping[str, FileWriter] | None = None,
    inputs: Collection[Path] = (),
) -> Path:
    """Write a result's output directory: report.html, result.json, the tables and any model.

    If writing fails, the previous content of `path` is unchanged.

    Parameters
    ----------
    result
        The return value of any analysis.
    path
        A new or empty directory. If the name ends in ``.html``, only the report is written, to
        that file.
    overwrite
        Whether to replace the files of an earlier run, and any file with the name of a new one.
        Other files are kept.
    more_files
        Additional files for the directory, as a mapping from file name to a function that writes
        the file to a given path.
    inputs
        Files that must not be replaced, even with `overwrite`.

    Returns
    -------
    Path
        The path of the HTML report.
    """
    if not isinstance(result, Result):
        raise InputError(
            t"{Argument('result')} must be the result of an analysis, got {type(result).__name__}."
        )
    path = Path(path)
    check_destination(path, overwrite=overwrite)
    if _is_html_path(path):
        with create_staging_directory(path) as staging_directory:
            _write_html(result, staging_directory / _REPORT_NAME)
            (staging_directory / _REPORT_NAME).replace(path)
        return path

    writers = _get_file_writers(result) | dict(more_files or {})
    # Staging inside an existing directory requires no write permission on its parent.
    with create_staging_directory(path / "new" if path.is_dir() else path) as staging_directory:
        new_directory = staging_directory / "new"
        _write_files(writers, new_directory)
        if path.is_dir():
            _replace_files(path, new_directory, staging_directory, inputs)
        else:
            new_directory.rename(path)
    return path / _REPORT_NAME


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Raise `InputError` if `write_report` would not accept a destination.

    Parameters
    ----------
    path
        An output directory, or an HTML file.
    overwrite
        Whether an existing file or a non-empty directory is acceptable.
    """
    if not path.exists():
        return
    is_html = _is_html_path(path)
    if path.is_dir() == is_html:
        actual, expected = ("directory", "file") if is_html else ("file", "directory")
        raise InputError(
            t"{Argument('path', str(path))} is a {actual}, but the output is a {expected}. "
            t"Choose another name."
        )
    if not overwrite and (is_html or any(path.iterdir())):
        problem = "already exists" if is_html else "is not empty"
        raise InputError(
            t"{Argument('path', str(path))} {problem}. Choose another name, or replace the "
            t"earlier results with {Argument('overwrite', True)}."
        )


def find_edited_tables(directory: Path) -> list[str]:
    """Find the tables of a run that were modified after it wrote them.

    Parameters
    ----------
    directory
        An output directory.

    Returns
    -------
    list of str
        The names of the CSV and xlsx files whose size differs from that in the manifest.
    """
    return sorted(
        name
        for name, size in _read_manifest(directory).items()
        if name.endswith((".csv", ".xlsx"))
        and (directory / name).is_file()
        and (directory / name).stat().st_size != size
    )


def _is_html_path(path: Path) -> bool:
    return path.suffix.lower() == ".html"


def _get_file_writers(result: Result) -> dict[str, FileWriter]:
    writers: dict[str, FileWriter] = {
        _REPORT_NAME: partial(_write_html, result),
        "result.json": partial(_write_text, result.to_json() + "\n"),
    }
    writers |= {f"{name}.csv": partial(write_csv, table) for name, table in result.tables().items()}
    if (model := getattr(result, "model", None)) is not None:
        writers[MODEL_FILE_NAME] = partial(save, model)
    if result.kind == "cluster":
        writers |= get_state_writers(result)  # type: ignore[arg-type]
    return writers


def _write_files(writers: Mapping[str, FileWriter], directory: Path) -> None:
    """Create `directory`, run the writers concurrently, and add the manifest."""
    directory.mkdir()
    with ThreadPoolExecutor(_WRITER_THREAD_COUNT) as executor:
        list(executor.map(lambda name: writers[name](directory / name), writers))
    sizes = {name: (directory / name).stat().st_size for name in writers}
    _write_text(json.dumps(sizes), directory / _MANIFEST_NAME)


def _write_html(result: Result, path: Path) -> None:
    _write_text(render_html(result), path)


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")


def _read_manifest(directory: Path) -> dict[str, int]:
    """Return the size in bytes of each file of the run in `directory`, as it was written."""
    manifest = directory / _MANIFEST_NAME
    return json.loads(manifest.read_text(encoding="utf-8")) if manifest.is_file() else {}


def _replace_files(
    directory: Path, new_directory: Path, backup_directory: Path, inputs: Collection[Path]
) -> None:
    """Move the earlier run's files to the backup and the new files in; roll back on failure."""
    new_files = sorted(new_directory.iterdir())
    replaced = {*(file.name for file in new_files), *_read_manifest(directory)}
    old_files = [file for file in directory.iterdir() if file.name in replaced and file.is_file()]
    for file in old_files:
        if any(input_path.exists() and input_path.samefile(file) for input_path in inputs):
            raise InputError(
                t"The results would replace their input, {file}. Choose another {Argument('path')}."
            )
    moves = [(file, backup_directory / file.name) for file in old_files]
    moves += [(file, directory / file.name) for file in new_files]
    attempted = []
    try:
        for source, target in moves:
            attempted.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(attempted):
            if not source.exists():
                target.rename(source)
        raise
