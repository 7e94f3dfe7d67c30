"""Fitting of the theme tree on a training sample."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from bitsift.documents.bottleneck.algorithms import ClusteringMethod
from bitsift.documents.bottleneck.centroids import FeatureTransform
from bitsift.documents.bottleneck.partition import Partition
from bitsift.documents.bottleneck.permutation_test import PermutationTest
from bitsift.documents.bottleneck.sequential import search_partition
from bitsift.documents.bottleneck.word_weights import estimate_word_weights
from bitsift.documents.encoders.selection import EncoderChoice
from bitsift.documents.graph.prototypes import fit_prototypes
from bitsift.documents.hierarchy.classifier import FeatureSpace, ThemeClassifier
from bitsift.documents.hierarchy.ensemble import (
    EMBEDDING_WEIGHTS,
    choose_embedding_weight,
    compute_entropy_weight,
    fit_consensus,
    fit_labeling,
)
from bitsift.documents.hierarchy.k_selection import evaluate_ks, get_best_k, get_max_k
from bitsift.documents.hierarchy.tree import ThemeTree, choose_level_sizes, fit_levels
from bitsift.documents.hierarchy.views import DocumentViews
from bitsift.documents.training.sample import TrainingSample
from bitsift.resampling import parallel_map, spawn_seeds

#: Resamples are drawn from this many documents, or this many per cluster if that is more.
_POOL_SIZE, _POOL_SIZE_PER_CLUSTER = 20_000, 80
#: The time of the neighbour search is quadratic in the size of the pool.
_EMBEDDED_POOL_SIZE, _AGGLOMERATIVE_POOL_SIZE = 10_000, 2500
#: With fewer documents, or fewer per cluster, one search on all of them replaces the consensus.
_MIN_CONSENSUS_DOCUMENTS, _MIN_CONSENSUS_CLUSTER_SIZE = 60, 4
#: The embedding weight at which k is selected.
_INITIAL_EMBEDDING_WEIGHT = 0.5
GRANULARITIES = ("coarse", "auto", "fine")
_EMPTY_CURVE_SCHEMA = frozendict(k=pl.Int64, score=pl.Float64, standard_error=pl.Float64)


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `cluster_documents` that determine the fit.

    Attributes
    ----------
    k, max_k, granularity, n_jobs
        The arguments of the same names.
    method
        The algorithm and its settings.
    encoder
        The requested embeddings, or None to select them from the text.
    min_embedding_weight
        A lower bound on the selected weight of informative embeddings.
    """

    k: int | None
    max_k: int | None
    granularity: str
    method: ClusteringMethod
    encoder: EncoderChoice | None
    n_jobs: int
    min_embedding_weight: float = 0.0

    @property
    def reserves_clusters(self) -> bool:
        """Whether frequently repeated texts get dedicated clusters."""
        return self.k is None and self.method.algorithm == "sequential"


@dataclass(frozen=True)
class RootSearch:
    """The root level as found on the pool, the first documents of the sample.

    Attributes
    ----------
    views
        The pool, with the selected embedding weight.
    k
        The number of themes.
    labelings
        The labels of the pool under several resamples; empty if no consensus is taken.
    curve
        The output of `evaluate_ks`, if `k` was selected.
    """

    views: DocumentViews
    k: int
    labelings: list[np.ndarray]
    curve: pl.DataFrame | None = None


@dataclass(frozen=True)
class TreeFit:
    """The theme tree fitted on a training sample.

    Attributes
    ----------
    sample
        The training documents, without those that a two-phase method left unassigned.
    search
        The result of `search_root`.
    level_sizes
        The requested number of themes at each level, in ascending order.
    classifier
        The fitted classifier, without repeated texts.
    leaves
        The leaf of each document of `sample`.
    """

    sample: TrainingSample
    search: RootSearch
    level_sizes: list[int]
    classifier: ThemeClassifier
    leaves: np.ndarray


def fit_tree(
    sample: TrainingSample, options: FitOptions, test: PermutationTest, seed: int
) -> TreeFit:
    """Select k unless it is given, and fit every level of themes.

    Parameters
    ----------
    sample, options, seed
        The documents, the settings and the random seed.
    test
        The test for structure. Unless it is significant, there is one level, and k defaults to 1.

    Returns
    -------
    TreeFit
    """
    search_seed, root_seed, level_seed = spawn_seeds(seed, 3)
    method, n_jobs = options.method, options.n_jobs
    views = build_pool_views(sample, options.k or 1, method, n_jobs)
    search = search_root(views, options, search_seed, has_structure=test.is_significant)
    space, labels, entropy_weight = fit_root(sample, search, method, root_seed, n_jobs)
    if labels.min() < 0:
        sample, labels = sample.select_rows(labels >= 0), labels[labels >= 0]
        search = replace(search, views=build_pool_views(sample, search.k, method, n_jobs))
    level_sizes = [search.k]
    if test.is_significant and search.k > 1:
        level_sizes = choose_level_sizes(search.k, len(search.views), search.curve)
    rows, _ = space.build_rows(sample.counts, sample.embeddings, sample.weights, n_jobs)
    root = Partition(space.transform.sum_word_clusters(rows), labels, entropy_weight)
    levels = fit_levels(root, level_sizes, level_seed, embeddings=sample.embeddings, exact=True)
    tree = ThemeTree.from_labels(levels, level_sizes.index(search.k), entropy_weight)
    level = (0, tree.root_level, len(levels) - 1)[GRANULARITIES.index(options.granularity)]
    classifier = ThemeClassifier.from_rows(space, rows, levels[-1], tree, level)
    return TreeFit(sample, search, level_sizes, classifier, levels[-1])


