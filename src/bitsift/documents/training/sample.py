"""The distinct documents on which the themes are fitted, with their embeddings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.text_store import map_batches
from bitsift.documents.bottleneck.sequential import compute_search_sample_size
from bitsift.documents.core.count_matrix import DistinctRows, to_count_matrix
from bitsift.documents.encoders.budget import embed_sample
from bitsift.documents.encoders.embedder import Embedder, find_language_directions
from bitsift.documents.encoders.sources import EmbeddingSource, FunctionSource
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.hierarchy.repeated_texts import find_repeated_texts, match_repeated_texts

#: The limit on the non-zero counts of a sample without embeddings. Other documents are assigned.
_MAX_TRAINING_NNZ = 16_000_000
_MAX_EMBEDDED_DOCUMENTS = 20_000


@dataclass(frozen=True)
class TrainingSample:
    """A uniform sample of the distinct documents, in random order.

    Attributes
    ----------
    indices
        The documents' indices in the corpus.
    counts, unknown_counts
        Their term counts, and their numbers of content tokens outside the vocabulary.
    weights
        Their row weights, from `DistinctRows.weights`.
    embeddings
        Their centred unit-length embeddings, or None.
    """

    indices: np.ndarray
    counts: sparse.csr_array
    unknown_counts: np.ndarray
    weights: np.ndarray
    embeddings: np.ndarray | None = None

    @classmethod
    def draw(
        cls,
        counts: sparse.csr_array,
        unknown_counts: np.ndarray,
        distinct: DistinctRows,
        k: int,
        *,
        is_embedded: bool,
    ) -> Self:
        """Select a prefix of the `distinct` rows of `counts` for a fit of `k` clusters."""
        cumulative_nnz = np.cumsum(np.diff(counts.indptr)[distinct.indices])
        size = int(np.searchsorted(cumulative_nnz, _MAX_TRAINING_NNZ, "right"))
        size = max(size, compute_search_sample_size(len(distinct), k))
        indices = distinct.indices[: _MAX_EMBEDDED_DOCUMENTS if is_embedded else size]
        return cls(
            indices, counts[indices], unknown_counts[indices], distinct.weights[: len(indices)]
        )

    def __len__(self) -> int:
        return len(self.indices)

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        """Return the subset `rows` of the sample."""
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        arrays = (
            self.indices[rows],
            self.counts[rows],
            self.unknown_counts[rows],
            self.weights[rows],
        )
        return type(self)(*arrays, embeddings)

    def add_embeddings(
        self, source: EmbeddingSource, corpus_size: int, languages: np.ndarray | None
    ) -> tuple[Self, Embedder, float]:
        """Embed the sample. Also return the embedder and `SampleEmbeddings.reencoded_fraction`."""
        embedded = embed_sample(source, self.indices, corpus_size)
        languages = np.full(len(self), -1) if languages is None else languages
        directions = find_language_directions(embedded.vectors, languages)
        embedder = Embedder(
            source.identity,
            embedded.vectors[: embedded.exact_count].mean(axis=0),
            directions,
            embedded.student,
            function=source.function if isinstance(source, FunctionSource) else None,
        )
        sample = replace(self, embeddings=embedder.centre_embeddings(embedded.vectors))
        return sample, embedder, embedded.reencoded_fraction


@dataclass(frozen=True)
class DividedCorpus:
    """The corpus, divided into the copies of repeated texts and the other documents.

    Attributes
    ----------
    repeated_counts
        The counts of each repeated text.
    repeated_matches
        For each document, the repeated text that it copies, or -1.
    other_counts, distinct
        The counts of the corpus with those copies emptied, and their distinct rows.
    """

    repeated_counts: sparse.csr_array
    repeated_matches: np.ndarray
    other_counts: sparse.csr_array
    distinct: DistinctRows

    @classmethod
    def divide(cls, term_counts: TermCounts, *, reserve: bool) -> Self:
        """Find the distinct documents, and the repeated texts if `reserve` is set."""
        counts, unknown_counts = term_counts.counts, term_counts.unknown_counts
        distinct = DistinctRows.from_counts(counts)
        repeated = find_repeated_texts(counts, unknown_counts, distinct) if reserve else counts[:0]
        matches = match_repeated_texts(counts, unknown_counts, repeated)
        if repeated.shape[0]:
            counts = to_count_matrix(counts.multiply((matches < 0)[:, None]))
            distinct = DistinctRows.from_counts(counts)
        return cls(repeated, matches, counts, distinct)

    def distinguish_wording(self, texts: pl.Series, unknown_counts: np.ndarray) -> Self:
        """Deduplicate documents by their text, ignoring case, whitespace, digits and punctuation.

        Embeddings distinguish documents with the same terms, and represent those whose words are
        all outside the vocabulary.
        """

        def hash_wording(batch: pl.Series) -> pl.Series:
            return batch.str.to_lowercase().str.replace_all(r"[\s\p{N}\p{P}]+", "").hash()

        has_words = (np.diff(self.other_counts.indptr) > 0) | (unknown_counts > 0)
        rows = np.flatnonzero(has_words & (self.repeated_matches < 0))
        hashes = map_batches(hash_wording, texts).to_numpy()[rows]
        return replace(self, distinct=DistinctRows.from_hashes(hashes, rows, len(texts)))

    @property
    def first_copies(self) -> np.ndarray:
        """The first document that copies each repeated text."""
        values, indices = np.unique(self.repeated_matches, return_index=True)
        first_copies: np.ndarray = indices[values >= 0]
        return first_copies

    def get_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `FitState.weights` and `FitState.copy_counts`."""
        weights, copy_counts = both = np.zeros((2, len(self.repeated_matches)), np.int32)
        both[:, self.distinct.indices] = self.distinct.weights, self.distinct.copy_counts
        both[:, self.first_copies] = np.bincount(self.repeated_matches + 1)[1:]
        return weights, copy_counts

    def get_sample_rows(self, sample: TrainingSample) -> np.ndarray:
        """Return the row of `sample` that each document is a copy of, or -1."""
        rows = np.full(len(self.repeated_matches) + 1, -1)
        rows[sample.indices] = np.arange(len(sample))
        document_rows: np.ndarray = rows[self.distinct.expand_values(self.distinct.indices)]
        return document_rows
