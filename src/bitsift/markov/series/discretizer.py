"""`Discretizer`: a scikit-learn transformer between values and discrete states."""

from collections.abc import Mapping, Sequence
from typing import Self, TypedDict

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from bitsift.data.errors import InputError
from bitsift.data.table import Table, coerce_table
from bitsift.data.types import FrameLike
from bitsift.markov.series.discretization import Schemes, fit_discretization, resolve_schemes
from bitsift.markov.series.preprocessing import rename_default_columns
from bitsift.markov.series.saved_state import (
    SavedDiscretization,
    decode_discretization,
    encode_discretization,
)
from bitsift.markov.series.variable_selection import get_category_labels, to_float_array


class SavedDiscretizer(TypedDict):
    """The saved form of `Discretizer`."""

    scheme: Schemes
    states: dict[str, SavedDiscretization]


class Discretizer(TransformerMixin, BaseEstimator):
    """Encode each column, read as a series in row order, as states numbered from 0.

    Missing values and unknown categories are encoded as -1. A number outside the fitted range is
    assigned to the nearest state.

    Parameters
    ----------
    scheme
        One scheme for all columns, or a dict of schemes by column name, in which "*" sets the
        default. The number after a colon is estimated from the data if it is omitted.

        - "scalar:0.5": states are multiples of a step, the smallest relevant change.
        - "log:2": states are powers of a growth factor. Zero, or a point mass at a detection
          limit, forms a separate state.
        - "quantile:8": equal-frequency bins.
        - "category": one state per distinct value. Text always uses this scheme.
        - "dynamic:0.1": falling, steady (a change smaller than the number) or rising.
        - "auto": category for at most 8 distinct values, log for a multiplicative series,
          quantile for a long-tailed one, and otherwise scalar.

    Attributes
    ----------
    states_
        The `Discretization` of each column, by name.

    Examples
    --------
    >>> cells = {"cells": [0, 1, 2, 4.2, 7.5, 16]}
    >>> discretizer = Discretizer("log:2").fit(cells)
    >>> states = discretizer.transform(cells)
    >>> states.ravel().tolist()
    [0, 1, 2, 3, 4, 5]
    >>> discretizer.inverse_transform(states).ravel().tolist()
    [0.0, 1.0, 2.0, 4.0, 8.0, 16.0]
    """

    def __init__(self, scheme: Schemes = "auto") -> None:
        self.scheme = scheme

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def fit(self, X: Table | FrameLike, y: None = None) -> Self:
        """Fit the states of each column.

        Parameters
        ----------
        X
            A table, frame, dict of columns or array, with rows in time order.
        y
            Ignored.

        Returns
        -------
        Discretizer
            The fitted transformer.
        """
        frame = coerce_table(X).frame
        if frame.is_empty():
            raise InputError(f"X has shape {frame.shape}, so there are no values to discretize.")
        discretizations = {}
        for column, scheme in zip(frame, resolve_schemes(self.scheme, frame.columns), strict=True):
            labels = get_category_labels(column)
            values = to_float_array(column, labels)
            discretizations[column.name] = fit_discretization(column.name, values, scheme, labels)
        self.states_ = discretizations
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self.states_)

    def transform(self, X: Table | FrameLike) -> np.ndarray:
        """Encode values as states.

        Parameters
        ----------
        X
            Data with the fitted columns, which are matched by name, or by position in an array.

        Returns
        -------
        numpy.ndarray
            State indices, of shape (rows, columns).
        """
        check_is_fitted(self)
        table = coerce_table(X)
        has_names = isinstance(X, Table | Mapping | pl.LazyFrame) or hasattr(X, "columns")
        if not has_names and table.frame.width != self.n_features_in_:
            raise InputError(
                f"X has {table.frame.width} features, but Discretizer is expecting "
                f"{self.n_features_in_} features as input. Reshape your data to match."
            )
        table = rename_default_columns(table, list(self.states_))
        codes = []
        for name, discretization in self.states_.items():
            column = table.frame[table.find_column(name)]
            codes.append(discretization.encode(to_float_array(column, discretization.labels)))
        return np.column_stack(codes)

    def inverse_transform(self, X: FrameLike) -> np.ndarray:
        """Decode states to their representative values, in the original units.

        Parameters
        ----------
        X
            State indices, as `transform` returns them.

        Returns
        -------
        numpy.ndarray
            Values of shape (rows, columns). A dynamic state gives its median change. The dtype
            is object if any column is text.
        """
        check_is_fitted(self)
        codes = coerce_table(X).frame.to_numpy()
        state_counts = [len(discretization) for discretization in self.states_.values()]
        if (
            codes.shape[1] != len(state_counts)
            or codes.dtype.kind not in "iu"
            or ((codes < -1) | (codes >= state_counts)).any()
        ):
            raise InputError(
                f"X must have {len(state_counts)} columns of states, as transform returns them."
            )
        lookups = [
            np.array([*item.labels, None]) if item.labels else np.append(item.centres, np.nan)
            for item in self.states_.values()
        ]
        return np.column_stack(
            [lookup[column] for lookup, column in zip(lookups, codes.T, strict=True)]
        )

    def describe(self) -> pl.DataFrame:
        """Tabulate each column's scheme and state names.

        Returns
        -------
        polars.DataFrame
            The columns variable, scheme, size and states.
        """
        check_is_fitted(self)
        return pl.DataFrame(
            [
                {
                    "variable": name,
                    "scheme": discretization.scheme,
                    "size": discretization.size,
                    "states": discretization.get_state_names(),
                }
                for name, discretization in self.states_.items()
            ]
        )

    def get_feature_names_out(
        self, input_features: Sequence[str] | np.ndarray | None = None
    ) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features
            The input names. By default, those of the fitted columns.

        Returns
        -------
        numpy.ndarray
            The same names.
        """
        check_is_fitted(self)
        names = list(self.states_) if input_features is None else input_features
        return np.array(names, dtype=object)

    def to_state(self) -> SavedDiscretizer:
        """Return the state that `bitsift.save` writes.

        Returns
        -------
        SavedDiscretizer
            The scheme, and the fitted discretization of each variable.
        """
        check_is_fitted(self)
        states = {name: encode_discretization(item) for name, item in self.states_.items()}
        return {"scheme": self.scheme, "states": states}

    @classmethod
    def from_state(cls, state: SavedDiscretizer) -> Self:
        """Rebuild a discretizer from the output of `to_state`.

        Parameters
        ----------
        state
            The scheme, and the saved discretization of each variable.

        Returns
        -------
        Discretizer
            A fitted discretizer.
        """
        discretizer = cls(state["scheme"])
        discretizer.states_ = {
            name: decode_discretization(item) for name, item in state["states"].items()
        }
        return discretizer
