"""Clustering with embeddings: their sources, the saved model, assignment and explanations."""

import io
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from bitsift import InputError, assign_documents, cluster_documents, load, save
from bitsift.documents.encoders import budget
from bitsift.documents.encoders.sources import normalize_embeddings, read_embeddings
from bitsift.documents.hierarchy.ensemble import EMBEDDING_WEIGHTS
from tests.documents.corpora import (
    NOISE_WORDS,
    TOPIC_WORDS,
    embed_texts,
    make_tickets,
    shuffle_words,
)

TEXTS, TRUTH = make_tickets(60)
EMBEDDINGS = embed_texts(TEXTS)


@pytest.fixture(scope="module")
def result():
    return cluster_documents(TEXTS, encoder=embed_texts, truth=TRUTH, n_jobs=3)


def reload_model(model, directory):
    save(model, directory / "model.bitsift")
    return load(directory / "model.bitsift")


def test_function_encoder_recovers_planted_topics(result):
    assert (result.k, result.has_structure, result.truth.accuracy) == (3, True, 1)
    assert result.encoder["kind"] == "function"
    assert min(EMBEDDING_WEIGHTS) <= result.encoder["weight"] <= max(EMBEDDING_WEIGHTS)


@pytest.mark.parametrize(
    "options",
    [
        {"embeddings": EMBEDDINGS},
        {"encoder": SimpleNamespace(encode=embed_texts)},
        {"encoder": lambda texts: (embed_texts(texts) * 2.0**80).tolist()},
    ],
    ids=["array", "encode_method", "scaled_lists"],
)
def test_result_is_independent_of_source_scale_and_n_jobs(result, options):
    actual = cluster_documents(TEXTS, n_jobs=1, **options)
    assert actual.documents.equals(result.documents)
    assert actual.clusters.equals(result.clusters)


def test_function_receives_each_distinct_text_once():
    received = []
    cluster_documents(
        TEXTS * 2, 3, encoder=lambda texts: received.extend(texts) or embed_texts(texts)
    )
    assert sorted(received) == sorted(TEXTS)


