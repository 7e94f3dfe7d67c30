"""`measure_patterns`: estimates h and the configuration variables of sequences or a grid."""

from dataclasses import replace

import numpy as np
import polars as pl

from bitsift.cvm import estimates, windows
from bitsift.cvm.counting import UNITS, count_blocks
from bitsift.cvm.encoding.chains import Chains, EncodingOptions, StatesLike
from bitsift.cvm.encoding.dispatch import encode_sequences, try_view_as_binary
from bitsift.cvm.grid import LATTICES, count_grid_patterns, encode_grid
from bitsift.cvm.inputs import SequenceInput, collect_sequences
from bitsift.cvm.positions import build_preview
from bitsift.cvm.result import PatternResult, Preview
from bitsift.cvm.result_builder import EstimationOptions, build_result
from bitsift.data.errors import Argument, InputError, check_choice
from bitsift.data.progress import report_progress
lazy from bitsift.cvm.clustering import add_clusters
lazy from bitsift.resampling import Seed

_GRID_PREVIEW_SIZE = 48
_SEQUENCES_PER_BATCH = 10_000


def measure_patterns(
    sequence: SequenceInput,
    *,
    encode: str = "auto",
    vowels: str | None = None,
    states: StatesLike | None = None,
    word_breaks: bool = False,
    ring: bool = True,
    estimator: str = "general",
    interval: str = "block",
    window: int | None = None,
    stride: int | None = None,
    cluster: bool = False,
    grid: bool = False,
    lattice: str = "zigzag",
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> PatternResult:
    """Measure whether the two states of a sequence alternate (h < 1) or clump (h > 1).

    The method is the cluster variation method, as Alianna Maren applies it to text in "The 1-D
    Cluster Variation Method: Application to Text Mining and Data Mining".

    Parameters
    ----------
    sequence
        One sequence: a string, or a list, array or series of numbers or labels. Or a collection:
        a list or dict of these, the columns of a frame, or the result of `read_sequences` or
        `read_corpus`. A missing value is a gap, which breaks the chain. Rows are sorted by a
        frame's date column or a pandas datetime index, and a missing time step is also a gap.
    encode
        The mapping to two states: "vowels" (consonant or vowel), "dna" (purine or pyrimidine),
        "median" (above or below), "change" (rising or falling) or "symbols". "auto" infers it
        from the input.
    vowels
        The letters that are vowels. By default aeiouy and the Greek and Cyrillic vowels.
    states
        The symbols of A and of B, such as ``("AG", "CT")``; any other symbol is a gap. If only
        the symbols of A are given, all others are B.
    word_breaks
        Insert a gap between words. By default, words are concatenated.
    ring
        Use periodic boundaries: for each sequence without gaps, and for both axes of a grid.
    estimator
        "general" is consistent at any state fractions. "equiprobable" assumes equal fractions,
        as does "averaging", which is Maren's method.
    interval
        The method for the 95% confidence interval. "block", a block jackknife, accounts for
        dependence beyond the nearest neighbour. "wald", "likelihood" and "exact" do not.
    window, stride
        Also estimate h in windows of `window` units, `stride` apart, and detect change points.
    cluster
        Cluster the sequences of a collection by their pattern measures, with `choose_k`.
    grid, lattice
        Interpret the input as the rows of a grid, on a "zigzag" lattice or, for an image, on a
        "square" one.
    random_state
        The seed for `cluster`, the only randomised step.
    n_jobs
        The number of threads; -1 uses all cores.

    Returns
    -------
    PatternResult
        For each sequence: h, its confidence interval and tests, and the variables x, y, w and z.

    Examples
    --------
    >>> result = measure_patterns("Please like me on Facebook thank you")
    >>> result.n, round(result.h, 3), round(result.p_value, 3)
    (30, 0.707, 0.195)
    """
    encoding = EncodingOptions(encode=encode, vowels=vowels, states=states, word_breaks=word_breaks)
    _check_options(estimator, interval, lattice, grid, window, stride, cluster)
    options = EstimationOptions(ring=bool(ring), estimator=estimator, interval=interval)
    report_progress("Counting")
    if grid:
        return _measure_grid(sequence, encoding, options, lattice)
    sequences = collect_sequences(sequence, encoding)
    unverified_chains = try_view_as_binary(sequences, encoding)
    chains = unverified_chains or encode_sequences(sequences, encoding)
    if window is not None:
        stride = windows.resolve_stride(np.diff(chains.offsets), window, stride)
    counts, measures = _measure_chains(chains, options, n_jobs)
    if unverified_chains and counts[UNITS].sum() < len(chains.states):
        # Some value is neither 0 nor 1, so the array needs the full encoding.
        chains = encode_sequences(sequences, encoding)
        counts, measures = _measure_chains(chains, options, n_jobs)
    longest_index = int(np.argmax(counts[UNITS].sum(axis=0) * estimates.is_h_defined(counts)))
    preview = build_preview(sequences, chains, longest_index)
    result = build_result(sequences, chains, counts, measures, options, preview)
    if window is not None and stride is not None:
        result = windows.add_windows(result, sequences, chains, window, stride, estimator)
    return add_clusters(result, random_state, n_jobs) if cluster else result


def _check_options(
    estimator: str,
    interval: str,
    lattice: str,
    grid: bool,
    window: int | None,
    stride: int | None,
    cluster: bool,
) -> None:
    """Raise `InputError` for an invalid choice or an incompatible combination of options."""
    check_choice("estimator", estimator, estimates.ESTIMATORS)
    check_choice("interval", interval, estimates.INTERVALS)
    check_choice("lattice", lattice, LATTICES)
    if estimator != "general" and interval in ("likelihood", "exact"):
        raise InputError(
            t"{Argument('interval', interval)} is valid only with "
            t"{Argument('estimator', 'general')}, got {estimator!r}."
        )
    if stride is not None and window is None:
        raise InputError(t"{Argument('stride', stride)} requires {Argument('window')}. Set both.")
    chain_only_arguments = (
        (Argument("window", window), window is not None),
        (Argument("cluster", cluster), cluster),
        (Argument("estimator", estimator), estimator != "general"),
        (Argument("interval", interval), interval != "block"),
    )
    for argument, is_set in chain_only_arguments:
        if grid and is_set:
            raise InputError(t"{argument} is not supported with {Argument('grid', True)}. Omit it.")
    if lattice != "zigzag" and not grid:
        raise InputError(
            t"{Argument('lattice', lattice)} applies only to a grid. Add {Argument('grid', True)}."
        )


def _measure_chains(
    chains: Chains, options: EstimationOptions, n_jobs: int | None
) -> tuple[np.ndarray, pl.DataFrame]:
    """Return each chain's counts and measures. Batching bounds the memory of the block counts."""
    batch_counts, batch_measures = [], []
    for batch_start in range(0, len(chains.offsets) - 1, _SEQUENCES_PER_BATCH):
        offsets = chains.offsets[batch_start : batch_start + _SEQUENCES_PER_BATCH + 1]
        states, offsets = chains.states[offsets[0] : offsets[-1]], offsets - offsets[0]
        n_blocks = estimates.choose_block_count(np.diff(offsets))
        counts, block_counts = count_blocks(
            states, offsets[:-1], offsets[1:], n_blocks, ring=options.ring, n_jobs=n_jobs
        )
        blocks = estimates.Blocks(block_counts, n_blocks)
        batch_counts.append(counts)
        batch_measures.append(
            estimates.compute_measures(counts, blocks, options.estimator, options.interval)
        )
    return np.concatenate(batch_counts, axis=1), pl.concat(batch_measures)


def _measure_grid(
    rows: SequenceInput, encoding: EncodingOptions, options: EstimationOptions, lattice: str
) -> PatternResult:
    """Measure a grid, with its tiles as the jackknife blocks."""
    sequences, chains, cells = encode_grid(rows, encoding)
    is_zigzag = lattice == "zigzag"
    # Two shifted rows cannot be adjacent, so a zigzag grid wraps only with an even row count.
    wrap_rows = options.ring and not (is_zigzag and len(cells) % 2)
    tile_counts = count_grid_patterns(cells, lattice, (wrap_rows, options.ring))
    counts = tile_counts.sum(axis=1, keepdims=True)
    blocks = estimates.Blocks(tile_counts, np.array([tile_counts.shape[1]]))
    measures = estimates.compute_measures(counts, blocks, "grid", "block")
    notes = [f"The grid has {len(cells):,} rows and {cells.shape[1]:,} columns."]
    if is_zigzag:
        notes.append("Odd rows are shifted half a cell. For an image, use --lattice square.")
    if options.ring and not wrap_rows:
        notes.append("The number of rows is odd, so the last row does not join the first.")
    preview = Preview(0, cells[:_GRID_PREVIEW_SIZE, :_GRID_PREVIEW_SIZE].copy())
    chains = replace(chains, notes=(*chains.notes, *notes))
    options = replace(options, lattice=lattice)
    return build_result(sequences, chains, counts, measures, options, preview)
