import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse, stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import mutual_info_score

from bitsift import InputError, information


def build_table_strategy(ndim):
    shapes = array_shapes(min_dims=ndim, max_dims=ndim, max_side=5)
    return arrays(np.int64, shapes, elements=st.integers(0, 9)).filter(np.any)


def test_measures_match_cover_and_thomas_example():
    # Cover and Thomas, example 2.2.1: rows are Y, columns X.
    table = [[4, 2, 1, 1], [2, 4, 1, 1], [2, 2, 2, 2], [8, 0, 0, 0]]
    assert information.entropy(table) == pytest.approx(27 / 8)
    assert information.conditional_entropy(table, given="rows") == pytest.approx(11 / 8)
    assert information.conditional_entropy(table, given="columns") == pytest.approx(13 / 8)
    assert information.mutual_information(table) == pytest.approx(3 / 8)


@pytest.mark.parametrize(
    "convert", [np.asarray, sparse.csr_array, sparse.csc_matrix, sparse.lil_array]
)
@given(table=build_table_strategy(2))
def test_dense_and_sparse_tables_match_scipy_and_scikit_learn(convert, table):
    other = table[::-1] + 1
    p, q = table.ravel(), other.ravel()
    actual = [
        information.entropy(convert(table)),
        information.mutual_information(convert(table)),
        information.kl_divergence(convert(table), convert(other)),
    ]
    expected = [
        stats.entropy(p),
        mutual_info_score(None, None, contingency=table),
        stats.entropy(p, q),
    ]
    assert actual == pytest.approx(np.divide(expected, math.log(2)), abs=1e-9)


def test_js_divergence_matches_scipy():
    p, q = np.random.default_rng(0).random((2, 7))
    assert information.js_divergence(p, q) == pytest.approx(jensenshannon(p, q, base=2) ** 2)


def test_weighted_js_divergence_equals_mutual_information():
    table = np.array([[3, 0, 1], [2, 5, 5]])
    assert information.js_divergence(*table, weight=0.25) == pytest.approx(
        information.mutual_information(table)
    )


@given(build_table_strategy(3))
def test_conditional_mutual_information_is_weighted_mean_over_slices(table):
    slices = [layer for layer in np.moveaxis(table, 2, 0) if layer.any()]
    expected = sum(layer.sum() * information.mutual_information(layer) for layer in slices)
    for counts in (table, sparse.coo_array(table)):
        actual = information.conditional_mutual_information(counts)
        assert actual == pytest.approx(expected / table.sum(), abs=1e-9)


@pytest.mark.parametrize(("axis_name", "axis"), [("rows", 1), ("columns", 0)])
@given(table=build_table_strategy(2))
def test_chain_rule_terms_sum_to_joint_value(axis_name, axis, table):
    other = table[::-1] + 1
    split = information.kl_split(table, other, given=axis_name)
    assert split.total == pytest.approx(information.kl_divergence(table, other), abs=1e-9)
    marginals = table.sum(axis), other.sum(axis)
    assert split.marginal == pytest.approx(information.kl_divergence(*marginals), abs=1e-9)
    split = information.entropy_split(table, given=axis_name)
    assert split.total == pytest.approx(information.entropy(table))
    assert split.marginal == pytest.approx(information.entropy(marginals[0]))


def test_duplicate_sparse_entries_are_summed():
    table = sparse.coo_array(([1, 1, 2], ([0, 0, 1], [0, 0, 1])))
    assert information.entropy(table) == 1.0


def test_kl_divergence_is_infinite_outside_reference_support():
    assert information.kl_divergence([1, 1], [1, 0]) == math.inf


@pytest.mark.parametrize("counts", [[0, 0], [1, -1], [1, math.nan], []])
def test_invalid_counts_raise_input_error(counts):
    with pytest.raises(InputError):
        information.entropy(counts)
