"""`find_topics`: NMF topic modelling, with the number of topics selected by term stability."""

from dataclasses import fields, replace
from typing import Unpack

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.corpus import Corpus, coerce_corpus
from bitsift.data.errors import Argument, InputError, check_count
from bitsift.data.types import ColumnLike
from bitsift.documents.bottleneck.permutation_test import run_permutation_test
from bitsift.documents.features.term_selection import TermCounts, count_terms, is_first_occurrence
from bitsift.documents.features.term_settings import TermKeywords, TermSettings
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.documents.topics import nmf
from bitsift.documents.topics.fitting import (
    RESAMPLE_FRACTION,
    TopicFit,
    fit_ensemble_topics,
    fit_topic_models,
    score_topic_stability,
)
from bitsift.documents.topics.k_selection import (
    DEFAULT_CRITERION,
    INITIAL_MAX_K,
    MAX_AUTOMATIC_K,
    find_runners_up,
    search_topic_counts,
    select_topic_count,
)
from bitsift.documents.topics.result import Topics
from bitsift.documents.topics.result_builder import build_topic_tables
from bitsift.resampling import (
    Seed,
    draw_subsample,
    get_recorded_seed,
    limit_native_threads,
    spawn_seeds,
)

MAX_TOPICS, MAX_RESAMPLES, MIN_DOCUMENTS = 200, 1000, 5
MAX_TRAINING_DOCUMENTS = 10_000
_PERMUTATION_TEST_K = 4


def find_topics(
    texts: ColumnLike,
    k: int | None = None,
    *,
    max_k: int | None = None,
    resamples: int = 50,
    ensemble: bool = False,
    truth: str | ColumnLike | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    **word_options: Unpack[TermKeywords],
) -> Topics:
    """Fit a topic model, and compute each document's topic weights.

    Parameters
    ----------
    texts
        Strings in a list, an array or a series, or a `Corpus`.
    k
        The number of topics. By default, the largest whose stability is close to the maximum.
    max_k
        The largest k to evaluate. By default the range is extended as needed, up to 40.
    resamples
        The number of 80% resamples for each k that may still be selected.
    ensemble
        Derive the topics from those of all resamples, instead of from one model of the corpus.
    truth
        A known label for each document, or a column of the corpus. It is used only for scoring.
    random_state, n_jobs
        The random seed, and the number of threads, which does not affect the result.
    **word_options
        `language`, `stem`, `stop_words` and the other term selection options of `TermCounter`.

    Returns
    -------
    Topics
        The topics, their stability and the document weights.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> themes = ["oak elm ash pine birch yew".split(), "cod eel pike trout carp perch".split()]
    >>> texts = [" ".join(rng.choice(themes[i % 2], 5)) for i in range(40)]
    >>> result = find_topics(texts, k=2, language="none")
    >>> sorted(min(words[:6]) for words in result.topics["top_words"].to_list())
    ['ash', 'carp']
    """
    settings = {"k": k, "max_k": max_k, "resamples": resamples, "ensemble": ensemble}
    _check_parameters(k, max_k, resamples, word_options)
    corpus, (seed,) = coerce_corpus(texts).attach_truth(truth), spawn_seeds(random_state, 1)
    term_counts, train, notes = _prepare_corpus(corpus, word_options, seed, n_jobs)
    with limit_native_threads():
        matrix = compute_tfidf(term_counts.counts)
        # Stability cannot detect noise, whose most frequent words rank highest in every model.
        shuffled = term_counts.counts[np.random.default_rng(seed).permutation(train)]
        test = run_permutation_test(shuffled, _PERMUTATION_TEST_K, seed, n_jobs)
        fixed_k = k or (None if test.is_significant else 1)
        fits = _fit_candidates(matrix[train], fixed_k, max_k, resamples, seed, n_jobs)
        selected_k = select_topic_count(fits)
        fit = fits[selected_k]
        if ensemble:
            fit = score_topic_stability(
                fit_ensemble_topics(fit.resamples, matrix.shape[1]), fit.resamples
            )
        weights = matrix @ fit.topics.T if ensemble else nmf.fit_weights(matrix, fit.topics)
        tables = build_topic_tables(corpus, term_counts, fit, weights)
    notes += _build_warnings(fits, selected_k, test.is_significant)
    return Topics(
        k=selected_k,
        reason=_explain_k(fits, selected_k, is_given=k is not None),
        runners_up=find_runners_up(fits, selected_k),
        p_value=test.p_value,
        stability_curve=_build_stability_curve(fits),
        runs=_build_resample_table(fits),
        **tables,
        settings=settings | {name: value for name, value in word_options.items() if value},
        seed=get_recorded_seed(random_state),
        notes=(*corpus.guesses, *term_counts.notes, *notes),
    )


def _check_parameters(
    k: int | None, max_k: int | None, resamples: int, word_options: TermKeywords
) -> None:
    if k is not None and max_k is not None:
        raise InputError(t"Give either {Argument('k', k)} or {Argument('max_k', max_k)}, not both.")
    bounds = (
        ("k", k, 1, MAX_TOPICS),
        ("max_k", max_k, 2, MAX_TOPICS),
        ("resamples", resamples, 2, MAX_RESAMPLES),
    )
    for name, value, minimum, maximum in bounds:
        if value is not None:
            check_count(name, value, minimum=minimum, maximum=maximum)
    known = [field.name for field in fields(TermSettings)]
    if unknown := set(word_options) - set(known):
        raise InputError(
            f"There is no option {min(unknown)!r}. The term options are: {', '.join(known)}."
        )


