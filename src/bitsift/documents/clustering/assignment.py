"""`assign_documents`: assignment of new documents to fitted clusters."""

import numpy as np
import polars as pl

from bitsift.data.corpus import coerce_corpus
from bitsift.data.errors import InputError
from bitsift.data.types import ColumnLike
from bitsift.documents.clustering.breakdown import compute_breakdown
from bitsift.documents.clustering.calibration import OUTLIER_QUANTILE
from bitsift.documents.clustering.model import ClusterModel
from bitsift.documents.clustering.results import AssignResult, ClusterResult
from bitsift.documents.encoders.sources import ArraySource, EmbeddingsLike, EncoderLike
from bitsift.documents.hierarchy.corpus_assignment import assign_corpus
from bitsift.resampling import Seed, get_recorded_seed
from bitsift.stability.metrics.agreement import score_against_truth


def check_model(model: object) -> ClusterModel:
    """Validate a model for document assignment.

    Parameters
    ----------
    model
        A `ClusterModel`, or a result that has one.

    Returns
    -------
    ClusterModel
        The model.
    """
    model = getattr(model, "model", model)
    if not isinstance(model, ClusterModel):
        raise InputError(
            f"The model is a {type(model).__name__}, which cannot assign documents. "
            "Give a model from `bitsift cluster` or cluster_documents."
        )
    return model


def assign_documents(
    model: ClusterModel | ClusterResult,
    texts: ColumnLike,
    *,
    encoder: EncoderLike = None,
    embeddings: EmbeddingsLike = None,
    truth: str | ColumnLike | None = None,
    by: str | ColumnLike | None = None,
    random_state: Seed = 0,
    n_jobs: int = -1,
) -> AssignResult:
    """Assign documents to the clusters of a model, and flag the outliers.

    Parameters
    ----------
    model
        The result of `cluster_documents`, its model, or that model loaded from a file.
    encoder
        Needed only if the model cannot load its own: a directory with the same weights, or the
        function with which a saved model was fitted.
    embeddings
        The embeddings of `texts`, if the model was fitted on your own.
    texts, truth, by, random_state, n_jobs
        As for `cluster_documents`. The seed is used only by the permutation test of `by`.

    Returns
    -------
    AssignResult
        The label, confidence and typicality of each document.

    Examples
    --------
    >>> from bitsift import cluster_documents
    >>> texts = ["late fee on my bill", "bill fee is wrong", "app crashes", "the app is down"]
    >>> result = cluster_documents(texts, k=2)
    >>> assign_documents(result, ["another fee", ""]).labels.tolist() == [result.labels[0], -1]
    True
    """
    model, corpus = check_model(model), coerce_corpus(texts).attach_truth(truth)
    groups = corpus.get_values(by, "by")
    counts, unknown_counts = model.vocabulary.count_terms(corpus.texts, n_jobs=n_jobs)
    source = model.load_embedding_source(corpus.texts, encoder, embeddings, n_jobs)
    assignment = assign_corpus(
        model.classifier, counts, unknown_counts, model.embedder, source, n_jobs
    )
    fitted_labels = model.classifier.get_labels(assignment.leaves)
    labels, names = model.merge_labels(fitted_labels), model.names
    typicality = model.calibration.compute_typicality(assignment.inlier_scores)
    # Typicality is 0 for a document with only unknown words, and undefined for one without words.
    typicality = np.where(labels < 0, np.where(unknown_counts > 0, 0, np.nan), typicality)
    is_outlier = typicality < OUTLIER_QUANTILE
    sizes = np.bincount(labels[labels >= 0], minlength=len(names))
    clusters = {
        "cluster": np.arange(len(names)),
        "name": names,
        "size": sizes,
        "share": sizes / len(labels),
        "like_none": np.bincount(labels[is_outlier & (labels >= 0)], minlength=len(names)),
    }
    return AssignResult(
        seed=get_recorded_seed(random_state),
        notes=corpus.guesses,
        labels=labels,
        clusters=pl.DataFrame(clusters),
        truth=None if corpus.truth is None else score_against_truth(labels, corpus.truth),
        breakdown=None
        if groups is None
        else compute_breakdown(labels, groups, names, random_state),
        documents=model.build_document_table(
            fitted_labels, assignment.margins, assignment.key_word_columns
        ).with_columns(
            typicality=pl.Series(typicality.round(3), nan_to_null=True), like_none=is_outlier
        ),
        corpus=corpus,
        embeddings=source.embeddings if isinstance(source, ArraySource) else None,
        like_none=is_outlier,
        used_model=model,
    )