@pytest.mark.parametrize(
    ("file_name", "write"),
    [
        ("matrix.npy", np.save),
        ("columns.parquet", lambda path, rows: pl.DataFrame(rows).write_parquet(path)),
        ("arrays.parquet", lambda path, rows: pl.DataFrame({"v": rows}).write_parquet(path)),
        (
            "lists.parquet",
            lambda path, rows: pl.DataFrame({"id": TEXTS, "v": rows.tolist()}).write_parquet(path),
        ),
        ("plain.csv", lambda path, rows: np.savetxt(path, rows, delimiter=",")),
        ("named_header.csv", lambda path, rows: pl.DataFrame(rows).write_csv(path)),
        ("numeric_header.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False)),
        ("index_column.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path)),
    ],
)
def test_embeddings_file_is_read(tmp_path, file_name, write):
    write(tmp_path / file_name, EMBEDDINGS)
    assert read_embeddings(tmp_path / file_name, len(TEXTS)) == pytest.approx(EMBEDDINGS, abs=1e-5)


@pytest.mark.parametrize(
    ("file_name", "write"),
    [
        ("missing.npy", lambda path: None),
        ("empty.npy", lambda path: path.touch()),
        ("empty.csv", lambda path: path.touch()),
        ("text.parquet", lambda path: path.write_text("1,2")),
        ("matrix.txt", lambda path: path.write_text("1,2\n3,4")),
        ("ragged.csv", lambda path: path.write_text("1,2\n3,4,5")),
        ("gap.csv", lambda path: path.write_text("1,2\n3,")),
        ("words.csv", lambda path: path.write_text("a,b\nc,d\ne,f")),
        ("objects.npy", lambda path: np.save(path, np.array([[{}, {}]] * 2))),
        ("ragged.parquet", lambda path: pl.DataFrame({"v": [[1, 2], [3]]}).write_parquet(path)),
        ("null.parquet", lambda path: pl.DataFrame({"v": [[1, 2], None]}).write_parquet(path)),
    ],
)
def test_invalid_embeddings_file_raises(tmp_path, file_name, write):
    write(tmp_path / file_name)
    with pytest.raises(InputError, match="embeddings"):
        read_embeddings(tmp_path / file_name, 2)


@pytest.mark.parametrize("parameter", ["embeddings", "encoder"])
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows[1:], r"each of the 180 documents.*\(179, 24\)"),
        (lambda rows: rows[:, 0], r"shape \(180,\)"),
        (lambda rows: rows[:, :1], r"shape \(180, 1\)"),
        (lambda rows: rows[:, None], r"shape \(180, 1, 24\)"),
        (lambda rows: [*rows[1:], [1.0]], "matrix of numbers"),
        (lambda rows: [["a", "b"]] * 180, "matrix of numbers"),
        (lambda rows: rows * 1j, "matrix of numbers"),
        (lambda rows: np.insert(rows[1:], 4, np.nan, axis=0), "non-finite value in row 5"),
        (lambda rows: np.insert(rows[1:], 4, np.inf, axis=0), "non-finite value in row 5"),
        (lambda rows: np.insert(rows[1:], 4, 1e300, axis=0), "non-finite value in row 5"),
    ],
)
def test_invalid_embeddings_raise(parameter, corrupt, message):
    invalid = corrupt(EMBEDDINGS)
    argument = invalid if parameter == "embeddings" else lambda _: invalid
    with pytest.raises(InputError, match=f"`{parameter}`.*{message}"):
        cluster_documents(TEXTS, 3, **{parameter: argument})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": embed_texts, "embeddings": EMBEDDINGS}, "either"),
        ({"encoder": embed_texts, "algorithm": "agglomerative"}, "words alone"),
        ({"embeddings": EMBEDDINGS, "algorithm": "two-phase"}, "words alone"),
        ({"encoder": 7}, "`encoder`"),
    ],
)
def test_conflicting_or_invalid_options_raise(options, message):
    with pytest.raises(InputError, match=message):
        cluster_documents(TEXTS, 3, **options)


def test_commands_require_one_embedding_per_selected_row(cli):
    pl.DataFrame({"half": ["a", "b"] * 90, "topic": TRUTH, "text": TEXTS}).write_csv("in.csv")
    np.save("all.npy", EMBEDDINGS)
    np.save("half.npy", EMBEDDINGS[1::2])
    options = "in.csv", "--where=half=b", "--truth=topic", "--json"
    refused = cli("cluster", *options, "--k=3", "--embeddings=all.npy")
    assert refused.status == 2
    assert "each of the 90 documents" in " ".join(refused.err.split())
    fitted = cli("cluster", *options, "--k=3", "--embeddings=half.npy", "--out=run").json
    assert (fitted["encoder"]["kind"], fitted["truth"]["accuracy"]) == ("embeddings", 1)
    assigned = cli("assign", "run", "in.csv", "--embeddings=all.npy", "--json").json
    assert assigned["labels"][1::2] == fitted["labels"]
    assert cli("rename", "run", "--json").json == fitted
    missing = cli("assign", "run", "in.csv")
    assert (missing.status, "--embeddings" in missing.err) == (2, True)


def test_informative_embeddings_improve_on_words_and_random_ones_do_no_harm():
    texts, truth = make_tickets(100)
    texts = [" ".join(text.split()[:5]) for text in texts]
    noise = np.random.default_rng(0).normal(size=(300, 24))
    signal = noise + 4 * np.eye(24)[np.unique(truth, return_inverse=True)[1]]
    words_only, uninformative, informative = (
        cluster_documents(texts, 3, truth=truth, **options)
        for options in ({"encoder": "none"}, {"embeddings": noise}, {"embeddings": signal})
    )
    assert uninformative.encoder["weight"] == min(EMBEDDING_WEIGHTS) < informative.encoder["weight"]
    assert uninformative.truth.ami > words_only.truth.ami - 0.05
    assert informative.truth.ami > max(0.9, words_only.truth.ami)


