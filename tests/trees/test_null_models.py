"""The null distributions, and the error rates of the permutation tests."""

import math
import random
from itertools import permutations

import numpy as np
import pytest

from bitsift import profile_trees
from bitsift.examples.trees import make_example_trees
from bitsift.treebank.conversion import coerce_treebank
from bitsift.trees.counts import count_nodes
from bitsift.trees.measures import compute_resampled_measures
from bitsift.trees.null_models import NULL_MODELS, _resample_with_fixed_margins
from bitsift.trees.permutation_test import _accumulate_by_root, shuffle_trees
from tests.trees import oracles
from tests.trees.oracles import make_random_trees


@pytest.mark.kernel
@pytest.mark.parametrize("labels", ["ab", "abcdefghijklmnop"])
def test_tree_shuffle_samples_root_permutations_uniformly(labels):
    trees = make_random_trees(3, n_trees=4, labels=labels, max_depth=3)
    enumerated = np.array(
        [
            list(
                map(
                    oracles.compute_mutual_information,
                    oracles.collect_label_pairs(trees, roots).values(),
                )
            )
            for roots in permutations(tree[0] for tree in trees)
        ]
    )
    treebank = coerce_treebank(trees)
    counts = count_nodes(treebank, treebank.levels, include_roots=False)
    xlogx_sums = shuffle_trees(counts, 600, 0, 1)
    resampled = compute_resampled_measures(xlogx_sums, np.bincount(treebank.levels)[1:])[
        "mutual_information"
    ]
    distances = np.abs(resampled[:, None] - enumerated).max(axis=2)
    assert distances.min(axis=1).max() < 1e-12
    assert distances.min(axis=0).max() < 1e-12
    assert np.all(
        np.abs(resampled.mean(axis=0) - enumerated.mean(axis=0))
        <= enumerated.std(axis=0) / 6 + 1e-12
    )


@pytest.mark.kernel
@pytest.mark.parametrize("n_roots", [1, 2, 10, 11])
def test_accumulate_by_root_matches_bincount(n_roots):
    rng = np.random.default_rng(0)
    counts = rng.choice(np.int32([1, 2, 40, 900]), 300, p=[0.7, 0.2, 0.05, 0.05])
    roots, totals = rng.integers(n_roots, size=(300, 32), dtype="u1"), np.zeros((n_roots, 32), "i4")
    _accumulate_by_root(np.arange(300, dtype="i4"), counts, roots, totals, np.zeros(32, np.int64))
    assert totals.T.tolist() == [np.bincount(column, counts).tolist() for column in roots.T]


@pytest.mark.parametrize(
    "table", [[[30, 70]], [[30], [0], [70]], [[2, 1, 0], [0, 0, 0], [0, 1, 3]], [[6, 1], [1, 6]]]
)
def test_node_shuffle_matches_permutation_of_node_labels(table, monkeypatch):
    monkeypatch.setattr("bitsift.trees.null_models.MAX_TABLE_CELLS", 100)
    table, rng = np.array(table), np.random.default_rng(0)
    roots, labels = np.repeat(np.indices(table.shape).reshape(2, -1), table.ravel(), axis=1)
    expected = [
        oracles.compute_mutual_information(list(zip(roots, rng.permutation(labels), strict=True)))
        for _ in range(2000)
    ]
    xlogx_sums = _resample_with_fixed_margins(table, 2000, rng)
    actual = compute_resampled_measures(xlogx_sums, table.sum())["mutual_information"]
    assert actual.mean() == pytest.approx(np.mean(expected), abs=np.std(expected) / 8 + 1e-12)
    assert actual.std() == pytest.approx(np.std(expected), rel=0.15, abs=1e-12)


@pytest.mark.parametrize("null", NULL_MODELS)
def test_null_mean_information_matches_expected_bias(null):
    level = profile_trees(make_example_trees(400), null=null, resamples=200).levels.row(
        2, named=True
    )
    null_mean, bias = level["null_mutual_information_bits"], 4 * 4 / (2 * math.log(2))
    if null == "within-level":
        assert null_mean == pytest.approx(level["mutual_information_bits"])
        assert level["p_value"] == level["p_adjusted"] == 1
    elif null == "pooled-bootstrap":
        assert 0.05 < null_mean < level["mutual_information_bits"] / 2
    elif null == "tree-shuffle":
        # A tree's nodes are correlated, so the effective sample size is between trees and nodes.
        assert 1.2 * bias / level["nodes"] < null_mean < bias / level["trees"]
    else:
        assert null_mean == pytest.approx(bias / level["nodes"], rel=0.15)
    if null == "uniform":
        assert level["null_node_given_root_bits"] == pytest.approx(math.log2(5), abs=0.03)


@pytest.mark.parametrize(("n_children", "expected_node_rate"), [(2, 0.67), (4, 0.98)])
def test_correlated_nodes_inflate_type_1_error_of_node_shuffle_only(n_children, expected_node_rate):
    rng, rejections = random.Random(n_children), []
    for seed in range(60):
        trees = [
            [rng.choice("abcde"), *[[rng.choice("abcde"), "w"]] * n_children] for _ in range(200)
        ]
        result = profile_trees(
            trees, null="node-shuffle", resamples=39, random_state=seed, n_jobs=1
        )
        rejections.append((result.levels["p_value"][1] <= 0.05, bool(result.informative_levels)))
    node_rate, tree_rate = np.mean(rejections, axis=0)
    assert node_rate == pytest.approx(expected_node_rate, abs=0.17)
    assert tree_rate <= 0.13


def test_adjusted_p_values_control_familywise_error_rate():
    results = [
        profile_trees(
            make_random_trees(seed, max_depth=6), resamples=99, random_state=seed, n_jobs=1
        )
        for seed in range(80)
    ]
    assert sum(bool(result.informative_levels) for result in results) <= 9
    assert sum((result.levels["p_value"] <= 0.05).any() for result in results) > 9