def _prepare_corpus(
    corpus: Corpus, word_options: TermKeywords, seed: int, n_jobs: int | None
) -> tuple[TermCounts, np.ndarray, list[str]]:
    """Return the counts, the indices of the training documents, and notes.

    Duplicates are excluded from training, because they would inflate the stability.
    """
    is_first = is_first_occurrence(corpus.texts)
    settings = TermSettings(**word_options)
    # A rare word cannot rank high in a topic, and would only slow the fits.
    default_min_documents = min(20, int(is_first.sum()) // 200)
    if settings.min_documents is None and default_min_documents > 2:
        settings = replace(settings, min_documents=default_min_documents)
    term_counts = count_terms(corpus.texts, settings, n_jobs=n_jobs)
    has_words = np.diff(term_counts.counts.indptr) > 0
    train, notes = np.flatnonzero(is_first & has_words), []
    if len(train) < MIN_DOCUMENTS or len(term_counts.vocabulary) < 2:
        raise InputError(
            f"Topics need at least {MIN_DOCUMENTS} different documents and 2 terms. "
            f"In {corpus.source} there are {len(train)} and {len(term_counts.vocabulary)}."
        )
    if n_empty := np.count_nonzero(~has_words):
        notes.append(f"Documents without a usable word have no topic (label -1): {n_empty:,}.")
    if n_copies := np.count_nonzero(has_words & ~is_first):
        notes.append(
            f"Copies of other documents got weights but did not shape the topics: {n_copies:,}."
        )
    if len(train) > MAX_TRAINING_DOCUMENTS:
        train = train[draw_subsample(len(train), MAX_TRAINING_DOCUMENTS / len(train), seed)]
        notes.append(
            f"The topics were fitted to {MAX_TRAINING_DOCUMENTS:,} documents, "
            "and all were weighted."
        )
    return term_counts, train, notes


def _fit_candidates(
    matrix: sparse.csr_array,
    k: int | None,
    max_k: int | None,
    resamples: int,
    seed: int,
    n_jobs: int | None,
) -> dict[int, TopicFit]:
    """Fit `k` topics or, if it is None, every candidate number of topics."""
    n_documents, n_terms = matrix.shape
    max_rank = min(n_terms, int(RESAMPLE_FRACTION * n_documents))
    if k is None:
        # With few documents per topic, topics fit single documents, which is spuriously stable.
        supported_k = max(2, min(INITIAL_MAX_K, n_documents // 5), n_documents // 25)
        k_limit = min(max_rank, max_k or min(MAX_AUTOMATIC_K, supported_k))
        return search_topic_counts(
            matrix,
            max_k=k_limit,
            adaptive=not max_k,
            n_resamples=resamples,
            seed=seed,
            n_jobs=n_jobs,
        )
    if k > max_rank:
        raise InputError(
            t"{Argument('k')} must be at most {max_rank} for resamples of {n_documents:,} "
            t"documents with {n_terms:,} terms, got {k}."
        )
    return fit_topic_models(matrix, [k], n_resamples=resamples, seed=seed, n_jobs=n_jobs)


def _explain_k(fits: dict[int, TopicFit], k: int, *, is_given: bool) -> str:
    fit = fits[k]
    agreement = f"their top words agree at {fit.score:.2f} across {len(fit.resamples)} samples"
    if is_given:
        return f"The number of topics was given; {agreement}."
    if k == 1:
        return "The documents differ no more clearly than if their words were dealt out at random."
    return (
        f"{k} is the largest number of topics that is about as stable as any from 2 to "
        f"{max(fits)}: {agreement}."
    )


def _build_warnings(fits: dict[int, TopicFit], k: int, is_significant: bool) -> list[str]:
    notes = []
    if k > 1 and not is_significant:
        notes.append(
            "The documents differ no more clearly than shuffled ones, so these topics may be noise."
        )
    if fits[k].score < DEFAULT_CRITERION.min_stable_score:
        notes.append("The topics change much from sample to sample. Trust only the stable ones.")
    if k == max(fits) > min(fits):
        notes.append(f"k = {k} is the largest that was tried; --max-k can go further.")
    return notes


def _build_stability_curve(fits: dict[int, TopicFit]) -> pl.DataFrame:
    rows = [
        (k, fit.score, fit.standard_error, fit.min_topic_score, len(fit.resamples))
        for k, fit in fits.items()
    ]
    columns = ["k", "score", "standard_error", "weakest_topic", "resamples"]
    return pl.DataFrame(rows, columns, orient="row")


def _build_resample_table(fits: dict[int, TopicFit]) -> pl.DataFrame:
    rows = [
        (k, index, score)
        for k, fit in fits.items()
        for index, score in enumerate(fit.stability.overall.scores.tolist())
    ]
    return pl.DataFrame(rows, ["k", "run", "score"], orient="row")
