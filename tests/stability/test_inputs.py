from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bitsift import InputError, choose_k
from bitsift.stability.clusterers.kmeans import fit_kmeans
from tests.stability.blobs import BLOBS, FAST_OPTIONS, NOISE, TRUE_LABELS

DISTANCE_CLUSTERER = AgglomerativeClustering(metric="precomputed", linkage="complete")
SIMILARITY_CLUSTERER = SpectralClustering(affinity="precomputed", assign_labels="cluster_qr")


class CustomParameterClusterer(BaseEstimator):
    """An estimator whose parameter for the number of clusters cannot be inferred."""

    def __init__(self, parts=2):
        self.parts = parts

    def fit(self, X):
        self.labels_ = fit_kmeans(X, self.parts, seed=0)
        return self


@pytest.mark.parametrize(
    ("estimator", "convert", "options"),
    [
        (KMeans(), np.asarray, {}),
        (KMeans(n_init=2), sparse.csr_matrix, {}),
        (GaussianMixture(), pd.DataFrame, {}),
        (make_pipeline(PCA(2), KMeans(n_init=2)), np.ndarray.tolist, {}),
        (DISTANCE_CLUSTERER, pairwise.euclidean_distances, {}),
        (SIMILARITY_CLUSTERER, partial(pairwise.rbf_kernel, gamma=0.2), {}),
        (CustomParameterClusterer(), np.asarray, {"parameter": "parts"}),
        (fit_kmeans, pl.DataFrame, {}),
    ],
)
def test_estimator_and_input_types_are_supported(estimator, convert, options):
    result = choose_k(estimator, convert(BLOBS), **FAST_OPTIONS, **options)
    assert result.labels.tolist() == TRUE_LABELS.tolist()
    assert choose_k(estimator, convert(NOISE), **FAST_OPTIONS, **options).k == 1


def test_text_pipeline_accepts_list_of_strings():
    rng = np.random.default_rng(0)
    texts = [
        " ".join(f"w{word}" for word in rng.integers(120, size=40) + 100 * label)
        for label in TRUE_LABELS
    ]
    pipeline = make_pipeline(TfidfVectorizer(), KMeans(n_init=3))
    assert choose_k(pipeline, texts, max_k=4, resamples=3).labels.tolist() == TRUE_LABELS.tolist()


def test_duplicate_rows_do_not_form_clusters():
    assert choose_k(None, np.repeat(NOISE[:40], 6, axis=0)).k == 1
    result = choose_k(None, np.repeat(BLOBS, 3, axis=0), **FAST_OPTIONS)
    assert result.clusters["size"].to_list() == [180, 150, 120]
    assert choose_k(None, np.ones((30, 2))).k == 1


@pytest.mark.parametrize(
    "outliers",
    [
        [[30, 0]],
        [[25, 0], [25, 1], [-12, 20]],
        [[0, 5000], [0, 2000], [0, 900], [0, 1000], [0, 3000]],
    ],
)
def test_outliers_are_unlabelled(outliers):
    result = choose_k(None, np.vstack([[np.nan, 0], BLOBS, outliers]), n_jobs=1)
    assert result.labels.tolist() == [-1, *TRUE_LABELS, *[-1] * len(outliers)]
    assert "data row 152" in result.notes[1]


def test_outlier_in_precomputed_matrix_is_unlabelled():
    distances = pairwise.euclidean_distances(np.vstack([[30, 0], BLOBS]))
    result = choose_k(DISTANCE_CLUSTERER, distances, **FAST_OPTIONS)
    assert result.labels.tolist() == [-1, *TRUE_LABELS]


def test_small_distant_cluster_is_not_removed_as_outliers():
    result = choose_k(None, np.vstack([BLOBS, NOISE[:6] + 100]), **FAST_OPTIONS)
    assert result.clusters["size"].to_list() == [60, 50, 40, 6]


@pytest.mark.parametrize("options", [{"columns": [1, 2]}, {"exclude": [0]}])
def test_integer_column_names_are_accepted(options):
    frame = pd.DataFrame(np.column_stack([NOISE[:, 0], BLOBS]))
    assert choose_k(None, frame, **FAST_OPTIONS, **options).columns == ("1", "2")


