"""Outlying residuals, and their decaying effect on a series."""

import math

import numpy as np

from bitsift.information.kernels import kernel

#: Outliers that account for less than this fraction of a series' variance are ignored.
_MIN_VARIANCE_FRACTION = 0.1


def compute_outlier_threshold(residuals: np.ndarray) -> float:
    """Return three robust standard deviations, or more if that would clip over 3% of the rows."""
    magnitudes = np.sort(np.abs(residuals[:: len(residuals) // 1024 + 1]))
    if not (count := len(magnitudes)):
        return math.inf
    threshold = max(4.45 * magnitudes[count // 2], magnitudes[int(0.97 * count)])
    # If nearly all residuals are close to zero, the rare large ones are signal, not outliers.
    return max(float(threshold), math.sqrt(magnitudes @ magnitudes / count) / 2) or math.inf


def is_mostly_constant(series: np.ndarray) -> bool:
    """Test whether a series records rare events, which must not be treated as outliers.

    Parameters
    ----------
    series
        Values, with NaN for missing ones.

    Returns
    -------
    bool
        Whether over 90% of the observed values are equal.
    """
    observed = series[~np.isnan(series)]
    return len(observed) > 0 and bool(np.mean(observed == np.median(observed)) > 0.9)


def extract_outlier_component(series: np.ndarray) -> np.ndarray:
    """Estimate the component of a series that is due to innovation outliers, such as storms.

    Parameters
    ----------
    series
        A centred series, with NaN for missing values.

    Returns
    -------
    numpy.ndarray
        The outlying part of each AR(1) innovation, passed through the same AR(1) filter and
        centred. It is all zero if it accounts for under 10% of the variance.
    """
    rows = np.flatnonzero(~np.isnan(series[1:] + series[:-1]))
    component = np.zeros(len(series))
    if len(rows) < 20:
        return component
    previous, current = series[rows], series[rows + 1]
    ar_coefficient = float(np.clip(current @ previous / (previous @ previous + 1e-12), 0, 0.98))
    innovations = current - ar_coefficient * previous
    innovations -= np.median(innovations)
    threshold = compute_outlier_threshold(innovations)
    component[rows + 1] = innovations - innovations.clip(-threshold, threshold)
    apply_ar1_filter(component, ar_coefficient)
    component -= component[rows].mean()
    component *= component[rows] @ component[rows] > _MIN_VARIANCE_FRACTION * (previous @ previous)
    return component


@kernel
def apply_ar1_filter(innovations: np.ndarray, ar_coefficient: float) -> None:
    """Replace `innovations` with the AR(1) series that they generate."""
    for t in range(1, len(innovations)):
        innovations[t] += ar_coefficient * innovations[t - 1]
