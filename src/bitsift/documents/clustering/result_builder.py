"""Construction of a `ClusterResult` from a model and its fit state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from bitsift.data.corpus import Corpus
from bitsift.documents.bottleneck.algorithms import compute_phase_losses
from bitsift.documents.clustering.breakdown import compute_breakdown
from bitsift.documents.clustering.explanation import (
    build_stability_curve,
    format_verdict,
    has_structure,
)
from bitsift.documents.clustering.fit_state import FitState
from bitsift.documents.clustering.keywords import KeywordExtractor
from bitsift.documents.clustering.levels import LevelTables
from bitsift.documents.clustering.model import ClusterModel
from bitsift.documents.clustering.results import ClusterResult
from bitsift.documents.core.count_matrix import sum_counts
from bitsift.documents.features.term_selection import TermCounts
from bitsift.information import information_contributions, mutual_information
from bitsift.resampling import Seed, get_recorded_seed, parallel_map
from bitsift.stability.metrics.agreement import score_against_truth

_N_TOP_WORDS, _N_TYPICAL_DOCUMENTS = 12, 3
_BLOCK_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class ResultBuilder:
    """Computes the tables of a clustering result, under the model's names and merges.

    Attributes
    ----------
    corpus, term_counts
        The documents, and their counts.
    model, fit_state
        The output of `fit_clusters`.
    embeddings
        The `embeddings` argument as an array, if it was given.
    groups
        The values of the `by` argument, if any.
    settings, notes
        The fields of the same names in the result.
    seed
        The `random_state` argument.
    n_jobs
        The number of threads.
    cluster_function
        `cluster_documents`, which `ClusterResult.drill` calls on a subset of the corpus.
    """

    corpus: Corpus
    term_counts: TermCounts
    model: ClusterModel
    fit_state: FitState
    embeddings: np.ndarray | None = None
    groups: pl.Series | None
    settings: Mapping[str, object]
    seed: Seed
    notes: tuple[str, ...]
    n_jobs: int
    cluster_function: Callable[..., ClusterResult]

    def replace_model(self, model: ClusterModel) -> ResultBuilder:
        """Return a builder for `model`, which may differ only in its cluster names."""
        builder = replace(self, model=model)
        # These cached properties do not depend on the names.
        for name in ("_keywords", "fitted_top_words"):
            builder.__dict__[name] = getattr(self, name)
        return builder

    def apply_names(self, names: Sequence[Sequence[str]]) -> ResultBuilder:
        """Return a builder in which the themes of each level have the default `names`."""
        levels = [
            replace(level, names=tuple(level_names))
            for level, level_names in zip(self.fit_state.levels, names, strict=True)
        ]
        fitted_names = levels[self.fit_state.selected_level].names
        builder = self.replace_model(replace(self.model, fitted_names=fitted_names))
        builder.__dict__["fit_state"] = replace(self.fit_state, levels=levels)
        return builder

    def build_result(self) -> ClusterResult:
        """Compute all tables and statistics."""
        fit_state, labels, names = self.fit_state, self.labels, self.model.names
        curve = build_stability_curve(fit_state)
        transform, joint = self.model.classifier.space.transform, self._keywords.joint
        truth, groups = self.corpus.truth, self.groups
        is_two_phase = transform.word_labels is not None
        return ClusterResult(
            settings=self.settings,
            seed=get_recorded_seed(self.seed),
            notes=self.notes,
            labels=labels,
            clusters=self._build_cluster_table(),
            truth=None if truth is None else score_against_truth(labels, truth),
            breakdown=None
            if groups is None
            else compute_breakdown(labels, groups, names, self.seed),
            documents=self._build_document_table(),
            corpus=self.corpus,
            embeddings=self.embeddings,
            k=len(names),
            encoder=self._describe_encoder(),
            hierarchy=self._levels.build_hierarchy(groups, self.seed),
            is_outlier=fit_state.is_outlier,
            has_structure=has_structure(fit_state, curve),
            verdict=format_verdict(fit_state, curve, len(names)),
            p_value=fit_state.permutation_test.p_value,
            information_kept_bits=mutual_information(self.cluster_masses),
            information_total_bits=mutual_information(joint),
            phases=compute_phase_losses(joint, labels, transform) if is_two_phase else None,
            word_clusters=self._build_word_cluster_table(),
            subclusters=self._levels.subcluster_table,
            subcluster_labels=self._levels.subcluster_labels,
            stability_curve=curve,
            levels=self._levels.build_overlap_table(),
            repeated_passages=self.term_counts.passages,
            model=self.model,
            builder=self,
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """Each document's cluster, after merging."""
        return self.model.merge_labels(self.fit_state.labels)

    @cached_property
    def cluster_masses(self) -> np.ndarray:
        """The unnormalized clusters-by-words joint distribution."""
        return self._keywords.compute_cluster_masses(self.labels)

    @cached_property
    def _keywords(self) -> KeywordExtractor:
        return KeywordExtractor(self.term_counts, self.fit_state.weights)

    @cached_property
    def fitted_top_words(self) -> list[list[list[str]]]:
        """The top words of each fitted theme, at each level."""
        labelings = [level.labels for level in self.fit_state.levels]
        return [self._keywords.find_top_words(labels, _N_TOP_WORDS) for labels in labelings]

    @cached_property
    def _levels(self) -> LevelTables:
        find_top_words = partial(self._keywords.find_top_words, n_words=_N_TOP_WORDS)
        return LevelTables(self.fit_state, self.model, self.fitted_top_words, find_top_words)

    def _describe_encoder(self) -> dict[str, object] | None:
        if (embedder := self.model.embedder) is None:
            return None
        identity = {key: value for key, value in asdict(embedder.identity).items() if value}
        weight = self.model.classifier.space.embedding_weight
        return identity | {"weight": weight, "is_distilled": embedder.student is not None}

    @property
    def name_table(self) -> pl.DataFrame:
        """The content of names.csv: the fitted clusters and their names."""
        labels = self.fit_state.labels
        columns = {
            "name": self.model.fitted_names,
            "size": np.bincount(labels[labels >= 0]),
            "top_words": self.fitted_top_words[self.fit_state.selected_level],
        }
        return pl.DataFrame(columns).with_row_index("cluster")

    def _build_cluster_table(self) -> pl.DataFrame:
        labels, k = self.labels, len(self.model.names)
        sizes = np.bincount(labels[labels >= 0])
        columns = {
            "cluster": np.arange(k),
            "name": self.model.names,
            "size": sizes,
            "share": sizes / len(labels),
            "stability": self._levels.selected.stability,
            "distinct": np.bincount(labels[(labels >= 0) & (self.fit_state.weights > 0)]),
            "top_words": self._levels.selected.top_words,
            "typical_documents": self._select_typical_documents(),
        }
        return pl.DataFrame(columns)

    def _select_typical_documents(self) -> list[list[int]]:
        """Select each cluster's documents with the most distinctive words and a typical length.

        They come from different subclusters where possible, to avoid near-duplicates.
        """
        columns = {
            "cluster": self.labels,
            "score": self._keywords.score_documents(self.labels),
            "subcluster": self._levels.subcluster_labels,
        }
        selected = (
            pl.DataFrame(columns)
            .with_row_index()
            .filter(pl.Series(self.fit_state.weights > 0), pl.col("cluster") >= 0)
            .sort("score", descending=True, maintain_order=True)
            .filter(pl.int_range(pl.len()).over("cluster") < 40)
            .sort(pl.int_range(pl.len()).over("cluster", "subcluster"), maintain_order=True)
            .group_by("cluster")
            .agg(pl.col("index").head(_N_TYPICAL_DOCUMENTS))
        )
        return selected.sort("cluster")["index"].to_list()

    def _build_document_table(self) -> pl.DataFrame:
        fit_state, counts = self.fit_state, self.term_counts.counts
        centroids = self.model.classifier.word_centroids

        def find_key_words(start: int) -> np.ndarray:
            block = slice(start, start + _BLOCK_ROWS)
            rows = centroids.transform.compute_word_masses(counts[block])
            return centroids.compute_evidence(rows, fit_state.labels[block])[1]

        starts = range(0, counts.shape[0], _BLOCK_ROWS)
        key_words = np.vstack(parallel_map(find_key_words, starts, n_jobs=self.n_jobs, local=True))
        table = self.model.build_document_table(fit_state.labels, fit_state.margins, key_words)
        return table.with_columns(is_outlier=fit_state.is_outlier, **self._levels.build_columns())

    @cached_property
    def _word_labels(self) -> np.ndarray:
        """The word clusters, renumbered by the document cluster in which their lift is highest."""
        word_labels = self.fit_state.word_labels
        joint = self._sum_by_word_cluster(word_labels)
        # A repeated text's cluster, or a theme found by its embeddings, may have no clustered word.
        marginal = (joint.sum(axis=0) / joint.sum()).clip(1e-30)
        lift = joint / joint.sum(axis=1, keepdims=True).clip(1e-30) / marginal
        order = np.lexsort((-lift.max(axis=0), lift.argmax(axis=0)))
        relabelled: np.ndarray = np.append(np.argsort(order), -1)[word_labels]
        return relabelled

    def _sum_by_word_cluster(self, word_labels: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(word_labels + 1, row)[1:] for row in self.cluster_masses])

    @property
    def word_cluster_masses(self) -> np.ndarray:
        """The unnormalized joint distribution of document clusters and word clusters."""
        return self._sum_by_word_cluster(self._word_labels)

    @cached_property
    def word_table(self) -> pl.DataFrame:
        """Every clustered word, with its contribution to I(cluster; word)."""
        columns = {
            "word_cluster": self._word_labels,
            "word": self.term_counts.vocabulary.words,
            "count": sum_counts(self.term_counts.counts, axis=0),
            "bits": information_contributions(self.cluster_masses).round(9),
        }
        words = pl.DataFrame(columns).filter(pl.col("word_cluster") >= 0)
        return words.sort(
            "word_cluster", "bits", "count", descending=[False, True, True], maintain_order=True
        )

    def _build_word_cluster_table(self) -> pl.DataFrame:
        return self.word_table.group_by("word_cluster", maintain_order=True).agg(
            size=pl.len(), bits=pl.sum("bits"), top_words=pl.col("word").head(_N_TOP_WORDS)
        )
