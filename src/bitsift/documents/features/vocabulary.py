"""A fitted vocabulary, and the counting of its terms in documents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.text_store import iter_batches
from bitsift.documents.core.count_matrix import stack_blocks, sum_counts
from bitsift.documents.features.boilerplate import Boilerplate
from bitsift.documents.features.language_profiles import (
    SINGLE_LANGUAGE,
    LanguageProfiles,
    build_presence,
    count_language_votes,
)
from bitsift.documents.features.stemming import find_term_columns
from bitsift.documents.text.languages import LANGUAGE_NAMES
from bitsift.documents.text.preprocessing import TOKENIZER_VERSION
from bitsift.documents.text.tokenizer import EMOJI_START, UNSPACED_LETTER, Tokens, tokenize
from bitsift.resampling import parallel_map

#: A documents-by-terms count matrix, and each document's number of out-of-vocabulary tokens.
type CountsWithUnknown = tuple[sparse.csr_array, np.ndarray]

#: This much text is tokenized at once. The vocabulary of a larger corpus is fitted on a sample.
BATCH_BYTES = 80_000_000
_CLITIC = r"'(?:s|m|d|re|ve|ll)$|^(?:[cdjlmnst]|qu|all|dell|nell|sull|un)'"


class VocabularyState(TypedDict):
    """The saved form of `Vocabulary`.

    Attributes
    ----------
    words, terms, stop_words, tokenizer_version
        See `Vocabulary`.
    stemmer
        The comma-separated `Vocabulary.stemmer_languages`, or None without stemming.
    language_stop_words, language_indicators
        `LanguageProfiles.stop_words` and `LanguageProfiles.indicator_hashes`.
    passages, drop_quotes
        `Boilerplate.passage_hashes` and `Boilerplate.drop_quotes`.
    """

    words: list[str]
    terms: list[str]
    stemmer: str | None
    stop_words: Sequence[str]
    language_stop_words: dict[str, list[str]]
    language_indicators: dict[str, np.ndarray]
    passages: np.ndarray
    drop_quotes: bool
    tokenizer_version: int


@dataclass(frozen=True)
class Vocabulary:
    """The terms of a count matrix, and the preprocessing needed to count them in new text.

    Attributes
    ----------
    words
        The display name of each column: an unstemmed word, even if stems are counted.
    terms
        The word or stem that each column counts. See `stemming.build_terms`.
    stemmer_languages
        The ISO 639-1 codes of the stemmers. Empty if whole words are counted.
    stop_words
        The words that are never counted, whatever their stem and their document's language.
    boilerplate
        The passages that are excluded.
    languages
        The stop words that depend on each document's language.
    tokenizer_version
        The version of the tokenizer's rules.
    """

    words: pl.Series
    terms: pl.Series
    stemmer_languages: tuple[str, ...]
    stop_words: tuple[str, ...]
    boilerplate: Boilerplate
    languages: LanguageProfiles = SINGLE_LANGUAGE
    tokenizer_version: int = TOKENIZER_VERSION

    def __len__(self) -> int:
        return len(self.words)

    def get_columns(self, words: pl.Series) -> np.ndarray:
        """Return the column that counts each word, in any language, or -1."""
        words = strip_clitics(words)
        columns = find_term_columns(words, self.terms, self.words, self.stemmer_languages)
        return np.where(words.is_in(self.stop_words).to_numpy(), -1, columns).astype(np.int32)

    def get_token_columns(self, tokens: Tokens) -> np.ndarray:
        """Return the column that counts each token, or -1, as for a stop word or boilerplate."""
        used_ids = np.flatnonzero(np.bincount(tokens.ids, minlength=len(tokens.words)))
        word_columns = np.full(len(tokens.words), -1, np.int32)
        word_columns[used_ids] = self.get_columns(tokens.words.gather(used_ids))
        return TokenFilter.build(tokens, self.boilerplate, self.languages).map_tokens(
            tokens, word_columns
        )

    def detect_document_languages(self, texts: pl.Series) -> np.ndarray:
        """Return the index of each document's language, or -1 if there is no evidence for one."""
        tokens = tokenize(texts, version=self.tokenizer_version)
        presence = build_presence(tokens, ~self.boilerplate.mask_tokens(tokens), len(tokens.words))
        word_languages = self.languages.get_word_languages(tokens)
        votes = count_language_votes(presence, word_languages, len(self.languages.stop_words))
        return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)

    def count_terms(self, texts: pl.Series, *, n_jobs: int | None = None) -> CountsWithUnknown:
        """Return the documents-by-terms counts, and each document's out-of-vocabulary count."""
        unknown_counts = []

        def iter_batch_counts() -> Iterator[sparse.csr_array]:
            for batch in iter_batches(texts, BATCH_BYTES):
                counts, batch_unknown_counts = self._count_batch(batch, n_jobs)
                unknown_counts.append(batch_unknown_counts)
                yield counts

        return stack_blocks(iter_batch_counts()), np.concatenate(unknown_counts)

    def _count_batch(self, texts: pl.Series, n_jobs: int | None) -> CountsWithUnknown:
        tokens = tokenize(texts, n_jobs=n_jobs, version=self.tokenizer_version)
        return self.count_tokens(tokens, n_jobs=n_jobs)

    def count_tokens(self, tokens: Tokens, *, n_jobs: int | None = None) -> CountsWithUnknown:
        """Return the output of `count_terms` for tokenized documents."""
        columns = self.get_columns(tokens.words)
        is_content = is_content_word(strip_clitics(tokens.words), self.stop_words)
        columns[(columns < 0) & is_content] = len(self)
        token_filter = TokenFilter.build(tokens, self.boilerplate, self.languages)
        counts = count_columns(tokens, columns, len(self) + 1, token_filter, n_jobs)
        return select_columns(counts, np.arange(len(self)))

    def to_state(self) -> VocabularyState:
        """Return the state that a model file stores."""
        return {
            "words": self.words.to_list(),
            "terms": self.terms.to_list(),
            "stemmer": ",".join(self.stemmer_languages) or None,
            "stop_words": self.stop_words,
            "language_stop_words": dict(self.languages.stop_words),
            "language_indicators": dict(self.languages.indicator_hashes),
            "passages": self.boilerplate.passage_hashes,
            "drop_quotes": self.boilerplate.drop_quotes,
            "tokenizer_version": self.tokenizer_version,
        }

    @classmethod
    def from_state(cls, state: VocabularyState) -> Vocabulary:
        """Validate and restore the output of `to_state`."""
        words, terms = list(map(str, state["words"])), list(map(str, state["terms"]))
        if not len(words) == len(terms) == len(set(terms)):
            raise ValueError(
                f"expected one distinct term per word, got {len(words)} words and {len(terms)} "
                f"terms, {len(set(terms))} of them distinct"
            )
        stemmers = () if state["stemmer"] is None else tuple(str(state["stemmer"]).split(","))
        if not set(stemmers) <= LANGUAGE_NAMES.keys():
            raise ValueError(f"expected language codes as the stemmer, got {state['stemmer']!r}")
        tokenizer_version = state["tokenizer_version"]
        if tokenizer_version not in range(1, TOKENIZER_VERSION + 1):
            raise ValueError(
                f"expected a tokenizer version from 1 to {TOKENIZER_VERSION}, "
                f"got {tokenizer_version!r}"
            )
        passage_hashes = np.sort(state["passages"].astype(np.uint64).ravel())
        return cls(
            pl.Series("word", words, pl.String),
            pl.Series("term", terms, pl.String),
            stemmers,
            tuple(map(str, state["stop_words"])),
            Boilerplate(passage_hashes, bool(state["drop_quotes"])),
            LanguageProfiles.from_state(state["language_stop_words"], state["language_indicators"]),
            tokenizer_version,
        )


