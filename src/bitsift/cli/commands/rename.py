"""``bitsift rename``."""

import shutil
from functools import partial
from pathlib import Path

from bitsift.cli.options import Flag, RunOptions
from bitsift.cli.runner import run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.data.atomic_write import FileWriter
lazy from bitsift.documents.clustering.results import ClusterResult
lazy from bitsift.output.cluster_state import (
    NAMES_FILE,
    WORKBOOK_FILE,
    get_workbook_writers,
    load_result,
)
lazy from bitsift.output.directory import find_edited_tables


def run_rename(
    directory: Path,
    /,
    *,
    names: Path | None = None,
    out: Path | None = None,
    overwrite: Flag = False,
    xlsx: Flag = False,
    json: Flag = False,
    jobs: int = -1,
    quiet: Flag = False,
) -> None:
    """Rebuild a cluster report with the names in its names.csv, without refitting.

    Clusters that you give the same name are merged. The fitted clusters stay in the model, so
    editing the names again undoes a merge.

    Parameters
    ----------
    directory
        The output directory of a cluster run. It is updated in place.
    names
        A table of names to use instead of the directory's names.csv.
    out
        A new directory for the results, which leaves the old one unchanged.
    overwrite
        Replace tables that you have edited, or earlier results in the new directory.
    xlsx
        Also write the assignments as a workbook.
    json
        Print result.json instead of the summary.
    jobs
        The number of cores to use; -1 is all.
    quiet
        Print nothing but errors, and the JSON if requested.
    """
    edited = [name for name in find_edited_tables(directory) if name != NAMES_FILE]
    if edited and not (out or overwrite):
        raise InputError(
            f"{directory / edited[0]} has been edited, and renaming would overwrite it. "
            "Give a new directory with --out, or allow it with --overwrite."
        )

    def get_writers(result: ClusterResult) -> dict[str, FileWriter]:
        writers = get_workbook_writers(result, enabled=xlsx or (directory / WORKBOOK_FILE).exists())
        # The user's file is copied unchanged, to preserve any columns that they added.
        if names is None and (directory / NAMES_FILE).exists():
            writers[NAMES_FILE] = partial(shutil.copy, directory / NAMES_FILE)
        return writers

    overwrite = overwrite or out is None
    run = RunOptions(out=out or directory, overwrite=overwrite, json=json, jobs=jobs, quiet=quiet)
    run_analysis(
        "cluster", run, partial(load_result, directory, names, jobs), more_files=get_writers
    )
