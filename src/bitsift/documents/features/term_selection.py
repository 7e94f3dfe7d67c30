"""Fitting the vocabulary of a corpus."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.data.text_store import gather_cells, map_batches
from bitsift.documents.core.count_matrix import (
    compute_document_frequencies,
    compute_duplicate_threshold,
    normalize_rows,
)
from bitsift.documents.features.boilerplate import (
    NO_BOILERPLATE,
    Boilerplate,
    find_boilerplate,
    list_passages,
)
from bitsift.documents.features.language_profiles import (
    SINGLE_LANGUAGE,
    LanguageProfiles,
    fit_language_profiles,
)
from bitsift.documents.features.stemming import build_terms
from bitsift.documents.features.term_settings import TermSettings, to_word_list
from bitsift.documents.features.vocabulary import (
    BATCH_BYTES,
    TokenFilter,
    Vocabulary,
    count_columns,
    is_content_word,
    select_columns,
    strip_clitics,
)
from bitsift.documents.text.languages import (
    LANGUAGE_NAMES,
    detect_languages,
    get_stop_words,
    has_stemmer,
    parse_languages,
)
from bitsift.documents.text.tokenizer import Tokens, tokenize
from bitsift.information import information_contributions

_SAMPLE_DOCUMENTS, _SAMPLE_BYTES = 4000, 4_000_000


@dataclass(frozen=True)
class TermCounts:
    """A corpus as a count matrix, with the by-products of fitting its vocabulary.

    Attributes
    ----------
    vocabulary, counts
        The terms, and their documents-by-terms counts.
    unknown_counts
        Each document's number of content tokens that are not in the vocabulary.
    sample_tokens
        The tokens of a sample of distinct documents, used to find phrases.
    sample_indices
        The indices of those documents.
    passages
        The most frequent excluded passages, and the fraction of documents with each.
    notes
        Sentences that report the inferred settings.
    """

    vocabulary: Vocabulary
    counts: sparse.csr_array
    unknown_counts: np.ndarray
    sample_tokens: Tokens
    sample_indices: np.ndarray
    passages: pl.DataFrame
    notes: tuple[str, ...]


def count_terms(
    texts: pl.Series,
    settings: TermSettings,
    *,
    keep_frequent_texts: bool = False,
    n_jobs: int | None = None,
) -> TermCounts:
    """Select the terms that are most informative about the documents, and count them.

    Parameters
    ----------
    texts
        One string per document.
    settings
        The term selection options.
    keep_frequent_texts
        Keep the words of a text with very many copies, even if no other text has them.
    n_jobs
        The number of threads.

    Returns
    -------
    TermCounts
        The vocabulary and the counts.
    """
    for name in ("max_words", "min_documents"):
        if getattr(settings, name) is not None:
            check_count(name, getattr(settings, name))
    shuffled, sampled = _sample_distinct_documents(texts)
    byte_counts = texts.str.len_bytes().to_numpy()
    options = settings, keep_frequent_texts, n_jobs
    if byte_counts.sum(dtype=np.int64) <= BATCH_BYTES:
        return _fit_vocabulary(texts, np.sort(shuffled), sampled, *options)
    batch_size = np.searchsorted(np.cumsum(byte_counts[shuffled], dtype=np.int64), BATCH_BYTES)
    batch = np.sort(shuffled[: max(int(batch_size), len(sampled))])
    distinct, sampled_in_batch = np.arange(len(batch)), np.searchsorted(batch, sampled)
    fitted = _fit_vocabulary(gather_cells(texts, batch), distinct, sampled_in_batch, *options)
    counts, unknown_counts = fitted.vocabulary.count_terms(texts, n_jobs=n_jobs)
    return replace(fitted, counts=counts, unknown_counts=unknown_counts, sample_indices=sampled)


def _fit_vocabulary(
    texts: pl.Series,
    distinct: np.ndarray,
    sampled: np.ndarray,
    settings: TermSettings,
    keep_frequent_texts: bool,
    n_jobs: int | None,
) -> TermCounts:
    """Select terms on the texts at the indices `distinct`, and boilerplate on those `sampled`."""
    tokens = tokenize(texts, n_jobs=n_jobs)
    sample = tokens.select_documents(sampled)

    words = strip_clitics(tokens.words)
    languages = _resolve_languages(settings.language, words, sample)
    stop_words, boilerplate, profiles = _fit_exclusions(sample, words, languages, settings)
    token_filter = TokenFilter.build(tokens, boilerplate, profiles)
    stemmers = languages if settings.stem and any(map(has_stemmer, languages)) else ()
    forms = _build_word_forms(
        words, token_filter.count_words(tokens), stop_words, stemmers, settings
    )
    stop_words.update(forms.filter("is_stop_inflection")["word"])
    candidates, columns = _build_candidate_terms(forms.filter(~pl.col("is_stop_inflection")), words)
    counts = count_columns(tokens, columns, len(candidates), token_filter, n_jobs)
    is_forced_term = candidates["is_forced"].to_numpy()
    selected = _select_terms(counts, distinct, is_forced_term, settings, keep_frequent_texts)
    display_words, terms = candidates[selected].select("word", "term")
    vocabulary = Vocabulary(
        display_words, terms, stemmers, tuple(sorted(stop_words)), boilerplate, profiles
    )
    if len(stemmers) > 1:
        # The vocabulary does not store each word's language, so it may select another stemmer.
        counts, unknown_counts = vocabulary.count_tokens(tokens, n_jobs=n_jobs)
    else:
        counts, unknown_counts = select_columns(counts, selected)
    passages = list_passages(sample, texts.gather(sampled), boilerplate)
    notes = _build_notes(settings, languages, vocabulary)
    return TermCounts(vocabulary, counts, unknown_counts, sample, sampled, passages, notes)


def _fit_exclusions(
    sample: Tokens, words: pl.Series, languages: tuple[str, ...], settings: TermSettings
) -> tuple[set[str], Boilerplate, LanguageProfiles]:
    """Return the stop words of all documents, the boilerplate, and each language's stop words."""
    keep_words = _normalize_words(settings.keep_words)
    user_stop_words = set(_normalize_words(settings.stop_words)).difference(keep_words)
    function_words = {
        code: sorted(get_stop_words(code).difference(keep_words)) for code in languages
    }
    stop_words = user_stop_words.union(*function_words.values())
    boilerplate = NO_BOILERPLATE
    if not settings.keep_boilerplate:
        is_content = words.is_in(keep_words).to_numpy() | is_content_word(words, stop_words)
        boilerplate = find_boilerplate(sample, is_content)
    if len(languages) < 2:
        return stop_words, boilerplate, SINGLE_LANGUAGE
    is_included = ~boilerplate.mask_tokens(sample)
    profiles, homographs = fit_language_profiles(sample, words, is_included, function_words)
    return stop_words.difference(homographs) | user_stop_words, boilerplate, profiles


