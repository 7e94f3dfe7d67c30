"""Clustering of sequences by their pattern measures."""

import numpy as np
import pytest

from bitsift import measure_patterns
from tests.cvm.oracles import simulate_chains


def test_clustering_recovers_planted_clusters_and_leaves_outlier_unlabelled():
    rng = np.random.default_rng(0)
    chains = [
        *simulate_chains(rng, 500, 60, h=0.7)[0],
        *simulate_chains(rng, 500, 40, h=1.3)[0],
        np.ones(9),
    ]
    result = measure_patterns(chains, cluster=True, n_jobs=1)
    assert result.sequences["cluster"].to_list() == [0] * 60 + [1] * 40 + [None]
    assert result.clusters["h"].to_list() == pytest.approx([0.7, 1.3], abs=0.05)
    assert len(measure_patterns(chains[:60], cluster=True, n_jobs=1).clusters) == 1
    with_outlier = measure_patterns([*chains, np.repeat([0, 1], 250)], cluster=True, n_jobs=1)
    assert with_outlier.sequences["cluster"].to_list() == [0] * 60 + [1] * 40 + [None] * 2
