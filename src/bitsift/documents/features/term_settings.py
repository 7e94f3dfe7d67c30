"""The options that control term selection."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict


@dataclass(frozen=True, kw_only=True)
class TermSettings:
    """The options that control term selection.

    Attributes
    ----------
    language, stem, max_words, min_documents, stop_words, keep_words, keep_boilerplate
        See `TermCounter`.
    """

    language: str = "auto"
    stem: bool = False
    max_words: int | None = 20_000
    min_documents: int | None = None
    stop_words: Iterable[str] = ()
    keep_words: Iterable[str] = ()
    keep_boilerplate: bool = False


class TermKeywords(TypedDict, total=False):
    """The fields of `TermSettings` as keyword arguments.

    Attributes
    ----------
    language, stem, max_words, min_documents, stop_words, keep_words, keep_boilerplate
        See `TermCounter`.
    """

    language: str
    stem: bool
    max_words: int | None
    min_documents: int | None
    stop_words: Iterable[str]
    keep_words: Iterable[str]
    keep_boilerplate: bool


def to_word_list(words: Iterable[str] | None) -> list[str]:
    """Normalize the value of `stop_words` or `keep_words`.

    Parameters
    ----------
    words
        One word, several, or None.

    Returns
    -------
    list of str
        The words.
    """
    return [words] if isinstance(words, str) else [] if words is None else list(map(str, words))
