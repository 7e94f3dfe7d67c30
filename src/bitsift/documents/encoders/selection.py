"""Resolution of the `encoder` and `embeddings` arguments to a source of embeddings."""

from dataclasses import dataclass, replace
from os import PathLike, fspath

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.documents.encoders.files import EncoderUnavailableError
from bitsift.documents.encoders.sources import (
    ArraySource,
    EmbeddingsLike,
    EmbeddingSource,
    EncoderIdentity,
    EncoderLike,
    FunctionSource,
    SupportsEncode,
    TransformerSource,
    check_embeddings,
    read_embeddings,
)
from bitsift.documents.encoders.transformer import load_transformer
from bitsift.documents.features.boilerplate import Boilerplate
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.text.languages import detect_languages

#: The repository and commit of the default encoders.
ENGLISH_ENCODER = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
)
MULTILINGUAL_ENCODER = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
#: Above this median number of distinct terms, words alone identify a document's subject.
_MAX_SHORT_DOCUMENT_TERMS = 24
#: A neighbour graph of fewer distinct documents has no local structure.
_MIN_DOCUMENTS = 20
#: Text with more than this fraction of letters outside ASCII is not English.
_MAX_ENGLISH_NON_ASCII_FRACTION = 0.02


@dataclass(frozen=True)
class EncoderChoice:
    """The embeddings that a run uses.

    Attributes
    ----------
    source
        The source of document embeddings, or None to cluster by words alone.
    phrase_source
        The transformer that ranks the names of themes, if any.
    note
        A sentence that reports an automatic choice.
    warning
        A sentence that says that the default encoder was selected but could not be loaded.
    """

    source: EmbeddingSource | None = None
    phrase_source: TransformerSource | None = None
    note: str = ""
    warning: str = ""


def is_automatic(encoder: EncoderLike, embeddings: EmbeddingsLike) -> bool:
    """Check whether the arguments leave the choice of embeddings to `choose_default_encoder`."""
    return embeddings is None and isinstance(encoder, str) and encoder.lower() == "auto"


def load_requested_encoder(
    encoder: EncoderLike,
    embeddings: EmbeddingsLike,
    texts: pl.Series,
    boilerplate: Boilerplate,
    n_jobs: int | None,
) -> EncoderChoice:
    """Load the encoder or the embeddings that the user has specified.

    Parameters
    ----------
    encoder, embeddings
        See `cluster_documents`.
    texts, boilerplate
        The documents, and the passages that a transformer must not see.
    n_jobs
        The number of threads.

    Returns
    -------
    EncoderChoice
    """
    if embeddings is not None:
        if not (encoder is None or is_automatic(encoder, None)):
            raise InputError(t"Give either {Argument('encoder')} or {Argument('embeddings')}.")
        return EncoderChoice(ArraySource(read_embeddings(embeddings, len(texts))))
    if encoder is None or (isinstance(encoder, str) and encoder.lower() == "none"):
        return EncoderChoice()
    if isinstance(encoder, str | PathLike):
        try:
            transformer = load_transformer(fspath(encoder))
        except EncoderUnavailableError as error:
            raise InputError(
                t"{Argument('encoder', fspath(encoder))} cannot be loaded: {error}. Give the name "
                t"of a sentence-transformers model or its directory, or use "
                t"{Argument('encoder', 'none')}."
            ) from None
        source = TransformerSource(transformer, texts, boilerplate, n_jobs)
        return EncoderChoice(source, source)
    function = encoder.encode if isinstance(encoder, SupportsEncode) else encoder
    if not callable(function):
        return EncoderChoice(ArraySource(check_embeddings(function, len(texts), "encoder")))
    return EncoderChoice(FunctionSource(function, texts))


