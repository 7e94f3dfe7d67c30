"""Extraction of the phrases that can name a theme.

A phrase is a run of terms within a clause. It is identified by their stems, so "card was declined"
and "cards declined" are one phrase with two wordings.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.features.vocabulary import strip_clitics
from bitsift.documents.naming.phrase_roles import (
    BREAK,
    CONNECTOR,
    CONTENT,
    DETERMINER,
    NEGATION,
    PARTICLE,
    UNKNOWN,
    TaggedTokens,
)

#: The limits of a phrase: its terms, its bigrams in an unspaced script, and its words.
_MAX_TERMS, _MAX_BIGRAMS, _MAX_WORDS = 4, 8, 5
_MAX_GAP_TOKENS = 3
#: The weight of an occurrence that directly follows, or precedes, another content word. It is
#: probably a fragment, such as "minister" or "political".
_FRAGMENT_WEIGHTS = 0.4, 0.15
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Phrases:
    """The phrases of a sample. Its length is the number of phrases.

    Attributes
    ----------
    tokens
        The tokens of the sample.
    columns, codes
        For each phrase, the vocabulary columns of its content terms, padded with -1, and the codes
        of all its terms, padded with 0.
    word_counts
        The number of words of each phrase. An unspaced script has one word per two letters.
    presence
        A documents-by-phrases matrix: 1 where the phrase occurs, and less for a fragment.
    occurrences
        The `phrase`, `document`, `weight`, and `first` and `last` token of each occurrence.
    """

    tokens: TaggedTokens
    columns: np.ndarray
    codes: np.ndarray
    word_counts: np.ndarray
    presence: sparse.csr_array
    occurrences: pl.DataFrame

    def __len__(self) -> int:
        return len(self.columns)

    def get_codes(self, phrase: int) -> frozenset[int]:
        """Return the codes of the phrase's terms."""
        return frozenset(self.codes[phrase].tolist()) - {0}

    def find_words(self, words: Collection[str]) -> np.ndarray:
        """Return a mask of the one-word phrases that occur as one of `words`."""
        singles = self.occurrences.filter(pl.col("first") == pl.col("last"))
        is_listed = self.tokens.words.gather(singles["first"]).is_in(list(words))
        return np.bincount(singles["phrase"].filter(is_listed), minlength=len(self)) > 0

    def find_wordings(self, phrases: np.ndarray) -> pl.DataFrame:
        """Return the occurrences of the commonest `wording` of each of the given phrases."""
        occurrences = self.occurrences.filter(pl.col("phrase").is_in(phrases.tolist()))
        firsts, lasts = occurrences["first"].to_numpy(), occurrences["last"].to_numpy()
        lengths = lasts - firsts + 1
        rows = np.repeat(np.arange(len(firsts)), lengths)
        indices = np.arange(len(rows)) + (lasts + 1 - np.cumsum(lengths))[rows]
        is_first = indices == firsts[rows]
        parts = self.tokens.shown.gather(indices)
        # A bigram that starts a phrase is shown whole.
        is_whole = pl.Series(is_first & self.tokens.is_unspaced[indices])
        parts = self.tokens.words.gather(indices).zip_with(is_whole, parts)
        wordings = (
            pl.DataFrame({"row": rows, "part": parts})
            .filter(self.tokens.is_shown[indices])
            .group_by("row", maintain_order=True)
            .agg(pl.col("part").str.join(""))["part"]
        )
        votes = pl.col("weight").sum().over("phrase", "wording").round(3)
        return (
            occurrences.with_columns(wording=strip_clitics(wordings.str.strip_chars_start()))
            .sort(-votes, pl.col("wording").str.len_chars(), "wording", "first")
            .filter(pl.col("wording") == pl.col("wording").first().over("phrase"))
        )


def extract_phrases(tokens: TaggedTokens, is_exempt: np.ndarray) -> Phrases:
    """Find the phrases that occur in at least two documents.

    Parameters
    ----------
    tokens
        The tokens of distinct documents.
    is_exempt
        A mask of the documents whose phrases need no second document.

    Returns
    -------
    Phrases
    """
    terms = np.flatnonzero(tokens.roles <= PARTICLE)
    runs = _find_repeated_runs(tokens, terms, is_exempt)
    starts, stops = runs["start"].to_numpy(), runs["stop"].to_numpy()
    firsts, lasts = terms[starts], terms[stops - 1]
    shown_counts = np.cumsum(np.where(tokens.is_unspaced, 0.5, tokens.is_shown))
    word_counts = shown_counts[lasts] - shown_counts[firsts] + 1
    occurrences = (
        runs.with_columns(
            first=firsts,
            last=lasts,
            word_count=word_counts,
            weight=_weigh_occurrences(tokens, firsts, lasts),
        )
        .filter(pl.col("weight") > 0, pl.col("word_count") <= _MAX_WORDS)
        .with_columns(phrase=pl.col("key").rank("dense").cast(pl.Int32) - 1)
    )
    examples = occurrences.sort("phrase", "word_count", "first").unique(
        "phrase", keep="first", maintain_order=True
    )
    starts, stops = examples["start"].to_numpy(), examples["stop"].to_numpy()
    indices = starts[:, None] + np.arange((stops - starts).max(initial=1))
    is_term, indices = indices < stops[:, None], terms.take(indices, mode="clip")
    columns, codes = np.where(is_term, tokens.columns[indices], -1), tokens.codes[indices] * is_term
    entries = occurrences.group_by("document", "phrase").agg(pl.col("weight").max())
    coordinates = entries["document"].to_numpy(), entries["phrase"].to_numpy()
    presence = sparse.csr_array(
        (entries["weight"].to_numpy(), coordinates), shape=(len(is_exempt), len(examples))
    )
    occurrences = occurrences.select("phrase", "document", "weight", "first", "last")
    return Phrases(tokens, columns, codes, examples["word_count"].to_numpy(), presence, occurrences)