@dataclass(frozen=True)
class TokenFilter:
    """Excludes tokens by context: boilerplate, and the stop words of their document's language.

    Attributes
    ----------
    boilerplate
        The passages that are excluded.
    word_languages
        For each word of one token stream, the index of the language that it indicates, or -1.
    is_stop_word
        A languages-by-words mask. It has no rows for a corpus in one language.
    """

    boilerplate: Boilerplate
    word_languages: np.ndarray
    is_stop_word: np.ndarray

    @classmethod
    def build(
        cls, tokens: Tokens, boilerplate: Boilerplate, languages: LanguageProfiles
    ) -> TokenFilter:
        """Build the filter for `tokens` and for any subset of its documents."""
        words = strip_clitics(tokens.words) if languages.stop_words else tokens.words
        return cls(
            boilerplate, languages.get_word_languages(tokens), languages.mask_stop_words(words)
        )

    def map_tokens(self, tokens: Tokens, word_columns: np.ndarray) -> np.ndarray:
        """Return the entry of `word_columns` for each token, or -1 if the token is excluded."""
        token_columns: np.ndarray = word_columns.take(tokens.ids)
        token_columns[self._mask_tokens(tokens)[0]] = -1
        return token_columns

    def count_words(self, tokens: Tokens) -> np.ndarray:
        """Return the languages-by-words counts of the included tokens, with at least one row."""
        counts = np.zeros((max(len(self.is_stop_word), 1), len(tokens.words)), np.int64)
        for block in tokens.iter_blocks():
            is_excluded, token_languages = self._mask_tokens(block)
            cells = (token_languages * counts.shape[1] + block.ids)[~is_excluded]
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
        return counts

    def _mask_tokens(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray | int]:
        """Return a mask of the excluded tokens, and the language index of their documents."""
        is_boilerplate = self.boilerplate.mask_tokens(tokens)
        if not len(self.is_stop_word):
            return is_boilerplate, 0
        presence = build_presence(tokens, ~is_boilerplate, len(self.word_languages))
        votes = count_language_votes(presence, self.word_languages, len(self.is_stop_word))
        token_languages = np.repeat(votes.argmax(axis=1), np.diff(tokens.offsets))
        return is_boilerplate | self.is_stop_word[token_languages, tokens.ids], token_languages


