"""Selecting the number of document clusters: ``python -m benchmarks.document_k [PART...]``."""

import numpy as np
lazy from joblib import Parallel, delayed
lazy from sib import SIB

from benchmarks.corpora import (
    CORPUS_NAMES,
    count_peer_terms,
    get_sample_encoder,
    load_corpus,
    sample_by_label,
    sample_unrelated_groups,
    shuffle_words,
)
from benchmarks.harness import print_table, run_parts, time_call
from benchmarks.refit import print_refit, refit_settings
lazy from bitsift import cluster_documents
lazy from bitsift.documents.core.count_matrix import DistinctRows
lazy from bitsift.documents.features.term_selection import count_terms
lazy from bitsift.documents.features.term_settings import TermSettings
lazy from bitsift.documents.hierarchy.k_selection import (
    DEFAULT_CRITERION,
    compute_merit,
    evaluate_ks,
    get_best_k,
)
lazy from bitsift.documents.hierarchy.views import DocumentViews

MIXED_CORPORA = ("newsgroups", "stackoverflow")


def count_distinct_documents(texts):
    counts = count_terms(texts, TermSettings()).counts
    return counts[DistinctRows.from_counts(counts).indices]


def cluster_mixtures(name, repeats, seed):
    """Yield the number of classes and the result for mixtures of 150 to 500 documents per class."""
    rng, labels = np.random.default_rng(seed), load_corpus(name)["label"].unique().sort().to_numpy()
    for k in list(range(2, 9)) * repeats:
        groups = (
            sample_unrelated_groups(k, rng) if name == "newsgroups" else rng.permutation(labels)[:k]
        )
        texts = sample_by_label(name, {group: rng.integers(150, 501) for group in groups}, rng)[
            "text"
        ]
        yield k, cluster_documents(texts, encoder=get_sample_encoder(name))


def benchmark_mixtures():
    """Select k on 35 mixtures of 2 to 8 unrelated classes of each corpus."""
    rows = []
    for name in MIXED_CORPORA:
        outcomes = [
            (result.k == k, abs(result.k - k) <= 1, k in [level.k for level in result.hierarchy])
            for k, result in cluster_mixtures(name, 5, seed=2027)
        ]
        columns = "Correct", "Within one", "Among the levels"
        rows.append({"Corpus": name} | dict(zip(columns, np.mean(outcomes, axis=0), strict=True)))
    print_table(rows)


def benchmark_refit():
    """Refit the weights of the merit on some mixtures, and score them on others."""

    def collect_curves(seed):
        return [
            (k, result.stability_curve)
            for name in MIXED_CORPORA
            for k, result in cluster_mixtures(name, 2, seed)
        ]

    def score_case(criterion, case):
        k, curve = case
        return get_best_k(curve.with_columns(merit=compute_merit(curve, criterion))) == k

    grid = {
        "information_weight": (0.5, 1.0, 2.0),
        "instability_weight": (0.25, 0.5, 1.5),
        "size_weight": (0.0, 0.25, 0.5),
    }
    held_out = {"Held out": collect_curves(2)}
    print_refit(refit_settings(DEFAULT_CRITERION, grid, score_case, collect_curves(1), held_out))


def benchmark_noise():
    """Select k on 200 corpora of 100 to 700 documents whose words are permuted among them."""
    rng, is_single_cluster = np.random.default_rng(2027), {name: [] for name in CORPUS_NAMES}
    for seed in range(200):
        name = CORPUS_NAMES[seed % len(CORPUS_NAMES)]
        texts = load_corpus(name)["text"].sample(int(rng.integers(100, 701)), seed=seed)
        is_single_cluster[name].append(
            cluster_documents(shuffle_words(texts, rng), random_state=seed).k == 1
        )
    print_table(
        [
            {"Words from": name, "k = 1": f"{sum(flags)} of {len(flags)}"}
            for name, flags in is_single_cluster.items()
        ]
    )


def benchmark_speed():
    """Time the search on bbc_news against as many single-init peer fits on the same two cores."""
    counts, peer_counts = (
        count_distinct_documents(load_corpus("bbc_news")["text"]),
        count_peer_terms("bbc_news"),
    )
    bitsift_seconds, curve = time_call(
        evaluate_ks, DocumentViews(counts), max_k=None, seed=0, n_jobs=-1, repeats=2
    )
    rng, n_rows = np.random.default_rng(0), peer_counts.shape[0]
    fits = [
        delayed(SIB(n_clusters=k, n_init=1, n_jobs=1).fit)(
            peer_counts[rng.permutation(n_rows)[: n_rows * 4 // 5]]
        )
        for k, runs in curve.select("k", "runs").iter_rows()
        for _ in range(runs)
    ]
    peer_seconds, _ = time_call(Parallel(-1, max_nbytes=None), fits, repeats=2)
    print_table(
        [
            {
                "Fits": len(fits),
                "IBM s": peer_seconds,
                "bitsift s": bitsift_seconds,
                "Ratio": peer_seconds / bitsift_seconds,
            }
        ]
    )


if __name__ == "__main__":
    run_parts(
        refit=benchmark_refit,
        mixes=benchmark_mixtures,
        noise=benchmark_noise,
        speed=benchmark_speed,
    )
