"""The equilibrium of a chain and of a grid: the fractions that minimise the free energy."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bitsift.cvm import variables
from bitsift.data.errors import Argument, InputError

_CRITICAL_H = math.sqrt((5 + math.sqrt(17)) / 4)
#: The range of h in which the disordered solution of the grid is stable.
GRID_STABLE_RANGE = (1 / _CRITICAL_H, _CRITICAL_H)
#: The range of h in which that solution has non-negative fractions.
GRID_VALID_RANGE = (1 / math.sqrt(3), math.sqrt(3))

#: The first, middle and last unit of each ordered triplet, with A as 1 and B as -1.
_SPINS = np.indices((2, 2, 2)).reshape(3, 8) * 2 - 1
_MAX_GRID_ITERATIONS = 2000
_BISECTION_STEPS = 42


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """The configuration variables at the minimum of the free energy.

    Attributes
    ----------
    x, y, w, z
        The fractions of units, nearest-neighbour pairs, next-nearest-neighbour pairs and triplets.
    field
        The external field B at which the fraction of A is x1.
    entropy, free_energy
        Per unit, in nats.
    """

    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    z: np.ndarray
    field: float
    entropy: float
    free_energy: float


def equilibrium(h: float, x1: float = 0.5, *, g: float = 1.0) -> Equilibrium:
    """Solve the zigzag chain, which is exactly the Ising chain.

    Parameters
    ----------
    h
        exp(K), where K is the nearest-neighbour coupling. The states alternate for h < 1 and
        clump for h > 1.
    x1
        The fraction of A.
    g
        The analogue of `h` for next-nearest neighbours.

    Returns
    -------
    Equilibrium
        The configuration variables, field, entropy and free energy.

    Examples
    --------
    >>> equilibrium(0.7).z.round(3).tolist()
    [0.054, 0.11, 0.225, 0.225, 0.11, 0.054]
    """
    _check_parameters(x1, h=h, g=g)
    if g == 1:
        triplets = compute_chain_triplets(np.array(h), np.array(x1))
        field = float(variables.compute_field(triplets))
        return _build_equilibrium(triplets, h, g, field, grid=False)

    def compute_x1_residual(field: np.ndarray) -> np.ndarray:
        return np.asarray(_solve_transfer_matrix(h, g, float(field))[4:].sum() - x1)

    max_field = np.array(4 * (abs(math.log(h)) + abs(math.log(g))) + abs(math.log(x1 / (1 - x1))))
    field = float(find_root_by_bisection(compute_x1_residual, -max_field, max_field))
    return _build_equilibrium(_solve_transfer_matrix(h, g, field), h, g, field, grid=False)


@variables.allow_undefined
def compute_chain_triplets(h: np.ndarray, x1: np.ndarray) -> np.ndarray:
    """Compute the equilibrium fractions of a chain's ordered triplets.

    Parameters
    ----------
    h, x1
        The interaction parameter and the fraction of A, as arrays that broadcast together.

    Returns
    -------
    numpy.ndarray
        The fractions, with the eight ordered triplets on the first axis.
    """
    x2 = 1 - x1
    y2 = 2 * x1 * x2 / (1 + np.sqrt(1 + 4 * x1 * x2 * (h**4 - 1)))
    y = np.array([[x2 - y2, y2], [y2, x1 - y2]])
    x = np.array(np.broadcast_arrays(x2, x1, y2)[:2])
    z: np.ndarray = y[:, :, None] * (y / x[:, None])
    return z.reshape(8, *y2.shape)


def _solve_transfer_matrix(h: float, g: float, field: float) -> np.ndarray:
    """Compute the triplet fractions from the leading eigenvectors of the transfer matrix."""
    first, middle, last = _SPINS
    weights = float(h) ** (middle * last) * float(g) ** (first * last) * np.exp(field * last)
    # A triplet is a transition from its leading pair to its trailing pair.
    leading_pairs, trailing_pairs = np.arange(8) >> 1, np.arange(8) & 3
    matrix = np.zeros((4, 4))
    matrix[leading_pairs, trailing_pairs] = weights
    left, right = (
        np.abs(eigenvectors[:, eigenvalues.real.argmax()])
        for eigenvalues, eigenvectors in (np.linalg.eig(matrix.T), np.linalg.eig(matrix))
    )
    return variables.compute_fractions(left[leading_pairs] * weights * right[trailing_pairs])


def grid_equilibrium(h: float, x1: float = 0.5) -> Equilibrium:
    """Solve the two-dimensional grid in Kikuchi and Brush's approximation.

    Parameters
    ----------
    h
        exp(K), where K is the nearest-neighbour coupling. It must lie between 1/sqrt(3) and
        sqrt(3).
    x1
        The fraction of A.

    Returns
    -------
    Equilibrium
        The configuration variables, field, entropy and free energy of the disordered solution.

    Warns
    -----
    UserWarning
        If `h` is outside `GRID_STABLE_RANGE`, where a grid with x1 = 0.5 is in its ordered phase.

    Examples
    --------
    >>> round(grid_equilibrium(1.4).entropy, 6)
    0.541802
    """
    _check_parameters(x1, h=h)
    if not GRID_VALID_RANGE[0] < h < GRID_VALID_RANGE[1]:
        raise InputError(
            t"The grid has no solution at {Argument('h', float(h))}: its fractions would be "
            t"negative. Use a value between {GRID_VALID_RANGE[0]:.4f} and "
            t"{GRID_VALID_RANGE[1]:.4f}."
        )
    if not GRID_STABLE_RANGE[0] < h < GRID_STABLE_RANGE[1]:
        warnings.warn(
            f"At h={h:g} the grid is in its ordered phase, so this solution is unstable. "
            f"It is stable for h from {GRID_STABLE_RANGE[0]:.4f} to {GRID_STABLE_RANGE[1]:.4f}.",
            stacklevel=2,
        )
    triplets = compute_grid_triplets(h, x1)
    field = float(variables.compute_field(triplets, grid=True))
    return _build_equilibrium(triplets, h, 1.0, field, grid=True)


def compute_grid_triplets(h: float, x1: float, tolerance: float = 1e-12) -> np.ndarray:
    """Compute the equilibrium fractions of a grid's ordered triplets.

    Parameters
    ----------
    h, x1
        The interaction parameter and the fraction of A. The solution has a closed form for
        x1 = 0.5, and is otherwise found by Kikuchi's iteration.
    tolerance
        The iteration stops when no fraction changes by this much.

    Returns
    -------
    numpy.ndarray
        The fractions of the eight ordered triplets.
    """
    if x1 == 0.5:
        u = h * h
        z1, z2, z3 = (3 * u - 1) * (u + 1), (3 * u - 1) * (3 - u), (3 - u) * (u + 1)
        return variables.compute_fractions(np.array([z1, z2, z3, z2, z2, z3, z2, z1]))
    first, middle, last = _SPINS
    weights = (float(h) ** (middle * (first + last) / 2)).reshape(2, 2, 2)
    x, z = np.array([1 - x1, x1]), np.ones((2, 2, 2))
    for _ in range(_MAX_GRID_ITERATIONS):
        previous, z = z, np.sqrt(z.sum(2)[:, :, None] * z.sum(0) * z.sum(1)[:, None]) * weights
        # Two sweeps of proportional fitting of the three marginals to x. The scale factors
        # accumulate in `weights`, where they represent the field.
        for _ in range(3 * 2):
            z, weights = z.transpose(1, 2, 0), weights.transpose(1, 2, 0)
            scale = x / z.sum(axis=(0, 1))
            z, weights = z * scale, weights * scale
        if np.abs(z - previous).max() < tolerance:
            break
    return variables.compute_fractions(z.ravel())


def find_root_by_bisection(
    function: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Find the root of each element of an increasing `function` between `low` and `high`."""
    for _ in range(_BISECTION_STEPS):
        midpoint = (low + high) / 2
        is_positive = function(midpoint) > 0
        low, high = np.where(is_positive, low, midpoint), np.where(is_positive, midpoint, high)
    root: np.ndarray = (low + high) / 2
    return root


def _check_parameters(x1: float, **interactions: float) -> None:
    if not (isinstance(x1, Real) and 0 < x1 < 1):
        raise InputError(t"{Argument('x1')} must lie between 0 and 1, got {x1!r}.")
    for name, value in interactions.items():
        if not (isinstance(value, Real) and 1e-3 <= value <= 1e3):
            raise InputError(t"{Argument(name)} must lie between 0.001 and 1,000, got {value!r}.")


def _build_equilibrium(
    triplets: np.ndarray, h: float, g: float, field: float, *, grid: bool
) -> Equilibrium:
    pairs, end_pairs = variables.marginalize_last(triplets), variables.marginalize_middle(triplets)
    units = variables.marginalize_last(pairs)
    x, y, w, z = map(variables.compute_variables, (units, pairs, end_pairs, triplets))
    next_nearest_energy = math.log(g) * variables.compute_unlike_excess(end_pairs)
    free_energy = variables.compute_free_energy(triplets, h, field, grid=grid) + next_nearest_energy
    entropy = variables.compute_kikuchi_entropy(triplets, grid=grid)
    return Equilibrium(x, y, w, z, field, float(entropy), float(free_energy))
