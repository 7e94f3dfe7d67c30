"""A fitted suffix tree of contexts, with interpolated Kneser-Ney probabilities."""

import numpy as np

from bitsift.markov.symbols.suffix_tree import (
    CONCENTRATION,
    DISCOUNT,
    draw_symbols,
    grow_contexts,
    predict_symbols,
)


class SmoothedTree:
    """The contexts of a sequence model, and the smoothed distribution after each.

    Parameters
    ----------
    nodes
        Each context's parent and oldest symbol, sorted by depth, parent and symbol.
    keys
        The ascending values of ``node * alphabet_size + symbol`` that occur in the training data,
        where the node is the longest context before the symbol.
    counts
        The number of occurrences of each key.
    alphabet_size
        The number of distinct symbols.

    Attributes
    ----------
    depth
        The length of the longest context.
    """

    def __init__(
        self, nodes: np.ndarray, keys: np.ndarray, counts: np.ndarray, alphabet_size: int
    ) -> None:
        self.nodes, self.keys, self.counts, self.alphabet_size = nodes, keys, counts, alphabet_size
        parents = nodes[:, 0]
        depth_starts = _find_depth_starts(parents)
        self.depth = len(depth_starts) - 2
        key_starts = np.searchsorted(keys, np.array(depth_starts) * alphabet_size)
        key_blocks, count_blocks, inherited = list[np.ndarray](), list[np.ndarray](), keys[:0]
        for depth in reversed(range(self.depth + 1)):
            # Continuation counts: a child adds 1 to its parent for each distinct next symbol.
            block = slice(key_starts[depth], key_starts[depth + 1])
            merged, inverse = np.unique(np.append(keys[block], inherited), return_inverse=True)
            increments = np.append(counts[block], np.ones(len(inherited)))
            key_blocks.insert(0, merged)
            count_blocks.insert(0, np.bincount(inverse, increments))
            inherited = parents[merged // alphabet_size] * alphabet_size + merged % alphabet_size
        entry_nodes, entry_symbols = np.divmod(np.concatenate(key_blocks), alphabet_size)
        entry_counts = np.concatenate(count_blocks)
        totals = np.bincount(entry_nodes, entry_counts) + CONCENTRATION
        self._discounted = (entry_counts - DISCOUNT) / totals[entry_nodes]
        self._backoff_weights = 1 - np.bincount(entry_nodes, self._discounted, len(nodes))
        node_indices = np.arange(len(nodes) + 1)
        self._children = np.searchsorted(parents[1:], node_indices), nodes[1:, 1].copy()
        self._entries = np.searchsorted(entry_nodes, node_indices), entry_symbols

    def compute_probabilities(
        self, stream: np.ndarray, positions: np.ndarray, symbols: np.ndarray
    ) -> np.ndarray:
        """Return the probability of each of `symbols` at the matching position of `stream`."""
        arrays = self._children, self._entries, self._discounted, self._backoff_weights
        return predict_symbols(*arrays, stream, positions, symbols, 1 / self.alphabet_size)

    def sample_codes(self, prefix: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return one symbol code per uniform draw, continuing the stream `prefix`."""
        stream = np.append(prefix, np.zeros(len(draws), np.int32))
        arrays = self._children, self._entries, self._discounted, self.nodes[:, 0].copy()
        draw_symbols(*arrays, stream, draws, self.alphabet_size)
        return stream[len(prefix) :]


def fit_tree(
    stream: np.ndarray, positions: np.ndarray, alphabet_size: int, max_depth: int, penalty: float
) -> SmoothedTree:
    """Select the contexts that gain more than `penalty` nats. `positions` is reordered in place."""
    nodes, leaves = grow_contexts(stream, positions, alphabet_size, max_depth, penalty)
    nodes, new_indices = _sort_breadth_first(nodes.astype(np.int64))
    keys = new_indices[leaves] * alphabet_size + stream[positions]
    return SmoothedTree(nodes, *np.unique(keys, return_counts=True), alphabet_size)


def check_tree_integrity(
    nodes: np.ndarray, keys: np.ndarray, counts: np.ndarray, alphabet_size: int
) -> None:
    """Raise `ValueError` for arguments of `SmoothedTree` that the kernels cannot use safely."""
    parents, symbols = nodes[1:].T
    if not (
        nodes[0, 0] == -1
        and np.all((parents >= 0) & (parents <= np.arange(len(parents))))
        and np.all((symbols >= 0) & (symbols < alphabet_size))
        and np.all(np.diff(parents * alphabet_size + symbols) > 0)
        and np.all(np.diff(keys, prepend=-1, append=len(nodes) * alphabet_size) > 0)
        and counts.shape == keys.shape
        and counts.min() > 0
    ):
        raise ValueError(
            "Invalid context tree: expected sorted nodes and keys in range for "
            f"{alphabet_size=}, and positive counts"
        )


def _sort_breadth_first(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the nodes by depth, parent and symbol. Return them, and each old node's new index."""
    new_indices, assigned_count = np.full(len(nodes) + 1, -1), 1
    new_indices[0], pending = 0, np.arange(1, len(nodes))
    while len(pending):
        is_ready = new_indices[nodes[pending, 0]] >= 0
        layer, pending = pending[is_ready], pending[~is_ready]
        layer = layer[np.lexsort((nodes[layer, 1], new_indices[nodes[layer, 0]]))]
        new_indices[layer] = assigned_count + np.arange(len(layer))
        assigned_count += len(layer)
    ordered = nodes[np.argsort(new_indices[:-1])]
    return np.column_stack([new_indices[ordered[:, 0]], ordered[:, 1]]), new_indices


def _find_depth_starts(parents: np.ndarray) -> list[int]:
    """Return the index of the first node of each depth, and lastly the number of nodes."""
    starts = [0, 1]
    while starts[-1] < len(parents):
        starts.append(int(np.searchsorted(parents, starts[-1])))
    return starts