@pytest.mark.parametrize(
    "convert", [partial(pd.DataFrame, index=range(300, 0, -2)), pl.DataFrame, dict]
)
def test_column_transformer_receives_named_columns(convert):
    frame = convert({"name": ["a"] * 150, "kind": ["b"] * 150, "x": BLOBS[:, 0], "y": BLOBS[:, 1]})
    transformer = make_column_transformer(
        (StandardScaler(), ["x", "y"]), (OneHotEncoder(), ["kind"])
    )
    result = choose_k(make_pipeline(transformer, KMeans(n_init=2)), frame, **FAST_OPTIONS)
    assert result.labels.tolist() == TRUE_LABELS.tolist()


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_imputer_receives_missing_values(convert):
    X = np.column_stack([BLOBS, np.where(np.arange(150) % 5, NOISE[::-1, 0], np.nan)])
    result = choose_k(make_pipeline(SimpleImputer(), KMeans(n_init=2)), convert(X), **FAST_OPTIONS)
    assert result.labels.tolist() == TRUE_LABELS.tolist()


def test_excluded_columns_and_rows_are_reported_in_notes():
    x, y = BLOBS.T.copy()
    x[4], y[7] = np.nan, -9999
    mostly_missing = np.where(np.arange(150) < 20, NOISE[:, 0], np.nan)
    frame = pl.DataFrame(
        {"n": range(150), "name": "a", "x": x, "y": y, "rare": mostly_missing, "class": TRUE_LABELS}
    )
    result = choose_k(None, frame, **FAST_OPTIONS)
    assert result.columns == ("x", "y")
    assert np.flatnonzero(result.labels != TRUE_LABELS).tolist() == [4, 7]
    notes = " ".join(result.notes)
    assert all(text in notes for text in ("'n'", "'name'", "'rare'", "'class'", "row 5", "row 8"))
    assert choose_k(None, frame, columns=["X", "class"], **FAST_OPTIONS).columns == ("x", "class")


@pytest.mark.parametrize(
    ("estimator", "X", "options", "message"),
    [
        (None, BLOBS[:5], {}, "5 usable rows"),
        (None, [], {}, "too few"),
        (None, "rows.csv", {}, "read_table"),
        (None, [[1, 2], [3]], {}, "one length"),
        (None, np.where(BLOBS > 10, np.inf, BLOBS), {}, "inf cannot be clustered"),
        (None, {"name": ["a", "b"] * 9}, {}, "no numeric column"),
        (
            None,
            {"name": ["a", "b"] * 9},
            {"columns": "name"},
            "`columns` must name numeric.*'name'",
        ),
        (None, BLOBS, {"max_k": 1}, "`max_k` .* at least 2"),
        (None, BLOBS, {"max_k": 10**6}, "`max_k` .* at most 500"),
        (None, BLOBS, {"criterion": "elbow"}, "`criterion` must be one of"),
        (None, BLOBS, {"truth": [0, 1]}, "`truth` has 2 labels for 150 rows"),
        (BLOBS, KMeans(), {}, "first argument"),
        (KMeans, BLOBS, {}, "not its class"),
        (DBSCAN(), BLOBS, {}, "Set `parameter`"),
        (DISTANCE_CLUSTERER, BLOBS, {}, "square"),
        (None, pd.DataFrame(BLOBS, columns=["a", "a"]), {}, "Several columns are named 'a'"),
        (None, pd.DataFrame(BLOBS, columns=[1, "1"]), {}, "Several columns are named '1'"),
        (None, pd.DataFrame(BLOBS), {"exclude": [2]}, "no column named '2'"),
        (make_pipeline(SimpleImputer(), KMeans()), BLOBS, {"columns": ["x0"]}, "`X` unchanged"),
    ],
)
def test_invalid_input_raises_input_error(estimator, X, options, message):
    with pytest.raises(InputError, match=message):
        choose_k(estimator, X, **options)
