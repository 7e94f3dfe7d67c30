"""Tree profiles: ``python -m benchmarks.trees [speed|scale|errors]``."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import nltk
lazy import pandas as pd
lazy from sklearn.metrics import mutual_info_score

from benchmarks.harness import get_data_path, print_table, run_parts, time_call, time_command
from bitsift import profile_trees, read_trees

N_SHUFFLES, N_BASELINE_SHUFFLES = 1000, 50
TREEBANK_FILES = ("GUM_news_nasa.ptb", "en_pud-ud-test.conllu", "sst_train.txt")


def parse_with_nltk(path):
    rows = []
    for tree_index, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        stack = [(nltk.Tree.fromstring(line), 0)]
        while stack:
            node, level = stack.pop()
            rows.append((tree_index, level, int(node.label())))
            stack.extend((child, level + 1) for child in node if not isinstance(child, str))
    return pd.DataFrame(rows, columns=["tree", "level", "label"])


def compute_baseline_information(nodes, root_labels):
    by_level = nodes.assign(root=root_labels[nodes["tree"]]).groupby("level")
    return [mutual_info_score(level["root"], level["label"]) / np.log(2) for _, level in by_level]


def benchmark_speed():
    """Compare with NLTK, pandas and scikit-learn, extrapolated from 50 of the 1,000 shuffles."""
    path = get_data_path("trees/sst_train.txt")
    seconds, result = time_call(lambda: profile_trees(read_trees(path), n_jobs=1), repeats=5)
    parse_seconds, nodes = time_call(parse_with_nltk, path, repeats=2)
    root_labels, rng = nodes[nodes["level"] == 0]["label"].to_numpy(), np.random.default_rng(0)
    information = result.levels["mutual_information_bits"].to_numpy()
    differences = compute_baseline_information(nodes, root_labels) - information
    shuffle_seconds, _ = time_call(
        lambda: [
            compute_baseline_information(nodes, rng.permutation(root_labels))
            for _ in range(N_BASELINE_SHUFFLES)
        ],
    )
    baseline_seconds = parse_seconds + shuffle_seconds * N_SHUFFLES / N_BASELINE_SHUFFLES
    row = {
        "bitsift, s": round(seconds, 3),
        "NLTK, pandas and scikit-learn, s": round(baseline_seconds),
        "Ratio": round(baseline_seconds / seconds),
        "Largest difference, bits": f"{max(abs(differences)):.0e}",
    }
    print_table([row])
    with tempfile.TemporaryDirectory() as directory:
        replicated_path = Path(directory, "sst_times_10.txt")
        replicated_path.write_bytes(path.read_bytes() * 10)
        paths = [*(get_data_path(f"trees/{name}") for name in TREEBANK_FILES), replicated_path]
        print_table([time_file(path, Path(directory, "out")) for path in paths])


def time_file(path, output_directory):
    python_seconds, result = time_call(lambda: profile_trees(read_trees(path)), repeats=2)
    command_seconds, _ = time_command(
        "trees", path, "--out", output_directory, "--overwrite", "--quiet"
    )
    return {
        "Input": path.name,
        "Trees": f"{result.n_trees:,}",
        "Python, s": round(python_seconds, 2),
        "Command with report, s": round(command_seconds, 2),
    }


def benchmark_scale():
    """Run the command on a million bracketed trees, and on a million CoNLL-U sentences."""
    rows = []
    for name, n_copies in (("sst_train.txt", 118), ("en_pud-ud-test.conllu", 1000)):
        content = get_data_path(f"trees/{name}").read_bytes()
        with tempfile.TemporaryDirectory() as directory:
            with Path(directory, name).open("wb") as file:
                file.writelines([content] * n_copies)
            seconds, peak_mb = time_command(
                "trees", file.name, "--out", Path(directory, "out"), "--quiet"
            )
        row = {"Input": f"{name} x {n_copies}", "File MB": len(content) * n_copies >> 20}
        rows.append(row | {"Seconds": round(seconds, 1), "Peak MB": round(peak_mb)})
    print_table(rows)


def benchmark_error_rates(n_datasets=1000):
    """Permute the root labels of real trees, and count the data sets with a significant level."""
    rows = []
    for name in TREEBANK_FILES:
        trees, rng = read_trees(get_data_path(f"trees/{name}")), np.random.default_rng(0)
        # In a treebank with wrappers, the effective root is the node after each wrapper.
        root_indices = trees.find_roots() + (name == "GUM_news_nasa.ptb")
        rejections = []
        for seed in range(n_datasets):
            labels = trees.labels.copy()
            labels[root_indices] = rng.permutation(labels[root_indices])
            result = profile_trees(replace(trees, labels=labels), random_state=seed, n_jobs=1)
            rejections.append(
                [(result.levels[column] <= 0.05).any() for column in ("p_adjusted", "p_value")]
            )
        adjusted, unadjusted = 100 * np.mean(rejections, axis=0)
        rows.append(
            {"trees": name, "any level, corrected, %": adjusted, "uncorrected, %": unadjusted}
        )
    print_table(rows)
    trees = read_trees(get_data_path("trees/sst_train.txt"))
    depths = {
        profile_trees(trees, random_state=seed).deepest_informative_level for seed in range(20)
    }
    print(f"Deepest informative level of the sentiment treebank, over 20 seeds: {depths}")


if __name__ == "__main__":
    run_parts(scale=benchmark_scale, speed=benchmark_speed, errors=benchmark_error_rates)
