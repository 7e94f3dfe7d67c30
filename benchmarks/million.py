"""A million documents of about 100 words: ``python -m benchmarks.million``."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import print_table, run_parts, time_command


def write_corpus(path, n_documents, n_topics=50, n_words=200_000, length=100, seed=0):
    """Write JSON Lines of Zipf-distributed words, a fifth of them from one topic."""
    rng = np.random.default_rng(seed)
    letters = rng.integers(ord("a"), ord("z") + 1, (n_words, 8), np.uint32)
    words = pl.Series(letters.view("U8").ravel()).str.head(pl.Series(rng.integers(3, 9, n_words)))
    topic_word_ids = rng.integers(200, 30_000, (n_topics, 1000))
    with path.open("wb") as file:
        for start in range(0, n_documents, 20_000):
            shape = min(20_000, n_documents - start), length
            labels = rng.integers(n_topics, size=shape[0])
            common, ranks = (
                (n_ranks ** rng.random(shape)).astype(int) - 1 for n_ranks in (n_words, 1000)
            )
            word_ids = np.where(
                rng.random(shape) < 0.2, topic_word_ids[labels[:, None], ranks], common
            )
            texts = words.gather(word_ids.ravel()).reshape(shape).arr.join(" ")
            pl.DataFrame({"label": labels, "text": texts}).write_ndjson(file)


def benchmark_million():
    """Cluster 50 planted topics, with k given and with k selected."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        corpus_path, output_directory = Path(directory, "million.jsonl"), Path(directory, "out")
        write_corpus(corpus_path, 1_000_000)
        for options in (["--k", "50"], []):
            arguments = "--truth", "label", "--out", output_directory, "--overwrite", "--quiet"
            seconds, megabytes = time_command("cluster", corpus_path, *options, *arguments)
            result = json.loads((output_directory / "result.json").read_text())
            row = {"Options": " ".join(options), "Seconds": seconds, "Peak MB": megabytes}
            quality = {"k": result["k"], "AMI": result["truth"]["ami"]}
            rows.append(
                row
                | quality
                | {"Report MB": (output_directory / "report.html").stat().st_size / 1e6}
            )
    print_table(rows)


if __name__ == "__main__":
    run_parts(million=benchmark_million)