def strip_clitics(words: pl.Series) -> pl.Series:
    """Strip possessives, contracted verbs and elided articles.

    Parameters
    ----------
    words
        Lower-case words with ASCII apostrophes.

    Returns
    -------
    Series
        The words without clitics, in the same order.
    """
    return words.str.replace_all(_CLITIC, "")


def is_content_word(words: pl.Series, stop_words: Iterable[str]) -> np.ndarray:
    """Return a mask that excludes stop words, single letters, numbers and long identifiers.

    Parameters
    ----------
    words
        The output of `strip_clitics`.
    stop_words
        The words to exclude.

    Returns
    -------
    ndarray of bool
        True for each content word. An emoji, or a single character of Hangul or of an unspaced
        script, is one.
    """
    lengths = words.str.len_chars()
    is_long_enough = (lengths > 1) | words.str.contains(rf"{UNSPACED_LETTER}|\p{{Hangul}}")
    is_word = is_long_enough & (lengths <= 40) & words.str.contains(r"\p{L}")
    is_word |= words.str.contains(f"^{EMOJI_START}")
    return (is_word & ~words.is_in(list(stop_words))).to_numpy()


def select_columns(counts: sparse.csr_array, columns: np.ndarray) -> CountsWithUnknown:
    """Return the counts in `columns`, and each row's total in the other columns."""
    selected = counts[:, columns]
    return selected, sum_counts(counts, axis=1) - sum_counts(selected, axis=1)


def count_columns(
    tokens: Tokens,
    word_columns: np.ndarray,
    n_columns: int,
    token_filter: TokenFilter,
    n_jobs: int | None,
) -> sparse.csr_array:
    """Count each token in its word's column, skipping the column -1 and excluded tokens."""
    blocks = (replace(block, words=block.words.clear()) for block in tokens.iter_blocks())
    shared = (word_columns, n_columns, token_filter)
    return stack_blocks(
        parallel_map(
            _count_block, blocks, shared=shared, n_jobs=n_jobs, label="Counting", local=True
        )
    )


def _count_block(
    word_columns: np.ndarray, n_columns: int, token_filter: TokenFilter, tokens: Tokens
) -> sparse.csr_array:
    counts = tokens.count_by_document(token_filter.map_tokens(tokens, word_columns), n_columns)
    counts.sort_indices()
    return counts
