"""Three well-separated Gaussian clusters, and the noise that they are built from."""

import numpy as np

TRUE_LABELS = np.repeat([0, 1, 2], [60, 50, 40])
NOISE = np.random.default_rng(0).normal(size=(150, 2))
BLOBS = NOISE + np.array([[0, 0], [10, 0], [5, 9]])[TRUE_LABELS]
FAST_OPTIONS = frozendict(max_k=5, resamples=5, n_jobs=1)
