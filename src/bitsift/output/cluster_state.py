"""The saved state with which clusters can be renamed and merged without refitting."""

import json
import re
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NotRequired, TypedDict, cast
from zipfile import BadZipFile, ZipFile

import polars as pl

from bitsift.data.atomic_write import FileWriter
from bitsift.data.corpus import Corpus
from bitsift.data.errors import InputError
from bitsift.data.text_store import iter_batches, spill_frames
from bitsift.documents.clustering.api import cluster_documents
from bitsift.documents.clustering.assignment import check_model
from bitsift.documents.clustering.fit_state import FitState, SavedFitState
from bitsift.documents.clustering.model import ClusterModel
from bitsift.documents.clustering.result_builder import ResultBuilder
from bitsift.documents.clustering.results import ClusterResult, LabelledDocuments
from bitsift.documents.features.term_selection import recount_terms
from bitsift.reports.spreadsheets import write_xlsx
from bitsift.serialization import load, load_state, save_state
lazy from bitsift.readers.table import read_table

NAMES_FILE, WORKBOOK_FILE = "names.csv", "assignments.xlsx"
_DOCUMENTS_FILE, _FIT_STATE_FILE = "documents.zip", "findings.zip"
_METADATA_MEMBER = "about.json"
_CORRUPTION_ERRORS = (
    pl.exceptions.PolarsError,
    BadZipFile,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)

#: The index of a stored column, and the name of the series.
type _ColumnReference = tuple[int, str]


class _DocumentsMetadata(TypedDict):
    """The content of about.json. `names` lists the input columns, which are stored first."""

    source: str
    names: list[str]
    texts: _ColumnReference
    ids: NotRequired[_ColumnReference]
    truth: NotRequired[_ColumnReference]
    by: NotRequired[_ColumnReference]


def get_workbook_writers(result: LabelledDocuments, *, enabled: bool) -> dict[str, FileWriter]:
    """Get the writer of assignments.xlsx.

    Parameters
    ----------
    result
        The result whose assignments are written.
    enabled
        Whether the workbook was requested.

    Returns
    -------
    dict
        The writer by file name, or an empty dict.
    """
    return {WORKBOOK_FILE: partial(write_xlsx, result.assignments)} if enabled else {}


def get_state_writers(result: ClusterResult) -> dict[str, FileWriter]:
    """Get the writers of the files that `load_result` needs besides the model and result.json."""
    return {
        _DOCUMENTS_FILE: partial(_write_documents, result.corpus, result.builder.groups),
        _FIT_STATE_FILE: partial(save_state, result.builder.fit_state.to_state()),
    }


def _write_documents(corpus: Corpus, groups: pl.Series | None, path: Path) -> None:
    """Write the input columns, and the texts, ids, truth and groups unless they equal one."""
    columns = [] if corpus.columns is None else corpus.columns.get_columns()

    def store_column(values: pl.Series) -> _ColumnReference:
        matches = (index for index, column in enumerate(columns) if _is_equal(column, values))
        if (index := next(matches, len(columns))) == len(columns):
            columns.append(values)
        return index, values.name

    metadata: _DocumentsMetadata = {
        "source": corpus.source,
        "names": [column.name for column in columns],
        "texts": store_column(corpus.texts),
    }
    if corpus.ids is not None:
        metadata["ids"] = store_column(corpus.ids)
    if corpus.truth is not None:
        metadata["truth"] = store_column(corpus.truth)
    if groups is not None:
        metadata["by"] = store_column(groups)
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    with ZipFile(path, "w") as archive:
        archive.writestr(_METADATA_MEMBER, json.dumps(metadata))
        for index, batch in enumerate(iter_batches(frame)):
            buffer = BytesIO()
            batch.write_parquet(buffer, compression="lz4", statistics=False)
            archive.writestr(f"{index}.parquet", buffer.getbuffer())


def _is_equal(first: pl.Series, second: pl.Series) -> bool:
    if first.dtype != second.dtype:
        return False
    batches = iter_batches(pl.DataFrame({"first": first, "second": second}))
    return all(batch["first"].equals(batch["second"]) for batch in batches)


