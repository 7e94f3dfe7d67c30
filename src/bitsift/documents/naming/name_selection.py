"""Selection of a distinct phrase, or a pair of phrases, as the name of each theme."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.naming.name_scores import (
    LexicalScores,
    compare_with_descriptions,
    compare_with_documents,
    compare_with_phrases,
    shortlist_phrases,
)
from bitsift.documents.naming.phrase_casing import CasingModel, capitalize_first
from bitsift.documents.naming.phrase_roles import NEGATION_CODE, SUBJECT_NOUNS
from bitsift.documents.naming.phrases import Phrases
from bitsift.documents.naming.theme_sample import ThemeForest, ThemeSample

type Embed = Callable[[list[str]], np.ndarray]

# The weights of the terms of a name's score. The logarithm of the lexical score has weight 1.
_SIMILARITY_WEIGHT, _SIBLING_WEIGHT = 8.0, 2.0
_COVERAGE_WEIGHT, _OVERLAP_WEIGHT = 3.0, 1.0
#: The penalty of the best name of a child with less than this fraction of the theme's documents.
_NARROW_PENALTY, _MINOR_FRACTION = 1.2, 1 / 3
#: A pair must cover this much more of a theme than either of its phrases.
_MIN_PAIR_GAIN = 0.1
_PAIR_PENALTY, _PROPER_NOUN_PENALTY, _SINGLE_WORD_PENALTY, _NON_NOUN_PENALTY = 0.6, 0.9, 0.4, 1.0
#: A phrase is a noun phrase if this fraction of its occurrences follow an article or a preposition.
_MIN_NOUN_FRACTION = 0.15
#: A phrase covers a child fully at this fraction of its coverage of the best child.
_FULL_COVERAGE = 0.8
#: The bonus of a subject noun, and the fraction of the corpus at which a theme gets all of it.
_SUBJECT_BONUS, _BROAD_FRACTION = 2.3, 0.15
_RANKED_CANDIDATES = 40
#: The number of top words that describe a theme of a coarse level, and one of a finer level.
_DESCRIPTION_WORDS, _MAX_COARSE_THEMES = (8, 4), 30


class _Candidate(NamedTuple):
    """A shortlisted phrase in its commonest `wording`, with the sampled `documents` that use it.

    `penalty` applies when it is the whole name.
    """

    phrase: int
    wording: str
    codes: frozenset[int]
    documents: list[int]
    is_english: bool
    is_pairable: bool
    penalty: float


class _Option(NamedTuple):
    """A name for one theme, made of the one or two `candidates` with the terms `codes`."""

    score: float
    candidates: tuple[_Candidate, ...]
    codes: frozenset[int]


def select_names(
    forest: ThemeForest,
    sample: ThemeSample,
    phrases: Phrases,
    lexical: LexicalScores,
    top_words: list[list[str]],
    embed: Embed | None,
    document_embeddings: tuple[np.ndarray, np.ndarray] | None,
) -> list[str]:
    """Select the names of the themes from a shortlist of phrases that all of them share.

    Parameters
    ----------
    forest, sample, phrases, lexical
        The themes, their sampled documents, the phrases of those, and their lexical scores.
    top_words
        The top words of each theme.
    embed, document_embeddings
        See `name_themes`.

    Returns
    -------
    list of str
        Each theme's name, or an empty string if no phrase is left for it.
    """
    if not len(phrases):
        return [""] * len(forest)
    pool = shortlist_phrases(forest, phrases, lexical)
    candidates = _build_candidates(phrases, pool)
    casing = CasingModel(sample.texts, [candidate.wording for candidate in candidates])
    strings = [casing.restore_words(candidate.wording) for candidate in candidates]
    scores, similarities = lexical.scores[:, pool], None
    if embed is not None:
        similarities = _compute_similarities(
            forest, strings, scores, top_words, embed, document_embeddings
        )
    log_scores = _apply_priors(forest, candidates, strings, lexical, scores, embed is not None)
    ranker = _Ranker(forest, candidates, lexical, log_scores, similarities)
    assigned = _assign_options(forest, ranker.list_all_options())
    return [_format_name(option, casing) if option else "" for option in assigned]


def _compute_similarities(
    forest: ThemeForest,
    strings: list[str],
    scores: sparse.csr_array,
    top_words: list[list[str]],
    embed: Embed,
    document_embeddings: tuple[np.ndarray, np.ndarray] | None,
) -> np.ndarray:
    """Return the similarity of each theme to each of `strings`, with one call of `embed`."""
    descriptions = []
    if document_embeddings is None:
        for level in forest.get_levels():
            word_count = _DESCRIPTION_WORDS[len(level) > _MAX_COARSE_THEMES]
            descriptions += [", ".join(top_words[theme][:word_count]) for theme in level]
    rows = {string: row for row, string in enumerate(dict.fromkeys(strings + descriptions))}
    embeddings = np.asarray(embed(list(rows)), np.float32)
    vectors = embeddings[[rows[string] for string in strings]]
    if document_embeddings is not None:
        return compare_with_documents(forest, vectors, *document_embeddings)
    theme_vectors = embeddings[[rows[description] for description in descriptions]]
    by_description = compare_with_descriptions(vectors, theme_vectors)
    similarities: np.ndarray = (by_description + compare_with_phrases(vectors, scores)) / 2
    return similarities


def _apply_priors(
    forest: ThemeForest,
    candidates: list[_Candidate],
    strings: list[str],
    lexical: LexicalScores,
    scores: sparse.csr_array,
    has_encoder: bool,
) -> np.ndarray:
    """Return the logarithms of `scores`, adjusted for long documents towards general names."""
    with np.errstate(divide="ignore"):
        log_scores: np.ndarray = np.log(scores.toarray())
    if not lexical.has_long_documents:
        return log_scores
    # The people and organizations that articles mention are seldom their subject.
    is_english = np.array([candidate.is_english for candidate in candidates])
    is_proper = [any(map(str.istitle, string.split())) for string in strings]
    log_scores[:, is_english & is_proper] -= _PROPER_NOUN_PENALTY
    is_subject = np.array([candidate.wording in SUBJECT_NOUNS for candidate in candidates])
    fractions = forest.sizes / forest.sizes[: forest.offsets[1]].sum()
    breadths = np.sqrt(np.minimum(fractions / _BROAD_FRACTION, 1))[:, None]
    # An encoder can judge whether the noun fits, so there its frequency matters less.
    log_scores[:, is_subject] *= 1 - 0.6 * has_encoder * breadths
    log_scores[:, is_subject] += _SUBJECT_BONUS * breadths
    return log_scores


def _build_candidates(phrases: Phrases, pool: np.ndarray) -> list[_Candidate]:
    occurrences = phrases.find_wordings(pool)
    is_marked = phrases.tokens.follows_noun_marker(occurrences["first"].to_numpy())
    weight = pl.col("weight")
    wordings = (
        occurrences.with_columns(is_marked=is_marked)
        .group_by("phrase")
        .agg(
            pl.col("wording", "first").first(),
            pl.col("document").unique(maintain_order=True),
            is_noun=(weight * pl.col("is_marked")).sum() / weight.sum() >= _MIN_NOUN_FRACTION,
        )
        .sort("phrase")
    )
    candidates = []
    for phrase, wording, first, documents, is_noun in wordings.iter_rows():
        codes = phrases.get_codes(phrase)
        is_english = bool(phrases.tokens.is_english[first] and wording.isascii())
        is_pairable = is_noun and wording.count(" ") < 2 and NEGATION_CODE not in codes
        is_word = phrases.word_counts[phrase] == 1
        penalty = is_word * (_SINGLE_WORD_PENALTY + _NON_NOUN_PENALTY * (not is_noun))
        candidates.append(
            _Candidate(phrase, wording, codes, documents, is_english, is_pairable, penalty)
        )
    return candidates


def _format_name(option: _Option, casing: CasingModel) -> str:
    conjunction = " and " if all(part.is_english for part in option.candidates) else " & "
    parts = [
        part.wording
        if part.is_english and part.wording in SUBJECT_NOUNS
        else casing.restore_phrase(part.wording, part.documents)
        for part in option.candidates
    ]
    return capitalize_first(conjunction.join(parts))


@dataclass(frozen=True)
class _Ranker:
    """Ranks names. `scores` (logarithms) and `similarities` have a row per theme."""

    forest: ThemeForest
    candidates: list[_Candidate]
    lexical: LexicalScores
    scores: np.ndarray
    similarities: np.ndarray | None

    def list_all_options(self) -> list[list[_Option]]:
        """List each theme's options, best first. An only child has none."""
        forest = self.forest
        options: list[list[_Option]] = [[] for _ in range(len(forest))]
        best_codes: dict[int, frozenset[int]] = {}
        for theme in reversed(range(len(forest))):
            parts = forest.get_parts(theme)
            minor_parts = parts[forest.sizes[parts] < _MINOR_FRACTION * forest.sizes[theme]]
            narrow_codes = {best_codes.get(part) for part in minor_parts}
            penalized = (
                option._replace(score=option.score - _NARROW_PENALTY)
                if option.codes in narrow_codes
                else option
                for option in self._list_options(theme)
            )
            ranked = sorted(penalized, key=lambda option: -option.score)
            if ranked:
                best_codes[theme] = ranked[0].codes
            if not forest.is_only_child(theme):
                options[theme] = ranked
        return options

    def _list_options(self, theme: int) -> list[_Option]:
        """List the theme's best phrases, and its best pairs if it has children."""
        indices = np.flatnonzero(np.isfinite(self.scores[theme]))
        scores = self.scores[theme, indices]
        if self.similarities is not None:
            scores += _SIMILARITY_WEIGHT * self.similarities[theme, indices]
            siblings = self.similarities[np.ix_(self.forest.get_siblings(theme), indices)]
            scores -= _SIBLING_WEIGHT * siblings.max(axis=0, initial=0)
        order = np.argsort(-scores, kind="stable")[:_RANKED_CANDIDATES]
        indices, scores = indices[order], scores[order]
        candidates = [self.candidates[index] for index in indices]
        parts = self.forest.get_parts(theme)
        options = []
        if len(parts) > 1 and candidates:
            coverage = self._compute_coverage(parts, indices)
            shares = self.forest.sizes[parts] / self.forest.sizes[parts].sum()
            options = _list_pairs(candidates, scores, coverage, shares)
            scores = scores + _COVERAGE_WEIGHT * np.log(shares @ coverage + 1e-3)
        singles = zip(scores.tolist(), candidates, strict=True)
        return options + [
            _Option(score - single.penalty, (single,), single.codes) for score, single in singles
        ]

    def _compute_coverage(self, parts: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return how well each candidate applies to each part, relative to the best part."""
        terms = self.lexical.phrase_terms[[self.candidates[index].phrase for index in indices]]
        # A phrase applies to a part only as far as its rarest term does.
        term_coverage = self.lexical.term_coverage[parts[:, None, None], terms]
        measures = [np.sqrt(np.where(terms >= 0, term_coverage, 1).min(axis=2))]
        if self.similarities is not None:
            # "Football" is similar to every sport, so only its occurrences show what it covers.
            is_subject = [self.candidates[index].wording in SUBJECT_NOUNS for index in indices]
            similarities = self.similarities[np.ix_(parts, indices)].clip(0)
            measures.append(np.where(is_subject, measures[0], similarities))
        ratios = [measure / np.maximum(measure.max(axis=0), 1e-9) for measure in measures]
        coverage: np.ndarray = np.minimum(np.mean(ratios, axis=0) / _FULL_COVERAGE, 1)
        return coverage


def _list_pairs(
    candidates: list[_Candidate], scores: np.ndarray, coverage: np.ndarray, shares: np.ndarray
) -> list[_Option]:
    """List the best pairs of phrases without a common term. Either one may cover a part."""
    pairable = np.flatnonzero([candidate.is_pairable for candidate in candidates])
    firsts, seconds = pairable[np.array(np.triu_indices(len(pairable), 1))]
    pair_coverage = shares @ np.maximum(coverage[:, firsts], coverage[:, seconds])
    pair_scores = (scores[firsts] + scores[seconds]) / 2 - _PAIR_PENALTY
    pair_scores += _COVERAGE_WEIGHT * np.log(pair_coverage + 1e-3)
    single_coverage = shares @ coverage
    gains = pair_coverage - np.maximum(single_coverage[firsts], single_coverage[seconds])
    order = np.argsort(-pair_scores, kind="stable")
    options = []
    for index in order[gains[order] >= _MIN_PAIR_GAIN][:_RANKED_CANDIDATES]:
        first, second = candidates[firsts[index]], candidates[seconds[index]]
        if first.codes.isdisjoint(second.codes):
            options.append(_Option(pair_scores[index], (first, second), first.codes | second.codes))
    return options


def _assign_options(forest: ThemeForest, options: list[list[_Option]]) -> list[_Option | None]:
    """Give each theme its best name whose terms no other theme of the level has, parents first."""
    assigned: list[_Option | None] = [None] * len(forest)
    for level in forest.get_levels():
        for theme in filter(forest.is_only_child, level):
            assigned[theme] = assigned[forest.parents[theme]]
        used = {option.codes for theme in level if (option := assigned[theme])}
        # A contested name goes to a large theme that it fits well.
        priorities = {
            theme: options[theme][0].score + np.log(forest.sizes[theme])
            for theme in level
            if options[theme]
        }
        for theme in sorted(priorities, key=priorities.__getitem__, reverse=True):
            relatives = [*forest.get_siblings(theme), *np.flatnonzero(forest.contains[:, theme])]
            related_codes = [option.codes for other in relatives if (option := assigned[other])]
            unused = [option for option in options[theme] if option.codes not in used]
            if option := _select_option(unused, related_codes):
                assigned[theme] = option
                used.add(option.codes)
    return assigned


def _select_option(options: list[_Option], related_codes: list[frozenset[int]]) -> _Option | None:
    """Return the best of the sorted options, penalizing terms shared with a related name."""
    best, best_score = None, -np.inf
    for option in options:
        if option.score <= best_score:
            break
        overlaps = (
            len(option.codes & codes) / len(option.codes | codes) for codes in related_codes
        )
        overlap = max(overlaps, default=0)
        score = option.score - _OVERLAP_WEIGHT * (overlap**2 + 2 * (overlap == 1))
        if score > best_score:
            best, best_score = option, score
    return best
