"""Sequential information-bottleneck clustering (Slonim, Friedman and Tishby 2002).

Single-document moves cannot escape a local optimum in which two topics share a cluster while a
third is split. So each initialization has extra clusters, which are merged later, and pairs of
partitions are combined by crossover: the groups on which both agree initialize the next partition.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.partition import Partition
from bitsift.resampling import Seed, parallel_map, spawn_seeds
from bitsift.stability.metrics.relabelling import relabel_by_size

_MAX_PASSES = 4
#: Below this many rows, the search adds independent restarts.
_RESTART_ROW_LIMIT = 60
#: The search runs on a sample of this many rows, or this many per cluster if that is more.
_SEARCH_ROWS, _SEARCH_ROWS_PER_CLUSTER = 40_000, 1000
#: Without this cap, the search time would be quadratic in the number of clusters.
_MAX_SEARCH_ROWS, _MIN_SEARCH_ROWS_PER_CLUSTER = 100_000, 200


@dataclass(frozen=True)
class _Candidate:
    objective: float
    labels: np.ndarray

    @classmethod
    def from_partition(cls, partition: Partition) -> _Candidate:
        return cls(partition.compute_objective(), partition.labels)


def compute_initial_cluster_count(n_clusters: int, n_rows: int) -> int:
    """Compute the number of clusters used to initialize the search.

    Parameters
    ----------
    n_clusters
        The target count.
    n_rows
        The number of rows, an upper bound on the result.

    Returns
    -------
    int
        `n_clusters` plus 60%, and plus at least 3.
    """
    return min(n_rows, n_clusters + max(3, 3 * n_clusters // 5))


def compute_search_sample_size(n_rows: int, n_clusters: int) -> int:
    """Compute the number of rows on which the search runs.

    Parameters
    ----------
    n_rows, n_clusters
        The numbers of distinct rows and of clusters.

    Returns
    -------
    int
        The sample size, at most `n_rows`.
    """
    max_size = max(_MAX_SEARCH_ROWS, _MIN_SEARCH_ROWS_PER_CLUSTER * n_clusters)
    return min(n_rows, max_size, max(_SEARCH_ROWS, _SEARCH_ROWS_PER_CLUSTER * n_clusters))


def initialize_partition(
    rows: sparse.csr_array,
    k: int,
    seed: int,
    *,
    max_passes: int = _MAX_PASSES,
    entropy_weight: float = 0.0,
) -> Partition:
    """Initialize each cluster with a random row, assign the others, and refine briefly.

    Parameters
    ----------
    rows
        Non-empty rows from `normalize_rows`.
    k, seed
        The number of clusters, and the random seed.
    max_passes
        The maximum number of passes over the rows, including the initial assignment.
    entropy_weight
        See `Partition`.

    Returns
    -------
    Partition
        The clusters, not run to convergence.
    """
    order = np.random.default_rng(seed).permutation(rows.shape[0])
    labels = np.full(len(order), -1)
    labels[order[:k]] = np.arange(k)
    partition = Partition(rows, labels, entropy_weight)
    partition.reassign_rows(order[k:])
    return partition.refine(max_passes - 1, tolerance=0.05)


def cross_partitions(
    rows: sparse.csr_array,
    first_labels: np.ndarray,
    second_labels: np.ndarray,
    k: int,
    entropy_weight: float = 0.0,
) -> Partition:
    """Combine two partitions by crossover.

    The largest cells of their contingency table become clusters. The other rows are assigned to
    those, which are then merged down to `k` and refined.

    Parameters
    ----------
    rows
        Non-empty rows from `normalize_rows`.
    first_labels, second_labels
        The parent partitions.
    k
        The number of clusters of the result.
    entropy_weight
        See `Partition`.

    Returns
    -------
    Partition
        The clusters, not run to convergence.
    """
    cells = first_labels.astype(np.int64) * (second_labels.max() + 1) + second_labels
    ranks = relabel_by_size(np.unique(cells, return_inverse=True)[1])
    labels = np.where(ranks < compute_initial_cluster_count(k, len(cells)), ranks, -1)
    partition = Partition(rows, labels, entropy_weight).assign_remaining().merge_clusters(k)
    return partition.refine(_MAX_PASSES, tolerance=0.01)


def search_partition(
    rows: sparse.csr_array, k: int, *, n_init: int, seed: Seed, n_jobs: int | None = None
) -> np.ndarray:
    """Return the best labels found from `n_init` initializations. They are a local optimum.

    `rows` must be distinct, non-empty and in random order, as `DistinctRows` provides them.

    Parameters
    ----------
    rows
        Documents-by-features masses.
    k
        The number of clusters, at most the number of rows.
    n_init
        The number of initializations. Above 3, the best ones are also recombined in pairs.
    seed, n_jobs
        The random seed, and the number of threads.

    Returns
    -------
    ndarray
        The label of each row, from 0 to ``k - 1``.
    """
    n_rows = rows.shape[0]
    if k in (1, n_rows):
        return np.arange(n_rows, dtype=np.int32) % k
    if (size := compute_search_sample_size(n_rows, k)) < n_rows:
        labels = np.full(n_rows, -1)
        labels[:size] = search_partition(rows[:size], k, n_init=n_init, seed=seed, n_jobs=n_jobs)
        return Partition(rows, labels).assign_remaining().converge().labels

    seeds = spawn_seeds(seed, n_init + 2)
    shared = rows, compute_initial_cluster_count(k, n_rows)
    candidates = parallel_map(
        _run_initialization, seeds[2:], shared=shared, n_jobs=n_jobs, label="Clustering"
    )
    if n_init > 3:
        # An even number of tasks in every round uses two cores fully.
        ranked = _rank_candidates(candidates)[: n_init // 4 * 4]
        pairs = [(ranked[i], ranked[-1 - i]) for i in range(len(ranked) // 2)]
        candidates = parallel_map(_run_crossover, pairs, shared=(rows, k), n_jobs=n_jobs)
    ranked = _rank_candidates(candidates)
    tasks = [(ranked[0], ranked[(i + 1) % len(ranked)], seeds[i]) for i in range(min(n_init, 2))]
    # Perturbation gains only about 0.1% of the information, so it runs only if n_init > 4.
    candidates = parallel_map(_run_final_round, tasks, shared=(rows, k, n_init - 4), n_jobs=n_jobs)
    if n_rows < _RESTART_ROW_LIMIT:
        # With few rows, all initializations merge into the same partition, and restarts are cheap.
        candidates += [
            _Candidate.from_partition(initialize_partition(rows, k, restart_seed).converge())
            for restart_seed in spawn_seeds(seeds[0], 4 * n_init)
        ]
    return _rank_candidates(candidates)[0]


def _rank_candidates(candidates: list[_Candidate]) -> list[np.ndarray]:
    """Return the candidates' labels in descending order of objective."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.objective)
    return [candidate.labels for candidate in ranked]


