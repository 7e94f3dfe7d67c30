"""Boilerplate, rare topics, outliers and confidence.

``python -m benchmarks.messy_text [PART...]``
"""

import numpy as np
import polars as pl
lazy from sklearn.metrics import roc_auc_score

from benchmarks.corpora import (
    get_sample_encoder,
    load_corpus,
    sample_by_label,
    sample_unrelated_groups,
)
from benchmarks.harness import print_table, run_parts
lazy from bitsift import assign_documents, cluster_documents

FOOTERS = (
    "This email and any files sent with it are confidential and only for the addressee. If it "
    "reached you in error, please tell the sender and delete it from your system.",
    "Kind regards,\nCustomer Care Team\nNorthwind Trading Ltd, registered in England no. 0412775\n"
    "Please consider the environment before printing this message.",
)
#: Each type of boilerplate, as a function of a text, a variant (0 or 1) and an unrelated text.
BOILERPLATE_TYPES = {
    "Footers": lambda text, i, other: f"{text}\n\n{FOOTERS[i]}",
    "Footers run on": lambda text, i, other: f"{text} {' '.join(FOOTERS[i].split())}",
    "Signatures": lambda text, i, other: text + ("\nSent from my iPhone", "\nBest wishes,\nSam")[i],
    "Quoted replies": lambda text, i, other: f"{text}\n\nOn 3 May 2024, Support wrote:\n> {other}",
    "HTML and links": lambda text, i, other: (
        f'<div style="font-family: Arial">{text}&nbsp;<br></div>',
        f"{text} https://portal.example.org/tickets/view?ref={len(other)}",
    )[i],
}


def benchmark_boilerplate():
    """Add boilerplate to two thirds of 600 excerpts of 40 words; mean AMI of five samples."""
    scores = {name: [] for name in ("None", *BOILERPLATE_TYPES)}
    for seed in range(5):
        texts, truth = load_corpus("bbc_news").sample(600, seed=seed)
        texts = [" ".join(text.split()[:40]) for text in texts]
        for name, amis in scores.items():
            modified = [
                BOILERPLATE_TYPES[name](text, i % 3, texts[i - 7])
                if name in BOILERPLATE_TYPES and i % 3 < 2
                else text
                for i, text in enumerate(texts)
            ]
            amis.append(cluster_documents(modified, 5, truth=truth).truth.ami)
    print_table([{"Clutter": name, "AMI": np.mean(amis)} for name, amis in scores.items()])


def compute_best_f1(labels, is_rare):
    shifted = labels + 1
    f1 = 2 * np.bincount(shifted, is_rare) / np.maximum(np.bincount(shifted) + is_rare.sum(), 1)
    return f1[1:].max(initial=0)


def benchmark_rare_topics():
    """Downsample one class to 2% of a corpus, and set k to the number of the other classes."""
    rng, rows = np.random.default_rng(2027), []
    for name, n_classes, size in (
        ("bbc_news", 5, 430),
        ("newsgroups", 6, 500),
        ("stackoverflow", 9, 500),
    ):
        scores, names = [], load_corpus(name)["label"].unique().sort().to_numpy()
        for _ in range(40):
            classes = rng.permutation(names)[:n_classes]
            rare, *others = (
                sample_unrelated_groups(n_classes, rng) if name == "newsgroups" else classes
            )
            common = sample_by_label(name, dict.fromkeys(others, size), rng)
            texts, truth = pl.concat(
                [common, sample_by_label(name, {rare: round(len(common) / 49)}, rng)]
            )
            result, is_rare = (
                cluster_documents(texts, len(others), encoder=get_sample_encoder(name)),
                (truth == rare).to_numpy(),
            )
            scores.append(
                max(
                    compute_best_f1(labels, is_rare)
                    for labels in (result.labels, result.subcluster_labels)
                )
            )
        n_recovered = int(np.sum(np.array(scores) >= 0.7))
        rows.append(
            {
                "Corpus": name,
                "F1 of 0.7 or more": f"{n_recovered} of {len(scores)}",
                "Median F1": np.median(scores),
            }
        )
    print_table(rows)


def benchmark_outliers():
    """Leave out each class in turn, and assign it with held-out documents of the others."""
    rng, rows = np.random.default_rng(2027), []
    tags = load_corpus("stackoverflow")["label"].unique().sort().head(6)
    for name, frame in {
        "bbc_news": load_corpus("bbc_news"),
        "bbc_sport": load_corpus("bbc_sport"),
        "6 newsgroups": sample_by_label(
            "newsgroups", dict.fromkeys(sample_unrelated_groups(6, rng), 600), rng
        ),
        "6 stackoverflow tags": sample_by_label("stackoverflow", dict.fromkeys(tags, 1000), rng),
    }.items():
        (texts, truth), runs = frame.unique("text", maintain_order=True), []
        for unseen in truth.unique().sort():
            is_train = (truth != unseen) & pl.Series(rng.random(len(truth)) < 0.75)
            model = cluster_documents(texts.filter(is_train), truth.n_unique() - 1)
            result = assign_documents(model, texts.filter(~is_train))
            is_outlier = (truth == unseen).filter(~is_train).to_numpy()
            score = roc_auc_score(is_outlier, -result.documents["typicality"].fill_null(0.5))
            runs.append(
                [score, *(result.like_none[mask].mean() for mask in (~is_outlier, is_outlier))]
            )
        means = zip(
            ("AUROC", "Ordinary flagged", "Strangers flagged"), np.mean(runs, 0), strict=True
        )
        rows.append({"Corpus": name, "Lowest AUROC": min(runs)[0], **dict(means)})
    print_table(rows)


def benchmark_confidence():
    """Compare new documents' confidence with their agreement with a fit on another sample."""
    frames = []
    for name in ("bbc_news", "reuters_r8", "stackoverflow", "newsgroups"):
        texts, truth = load_corpus(name).unique("text", maintain_order=True)
        train, held_out = texts[len(texts) // 4 :], texts[: len(texts) // 4]
        samples = train, train.sample(fraction=0.8, seed=0)
        first, second = (
            assign_documents(cluster_documents(sample, truth.n_unique()), held_out)
            for sample in samples
        )
        agrees = pl.col("cluster") == pl.col("cluster").mode().min().over(pl.Series(second.labels))
        frames.append(first.documents.select("confidence", agrees=agrees).drop_nulls())
    bins = pl.concat(frames).group_by((pl.col("confidence") * 10).floor().clip(4, 9).alias("band"))
    table = bins.agg(
        Documents=pl.len(), Confidence=pl.mean("confidence"), Agreement=pl.mean("agrees")
    )
    print_table(table.sort("band").drop("band").to_dicts())


if __name__ == "__main__":
    run_parts(
        clutter=benchmark_boilerplate,
        rare_themes=benchmark_rare_topics,
        strangers=benchmark_outliers,
        confidence=benchmark_confidence,
    )
