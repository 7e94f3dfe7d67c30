"""Refit the constants of the default criterion of `choose_k`, and validate them on held-out tables.

python -m benchmarks.choose_k_refit
"""

from dataclasses import dataclass, replace

from benchmarks import point_sets
from benchmarks.choose_k import HELD_OUT_SEEDS, load_public_datasets
from benchmarks.harness import run_parts
from benchmarks.refit import print_refit, refit_settings
from bitsift.stability.clusterers.problem import Problem
from bitsift.stability.selection.criteria import DEFAULT_CRITERION
from bitsift.stability.selection.inputs import Dataset, build_dataset
from bitsift.stability.selection.pipeline import (
    SearchOptions,
    build_default_clusterers,
    build_method_problems,
    run_selection,
)
from bitsift.stability.selection.settings import DEFAULT_SETTINGS

TRAINING_SEEDS = range(5)
#: One value on each side of the current value of every field.
GRID = frozendict(
    {
        "separation.min_valley_depth": (0.1, 0.3),
        "separation.min_valley_z_score": (1.3, 2.3),
        "separation.weak_valley_depth": (0.6, 0.95),
        "separation.weak_valley_z_score": (1.5, 2.5),
        "separation.max_weak_valley_fraction": (0.1, 0.5),
        "separation.bandwidth": (0.07, 0.13),
        "separation.min_adjacency_fraction": (0.1, 0.3),
        "separation.min_convex_accuracy": (0.8, 0.97),
        "separation.max_cut_fraction": (0.001, 0.016),
        "min_jaccard": (0.6, 0.8),
        "significant_valley_z_score": (2.0, 3.0),
        "strict_min_jaccard": (0.8, 0.95),
        "weak_valley_factor": (0.5, 1.0),
        "decisive_valley_depth": (0.4, 0.8),
        "decisive_jaccard": (0.9, 0.99),
        "finer_score_ratio": (0.8, 1.0),
        "finer_jaccard_tolerance": (0.0, 0.1),
    }
)
_OPTIONS = SearchOptions(DEFAULT_CRITERION, max_k=None, resamples=20, random_state=0, n_jobs=1)


@dataclass(frozen=True)
class Case:
    """A table, prepared as ``choose_k(None, X)`` prepares it, and its true number of clusters."""

    problems: dict[str, Problem]
    dataset: Dataset
    true_k: int


def _memoise_fits(clusterer):
    """Cache the labels of `clusterer`, which do not depend on the settings."""
    labels_by_key = {}

    def fit(X, k, seed):
        if (key := (hash(X.tobytes()), k, seed)) not in labels_by_key:
            labels_by_key[key] = clusterer.fit(X, k, seed).astype("int16")
        return labels_by_key[key]

    return replace(clusterer, fit=fit)


def build_case(X, true_k):
    clusterers = [_memoise_fits(each) for each in build_default_clusterers(DEFAULT_CRITERION)]
    dataset = build_dataset(X, clusterers[0])
    problems, _ = build_method_problems(clusterers, X, dataset, _OPTIONS, infer_scaling=True)
    return Case(problems, dataset, true_k)


def generate_splits(seeds):
    """Return the clustered, the non-convex and the null cases, one per family and seed."""
    clustered, nonconvex, null = [], [], []
    for seed in seeds:
        for family in point_sets.CLUSTERED_FAMILIES:
            X, labels = point_sets.generate_clustered(family, seed)
            clustered.append(build_case(X, int(labels.max()) + 1))
        for family in point_sets.NONCONVEX_FAMILIES:
            nonconvex.append(build_case(point_sets.generate_nonconvex(family, seed), 2))
        for family in point_sets.NULL_FAMILIES:
            null.append(build_case(point_sets.generate_null(family, seed), 1))
    return {"Clustered": clustered, "Crescents and rings": nonconvex, "No clusters": null}


def is_k_correct(settings, case):
    options = replace(_OPTIONS, settings=settings)
    return run_selection(case.problems, case.dataset, options, notes=()).k == case.true_k


def benchmark_refit():
    """The number of tables with the correct k, under the current and the refitted constants."""
    held_out_splits = generate_splits(HELD_OUT_SEEDS)
    held_out_splits["Public"] = [build_case(X, k) for _, X, k in load_public_datasets()]
    training_cases = [case for cases in generate_splits(TRAINING_SEEDS).values() for case in cases]
    print_refit(
        refit_settings(
            DEFAULT_SETTINGS, GRID, is_k_correct, training_cases, held_out_splits, max_case_score=1
        )
    )


if __name__ == "__main__":
    run_parts(refit=benchmark_refit)
