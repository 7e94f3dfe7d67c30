"""Extraction of the words and bigrams that characterize clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.core.count_matrix import get_csr_arrays, normalize_rows, sum_counts
from bitsift.documents.core.top_k_kernels import score_rows
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.features.vocabulary import strip_clitics
from bitsift.documents.text.tokenizer_kernels import ADJACENT, BOUNDARY_MASK

#: A word's presence in a document is 1 when it occurs once per this many tokens.
_SATURATION_TOKENS = 300
_MAX_PHRASES = 3
#: The fractions of a top word's occurrences at which a phrase is listed, and replaces the word.
_LISTED_COVERAGE, _REPLACING_COVERAGE = 0.25, 0.8


class _Phrase(NamedTuple):
    """A bigram's most frequent inflection, and the fraction of each top word that it covers."""

    text: str
    coverage: dict[int, float]


def compute_distinctiveness(masses: np.ndarray) -> np.ndarray:
    """Score each word in each cluster by its term of the cluster's KL divergence from the corpus.

    A frequent word has a large term even at a small lift, so the term is multiplied by the cube
    root of the lift.
    """
    # With an encoder, a theme can consist of documents without any known word.
    totals = masses.sum(axis=1, keepdims=True).clip(1e-30)
    probabilities = np.ascontiguousarray(masses / totals, np.float32)
    if len(masses) == 1:
        return probabilities
    marginal = (masses.sum(axis=0) / masses.sum()).astype(np.float32)
    log_lift = np.log((probabilities + 1e-30) / (marginal + 1e-30))
    scores: np.ndarray = probabilities * log_lift * np.exp(log_lift / 3)
    return scores


