"""A permutation test for small corpora, in which related words count as shared.

A few dozen short texts on one subject may share almost no words. Each word is therefore
replaced by its nearest neighbours in embedding space, including itself. That map does not depend
on which document a word is in, so permuting the words remains an exact test.
"""

from collections.abc import Callable

import numpy as np

from bitsift.documents.bottleneck.permutation_test import PermutationTest, run_permutation_test
from bitsift.documents.encoders.sources import normalize_embeddings
from bitsift.documents.features.term_selection import TermCounts
from bitsift.documents.features.vocabulary import is_content_word, strip_clitics
from bitsift.documents.graph.prototypes import build_feature_rows, find_nearest_vectors
from bitsift.documents.text.tokenizer import Tokens

#: Above this number of tokens, the test on shared words has sufficient power.
_MAX_TOKENS = 5000
_N_SIMILAR_WORDS, _N_CLUSTERS, _MIN_WORDS = 8, 5, 50


def is_small_corpus(term_counts: TermCounts) -> bool:
    """Return whether the corpus is small enough to need `run_semantic_test`.

    Parameters
    ----------
    term_counts
        The corpus.

    Returns
    -------
    bool
        True if its sample of distinct documents has at most `_MAX_TOKENS` tokens.
    """
    return len(term_counts.sample_tokens.ids) <= _MAX_TOKENS


def run_semantic_test(
    term_counts: TermCounts, embed: Callable[[list[str]], np.ndarray], seed: int, n_jobs: int
) -> PermutationTest | None:
    """Test whether documents group related words more than permuted documents do.

    Parameters
    ----------
    term_counts
        The corpus. All content words of its token sample are used, however rare.
    embed
        The encoder.
    seed, n_jobs
        The random seed, and the number of threads.

    Returns
    -------
    PermutationTest or None
        None if there are fewer than `_MIN_WORDS` distinct content words.
    """
    tokens = term_counts.sample_tokens
    is_counted = _mask_content_tokens(tokens, term_counts)
    word_ids, token_columns = np.unique(tokens.ids[is_counted], return_inverse=True)
    if len(word_ids) < _MIN_WORDS:
        return None
    columns = np.full(len(tokens.ids), -1, np.int32)
    columns[is_counted] = token_columns
    counts = tokens.count_by_document(columns, len(word_ids))
    vectors = normalize_embeddings(embed(tokens.words.gather(word_ids).to_list()))
    vectors = normalize_embeddings(vectors - vectors.mean(axis=0))
    neighbours, similarities = find_nearest_vectors(vectors, vectors, _N_SIMILAR_WORDS, n_jobs)
    features = build_feature_rows(neighbours, similarities.clip(1e-3), len(word_ids))
    nonempty = counts[np.flatnonzero(np.diff(counts.indptr))]
    return run_permutation_test(nonempty, _N_CLUSTERS, seed, n_jobs, features)


def _mask_content_tokens(tokens: Tokens, term_counts: TermCounts) -> np.ndarray:
    vocabulary = term_counts.vocabulary
    is_content = is_content_word(strip_clitics(tokens.words), vocabulary.stop_words)
    mask: np.ndarray = is_content[tokens.ids] & ~vocabulary.boilerplate.mask_tokens(tokens)
    return mask
