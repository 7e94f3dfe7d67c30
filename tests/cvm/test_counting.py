"""Pattern counts of chains, compared with reference implementations."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import measure_patterns
from bitsift.cvm import counting
from tests.cvm.oracles import SENTENCE, count_patterns, simulate_symmetric_chain

DEGENERACY = np.array([1, 2, 1, 1, 2, 1])


@pytest.mark.kernel
@pytest.mark.parametrize("max_interpreted_units", [-1, 400])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u8"])
@given(st.integers(0, 400), st.sampled_from([2, 3]), st.booleans(), st.integers(0, 999))
def test_span_counts_match_reference(max_interpreted_units, dtype, n, n_states, ring, seed):
    rng = np.random.default_rng(seed)
    states = rng.choice(3, n, p=[0.4, 0.6, 0] if n_states == 2 else [0.4, 0.55, 0.05]).astype("u1")
    starts, ends = np.sort(np.c_[rng.integers(n + 1, size=(2, 8)), [0, n], [n, n]], axis=0)
    # Every value other than 0 and 1 is a gap, whichever bit is set.
    gaps = np.array(1, dtype) << rng.integers(1, 8 * np.dtype(dtype).itemsize, n).astype(dtype)
    typed_states = np.where(states == 2, gaps, states)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_BYTES_PER_TASK", 256)
        patch.setattr(counting, "_MAX_INTERPRETED_UNITS", max_interpreted_units)
        counts = counting.count_spans(typed_states, starts, ends, ring=ring)
    expected = [
        count_patterns(states[start:end], ring) for start, end in zip(starts, ends, strict=True)
    ]
    assert counts.T.tolist() == expected


@pytest.mark.parametrize("n", [2**21 - 1, 2**21, 2**21 + 1, 2**22 + 2])
def test_long_chain_counts_match_bincount(n):
    states = simulate_symmetric_chain(np.random.default_rng(n), n, 0.8)
    histogram = np.bincount(4 * states[:-2] + 2 * states[1:-1] + states[2:])
    expected = histogram[[7, 6, 5, 2, 4, 0]] + histogram[[0, 3, 0, 0, 1, 0]] * (DEGENERACY - 1)
    assert measure_patterns(states, ring=False).triplets["observed"].to_list() == list(expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("state", [0, 1])
def test_constant_chain_does_not_overflow_lane_sums(state, dtype):
    states = np.full(2**19, state, dtype)
    counts = counting.count_spans(states, np.array([0]), np.array([len(states)]))
    assert counts[counting.TRIPLETS, 0].tolist() == (np.eye(8)[7 * state] * (2**19 - 2)).tolist()


def test_short_input_does_not_import_numba():
    script = f"import sys, bitsift; bitsift.measure_patterns({SENTENCE!r}); print(*sys.modules)"
    assert b"numba" not in subprocess.check_output([sys.executable, "-c", script])
