"""Generated numeric tables with a known number of clusters."""

import numpy as np
lazy from sklearn.datasets import make_circles, make_moons

# A family's index is part of its seed, so the order of these names must not change.
CLUSTERED_FAMILIES = (
    "spherical",
    "unequal sizes",
    "unequal variances",
    "anisotropic",
    "many clusters",
    "many columns",
    "mixed units",
    "heavy tails",
    "flat",
    "few rows",
)
NULL_FAMILIES = ("normal", "correlated", "box", "ball", "skewed", "t", "sphere", "ratings")
NONCONVEX_FAMILIES = ("crescents", "rings")


def generate_clustered(family, seed):
    """Return rows and labels. The centres are at least 4 to 7 standard deviations apart."""
    rng = np.random.default_rng([seed, CLUSTERED_FAMILIES.index(family)])
    k = rng.integers(12, 41) if family == "many clusters" else rng.integers(2, 10)
    d = rng.choice([20, 50, 100] if family == "many columns" else [2, 2, 3, 4, 6, 10])
    sizes = np.full(k, rng.integers(15, 31) if family == "few rows" else rng.integers(50, 200))
    if family == "unequal sizes":
        sizes = np.exp(rng.uniform(np.log(25), np.log(500), k)).astype(int)
    scales = np.exp(rng.uniform(-0.7, 0.5, k)) if family == "unequal variances" else np.ones(k)
    min_separation = rng.uniform(5 if family in ("few rows", "many columns") else 4, 7)
    centres = _sample_centres(rng, scales, d, min_separation)
    clusters = []
    for centre, size, scale in zip(centres, sizes, scales, strict=True):
        noise = rng.normal(size=(size, d))
        if family == "anisotropic":
            noise = noise * rng.uniform(0.3, 1.4, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
        elif family == "heavy tails":
            noise *= np.sqrt(3 / rng.chisquare(5, (size, 1)))
        elif family == "flat":
            noise = rng.uniform(-1.6, 1.6, (size, d))
        clusters.append(centre + scale * noise)
    X = np.vstack(clusters)
    if family == "mixed units":
        X = X * 10 ** rng.uniform(-2, 3, d) + rng.normal(0, 100, d)
    order = rng.permutation(len(X))
    return X[order], np.repeat(np.arange(k), sizes)[order]


def _sample_centres(rng, scales, d, min_separation):
    """Rejection-sample centres `min_separation` standard deviations apart, in a growing box."""
    centres, half_width = np.zeros((1, d)), min_separation / np.sqrt(d)
    while len(centres) < len(scales):
        candidate = rng.uniform(-half_width, half_width, d)
        min_distances = min_separation * (scales[: len(centres)] + scales[len(centres)]) / 2
        if (np.linalg.norm(centres - candidate, axis=1) >= min_distances).all():
            centres = np.vstack([centres, candidate])
        else:
            half_width *= 1.01
    return centres


def generate_null(family, seed):
    """Return rows drawn from one distribution without cluster structure."""
    rng = np.random.default_rng([seed, 100 + NULL_FAMILIES.index(family)])
    n, d = rng.choice([100, 300, 1000, 2000]), rng.choice([2, 2, 3, 5, 10, 30])
    normal = rng.normal(size=(n, d))
    directions = normal / np.linalg.norm(normal, axis=1, keepdims=True)
    return {
        "normal": normal,
        "correlated": normal @ rng.normal(size=(d, d)),
        "box": rng.random((n, d)) * rng.uniform(1, 3, d),
        "ball": directions * rng.random((n, 1)) ** (1 / d),
        "skewed": np.exp(0.7 * normal),
        "t": normal / np.sqrt(rng.chisquare(4, (n, 1))),
        "sphere": directions,
        "ratings": np.clip(np.rint(3 + 0.8 * (normal + rng.normal(size=(n, 1)))), 1, 5),
    }[family]


def generate_nonconvex(family, seed):
    """Return 200 to 2,000 rows in two interleaved crescents or two concentric rings."""
    rng = np.random.default_rng(seed)
    n, noise = int(rng.integers(200, 2000)), rng.uniform(0.03, 0.07)
    if family == "crescents":
        return make_moons(n, noise=noise, random_state=seed)[0]
    return make_circles(n, noise=noise, factor=0.4, random_state=seed)[0]
