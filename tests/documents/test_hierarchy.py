"""Nested levels, unequal themes, outliers and repeated texts."""

import re
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from bitsift import InputError, cluster_documents
from tests.documents.corpora import NOISE_WORDS, embed_texts, make_nested_texts, make_tickets

TEXTS, PARENTS, LEAVES = make_nested_texts()
ENCODERS = pytest.mark.parametrize("encoder", ["none", embed_texts], ids=["words", "embeddings"])


def embed_nested_texts(texts):
    """Embed the texts so that the words of each planted theme are near-synonyms."""
    theme_names = {word: f"theme{index // 8}" for index, word in enumerate(NOISE_WORDS)}
    themes = [" ".join(map(theme_names.get, text.split())) for text in texts]
    return embed_texts(texts) + embed_texts(themes)


@pytest.fixture(scope="module", params=["none", embed_nested_texts], ids=["words", "embeddings"])
def result(request):
    return cluster_documents([*TEXTS, ""], encoder=request.param, by=[*PARENTS, 0])


def check_hierarchy(result):
    sizes = [level.k for level in result.hierarchy]
    assert sizes == sorted(set(sizes))
    assert 1 <= len(sizes) <= 4
    for level in result.hierarchy:
        assert np.array_equal(level.labels < 0, result.labels < 0)
        counts = np.bincount(level.labels[level.labels >= 0], minlength=level.k)
        assert level.clusters["size"].to_list() == counts.tolist()
        assert counts.min() > 0
        assert level.clusters["stability"].drop_nans().is_between(0, 1).all()
        assert not level.clusters.select("parent", "name").is_duplicated().any()
    assert result.hierarchy[0].clusters["parent"].is_null().all()
    for coarse, fine in pairwise(result.hierarchy):
        parents = np.append(fine.clusters["parent"], -1)
        assert np.array_equal(parents[fine.labels], coarse.labels)
    selected = result.hierarchy[sizes.index(result.k)]
    assert np.array_equal(selected.labels, result.labels)
    columns = "name", "size", "stability"
    assert selected.clusters.select(columns).equals(result.clusters.select(columns))


def test_levels_are_nested(result):
    check_hierarchy(result)
    assert len(result.hierarchy) >= 2
    assert not any(level.clusters["stability"].is_nan().any() for level in result.hierarchy)


@pytest.mark.parametrize("truth", [PARENTS, LEAVES], ids=["parents", "leaves"])
def test_each_planted_level_is_recovered_and_stable(result, truth):
    level = max(result.hierarchy, key=lambda level: adjusted_rand_score(truth, level.labels[:-1]))
    assert adjusted_rand_score(truth, level.labels[:-1]) > 0.95
    assert level.clusters["stability"].min() > 0.85


def test_subdivisions_of_planted_themes_are_unstable(result):
    finest = result.hierarchy[-1]
    assert finest.k > 9
    assert finest.clusters["stability"].mean() < 0.75


def test_breakdown_is_computed_at_every_level(result):
    for level in result.hierarchy:
        counts = level.breakdown.shares.sort("group", "cluster")["count"].to_numpy()
        expected = np.bincount(PARENTS * level.k + level.labels[:-1], minlength=3 * level.k)
        assert counts.tolist() == expected.tolist()
        assert level.breakdown.p_value <= 0.01
    table = result.tables()["hierarchy_breakdown"]
    assert table["level"].unique().to_list() == list(range(len(result.hierarchy)))


def test_json_has_hierarchy_keys(result):
    content = result.to_dict()
    assert content["is_outlier"] == result.is_outlier.tolist()
    assert content["labels"] in [level["labels"] for level in content["hierarchy"]]
    for level in content["hierarchy"]:
        assert level["k"] == len(level["clusters"])
        assert all(
            {"name", "parent", "size", "stability"} <= row.keys() for row in level["clusters"]
        )


