"""The equilibrium, compared with reference values and with exhaustively enumerated rings."""

import math

import numpy as np
import pytest

from bitsift import InputError
from bitsift.cvm import GRID_STABLE_RANGE, equilibrium, grid_equilibrium, variables
from bitsift.cvm.estimates import estimate_h, invert_triplet_fractions
from bitsift.cvm.theory import compute_chain_triplets, compute_grid_triplets


def approximate(*expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("h", "expected"),
    [
        (0.6, (0.035035, 0.097318, 0.270329, 0.577922, -0.818310)),
        (0.7, (0.054074, 0.110355, 0.225215, 0.633368, -0.755451)),
        (0.72, (0.058281, 0.112425, 0.216869, 0.641968, -0.746161)),
        (0.76, (0.067024, 0.116039, 0.200898, 0.656862, -0.730342)),
        (0.8, (0.076145, 0.118977, 0.185901, 0.668857, -0.717840)),
        (1, (0.125, 0.125, 0.125, 0.693147, -0.693147)),
        (1.5, (0.239645, 0.106509, 0.047337, 0.617242, -0.773190)),
    ],
)
def test_chain_equilibrium_at_equal_fractions_matches_reference(h, expected):
    solution = equilibrium(h)
    assert (*solution.z[:3], solution.entropy, solution.free_energy) == approximate(*expected)
    assert solution.z == pytest.approx(solution.z[::-1])
    assert solution.free_energy == pytest.approx(-math.log(h + 1 / h))
    assert invert_triplet_fractions(
        compute_chain_triplets(np.array(h), np.array(0.5))
    ) == pytest.approx([h, h])


@pytest.mark.parametrize(
    ("h", "g", "x1", "expected"),
    [
        (0.7, 1, 0.4, (-0.405385, 0.017737, 0.066493, 0.166185, 0.249277, 0.149585, 0.134644)),
        (1.5, 1, 0.3, (-0.192775, 0.090247, 0.074295, 0.026213, 0.061163, 0.109245, 0.455297)),
        (0.7, 0.8, 0.5, (0, 0.050686, 0.142550, 0.164213, 0.164213, 0.142550, 0.050686)),
        (0.7, 0.8, 0.437454, (-0.3, 0.025939, 0.110082, 0.131052, 0.191351, 0.170381, 0.090732)),
    ],
)
def test_chain_equilibrium_with_field_and_g_matches_reference(h, g, x1, expected):
    solution = equilibrium(h, x1, g=g)
    # The x1 of the last case is rounded, which shifts its field slightly.
    assert solution.field == pytest.approx(expected[0], abs=3e-6)
    assert tuple(solution.z) == approximate(*expected[1:])
    triplets = solution.z[[5, 4, 3, 1, 4, 2, 1, 0]]
    assert variables.compute_triplet_couplings(triplets) == pytest.approx(
        [math.log(h), math.log(g), 0], abs=1e-9
    )


@pytest.mark.parametrize(("h", "x1", "g"), [(0.8, 0.35, 1.0), (1.2, 0.7, 0.9), (0.9, 0.4, 1.1)])
def test_chain_equilibrium_matches_enumerated_ring(h, x1, g):
    n, solution = 16, equilibrium(h, x1, g=g)
    spins = 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1) - 1
    nearest_sum, next_nearest_sum = ((spins * np.roll(spins, step, 1)).sum(1) for step in (1, 2))
    weights = h**nearest_sum * g**next_nearest_sum * np.exp(solution.field * spins.sum(1))
    triplet_codes = (spins[:, :3] > 0) @ [4, 2, 1]
    assert variables.compute_variables(np.bincount(triplet_codes, weights)) == pytest.approx(
        solution.z, abs=1e-4
    )
    assert solution.free_energy == pytest.approx(-np.log(weights.sum()) / n, abs=1e-5)
    z1, z2, z3, z4, z5, z6 = solution.z
    assert solution.y == pytest.approx([z1 + z2, z2 + z4, z5 + z6])
    assert solution.w == pytest.approx([z1 + z3, z2 + z5, z4 + z6])


def test_only_general_estimator_is_consistent_at_unequal_fractions():
    triplets = 1e9 * compute_chain_triplets(np.ones(1), np.array([0.3]))
    pairs = variables.marginalize_last(triplets)
    counts = np.vstack([triplets, pairs, variables.marginalize_last(pairs)])
    actual = [
        estimate_h(counts, name, "wald")[0][0] for name in ("averaging", "equiprobable", "general")
    ]
    actual = [
        *invert_triplet_fractions(triplets)[:, 0],
        *actual,
        *np.exp(variables.compute_triplet_couplings(triplets)[:2, 0]),
    ]
    assert actual == pytest.approx([1.24612, 1.08728, 1.16670, 1.17514, 1, 1, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("h", "expected", "onsager_y2"),
    [
        (0.8, (0.077600, 0.111669, 0.199062, 0.310731, 0.636685, -0.745099), 0.310765),
        (1.16, (0.169180, 0.119326, 0.092167, 0.211493, 0.669866, -0.715588), 0.211491),
        (1.4, (0.260985, 0.091698, 0.055620, 0.147317, 0.541802, -0.818201), 0.146409),
        (1.5, (0.314076, 0.072479, 0.040966, 0.113445, 0.440892, -0.883837), 0.107965),
    ],
)
def test_grid_equilibrium_at_equal_fractions_matches_reference(h, expected, onsager_y2):
    solution = grid_equilibrium(h)
    assert (*solution.z[:3], solution.y[1], solution.entropy, solution.free_energy) == approximate(
        *expected
    )
    assert solution.y[1] == pytest.approx(onsager_y2, abs=0.006 if h == 1.5 else 0.001)
    assert grid_equilibrium(h, 0.5 + 1e-9).z == pytest.approx(solution.z, abs=1e-7)


def test_grid_couplings_invert_grid_equilibrium_at_unequal_fractions():
    triplets = compute_grid_triplets(1.3, 0.32)
    assert variables.compute_triplet_couplings(triplets, grid=True)[:2] == pytest.approx(
        [math.log(1.3), 0], abs=1e-8
    )
    assert triplets[4:].sum() == pytest.approx(0.32)


def test_grid_equilibrium_warns_in_ordered_phase_and_raises_without_solution():
    assert tuple(GRID_STABLE_RANGE) == approximate(0.662153, 1.510224)
    with pytest.warns(UserWarning, match="ordered phase"):
        solution = grid_equilibrium(1.65)
    actual = (*solution.z[:3], solution.y[1], solution.entropy, solution.free_energy)
    assert actual == approximate(0.420943, 0.031380, 0.016297, 0.047677, 0.200677, -1.011223)
    for h in (0.57, 1.74):
        with pytest.raises(InputError, match="no solution"):
            grid_equilibrium(h)


@pytest.mark.parametrize("arguments", [(0,), (-1,), (math.nan,), ("1",), (1, 0), (1, 1.5)])
def test_equilibrium_rejects_out_of_range_parameters(arguments):
    with pytest.raises(InputError, match="must lie between"):
        equilibrium(*arguments)