def recount_terms(texts: pl.Series, vocabulary: Vocabulary, *, n_jobs: int | None) -> TermCounts:
    """Reproduce the output of `count_terms` from a saved vocabulary.

    Parameters
    ----------
    texts, vocabulary
        The training documents, and the vocabulary that was fitted on them.
    n_jobs
        The number of threads.

    Returns
    -------
    TermCounts
        The counts, without notes.
    """
    sampled = _sample_distinct_documents(texts)[1]
    sample_texts = gather_cells(texts, sampled)
    sample = tokenize(sample_texts, n_jobs=n_jobs, version=vocabulary.tokenizer_version)
    passages = list_passages(sample, sample_texts, vocabulary.boilerplate)
    counts, unknown_counts = vocabulary.count_terms(texts, n_jobs=n_jobs)
    return TermCounts(vocabulary, counts, unknown_counts, sample, sampled, passages, ())


def get_default_min_documents(n_distinct: int) -> int:
    """Get the default minimum document frequency of a term.

    Parameters
    ----------
    n_distinct
        The number of distinct documents.

    Returns
    -------
    int
        2, or 1 below 50 documents.
    """
    return 2 if n_distinct >= 50 else 1


def is_first_occurrence(texts: pl.Series) -> np.ndarray:
    """Build a mask of the texts that do not duplicate an earlier one.

    Parameters
    ----------
    texts
        One string per document.

    Returns
    -------
    ndarray
        One boolean per document.
    """
    return map_batches(pl.Series.hash, texts).is_first_distinct().to_numpy()


def _normalize_words(words: Iterable[str] | None) -> list[str]:
    """Apply the tokenizer's normalization to user-supplied words."""
    if not (word_list := to_word_list(words)):
        return []
    return strip_clitics(tokenize(pl.Series(word_list, dtype=pl.String)).words).to_list()


