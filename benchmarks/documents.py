"""Clustering against IBM's sib-clustering: ``python -m benchmarks.documents [PART...]``."""

import sys
import tempfile

import numpy as np
from scipy.special import xlogy
lazy from sib import SIB
lazy from sklearn.metrics import adjusted_mutual_info_score
lazy from sklearn.preprocessing import normalize

from benchmarks.corpora import CORPUS_NAMES, count_peer_terms, get_corpus_path, load_corpus
from benchmarks.harness import print_table, run_parts, time_call, time_command, time_process
lazy from bitsift import AgglomerativeIB, SequentialIB, cluster_documents
lazy from bitsift.information import information_contributions, mutual_information

PEER_SCRIPT = """
import gzip, json, sys
from sib import SIB
from sklearn.feature_extraction.text import CountVectorizer
texts = [json.loads(line)["text"] for line in gzip.open(sys.argv[1])]
counter = CountVectorizer(stop_words="english", min_df=2, max_df=0.5, max_features=10000)
SIB(n_clusters=20, n_init=10, n_jobs=-1, random_state=0).fit(counter.fit_transform(texts))
"""


def compute_cluster_information(counts, labels):
    """Return I(cluster; word) in bits, with equal weight for every non-empty document."""
    rows = normalize(counts, "l1")
    return mutual_information(
        [rows[labels == cluster].sum(axis=0).A1 for cluster in np.unique(labels)]
    )


def benchmark_sequential():
    """Time ten initializations on the same counts, as the median of three seeds."""
    SequentialIB(5).fit(count_peer_terms("bbc_sport"))
    rows = []
    for name in CORPUS_NAMES:
        counts, k, runs = count_peer_terms(name), load_corpus(name)["label"].n_unique(), []
        for seed in range(3):
            peer_seconds, peer = time_call(
                SIB(n_clusters=k, n_init=10, n_jobs=1, random_state=seed).fit, counts
            )
            serial_seconds, model = time_call(SequentialIB(k, 10, 1, seed).fit, counts)
            parallel_seconds, _ = time_call(SequentialIB(k, 10, 2, seed).fit, counts)
            bits = [compute_cluster_information(counts, fitted.labels_) for fitted in (peer, model)]
            runs.append(
                [
                    peer_seconds,
                    serial_seconds,
                    peer_seconds / serial_seconds,
                    serial_seconds / parallel_seconds,
                    *bits,
                ]
            )
        headings = "IBM s", "bitsift s", "Ratio", "Gain of two threads", "IBM bits", "bitsift bits"
        rows.append({"Corpus": name, **dict(zip(headings, np.median(runs, axis=0), strict=True))})
    print_table(rows)


def benchmark_quality():
    """Compute the mean AMI over three seeds of the peer and the two-phase method at the true k."""
    rows = []
    for name in CORPUS_NAMES:
        (texts, truth), counts, scores = load_corpus(name), count_peer_terms(name), []
        for seed in range(3):
            k = truth.n_unique()
            peer = SIB(n_clusters=k, n_init=10, random_state=seed).fit(counts).labels_
            two_phase = cluster_documents(texts, k, algorithm="two-phase", random_state=seed).labels
            scores.append(
                [adjusted_mutual_info_score(truth, labels) for labels in (peer, two_phase)]
            )
        means = zip(("IBM", "bitsift two-phase"), np.mean(scores, axis=0), strict=True)
        rows.append({"Corpus": name, **dict(means)})
    means = {key: np.mean([row[key] for row in rows]) for key in list(rows[0])[1:]}
    print_table([*rows, {"Corpus": "Mean", **means}])


def agglomerate_with_numpy(rows, reference_pairs):
    """Agglomerate with NumPy: store all pair costs, and recompute the merged row's at each step.

    Real counts have exact ties. They are broken in favour of the next of `reference_pairs`.
    """

    def compute_weighted_entropy(table):
        totals = table.sum(axis=-1)
        return xlogy(totals, totals) - xlogy(table, table).sum(axis=-1)

    n_rows, entropies = len(rows), compute_weighted_entropy(rows)
    costs, nodes, pairs = np.full((n_rows, n_rows), np.inf), dict(enumerate(range(n_rows))), []
    for i in range(n_rows):
        costs[i, :i] = compute_weighted_entropy(rows[:i] + rows[i]) - entropies[:i] - entropies[i]
    for step in range(n_rows - 1):
        source, target = divmod(int(costs.argmin()), n_rows)
        pair = [row for row, node in nodes.items() if node in reference_pairs[step]]
        if len(pair) == 2 and costs[max(pair), min(pair)] < costs[source, target] + 1e-10:
            source, target = max(pair), min(pair)
        pairs.append(sorted((nodes[target], nodes.pop(source))))
        rows[target] += rows[source]
        nodes[target], entropies[target] = n_rows + step, compute_weighted_entropy(rows[target])
        costs[source] = costs[:, source] = np.inf
        others = np.array([i for i in nodes if i != target], int)
        updated_costs = (
            compute_weighted_entropy(rows[others] + rows[target])
            - entropies[others]
            - entropies[target]
        )
        costs[np.maximum(others, target), np.minimum(others, target)] = updated_costs
    return pairs


def benchmark_agglomerative():
    """Time the agglomeration of 2,000 words over 500 documents."""
    counts = count_peer_terms("newsgroups")[:500]
    words = counts[:, np.argsort(-information_contributions(counts))[:2000]].T.tocsr().astype(float)
    AgglomerativeIB().fit(words[:50])
    bitsift_seconds, model = time_call(AgglomerativeIB().fit, words, repeats=3)
    numpy_seconds, pairs = time_call(
        agglomerate_with_numpy, normalize(words, "l1").toarray(), model.linkage_[:, :2].tolist()
    )
    n_equal = int((model.linkage_[:, :2] == pairs).all(axis=1).sum())
    row = {
        "NumPy s": numpy_seconds,
        "bitsift s": bitsift_seconds,
        "Ratio": numpy_seconds / bitsift_seconds,
    }
    print_table([row | {"Same merges": f"{n_equal} of {len(pairs)}"}])


def benchmark_command():
    """Time the command from file to report and the peer from file to labels, best of three."""
    path = get_corpus_path("newsgroups")
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = "cluster", path, "--k", 20, "--out", output_directory, "--overwrite", "--quiet"
        runs = [
            (time_command(*arguments), time_process(sys.executable, "-c", PEER_SCRIPT, path))
            for _ in range(3)
        ]
    (bitsift_seconds, megabytes), (peer_seconds, _) = map(min, zip(*runs, strict=True))
    print_table(
        [
            {
                "Peer s": peer_seconds,
                "bitsift s": bitsift_seconds,
                "Share": bitsift_seconds / peer_seconds,
                "MB": megabytes,
            }
        ]
    )


if __name__ == "__main__":
    run_parts(
        sequential=benchmark_sequential,
        quality=benchmark_quality,
        agglomerative=benchmark_agglomerative,
        command=benchmark_command,
    )
