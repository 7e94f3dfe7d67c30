"""Document themes against BERTopic: ``python -m benchmarks.themes [PART...]``.

The parts `peer_quality` and `speed` need BERTOPIC_PYTHON, the interpreter of an environment with
BERTopic. Both programs use the same encoder, from the same cache.
"""

import gzip
import json
import os
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.corpora import get_corpus_path, load_corpus
from benchmarks.harness import ROOT, print_table, run_parts, time_command, time_process
lazy from bitsift import cluster_documents, read_corpus
lazy from bitsift.documents.encoders.selection import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
lazy from bitsift.stability import adjusted_mutual_information

SHORT_CORPORA = ("banking", "trec_tweets", "stackoverflow", "mixed_languages")
LONG_CORPORA = ("newsgroups", "bbc_news", "bbc_sport", "reuters_r8", "german_news")
SEEDS = (0, 1, 2)


def get_corpus_names(default):
    """Return the corpora that CORPORA lists, separated by commas, or else `default`."""
    return os.environ["CORPORA"].split(",") if "CORPORA" in os.environ else default


def benchmark_quality():
    """Report the mean AMI of three default runs, their agreement, and the AMI at the true k."""
    for name in get_corpus_names((*SHORT_CORPORA, "speaker_reviews", *LONG_CORPORA)):
        frame = pl.read_ndjson(get_corpus_path(name))
        corpus = read_corpus(get_corpus_path(name), truth="label" if "label" in frame else None)
        results = [cluster_documents(corpus, random_state=seed) for seed in SEEDS]
        pairs = combinations([result.labels for result in results], 2)
        stable = [result.clusters.filter(pl.col("stability") >= 0.75) for result in results]
        row = {
            "Corpus": name,
            "k": ", ".join(str(result.k) for result in results),
            "Lowest AMI between seeds": min(adjusted_mutual_information(*pair) for pair in pairs),
            "In stable themes": np.mean([themes["share"].sum() for themes in stable]),
        }
        if corpus.truth is not None:
            row["AMI"] = np.mean([result.truth.ami for result in results])
            row["AMI, true k"] = cluster_documents(corpus, corpus.truth.n_unique()).truth.ami
        if "language" in frame:
            row["AMI with language"] = adjusted_mutual_information(
                results[0].labels, frame["language"]
            )
        print_table([row])


def run_peer(path, directory, *, is_english=True, k=None):
    """Run BERTopic in a fresh process. Return its seconds, its peak megabytes and its labels."""
    if "BERTOPIC_PYTHON" not in os.environ:
        sys.exit("Set BERTOPIC_PYTHON to the interpreter of an environment with BERTopic.")
    encoder, _ = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    output_path, script = Path(directory, "peer.json"), ROOT / "benchmarks/bertopic_peer.py"
    arguments = path, output_path, encoder, *([k] if k else [])
    # Isolated mode keeps this directory's modules from shadowing the peer's libraries.
    seconds, megabytes = time_process(os.environ["BERTOPIC_PYTHON"], "-I", script, *arguments)
    return seconds, megabytes, json.loads(output_path.read_text())


def benchmark_peer_quality():
    """Report BERTopic's AMI at its defaults."""
    with tempfile.TemporaryDirectory() as directory:
        for name in get_corpus_names((*SHORT_CORPORA, *LONG_CORPORA)):
            is_english = name not in ("mixed_languages", "german_news")
            *_, labels = run_peer(get_corpus_path(name), directory, is_english=is_english)
            ami = adjusted_mutual_information(labels, load_corpus(name)["label"])
            print_table([{"Corpus": name, "k": len(set(labels)), "AMI": ami}])


def write_spliced_corpus(path, document_count):
    """Write distinct short texts, each the start of one real text and the end of another."""
    rng, names = np.random.default_rng(0), ("banking_large", "stackoverflow")
    corpus = pl.concat(load_corpus(name) for name in names).with_columns(
        pl.col("text").str.split(" ")
    )
    classes = corpus.group_by("label", maintain_order=True).agg("text").rows()
    with gzip.open(path, "wt") as file:
        for index in rng.integers(len(classes), size=document_count):
            label, texts = classes[index]
            first, second = (texts[row] for row in rng.integers(len(texts), size=2))
            text = " ".join(first[: (len(first) + 1) // 2] + second[len(second) // 2 :])
            file.write(json.dumps({"label": label, "text": text}) + "\n")


def benchmark_speed():
    """Time the default command to its report, and BERTopic to its labels, in fresh processes."""
    with tempfile.TemporaryDirectory() as directory:
        for name in get_corpus_names(("banking", "stackoverflow", "spliced")):
            path, output_directory = get_corpus_path(name), Path(directory, name)
            if name == "spliced":
                write_spliced_corpus(path := Path(directory, "spliced.jsonl.gz"), 200_000)
            options = "--truth", "label", "--out", output_directory, "--quiet"
            seconds, megabytes = time_command("cluster", path, *options)
            result = json.loads((output_directory / "result.json").read_text())
            row = {"Corpus": name, "Seconds": seconds, "MB": megabytes, "k": result["k"]}
            print_table([row | {"AMI": result["truth"]["ami"]}])
            peer_seconds, peer_megabytes, labels = run_peer(path, directory)
            ami = adjusted_mutual_information(labels, pl.read_ndjson(path)["label"])
            row = {"BERTopic s": peer_seconds, "MB": peer_megabytes, "k": len(set(labels))}
            print_table([row | {"AMI": ami, "Ratio": peer_seconds / seconds}])


if __name__ == "__main__":
    run_parts(quality=benchmark_quality, peer_quality=benchmark_peer_quality, speed=benchmark_speed)
