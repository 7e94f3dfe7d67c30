"""Regression terms, and the columns that they contribute to a design matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitsift.markov.regression.basis_functions import BasisFunctions, evaluate_piecewise_linear


class Term(NamedTuple):
    """A lagged channel, or the interaction of two.

    Attributes
    ----------
    channel, lag
        The channel's index, and its lag in steps.
    partner, partner_lag
        The second channel and lag of an interaction. `partner` is -1 for a main effect.
    """

    channel: int
    lag: int
    partner: int = -1
    partner_lag: int = 0

    @property
    def is_interaction(self) -> bool:
        """Whether the term is a product of two channels."""
        return self.partner >= 0

    @property
    def members(self) -> tuple[tuple[int, int], ...]:
        """The one or two (channel, lag) pairs."""
        first = (self.channel, self.lag)
        return (first, (self.partner, self.partner_lag)) if self.is_interaction else (first,)


class BasisMatrix:
    """Each channel's basis functions, evaluated at every row.

    Parameters
    ----------
    anomalies
        An array of shape (channels, rows), whose first `max_lag` rows are NaN.
    bases
        The basis functions of each channel.
    max_lag
        The longest lag of any term.
    rare_event_channels
        The channels that are mostly constant. Their residuals are not clipped: that would leave
        only the negative of their baseline, which any seasonal series predicts.

    Attributes
    ----------
    is_observed
        The mask of the non-missing anomalies.
    main_columns, factor_columns
        Each channel's main functions and interaction factors, of shape (functions, rows).
    """

    def __init__(
        self,
        anomalies: np.ndarray,
        bases: Sequence[BasisFunctions],
        max_lag: int,
        rare_event_channels: Sequence[int] = (),
    ) -> None:
        self.anomalies, self.max_lag = anomalies, max_lag
        self.rare_event_channels = rare_event_channels
        self.is_observed: np.ndarray = ~np.isnan(anomalies)
        pairs = list(zip(anomalies, bases, strict=True))
        self.main_columns = [
            evaluate_piecewise_linear(anomaly, basis.knots, basis.main_functions)
            for anomaly, basis in pairs
        ]
        self.factor_columns = [
            evaluate_piecewise_linear(anomaly, basis.knots, basis.interaction_factors)
            for anomaly, basis in pairs
        ]

    def get_lag_slice(self, lag: int) -> slice:
        """Return the slice of the rows `lag` steps before each row from `max_lag` on."""
        return slice(self.max_lag - lag, self.is_observed.shape[1] - lag)

    def get_row_mask(self, term: Term) -> np.ndarray:
        """Return the mask of the rows, from `max_lag` on, in which `term` is observed."""
        mask = self.is_observed[term.channel, self.get_lag_slice(term.lag)]
        if term.is_interaction:
            mask = mask & self.is_observed[term.partner, self.get_lag_slice(term.partner_lag)]
        return mask

    def get_columns(self, term: Term, basis_size: int) -> np.ndarray:
        """Return the first `basis_size` design columns of `term`, of shape (columns, rows)."""
        rows = self.get_lag_slice(term.lag)
        if not term.is_interaction:
            return self.main_columns[term.channel][:basis_size, rows]
        partner_rows = self.get_lag_slice(term.partner_lag)
        first = self.factor_columns[term.channel][:basis_size, rows]
        product: np.ndarray = first * self.factor_columns[term.partner][:basis_size, partner_rows]
        return product
