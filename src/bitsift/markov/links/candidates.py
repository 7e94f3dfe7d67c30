"""Every channel at every lag, arranged so that one matrix product screens them all."""

import math

import numpy as np

from bitsift.markov.links.level_shift_check import LevelShiftCheck
from bitsift.markov.links.seasonality_check import SeasonalityCheck
from bitsift.markov.regression.design import BasisMatrix

_SCREENING_BASIS_SIZE = 4
_MAX_INTERACTION_ROWS = 20_000


class CandidateSet:
    """The data that the searches of all targets have in common.

    Parameters
    ----------
    basis
        The channels' evaluated basis functions.
    alpha
        The family-wise error rate.
    target_count
        The number of searches among which `alpha` is divided.
    baseline_df_fractions
        The fraction of each channel's degrees of freedom that its baseline used.
    centring_counts
        For each channel, the number of segments that were centred separately. A trend counts as
        up to one more.
    subset_index
        For each row, the subset of the data in which a link's support is counted.
    level_shift_check, seasonality_check
        The alternative explanations that every link is tested against.
    is_controlled
        The mask of the inputs and the piecewise constant channels, for which one event suffices.

    Attributes
    ----------
    features
        Of shape (channels, features, rows), with unit variance: the first basis functions, and
        lastly the AR(1) innovations.
    observed_indicator, has_missing
        The mask of the observed values as floats, and whether any value is missing.
    spectral_inflation
        For each (target, source), the factor by which their common low-frequency power inflates
        a statistic under the null.
    max_interaction_lag, soft_signs
        The longest lag of an interaction, and each channel's soft sign at each lag up to it.
    """

    def __init__(
        self,
        basis: BasisMatrix,
        alpha: float,
        target_count: int,
        baseline_df_fractions: np.ndarray,
        centring_counts: np.ndarray,
        subset_index: np.ndarray,
        level_shift_check: LevelShiftCheck,
        seasonality_check: SeasonalityCheck,
        is_controlled: np.ndarray,
    ) -> None:
        self.basis, self.alpha, self.target_count = basis, alpha, target_count
        self.baseline_df_fractions, self.subset_index = baseline_df_fractions, subset_index
        self.level_shift_check, self.seasonality_check = level_shift_check, seasonality_check
        self.is_controlled = is_controlled
        self.features = _build_features(basis)
        self.observed_indicator = basis.is_observed.astype(np.float32)
        self.has_missing = not basis.is_observed[:, basis.max_lag :].all()

        channel_count, row_count = basis.is_observed.shape
        power = np.abs(np.fft.rfft(self.features[:, 0], 2 ** math.ceil(math.log2(row_count)))) ** 2
        power /= power.sum(axis=1, keepdims=True) + 1e-12
        overlap = power @ power.T * (power.shape[1] / row_count) * centring_counts[:, None]
        self.spectral_inflation = 1 + 2.5 * np.minimum(overlap, 0.3)

        sample_size = min(row_count - basis.max_lag, _MAX_INTERACTION_ROWS)
        lag_budget = int(math.sqrt(1.5e8 / sample_size) / channel_count)
        min_lag_count = 5 if channel_count <= 64 else 1
        self.max_interaction_lag = min(basis.max_lag, max(lag_budget, min_lag_count))
        self.soft_signs = np.array(
            [
                factors[0, basis.get_lag_slice(lag)][:sample_size]
                for factors in basis.factor_columns
                for lag in range(1, self.max_interaction_lag + 1)
            ]
        )

    def compute_lagged_products(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the dot products of `values` with lagged `columns`, of shape (columns, lags)."""
        max_lag = self.basis.max_lag
        shifted = np.zeros((max_lag, len(values) + max_lag), np.float32)
        for lag, row in enumerate(shifted, start=1):
            row[max_lag - lag : -lag] = values
        products: np.ndarray = columns @ shifted.T
        return products


def _build_features(basis: BasisMatrix) -> np.ndarray:
    channel_count, row_count = basis.is_observed.shape
    features = np.zeros((channel_count, _SCREENING_BASIS_SIZE + 1, row_count), np.float32)
    for channel, columns in enumerate(basis.main_columns):
        leading = columns[:_SCREENING_BASIS_SIZE]
        features[channel, : len(leading)] = leading
        linear, is_observed = features[channel, 0], basis.is_observed[channel]
        previous = np.roll(linear, 1)
        innovations = linear - previous * (linear @ previous) / (previous @ previous + 1e-12)
        features[channel, -1] = innovations * (is_observed & np.roll(is_observed, 1))
    counts = np.maximum(basis.is_observed.sum(axis=1), 1)[:, None]
    mean_squares = np.einsum("ckt,ckt->ck", features, features) / counts
    features /= np.sqrt(mean_squares + 1e-12)[:, :, None]
    return features