@pytest.mark.parametrize("granularity", ["coarse", "auto", "fine"])
def test_granularity_selects_level_and_merges_keep_levels_nested(result, granularity):
    encoder = embed_nested_texts if result.encoder else "none"
    actual = cluster_documents([*TEXTS, ""], encoder=encoder, granularity=granularity)
    expected = {"coarse": result.hierarchy[0], "auto": result, "fine": result.hierarchy[-1]}
    assert np.array_equal(actual.labels, expected[granularity].labels)
    assert re.search(r"\d+", actual.verdict)[0] == str(actual.k)
    check_hierarchy(actual)
    rng = np.random.default_rng(0)
    for name_count in (1, 2, 3, actual.k - 1):
        names = rng.permutation(actual.k) % name_count
        merged = actual.renamed({label: f"Name {name}" for label, name in enumerate(names)})
        assert merged.k == len(set(names))
        check_hierarchy(merged)


def test_given_k_is_one_of_the_levels():
    result = cluster_documents(TEXTS, 9, encoder="none")
    check_hierarchy(result)
    assert adjusted_rand_score(LEAVES, result.labels) > 0.95
    assert adjusted_rand_score(PARENTS, result.hierarchy[0].labels) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"granularity": "medium"}, "one of"),
        ({"granularity": "fine", "k": 3}, "either"),
        ({"namer": "model"}, "must be a function"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(InputError, match=message):
        cluster_documents(TEXTS, encoder="none", **options)


def test_namer_names_every_level_and_the_model():
    result = cluster_documents(
        TEXTS, 9, encoder="none", namer=lambda theme: f"L{theme.level} {theme.default_name}"
    )
    for index, level in enumerate(result.hierarchy):
        assert level.clusters["name"].str.starts_with(f"L{index} ").all()
    assert result.model.names == result.clusters["name"].to_list()
    assert result.documents["cluster_name"].equals(result.clusters["name"].gather(result.labels))


@ENCODERS
def test_very_unequal_themes_are_recovered(encoder):
    texts, truth = make_tickets(
        20, ["billing"] * 15 + ["login"] * 5 + ["delivery"] * 2 + ["device"]
    )
    given_k, selected_k = (cluster_documents(texts, k, encoder=encoder) for k in (4, None))
    assert given_k.clusters["size"].to_list() == [300, 100, 40, 20]
    assert adjusted_rand_score(truth, given_k.labels) == 1
    # The two smallest themes may share a cluster, but the largest is not split.
    assert selected_k.clusters["size"][:2].to_list() == [300, 100]
    assert adjusted_rand_score(truth, selected_k.labels) > 0.98


@ENCODERS
def test_off_topic_documents_are_outliers_and_keep_a_label(encoder):
    rng = np.random.default_rng(0)
    off_topic = [" ".join(rng.choice(NOISE_WORDS, 16)) for _ in range(10)]
    result = cluster_documents([*make_tickets(100)[0], *off_topic, ""], encoder=encoder)
    assert result.k == 3
    assert result.is_outlier[300:310].mean() >= 0.8
    assert result.is_outlier[:300].mean() < 0.06
    assert not result.is_outlier[-1]
    assert result.labels[300:310].min() >= 0
    assert result.documents["is_outlier"].equals(pl.Series(result.is_outlier))


@ENCODERS
def test_repeated_text_absorbs_only_its_copies(encoder):
    others = ["Very poor performance", "Poor performance", "good battery but poor refund", "bad"]
    copies = ["good"] * 100 + ["Good!", "GOOD", "good good"]
    result = cluster_documents([*copies, *others, *make_tickets()[0]], encoder=encoder)
    for level in result.hierarchy:
        assert np.flatnonzero(level.labels == level.labels[0]).tolist() == list(range(103))
    check_hierarchy(result)
    predicted = result.model.predict(["Good.", "Very poor performance", "not good at all, refund"])
    assert (predicted == result.labels[0]).tolist() == [True, False, False]
    title, verdict = result.summary().splitlines()[:2]
    assert re.search(r"\d+", title)[0] == re.search(r"\d+", verdict)[0] == str(result.k) == "4"
