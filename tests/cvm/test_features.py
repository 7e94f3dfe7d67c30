"""The `PatternFeatures` transformer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsift import PatternFeatures
from tests.cvm.oracles import SENTENCE, simulate_chains


@parametrize_with_checks([PatternFeatures()])
def test_pattern_features_passes_estimator_checks(estimator, check):
    check(estimator)


def test_features_are_finite_and_match_measure_patterns():
    texts = [SENTENCE * 1000, "", "a", None, "東京"]
    features = PatternFeatures().set_output(transform="pandas").fit_transform(pd.Series(texts))
    assert np.isfinite(features.to_numpy()).all()
    assert features["log_h"].tolist() == pytest.approx([np.log(0.707107), 0, 0, 0, 0], abs=1e-3)
    assert features["z3"][0] == pytest.approx(0.2, abs=1e-3)


def test_features_of_sample_are_independent_of_other_samples():
    features = PatternFeatures().fit([SENTENCE, "Honolulu"])
    for text in ("abba", "GATTACA", "東京"):
        np.testing.assert_allclose(
            features.transform([text])[0], features.transform([text, SENTENCE])[0]
        )


def test_features_separate_chains_with_different_h():
    rng = np.random.default_rng(0)
    chains = np.vstack([simulate_chains(rng, 200, 100, h=h)[0] for h in (0.75, 1.25)])
    labels = np.repeat([0, 1], 100)
    model = make_pipeline(PatternFeatures(), LogisticRegression()).fit(chains[::2], labels[::2])
    assert model.score(chains[1::2], labels[1::2]) > 0.97
