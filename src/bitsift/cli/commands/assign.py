"""``bitsift assign``."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from bitsift.cli.document_options import DEFAULT_COLUMNS, ColumnOptions
from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from bitsift.cli.runner import check_input, run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.data.corpus import Corpus
lazy from bitsift.documents.clustering.api import cluster_documents
lazy from bitsift.documents.clustering.assignment import assign_documents
lazy from bitsift.documents.clustering.results import AssignResult
lazy from bitsift.examples.tickets import split_ticket_corpus
lazy from bitsift.output.cluster_state import get_workbook_writers, load_renamed_model


def run_assign(
    model: Path | None = None,
    input: Path | None = None,
    /,
    *,
    names: Path | None = None,
    encoder: str | None = None,
    embeddings: Path | None = None,
    by: str | None = None,
    xlsx: Flag = False,
    columns: ColumnOptions = DEFAULT_COLUMNS,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Assign new documents to saved clusters, and flag the outliers.

    Parameters
    ----------
    model
        The model.bitsift of a cluster run, or that run's output directory.
    input
        The new documents, in any format that cluster reads.
    names
        A table of cluster names. By default, the names.csv in the model's directory.
    encoder
        A directory with the weights of the model's encoder, where it cannot be downloaded.
    embeddings
        The embeddings of the new documents, if the model was fitted on your own.
    by
        A column to break the clusters down by, such as a region or a date.
    xlsx
        Also write the assignments as a workbook.
    """
    if model and not input and not run.example:
        raise InputError("Give both the model and the new documents: bitsift assign MODEL INPUT.")
    check_input(input, run)

    def load_corpus(text_columns: tuple[str, ...], notes: list[str]) -> Corpus:
        """Read the input from the model's text columns if it has them, and add a note if so."""
        if text_columns and not columns.text:
            with suppress(InputError):
                model_columns = replace(columns, text=list(text_columns))
                corpus = model_columns.load_corpus(input, reading, typed_column=by)
                notes.append(f"Read the text from {' and '.join(text_columns)}, as when fitting.")
                return corpus
        return columns.load_corpus(input, reading, typed_column=by)

    def analyse_input() -> AssignResult:
        fitted, notes = load_renamed_model(model, names) if model else (None, [])
        corpus = load_corpus(fitted.text_columns if fitted else (), notes)
        if fitted is None:
            train, corpus = split_ticket_corpus(corpus)
            fitted = cluster_documents(train, random_state=run.seed, n_jobs=run.jobs).model
        corpus = replace(corpus, guesses=(*corpus.guesses, *notes))
        return assign_documents(
            fitted,
            corpus,
            encoder=encoder,
            embeddings=embeddings,
            by=by,
            random_state=run.seed,
            n_jobs=run.jobs,
        )

    get_writers = partial(get_workbook_writers, enabled=xlsx)
    run_analysis("assign", run, analyse_input, model, input, embeddings, more_files=get_writers)
