"""Sliding-window estimates of h, and change point detection."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from bitsift.cvm.counting import PAIRS, UNITS, count_blocks, count_spans
from bitsift.cvm.encoding.chains import Chains
from bitsift.cvm.estimates import estimate_h
from bitsift.cvm.positions import describe_positions
from bitsift.cvm.result import PatternResult
from bitsift.cvm.variables import compute_variables
from bitsift.data.errors import Argument, InputError, check_count
from bitsift.data.sequences import Sequences

MAX_WINDOWS = 2_000_000
_DEFAULT_WINDOW_COUNT = 5000
_MIN_BLOCK_LENGTH, _MIN_BLOCKS, _MAX_BLOCKS = 24, 12, 2048
_MIN_CELL_COUNT, _MAX_CHANGE_POINTS = 10, 20
#: The probability of detecting any change point in a collection that has none.
_FAMILYWISE_ERROR_RATE = 0.01


def resolve_stride(lengths: np.ndarray, window: int, stride: int | None) -> int:
    """Validate `window` and `stride`. The default stride bounds the total number of windows."""
    if check_count("window", window, minimum=4) > lengths.max():
        raise InputError(
            t"{Argument('window', int(window))} exceeds the length of the longest sequence, "
            t"{lengths.max():,} units. Use a shorter window."
        )
    n_starts = np.maximum(lengths - window + 1, 0)
    if stride is None:
        return min(int(-(-n_starts.sum() // _DEFAULT_WINDOW_COUNT)), int(n_starts.max()))
    n_windows = (-(-n_starts // check_count("stride", stride))).sum()
    if n_windows > MAX_WINDOWS:
        raise InputError(
            t"{Argument('stride', int(stride))} gives {n_windows:,} windows, and the limit is "
            t"{MAX_WINDOWS:,}. Use a larger stride."
        )
    return stride


def add_windows(
    result: PatternResult,
    sequences: Sequences,
    chains: Chains,
    window: int,
    stride: int,
    estimator: str,
) -> PatternResult:
    """Add the tables `windows` and `changes` to `result`."""
    sequence_ids = sequences.get_names()
    changes = _detect_change_points(chains, estimator)
    descriptions = [
        description
        for (index,), rows in changes.group_by("sequence", maintain_order=True)
        for description in describe_positions(sequences, chains, index, rows["position"].to_list())
    ]
    windows, changes = (
        frame.insert_column(1, sequence_ids.gather(frame["sequence"]))
        for frame in (_measure_windows(chains, window, stride, estimator), changes)
    )
    notes = result.notes
    if stride > window:
        notes += (
            f"The windows are a sample, {stride:,} units apart (--stride). Changes use all units.",
        )
    return replace(
        result,
        settings={**result.settings, "window": window, "stride": stride},
        notes=notes,
        windows=windows,
        changes=changes.with_columns(near=pl.Series(descriptions, dtype=pl.String)),
    )


def _measure_windows(chains: Chains, window: int, stride: int, estimator: str) -> pl.DataFrame:
    """Estimate h in each window, with open boundaries and the Wald interval."""
    n_windows = np.maximum((np.diff(chains.offsets) - window) // stride + 1, 0)
    sequence_indices = np.repeat(np.arange(len(n_windows)), n_windows)
    first_windows = np.cumsum(n_windows) - n_windows
    starts = (np.arange(len(sequence_indices)) - first_windows[sequence_indices]) * stride
    absolute_starts = chains.offsets[sequence_indices] + starts
    counts = count_spans(chains.states, absolute_starts, absolute_starts + window)
    h, (low, high) = estimate_h(counts, estimator, "wald")
    columns = {"sequence": sequence_indices, "start": starts, "end": starts + window}
    columns |= {"h": h, "h_low": low, "h_high": high, "x1": compute_variables(counts[UNITS])[0]}
    return pl.DataFrame(columns).fill_nan(None)


def _detect_change_points(chains: Chains, estimator: str) -> pl.DataFrame:
    """Find the significant change points of each sequence, and measure the adjacent segments.

    The test statistic also responds to a change in x1, so both h and x1 are reported.
    """
    lengths = np.diff(chains.offsets)
    eligible = np.flatnonzero(lengths >= _MIN_BLOCK_LENGTH * _MIN_BLOCKS)
    n_blocks = np.minimum(lengths[eligible] // _MIN_BLOCK_LENGTH, _MAX_BLOCKS)
    starts, ends = chains.offsets[eligible], chains.offsets[eligible + 1]
    all_block_counts = count_blocks(chains.states, starts, ends, n_blocks)[1]
    blocks_by_sequence = np.split(all_block_counts, np.cumsum(n_blocks), axis=1)
    threshold = _compute_kuiper_critical_value(_FAMILYWISE_ERROR_RATE / max(len(eligible), 1))
    rows = []
    for index, block_counts in zip(eligible, blocks_by_sequence, strict=False):
        if splits := _run_binary_segmentation(block_counts[PAIRS], threshold):
            counts = np.add.reduceat(block_counts, [0, *splits], axis=1)
            h, x1 = estimate_h(counts, estimator, "wald")[0], compute_variables(counts[UNITS])[0]
            positions = (lengths[index] - 2) * np.array(splits) // block_counts.shape[1]
            rows += [(index, *row) for row in zip(positions, h, h[1:], x1, x1[1:], strict=False)]
    key_schema = {"sequence": pl.Int64, "position": pl.Int64}
    value_schema = dict.fromkeys(("h_before", "h_after", "x1_before", "x1_after"), pl.Float64)
    return pl.DataFrame(rows, key_schema | value_schema, orient="row").fill_nan(None)


def _compute_kuiper_critical_value(alpha: float) -> float:
    """Compute the upper `alpha` quantile of the range of a Brownian bridge (Kuiper 1960).

    The fixed-point iteration uses the leading term of the tail series, so `alpha` must be small.

    Examples
    --------
    >>> round(_compute_kuiper_critical_value(0.01), 3)
    2.001
    """
    quantile = 2.0
    for _ in range(8):
        quantile = float(np.sqrt(np.log((8 * quantile**2 - 2) / alpha) / 2))
    return quantile


def _run_binary_segmentation(pairs: np.ndarray, threshold: float) -> list[int]:
    """Split the blocks greedily while a statistic reaches `threshold`; return the block indices."""
    edges = [0, pairs.shape[1]]
    while len(edges) - 2 < _MAX_CHANGE_POINTS:
        statistic, split = max(_find_best_split(pairs, *segment) for segment in pairwise(edges))
        if statistic < threshold:
            break
        edges = sorted([*edges, split])
    # A split is biased if its segment contained other change points, so each is estimated again.
    index = 1
    while index < len(edges) - 1:
        statistic, edges[index] = _find_best_split(pairs, edges[index - 1], edges[index + 1])
        if statistic < threshold:
            del edges[index]
        else:
            index += 1
    return edges[1:-1]


def _find_best_split(pairs: np.ndarray, start: int, end: int) -> tuple[float, int]:
    """Return the CUSUM range statistic of the blocks `start` to `end`, and the best split.

    Without a change, the cumulative influence of the blocks on ln h is a Brownian bridge.
    """
    pairs = pairs[:, start:end]
    totals = pairs.sum(axis=1)
    if end - start < _MIN_BLOCKS or totals.min() < _MIN_CELL_COUNT:
        return 0.0, start
    influences = (np.array([1, -1, -1, 1]) / totals) @ pairs
    cusum = np.cumsum(influences)
    # A variance estimated from first differences is not inflated by a change in the mean.
    variance = max(np.sum(np.diff(influences) ** 2) / 2, np.sum(1 / totals) / 2)
    left_fraction = np.cumsum(pairs.sum(axis=0))[:-1] / totals.sum()
    bridge_variance = np.maximum(left_fraction * (1 - left_fraction), 0.02)
    split = start + 1 + int(np.argmax(cusum[:-1] ** 2 / bridge_variance))
    return float(np.ptp(cusum) / np.sqrt(variance)), split
