"""Vectorized forecast scores."""

import numpy as np
from scipy.special import ndtr

#: A variable with fewer observed values is not scored.
MIN_SCORED_VALUES = 5


def compute_sample_crps(draws: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Estimate the continuous ranked probability score, without bias from the number of draws.

    Parameters
    ----------
    draws
        Independent samples of each forecast, along the last axis.
    actual
        The observed values.

    Returns
    -------
    numpy.ndarray
        The score of each forecast. Lower is better.

    Examples
    --------
    >>> compute_sample_crps(np.array([[0.0, 1.0, 2.0]]), np.array([4.0])).round(3).tolist()
    [2.333]
    """
    n = draws.shape[-1]
    half_mean_difference = np.sort(draws) @ (2 * np.arange(n) - n + 1) / (n * (n - 1))
    crps: np.ndarray = np.abs(draws - actual[..., None]).mean(axis=-1) - half_mean_difference
    return crps


def compute_normal_crps(
    mean: np.ndarray, standard_deviation: float | np.ndarray, actual: np.ndarray
) -> np.ndarray:
    """Compute the continuous ranked probability score of normal forecasts.

    Parameters
    ----------
    mean, standard_deviation
        The parameters of each forecast.
    actual
        The observed values.

    Returns
    -------
    numpy.ndarray
        The score of each forecast. Lower is better.
    """
    z = (actual - mean) / standard_deviation
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    standardized = z * (2 * ndtr(z) - 1) + 2 * density - 1 / np.sqrt(np.pi)
    crps: np.ndarray = standard_deviation * standardized
    return crps


def compute_nan_mean(values: np.ndarray) -> np.ndarray:
    """Compute `numpy.nanmean` along the first axis, without a warning for an all-NaN slice."""
    counts = np.sum(~np.isnan(values), axis=0)
    means: np.ndarray = np.nansum(values, axis=0) / np.where(counts, counts, np.nan)
    return means


def compute_correlation(forecast: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Correlate along the first axis where `actual` is observed; NaN if either is constant.

    Examples
    --------
    >>> float(compute_correlation(np.array([1.0, 2, 9, 3]), np.array([6, 4, np.nan, 2])))
    -1.0
    """
    pair = np.stack([np.where(np.isnan(actual), np.nan, forecast), actual], axis=1)
    has_variance = np.all(np.fmax.reduce(pair) - np.fmin.reduce(pair) >= 1e-12, axis=0)
    pair = np.nan_to_num(pair - compute_nan_mean(pair))
    scale = np.where(has_variance, np.sqrt(np.sum(pair**2, axis=0).prod(axis=0)), np.nan)
    correlation: np.ndarray = np.sum(pair[:, 0] * pair[:, 1], axis=0) / scale
    return correlation
