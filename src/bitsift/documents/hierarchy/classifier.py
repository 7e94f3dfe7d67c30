"""Assignment of documents to the leaves of a theme tree, from their counts and embeddings."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypedDict

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.centroids import Centroids, CentroidsState, FeatureTransform
from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.core.count_matrix import build_indicator_matrix, sum_counts, to_count_matrix
from bitsift.documents.graph.prototypes import compute_prototype_features
from bitsift.documents.hierarchy.repeated_texts import match_repeated_texts
from bitsift.documents.hierarchy.tree import ThemeTree
from bitsift.documents.hierarchy.views import join_views

_UNKNOWN_WORD_PENALTY = 0.7
#: The coefficient, in the inlier score, of the cosine similarity to the nearest prototype.
_SIMILARITY_SCALE = 20.0
#: The margin and the inlier score that are assigned to a copy of a repeated text.
_CERTAIN = 100.0


class ClassifierState(TypedDict):
    """The saved form of `ThemeClassifier`.

    Attributes
    ----------
    centroids
        The word columns of `ThemeClassifier.masses`, and the feature transform.
    ancestors, root_level, entropy_weight
        See `ThemeTree`.
    level, leaf_labels
        See `ThemeClassifier`.
    prototypes, embedding_weight
        See `FeatureSpace`.
    prototype_masses
        The prototype columns of `ThemeClassifier.masses`, or None without prototypes.
    """

    centroids: CentroidsState
    ancestors: np.ndarray
    root_level: int
    entropy_weight: float
    level: int
    leaf_labels: np.ndarray
    prototypes: np.ndarray | None
    prototype_masses: np.ndarray | None
    embedding_weight: float


class Assignment(NamedTuple):
    """The assignment of documents.

    Attributes
    ----------
    leaves
        Each document's leaf, or -1 if it has no content tokens or no features.
    margins
        Its margin at the selected level, in bits; see `ThemeTree.assign_rows`.
    inlier_scores
        A combination of its word evidence, margin, prototype similarity and fraction of unknown
        tokens. A low score indicates an outlier.
    key_word_columns
        See `Centroids.compute_evidence`.
    """

    leaves: np.ndarray
    margins: np.ndarray
    inlier_scores: np.ndarray
    key_word_columns: np.ndarray


@dataclass(frozen=True)
class FeatureSpace:
    """The map from documents to rows of masses over words and prototypes.

    Attributes
    ----------
    transform
        The weights or clusters of the words.
    prototypes
        Unit vectors in embedding space, or None for words alone.
    embedding_weight
        The fraction of a row's mass that is allocated to its nearest prototypes.
    """

    transform: FeatureTransform
    prototypes: np.ndarray | None = None
    embedding_weight: float = 0.0

    def build_rows(
        self,
        counts: sparse.csr_array,
        embeddings: np.ndarray | None,
        row_weights: np.ndarray | float = 1.0,
        n_jobs: int | None = None,
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the rows, and each document's cosine to its nearest prototype (0 without any)."""
        if self.prototypes is None or embeddings is None:
            rows = self.transform.compute_word_masses(counts, row_weights)
            return rows, np.zeros(counts.shape[0], np.float32)
        features, similarities = compute_prototype_features(embeddings, self.prototypes, n_jobs)
        word_weights = self.transform.word_weights
        rows = join_views(counts, word_weights, features, self.embedding_weight, row_weights)
        return rows, similarities