def _run_initialization(rows: sparse.csr_array, k: int, seed: int) -> _Candidate:
    return _Candidate.from_partition(initialize_partition(rows, k, seed, max_passes=3))


def _run_crossover(
    rows: sparse.csr_array, k: int, parents: tuple[np.ndarray, np.ndarray]
) -> _Candidate:
    return _Candidate.from_partition(cross_partitions(rows, *parents, k))


def _run_final_round(
    rows: sparse.csr_array, k: int, max_perturbations: int, task: tuple[np.ndarray, np.ndarray, int]
) -> _Candidate:
    first_labels, second_labels, seed = task
    partition = cross_partitions(rows, first_labels, second_labels, k)
    return _Candidate.from_partition(
        _perturb_partition(partition, max_perturbations, seed).converge()
    )


def _perturb_partition(best: Partition, max_perturbations: int, seed: int) -> Partition:
    """Run iterated local search: unassign two thirds of the rows, and assign them again.

    Rows with low margins are the most likely to be unassigned. This escapes local optima in which
    a small group of rows that share rare words is in the wrong cluster.
    """
    rng, best_objective, n_failures = np.random.default_rng(seed), best.compute_objective(), 0
    for _ in range(max_perturbations):
        order = np.argsort(best.margins * rng.random(len(best.labels)), kind="stable")
        labels = best.labels.copy()
        labels[order[: len(order) * 2 // 3]] = -1
        labels[np.unique(best.labels, return_index=True)[1]] = np.arange(best.k)
        perturbed = Partition(best.rows, labels)
        perturbed.reassign_rows(rng.permutation(np.flatnonzero(labels < 0)))
        objective = perturbed.refine(2, tolerance=0.005).compute_objective()
        # If nearly all labels are recovered, further perturbations would recover them too.
        is_stable = np.mean(perturbed.labels != best.labels) < 0.02
        n_failures += objective <= best_objective
        if objective > best_objective:
            best, best_objective = perturbed, objective
        if is_stable or n_failures == 2:
            break
    return best
