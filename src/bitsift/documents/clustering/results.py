"""The results of `cluster_documents` and `assign_documents`.

Field names are keys of result.json, except those marked `NOT_IN_JSON`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np
import polars as pl

from bitsift.data.corpus import Corpus
from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count
from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.documents.clustering.attribution import attribute_assignment
from bitsift.documents.clustering.breakdown import Breakdown
from bitsift.documents.clustering.fit_state import FitState
from bitsift.documents.clustering.levels import ThemeLevel, build_hierarchy_tables
from bitsift.documents.clustering.model import ClusterModel, check_cluster_index
from bitsift.stability.metrics.agreement import TruthScore

_MAX_SUMMARY_CLUSTERS, _MAX_NAME_WIDTH = 30, 36


class ClusterResultBuilder(Protocol):
    """The part of `ResultBuilder` that a result, its report and its saved state use."""

    @property
    def fit_state(self) -> FitState:
        """The arrays of the run."""

    @property
    def groups(self) -> pl.Series | None:
        """The values of the `by` argument."""

    @property
    def cluster_masses(self) -> np.ndarray:
        """The clusters-by-words masses."""

    @property
    def word_cluster_masses(self) -> np.ndarray:
        """The clusters-by-word-clusters masses."""

    @property
    def word_table(self) -> pl.DataFrame:
        """The content of word_clusters.csv."""

    @property
    def name_table(self) -> pl.DataFrame:
        """The content of names.csv."""

    @property
    def cluster_function(self) -> Callable[..., ClusterResult]:
        """The function that `drill` calls."""

    def replace_model(self, model: ClusterModel) -> ClusterResultBuilder:
        """Return a builder for a renamed model."""

    def build_result(self) -> ClusterResult:
        """Compute all tables and statistics."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LabelledDocuments(Result):
    """The base class of results that assign each document to a cluster.

    Attributes
    ----------
    labels
        Each document's cluster in input order, or -1 for one without usable words.
    clusters
        For each `cluster`: its `name`, `size` and `share`, and more in a `ClusterResult`.
    truth
        The agreement with known labels, if there were any.
    breakdown
        The cross-tabulation with the `by` column, if one was given.
    documents
        For each document: its `cluster`, `cluster_name`, `confidence` and `key_words`.
    corpus
        The input documents.
    embeddings
        The `embeddings` argument as an array, if it was given.
    """

    null_reasons: ClassVar = {
        "truth": "No known labels were given.",
        "breakdown": "No column to break down by was given.",
        "encoder": "The documents were clustered by their words alone.",
        "parent": "The coarsest level has no parents.",
        "phases": "Only the two-phase methods have phases.",
        "stability": "There are too few documents to resample.",
        "score": "There are too few documents to resample.",
    }

    labels: np.ndarray
    clusters: pl.DataFrame
    truth: TruthScore | None
    breakdown: Breakdown | None
    documents: pl.DataFrame = field(metadata=NOT_IN_JSON)
    corpus: Corpus = field(metadata=NOT_IN_JSON)
    embeddings: np.ndarray | None = field(metadata=NOT_IN_JSON)

    @property
    def ids(self) -> pl.Series:
        """The user's identifiers, or else the documents' indices."""
        ids = self.corpus.ids
        return pl.int_range(len(self.labels), eager=True) if ids is None else ids

    @property
    def assignments(self) -> pl.DataFrame:
        """The ids, then the `documents` table, then the other input columns.

        An input column whose name conflicts with an output column gets the prefix ``input_``.
        """
        columns = self.corpus.columns
        columns = self.corpus.texts.to_frame("text") if columns is None else columns
        id_name = (
            self.ids.name if self.ids.name in columns and self.corpus.ids is not None else None
        )
        id_column = self.ids.alias(id_name or "id")
        used_names = {*self.documents.columns} | (set() if id_name else {"id"})
        renamed = []
        for column in (id_column, *(column for column in columns if column.name != id_name)):
            name = column.name
            while name in used_names and (column is not id_column or id_name):
                name = f"input_{name}"
            used_names.add(name)
            renamed.append(column.alias(name))
        return pl.DataFrame([renamed[0], *self.documents, *renamed[1:]])

    def tables(self) -> dict[str, pl.DataFrame]:
        """Get the tables of the output directory.

        Returns
        -------
        dict
            The assignments, the clusters and the other non-empty tables, by file stem.
        """
        tables = {name: table for name, table in super().tables().items() if len(table)}
        tables.pop("documents", None)
        if self.truth:
            tables["confusion"] = self.truth.confusion
        if self.breakdown:
            tables["breakdown"] = self.breakdown.shares
        return {"assignments": self.assignments, **tables}

    def _format_closing_lines(self) -> list[str]:
        lines = []
        if n_empty := int(np.sum(self.labels < 0)):
            lines.append(f"Without usable words, and so in no cluster (-1): {n_empty:,}.")
        if self.truth:
            lines.append(
                f"Against the known labels: AMI {self.truth.ami:.3f}, "
                f"accuracy {self.truth.accuracy:.1%}."
            )
        if self.breakdown:
            lines.append(self.breakdown.format_summary())
        return ["", *lines] if lines else []

    def _explain_document(self, model: ClusterModel, document: int) -> pl.DataFrame:
        if document not in range(-len(self.labels), len(self.labels)):
            raise InputError(
                t"{Argument('document')} must be an index from 0 to {len(self.labels) - 1}, "
                t"got {document!r}."
            )
        embeddings = None if self.embeddings is None else self.embeddings[[document]]
        text = self.corpus.texts.gather([document])
        return attribute_assignment(model, text, embeddings, self.labels[document])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AssignResult(LabelledDocuments):
    """The assignment of new documents to fitted clusters. See also `LabelledDocuments`.

    Attributes
    ----------
    like_none
        A mask of the outliers. Their labels are still those of the nearest clusters.
    used_model
        The model that assigned the documents.
    """

    kind: ClassVar = "assign"

    like_none: np.ndarray
    used_model: ClusterModel = field(metadata=NOT_IN_JSON)

    def explain(self, document: int) -> pl.DataFrame:
        """Attribute a document's assignment to its words.

        Parameters
        ----------
        document
            The index of the document.

        Returns
        -------
        DataFrame
            Each `word`, its `count`, and its contribution in `bits` to the mean log-likelihood
            ratio of the document's cluster to the corpus, largest first. With an encoder, the
            row "(meaning)" has the contribution of the embedding.
        """
        return self._explain_document(self.used_model, document)

    def summary(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            The number of outliers, and the size of each cluster.
        """
        rows = (
            self.clusters.head(_MAX_SUMMARY_CLUSTERS).select("cluster", "size", "name").iter_rows()
        )
        lines = [
            f"Assigned {format_count(len(self.labels), 'document')} to "
            f"{format_count(len(self.clusters), 'cluster')}.",
            f"Like none of them: {self.like_none.sum():,} ({self.like_none.mean():.0%}; "
            "about 5% is usual).",
            "",
            f"{'':>3} {'Size':>9}  Name",
            *(f"{cluster:>3} {size:>9,}  {name}" for cluster, size, name in rows),
        ]
        return "\n".join(
            lines + _format_truncation_notice(len(self.clusters)) + self._format_closing_lines()
        )


def _format_truncation_notice(k: int) -> list[str]:
    return (
        [f"... and {k - _MAX_SUMMARY_CLUSTERS} more in the report."]
        if k > _MAX_SUMMARY_CLUSTERS
        else []
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClusterResult(LabelledDocuments):
    """Clusters of documents and of words, with their validation. See also `LabelledDocuments`.

    Attributes
    ----------
    k
        The number of clusters, after merging.
    encoder
        The `kind` of encoder, its `name`, `revision` and `sha256` if it is a transformer, its
        learned `weight`, and whether it `is_distilled`. None if only words were used.
    hierarchy
        The nested levels, coarse to fine. One of them is that of `labels`.
    is_outlier
        A mask of the documents that fit no theme. They keep the label of the nearest one.
    has_structure, verdict
        Whether the clusters are significant and stable, and an explanation of `k`.
    p_value
        The p-value of the permutation test for cluster structure.
    information_kept_bits, information_total_bits
        I(cluster; word) and I(document; word).
    phases
        The bits lost in each phase of a two-phase method, or None.
    word_clusters
        The size, information and top words of each word cluster.
    subclusters, subcluster_labels
        The finest level if it is finer than the clusters, and each document's label in it, or -1.
    stability_curve
        The agreement between resamples at each k that was evaluated.
    levels
        The cross-tabulation of the clusters with the themes of the other levels.
    repeated_passages
        The boilerplate that was excluded from the counts.
    model
        The model, for `assign_documents` and `save`.
    builder
        The builder of this result, which the report and `renamed` use.
    """

    kind: ClassVar = "cluster"

    k: int
    encoder: dict[str, object] | None
    hierarchy: list[ThemeLevel]
    is_outlier: np.ndarray
    has_structure: bool
    verdict: str
    p_value: float
    information_kept_bits: float
    information_total_bits: float
    phases: dict[str, float] | None
    word_clusters: pl.DataFrame
    subclusters: pl.DataFrame
    subcluster_labels: np.ndarray
    stability_curve: pl.DataFrame
    levels: pl.DataFrame
    repeated_passages: pl.DataFrame
    model: ClusterModel = field(metadata=NOT_IN_JSON)
    builder: ClusterResultBuilder = field(metadata=NOT_IN_JSON)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Get the tables of the output directory.

        Returns
        -------
        dict
            The tables by file stem, including every clustered word and the editable names.
        """
        overrides = {"word_clusters": self.builder.word_table, "names": self.builder.name_table}
        return super().tables() | overrides | build_hierarchy_tables(self.hierarchy)

    def explain(self, document: int) -> pl.DataFrame:
        """Attribute a document's assignment to its words.

        Parameters
        ----------
        document
            The index of the document.

        Returns
        -------
        DataFrame
            Each `word`, its `count`, and its contribution in `bits` to the mean log-likelihood
            ratio of the document's cluster to the corpus, largest first. With an encoder, the
            row "(meaning)" has the contribution of the embedding.
        """
        return self._explain_document(self.model, document)

    def renamed(self, names: Mapping[int, str]) -> ClusterResult:
        """Rename clusters without refitting. Clusters with the same name are merged.

        Parameters
        ----------
        names
            The new names, by the cluster labels of this result.

        Returns
        -------
        ClusterResult
            A new result.
        """
        for cluster in names:
            check_cluster_index(cluster, self.k)
        merged_labels = self.model.merge_labels(np.arange(len(self.model.fitted_names))).tolist()
        fitted_names = {
            fitted: names[merged] for fitted, merged in enumerate(merged_labels) if merged in names
        }
        return self.builder.replace_model(self.model.renamed(fitted_names)).build_result()

    def drill(self, cluster: int, k: int | None = None, **options: object) -> ClusterResult:
        """Cluster the documents of one cluster separately, with the settings of this result.

        Parameters
        ----------
        cluster
            The label of the cluster.
        k
            The number of clusters. By default it is selected by stability.
        **options
            Arguments of `cluster_documents` that override the settings.

        Returns
        -------
        ClusterResult
            The clusters of the subset.
        """
        check_cluster_index(cluster, self.k)
        subset = self.corpus.filter(self.labels == cluster, f"cluster {cluster}")
        inherited = {
            name: value
            for name, value in self.settings.items()
            if name not in ("k", "max_k", "granularity")
        }
        if options.keys() & {"encoder", "embeddings"}:
            inherited.pop("encoder", None)
        elif self.embeddings is not None:
            inherited["embeddings"] = self.embeddings[self.labels == cluster]
        elif self.model.embedder is not None and self.model.embedder.function is not None:
            inherited["encoder"] = self.model.embedder.function
        arguments = inherited | {"random_state": self.seed} | options
        return self.builder.cluster_function(subset, k, **arguments)

    def summary(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            The verdict, and each cluster's size, stability, name and top words.
        """
        lines = [
            f"{format_count(self.k, 'cluster')} in {format_count(len(self.labels), 'document')}, "
            f"keeping {self.information_kept_bits:.2f} of {self.information_total_bits:.2f} bits.",
            self.verdict,
        ]
        if len(self.hierarchy) > 1:
            sizes = [str(level.k) for level in self.hierarchy]
            lines.append(f"Nested levels: {', '.join(sizes[:-1])} and {sizes[-1]} themes.")
        listed = self.clusters.head(_MAX_SUMMARY_CLUSTERS)
        width = min(_MAX_NAME_WIDTH, max(4, *map(len, listed["name"])))
        lines += ["", f"{'':>3} {'Size':>9}  Stability  {'Name':<{width}}  Top words"]
        for row in listed.iter_rows(named=True):
            stability = "" if np.isnan(row["stability"]) else f"{row['stability']:.2f}"
            lines.append(
                f"{row['cluster']:>3} {row['size']:>9,}  {stability:>9}  {row['name']:<{width}}  "
                + ", ".join(row["top_words"][:4])
            )
        lines += _format_truncation_notice(self.k)
        if outlier_count := int(self.is_outlier.sum()):
            lines += ["", f"Fitting no theme, and marked is_outlier: {outlier_count:,}."]
        return "\n".join(lines + self._format_closing_lines()[bool(outlier_count) :])
