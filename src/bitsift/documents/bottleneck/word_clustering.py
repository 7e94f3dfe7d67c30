"""Clustering words by their distribution over documents or groups of documents."""

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.bottleneck.partition import Partition
from bitsift.documents.bottleneck.sequential import search_partition
from bitsift.documents.core.count_matrix import DistinctRows, normalize_rows, to_count_matrix
from bitsift.information import information_contributions
from bitsift.resampling import Seed


def cluster_words(
    joint: sparse.csr_array,
    n_clusters: int,
    *,
    agglomerative: bool = False,
    max_words: int | None = None,
    assign_remaining: bool = False,
    n_init: int = 2,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Cluster the columns of a joint distribution to retain the most information about its rows.

    Parameters
    ----------
    joint
        Masses with one column per word.
    n_clusters
        The number of word clusters, or the number of distinct columns if that is smaller.
    agglomerative
        Use the agglomerative method instead of the sequential one.
    max_words
        Cluster only this many words, those that contribute most to the mutual information.
    assign_remaining
        Then assign the words beyond `max_words` to the clusters.
    n_init, seed, n_jobs
        The number of initializations, the random seed and the number of threads.

    Returns
    -------
    ndarray
        The label of each word, or -1 if it has no mass or was not assigned.
    """
    word_rows = to_count_matrix(joint.T)
    masses = word_rows.sum(axis=1)
    selected = np.arange(len(masses))
    if max_words is not None and max_words < len(masses):
        selected = np.sort(np.argsort(-information_contributions(joint), kind="stable")[:max_words])
    distinct = DistinctRows.from_counts(word_rows[selected])
    totals = np.bincount(distinct.inverse + 1, masses[selected])[1:]
    rows = normalize_rows(word_rows[selected[distinct.indices]], totals / masses.mean())
    k = min(n_clusters, len(distinct))
    if agglomerative:
        distinct_labels = agglomerate(rows, n_clusters=k).cut(k)
    else:
        distinct_labels = search_partition(rows, k, n_init=n_init, seed=seed, n_jobs=n_jobs)
    labels = np.full(len(masses), -1, np.int32)
    labels[selected] = distinct.expand_values(distinct_labels)
    if assign_remaining:
        partition = Partition(normalize_rows(word_rows, masses / masses.mean()), labels)
        partition.reassign_rows(np.flatnonzero((labels < 0) & (masses > 0)))
        return partition.labels
    return labels
