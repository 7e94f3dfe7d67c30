"""The information-bottleneck methods as scikit-learn estimators on count matrices.

Each document has equal weight, and an empty one gets the label -1. As in the published methods,
duplicates have full weight, unless they would dominate the fit: a row with 100 copies, or with
more than five that make up over a tenth of all rows, has weight 1.
"""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from bitsift.data.errors import check_choice, check_count
from bitsift.data.types import MatrixLike
from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.bottleneck.algorithms import (
    ClusteringMethod,
    compute_phase_losses,
)
from bitsift.documents.bottleneck.base import CountEstimator, DocumentClusterer
from bitsift.documents.bottleneck.centroids import Centroids, FeatureTransform
from bitsift.documents.bottleneck.word_clustering import cluster_words
from bitsift.documents.core.count_matrix import normalize_rows
from bitsift.information import mutual_information
from bitsift.resampling import Seed
from bitsift.stability.metrics.relabelling import relabel_by_size

_METHODS = ("sequential", "agglomerative")


class SequentialIB(DocumentClusterer):
    """Sequential information-bottleneck clustering (Slonim, Friedman and Tishby 2002).

    The fit runs to convergence: no single reassignment increases the information, so `predict`
    reproduces `labels_` on the training documents.

    Parameters
    ----------
    n_clusters
        The number of clusters. None of them is empty.
    n_init
        The number of random initializations, which are then combined by crossover.
    n_jobs, random_state
        The number of threads, which does not affect the result, and the random seed.
    focus
        Weight words by how well they discriminate between clusters, as `cluster_documents` does,
        which recovers topics better. If False, maximize I(cluster; word) of the unweighted counts.

    Attributes
    ----------
    labels_ : ndarray
        Each document's cluster.
    information_kept_bits_, information_total_bits_ : float
        I(cluster; word) and I(document; word).
    cluster_centers_ : ndarray
        Each cluster's distribution over the words.

    Examples
    --------
    >>> model = SequentialIB(2, random_state=0).fit([[5, 1, 0], [4, 0, 0], [3, 1, 0], [0, 1, 6]])
    >>> model.labels_.tolist(), model.predict([[0, 0, 2], [0, 0, 0]]).tolist()
    ([0, 0, 0, 1], [1, -1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        n_init: int = 10,
        n_jobs: int | None = None,
        random_state: Seed = None,
        *,
        focus: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.focus = focus

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Cluster the documents.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.
        y
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        counts, distinct = self._deduplicate_rows(X)
        k = distinct.check_cluster_count("n_clusters", self.n_clusters)
        method = ClusteringMethod(n_init=self.n_init, use_word_weights=self.focus)
        labels, centroids = method.fit(counts, distinct.weights, k, self.random_state, self.n_jobs)
        return self._set_fitted_attributes(counts, distinct, labels, centroids)


class AgglomerativeIB(DocumentClusterer):
    """Exact agglomerative information-bottleneck clustering (Slonim and Tishby 1999).

    It accepts up to 15,000 distinct rows. A merge is never undone, so `predict` may give a training
    document a different label than `labels_`.

    Parameters
    ----------
    n_clusters
        The number of clusters at which the tree is cut for `labels_` and `predict`.

    Attributes
    ----------
    linkage_ : ndarray
        A SciPy linkage matrix over all rows, whose heights are the cumulative loss in bits.
        Duplicates and empty rows are merged first, at height 0.
    information_curve_ : ndarray
        I(cluster; word) in bits for 1, 2, ... clusters.
    labels_, information_kept_bits_, information_total_bits_
        As for `SequentialIB`.

    Examples
    --------
    >>> model = AgglomerativeIB(2).fit([[1, 0], [0, 1], [2, 0], [0, 3]])
    >>> model.linkage_[:, 2].tolist(), model.information_curve_.tolist()
    ([0.0, 0.0, 1.0], [0.0, 1.0, 1.0, 1.0])
    """

    def __init__(self, n_clusters: int = 2) -> None:
        self.n_clusters = n_clusters

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Greedily merge the pair of clusters with the smallest information loss.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.
        y
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        counts, distinct = self._deduplicate_rows(X)
        k = distinct.check_cluster_count("n_clusters", self.n_clusters)
        # In single precision, two merges of nearly equal cost could change order.
        distinct_tree = agglomerate(
            counts.multiply((distinct.weights / counts.sum(axis=1))[:, None])
        )
        tree = distinct_tree.add_duplicates(distinct.indices, distinct.inverse)
        self.linkage_, self.information_curve_ = tree.to_linkage(), tree.compute_information_curve()
        labels = relabel_by_size(distinct_tree.cut(k))
        centroids = Centroids.from_labels(
            normalize_rows(counts, distinct.weights), labels, FeatureTransform()
        )
        return self._set_fitted_attributes(counts, distinct, labels, centroids)


class WordClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CountEstimator):
    """Cluster words to retain the most information about the documents.

    This is phase one of Slonim and Tishby (2000). `transform` sums each cluster's counts.

    Parameters
    ----------
    n_clusters
        The number of word clusters, or the number of distinct words if that is smaller.
    method
        "sequential" or "agglomerative".
    max_words
        Use only this many words, those that contribute most to I(word; document).
    n_init, n_jobs, random_state
        As for `SequentialIB`.

    Attributes
    ----------
    word_labels_ : ndarray
        Each word's cluster, or -1 if it is not used.
    information_kept_bits_, information_total_bits_ : float
        I(document; word cluster) and I(document; word).

    Examples
    --------
    >>> words = WordClusterer(2, random_state=0).fit([[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 3, 1]])
    >>> sorted(words.transform([[1, 1, 0, 5]])[0].tolist())
    [2.0, 5.0]
    """

    def __init__(
        self,
        n_clusters: int = 50,
        *,
        method: str = "sequential",
        max_words: int | None = None,
        n_init: int = 4,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.max_words = max_words
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Cluster the words.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.
        y
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("method", self.method, _METHODS)
        counts, distinct = self._deduplicate_rows(X)
        rows = normalize_rows(counts, distinct.weights)
        self.word_labels_ = cluster_words(
            rows,
            check_count("n_clusters", self.n_clusters),
            agglomerative=self.method == "agglomerative",
            max_words=None if self.max_words is None else check_count("max_words", self.max_words),
            n_init=check_count("n_init", self.n_init),
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )
        self.information_total_bits_ = mutual_information(rows)
        self.information_kept_bits_ = mutual_information(self._sum_word_clusters(rows))
        return self

    def transform(self, X: MatrixLike) -> np.ndarray | sparse.csr_array:
        """Sum the counts of each word cluster.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.

        Returns
        -------
        ndarray or csr_array
            The documents-by-word-clusters counts, sparse if `X` is sparse.
        """
        sums = self._sum_word_clusters(self._validate_counts(X, reset=False).astype(np.float64))
        return sums if sparse.issparse(X) else sums.toarray()

    def _sum_word_clusters(self, counts: sparse.csr_array) -> sparse.csr_array:
        return FeatureTransform(word_labels=self.word_labels_).sum_word_clusters(counts)

    @property
    def _n_features_out(self) -> int:
        return int(self.word_labels_.max()) + 1


class TwoPhaseIB(DocumentClusterer):
    """Cluster the words, then the documents over the word clusters (Slonim and Tishby 2000).

    Parameters
    ----------
    n_clusters, n_word_clusters
        The numbers of document clusters and, at most, of word clusters.
    method
        "sequential" in both phases, or "agglomerative" in both on the 2,000 most informative
        words, as in the paper.
    n_init, n_jobs, random_state
        As for `SequentialIB`.

    Attributes
    ----------
    word_labels_ : ndarray
        Each word's cluster, or -1 if it is not used.
    phase_losses_ : dict
        The bits lost by clustering the words, and then by clustering the documents.
    labels_, information_kept_bits_, information_total_bits_
        As for `SequentialIB`.

    Examples
    --------
    >>> counts = [[2, 1, 0, 0], [1, 2, 0, 0], [1, 1, 0, 1], [0, 0, 3, 1]]
    >>> TwoPhaseIB(2, n_word_clusters=2, random_state=0).fit(counts).labels_.tolist()
    [0, 0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_word_clusters: int = 50,
        method: str = "sequential",
        n_init: int = 10,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_word_clusters = n_word_clusters
        self.method = method
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Cluster the words, and then the documents.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.
        y
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("method", self.method, _METHODS)
        counts, distinct = self._deduplicate_rows(X)
        algorithm = "two-phase" if self.method == "sequential" else "two-phase-agglomerative"
        method = ClusteringMethod(algorithm, self.n_init, n_word_clusters=self.n_word_clusters)
        k = distinct.check_cluster_count("n_clusters", self.n_clusters)
        labels, centroids = method.fit(counts, distinct.weights, k, self.random_state, self.n_jobs)
        self.word_labels_ = centroids.transform.word_labels
        self.phase_losses_ = compute_phase_losses(
            normalize_rows(counts, distinct.weights), labels, centroids.transform
        )
        return self._set_fitted_attributes(counts, distinct, labels, centroids)
