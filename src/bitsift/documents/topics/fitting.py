"""NMF topic models of a corpus and of its resamples, and the agreement of their top terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
from scipy import sparse

from bitsift.documents.topics import nmf
from bitsift.resampling import draw_subsample, parallel_map, spawn_seeds
from bitsift.stability.metrics.topic_agreement import TermStability, term_stability

#: The number of top terms per topic on which stability is measured.
RANKING_DEPTH = 20
RESAMPLE_FRACTION = 0.8
#: A poor local optimum lowers the measured stability, so the best of several fits is kept.
_RESAMPLE_N_INIT, _REFERENCE_N_INIT = 2, 5
#: The number of terms stored per topic of a resample, which is enough for the ensemble.
_N_STORED_TERMS = 500
#: Models are fitted in batches of up to this many topics. Wider factors exceed the CPU cache.
_MAX_BATCH_TOPICS = 48


@dataclass(frozen=True)
class ResampleModel:
    """The topic model of one resample.

    Attributes
    ----------
    terms, weights
        The columns of each topic's top terms in descending order of weight, and those weights.
    error
        The Frobenius norm of the residual.
    """

    terms: np.ndarray
    weights: np.ndarray
    error: float


@dataclass(frozen=True)
class TopicFit:
    """The models for one number of topics.

    Attributes
    ----------
    topics
        The topics-by-terms matrix of the reference model, which is fitted on all documents.
    resamples
        The models of the resamples.
    stability
        Their agreement with the reference model.
    """

    topics: np.ndarray
    resamples: list[ResampleModel]
    stability: TermStability

    @property
    def score(self) -> float:
        """The mean agreement."""
        return float(self.stability.overall.mean)

    @property
    def standard_error(self) -> float:
        """The standard error of `score`."""
        return float(self.stability.overall.standard_error)

    @property
    def min_topic_score(self) -> float:
        """The mean agreement of the least stable topic."""
        return float(np.min(self.stability.topics.mean))


def rank_terms(topics: np.ndarray, depth: int) -> np.ndarray:
    """Return the columns of each topic's `depth` top terms, in descending order of weight."""
    depth = min(depth, topics.shape[1])
    top = np.argpartition(-topics, depth - 1, axis=1)[:, :depth]
    order = np.argsort(-np.take_along_axis(topics, top, axis=1), axis=1, kind="stable")
    return np.take_along_axis(top, order, axis=1).astype(np.int32)


def fit_topic_models(
    matrix: sparse.csr_array, ks: Iterable[int], *, n_resamples: int, seed: int, n_jobs: int | None
) -> dict[int, TopicFit]:
    """Fit each k of `ks` on all documents and on `n_resamples` resamples."""
    init_seeds = [None, *spawn_seeds(seed, _REFERENCE_N_INIT - 1)]
    tasks = [(batch, init_seed) for batch in _batch_ranks(ks, 1) for init_seed in init_seeds]
    batches = parallel_map(
        _fit_references, tasks, shared=(matrix,), n_jobs=n_jobs, label="Fitting topics"
    )
    # For each k, the model with the lowest error is inserted last and overwrites the others.
    models = sorted(chain(*batches), key=lambda model: -model.error)
    references = {len(model.topics): model.topics for model in models}
    requested = dict.fromkeys(sorted(references), range(n_resamples))
    resamples = fit_resamples(matrix, requested, seed=seed, n_jobs=n_jobs)
    return {k: score_topic_stability(references[k], resamples[k]) for k in requested}


def fit_resamples(
    matrix: sparse.csr_array, requested: dict[int, range], *, seed: int, n_jobs: int | None
) -> dict[int, list[ResampleModel]]:
    """Fit each k on the `requested` resample indices. An index selects the same rows for all k."""
    seeds = spawn_seeds(seed, max(indices.stop for indices in requested.values()))
    tasks = [
        (batch, resample_seed)
        for index, resample_seed in enumerate(seeds)
        for batch in _batch_ranks((k for k in requested if index in requested[k]), _RESAMPLE_N_INIT)
    ]
    batches = parallel_map(
        _fit_resample, tasks, shared=(matrix,), n_jobs=n_jobs, label="Resampling"
    )
    return {k: [model for model in chain(*batches) if len(model.terms) == k] for k in requested}


def _batch_ranks(ks: Iterable[int], n_init: int) -> list[list[int]]:
    """Group consecutive ranks into batches of at most `_MAX_BATCH_TOPICS` topics."""
    batches: list[list[int]] = []
    for k in ks:
        if not batches or (sum(batches[-1]) + k) * n_init > _MAX_BATCH_TOPICS:
            batches.append([])
        batches[-1].append(k)
    return batches


def score_topic_stability(topics: np.ndarray, resamples: list[ResampleModel]) -> TopicFit:
    """Compute the term stability of the reference `topics` against `resamples`."""
    reference = rank_terms(topics, RANKING_DEPTH).tolist()
    rankings = [model.terms[:, :RANKING_DEPTH].tolist() for model in resamples]
    return TopicFit(topics, resamples, term_stability(reference, rankings))


def _fit_references(
    matrix: sparse.csr_array, task: tuple[list[int], int | None]
) -> list[nmf.Factorization]:
    """Fit each k of the task from a random initialization, or from NNDSVD if the seed is None."""
    ks, seed = task
    if seed is not None:
        return nmf.factorize(matrix, [nmf.initialize_random(matrix, k, seed) for k in ks])
    documents, terms = nmf.initialize_nndsvd(matrix, max(ks))
    return nmf.factorize(matrix, [(documents[:, :k], terms[:, :k]) for k in ks])


def _fit_resample(matrix: sparse.csr_array, task: tuple[list[int], int]) -> list[ResampleModel]:
    """Fit each k of the task, from random initializations, on the resample that its seed draws."""
    ks, seed = task
    sample = matrix[draw_subsample(matrix.shape[0], RESAMPLE_FRACTION, seed)]
    init_seeds = spawn_seeds(seed, _RESAMPLE_N_INIT)
    initial_factors = [
        nmf.initialize_random(sample, k, init_seed) for k in ks for init_seed in init_seeds
    ]
    models = []
    for candidates in batched(
        nmf.factorize(sample, initial_factors), _RESAMPLE_N_INIT, strict=True
    ):
        best = min(candidates, key=lambda candidate: candidate.error)
        terms = rank_terms(best.topics, _N_STORED_TERMS)
        models.append(
            ResampleModel(terms, np.take_along_axis(best.topics, terms, axis=1), best.error)
        )
    return models


def fit_ensemble_topics(resamples: list[ResampleModel], n_terms: int) -> np.ndarray:
    """Factorize the stacked topics of all resamples (Belford, Mac Namee and Greene 2018)."""
    terms = np.vstack([model.terms for model in resamples])
    weights = np.vstack([model.weights for model in resamples])
    indptr = np.arange(len(terms) + 1) * terms.shape[1]
    stacked = sparse.csr_array((weights.ravel(), terms.ravel(), indptr), (len(terms), n_terms))
    return _fit_references(stacked, ([len(resamples[0].terms)], None))[0].topics
