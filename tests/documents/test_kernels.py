import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer

from bitsift.documents.bottleneck.agglomerative import agglomerate
from bitsift.documents.bottleneck.centroids import Centroids, FeatureTransform
from bitsift.documents.bottleneck.partition import Partition, find_nearest_clusters
from bitsift.documents.core.count_matrix import normalize_rows, to_count_matrix
from bitsift.documents.core.top_k_kernels import select_top_scores
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.documents.graph.knn import find_neighbours
from bitsift.documents.graph.projection import compute_layout
from bitsift.documents.graph.prototypes import find_nearest_vectors
from bitsift.documents.text import tokenizer_kernels
from bitsift.documents.text.tokenizer import tokenize
from tests.documents import oracles
from tests.documents.corpora import make_planted_counts

# Without the JIT, NumPy warns about the integer overflow that hashing relies on.
pytestmark = [
    pytest.mark.kernel,
    pytest.mark.filterwarnings("ignore:overflow encountered in scalar"),
]


def make_random_masses(n_rows, n_words, seed):
    rng = np.random.default_rng(seed)
    table = rng.random((n_rows, n_words)) * (rng.random((n_rows, n_words)) < 0.5)
    table[np.arange(n_rows), rng.integers(n_words, size=n_rows)] += 0.1
    return table


@pytest.mark.parametrize("convert", [np.asarray, to_count_matrix])
@pytest.mark.parametrize("seed", range(4))
def test_merges_match_exhaustive_search(convert, seed):
    rows = make_random_masses(12, 9, seed)
    tree = agglomerate(convert(rows))
    members = {row: {row} for row in range(12)}
    information = tree.compute_information_curve()[::-1][1:]
    for (target, source), bits, expected in zip(
        tree.pairs, information, oracles.merge_exhaustively(rows), strict=True
    ):
        members[target] |= members.pop(source)
        assert (members[target], bits) == (expected[0], pytest.approx(expected[1], abs=1e-12))
    assert tree.losses.sum() == pytest.approx(oracles.compute_information(rows))


@pytest.mark.parametrize("k", [2, 8, 9, 16, 17, 35])
def test_nearest_cluster_and_margin_match_oracle(k):
    masses, rows = make_random_masses(k, 12, k) * 3, make_random_masses(25, 12, k + 1)
    labels, margins = find_nearest_clusters(normalize_rows(to_count_matrix(rows)), masses)
    assert labels.tolist() == [
        oracles.find_nearest_cluster(masses, row) for row in oracles.normalize_rows(rows)
    ]
    for row, margin in zip(oracles.normalize_rows(rows), margins, strict=True):
        information = np.sort(oracles.compute_information_by_cluster(masses, row))
        assert margin == pytest.approx(
            (information[-1] - information[-2]) * (masses.sum() + 1), abs=0.035
        )


def test_near_tie_between_large_clusters_is_resolved_exactly():
    masses = np.array([[1_000_000, 1_000_000], [1_000_100, 999_900]], np.float32)
    labels, _ = find_nearest_clusters(
        normalize_rows(to_count_matrix(np.array([[1, 0], [0, 1]]))), masses
    )
    assert labels.tolist() == [1, 0]


@pytest.mark.parametrize("k", [3, 18])
def test_converged_partition_is_local_optimum(k):
    rows = oracles.normalize_rows(make_random_masses(30, 8, k))
    labels = Partition(normalize_rows(to_count_matrix(rows)), np.arange(30) % k).converge().labels
    converged_bits = oracles.compute_cluster_information(rows, labels)
    assert len(set(labels)) == k
    assert converged_bits > oracles.compute_cluster_information(rows, np.arange(30) % k)
    for row in range(30):
        for cluster in range(k):
            moved = np.where(np.arange(30) == row, cluster, labels)
            assert oracles.compute_cluster_information(rows, moved) <= converged_bits + 1e-6


