"""A scikit-learn transformer for the pattern measures."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bitsift.cvm import variables
from bitsift.cvm.counting import PAIRS, TRIPLETS, UNITS, count_spans
from bitsift.cvm.encoding.chains import EncodingOptions, StatesLike
from bitsift.cvm.encoding.dispatch import encode_sequences
from bitsift.cvm.encoding.texts import encode_texts
from bitsift.data.errors import Argument, InputError
from bitsift.data.sequences import Sequences, coerce_sequence_collection, coerce_value_series
from bitsift.data.types import ColumnLike, MatrixLike

_FEATURE_NAMES = (
    *("log_h", "log_g", "entropy_bits", "x1", "y1", "y2", "y3"),
    *("z1", "z2", "z3", "z4", "z5", "z6"),
)


class PatternFeatures(TransformerMixin, BaseEstimator):
    """Transform each text or series into its pattern measures.

    The features are ln h, ln g, the entropy, x1, y1 to y3 and z1 to z6. A pseudocount of 0.5 is
    added to every count, which keeps them finite and shrinks short sequences towards h = 1.

    Parameters
    ----------
    encode, vowels, states, word_breaks
        As for `measure_patterns`. For texts, `fit` infers the encoding and `transform` reuses it.
    ring
        Use periodic boundaries. Off by default, since the two ends of a name are not adjacent.

    Attributes
    ----------
    alphabet_
        The mapping from characters to states; None for series.

    Examples
    --------
    >>> features = PatternFeatures().fit_transform(["Honolulu", "Strengths"])
    >>> features.shape, bool(features[0, 0] < features[1, 0])
    ((2, 13), True)
    """

    def __init__(
        self,
        *,
        encode: str = "auto",
        vowels: str | None = None,
        states: StatesLike | None = None,
        word_breaks: bool = False,
        ring: bool = False,
    ) -> None:
        self.encode = encode
        self.vowels = vowels
        self.states = states
        self.word_breaks = word_breaks
        self.ring = ring

    def fit(self, X: ColumnLike | MatrixLike, y: object = None) -> Self:
        """Infer the encoding.

        Parameters
        ----------
        X
            Texts, a list of series, or a matrix with one series per row.
        y
            Ignored.

        Returns
        -------
        PatternFeatures
            The fitted transformer.
        """
        values = self._validate_input(X, reset=True).values
        encoding = self._build_encoding_options()
        self.alphabet_ = encoding.build_alphabet(values) if isinstance(values, pl.Series) else None
        return self

    def transform(self, X: ColumnLike | MatrixLike) -> np.ndarray:
        """Compute the features of each sequence.

        Parameters
        ----------
        X
            Texts if `fit` received texts, and otherwise series.

        Returns
        -------
        numpy.ndarray
            One row of 13 features per sequence.
        """
        check_is_fitted(self)
        sequences = self._validate_input(X, reset=False)
        if isinstance(sequences.values, pl.Series) != (self.alphabet_ is not None):
            expected, actual = ("texts", "series") if self.alphabet_ else ("series", "texts")
            raise InputError(t"{Argument('X')} must contain {expected}, as in fit, got {actual}.")
        if isinstance(sequences.values, pl.Series) and self.alphabet_:
            chains = encode_texts(sequences.values, self.alphabet_)
        else:
            chains = encode_sequences(sequences, self._build_encoding_options())
        starts, ends = chains.offsets[:-1], chains.offsets[1:]
        counts = 0.5 + count_spans(chains.states, starts, ends, ring=self.ring)
        triplets, pairs = counts[TRIPLETS], counts[PAIRS]
        columns = [
            variables.compute_pair_coupling(pairs),
            variables.compute_triplet_couplings(triplets)[1],
            variables.compute_kikuchi_entropy(triplets) / np.log(2),
            variables.compute_variables(counts[UNITS])[0],
            *variables.compute_variables(pairs),
            *variables.compute_variables(triplets),
        ]
        return np.column_stack(columns)

    def get_feature_names_out(self, input_features: ColumnLike | None = None) -> np.ndarray:
        """Return the names of the output features.

        Parameters
        ----------
        input_features
            Ignored.

        Returns
        -------
        numpy.ndarray
            The 13 names, in column order.
        """
        check_is_fitted(self)
        return np.array(_FEATURE_NAMES, object)

    def _build_encoding_options(self) -> EncodingOptions:
        return EncodingOptions(
            encode=self.encode, vowels=self.vowels, states=self.states, word_breaks=self.word_breaks
        )

    def _validate_input(self, X: object, *, reset: bool) -> Sequences:
        """Convert `X` to one sequence per sample."""
        if isinstance(X, str):
            raise InputError(
                t"{Argument('X')} must be a collection of sequences, got one string. Put it in a "
                t"list."
            )
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if shape[1:] == (1,) and any(isinstance(value, str) for value in np.asarray(X).flat):
            X, shape = np.asarray(X)[:, 0], shape[:1]
        if len(shape) < 2 and isinstance(X, Iterable):
            if not shape or isinstance(next(iter(X), ""), list | np.ndarray):
                return coerce_sequence_collection(X)
            if isinstance(column := coerce_value_series(X), pl.Series):
                return Sequences(column.fill_null(""))
        return Sequences(list(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