def build_pool_views(
    sample: TrainingSample, k: int, method: ClusteringMethod, n_jobs: int
) -> DocumentViews:
    """Build the views of the pool, the prefix of `sample` from which resamples are drawn."""
    if sample.embeddings is None:
        size = max(_POOL_SIZE, _POOL_SIZE_PER_CLUSTER * k)
        return DocumentViews(
            sample.counts[: _AGGLOMERATIVE_POOL_SIZE if method.is_agglomerative else size]
        )
    pool = slice(_EMBEDDED_POOL_SIZE)
    views = DocumentViews.from_embeddings(sample.counts[pool], sample.embeddings[pool], n_jobs)
    return views.reweight(_INITIAL_EMBEDDING_WEIGHT)


def search_root(
    views: DocumentViews, options: FitOptions, seed: int, *, has_structure: bool
) -> RootSearch:
    """Select k unless it is given, select the embedding weight, and fit resamples at both."""
    k_seed, weight_seed, *seeds = spawn_seeds(seed, 2 + options.method.n_init)
    n_jobs, k, curve = options.n_jobs, options.k, None
    views = views.reweight(max(views.embedding_weight, options.min_embedding_weight))
    select_k = partial(evaluate_ks, max_k=options.max_k, seed=k_seed, n_jobs=n_jobs)
    if k is None:
        if not has_structure or get_max_k(len(views), options.max_k) < 2:
            return RootSearch(views, 1, [], pl.DataFrame(schema=dict(_EMPTY_CURVE_SCHEMA)))
        k = get_best_k(curve := select_k(views))
    min_size = max(_MIN_CONSENSUS_DOCUMENTS, _MIN_CONSENSUS_CLUSTER_SIZE * k)
    if k == 1 or len(views) < min_size or options.method.algorithm != "sequential":
        return RootSearch(views, k, [], curve)
    if views.neighbours is not None:
        weight = choose_embedding_weight(views, k, weight_seed, n_jobs)
        is_informative = weight > EMBEDDING_WEIGHTS[0]
        views = views.reweight(max(weight, options.min_embedding_weight * is_informative))
        if curve is not None and not is_informative:
            # The embeddings are uninformative, so they have only added noise to the curve.
            k = get_best_k(curve := select_k(views))
    labelings = parallel_map(
        fit_labeling, seeds, shared=(views, k), n_jobs=n_jobs, label="Clustering"
    )
    return RootSearch(views, k, labelings, curve)


def fit_root(
    sample: TrainingSample, search: RootSearch, method: ClusteringMethod, seed: int, n_jobs: int
) -> tuple[FeatureSpace, np.ndarray, float]:
    """Fit the root level on the whole sample.

    With embeddings, the neighbour graph of the search is replaced by prototypes of each theme, so
    that new documents can be assigned.

    Parameters
    ----------
    sample, search
        The documents, and the result of the search on the pool.
    method, seed, n_jobs
        The algorithm, the random seed and the number of threads.

    Returns
    -------
    space : FeatureSpace
    labels : ndarray
        The theme of each document. A two-phase method gives -1 to one without clustered words.
    entropy_weight : float
    """
    views, k = search.views, search.k
    if method.algorithm != "sequential" or (sample.embeddings is None and not search.labelings):
        labels, centroids = method.fit(sample.counts, sample.weights, k, seed, n_jobs)
        return FeatureSpace(centroids.transform), labels, 0.0
    graph = views.build_graph()
    labelings = search.labelings or [
        search_partition(views.build_rows(None, graph), k, n_init=method.n_init, seed=seed)
    ]
    space = FeatureSpace(FeatureTransform(estimate_word_weights(views.counts, labelings)))
    pool = Partition(
        views.build_rows(space.transform.word_weights, graph), fit_consensus(labelings, k)
    )
    entropy_weight = pool.entropy_weight = compute_entropy_weight(pool)
    if sample.embeddings is not None:
        prototypes = fit_prototypes(sample.embeddings[: len(views)], pool.converge().labels)
        space = replace(space, prototypes=prototypes, embedding_weight=views.embedding_weight)
    rows, _ = space.build_rows(sample.counts, sample.embeddings, sample.weights, n_jobs)
    labels = np.pad(pool.labels, (0, len(sample) - len(views)), constant_values=-1)
    return (
        space,
        Partition(rows, labels, entropy_weight).assign_remaining().converge().labels,
        entropy_weight,
    )