def select_top_columns(scores: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the indices of the `n_columns` highest positive scores, highest first."""
    threshold = np.partition(scores, -n_columns)[-n_columns] if len(scores) > n_columns else 0
    columns = np.flatnonzero((scores > 0) & (scores >= threshold))
    return columns[np.argsort(-scores[columns], kind="stable")][:n_columns]


def _rank_columns(
    scores: np.ndarray, frequency_scores: np.ndarray, masses: np.ndarray, n_columns: int
) -> np.ndarray:
    """Return one cluster's top columns by `scores`, continued by `frequency_scores`."""
    columns = select_top_columns(scores, n_columns)
    if len(columns) < n_columns:
        others = select_top_columns(np.where(scores > 0, 0, frequency_scores), n_columns)
        columns = np.concatenate([columns, others])[:n_columns]
    # A cluster with the distribution of the corpus is described by its frequent words.
    return columns if len(columns) else select_top_columns(masses, n_columns)


@dataclass(frozen=True)
class KeywordExtractor:
    """Extracts top words for any labeling of one corpus.

    Attributes
    ----------
    term_counts
        The corpus.
    weights
        The sample weight of each document. It is 0 for a duplicate of an earlier one.
    """

    term_counts: TermCounts
    weights: np.ndarray

    @cached_property
    def joint(self) -> sparse.csr_array:
        """The unnormalized documents-by-words joint distribution."""
        return normalize_rows(self.term_counts.counts, self.weights)

    def compute_cluster_masses(self, labels: np.ndarray) -> np.ndarray:
        """Return the unnormalized clusters-by-words joint distribution."""
        return self._sum_by_cluster(self.joint, labels)

    def find_top_words(self, labels: np.ndarray, n_words: int) -> list[list[str]]:
        """List each cluster's `n_words` most distinctive words and phrases."""
        masses = self.compute_cluster_masses(labels)
        # A phrase can replace two words, so the rankings have that many spare words.
        rankings = [
            _rank_columns(*scores, n_words + _MAX_PHRASES)
            for scores in zip(
                self._score_words(masses, labels),
                compute_distinctiveness(masses),
                masses,
                strict=True,
            )
        ]
        phrases = self._find_phrases(labels, [columns[:n_words] for columns in rankings])
        return [
            self._insert_phrases(columns, phrases.get(cluster, []))[:n_words]
            for cluster, columns in enumerate(rankings)
        ]

    def score_documents(self, labels: np.ndarray) -> np.ndarray:
        """Score each document by the mean distinctiveness of its words, reduced if it is short."""
        presence = self._presence
        word_scores = np.sqrt(self._score_words(self.compute_cluster_masses(labels), labels))
        means = score_rows(get_csr_arrays(presence), labels.astype(np.int32), word_scores, 1)[0]
        lengths = np.diff(presence.indptr)
        # With an encoder, most documents may have no known word.
        typical_length = max(1.0, float(np.median(lengths[self.weights > 0])))
        scores: np.ndarray = means * np.minimum(lengths / typical_length, 1)
        return scores

    def _score_words(self, masses: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the geometric mean of the distinctiveness by frequency and by presence."""
        by_frequency = compute_distinctiveness(masses)
        by_presence = compute_distinctiveness(self._sum_by_cluster(self._presence, labels))
        scores: np.ndarray = np.sqrt(by_frequency.clip(0) * by_presence.clip(0))
        return scores

    def _sum_by_cluster(self, rows: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
        return sum_by_cluster(rows, np.where(self.weights > 0, labels, -1), labels.max() + 1)

    @cached_property
    def _presence(self) -> sparse.csr_array:
        """The counts, damped so that a few documents cannot dominate a word's score.

        In a short document they are clipped to 1. A long document contains every common word, so
        there the presence continues to grow with the logarithm of the word's frequency.
        """
        counts = self.term_counts.counts
        lengths = sum_counts(counts, axis=1)
        presence = normalize_rows(counts, np.minimum(lengths, _SATURATION_TOKENS))
        slopes = 1 - _SATURATION_TOKENS / np.maximum(lengths, _SATURATION_TOKENS)
        saturated = np.flatnonzero(presence.data > 1)
        rows = np.searchsorted(presence.indptr, saturated, "right") - 1
        presence.data[saturated] = 1 + slopes[rows] * np.log(presence.data[saturated])
        return presence

    @cached_property
    def _words(self) -> list[str]:
        return self.term_counts.vocabulary.words.to_list()

    @cached_property
    def _bigrams(self) -> pl.DataFrame:
        """Each counted token of the sample, with the column of the adjacent next token, or -1."""
        tokens, vocabulary = self.term_counts.sample_tokens, self.term_counts.vocabulary
        columns = vocabulary.get_token_columns(tokens)
        is_adjacent = (tokens.boundaries[1:] & BOUNDARY_MASK) == ADJACENT
        next_columns = np.append(np.where(is_adjacent, columns[1:], -1), -1)[: len(columns)]
        documents = self.term_counts.sample_indices[tokens.get_document_indices()]
        bigrams = pl.DataFrame({"document": documents, "first": columns, "second": next_columns})
        # The ids of both unstemmed words, packed into one integer.
        forms = tokens.ids.astype(np.int64) * len(tokens.words) + np.roll(tokens.ids, -1)
        return bigrams.with_columns(form=forms).filter(pl.col("first") >= 0)

    def _format_bigram(self, form: int) -> str:
        words = self.term_counts.sample_tokens.words
        return " ".join(strip_clitics(words.gather(list(divmod(form, len(words))))))

    def _find_phrases(
        self, labels: np.ndarray, top_columns: list[np.ndarray]
    ) -> dict[int, list[_Phrase]]:
        """Find each cluster's bigrams with a top word and three times their expected count."""
        n_clusters, n_words = len(top_columns), len(self._words)
        bigrams = self._bigrams.with_columns(cluster=labels[self._bigrams["document"].to_numpy()])
        bigrams = bigrams.filter(pl.col("cluster") >= 0)
        clusters, firsts, seconds = (
            bigrams[name].to_numpy() for name in ("cluster", "first", "second")
        )
        word_counts = np.bincount(
            clusters.astype(np.int64) * n_words + firsts, minlength=n_clusters * n_words
        ).reshape(n_clusters, n_words)
        is_top = np.zeros(word_counts.shape, np.bool_)
        for cluster, columns in enumerate(top_columns):
            is_top[cluster, columns] = True
        is_candidate = (seconds >= 0) & (seconds != firsts)
        is_candidate &= is_top[clusters, firsts] | is_top[clusters, seconds]
        candidates = (
            bigrams.filter(is_candidate)
            .group_by("cluster", "first", "second")
            .agg(count=pl.len(), n_documents=pl.col("document").n_unique(), form=pl.col("form"))
            .filter(pl.col("n_documents") >= 3)
            .with_columns(pl.col("form").list.eval(pl.element().mode().min()).list.first())
            .sort("count", "first", "second", descending=True)
        )
        phrases: dict[int, list[_Phrase]] = {}
        totals = word_counts.sum(axis=1)
        for cluster, first, second, count, _, form in candidates.iter_rows():
            if len(phrases.get(cluster, ())) == _MAX_PHRASES:
                continue
            counts = word_counts[cluster]
            coverage = {
                word: count / counts[word] for word in (first, second) if is_top[cluster, word]
            }
            expected_count = counts[first] * counts[second] / totals[cluster]
            if max(coverage.values()) >= _LISTED_COVERAGE and count >= 3 * expected_count:
                phrases.setdefault(cluster, []).append(_Phrase(self._format_bigram(form), coverage))
        return phrases

    def _insert_phrases(self, columns: np.ndarray, phrases: list[_Phrase]) -> list[str]:
        """List the words, with each phrase after, before or instead of a word, by its coverage."""
        words, keywords = self._words, []
        for column in columns.tolist():
            coverages = [(phrase.text, phrase.coverage.get(column, 0)) for phrase in phrases]
            keywords += [text for text, coverage in coverages if coverage >= 0.5]
            if all(coverage < _REPLACING_COVERAGE for _, coverage in coverages):
                keywords.append(words[column])
            keywords += [text for text, coverage in coverages if coverage >= _LISTED_COVERAGE]
        return list(dict.fromkeys(keywords))


def name_clusters(top_words: list[list[str]]) -> list[str]:
    """Build a unique name for each cluster from three top words with different roots.

    Examples
    --------
    >>> name_clusters([["credit card", "card", "fee", "fees", "bank", "late"]])
    ['credit card, fee, bank']
    """
    names: list[str] = []
    for cluster, keywords in enumerate(top_words):
        selected: list[str] = []
        for keyword in keywords:
            used_words = [word for other in selected for word in other.split()]
            if not any(
                _has_same_root(word, used) for word in keyword.split() for used in used_words
            ):
                selected.append(keyword)
            if len(selected) == 3:
                break
        name = ", ".join(selected)
        names.append(f"{name} ({cluster})" if name.casefold() in map(str.casefold, names) else name)
    return names


def _has_same_root(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return shorter == longer or (
        len(shorter) > 2 and longer.startswith(shorter) and len(longer) - len(shorter) < 4
    )
