"""Word weights that emphasize the words which discriminate between clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.partition import Partition
from bitsift.documents.bottleneck.sequential import (
    compute_initial_cluster_count,
    compute_search_sample_size,
    initialize_partition,
)
from bitsift.documents.core.count_matrix import compute_document_frequencies, normalize_rows
from bitsift.resampling import Seed, parallel_map, spawn_seeds

#: At this document frequency, a word has half the weight of a frequent one of equal divergence.
_HALF_WEIGHT_FREQUENCY = 5


def apply_word_weights(
    counts: sparse.csr_array, word_weights: np.ndarray | None, row_weights: np.ndarray | float = 1.0
) -> sparse.csr_array:
    """Return the masses that the default method clusters.

    A longer document is stronger evidence, so its mass is the fourth root of its number of distinct
    words, times its row weight.

    Parameters
    ----------
    counts
        Documents-by-words counts.
    word_weights
        The weight of each word, or None for uniform weights.
    row_weights
        The weight of each row, or one weight for all rows.

    Returns
    -------
    csr_array
        The sublinearly scaled and weighted counts, with each row normalized to its mass.
    """
    row_totals = np.sqrt(np.sqrt(np.diff(counts.indptr))) * row_weights
    return normalize_rows(counts, row_totals, word_weights, sublinear=True)


def learn_word_weights(
    counts: sparse.csr_array, k: int, *, n_pilots: int, seed: Seed, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Weight each word by the square root of its mean divergence in fast pilot clusterings.

    Also return the first pilot's labels, for the sample of rows that a search for `k` uses.
    """
    rows = apply_word_weights(counts[: compute_search_sample_size(counts.shape[0], k)], None)
    frequencies = compute_document_frequencies(rows)
    shared = rows, frequencies, compute_initial_cluster_count(k, rows.shape[0])
    pilots = parallel_map(_run_pilot, spawn_seeds(seed, n_pilots), shared=shared, n_jobs=n_jobs)
    return _combine_divergences([pilot[0] for pilot in pilots], frequencies), pilots[0][1]


def estimate_word_weights(counts: sparse.csr_array, labelings: Sequence[np.ndarray]) -> np.ndarray:
    """Weight each word as `learn_word_weights` does, from given labelings of the rows.

    Parameters
    ----------
    counts
        Documents-by-words counts.
    labelings
        One or more arrays with the cluster label of each row.

    Returns
    -------
    ndarray
        The positive float32 weight of each word.
    """
    rows, frequencies = apply_word_weights(counts, None), compute_document_frequencies(counts)
    masses = (Partition(rows, labels).masses for labels in labelings)
    return _combine_divergences([_compute_divergences(m, frequencies) for m in masses], frequencies)


def _combine_divergences(divergences: list[np.ndarray], frequencies: np.ndarray) -> np.ndarray:
    mean_divergences = np.mean(divergences, axis=0)
    frequencies = np.maximum(frequencies, 1)
    weights: np.ndarray = (
        np.sqrt(mean_divergences + 1e-4) * frequencies / (frequencies + _HALF_WEIGHT_FREQUENCY)
    )
    return weights.astype(np.float32)


def _run_pilot(
    rows: sparse.csr_array, frequencies: np.ndarray, k: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    partition = initialize_partition(rows, k, seed)
    return _compute_divergences(partition.masses, frequencies), partition.labels


def _compute_divergences(cluster_masses: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return each word's KL divergence of p(cluster | word) from p(cluster)."""
    k, masses = len(cluster_masses), np.maximum(cluster_masses.T, np.float32(1e-20))
    prior = masses.sum(axis=0)
    prior /= prior.sum()
    # Sampling noise inflates the divergence of a rare word, so its posterior shrinks to the prior.
    data_weight = (frequencies / (frequencies + k / 2)).astype(np.float32)
    posterior = (
        masses * (data_weight / masses.sum(axis=1))[:, None] + (1 - data_weight)[:, None] * prior
    )
    divergences: np.ndarray = np.maximum((posterior * np.log(posterior / prior)).sum(axis=1), 0)
    return divergences
