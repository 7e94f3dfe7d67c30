import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from bitsift import InputError, assign_documents, cluster_documents, read_corpus
from bitsift.documents.bottleneck.algorithms import ALGORITHMS
from tests.documents.corpora import NOISE_WORDS, TOPIC_WORDS, make_tickets, shuffle_words

cluster_by_words = partial(cluster_documents, encoder="none")


@pytest.fixture(scope="module")
def result():
    texts, truth = make_tickets(100)
    return cluster_by_words(texts, truth=truth)


def find_cluster(result, word):
    return next(i for i, words in enumerate(result.clusters["top_words"]) if word in words)


def test_planted_topics_are_recovered_and_stable(result):
    assert (result.k, result.has_structure, result.truth.accuracy) == (3, True, 1)
    assert result.clusters["stability"].min() > 0.95
    assert 0 < result.information_kept_bits < result.information_total_bits
    for topic in ("billing", "login", "delivery"):
        words = TOPIC_WORDS[topic].split()
        assert set(result.clusters["top_words"][find_cluster(result, words[0])][:10]) == set(words)
    assert result.word_clusters["size"].sum() == len(result.model.vocabulary)


def test_result_is_independent_of_truth_n_jobs_and_k_selection(result):
    other = cluster_by_words(pd.Series(make_tickets(100)[0]), k=3, n_jobs=1)
    assert other.documents.equals(result.documents)
    assert other.clusters.equals(result.clusters)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_algorithm_returns_document_and_word_clusters(algorithm):
    texts, truth = make_tickets(30)
    actual = cluster_by_words([*texts, "", None, "the of"], 3, algorithm=algorithm)
    assert adjusted_rand_score(truth, actual.labels[:90]) > 0.9
    assert actual.labels[90:].tolist() == [-1] * 3
    assert len(actual.word_clusters) > 1
    assert (actual.phases is not None) == algorithm.startswith("two-phase")


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_corpus_has_no_structure(seed):
    texts = shuffle_words(make_tickets()[0], seed)
    selected_k, given_k = cluster_by_words(texts), cluster_by_words(texts, 3)
    assert (selected_k.k, selected_k.has_structure, given_k.has_structure) == (1, False, False)
    assert selected_k.verdict.startswith("No clear structure")


def test_k_range_is_extended_unless_max_k_is_given():
    rng = np.random.default_rng(0)
    vocabularies = np.reshape(NOISE_WORDS[:128], (16, 8))
    texts = [" ".join(rng.choice(words, 10)) for words in vocabularies for _ in range(25)]
    assert cluster_by_words(texts).k == 16
    assert cluster_by_words(texts, max_k=6).stability_curve["k"].max() == 6


@pytest.mark.parametrize(
    ("n_per_topic", "k"), [(10, 2), (10, None), (1, 2), (1, 1), (1, None), (3, 6)]
)
def test_tiny_corpus_is_clustered(n_per_topic, k):
    texts, truth = make_tickets(n_per_topic, ["billing", "login"])
    actual = cluster_by_words(texts, k)
    assert actual.k == (k or min(n_per_topic, 2))
    assert actual.k != 2 or adjusted_rand_score(truth, actual.labels) == 1
    assert actual.to_dict()["labels"] == actual.labels.tolist()
    assert "<h1>" in actual._repr_html_().replace("&lt;", "<").replace("&gt;", ">")


