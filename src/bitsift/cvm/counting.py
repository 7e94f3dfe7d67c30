"""Counts of units, pairs and triplets in spans of a chain.

A chain is an array of unsigned integers, each `A`, `B` or `GAP`; any other value is also a gap.
A count array has 14 entries on its first axis: the ordered triplets, the ordered pairs and the
units, each indexed in binary with A = 1.

The *maximal pattern* at a position is the longest pattern that starts there: a triplet, unless a
gap truncates it to a pair or a unit. Maximal patterns are counted first, in the same layout, and
the pair and unit counts are derived from them.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

lazy from bitsift.information.kernels import kernel
lazy from bitsift.resampling import parallel_map

B, A, GAP = 0, 1, 2
TRIPLETS, PAIRS, UNITS = slice(0, 8), slice(8, 12), slice(12, 14)
N_PATTERNS = 14

#: Up to this chain length, interpreting the kernel takes less time than loading Numba.
_MAX_INTERPRETED_UNITS = 2**18
#: The number of 64-bit words summed per chunk. With 8 units per word, each lane's sum must fit in
#: one byte. A multiple of 32 avoids the scalar remainder of the vectorised loop.
_MAX_BYTE_LANE_WORDS, _MAX_CHUNK_WORDS = 224, 4096
_EVEN_BYTE_MASK = 0x00FF00FF00FF00FF
_BYTES_PER_TASK = 2**25


def count_spans(
    states: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    *,
    ring: bool = False,
) -> np.ndarray:
    """Count the patterns in each ``states[start:end]``, in one pass whatever the span lengths.

    With `ring`, each span without a gap has periodic boundaries.

    Examples
    --------
    >>> count_spans(np.uint8([A, A, B, GAP, B]), np.array([0]), np.array([5]))[PAIRS, 0].tolist()
    [0, 0, 1, 1]
    """
    return count_blocks(states, starts, ends, np.ones_like(starts), ring=ring)[0]


def count_blocks(
    states: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    n_blocks: np.ndarray,
    *,
    ring: bool = False,
    n_jobs: int | None = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pattern counts of each span, and of its `n_blocks` equal blocks.

    A pattern belongs to the block in which it starts. A span's last two units are in no block.
    """
    first_edges = np.cumsum(n_blocks + 1) - n_blocks - 1
    edge_spans = np.repeat(np.arange(len(starts)), n_blocks + 1)
    edge_ranks = np.arange(len(edge_spans)) - first_edges[edge_spans]
    n_triplets = np.maximum(ends - starts - 2, 0)
    edges = starts[edge_spans] + n_triplets[edge_spans] * edge_ranks // n_blocks[edge_spans]
    cumulative = _count_maximal_before(states, edges, n_jobs)
    span_counts = cumulative[:, first_edges + n_blocks] - cumulative[:, first_edges]
    is_gapless = (span_counts[TRIPLETS].sum(axis=0) == n_triplets) & (n_triplets > 0)
    _add_trailing_patterns(span_counts, states, starts, ends, ring & is_gapless)
    block_counts = np.diff(cumulative)[:, edge_spans[1:] == edge_spans[:-1]]
    return _add_prefix_counts(span_counts), _add_prefix_counts(block_counts)


def _add_prefix_counts(counts: np.ndarray) -> np.ndarray:
    """Convert counts of maximal patterns to counts of all patterns, in place."""
    counts[PAIRS] += counts[0:8:2] + counts[1:8:2]
    counts[UNITS] += counts[8:12:2] + counts[9:12:2]
    return counts


def _add_trailing_patterns(
    counts: np.ndarray,
    states: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    is_ring: np.ndarray,
) -> None:
    """Count the maximal patterns at each span's last two units, which wrap around in a ring."""
    if not len(states):
        return
    indices = np.array([ends - 2, ends - 1, starts, starts + 1])
    is_valid = np.array([ends - starts >= 2, ends > starts, is_ring, is_ring])
    values = np.minimum(states.take(indices, mode="clip"), GAP).astype(np.uint8)
    units = np.where(is_valid, values, GAP)
    for a, b, c in (units[:3], units[1:]):
        codes = np.where(b == GAP, 12 + a, np.where(c == GAP, 8 + 2 * a + b, 4 * a + 2 * b + c))
        span_indices = np.flatnonzero(a != GAP)
        counts[codes[span_indices], span_indices] += 1


