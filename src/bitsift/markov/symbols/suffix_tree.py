"""Kernels for a suffix tree of contexts over one stream of symbols.

A stream is an array of codes from 0 to ``alphabet_size - 1``. Each sequence in it is preceded by
the separator code ``alphabet_size``, which terminates every context.
"""

import math

import numpy as np

from bitsift.information.kernels import kernel

#: Pitman-Yor smoothing: the discount of each count, and the concentration on the parent context.
DISCOUNT, CONCENTRATION = 0.8, 0.6


@kernel
def grow_contexts(
    stream: np.ndarray, positions: np.ndarray, alphabet_size: int, max_depth: int, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each kept context's parent and oldest symbol, and each position's longest context.

    A context is kept if it and its descendants gain on average more than `penalty` nats over their
    parents. The gain is the leave-one-out estimate of the count-weighted KL divergence between a
    context and its parent. `positions` lists the positions to predict. It is reordered in place,
    and the second result has the same order.
    """
    position_count = len(positions)
    nodes = np.empty((position_count + max_depth + 2, 2), np.int32)
    leaves, scratch = np.zeros(position_count, np.int32), np.empty(position_count, np.int32)
    counts, distinct = np.zeros(alphabet_size + 1, np.int64), np.empty(alphabet_size + 2, np.int64)
    probabilities = np.full((max_depth + 2, alphabet_size), 1.0 / alphabet_size)
    # The depth-first stack: each context's node, range of positions and next unvisited position.
    node, range_start = np.zeros(max_depth + 1, np.int64), np.zeros(max_depth + 1, np.int64)
    range_end, cursor = np.full(max_depth + 1, position_count), np.zeros(max_depth + 1, np.int64)
    net_gain = np.zeros(max_depth + 1)
    nodes[0, 0] = nodes[0, 1] = -1
    node_count, depth, is_new = 1, 0, True
    while depth >= 0:
        low, high = range_start[depth], range_end[depth]
        if is_new:
            distinct_count = _count_symbols(stream, positions[low:high], 0, counts, distinct)
            gain, loss = _score_leave_one_out(
                counts, distinct[:distinct_count], high - low, probabilities[depth:]
            )
            net_gain[depth], cursor[depth], is_new = gain - penalty, high, False
            leaves[low:high] = node[depth]
            # The remaining log loss is an upper bound on the descendants' gain.
            if (
                depth < max_depth
                and distinct_count > 1
                and loss > penalty
                and node_count < position_count
            ):
                cursor[depth] = low
                _group_by_symbol(stream, positions[low:high], depth + 1, counts, distinct, scratch)
        elif cursor[depth] < high:
            start = end = cursor[depth]
            symbol = stream[positions[start] - depth - 1]
            while end < high and stream[positions[end] - depth - 1] == symbol:
                end += 1
            cursor[depth] = end
            if symbol < alphabet_size and end - start > 1 and node_count < len(nodes):
                nodes[node_count, 0], nodes[node_count, 1] = node[depth], symbol
                depth += 1
                node[depth], range_start[depth], range_end[depth], is_new = (
                    node_count,
                    start,
                    end,
                    True,
                )
                node_count += 1
        else:
            if depth > 0 and net_gain[depth] > 0:
                net_gain[depth - 1] += net_gain[depth]
            elif depth > 0:
                node_count = node[depth]
                leaves[low:high] = node[depth - 1]
            depth -= 1
    return nodes[:node_count], leaves


@kernel
def _count_symbols(
    stream: np.ndarray, positions: np.ndarray, lag: int, counts: np.ndarray, distinct: np.ndarray
) -> int:
    """Count the symbols at `lag`, list them in `distinct`, and return how many are distinct."""
    distinct_count = 0
    for position in positions:
        symbol = stream[position - lag]
        distinct[distinct_count] = symbol
        distinct_count += counts[symbol] == 0
        counts[symbol] += 1
    return distinct_count


@kernel
def _score_leave_one_out(
    counts: np.ndarray, symbols: np.ndarray, total: int, probabilities: np.ndarray
) -> tuple[float, float]:
    """Compute `probabilities[1]` from the parent's `probabilities[0]`, and reset `counts`.

    Returns the gain over the parent and the remaining log loss, in nats.
    """
    gain = loss = 0.0
    for symbol in symbols:
        count, counts[symbol] = counts[symbol], 0
        backoff = (CONCENTRATION + DISCOUNT * (len(symbols) - (count == 1))) * probabilities[
            0, symbol
        ]
        probability = (max(count - 1 - DISCOUNT, 0.0) + backoff) / (total - 1 + CONCENTRATION)
        probabilities[1, symbol] = probability
        gain += count * math.log(probability / probabilities[0, symbol])
        loss -= count * math.log(probability)
    return gain, loss


@kernel
def _group_by_symbol(
    stream: np.ndarray,
    positions: np.ndarray,
    lag: int,
    counts: np.ndarray,
    distinct: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Reorder `positions` by counting sort, so that equal symbols at `lag` are contiguous."""
    symbols, offset = distinct[: _count_symbols(stream, positions, lag, counts, distinct)], 0
    for symbol in symbols:
        counts[symbol], offset = offset, offset + counts[symbol]
    for position in positions:
        symbol = stream[position - lag]
        scratch[counts[symbol]] = position
        counts[symbol] += 1
    for i in range(len(positions)):
        positions[i] = scratch[i]
    for symbol in symbols:
        counts[symbol] = 0


@kernel
def _find_symbol(starts: np.ndarray, symbols: np.ndarray, node: int, symbol: int) -> int:
    """Return the index of `symbol` among a node's sorted symbols by binary search, or -1."""
    low, high = starts[node], starts[node + 1]
    while low < high:
        middle = (low + high) // 2
        if symbols[middle] < symbol:
            low = middle + 1
        else:
            high = middle
    return low if low < starts[node + 1] and symbols[low] == symbol else -1


@kernel
def predict_symbols(
    children: tuple[np.ndarray, np.ndarray],
    entries: tuple[np.ndarray, np.ndarray],
    discounted: np.ndarray,
    backoff_weights: np.ndarray,
    stream: np.ndarray,
    positions: np.ndarray,
    symbols: np.ndarray,
    base_probability: float,
) -> np.ndarray:
    """Return the probability of each of `symbols` at its position in `stream`.

    `children` and `entries` are (offsets, symbols) pairs in CSR layout, of each node's children and
    next symbols. Child k is node k + 1. `base_probability` is the distribution below the root.
    """
    probabilities = np.empty(len(positions))
    for i in range(len(positions)):
        node, cursor, probability = 0, positions[i] - 1, base_probability
        while True:
            entry = _find_symbol(entries[0], entries[1], node, symbols[i])
            probability = backoff_weights[node] * probability + (
                discounted[entry] if entry >= 0 else 0.0
            )
            node = _find_symbol(children[0], children[1], node, stream[cursor]) + 1
            cursor -= 1
            if node == 0:
                break
        probabilities[i] = probability
    return probabilities


@kernel
def draw_symbols(
    children: tuple[np.ndarray, np.ndarray],
    entries: tuple[np.ndarray, np.ndarray],
    discounted: np.ndarray,
    parents: np.ndarray,
    stream: np.ndarray,
    draws: np.ndarray,
    alphabet_size: int,
) -> None:
    """Fill the end of `stream` with one symbol per uniform draw."""
    for i in range(len(draws)):
        position = len(stream) - len(draws) + i
        node, cursor = 0, position - 1
        while True:
            child = _find_symbol(children[0], children[1], node, stream[cursor]) + 1
            if child == 0:
                break
            node, cursor = child, cursor - 1
        draw, symbol = draws[i], -1
        while symbol < 0 and node >= 0:
            total = 0.0
            for entry in range(entries[0][node], entries[0][node + 1]):
                total += discounted[entry]
                if draw < total:
                    symbol = entries[1][entry]
                    break
            draw, node = (draw - total) / (1 - total), parents[node]
        stream[position] = (
            symbol if symbol >= 0 else min(int(draw * alphabet_size), alphabet_size - 1)
        )
