"""Permutation p-values, and corrections for multiple testing."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bitsift.data.errors import check_choice

#: Counts floating-point ties with the observed statistic as exceedances.
_TIE_TOLERANCE = 1e-12


def compute_permutation_p_value(observed: ArrayLike, null: ArrayLike) -> np.ndarray:
    """Compute upper-tail permutation p-values, with the add-one correction.

    Parameters
    ----------
    observed
        The observed statistic, or an array of statistics.
    null
        The null statistics, with one resample per entry of the first axis. Each resample is
        broadcast against `observed`.

    Returns
    -------
    numpy.ndarray
        The p-values, in the shape of `observed`.

    Examples
    --------
    >>> float(compute_permutation_p_value(0.9, [0.1, 0.2, 0.3]))
    0.25
    """
    null = np.asarray(null)
    exceedance_counts = np.sum(null >= np.asarray(observed) - _TIE_TOLERANCE, axis=0)
    p_values: np.ndarray = (exceedance_counts + 1) / (len(null) + 1)
    return p_values


def adjust_p_values(p_values: ArrayLike, *, method: Literal["holm", "fdr"] = "holm") -> np.ndarray:
    """Adjust p-values for multiple testing.

    Parameters
    ----------
    p_values
        One raw p-value per test.
    method
        "holm" controls the family-wise error rate (Holm 1979). "fdr" controls the false discovery
        rate (Benjamini and Hochberg 1995).

    Returns
    -------
    numpy.ndarray
        The adjusted p-values, in the order of `p_values`.

    Examples
    --------
    >>> adjust_p_values([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    check_choice("method", method, ("holm", "fdr"))
    raw = np.asarray(p_values, dtype=np.float64)
    order, ranks = np.argsort(raw, kind="stable"), np.arange(1, len(raw) + 1)
    adjusted = np.empty_like(raw)
    if method == "holm":
        adjusted[order] = np.maximum.accumulate(raw[order] * ranks[::-1])
    else:  # scipy.stats implements this, but its import would double the time of a small job.
        adjusted[order] = np.minimum.accumulate((raw[order] * len(raw) / ranks)[::-1])[::-1]
    return np.minimum(adjusted, 1.0)
