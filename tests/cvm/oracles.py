"""Reference implementations of the pattern counts, and simulators with a known h."""

from collections import Counter
from itertools import product

import numpy as np

from bitsift.cvm import equilibrium

SENTENCE = "Please like me on Facebook thank you"
GAP = 2
#: Triplets, pairs and units, in the order of a count array.
PATTERNS = [pattern for size in (3, 2, 1) for pattern in product((0, 1), repeat=size)]


def count_patterns(states, ring=False):
    states, n_units = list(states), len(states)
    padded = states + (states[:2] if ring and n_units >= 3 and GAP not in states else [GAP, GAP])
    counts = Counter(tuple(padded[i : i + size]) for i in range(n_units) for size in (1, 2, 3))
    return [counts[pattern] for pattern in PATTERNS]


def simulate_chains(rng, n_units, n_chains=1, h=1.0, x1=0.5, g=1.0):
    """Return equilibrium chains as rows, and the true h of their nearest-neighbour pairs."""
    solution = equilibrium(h, x1, g=g)
    triplets = solution.z[[5, 4, 3, 1, 4, 2, 1, 0]]
    pairs = triplets[0::2] + triplets[1::2]
    probability_of_a, context = triplets[1::2] / pairs, rng.choice(4, n_chains, p=pairs)
    chains = np.empty((n_units, n_chains), np.uint8)
    for i in range(n_units):
        chains[i] = rng.random(n_chains) < probability_of_a[context]
        context = (2 * context + chains[i]) % 4
    y1, y2, y3 = solution.y
    return chains.T.copy(), (y1 * y3 / y2**2) ** 0.25


def simulate_symmetric_chain(rng, n_units, h):
    """Return one first-order chain with x1 = 0.5."""
    return (np.cumsum(rng.random(n_units) < 1 / (1 + h * h)) % 2).astype(np.uint8)


def simulate_ising_grid(rng, size, h, field=0.0, g=1.0, n_sweeps=60):
    """Sample a square grid with the heat bath algorithm. `g` couples diagonal neighbours."""
    spins = rng.choice([-1, 1], (size, size))
    for _, row, column in product(range(n_sweeps), (0, 1), (0, 1)):
        vertical_sum = np.roll(spins, 1, 0) + np.roll(spins, -1, 0)
        column_term = np.log(h) * spins + np.log(g) * vertical_sum
        left_term, right_term = np.roll(column_term, 1, 1), np.roll(column_term, -1, 1)
        local_field = np.log(h) * vertical_sum + left_term + right_term + field
        probability = 1 / (1 + np.exp(-2 * local_field[row::2, column::2]))
        spins[row::2, column::2] = np.where(rng.random(probability.shape) < probability, 1, -1)
    return spins > 0


def count_grid_triplets(cells, lattice, wrap):
    n_rows, n_columns = cells.shape
    counts = Counter()
    for row, column in np.ndindex(cells.shape):
        neighbors = [(row - 1, column), (row, column + 1), (row + 1, column), (row, column - 1)]
        if lattice == "zigzag":
            right = column + row % 2
            left = right - 1
            neighbors = [(row - 1, left), (row - 1, right), (row + 1, right), (row + 1, left)]
        states = [
            cells[i % n_rows, j % n_columns]
            if wrap or (0 <= i < n_rows and 0 <= j < n_columns)
            else GAP
            for i, j in neighbors
        ]
        counts.update((states[k], cells[row, column], states[(k + 1) % 4]) for k in range(4))
    return [counts[pattern] for pattern in PATTERNS[:8]]
