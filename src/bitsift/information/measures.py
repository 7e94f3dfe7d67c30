"""Information measures of dense and sparse count tables."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bitsift.data.errors import Argument, InputError, check_choice
from bitsift.data.types import MatrixLike
from bitsift.information.distribution import (
    Distribution,
    align_distributions,
    build_distribution,
    validate_counts,
)

type AxisName = Literal["rows", "columns"]

#: The approximate number of stored cells in one block of rows, which bounds temporary arrays.
_BLOCK_CELL_COUNT = 200_000


@dataclass(frozen=True)
class ChainRuleSplit:
    """The chain-rule decomposition of an entropy or a divergence of two variables, in bits.

    Attributes
    ----------
    marginal
        The term of the conditioning variable.
    conditional
        The term of the other variable, given the conditioning variable.
    """

    marginal: float
    conditional: float

    @property
    def total(self) -> float:
        """The joint entropy or divergence."""
        return self.marginal + self.conditional


def entropy(counts: MatrixLike) -> float:
    """Compute the Shannon entropy of a distribution.

    Parameters
    ----------
    counts
        Non-negative counts or probabilities, dense or sparse, of any shape.

    Returns
    -------
    float
        The entropy in bits. For a table, it is the joint entropy.

    Examples
    --------
    >>> entropy([2, 1, 1])
    1.5
    """
    return _compute_entropy(build_distribution(counts).probabilities)


def conditional_entropy(counts: MatrixLike, *, given: AxisName = "rows") -> float:
    """Compute the conditional entropy H(Y|X) of a two-way table.

    Parameters
    ----------
    counts
        A dense or sparse contingency table.
    given
        The axis of the conditioning variable X.

    Returns
    -------
    float
        The conditional entropy in bits.

    Examples
    --------
    >>> conditional_entropy([[1, 1], [2, 0]])
    0.5
    """
    return entropy_split(counts, given=given).conditional


def information_contributions(counts: MatrixLike, *, of: AxisName = "columns") -> np.ndarray:
    """Compute the contribution of each column or row to the mutual information.

    Parameters
    ----------
    counts
        A dense or sparse contingency table.
    of
        The axis to decompose.

    Returns
    -------
    numpy.ndarray
        Non-negative contributions in bits, which sum to the mutual information.

    Examples
    --------
    >>> information_contributions([[1, 0, 1], [0, 1, 1]]).tolist()
    [0.25, 0.25, 0.0]
    """
    axis = _parse_axis("of", of)
    table, total = validate_counts(counts, ndim=2)
    row_count, column_count = table.shape
    # For a sparse table, `size` is the number of stored cells.
    block_size = max(1, row_count * max(_BLOCK_CELL_COUNT, column_count) // table.size)
    blocks = [slice(start, start + block_size) for start in range(0, row_count, block_size)]
    column_sums = sum(table[block].astype(np.float64).sum(axis=0) for block in blocks)
    column_marginal = np.ravel(np.asarray(column_sums)) / total
    contributions = np.zeros(table.shape[axis])
    for block in blocks:
        joint = Distribution.from_counts(table[block], total)
        rows, columns = joint.indices
        ratios = joint.probabilities / joint.compute_marginal(0)[rows] / column_marginal[columns]
        terms = joint.probabilities * np.log2(ratios)
        target = slice(None) if axis else block
        contributions[target] += np.bincount(joint.indices[axis], terms, joint.shape[axis])
    return np.maximum(contributions, 0.0)


def mutual_information(counts: MatrixLike) -> float:
    """Compute the mutual information between the rows and the columns of a two-way table.

    Parameters
    ----------
    counts
        A dense or sparse contingency table.

    Returns
    -------
    float
        The mutual information in bits.

    Examples
    --------
    >>> mutual_information([[3, 0], [0, 3]])
    1.0
    """
    return float(information_contributions(counts).sum())


def conditional_mutual_information(counts: MatrixLike) -> float:
    """Compute the conditional mutual information I(X;Y|Z) of a three-way table.

    Parameters
    ----------
    counts
        A dense or sparse contingency table whose axes are X, Y and Z.

    Returns
    -------
    float
        The conditional mutual information in bits.

    Examples
    --------
    Two independent bits determine each other, given their exclusive or.

    >>> conditional_mutual_information([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
    1.0
    """
    joint = build_distribution(counts, ndim=3)

    def compute_entropy_with_z(axis: int) -> float:
        pair_codes = joint.indices[axis].astype(np.int64) * joint.shape[2] + joint.indices[2]
        pair_indices = np.unique(pair_codes, return_inverse=True)[1]
        return _compute_entropy(np.bincount(pair_indices, joint.probabilities))

    entropy_xz, entropy_yz = compute_entropy_with_z(0), compute_entropy_with_z(1)
    entropy_xyz = _compute_entropy(joint.probabilities)
    entropy_z = _compute_entropy(joint.compute_marginal(2))
    return max(0.0, entropy_xz + entropy_yz - entropy_xyz - entropy_z)


def kl_divergence(p: MatrixLike, q: MatrixLike) -> float:
    """Compute the Kullback-Leibler divergence D(p || q).

    Parameters
    ----------
    p, q
        Counts or probabilities of the same shape, dense or sparse.

    Returns
    -------
    float
        The divergence in bits. It is infinite if `q` is zero in a cell where `p` is positive.

    Examples
    --------
    >>> kl_divergence([1, 0], [1, 3])
    2.0
    """
    _, p_values, q_values = align_distributions(*_build_distribution_pair(p, q))
    return _compute_kl_divergence(p_values, q_values)


def js_divergence(p: MatrixLike, q: MatrixLike, *, weight: float = 0.5) -> float:
    """Compute the weighted Jensen-Shannon divergence.

    Parameters
    ----------
    p, q
        Counts or probabilities of the same shape, dense or sparse.
    weight
        The weight of `p` in the mixture, from 0 to 1.

    Returns
    -------
    float
        The divergence in bits.

    Examples
    --------
    >>> js_divergence([1, 0], [0, 1])
    1.0
    """
    if not 0 <= weight <= 1:
        raise InputError(t"{Argument('weight')} must be between 0 and 1, got {weight!r}.")
    _, p_values, q_values = align_distributions(*_build_distribution_pair(p, q))
    mixture_entropy = _compute_entropy(weight * p_values + (1 - weight) * q_values)
    p_entropy, q_entropy = _compute_entropy(p_values), _compute_entropy(q_values)
    return max(0.0, mixture_entropy - weight * p_entropy - (1 - weight) * q_entropy)


def entropy_split(counts: MatrixLike, *, given: AxisName = "rows") -> ChainRuleSplit:
    """Decompose the joint entropy H(X,Y) into H(X) + H(Y|X).

    Parameters
    ----------
    counts
        A dense or sparse contingency table.
    given
        The axis of the conditioning variable X.

    Returns
    -------
    ChainRuleSplit
        The marginal and the conditional entropy in bits.

    Examples
    --------
    >>> entropy_split([[1, 1], [2, 0]])
    ChainRuleSplit(marginal=1.0, conditional=0.5)
    """
    joint = build_distribution(counts, ndim=2)
    marginal = _compute_entropy(joint.compute_marginal(_parse_axis("given", given)))
    return ChainRuleSplit(marginal, max(0.0, _compute_entropy(joint.probabilities) - marginal))


def kl_split(p: MatrixLike, q: MatrixLike, *, given: AxisName = "rows") -> ChainRuleSplit:
    """Decompose the Kullback-Leibler divergence of two-way tables by the chain rule.

    Parameters
    ----------
    p, q
        Contingency tables of the same shape, dense or sparse.
    given
        The axis of the conditioning variable.

    Returns
    -------
    ChainRuleSplit
        The divergence of the marginal distributions, and the expected divergence of the
        conditional distributions, in bits.

    Examples
    --------
    >>> kl_split([[1, 0], [0, 1]], [[1, 1], [1, 1]])
    ChainRuleSplit(marginal=0.0, conditional=1.0)
    """
    axis = _parse_axis("given", given)
    p_joint, q_joint = _build_distribution_pair(p, q, ndim=2)
    support, p_values, q_values = align_distributions(p_joint, q_joint)
    p_marginal, q_marginal = p_joint.compute_marginal(axis), q_joint.compute_marginal(axis)
    axis_indices = np.unravel_index(support, p_joint.shape)[axis]
    # Scaling q by p(x) / q(x) gives the reference distribution p(x) q(y|x).
    scale = np.divide(p_marginal, q_marginal, out=np.zeros_like(p_marginal), where=q_marginal > 0)
    return ChainRuleSplit(
        _compute_kl_divergence(p_marginal, q_marginal),
        _compute_kl_divergence(p_values, q_values * scale[axis_indices]),
    )


def _parse_axis(parameter: str, value: AxisName) -> int:
    check_choice(parameter, value, ("rows", "columns"))
    return int(value == "columns")


def _build_distribution_pair(
    p: MatrixLike, q: MatrixLike, ndim: int | None = None
) -> tuple[Distribution, Distribution]:
    return build_distribution(p, "p", ndim=ndim), build_distribution(q, "q", ndim=ndim)


def _compute_entropy(probabilities: np.ndarray) -> float:
    positive = probabilities[probabilities > 0]
    return max(0.0, float(-np.sum(positive * np.log2(positive))))


def _compute_kl_divergence(p: np.ndarray, q: np.ndarray) -> float:
    support = p > 0
    with np.errstate(divide="ignore"):
        return max(0.0, float(np.sum(p[support] * np.log2(p[support] / q[support]))))