@dataclass(frozen=True)
class ThemeClassifier:
    """The fitted themes.

    Attributes
    ----------
    space
        The feature space.
    masses
        The sums of the training rows in each leaf of `tree`, followed by one row for each repeated
        text.
    tree
        The nesting of the leaves.
    level
        The level of the tree that determines the labels.
    leaf_labels
        The label of each row of `masses`.
    """

    space: FeatureSpace
    masses: np.ndarray
    tree: ThemeTree
    level: int
    leaf_labels: np.ndarray

    @classmethod
    def from_rows(
        cls,
        space: FeatureSpace,
        rows: sparse.csr_array,
        leaves: np.ndarray,
        tree: ThemeTree,
        level: int,
    ) -> Self:
        """Sum training `rows` by their `leaves`, without any repeated text."""
        masses = sum_by_cluster(rows, leaves, tree.ancestors.shape[1]).astype(np.float32)
        return cls(space, masses, tree, level, tree.ancestors[level])

    @property
    def word_count(self) -> int:
        """The number of word columns, which precede the prototype columns."""
        prototypes = self.space.prototypes
        return int(self.masses.shape[1] - (0 if prototypes is None else len(prototypes)))

    def sum_masses(self, leaf_labels: np.ndarray) -> Centroids:
        """Sum the rows of `masses` grouped by `leaf_labels`."""
        indicator = build_indicator_matrix(leaf_labels, leaf_labels.max() + 1)
        return Centroids(indicator.T @ self.masses, self.space.transform)

    @cached_property
    def word_centroids(self) -> Centroids:
        """The word masses of each label. A theme without words gets a negligible uniform mass."""
        masses = self.sum_masses(self.leaf_labels).masses[:, : self.word_count]
        return Centroids(masses + 1e-12 * ~masses.any(axis=1, keepdims=True), self.space.transform)

    def get_labels(self, leaves: np.ndarray) -> np.ndarray:
        """Return the label of each of `leaves`, keeping -1."""
        labels: np.ndarray = np.append(self.leaf_labels, -1).astype(np.int32)[leaves]
        return labels

    def assign(
        self, counts: sparse.csr_array, unknown_counts: np.ndarray, embeddings: np.ndarray | None
    ) -> Assignment:
        """Assign documents to leaves.

        Parameters
        ----------
        counts, unknown_counts
            The term counts, and each document's number of content tokens outside the vocabulary.
        embeddings
            The centred unit-length embeddings, if the space has prototypes.

        Returns
        -------
        Assignment
        """
        transform, leaf_count = self.space.transform, self.tree.ancestors.shape[1]
        rows, similarities = self.space.build_rows(counts, embeddings)
        leaves, level_margins = self.tree.assign_rows(
            transform.sum_word_clusters(rows), transform.sum_word_clusters(self.masses[:leaf_count])
        )
        token_counts = sum_counts(counts, axis=1) + unknown_counts
        leaves[token_counts == 0] = -1
        references = to_count_matrix(self.masses[leaf_count:, : self.word_count])
        matches = match_repeated_texts(counts, unknown_counts, references)
        leaves = np.where(matches >= 0, leaf_count + matches, leaves).astype(np.int32)
        word_rows = rows if embeddings is None else transform.compute_word_masses(counts)
        evidence, key_words = self.word_centroids.compute_evidence(
            word_rows, self.get_labels(leaves)
        )
        margins = np.where(leaves >= 0, level_margins[self.level], 0)
        unknown = unknown_counts / token_counts.clip(1)
        scores = (1 - unknown) * (evidence + margins) - _UNKNOWN_WORD_PENALTY * unknown
        scores += _SIMILARITY_SCALE * similarities
        margins, scores = (np.where(matches >= 0, _CERTAIN, values) for values in (margins, scores))
        return Assignment(leaves, margins.astype(np.float32), scores, key_words)

    def to_state(self) -> ClassifierState:
        """Return the state that a model file stores."""
        word_masses, prototype_masses = np.split(self.masses, [self.word_count], axis=1)
        return {
            "centroids": Centroids(word_masses, self.space.transform).to_state(),
            "ancestors": self.tree.ancestors,
            "root_level": self.tree.root_level,
            "entropy_weight": self.tree.entropy_weight,
            "level": self.level,
            "leaf_labels": self.leaf_labels,
            "prototypes": self.space.prototypes,
            "prototype_masses": None if self.space.prototypes is None else prototype_masses,
            "embedding_weight": self.space.embedding_weight,
        }

    @classmethod
    def from_state(cls, state: ClassifierState) -> Self:
        """Validate and restore the output of `to_state`."""
        prototypes, prototype_masses = state["prototypes"], state["prototype_masses"]
        centroids = Centroids.from_state(state["centroids"], allow_empty=prototypes is not None)
        masses, weight = centroids.masses, float(state["embedding_weight"])
        if prototypes is not None:
            _check_prototypes(prototypes, np.asarray(prototype_masses), len(masses), weight)
            masses = np.hstack([masses, np.asarray(prototype_masses)], dtype=np.float32)
        tree = ThemeTree.from_arrays(
            state["ancestors"], state["root_level"], state["entropy_weight"]
        )
        labels, level = state["leaf_labels"].astype(np.int32), int(state["level"])
        if (
            labels.shape != (len(masses),)
            or not np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
            or tree.ancestors.shape[1] > len(masses)
            or level not in range(len(tree.ancestors))
        ):
            raise ValueError(f"expected a level of the tree, and labels for {len(masses)} leaves")
        return cls(
            FeatureSpace(centroids.transform, prototypes, weight), masses, tree, level, labels
        )


def _check_prototypes(
    prototypes: np.ndarray, masses: np.ndarray, leaf_count: int, weight: float
) -> None:
    is_valid = (
        prototypes.ndim == 2
        and prototypes.size > 0
        and masses.shape == (leaf_count, len(prototypes))
        and np.isfinite(prototypes).all()
        and np.all(np.isfinite(masses) & (masses >= 0))
        and 0 < weight < 1
    )
    if not is_valid:
        raise ValueError("expected finite prototypes, their masses in each leaf, and a weight")
