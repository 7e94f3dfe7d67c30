"""``bitsift topics``."""

from pathlib import Path

from bitsift.cli.document_options import DEFAULT_COLUMNS, DEFAULT_WORDS, ColumnOptions, WordOptions
from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from bitsift.cli.runner import check_input, run_analysis
lazy from bitsift.documents.topics.api import find_topics
lazy from bitsift.documents.topics.result import Topics
lazy from bitsift.examples.docstrings import load_docstring_corpus


def run_topics(
    input: Path | None = None,
    /,
    *,
    k: int | None = None,
    max_k: int | None = None,
    resamples: int = 50,
    ensemble: Flag = False,
    columns: ColumnOptions = DEFAULT_COLUMNS,
    words: WordOptions = DEFAULT_WORDS,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Fit a mixed-membership topic model, and select the number of topics.

    Parameters
    ----------
    input
        A directory of documents, or a table with a column of text.
    k
        The number of topics. By default, the largest whose stability is close to the maximum.
    max_k
        The largest number of topics to evaluate. By default the range is extended as needed.
    resamples
        The number of resamples for each k that may still be selected.
    ensemble
        Derive the topics from those of all resamples.
    """
    check_input(input, run)

    def analyse_input() -> Topics:
        return find_topics(
            columns.load_corpus(input, reading, load_example=load_docstring_corpus),
            k,
            max_k=max_k,
            resamples=resamples,
            ensemble=ensemble,
            random_state=run.seed,
            n_jobs=run.jobs,
            **words.to_keywords(),
        )

    run_analysis("topics", run, analyse_input, input)
