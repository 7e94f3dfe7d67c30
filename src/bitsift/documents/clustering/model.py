"""The model that `cluster` saves and `assign` loads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import polars as pl

from bitsift.data.corpus import coerce_corpus
from bitsift.data.errors import Argument, InputError
from bitsift.data.types import ColumnLike
from bitsift.documents.clustering.calibration import Calibration, CalibrationState
from bitsift.documents.encoders.embedder import Embedder, EmbedderState
from bitsift.documents.encoders.selection import load_model_encoder
from bitsift.documents.encoders.sources import EmbeddingsLike, EmbeddingSource, EncoderLike
from bitsift.documents.features.vocabulary import Vocabulary, VocabularyState
from bitsift.documents.hierarchy.classifier import ClassifierState, ThemeClassifier
from bitsift.documents.hierarchy.corpus_assignment import assign_corpus


class ClusterModelState(TypedDict):
    """The saved form of `ClusterModel`."""

    vocabulary: VocabularyState
    classifier: ClassifierState
    embedder: EmbedderState | None
    calibration: CalibrationState
    names: Sequence[str]
    text_columns: Sequence[str]


@dataclass(frozen=True, repr=False)
class ClusterModel:
    """A vocabulary, an encoder, themes and their names. It holds no document's text or embedding.

    Fitted clusters with the same name are merged, and numbered in order of first appearance.

    Attributes
    ----------
    vocabulary
        The terms, and the preprocessing that counts them.
    classifier
        The totals of each theme over words and embedding prototypes.
    embedder
        The encoder, or None if the model uses words alone.
    calibration
        The held-out statistics for confidence and typicality.
    fitted_names
        The name of each fitted cluster, before merging.
    text_columns
        The columns that the user selected as the text, to read new tables in the same way.
    """

    vocabulary: Vocabulary
    classifier: ThemeClassifier
    embedder: Embedder | None
    calibration: Calibration
    fitted_names: tuple[str, ...]
    text_columns: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """The name of each cluster, after merging."""
        first_spellings: dict[str, str] = {}
        for name in self.fitted_names:
            first_spellings.setdefault(name.casefold(), name)
        return list(first_spellings.values())

    def merge_labels(self, labels: np.ndarray) -> np.ndarray:
        """Map the labels of fitted clusters to those after merging.

        Parameters
        ----------
        labels
            Indices into `fitted_names`, or -1.

        Returns
        -------
        ndarray
            Indices into `names`, or -1.
        """
        keys = [name.casefold() for name in self.names]
        mapping = np.array([*(keys.index(name.casefold()) for name in self.fitted_names), -1])
        merged: np.ndarray = mapping[labels]
        return merged

    def renamed(self, names: Mapping[int, str] | Sequence[str]) -> ClusterModel:
        """Rename fitted clusters. Clusters with the same name are merged.

        Parameters
        ----------
        names
            The new names by fitted cluster. A blank name leaves the current one unchanged.

        Returns
        -------
        ClusterModel
            A copy with the new names.
        """
        new_names = list(self.fitted_names)
        for cluster, name in names.items() if isinstance(names, Mapping) else enumerate(names):
            check_cluster_index(cluster, len(new_names))
            new_names[cluster] = " ".join(str(name).split()) or new_names[cluster]
        return replace(self, fitted_names=tuple(new_names))

    def predict(
        self, texts: ColumnLike, *, encoder: EncoderLike = None, embeddings: EmbeddingsLike = None
    ) -> np.ndarray:
        """Assign each document to its nearest cluster.

        Parameters
        ----------
        texts
            Strings in a list, an array or a series, or a `Corpus`.
        encoder, embeddings
            See `assign_documents`.

        Returns
        -------
        ndarray
            The label of each document, or -1 if it has no usable word.
        """
        texts = coerce_corpus(texts).texts
        source = self.load_embedding_source(texts, encoder, embeddings, n_jobs=-1)
        counts = self.vocabulary.count_terms(texts)
        assignment = assign_corpus(self.classifier, *counts, self.embedder, source, None)
        return self.merge_labels(self.classifier.get_labels(assignment.leaves))

    def load_embedding_source(
        self, texts: pl.Series, encoder: EncoderLike, embeddings: EmbeddingsLike, n_jobs: int
    ) -> EmbeddingSource | None:
        """Load the model's encoder for some documents.

        Parameters
        ----------
        texts
            The documents.
        encoder, embeddings, n_jobs
            See `assign_documents`.

        Returns
        -------
        EmbeddingSource or None
            None if the model uses words alone.
        """
        if self.embedder is None:
            if embeddings is not None or encoder is not None:
                name = "encoder" if embeddings is None else "embeddings"
                raise InputError(t"The model was fitted on words alone. Omit {Argument(name)}.")
            return None
        if encoder is None and embeddings is None:
            encoder = self.embedder.function
        boilerplate = self.vocabulary.boilerplate
        return load_model_encoder(
            self.embedder.identity, encoder, embeddings, texts, boilerplate, n_jobs
        )

    def build_document_table(
        self, fitted_labels: np.ndarray, margins: np.ndarray, key_word_columns: np.ndarray
    ) -> pl.DataFrame:
        """Build the per-document table of a result.

        Parameters
        ----------
        fitted_labels
            Each document's cluster before merging.
        margins, key_word_columns
            See `Assignment`.

        Returns
        -------
        DataFrame
            The columns `cluster`, `cluster_name`, `confidence` and `key_words`.
        """
        labels = self.merge_labels(fitted_labels)
        confidence = np.where(labels < 0, np.nan, self.calibration.compute_confidence(margins))
        # The index -1 selects the appended null.
        words = self.vocabulary.words.extend_constant(None, 1)
        key_words = [words.gather(columns.astype(np.int64)) for columns in key_word_columns.T]
        return pl.select(
            cluster=pl.Series(labels),
            cluster_name=pl.Series([*self.names, None]).gather(labels),
            confidence=pl.Series(confidence.round(3), nan_to_null=True),
            key_words=pl.concat_str(key_words, separator=", ", ignore_nulls=True),
        )

    def to_state(self) -> ClusterModelState:
        """Export the model for a model file.

        Returns
        -------
        dict
            JSON values and arrays.
        """
        return {
            "vocabulary": self.vocabulary.to_state(),
            "classifier": self.classifier.to_state(),
            "embedder": None if self.embedder is None else self.embedder.to_state(),
            "calibration": self.calibration.to_state(),
            "names": self.fitted_names,
            "text_columns": self.text_columns,
        }

    @classmethod
    def from_state(cls, state: ClusterModelState) -> ClusterModel:
        """Validate and restore a model.

        Parameters
        ----------
        state
            The output of `to_state`.

        Returns
        -------
        ClusterModel
            The model.
        """
        model = cls(
            Vocabulary.from_state(state["vocabulary"]),
            ThemeClassifier.from_state(state["classifier"]),
            None if state["embedder"] is None else Embedder.from_state(state["embedder"]),
            Calibration.from_state(state["calibration"]),
            tuple(map(str, state["names"])),
            tuple(map(str, state["text_columns"])),
        )
        classifier, prototypes = model.classifier, model.classifier.space.prototypes
        dimensions = () if prototypes is None else prototypes.shape[1:]
        shape = int(classifier.leaf_labels.max()) + 1, classifier.word_count, *dimensions
        dimensions = () if model.embedder is None else model.embedder.mean.shape
        expected = len(model.fitted_names), len(model.vocabulary), *dimensions
        if shape != expected:
            raise ValueError(f"expected (names, words, dimensions) = {expected}, got {shape}")
        return model

    def __repr__(self) -> str:
        return f"<ClusterModel: {len(self.names)} clusters over {len(self.vocabulary):,} words>"


def check_cluster_index(cluster: int, k: int) -> None:
    """Raise `InputError` unless `cluster` is in ``range(k)``."""
    if cluster not in range(k):
        raise InputError(f"There is no cluster {cluster!r}. Use an index from 0 to {k - 1}.")
