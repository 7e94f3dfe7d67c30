"""The measures, validation and output of `profile_trees`."""

import json
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from bitsift import InputError, profile_trees, write_report
from bitsift.examples.trees import make_example_trees
from bitsift.information import kl_split
from bitsift.trees.null_models import NULL_MODELS
from tests.trees import oracles
from tests.trees.oracles import TOY_TREES, make_random_trees


def test_toy_corpus_matches_analytic_values():
    # The two single-node trees add a fourth and a fifth label, but no node below level 0.
    levels = profile_trees([*TOY_TREES, "(0 x)", "(4 y)"]).levels[1:]
    assert levels["nodes"].to_list() == [6, 4]
    assert levels["kl_uniform_bits"].to_list() == pytest.approx([1.447743, 1.321928], abs=1e-6)
    levels = profile_trees(TOY_TREES, resamples=5000).levels[1:]
    assert levels["root_given_node_bits"].to_list() == pytest.approx([1 / 3, 0.5])
    assert levels["node_given_root_bits"].to_list() == pytest.approx([0.874185, 1], abs=1e-6)
    assert levels["mutual_information_bits"].to_list() == pytest.approx([0.584963, 0.5], abs=1e-6)
    assert levels["p_value"].to_list() == pytest.approx([1 / 3, 2 / 3], abs=0.02)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("axis", "get_group"),
    [
        ("level", lambda level, node: level),
        ("height", lambda level, node: oracles.compute_height(node)),
        ("length", lambda level, node: oracles.compute_length(node)),
    ],
)
def test_mutual_information_matches_reference(axis, get_group, monkeypatch):
    monkeypatch.setattr("bitsift.trees.counts._TREES_PER_BATCH", 7)
    trees = make_random_trees(0)
    pairs = oracles.collect_label_pairs(trees, get_group=get_group)
    levels = profile_trees(trees, axis=axis, resamples=1).levels.drop_nulls("p_value")
    assert levels["level"].to_list() == list(pairs)
    assert levels["nodes"].to_list() == list(map(len, pairs.values()))
    expected = list(map(oracles.compute_mutual_information, pairs.values()))
    assert levels["mutual_information_bits"].to_list() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("null", NULL_MODELS)
def test_kl_decompositions_match_dense_tables(null):
    trees = make_random_trees(1)
    result = profile_trees(trees, null=null, resamples=20)
    tables = np.zeros((len(result.levels), 5, 5))
    for level, root, label, nodes in result.root_by_node.iter_rows():
        tables[level, "abcde".index(root), "abcde".index(label)] = nodes
    pooled = tables[1:].sum(axis=0)
    for table, row in zip(tables[1:], result.levels[1:].iter_rows(named=True), strict=True):
        roots, labels = table.sum(axis=1, keepdims=True), table.sum(axis=0)
        q = {
            "tree-shuffle": tables[0].sum(axis=1, keepdims=True) * labels,
            "uniform": roots * np.ones(5),
            "pooled-bootstrap": roots * pooled / pooled.sum(axis=1, keepdims=True),
            "within-level": np.ones((5, 1)) * labels,
        }.get(null, roots * labels)
        by_root, by_node = kl_split(table, q), kl_split(table, q, given="columns")
        expected = [by_root.total, *vars(by_root).values(), *vars(by_node).values()]
        infixes = ["", "root_", "node_given_root_", "node_", "root_given_node_"]
        assert [row[f"kl_{infix}bits"] for infix in infixes] == pytest.approx(expected, abs=1e-12)


def test_by_root_averages_to_level_and_label_fractions_sum_to_one():
    result = profile_trees(make_random_trees(2), resamples=1)
    averaged = result.by_root.group_by("level", maintain_order=True).agg(
        (pl.col("information_bits", "node_entropy_bits") * pl.col("share")).sum(),
        pl.col("trees").sum(),
    )
    expected = result.levels["level", "mutual_information_bits", "node_given_root_bits", "trees"]
    np.testing.assert_allclose(averaged.to_numpy(), expected.to_numpy(), atol=1e-12)
    np.testing.assert_allclose(
        result.label_shares.group_by("level").agg(pl.sum("share"))["share"], 1
    )


