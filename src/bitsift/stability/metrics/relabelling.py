"""Canonical numbering of cluster labels."""

import numpy as np


def relabel_by_size(
    labels: np.ndarray, weights: np.ndarray | None = None, *, max_clusters: int | None = None
) -> np.ndarray:
    """Renumber clusters from 0 in descending order of size. Ties keep their order.

    Parameters
    ----------
    labels
        Integer labels, with -1 for an unassigned row. Memory is linear in the maximum label.
    weights
        The weight of each row in its cluster's size. The default is 1.
    max_clusters
        If given, only this many of the largest clusters are kept, and the other rows get -1.

    Returns
    -------
    numpy.ndarray
        The new labels, in int32. The label -1 is preserved.

    Examples
    --------
    >>> relabel_by_size(np.array([0, 1, -1, 1])).tolist()
    [1, 0, -1, 0]
    >>> relabel_by_size(np.array([0, 1, -1, 1]), max_clusters=1).tolist()
    [-1, 0, -1, 0]
    """
    sizes = np.bincount(labels + 1, weights)[1:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    if max_clusters is not None:
        ranks[ranks >= max_clusters] = -1
    # The appended entry maps the label -1 to itself.
    return np.append(ranks, -1).astype(np.int32).take(labels)
