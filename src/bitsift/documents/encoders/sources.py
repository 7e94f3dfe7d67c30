"""The sources of document embeddings: a transformer, a user's function, or a user's array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from bitsift.data.errors import Argument, InputError
from bitsift.data.text_store import gather_cells
from bitsift.data.types import FilePath
from bitsift.documents.encoders.transformer import TransformerEncoder
from bitsift.documents.features.boilerplate import Boilerplate
from bitsift.documents.features.content_text import extract_content_texts

type EncodeFunction = Callable[[list[str]], ArrayLike]
type EncoderKind = Literal["transformer", "function", "embeddings"]


@runtime_checkable
class SupportsEncode(Protocol):
    """An object such as a ``SentenceTransformer``."""

    def encode(self, texts: list[str], /) -> ArrayLike:
        """Return one embedding per text."""


type EncoderLike = FilePath | EncodeFunction | SupportsEncode | None
type EmbeddingsLike = FilePath | ArrayLike | None


@dataclass(frozen=True)
class EncoderIdentity:
    """What a model records about its encoder. The attribute names are saved keys.

    Attributes
    ----------
    kind
        Whether the embeddings came from a transformer, a user's function or a user's array.
    name, revision, sha256
        For a transformer: its repository or directory, the commit, and the weights' checksum.
    """

    kind: EncoderKind
    name: str | None = None
    revision: str | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class TransformerSource:
    """Embeds the documents `texts` with a transformer. Each distinct text is encoded once."""

    transformer: TransformerEncoder
    texts: pl.Series
    boilerplate: Boilerplate
    n_jobs: int | None
    _cache: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict)

    @property
    def identity(self) -> EncoderIdentity:
        """The exact weights of the transformer."""
        files = self.transformer.files
        return EncoderIdentity("transformer", files.name, files.revision, self.transformer.checksum)

    def tokenize_documents(self, indices: np.ndarray) -> list[list[int]]:
        """Return the token indices of some documents, without their boilerplate."""
        contents = extract_content_texts(gather_cells(self.texts, indices), self.boilerplate)
        return self.transformer.tokenize(contents.to_list())

    def embed_documents(self, indices: np.ndarray) -> np.ndarray:
        """Return the embeddings of some documents."""
        keys = list(map(tuple, self.tokenize_documents(indices)))
        missing = [key for key in dict.fromkeys(keys) if key not in self._cache]
        embeddings = self.transformer.encode_tokens(list(map(list, missing)), self.n_jobs)
        self._cache.update(zip(missing, embeddings, strict=True))
        rows = np.array([self._cache[key] for key in keys], np.float32)
        return rows.reshape(len(keys), embeddings.shape[1])

    def get_encoded_documents(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of the documents `indices` that have been encoded, and their embeddings."""
        rows = [self._cache.get(tuple(tokens)) for tokens in self.tokenize_documents(indices)]
        is_encoded = [row is not None for row in rows]
        return indices[is_encoded], np.array([row for row in rows if row is not None])

    def embed_phrases(self, phrases: list[str]) -> np.ndarray:
        """Return the embeddings of arbitrary strings."""
        return self.transformer.encode_tokens(self.transformer.tokenize(phrases), self.n_jobs)


@dataclass(frozen=True)
class FunctionSource:
    """Embeds the original documents `texts` with a user's function, each distinct text once."""

    function: EncodeFunction
    texts: pl.Series
    identity: EncoderIdentity = EncoderIdentity("function")
    _cache: dict[str, np.ndarray] = field(default_factory=dict)

    def embed_documents(self, indices: np.ndarray) -> np.ndarray:
        """Return the embeddings of some documents."""
        texts = gather_cells(self.texts, indices).to_list()
        if missing := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            embeddings = check_embeddings(self.function(missing), len(missing), "encoder")
            self._cache.update(zip(missing, embeddings, strict=True))
        return np.array([self._cache[text] for text in texts], np.float32)


@dataclass(frozen=True)
class ArraySource:
    """Serves the rows of a user's `embeddings`, which has one row per document."""

    embeddings: np.ndarray
    identity: EncoderIdentity = EncoderIdentity("embeddings")

    def embed_documents(self, indices: np.ndarray) -> np.ndarray:
        """Return the embeddings of some documents."""
        return np.asarray(self.embeddings[indices], np.float32)