def test_correlations_match_scipy():
    result = profile_trees(make_example_trees(200), resamples=20)
    x, y = result.levels[1:]["level"], result.levels[1:]["node_entropy_bits"]
    row = result.correlations.row(by_predicate=pl.col("measure") == y.name, named=True)
    assert row["pearson"] == pytest.approx(stats.pearsonr(x, y).statistic)
    assert row["spearman"] == pytest.approx(stats.spearmanr(x, y.round(11)).statistic)
    repeated_by_nodes = [np.repeat(values, result.levels[1:]["nodes"]) for values in (x, y)]
    assert row["pearson_by_nodes"] == pytest.approx(np.corrcoef(*repeated_by_nodes)[0, 1])


@pytest.mark.parametrize(
    ("informative", "expected"),
    [((0,), "height 0"), ((1, 2), "heights 1 to 2"), ((0, 2), "2 of 3 heights")],
)
def test_headline_lists_informative_heights(informative, expected):
    result = profile_trees(["(a (b (c (d e))))"], axis="height", resamples=1)
    assert replace(result, informative_levels=informative).headline.endswith(f"root at {expected}")


def test_planted_informative_depth_is_recovered():
    rng = random.Random(0)

    def make_path_tree(root):
        tree = "w"
        for level in range(8, -1, -1):
            tree = [root if level <= 3 else rng.choice("abc"), tree]
        return tree

    result = profile_trees([make_path_tree(rng.choice("abc")) for _ in range(100)])
    assert (result.informative_levels, result.deepest_informative_level) == ((1, 2, 3), 3)


def test_result_depends_on_seed_and_not_on_n_jobs():
    def compute_levels(seed, n_jobs):
        return profile_trees(
            make_random_trees(0), resamples=100, random_state=seed, n_jobs=n_jobs
        ).levels

    assert compute_levels(0, 1).equals(compute_levels(0, 3))
    assert not compute_levels(0, 1).equals(compute_levels(1, 1))


@pytest.mark.parametrize(
    ("trees", "options", "message"),
    [
        ([], {}, "no trees"),
        ("trees.txt", {}, "read_trees"),
        (3, {}, "Expected trees"),
        ([["a", ["b"]], 3], {}, "Tree 2: expected a tree"),
        (["(a (b c))", "(a (b c)"], {}, "string 2"),
        (["(a (b c)", "(a (b c)))"], {}, "string 1"),
        (["(a b)"], {}, "no levels"),
        (TOY_TREES, {"null": "other"}, "`null` must be one of"),
        (TOY_TREES, {"axis": "width"}, "`axis` must be one of"),
        (TOY_TREES, {"resamples": 0}, "at least 1"),
        (TOY_TREES, {"resamples": 10**8}, "at most 6,666,666 resamples"),
        (
            [[label, [label + 1]] for label in range(1000)],
            {"null": "uniform"},
            "limit is 1,000,000",
        ),
    ],
)
def test_invalid_input_raises_input_error(trees, options, message):
    with pytest.raises(InputError, match=message):
        profile_trees(trees, **options)


def test_command_reads_multiple_files_and_writes_tables(cli, tmp_path):
    (tmp_path / "a.txt").write_text(TOY_TREES[0])
    (tmp_path / "b.txt").write_text("\n".join(TOY_TREES[1:]))
    assert "No level tells" in cli("trees", "a.txt", "b.txt", "--out", "out").out
    content = json.loads((tmp_path / "out/result.json").read_text())
    assert [level["nodes"] for level in content["levels"]] == [3, 6, 4]
    assert "Level 0" in content["null_reasons"]["p_value"]
    tables = {"levels", "by_root", "label_shares", "root_by_node", "correlations"}
    assert {path.stem for path in (tmp_path / "out").glob("*.csv")} == tables
    options = "--axis", "length", "--null", "uniform", "--weighted", "--resamples", 50
    assert cli("trees", "--example", "--json", *options).json["informative_levels"][0] == 1
    assert cli("trees", "missing.txt").status == 2


def test_report_renders_all_charts_and_escapes_labels(tmp_path, open_report):
    markup = "</script><img src=x onerror=alert(1)>"
    result = profile_trees(
        make_random_trees(0, n_trees=60, labels=[markup, "=1+1", *"abcdefghijk"])
    )
    page = open_report(write_report(result, tmp_path / "out"), width=400)
    assert page.locator(".chart svg.marks").count() == len(result.charts())
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert ",'=1+1," in (tmp_path / "out/root_by_node.csv").read_text()
