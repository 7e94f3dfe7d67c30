"""``bitsift cluster``."""

from functools import partial
from pathlib import Path
from typing import Literal

from bitsift.cli.document_options import DEFAULT_COLUMNS, DEFAULT_WORDS, ColumnOptions, WordOptions
from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from bitsift.cli.runner import check_input, run_analysis
lazy from bitsift.documents.clustering.api import cluster_documents
lazy from bitsift.documents.clustering.results import ClusterResult
lazy from bitsift.output.cluster_state import get_workbook_writers

Algorithm = Literal["sequential", "two-phase", "agglomerative", "two-phase-agglomerative"]


def run_cluster(
    input: Path | None = None,
    /,
    *,
    k: int | None = None,
    max_k: int | None = None,
    granularity: Literal["coarse", "auto", "fine"] = "auto",
    encoder: str = "auto",
    embeddings: Path | None = None,
    algorithm: Algorithm = "sequential",
    starts: int | None = None,
    by: str | None = None,
    xlsx: Flag = False,
    columns: ColumnOptions = DEFAULT_COLUMNS,
    words: WordOptions = DEFAULT_WORDS,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Cluster documents into nested, named themes, by their words and their meaning.

    Parameters
    ----------
    input
        A directory of text files, a text file with one document per line, or a table.
    k
        The number of clusters. By default it is selected from the data.
    max_k
        The largest number of clusters to evaluate. By default the range is extended as needed.
    granularity
        The level of the hierarchy that gives the labels.
    encoder
        The sentence encoder: auto, none, a model's name on the Hugging Face Hub, or its directory.
    embeddings
        Your own embeddings, one row per document: a .npy, .parquet or .csv file.
    algorithm
        The information-bottleneck method. The default recovers topics best.
    starts
        The number of random initializations: by default 10, or 4 for a large corpus.
    by
        A column to break the clusters down by, such as a region or a date.
    xlsx
        Also write the assignments as a workbook.
    """
    check_input(input, run)

    def analyse_input() -> ClusterResult:
        return cluster_documents(
            columns.load_corpus(input, reading, typed_column=by),
            k,
            max_k=max_k,
            granularity=granularity,
            encoder=encoder,
            embeddings=embeddings,
            algorithm=algorithm,
            n_init=starts,
            by=by,
            random_state=run.seed,
            n_jobs=run.jobs,
            **words.to_keywords(),
        )

    get_writers = partial(get_workbook_writers, enabled=xlsx)
    run_analysis("cluster", run, analyse_input, input, embeddings, more_files=get_writers)