def test_duplicated_text_does_not_distort_clusters():
    texts, truth = make_tickets(20)
    actual = cluster_by_words([*texts, *["No refund"] * 400], 3)
    assert adjusted_rand_score(truth, actual.labels[:60]) == 1
    assert "400 times" in " ".join(actual.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 7}, "distinct documents"),
        ({"k": 0}, "an integer"),
        ({"k": 2.5}, "an integer"),
        ({"k": 2, "max_k": 3}, "either"),
        ({"algorithm": "magic"}, "one of"),
        ({"truth": [1]}, "`truth` has"),
        ({"by": "region"}, "no column"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(InputError, match=message):
        cluster_by_words(make_tickets(2)[0] * 3, **options)


def test_collocation_is_listed_as_phrase():
    texts, truth = make_tickets()
    texts = [
        text.replace(" ", " credit card ", 1) if label == "billing" else text
        for text, label in zip(texts, truth, strict=True)
    ]
    words = cluster_by_words(texts, 3).clusters["top_words"].explode().to_list()
    assert [word for word in words if " " in word] == ["credit card"]


def test_rare_topic_becomes_subcluster():
    texts = [*make_tickets(330)[0], *make_tickets(20, ["device"], seed=1)[0]]
    actual = cluster_by_words(texts, 3)
    subcluster_labels = actual.subcluster_labels
    subcluster = np.bincount(subcluster_labels[-20:]).argmax()
    is_member = subcluster_labels == subcluster
    f1_score = 2 * is_member[-20:].sum() / (20 + is_member.sum())
    assert f1_score > 0.7
    assert actual.subclusters["top_words"][int(subcluster)][0] in TOPIC_WORDS["device"]


def test_explain_ranks_topic_words_first(result):
    topic_words = TOPIC_WORDS[make_tickets(100)[1][0]].split()
    explained = result.explain(0)
    assert explained["word"][0] in topic_words
    assert explained["word"].head(5).to_list() == result.documents["key_words"][0].split(", ")


def test_assign_reproduces_training_labels_and_flags_outliers(result):
    assert assign_documents(result, make_tickets(100)[0]).labels.tolist() == result.labels.tolist()
    inliers, outliers = make_tickets(100, seed=1)[0], make_tickets(50, ["device"], seed=2)[0]
    actual = assign_documents(result, [*inliers, *outliers, "zebra giraffe", ""])
    assert actual.like_none[:300].mean() < 0.1
    assert actual.like_none[300:351].all()
    assert (actual.labels[-2:].tolist(), actual.like_none[-1]) == ([-1, -1], False)


def test_confidence_predicts_agreement_with_independent_fit():
    samples = (
        make_tickets(300, seed=seed, n_topic_words=6, n_noise_words=10)[0] for seed in range(3)
    )
    *training_sets, new_texts = [
        [" ".join(text.split()[:6]) for text in texts] for texts in samples
    ]
    first, second = (
        assign_documents(cluster_by_words(texts, 3), new_texts) for texts in training_sets
    )
    matches = pl.DataFrame({"first": first.labels, "second": second.labels}).select(
        pl.col("first") == pl.col("first").mode().first().over("second")
    )
    is_match, confidence = matches.to_series().to_numpy(), first.documents["confidence"].to_numpy()
    assert roc_auc_score(is_match, confidence) > 0.75
    assert is_match.mean() == pytest.approx(confidence.mean(), abs=0.06)


def test_renamed_merges_clusters_without_refitting(result):
    billing, delivery = find_cluster(result, "invoice"), find_cluster(result, "parcel")
    merged = result.renamed({billing: "Orders", delivery: " orders "})
    orders = merged.clusters.filter(pl.col("name").str.to_lowercase() == "orders").row(
        0, named=True
    )
    assert (merged.k, orders["size"]) == (2, 200)
    assert merged.information_kept_bits < result.information_kept_bits
    assert merged.model.predict(["refund", "courier"]).tolist() == [orders["cluster"]] * 2
    assert len(merged.model.renamed({delivery: "Post"}).names) == 3
    drilled = merged.drill(orders["cluster"])
    assert (drilled.k, drilled.truth.accuracy) == (2, 1)
    assert drilled.ids.to_list() == np.flatnonzero(merged.labels == orders["cluster"]).tolist()


def test_bbc_news_recovers_five_sections(public_data):
    actual = cluster_documents(
        read_corpus(public_data / "documents/bbc_news.jsonl.gz", truth="label")
    )
    assert actual.k == 5
    assert actual.truth.ami > 0.87


@pytest.mark.parametrize("algorithm", ["sequential", "two-phase"])
def test_documents_outside_training_sample_are_assigned(monkeypatch, algorithm):
    texts, truth = make_tickets(n_per_topic=400)
    texts += ["", texts[0]]
    limits = {
        "training.sample._MAX_TRAINING_NNZ": 5000,
        "training.fitting._POOL_SIZE": 300,
        "hierarchy.corpus_assignment._BLOCK_ROWS": 250,
    }
    limits |= {
        "bottleneck.sequential._SEARCH_ROWS": 300,
        "bottleneck.sequential._SEARCH_ROWS_PER_CLUSTER": 1,
    }
    for name, value in limits.items():
        monkeypatch.setattr(f"bitsift.documents.{name}", value)
    result = cluster_by_words(texts, 3, algorithm=algorithm, truth=[*truth, None, truth[0]])
    assert result.model.classifier.masses.sum() < 0.7 * len(texts)
    assert result.truth.ami > 0.99
    assert result.clusters["size"].to_list() == [401, 400, 400]
    assert np.flatnonzero(result.subcluster_labels < 0).tolist() == [1200]
    assert result.subclusters["share_in_cluster"].min() > 0.9
    assert result.model.predict(texts).tolist() == result.labels.tolist()


def test_cluster_name_is_robust_to_word_repeated_in_few_documents():
    texts, truth = make_tickets()
    repetitive_rows = np.flatnonzero(np.array(truth) == truth[0])[:4]
    texts = [text + " zzz" * 40 * (row in repetitive_rows) for row, text in enumerate(texts)]
    assert not any("zzz" in name for name in cluster_by_words(texts, 3).clusters["name"])


def test_permutation_test_is_robust_to_few_long_documents():
    rng = np.random.default_rng(0)
    rare_words = ["".join(letters) for letters in rng.choice(list("bcdfghjklmnp"), (3000, 6))]
    long_texts = [" ".join(rng.choice(rare_words, 300)) for _ in range(30)]
    assert (
        cluster_by_words(
            make_tickets(100, n_topic_words=2, n_noise_words=3)[0] + long_texts, 4
        ).p_value
        < 0.05
    )


@pytest.mark.parametrize("text", ["Please reset my password", "Automatic alert: disk is full"])
def test_frequent_text_gets_reserved_cluster_if_k_is_selected(text):
    texts, truth = make_tickets()
    result = cluster_by_words(texts + [text] * 100)
    assert (result.k, result.clusters["size"][0], result.has_structure) == (4, 100, True)
    name_words, text_words = (
        set(re.findall(r"\w+", phrase.lower())) for phrase in (result.clusters["name"][0], text)
    )
    assert name_words <= text_words
    assert adjusted_rand_score(result.labels[:180], truth) == 1
    assert result.model.predict(result.corpus.texts).tolist() == result.labels.tolist()


def test_frequent_text_without_terms_is_noted_if_k_is_given():
    result = cluster_by_words(make_tickets()[0] + ["Automatic alert"] * 100, 3)
    assert any("“Automatic alert” (100 times)" in note for note in result.notes)


def test_second_renaming_uses_merged_labels():
    merged = cluster_by_words(make_tickets()[0], 3).renamed({0: "Both", 1: "Both"})
    renamed_twice = merged.renamed({1: "Third"})
    assert renamed_twice.clusters["name"].to_list() == ["Both", "Third"]
    assert renamed_twice.labels.tolist() == merged.labels.tolist()


def test_texts_may_be_dict_or_pandas_index():
    texts, truth = make_tickets()
    named = cluster_by_words({f"{row}.txt": text for row, text in enumerate(texts)}, 3)
    indexed = cluster_by_words(
        pd.Index(texts), 3, truth=pd.Index(truth), by=pd.date_range("2024", periods=180)
    )
    assert (named.ids[1], indexed.truth.ami) == ("1.txt", pytest.approx(1))
    assert named.labels.tolist() == indexed.labels.tolist()


def test_frequent_texts_get_clusters_if_remainder_has_no_structure():
    texts = ["too expensive"] * 50 + ["slow delivery"] * 40 + shuffle_words(make_tickets()[0])[:30]
    assert cluster_by_words(texts).clusters["size"].to_list() == [50, 40, 30]


@pytest.mark.parametrize(("make_seed", "expected"), [(np.int64, 7), (np.random.default_rng, None)])
def test_recorded_seed_is_python_integer_or_none(make_seed, expected):
    texts = make_tickets(5)[0]
    clustered = cluster_by_words(texts, 3, random_state=make_seed(7))
    assigned = assign_documents(clustered, texts, random_state=make_seed(7))
    for result in (clustered, assigned):
        assert (result.seed, type(result.seed)) == (expected, type(expected))
