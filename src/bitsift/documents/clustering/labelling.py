"""The labels of the whole corpus at every level, including those of repeated texts."""

from dataclasses import replace

import numpy as np

from bitsift.documents.bottleneck.algorithms import ClusteringMethod
from bitsift.documents.clustering.fit_state import FittedLevel
from bitsift.documents.hierarchy.classifier import Assignment, ThemeClassifier
from bitsift.documents.hierarchy.tree import ThemeTree
from bitsift.documents.training.fitting import TreeFit
from bitsift.documents.training.sample import DividedCorpus
from bitsift.stability.metrics.relabelling import relabel_by_size


def add_repeated_texts(classifier: ThemeClassifier, documents: DividedCorpus) -> ThemeClassifier:
    """Append a leaf for each repeated text to `classifier`."""
    copy_counts = np.bincount(documents.repeated_matches + 1)[1:]
    rows = classifier.space.transform.compute_word_masses(documents.repeated_counts, copy_counts)
    masses = np.zeros((len(copy_counts), classifier.masses.shape[1]), np.float32)
    masses[:, : rows.shape[1]] = rows.toarray()
    labels = classifier.leaf_labels.max() + 1 + np.arange(len(copy_counts))
    return replace(
        classifier,
        masses=np.vstack([classifier.masses, masses]),
        leaf_labels=np.append(classifier.leaf_labels, labels),
    )


def restore_fitted_leaves(
    assignment: Assignment, fit: TreeFit, documents: DividedCorpus, method: ClusteringMethod
) -> np.ndarray:
    """Return the assigned leaves, except where a training document must keep its fitted one.

    Agglomerative clusters are defined by their merges, not by proximity. Otherwise, only the
    documents of a leaf that would have no distinct document are affected.
    """
    leaf_count = fit.classifier.tree.ancestors.shape[1]
    fitted = np.append(fit.leaves, -1)[documents.get_sample_rows(fit.sample)]
    if method.is_agglomerative:
        return np.where(fitted >= 0, fitted, assignment.leaves)
    leaves = assignment.leaves
    while len(empty := np.setdiff1d(np.arange(leaf_count), leaves[fit.sample.indices])):
        leaves = np.where(np.isin(fitted, empty), fitted, leaves)
    return leaves


def build_levels(
    tree: ThemeTree,
    leaves: np.ndarray,
    resamples: list[tuple[np.ndarray, np.ndarray]],
    documents: DividedCorpus,
    pool_size: int,
) -> tuple[list[FittedLevel], list[np.ndarray]]:
    """Number each level's themes by size. Also return the label of each leaf at each level."""
    reserved = np.arange(documents.repeated_counts.shape[0])
    leaf_sizes = np.bincount(leaves + 1)[1:]
    levels, leaf_labels = [], []
    for level, ancestors in enumerate(tree.ancestors):
        themes = np.append(ancestors, ancestors.max() + 1 + reserved)
        leaf_labels.append(relabel_by_size(themes, leaf_sizes))
        # Every resample would contain copies of a repeated text, so its cluster is in every refit.
        runs = [np.append(run[level], run[level].max() + 1 + reserved) for run, _ in resamples]
        run_labels = np.array(runs, np.int16).reshape(len(runs), pool_size + len(reserved))
        levels.append(
            FittedLevel(np.append(leaf_labels[-1], -1).astype(np.int32)[leaves], run_labels)
        )
    return levels, leaf_labels