def test_key_words_have_largest_evidence_terms():
    rows, labels = normalize_rows(to_count_matrix(make_random_masses(10, 14, 0))), np.arange(10) % 3
    centroids = Centroids.from_labels(rows, labels, FeatureTransform())
    means, key_words = centroids.compute_evidence(rows, labels)
    terms = rows.toarray() * centroids.log_ratios[labels]
    assert means == pytest.approx(terms.sum(axis=1), abs=1e-6)
    for row, actual in zip(terms, key_words, strict=True):
        expected = [column for column in np.argsort(-row)[:5] if row[column] > 0]
        assert actual.tolist() == expected + [-1] * (5 - len(expected))


def test_tfidf_matches_scikit_learn():
    counts = to_count_matrix(np.random.default_rng(0).poisson(0.3, (30, 6)))
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    assert compute_tfidf(counts).toarray() == pytest.approx(expected, abs=1e-6)


def test_neighbours_have_highest_cosine_similarity():
    counts = np.ceil(10 * make_random_masses(30, 10, 0)).astype(int)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    cosines = vectors @ vectors.T - 2 * np.eye(30)
    for row, actual in zip(cosines, find_neighbours(to_count_matrix(counts), 1), strict=True):
        expected = np.sort(row[row > 0])[::-1][:20]
        assert row[actual[actual >= 0]] == pytest.approx(expected, abs=1e-6)


def test_layout_keeps_planted_clusters_together():
    counts, labels = make_planted_counts(15, 3)
    points = compute_layout(find_neighbours(to_count_matrix(counts), 1), 0)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(45)
    assert (labels[distances.argmin(axis=1)] == labels).all()


@given(st.lists(st.text("abé1 .,\n-'_", max_size=30), max_size=5))
def test_tokens_and_counts_match_regular_expression(texts):
    tokens = tokenize(pl.Series(texts, dtype=pl.String))
    expected = [re.findall(r"[abé1]+(?:['_][abé1]+)*", text) for text in texts]
    words = tokens.words.to_list()
    assert [words[word] for word in tokens.ids] == [
        word for document in expected for word in document
    ]
    counts = tokens.count_by_document(tokens.ids, len(words)).toarray()
    for row, document in zip(counts, expected, strict=True):
        assert {words[column]: row[column] for column in np.flatnonzero(row)} == Counter(document)


def test_hash_ids_are_correct_after_table_resize():
    hashes = np.random.default_rng(0).integers(3000, size=6000).astype(np.uint64) * np.uint64(2049)
    ids, first_indices = tokenizer_kernels.factorize_hashes(hashes)
    order = {value: index for index, value in enumerate(dict.fromkeys(hashes.tolist()))}
    assert ids.tolist() == [order[value] for value in hashes.tolist()]
    assert hashes[first_indices].tolist() == list(order)


def test_passage_is_matched_at_any_offset():
    texts = ["p q r s t u v. short one", "z p q r s t u", "p q r\ns t u", "y. Short one!"]
    tokens = tokenize(pl.Series(texts))
    hashes, lengths = tokenizer_kernels.hash_passages(
        tokens.word_hashes[tokens.ids], tokens.boundaries, tokens.offsets, 6
    )
    mask = tokenizer_kernels.mask_passages(hashes, lengths, np.sort(hashes[[0, 7]]))
    assert "".join("x" if word else "." for word in mask) == "xxxxxx.xx.xxxxxx.......xx"


