"""The configuration variables x, y, w and z, and the quantities derived from them.

The functions take counts or fractions with the ordered patterns on the first axis, indexed as in
`bitsift.cvm.counting`, and are vectorised over sequences. Undefined values are NaN.
"""

import numpy as np

#: The patterns of z1 to z6.
TRIPLET_NAMES = ("AAA", "AAB", "ABA", "BAB", "ABB", "BBB")
#: The number of ordered triplets that each of z1 to z6 represents.
DEGENERACY = np.array([1, 2, 1, 1, 2, 1])
#: By the number of ordered patterns: the pattern index of each variable, and of each reversal.
_VARIABLE_INDICES = frozendict({2: [1, 0], 4: [3, 2, 0], 8: [7, 6, 5, 2, 4, 0]})
_REVERSED_INDICES = frozendict({2: [0, 1], 4: [0, 2, 1, 3], 8: [0, 4, 2, 6, 1, 5, 3, 7]})

#: Decorator for functions in which 0/0 and log 0 are expected, and give NaN and infinity.
allow_undefined = np.errstate(divide="ignore", invalid="ignore", over="ignore")


@allow_undefined
def compute_fractions(counts: np.ndarray) -> np.ndarray:
    """Normalise ordered counts to fractions, averaging each pattern with its reversal."""
    symmetrized = counts + counts[_REVERSED_INDICES[len(counts)]]
    fractions: np.ndarray = symmetrized / (2 * counts.sum(axis=0))
    return fractions


def compute_variables(counts: np.ndarray) -> np.ndarray:
    """Compute x from unit counts, y or w from pair counts, or z from triplet counts.

    Parameters
    ----------
    counts
        Counts or fractions, with the 2, 4 or 8 ordered patterns on the first axis.

    Returns
    -------
    numpy.ndarray
        The 2, 3 or 6 variables, on the first axis.

    Examples
    --------
    >>> compute_variables(np.array([1, 2, 4, 3])).tolist()
    [0.3, 0.3, 0.1]
    """
    return compute_fractions(counts)[_VARIABLE_INDICES[len(counts)]]


def marginalize_last(patterns: np.ndarray) -> np.ndarray:
    """Sum over the last unit, which reduces triplets to neighbour pairs and pairs to units."""
    marginal: np.ndarray = patterns[0::2] + patterns[1::2]
    return marginal


def marginalize_middle(triplets: np.ndarray) -> np.ndarray:
    """Sum over the middle unit, which reduces triplets to next-nearest-neighbour pairs."""
    marginal: np.ndarray = triplets[[0, 1, 4, 5]] + triplets[[2, 3, 6, 7]]
    return marginal


@allow_undefined
def _compute_entropy(fractions: np.ndarray) -> np.ndarray:
    entropy: np.ndarray = -np.where(fractions == 0, 0, fractions * np.log(fractions)).sum(axis=0)
    return entropy


def compute_kikuchi_entropy(triplets: np.ndarray, *, grid: bool = False) -> np.ndarray:
    """Compute Kikuchi's entropy per unit of a chain or a grid, in nats."""
    z = compute_fractions(triplets)
    y = marginalize_last(z)
    entropy: np.ndarray = _compute_entropy(z) - _compute_entropy(y)
    if grid:
        w, x = marginalize_middle(z), marginalize_last(y)
        entropy = 2 * entropy - _compute_entropy(w) + _compute_entropy(x)
    return entropy


def compute_neighbor_information(pairs: np.ndarray) -> np.ndarray:
    """Compute the mutual information between adjacent units, in bits."""
    y = compute_fractions(pairs)
    nats = 2 * _compute_entropy(marginalize_last(y)) - _compute_entropy(y)
    bits: np.ndarray = np.maximum(nats, 0) / np.log(2)
    return bits


def compute_unlike_excess(pairs: np.ndarray) -> np.ndarray:
    """Compute the fraction of unlike pairs minus that of like pairs: 2 y2 - y1 - y3."""
    y1, y2, y3 = compute_variables(pairs)
    excess: np.ndarray = 2 * y2 - y1 - y3
    return excess


@allow_undefined
def compute_free_energy(
    triplets: np.ndarray, h: np.ndarray | float, field: np.ndarray | float, *, grid: bool = False
) -> np.ndarray:
    """Compute K (2 y2 - y1 - y3) - B (x1 - x2) - S, where K = ln h and B is `field`.

    A grid has two pairs per unit, which doubles the first term.
    """
    y = marginalize_last(compute_fractions(triplets))
    x2, x1 = marginalize_last(y)
    interaction = (2 if grid else 1) * np.log(h) * compute_unlike_excess(y)
    entropy = compute_kikuchi_entropy(triplets, grid=grid)
    free_energy: np.ndarray = interaction - field * (x1 - x2) - entropy
    return free_energy


@allow_undefined
def compute_field(triplets: np.ndarray, *, grid: bool = False) -> np.ndarray:
    """Compute the external field B at which `triplets` is the equilibrium distribution."""
    z = compute_fractions(triplets)
    y, w = marginalize_last(z), marginalize_middle(z)
    x = marginalize_last(y)
    # The log ratio of the all-A pattern to the all-B pattern, for each variable.
    ratio_x, ratio_y, ratio_w, ratio_z = (np.log(p[-1] / p[0]) for p in (x, y, w, z))
    field: np.ndarray = (
        2 * ratio_z - 2 * ratio_y - ratio_w + ratio_x if grid else ratio_y - ratio_x
    ) / 2
    return field


def compute_pair_coupling(pairs: np.ndarray) -> np.ndarray:
    """Compute K = ln h, a quarter of the log odds ratio of the pair table."""
    coupling: np.ndarray = np.log(pairs[0] / pairs[1] * pairs[3] / pairs[2]) / 4
    return coupling


@allow_undefined
def compute_triplet_couplings(triplets: np.ndarray, *, grid: bool = False) -> np.ndarray:
    """Compute ln h, ln g and the three-body coupling of the next-nearest-neighbour model."""
    z = compute_fractions(triplets)
    # From here on, the variables hold logarithms.
    z1, z2, z3, z4, z5, z6 = np.log(compute_variables(z))
    y1, y2, y3 = np.log(compute_variables(marginalize_last(z)))
    w1, w2, w3 = np.log(compute_variables(marginalize_middle(z)))
    nearest = (z1 + z6 - z3 - z4 + 2 * y2 - y1 - y3) / 4
    end_contrast = z1 + z3 + z4 + z6 - 2 * (z2 + z5)
    next_nearest = (end_contrast + 2 * w2 - w1 - w3) / 4 if grid else end_contrast / 8
    three_body = (z1 + z4 + 2 * z5 - z3 - z6 - 2 * z2) / 8
    return np.array([nearest, next_nearest, three_body])


def apply_zero_correction(counts: np.ndarray, pseudocount: np.ndarray | float = 0.5) -> np.ndarray:
    """Add `pseudocount` to every cell of each table that has a zero cell."""
    corrected: np.ndarray = counts + pseudocount * (counts.min(axis=0) == 0)
    return corrected
