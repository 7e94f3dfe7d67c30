"""Pattern counts and estimates of two-dimensional grids."""

import numpy as np
import pytest

from bitsift import measure_patterns
from bitsift.cvm import grid_equilibrium
from bitsift.cvm.grid import count_grid_patterns
from tests.cvm.oracles import count_grid_triplets, simulate_ising_grid


def test_small_grid_matches_reference_counts():
    result = measure_patterns(["AABBA", "ABBBA", "AAABB", "BABBB", "AAABA", "BBAAA"], grid=True)
    assert 60 * np.array([result.y, result.w]) * [1, 2, 1] == pytest.approx(
        np.array([[18, 28, 14], [19, 26, 15]])
    )
    assert result.triplets["observed"].to_list() == [21, 30, 17, 13, 22, 17]
    assert (result.entropy, result.h) == pytest.approx((0.672610, 1.058724), abs=1e-6)


@pytest.mark.parametrize("lattice", ["zigzag", "square"])
@pytest.mark.parametrize("wrap", [True, False])
def test_grid_counts_match_reference(lattice, wrap):
    cells = np.random.default_rng(0).choice(3, (14, 19), p=[0.5, 0.4, 0.1]).astype(np.uint8)
    counts = count_grid_patterns(cells, lattice, (wrap, wrap)).sum(axis=1)
    assert counts[:8].tolist() == count_grid_triplets(cells, lattice, wrap)


@pytest.mark.parametrize(("h", "field"), [(0.8, 0), (1.25, -0.1)])
def test_h_and_field_are_recovered_from_simulated_grid(h, field):
    cells = simulate_ising_grid(np.random.default_rng(0), 160, h, field)
    result = measure_patterns(cells, grid=True, lattice="square")
    assert result.h_interval[0] < h < result.h_interval[1]
    assert (result.h, result.field) == pytest.approx((h, field), abs=0.015)
    assert result.z == pytest.approx(grid_equilibrium(result.h, result.x[0]).z, abs=0.003)
    assert result.fit_p_value > 0.01


def test_grid_fit_test_rejects_with_diagonal_coupling():
    cells = simulate_ising_grid(np.random.default_rng(0), 160, 1.1, g=0.9)
    result = measure_patterns(cells, grid=True, lattice="square")
    assert result.next_nearest_g == pytest.approx(0.9, abs=0.015)
    assert result.fit_p_value < 1e-6


def test_ordered_grid_has_note_and_null_expected_counts():
    result = measure_patterns(np.indices((20, 20)).sum(axis=0) % 2, grid=True, lattice="square")
    assert "orders itself" in result.notes[-1]
    assert result.to_dict()["triplets"][0]["expected"] is None
