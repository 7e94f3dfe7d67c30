"""The accuracy and the speed of `choose_k`.

python -m benchmarks.choose_k [battery | estimator | generated | winding | shortcuts | speed]
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

from benchmarks import point_sets
from benchmarks.harness import get_data_path, print_table, run_parts, time_call, time_command
from bitsift import choose_k
from bitsift.stability.clusterers.adapters import coerce_clusterer
from bitsift.stability.clusterers.problem import build_problem
from bitsift.stability.selection import default_criterion
from bitsift.stability.selection.search import Search

#: The default criterion was designed on seeds below 20.
HELD_OUT_SEEDS = range(1000, 1012)


def load_public_datasets():
    """Yield the name, the rows and the true k of each public dataset."""
    for path in sorted(get_data_path("points").glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None)
        yield path.stem, table.drop("label").to_numpy(), table["label"].n_unique()


def select_k_by_silhouette(X, max_k):
    """Return the k, up to `max_k`, with the highest silhouette under k-means with 10 starts."""
    sampling_options = {"sample_size": min(len(X), 5000), "random_state": 0}

    def compute_silhouette(k):
        labels = KMeans(k, n_init=10, random_state=0).fit_predict(X)
        return silhouette_score(X, labels, **sampling_options)

    return max(range(2, max_k + 1), key=compute_silhouette)


def _print_accuracy(results):
    """Print the correct count and the errors, from triples (name, true k, selected k)."""
    for title, is_clustered in (("Structured", True), ("Structureless", False)):
        group = [(name, k, selected) for name, k, selected in results if (k > 1) == is_clustered]
        errors = [f"{name} ({selected} for {k})" for name, k, selected in group if selected != k]
        if group:
            print(
                f"{title}: {len(group) - len(errors)} of {len(group)}. Missed: {', '.join(errors)}"
            )


def benchmark_public_datasets(seed_count=3):
    """The default methods on the public datasets, without scaling."""
    datasets = list(load_public_datasets())
    for seed in range(seed_count):
        print(f"Seed {seed}")
        _print_accuracy(
            [(name, k, choose_k(None, X, random_state=seed).k) for name, X, k in datasets]
        )


def benchmark_scikit_learn_estimator():
    """The default criterion with scikit-learn's k-means, and the UCI datasets standardised."""
    _print_accuracy(
        [
            (name, k, choose_k(KMeans(), X, standardize="uci" in name).k)
            for name, X, k in load_public_datasets()
        ]
    )


def benchmark_generated_datasets():
    """Held-out generated datasets. The silhouette search gets a range that contains the true k."""
    correct_counts = {}
    for family in point_sets.CLUSTERED_FAMILIES:
        bitsift_count = silhouette_count = 0
        for seed in HELD_OUT_SEEDS:
            X, labels = point_sets.generate_clustered(family, seed)
            k = labels.max() + 1
            bitsift_count += choose_k(None, X).k == k
            X = scale(X) if family == "mixed units" else X
            silhouette_count += select_k_by_silhouette(X, max(10, k + 3)) == k
        correct_counts[family] = bitsift_count, silhouette_count
    for family in point_sets.NULL_FAMILIES:
        ks = [choose_k(None, point_sets.generate_null(family, seed)).k for seed in HELD_OUT_SEEDS]
        correct_counts[f"no clusters: {family}"] = ks.count(1), 0
    print_table(
        [
            {
                "Family": family,
                "Sets": len(HELD_OUT_SEEDS),
                "bitsift": counts[0],
                "Silhouette": counts[1],
            }
            for family, counts in correct_counts.items()
        ]
    )


def benchmark_nonconvex_datasets():
    """Two crescents, and two concentric rings, of 200 to 2,000 rows."""
    _print_accuracy(
        [
            (family, 2, choose_k(None, point_sets.generate_nonconvex(family, seed)).k)
            for seed in HELD_OUT_SEEDS
            for family in point_sets.NONCONVEX_FAMILIES
        ]
    )


def benchmark_screening():
    """The selected k with screening, against the k from fully resampling every value."""
    match_count = dataset_count = screened_count = exhaustive_count = 0
    for _, X, _ in load_public_datasets():
        problem = build_problem(coerce_clusterer("kmeans"), X)
        search = Search(problem, max_k=None, resamples=20, seed=0, n_jobs=-1)
        k = default_criterion.select_k(search)
        trials = search.get_trials_in_range()
        search.ensure_subsamples(trials, default_criterion.SCREENING_RESAMPLES)
        screened_count += sum(len(trial.subsample_labels) for trial in trials)
        search.ensure_subsamples(trials, 20)
        exhaustive_count += sum(len(trial.subsample_labels) for trial in trials)
        scores = {1: 0} | {
            trial.k: default_criterion.score_stable_bits(trial).mean for trial in trials
        }
        match_count += k == max(scores, key=scores.get)
        dataset_count += 1
    print(
        f"The same k on {match_count} of {dataset_count} sets, "
        f"with {screened_count} of {exhaustive_count} resamples."
    )


def _generate_blobs(n, d, k):
    rng = np.random.default_rng(n)
    return rng.normal(0, 8, (k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def benchmark_speed():
    """Time against a silhouette search, and against as many resampled scikit-learn fits."""
    choose_k(None, _generate_blobs(100, 2, 2))
    select_k_by_silhouette(_generate_blobs(100, 2, 2), 3)
    rows = []
    for n, d, k in ((300, 4, 3), (5000, 10, 8), (50_000, 10, 8), (1_000_000, 10, 8)):
        X = _generate_blobs(n, d, k)
        seconds, result = time_call(choose_k, None, X, repeats=2)
        max_k = result.stability_curve["k"].max()
        with tempfile.TemporaryDirectory() as directory:
            input_path = Path(directory, "rows.csv")
            pl.DataFrame(X).write_csv(input_path, float_precision=4)
            command_seconds, megabytes = time_command(
                "choose-k", input_path, "--out", Path(directory, "out"), "--quiet"
            )
        row = {
            "Rows by columns": f"{n:,} by {d}",
            "k, found / true": f"{result.k} / {k}",
            "Python s": round(seconds, 2),
            "Command s": round(command_seconds, 1),
            "MB": round(megabytes),
            "Silhouette search": "not run",
            "Resampling loop": "not run",
        }
        if n <= 50_000:
            row["Silhouette search"] = (
                f"{time_call(select_k_by_silhouette, X, max_k)[0] / seconds:.1f}x"
            )
            # Two of the twenty runs are timed.
            loop_seconds = 10 * time_call(_fit_subsamples, X, max_k, 2)[0]
            row["Resampling loop"] = f"{loop_seconds / seconds:.1f}x"
        rows.append(row)
    print_table(rows)


def _fit_subsamples(X, max_k, run_count):
    """Fit scikit-learn's k-means at every k to `run_count` 80% subsamples."""
    for seed in range(run_count):
        subsample = np.random.default_rng(seed).permutation(X)[: int(0.8 * len(X))]
        for k in range(2, max_k + 1):
            KMeans(k, n_init=10, random_state=seed).fit(subsample)


if __name__ == "__main__":
    run_parts(
        battery=benchmark_public_datasets,
        estimator=benchmark_scikit_learn_estimator,
        generated=benchmark_generated_datasets,
        winding=benchmark_nonconvex_datasets,
        shortcuts=benchmark_screening,
        speed=benchmark_speed,
    )
