"""Refits on subsets of the documents, for the stability of themes and for held-out scores."""

from dataclasses import replace

import numpy as np

from bitsift.documents.bottleneck.algorithms import ClusteringMethod
from bitsift.documents.bottleneck.partition import Partition, sum_by_cluster
from bitsift.documents.core.count_matrix import (
    compute_document_frequencies,
    sum_counts,
    to_count_matrix,
)
from bitsift.documents.features.term_selection import get_default_min_documents
from bitsift.documents.graph.prototypes import fit_prototypes
from bitsift.documents.hierarchy.classifier import ThemeClassifier
from bitsift.documents.hierarchy.ensemble import ResampleFit, fit_resample
from bitsift.documents.hierarchy.resamples import RESAMPLE_FRACTION, split_rows
from bitsift.documents.hierarchy.tree import ThemeTree, fit_levels
from bitsift.documents.hierarchy.views import DocumentViews
from bitsift.documents.training.sample import TrainingSample
from bitsift.resampling import parallel_map, spawn_seeds

_FOLD_COUNT = 5
#: Above this product of non-zero counts and blocks of 16 clusters, there are fewer refits.
_LARGE_REFIT_COST = 150_000


def refit_levels(
    views: DocumentViews,
    level_sizes: list[int],
    root_level: int,
    method: ClusteringMethod,
    seed: int,
    n_jobs: int,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Refit the whole tree on resamples that are independent of those of the main fit.

    Parameters
    ----------
    views
        The pool of documents.
    level_sizes, root_level
        The number of themes at each level, and the level that is fitted first.
    method, seed, n_jobs
        The algorithm, the random seed and the number of threads.

    Returns
    -------
    list of (labels, held_out)
        For each resample: the levels-by-documents labels, and the indices that it held out. The
        list is empty if there are too few documents.
    """
    k = level_sizes[root_level]
    if not k <= round(RESAMPLE_FRACTION * len(views)) < len(views):
        return []
    is_large = views.counts.nnz * (1 + k // 16) > _LARGE_REFIT_COST or method.is_agglomerative
    seeds, shared = (
        spawn_seeds(seed, 6 if is_large else 10),
        (views, level_sizes, root_level, method),
    )
    return parallel_map(_refit_tree, seeds, shared=shared, n_jobs=n_jobs, label="Testing stability")


def _refit_tree(
    views: DocumentViews,
    level_sizes: list[int],
    root_level: int,
    method: ClusteringMethod,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    k = level_sizes[root_level]
    if method.algorithm == "sequential":
        fit = fit_resample(views, k, seed)
    else:
        fit = _fit_resample_by_method(views, k, replace(method, n_init=2), seed)
    root = fit.partition
    embeddings = None if views.embeddings is None else views.embeddings[fit.train]
    levels = fit_levels(root, level_sizes, seed, embeddings=embeddings, exact=False)
    tree = ThemeTree.from_labels(levels, root_level, root.entropy_weight)
    leaf_masses = sum_by_cluster(root.rows, levels[-1], tree.ancestors.shape[1])
    leaves = fit.merge_labels(levels[-1], tree.assign_rows(fit.held_out_rows, leaf_masses)[0])
    return tree.get_labels(leaves).astype(np.int16), fit.held_out


def _fit_resample_by_method(
    views: DocumentViews, k: int, method: ClusteringMethod, seed: int
) -> ResampleFit:
    train, _ = split_rows(len(views), seed)
    labels, centroids = method.fit(views.counts[train], np.ones(len(train)), k, seed, 1)
    transform = centroids.transform
    rows = transform.sum_word_clusters(transform.compute_word_masses(views.counts))
    train, labels = train[labels >= 0], labels[labels >= 0]
    held_out = np.setdiff1d(np.arange(len(views)), train)
    return ResampleFit(Partition(rows[train], labels), train, held_out, rows[held_out])


def cross_validate(
    sample: TrainingSample, leaves: np.ndarray, classifier: ThemeClassifier, n_jobs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Score each training document under leaf masses and prototypes fitted on the other folds.

    Parameters
    ----------
    sample, leaves
        The documents, and the leaf of each.
    classifier
        The themes, without repeated texts.
    n_jobs
        The number of threads.

    Returns
    -------
    margins : ndarray
        0 for a document that is assigned to another theme, or is never held out.
    inlier_scores : ndarray
        NaN for the only document of a leaf, which is never held out.
    """
    folds = np.empty(len(leaves), np.int64)
    folds[np.argsort(leaves, kind="stable")] = np.arange(len(leaves)) % _FOLD_COUNT
    folds[np.bincount(leaves)[leaves] == 1] = -1
    tasks = [folds == fold for fold in np.unique(folds[folds >= 0])]
    shared = sample, leaves, classifier
    outputs = parallel_map(_score_fold, tasks, shared=shared, n_jobs=n_jobs, local=True)
    margins, inlier_scores = np.zeros(len(leaves), np.float32), np.full(len(leaves), np.nan)
    for is_held_out, output in zip(tasks, outputs, strict=True):
        margins[is_held_out], inlier_scores[is_held_out] = output
    return margins, inlier_scores


def _score_fold(
    sample: TrainingSample, leaves: np.ndarray, classifier: ThemeClassifier, is_held_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    train, held_out = sample.select_rows(~is_held_out), sample.select_rows(is_held_out)
    space, tree, train_leaves = classifier.space, classifier.tree, leaves[~is_held_out]
    if train.embeddings is not None:
        roots = tree.ancestors[tree.root_level, train_leaves]
        space = replace(space, prototypes=fit_prototypes(train.embeddings, roots))
    rows, _ = space.build_rows(train.counts, train.embeddings, train.weights)
    refitted = ThemeClassifier.from_rows(space, rows, train_leaves, tree, classifier.level)
    # Words that a vocabulary fitted on this fold would exclude count as unknown.
    is_known = compute_document_frequencies(train.counts) >= get_default_min_documents(len(train))
    known = to_count_matrix(held_out.counts.multiply(is_known))
    unknown_counts = held_out.unknown_counts + sum_counts(held_out.counts - known, axis=1)
    assignment = refitted.assign(known, unknown_counts, held_out.embeddings)
    is_same = refitted.get_labels(assignment.leaves) == refitted.get_labels(leaves[is_held_out])
    return assignment.margins * is_same, assignment.inlier_scores
