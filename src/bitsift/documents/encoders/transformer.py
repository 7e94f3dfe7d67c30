"""Sentence embeddings from a pretrained transformer, in int8 on the CPU."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import groupby

import numpy as np
from joblib import cpu_count
lazy import ctranslate2
lazy import tokenizers
lazy from safetensors import SafetensorError

from bitsift.documents.encoders.conversion import TOKEN_EMBEDDINGS_FILE, get_converted_model
from bitsift.documents.encoders.files import (
    CONFIG_FILE,
    MODULES_FILE,
    POOLING_FILE,
    SENTENCE_CONFIG_FILE,
    TOKENIZER_FILE,
    EncoderFiles,
    EncoderUnavailableError,
)
from bitsift.resampling import parallel_map

_BATCH_TOKENS = 512
_SUPPORTED_MODULES = ("Transformer", "Pooling", "Normalize")
_POOLING_MODES = frozendict(mean="mean", mean_tokens="mean", cls="cls", cls_token="cls")


class TransformerEncoder:
    """A BERT-family sentence encoder.

    Parameters
    ----------
    files
        The encoder's files.

    Attributes
    ----------
    checksum
        The SHA-256 of the weights file.
    """

    def __init__(self, files: EncoderFiles) -> None:
        self.files = files
        module_types = [item["type"].rpartition(".")[2] for item in files.read_json(MODULES_FILE)]
        if unsupported := [name for name in module_types if name not in _SUPPORTED_MODULES]:
            raise EncoderUnavailableError(f"its module {unsupported[0]} is not supported")
        self._uses_first_token = _read_pooling_mode(files) == "cls"
        self._directory, self.checksum = get_converted_model(files)
        tokenizer = tokenizers.Tokenizer.from_file(str(files.directory / TOKENIZER_FILE))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start_token, self._end_token = self._tokenizer.encode("").ids
        if (token_count := self._tokenizer.get_vocab_size()) > len(self.token_embeddings):
            raise EncoderUnavailableError(
                f"its tokenizer has {token_count:,} tokens, and its weights only "
                f"{len(self.token_embeddings):,}"
            )
        max_length = files.read_json(CONFIG_FILE)["max_position_embeddings"] - 2
        trained_length = files.read_json(SENTENCE_CONFIG_FILE).get("max_seq_length", max_length)
        self._chunk_length: int = min(max_length, trained_length) - 2

    @cached_property
    def _model(self) -> ctranslate2.Encoder:
        # One single-threaded replica per core; `parallel_map` limits how many are busy.
        return ctranslate2.Encoder(str(self._directory), inter_threads=cpu_count(), intra_threads=1)

    @cached_property
    def token_embeddings(self) -> np.ndarray:
        """The input embedding of each token, memory-mapped, in float16."""
        embeddings: np.ndarray = np.load(self._directory / TOKEN_EMBEDDINGS_FILE, mmap_mode="r")
        return embeddings

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token indices of each text, without special tokens or truncation."""
        encodings = self._tokenizer.encode_batch(
            texts, add_special_tokens=False, encode_special_tokens=True
        )
        return [encoding.ids for encoding in encodings]

    def encode_tokens(self, documents: Sequence[list[int]], n_jobs: int | None) -> np.ndarray:
        """Embed tokenized documents.

        A document longer than the encoder's input is split into equal chunks, whose embeddings
        are averaged. Batches hold chunks of one length, so there is no padding and an embedding
        does not depend on the other documents or on `n_jobs`.

        Parameters
        ----------
        documents
            The output of `tokenize`.
        n_jobs
            The number of threads.

        Returns
        -------
        ndarray of shape (n_documents, n_dimensions)
            Unnormalized float32 embeddings; zero for a document without tokens.
        """
        chunks = sorted(self._split_chunks(documents), key=lambda chunk: -len(chunk[1]))
        batches = []
        for length, group in groupby(chunks, key=lambda chunk: len(chunk[1])):
            members, size = list(group), max(1, _BATCH_TOKENS // length)
            batches += [members[start : start + size] for start in range(0, len(members), size)]
        embeddings = np.zeros((len(documents), self.token_embeddings.shape[1]), np.float32)
        outputs = parallel_map(
            self._encode_batch,
            [[tokens for _, tokens in batch] for batch in batches],
            shared=(self._model,),
            n_jobs=n_jobs,
            label="Encoding",
            local=True,
        )
        for batch, output in zip(batches, outputs, strict=True):
            np.add.at(embeddings, [document for document, _ in batch], output)
        return embeddings

    def _split_chunks(self, documents: Sequence[list[int]]) -> Iterator[tuple[int, list[int]]]:
        for index, tokens in enumerate(documents):
            chunk_count = -(-len(tokens) // self._chunk_length)
            for chunk in range(chunk_count):
                start, stop = (len(tokens) * edge // chunk_count for edge in (chunk, chunk + 1))
                yield index, [self._start_token, *tokens[start:stop], self._end_token]

    def _encode_batch(self, model: ctranslate2.Encoder, batch: list[list[int]]) -> np.ndarray:
        states = np.asarray(model.forward_batch(batch).last_hidden_state)
        pooled: np.ndarray = states[:, 0].copy() if self._uses_first_token else states.mean(axis=1)
        return pooled


def _read_pooling_mode(files: EncoderFiles) -> str:
    """Return "mean" or "cls", from either a ``pooling_mode`` or one flag per mode."""
    config = files.read_json(POOLING_FILE)
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    mode = config.get("pooling_mode") or " and ".join(flags).replace("pooling_mode_", "") or "mean"
    if str(mode) not in _POOLING_MODES:
        raise EncoderUnavailableError(f"its pooling mode {mode} is not supported")
    return _POOLING_MODES[mode]


def load_transformer(name: str, revision: str | None = None) -> TransformerEncoder:
    """Load an encoder, once per process unless its files change.

    Parameters
    ----------
    name, revision
        See `EncoderFiles.locate`.

    Returns
    -------
    TransformerEncoder

    Raises
    ------
    EncoderUnavailableError
        If the files cannot be found, downloaded or read.
    """
    files = EncoderFiles.locate(name, revision)
    try:
        return _load_files(files, files.compute_fingerprint())
    except (AttributeError, LookupError, OSError, TypeError, ValueError, SafetensorError) as error:
        raise EncoderUnavailableError(f"reading its files failed with {error!r}") from None


@cache
def _load_files(files: EncoderFiles, _fingerprint: str) -> TransformerEncoder:
    return TransformerEncoder(files)
