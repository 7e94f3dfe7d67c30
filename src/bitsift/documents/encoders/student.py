"""A linear approximation of a transformer, distilled on one corpus.

The student maps a document's TF-IDF token vector to its embedding. It has two parts: a projection
of the transformer's own input embeddings, which generalizes to tokens that the training documents
lack, and a correction for each token that occurs in several of them. It is several hundred times
as fast as the transformer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self, TypedDict

import numpy as np
from scipy import sparse
lazy from scipy import linalg

from bitsift.resampling import limit_native_threads

#: The prior variance of the projection relative to the corrections, and the ridge penalty.
_PROJECTION_VARIANCE, _RIDGE_PENALTY = 1.5, 0.5


class StudentState(TypedDict):
    """The saved form of `LinearStudent`."""

    tokens: np.ndarray
    idf: np.ndarray
    corrections: np.ndarray
    projection: np.ndarray
    intercept: np.ndarray


@dataclass(frozen=True)
class LinearStudent:
    """A ridge regression from tokens to embeddings.

    Attributes
    ----------
    tokens
        The sorted indices of the tokens that occur in at least two training documents.
    idf
        Their inverse document frequencies, followed by the value for all other tokens.
    corrections
        A float16 row for each of `tokens`.
    projection, intercept
        The affine map of the weighted sum of the input embeddings.
    """

    tokens: np.ndarray
    idf: np.ndarray
    corrections: np.ndarray
    projection: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(
        cls, documents: Sequence[list[int]], targets: np.ndarray, token_embeddings: np.ndarray
    ) -> Self:
        """Fit the student by kernel ridge regression.

        Parameters
        ----------
        documents
            The token indices of each training document. The time is cubic in their number.
        targets
            Their embeddings by the transformer.
        token_embeddings
            The transformer's input embedding of each token.

        Returns
        -------
        LinearStudent
        """
        counts = _count_tokens(documents, len(token_embeddings))
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        tokens = np.flatnonzero(frequencies > 1)
        idf = np.log((len(documents) + 1) / np.append(frequencies[tokens], 1)).astype(np.float32)
        own, pooled = _compute_features(counts, tokens, idf, token_embeddings)
        pooled_mean, target_mean = pooled.mean(axis=0), targets.mean(axis=0)
        pooled -= pooled_mean
        scale = _PROJECTION_VARIANCE / max(float(np.square(pooled).sum(axis=1).mean()), 1e-12)
        with limit_native_threads():
            gram = (own @ own.T).toarray()
            gram += scale * pooled @ pooled.T
            gram[np.diag_indices_from(gram)] += _RIDGE_PENALTY
            factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
            dual = linalg.cho_solve(factor, targets - target_mean, check_finite=False)
            projection = scale * pooled.T @ dual
            intercept = target_mean - pooled_mean @ projection
        return cls(tokens, idf, (own.T @ dual).astype(np.float16), projection, intercept)

    def predict(self, documents: Sequence[list[int]], token_embeddings: np.ndarray) -> np.ndarray:
        """Approximate the embeddings of tokenized documents; see `fit` for the parameters."""
        counts = _count_tokens(documents, len(token_embeddings))
        own, pooled = _compute_features(counts, self.tokens, self.idf, token_embeddings)
        with limit_native_threads():
            embeddings: np.ndarray = pooled @ self.projection + self.intercept
        embeddings += own @ self.corrections.astype(np.float32)
        return embeddings

    def to_state(self) -> StudentState:
        """Return the state that a model file stores."""
        return {
            "tokens": self.tokens,
            "idf": self.idf,
            "corrections": self.corrections,
            "projection": self.projection,
            "intercept": self.intercept,
        }

    @classmethod
    def from_state(cls, state: StudentState, dimension: int) -> Self:
        """Validate and restore the output of `to_state`, for embeddings of `dimension`."""
        tokens = state["tokens"].astype(np.int64).ravel()
        arrays = state["idf"], state["corrections"], state["projection"], state["intercept"]
        shapes = [array.shape for array in arrays]
        expected = [(len(tokens) + 1,), (len(tokens), dimension), (dimension,) * 2, (dimension,)]
        if shapes != expected or not all(np.isfinite(array).all() for array in arrays):
            raise ValueError(f"expected finite student arrays of shapes {expected}, got {shapes}")
        if (np.diff(tokens, prepend=-1) <= 0).any():
            raise ValueError("expected the student's token indices to be ascending from 0")
        return cls(tokens, *arrays)


def _count_tokens(documents: Sequence[list[int]], vocabulary_size: int) -> sparse.csr_array:
    indptr = np.cumsum([0, *map(len, documents)])
    indices = np.fromiter(chain.from_iterable(documents), np.int32, indptr[-1])
    arrays = np.ones(len(indices), np.float32), indices, indptr
    counts: sparse.csr_array = sparse.csr_array(arrays, shape=(len(documents), vocabulary_size))
    counts.sum_duplicates()
    return counts


def _compute_features(
    counts: sparse.csr_array, tokens: np.ndarray, idf: np.ndarray, token_embeddings: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the unit TF-IDF rows restricted to `tokens`, and their sums of input embeddings."""
    token_idf = np.full(counts.shape[1], idf[-1], np.float32)
    token_idf[tokens] = idf[:-1]
    weights = counts.copy()
    weights.data = np.sqrt(counts.data) * token_idf[counts.indices]
    norms = np.sqrt(weights.multiply(weights).sum(axis=1)).clip(1e-12)
    weights.data /= np.repeat(norms, np.diff(weights.indptr))
    used = np.flatnonzero(np.bincount(counts.indices))
    return weights[:, tokens], weights[:, used] @ token_embeddings[used].astype(np.float32)
