import numpy as np
import pytest
from sklearn.datasets import load_iris

from bitsift import InputError, choose_k, stability
from bitsift.stability.geometry.moments import compute_bits_saved, compute_moments
from bitsift.stability.metrics.run_scores import compute_pairwise_ari

IRIS = load_iris().data


def test_iris_prediction_strength_matches_r_fpc():
    strengths = [
        stability.prediction_strength("kmeans", IRIS, k, resamples=100).mean for k in range(2, 7)
    ]
    assert strengths == pytest.approx([0.97, 0.76, 0.58, 0.61, 0.53], abs=0.08)
    assert choose_k("kmeans", IRIS, criterion="prediction-strength", resamples=100, max_k=6).k == 2


def test_iris_cluster_stability_matches_r_fpc():
    labels, jaccard = stability.cluster_stability("kmeans", IRIS, 3)
    jaccard_by_size = dict(zip(np.bincount(labels).tolist(), jaccard.mean, strict=True))
    assert jaccard_by_size == pytest.approx({50: 1.0, 62: 0.96, 38: 0.95}, abs=0.03)
    assert jaccard.scores.shape == (100, 3)


def test_random_labels_score_at_baseline():
    def draw_labels(X, k, seed):
        return np.random.default_rng([seed, int(X.sum() * 10)]).integers(k, size=len(X))

    assert stability.resampling_stability(draw_labels, IRIS, 3).mean == pytest.approx(0, abs=0.02)
    assert stability.lange_instability(draw_labels, IRIS, 3).mean == pytest.approx(1, abs=0.05)
    assert stability.lange_instability("kmeans", IRIS, 2).mean < 0.05


def test_pairwise_ari_standard_error_matches_jackknife():
    runs = list(np.random.default_rng(0).integers(-1, 3, size=(6, 40)))
    leave_one_out = [compute_pairwise_ari(runs[:i] + runs[i + 1 :]).mean for i in range(6)]
    expected = np.sqrt(5 * np.var(leave_one_out))
    assert compute_pairwise_ari(runs).standard_error == pytest.approx(expected)


def test_k_above_half_the_row_count_raises():
    with pytest.raises(InputError, match=r"k=11 .* at most 10"):
        stability.resampling_stability("kmeans", IRIS[:20], 11)


def compute_bits(points, labels):
    return compute_bits_saved(compute_moments(points - points.mean(axis=0), labels.astype(int)))


def test_bits_saved_match_analytic_values():
    rng = np.random.default_rng(0)
    normal, uniform = rng.normal(size=(100_000, 2)), rng.random((100_000, 2))
    assert compute_bits(uniform, uniform[:, 0] > 0.5) == pytest.approx(0, abs=0.01)
    half_normal_bits = -np.log2(1 - 2 / np.pi) / 2 - 1
    assert compute_bits(normal, normal[:, 0] > 0) == pytest.approx(half_normal_bits, abs=0.01)
    labels = rng.random(len(normal)) > 0.5
    mixture = normal + np.outer(labels, [20, 0])
    mixture_bits = compute_bits(mixture, labels)
    assert mixture_bits == pytest.approx(np.log2(1 + 10**2) / 2 - 1, abs=0.01)
    transformed = mixture @ [[1000, 3], [0, 0.5]]
    assert compute_bits(transformed, labels) == pytest.approx(mixture_bits, abs=0.01)
