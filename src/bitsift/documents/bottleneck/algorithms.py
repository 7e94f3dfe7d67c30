"""A common interface to the document clustering algorithms."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.data.errors import check_choice, check_count
from bitsift.documents.bottleneck.agglomerative import agglomerate, check_agglomerative_size
from bitsift.documents.bottleneck.centroids import Centroids, FeatureTransform
from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.bottleneck.sequential import (
    compute_search_sample_size,
    search_partition,
)
from bitsift.documents.bottleneck.word_clustering import cluster_words
from bitsift.documents.bottleneck.word_weights import learn_word_weights
from bitsift.documents.core.count_matrix import DistinctRows, normalize_rows
from bitsift.information import mutual_information
from bitsift.resampling import Seed, spawn_seeds
from bitsift.stability.metrics.relabelling import relabel_by_size

ALGORITHMS = ("sequential", "two-phase", "agglomerative", "two-phase-agglomerative")
#: Slonim and Tishby (2000) cluster the 2,000 words that contribute most to I(word; document).
_TWO_PHASE_AGGLOMERATIVE_WORDS = 2000


@dataclass(frozen=True)
class ClusteringMethod:
    """An algorithm and its hyperparameters.

    Attributes
    ----------
    algorithm
        One of `ALGORITHMS`.
    n_init
        The number of random initializations of a sequential search.
    use_word_weights
        Whether the "sequential" algorithm learns word weights.
    n_word_clusters
        The maximum number of word clusters of the two-phase algorithms.
    cluster_count_parameter
        The caller's name for the number of clusters, for error messages.
    """

    algorithm: str = "sequential"
    n_init: int = 10
    use_word_weights: bool = True
    n_word_clusters: int = 50
    cluster_count_parameter: str = "n_clusters"

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_count("n_init", self.n_init)
        check_count("n_word_clusters", self.n_word_clusters)

    @property
    def is_agglomerative(self) -> bool:
        """Whether the documents are clustered by pairwise merging."""
        return self.algorithm.endswith("agglomerative")

    def fit(
        self,
        counts: sparse.csr_array,
        row_weights: np.ndarray,
        k: int,
        seed: Seed,
        n_jobs: int | None,
    ) -> tuple[np.ndarray, Centroids]:
        """Cluster distinct rows. Return their labels, by descending cluster size, and centroids."""
        if self.is_agglomerative:
            check_agglomerative_size(counts.shape[0])
        transform_seed, search_seed = spawn_seeds(seed, 2)
        transform = self._learn_transform(counts, row_weights, k, transform_seed, n_jobs)
        word_masses = transform.compute_word_masses(counts, row_weights)
        if transform.word_labels is None:
            labels = self._cluster_rows(word_masses, k, search_seed, n_jobs)
        else:
            # Distinct documents may become equal, or empty, when summed by word cluster.
            rows = transform.sum_word_clusters(word_masses)
            distinct = DistinctRows.from_counts(rows)
            distinct.check_cluster_count(self.cluster_count_parameter, k)
            totals = np.bincount(distinct.inverse + 1, row_weights)[1:]
            rows = normalize_rows(rows[distinct.indices], totals)
            labels = distinct.expand_values(self._cluster_rows(rows, k, search_seed, n_jobs))
        labels = relabel_by_size(labels)
        return labels, Centroids.from_labels(word_masses, labels, transform)

    def _learn_transform(
        self,
        counts: sparse.csr_array,
        row_weights: np.ndarray,
        k: int,
        seed: int,
        n_jobs: int | None,
    ) -> FeatureTransform:
        if self.algorithm.startswith("two-phase"):
            sample = slice(compute_search_sample_size(counts.shape[0], k))
            word_labels = cluster_words(
                normalize_rows(counts[sample], row_weights[sample]),
                self.n_word_clusters,
                agglomerative=self.is_agglomerative,
                max_words=_TWO_PHASE_AGGLOMERATIVE_WORDS if self.is_agglomerative else None,
                n_init=min(self.n_init, 4),
                seed=seed,
                n_jobs=n_jobs,
            )
            return FeatureTransform(word_labels=word_labels)
        if self.use_word_weights and not self.is_agglomerative:
            n_pilots = max(1, self.n_init // 2)
            weights, _ = learn_word_weights(counts, k, n_pilots=n_pilots, seed=seed, n_jobs=n_jobs)
            return FeatureTransform(word_weights=weights)
        return FeatureTransform()

    def _cluster_rows(
        self, rows: sparse.csr_array, k: int, seed: int, n_jobs: int | None
    ) -> np.ndarray:
        if self.is_agglomerative:
            return agglomerate(rows, n_clusters=k).cut(k)
        return search_partition(rows, k, n_init=self.n_init, seed=seed, n_jobs=n_jobs)


def compute_phase_losses(
    rows: sparse.csr_array, labels: np.ndarray, transform: FeatureTransform
) -> dict[str, float]:
    """Compute the information loss of each phase of a two-phase fit.

    Parameters
    ----------
    rows
        The documents-by-words joint distribution.
    labels
        The cluster of each document.
    transform
        The word clusters.

    Returns
    -------
    dict
        The bits lost by clustering the words, and then by clustering the documents.
    """
    grouped = transform.sum_word_clusters(rows)
    bits_after_words = mutual_information(grouped)
    bits_after_documents = mutual_information(sum_by_cluster(grouped, labels, labels.max() + 1))
    return {
        "lost_to_word_clusters_bits": mutual_information(rows) - bits_after_words,
        "lost_to_document_clusters_bits": bits_after_words - bits_after_documents,
    }
