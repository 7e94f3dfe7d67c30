import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsift import Discretizer, InputError, MarkovModel, SequenceModel
from tests.markov.series import make_driven_pair

ACCEPTS_1D = "A 1-D array is valid input: it is one series or sequence."
EMPTY_MESSAGE = "Empty input raises InputError, but not with scikit-learn's wording."
TOO_FEW_ROWS = "The check fits fewer than the 20 rows that the significance tests need."
PROBABILITY_DICT = "predict_proba returns a dict of arrays by variable, which it cannot compare."
ROW_DEPENDENCE = "Each row is predicted from the previous rows."
ONE_SEQUENCE = "predict takes one sequence and returns one symbol; the check passes a matrix."
NO_FEATURES = "Sequences have any length, so there is no number of features."

EXPECTED_FAILURES = {
    Discretizer: {
        "check_dtype_object": "A column with a dict raises InputError rather than TypeError.",
        "check_estimators_empty_data_messages": EMPTY_MESSAGE,
        "check_fit1d": ACCEPTS_1D,
    },
    MarkovModel: {
        "check_complex_data": TOO_FEW_ROWS,
        "check_dtype_object": "A column that is not numeric or text is excluded with a note.",
        "check_estimator_sparse_array": "predict returns a frame; the check expects a 1-D array.",
        "check_estimator_sparse_matrix": "predict returns a frame; the check expects a 1-D array.",
        "check_estimators_empty_data_messages": EMPTY_MESSAGE,
        "check_estimators_pickle": PROBABILITY_DICT,
        "check_fit1d": ACCEPTS_1D,
        "check_fit2d_1feature": TOO_FEW_ROWS,
        "check_fit2d_1sample": "One row raises InputError, but not with scikit-learn's wording.",
        "check_fit2d_predict1d": "A 1-D array is one series, so the error names a missing column.",
        "check_fit_idempotent": PROBABILITY_DICT,
        "check_methods_sample_order_invariance": ROW_DEPENDENCE,
        "check_methods_subset_invariance": ROW_DEPENDENCE,
        "check_n_features_in": "Columns are selected and matched by name; see variables_.",
        "check_n_features_in_after_fitting": TOO_FEW_ROWS,
    },
    SequenceModel: {
        "check_dict_unchanged": ONE_SEQUENCE,
        "check_dtype_object": ONE_SEQUENCE,
        "check_estimators_dtypes": ONE_SEQUENCE,
        "check_estimators_empty_data_messages": EMPTY_MESSAGE,
        "check_estimators_nan_inf": "NaN is rejected as a missing value, and inf is a symbol.",
        "check_estimators_pickle": ONE_SEQUENCE,
        "check_f_contiguous_array_estimator": ONE_SEQUENCE,
        "check_fit1d": ACCEPTS_1D,
        "check_fit2d_predict1d": ACCEPTS_1D,
        "check_fit_idempotent": ONE_SEQUENCE,
        "check_methods_sample_order_invariance": ONE_SEQUENCE,
        "check_methods_subset_invariance": ONE_SEQUENCE,
        "check_n_features_in": NO_FEATURES,
        "check_n_features_in_after_fitting": NO_FEATURES,
    },
}


@parametrize_with_checks(
    [Discretizer(), MarkovModel(n_jobs=1), SequenceModel()],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES[type(estimator)],
    xfail_strict=True,
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_markov_model_is_picklable_and_refits_identically():
    data = make_driven_pair()
    model = MarkovModel(3).fit(data)
    expected = model.predict_proba(data)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).predict_proba(data), expected)
    np.testing.assert_equal(model.fit(data).predict_proba(data), expected)


def test_sequence_model_is_picklable_and_refits_identically():
    text = "abracadabra " * 20
    model = SequenceModel().fit(text)
    expected = model.surprises(text)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).surprises(text), expected)
    np.testing.assert_equal(model.fit(text).surprises(text), expected)


def test_discretizer_rejects_array_with_extra_columns():
    values = np.random.default_rng(0).normal(size=(30, 3))
    with pytest.raises(InputError, match="X has 3 features"):
        Discretizer().fit(values[:, :2]).transform(values)


def test_sequence_model_rejects_sparse_matrix():
    with pytest.raises(InputError, match="sparse"):
        SequenceModel().fit(sparse.csr_array(np.eye(3)))
