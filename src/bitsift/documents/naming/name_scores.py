"""Scores of phrases as names of themes, from word statistics and from embeddings."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.documents.naming.phrase_roles import SUBJECT_NOUNS
from bitsift.documents.naming.phrases import Phrases
from bitsift.documents.naming.theme_sample import ThemeForest, ThemeSample

#: Added to both fractions of documents in a term's lift.
_LIFT_SMOOTHING = 0.02
#: Most long documents contain common words, so there a term's score grows faster with its lift.
_LONG_LIFT_EXPONENT = 1 / 3
#: The exponent of the fraction of a theme's documents that contain the phrase itself.
_COVERAGE_EXPONENT = 0.4
#: The factors of a phrase's score for 1 to 5 words. A theme of long documents is a broad subject,
#: whereas one of short documents is often a statement.
_SHORT_LENGTH_PRIOR, _LONG_LENGTH_PRIOR = (0.45, 1, 1, 0.8, 0.55), (1, 0.7, 0.3, 0.15, 0.08)
#: Documents are long if their median number of distinct terms exceeds this.
_LONG_DOCUMENT_TERMS = 40
#: The mean number of candidates per theme, and the bounds for each theme.
_SHORT_CANDIDATES, _LONG_CANDIDATES, _CANDIDATE_BOUNDS = 12, 7, (3, 50)
#: A subject noun is a candidate down to this multiple of the rank at which other phrases are.
_SUBJECT_RANK_FACTOR = 6
#: The budget of candidates is that of at least this many themes.
_MIN_BUDGET_THEMES = 40
#: The fraction of the corpus mean that is subtracted from a theme's embedding. The remainder
#: keeps a direction for a theme that is most of the corpus.
_CENTERING = 0.7


@dataclass(frozen=True)
class LexicalScores:
    """How well phrases describe themes, by their words alone.

    Attributes
    ----------
    scores
        A themes-by-phrases matrix, with an entry where the theme contains the phrase. Each row has
        the maximum 1.
    term_coverage
        For each theme and term, the fraction of the theme's documents with the term.
    phrase_terms
        For each phrase, the indices of its terms in `term_coverage`, padded with -1.
    has_long_documents
        Whether the documents are articles rather than messages.
    """

    scores: sparse.csr_array
    term_coverage: np.ndarray
    phrase_terms: np.ndarray
    has_long_documents: bool

    def rank_phrases(self, theme: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the theme's phrases and their scores, highest first."""
        span = slice(*self.scores.indptr[theme : theme + 2])
        phrases, scores = self.scores.indices[span], self.scores.data[span]
        order = np.lexsort((phrases, -scores))
        return phrases[order], scores[order]


def score_phrases(
    forest: ThemeForest, sample: ThemeSample, phrases: Phrases, counts: sparse.csr_array
) -> LexicalScores:
    """Score each phrase by the distinctiveness of its terms and by its frequency in the theme.

    Parameters
    ----------
    forest, sample, phrases
        The themes, their sampled documents, and the phrases of those.
    counts
        The documents-by-terms counts of the corpus.

    Returns
    -------
    LexicalScores
    """
    membership = sparse.csr_array(forest.contains)[:, sample.leaves].astype(np.float64)
    masses = membership @ sample.masses
    shares = sparse.csr_array(membership * sample.masses / np.maximum(masses, 1e-30)[:, None])
    columns = np.unique(phrases.columns[phrases.columns >= 0])
    phrase_terms = np.where(phrases.columns >= 0, np.searchsorted(columns, phrases.columns), -1)
    sample_counts = counts[sample.documents]
    is_long = bool(np.median(np.diff(sample_counts.indptr)) > _LONG_DOCUMENT_TERMS)
    # The last column is for the padding.
    term_coverage = np.zeros((len(forest), len(columns) + 1), np.float32)
    term_coverage[:, :-1] = (shares @ sample_counts[:, columns].sign()).toarray()
    term_scores = _score_terms(forest, term_coverage, masses, _LONG_LIFT_EXPONENT * is_long)

    scores = sparse.csr_array(shares @ phrases.presence)
    themes = np.repeat(np.arange(len(forest)), np.diff(scores.indptr))
    # One document is weak evidence that a phrase is typical.
    coverage = np.maximum(scores.data - 0.7 / membership.sum(axis=1)[themes], 0.1 * scores.data)
    term_sums = term_scores[themes[:, None], phrase_terms[scores.indices]].sum(axis=1)
    prior = _LONG_LENGTH_PRIOR if is_long else _SHORT_LENGTH_PRIOR
    priors = np.interp(phrases.word_counts, np.arange(1, 6), prior)
    scores.data = (term_sums + 1e-6) * coverage**_COVERAGE_EXPONENT * priors[scores.indices]
    maxima = np.zeros(len(forest))
    np.maximum.at(maxima, themes, scores.data)
    scores.data /= maxima[themes]
    return LexicalScores(scores, term_coverage, phrase_terms, is_long)


