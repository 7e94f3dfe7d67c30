"""Projection of any input matrix to a few dimensions, in which clusters are measured and drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import shortest_path
lazy from scipy.spatial import KDTree
lazy from sklearn.preprocessing import normalize
lazy from sklearn.utils.extmath import randomized_svd

from bitsift.resampling import draw_subsample

type FloatMatrix = np.ndarray | sparse.csr_array[np.float64]
#: The meaning of the entries of a precomputed matrix.
type PairwiseKind = Literal["distance", "similarity"]

MAX_DIMENSIONS = 20
#: A sparse matrix with more columns than this is treated as term counts or term weights.
_MAX_DENSE_COLUMNS = 200
#: A precomputed matrix with a lower fraction of non-zero entries is treated as a neighbour graph.
_MAX_GRAPH_DENSITY = 0.15
#: The maximum number of rows from which the principal axes are estimated.
_MAX_PCA_ROWS = 10_000
_MAX_LANDMARKS = 1000
_NEIGHBOUR_COUNT = 10


@dataclass(frozen=True)
class Geometry:
    """The rows, projected on their leading principal axes.

    Attributes
    ----------
    points
        One centred point per row.
    dithered_points
        The same, after adding to each value uniform noise of the width of its column's quantisation
        step. The gaps between the levels of an ordinal scale then do not count as valleys.
    """

    points: np.ndarray
    dithered_points: np.ndarray

    def select_rows(self, row_indices: np.ndarray) -> Geometry:
        """Return the geometry of a subset of the rows."""
        return Geometry(self.points[row_indices], self.dithered_points[row_indices])

    @cached_property
    def neighbours(self) -> np.ndarray:
        """The indices of each row's nearest neighbours."""
        return find_nearest_neighbours(self.dithered_points)


def find_nearest_neighbours(points: np.ndarray) -> np.ndarray:
    """Return the indices of each point's 10 approximate nearest neighbours.

    Parameters
    ----------
    points
        The rows-by-features matrix.

    Returns
    -------
    numpy.ndarray
        One row per point, nearest first. It has n - 1 columns for n <= 10 points.
    """
    _, indices = KDTree(points).query(points, min(_NEIGHBOUR_COUNT + 1, len(points)), eps=0.5)
    return np.asarray(indices)[:, 1:]


