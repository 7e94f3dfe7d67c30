"""Selection of the number of themes from the information curve, held-out bits and stability.

Each resample is clustered once at a large k. Its clusters are then merged stepwise, with a few
sequential passes at each step. That evaluates the whole grid of k for the cost of a few fits.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.core.count_matrix import (
    compute_document_frequencies,
    normalize_rows,
    replace_values,
    to_count_matrix,
)
from bitsift.documents.hierarchy.ensemble import compute_entropy_weight, fit_resample
from bitsift.documents.hierarchy.resamples import RESAMPLE_FRACTION, ResampleAgreement
from bitsift.documents.hierarchy.views import DocumentViews
from bitsift.resampling import parallel_map, spawn_seeds
from bitsift.stability.selection.search_loop import search_over_k

MAX_K = 200
#: Every k up to this is evaluated, and above it k increases in steps of about 10%.
_DENSE_GRID_END = 24
_MIN_MEAN_CLUSTER_SIZE = 12
#: The upper bound of the first range of k; its value with embeddings or a large corpus; and the
#: number of documents from which a corpus is large.
_INITIAL_MAX_K, _WIDE_MAX_K, _MANY_DOCUMENTS = 12, 30, 10_000
#: Above this many non-zero counts, there are fewer resamples.
_LARGE_NNZ = 500_000
#: Held-out bits are measured on this many of the most frequent terms.
_EVALUATION_TERMS = 2000


@dataclass(frozen=True)
class KCriterion:
    """The constants of `compute_merit`. ``python -m benchmarks.document_k refit`` refits them.

    Attributes
    ----------
    information_weight, instability_weight, size_weight
        The weights a, b and c of the merit.
    widening_margin
        The range is widened if its last fifth has a merit within this of the best.
    """

    information_weight: float = 1.5
    instability_weight: float = 0.7
    size_weight: float = 0.12
    widening_margin: float = 0.04


DEFAULT_CRITERION = KCriterion()


@dataclass(frozen=True)
class _Cut:
    """One resample at one number of clusters."""

    labels: np.ndarray
    information_bits: float
    held_out_bits: float


def compute_merit(curve: pl.DataFrame, criterion: KCriterion = DEFAULT_CRITERION) -> np.ndarray:
    """Compute ``ln(kink) + a ln(held_out_bits) - b (1 / average - 1) - c ln(k)`` for each k.

    The kink is the ratio of the information gain from k / 2 to k to that from k to 2 k. It peaks
    where further clusters only subdivide well-separated themes. The other terms reward held-out
    information, and penalize the label length and the number of documents that a cluster gains or
    loses in a resample per document that it retains.
    """
    columns = curve.select("kink", "held_out_bits", "average", "k").to_numpy().clip(1e-3)
    kink, bits, jaccard, k = columns.T
    merit: np.ndarray = (
        np.log(kink)
        + criterion.information_weight * np.log(bits)
        - criterion.instability_weight * (1 / jaccard - 1)
        - criterion.size_weight * np.log(k)
    )
    return merit


def get_max_k(document_count: int, max_k: int | None) -> int:
    """Return the largest number of clusters that the search may select.

    Parameters
    ----------
    document_count
        The number of distinct documents that are resampled.
    max_k
        The requested upper bound, or None for the default of at most `MAX_K`.

    Returns
    -------
    int
        The bound, reduced for a small corpus. A value below 2 means that no search is possible.
    """
    if max_k is not None:
        return min(max_k, int(RESAMPLE_FRACTION * document_count) // 3)
    small_corpus_limit = min(_INITIAL_MAX_K, int(RESAMPLE_FRACTION * document_count) // 4)
    return min(MAX_K, max(small_corpus_limit, document_count // _MIN_MEAN_CLUSTER_SIZE))


def evaluate_ks(
    views: DocumentViews,
    *,
    max_k: int | None,
    seed: int,
    n_jobs: int | None,
    criterion: KCriterion = DEFAULT_CRITERION,
) -> pl.DataFrame:
    """Evaluate numbers of clusters on resamples, widening the range if the best is near its end.

    Parameters
    ----------
    views
        The documents. `get_max_k` must be at least 2 for their number.
    max_k
        If given, the whole range up to it is evaluated and never widened.
    seed, n_jobs
        The random seed, and the number of threads.
    criterion
        The constants of `compute_merit`.

    Returns
    -------
    DataFrame
        For each `k`: the mean adjusted Rand index `score` and its `standard_error`, the Jaccard
        stability of the `average` and the `weakest` cluster, the number of `runs`,
        `information_bits`, `held_out_bits`, the `kink` and the `merit`.
    """
    limit = get_max_k(len(views), max_k)
    is_varied = views.neighbours is not None or len(views) >= _MANY_DOCUMENTS
    initial_max_k = limit if max_k else min(limit, _WIDE_MAX_K if is_varied else _INITIAL_MAX_K)
    run_count = 6 if views.counts.nnz > _LARGE_NNZ else 8
    search = _Search(views, criterion, spawn_seeds(seed, run_count), n_jobs)

    def widen_range(curve: pl.DataFrame) -> range | None:
        near_best = curve.filter(
            pl.col("merit") >= pl.col("merit").max() - criterion.widening_margin
        )
        if search.max_k < limit and near_best["k"][-1] > 0.8 * search.max_k:
            return range(2, min(limit, 5 * search.max_k // 2) + 1)
        return None

    return search_over_k(
        range(2, initial_max_k + 1),
        fit=search.restart,
        score=search.build_curve,
        widen=widen_range,
        resample=lambda _: search.add_runs(run_count),
        widen_early=True,
    )


def get_best_k(curve: pl.DataFrame) -> int:
    """Return the `k` with the highest `merit` in the output of `evaluate_ks`.

    Parameters
    ----------
    curve
        A non-empty table with the columns `k` and `merit`.

    Returns
    -------
    int
        The selected number of clusters. A tie resolves to the first row.
    """
    return int(curve["k"][int(curve["merit"].to_numpy().argmax())])


@dataclass
class _Search:
    """The resamples of the current range of k."""

    views: DocumentViews
    criterion: KCriterion
    seeds: list[int]
    n_jobs: int | None
    max_k: int = 0
    runs: list[dict[int, _Cut]] = field(default_factory=list)

    def restart(self, ks: range) -> None:
        self.max_k, self.runs = ks[-1], []
        self.add_runs(4)

    def add_runs(self, total: int) -> bool:
        seeds = self.seeds[len(self.runs) : total]
        # The kink at k needs the information at 2 k.
        top = min(2 * self.max_k, int(RESAMPLE_FRACTION * len(self.views)))
        shared = self.views, _build_evaluation_rows(self.views.counts), self.max_k, top
        label = f"Trying 2 to {self.max_k} clusters"
        self.runs += parallel_map(_fit_cuts, seeds, shared=shared, n_jobs=self.n_jobs, label=label)
        return bool(seeds)

    def build_curve(self) -> pl.DataFrame:
        ks = sorted(self.runs[0])
        information = [np.mean([run[k].information_bits for run in self.runs]) for k in ks]
        rows = []
        for k, bits, kink in zip(ks, information, _compute_kinks(ks, information), strict=True):
            if k <= self.max_k:
                agreement = ResampleAgreement(k, (run[k].labels for run in self.runs))
                jaccard = agreement.compute_cluster_jaccard()
                stability = *agreement.compute_mean_ari(), jaccard.mean(), jaccard.min()
                held_out_bits = np.mean([run[k].held_out_bits for run in self.runs])
                rows.append((k, *stability, len(self.runs), bits, held_out_bits, kink))
        names = ["k", "score", "standard_error", "average", "weakest", "runs"]
        curve = pl.DataFrame(
            rows, [*names, "information_bits", "held_out_bits", "kink"], orient="row"
        )
        return curve.with_columns(merit=compute_merit(curve, self.criterion))


def _compute_kinks(ks: list[int], information: list[np.float64]) -> np.ndarray:
    """Return the slope of `information` in the octave below each k, divided by that above."""
    x, y = np.log2([1, *ks]), np.array([0, *information])
    span_above = np.clip(x[-1] - x, 1e-9, 1)
    below, above = y - np.interp(x - 1, x, y), (np.interp(x + 1, x, y) - y) / span_above
    kinks: np.ndarray = (below / above.clip(0.02 * y[-1]))[1:]
    return kinks


def _build_grid(max_k: int, top: int) -> list[int]:
    """Return the numbers of clusters to fit, from `top` down. Those above `max_k` can be sparse."""
    ks = [2]
    while ks[-1] < top:
        step = 0.2 if ks[-1] >= max_k else 0.1 if ks[-1] >= _DENSE_GRID_END else 0
        ks.append(min(ks[-1] + max(1, int(step * ks[-1])), max_k if ks[-1] < max_k else top))
    return ks[::-1]


def _fit_cuts(
    views: DocumentViews, evaluation_rows: sparse.csr_array, max_k: int, top: int, seed: int
) -> dict[int, _Cut]:
    """Cluster one resample into `top` clusters, and merge them stepwise to 2."""
    fit = fit_resample(views, top, seed, initial_k=top)
    train_rows, held_out_rows = evaluation_rows[fit.train], evaluation_rows[fit.held_out]
    partition, cuts = fit.partition, {}
    for k in _build_grid(max_k, top):
        partition = partition.merge_clusters(k).refine(3, tolerance=0.02)
        labels, bits = np.empty(0, np.int16), np.nan
        if k <= max_k:
            labels = fit.label_all_rows(partition)
            bits = _compute_held_out_bits(
                sum_by_cluster(train_rows, labels[fit.train], k),
                sum_by_cluster(held_out_rows, labels[fit.held_out], k),
            )
        cuts[k] = _Cut(labels, partition.compute_information(), bits)
        partition.entropy_weight = compute_entropy_weight(partition)
    return cuts


def _build_evaluation_rows(counts: sparse.csr_array) -> sparse.csr_array:
    """Return each document's distribution over the frequent terms that it contains.

    Terms are weighted by the square root of their document frequency, so that the rare words
    shared by a cluster of near-duplicates contribute little.
    """
    frequencies = compute_document_frequencies(counts)
    terms = np.sort(np.argsort(-frequencies, kind="stable")[:_EVALUATION_TERMS])
    presence = to_count_matrix(replace_values(counts, np.ones(counts.nnz, np.float32))[:, terms])
    return normalize_rows(presence, 1.0, np.sqrt(frequencies[terms].clip(1)))


def _compute_held_out_bits(train_masses: np.ndarray, held_out_masses: np.ndarray) -> float:
    """Return the mean log2 likelihood ratio of held-out terms in their cluster to the corpus."""
    marginal = train_masses.sum(axis=0) / max(train_masses.sum(), 1e-12) + 1e-12
    sizes = train_masses.sum(axis=1, keepdims=True)
    # Interpolation with the marginal, as in `Centroids.log_ratios`, and a prior of 20 documents.
    ratios = (0.8 * train_masses / marginal + 0.2 * sizes + 20) / (sizes + 20)
    return float(np.vdot(held_out_masses, np.log2(ratios)) / max(held_out_masses.sum(), 1e-12))