type EmbeddingSource = TransformerSource | FunctionSource | ArraySource


def read_embeddings(embeddings: FilePath | ArrayLike, document_count: int) -> np.ndarray:
    """Load and validate a user's embeddings.

    Parameters
    ----------
    embeddings
        A matrix, or the path of a .npy file, or of a Parquet or CSV file with one numeric column
        per dimension or one column of lists.
    document_count
        The required number of rows.

    Returns
    -------
    ndarray of shape (document_count, n_dimensions)
    """
    if isinstance(embeddings, str | PathLike):
        path = Path(embeddings)
        try:
            embeddings = _read_matrix(path)
        except (OSError, EOFError, ValueError, pl.exceptions.PolarsError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                t"{Argument('embeddings', str(path))} cannot be read ({reason}). Give a .npy, "
                t".parquet or .csv file with one row of numbers per document."
            ) from None
    return check_embeddings(embeddings, document_count, "embeddings")


def _read_matrix(path: Path) -> ArrayLike:
    match path.suffix.lower():
        case ".npy":
            matrix: np.ndarray = np.load(path, mmap_mode="r", allow_pickle=False)
            return matrix
        case ".parquet":
            frame = pl.read_parquet(path, glob=False)
            vectors = [column for column in frame if isinstance(column.dtype, pl.List | pl.Array)]
            return np.stack(list(vectors[0].to_numpy())) if len(vectors) == 1 else frame.to_numpy()
        case ".csv":
            return _read_csv_matrix(path)
    raise ValueError(f"its suffix is {path.suffix!r}")


def _read_csv_matrix(path: Path) -> np.ndarray:
    """Read numbers, without any header or the unnamed index column that pandas writes."""
    with path.open(encoding="utf-8-sig") as file:
        cells = file.readline().strip().split(",")
    has_index = not cells[0].strip('"')
    numbers = pl.Series(cells[has_index:], dtype=pl.String).cast(pl.Float64, strict=False)
    has_header = numbers.is_null().all() or cells[has_index:] == list(map(str, range(len(numbers))))
    frame = pl.read_csv(
        path, has_header=False, skip_rows=int(has_header), infer_schema=False, glob=False
    )
    values = frame[:, int(has_header and has_index) :]
    return values.select(pl.all().str.strip_chars().cast(pl.Float32)).to_numpy()


def check_embeddings(embeddings: ArrayLike, row_count: int, parameter: str) -> np.ndarray:
    """Return `embeddings` as a finite matrix of `row_count` rows, or raise `InputError`."""
    try:
        matrix = np.asarray(embeddings)
        if matrix.dtype.kind == "c":
            raise TypeError(matrix.dtype)
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float32)
    except TypeError, ValueError:
        raise InputError(t"{Argument(parameter)} must give a matrix of numbers.") from None
    if matrix.ndim != 2 or len(matrix) != row_count or matrix.shape[1] < 2:
        raise InputError(
            t"{Argument(parameter)} must give one vector for each of the {row_count:,} documents, "
            t"in their order, got an array of shape {matrix.shape}."
        )
    # Embeddings are used in float32, in which a larger value is infinite. NaN compares as false.
    magnitudes = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    if not (is_finite := magnitudes <= np.finfo(np.float32).max).all():
        raise InputError(
            t"{Argument(parameter)} has a non-finite value in row {is_finite.argmin() + 1}."
        )
    return matrix


def normalize_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. A zero row stays zero."""
    # Squares of float32 values can overflow or underflow, so they are summed in float64.
    norms = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64))
    limits = np.finfo(np.float32)
    unit: np.ndarray = np.divide(
        embeddings, norms.clip(limits.tiny, limits.max)[:, None], dtype=np.float32
    )
    return unit


def count_tokens(documents: Sequence[list[int]]) -> np.ndarray:
    """Return the transformer's work on each document: its tokens and the two special ones."""
    return np.array([len(tokens) + 2 for tokens in documents], np.int64)
