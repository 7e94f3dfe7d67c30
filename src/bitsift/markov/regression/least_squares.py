"""Kernels for least squares on series with missing values."""

import math

import numpy as np

from bitsift.information.kernels import kernel, vector_kernel


@kernel
def compute_cholesky(gram: np.ndarray) -> np.ndarray:
    """Compute the Cholesky factor of a positive semidefinite matrix.

    Parameters
    ----------
    gram
        A Gram matrix. Only its lower triangle is read.

    Returns
    -------
    numpy.ndarray
        The lower factor, with a zero column for each regressor collinear with earlier ones.
    """
    size = len(gram)
    lower = np.zeros((size, size))
    for i in range(size):
        for j in range(i + 1):
            remainder = gram[i, j]
            for k in range(j):
                remainder -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = remainder / lower[j, j] if lower[j, j] > 0 else 0.0
            elif remainder > 1e-10 * gram[i, i] + 1e-9:
                lower[i, i] = math.sqrt(remainder)
    return lower


@kernel
def compute_whitening_matrix(gram: np.ndarray) -> np.ndarray:
    """Compute the inverse Cholesky factor, which orthonormalizes the regressors in order.

    Parameters
    ----------
    gram
        A Gram matrix. Only its lower triangle is read.

    Returns
    -------
    numpy.ndarray
        A lower triangular W, with a zero row for each collinear regressor. ``W.T @ W`` is a
        generalized inverse of `gram`, and the same holds for any leading block of both.
    """
    lower = compute_cholesky(gram)
    size = len(gram)
    inverse = np.zeros((size, size))
    for i in range(size):
        if lower[i, i] > 0:
            inverse[i, i] = 1.0
            for k in range(i):
                for j in range(k + 1):
                    inverse[i, j] -= lower[i, k] * inverse[k, j]
            for j in range(i + 1):
                inverse[i, j] /= lower[i, i]
    return inverse


@vector_kernel
def sum_autocorrelation_products(first: np.ndarray, second: np.ndarray, lag_count: int) -> float:
    """Sum the products of two series' autocorrelations over lags 1 to `lag_count`, tapered."""
    total = scale = 0.0
    for lag in range(lag_count + 1):
        first_sum = second_sum = 0.0
        first_shifted, second_shifted = first[lag:], second[lag:]
        for t in range(len(first) - lag):
            first_sum += first[t] * first_shifted[t]
            second_sum += second[t] * second_shifted[t]
        if lag == 0:
            scale = first_sum * second_sum
        else:
            total += first_sum * second_sum * (1 - (lag - 1) / lag_count)
    return total / scale if scale > 0 else 0.0


@kernel
def compute_ar_gram(series: np.ndarray) -> np.ndarray:
    """Return the lower Gram matrix of (1, lag 1, lag 2, value), after dropping NaN."""
    gram = np.zeros((4, 4))
    lag_2 = lag_1 = np.nan
    for value in series:
        if math.isnan(value):
            continue
        if not math.isnan(lag_2):
            row = (1.0, lag_1, lag_2, value)
            for i in range(4):
                for j in range(i + 1):
                    gram[i, j] += row[i] * row[j]
        lag_2, lag_1 = lag_1, value
    return gram


def compute_ar_deviance(series: np.ndarray) -> float:
    """Compute the deviance of an AR(2) model, up to a constant.

    Parameters
    ----------
    series
        A series in standard deviations, with NaN for missing values.

    Returns
    -------
    float
        n ln(residual sum of squares). Its decrease when a component is subtracted from the
        series is that component's likelihood-ratio statistic.
    """
    gram = compute_ar_gram(series)
    row_count: float = gram[0, 0]
    return row_count * math.log(compute_cholesky(gram)[3, 3] ** 2 + 1e-8 * row_count + 1e-300)
