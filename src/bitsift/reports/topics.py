"""The report of `find_topics`."""

import numpy as np
import polars as pl

from bitsift.documents.topics.result import Topics
from bitsift.reports.charts.stability import (
    build_cluster_scatter,
    build_confusion_chart,
    build_stability_bars,
    build_stability_curve,
)
from bitsift.reports.page import Page

_N_CARD_WORDS, _MAX_PLOTTED_DOCUMENTS = 10, 30_000


def build_page(result: Topics) -> Page:
    """Build a card for each topic, the stability charts and the document map."""
    names = pl.Series(
        "name",
        [
            f"{topic} {', '.join(words[:2])}"
            for topic, words in result.topics["topic", "top_words"].iter_rows()
        ],
    )
    charts = {}
    if len(result.stability_curve) > 1:
        charts["stability_curve"] = build_stability_curve(
            result.stability_curve,
            result.k,
            title="Term stability",
            unit_name="topics",
            max_score=1,
        )
    if result.k > 1:
        charts["stability"] = build_stability_bars(
            result.topics.with_columns(names), colour_by_band=False
        )
        charts["map"] = build_cluster_scatter(_project_documents(result, names))
        if result.truth and len(confusion := result.truth.confusion):
            charts["confusion"] = build_confusion_chart(
                confusion.with_columns(names.gather(confusion["cluster"]))
            )
    terms = result.top_terms.filter(pl.col("rank") <= _N_CARD_WORDS).with_columns(
        length=pl.col("weight") / pl.col("weight").max().over("topic")
    )
    cards = [
        topic
        | {
            "terms": terms.filter(topic=topic["topic"]).to_dicts(),
            "examples": result.examples.filter(topic=topic["topic"]).to_dicts(),
        }
        for topic in result.topics.to_dicts()
    ]
    score = result.stability_curve.filter(k=result.k)["score"].item()
    return Page(result.headline, charts, {"cards": cards, "score": score})


def _project_documents(result: Topics, names: pl.Series) -> pl.DataFrame:
    """Compute a RadViz projection, with co-occurring topics adjacent on the unit circle."""
    rows = np.flatnonzero(result.labels >= 0)
    rows = rows[:: 1 + len(rows) // _MAX_PLOTTED_DOCUMENTS]
    coefficients = result.weights[rows].astype(np.float64) ** 1.5
    coefficients /= coefficients.sum(axis=1, keepdims=True)
    co_occurrence = coefficients.T @ coefficients
    order = [0]
    while remaining := [topic for topic in range(result.k) if topic not in order]:
        order.append(max(remaining, key=lambda topic: co_occurrence[order[-1], topic]))
    angles = 2 * np.pi * np.argsort(order) / result.k
    # Without jitter, documents with a single topic would coincide.
    jitter = np.random.default_rng(0).normal(0, 0.035, (len(rows), 2))
    x, y = (coefficients @ np.column_stack([np.cos(angles), np.sin(angles)]) + jitter).T
    return pl.DataFrame(
        {"x": x, "y": y, "name": names.cast(pl.Enum(names)).gather(result.labels[rows])}
    )
