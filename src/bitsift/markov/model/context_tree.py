"""One variable's context tree, whose leaves are its super-states.

A node splits on the state of one (variable, lag). The gain of a split is the node's row count
times the Kullback-Leibler divergence of its children's next-state distributions from its own. A
split is made if its gain exceeds its description length (Ron, Singer and Tishby 1996).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bitsift.information.kernels import kernel, xlogx

#: The kinds of context: a level, a first difference, a category, or a channel's baseline.
LEVEL, DIFFERENCE, CATEGORY, BASELINE = range(4)

_MIN_LEAF_ROWS = 8
_MAX_LEAVES = 96
_CONCENTRATIONS = 2.0 ** np.arange(-1, 14)


class Context(NamedTuple):
    """A feature that a node may split on. For `BASELINE`, `variable` is a channel index."""

    kind: int
    variable: int
    lag: int


@dataclass
class Node:
    """A node of a growing tree. Rows in which its context is missing go to neither child.

    Attributes
    ----------
    rows, parent
        The indices of its training rows, and of its parent node.
    context, cut, children
        Its split, if it has one.
    split_scores, split_cuts
        For each context, the gain minus the description length of the best cut, and that cut.
    """

    rows: np.ndarray
    parent: int = -1
    context: int = -1
    cut: int = 0
    children: tuple[int, ...] = ()
    split_scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    split_cuts: np.ndarray = field(default_factory=lambda: np.empty(0, int))


@kernel
def find_best_cuts(
    codes: np.ndarray,
    state_counts: np.ndarray,
    is_ordered: np.ndarray,
    outcomes: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each context's highest gain on `rows` in nats, or -1 if none is valid, and its cut.

    The left child takes the ordered states up to the cut, or all categories except the cut.
    """
    outcome_count = 1
    for row in rows:
        outcome_count = max(outcome_count, outcomes[row] + 1)
    gains, cuts = np.zeros(len(codes)), np.zeros(len(codes), np.int64)
    for context in range(len(codes)):
        gains[context] = -1.0
        counts = np.zeros((state_counts[context] + 2, outcome_count))
        parent, child = counts[-1], counts[-2]
        for row in rows:
            if codes[context, row] >= 0:
                counts[codes[context, row], outcomes[row]] += 1
                parent[outcomes[row]] += 1
        for cut in range(state_counts[context]):
            gain = child_total = parent_total = 0.0
            for k in range(outcome_count):
                child[k] = counts[cut, k] + (child[k] if is_ordered[context] else 0.0)
                gain += xlogx(child[k]) + xlogx(parent[k] - child[k]) - xlogx(parent[k])
                child_total += child[k]
                parent_total += parent[k]
            gain -= xlogx(child_total) + xlogx(parent_total - child_total) - xlogx(parent_total)
            smaller_total = min(child_total, parent_total - child_total)
            if smaller_total >= _MIN_LEAF_ROWS and gain > gains[context] + 1e-9:
                gains[context], cuts[context] = gain, cut
    return gains, cuts