def _score_terms(
    forest: ThemeForest, coverage: np.ndarray, masses: np.ndarray, lift_exponent: float
) -> np.ndarray:
    """Score each term by its coverage, and its lift over the other themes and the siblings."""
    totals = coverage * masses[:, None].astype(np.float32)
    roots = slice(forest.offsets[1])
    background = (totals[roots].sum(axis=0) - totals) / np.maximum(
        masses[roots].sum() - masses, 1e-3
    )[:, None].astype(np.float32)
    for theme in np.flatnonzero(forest.parents >= 0):
        parent = forest.parents[theme]
        if (sibling_mass := masses[parent] - masses[theme]) > 1e-3:
            sibling_coverage = (totals[parent] - totals[theme]) / sibling_mass
            background[theme] += 0.3 * (sibling_coverage - background[theme])
    lifts = (coverage + _LIFT_SMOOTHING) / (background.clip(0) + _LIFT_SMOOTHING)
    scores: np.ndarray = coverage * np.maximum(np.log(lifts), 0.05) * lifts**lift_exponent
    return scores


def shortlist_phrases(forest: ThemeForest, phrases: Phrases, lexical: LexicalScores) -> np.ndarray:
    """Return the sorted indices of each theme's best phrases, with more for a larger theme."""
    mean_count = _LONG_CANDIDATES if lexical.has_long_documents else _SHORT_CANDIDATES
    shares = forest.sizes**0.6 / (forest.sizes**0.6).sum()
    quotas = np.clip(mean_count * max(len(forest), _MIN_BUDGET_THEMES) * shares, *_CANDIDATE_BOUNDS)
    is_subject = phrases.find_words(SUBJECT_NOUNS)
    shortlists = []
    for theme, quota in enumerate(quotas.astype(int)):
        ranked = lexical.rank_phrases(theme)[0]
        shortlists.append(ranked[:quota])
        if lexical.has_long_documents:
            reachable = ranked[: _SUBJECT_RANK_FACTOR * quota]
            shortlists.append(reachable[is_subject[reachable]])
        if len(forest.get_parts(theme)) > 1:
            shortlists.append(ranked[phrases.word_counts[ranked] == 1][: quota // 3])
    return np.unique(np.concatenate(shortlists))


def compare_with_documents(
    forest: ThemeForest, phrase_vectors: np.ndarray, documents: np.ndarray, embeddings: np.ndarray
) -> np.ndarray:
    """Return the cosine of each theme's centered mean document embedding with each phrase."""
    leaves = forest.leaves[documents]
    rows = np.flatnonzero(leaves >= 0)
    scales = 1 / np.maximum(np.linalg.norm(embeddings, axis=1), 1e-9)[rows]
    by_leaf = sparse.csr_array((scales, (leaves[rows], rows)), shape=(len(forest), len(leaves)))
    sums = forest.contains @ (by_leaf @ embeddings)
    counts = forest.contains @ np.bincount(leaves[rows], minlength=len(forest))
    center = sums[: forest.offsets[1]].sum(axis=0) / max(1, len(rows))
    return _compute_cosines(sums - _CENTERING * counts[:, None] * center, phrase_vectors)


def compare_with_phrases(phrase_vectors: np.ndarray, scores: sparse.csr_array) -> np.ndarray:
    """Return the cosine of each theme's mean phrase with each phrase, given the lexical `scores`.

    A phrase is left out of the mean with which it is compared. So the highest cosine is that of the
    phrase most related to the others, which tends to be their category, such as "politics".
    """
    vectors = _normalize_vectors(phrase_vectors)
    vectors = _normalize_vectors(vectors - _CENTERING * vectors.mean(axis=0))
    weights = scores.toarray()
    sums = weights @ vectors
    products = sums @ vectors.T
    squared_norms = (sums**2).sum(axis=1, keepdims=True) - 2 * weights * products + weights**2
    cosines: np.ndarray = (products - weights) / np.sqrt(np.maximum(squared_norms, 1e-3))
    return cosines


def compare_with_descriptions(phrase_vectors: np.ndarray, theme_vectors: np.ndarray) -> np.ndarray:
    """Return the cosine of each theme's embedded top words with each phrase."""
    vectors = _normalize_vectors(phrase_vectors)
    center = _CENTERING * vectors.mean(axis=0)
    return _compute_cosines(_normalize_vectors(theme_vectors) - center, vectors - center)


def _compute_cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cosines: np.ndarray = _normalize_vectors(first) @ _normalize_vectors(second).T
    return cosines


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    normalized: np.ndarray = vectors / np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)[:, None]
    return normalized
