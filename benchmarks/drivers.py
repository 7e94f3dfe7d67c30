"""Accuracy and speed of `find_drivers`, compared with statsmodels and tigramite.

Run ``python -m benchmarks.drivers PART``, where the parts are links, graphs, alarms, forecasts,
simulation, real, speed and commands.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
lazy from statsmodels.tsa.api import VAR
lazy from tigramite.data_processing import DataFrame
lazy from tigramite.independence_tests.parcorr import ParCorr
lazy from tigramite.independence_tests.robust_parcorr import RobustParCorr
lazy from tigramite.pcmci import PCMCI

import bitsift
from benchmarks.harness import (
    get_data_path,
    print_table,
    run_parts,
    time_call,
    time_command,
    time_process,
)
from benchmarks.random_systems import (
    INDEPENDENT_KINDS,
    compute_f1,
    simulate_independent,
    simulate_random_graph,
    simulate_wide_system,
)
from benchmarks.systems import SYSTEMS, Link
from bitsift.markov.evaluation.metrics import compute_normal_crps, compute_sample_crps

LINKED_SYSTEMS = ("linear", "nonlinear", "synergy", "long_lag", "indirect", "ricker")
#: Seeds start here, disjoint from those used during development.
FIRST_SEED = 10_000


def find_bitsift_links(data, max_lag=None):
    links = bitsift.find_drivers(data, max_lag, n_jobs=1).links
    rows = links.select("source", "target", "lag").rows()
    return {Link(int(source[1:]), int(target[1:]), lag) for source, target, lag in rows}


def select_significant_links(p_values):
    """Apply a 5% false discovery rate to p-values indexed by source, target and lag - 1."""
    cells = np.argwhere(
        np.broadcast_to(~np.eye(len(p_values), dtype=bool)[..., None], p_values.shape)
    )
    significant = cells[stats.false_discovery_control(p_values[tuple(cells.T)]) <= 0.05]
    return {Link(source, target, lag + 1) for source, target, lag in significant.tolist()}


def find_var_links(data, max_lag):
    p_values = VAR(stats.zscore(data)).fit(max_lag).pvalues[1:]
    return select_significant_links(p_values.reshape(max_lag, data.shape[1], -1).transpose(1, 2, 0))


def find_pcmci_links(data, max_lag, robust=False):
    search = PCMCI(DataFrame(data), RobustParCorr() if robust else ParCorr())
    return select_significant_links(
        search.run_pcmci(tau_min=1, tau_max=max_lag)["p_matrix"][..., 1:]
    )


def compute_mean_f1(method, systems, *arguments):
    return float(np.mean([compute_f1(method(data, *arguments), truth) for data, truth in systems]))


def benchmark_link_recovery():
    rows = []
    for name in LINKED_SYSTEMS:
        systems = [SYSTEMS[name](FIRST_SEED + seed, 2000) for seed in range(30)]
        max_lag = 24 if name == "long_lag" else 5
        rows.append(
            {
                "system": name,
                "bitsift, defaults (30 seeds)": compute_mean_f1(find_bitsift_links, systems),
                "VAR (30)": compute_mean_f1(find_var_links, systems, max_lag),
                "PCMCI ParCorr (3)": compute_mean_f1(find_pcmci_links, systems[:3], max_lag),
            }
        )
    print_table(rows)


def benchmark_random_graphs():
    systems = [simulate_random_graph(FIRST_SEED + seed) for seed in range(200)]
    row = {
        "bitsift, defaults (200 graphs)": compute_mean_f1(find_bitsift_links, systems),
        "bitsift, lags to 5 (200)": compute_mean_f1(find_bitsift_links, systems, 5),
        "VAR (200)": compute_mean_f1(find_var_links, systems, 5),
        "PCMCI ParCorr (20)": compute_mean_f1(find_pcmci_links, systems[:20], 5),
        "PCMCI RobustParCorr (20)": compute_mean_f1(find_pcmci_links, systems[:20], 5, True),
    }
    print_table([row])


def benchmark_false_positives(runs=400):
    rows = []
    for kind in INDEPENDENT_KINDS:
        bitsift_count = var_count = 0
        for seed in range(runs):
            data = simulate_independent(kind, FIRST_SEED + seed)
            bitsift_count += bool(find_bitsift_links(data))
            var_count += bool(find_var_links(data, 5))
        rows.append({"series": kind, "bitsift": bitsift_count / runs, "VAR": var_count / runs})
    print_table(rows)


def compute_crps_ratios(data, is_ricker, training_size=1500):
    """Return each variable's CRPS on the test rows, as a multiple of that of an AIC-selected VAR.

    Also returns the expected ratio for the true equations, whose only error is the noise.
    """
    scale = data.std(axis=0)
    var = VAR(data[:training_size] / scale).fit(24, ic="aic")
    model = bitsift.MarkovModel(n_jobs=1).fit(data[:training_size])
    rows, order = range(training_size, len(data), 2), max(var.k_ar, 1)
    means = np.array([var.forecast(data[t - order : t] / scale, 1)[0] for t in rows])
    var_crps = compute_normal_crps(means * scale, np.sqrt(np.diag(var.sigma_u)) * scale, data[rows])
    model_crps = [
        compute_sample_crps(
            model.simulate(1, runs=400, start=data[t - 60 : t], random_state=t)[:, 3:].to_numpy().T,
            data[t],
        )
        for t in rows
    ]
    oracle_crps = math.erf(0.1) * data[rows].mean(axis=0) if is_ricker else 1 / math.sqrt(math.pi)
    return np.mean(model_crps, axis=0) / var_crps.mean(axis=0), oracle_crps / var_crps.mean(axis=0)


def benchmark_forecasts():
    rows = []
    for name in LINKED_SYSTEMS:
        systems = [SYSTEMS[name](FIRST_SEED + seed, 2000) for seed in range(4)]
        ratios, oracle_ratios = np.mean(
            [compute_crps_ratios(system.data, name == "ricker") for system in systems], axis=0
        )
        driven = sorted({link.target for link in systems[0].links})
        row = {
            "system": name,
            "all variables": ratios.mean(),
            "driven variables": ratios[driven].mean(),
        }
        row["each driven one"] = ", ".join(f"{ratio:.2f}" for ratio in ratios[driven])
        row["true equations"] = ", ".join(f"{ratio:.2f}" for ratio in oracle_ratios[driven])
        rows.append(row)
    print_table(rows)


def compute_rank_correlations(data, lags=25):
    """Rank correlations of each variable with each other one, at lags from 0."""
    ranks = stats.zscore(stats.rankdata(data, axis=0))
    return np.array([ranks[lag:].T @ ranks[: len(ranks) - lag] / len(ranks) for lag in range(lags)])


def benchmark_simulation():
    rows = []
    for name in (*LINKED_SYSTEMS, "seasonal"):
        data = SYSTEMS[name](FIRST_SEED, 2000).data
        simulated = bitsift.MarkovModel(n_jobs=1).fit(data).simulate(40_000)[:, 3:].to_numpy()
        tolerance = 1e-9 * np.ptp(data, axis=0)
        in_range = np.all(
            (simulated >= data.min(axis=0) - tolerance)
            & (simulated <= data.max(axis=0) + tolerance)
        )
        row = {"system": name, "in range": bool(in_range)}
        for label, other in (
            ("", simulated),
            (", true system", SYSTEMS[name](FIRST_SEED + 1, 40_000).data),
        ):
            errors = np.abs(compute_rank_correlations(other) - compute_rank_correlations(data))
            row[f"KS{label}"] = stats.ks_2samp(data, other, method="asymp").statistic.max()
            row[f"auto{label}"] = errors.diagonal(axis1=1, axis2=2).max()
            row[f"cross{label}"] = (errors * (1 - np.eye(8))).max()
        rows.append(row)
    print_table(rows)


def benchmark_real_data():
    def analyse_dataset(name, **options):
        return bitsift.find_drivers(
            bitsift.read_table(get_data_path(f"series/{name}.csv")), **options
        )

    for name in ("ecoli1", "yeast1"):
        result = analyse_dataset(f"dream3_{name}", group="run")
        truth = np.zeros((100, 100), bool)
        for pair in pl.read_csv(get_data_path(f"series/dream3_{name}_links.csv")).rows():
            truth[tuple(map(result.variables.index, pair))] = True
        positives, negatives = (
            result.pair_scores[truth],
            result.pair_scores[~truth & ~np.eye(100, dtype=bool)],
        )
        auroc = stats.mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)
        print(f"DREAM3 {name}: AUROC {auroc:.3f}\n")
    runs = [bitsift.read_table(get_data_path(f"series/chemostat/C{i}.csv")) for i in range(1, 11)]
    results = (
        bitsift.find_drivers(runs),
        analyse_dataset("lake_washington"),
        analyse_dataset("pyrifos", group="ditch"),
        analyse_dataset("beijing"),
    )
    print(*results, sep="\n\n")


def benchmark_speed():
    data = SYSTEMS["linear"](FIRST_SEED, 2000).data
    result = bitsift.find_drivers(data)
    result.describe_validation()
    pcmci_seconds = time_call(find_pcmci_links, data, 5, repeats=3)[0]
    jobs = {
        "links and ranking; lags to 5": lambda: bitsift.find_drivers(data, 5),
        "the same with trees and rules": lambda: bitsift.find_drivers(data, 5).rules,
        "the same with validation": lambda: bitsift.find_drivers(data, 5).validation,
        "links and ranking; default lags, to 48": lambda: bitsift.find_drivers(data),
    }
    seconds = {name: time_call(job, repeats=7)[0] for name, job in jobs.items()}
    print_table(
        [
            {
                "8 x 2,000": name,
                "seconds": elapsed,
                "PCMCI, lags to 5": pcmci_seconds,
                "ratio": pcmci_seconds / elapsed,
            }
            for name, elapsed in seconds.items()
        ]
    )
    elapsed = time_call(result.model.simulate, 250_000, repeats=3)[0]
    print(f"Simulation: {2 / elapsed:.1f} million variable-steps a second\n")


def benchmark_commands():
    with tempfile.TemporaryDirectory() as directory:
        table = Path(directory) / "wide.parquet"
        pl.DataFrame(simulate_wide_system(0).data).write_parquet(table)
        fit_script = f"import bitsift as b; b.find_drivers(b.read_table({str(table)!r}), 24).model"
        runs = {
            "drivers --example": time_command(
                "drivers", "--example", "--quiet", "--out", f"{directory}/a"
            ),
            "50 x 100,000, lags to 24: fit": time_process(sys.executable, "-c", fit_script),
            "the same by the command, with validation and report": time_command(
                "drivers", table, "--max-lag", 24, "--quiet", "--out", f"{directory}/b"
            ),
        }
    print_table(
        [{"job": name, "seconds": elapsed, "MB": peak} for name, (elapsed, peak) in runs.items()]
    )


if __name__ == "__main__":
    run_parts(
        links=benchmark_link_recovery,
        graphs=benchmark_random_graphs,
        alarms=benchmark_false_positives,
        forecasts=benchmark_forecasts,
        simulation=benchmark_simulation,
        real=benchmark_real_data,
        speed=benchmark_speed,
        commands=benchmark_commands,
    )
