"""Brute-force reference implementations of the information-bottleneck computations."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy


def compute_information(table):
    """Return the mutual information between rows and columns, in bits."""
    joint = table / table.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return float(np.sum(xlogy(joint, joint) - xlogy(joint, independent)) / np.log(2))


def normalize_rows(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def compute_objective(table, entropy_weight):
    """Return I(row; column) - `entropy_weight` * H(row), in bits."""
    shares = table.sum(axis=1) / table.sum()
    entropy_bits = -xlogy(shares, shares).sum() / np.log(2)
    return compute_information(table) - entropy_weight * entropy_bits


def compute_cluster_information(rows, labels, entropy_weight=0.0):
    """Return I(cluster; column) - `entropy_weight` * H(cluster), in bits."""
    sums = [rows[labels == cluster].sum(axis=0) for cluster in np.unique(labels)]
    return compute_objective(np.array(sums), entropy_weight)


def merge_exhaustively(rows, entropy_weight=0.0):
    """Evaluate every pair at every step. Return each merged set and the information after it."""
    labels, steps = np.arange(len(rows)), []
    while len(np.unique(labels)) > 1:
        pairs = combinations(np.unique(labels), 2)
        candidates = [np.where(labels == source, target, labels) for target, source in pairs]
        best = max(
            candidates,
            key=lambda candidate: compute_cluster_information(rows, candidate, entropy_weight),
        )
        members = set(np.flatnonzero(best == best[best != labels][0]))
        steps.append((members, compute_cluster_information(rows, best)))
        labels = best
    return steps


def compute_information_by_cluster(masses, row):
    """Return I(cluster; column) after adding `row` to each cluster in turn."""
    return [compute_information(masses + np.outer(one_hot, row)) for one_hot in np.eye(len(masses))]


def find_nearest_cluster(masses, row):
    return int(np.argmax(compute_information_by_cluster(masses, row)))
