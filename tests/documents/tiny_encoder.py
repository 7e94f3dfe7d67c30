"""A random BERT-family encoder of a few kilobytes, and a float32 NumPy implementation of it."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from tests.documents.corpora import NOISE_WORDS, TOPIC_WORDS

TOKENS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", ".", *" ".join(TOPIC_WORDS.values()).split()]
TOKENS += NOISE_WORDS
START_TOKEN, END_TOKEN = 2, 3
WIDTH, HEAD_COUNT, LAYER_COUNT, POSITION_COUNT = 32, 4, 2, 34
#: The maximum number of tokens in a chunk, without the two special ones.
CHUNK_LENGTH = POSITION_COUNT - 4


def make_weights(seed):
    """Draw all weights. The input embeddings of one topic's words are correlated."""
    rng, weights = np.random.default_rng(seed), {}

    def add_linear(name, output_width=WIDTH, input_width=WIDTH):
        # AVX2 adds adjacent int8 products in 16 bits, which saturates on dense Gaussian weights.
        # One non-zero weight in each pair prevents that, and keeps the tolerance tight.
        mask = np.eye(2)[rng.integers(2, size=(output_width, input_width // 2))]
        values = rng.normal(0, (input_width / 2) ** -0.5, (output_width, input_width))
        weights[f"{name}.weight"] = values * mask.reshape(values.shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.2, output_width)

    def add_layer_norm(name):
        weights[f"{name}.LayerNorm.weight"] = rng.normal(1, 0.2, WIDTH)
        weights[f"{name}.LayerNorm.bias"] = rng.normal(0, 0.2, WIDTH)

    for name, count in [("word", len(TOKENS)), ("position", POSITION_COUNT), ("token_type", 2)]:
        weights[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, 0.5, (count, WIDTH))
    for words in TOPIC_WORDS.values():
        indices = [TOKENS.index(word) for word in words.split()]
        weights["embeddings.word_embeddings.weight"][indices] += rng.normal(0, 1, WIDTH)
    add_layer_norm("embeddings")
    for prefix in (f"encoder.layer.{index}" for index in range(LAYER_COUNT)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add_linear(f"{prefix}.attention.{name}")
        add_linear(f"{prefix}.intermediate.dense", output_width=2 * WIDTH)
        add_linear(f"{prefix}.output.dense", input_width=2 * WIDTH)
        add_layer_norm(f"{prefix}.attention.output")
        add_layer_norm(f"{prefix}.output")
    return {name: array.astype(np.float32) for name, array in weights.items()}


def build_tokenizer_config():
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", START_TOKEN],
            "sep": ["[SEP]", END_TOKEN],
        },
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(TOKENS)},
        },
    }


def write_encoder(directory, model_type="bert", pooling="mean", seed=0):
    """Write an encoder in the sentence-transformers layout, and return `directory`."""
    (directory / "1_Pooling").mkdir(parents=True)
    prefix = "" if model_type == "bert" else "roberta."
    weights = {prefix + name: array for name, array in make_weights(seed).items()}
    save_file(weights, directory / "model.safetensors")
    contents = {
        "config.json": {
            "model_type": model_type,
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-5,
            "max_position_embeddings": POSITION_COUNT,
            "num_attention_heads": HEAD_COUNT,
            "num_hidden_layers": LAYER_COUNT,
        },
        "tokenizer.json": build_tokenizer_config(),
        "modules.json": [
            {"type": f"sentence_transformers.models.{name}"} for name in ("Transformer", "Pooling")
        ],
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": pooling == "cls",
            "pooling_mode_mean_tokens": pooling == "mean",
        },
    }
    for file_name, content in contents.items():
        (directory / file_name).write_text(json.dumps(content))
    return directory


def compute_hidden_states(directory, words):
    """Run the encoder in `directory` on `words`, as in Devlin et al. (2019)."""
    weights = {
        name.removeprefix("roberta."): array
        for name, array in load_file(directory / "model.safetensors").items()
    }

    def apply_linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_layer_norm(name, x):
        standardized = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return (
            standardized * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]
        )

    tokens = [START_TOKEN, *map(TOKENS.index, words), END_TOKEN]
    is_bert = json.loads((directory / "config.json").read_text())["model_type"] == "bert"
    positions = np.arange(len(tokens)) + (0 if is_bert else 2)
    x = apply_layer_norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][tokens]
        + weights["embeddings.position_embeddings.weight"][positions]
        + weights["embeddings.token_type_embeddings.weight"][0],
    )
    for prefix in (f"encoder.layer.{index}" for index in range(LAYER_COUNT)):
        queries, keys, values = (
            np.hsplit(apply_linear(f"{prefix}.attention.self.{name}", x), HEAD_COUNT)
            for name in ("query", "key", "value")
        )
        heads = [
            softmax(query @ key.T / np.sqrt(WIDTH / HEAD_COUNT), axis=1) @ value
            for query, key, value in zip(queries, keys, values, strict=True)
        ]
        attended = apply_linear(f"{prefix}.attention.output.dense", np.hstack(heads))
        x = apply_layer_norm(f"{prefix}.attention.output", x + attended)
        inner = apply_linear(f"{prefix}.intermediate.dense", x)
        activations = inner * (1 + erf(inner / np.sqrt(2))) / 2
        output = apply_linear(f"{prefix}.output.dense", activations)
        x = apply_layer_norm(f"{prefix}.output", x + output)
    return x
