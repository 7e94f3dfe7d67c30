"""Kernels that select the key words and the nearest neighbours of each document."""

import numpy as np

from bitsift.documents.core.count_matrix import CsrArrays
from bitsift.information.kernels import kernel


@kernel
def _insert_sorted(
    top_scores: np.ndarray, top_items: np.ndarray, row: int, score: float, item: int
) -> None:
    """Insert `item` into a top-k list in descending order. `score` must exceed the last score."""
    rank = len(top_scores) - 1
    while rank > 0 and top_scores[rank - 1] < score:
        top_scores[rank], top_items[row, rank] = top_scores[rank - 1], top_items[row, rank - 1]
        rank -= 1
    top_scores[rank], top_items[row, rank] = score, item


@kernel
def score_rows(
    rows: CsrArrays, labels: np.ndarray, word_scores: np.ndarray, n_top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Average the word scores of each row's cluster, weighted by the row's values.

    Parameters
    ----------
    rows
        The documents-by-words masses.
    labels
        The cluster of each row. Rows labelled -1 are skipped.
    word_scores
        A clusters-by-words matrix.
    n_top
        The number of columns to select per row.

    Returns
    -------
    means : ndarray
        The weighted mean of each row.
    top_columns : ndarray
        The columns with the largest positive contributions to it, padded with -1.
    """
    indptr, indices, values = rows
    means, top_columns = np.zeros(len(labels)), np.full((len(labels), n_top), -1, np.int32)
    top_scores = np.zeros(n_top, np.float32)
    for row, label in enumerate(labels):
        if label < 0:
            continue
        for rank in range(n_top):
            top_scores[rank] = 0
        total, mass = 0.0, 1e-30
        for entry in range(indptr[row], indptr[row + 1]):
            score = values[entry] * word_scores[label, indices[entry]]
            total, mass = total + score, mass + values[entry]
            if score > top_scores[n_top - 1]:
                _insert_sorted(top_scores, top_columns, row, score, indices[entry])
        means[row] = total / mass
    return means, top_columns


@kernel
def find_nearest_rows(
    rows: CsrArrays, columns: CsrArrays, start: int, stop: int, n_neighbours: int
) -> np.ndarray:
    """Find the other rows with the largest positive dot products.

    Parameters
    ----------
    rows, columns
        One matrix, in CSR and in CSC format.
    start, stop
        The range of query rows.
    n_neighbours
        The number of rows to select per query.

    Returns
    -------
    ndarray
        The row indices for each query, nearest first and padded with -1.
    """
    (indptr, indices, values), (csc_indptr, csc_rows, csc_values) = rows, columns
    neighbours = np.full((stop - start, n_neighbours), -1, np.int32)
    products, top_scores = np.zeros(len(indptr) - 1, np.float32), np.zeros(n_neighbours, np.float32)
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            for csc_entry in range(
                np.uint32(csc_indptr[column]), np.uint32(csc_indptr[column + 1])
            ):
                products[np.uint32(csc_rows[np.uint32(csc_entry)])] += (
                    values[entry] * csc_values[np.uint32(csc_entry)]
                )
        products[row] = 0
        for rank in range(n_neighbours):
            top_scores[rank] = 0
        for other in range(len(products)):
            if products[other] > top_scores[n_neighbours - 1]:
                _insert_sorted(
                    top_scores, neighbours, row - start, products[other], np.int32(other)
                )
            products[other] = 0
    return neighbours


@kernel
def select_top_scores(scores: np.ndarray, n_top: int) -> tuple[np.ndarray, np.ndarray]:
    """Select the largest entries of each row of a dense matrix.

    Parameters
    ----------
    scores
        A float32 matrix of cosine similarities with at least `n_top` columns.
    n_top
        The number of columns to select per row.

    Returns
    -------
    top_columns, top_scores : ndarray of shape (n_rows, n_top)
        The columns and their scores, in descending order of score.
    """
    top_columns = np.zeros((len(scores), n_top), np.int32)
    top_scores = np.full((len(scores), n_top), -2, np.float32)
    for row in range(len(scores)):
        row_scores, row_top_scores = scores[row], top_scores[row]
        for column in range(len(row_scores)):
            if row_scores[column] > row_top_scores[n_top - 1]:
                _insert_sorted(
                    row_top_scores, top_columns, row, row_scores[column], np.int32(column)
                )
    return top_columns, top_scores
