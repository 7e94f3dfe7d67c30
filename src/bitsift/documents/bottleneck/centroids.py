"""Cluster centroids as word masses, and the assignment of documents to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict, overload

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.partition import find_nearest_clusters, sum_by_cluster
from bitsift.documents.bottleneck.word_weights import apply_word_weights
from bitsift.documents.core.count_matrix import (
    build_indicator_matrix,
    get_csr_arrays,
    normalize_rows,
    to_count_matrix,
)
from bitsift.documents.core.top_k_kernels import score_rows

N_KEY_WORDS = 5


class CentroidsState(TypedDict):
    """The saved form of `Centroids`.

    Attributes
    ----------
    masses
        The clusters-by-words masses.
    word_weights, word_groups
        `FeatureTransform.word_weights` and `FeatureTransform.word_labels`.
    """

    masses: np.ndarray
    word_weights: np.ndarray | None
    word_groups: np.ndarray | None


@dataclass(frozen=True)
class FeatureTransform:
    """The transform from counts to the masses that are clustered.

    Attributes
    ----------
    word_weights
        The default method's weight for each word. With None, rows are only normalized.
    word_labels
        Each word's cluster in the two-phase methods, or -1 for an unused word.
    """

    word_weights: np.ndarray | None = None
    word_labels: np.ndarray | None = None

    def compute_word_masses(
        self, counts: sparse.csr_array, row_weights: np.ndarray | float = 1.0
    ) -> sparse.csr_array:
        """Return the documents-by-words masses of `counts`."""
        if self.word_weights is not None:
            return apply_word_weights(counts, self.word_weights, row_weights)
        if self.word_labels is not None:
            counts = to_count_matrix(counts.multiply(self.word_labels >= 0))
        return normalize_rows(counts, row_weights)

    @overload
    def sum_word_clusters(self, masses: np.ndarray) -> np.ndarray: ...
    @overload
    def sum_word_clusters(self, masses: sparse.csr_array) -> sparse.csr_array: ...
    def sum_word_clusters(
        self, masses: np.ndarray | sparse.csr_array
    ) -> np.ndarray | sparse.csr_array:
        """Sum the columns of each word cluster. Without word clusters, return `masses`."""
        if self.word_labels is None:
            return masses
        sums = masses @ build_indicator_matrix(self.word_labels, self.word_labels.max() + 1)
        return sums if isinstance(sums, np.ndarray) else to_count_matrix(sums)


@dataclass(frozen=True)
class Centroids:
    """The fitted clusters.

    Attributes
    ----------
    masses
        The clusters-by-words sums of the transformed training documents.
    transform
        The transform that produced them.
    """

    masses: np.ndarray
    transform: FeatureTransform

    @classmethod
    def from_labels(
        cls, word_masses: sparse.csr_array, labels: np.ndarray, transform: FeatureTransform
    ) -> Centroids:
        """Sum the transformed documents of each cluster."""
        masses = sum_by_cluster(word_masses, labels, labels.max() + 1)
        return cls(masses.astype(np.float32), transform)

    def assign_rows(
        self, word_masses: sparse.csr_array, training_labels: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each transformed document's label and margin; see `find_nearest_clusters`."""
        rows = self.transform.sum_word_clusters(word_masses)
        masses = self.transform.sum_word_clusters(self.masses)
        return find_nearest_clusters(rows, masses, training_labels)

    def assign_counts(self, counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Transform new documents, and return the label and margin of each."""
        return self.assign_rows(self.transform.compute_word_masses(counts))

    def compute_evidence(
        self, word_masses: sparse.csr_array, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each document's mean of `log_ratios` in its cluster, in nats per word.

        Also return its key words: the columns that contribute most to the mean, padded with -1.
        """
        rows = get_csr_arrays(word_masses)
        return score_rows(rows, labels.astype(np.int32), self.log_ratios, N_KEY_WORDS)

    @cached_property
    def log_ratios(self) -> np.ndarray:
        """The smoothed ln(p(word | cluster) / p(word)), as clusters by words."""
        marginal = np.maximum(self.masses.sum(axis=0) / self.masses.sum(), 1e-30)
        ratios = self.masses / self.masses.sum(axis=1, keepdims=True) / marginal
        # Interpolation with the marginal bounds the penalty for a word unseen in the cluster.
        return np.ascontiguousarray(np.log(0.8 * ratios + 0.2), np.float32)

    def to_state(self) -> CentroidsState:
        """Return the state that a model file stores."""
        return {
            "masses": np.ascontiguousarray(self.masses),
            "word_weights": self.transform.word_weights,
            "word_groups": self.transform.word_labels,
        }

    @classmethod
    def from_state(cls, state: CentroidsState, *, allow_empty: bool = False) -> Centroids:
        """Validate and restore the output of `to_state`, with clusters without words if allowed."""
        masses, weights, word_labels = state["masses"], state["word_weights"], state["word_groups"]
        if masses.ndim != 2 or not masses.size:
            raise ValueError(f"expected a non-empty 2-D array of masses, got shape {masses.shape}")
        if not (
            np.all(np.isfinite(masses) & (masses >= 0))
            and (allow_empty or masses.any(axis=1).all())
        ):
            raise ValueError("expected finite, non-negative masses and no empty cluster")
        n_words = masses.shape[1]
        if any(array is not None and array.shape != (n_words,) for array in (weights, word_labels)):
            raise ValueError(f"expected word_weights and word_groups of length {n_words}")
        if weights is not None and not np.all(np.isfinite(weights) & (weights > 0)):
            raise ValueError("expected finite, positive word_weights")
        if word_labels is not None and not 0 <= word_labels.max() < n_words:
            raise ValueError(
                f"expected a maximum of word_groups in [0, {n_words}), got {word_labels.max()}"
            )
        return cls(masses.astype(np.float32), FeatureTransform(weights, word_labels))
