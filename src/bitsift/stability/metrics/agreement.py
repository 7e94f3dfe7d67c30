"""Agreement metrics between two labellings of the same rows.

A negative label marks an unassigned row, such as one outside a resample. A row that is negative in
either labelling is ignored. These functions run in hot loops and in commands that do not import
scikit-learn, so each is computed from one contingency table.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
lazy from scipy.optimize import linear_sum_assignment

from bitsift.data.errors import Argument, InputError
from bitsift.data.table import coerce_series
from bitsift.data.types import ColumnLike, LabelsLike
from bitsift.information import entropy, mutual_information

MAX_TABLE_CELLS = 50_000_000


def contingency(a: LabelsLike, b: LabelsLike) -> np.ndarray:
    """Count the rows that have each pair of labels.

    Parameters
    ----------
    a, b
        One label per row. An integer label is its own index in the table. Other labels, such as
        strings, are indexed in sorted order.

    Returns
    -------
    numpy.ndarray
        The counts, with the labels of `a` on axis 0 and those of `b` on axis 1.

    Examples
    --------
    >>> contingency([0, 0, 1, 1], [1, 1, 0, -1]).tolist()
    [[0, 2], [1, 0]]
    """
    codes_a, codes_b = _encode_labels(a), _encode_labels(b)
    if len(codes_a) != len(codes_b):
        raise InputError(f"The label arrays differ in length: {len(codes_a)} and {len(codes_b)}.")
    height, width = (int(codes.max(initial=0)) + 1 for codes in (codes_a, codes_b))
    if height * width > MAX_TABLE_CELLS:
        raise InputError(
            f"The maximum labels are {height - 1:,} and {width - 1:,}, so the contingency table "
            f"would exceed {MAX_TABLE_CELLS:,} cells. Pass classes numbered from 0, not row ids."
        )
    cell_indices = (codes_a * width + codes_b)[(codes_a >= 0) & (codes_b >= 0)]
    return np.bincount(cell_indices, minlength=height * width).reshape(height, width)


def _encode_labels(labels: LabelsLike) -> np.ndarray:
    """Convert labels to int64 codes, with -1 for a missing label."""
    array = np.asarray(labels)
    if array.ndim != 1:
        raise InputError(f"Expected one label per row, got an array of shape {array.shape}.")
    if array.dtype.kind in "iub":
        return array.astype(np.int64, copy=False)
    return (coerce_series(array).rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()


def _count_pairs(tables: np.ndarray) -> list[np.ndarray]:
    """Count the row pairs co-clustered in both labellings, in `a`, in `b`, and all pairs."""
    counts = tables.astype(np.float64)
    row_sums, column_sums = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
    group_sizes = counts, row_sums, column_sums, row_sums.sum(axis=-2, keepdims=True)
    return [(sizes * (sizes - 1)).sum(axis=(-2, -1)) / 2 for sizes in group_sizes]


def adjusted_rand(a: LabelsLike, b: LabelsLike) -> float:
    """Compute the adjusted Rand index (Hubert and Arabie 1985).

    Parameters
    ----------
    a, b
        One label per row.

    Returns
    -------
    float
        1 for equal partitions, and 0 in expectation for independent ones.

    Examples
    --------
    >>> adjusted_rand([0, 0, 1, 1], [1, 1, 0, 0])
    1.0
    """
    return float(compute_table_ari(contingency(a, b)))


def compute_table_ari(tables: np.ndarray) -> np.ndarray:
    """Compute the adjusted Rand index from contingency tables.

    Parameters
    ----------
    tables
        One contingency table, or a stack of them on the leading axes.

    Returns
    -------
    numpy.ndarray
        One index per table.
    """
    pairs_both, pairs_a, pairs_b, pairs_total = _count_pairs(tables)
    expected = pairs_a * pairs_b / np.maximum(pairs_total, 1)
    is_equal = (pairs_both == pairs_a) & (pairs_both == pairs_b)
    denominator = (pairs_a + pairs_b) / 2 - expected + is_equal
    return np.where(is_equal, 1, (pairs_both - expected) / denominator)


def pair_jaccard(a: LabelsLike, b: LabelsLike) -> float:
    """Compute the Jaccard index of the two sets of co-clustered row pairs.

    Parameters
    ----------
    a, b
        One label per row.

    Returns
    -------
    float
        The pairs co-clustered in both labellings, as a fraction of those co-clustered in either.

    Examples
    --------
    >>> pair_jaccard([0, 0, 0, 1], [0, 0, 1, 1])
    0.25
    """
    pairs_both, pairs_a, pairs_b, _ = _count_pairs(contingency(a, b))
    return float(pairs_both / (pairs_a + pairs_b - pairs_both)) if pairs_a or pairs_b else 1.0


def cluster_jaccard(reference: LabelsLike, labels: LabelsLike) -> np.ndarray:
    """Compute each reference cluster's maximum Jaccard index with another labelling (Hennig 2007).

    Parameters
    ----------
    reference
        The labels of the clusters to score.
    labels
        The labels of the clusters to match them with.

    Returns
    -------
    numpy.ndarray
        One value per label from 0 to the maximum of `reference`; NaN for an empty cluster.

    Examples
    --------
    >>> cluster_jaccard([0, 0, 2, 2], [0, 0, 0, 1]).round(2).tolist()
    [0.67, nan, 0.5]
    """
    return compute_table_jaccard(contingency(reference, labels))


def compute_table_jaccard(tables: np.ndarray) -> np.ndarray:
    """Compute `cluster_jaccard` from contingency tables.

    Parameters
    ----------
    tables
        One contingency table, or a stack of them, with the reference clusters as rows.

    Returns
    -------
    numpy.ndarray
        One index per table row; NaN for an empty row.
    """
    sizes = tables.sum(axis=-1)
    union_sizes = np.maximum(sizes[..., None] + tables.sum(axis=-2, keepdims=True) - tables, 1)
    return np.where(sizes > 0, (tables / union_sizes).max(axis=-1), np.nan)


def cluster_prediction_strength(own: LabelsLike, predicted: LabelsLike) -> np.ndarray:
    """Compute the prediction strength of each cluster (Tibshirani and Walther 2005).

    Parameters
    ----------
    own
        The labels from clustering the test rows.
    predicted
        The labels that the training clusters predict for the same rows.

    Returns
    -------
    numpy.ndarray
        For each cluster of `own`, the fraction of its row pairs that are co-clustered in
        `predicted`; 1 for a cluster of fewer than two rows.

    Examples
    --------
    >>> cluster_prediction_strength(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])).round(2)
    array([0.33, 1.  ])
    """
    table = contingency(own, predicted)
    sizes = table.sum(axis=1)
    preserved_pairs = (table * (table - 1)).sum(axis=1)
    return np.where(sizes > 1, preserved_pairs / np.maximum(sizes * (sizes - 1), 1), 1.0)


def solve_assignment(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column indices of the one-to-one matching with the maximum total score.

    Examples
    --------
    >>> solve_assignment(np.array([[2, 3], [0, 2]]))[1].tolist()
    [0, 1]
    """
    best_columns = scores.argmax(axis=1)
    # Distinct row maxima are already optimal, which avoids the slow import of scipy.optimize.
    if np.bincount(best_columns).max() == 1:
        return np.arange(len(scores)), best_columns
    return linear_sum_assignment(scores, maximize=True)