def test_objective_differences_match_information_differences():
    rows = oracles.normalize_rows(make_random_masses(40, 90, 0))
    labellings = [np.arange(40) % 5, np.arange(40) // 8]
    objectives = [
        Partition(normalize_rows(to_count_matrix(rows)), labels).compute_objective() / 40
        for labels in labellings
    ]
    exact = [oracles.compute_cluster_information(rows, labels) for labels in labellings]
    assert np.diff(objectives) == pytest.approx(np.diff(exact), abs=1e-4)


@pytest.mark.parametrize("k", [1, 3, 17])
def test_partition_information_matches_oracle(k):
    rows, labels = make_random_masses(40, 13, k), np.arange(40) % k
    expected = oracles.compute_information(np.eye(k)[labels].T @ oracles.normalize_rows(rows))
    actual = Partition(normalize_rows(to_count_matrix(rows)), labels).compute_information()
    assert actual == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("entropy_weight", [0.0, 0.3])
@pytest.mark.parametrize("k", [3, 17, 35])
def test_nearest_cluster_within_label_range_matches_oracle(k, entropy_weight):
    rng = np.random.default_rng(k)
    masses = make_random_masses(k, 12, k) * rng.uniform(1, 20, (k, 1))
    rows = oracles.normalize_rows(make_random_masses(25, 12, k + 1))
    ranges = np.sort([rng.choice(k + 1, 2, replace=False) for _ in rows], axis=1)
    labels, margins = find_nearest_clusters(
        normalize_rows(to_count_matrix(rows)),
        masses,
        entropy_weight=entropy_weight,
        label_ranges=ranges,
    )
    for row, (start, stop), label, margin in zip(rows, ranges, labels, margins, strict=True):
        objectives = [
            oracles.compute_objective(masses + np.outer(one_hot, row), entropy_weight)
            for one_hot in np.eye(k)[start:stop]
        ]
        assert label == start + np.argmax(objectives)
        if stop - start > 1:
            gap = np.diff(np.sort(objectives))[-1]
            assert margin == pytest.approx(gap * (masses.sum() + 1), abs=0.035)


@pytest.mark.parametrize(("k", "range_width"), [(4, 4), (4, 2), (18, 3)])
def test_constrained_partition_is_local_optimum_of_weighted_objective(k, range_width):
    rows, initial = oracles.normalize_rows(make_random_masses(40, 8, k)), np.arange(40) % k
    ranges = (initial - initial % range_width)[:, None] + [0, range_width]
    labels = (
        Partition(normalize_rows(to_count_matrix(rows)), initial, 0.2, ranges).converge().labels
    )
    assert np.array_equal(labels // range_width, initial // range_width)
    assert len(set(labels)) == k
    converged_bits = oracles.compute_objective(np.eye(k)[labels].T @ rows, 0.2)
    for row in np.flatnonzero(np.bincount(labels)[labels] > 1):
        for cluster in range(*ranges[row]):
            moved = np.where(np.arange(40) == row, cluster, labels)
            assert (
                oracles.compute_objective(np.eye(k)[moved].T @ rows, 0.2) <= converged_bits + 1e-6
            )


@pytest.mark.parametrize("convert", [np.asarray, to_count_matrix])
def test_merges_with_entropy_weight_match_exhaustive_search(convert):
    rows = make_random_masses(10, 9, 0) * np.arange(1, 11)[:, None]
    members = {row: {row} for row in range(10)}
    pairs = agglomerate(convert(rows), entropy_weight=0.3).pairs
    for (target, source), step in zip(pairs, oracles.merge_exhaustively(rows, 0.3), strict=True):
        members[target] |= members.pop(source)
        assert members[target] == step[0]


@pytest.mark.parametrize(("n_rows", "n_top"), [(0, 2), (6, 1), (6, 4), (6, 9)])
def test_top_scores_match_stable_sort(n_rows, n_top):
    scores = np.random.default_rng(0).choice(np.float32([-1, -0.5, 0, 0.5, 1]), (n_rows, 9))
    columns, top_scores = select_top_scores(scores, n_top)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :n_top]
    assert np.array_equal(columns, expected)
    assert np.array_equal(top_scores, np.take_along_axis(scores, expected, axis=1))


@pytest.mark.parametrize(("n_queries", "n_nearest"), [(0, 3), (5, 20), (515, 3)])
def test_nearest_vectors_have_smallest_distances(n_queries, n_nearest):
    points = np.random.default_rng(0).normal(size=(7 + n_queries, 5)).astype(np.float32)
    vectors, queries = np.split(points / np.linalg.norm(points, axis=1, keepdims=True), [7])
    indices, similarities = find_nearest_vectors(queries, vectors, n_nearest, 2)
    distances = np.square(queries[:, None] - vectors).sum(axis=2)
    assert np.array_equal(indices, distances.argsort(axis=1)[:, :n_nearest])
    assert similarities == pytest.approx(1 - np.sort(distances)[:, :n_nearest] / 2, abs=1e-5)