def _find_repeated_runs(
    tokens: TaggedTokens, terms: np.ndarray, is_exempt: np.ndarray
) -> pl.DataFrame:
    """Return the `key`, `document`, and `start` and `stop` in `terms`, of each repeated run."""
    is_continued = _link_terms(tokens, terms)
    codes, documents = tokens.codes[terms], tokens.documents[terms]
    max_lengths = np.where(tokens.is_unspaced[terms], _MAX_BIGRAMS, _MAX_TERMS)
    starts, keys, runs = np.arange(len(terms)), codes, []
    for length in range(1, _MAX_BIGRAMS + 1):
        run_documents = documents[starts]
        ids = pl.Series(keys).rank("dense").to_numpy()
        any_document = np.zeros(len(ids) + 1, documents.dtype)
        any_document[ids] = run_documents
        is_evidence = (any_document[ids] != run_documents) | is_exempt[run_documents]
        is_repeated = np.bincount(ids, is_evidence)[ids] > 0
        starts, keys = starts[is_repeated], keys[is_repeated]
        columns = {"key": keys, "document": documents[starts], "start": starts}
        runs.append(pl.DataFrame(columns | {"stop": starts + length}))
        # Only a repeated run can be the prefix of a longer repeated run.
        is_extended = is_continued[starts + length - 1] & (length < max_lengths[starts])
        starts, keys = starts[is_extended], keys[is_extended]
        is_new = np.all(
            [codes[starts + step] != codes[starts + length] for step in range(length)], 0
        )
        starts, keys = starts[is_new], keys[is_new]
        keys = keys * _HASH_MULTIPLIER + codes[starts + length]
    return pl.concat(runs)


def _link_terms(tokens: TaggedTokens, terms: np.ndarray) -> np.ndarray:
    """Return a mask of the terms that a phrase can join to the next term."""
    barrier_counts = np.diff(np.cumsum((tokens.roles >= BREAK) | ~tokens.is_linked)[terms])
    connector_counts = np.diff(np.cumsum(tokens.roles == CONNECTOR)[terms])
    is_continued = np.zeros(len(terms), np.bool_)
    is_continued[:-1] = (
        (barrier_counts == 0)
        & (np.diff(terms) <= _MAX_GAP_TOKENS + 1)
        & (connector_counts <= np.where(tokens.is_english[terms[1:]], 1, 2))
    )
    return is_continued


def _weigh_occurrences(tokens: TaggedTokens, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Return 1 for a complete phrase, less for a fragment, and 0 for one that cannot be a name."""
    roles, is_linked = np.append(tokens.roles, BREAK), np.append(tokens.is_linked, False)
    before = np.where(is_linked[firsts], roles[firsts - 1], BREAK)
    after = np.where(is_linked[lasts + 1], roles[lasts + 1], BREAK)
    is_spaced = ~tokens.is_unspaced[firsts]
    weights = np.where(is_spaced & np.isin(before, (CONTENT, UNKNOWN)), _FRAGMENT_WEIGHTS[0], 1.0)
    weights[is_spaced & np.isin(after, (CONTENT, PARTICLE))] *= _FRAGMENT_WEIGHTS[1]
    # A verb is incomplete without its object, or without the auxiliary of its question.
    weights[(after == DETERMINER) | tokens.is_inverted_subject(firsts)] *= _FRAGMENT_WEIGHTS[0]
    is_bare_negation = (roles[firsts] == NEGATION) & (before == BREAK) & is_linked[firsts]
    weights[is_bare_negation & (tokens.words.gather(firsts) == "not").to_numpy()] *= (
        _FRAGMENT_WEIGHTS[1]
    )
    content_counts = np.cumsum(roles == CONTENT)
    is_valid = (
        (content_counts[lasts] - content_counts[firsts] + (roles[firsts] == CONTENT) > 0)
        & (roles[firsts] != PARTICLE)
        & ((roles[lasts] != NEGATION) | ~tokens.is_english[lasts])
        & (before != NEGATION)  # "Working" must not be taken from "not working".
    )
    return np.where(is_valid, weights, 0.0)
