"""Clustering of the sequences of a collection by their pattern measures."""

from dataclasses import replace

import numpy as np
import polars as pl

from bitsift.cvm.result import PatternResult
from bitsift.data.errors import Argument, InputError
from bitsift.resampling import Seed
from bitsift.stability.selection.api import choose_k

_MIN_SEQUENCES = 12


def add_clusters(result: PatternResult, seed: Seed, n_jobs: int | None) -> PatternResult:
    """Add cluster labels, numbered by descending cluster size and null where h is undefined."""
    measures = result.sequences.with_columns(x1=pl.col("x").arr.first())
    is_defined = measures["h"].is_not_null().to_numpy()
    if is_defined.sum() < _MIN_SEQUENCES:
        raise InputError(
            t"{Argument('cluster', True)} requires at least {_MIN_SEQUENCES} sequences with a "
            t"defined h, got {is_defined.sum()}. If a text file has one document per line, read "
            t"it with {Argument('lines', True)}."
        )
    # After these transforms each feature has a standard error of about 1 / sqrt(length).
    # Standardising would inflate a feature that contains only sampling noise.
    features = measures.filter(is_defined).select(
        pl.col("h", "next_nearest_g").log(), 2 * pl.col("x1").sqrt().arcsin()
    )
    selection = choose_k(
        None, features.to_numpy(), standardize=False, random_state=seed, n_jobs=n_jobs
    )
    labels = np.full(len(measures), -1)
    labels[is_defined] = selection.labels
    cluster_column = pl.Series("cluster", labels).replace(-1, None)
    clusters = (
        measures.with_columns(cluster_column)
        .drop_nulls("cluster")
        .group_by("cluster")
        .agg(pl.len().alias("size"), pl.col("h", "next_nearest_g", "x1").median())
        .sort("cluster")
    )
    return replace(
        result,
        seed=selection.seed,
        sequences=result.sequences.clone().insert_column(1, cluster_column),
        clusters=clusters,
        stability_curve=selection.stability_curve,
    )
