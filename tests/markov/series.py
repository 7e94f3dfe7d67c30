"""Small series with known structure."""

import numpy as np
from scipy.signal import lfilter


def apply_ar1(noise, coefficient=0.6):
    return lfilter([1], [1, -coefficient], noise, axis=0)


def make_driven_pair(length=400, lag=2, seed=0, weight=1.0):
    """Return AR(1) series x and y, where y depends on x at `lag`."""
    noise = np.random.default_rng(seed).normal(size=(2, length))
    x = apply_ar1(noise[0])
    return {"x": x, "y": apply_ar1(noise[1] + weight * np.roll(x, lag))}


def get_link_set(result):
    return set(result.links.select("source", "target", "lag").rows())
