"""TF-IDF weighting, for the nearest-neighbour graph and for topic models."""

import numpy as np
from scipy import sparse

from bitsift.documents.core.count_matrix import compute_document_frequencies, replace_values


def compute_tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    """Compute TF-IDF rows of unit L2 norm.

    The formula is that of scikit-learn's ``TfidfTransformer(sublinear_tf=True)``, which the
    commands do not import because of its start-up time.

    Parameters
    ----------
    counts
        Documents-by-words integer counts, without stored zeros.

    Returns
    -------
    csr_array
        The float32 weights. Empty rows stay empty.
    """
    frequencies = compute_document_frequencies(counts)
    idf = (1 + np.log((1 + counts.shape[0]) / (1 + frequencies))).astype(np.float32)
    values = (1 + np.log(counts.data, dtype=np.float32)) * idf[counts.indices]
    norms = np.sqrt(replace_values(counts, values**2).sum(axis=1))
    return replace_values(counts, values / np.repeat(norms, np.diff(counts.indptr)))
