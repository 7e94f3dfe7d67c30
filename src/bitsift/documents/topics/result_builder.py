"""The tables of a topic model: its topics, their terms and the documents."""

from typing import TypedDict

import numpy as np
import polars as pl

from bitsift.data.corpus import Corpus
from bitsift.data.text_store import gather_cells
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.topics.fitting import RANKING_DEPTH, TopicFit, rank_terms
from bitsift.stability.metrics.agreement import TruthScore, score_against_truth

_N_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 220


class TopicTables(TypedDict):
    """The fields of `Topics` that describe the selected model."""

    source: str
    topics: pl.DataFrame
    labels: np.ndarray
    weights: np.ndarray
    topic_terms: np.ndarray
    words: pl.Series
    documents: pl.DataFrame
    top_terms: pl.DataFrame
    examples: pl.DataFrame
    passages: pl.DataFrame
    truth: TruthScore | None


def build_topic_tables(
    corpus: Corpus, term_counts: TermCounts, fit: TopicFit, weights: np.ndarray
) -> TopicTables:
    """Number the topics in descending order of total weight, and build their tables."""
    totals = weights.sum(axis=0, dtype=np.float64)
    order = np.argsort(-totals, kind="stable")
    topic_terms, weights, words = fit.topics[order], weights[:, order], term_counts.vocabulary.words
    labels = np.where(weights.any(axis=1), weights.argmax(axis=1), -1)
    ids = pl.Series(np.arange(len(corpus))) if corpus.ids is None else corpus.ids
    top_terms = _build_top_term_table(topic_terms, words)
    topics = pl.DataFrame(
        {
            "topic": np.arange(len(order)),
            "top_words": [
                top_terms.filter(topic=topic)["word"].to_list() for topic in range(len(order))
            ],
            "share": totals[order] / totals.sum(),
            "size": np.bincount(labels[labels >= 0], minlength=len(order)),
            "stability": np.asarray(fit.stability.topics.mean)[order],
            "standard_error": np.asarray(fit.stability.topics.standard_error)[order],
        }
    )
    row_sums = np.maximum(weights.sum(axis=1), 1e-30)
    fractions = {
        f"topic_{topic}": (column / row_sums).round(4) for topic, column in enumerate(weights.T)
    }
    return {
        "source": corpus.source,
        "topics": topics,
        "labels": labels,
        "weights": weights,
        "topic_terms": topic_terms,
        "words": words,
        "documents": pl.DataFrame({"id": ids, "topic": labels, **fractions}),
        "top_terms": top_terms,
        "examples": _build_example_table(corpus.texts, ids, weights, labels),
        "passages": term_counts.passages,
        "truth": None if corpus.truth is None else score_against_truth(labels, corpus.truth),
    }


def _build_top_term_table(topic_terms: np.ndarray, words: pl.Series) -> pl.DataFrame:
    columns = rank_terms(topic_terms, RANKING_DEPTH)
    topic, rank = np.indices(columns.shape).reshape(2, -1)
    table = {
        "topic": topic,
        "rank": rank + 1,
        "word": words.gather(columns.ravel()),
        "weight": topic_terms[topic, columns.ravel()],
    }
    return pl.DataFrame(table).filter(pl.col("weight") > 0)


def _build_example_table(
    texts: pl.Series, ids: pl.Series, weights: np.ndarray, labels: np.ndarray
) -> pl.DataFrame:
    """Return excerpts of the documents with the highest weight on each topic."""
    rows = pl.DataFrame({"topic": labels, "id": ids, "weight": weights.max(axis=1)})
    rows = rows.with_row_index("row").filter(pl.col("topic") >= 0)
    rows = rows.sort("topic", "weight", descending=[False, True], maintain_order=True)
    rows = rows.group_by("topic", maintain_order=True).head(10 * _N_EXAMPLES)
    prefixes = gather_cells(texts, rows["row"], 4 * _EXAMPLE_CHARACTERS)
    rows = rows.select("topic", "id", prefixes.alias("text"), "weight")
    text = pl.col("text").str.replace_all(r"\s+", " ").str.strip_chars()
    is_too_long = text.str.len_chars() > _EXAMPLE_CHARACTERS
    excerpt = pl.when(is_too_long).then(text.str.head(_EXAMPLE_CHARACTERS) + "…").otherwise(text)
    rows = rows.with_columns(excerpt).unique("text", keep="first", maintain_order=True)
    return rows.group_by("topic", maintain_order=True).head(_N_EXAMPLES)
