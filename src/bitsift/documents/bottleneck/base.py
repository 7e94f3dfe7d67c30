"""Base classes of the scikit-learn estimators on count matrices."""

from typing import Any, Self, TypedDict

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import MatrixLike
from bitsift.documents.bottleneck.centroids import Centroids, CentroidsState
from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.core.count_matrix import (
    MAX_COPIES,
    DistinctRows,
    normalize_rows,
    to_count_matrix,
)
from bitsift.information import mutual_information


class FittedState(TypedDict, total=False):
    """The fitted attributes that a model file stores, each under its public name."""

    centroids_: CentroidsState
    feature_names_in_: list[str]
    information_curve_: np.ndarray
    information_kept_bits_: float
    information_total_bits_: float
    labels_: np.ndarray
    linkage_: np.ndarray
    n_features_in_: int
    phase_losses_: dict[str, float]
    word_labels_: np.ndarray


class EstimatorState(TypedDict):
    """The saved form of a `CountEstimator`. `parameters` has the public constructor arguments."""

    parameters: dict[str, object]
    fitted: FittedState


class CountEstimator(BaseEstimator):
    """Input validation and serialization for estimators on non-negative counts."""

    def _validate_counts(self, X: MatrixLike, *, reset: bool) -> sparse.csr_array:
        if not reset:
            check_is_fitted(self)
        return to_count_matrix(
            validate_data(self, X, reset=reset, accept_sparse="csr", ensure_non_negative=True)
        )

    def _deduplicate_rows(self, X: MatrixLike) -> tuple[sparse.csr_array, DistinctRows]:
        """Validate the training data, and return its distinct rows and their mapping."""
        counts = self._validate_counts(X, reset=True)
        max_copies = min(99, max(MAX_COPIES, counts.shape[0] // 10))
        distinct = DistinctRows.from_counts(counts, max_copies)
        if not len(distinct):
            raise InputError(t"Every document is empty: {Argument('X')} has no non-zero count.")
        return counts[distinct.indices], distinct

    def to_state(self) -> EstimatorState:
        """Export the fitted estimator for a model file.

        Returns
        -------
        dict
            The constructor arguments and the fitted attributes.
        """
        check_is_fitted(self)
        fitted: Any = {
            name: value
            for name, value in vars(self).items()
            if name in FittedState.__optional_keys__
        }
        if "centroids_" in fitted:
            fitted["centroids_"] = fitted["centroids_"].to_state()
        if "feature_names_in_" in fitted:
            fitted["feature_names_in_"] = list(fitted["feature_names_in_"])
        return {"parameters": self.get_params(), "fitted": fitted}  # type: ignore[no-untyped-call]

    @classmethod
    def from_state(cls, state: EstimatorState) -> Self:
        """Restore a fitted estimator.

        Parameters
        ----------
        state
            The output of `to_state`.

        Returns
        -------
        estimator
            An instance of this class.
        """
        estimator, saved = cls(**state["parameters"]), state["fitted"]
        attributes = dict(saved)
        if "centroids_" in saved:
            attributes["centroids_"] = centroids = Centroids.from_state(saved["centroids_"])
            if (n_words := centroids.masses.shape[1]) != saved["n_features_in_"]:
                raise ValueError(
                    f"the centroids have {n_words} words, but n_features_in_ is "
                    f"{saved['n_features_in_']!r}"
                )
        if "feature_names_in_" in saved:
            attributes["feature_names_in_"] = np.array(saved["feature_names_in_"], object)
        for name, value in attributes.items():
            if name in FittedState.__optional_keys__:
                setattr(estimator, name, value)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class DocumentClusterer(ClusterMixin, CountEstimator):
    """Prediction and scoring for estimators that cluster the rows."""

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Assign each document to the cluster with the smallest information loss.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.

        Returns
        -------
        ndarray
            The label of each document, or -1 if it is empty.
        """
        counts = self._validate_counts(X, reset=False)
        return self.centroids_.assign_counts(counts)[0]

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Compute the information that the predicted clusters retain about the words of `X`.

        Parameters
        ----------
        X
            A documents-by-words count matrix, dense or sparse.
        y
            Ignored.

        Returns
        -------
        float
            I(cluster; word) in bits.
        """
        rows = normalize_rows(self._validate_counts(X, reset=False))
        return mutual_information(
            sum_by_cluster(rows, self.predict(X), len(self.centroids_.masses))
        )

    @property
    def cluster_centers_(self) -> np.ndarray:
        """Each cluster's distribution over the words."""
        masses = self.centroids_.masses.astype(np.float64)
        centers: np.ndarray = masses / masses.sum(axis=1, keepdims=True)
        return centers

    def _set_fitted_attributes(
        self,
        counts: sparse.csr_array,
        distinct: DistinctRows,
        labels: np.ndarray,
        centroids: Centroids,
    ) -> Self:
        self.labels_, self.centroids_ = distinct.expand_values(labels), centroids
        rows = normalize_rows(counts, distinct.weights)
        self.information_kept_bits_ = mutual_information(
            sum_by_cluster(rows, labels, labels.max() + 1)
        )
        self.information_total_bits_ = mutual_information(rows)
        return self