def test_random_embeddings_get_lowest_weight_even_if_words_are_weak():
    rng = np.random.default_rng(0)
    texts = [
        " ".join([*rng.choice(words, 3), *rng.choice(NOISE_WORDS, 4)])
        for words in np.reshape(NOISE_WORDS, (12, 12))
        for _ in range(30)
    ]
    actual = cluster_documents(texts, 12, embeddings=rng.normal(size=(360, 24)))
    assert actual.encoder["weight"] == min(EMBEDDING_WEIGHTS)


def test_clustered_embeddings_are_used_even_if_unrelated_to_words():
    offsets = 5 * np.eye(24)[np.unique(TRUTH, return_inverse=True)[1]]
    embeddings = np.random.default_rng(0).normal(offsets)
    actual = cluster_documents(shuffle_words(TEXTS), 3, embeddings=embeddings, truth=TRUTH)
    assert actual.truth.ami > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_words_give_one_cluster(seed):
    actual = cluster_documents(shuffle_words(TEXTS, seed), encoder=embed_texts)
    assert (actual.k, actual.has_structure, len(actual.hierarchy)) == (1, False, 1)


@pytest.mark.parametrize("granularity", ["coarse", "auto", "fine"])
@pytest.mark.parametrize("source", ["words", "transformer", "student"])
def test_saved_model_reproduces_training_labels(
    tmp_path, monkeypatch, encoder_directory, source, granularity
):
    if source == "student":
        monkeypatch.setattr(budget, "TOKEN_BUDGET", 800)
        monkeypatch.setattr(budget, "_MIN_STUDENT_DOCUMENTS", 60)
    texts = make_tickets(50, list(TOPIC_WORDS), n_topic_words=4, n_noise_words=5)[0]
    texts += ["", "zebra", "the of", texts[0].upper(), " ".join(reversed(texts[1].split()))]
    texts += ["Please reset my password"] * 60
    encoder = "none" if source == "words" else encoder_directory
    fitted = cluster_documents(texts, encoder=encoder, granularity=granularity)
    assert source == "words" or fitted.encoder["is_distilled"] == (source == "student")
    for expected in (fitted, fitted.renamed({1: "Merged", 2: "Merged"})):
        model = reload_model(expected.model, tmp_path)
        assert model.predict(texts).tolist() == expected.labels.tolist()
    assert model.predict(texts[7::-1]).tolist() == expected.labels[7::-1].tolist()
    assert assign_documents(model, texts, n_jobs=1).labels.tolist() == expected.labels.tolist()


def test_student_result_is_accurate_and_independent_of_n_jobs(monkeypatch, encoder_directory):
    monkeypatch.setattr(budget, "TOKEN_BUDGET", 800)
    monkeypatch.setattr(budget, "_MIN_STUDENT_DOCUMENTS", 60)
    monkeypatch.setattr("bitsift.documents.hierarchy.corpus_assignment._BLOCK_ROWS", 50)
    monkeypatch.setattr("bitsift.documents.training.sample._MAX_EMBEDDED_DOCUMENTS", 150)
    monkeypatch.setattr("bitsift.documents.training.fitting._EMBEDDED_POOL_SIZE", 120)
    serial, parallel = (
        cluster_documents(TEXTS, 3, encoder=encoder_directory, truth=TRUTH, n_jobs=n_jobs)
        for n_jobs in (1, 3)
    )
    assert (serial.encoder["is_distilled"], serial.truth.accuracy) == (True, 1)
    assert serial.documents.equals(parallel.documents)


