"""The output of term selection."""

from dataclasses import dataclass, field

import numpy as np

from bitsift.markov.regression.robust_fit import TermTest


@dataclass(frozen=True)
class SelectedTerm:
    """A term that predicts a target.

    Attributes
    ----------
    test
        Its test given the target's other terms.
    log_p_adjusted
        The natural log of its p-value, corrected for all candidates.
    support
        Of shape (2, subsets): the row count in each subset of the data, and the effect there as a
        multiple of the overall effect.
    coefficients
        The coefficients of its basis functions.
    is_in_fit
        False for a term so sparsely observed that the other terms are not conditioned on it.
    """

    test: TermTest
    log_p_adjusted: float
    support: np.ndarray
    coefficients: np.ndarray = field(default_factory=lambda: np.empty(0))
    is_in_fit: bool = True


@dataclass(frozen=True)
class TargetSelection:
    """The regression that was selected for one channel.

    Attributes
    ----------
    target
        The index of the channel.
    terms, intercept
        The selected terms, including the autoregressive ones, and the intercept.
    sampling_interval
        The typical number of steps between the channel's observations.
    """

    target: int
    terms: list[SelectedTerm]
    intercept: float
    sampling_interval: int
