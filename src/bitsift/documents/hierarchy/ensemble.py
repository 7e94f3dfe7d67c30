"""Fast fits on resamples, their consensus, and the selection of the embedding weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.partition import Partition, find_nearest_clusters
from bitsift.documents.bottleneck.sequential import (
    compute_initial_cluster_count,
    cross_partitions,
    initialize_partition,
)
from bitsift.documents.bottleneck.word_weights import estimate_word_weights
from bitsift.documents.core.count_matrix import (
    build_indicator_matrix,
    normalize_rows,
    to_count_matrix,
)
from bitsift.documents.hierarchy.resamples import ResampleAgreement, split_rows
from bitsift.documents.hierarchy.views import DocumentViews
from bitsift.resampling import parallel_map, spawn_seeds

#: The entropy weight λ as a fraction of I(T; Y) / H(T). `fit_consensus` uses it as λ directly.
_RELATIVE_ENTROPY_COST = 0.4
#: Below this mean cluster size, an entropy penalty would reduce some clusters to singletons.
_MIN_MEAN_CLUSTER_SIZE = 8
#: The candidate embedding weights. At the first, embeddings only break ties between clusters.
EMBEDDING_WEIGHTS = (0.02, 0.2, 0.35, 0.55)
_FITS_PER_WEIGHT = 4
#: Words alone can give a stable but spurious partition, such as by language, so the first weight
#: must exceed the adjusted Rand index of every other weight by this margin.
_WORDS_ONLY_HANDICAP = 0.15
#: The temperature, in adjusted Rand index, of the softmax that averages the other weights.
_AGREEMENT_NOISE = 0.02


def compute_entropy_weight(partition: Partition) -> float:
    """Return the λ of the objective I(T; Y) - λ H(T), on the scale of `partition`.

    Parameters
    ----------
    partition
        The partition whose information I(T; Y) and entropy H(T) set the scale.

    Returns
    -------
    float
        A fixed fraction of I(T; Y) / H(T), or 0 if there is one cluster or the mean cluster size is
        below `_MIN_MEAN_CLUSTER_SIZE`.
    """
    if partition.k < 2 or len(partition.labels) < _MIN_MEAN_CLUSTER_SIZE * partition.k:
        return 0.0
    return _RELATIVE_ENTROPY_COST * partition.compute_information() / partition.compute_entropy()


@dataclass(frozen=True)
class ResampleFit:
    """A clustering of the training rows of one resample.

    Attributes
    ----------
    partition
        The clusters of the rows `train`.
    train, held_out
        The indices of the training rows and of the held-out rows.
    held_out_rows
        The masses of the held-out rows, in the columns of `partition`.
    """

    partition: Partition
    train: np.ndarray
    held_out: np.ndarray
    held_out_rows: sparse.csr_array

    def merge_labels(self, train_labels: np.ndarray, held_out_labels: np.ndarray) -> np.ndarray:
        """Combine the labels of the training rows and the held-out rows in the original order."""
        labels = np.empty(len(self.train) + len(self.held_out), np.int16)
        labels[self.train], labels[self.held_out] = train_labels, held_out_labels
        return labels

    def label_all_rows(self, partition: Partition) -> np.ndarray:
        """Extend a partition of the training rows by assigning the held-out rows."""
        masses, weight = np.maximum(partition.masses, 0), partition.entropy_weight
        nearest, _ = find_nearest_clusters(self.held_out_rows, masses, entropy_weight=weight)
        return self.merge_labels(partition.labels, nearest)


def fit_resample(
    views: DocumentViews, k: int, seed: int, *, initial_k: int | None = None
) -> ResampleFit:
    """Cluster 80% of the documents independently, with word weights estimated on that subset.

    Parameters
    ----------
    views
        The documents.
    k, seed
        The number of clusters, and the seed of both the resample and the search.
    initial_k
        The initial number of clusters; by default, `compute_initial_cluster_count`.

    Returns
    -------
    ResampleFit
    """
    train, held_out = split_rows(len(views), seed)
    graph = views.build_graph(train)
    initial_k = initial_k or compute_initial_cluster_count(k, len(train))
    pilot_seed, restart_seed = spawn_seeds(seed, 2)
    pilot = initialize_partition(views.build_rows(None, graph)[train], initial_k, pilot_seed)
    rows = views.build_rows(estimate_word_weights(views.counts[train], [pilot.labels]), graph)
    first = Partition(rows[train], pilot.labels).refine(1)
    entropy_weight = compute_entropy_weight(first)
    second = initialize_partition(
        first.rows, initial_k, restart_seed, entropy_weight=entropy_weight
    )
    partition = cross_partitions(first.rows, first.labels, second.labels, k, entropy_weight)
    return ResampleFit(partition, train, held_out, rows[held_out])


def fit_labeling(views: DocumentViews, k: int, seed: int) -> np.ndarray:
    """Return the labels of all documents under `fit_resample`.

    Parameters
    ----------
    views, k, seed
        See `fit_resample`.

    Returns
    -------
    ndarray
        The label of each document. A held-out document gets that of its nearest cluster.
    """
    fit = fit_resample(views, k, seed)
    return fit.label_all_rows(fit.partition)


def choose_embedding_weight(views: DocumentViews, k: int, seed: int, n_jobs: int | None) -> float:
    """Select the embedding weight that maximizes the agreement between resamples.

    Each view alone leaves many documents ambiguous, and the mixture that resolves the most of them
    is the most reproducible one.

    Parameters
    ----------
    views
        The documents, with neighbours.
    k, seed, n_jobs
        The number of clusters, the random seed and the number of threads.

    Returns
    -------
    float
        The first of `EMBEDDING_WEIGHTS` if its agreement is highest by `_WORDS_ONLY_HANDICAP`;
        otherwise the softmax-weighted mean of the others.
    """
    seeds = spawn_seeds(seed, _FITS_PER_WEIGHT)
    tasks = [(weight, task_seed) for weight in EMBEDDING_WEIGHTS for task_seed in seeds]
    labelings = parallel_map(
        _fit_at_weight, tasks, shared=(views, k), n_jobs=n_jobs, label="Weighting the encoder"
    )
    scores = [
        ResampleAgreement(k, labelings[start : start + _FITS_PER_WEIGHT]).compute_mean_ari()[0]
        for start in range(0, len(tasks), _FITS_PER_WEIGHT)
    ]
    # A graph of random embeddings is the same in every resample, so it is somewhat reproducible.
    # The margin is therefore required of embeddings that are unrelated to the words.
    margin = _WORDS_ONLY_HANDICAP if views.are_dependent() else -_WORDS_ONLY_HANDICAP
    if scores[0] - margin > max(scores[1:]):
        return EMBEDDING_WEIGHTS[0]
    softmax = np.exp((np.array(scores[1:]) - max(scores[1:])) / _AGREEMENT_NOISE)
    return round(float(np.average(EMBEDDING_WEIGHTS[1:], weights=softmax)), 2)


def _fit_at_weight(views: DocumentViews, k: int, task: tuple[float, int]) -> np.ndarray:
    weight, seed = task
    return fit_labeling(views.reweight(weight), k, seed)


def fit_consensus(labelings: Sequence[np.ndarray], k: int) -> np.ndarray:
    """Find the `k` clusters that maximize the entropy-penalized information about `labelings`.

    Parameters
    ----------
    labelings
        Labels from 0 to ``k - 1`` of the same rows.
    k
        The number of clusters.

    Returns
    -------
    ndarray
        The consensus labels.
    """
    indicators = [build_indicator_matrix(labels, k) for labels in labelings]
    rows = normalize_rows(to_count_matrix(sparse.hstack(indicators, "csr")))
    starts = [Partition(rows, labels, _RELATIVE_ENTROPY_COST).refine(2) for labels in labelings]
    best, *others = sorted(starts, key=_compute_penalized_information, reverse=True)
    for other in others[:3]:
        crossed = cross_partitions(rows, best.labels, other.labels, k, _RELATIVE_ENTROPY_COST)
        best = max(best, crossed, key=_compute_penalized_information)
    return best.labels


def _compute_penalized_information(partition: Partition) -> float:
    return partition.compute_information() - partition.entropy_weight * partition.compute_entropy()
