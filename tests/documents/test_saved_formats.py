"""Files of every format give the answers that were recorded when they were written."""

import json
from pathlib import Path

import pytest

from bitsift import assign_documents, load
from tests.documents.corpora import embed_texts

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"


def check_assignments(actual, expected):
    for column in ("cluster", "confidence", "typicality", "like_none"):
        assert actual.documents[column].to_list() == pytest.approx(expected[column], abs=0.002)


def test_format_1_models_reproduce_recorded_predictions():
    recorded = json.loads((FORMAT_1 / "documents.json").read_text())
    texts = recorded["texts"]
    assert (
        load(FORMAT_1 / "cluster_model.bitsift").predict(texts).tolist()
        == recorded["cluster_model"]
    )
    counts = load(FORMAT_1 / "term_counter.bitsift").transform(texts)
    assert counts.sum(axis=1).tolist() == recorded["term_counter"]
    assert (
        load(FORMAT_1 / "word_clusterer.bitsift").transform(counts).toarray().tolist()
        == recorded["word_clusterer"]
    )
    for name in ("sequential_ib", "agglomerative_ib", "two_phase_ib"):
        assert load(FORMAT_1 / f"{name}.bitsift").predict(counts).tolist() == recorded[name]


def test_format_1_model_reproduces_recorded_confidence_and_typicality():
    recorded = json.loads((FIXTURES / "format-1-assignments.json").read_text())
    model = load(FORMAT_1 / "cluster_model.bitsift")
    check_assignments(assign_documents(model, recorded["texts"]), recorded)


def test_format_2_models_reproduce_recorded_predictions():
    recorded = json.loads((FORMAT_2 / "documents.json").read_text())
    texts = recorded["texts"]
    for name, encoder in [("cluster_model", None), ("embedding_model", embed_texts)]:
        model = load(FORMAT_2 / f"{name}.bitsift")
        check_assignments(assign_documents(model, texts, encoder=encoder), recorded[name])
    counts = load(FORMAT_2 / "term_counter.bitsift").transform(texts)
    assert counts.sum(axis=1).tolist() == recorded["term_counter"]


@pytest.mark.parametrize("fixtures", [FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def test_directory_can_be_renamed(cli, tmp_path, fixtures):
    expected = json.loads((fixtures / "clusters/result.json").read_text())
    actual = cli("rename", fixtures / "clusters", "--out=renamed", "--json").json
    assert expected.keys() <= actual.keys()
    for key in ("k", "labels", "subcluster_labels", "levels", "stability_curve", "has_structure"):
        assert actual[key] == expected[key]
    for key in ("name", "size", "stability"):
        values = ([row[key] for row in result["clusters"]] for result in (actual, expected))
        assert next(values) == pytest.approx(next(values))
    assert actual["labels"] in [level["labels"] for level in actual["hierarchy"]]

    (tmp_path / "renamed/names.csv").write_text("cluster,name\n0,Both\n1,Both\n")
    merged = cli("rename", "renamed", "--json").json
    assert merged["labels"] == [label - (label > 0) for label in expected["labels"]]


def test_format_1_subclusters_and_levels_are_kept(cli):
    directory = FIXTURES / "format-1-levels"
    expected = json.loads((directory / "result.json").read_text())
    assert expected["subclusters"]
    assert expected["levels"]
    # The second pass reads the format-2 copy that the first has written.
    for source, output_directory in [(directory, "first"), ("first", "second")]:
        actual = cli("rename", source, "--out", output_directory, "--json").json
        for key in ("labels", "subcluster_labels"):
            assert actual[key] == expected[key]
        for table, columns in [
            ("subclusters", ["subcluster", "size", "cluster", "share_in_cluster"]),
            ("levels", ["k", "level_cluster", "cluster", "share_of_cluster"]),
        ]:
            for row, expected_row in zip(actual[table], expected[table], strict=True):
                assert [row[name] for name in columns] == [expected_row[name] for name in columns]
