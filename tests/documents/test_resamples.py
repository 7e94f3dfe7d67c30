from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bitsift.documents.hierarchy.resamples import ResampleAgreement, split_rows


def test_split_partitions_rows():
    train, held_out = split_rows(50, 3)
    assert (len(train), sorted([*train, *held_out])) == (40, list(range(50)))


def test_mean_ari_matches_scikit_learn_on_jointly_labelled_rows():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=60)
    labelings = [
        np.where(rng.random(60) < noise, rng.integers(-1, 3, size=60), truth)
        for noise in (0.5, 0.3, 0.0, 0.4)
    ]
    pairwise_ari = [
        adjusted_rand_score(*(labels[(first >= 0) & (second >= 0)] for labels in (first, second)))
        for first, second in combinations(labelings, 2)
    ]
    assert ResampleAgreement(3, labelings).compute_mean_ari()[0] == pytest.approx(
        np.mean(pairwise_ari)
    )
    assert ResampleAgreement(3, labelings).medoid is labelings[2]


def test_cluster_jaccard_is_lowest_for_split_cluster():
    labelings = np.array([[0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1]])
    assert ResampleAgreement(2, labelings).compute_cluster_jaccard().min() == pytest.approx(
        (1 + 1 / 2) / 2
    )
