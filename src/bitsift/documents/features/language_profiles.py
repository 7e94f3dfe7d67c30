"""Identification of each document's language in a corpus of several languages.

An *indicator* is a word that the corpus uses almost only in one language. A document has the
language with the most indicators in it. A *homograph* is a function word of one language that the
corpus uses as a content word of another, such as "war" in German and English.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.text.tokenizer import DIGIT_WORD_HASH, Tokens
from bitsift.documents.text.tokenizer_kernels import BOUNDARY_MASK, SENTENCE

_N_ITERATIONS, _MIN_INDICATOR_DOCUMENTS = 3, 2
#: An indicator's own language has this fraction of the sum of its relative document frequencies.
_MIN_INDICATOR_FRACTION = 0.9
#: Of a homograph's neighbors that have a language, at most this fraction are foreign.
_MAX_FOREIGN_FRACTION = 1 / 3


@dataclass(frozen=True)
class LanguageProfiles:
    """The stop words and the indicators of each language, most frequent language first.

    Attributes
    ----------
    stop_words
        For each ISO 639-1 code, the words that are not counted in its documents.
    indicator_hashes
        For each code, the hashes of its indicators, as in `Tokens.word_hashes`.
    """

    stop_words: frozendict[str, list[str]]
    indicator_hashes: frozendict[str, np.ndarray]

    def get_word_languages(self, tokens: Tokens) -> np.ndarray:
        """Return the index of the language that each of ``tokens.words`` indicates, or -1."""
        word_languages = np.full(len(tokens.words), -1, np.int8)
        for index, language in enumerate(self.stop_words):
            word_languages[np.isin(tokens.word_hashes, self.indicator_hashes[language])] = index
        return word_languages

    def mask_stop_words(self, words: pl.Series) -> np.ndarray:
        """Return a languages-by-words mask of the stop words."""
        rows = [words.is_in(stop_words).to_numpy() for stop_words in self.stop_words.values()]
        return np.array(rows, np.bool_).reshape(len(rows), len(words))

    @classmethod
    def from_state(
        cls, stop_words: Mapping[str, list[str]], indicator_hashes: Mapping[str, np.ndarray]
    ) -> LanguageProfiles:
        """Validate and restore the two saved attributes."""
        if set(stop_words) != set(indicator_hashes):
            raise ValueError(
                f"expected indicators for the languages {sorted(stop_words)}, "
                f"got {sorted(indicator_hashes)}"
            )
        return cls(
            frozendict((code, list(map(str, stop_words[code]))) for code in stop_words),
            frozendict((code, indicator_hashes[code].astype(np.uint64)) for code in stop_words),
        )


#: The profiles of a corpus in which every document has the same stop words.
SINGLE_LANGUAGE = LanguageProfiles(frozendict(), frozendict())


def fit_language_profiles(
    tokens: Tokens, words: pl.Series, is_included: np.ndarray, stop_words: Mapping[str, list[str]]
) -> tuple[LanguageProfiles, list[str]]:
    """Learn the indicators of each language by self-training, starting from its stop words.

    Parameters
    ----------
    tokens, words
        A sample of distinct documents, and ``tokens.words`` without clitics.
    is_included
        A mask of the tokens outside boilerplate, which may be in another language.
    stop_words
        The stop words of each of two or more languages, most frequent language first.

    Returns
    -------
    profiles : LanguageProfiles
        The fitted profiles.
    homographs : list of str
        The stop words that must be counted in the documents of other languages.
    """
    is_stop_word = LanguageProfiles(frozendict(stop_words), frozendict()).mask_stop_words(words)
    n_languages = len(stop_words)
    presence = build_presence(tokens, is_included, len(words))
    word_languages = np.where(is_stop_word.sum(axis=0) == 1, is_stop_word.argmax(axis=0), -1)
    for _ in range(_N_ITERATIONS):
        votes = count_language_votes(presence, word_languages, n_languages)
        word_languages = _find_indicators(presence, votes)
        word_languages[tokens.word_hashes == DIGIT_WORD_HASH] = -1
    votes = count_language_votes(presence, word_languages, n_languages)
    is_homograph = _find_homographs(tokens, is_included, votes, word_languages, is_stop_word)
    indicator_hashes = frozendict(
        (language, np.sort(tokens.word_hashes[word_languages == index]))
        for index, language in enumerate(stop_words)
    )
    profiles = LanguageProfiles(frozendict(stop_words), indicator_hashes)
    return profiles, words.filter(is_homograph).to_list()


def build_presence(tokens: Tokens, is_included: np.ndarray, n_words: int) -> sparse.csr_array:
    """Return the binary documents-by-words matrix of the included tokens."""
    presence = tokens.count_by_document(np.where(is_included, tokens.ids, np.int32(-1)), n_words)
    presence.data[:] = 1
    return presence


def count_language_votes(
    presence: sparse.csr_array, word_languages: np.ndarray, n_languages: int
) -> np.ndarray:
    """Return the documents-by-languages counts of distinct indicators."""
    votes: np.ndarray = presence @ (word_languages[:, None] == np.arange(n_languages))
    return votes


def _mask_members(votes: np.ndarray) -> np.ndarray:
    """Return a documents-by-languages mask of each document's language. A tie has none."""
    is_top = votes == votes.max(axis=1, keepdims=True)
    is_member: np.ndarray = is_top & (is_top.sum(axis=1, keepdims=True) == 1)
    return is_member