def matched_accuracy(a: LabelsLike, b: LabelsLike) -> float:
    """Compute the accuracy under the optimal one-to-one matching of labels.

    Parameters
    ----------
    a, b
        One label per row.

    Returns
    -------
    float
        The fraction of rows whose labels are matched; NaN if no row has both labels.

    Examples
    --------
    >>> matched_accuracy([0, 0, 1, 1], [1, 1, 0, 1])
    0.75
    """
    table = contingency(a, b)
    return float(table[solve_assignment(table)].sum() / table.sum()) if table.any() else np.nan


def adjusted_mutual_information(a: LabelsLike, b: LabelsLike) -> float:
    """Compute the adjusted mutual information, normalised by the mean entropy (Vinh et al. 2010).

    Parameters
    ----------
    a, b
        One label per row.

    Returns
    -------
    float
        1 for equal partitions, and 0 in expectation for independent ones; NaN if no row has both
        labels.

    Examples
    --------
    >>> round(adjusted_mutual_information([0, 0, 1, 1], [1, 1, 0, 0]), 6)
    1.0
    """
    # sklearn.metrics.adjusted_mutual_info_score agrees to 1e-11, but takes 0.7 s to import, and is
    # 3 times slower on 20,000 rows and 40 times slower on a million.
    table = contingency(a, b)
    if not table.any():
        return np.nan
    row_sums, column_sums = table.sum(axis=1), table.sum(axis=0)
    if np.count_nonzero(table) == np.count_nonzero(row_sums) == np.count_nonzero(column_sums):
        return 1.0
    expected_bits = _compute_expected_mutual_information(
        row_sums[row_sums > 0], column_sums[column_sums > 0]
    )
    mean_entropy = (entropy(row_sums) + entropy(column_sums)) / 2
    return (mutual_information(table) - expected_bits) / (mean_entropy - expected_bits)


