"""The two views of a document, its words and its embedding, as one row of masses."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.word_weights import apply_word_weights
from bitsift.documents.core.count_matrix import normalize_rows, to_count_matrix
from bitsift.documents.graph.prototypes import build_feature_rows, find_nearest_vectors

_N_NEIGHBOURS = 14
#: Extra neighbours are stored to replace those that a resample holds out.
_N_STORED_NEIGHBOURS = 24
#: A smaller corpus has one neighbour per this many documents, so that small themes stay separate.
_DOCUMENTS_PER_NEIGHBOUR = 12
_MAX_TESTED_DOCUMENTS, _MIN_DEPENDENCE_Z = 2000, 3


def join_views(
    counts: sparse.csr_array,
    word_weights: np.ndarray | None,
    embedding_features: sparse.csr_array | None,
    embedding_weight: float,
    row_weights: np.ndarray | float = 1.0,
) -> sparse.csr_array:
    """Build the rows that the bottleneck clusters.

    Parameters
    ----------
    counts, word_weights, row_weights
        See `apply_word_weights`.
    embedding_features
        Rows that sum to 1 over neighbours or prototypes, or None for words alone.
    embedding_weight
        The fraction of each row's mass in `embedding_features`. It is 1 for a row without words.

    Returns
    -------
    csr_array
        The word columns, followed by the embedding columns.
    """
    if embedding_features is None:
        return apply_word_weights(counts, word_weights, row_weights)
    words = normalize_rows(counts, 1 - embedding_weight, word_weights, sublinear=True)
    joined = sparse.hstack([words, embedding_features * np.float32(embedding_weight)], "csr")
    totals = np.sqrt(np.sqrt(np.diff(counts.indptr).clip(1))) * row_weights
    return normalize_rows(to_count_matrix(joined), totals)


@dataclass(frozen=True)
class DocumentViews:
    """Distinct documents in random order, with their nearest neighbours in embedding space.

    Attributes
    ----------
    counts
        The documents-by-terms counts.
    neighbours
        For each document, itself and its nearest documents; None without embeddings.
    embedding_weight
        The fraction of a row's mass that is allocated to its neighbours.
    embeddings
        The centred unit-length embeddings from which `neighbours` were found.
    """

    counts: sparse.csr_array
    neighbours: np.ndarray | None = None
    embedding_weight: float = 0.0
    embeddings: np.ndarray | None = None

    @classmethod
    def from_embeddings(
        cls, counts: sparse.csr_array, embeddings: np.ndarray, n_jobs: int | None
    ) -> Self:
        """Build the views from centred unit-length `embeddings`."""
        neighbours, _ = find_nearest_vectors(embeddings, embeddings, _N_STORED_NEIGHBOURS, n_jobs)
        return cls(counts, neighbours, embeddings=embeddings)

    def __len__(self) -> int:
        return self.counts.shape[0]

    def reweight(self, embedding_weight: float) -> Self:
        """Return the views with another embedding weight."""
        return replace(self, embedding_weight=embedding_weight)

    def are_dependent(self) -> bool:
        """Test whether neighbours share more terms than random pairs, by a paired z-test."""
        if self.neighbours is None:
            return False
        presence = (self.counts > 0).astype(np.float32)
        documents = presence[:_MAX_TESTED_DOCUMENTS]
        differences = np.zeros(documents.shape[0])
        for neighbours in self.neighbours[:_MAX_TESTED_DOCUMENTS, 1:5].T:
            # The rows are in random order, so the previous row's neighbour is a random document.
            contrast = presence[neighbours] - presence[np.roll(neighbours, 1)]
            differences += documents.multiply(contrast).sum(axis=1)
        standard_error = differences.std() / np.sqrt(len(differences))
        return bool(differences.mean() > _MIN_DEPENDENCE_Z * standard_error)

    def build_graph(self, train: np.ndarray | None = None) -> sparse.csr_array | None:
        """Distribute each row's unit mass uniformly over its nearest neighbours in `train`."""
        if self.neighbours is None:
            return None
        is_eligible = np.ones(self.neighbours.shape, np.bool_)
        if train is not None:
            is_eligible = np.isin(np.arange(len(self)), train)[self.neighbours]
        neighbour_count = min(_N_NEIGHBOURS, max(3, len(self) // _DOCUMENTS_PER_NEIGHBOUR))
        is_eligible &= is_eligible.cumsum(axis=1) <= neighbour_count
        is_eligible[:, 0] |= ~is_eligible.any(axis=1)
        return build_feature_rows(self.neighbours, is_eligible.astype(np.float32), len(self))

    def build_rows(
        self, word_weights: np.ndarray | None, graph: sparse.csr_array | None
    ) -> sparse.csr_array:
        """Join the weighted words with `graph`, the output of `build_graph`."""
        return join_views(self.counts, word_weights, graph, self.embedding_weight)
