import threading

import numpy as np
import pytest
from scipy.stats import false_discovery_control
from threadpoolctl import threadpool_info

from bitsift import InputError
from bitsift.data.progress import watch_progress
from bitsift.resampling import (
    adjust_p_values,
    compute_permutation_p_value,
    parallel_map,
    run_concurrently,
    spawn_seeds,
)


def test_seeds_are_distinct_reproducible_and_validated():
    assert len(set(spawn_seeds(0, 100) + spawn_seeds(1, 100))) == 200
    assert spawn_seeds(np.random.default_rng(3), 2) == spawn_seeds(np.random.default_rng(3), 2)
    with pytest.raises(InputError):
        spawn_seeds(-1, 2)


def test_floating_point_tie_counts_as_exceedance():
    null = [[0.1 + 0.2, 1], [0, 2], [1, 3]]
    assert compute_permutation_p_value([0.3, 9], null).tolist() == [0.75, 0.25]


def test_p_value_corrections_match_their_definitions():
    p = np.random.default_rng(0).random(8) / 6
    holm = [min(1, max((p >= q).sum() * q for q in p[p <= each])) for each in p]
    assert adjust_p_values(p) == pytest.approx(holm)
    assert adjust_p_values(p, method="fdr") == pytest.approx(false_discovery_control(p))


def test_parallel_map_keeps_order_reports_progress_and_limits_blas_threads():
    def add_offset(offset, number):
        return offset + number, {pool["num_threads"] for pool in threadpool_info()}

    steps = []
    with watch_progress(lambda *step: steps.append(step)):
        outputs = parallel_map(add_offset, range(4), shared=(10,), n_jobs=2, label="Adding")
    assert outputs == [(number, {1}) for number in range(10, 14)]
    assert steps == [("Adding", completed, 4) for completed in range(5)]


def test_run_concurrently_overlaps_stages():
    barrier = threading.Barrier(2, timeout=20)
    assert sorted(run_concurrently(barrier.wait, barrier.wait, n_jobs=2)) == [0, 1]


def test_fdr_correction_with_ties_matches_scipy():
    p = np.random.default_rng(0).random(40).round(2) ** 3
    assert adjust_p_values(p, method="fdr") == pytest.approx(false_discovery_control(p))
