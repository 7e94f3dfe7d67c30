import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.decomposition import NMF

from bitsift import InputError, cluster_documents, find_topics
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.documents.topics import nmf
from bitsift.stability import adjusted_rand
from tests.documents.topic_corpora import make_planted_texts

FAST_OPTIONS = {"resamples": 8, "n_jobs": 1, "language": "none"}
MARKUP = "</script><img src=x onerror=alert(1)>"
TEXTS, TRUTH = make_planted_texts(4)


@pytest.fixture(scope="module")
def result():
    return find_topics(TEXTS, **FAST_OPTIONS)


def test_planted_topics_are_recovered(result):
    assert result.k == 4
    assert adjusted_rand(result.labels, TRUTH) == 1
    top_prefixes = [
        {word[:7] for word in words[:5]} for words in result.topics["top_words"].to_list()
    ]
    assert sorted(map(sorted, top_prefixes)) == [[f"theme{topic:02}"] for topic in range(4)]
    assert result.topics["stability"].min() > 0.7
    assert result.stability_curve.filter(k=6)["weakest_topic"].item() < 0.5


def test_mixed_document_has_weight_on_both_topics():
    result = find_topics([*TEXTS, f"{TEXTS[0]} {TEXTS[1]}", "", TEXTS[2]], 4, **FAST_OPTIONS)
    fractions = result.documents.select(pl.col(r"^topic_\d+$")).to_numpy()
    assert fractions[-3, result.labels[:2]] == pytest.approx([0.5, 0.5], abs=0.15)
    assert result.labels[-2] == -1
    assert result.weights[-1] == pytest.approx(result.weights[2])


def test_k_range_is_extended_beyond_ten():
    assert find_topics(make_planted_texts(13)[0], **FAST_OPTIONS | {"resamples": 3}).k == 13


def test_shuffled_corpus_has_no_topics():
    words = np.random.default_rng(0).permutation(" ".join(TEXTS).split())
    shuffled = [" ".join(part) for part in np.array_split(words, len(TEXTS))]
    assert find_topics(shuffled, **FAST_OPTIONS).k == 1
    assert any("may be noise" in note for note in find_topics(shuffled, 3, **FAST_OPTIONS).notes)


def test_ensemble_matches_single_model(result):
    ensemble = find_topics(TEXTS, 4, ensemble=True, **FAST_OPTIONS)
    assert (ensemble.topic_terms @ result.topic_terms.T).max(axis=1) == pytest.approx(1, abs=0.01)
    assert adjusted_rand(ensemble.labels, TRUTH) == 1


def test_result_is_independent_of_n_jobs(result):
    assert find_topics(TEXTS, **FAST_OPTIONS | {"n_jobs": 2}).to_json() == result.to_json()


def test_only_candidate_ks_get_all_resamples():
    curve = find_topics(TEXTS, max_k=6, **FAST_OPTIONS | {"resamples": 18}).stability_curve
    assert curve["resamples"].to_list() == [6, 15, 18, 6, 6]


def test_nmf_error_matches_scikit_learn():
    matrix = compute_tfidf(count_terms(pl.Series(TEXTS), TermSettings()).counts)
    initial_factors = [nmf.initialize_nndsvd(matrix, k) for k in (2, 4, 5)]
    for model, (left, right) in zip(
        nmf.factorize(matrix, initial_factors), initial_factors, strict=True
    ):
        reference = NMF(len(model.topics), init="custom", max_iter=2000)
        reference.fit(matrix.astype(np.float64), W=left.copy(), H=right.T.copy())
        assert model.error <= reference.reconstruction_err_ * 1.001
        residual = matrix.toarray() - model.weights @ model.topics
        assert model.error == pytest.approx(np.linalg.norm(residual), rel=1e-4)
        assert min(model.weights.min(), model.topics.min()) >= 0


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (TEXTS[:3], {}, "at least 5 different"),
        (TEXTS[:1] * 30, {}, "at least 5 different"),
        (TEXTS[:10], {"k": 9}, "at most 8"),
        (TEXTS, {"k": 0}, "at least 1"),
        (TEXTS, {"k": 3, "max_k": 5}, "not both"),
        (TEXTS, {"resamples": 10**6}, "at most 1,000"),
        (TEXTS, {"stemm": True}, "no option 'stemm'"),
    ],
)
def test_invalid_input_raises(texts, options, message):
    with pytest.raises(InputError, match=message):
        find_topics(texts, **options)


@pytest.mark.parametrize("analyse", [find_topics, cluster_documents])
@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.coo_array, np.asarray])
def test_count_matrix_input_error_points_to_estimators(analyse, convert):
    with pytest.raises(InputError, match="Counts go to the estimators"):
        analyse(convert(np.eye(40)))


def test_topics_outputs_escape_user_text(cli, tmp_path, open_report):
    texts, labels = make_planted_texts(3)
    rows = {"id": [f"{MARKUP}{row}" for row in range(len(texts))], "text": texts, "theme": labels}
    pl.DataFrame(rows).write_csv(tmp_path / "texts.csv")
    options = "--text", "text", "--id", "id", "--truth", "theme", "--max-k", 5, "--resamples", 5
    assert cli("topics", "texts.csv", *options, "--out", "out").out.startswith("3 topics")
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert [len(topic["top_words"]) for topic in result["topics"]] == [20] * 3
    assert [row["k"] for row in result["stability_curve"]] == [2, 3, 4, 5]
    assert result["truth"]["accuracy"] == 1
    assert pl.read_csv(tmp_path / "out/documents.csv").shape == (120, 5)
    page = open_report(tmp_path / "out/report.html", width=400)
    assert page.locator(".chart svg.marks").count() == 4
    assert MARKUP in page.locator(".card details").first.text_content()
    assert page.evaluate("document.documentElement.scrollWidth") == 400
