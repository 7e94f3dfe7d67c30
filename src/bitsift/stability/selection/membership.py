"""Per-row and per-cluster outputs of the selected clustering."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.data.table import Table
from bitsift.resampling import parallel_map
from bitsift.stability.geometry.moment_kernels import compute_pooled_covariance
from bitsift.stability.geometry.moments import (
    compute_moments,
    compute_scatters,
    compute_whitening_matrices,
    transfer_labels,
)
from bitsift.stability.metrics.consensus import consensus_clustering
from bitsift.stability.metrics.relabelling import relabel_by_size
from bitsift.stability.metrics.run_scores import compute_cluster_recovery
from bitsift.stability.selection.feature_selection import Features
from bitsift.stability.selection.search import Search

#: A cluster whose Jaccard index in a run is at most this counts as dissolved (Hennig 2007).
_MAX_DISSOLVED_JACCARD = 0.5


@dataclass(frozen=True)
class Membership:
    """The fields of `Choice` of the same names, for the clustered rows only."""

    labels: np.ndarray
    consensus_labels: np.ndarray
    confidence: np.ndarray
    clusters: pl.DataFrame


def compute_membership(
    search: Search,
    k: int,
    points: np.ndarray,
    sample_indices: np.ndarray,
    first_occurrences: np.ndarray,
) -> Membership:
    """Extend the clustering of the searched sample to all rows, and compute the consensus.

    Parameters
    ----------
    search
        The search of the selected method.
    k
        The selected number of clusters.
    points
        The projection of all rows.
    sample_indices
        The rows of `points` that `search` clustered.
    first_occurrences
        For each row, the index of the row whose label it takes.

    Returns
    -------
    Membership
        The clusters, numbered in descending order of size.
    """
    if k == 1:
        labels = np.zeros(len(points), int)
        subsample_labels = [labels]
    else:
        runs = [search.trials[k].labels, *search.trials[k].subsample_labels]
        if len(sample_indices) < len(points):
            shared = points, sample_indices, first_occurrences
            runs = parallel_map(
                _extend_labels, runs, shared=shared, n_jobs=search.n_jobs, local=True
            )
        labels, *subsample_labels = runs
        labels = relabel_by_size(labels).astype(int)
    recovery = compute_cluster_recovery(
        labels[sample_indices], [run[sample_indices] for run in subsample_labels]
    )
    clusters = pl.DataFrame(
        {
            "size": np.bincount(labels),
            "stability": recovery.mean,
            "standard_error": recovery.standard_error,
            "dissolved": np.mean(recovery.scores <= _MAX_DISSOLVED_JACCARD, axis=0),
        }
    ).with_row_index("cluster")
    consensus = consensus_clustering(subsample_labels, labels)
    return Membership(labels, consensus.labels, consensus.confidence, clusters)


def _extend_labels(
    points: np.ndarray,
    sample_indices: np.ndarray,
    first_occurrences: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    """Predict the labels of the rows outside the sample from the `labels` of the sample."""
    is_labelled = labels >= 0
    train_points = points[sample_indices[is_labelled]]
    all_labels = transfer_labels(train_points, labels[is_labelled].astype(int), points)
    all_labels[sample_indices] = labels
    return all_labels.take(first_occurrences).astype(np.int16)


def build_centres_table(features: Features | None, labels: np.ndarray) -> pl.DataFrame:
    """Tabulate each cluster's mean of each feature, and the z-score of that mean."""
    if features is None:
        return pl.DataFrame()
    values, sizes = features.values, np.bincount(labels)
    means = np.column_stack([np.bincount(labels, column) / sizes for column in values.T])
    scales = values.std(axis=0)
    return pl.DataFrame(
        {
            "cluster": np.repeat(np.arange(len(sizes)), len(features.names)),
            "column": features.names * len(sizes),
            "mean": means.ravel(),
            "deviations": ((means - values.mean(axis=0)) / np.where(scales, scales, 1)).ravel(),
        }
    )


def project_to_plane(
    features: Features | None, points: np.ndarray, labels: np.ndarray
) -> tuple[pl.DataFrame, tuple[str, str] | None]:
    """Return two coordinates per row, and the axis titles if the coordinates are features.

    With more than two features, the coordinates are the leading linear discriminants, or the
    leading principal components if there is one cluster.
    """
    axis_titles = None
    if features and len(features.names) <= 2:
        coordinates, axis_titles = features.values, (features.names[0], [*features.names, "Row"][1])
    elif labels.any():
        moments = compute_moments(points, labels)
        whitening = compute_whitening_matrices(compute_pooled_covariance(moments))
        total = compute_scatters(moments.sum(axis=0)[None])[0]
        # Two clusters have one discriminant. The small quadratic term breaks the tie among the
        # other directions in favour of the leading principal axis.
        scatter = whitening @ (total + 1e-3 * total @ total / total.trace()) @ whitening.T
        coordinates = points @ (whitening.T @ np.linalg.eigh(scatter)[1][:, ::-1][:, :2])
    else:
        coordinates = points
    y = coordinates[:, 1] if coordinates.shape[1] > 1 else np.arange(1.0, len(coordinates) + 1)
    return pl.DataFrame({"x": coordinates[:, 0], "y": y, "cluster": labels}), axis_titles


def build_assignments_table(table: Table | None, outputs: dict[str, np.ndarray]) -> pl.DataFrame:
    """Return the per-row `outputs`, followed by the input columns under unique names."""
    frame = pl.DataFrame(outputs, nan_to_null=True)
    if table is None:
        return frame
    for column in table.frame if table.raw_frame is None else table.raw_frame:
        name = column.name
        while name in frame.columns:
            name += "_input"
        frame = frame.hstack([column.alias(name)])
    return frame
