"""The k-nearest-neighbour graph of documents by their words."""

import numpy as np
from scipy import sparse

from bitsift.documents.core.count_matrix import (
    CsrArrays,
    get_csr_arrays,
    normalize_rows,
    to_count_matrix,
)
from bitsift.documents.core.top_k_kernels import find_nearest_rows
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.resampling import parallel_map

#: The graph is built on at most this many documents.
MAX_GRAPH_DOCUMENTS = 4000
_N_NEIGHBOURS, _BLOCK_ROWS = 20, 500


def find_neighbours(counts: sparse.csr_array, n_jobs: int | None) -> np.ndarray:
    """Find the 20 nearest neighbours of each document by TF-IDF cosine similarity.

    Parameters
    ----------
    counts
        Documents-by-words counts.
    n_jobs
        The number of threads.

    Returns
    -------
    ndarray
        The row indices of each document's neighbours, nearest first and padded with -1.
    """
    n_rows, rows = counts.shape[0], compute_tfidf(counts)
    shared = get_csr_arrays(rows), get_csr_arrays(to_count_matrix(rows.T))
    blocks = [(start, min(n_rows, start + _BLOCK_ROWS)) for start in range(0, n_rows, _BLOCK_ROWS)]
    return np.vstack(parallel_map(_query_block, blocks, shared=shared, n_jobs=n_jobs, local=True))


def _query_block(rows: CsrArrays, columns: CsrArrays, block: tuple[int, int]) -> np.ndarray:
    return find_nearest_rows(rows, columns, *block, _N_NEIGHBOURS)


def build_neighbour_graph(neighbours: np.ndarray) -> sparse.csr_array:
    """Return the symmetrized adjacency matrix with self-loops, with each row scaled to sum 1."""
    n_rows = len(neighbours)
    rows, ranks = np.nonzero(neighbours >= 0)
    edges = sparse.csr_array(
        (np.ones(len(rows)), (rows, neighbours[rows, ranks])), (n_rows, n_rows)
    )
    return normalize_rows(to_count_matrix(edges + edges.T + sparse.eye_array(n_rows)))