def choose_default_encoder(
    texts: pl.Series, term_counts: TermCounts, document_indices: np.ndarray, n_jobs: int | None
) -> EncoderChoice:
    """Select an encoder from the language and the length of the documents, and load it.

    Parameters
    ----------
    texts, term_counts
        The documents, and their counts.
    document_indices
        The distinct documents.
    n_jobs
        The number of threads.

    Returns
    -------
    EncoderChoice
        Long documents in one language are not encoded: that costs the most and gains the least.
    """
    # Documents with the same terms may still differ in words outside the vocabulary.
    is_distinct = term_counts.unknown_counts > 0
    is_distinct[document_indices] = True
    if is_distinct.sum() < _MIN_DOCUMENTS:
        return EncoderChoice()
    is_english, is_multilingual = _classify_language(term_counts)
    term_count = np.median(np.diff(term_counts.counts.indptr)[document_indices])
    is_encoded = is_multilingual or term_count <= _MAX_SHORT_DOCUMENT_TERMS
    name, revision = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    words_only = EncoderChoice(
        note="The documents are long, so only their words count (--encoder)."
    )
    if not (is_encoded or is_english):
        return words_only
    try:
        transformer = load_transformer(name, revision)
    except EncoderUnavailableError as error:
        warning = f"Clustered by words only, because the encoder {name} is unavailable: {error}."
        return EncoderChoice(warning=warning) if is_encoded else words_only
    source = TransformerSource(transformer, texts, term_counts.vocabulary.boilerplate, n_jobs)
    if not is_encoded:
        return replace(words_only, phrase_source=source)
    return EncoderChoice(source, source, f"Compared meanings with {name} (--encoder).")


def _classify_language(term_counts: TermCounts) -> tuple[bool, bool]:
    """Return whether the corpus is all English, and whether it has several languages."""
    tokens = term_counts.sample_tokens
    frequencies = np.bincount(tokens.ids, minlength=len(tokens.words))
    languages = detect_languages(tokens.words, frequencies)
    # Detection needs stop words, which keyword lists and unspaced scripts lack.
    non_ascii = tokens.words.str.count_matches(r"[\p{L}&&[^a-z]]").to_numpy() @ frequencies
    letters = tokens.words.str.len_chars().to_numpy() @ frequencies
    is_ascii = non_ascii <= _MAX_ENGLISH_NON_ASCII_FRACTION * letters
    return bool(languages == ("en",) and is_ascii), len(languages) > 1


def load_model_encoder(
    identity: EncoderIdentity,
    encoder: EncoderLike,
    embeddings: EmbeddingsLike,
    texts: pl.Series,
    boilerplate: Boilerplate,
    n_jobs: int | None,
) -> EmbeddingSource:
    """Load the source of embeddings with which a saved model assigns new documents.

    Parameters
    ----------
    identity
        The encoder that the model was fitted with.
    encoder, embeddings
        The user's replacements, or None; see `assign_documents`.
    texts, boilerplate, n_jobs
        See `load_requested_encoder`.

    Returns
    -------
    EmbeddingSource
    """
    source = load_requested_encoder(encoder, embeddings, texts, boilerplate, n_jobs).source
    if source is None and identity.name is None:
        raise InputError(
            t"The model was fitted on your own embeddings. Give those of the new documents in "
            t"{Argument('embeddings')}, or the encoder that produced them in {Argument('encoder')}."
        )
    if source is None:
        try:
            transformer = load_transformer(str(identity.name), identity.revision)
        except EncoderUnavailableError as error:
            raise InputError(
                t"The model needs the encoder {identity.name}, which cannot be loaded: {error}. "
                t"Give a directory with a copy of it in {Argument('encoder')}."
            ) from None
        source = TransformerSource(transformer, texts, boilerplate, n_jobs)
    if identity.sha256 not in (None, source.identity.sha256):
        raise InputError(
            t"The model was fitted with {identity.name}, whose weights have the SHA-256 "
            t"{identity.sha256}, and the given embeddings do not come from those weights. "
            t"Give a directory with the same weights in {Argument('encoder')}."
        )
    return source
