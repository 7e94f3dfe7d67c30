from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bitsift.stability.metrics.relabelling import relabel_by_size

weighted_labels = st.lists(st.tuples(st.integers(-1, 6), st.integers(1, 4)), min_size=1)


@given(weighted_labels, st.booleans(), st.none() | st.integers(1, 5))
def test_relabel_by_size_matches_sorted_counter(rows, is_weighted, max_clusters):
    sizes = Counter()
    for label, weight in rows:
        sizes[label] += weight if is_weighted else 1
    ranked = sorted(sizes.keys() - {-1}, key=lambda label: (-sizes[label], label))[:max_clusters]
    expected = [ranked.index(label) if label in ranked else -1 for label, _ in rows]
    labels, weights = np.array(rows).T
    actual = relabel_by_size(labels, weights if is_weighted else None, max_clusters=max_clusters)
    assert actual.tolist() == expected
