"""The part of a model that turns documents into embeddings."""

from dataclasses import asdict, dataclass, field
from typing import Self, TypedDict, get_args

import numpy as np

from bitsift.data.errors import InputError
from bitsift.documents.encoders.sources import (
    EmbeddingSource,
    EncodeFunction,
    EncoderIdentity,
    EncoderKind,
    TransformerSource,
    normalize_embeddings,
)
from bitsift.documents.encoders.student import LinearStudent, StudentState

_MIN_LANGUAGE_DOCUMENTS = 10


class EmbedderState(TypedDict):
    """The saved form of `Embedder`."""

    kind: EncoderKind
    name: str | None
    revision: str | None
    sha256: str | None
    mean: np.ndarray
    language_directions: np.ndarray
    student: StudentState | None
    student_min_margin: float


@dataclass(frozen=True)
class Embedder:
    """An encoder, with what was learned about its output on the training corpus.

    Attributes
    ----------
    identity
        The encoder.
    mean
        The mean unit-length embedding, which is subtracted from each.
    language_directions
        Orthonormal rows along which the corpus's languages differ. They are projected out.
    student
        An approximation of the encoder, if the corpus exceeded the token budget.
    student_min_margin
        A document that the student assigns with a smaller margin goes to the encoder itself.
    function
        The user's function, if that is the encoder. It is not saved.
    """

    identity: EncoderIdentity
    mean: np.ndarray
    language_directions: np.ndarray
    student: LinearStudent | None = None
    student_min_margin: float = 0.0
    function: EncodeFunction | None = field(default=None, compare=False)

    def centre_embeddings(self, unit_embeddings: np.ndarray) -> np.ndarray:
        """Remove the mean and the language from unit-length embeddings, and normalize again."""
        if unit_embeddings.shape[1:] != self.mean.shape:
            raise InputError(
                f"The model was fitted on embeddings of {len(self.mean)} dimensions, got "
                f"{unit_embeddings.shape[1]}. Use the encoder with which it was fitted."
            )
        centred = unit_embeddings - self.mean
        for direction in self.language_directions:
            centred -= np.einsum("ij,j->i", centred, direction)[:, None] * direction
        return normalize_embeddings(centred)

    def embed_exactly(self, source: EmbeddingSource, indices: np.ndarray) -> np.ndarray:
        """Return the centred embeddings of the documents `indices` of `source`."""
        if not len(indices):
            return np.empty((0, len(self.mean)), np.float32)
        return self.centre_embeddings(normalize_embeddings(source.embed_documents(indices)))

    def embed_quickly(self, source: EmbeddingSource, indices: np.ndarray) -> np.ndarray:
        """Like `embed_exactly`, but through the student if there is one."""
        if self.student is None or not isinstance(source, TransformerSource):
            return self.embed_exactly(source, indices)
        documents = source.tokenize_documents(indices)
        approximate = self.student.predict(documents, source.transformer.token_embeddings)
        return self.centre_embeddings(normalize_embeddings(approximate))

    def to_state(self) -> EmbedderState:
        """Return the state that a model file stores."""
        identity = self.identity
        return {
            "kind": identity.kind,
            "name": identity.name,
            "revision": identity.revision,
            "sha256": identity.sha256,
            "mean": self.mean,
            "language_directions": self.language_directions,
            "student": None if self.student is None else self.student.to_state(),
            "student_min_margin": self.student_min_margin,
        }

    @classmethod
    def from_state(cls, state: EmbedderState) -> Self:
        """Validate and restore the output of `to_state`."""
        identity = EncoderIdentity(state["kind"], state["name"], state["revision"], state["sha256"])
        mean, student = state["mean"].astype(np.float32), state["student"]
        directions = state["language_directions"].astype(np.float32)
        if (
            identity.kind not in get_args(EncoderKind.__value__)
            or not all(isinstance(value, str | None) for value in asdict(identity).values())
            or mean.ndim != 1
            or directions.shape[1:] != mean.shape
            or not np.isfinite(np.append(mean, directions)).all()
        ):
            raise ValueError(
                "expected the kind and name of an encoder, and a finite mean embedding"
            )
        return cls(
            identity,
            mean,
            directions,
            None if student is None else LinearStudent.from_state(student, len(mean)),
            float(state["student_min_margin"]),
        )


def find_language_directions(embeddings: np.ndarray, languages: np.ndarray) -> np.ndarray:
    """Find the subspace in which the mean embeddings of the languages differ.

    Even a multilingual encoder places a text nearer to texts in its own language.

    Parameters
    ----------
    embeddings, languages
        Unit-length embeddings, and the index of each one's language, or -1.

    Returns
    -------
    ndarray of shape (n_directions, n_dimensions)
        An orthonormal basis, with one row fewer than there are languages.
    """
    frequent = np.flatnonzero(np.bincount(languages + 1)[1:] >= _MIN_LANGUAGE_DOCUMENTS)
    if not 2 <= len(frequent) < embeddings.shape[1]:
        return np.empty((0, embeddings.shape[1]), np.float32)
    means = np.array([embeddings[languages == language].mean(axis=0) for language in frequent])
    basis: np.ndarray = np.linalg.qr((means[1:] - means[0]).T)[0].T
    return basis
