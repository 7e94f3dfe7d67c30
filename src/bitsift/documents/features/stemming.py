"""The mapping from words to terms, in corpora of one or several languages.

A word has one term in the whole corpus, so that a name which several languages share links their
documents. With several stemmers a term is prefixed by its language, as in "de:rechnung", so that
unrelated words with equal stems stay separate.
"""

import numpy as np
import polars as pl

from bitsift.documents.text.languages import stem_words


def build_terms(
    words: pl.Series, stemmer_languages: tuple[str, ...], word_languages: np.ndarray
) -> pl.Series:
    """Stem each word with the stemmer of its own language.

    Parameters
    ----------
    words
        Lower-case words.
    stemmer_languages
        The ISO 639-1 codes of the stemmers. If it is empty, each word is its own term.
    word_languages
        For each word, an index into `stemmer_languages`.

    Returns
    -------
    Series
        The term of each word.

    Examples
    --------
    >>> build_terms(pl.Series(["bills", "rechnungen"]), ("en", "de"), np.array([0, 1])).to_list()
    ['en:bill', 'de:rechnung']
    """
    if len(stemmer_languages) < 2:
        return stem_words(words, stemmer_languages[0]) if stemmer_languages else words
    terms = words.clone()
    for index, language in enumerate(stemmer_languages):
        indices = np.flatnonzero(word_languages == index)
        terms = terms.scatter(indices, f"{language}:" + stem_words(words.gather(indices), language))
    return terms


def find_term_columns(
    words: pl.Series, terms: pl.Series, display_words: pl.Series, stemmer_languages: tuple[str, ...]
) -> np.ndarray:
    """Find the term of each word, whose language is unknown.

    If several stemmers give a known term, the term whose display word is closest is selected.

    Parameters
    ----------
    words
        Lower-case words.
    terms, display_words
        The known terms, and an unstemmed word for each.
    stemmer_languages
        The ISO 639-1 codes of the stemmers that built `terms`.

    Returns
    -------
    ndarray
        For each word, an index into `terms`, or -1.
    """
    candidates = np.array(
        [
            build_terms(words, stemmer_languages, np.full(len(words), index))
            .replace_strict(terms, np.arange(len(terms)), default=-1)
            .to_numpy()
            for index in range(max(len(stemmer_languages), 1))
        ]
    )
    columns: np.ndarray = candidates.max(axis=0)
    for index in np.flatnonzero((candidates >= 0).sum(axis=0) > 1).tolist():
        matches = [column for column in candidates[:, index].tolist() if column >= 0]
        distances = [_compute_suffix_distance(words[index], display_words[i]) for i in matches]
        columns[index] = matches[np.argmin(distances)]
    return columns


def _compute_suffix_distance(first: str, second: str) -> int:
    """Return the number of characters of both words after their common prefix."""
    prefix_length = next(
        (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b),
        min(len(first), len(second)),
    )
    return len(first) + len(second) - 2 * prefix_length