def _compute_expected_mutual_information(row_sums: np.ndarray, column_sums: np.ndarray) -> float:
    """Compute the mean, in bits, over the tables with these margins (hypergeometric cells)."""
    n = int(row_sums.sum())
    log_factorial = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, n + 1)))])

    def compute_log_binomial(total: int, chosen: int | np.ndarray) -> np.ndarray:
        log_binomial: np.ndarray = (
            log_factorial[total] - log_factorial[chosen] - log_factorial[total - chosen]
        )
        return log_binomial

    bits = 0.0
    for a, a_count in zip(*np.unique(row_sums, return_counts=True), strict=True):
        for b, b_count in zip(*np.unique(column_sums, return_counts=True), strict=True):
            mean = a * b / n
            # The probability of a cell count further than this from the mean is negligible.
            radius = 12 * np.sqrt(mean) + 30
            low, high = max(1, a + b - n, int(mean - radius)), min(a, b, int(mean + radius))
            cells = np.arange(low, high + 1)
            log_pmf = (
                compute_log_binomial(a, cells)
                + compute_log_binomial(n - a, b - cells)
                - compute_log_binomial(n, b)
            )
            bits += a_count * b_count * np.sum(np.exp(log_pmf) * cells * np.log2(cells / mean)) / n
    return float(bits)


@dataclass(frozen=True)
class TruthScore:
    """The agreement of a clustering with ground-truth labels.

    The attribute names are public, and are the keys of ``truth`` in result.json.

    Attributes
    ----------
    ami
        The adjusted mutual information.
    accuracy
        The accuracy under the optimal one-to-one matching of clusters and ground-truth labels.
    confusion
        The columns `cluster`, `truth` and `count`, with a row for each pair that occurs.
    """

    ami: float
    accuracy: float
    confusion: pl.DataFrame

    def summary(self) -> str:
        """Format both scores.

        Returns
        -------
        str
            One sentence.
        """
        return f"Against the known labels: AMI {self.ami:.2f}, accuracy {self.accuracy:.0%}."


def score_against_truth(labels: LabelsLike, truth: ColumnLike) -> TruthScore:
    """Score a clustering on the rows that have both a cluster and a ground-truth label.

    Parameters
    ----------
    labels
        Each row's cluster; negative for an unassigned row.
    truth
        Each row's ground-truth label; null if it is unknown.

    Returns
    -------
    TruthScore
        The adjusted mutual information, the matched accuracy and the confusion table.

    Examples
    --------
    >>> score_against_truth([0, 0, 1, 1], pl.Series(["a", "a", "b", None])).accuracy
    1.0
    """
    clusters, true_labels = _encode_labels(labels), coerce_series(truth)
    check_truth_length(true_labels, len(clusters))
    rows = pl.DataFrame({"cluster": clusters, "truth": true_labels.cast(pl.String)})
    rows = rows.drop_nulls().filter(pl.col("cluster") >= 0)
    codes = rows["cluster"].to_numpy(), rows["truth"].rank("dense").to_numpy() - 1
    confusion = rows.group_by("cluster", "truth").len("count").sort("cluster", "truth")
    return TruthScore(adjusted_mutual_information(*codes), matched_accuracy(*codes), confusion)


def check_truth_length(truth: pl.Series, row_count: int) -> None:
    """Raise `InputError` unless `truth` has `row_count` labels.

    Parameters
    ----------
    truth
        The ground-truth labels.
    row_count
        The number of rows of the data.
    """
    if len(truth) != row_count:
        raise InputError(
            t"{Argument('truth')} has {len(truth):,} labels for {row_count:,} rows. "
            t"Pass one label per row."
        )
