"""The sections that the reports of `cluster` and `assign` have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.data.text_store import count_characters, gather_cells
from bitsift.documents.clustering.results import LabelledDocuments
from bitsift.reports.charts.base import Chart
from bitsift.reports.charts.documents import build_breakdown_chart, widen_name_axes
from bitsift.reports.charts.stability import build_confusion_chart
from bitsift.reports.page import serialize_for_html

#: Charts show the largest clusters, up to this many.
_MAX_CHARTED_CLUSTERS = 100
_MAX_LISTED_DOCUMENTS, _MAX_LIST_CHARACTERS, _MAX_LIST_BYTES = 25_000, 4_000_000, 6_500_000
_MIN_EXCERPT_LENGTH, _MAX_EXCERPT_LENGTH = 40, 3000


@dataclass(frozen=True)
class FilterGroup:
    """Themes other than the clusters by which the document list can be filtered.

    Attributes
    ----------
    title, column
        The heading in the menu, and the name of the column in the list.
    labels, names
        The theme of each document, and the name of each theme.
    is_finer
        Whether the themes subdivide the clusters.
    """

    title: str
    column: str
    labels: np.ndarray
    names: list[str]
    is_finer: bool


def format_chart_labels(clusters: pl.DataFrame) -> list[str]:
    """Label each charted cluster with its number and name."""
    return [
        f"{cluster}  {name}"
        for cluster, name in enumerate(clusters["name"].head(_MAX_CHARTED_CLUSTERS))
    ]


def build_comparison_charts(result: LabelledDocuments) -> dict[str, Chart]:
    """Build the breakdown chart and the confusion chart, if the result has their data."""
    names, charts = format_chart_labels(result.clusters), {}
    if result.breakdown:
        charts["breakdown"] = build_breakdown_chart(result.breakdown, names)
    if result.truth and len(result.truth.confusion):
        confusion = result.truth.confusion.filter(pl.col("cluster") < len(names))
        name = pl.col("cluster").replace_strict(range(len(names)), names)
        charts["confusion"] = widen_name_axes(
            build_confusion_chart(confusion.with_columns(name=name))
        )
    return charts


def get_excerpts(texts: pl.Series, rows: np.ndarray | pl.Series, length: int) -> pl.Series:
    """Return the first `length` characters of the texts at the indices `rows`."""
    prefixes = gather_cells(texts, rows, length + 1)
    suffixes = (prefixes.str.len_chars() > length).replace_strict({True: "…", False: ""})
    return prefixes.str.head(length).str.strip_chars() + suffixes


def build_document_list(
    result: LabelledDocuments, groups: Sequence[FilterGroup] = ()
) -> dict[str, object]:
    """Build the columns of the searchable list, sampled and truncated to `_MAX_LIST_BYTES`."""
    sample = np.random.default_rng(0).permutation(len(result.labels))[:_MAX_LISTED_DOCUMENTS]
    lengths = count_characters(result.corpus.texts).to_numpy()[sample]
    # The character budget is for all texts, so find the largest truncation length within it.
    limits = np.geomspace(_MAX_EXCERPT_LENGTH, _MIN_EXCERPT_LENGTH, 30).astype(int).tolist()
    length = next(
        (limit for limit in limits if lengths.clip(0, limit).sum() < _MAX_LIST_CHARACTERS),
        _MIN_EXCERPT_LENGTH,
    )
    while True:
        columns = _build_list_columns(result, groups, np.sort(sample), length)
        budget_ratio = _MAX_LIST_BYTES / len(serialize_for_html(columns).encode())
        if budget_ratio >= 1:
            break
        if length == _MIN_EXCERPT_LENGTH:
            sample = sample[: int(0.95 * budget_ratio * len(sample))]
        length = max(_MIN_EXCERPT_LENGTH, int(0.9 * budget_ratio * length))
    return {
        "columns": columns,
        "names": result.clusters["name"].to_list(),
        "groups": [
            {key: getattr(group, key) for key in ("title", "column", "names", "is_finer")}
            for group in groups
        ],
        "n_listed": len(sample),
        "length": length,
        "is_truncated": bool((lengths > length).any()),
    }


def _build_list_columns(
    result: LabelledDocuments, groups: Sequence[FilterGroup], indices: np.ndarray, length: int
) -> dict[str, list[object]]:
    rows = result.documents[indices]
    columns = {
        "id": gather_cells(result.ids.cast(pl.String), indices, 80).fill_null(""),
        "cluster": rows["cluster"],
        "confidence": (rows["confidence"] * 100).round().cast(pl.Int64),
        "words": rows["key_words"],
        "text": get_excerpts(result.corpus.texts, indices, length),
    }
    columns |= {group.column: pl.Series(group.labels[indices]) for group in groups}
    if "is_outlier" in rows.columns and result.documents["is_outlier"].any():
        columns["outlier"] = rows["is_outlier"].cast(pl.Int8)
    if "like_none" in rows.columns:
        columns["likeNone"] = rows["like_none"].cast(pl.Int8)
    return {name: column.to_list() for name, column in columns.items()}
