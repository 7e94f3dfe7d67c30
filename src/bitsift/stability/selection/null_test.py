"""A Monte Carlo test of a clustering against uniformly distributed data."""

import numpy as np

from bitsift.resampling import compute_permutation_p_value, parallel_map, spawn_seeds
from bitsift.stability.clusterers.kmeans import fit_kmeans
from bitsift.stability.geometry.moments import (
    compute_bits_saved,
    compute_moments,
    relabel_consecutively,
)
from bitsift.stability.geometry.projection import Geometry
from bitsift.stability.geometry.separation import Separation, SeparationSettings, measure_separation

NULL_SAMPLE_COUNT = 99
_SAMPLES_PER_TASK = 9


def compute_null_p_value(
    geometry: Geometry,
    k: int,
    separation: Separation,
    settings: SeparationSettings,
    *,
    seed: int,
    n_jobs: int | None,
) -> float:
    """Test a clustering against k-means clusterings of uniform samples from its bounding box.

    The statistic is the bits saved times the mean valley z-score. The uniform distribution is the
    least favourable unimodal null: partitioning it costs the fewest bits.

    Parameters
    ----------
    geometry
        The clustered rows.
    k
        The number of clusters.
    separation
        The observed statistics.
    settings
        The thresholds with which `separation` was measured.
    seed
        The seed of the null samples.
    n_jobs
        The number of threads.

    Returns
    -------
    float
        The p-value, whose minimum is 1 / (`NULL_SAMPLE_COUNT` + 1).
    """
    n, d = geometry.points.shape
    sample_size = min(n, max(1000, 30 * k))
    # A smaller null sample has a higher parameter cost per row, which would favour the data.
    bits_correction = (k - 1) * (d + 2) / 2 * (np.log2(sample_size) / sample_size - np.log2(n) / n)
    shared = (np.ptp(geometry.dithered_points, axis=0), sample_size, k, bits_correction, settings)
    seeds = spawn_seeds(seed, NULL_SAMPLE_COUNT // _SAMPLES_PER_TASK)
    batches = parallel_map(_simulate_null, seeds, shared=shared, n_jobs=n_jobs, label="Testing")
    observed = _compute_statistic(separation, 0)
    return float(compute_permutation_p_value(observed, np.concatenate(batches)))


def _compute_statistic(separation: Separation, bits_correction: float) -> float:
    bits = max(0, separation.bits + bits_correction)
    return bits * separation.mean_valley_z_score * separation.has_valleys


def _simulate_null(
    extent: np.ndarray,
    sample_size: int,
    k: int,
    bits_correction: float,
    settings: SeparationSettings,
    seed: int,
) -> np.ndarray:
    """Compute the statistic of `_SAMPLES_PER_TASK` uniform samples."""
    rng, statistics = np.random.default_rng(seed), np.zeros(_SAMPLES_PER_TASK)
    for index in range(_SAMPLES_PER_TASK):
        points = (rng.random((sample_size, len(extent))) - 0.5) * extent
        labels = relabel_consecutively(fit_kmeans(points, k, rng, refine=False))
        if compute_bits_saved(compute_moments(points, labels)) + bits_correction > 0:
            separation = measure_separation(
                Geometry(points, points), labels, settings, allow_nonconvex=False
            )
            statistics[index] = _compute_statistic(separation, bits_correction)
    return statistics