class TreeBuilder:
    """Grows a context tree in best-first order.

    Parameters
    ----------
    codes
        The state of each context in each row, or -1 where it is missing.
    is_ordered
        Whether each context's states are ordinal.
    outcomes
        The next state in each row.
    interactions
        Pairs of contexts that interact. A split on the first is scored with one-step lookahead
        to the second.
    """

    def __init__(
        self,
        codes: np.ndarray,
        is_ordered: np.ndarray,
        outcomes: np.ndarray,
        interactions: Sequence[tuple[int, int]],
    ) -> None:
        self.codes, self.is_ordered = codes, is_ordered
        self.outcomes, self.interactions = outcomes, interactions
        self.state_counts = codes.max(axis=1, initial=0).astype(np.int64) + 1
        self.nodes: list[Node] = []
        self._add_node(np.arange(len(outcomes)), -1)

    def grow_tree(self, required_contexts: Sequence[int]) -> list[Node]:
        """Split while a score is positive, then force one split on each unused required context."""
        leaf_scores = {0: self.nodes[0].split_scores.max()}
        while len(leaf_scores) < _MAX_LEAVES and max(leaf_scores.values()) > 0:
            best = max(leaf_scores, key=leaf_scores.__getitem__)
            self._split_node(best, int(self.nodes[best].split_scores.argmax()), leaf_scores)
        for context in required_contexts:
            if all(node.context != context for node in self.nodes):
                best = max(leaf_scores, key=lambda leaf: self.nodes[leaf].split_scores[context])
                if np.isfinite(self.nodes[best].split_scores[context]):
                    self._split_node(best, context, leaf_scores)
        return self.nodes

    def _partition_rows(
        self, rows: np.ndarray, context: int, cut: int
    ) -> tuple[np.ndarray, np.ndarray]:
        codes = self.codes[context, rows]
        is_right = codes > cut if self.is_ordered[context] else codes == cut
        return rows[~is_right & (codes >= 0)], rows[is_right]

    def _split_node(self, index: int, context: int, leaf_scores: dict[int, float]) -> None:
        node = self.nodes[index]
        node.context, node.cut = context, int(node.split_cuts[context])
        partition = self._partition_rows(node.rows, context, node.cut)
        node.children = tuple(self._add_node(rows, index) for rows in partition)
        del leaf_scores[index]
        leaf_scores.update({child: self.nodes[child].split_scores.max() for child in node.children})

    def _find_cuts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return find_best_cuts(self.codes, self.state_counts, self.is_ordered, self.outcomes, rows)

    def _add_node(self, rows: np.ndarray, parent: int) -> int:
        gains, cuts = self._find_cuts(rows)
        parameter_count = max(int(np.sum(np.bincount(self.outcomes[rows]) > 2)) - 1, 1)
        cost = parameter_count / 2 * math.log(len(rows) / 4 + 1) + math.log(self.state_counts.sum())
        scores = np.where(gains >= 0, gains - cost, -np.inf)
        for first, second in self.interactions if len(rows) > 8 * _MIN_LEAF_ROWS else ():
            cdf = np.bincount(self.codes[first, rows] + 1, minlength=2)[1:].cumsum() / len(rows)
            median_cut = int(np.abs(cdf - 0.5).argmin())
            partition = self._partition_rows(rows, first, median_cut)
            score = (sum(self._find_cuts(side)[0][second] for side in partition) - 3 * cost) / 2
            if score > max(scores[first], 0) and min(map(len, partition)) >= _MIN_LEAF_ROWS:
                scores[first], cuts[first] = score, median_cut
        self.nodes.append(Node(rows, parent, split_scores=scores, split_cuts=cuts))
        return len(self.nodes) - 1


def estimate_node_distributions(
    nodes: Sequence[Node], outcomes: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Return each node's distribution of `outcomes`, shrunk toward its parent's.

    The shrinkage is a Dirichlet prior whose concentration maximizes the marginal likelihood of the
    children's counts.
    """
    counts = np.array([np.bincount(outcomes[node.rows], minlength=len(prior)) for node in nodes])
    probabilities = np.empty(counts.shape)
    probabilities[0] = (counts[0] + prior) / (counts[0].sum() + 1)
    for index, node in enumerate(nodes):
        if children := list(node.children):
            child_counts = counts[children]
            totals = child_counts.sum(axis=1)
            alphas = _CONCENTRATIONS[:, None, None] * np.maximum(probabilities[index], 1e-200)
            log_likelihoods = np.sum(gammaln(alphas + child_counts) - gammaln(alphas), axis=(1, 2))
            log_likelihoods -= np.sum(
                gammaln(_CONCENTRATIONS[:, None] + totals) - gammaln(_CONCENTRATIONS[:, None]),
                axis=1,
            )
            concentration = _CONCENTRATIONS[log_likelihoods.argmax()]
            posterior = child_counts + concentration * probabilities[index]
            probabilities[children] = posterior / (totals[:, None] + concentration)
    return probabilities
