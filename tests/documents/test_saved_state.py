"""Each integrity check of a saved state rejects a state that only that check detects."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bitsift import InputError, load
from bitsift.documents.encoders.sources import EncoderIdentity
from bitsift.documents.encoders.student import LinearStudent
from bitsift.output.cluster_state import load_result
from bitsift.serialization import load_state, save_state

FORMAT_1, FORMAT_2 = (
    Path(__file__).parents[1] / f"fixtures/format-{version}" for version in (1, 2)
)


def replace_first(array, value):
    modified = array.copy()
    modified[(0,) * array.ndim] = value
    return modified


def clear_first_row(array):
    return np.vstack([np.zeros_like(array[:1]), array[1:]])


@pytest.mark.parametrize(
    ("fixture", "key_path", "corrupt", "message"),
    [
        ("cluster_model", "classifier.centroids.masses", np.ravel, "2-D array"),
        (
            "cluster_model",
            "classifier.centroids.masses",
            lambda masses: masses[:0],
            "non-empty 2-D",
        ),
        (
            "cluster_model",
            "classifier.centroids.masses",
            lambda masses: replace_first(masses, -1),
            "non-negative",
        ),
        (
            "cluster_model",
            "classifier.centroids.masses",
            lambda masses: replace_first(masses, np.inf),
            "finite",
        ),
        ("cluster_model", "classifier.centroids.masses", clear_first_row, "no empty cluster"),
        (
            "cluster_model",
            "classifier.centroids.word_weights",
            lambda weights: weights[1:],
            "of length",
        ),
        (
            "cluster_model",
            "classifier.centroids.word_weights",
            np.zeros_like,
            "positive word_weights",
        ),
        (
            "cluster_model",
            "calibration.margins",
            lambda margins: np.append(margins, 9),
            "agreement rates",
        ),
        (
            "cluster_model",
            "names",
            lambda names: [*names, "extra"],
            r"\(names, words, dimensions\)",
        ),
        ("term_counter", "terms.terms", lambda terms: [*terms, terms[0]], "term per word"),
        ("term_counter", "terms.terms", lambda terms: [terms[1], *terms[1:]], "term per word"),
        ("two_phase_ib", "fitted.centroids_.word_groups", lambda labels: labels[1:], "of length"),
        (
            "two_phase_ib",
            "fitted.centroids_.word_groups",
            lambda labels: labels + len(labels),
            "maximum",
        ),
        ("sequential_ib", "fitted.n_features_in_", lambda count: count + 1, "n_features_in_"),
    ],
)
def test_corrupt_model_state_raises(tmp_path, monkeypatch, fixture, key_path, corrupt, message):
    model = load(FORMAT_1 / f"{fixture}.bitsift")
    check_corruption_is_detected(model, key_path, corrupt, message, tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def embedding_model():
    """A model with two levels, a repeated text, prototypes and a student."""
    model = load(FORMAT_2 / "embedding_model.bitsift")
    token_embeddings = np.random.default_rng(0).normal(size=(4, 24))
    student = LinearStudent.fit([[0, 1], [1, 2], [2, 3]], token_embeddings[:3], token_embeddings)
    identity = EncoderIdentity("transformer", "owner/name", "0" * 40, "0" * 64)
    return replace(model, embedder=replace(model.embedder, identity=identity, student=student))


def set_first_to_nan(array):
    return replace_first(array, np.nan)


def move_leaf_to_other_grandparent(ancestors):
    """Prepend a level that splits one theme of the first level."""
    leaf = np.flatnonzero(np.bincount(ancestors[0])[ancestors[0]] > 1)[0]
    return np.vstack([np.arange(ancestors.shape[1]) == leaf, ancestors])


@pytest.mark.parametrize(
    ("key_path", "corrupt", "message"),
    [
        ("classifier.ancestors", np.ravel, "nested levels"),
        ("classifier.ancestors", lambda ancestors: ancestors[:, ::-1], "nested levels"),
        ("classifier.ancestors", lambda rows: np.vstack([2 * rows[:1], rows[1:]]), "nested levels"),
        ("classifier.ancestors", move_leaf_to_other_grandparent, "nested levels"),
        ("classifier.ancestors", lambda _: np.tile(np.arange(99), (4, 1)), "labels for"),
        ("classifier.root_level", lambda _: 4, "root level"),
        ("classifier.entropy_weight", lambda _: 1.0, "nested levels"),
        ("classifier.level", lambda _: 4, "a level of the tree"),
        ("classifier.leaf_labels", lambda labels: np.append(labels, 0), "labels for"),
        ("classifier.leaf_labels", lambda labels: labels.clip(1), "labels for"),
        ("classifier.prototypes", np.ravel, "finite prototypes"),
        ("classifier.prototypes", lambda prototypes: prototypes[:, :0], "finite prototypes"),
        ("classifier.prototypes", set_first_to_nan, "finite prototypes"),
        ("classifier.prototypes", lambda prototypes: prototypes[:, 1:], "dimensions"),
        ("classifier.prototype_masses", lambda masses: masses[:, 1:], "their masses"),
        ("classifier.prototype_masses", lambda masses: replace_first(masses, -1), "their masses"),
        ("classifier.embedding_weight", lambda _: 1.0, "a weight"),
        ("embedder", lambda _: None, "dimensions"),
        ("embedder.kind", lambda _: "other", "kind and name"),
        ("embedder.name", lambda _: 7, "kind and name"),
        ("embedder.mean", lambda mean: mean[:, None], "mean embedding"),
        ("embedder.mean", set_first_to_nan, "mean embedding"),
        ("embedder.language_directions", lambda _: np.ones((1, 3)), "mean embedding"),
        ("embedder.language_directions", lambda _: np.full((1, 24), np.nan), "mean embedding"),
        ("embedder.student.idf", lambda idf: idf[1:], "student arrays"),
        ("embedder.student.projection", set_first_to_nan, "student arrays"),
        ("embedder.student.tokens", lambda tokens: tokens - 9, "token indices"),
    ],
)
def test_corrupt_embedding_model_raises(
    tmp_path, monkeypatch, embedding_model, key_path, corrupt, message
):
    save_state(embedding_model, tmp_path / "valid.bitsift")
    assert load(tmp_path / "valid.bitsift").names == embedding_model.names
    check_corruption_is_detected(embedding_model, key_path, corrupt, message, tmp_path, monkeypatch)


def check_corruption_is_detected(model, key_path, corrupt, message, tmp_path, monkeypatch):
    container = state = model.to_state()
    *parent_keys, key = key_path.split(".")
    for parent_key in parent_keys:
        container = container[parent_key]
    container[key] = corrupt(container[key])
    monkeypatch.setattr(type(model), "to_state", lambda _: state)
    save_state(model, tmp_path / "model.bitsift")
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        load(tmp_path / "model.bitsift")


@pytest.mark.parametrize(
    ("key", "corrupt"),
    [
        ("labels", lambda labels: np.append(labels, 0)),
        ("labels", lambda labels: labels + 1),
        ("word_labels", lambda labels: labels[1:]),
    ],
)
@pytest.mark.parametrize("fixtures", [FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def test_fit_state_of_another_run_raises(tmp_path, fixtures, key, corrupt):
    directory = shutil.copytree(fixtures / "clusters", tmp_path / "clusters")
    state = load_state(directory / "findings.zip", "FitState")
    container = state if key == "word_labels" else state["levels"][state["selected_level"]]
    container[key] = corrupt(container[key])
    save_state(state, directory / "findings.zip")
    with pytest.raises(InputError, match="different runs"):
        load_result(directory, None, n_jobs=1)