def _find_indicators(presence: sparse.csr_array, votes: np.ndarray) -> np.ndarray:
    """Return the language that each word indicates, or -1."""
    is_member = _mask_members(votes)
    frequencies = presence.T @ is_member
    rates = frequencies / np.maximum(is_member.sum(axis=0), 1)
    is_indicator = rates.max(axis=1) >= _MIN_INDICATOR_FRACTION * rates.sum(axis=1)
    is_indicator &= frequencies.max(axis=1) >= _MIN_INDICATOR_DOCUMENTS
    return np.where(is_indicator, rates.argmax(axis=1), -1)


def _find_homographs(
    tokens: Tokens,
    is_included: np.ndarray,
    votes: np.ndarray,
    word_languages: np.ndarray,
    is_stop_word: np.ndarray,
) -> np.ndarray:
    """Mask the stop words that occur in another language's documents, next to its words.

    A function word in a quoted foreign title or sentence is next to other foreign words instead,
    and remains a stop word.
    """
    documents = tokens.get_document_indices()
    token_languages, indicated = votes.argmax(axis=1)[documents], word_languages[tokens.ids]
    is_own_stop_word = is_stop_word[token_languages, tokens.ids]
    is_foreign_stop_word = is_stop_word.any(axis=0)[tokens.ids] & ~is_own_stop_word
    is_native = is_own_stop_word | (~is_foreign_stop_word & (indicated == token_languages))
    is_foreign = ~is_native & (is_foreign_stop_word | (indicated >= 0))
    is_candidate = is_included & is_foreign_stop_word & _mask_members(votes).any(axis=1)[documents]

    second = np.flatnonzero((tokens.boundaries & BOUNDARY_MASK) < SENTENCE)
    centers, neighbors = np.concatenate([second, second - 1]), np.concatenate([second - 1, second])
    ids, neighbors = tokens.ids[centers[is_candidate[centers]]], neighbors[is_candidate[centers]]
    n_native, n_foreign = (
        np.bincount(ids[mask[neighbors]], minlength=len(word_languages))
        for mask in (is_native, is_foreign)
    )
    # The words of a title are often shared by all languages, and then are neither.
    is_mostly_native = 2 * n_native >= np.bincount(ids, minlength=len(word_languages)).clip(4)
    is_rarely_foreign = n_foreign < _MAX_FOREIGN_FRACTION * (n_native + n_foreign)
    is_homograph: np.ndarray = is_mostly_native & is_rarely_foreign
    return is_homograph
