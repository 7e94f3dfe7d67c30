"""The public functions that select a number of clusters."""

from collections.abc import Mapping

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import ColumnLike
from bitsift.resampling import Seed
from bitsift.stability.clusterers.adapters import ClustererLike, coerce_clusterer
from bitsift.stability.clusterers.problem import DataLike, build_problem
from bitsift.stability.selection.criteria import DEFAULT_CRITERION
from bitsift.stability.selection.inputs import ColumnNames, Dataset, build_dataset
from bitsift.stability.selection.pipeline import (
    SearchOptions,
    build_default_clusterers,
    build_method_problems,
    run_selection,
)
from bitsift.stability.selection.result import Choice


def choose_k(
    estimator: ClustererLike | None,
    X: DataLike,
    *,
    max_k: int | None = None,
    criterion: str = DEFAULT_CRITERION,
    resamples: int = 20,
    indices: bool = False,
    parameter: str | None = None,
    standardize: bool | None = None,
    columns: ColumnNames = None,
    exclude: ColumnNames = None,
    truth: str | ColumnLike | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> Choice:
    """Select the number of clusters in the rows of `X`, which may be 1.

    Parameters
    ----------
    estimator
        A scikit-learn-style clusterer or pipeline, a function of (X, k, seed) that returns labels,
        or the name of an algorithm. None compares "kmeans", "ellipsoids" and the connected
        components of the neighbour graph ("islands").
    X
        An array, a sparse matrix, a frame, a `Table`, or the square matrix for an estimator set to
        "precomputed". A frame's identifier and text columns are excluded, with a note.
    max_k
        The largest k to fit. By default the range widens automatically, up to 100.
    criterion
        "stable-bits", or a published criterion: "resampling", "prediction-strength", "lange",
        "jaccard", "ari-ch", "silhouette", "calinski-harabasz", "davies-bouldin" or "dunn".
    resamples
        The number of resamples for each k that can still attain the best score.
    indices
        Whether to add the silhouette, Calinski-Harabasz, Davies-Bouldin and Dunn indices to the
        curve, and to compute the prediction strength and Lange's instability of the best values
        of k.
    parameter
        The estimator's parameter for the number of clusters, if its name cannot be inferred.
    standardize
        Whether to scale every column to unit variance. By default an algorithm given by name is
        run both ways, and any other estimator receives the columns unscaled.
    columns, exclude
        The columns to use, or to exclude.
    truth
        Ground-truth labels, or the name of their column. They are used only to score the result.
    random_state
        The seed of the fits, the resamples and the null test.
    n_jobs
        The number of threads; -1 uses all cores. It does not affect the result.

    Returns
    -------
    Choice
        The selected k, each row's cluster, and the scores of every k that was fitted.

    Examples
    --------
    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(150, 2))
    >>> choose_k(None, noise).k
    1
    >>> choose_k(None, noise + np.repeat([[0, 0], [9, 0], [0, 9]], 50, axis=0)).k
    3
    """
    options = SearchOptions(criterion, max_k, resamples, random_state, n_jobs, indices, standardize)
    if estimator is None:
        clusterers = build_default_clusterers(criterion)
    else:
        clusterers = [coerce_clusterer(estimator, parameter)]
    dataset = build_dataset(X, clusterers[0], columns, exclude, truth)
    infer_scaling = estimator is None or isinstance(estimator, str)
    problems, notes = build_method_problems(
        clusterers, X, dataset, options, infer_scaling=infer_scaling
    )
    return run_selection(problems, dataset, options, notes)


def compare_clusterers(
    candidates: Mapping[str, tuple[ClustererLike, DataLike]],
    *,
    max_k: int | None = None,
    criterion: str = DEFAULT_CRITERION,
    resamples: int = 20,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> Choice:
    """Select k jointly with an algorithm or a representation of the rows.

    Parameters
    ----------
    candidates
        A pair (estimator, X) per name. Every X must represent the same rows, and all candidates are
        scored on the same resamples.
    max_k, criterion, resamples, random_state, n_jobs
        As in `choose_k`.

    Returns
    -------
    Choice
        The result of the best candidate. Its `comparison` has the best k and score of each.

    Examples
    --------
    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(100, 2))
    >>> blobs = noise + np.repeat([[0, 0], [9, 0]], 50, axis=0)
    >>> best = compare_clusterers({"noise": ("kmeans", noise), "blobs": ("kmeans", blobs)})
    >>> best.method, best.comparison["k"].to_list()
    ('blobs', [1, 2])
    """
    options = SearchOptions(criterion, max_k, resamples, random_state, n_jobs, exhaustive=True)
    if not isinstance(candidates, Mapping) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in candidates.values()
    ):
        raise InputError(t"{Argument('candidates')} must map each name to a tuple (estimator, X).")
    problems = {
        str(name): build_problem(coerce_clusterer(estimator), X)
        for name, (estimator, X) in candidates.items()
    }
    row_counts = {len(problem) for problem in problems.values()}
    if len(row_counts) != 1:
        raise InputError(
            t"{Argument('candidates')} must have one or more entries, all with the same rows, "
            t"got the row counts {sorted(row_counts)}."
        )
    notes = [note for problem in problems.values() for note in problem.clusterer.notes]
    return run_selection(problems, Dataset(row_counts.pop()), options, notes)
