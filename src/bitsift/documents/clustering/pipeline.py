"""The stages of a clustering run, from counts to a model and its fit state."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from bitsift.data.text_store import gather_cells
from bitsift.documents.bottleneck.agglomerative import check_agglomerative_size
from bitsift.documents.bottleneck.partition import sum_by_cluster
from bitsift.documents.bottleneck.permutation_test import PermutationTest, run_permutation_test
from bitsift.documents.bottleneck.word_clustering import cluster_words
from bitsift.documents.clustering.calibration import Calibration, fit_calibration
from bitsift.documents.clustering.fit_state import FitState
from bitsift.documents.clustering.labelling import (
    add_repeated_texts,
    build_levels,
    restore_fitted_leaves,
)
from bitsift.documents.clustering.model import ClusterModel
from bitsift.documents.core.count_matrix import normalize_rows, to_count_matrix
from bitsift.documents.encoders.embedder import Embedder
from bitsift.documents.encoders.selection import EncoderChoice, choose_default_encoder
from bitsift.documents.encoders.sources import EmbeddingSource, TransformerSource
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.graph.knn import MAX_GRAPH_DOCUMENTS, find_neighbours
from bitsift.documents.graph.projection import compute_layout
from bitsift.documents.graph.prototypes import find_nearest_vectors
from bitsift.documents.hierarchy.corpus_assignment import assign_corpus
from bitsift.documents.training.fitting import (
    FitOptions,
    TreeFit,
    fit_tree,
)
from bitsift.documents.training.sample import (
    DividedCorpus,
    TrainingSample,
)
from bitsift.documents.training.semantic_test import is_small_corpus, run_semantic_test
from bitsift.documents.training.validation import cross_validate, refit_levels
from bitsift.resampling import Seed, run_concurrently, spawn_seeds

MAX_CLUSTERS = 500
#: Words split a corpus by language, and stably so, unless the embeddings have this much weight.
_MULTILINGUAL_EMBEDDING_WEIGHT = 0.65
#: Before k is selected, the permutation test fits one cluster per this many documents.
_TEST_DOCUMENTS_PER_CLUSTER, _MAX_TEST_DOCUMENTS = 30, 20_000


@dataclass(frozen=True)
class ClusterFit:
    """The outcome of `fit_clusters`. The themes have no names yet.

    Attributes
    ----------
    model, fit_state
        The model, and the arrays of the run.
    encoder
        The embeddings that were used.
    sample
        The documents on which the model was fitted.
    """

    model: ClusterModel
    fit_state: FitState
    encoder: EncoderChoice
    sample: TrainingSample


def fit_clusters(
    texts: pl.Series, term_counts: TermCounts, options: FitOptions, seed: Seed
) -> ClusterFit:
    """Test for structure, embed, fit the levels of themes, validate them and label the corpus.

    Parameters
    ----------
    texts, term_counts
        The documents, and their counts.
    options, seed
        The settings, and the random seed.

    Returns
    -------
    ClusterFit
    """
    test_seed, fit_seed, validation_seed = spawn_seeds(seed, 3)
    documents = DividedCorpus.divide(term_counts, reserve=options.reserves_clusters)
    test, encoder = _test_structure(texts, term_counts, documents, options, test_seed)
    if encoder.source is not None:
        documents = documents.distinguish_wording(texts, term_counts.unknown_counts)
    sample = TrainingSample.draw(
        term_counts.counts,
        term_counts.unknown_counts,
        documents.distinct,
        documents.distinct.check_cluster_count("k", options.k or 1),
        is_embedded=encoder.source is not None,
    )
    if options.method.is_agglomerative:
        check_agglomerative_size(len(documents.distinct))
    embedder, reencoded_fraction = None, 0.0
    if encoder.source is not None:
        vocabulary, languages = term_counts.vocabulary, None
        if len(vocabulary.languages.stop_words) > 1:
            languages = vocabulary.detect_document_languages(gather_cells(texts, sample.indices))
            options = replace(options, min_embedding_weight=_MULTILINGUAL_EMBEDDING_WEIGHT)
        sample, embedder, reencoded_fraction = sample.add_embeddings(
            encoder.source, len(documents.distinct), languages
        )
    fit = fit_tree(sample, options, test, fit_seed)
    if embedder is not None and encoder.source is not None:
        embedder = _set_student_margin(fit, embedder, encoder.source, reencoded_fraction)
    model, fit_state = _label_and_validate(
        term_counts, documents, fit, embedder, encoder, test, options, validation_seed
    )
    return ClusterFit(model, fit_state, encoder, fit.sample)


def _test_structure(
    texts: pl.Series,
    term_counts: TermCounts,
    documents: DividedCorpus,
    options: FitOptions,
    seed: int,
) -> tuple[PermutationTest, EncoderChoice]:
    """Test the corpus against shuffled words, and select the encoder if there is work for it."""
    indices, n_jobs = documents.distinct.indices, options.n_jobs
    k = options.k or len(indices) // _TEST_DOCUMENTS_PER_CLUSTER
    test = run_permutation_test(
        documents.other_counts[indices[:_MAX_TEST_DOCUMENTS]], k, seed, n_jobs
    )
    needs_retest = not test.is_significant and is_small_corpus(term_counts)
    if not (options.k or test.is_significant or needs_retest):
        return test, EncoderChoice()
    encoder = options.encoder or choose_default_encoder(texts, term_counts, indices, n_jobs)
    if needs_retest and isinstance(encoder.source, TransformerSource):
        test = run_semantic_test(term_counts, encoder.source.embed_phrases, seed, n_jobs) or test
    if options.k or test.is_significant:
        return test, encoder
    return test, EncoderChoice(warning=encoder.warning)


def _set_student_margin(
    fit: TreeFit, embedder: Embedder, source: EmbeddingSource, fraction: float
) -> Embedder:
    """Set the margin below which about `fraction` of the corpus goes to the transformer."""
    if embedder.student is None:
        return embedder
    probe = fit.sample.select_rows(slice(-2000, None))
    embeddings = embedder.embed_quickly(source, probe.indices)
    margins = fit.classifier.assign(probe.counts, probe.unknown_counts, embeddings).margins
    return replace(embedder, student_min_margin=float(np.quantile(margins, fraction)))


def _label_and_validate(
    term_counts: TermCounts,
    documents: DividedCorpus,
    fit: TreeFit,
    embedder: Embedder | None,
    encoder: EncoderChoice,
    test: PermutationTest,
    options: FitOptions,
    seed: int,
) -> tuple[ClusterModel, FitState]:
    n_jobs, tree, level = options.n_jobs, fit.classifier.tree, fit.classifier.level
    classifier = add_repeated_texts(fit.classifier, documents)
    counts, unknown_counts = term_counts.counts, term_counts.unknown_counts
    assignment = assign_corpus(classifier, counts, unknown_counts, embedder, encoder.source, n_jobs)
    leaves = restore_fitted_leaves(assignment, fit, documents, options.method)
    views, method = fit.search.views, options.method
    resamples, description = run_concurrently(
        partial(refit_levels, views, fit.level_sizes, tree.root_level, method, seed, n_jobs),
        partial(_describe_sample, fit, seed, n_jobs),
        n_jobs=n_jobs,
    )
    word_labels, layout = description
    pool = fit.sample.select_rows(slice(len(views)))
    calibration, margins, scores = _calibrate(fit, pool, resamples, n_jobs)
    # A training document's own words would inflate its scores, so it gets the held-out ones.
    pool_rows = documents.get_sample_rows(pool)
    margins = np.where(pool_rows >= 0, margins[pool_rows], assignment.margins)
    scores = np.where(pool_rows >= 0, scores[pool_rows], assignment.inlier_scores)
    levels, leaf_labels = build_levels(tree, leaves, resamples, documents, len(pool))
    weights, copy_counts = documents.get_weights()
    fit_state = FitState(
        levels=levels,
        selected_level=level,
        root_level=tree.root_level,
        subcluster_level=len(levels) - 1 if level < len(levels) - 1 else None,
        margins=margins,
        is_outlier=calibration.detect_outliers(scores) & (leaves >= 0) & (fit.search.k > 1),
        weights=weights,
        copy_counts=copy_counts,
        word_labels=word_labels,
        sample_indices=np.append(pool.indices, documents.first_copies),
        layout=layout,
        stability_curve=fit.search.curve,
        permutation_test=test,
        n_reserved=documents.repeated_counts.shape[0],
        encoder_warning=encoder.warning,
    )
    classifier = replace(classifier, leaf_labels=leaf_labels[level])
    names = tuple(map(str, range(leaf_labels[level].max() + 1)))
    return ClusterModel(term_counts.vocabulary, classifier, embedder, calibration, names), fit_state


def _calibrate(
    fit: TreeFit, pool: TrainingSample, resamples: list[tuple[np.ndarray, np.ndarray]], n_jobs: int
) -> tuple[Calibration, np.ndarray, np.ndarray]:
    """Return the calibration, and the cross-validated margins and inlier scores of `pool`."""
    leaves, classifier = fit.leaves[: len(pool)], fit.classifier
    margins, scores = cross_validate(pool, leaves, classifier, n_jobs)
    refits = [(labels[classifier.level], held_out) for labels, held_out in resamples]
    return fit_calibration(classifier.get_labels(leaves), margins, scores, refits), margins, scores


def _describe_sample(fit: TreeFit, seed: int, n_jobs: int) -> tuple[np.ndarray, np.ndarray]:
    return _cluster_words(fit, seed), _compute_layout(fit, seed, n_jobs)


def _cluster_words(fit: TreeFit, seed: int) -> np.ndarray:
    """Cluster the words by their distribution over the leaves, unless the method has done so."""
    if (word_labels := fit.classifier.space.transform.word_labels) is not None:
        return word_labels
    rows, k = normalize_rows(fit.sample.counts, fit.sample.weights), fit.search.k
    joint = to_count_matrix(sum_by_cluster(rows, fit.leaves, fit.leaves.max() + 1))
    n_clusters = min(max(10, k + k // 2), 48)
    return cluster_words(joint, n_clusters, max_words=2000, assign_remaining=True, seed=seed)


def _compute_layout(fit: TreeFit, seed: int, n_jobs: int) -> np.ndarray:
    mapped = fit.sample.select_rows(slice(min(len(fit.search.views), MAX_GRAPH_DOCUMENTS)))
    if mapped.embeddings is None:
        return compute_layout(find_neighbours(mapped.counts, n_jobs), seed)
    neighbours, _ = find_nearest_vectors(mapped.embeddings, mapped.embeddings, 16, n_jobs)
    return compute_layout(neighbours[:, 1:], seed)
