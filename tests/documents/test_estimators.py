from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsift import (
    AgglomerativeIB,
    InputError,
    SequentialIB,
    TermCounter,
    TwoPhaseIB,
    WordClusterer,
    load,
    save,
)
from bitsift.documents.core.count_matrix import DistinctRows, to_count_matrix
from tests.documents import oracles
from tests.documents.corpora import make_planted_counts, make_tickets

CLUSTERERS = [
    SequentialIB(3, random_state=0),
    SequentialIB(3, random_state=0, focus=True),
    AgglomerativeIB(3),
    TwoPhaseIB(3, n_word_clusters=12, random_state=0),
    TwoPhaseIB(3, n_word_clusters=12, method="agglomerative"),
]
parametrize_clusterers = pytest.mark.parametrize("estimator", CLUSTERERS, ids=repr)


@parametrize_with_checks(
    [SequentialIB(2, 2), AgglomerativeIB(), TwoPhaseIB(2, n_init=2), WordClusterer(2, n_init=2)],
    expected_failed_checks=lambda _: {"check_clustering": "The check uses negative inputs."},
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_clusterers
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_planted_clusters_are_recovered_and_predicted(estimator, convert):
    counts, truth = make_planted_counts(40, 3)
    model = clone(estimator).fit(convert(counts[::2]))
    assert adjusted_rand_score(truth[::2], model.labels_) == 1
    assert model.predict(convert(counts[1::2])).tolist() == model.labels_.tolist()
    rows = oracles.normalize_rows(counts[::2])
    assert model.information_kept_bits_ == pytest.approx(
        oracles.compute_cluster_information(rows, model.labels_), 1e-5
    )
    assert model.information_total_bits_ == pytest.approx(oracles.compute_information(rows), 1e-5)


@parametrize_clusterers
def test_empty_rows_are_unassigned_and_duplicates_do_not_distort_clusters(estimator):
    counts, truth = make_planted_counts(15, 3)
    duplicates = np.tile(np.eye(60)[0] + np.eye(60)[1], (500, 1))
    model = clone(estimator).fit(np.vstack([counts, np.zeros((2, 60)), duplicates]))
    assert adjusted_rand_score(truth, model.labels_[:45]) == 1
    assert model.labels_[45:47].tolist() == [-1, -1]
    assert len(set(model.labels_[47:])) == 1
    assert model.predict(np.zeros((1, 60))).tolist() == [-1]


@parametrize_clusterers
def test_no_cluster_is_empty_and_excess_n_clusters_raises(estimator):
    counts = np.vstack([np.eye(4), 2 * np.eye(4), np.zeros(4)])
    assert set(clone(estimator).set_params(n_clusters=4).fit(counts).labels_) == {-1, 0, 1, 2, 3}
    with pytest.raises(InputError, match="distinct documents that are not empty is 4"):
        clone(estimator).set_params(n_clusters=5).fit(counts)


@parametrize_clusterers
def test_predictions_survive_save_and_load(estimator, tmp_path):
    counts = np.random.default_rng(0).poisson(0.5, (80, 30))
    model = clone(estimator).fit(counts[:40])
    save(model, tmp_path / "model.bitsift")
    loaded = load(tmp_path / "model.bitsift")
    assert loaded.get_params() == model.get_params()
    assert loaded.predict(counts).tolist() == model.predict(counts).tolist()


@pytest.mark.parametrize("focus", [False, True])
@pytest.mark.parametrize("k", [2, 7, 20])
def test_sequential_fit_is_converged_and_independent_of_n_jobs(k, focus):
    counts = np.random.default_rng(k).poisson(0.15, (300, 40))
    serial, parallel = (
        SequentialIB(k, 10, n_jobs, 0, focus=focus).fit(counts) for n_jobs in (1, 2)
    )
    assert serial.labels_.tolist() == parallel.labels_.tolist() == serial.predict(counts).tolist()
    assert len(set(serial.labels_) - {-1}) == k


@pytest.mark.parametrize("seed", range(3))
def test_search_finds_global_optimum_of_small_problem(seed):
    counts = np.random.default_rng(seed).poisson(2, (9, 6)) + 0.1
    rows = oracles.normalize_rows(counts)
    best = max(
        oracles.compute_cluster_information(rows, np.array([0, *labels]))
        for labels in product([0, 1], repeat=8)
    )
    assert SequentialIB(2, random_state=0).fit(counts).information_kept_bits_ == pytest.approx(
        best, 1e-4
    )


def test_search_on_sample_recovers_planted_clusters(monkeypatch):
    monkeypatch.setattr("bitsift.documents.bottleneck.sequential._SEARCH_ROWS", 60)
    monkeypatch.setattr("bitsift.documents.bottleneck.sequential._SEARCH_ROWS_PER_CLUSTER", 1)
    counts, truth = make_planted_counts(100, 3)
    model = SequentialIB(3, random_state=0, focus=True).fit(counts)
    assert adjusted_rand_score(truth, model.labels_) == 1


def test_prefix_of_distinct_rows_is_uniform_sample():
    counts, truth = make_planted_counts(500, 4)
    sample = truth[DistinctRows.from_counts(to_count_matrix(counts)).indices[:400]]
    assert np.bincount(sample, minlength=4).min() > 70


def test_linkage_is_valid_and_information_curve_matches_oracle():
    counts = make_planted_counts(5, 3)[0]
    counts = np.vstack([counts, counts[:1], np.zeros(60)])
    model = AgglomerativeIB(3).fit(counts)
    assert hierarchy.is_valid_linkage(model.linkage_)
    assert hierarchy.is_monotonic(model.linkage_)
    for k in range(1, 16):
        labels = hierarchy.fcluster(model.linkage_, k, "maxclust")[:-1]
        expected = oracles.compute_cluster_information(oracles.normalize_rows(counts[:-1]), labels)
        assert model.information_curve_[k - 1] == pytest.approx(expected, abs=1e-9)


def test_agglomerative_rejects_too_many_rows():
    with pytest.raises(InputError, match="sequential"):
        AgglomerativeIB().fit(sparse.eye_array(15_001, format="csr"))


@pytest.mark.parametrize("method", ["sequential", "agglomerative"])
def test_phase_losses_match_oracle(method):
    counts = make_planted_counts(20, 3)[0]
    model = TwoPhaseIB(3, n_word_clusters=6, method=method, random_state=0).fit(counts)
    rows = oracles.normalize_rows(counts)
    grouped = rows @ (model.word_labels_[:, None] == np.arange(6))
    expected = -np.diff(
        [
            oracles.compute_information(rows),
            oracles.compute_information(grouped),
            oracles.compute_cluster_information(grouped, model.labels_),
        ]
    )
    assert list(model.phase_losses_.values()) == pytest.approx(expected, abs=1e-5)


def test_pipeline_clusters_raw_text():
    texts, truth = make_tickets()
    steps = TermCounter(), WordClusterer(8, random_state=0), SequentialIB(3, random_state=0)
    pipeline = make_pipeline(*steps).fit(texts)
    assert adjusted_rand_score(truth, pipeline.predict(texts)) == 1
    word_labels = dict(zip(steps[0].get_feature_names_out(), steps[1].word_labels_, strict=True))
    assert word_labels["invoice"] != word_labels["password"]
    assert steps[1].transform(steps[0].transform(texts)).sum() == steps[0].transform(texts).sum()
