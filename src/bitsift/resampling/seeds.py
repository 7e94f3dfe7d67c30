"""One random seed per task, so that results do not depend on the number of workers."""

import numpy as np

from bitsift.data.errors import check_count

#: The type of a `random_state` parameter.
type Seed = int | np.integer | np.random.RandomState | np.random.Generator | None


def spawn_seeds(seed: Seed, count: int) -> list[int]:
    """Derive independent 32-bit seeds.

    Parameters
    ----------
    seed
        A non-negative integer, a generator, which is advanced, or None for system entropy.
    count
        The number of seeds. A larger count does not change the first seeds.

    Returns
    -------
    list of int

    Examples
    --------
    >>> spawn_seeds(0, 5)[:2] == spawn_seeds(0, 2)
    True
    """
    entropy: int | None
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        entropy = int.from_bytes(seed.bytes(8))
    else:
        entropy = None if seed is None else check_count("random_state", seed, minimum=0)
    seeds: list[int] = np.random.SeedSequence(entropy).generate_state(count).tolist()
    return seeds


def get_recorded_seed(seed: Seed) -> int | None:
    """Return the value that a result records as its seed.

    Parameters
    ----------
    seed
        The `random_state` argument of an analysis.

    Returns
    -------
    int or None
        `seed` if it is a Python or NumPy integer. A generator's state is not recorded.

    Examples
    --------
    >>> get_recorded_seed(np.int64(7)), get_recorded_seed(np.random.default_rng(7))
    (7, None)
    """
    return int(seed) if isinstance(seed, int | np.integer) else None


def draw_subsample(row_count: int, fraction: float, seed: int) -> np.ndarray:
    """Draw row indices without replacement.

    Parameters
    ----------
    row_count
        The size of the population.
    fraction
        The fraction of the rows to draw. At least one row is drawn.
    seed
        The random seed.

    Returns
    -------
    numpy.ndarray
        The indices, in ascending order.

    Examples
    --------
    >>> len(draw_subsample(10, 0.8, seed=0))
    8
    """
    size = max(1, round(fraction * row_count))
    return np.sort(np.random.default_rng(seed).choice(row_count, size, replace=False))
