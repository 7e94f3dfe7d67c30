"""Reference values and error rates on the Stanford Sentiment Treebank."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from bitsift import profile_trees, read_trees
from bitsift.resampling import compute_permutation_p_value
from bitsift.trees.counts import count_nodes
from bitsift.trees.measures import (
    add_probabilities,
    compute_level_measures,
    compute_resampled_measures,
)
from bitsift.trees.null_models import compute_null_probabilities, resample_tables
from bitsift.trees.permutation_test import shuffle_trees


@pytest.fixture(scope="module")
def sentiment_treebank(public_data):
    return read_trees(public_data / "trees/sst_train.txt")


def test_level_measures_match_reference(sentiment_treebank, public_data):
    reference = pl.read_csv(public_data / "trees/sst_reference.csv")
    common = {"level": "level", "nodes": "nodes", "trees": "trees", "level_share": "share"}
    common |= {f"H_{name}": f"{name}_entropy_bits" for name in ("root", "node")}
    common |= {f"H_{name}": f"{name}_bits" for name in ("root_given_node", "node_given_root")}
    common["MI"] = "mutual_information_bits"
    compared = set()
    for null, prefix in {"uniform": "KL_uniform", "pooled-bootstrap": "KL_pooled"}.items():
        levels = profile_trees(sentiment_treebank, null=null, resamples=1).levels
        kl_columns = (name for name in reference.columns if name.startswith(prefix))
        names = common | {name: name.replace(prefix, "kl") + "_bits" for name in kl_columns}
        for reference_name, column_name in names.items():
            np.testing.assert_allclose(
                levels[column_name], reference[reference_name], rtol=0, atol=1e-9
            )
        compared |= set(names)
    assert compared == set(reference.columns)


def test_levels_1_to_16_are_informative(sentiment_treebank):
    result = profile_trees(sentiment_treebank, resamples=1999)
    assert result.informative_levels == tuple(range(1, 17))
    levels = result.levels[[10, 16, 19, 22, 26]]
    bias = [0.0007, 0.0064, 0.024, 0.106, 0.44]
    assert levels["null_mutual_information_bits"].to_list() == pytest.approx(bias, rel=0.08)
    assert levels["p_value"].to_list() == pytest.approx([0, 0, 0.38, 0.74, 0.39], abs=0.05)
    assert result.levels["null_mutual_information_bits"][1] == pytest.approx(0.0006, abs=1e-4)
    assert result.levels["p_adjusted"][27:].to_list() == [1, 1, 1]
    neutral = result.label_shares.filter(pl.col("level").is_in([1, 10]), label="2")
    assert neutral["share"].to_list() == pytest.approx([0.52, 0.77], abs=0.005)
    node_shuffle = profile_trees(sentiment_treebank, null="node-shuffle", resamples=600).levels[
        [10, 16, 19, 22, 26]
    ]
    assert node_shuffle["p_value"].to_list() == pytest.approx([0, 0, 0.41, 0.64, 0.04], abs=0.06)


def compute_rejection_rates(trees, node_groups, n_datasets):
    """Return the type 1 error rates of the node shuffle and the tree shuffle in each group."""
    counts, rng = count_nodes(trees, node_groups, include_roots=False), np.random.default_rng(0)
    n_nodes = np.bincount(counts.cell_groups, counts.cells_by_tree.sum(axis=1))

    def compute_information(xlogx_sums):
        return compute_resampled_measures(xlogx_sums, n_nodes)["mutual_information"]

    # Each data set is a permutation of the roots, so all share one tree shuffle distribution.
    tree_null, rejections = compute_information(shuffle_trees(counts, 1999, 0, 1)), []
    for seed in range(n_datasets):
        permuted = replace(counts, root_labels=rng.permutation(counts.root_labels))
        joint_counts = permuted.compute_joint_counts()
        cells = add_probabilities(
            joint_counts, compute_null_probabilities(permuted, joint_counts, "node-shuffle", 0)
        )
        observed = compute_level_measures(cells, 5)["mutual_information_bits"].to_numpy()
        node_null = compute_information(
            resample_tables(permuted, joint_counts, "node-shuffle", 0, 19, seed, 1)
        )
        rejections.append(
            [compute_permutation_p_value(observed, null) <= 0.05 for null in (node_null, tree_null)]
        )
    return np.mean(rejections, axis=0)


def test_node_shuffle_is_slightly_anticonservative_at_single_levels(sentiment_treebank):
    rates = compute_rejection_rates(sentiment_treebank, sentiment_treebank.levels, 120)
    assert rates[:, :20].mean(axis=1) == pytest.approx([0.060, 0.049], abs=0.012)
    assert rates[:, 25].tolist() == [pytest.approx(0.15, abs=0.1), 0]


@pytest.mark.parametrize(
    ("max_level", "node_rate", "tree_rate"), [(5, 0.77, 0.053), (29, 0.94, 0.055)]
)
def test_node_shuffle_is_strongly_anticonservative_for_merged_levels(
    sentiment_treebank, max_level, node_rate, tree_rate
):
    rates = compute_rejection_rates(
        sentiment_treebank, (sentiment_treebank.levels > max_level).astype(np.int32), 150
    )[:, 0]
    assert rates.tolist() == [
        pytest.approx(node_rate, abs=0.1),
        pytest.approx(tree_rate, abs=0.045),
    ]


def test_uniform_divergence_terms_and_neutral_fractions_match_reference(sentiment_treebank):
    result = profile_trees(sentiment_treebank, null="uniform", resamples=1)
    levels = result.levels[[1, 10]]
    imbalance = levels["kl_node_bits"] / levels["kl_bits"]
    assert imbalance.to_list() == pytest.approx([0.56, 0.98], abs=0.005)
    assert result.levels["kl_root_bits"].max() == pytest.approx(0, abs=1e-12)
    fraction = (pl.col("nodes") / pl.col("nodes").sum().over("level", "root")).alias("share")
    neutral = (
        result.root_by_node.with_columns(fraction).filter(level=1, label="2")["share"].round(2)
    )
    assert (neutral.min(), *neutral.sort()[-2:], neutral[2]) == (0.40, 0.53, 0.67, 0.67)


def test_weighted_measures_match_published_curves(sentiment_treebank):
    """The blog post uses nats and includes the development and test sets, hence the tolerance."""
    levels = profile_trees(sentiment_treebank, weighted=True, resamples=1).levels
    names = ("kl_uniform", "node_given_root", "root_given_node", "mutual_information")
    actual = levels[[1, 4, 6]].select(f"{name}_bits" for name in names).to_numpy() * math.log(2)
    published = [
        [0.0288, 0.0598, 0.0737, 0.0128],
        [0.0729, 0.1025, 0.1626, 0.0082],
        [0.0803, 0.0966, 0.1671, 0.0049],
    ]
    np.testing.assert_allclose(actual, published, rtol=0.03)
    assert levels["mutual_information_bits"][1] == pytest.approx(0.3308337376 * 17088 / 310_038)
