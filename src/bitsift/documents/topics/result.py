"""The result of `find_topics`. Field names are keys of result.json, unless `NOT_IN_JSON`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.stability.metrics.agreement import TruthScore


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Topics(Result):
    """A topic model, its stability, and the topic weights of every document.

    Attributes
    ----------
    k
        The number of topics; 1 if the permutation test finds no structure.
    reason
        An explanation of `k` in one sentence.
    runners_up
        The other peaks of the stability curve, highest first.
    p_value
        The p-value of the permutation test for cluster structure.
    source
        The name of the input.
    topics
        Each topic's `top_words`, its `share` of the total weight, the number of documents in which
        it is dominant (`size`), and its `stability`: the mean Average Jaccard index with its match
        in each resample.
    stability_curve, runs
        The mean stability of the topics at each k, and in each resample.
    labels
        Each document's dominant topic; -1 if it has none.
    weights
        The documents-by-topics weights.
    topic_terms, words
        The topics-by-words weights, with rows of unit L2 norm, and the word of each column.
    documents
        Each document's id, dominant topic and fraction of each topic.
    top_terms, examples
        The top words of each topic with their weights, and its most typical documents.
    passages
        The repeated passages that were excluded from the counts.
    truth
        The agreement of `labels` with known labels, if any were given.
    """

    kind: ClassVar[str] = "topics"
    null_reasons: ClassVar[Mapping[str, str]] = {"truth": "No known labels were given."}

    k: int
    reason: str
    runners_up: tuple[int, ...]
    p_value: float
    source: str
    topics: pl.DataFrame
    stability_curve: pl.DataFrame
    runs: pl.DataFrame
    labels: np.ndarray
    truth: TruthScore | None
    weights: np.ndarray = field(metadata=NOT_IN_JSON)
    topic_terms: np.ndarray = field(metadata=NOT_IN_JSON)
    words: pl.Series = field(metadata=NOT_IN_JSON)
    documents: pl.DataFrame = field(metadata=NOT_IN_JSON)
    top_terms: pl.DataFrame = field(metadata=NOT_IN_JSON)
    examples: pl.DataFrame = field(metadata=NOT_IN_JSON)
    passages: pl.DataFrame = field(metadata=NOT_IN_JSON)

    @property
    def headline(self) -> str:
        """The title of the summary and of the report."""
        return f"{f'{self.k} topics' if self.k > 1 else 'No distinct topics'} in {self.source}"

    def summary(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            The number of topics, the reason for it, and each topic's share, stability and words.
        """
        lines = [f"{self.headline} ({len(self.labels):,} documents).", self.reason]
        if self.runners_up:
            lines.append(f"Other peaks: k = {', '.join(map(str, self.runners_up))}.")
        lines += ["", "topic  share  stability  words"]
        for topic, share, stability, words in self.topics[
            "topic", "share", "stability", "top_words"
        ].iter_rows():
            lines.append(f"{topic:>5} {share:>6.0%} {stability:>10.2f}  {', '.join(words[:7])}")
        return "\n".join(lines + ([f"\n{self.truth.summary()}"] if self.truth else []))

    def tables(self) -> dict[str, pl.DataFrame]:
        """Get the tables of the output directory.

        Returns
        -------
        dict
            The non-empty tables by file stem, including the confusion table if there is one.
        """
        tables = super().tables() | ({"confusion": self.truth.confusion} if self.truth else {})
        return {name: table for name, table in tables.items() if len(table)}
