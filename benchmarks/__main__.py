"""Time every analysis at three input sizes: ``python -m benchmarks [COMMAND...]``.

The inputs are generated, so no public data is needed. The Python time covers reading and analysis,
with the libraries already imported. The command time also covers start-up and writing the report.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
lazy from sib import SIB
lazy from sklearn.feature_extraction.text import CountVectorizer

import bitsift
from benchmarks import systems
from benchmarks.harness import print_table, time_call, time_command, use_fresh_kernel_cache
from benchmarks.million import write_corpus
lazy from benchmarks.choose_k import select_k_by_silhouette
lazy from benchmarks.drivers import find_pcmci_links
lazy from benchmarks.trees import compute_baseline_information, parse_with_nltk

SEED = 8128
TOPIC_COUNT = 8
MAX_K = 10


def write_documents(size):
    write_corpus(Path("in.jsonl"), size, n_topics=TOPIC_COUNT, seed=SEED)


def write_documents_and_model(size):
    write_documents(2000)
    bitsift.save(bitsift.cluster_documents(read_documents(), TOPIC_COUNT), "model.bitsift")
    write_documents(size)


def write_points(size):
    rng = np.random.default_rng(SEED)
    points = rng.normal(0, 4, (6, 8))[rng.integers(6, size=size)] + rng.normal(size=(size, 8))
    pl.DataFrame(points).write_csv("in.csv", float_precision=4)


def write_series(size):
    pl.DataFrame(systems.simulate_nonlinear(SEED, size)[0]).write_csv("in.csv", float_precision=4)


def write_series_model(size):
    write_series(2000)
    bitsift.save(bitsift.find_drivers(bitsift.read_table("in.csv")), "model.bitsift")


def write_dna(size):
    bases = np.random.default_rng(SEED).choice(np.frombuffer(b"ACGT", np.uint8), size)
    Path("in.fasta").write_bytes(b">generated\n" + bases.tobytes())


def write_trees(size):
    rng = np.random.default_rng(SEED)

    def format_tree(label, leaf_count):
        if leaf_count == 1:
            return f"({label} word)"
        left_count = int(rng.integers(1, leaf_count))
        labels = np.where(rng.random(2) < 0.6, label, rng.integers(5, size=2))
        left = format_tree(labels[0], left_count)
        right = format_tree(labels[1], leaf_count - left_count)
        return f"({label} {left} {right})"

    Path("in.txt").write_text("\n".join(format_tree(rng.integers(5), 20) for _ in range(size)))


def read_documents():
    return bitsift.read_corpus("in.jsonl")


def fit_labels_only():
    counts = bitsift.TermCounter(n_jobs=-1).fit_transform(read_documents())
    bitsift.SequentialIB(TOPIC_COUNT, n_jobs=-1, random_state=0).fit(counts)


def time_peer_cluster():
    vectorizer = CountVectorizer(min_df=2, max_df=0.5, max_features=10_000)
    counting_seconds, counts = time_call(
        vectorizer.fit_transform, pl.read_ndjson("in.jsonl")["text"]
    )
    return counting_seconds + time_call(SIB(n_clusters=TOPIC_COUNT, n_init=10).fit, counts)[0]


def time_peer_choose_k():
    return time_call(select_k_by_silhouette, pl.read_csv("in.csv").to_numpy(), MAX_K)[0]


def time_peer_drivers():
    return time_call(find_pcmci_links, pl.read_csv("in.csv").to_numpy(), 5)[0]


def time_peer_trees():
    """Return the seconds for parsing and 1,000 permutations, extrapolated from the best of 10."""
    parsing_seconds, nodes = time_call(parse_with_nltk, Path("in.txt"))
    roots = nodes[nodes["level"] == 0]["label"].to_numpy()
    permutation_seconds = time_call(compute_baseline_information, nodes, roots, repeats=10)[0]
    return parsing_seconds + 1000 * permutation_seconds


@dataclass(frozen=True)
class Benchmark:
    """One analysis, as a command and as a Python call.

    Attributes
    ----------
    command_line
        The arguments of ``bitsift``, in which ``{size}`` is the input size.
    unit, sizes
        The unit of the input size, and the three sizes.
    write_input
        Writes the input files of a given size to the working directory.
    run_in_python
        Runs the same analysis in this process, given the size.
    time_peer
        Returns the seconds that another library takes, if there is a comparable one.
    run_peer_equivalent
        Runs only the work that the peer does, where bitsift adds statistical tests to it.
    """

    command_line: str
    unit: str
    sizes: tuple[int, int, int]
    write_input: Callable
    run_in_python: Callable
    time_peer: Callable | None = None
    run_peer_equivalent: Callable | None = None


BENCHMARKS = (
    Benchmark(
        f"cluster in.jsonl --k {TOPIC_COUNT}",
        "documents",
        (300, 5000, 50_000),
        write_documents,
        lambda size: bitsift.cluster_documents(read_documents(), TOPIC_COUNT),
        time_peer_cluster,
        fit_labels_only,
    ),
    Benchmark(
        "cluster in.jsonl",
        "documents",
        (300, 5000, 50_000),
        write_documents,
        lambda size: bitsift.cluster_documents(read_documents()),
    ),
    Benchmark(
        "assign model.bitsift in.jsonl",
        "documents",
        (300, 5000, 50_000),
        write_documents_and_model,
        lambda size: bitsift.assign_documents(bitsift.load("model.bitsift"), read_documents()),
    ),
    Benchmark(
        "topics in.jsonl",
        "documents",
        (300, 2000, 20_000),
        write_documents,
        lambda size: bitsift.find_topics(read_documents()),
    ),
    Benchmark(
        "choose-k in.csv",
        "rows",
        (300, 5000, 50_000),
        write_points,
        lambda size: bitsift.choose_k(None, bitsift.read_table("in.csv")),
        time_peer_choose_k,
    ),
    Benchmark(
        "drivers in.csv --max-lag 5",
        "steps",
        (300, 2000, 20_000),
        write_series,
        lambda size: bitsift.find_drivers(bitsift.read_table("in.csv"), 5),
        time_peer_drivers,
    ),
    Benchmark(
        "simulate model.bitsift --runs 10 --steps {size}",
        "steps",
        (300, 5000, 50_000),
        write_series_model,
        lambda size: bitsift.load("model.bitsift").simulate(size, runs=10),
    ),
    Benchmark(
        "patterns in.fasta",
        "bases",
        (10_000, 5_000_000, 50_000_000),
        write_dna,
        lambda size: bitsift.measure_patterns(bitsift.read_sequences("in.fasta")),
    ),
    Benchmark(
        "trees in.txt",
        "trees",
        (300, 5000, 50_000),
        write_trees,
        lambda size: bitsift.profile_trees(bitsift.read_trees("in.txt")),
        time_peer_trees,
    ),
    Benchmark(
        "inspect in.csv",
        "rows",
        (300, 50_000, 500_000),
        write_points,
        lambda size: bitsift.inspect_file("in.csv"),
    ),
)


def run_benchmark(benchmark, size):
    """Time one benchmark at one size, and return its row of the table."""
    benchmark.write_input(size)
    # At the smallest size, the first of two runs loads the libraries and the kernels.
    repeats = 2 if size == benchmark.sizes[0] else 1
    arguments = benchmark.command_line.format(size=size).split()
    python_seconds = time_call(benchmark.run_in_python, size, repeats=repeats)[0]
    command_seconds, peak_mb = time_command(*arguments, "--out", "out", "--overwrite", "--quiet")
    speedup = ""
    if benchmark.time_peer:
        peer_seconds = min(benchmark.time_peer() for _ in range(repeats))
        speedup = f"{peer_seconds / python_seconds:.1f}x"
        if benchmark.run_peer_equivalent:
            equivalent_seconds = time_call(benchmark.run_peer_equivalent, repeats=2)[0]
            speedup += f" ({peer_seconds / equivalent_seconds:.1f}x)"
    return {
        "Command": f"`{' '.join(arguments)}`",
        "Size": f"{size:,} {benchmark.unit}",
        "Python s": round(python_seconds, 2),
        "Command s": round(command_seconds, 1),
        "Peak MB": round(peak_mb),
        "Peer over Python": speedup,
    }


if __name__ == "__main__":
    use_fresh_kernel_cache()
    commands = sys.argv[1:]
    selected = [
        benchmark
        for benchmark in BENCHMARKS
        if not commands or benchmark.command_line.split()[0] in commands
    ]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        print_table([run_benchmark(each, size) for each in selected for size in each.sizes])
