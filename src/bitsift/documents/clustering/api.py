"""`cluster_documents`: from texts to named, validated clusters in one call."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike, fspath

import numpy as np

from bitsift.data.corpus import Corpus, coerce_corpus
from bitsift.data.errors import Argument, InputError, check_choice, check_count
from bitsift.data.text_store import gather_cells
from bitsift.data.types import ColumnLike
from bitsift.documents.bottleneck.algorithms import ClusteringMethod
from bitsift.documents.clustering.fit_state import FitState
from bitsift.documents.clustering.pipeline import (
    MAX_CLUSTERS,
    ClusterFit,
    fit_clusters,
)
from bitsift.documents.clustering.result_builder import ResultBuilder
from bitsift.documents.clustering.results import ClusterResult
from bitsift.documents.core.count_matrix import MAX_COPIES
from bitsift.documents.encoders.selection import EncoderChoice, is_automatic, load_requested_encoder
from bitsift.documents.encoders.sources import ArraySource, EmbeddingsLike, EncoderLike
from bitsift.documents.features.term_selection import TermCounts, count_terms
from bitsift.documents.features.term_settings import TermSettings, to_word_list
from bitsift.documents.naming.api import Namer, name_themes
from bitsift.documents.training.fitting import GRANULARITIES, FitOptions
from bitsift.resampling import Seed

#: Above this many non-zero counts, more than four initializations are not worth their run time.
_LARGE_CORPUS_NNZ = 500_000
_NAMING_SAMPLE = 10_000


def cluster_documents(
    texts: ColumnLike,
    k: int | None = None,
    *,
    max_k: int | None = None,
    granularity: str = "auto",
    encoder: EncoderLike = "auto",
    embeddings: EmbeddingsLike = None,
    namer: Namer | None = None,
    algorithm: str = "sequential",
    n_init: int | None = None,
    truth: str | ColumnLike | None = None,
    by: str | ColumnLike | None = None,
    language: str = "auto",
    stem: bool = True,
    stop_words: Iterable[str] = (),
    keep_words: Iterable[str] = (),
    keep_boilerplate: bool = False,
    max_words: int | None = TermSettings.max_words,
    min_documents: int | None = None,
    random_state: Seed = 0,
    n_jobs: int = -1,
) -> ClusterResult:
    """Cluster documents by their words and their meaning into nested, named and validated themes.

    Parameters
    ----------
    texts
        Strings in a list, an array or a series, or a `Corpus` from `read_corpus`.
    k
        The number of clusters. By default it is selected, and is 1 if there is no structure.
    max_k
        The largest number of clusters to evaluate. By default the range is extended as needed, up
        to 200.
    granularity
        The level of the hierarchy that becomes `labels`: "coarse", "auto" or "fine".
    encoder
        The sentence encoder: "auto" to use a pretrained one where it helps, "none", the name of
        a model on the Hugging Face Hub, its directory, or a function from a list of texts to a
        matrix. An object's ``encode`` method is used if it has one.
    embeddings
        Your own embeddings in place of an encoder: a matrix with one row per document, or a .npy,
        .parquet or .csv file.
    namer
        A function that receives a `ThemeSummary` and returns the theme's name.
    algorithm
        "sequential", "two-phase", "agglomerative", or "two-phase-agglomerative" for the method
        of Slonim and Tishby (2000). Only the first uses an encoder.
    n_init
        The number of random initializations: by default 10, or 4 for a large corpus.
    truth
        A known label for each document, or a column of the corpus. It is used only for scoring.
    by
        A value for each document, or a column of the corpus, to cross-tabulate the clusters with.
    language, stem, stop_words, keep_words, keep_boilerplate, max_words, min_documents
        The term selection options; see `TermCounter`.
    random_state, n_jobs
        The random seed, and the number of threads, which does not affect the result.

    Returns
    -------
    ClusterResult
        The labels, the cluster descriptions, the validation statistics and the model.

    Examples
    --------
    >>> texts = ["late fee on my bill", "bill fee is wrong", "app crashes", "the app is down"]
    >>> result = cluster_documents(texts, k=2)
    >>> result.clusters["size"].to_list(), bool(result.labels[0] == result.labels[1])
    ([2, 2], True)
    """
    corpus = coerce_corpus(texts).attach_truth(truth)
    k, max_k = _check_cluster_counts(k, max_k)
    method = ClusteringMethod(algorithm, cluster_count_parameter="k")
    groups = corpus.get_values(by, "by")
    term_settings = TermSettings(
        language=language,
        stem=stem,
        stop_words=to_word_list(stop_words),
        keep_words=to_word_list(keep_words),
        keep_boilerplate=keep_boilerplate,
        max_words=max_words,
        min_documents=min_documents,
    )
    options = FitOptions(
        k=k, max_k=max_k, granularity=granularity, method=method, encoder=None, n_jobs=n_jobs
    )
    _check_options(options, namer)
    term_counts = count_terms(
        corpus.texts, term_settings, keep_frequent_texts=options.reserves_clusters, n_jobs=n_jobs
    )
    default_n_init = 4 if term_counts.counts.nnz > _LARGE_CORPUS_NNZ else 10
    options = replace(
        options,
        method=replace(method, n_init=default_n_init if n_init is None else n_init),
        encoder=_load_encoder(encoder, embeddings, corpus, term_counts, options),
    )
    fit = fit_clusters(corpus.texts, term_counts, options, random_state)
    source = fit.encoder.source
    notes = *corpus.guesses, *term_counts.notes, fit.encoder.note
    builder = ResultBuilder(
        corpus=corpus,
        term_counts=term_counts,
        model=replace(fit.model, text_columns=corpus.text_columns),
        fit_state=fit.fit_state,
        embeddings=source.embeddings if isinstance(source, ArraySource) else None,
        groups=groups,
        settings=_build_settings(options, term_settings, encoder if embeddings is None else None),
        seed=random_state,
        notes=(*filter(None, notes), *_iter_duplicate_notes(corpus, fit.fit_state)),
        n_jobs=n_jobs,
        cluster_function=cluster_documents,
    )
    return builder.apply_names(_name_levels(builder, fit, namer)).build_result()


def _check_options(options: FitOptions, namer: Namer | None) -> None:
    check_choice("granularity", options.granularity, GRANULARITIES)
    if options.k is not None and options.granularity != "auto":
        granularity = Argument("granularity", options.granularity)
        raise InputError(t"Give either {Argument('k', options.k)} or {granularity}, not both.")
    if namer is not None and not callable(namer):
        raise InputError(t"{Argument('namer')} must be a function, got {namer!r}.")


def _load_encoder(
    encoder: EncoderLike,
    embeddings: EmbeddingsLike,
    corpus: Corpus,
    term_counts: TermCounts,
    options: FitOptions,
) -> EncoderChoice | None:
    """Load the encoder that was requested, or return None to leave the choice to the pipeline."""
    algorithm = options.method.algorithm
    if is_automatic(encoder, embeddings):
        return None if algorithm == "sequential" else EncoderChoice()
    boilerplate = term_counts.vocabulary.boilerplate
    choice = load_requested_encoder(encoder, embeddings, corpus.texts, boilerplate, options.n_jobs)
    if choice.source is not None and algorithm != "sequential":
        name = "encoder" if embeddings is None else "embeddings"
        raise InputError(
            t"{Argument('algorithm', algorithm)} clusters by words alone. "
            t"Omit either it or {Argument(name)}."
        )
    return choice


def _name_levels(builder: ResultBuilder, fit: ClusterFit, namer: Namer | None) -> list[list[str]]:
    phrase_source, document_embeddings = fit.encoder.phrase_source, None
    if phrase_source is not None and fit.encoder.source is phrase_source:
        document_embeddings = phrase_source.get_encoded_documents(
            fit.sample.indices[:_NAMING_SAMPLE]
        )
    return name_themes(
        [level.labels for level in fit.fit_state.levels],
        builder.fitted_top_words,
        builder.corpus.texts,
        builder.term_counts,
        fit.fit_state.weights,
        embed=None if phrase_source is None else phrase_source.embed_phrases,
        document_embeddings=document_embeddings,
        namer=namer,
    )


def _check_cluster_counts(k: int | None, max_k: int | None) -> tuple[int | None, int | None]:
    if k is not None:
        k = check_count("k", k, maximum=MAX_CLUSTERS)
    if max_k is not None:
        max_k = check_count("max_k", max_k, minimum=2, maximum=MAX_CLUSTERS)
    if k is not None and max_k is not None:
        raise InputError(t"Give either {Argument('k', k)} or {Argument('max_k', max_k)}, not both.")
    return k, max_k


def _build_settings(
    options: FitOptions, term_settings: TermSettings, encoder: EncoderLike
) -> dict[str, object]:
    """Build the ``settings`` of result.json. Its keys are parameters of `cluster_documents`."""
    settings: dict[str, object] = {
        "k": options.k,
        "max_k": options.max_k,
        "granularity": options.granularity,
        "encoder": fspath(encoder) if isinstance(encoder, str | PathLike) else None,
        "algorithm": options.method.algorithm,
        "n_init": options.method.n_init,
        "language": term_settings.language,
        "stem": term_settings.stem,
        "max_words": term_settings.max_words,
        "stop_words": term_settings.stop_words,
        "keep_words": term_settings.keep_words,
        "keep_boilerplate": term_settings.keep_boilerplate,
    }
    if term_settings.min_documents is not None:
        settings["min_documents"] = term_settings.min_documents
    return settings


def _iter_duplicate_notes(corpus: Corpus, fit_state: FitState) -> Iterator[str]:
    """Yield notes on the frequently duplicated texts that have no cluster of their own."""
    copy_counts = fit_state.copy_counts * (fit_state.weights < fit_state.copy_counts)
    if copy_counts.any():
        row = int(copy_counts.argmax())
        excerpt = _quote_text(corpus.texts[row])
        yield (
            f"Documents with the same words more than {MAX_COPIES} times over counted once in the "
            f"fit ({copy_counts.sum():,} in all); the commonest is {excerpt} "
            f"({copy_counts[row]:,} times, in cluster {fit_state.labels[row]})."
        )
    unassigned = gather_cells(corpus.texts, np.flatnonzero(fit_state.labels < 0), 200)
    unassigned = unassigned.str.strip_chars()
    counts = unassigned.filter(unassigned != "").value_counts().sort("count", corpus.texts.name)
    if len(counts) and counts["count"][-1] > MAX_COPIES:
        text, count = counts.row(-1)
        excerpt = _quote_text(text)
        yield f"The commonest document without usable words is {excerpt} ({count:,} times)."


def _quote_text(text: str) -> str:
    text = " ".join(text[:200].split())
    return f"“{text[:50]}{'…' * (len(text) > 50)}”"
