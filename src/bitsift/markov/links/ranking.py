"""A ranking of every pair of variables, for screening beyond the significant links.

Each source is scored given only the target's autoregression: with many noisy variables,
conditioning on all of them adds more variance than it removes bias. Scores are relative to the
target's mean source, since measurement noise in a target makes every source appear predictive.
"""

import numpy as np
import polars as pl

from bitsift.markov.links.structure import Structure
from bitsift.markov.series.panel import INPUT, MEASURED, TREATMENT

_MAX_ORDER = 3
_MAX_ROWS = 30_000
_MIN_REPLICATES_FOR_TIME_COURSE = 5


def score_pairs(structure: Structure, links: pl.DataFrame) -> np.ndarray:
    """Score every ordered pair of variables.

    Parameters
    ----------
    structure
        The output of `learn_structure`.
    links
        The table of significant links.

    Returns
    -------
    numpy.ndarray
        Of shape (sources, targets): 1 plus its bits for a linked pair, and below 1 otherwise.
    """
    panel, variable_index = structure.panel, structure.channels.variable_index
    orders = range(1, min(_MAX_ORDER, structure.max_lag) + 1)
    total = np.zeros((len(variable_index), len(variable_index)))
    is_cross_pair = variable_index[:, None] != variable_index
    variants = _build_series_variants(structure)
    for series in variants:
        for order in orders:
            r_squared = _compute_partial_r_squared(series[:, :_MAX_ROWS], order) * is_cross_pair
            total += r_squared / (r_squared.mean(axis=0) + 1 / min(panel.row_count, _MAX_ROWS))
    first_channels = np.searchsorted(variable_index, np.arange(len(panel.names)))
    scores = np.maximum.reduceat(np.maximum.reduceat(total, first_channels), first_channels, axis=1)
    scores /= scores + len(variants) * len(orders)
    for test in structure.treatment_tests:
        scores[test.treatment, variable_index[test.channel]] = 1 - test.p_adjusted
    scores[:, panel.get_variables(INPUT) + panel.get_variables(TREATMENT)] = 0
    link_bits = np.zeros(scores.shape)
    for source, target, bits in zip(links["source"], links["target"], links["bits"], strict=True):
        link_bits[panel.names.index(source), panel.names.index(target)] += bits
    return np.where(link_bits > 0, 1 + link_bits, scores * (np.array(panel.roles) == MEASURED))


def _build_series_variants(structure: Structure) -> list[np.ndarray]:
    """Return the preprocessed versions of the series whose scores are averaged.

    The differences between replicates that converge from different initial states are informative.
    With enough replicates, only the seasons are removed, with and without the mean time course.
    """
    panel, baseline = structure.panel, structure.baseline
    if len(panel.replicates) < _MIN_REPLICATES_FOR_TIME_COURSE:
        return [structure.anomalies]
    series = structure.channels.expand_levels(structure.levels) - baseline.mean[:, None]
    series = series / baseline.standard_deviation[:, None]
    series = series - baseline.predict_seasonal(panel.time_index)
    steps = np.unique(panel.time_index, return_inverse=True)[1]
    sums = np.array([np.bincount(steps, row) for row in np.nan_to_num(series)])
    counts = np.array([np.bincount(steps, row) for row in ~np.isnan(series)])
    return [series, series - (sums / np.where(counts > 2, counts, np.nan))[:, steps]]


def _compute_partial_r_squared(series: np.ndarray, order: int) -> np.ndarray:
    """Return the partial R-squared of each source's lags 1 to `order` given each target's own."""
    series_count, row_count = series.shape
    sample_size = row_count - order
    windows = [series[:, order - lag : row_count - lag] for lag in (*range(1, order + 1), 0)]
    lags = np.stack(windows, axis=1)
    is_complete = ~np.isnan(lags).any(axis=1)
    lags[np.isnan(lags)] = 0
    intercepts = np.ones((series_count, 1, sample_size))
    designs = np.concatenate([intercepts, lags], axis=1) * is_complete[:, None]
    gram = designs @ designs.transpose(0, 2, 1) + 1e-9 * row_count * np.eye(order + 2)
    # Each target's orthonormalized intercept and lags, and lastly its residuals.
    orthonormal = np.linalg.inv(np.linalg.cholesky(gram)) @ designs
    sources = lags[:, :order]
    products = sources.reshape(-1, sample_size) @ orthonormal.reshape(-1, sample_size).T
    products = products.reshape(series_count, order, series_count, order + 2).transpose(0, 2, 1, 3)
    outer_products = (sources[:, :, None] * sources[:, None]).reshape(-1, sample_size)
    source_gram = outer_products @ is_complete.T.astype(float)
    source_gram = source_gram.reshape(series_count, order, order, series_count).transpose(
        0, 3, 1, 2
    )
    overlap, covariances = products[..., :-1], products[..., -1:]
    source_gram = source_gram - overlap @ overlap.swapaxes(2, 3) + 1e-7 * row_count * np.eye(order)
    r_squared: np.ndarray = np.sum(covariances * np.linalg.solve(source_gram, covariances), (2, 3))
    return r_squared
