from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris, make_circles, make_moons

from benchmarks import point_sets
from bitsift import choose_k
from bitsift.stability import adjusted_rand, compare_clusterers
from bitsift.stability.selection.criteria import CRITERIA
from tests.stability.blobs import BLOBS, FAST_OPTIONS, NOISE, TRUE_LABELS


@pytest.mark.parametrize(
    "family", [name for name in point_sets.CLUSTERED_FAMILIES if name != "many clusters"]
)
def test_default_criterion_recovers_generated_clusters(family):
    X, labels = point_sets.generate_clustered(family, 0)
    result = choose_k(None, X, resamples=5, n_jobs=1)
    assert result.k == labels.max() + 1
    assert adjusted_rand(result.labels, labels) > 0.85


@pytest.mark.parametrize("family", [name for name in point_sets.NULL_FAMILIES if name != "sphere"])
def test_null_distribution_gives_one_cluster(family):
    result = choose_k(None, point_sets.generate_null(family, 0), resamples=5, n_jobs=1)
    assert result.k == 1
    assert not result.labels.any()


def test_uniform_square_gives_one_cluster_despite_high_agreement():
    result = choose_k(None, np.random.default_rng(0).random((1000, 2)), **FAST_OPTIONS)
    assert result.stability_curve.filter(k=4)["agreement"].item() > 0.9
    assert result.k == 1


def test_range_of_k_widens_unless_max_k_is_set():
    centres = 8.0 * np.indices((5, 5)).reshape(2, -1).T
    X = np.repeat(centres, 25, axis=0) + np.random.default_rng(0).normal(size=(625, 2))
    assert choose_k("kmeans", X, n_jobs=1).k == 25
    capped = choose_k(None, BLOBS, max_k=3)
    assert capped.stability_curve["k"].to_list() == [2, 3]
    assert "raise --max-k" in capped.notes[-1]


def test_nested_clusters_select_fine_level_and_accept_coarse_level():
    result = choose_k(None, np.vstack([BLOBS, BLOBS + 60]), resamples=5)
    assert result.k == 6
    assert result.stability_curve.filter(k=2)["verdict"].item() == "holds"
    assert result.runners_up
    assert 6 not in result.runners_up


def test_nonconvex_clusters_are_not_split_into_convex_parts():
    X, labels = make_moons(300, noise=0.04, random_state=0)
    assert adjusted_rand(choose_k("spectral", X, max_k=8, resamples=4).labels, labels) == 1


@pytest.mark.parametrize("make_dataset", [make_moons, partial(make_circles, factor=0.5)])
def test_default_methods_recover_moons_and_circles(make_dataset):
    X, labels = make_dataset(500, noise=0.05, random_state=0)
    result = choose_k(None, X)
    assert adjusted_rand(result.labels, labels) == 1
    assert (result.method, result.notes) == ("islands", ())


def test_arc_of_clusters_is_not_merged_into_one_component():
    angles = np.linspace(0, 1.5 * np.pi, 8)
    centres = np.vstack([7 * np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    noise = np.random.default_rng(0).normal(0, 0.85, (900, 2))
    assert choose_k(None, np.repeat(centres, 100, axis=0) + noise).k == 9


def test_one_deep_valley_does_not_compensate_for_weak_valleys():
    iris = load_iris().data
    assert max(choose_k("kmeans", iris, random_state=seed).k for seed in range(4)) == 3


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_recovers_separated_clusters(criterion):
    result = choose_k(None, BLOBS, criterion=criterion, max_k=5)
    assert result.k == 3
    means = result.runs.group_by("k", maintain_order=True).agg(pl.mean("score"))
    assert means["score"].to_numpy() == pytest.approx(result.stability_curve["score"].to_numpy())


def test_published_criterion_on_noise_adds_no_valley_note():
    assert "no valley" in choose_k(None, NOISE, criterion="silhouette", **FAST_OPTIONS).notes[-1]


def test_compare_clusterers_selects_informative_representation():
    candidates = {"x": ("ward", BLOBS[:, :1] / 3 + NOISE[::-1, :1]), "xy": ("ward", BLOBS)}
    result = compare_clusterers(candidates, **FAST_OPTIONS)
    assert (result.method, result.k) == ("xy", 3)
    assert result.comparison["method"].to_list() == ["x", "xy"]


def test_rows_between_clusters_have_low_confidence():
    boundary_rows = np.column_stack([np.linspace(3, 7, 41), np.zeros(41)])
    result = choose_k("kmeans", np.vstack([BLOBS, boundary_rows]), max_k=3, n_jobs=1)
    assert result.confidence[150:].min() < 0.8
    assert np.median(result.confidence[:150]) == 1
    assert adjusted_rand(result.consensus_labels[:150], TRUE_LABELS) == 1


def test_result_is_independent_of_n_jobs():
    serial, parallel = (
        choose_k(None, BLOBS + 1.2 * NOISE, resamples=5, n_jobs=n_jobs).to_json()
        for n_jobs in (1, 2)
    )
    assert serial == parallel


def test_rows_outside_sample_are_assigned():
    labels = np.arange(12_000) % 2
    X = np.random.default_rng(0).normal(size=(12_000, 2)) + 12 * labels[:, None]
    result = choose_k("kmeans", X, max_k=3, resamples=6)
    assert adjusted_rand(result.labels, labels) == 1
    assert result.clusters["size"].to_list() == [6000, 6000]


def test_default_criterion_recovers_k_of_public_datasets(public_data):
    failures = []
    for path in sorted((public_data / "points").glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None)
        if (
            len(table) <= 1100
            and choose_k(None, table.drop("label"), n_jobs=1).k != table["label"].n_unique()
        ):
            failures.append(path.stem)
    assert set(failures) <= {"uci_wdbc", "other_iris"}