def _sample_distinct_documents(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the distinct documents in a fixed random order, and a sorted prefix.

    Duplicates are excluded because they would inflate the frequencies of words and passages.
    """
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_first_occurrence(texts)))
    total_bytes = int(texts.str.len_bytes().to_numpy().sum(dtype=np.int64))
    mean_bytes = max(1, total_bytes // max(1, len(texts)))
    # Long documents get up to four times the byte budget, and book-length ones a sample of 20.
    min_size = np.clip(4 * _SAMPLE_BYTES // mean_bytes, 20, 200)
    size = np.clip(_SAMPLE_BYTES // mean_bytes, min_size, _SAMPLE_DOCUMENTS)
    return shuffled, np.sort(shuffled[:size])


def _resolve_languages(language: str, words: pl.Series, sample: Tokens) -> tuple[str, ...]:
    if str(language).lower() != "auto":
        return tuple(dict.fromkeys(parse_languages(language)))
    return detect_languages(words, np.bincount(sample.ids, minlength=len(words)))


def _build_word_forms(
    words: pl.Series,
    counts: np.ndarray,
    stop_words: set[str],
    stemmers: tuple[str, ...],
    settings: TermSettings,
) -> pl.DataFrame:
    """Return the index, term and count of each content word, given languages-by-words `counts`.

    `is_forced` and `is_stop_inflection` mark the inflections of the user's `keep_words` and
    `stop_words`. A word in `keep_words` is never a stop word.
    """
    keep_words = _normalize_words(settings.keep_words)
    is_keep_word = words.is_in(keep_words).to_numpy()
    indices = np.flatnonzero(is_keep_word | is_content_word(words, stop_words))
    content_words, counts = words.gather(indices), counts[:, indices]
    forms = pl.DataFrame(
        {
            "index": indices,
            "word": content_words,
            "term": build_terms(content_words, stemmers, counts.argmax(axis=0)),
            "count": counts.sum(axis=0),
            "is_keep_word": is_keep_word[indices],
        }
    )
    keep_terms = _list_possible_terms(keep_words, stemmers)
    stop_terms = _list_possible_terms(_normalize_words(settings.stop_words), stemmers)
    return forms.with_columns(
        is_forced=pl.col("term").is_in(keep_terms),
        is_stop_inflection=pl.col("term").is_in(stop_terms) & ~pl.col("is_keep_word"),
    )


def _list_possible_terms(words: list[str], stemmers: tuple[str, ...]) -> list[str]:
    """Return the terms of `words` under every stemmer."""
    n_stemmers = max(len(stemmers), 1)
    word_languages = np.repeat(np.arange(n_stemmers), len(words))
    repeated = pl.Series(words * n_stemmers, dtype=pl.String)
    return build_terms(repeated, stemmers, word_languages).to_list()


def _build_candidate_terms(
    forms: pl.DataFrame, words: pl.Series
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the sorted terms with their display words, and the term index of each of `words`.

    The display word is the one in `keep_words`, or else the most frequent.
    """
    columns = np.full(len(words), -1, np.int32)
    term_indices = forms["term"].rank("dense").to_numpy().astype(np.int64) - 1
    columns[forms["index"].to_numpy()] = term_indices
    order = np.lexsort(
        (-forms["count"].to_numpy(), ~forms["is_keep_word"].to_numpy(), term_indices)
    )
    return forms[order[np.diff(term_indices[order], prepend=-1) > 0]], columns


def _select_terms(
    counts: sparse.csr_array,
    distinct: np.ndarray,
    is_forced: np.ndarray,
    settings: TermSettings,
    keep_frequent_texts: bool,
) -> np.ndarray:
    """Return the columns in enough documents that contribute most to I(word; document)."""
    min_documents = settings.min_documents or get_default_min_documents(len(distinct))
    duplicates = np.delete(np.arange(counts.shape[0]), distinct)
    total_frequencies = compute_document_frequencies(counts)
    frequencies = total_frequencies - compute_document_frequencies(counts[duplicates])
    threshold = compute_duplicate_threshold(counts.shape[0]) if keep_frequent_texts else np.inf
    is_exempt = is_forced | (total_frequencies >= threshold)
    eligible = np.flatnonzero(frequencies >= np.where(is_exempt, 1, min_documents))
    if not len(eligible):
        cause = "The documents contain no words other than stop words and numbers"
        if counts.nnz:
            cause = f"No word occurs in {min_documents} different documents"
        raise InputError(
            t"{cause}. Check the text column ({Argument('text')}) and the language "
            t"({Argument('language')})."
        )
    if settings.max_words is None or len(eligible) <= settings.max_words:
        return eligible
    scores = information_contributions(normalize_rows(counts[distinct]))
    scores = np.where(is_forced, np.inf, scores)[eligible]
    n_selected = max(settings.max_words, is_forced.sum())
    return np.sort(eligible[np.argsort(-scores, kind="stable")[:n_selected]])


def _build_notes(
    settings: TermSettings, languages: tuple[str, ...], vocabulary: Vocabulary
) -> tuple[str, ...]:
    notes = []
    if str(settings.language).lower() == "auto":
        names = " and ".join(LANGUAGE_NAMES[code].title() for code in languages)
        scope = ", each in its own documents" if len(languages) > 1 else ""
        notes.append(f"Used the stop words of {names}{scope} (--language changes this).")
    if len(vocabulary.boilerplate.passage_hashes):
        notes.append(
            "Left out passages that many documents repeat, such as footers; the report lists them "
            "(--keep-boilerplate keeps them)."
        )
    if vocabulary.boilerplate.drop_quotes:
        notes.append("Left out quoted replies, since they differ in subject from the replies.")
    return tuple(notes)