def _count_maximal_before(
    states: np.ndarray, positions: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Count the maximal patterns that start before each position, in one pass over the chain."""
    order = np.argsort(positions, kind="stable")
    edges = np.append(0, np.clip(positions[order], 0, max(len(states) - 2, 0)))
    if states.nbytes <= _BYTES_PER_TASK:
        segment_counts = [_count_maximal_between(states, edges)]
    else:
        n_tasks = states.nbytes // _BYTES_PER_TASK + 1
        task_starts = np.linspace(0, edges[-1], n_tasks, endpoint=False)
        task_bounds = np.unique([*np.searchsorted(edges, task_starts), len(edges) - 1])
        tasks = [edges[first : last + 1] for first, last in pairwise(task_bounds)] or [edges]
        segment_counts = parallel_map(
            _count_maximal_between, tasks, shared=(states,), n_jobs=n_jobs, local=True
        )
    cumulative = np.empty((N_PATTERNS, len(positions)), np.int64)
    cumulative[:, order] = np.hstack(segment_counts).cumsum(axis=1)
    return cumulative


def _count_maximal_between(states: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the maximal patterns that start between consecutive sorted `edges`."""
    units = np.ascontiguousarray(states).view(f"i{states.itemsize}")
    units.flags.writeable = False  # Numba would compile writable and read-only arrays separately.
    units_per_word = 8 // units.itemsize
    n_packed_units = max(len(units) - 2, 0) // units_per_word * units_per_word
    # Word i of the three views holds the first, second and third units of the same triplets.
    word_views = [units[shift : shift + n_packed_units].view(np.int64) for shift in range(3)]
    gap_mask = ~int(np.ones(units_per_word, units.dtype).view(np.int64)[0])
    counts = np.zeros((len(edges) - 1, N_PATTERNS), np.int64)
    arrays = [units, *word_views, edges]
    if len(units) <= _MAX_INTERPRETED_UNITS:
        _count_segments(counts, units_per_word, gap_mask, *(array.tolist() for array in arrays))
    else:
        _compile_count_segments()(counts, units_per_word, gap_mask, *arrays)
    return counts.T


@cache
def _compile_count_segments() -> Callable[..., None]:
    return kernel(_count_segments)


def _count_segments(
    counts: np.ndarray,
    units_per_word: int,
    gap_mask: int,
    units: Sequence[int],
    a_words: Sequence[int],
    b_words: Sequence[int],
    c_words: Sequence[int],
    edges: Sequence[int],
) -> None:
    """Add the maximal patterns between consecutive `edges` to the rows of `counts`.

    In a chunk without gaps, the sums of a, ab, ac and abc over the triplets (a, b, c) determine
    all eight triplet counts by inclusion-exclusion, and are accumulated a 64-bit word at a time.
    Other chunks are counted unit by unit.

    `numpy.bincount` of the triplet codes is over 20 times slower: for 10^8 one-byte units it takes
    0.27 s, or 0.16 s in cache-sized chunks, against 0.007 s here.
    """

    def sum_lanes(word: int) -> int:
        """Sum the per-lane totals that are packed in `word`."""
        if units_per_word == 8:
            return ((word & _EVEN_BYTE_MASK) + (word >> 8 & _EVEN_BYTE_MASK)) % 0xFFFF
        return word % 0xFFFF

    max_words = _MAX_BYTE_LANE_WORDS if units_per_word == 8 else _MAX_CHUNK_WORDS
    for row in range(len(counts)):
        start, end = edges[row], edges[row + 1]
        while start < end:
            first = start // units_per_word
            is_aligned = start % units_per_word == 0
            last = min(end // units_per_word, first + max_words) if is_aligned else first
            stop = last * units_per_word if last > first else min(end, (first + 1) * units_per_word)
            chunk_a, chunk_b = a_words[first:last], b_words[first:last]
            chunk_c = c_words[first:last]
            a = ab = ac = abc = set_bits = 0
            for i in range(len(chunk_a)):
                word_ab, word_ac = chunk_a[i] & chunk_b[i], chunk_a[i] & chunk_c[i]
                a, ab, ac = a + chunk_a[i], ab + word_ab, ac + word_ac
                abc += word_ab & word_ac
                set_bits |= chunk_a[i] | chunk_b[i] | chunk_c[i]
            if last > first and not set_bits & gap_mask:
                a, ab, ac, abc = sum_lanes(a), sum_lanes(ab), sum_lanes(ac), sum_lanes(abc)
                b = a + units[stop] - units[start]
                c = b + units[stop + 1] - units[start + 1]
                bc = ab + units[stop] * units[stop + 1] - units[start] * units[start + 1]
                n_000 = stop - start - a - b - c + ab + ac + bc - abc
                n_001, n_010, n_100 = c - ac - bc + abc, b - ab - bc + abc, a - ab - ac + abc
                triplets = n_000, n_001, n_010, bc - abc, n_100, ac - abc, ab - abc, abc
                for code in range(8):
                    counts[row, code] += triplets[code]
            else:
                for i in range(start, stop):
                    a, b, c = units[i], units[i + 1], units[i + 2]
                    if not a >> 1:  # Only a gap has a bit set above the lowest.
                        code = 12 + a if b >> 1 else 8 + 2 * a + b if c >> 1 else 4 * a + 2 * b + c
                        counts[row, code] += 1
            start = stop
