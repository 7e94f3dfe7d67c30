"""The options that the commands on documents share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from cyclopts import Parameter

from bitsift.cli.options import Flag, split_names
from bitsift.cli.read_options import ReadOptions
from bitsift.data.errors import InputError
lazy from bitsift.data.corpus import Corpus
lazy from bitsift.documents.features.term_settings import TermKeywords
lazy from bitsift.examples.tickets import generate_ticket_corpus
lazy from bitsift.readers.core.decoding import read_text
lazy from bitsift.readers.corpus import read_corpus


@Parameter(name="*", group="Columns")
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The roles of the columns of a table.

    Parameters
    ----------
    text
        The column with the documents. Repeat it to join several, such as subject and body.
    id
        The column that identifies each document.
    truth
        A column of known labels. They are used only for scoring.
    where
        Use only the rows with COLUMN=VALUE. On assignments.csv, cluster=3 drills into a cluster.
    """

    text: list[str] | None = None
    id: str | None = None
    truth: str | None = None
    where: str | None = None

    def load_corpus(
        self,
        path: Path | None,
        read_options: ReadOptions,
        *,
        typed_column: str | None = None,
        load_example: Callable[[], Corpus] | None = None,
    ) -> Corpus:
        """Read the documents at `path`, or the built-in example if it is None.

        `typed_column` names a column that the analysis uses, so its type must be unambiguous.
        `load_example` replaces the default example, the synthetic tickets.
        """
        if self.where is not None and "=" not in self.where:
            raise InputError(f"--where takes COLUMN=VALUE, such as cluster=3, got {self.where!r}.")
        if path is None:
            if self.text or self.id or self.truth:
                raise InputError("The example has its own --text, --id and --truth. Omit them.")
            corpus = (load_example or generate_ticket_corpus)()
        else:
            corpus = read_corpus(
                path,
                text=self.text,
                id=self.id,
                truth=self.truth,
                use=typed_column,
                **read_options.to_keywords(),
            )
            corpus = replace(corpus, text_columns=tuple(self.text or ()))
        return corpus.where(*self.where.split("=", 1)) if self.where else corpus


@Parameter(name="*", group="Words")
@dataclass(frozen=True, kw_only=True)
class WordOptions:
    """The term selection options.

    Parameters
    ----------
    language
        The stop word lists: auto, none, or names or codes such as german or de,en.
    stem
        Count the inflections of a word together. The default for cluster, but not for topics.
    stop_words
        Additional words to ignore: separated by commas, or a file of them.
    keep_words
        Words that are always counted, given in the same way.
    keep_boilerplate
        Count footers, signatures and quoted replies like any other text.
    max_words
        The maximum vocabulary size. The most informative words are kept.
    min_documents
        The minimum number of different documents that contain a word. By default it depends on
        the corpus size.
    """

    language: str = "auto"
    stem: bool | None = None
    stop_words: list[str] | None = None
    keep_words: list[str] | None = None
    keep_boilerplate: Flag = False
    max_words: int = 20_000
    min_documents: int | None = None

    def to_keywords(self) -> TermKeywords:
        """Return the options as arguments for `cluster_documents` or `find_topics`."""
        keywords: TermKeywords = {
            "language": self.language,
            "stop_words": _expand_word_files(self.stop_words),
            "keep_words": _expand_word_files(self.keep_words),
            "keep_boilerplate": self.keep_boilerplate,
            "max_words": self.max_words,
            "min_documents": self.min_documents,
        }
        return keywords if self.stem is None else keywords | {"stem": self.stem}


DEFAULT_COLUMNS, DEFAULT_WORDS = ColumnOptions(), WordOptions()


def _expand_word_files(values: list[str] | None) -> list[str]:
    """Expand each value that names a file into the words in it."""
    words = []
    for value in split_names(values) or []:
        is_file = Path(value).suffix.lower() in (".txt", ".csv") or Path(value).is_file()
        words += read_text(value)[0].split() if is_file else [value]
    return words