def _read_documents(path: Path) -> tuple[Corpus, pl.Series | None]:
    """Read the corpus and the groups that `_write_documents` wrote."""
    with ZipFile(path) as archive:
        metadata: _DocumentsMetadata = json.loads(archive.read(_METADATA_MEMBER))
        batches = (archive.read(f"{index}.parquet") for index in range(len(archive.namelist()) - 1))
        frame = pl.concat(spill_frames(map(pl.read_parquet, batches)), rechunk=False)

    def get_column(reference: _ColumnReference) -> pl.Series:
        index, name = reference
        return frame.to_series(index).alias(name)

    ids, truth, groups = (
        None if reference is None else get_column(reference)
        for reference in (metadata.get("ids"), metadata.get("truth"), metadata.get("by"))
    )
    names = metadata["names"]
    columns = pl.DataFrame(dict(zip(names, frame, strict=False))) if names else None
    return Corpus(
        get_column(metadata["texts"]), ids, truth, columns, source=metadata["source"]
    ), groups


def load_renamed_model(path: Path, names_path: Path | None) -> tuple[ClusterModel, list[str]]:
    """Load a cluster model, and apply the user's cluster names.

    Parameters
    ----------
    path
        A model file, or an output directory of ``bitsift cluster``.
    names_path
        A table of names. By default, the names.csv of the output directory, if it exists.

    Returns
    -------
    model : ClusterModel
        The renamed model.
    notes : list of str
        A note, if a name changed.
    """
    model = check_model(load(path))
    directory = path if path.is_dir() else path.parent
    # If the model file has another name, a names.csv next to it belongs to another model.
    is_directory_model = path.is_dir() or path.name == "model.bitsift"
    if names_path is None and not (is_directory_model and (directory / NAMES_FILE).exists()):
        return model, []
    names_path = names_path or directory / NAMES_FILE
    renamed = model.renamed(_read_names(names_path))
    return renamed, [f"Followed the names in {names_path}."] if renamed.names != model.names else []


def _read_names(path: Path) -> dict[int, str]:
    table = read_table(path, time=False)
    cells = table.frame if table.raw_frame is None else table.raw_frame
    rows = cells.select(
        pl.col(table.find_column(name)).cast(pl.String) for name in ("cluster", "name")
    )
    names: dict[int, str] = {}
    for cluster, name in rows.iter_rows():
        digits = (cluster or "").strip().removesuffix(".0")
        if not digits.isdecimal() or int(digits) in names:
            raise InputError(
                f"{path}: the row named {name!r} has the invalid or repeated cluster {cluster!r}. "
                "List each cluster number once; to merge clusters, give them the same name."
            )
        # Undo the escaping that `write_csv` applies against formula injection.
        names[int(digits)] = re.sub(r"^'(?=[=+@-])", "", name or "")
    return names


def load_result(directory: Path, names_path: Path | None, n_jobs: int) -> ClusterResult:
    """Rebuild a saved clustering result under the user's cluster names.

    Parameters
    ----------
    directory
        An output directory of ``bitsift cluster``.
    names_path
        A table of names. By default, the names.csv of `directory`.
    n_jobs
        The number of threads.

    Returns
    -------
    ClusterResult
        The result, with clusters of the same name merged.
    """
    for name in (_DOCUMENTS_FILE, _FIT_STATE_FILE, "result.json"):
        if not (directory / name).is_file():
            raise InputError(
                f"{directory} has no {name}. Give an output directory of `bitsift cluster`."
            )
    model = load_renamed_model(directory, names_path)[0]
    try:
        fit_state = FitState.from_state(
            cast(SavedFitState, load_state(directory / _FIT_STATE_FILE, "FitState"))
        )
        corpus, groups = _read_documents(directory / _DOCUMENTS_FILE)
        saved = json.loads((directory / "result.json").read_text(encoding="utf-8"))
        settings, seed, notes = saved["settings"], saved["seed"], tuple(saved["notes"])
        _check_same_run(fit_state, corpus, model)
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            t"{directory} is damaged ({error}). Run `bitsift cluster` again."
        ) from None
    return ResultBuilder(
        corpus=corpus,
        term_counts=recount_terms(corpus.texts, model.vocabulary, n_jobs=n_jobs),
        model=model,
        fit_state=fit_state,
        groups=groups,
        settings=settings,
        seed=seed,
        notes=notes,
        n_jobs=n_jobs,
        cluster_function=cluster_documents,
    ).build_result()


def _check_same_run(fit_state: FitState, corpus: Corpus, model: ClusterModel) -> None:
    sizes = len(fit_state.labels), len(fit_state.word_labels), int(fit_state.labels.max()) + 1
    expected = len(corpus), len(model.vocabulary), len(model.fitted_names)
    if sizes != expected:
        raise ValueError(
            f"its files come from different runs: expected (documents, words, clusters) = "
            f"{expected} in {_FIT_STATE_FILE}, got {sizes}"
        )
