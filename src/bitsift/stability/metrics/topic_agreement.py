"""Term-centric stability of topic models, computed from their term rankings.

A model is a list of topics, and a topic is a list of terms in descending order of weight. The terms
are any hashable values, from any kind of topic model. The measures are those of Greene, O'Callaghan
and Cunningham (2014), and of Belford, Mac Namee and Greene (2018).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.stability.metrics.agreement import solve_assignment
from bitsift.stability.metrics.run_scores import RunScores, summarise_runs

type Ranking = Sequence[Hashable] | np.ndarray
type TopicRankings = Sequence[Ranking] | np.ndarray


@dataclass(frozen=True)
class TopicMatch:
    """The optimal one-to-one matching of the topics of two models.

    Attributes
    ----------
    similarities
        The Average Jaccard index of each topic of the first model with each of the second.
    partners, scores
        For each topic of the first model, the index of the matched topic and their similarity;
        -1 and 0 for an unmatched topic.
    agreement
        The mean similarity of the matched topics. An unmatched topic of either model counts as 0.
    """

    similarities: np.ndarray
    partners: np.ndarray
    scores: np.ndarray
    agreement: float


@dataclass(frozen=True)
class TermStability:
    """The agreement of a reference model with resampled models.

    Attributes
    ----------
    overall
        The `term_agreement` of each run with the reference.
    topics
        The similarity of each reference topic with its match in each run.
    """

    overall: RunScores
    topics: RunScores


def average_jaccard(a: Ranking, b: Ranking, *, depth: int | None = None) -> float:
    """Compute the Average Jaccard index, a top-weighted similarity of two rankings.

    Parameters
    ----------
    a, b
        Terms in descending order of weight.
    depth
        The maximum number of terms to compare. The default is the length of the shorter ranking.

    Returns
    -------
    float
        The mean Jaccard index of the prefixes of length 1 to `depth`.

    Examples
    --------
    >>> round(average_jaccard(["a", "b"], ["b", "a"]), 2)
    0.5
    """
    return float(_compute_prefix_jaccard([a], [b], depth).mean())


def match_topics(a: TopicRankings, b: TopicRankings, *, depth: int | None = None) -> TopicMatch:
    """Match the topics of two models so that the total Average Jaccard index is maximal.

    Parameters
    ----------
    a, b
        One term ranking per topic.
    depth
        The maximum number of terms to compare. The default is the length of the shortest ranking.

    Returns
    -------
    TopicMatch
        The similarity matrix, the matching and its mean similarity.
    """
    return _match_by_similarity(_compute_prefix_jaccard(a, b, depth).mean(axis=2))


def term_agreement(a: TopicRankings, b: TopicRankings, *, depth: int | None = None) -> float:
    """Compute the mean Average Jaccard index of the optimally matched topics of two models.

    Parameters
    ----------
    a, b
        One term ranking per topic.
    depth
        The maximum number of terms to compare. The default is the length of the shortest ranking.

    Returns
    -------
    float
        A value from 0 to 1. An unmatched topic counts as 0.

    Examples
    --------
    >>> term_agreement([["cat", "dog"], ["red", "blue"]], [["red", "blue"], ["cat", "dog"]])
    1.0
    """
    return match_topics(a, b, depth=depth).agreement


def term_set_agreement(a: TopicRankings, b: TopicRankings, *, depth: int | None = None) -> float:
    """Compute the mean Jaccard index of optimally matched topics, ignoring the order of terms.

    Parameters
    ----------
    a, b
        One term ranking per topic.
    depth
        The maximum number of terms to compare. The default is the length of the shortest ranking.

    Returns
    -------
    float
        A value from 0 to 1. Its mean over pairs of runs is the average term stability (ATS).
    """
    return _match_by_similarity(_compute_prefix_jaccard(a, b, depth)[:, :, -1]).agreement


def term_difference(a: TopicRankings, b: TopicRankings, *, depth: int | None = None) -> float:
    """Compute the normalised symmetric difference of the top terms of two models.

    Parameters
    ----------
    a, b
        One term ranking per topic.
    depth
        The maximum number of terms to compare. The default is the length of the shortest ranking.

    Returns
    -------
    float
        The number of terms in exactly one model, divided by `depth` times the mean topic count:
        0 to 2. Its mean over pairs of runs is the average descriptor set difference (ADSD).
    """
    codes_a, codes_b = _encode_terms(a, b, depth)
    return 2 * len(np.setxor1d(codes_a, codes_b)) / (codes_a.size + codes_b.size)


def term_stability(
    reference: TopicRankings, runs: Sequence[TopicRankings], *, depth: int | None = None
) -> TermStability:
    """Compare a model of a full corpus with models of its subsamples.

    Parameters
    ----------
    reference
        The term rankings of the model of the full corpus.
    runs
        The term rankings of each subsample's model.
    depth
        The maximum number of terms to compare. The default is the length of the shortest ranking.

    Returns
    -------
    TermStability
        The agreement of each run with `reference`, overall and per reference topic.

    Examples
    --------
    >>> reference = [["cat", "dog"], ["red", "blue"]]
    >>> result = term_stability(reference, [reference, [["cat", "dog"], ["sun", "sea"]]])
    >>> result.overall.mean, result.topics.mean.tolist()
    (0.75, [1.0, 0.5])
    """
    matches = [match_topics(reference, run, depth=depth) for run in runs]
    if not matches:
        raise InputError(
            t"{Argument('runs')} is empty. Pass at least one model to compare with the reference."
        )
    return TermStability(
        summarise_runs([match.agreement for match in matches]),
        summarise_runs([match.scores for match in matches]),
    )


def _match_by_similarity(similarities: np.ndarray) -> TopicMatch:
    rows, columns = solve_assignment(similarities)
    matched_indices, scores = np.full(len(similarities), -1), np.zeros(len(similarities))
    matched_indices[rows], scores[rows] = columns, similarities[rows, columns]
    agreement = float(scores.sum() / max(similarities.shape))
    return TopicMatch(similarities, matched_indices, scores, agreement)


def _compute_prefix_jaccard(a: TopicRankings, b: TopicRankings, depth: int | None) -> np.ndarray:
    """Compute the Jaccard index per topic of `a`, topic of `b` and prefix length."""
    codes_a, codes_b = _encode_terms(a, b, depth)
    topic_count, depth = codes_a.shape
    ranks_in_b = np.full((len(codes_b), max(codes_a.max(), codes_b.max()) + 1), depth)
    ranks_in_b[np.arange(len(codes_b))[:, None], codes_b] = np.arange(depth)
    # A term enters the intersection of two prefixes at the larger of its two ranks.
    entry_ranks = np.maximum(ranks_in_b[:, codes_a].swapaxes(0, 1), np.arange(depth))
    offsets = np.arange(topic_count * len(codes_b)).reshape(topic_count, -1, 1) * (depth + 1)
    counts = np.bincount((offsets + entry_ranks).ravel(), minlength=offsets.size * (depth + 1))
    intersection_sizes = counts.reshape(topic_count, -1, depth + 1)[:, :, :depth].cumsum(axis=2)
    jaccard: np.ndarray = intersection_sizes / (2 * np.arange(1, depth + 1) - intersection_sizes)
    return jaccard


def _is_ranking(topic: object) -> bool:
    return not isinstance(topic, str) and hasattr(topic, "__len__") and len(topic) > 0


def _encode_terms(
    a: TopicRankings, b: TopicRankings, depth: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Convert terms to integer codes, truncating every ranking to `depth` or to the shortest."""
    topics = [*a, *b]
    if not len(a) or not len(b) or not all(map(_is_ranking, topics)):
        raise InputError(
            "Expected each model to be a non-empty list of topics, and each topic a non-empty "
            "list of terms."
        )
    min_length = min(map(len, topics))
    depth = min_length if depth is None else min(min_length, check_count("depth", depth))
    terms = list(chain.from_iterable(topic[:depth] for topic in topics))
    term_codes = dict(zip(terms, count()))
    codes = np.fromiter(map(term_codes.get, terms), np.int64).reshape(len(topics), depth)
    if (np.diff(np.sort(codes), axis=1) == 0).any():
        raise InputError("A topic contains a duplicate term. Give each term one rank.")
    return codes[: len(a)], codes[len(a) :]
