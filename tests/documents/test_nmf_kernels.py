import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

from bitsift.documents.topics import nmf
from bitsift.documents.topics.nmf_kernels import update_factor

pytestmark = pytest.mark.kernel


def generate_sparse_matrix(row_count, column_count):
    shape = row_count, column_count
    return sparse.random_array(shape, density=0.5, rng=0, format="csr", dtype=np.float32)


def test_factor_update_matches_coordinate_descent():
    matrix, rng = generate_sparse_matrix(70, 11), np.random.default_rng(0)
    factor, fixed = rng.random((70, 5), np.float32), rng.random((11, 5), np.float32)
    target, expected = matrix @ fixed, factor.copy()
    for block in (range(2), range(2, 5)):
        for c in block:
            other_terms = sum(np.outer(expected[:, b], fixed[:, b]) for b in block if b != c)
            optimum = (matrix.toarray() - other_terms) @ fixed[:, c] / (fixed[:, c] @ fixed[:, c])
            expected[:, c] = np.maximum(optimum, 0)
    expected = np.maximum(expected + 0.5 * (expected - factor), 0)

    fixed_gram = (fixed.T @ fixed).astype(np.float64)
    stacked, spans = nmf._concatenate_factors([factor]), np.array([[0, 2], [2, 5]])
    gram, inner_products = update_factor(
        nmf._to_kernel_arrays(matrix),
        nmf._concatenate_factors([fixed]),
        fixed_gram,
        stacked,
        spans,
        1,
        0.5,
    )
    assert stacked[:, :5] == pytest.approx(expected, abs=1e-5)
    assert gram[2:5, 2:5] == pytest.approx(expected[:, 2:].T @ expected[:, 2:], abs=1e-4)
    assert not gram[:2, 2:].any()
    assert inner_products[:5] == pytest.approx((expected * target).sum(axis=0), abs=1e-4)


def test_document_weights_match_non_negative_least_squares():
    matrix = generate_sparse_matrix(9, 12)
    topics = nmf.scale_to_unit_norm(np.random.default_rng(0).random((3, 12)) ** 4)
    expected = [nnls(topics.T, row)[0] for row in matrix.toarray()]
    assert nmf.fit_weights(matrix, topics) == pytest.approx(np.array(expected), abs=1e-4)
