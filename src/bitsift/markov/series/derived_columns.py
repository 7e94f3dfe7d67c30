"""Detection of columns that are functions of other columns in the same row."""

import re

import numpy as np

from bitsift.markov.series.panel import MEASURED, Panel

_MAX_SAMPLE_ROWS = 2000
_MAX_OPERANDS = 8
_DERIVED_NAME = re.compile(r"ratio|total|sum\b|mean|index|percent|share|fraction|diff|depth", re.I)


def find_derived_columns(panel: Panel) -> dict[int, list[int]]:
    """Find the columns that are a sum, product, ratio or unit conversion of other columns.

    An exact relation does not identify its dependent column. A name such as "total" decides,
    and otherwise the rightmost column is taken.

    Parameters
    ----------
    panel
        The data. Only measured numeric variables are examined.

    Returns
    -------
    dict
        The index of each derived variable, mapped to the indices of its operands.
    """
    numeric = [index for index in panel.get_variables(MEASURED) if not panel.labels[index]]
    rows = np.flatnonzero(np.diff(panel.replicate_index) == 0)
    rows = rows[:: len(rows) // _MAX_SAMPLE_ROWS + 1]
    if len(numeric) < 2 or len(rows) < 20:
        return {}
    pairs = np.array([panel.values[:, rows][numeric], panel.values[:, rows + 1][numeric]])
    order = sorted(
        range(len(numeric)), key=lambda i: (bool(_DERIVED_NAME.search(panel.names[numeric[i]])), i)
    )
    derived: dict[int, list[int]] = {}
    # Products and ratios are linear relations between logarithms.
    for previous, current in (pairs, np.log(np.where(pairs > 0, pairs, np.nan))):
        differences = np.nan_to_num(current - previous)
        differences /= np.linalg.norm(differences, axis=1, keepdims=True) + 1e-300
        correlation = differences @ differences.T
        r_squared = 1 - 1 / np.diag(np.linalg.inv(correlation + 1e-6 * np.eye(len(numeric))))
        for column in reversed(order):
            is_used = any(numeric[column] in (key, *values) for key, values in derived.items())
            if r_squared[column] > 0.6 and not is_used:
                candidates = [i for i in order if i != column and numeric[i] not in derived]
                if operands := _find_operands(column, candidates, correlation, previous, current):
                    derived[numeric[column]] = sorted(numeric[i] for i in operands)
    return derived


def _find_operands(
    column: int,
    candidates: list[int],
    correlation: np.ndarray,
    previous: np.ndarray,
    current: np.ndarray,
) -> list[int]:
    """Run forward selection on the first differences until the relation is exact."""
    operands: list[int] = []
    partial = correlation.copy()
    for _ in range(min(_MAX_OPERANDS, len(candidates))):
        gains = partial[column, candidates] ** 2 / np.maximum(partial[candidates, candidates], 1e-6)
        if gains.max() < 0.08 * partial[column, column] or not gains.any():
            break
        best = candidates[int(gains.argmax())]
        operands.append(best)
        partial -= np.outer(partial[best], partial[best]) / max(partial[best, best], 1e-6)
        if partial[column, column] < 0.5 and _is_exact(column, operands, previous, current):
            for operand in operands[:-1]:
                subset = [other for other in operands if other != operand]
                if _is_exact(column, subset, previous, current):
                    operands = subset
            return operands
    return []


def _is_exact(column: int, operands: list[int], previous: np.ndarray, current: np.ndarray) -> bool:
    """Test a linear relation up to rounding error.

    The first differences must agree too, because any two trends are correlated in level.
    """
    rows = ~np.isnan((previous + current)[[column, *operands]]).any(axis=0)
    if rows.sum() < 15 + 5 * len(operands):
        return False
    values = np.hstack([previous[:, rows], current[:, rows]])[[column, *operands]]
    values = (values - values.mean(axis=1)[:, None]) / (values.std(axis=1)[:, None] + 1e-300)
    residuals = values[0] - np.linalg.lstsq(values[1:].T, values[0])[0] @ values[1:]
    changes, residual_changes = (np.subtract(*np.split(row, 2)) for row in (values[0], residuals))
    if not _compute_trimmed_magnitude(residuals) < 0.03 * _compute_trimmed_magnitude(values[0]):
        return False
    return _compute_trimmed_magnitude(residual_changes) < 0.08 * _compute_trimmed_magnitude(changes)


def _compute_trimmed_magnitude(values: np.ndarray) -> float:
    """Return the mean absolute value without the largest 5%, which may be data entry errors."""
    return float(np.sort(np.abs(values))[: len(values) * 19 // 20].mean())
