"""A permutation test for cluster structure, which shuffles the tokens among the documents."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bitsift.documents.bottleneck.sequential import initialize_partition
from bitsift.documents.core.count_matrix import normalize_rows, to_count_matrix
from bitsift.documents.text.tokenizer_kernels import count_tokens
from bitsift.resampling import compute_permutation_p_value, parallel_map, spawn_seeds

N_PERMUTATIONS = 39
_SAMPLE_TOKENS, _MIN_SAMPLE_DOCUMENTS, _MAX_CLUSTERS = 25_000, 200, 16
_MAX_DOCUMENT_TOKENS = 400
#: A smaller ratio can come from compounds that are split into tokens which always co-occur.
_MIN_INFORMATION_RATIO = 1.03
#: In a small corpus, chance alone often gives that excess, but rarely this many deviations.
_MIN_Z_SCORE = 3.0


@dataclass(frozen=True)
class PermutationTest:
    """The result of `run_permutation_test`.

    Attributes
    ----------
    observed_bits
        I(cluster; word) of a fast clustering of a sample, or NaN with too few documents.
    null_mean_bits
        Its mean over the permutations.
    p_value
        The fraction of permutations that reach `observed_bits`, with the add-one correction.
    null_deviation_bits
        The standard deviation over the permutations.
    """

    observed_bits: float
    null_mean_bits: float
    p_value: float
    null_deviation_bits: float = 0.0

    @property
    def is_significant(self) -> bool:
        """Whether p <= 0.05, and the excess is at least 3% of the null mean and 3 deviations."""
        min_bits = max(
            _MIN_INFORMATION_RATIO * self.null_mean_bits,
            self.null_mean_bits + _MIN_Z_SCORE * self.null_deviation_bits,
        )
        return self.p_value <= 0.05 and self.observed_bits >= min_bits


def run_permutation_test(
    counts: sparse.csr_array,
    k: int,
    seed: int,
    n_jobs: int | None,
    word_features: sparse.csr_array | None = None,
) -> PermutationTest:
    """Test whether documents cluster better than with their tokens permuted among them.

    A permutation preserves the document lengths and the word totals.

    Parameters
    ----------
    counts
        Distinct documents in random order. The leading rows are the sample.
    k
        The number of clusters, clipped to between 2 and 16.
    seed, n_jobs
        The random seed, and the number of threads.
    word_features
        For each word, a distribution over features that replaces it after the permutation.

    Returns
    -------
    PermutationTest
        The observed statistic, the null mean and the p-value.
    """
    test = _test_sample(counts, k, _SAMPLE_TOKENS, seed, n_jobs, word_features)
    if not test.is_significant and counts.nnz > 2 * _SAMPLE_TOKENS:
        # With many topics, the small sample may have too few documents of each.
        return _test_sample(counts, k, 10 * _SAMPLE_TOKENS, seed, n_jobs, word_features)
    return test


def _test_sample(
    counts: sparse.csr_array,
    k: int,
    n_tokens: int,
    seed: int,
    n_jobs: int | None,
    word_features: sparse.csr_array | None,
) -> PermutationTest:
    rng = np.random.default_rng(seed)
    documents, offsets = [], [0]
    for row in range(counts.shape[0]):
        entries = slice(counts.indptr[row], counts.indptr[row + 1])
        tokens = rng.permutation(np.repeat(counts.indices[entries], counts.data[entries]))
        documents.append(tokens[:_MAX_DOCUMENT_TOKENS])
        offsets.append(offsets[-1] + len(documents[-1]))
        if offsets[-1] >= n_tokens and row + 1 >= _MIN_SAMPLE_DOCUMENTS:
            break
    words, token_ids = np.unique(np.concatenate(documents), return_inverse=True)
    features = None if word_features is None else word_features[words]
    k = max(2, min(k, _MAX_CLUSTERS, len(documents) // 2))
    if len(documents) <= k:
        return PermutationTest(np.nan, np.nan, 1.0)
    tasks = list(enumerate(spawn_seeds(seed, 1 + N_PERMUTATIONS)))
    observed_bits, *null_bits = parallel_map(
        _compute_statistic,
        tasks,
        shared=(token_ids.astype(np.int32), np.array(offsets), features, k),
        n_jobs=n_jobs,
    )
    p_value = float(compute_permutation_p_value(observed_bits, null_bits))
    return PermutationTest(
        observed_bits, float(np.mean(null_bits)), p_value, float(np.std(null_bits, ddof=1))
    )


def _compute_statistic(
    token_ids: np.ndarray,
    offsets: np.ndarray,
    features: sparse.csr_array | None,
    k: int,
    task: tuple[int, int],
) -> float:
    """Return I(cluster; word) of a fast clustering. Every task but the first permutes first."""
    task_index, seed = task
    if task_index:
        token_ids = np.random.default_rng(seed).permutation(token_ids)
    n_words = int(token_ids.max()) + 1
    counts, columns, indptr = count_tokens(token_ids, offsets, n_words)
    # The test is for co-occurrence of different words, so repetitions of one word are discounted.
    values = 1 + np.log(counts, dtype=np.float32) / 4
    matrix = sparse.csr_array((values, columns, indptr.astype("i4")), (len(offsets) - 1, n_words))
    if features is not None:
        matrix = to_count_matrix(matrix @ features)
    # Short documents get less weight: they are weak evidence, and a permutation gives them rare
    # words from long documents, which inflates the null statistic.
    rows = normalize_rows(matrix, np.sqrt(np.diff(offsets)))
    return initialize_partition(rows, k, seed, max_passes=8).compute_information()
