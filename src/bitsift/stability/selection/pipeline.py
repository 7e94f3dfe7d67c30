"""The stages from validated arguments to a `Choice`: methods, sampling, search and result."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bitsift.data.errors import Argument, InputError, check_choice, check_count
from bitsift.resampling import (
    Seed,
    draw_subsample,
    get_recorded_seed,
    limit_native_threads,
    spawn_seeds,
)
from bitsift.stability.clusterers.adapters import CONNECTED_COMPONENTS, Clusterer, coerce_clusterer
from bitsift.stability.clusterers.problem import DataLike, Problem, build_problem
from bitsift.stability.metrics.agreement import score_against_truth
from bitsift.stability.selection.criteria import CRITERIA, DEFAULT_CRITERION
from bitsift.stability.selection.decision import Decision, select_method_and_k
from bitsift.stability.selection.feature_selection import (
    compute_scale_ratio,
    find_first_occurrences,
)
from bitsift.stability.selection.inputs import Dataset
from bitsift.stability.selection.membership import (
    Membership,
    build_assignments_table,
    build_centres_table,
    compute_membership,
    project_to_plane,
)
from bitsift.stability.selection.result import Choice
from bitsift.stability.selection.search import MAX_K_LIMIT, Search
from bitsift.stability.selection.settings import DEFAULT_SETTINGS, StableBitsSettings

#: Above this ratio of column standard deviations, standardised columns are also searched.
_UNEQUAL_SCALE_RATIO = 1.5
#: Above this ratio the columns are assumed to have different units, and are standardised first.
_DIFFERENT_UNITS_RATIO = 10
_MAX_RESAMPLES = 1000
#: The rows of a smaller cluster are outliers, up to this fraction of all rows.
_MIN_CLUSTER_SIZE, _MAX_OUTLIER_FRACTION = 3, 0.1
_MAX_OUTLIER_PASSES = 3
_MAX_REPORTED_WARNINGS = 3


@dataclass(frozen=True)
class SearchOptions:
    """The validated options of a search for k.

    Attributes
    ----------
    criterion, max_k, resamples, random_state, n_jobs, indices, standardize
        As in `choose_k`.
    exhaustive
        Whether every method is searched in full, as in `compare_clusterers`.
    settings
        The constants of the default criterion.
    """

    criterion: str
    max_k: int | None
    resamples: int
    random_state: Seed
    n_jobs: int | None
    indices: bool = False
    standardize: bool | None = None
    exhaustive: bool = False
    settings: StableBitsSettings = DEFAULT_SETTINGS

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, CRITERIA)
        if self.max_k is not None:
            check_count("max_k", self.max_k, minimum=2, maximum=MAX_K_LIMIT)
        check_count("resamples", self.resamples, minimum=3, maximum=_MAX_RESAMPLES)


def build_default_clusterers(criterion: str) -> list[Clusterer]:
    """Return the algorithms that ``estimator=None`` selects, with the simplest first."""
    if criterion != DEFAULT_CRITERION:
        return [coerce_clusterer("kmeans")]
    return [coerce_clusterer("kmeans"), coerce_clusterer("ellipsoids"), CONNECTED_COMPONENTS]


def build_method_problems(
    clusterers: Sequence[Clusterer],
    X: DataLike,
    dataset: Dataset,
    options: SearchOptions,
    *,
    infer_scaling: bool,
) -> tuple[dict[str, Problem], list[str]]:
    """Build one problem per method, which is a clusterer with or without standardisation.

    Parameters
    ----------
    clusterers
        The algorithms. All must take the same input as the first.
    X, dataset
        The input, and the features that were selected from it.
    options
        The options, of which `standardize` and `criterion` apply.
    infer_scaling
        Whether ``standardize=None`` may standardise the columns. If false, it only adds a note.

    Returns
    -------
    problems : dict
        The problem of each method by name.
    notes : list of str
        The notes on the estimator and on the column scales.
    """
    primary = clusterers[0]
    notes, scalings = list(primary.notes), [bool(options.standardize)]
    if dataset.features is None:
        if options.standardize:
            raise InputError(t"{Argument('standardize', True)} requires dense numeric features.")
    else:
        X = dataset.features.values
        ratio = compute_scale_ratio(X) if options.standardize is None else 1.0
        if infer_scaling and ratio > _UNEQUAL_SCALE_RATIO:
            scalings = [True, False] if ratio > _DIFFERENT_UNITS_RATIO else [False, True]
            scalings = scalings if options.criterion == DEFAULT_CRITERION else scalings[:1]
        elif ratio > _DIFFERENT_UNITS_RATIO and not primary.transform:
            notes.append(
                f"One column is {ratio:,.0f} times as wide as another; see standardize=True."
            )
    by_scaling = {scaled: build_problem(primary, X, standardize=scaled) for scaled in scalings}
    problems = {
        clusterer.name + " on standardised columns" * scaled: replace(problem, clusterer=clusterer)
        for clusterer in clusterers
        for scaled, problem in by_scaling.items()
    }
    return problems, notes


def run_selection(
    problems: dict[str, Problem], dataset: Dataset, options: SearchOptions, notes: Sequence[str]
) -> Choice:
    """Select the method and k, and repeat without any outliers that formed their own clusters.

    Parameters
    ----------
    problems
        The problem of each method by name, all on the rows of `dataset`.
    dataset
        The input.
    options
        The options.
    notes
        Notes to include in the result.

    Returns
    -------
    Choice
        The result of the last pass.
    """
    choice = _run_selection_pass(problems, dataset, options, notes)
    for _ in range(_MAX_OUTLIER_PASSES if options.criterion == DEFAULT_CRITERION else 0):
        cluster_sizes = choice.clusters["size"].to_numpy()
        is_outlier = cluster_sizes[choice.labels[dataset.row_indices]] < _MIN_CLUSTER_SIZE
        max_outliers = _MAX_OUTLIER_FRACTION * len(is_outlier) - len(dataset.outlier_indices)
        if not 0 < is_outlier.sum() <= max_outliers:
            break
        dataset, inlier_indices = dataset.drop_outliers(is_outlier), np.flatnonzero(~is_outlier)
        problems = {name: problem.select_rows(inlier_indices) for name, problem in problems.items()}
        choice = _run_selection_pass(problems, dataset, options, notes)
    return choice


def _run_selection_pass(
    problems: dict[str, Problem], dataset: Dataset, options: SearchOptions, notes: Sequence[str]
) -> Choice:
    (seed,) = spawn_seeds(options.random_state, 1)
    if dataset.features:
        first_occurrences = find_first_occurrences(dataset.features.values)
    else:
        first_occurrences = np.arange(len(dataset.row_indices))
    max_rows = min(problem.clusterer.max_rows for problem in problems.values())
    sample_indices, sampling_notes = _sample_rows(first_occurrences, max_rows, seed)
    searches = {
        name: Search(
            problem.select_rows(sample_indices),
            options.max_k,
            options.resamples,
            seed,
            options.n_jobs,
            options.settings,
        )
        for name, problem in problems.items()
    }
    criterion = CRITERIA[options.criterion]
    # Warnings become notes, since an estimator would repeat them in each of hundreds of fits.
    with limit_native_threads(), warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", UserWarning)
        decision = select_method_and_k(
            searches, criterion, indices=options.indices, exhaustive=options.exhaustive
        )
        points = problems[decision.method].geometry.points
        membership = compute_membership(
            decision.search, decision.k, points, sample_indices, first_occurrences
        )
        choice = _build_choice(decision, membership, points, dataset, options)
    warning_notes = sorted({f"The algorithm warned: {each.message}" for each in caught_warnings})
    all_notes = [*dataset.notes, *notes, *sampling_notes, *warning_notes[:_MAX_REPORTED_WARNINGS]]
    return replace(choice, notes=tuple(dict.fromkeys(all_notes + _format_caveats(decision))))


def _sample_rows(
    first_occurrences: np.ndarray, max_rows: int, seed: int
) -> tuple[np.ndarray, list[str]]:
    """Return the indices of at most `max_rows` non-duplicate rows, and notes on the others."""
    row_count, notes = len(first_occurrences), []
    indices = np.flatnonzero(first_occurrences == np.arange(row_count))
    if duplicate_count := row_count - len(indices):
        notes.append(f"Exact copies of other rows did not shape the clusters: {duplicate_count:,}.")
    if len(indices) > max_rows:
        indices = indices[draw_subsample(len(indices), max_rows / len(indices), seed)]
        notes.append(f"The clusters were found on {max_rows:,} of the rows, and the rest assigned.")
    return indices, notes


def _format_caveats(decision: Decision) -> list[str]:
    """Format the notes on a truncated range of k and on clusters without valleys."""
    search, k, notes = decision.search, decision.k, []
    if search.max_k and search.k_limit < search.max_k:
        notes.append(f"These rows allow no k above {search.k_limit}.")
    is_at_upper_end = 1 < k == search.upper_k < search.distinct_row_count
    if is_at_upper_end and not search.problem.clusterer.ignores_k:
        remedy = "raise --max-k" if search.upper_k == search.max_k else "there may be more clusters"
        notes.append(f"k = {k} is the largest that was tried: {remedy}.")
    if k > 1 and not search.trials[k].separation.has_valleys:
        notes.append(
            "Some of these clusters have no valley between them and may be cuts in one cloud."
        )
    return notes


def _build_choice(
    decision: Decision,
    membership: Membership,
    points: np.ndarray,
    dataset: Dataset,
    options: SearchOptions,
) -> Choice:
    labels = dataset.expand_to_input_rows(membership.labels, -1)
    consensus_labels = dataset.expand_to_input_rows(membership.consensus_labels, -1)
    confidence = dataset.expand_to_input_rows(membership.confidence, np.nan)
    row_outputs = {"cluster": labels, "consensus": consensus_labels, "confidence": confidence}
    coordinates, axis_titles = project_to_plane(dataset.features, points, membership.labels)
    return Choice(
        settings={
            "criterion": options.criterion,
            "max_k": options.max_k,
            "resamples": options.resamples,
            "standardize": options.standardize,
            "indices": options.indices,
        },
        seed=get_recorded_seed(options.random_state),
        k=decision.k,
        reason=decision.reason,
        runners_up=decision.runners_up,
        p_value=decision.p_value,
        method=decision.method,
        stability_curve=decision.stability_curve,
        checks=decision.checks,
        comparison=decision.comparison,
        runs=decision.runs,
        uses_connected_components=decision.search.problem.clusterer.ignores_k,
        source=dataset.table.source if dataset.table else "the data",
        columns=tuple(dataset.features.names if dataset.features else ()),
        labels=labels,
        consensus_labels=consensus_labels,
        confidence=confidence,
        clusters=membership.clusters,
        centres=build_centres_table(dataset.features, membership.labels),
        assignments=build_assignments_table(dataset.table, row_outputs),
        picture=coordinates,
        picture_axes=axis_titles,
        truth=None if dataset.truth is None else score_against_truth(labels, dataset.truth),
    )