def test_saved_model_holds_no_text_or_embedding(result, tmp_path):
    model = reload_model(result.model, tmp_path)
    with zipfile.ZipFile(tmp_path / "model.bitsift") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = members.pop("model.json").decode().lower()
    assert not any(" ".join(text.split()[:5]) in header for text in TEXTS)
    arrays = [np.load(io.BytesIO(content)) for content in members.values()]
    vectors = normalize_embeddings(np.vstack([a for a in arrays if a.shape[-1] == 24], dtype="f4"))
    assert len(vectors) < len(TEXTS) / 2
    unit = normalize_embeddings(EMBEDDINGS)
    documents = np.vstack([unit, model.embedder.centre_embeddings(unit)])
    assert (documents @ vectors.T).max() < 0.99


def test_loaded_model_requires_users_embeddings(result, tmp_path):
    model = reload_model(result.model, tmp_path)
    for options in ({"encoder": embed_texts}, {"embeddings": EMBEDDINGS}):
        assert model.predict(TEXTS, **options).tolist() == result.labels.tolist()
    with pytest.raises(InputError, match="your own embeddings"):
        model.predict(TEXTS)
    with pytest.raises(InputError, match="24 dimensions, got 5"):
        model.predict(TEXTS, embeddings=EMBEDDINGS[:, :5])
    with pytest.raises(InputError, match="words alone"):
        cluster_documents(TEXTS, 3, encoder="none").model.predict(TEXTS, encoder=embed_texts)


def test_assign_flags_unseen_topic(result):
    (inliers, truth), outliers = make_tickets(100, seed=1), make_tickets(50, ["device"], seed=2)[0]
    actual = assign_documents(result, [*inliers, *outliers, ""])
    labels = dict(zip(TRUTH, result.labels, strict=True))
    assert actual.labels[:300].tolist() == [labels[topic] for topic in truth]
    assert actual.like_none[:300].mean() < 0.12
    assert actual.like_none[300:350].all()
    assert (actual.labels[-1], actual.like_none[-1]) == (-1, False)


def test_confidence_predicts_correct_assignment():
    (texts, truth), (new_texts, new_truth) = (make_tickets(200, seed=seed) for seed in (0, 1))
    texts, new_texts = ([" ".join(t.split()[:4]) for t in sample] for sample in (texts, new_texts))
    fitted = cluster_documents(texts, 3, encoder=embed_texts)
    topics = [pl.Series(truth[fitted.labels == label]).mode()[0] for label in range(3)]
    assigned = assign_documents(fitted, new_texts)
    is_correct = np.take(topics, assigned.labels) == new_truth
    assert roc_auc_score(is_correct, assigned.documents["confidence"]) > 0.75


def test_explanation_has_row_for_embedding(result):
    from_array = assign_documents(result, TEXTS[:2], embeddings=EMBEDDINGS[:2])
    bits = dict(result.explain(1).select("word", "bits").iter_rows())
    assert from_array.explain(1).equals(result.explain(1))
    assert bits.pop("(meaning)") > 0
    assert bits.keys() <= set(TEXTS[1].rstrip(".").split())
    assert max(bits, key=bits.get) in TOPIC_WORDS[TRUTH[1]]
    assert assign_documents(result, [""]).explain(0).is_empty()


@pytest.mark.parametrize("kind", ["function", "embeddings", "transformer"])
def test_drill_inherits_encoder(encoder_directory, kind):
    options = {
        "function": {"encoder": embed_texts},
        "embeddings": {"embeddings": EMBEDDINGS},
        "transformer": {"encoder": encoder_directory},
    }[kind]
    merged = cluster_documents(TEXTS, 3, truth=TRUTH, **options).renamed({0: "Both", 1: "Both"})
    drilled = merged.drill(0, 2)
    assert (drilled.encoder["kind"], drilled.truth.accuracy, len(drilled.labels)) == (kind, 1, 120)
    assert merged.drill(0, 2, encoder="none").encoder is None
