"""Random graphs with mixed links, and independent series that are prone to false positives."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.systems import BURN_IN, VARIABLE_COUNT, Link, System

#: Each shape has about unit variance on a standard normal source.
SHAPES = {
    "linear": lambda x: x,
    "saturating": lambda x: 1.25 * np.tanh(2 * x),
    "threshold": lambda x: 2.2 * (x > 0.5) - 0.7,
    "bowl": lambda x: 1.66 * (np.abs(x) - 0.8),
    "quadratic": lambda x: 0.75 * (np.minimum(x * x, 9) - 1),
}
INTERACTION_SHAPES = {
    "product": lambda a, b: np.clip(a * b, -6, 6),
    "xor": lambda a, b: np.sign(a * b),
}


def simulate_random_graph(seed, length=600):
    """Eight effects of 0.25 to 0.6 noise deviations at lags 1 to 5, one or two of them joint.

    About half of the variables then get a shared season, and a third are exponentiated.
    """
    rng = np.random.default_rng(seed)
    ar_coefficient = rng.uniform(0.2, 0.8, VARIABLE_COUNT)
    scale = 0.85 * np.sqrt(1 - ar_coefficient**2)
    order = rng.permutation(VARIABLE_COUNT)
    pairs = [(order[i], order[j]) for j in range(VARIABLE_COUNT) for i in range(j)]
    effects, links, interaction_count = [], set(), rng.integers(1, 3)
    for index in rng.permutation(len(pairs))[:8]:
        source, target = pairs[index]
        parents = [(source, rng.integers(1, 6))]
        other_parents = [parent for parent, child in pairs if child == target and parent != source]
        shapes, weight = SHAPES, rng.uniform(0.25, 0.6)
        if interaction_count and other_parents:
            parents.append((rng.choice(other_parents), rng.integers(1, 6)))
            shapes, weight, interaction_count = (
                INTERACTION_SHAPES,
                rng.uniform(0.4, 0.7),
                interaction_count - 1,
            )
        shape = shapes[rng.choice(list(shapes))]
        effects.append((target, parents, shape, weight * rng.choice([-1, 1])))
        links |= {Link(int(parent), int(target), int(lag)) for parent, lag in parents}
    x = rng.standard_normal((BURN_IN + length, VARIABLE_COUNT))
    for step in range(5, len(x)):
        x[step] += ar_coefficient * x[step - 1]
        for target, parents, shape, weight in effects:
            x[step, target] += weight * shape(
                *(x[step - lag, parent] * scale[parent] for parent, lag in parents)
            )
    x = x[BURN_IN:] + _generate_season(rng, length) * (rng.random(VARIABLE_COUNT) < 0.5)
    is_exponentiated = rng.random(VARIABLE_COUNT) < 1 / 3
    x[:, is_exponentiated] = np.exp(0.6 * x[:, is_exponentiated]) * 10.0 ** rng.integers(
        0, 5, is_exponentiated.sum()
    )
    return System(x, frozenset(links))


def _generate_season(rng, length):
    """Return a non-sinusoidal cycle of random period, with a random phase per variable."""
    period = rng.choice([7, 12, 24, 52, 365.25 / 14])
    phase = (np.arange(length)[:, None] / period + rng.random(VARIABLE_COUNT)) % 1
    angle = 2 * np.pi * phase
    shapes = [
        np.sin(angle) + 0.6 * np.sin(2 * angle + 1),
        np.exp(2 * np.cos(angle)) / 3,
        np.maximum(np.sin(angle), 0) * 2,
        2.5 * phase if period.is_integer() else np.abs(4 * phase - 2),
    ]
    return shapes[rng.integers(len(shapes))] * rng.uniform(1, 3, VARIABLE_COUNT)


def _apply_ar1_filter(noise, ar_coefficient):
    for t in range(1, len(noise)):
        noise[t] += ar_coefficient * noise[t - 1]
    return noise[BURN_IN:]


def _generate_step(rng, length):
    """Return one level shift from -1 to 1, abrupt or gradual."""
    time = np.arange(length)[:, None] - rng.uniform(0.2, 0.8) * length
    return np.tanh(time / rng.choice([0.01, 10, 40]))


def _generate_level_shift(rng, length):
    return _generate_step(rng, length) * rng.normal(0, 2, VARIABLE_COUNT)


def _generate_pair_shift(rng, length):
    """Return a level shift near the detection threshold, in the first two variables only."""
    return (
        (np.arange(VARIABLE_COUNT) < 2)
        * _generate_step(rng, length)
        * rng.uniform(1, 2, VARIABLE_COUNT)
    )


def _generate_weekly_season(rng, length):
    """Return hourly values with a daily cycle and a weekend effect."""
    hour = np.arange(length)[:, None]
    daily_cycle = np.exp(np.sin(2 * np.pi * (hour / 24 + rng.random(VARIABLE_COUNT))))
    return 2 * daily_cycle + (hour // 24 % 7 >= 5) * rng.uniform(1, 3, VARIABLE_COUNT)


def _generate_measurement_noise(rng, length):
    return rng.normal(0, rng.uniform(1, 4), (length, VARIABLE_COUNT))


def _generate_impulses(rng, length):
    """Return a season plus a few large, independent, exponentially decaying impulses."""
    impulses = rng.exponential(100, (length, VARIABLE_COUNT)) * (
        rng.random((length, VARIABLE_COUNT)) < 0.005
    )
    return _generate_season(rng, length) + lfilter([1], [1, -0.9], impulses, axis=0)


def _generate_extreme_impulses(rng, length):
    """Return a common daily cycle plus impulses hundreds of times its size."""
    impulses = rng.exponential(500, (length, VARIABLE_COUNT)) * (
        rng.random((length, VARIABLE_COUNT)) < 0.005
    )
    daily_cycle = 2.5 * np.sin(2 * np.pi * np.arange(length)[:, None] / 24)
    return 120 + daily_cycle + lfilter([1], [1, -0.9], impulses, axis=0)


def generate_modulated_season(rng, length):
    """Return a season with an increasing, decaying or oscillating amplitude in all variables."""
    time = np.linspace(0, 1, length)[:, None]
    wave = np.sin(2 * np.pi * (time * rng.uniform(0.7, 3) + rng.random()))
    envelopes = 0.3 + 2 * time, 2.5 * np.exp(-2 * time), 1.2 + wave
    return _generate_season(rng, length) * envelopes[rng.integers(3)]


def _generate_multiplicative_season(rng, length):
    """Return a linear trend multiplied by a season of 12 steps."""
    time = np.arange(length)[:, None]
    season = np.sin(2 * np.pi * (time / 12 + rng.random(VARIABLE_COUNT)))
    return (10 + 30 * time / length) * (1 + 0.3 * season)


def _generate_sensor_faults(rng, length):
    """Return one large offset of 15 steps per variable, at independent times."""
    return 50 * (np.abs(np.arange(length)[:, None] - rng.integers(length, size=VARIABLE_COUNT)) < 8)


_COMPONENT_GENERATORS = {
    "seasonal": _generate_season,
    "shifted": _generate_level_shift,
    "shifted pair": _generate_pair_shift,
    "weekly": _generate_weekly_season,
    "noisy walks": _generate_measurement_noise,
    "impulses": _generate_impulses,
    "extreme impulses": _generate_extreme_impulses,
    "episodes": _generate_sensor_faults,
    "modulated season": generate_modulated_season,
    "multiplied season": _generate_multiplicative_season,
}


def simulate_independent(kind, seed, length=600):
    """Eight series with no links, of one of the `INDEPENDENT_KINDS`."""
    rng = np.random.default_rng(seed)
    shape = (BURN_IN + length, VARIABLE_COUNT)
    if kind == "heavy-tailed":
        return _apply_ar1_filter(rng.standard_t(rng.choice([1.5, 2, 3]), shape), 0.5)
    ar_coefficient = {"persistent": 0.95, "random walks": 1.0, "noisy walks": 1.0}.get(kind, 0.5)
    x = _apply_ar1_filter(rng.standard_normal(shape), ar_coefficient)
    return x + _COMPONENT_GENERATORS[kind](rng, length) if kind in _COMPONENT_GENERATORS else x


INDEPENDENT_KINDS = ("persistent", "random walks", "heavy-tailed", *_COMPONENT_GENERATORS)


def compute_f1(predicted, truth):
    """The harmonic mean of precision and recall of two sets of links."""
    return 2 * len(predicted & truth) / (len(predicted) + len(truth))


def simulate_wide_system(seed, length=100_000, width=50):
    """Each variable but the first has one or two earlier ones as sources, at lags up to 24."""
    rng = np.random.default_rng(seed)
    columns, links = [], set()
    for target in range(width):
        innovations = rng.standard_normal(length)
        for source in rng.permutation(target)[: rng.integers(1, 3)]:
            lag, shape = rng.integers(1, 25), SHAPES[rng.choice(list(SHAPES))]
            innovations += 0.4 * shape(np.roll(columns[source] / columns[source].std(), lag))
            links.add(Link(int(source), target, int(lag)))
        columns.append(lfilter([1], [1, -0.6], innovations))
    return System(np.column_stack(columns), frozenset(links))
