"""The report of a hierarchy of themes, and the example that it is shown on."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from bitsift import cluster_documents
from bitsift.examples.tickets import UNSEEN_SUBPACKAGE, generate_ticket_corpus, split_ticket_corpus
from bitsift.reports.charts.document_map import build_document_map
from bitsift.reports.page import build_page, render_html
from bitsift.reports.theme_tree import build_theme_tree
from bitsift.stability.metrics.agreement import score_against_truth

MARKUP = "<img src=x onerror=alert(1)></script>"
GET_BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def result():
    corpus = generate_ticket_corpus()
    return cluster_documents(corpus, encoder="none", by="channel", random_state=0)


@pytest.fixture
def open_result(tmp_path, open_report):
    def open_page(result, width=1280):
        (tmp_path / "report.html").write_text(render_html(result), encoding="utf-8")
        return open_report(tmp_path / "report.html", width)

    return open_page


def count_matches(page):
    return int(page.inner_text("#found").split()[0])


def test_example_is_deterministic_and_has_distinct_texts():
    corpus = generate_ticket_corpus()
    assert corpus.columns.equals(generate_ticket_corpus().columns)
    assert corpus.texts.n_unique() == len(corpus) == 692
    assert not corpus.texts.str.contains(r"[{|}]").any()
    assert "synthetic" in corpus.source


def test_example_split_excludes_one_subpackage_from_training():
    train, held_out = split_ticket_corpus(generate_ticket_corpus())
    unseen = set(held_out.columns["subpackage"]) - set(train.columns["subpackage"])
    assert unseen == {UNSEEN_SUBPACKAGE}


def test_words_alone_recover_intents_and_subpackages_of_example(result):
    assert result.truth.ami > 0.9
    subpackages = result.corpus.columns["subpackage"]
    assert score_against_truth(result.hierarchy[0].labels, subpackages).ami > 0.8


@pytest.mark.parametrize("names", [{}, {0: "Merged", 1: "Merged"}])
def test_tree_has_each_cluster_once_and_children_partition_parents(result, names):
    renamed = result.renamed(names)
    tree = build_theme_tree(renamed)
    labels = [node.label for _, nodes in tree.group_clusters() for node in nodes]
    assert sorted(labels) == list(range(renamed.k))
    assert [root for column in tree.split_roots() for root in column] == tree.roots
    for node in (node for root in tree.roots for node in root.iterate_nodes() if node.children):
        assert len(node.children) > 1
        assert sum(child.size for child in node.children) == node.size


def test_overview_expands_levels_and_filters_documents(result, open_result):
    page = open_result(result.renamed({0: MARKUP}))
    assert page.locator("#overview [data-show='cluster:0']").inner_text() == MARKUP
    assert page.locator(".card").count() == result.k
    assert page.locator(".parent").count() == result.hierarchy[0].k
    page.click("[data-expand='0']")
    assert page.locator("#overview a:visible").count() == result.hierarchy[0].k
    page.click(f"[data-expand='{len(result.hierarchy) - 1}']")
    assert page.locator("#overview div.theme a:visible").count() == result.hierarchy[-1].k
    for row in (page.locator("#overview summary").first, page.locator("#overview .theme").last):
        row.locator("a").click()
        assert count_matches(page) == int(row.locator(".number").first.inner_text())
    page.click("[data-show='outlier:1']")
    assert count_matches(page) == result.is_outlier.sum() > 0
    assert "outlier" in page.inner_text("#list li")
    assert page.locator("#breakdown svg.marks").count() == len(result.hierarchy)


@pytest.mark.parametrize("width", [390, 1280])
def test_map_labels_neither_overlap_nor_overflow(result, open_result, width):
    page = open_result(result, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    (frame,) = page.locator("#map svg.marks").evaluate_all(GET_BOXES)
    boxes = page.locator("#map .mark-text").last.locator("text").evaluate_all(GET_BOXES)
    assert len(boxes) >= result.k // 2
    assert all(frame["left"] <= box["left"] and box["right"] <= frame["right"] for box in boxes)
    for first, second in combinations(boxes, 2):
        assert any(
            min(first[end], second[end]) <= max(first[start], second[start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )


@pytest.mark.parametrize("point_count", [0, 1, 4])
def test_map_of_coincident_points_can_be_saved(tmp_path, point_count):
    names = pl.Series(["a", "b", "a", "b"], dtype=pl.Enum(["a", "b"]))
    points = pl.DataFrame({"x": np.zeros(4), "y": np.zeros(4), "name": names}).head(point_count)
    build_document_map(points).save(tmp_path / "map.svg")
    assert (">b</text>" in (tmp_path / "map.svg").read_text()) == (point_count == 4)


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [
        (None, "by their words alone."),
        ({"name": "org/model", "weight": 0.55, "is_distilled": False}, "from org/model. The"),
        ({"weight": 0.35, "is_distilled": True}, "faster model. The embeddings have 35% of"),
    ],
)
def test_report_describes_encoder(result, encoder, expected):
    assert expected in build_page(replace(result, encoder=encoder)).context["encoder_description"]


def test_levels_that_are_not_nested_are_all_shown(result, open_result):
    """Results of format 1 have a hierarchy of one level, other levels and subclusters."""
    state = result.builder.fit_state
    coarse, selected, fine = state.levels[0], state.levels[state.selected_level], state.levels[-1]
    # With every tenth document added, subcluster 0 cuts across the clusters.
    labels = np.where((np.arange(len(fine.labels)) % 10 == 0) & (fine.labels >= 0), 0, fine.labels)
    unnested = {"is_nested": False, "names": (), "resample_labels": fine.resample_labels[:0]}
    levels = [selected, replace(coarse, **unnested), replace(fine, labels=labels, **unnested)]
    state = replace(state, levels=levels, selected_level=0, root_level=0, subcluster_level=2)
    migrated = replace(result.builder, fit_state=state).build_result()
    assert {f"level_{result.hierarchy[0].k}", "hierarchy"} <= migrated.charts().keys()
    page = open_result(migrated)
    assert page.locator("[data-expand], .parent").count() == 0
    assert page.locator("#filter optgroup option").count() == len(migrated.subclusters)
    page.click("a.chip[data-show='subcluster:0']")
    assert count_matches(page) == migrated.subclusters["size"][0]
