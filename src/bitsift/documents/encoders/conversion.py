"""Conversion of BERT-family safetensors weights to an int8 CTranslate2 model, without PyTorch."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
lazy from ctranslate2 import specs
lazy from huggingface_hub import cached_assets_path
lazy from safetensors.numpy import load_file

from bitsift.data.atomic_write import create_staging_directory
from bitsift.data.progress import report_progress
from bitsift.documents.encoders.files import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    EncoderFiles,
    EncoderUnavailableError,
)

#: The position index of the first token, for each supported ``model_type``.
_POSITION_OFFSETS = frozendict({"bert": 0, "roberta": 2, "xlm-roberta": 2, "camembert": 2})
_ACTIVATIONS = frozendict(gelu="GELU", gelu_new="GELUTanh", relu="RELU")
_CHECKSUM_FILE = "sha256.txt"
TOKEN_EMBEDDINGS_FILE = "token_embeddings.npy"


def get_converted_model(files: EncoderFiles) -> tuple[Path, str]:
    """Return the converted model from the cache, converting it on first use.

    Parameters
    ----------
    files
        The encoder's original files.

    Returns
    -------
    directory : Path
        The CTranslate2 model, and the input embedding of each token.
    checksum : str
        The SHA-256 of the original weights file.
    """
    directory = cached_assets_path("bitsift", "encoders", "int8-1") / files.compute_fingerprint()
    if not directory.is_dir():
        report_progress("Converting the encoder")
        with create_staging_directory(directory) as staging_directory:
            (output_directory := staging_directory / "model").mkdir()
            _convert_model(files, output_directory)
            with suppress(OSError):  # A concurrent run has finished the same conversion first.
                output_directory.rename(directory)
    return directory, (directory / _CHECKSUM_FILE).read_text()


def _convert_model(files: EncoderFiles, output_directory: Path) -> None:
    config = files.read_json(CONFIG_FILE)
    _check_config(config)
    weights = {
        name.removeprefix("bert.").removeprefix("roberta."): array.astype(np.float32, copy=False)
        for name, array in load_file(files.directory / WEIGHTS_FILE).items()
    }
    _check_weights(config, weights)
    token_embeddings = weights["embeddings.word_embeddings.weight"]
    np.save(output_directory / TOKEN_EMBEDDINGS_FILE, token_embeddings.astype(np.float16))
    spec = specs.TransformerEncoderModelSpec(_build_encoder_spec(config, weights))
    # Inputs are token indices, so the vocabulary only needs the right size.
    spec.register_vocabulary([str(index) for index in range(len(token_embeddings))])
    spec.config.unk_token, spec.config.layer_norm_epsilon = "0", config["layer_norm_eps"]
    spec.validate()
    spec.optimize("int8")
    spec.save(str(output_directory))
    with (files.directory / WEIGHTS_FILE).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    (output_directory / _CHECKSUM_FILE).write_text(checksum)


def _check_config(config: Mapping[str, object]) -> None:
    settings = {"position_embedding_type": "absolute", **config}
    for key, supported in [
        ("model_type", _POSITION_OFFSETS),
        ("hidden_act", _ACTIVATIONS),
        ("position_embedding_type", ("absolute",)),
    ]:
        if settings.get(key) not in supported:
            raise EncoderUnavailableError(
                f"its {key} is {settings.get(key)!r}, not one of {', '.join(supported)}"
            )


def _check_weights(config: Mapping[str, int], weights: Mapping[str, np.ndarray]) -> None:
    """Reject weights that CTranslate2 would accept and then fail on, or silently misuse."""
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise EncoderUnavailableError(f"its weight {name} has non-finite values")
    position_count, width = weights["embeddings.position_embeddings.weight"].shape
    if position_count != config["max_position_embeddings"] or width % config["num_attention_heads"]:
        raise EncoderUnavailableError(
            f"its {position_count} positions of width {width} do not match "
            f"max_position_embeddings and num_attention_heads in {CONFIG_FILE}"
        )


def _build_encoder_spec(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> Any:
    def set_linear(linear: Any, *names: str) -> None:
        linear.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        linear.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def set_layer_norm(layer_norm: Any, name: str) -> None:
        layer_norm.gamma = weights[f"{name}.LayerNorm.weight"]
        layer_norm.beta = weights[f"{name}.LayerNorm.bias"]

    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation[_ACTIVATIONS[config["hidden_act"]]],
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    positions = weights["embeddings.position_embeddings.weight"]
    # Every token has type 0, so that type's embedding is folded into the positions.
    encoder.position_encodings.encodings = (
        positions[_POSITION_OFFSETS[config["model_type"]] :]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    set_layer_norm(encoder.layernorm_embedding, "embeddings")
    for index, layer in enumerate(encoder.layer):
        prefix = f"encoder.layer.{index}"
        projections = (f"{prefix}.attention.self.{name}" for name in ("query", "key", "value"))
        set_linear(layer.self_attention.linear[0], *projections)
        set_linear(layer.self_attention.linear[1], f"{prefix}.attention.output.dense")
        set_layer_norm(layer.self_attention.layer_norm, f"{prefix}.attention.output")
        set_linear(layer.ffn.linear_0, f"{prefix}.intermediate.dense")
        set_linear(layer.ffn.linear_1, f"{prefix}.output.dense")
        set_layer_norm(layer.ffn.layer_norm, f"{prefix}.output")
    return encoder
