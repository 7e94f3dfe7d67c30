"""Frequently repeated texts, which get dedicated clusters outside the bottleneck."""

import numpy as np
from scipy import sparse

from bitsift.documents.core.count_matrix import (
    DistinctRows,
    compute_duplicate_threshold,
    replace_values,
)

#: The minimum cosine similarity between the term sets of a document and a repeated text. Sets that
#: differ by one extra term match if the smaller has at least five terms.
_MIN_TERM_COSINE = 0.9


def find_repeated_texts(
    counts: sparse.csr_array, unknown_counts: np.ndarray, distinct: DistinctRows
) -> sparse.csr_array:
    """Find the texts with enough copies to get a dedicated cluster.

    Parameters
    ----------
    counts, unknown_counts
        Each document's term counts, and its number of content tokens outside the vocabulary.
    distinct
        The distinct rows of `counts`.

    Returns
    -------
    csr_array
        The counts of each such text, most frequent first. Some document matches none of them.
    """
    threshold = compute_duplicate_threshold(counts.shape[0])
    frequent = np.flatnonzero(distinct.copy_counts >= threshold)
    frequent = frequent[np.argsort(-distinct.copy_counts[frequent], kind="stable")]
    references = counts[distinct.indices[frequent]]
    matches = match_repeated_texts(counts, unknown_counts, references)
    is_kept = np.bincount(matches + 1, minlength=len(frequent) + 1)[1:] >= threshold
    references, is_nonempty = references[np.flatnonzero(is_kept)], distinct.inverse >= 0
    while references.shape[0] and (
        match_repeated_texts(counts, unknown_counts, references)[is_nonempty].min() >= 0
    ):
        references = references[:-1]
    return references


def match_repeated_texts(
    counts: sparse.csr_array, unknown_counts: np.ndarray, references: sparse.csr_array
) -> np.ndarray:
    """Return the row of `references` that each document copies or closely paraphrases, or -1.

    Parameters
    ----------
    counts, unknown_counts
        Each document's term counts, and its number of content tokens outside the vocabulary.
    references
        The term counts of the repeated texts.

    Returns
    -------
    ndarray
        For each document, the index of the reference whose term set has the highest cosine
        similarity to its own, or -1 if that is below `_MIN_TERM_COSINE`.
    """
    if not references.shape[0]:
        return np.full(counts.shape[0], -1)
    reference_terms = (references.toarray() > 0).astype(np.float32)
    shared = replace_values(counts, np.ones(counts.nnz, np.float32)) @ reference_terms.T
    term_counts = (np.diff(counts.indptr) + unknown_counts).clip(1)
    cosines = shared / np.sqrt(np.outer(term_counts, reference_terms.sum(axis=1)))
    return np.where(cosines.max(axis=1) >= _MIN_TERM_COSINE, cosines.argmax(axis=1), -1)
