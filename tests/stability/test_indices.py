import tracemalloc
from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.datasets import load_iris

from bitsift import InputError, stability

IRIS, SPECIES = load_iris(return_X_y=True)
#: The predictions of a two-split decision tree on petal length and width.
TREE_LABELS = np.where(IRIS[:, 2] < 2.5, 0, np.where(IRIS[:, 3] < 1.75, 1, 2))

label_pairs = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=30
).map(lambda pairs: np.array(pairs).T)


def test_iris_internal_indices_match_reference_values():
    assert stability.internal_indices(IRIS, SPECIES) == pytest.approx(
        {
            "silhouette": 0.5034774407,
            "calinski_harabasz": 487.3308764,
            "davies_bouldin": 0.7513707095,
            "dunn": 0.0584805321,
        }
    )


def test_iris_external_indices_match_reference_values():
    assert stability.contingency(SPECIES, TREE_LABELS).tolist() == [
        [50, 0, 0],
        [0, 49, 1],
        [0, 5, 45],
    ]
    expected = {
        "rand": 0.949530,
        "adjusted_rand": 0.8857921002,
        "pair_jaccard": 0.857755,
        "nmi": 0.870521,
        "ami": metrics.adjusted_mutual_info_score(SPECIES, TREE_LABELS),
        "matched_accuracy": 144 / 150,
    }
    assert stability.external_indices(SPECIES, TREE_LABELS) == pytest.approx(expected, abs=1e-6)


def test_iris_per_cluster_measures_match_reference_values():
    assert stability.cluster_prediction_strength(SPECIES, TREE_LABELS) == pytest.approx(
        [1, 0.96, 0.816327]
    )
    assert stability.cluster_jaccard(SPECIES, TREE_LABELS) == pytest.approx([1, 0.890909, 0.882353])


@given(label_pairs)
def test_agreement_metrics_match_oracles(pair):
    a, b = pair
    assert stability.adjusted_rand(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))
    max_accuracy = max(np.mean(np.array(label_map)[a] == b) for label_map in permutations(range(4)))
    assert stability.matched_accuracy(a, b) == pytest.approx(max_accuracy)
    pairs_a, pairs_b = (
        {(i, j) for i, j in combinations(range(len(x)), 2) if x[i] == x[j]} for x in pair
    )
    if pairs_a | pairs_b:
        assert stability.pair_jaccard(a, b) == pytest.approx(
            len(pairs_a & pairs_b) / len(pairs_a | pairs_b)
        )
        expected = metrics.adjusted_mutual_info_score(a, b)
        assert stability.adjusted_mutual_information(a, b) == pytest.approx(expected, abs=1e-9)


def test_ami_matches_scikit_learn_on_large_sample():
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=20_000)
    b = np.where(rng.random(len(a)) < 0.1, a, rng.integers(9, size=len(a)))
    expected = metrics.adjusted_mutual_info_score(a, b)
    assert stability.adjusted_mutual_information(a, b) == pytest.approx(expected)


def test_unlabelled_rows_are_ignored():
    assert stability.adjusted_rand([0, 0, 1, 1, -1, 0], ["b", "b", "a", "a", "a", None]) == 1
    score = stability.score_against_truth([0, 0, 1, -1, 1], pl.Series(["x", "x", "y", "x", None]))
    assert score.confusion.rows() == [(0, "x", 2), (1, "y", 1)]
    with pytest.raises(InputError, match="differ in length"):
        stability.adjusted_rand([0, 1], [0, 1, 1])


def test_dunn_index_accepts_sparse_and_precomputed_input():
    precomputed_index = stability.dunn_index(cdist(IRIS, IRIS), SPECIES, metric="precomputed")
    assert precomputed_index == pytest.approx(0.2236067977 / 3.8236108589)
    assert stability.dunn_index(sparse.csr_array(IRIS), SPECIES) == pytest.approx(precomputed_index)


def test_dunn_index_and_consensus_use_subquadratic_memory():
    n = 12_000
    rows, labels = np.arange(n) + 10.0 * (np.arange(n) >= n / 2), np.arange(n) // (n // 2)
    tracemalloc.start()
    dunn = stability.dunn_index(rows, labels)
    consensus = stability.consensus_clustering([labels, 1 - labels, labels])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dunn == pytest.approx(11 / (n / 2 - 1))
    assert consensus.confidence.min() == 1
    assert peak_bytes < n * n / 2


def test_consensus_outperforms_runs_and_gives_noisy_rows_low_confidence():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=400)
    error_rates = np.where(np.arange(400) < 40, 0.6, 0.15)
    runs = []
    for _ in range(25):
        run = np.where(rng.random(400) < error_rates, rng.integers(4, size=400), truth)
        runs.append(np.where(rng.random(400) < 0.8, rng.permutation(4)[run], -1))
    consensus = stability.consensus_clustering(runs)
    assert stability.adjusted_rand(truth, consensus.labels) > 0.97
    assert max(stability.adjusted_rand(truth, run) for run in runs) < 0.85
    assert consensus.confidence[:40].mean() < 0.65 < 0.85 < consensus.confidence[40:].mean()