def embed_rows(
    data: FloatMatrix,
    pairwise_kind: PairwiseKind | None = None,
    column_scales: np.ndarray | None = None,
) -> Geometry:
    """Project the rows of a matrix to at most `MAX_DIMENSIONS` dimensions.

    Parameters
    ----------
    data
        A dense, sparse or precomputed matrix.
    pairwise_kind
        The meaning of the entries if `data` is precomputed, and None if its columns are features.
    column_scales
        The divisors of the columns, if they have been standardised.

    Returns
    -------
    Geometry
        The projected rows.
    """
    row_count, column_count = data.shape
    # A covariance estimate needs about ten rows per dimension.
    n_components = min(MAX_DIMENSIONS, max(2, row_count // 10))
    if pairwise_kind:
        points = _embed_precomputed(data, pairwise_kind, n_components)
        return Geometry(points, points)
    if not isinstance(data, np.ndarray):
        if column_count > _MAX_DENSE_COLUMNS and data.nnz < row_count * column_count / 2:
            points = _embed_term_matrix(data, n_components)
            return Geometry(points, points)
        data = data.toarray()
    centred = data - data.mean(axis=0)
    sample = centred[draw_subsample(row_count, min(1, _MAX_PCA_ROWS / row_count), seed=0)]
    axes = _compute_principal_axes(sample, n_components)
    points = centred @ axes
    steps = _find_quantisation_steps(sample, 1.0 if column_scales is None else 1 / column_scales)
    quantised = np.flatnonzero(steps > 1e-3 * sample.std(axis=0))
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (row_count, len(quantised)))
    noise *= steps[quantised]
    return Geometry(points, points + noise @ axes[quantised] if len(quantised) else points)


def _compute_principal_axes(centred: np.ndarray, n_components: int) -> np.ndarray:
    """Return the leading axes as columns, limited to the numerical rank of `centred`."""
    axes: np.ndarray
    if min(centred.shape) > 300:
        _, singular_values, axes = randomized_svd(centred, n_components, random_state=0)
    else:
        _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    rank = int(np.count_nonzero(singular_values > 1e-7 * singular_values[0]))
    return axes[: min(n_components, max(1, rank))].T


def _find_quantisation_steps(sample: np.ndarray, unit_step: float | np.ndarray) -> np.ndarray:
    """Return each column's smallest positive difference between values.

    A column with at most three distinct values is categorical and has step 0, unless that
    difference equals `unit_step`, which is 1 in the column's original units.
    """
    gaps = np.diff(np.sort(sample, axis=0), axis=0)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    is_quantised = (np.count_nonzero(gaps, axis=0) >= 3) | np.isclose(steps, unit_step, atol=0)
    return np.where(is_quantised, steps, 0)


def _embed_term_matrix(counts: sparse.csr_array[np.float64], n_components: int) -> np.ndarray:
    """Apply latent semantic analysis to square-rooted rows, normalised to remove their length."""
    damped = counts.copy()
    damped.data = np.sign(damped.data) * np.sqrt(np.abs(damped.data))
    left_vectors, singular_values, _ = randomized_svd(
        normalize(damped), n_components + 1, random_state=0
    )
    points: np.ndarray = normalize(left_vectors * singular_values)
    points -= points.mean(axis=0)
    # The first component is the direction common to all rows, and is dropped.
    points = points[:, 1:]
    rotated: np.ndarray = points @ _compute_principal_axes(points[:_MAX_PCA_ROWS], n_components)
    return rotated


def _embed_precomputed(matrix: FloatMatrix, kind: PairwiseKind, n_components: int) -> np.ndarray:
    """Apply classical multidimensional scaling, using only the columns of landmark rows."""
    row_count = matrix.shape[0]
    landmarks = draw_subsample(row_count, min(1, _MAX_LANDMARKS / row_count), seed=0)
    gram = -_compute_squared_distances(matrix, kind, landmarks) / 2
    gram -= gram[landmarks].mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh((gram[landmarks] + gram[landmarks].T) / 2)
    # Eigenvalues comparable to the most negative one are artefacts of non-Euclidean distances.
    threshold = max(1e-9 * eigenvalues.max(), -2 * eigenvalues.min())
    components = np.flatnonzero(eigenvalues > threshold)[::-1][:n_components]
    points = gram @ (eigenvectors[:, components] / np.sqrt(eigenvalues[components]))
    return points - points.mean(axis=0) if len(components) else np.zeros((row_count, 1))


def _compute_squared_distances(
    matrix: FloatMatrix, kind: PairwiseKind, landmarks: np.ndarray
) -> np.ndarray:
    """Convert the `landmarks` columns of a precomputed matrix to squared distances.

    A similarity kernel is inverted, since its embedding would make a unimodal sample multimodal.
    """
    columns = matrix[:, landmarks]
    block = columns if isinstance(columns, np.ndarray) else columns.toarray()
    squared_distances: np.ndarray
    if np.count_nonzero(block) < _MAX_GRAPH_DENSITY * block.size and block.min() >= 0:
        graph, unweighted = sparse.csr_array(matrix), kind == "similarity"
        paths = shortest_path(graph, directed=False, unweighted=unweighted, indices=landmarks).T
        disconnected_length = 2 * paths[np.isfinite(paths)].max() + 1
        squared_distances = np.nan_to_num(paths, posinf=disconnected_length) ** 2
    elif kind == "distance":
        squared_distances = block**2
    elif block.min() < 0:
        # Inner products. The omitted squared norms cancel in double centring.
        squared_distances = -2 * block
    else:
        squared_distances = -np.log(np.maximum(block, block[block > 0].min()))
    return squared_distances
