"""The int8 transformer against a float32 oracle, and encoders in a local directory."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from bitsift import InputError, assign_documents, cluster_documents, load, save
from bitsift.documents.encoders.student import LinearStudent
from bitsift.documents.encoders.transformer import load_transformer
from tests.documents.corpora import embed_texts, make_tickets
from tests.documents.tiny_encoder import (
    CHUNK_LENGTH,
    TOKENS,
    compute_hidden_states,
    make_weights,
    write_encoder,
)

pytestmark = pytest.mark.usefixtures("temporary_conversion_cache")
TEXTS, TRUTH = make_tickets(25)


def draw_words(count):
    return np.random.default_rng(count).choice(TOKENS[5:], count).tolist()


def encode_words(directory, documents, n_jobs=1):
    transformer = load_transformer(str(directory))
    return transformer.encode_tokens(transformer.tokenize(list(map(" ".join, documents))), n_jobs)


def compute_relative_error(actual, expected):
    return np.max(np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1))


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta"])
def test_embeddings_match_float32_oracle(tmp_path, model_type, pooling):
    directory = write_encoder(tmp_path, model_type, pooling)
    documents = [draw_words(count) for count in (1, 2, 9, CHUNK_LENGTH)]
    states = [compute_hidden_states(directory, words) for words in documents]
    expected = np.array([rows[0] if pooling == "cls" else rows.mean(axis=0) for rows in states])
    assert compute_relative_error(encode_words(directory, documents), expected) < 0.04


def test_long_document_is_sum_of_equal_chunks(encoder_directory):
    words = draw_words(3 * CHUNK_LENGTH - 9)
    chunks = np.reshape(words, (3, -1))
    expected = sum(compute_hidden_states(encoder_directory, chunk).mean(axis=0) for chunk in chunks)
    assert compute_relative_error(encode_words(encoder_directory, [words]), expected) < 0.04


def test_embedding_is_independent_of_batch_and_n_jobs(encoder_directory):
    documents = [[], *(text.split()[: 3 + index % 4] for index, text in enumerate(TEXTS))]
    expected = np.vstack([encode_words(encoder_directory, [words]) for words in documents])
    assert np.array_equal(encode_words(encoder_directory, documents, n_jobs=3), expected)
    assert not expected[0].any()


def test_student_approximates_transformer_on_new_documents(encoder_directory):
    transformer = load_transformer(str(encoder_directory))
    documents = transformer.tokenize(make_tickets(150)[0])
    targets = transformer.encode_tokens(documents, 1)
    student = LinearStudent.fit(documents[:400], targets[:400], transformer.token_embeddings)
    errors = student.predict(documents[400:], transformer.token_embeddings) - targets[400:]
    assert np.square(errors).mean() < 0.3 * targets.var(axis=0).mean()


def test_model_records_checksum_and_accepts_only_same_weights(encoder_directory, tmp_path):
    directory = shutil.copytree(encoder_directory, tmp_path / "original")
    result = cluster_documents(TEXTS, 3, encoder=directory, truth=TRUTH)
    checksum = hashlib.sha256((directory / "model.safetensors").read_bytes()).hexdigest()
    assert result.truth.accuracy == 1
    assert (result.encoder["kind"], result.encoder["sha256"]) == ("transformer", checksum)
    save(result.model, tmp_path / "model.bitsift")
    model = load(tmp_path / "model.bitsift")

    moved_directory = directory.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"needs the encoder .*original"):
        model.predict(TEXTS)
    assert model.predict(TEXTS, encoder=moved_directory).tolist() == result.labels.tolist()
    for options in (
        {"encoder": write_encoder(tmp_path / "other", seed=1)},
        {"encoder": embed_texts},
        {"embeddings": np.ones((len(TEXTS), 32))},
    ):
        with pytest.raises(InputError, match=f"SHA-256 {checksum}"):
            assign_documents(model, TEXTS, **options)


def test_weights_replaced_in_same_directory_are_detected(tmp_path):
    directory = write_encoder(tmp_path / "encoder")
    model = cluster_documents(TEXTS, 3, encoder=directory).model
    shutil.rmtree(directory)
    write_encoder(directory, seed=1)
    with pytest.raises(InputError, match="SHA-256"):
        model.predict(TEXTS)


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def replace_weight(path, name, array):
    weights = make_weights(0) | {name: array}
    save_file({name: array for name, array in weights.items() if array is not None}, path)


WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
DENSE_WEIGHT = "encoder.layer.0.output.dense.weight"


@pytest.mark.parametrize(
    ("file_name", "corrupt", "message"),
    [
        ("model.safetensors", lambda path: path.unlink(), "no model.safetensors"),
        ("tokenizer.json", lambda path: path.unlink(), "no tokenizer.json"),
        ("config.json", lambda path: update_json(path, model_type="mpnet"), "'mpnet'"),
        ("config.json", lambda path: update_json(path, hidden_act="silu"), "'silu'"),
        ("config.json", lambda path: update_json(path, num_hidden_layers=3), "layer.2"),
        ("config.json", lambda path: update_json(path, num_attention_heads=5), "do not match"),
        (
            "config.json",
            lambda path: update_json(path, max_position_embeddings=512),
            "do not match",
        ),
        (
            "config.json",
            lambda path: update_json(path, position_embedding_type="relative_key"),
            "'relative_key'",
        ),
        ("config.json", lambda path: path.write_text("{"), "failed"),
        ("config.json", lambda path: path.write_text("[]"), "failed"),
        ("tokenizer.json", lambda path: path.write_text("{}"), "failed"),
        ("tokenizer.json", lambda path: update_json(path, post_processor=None), "failed"),
        ("modules.json", lambda path: path.write_text('[{"type": "models.Dense"}]'), "Dense"),
        (
            "1_Pooling/config.json",
            lambda path: update_json(path, pooling_mode_max_tokens=True),
            "max_tokens",
        ),
        ("1_Pooling/config.json", lambda path: update_json(path, pooling_mode="max"), "mode max"),
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:9999]), "failed"),
        ("model.safetensors", lambda path: replace_weight(path, DENSE_WEIGHT, None), "dense"),
        (
            "model.safetensors",
            lambda path: replace_weight(path, DENSE_WEIGHT, np.full((32, 64), np.nan, "f4")),
            "non-finite",
        ),
        (
            "model.safetensors",
            lambda path: replace_weight(path, WORD_EMBEDDINGS, np.ones((9, 32), "f4")),
            "weights only 9",
        ),
    ],
)
def test_unsupported_or_damaged_directory_raises(tmp_path, file_name, corrupt, message):
    corrupt(write_encoder(tmp_path) / file_name)
    with pytest.raises(InputError, match=f"encoder=.*cannot be loaded: .*{message}"):
        cluster_documents(TEXTS, 3, encoder=tmp_path)


def test_missing_directory_raises(tmp_path):
    with pytest.raises(InputError, match="neither a directory nor a Hub model"):
        cluster_documents(TEXTS, 3, encoder=tmp_path / "missing")
