"""Encoding of a two-dimensional grid, and counts of its patterns."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from bitsift.cvm.counting import GAP, N_PATTERNS, PAIRS, TRIPLETS, UNITS
from bitsift.cvm.encoding.chains import Chains, EncodingOptions
from bitsift.cvm.encoding.dispatch import encode_sequences
from bitsift.data.errors import Argument, InputError
from bitsift.data.sequences import Sequences, ValueSeries, coerce_sequence_collection

LATTICES = ("zigzag", "square")
_MAX_TILES_PER_AXIS, _MIN_TILE_SIZE = 6, 4


def encode_grid(rows: object, encoding: EncodingOptions) -> tuple[Sequences, Chains, np.ndarray]:
    """Return a grid as one sequence, as one chain, and as a matrix of states."""
    if encoding.encode == "change":
        raise InputError(
            t"{Argument('encode', 'change')} is not supported with {Argument('grid', True)}, "
            t"since the cells of a grid have no order. Use {Argument('encode', 'median')}."
        )
    sequences = _coerce_rows(rows)
    if isinstance(sequences.values, list):
        lengths = np.array([len(row) for row in sequences.values])
        # Encoding the rows as one series gives them the same median, or the same two symbols.
        chains = encode_sequences(Sequences([_concatenate_rows(sequences.values)]), encoding)
    else:
        chains = encode_sequences(sequences, encoding)
        lengths = np.diff(chains.offsets)
    if len(ragged_rows := np.flatnonzero(lengths != lengths[0])):
        raise InputError(
            f"In {sequences.source}, row {ragged_rows[0] + 1} has {lengths[ragged_rows[0]]} cells "
            f"and row 1 has {lengths[0]}. Make the row lengths equal, with ? for a missing cell."
        )
    if min(len(lengths), lengths[0]) < 3:
        raise InputError(
            f"A grid requires at least 3 rows and 3 columns, got {len(lengths)} by {lengths[0]}."
        )
    cells = chains.states.reshape(len(lengths), -1)
    return replace(sequences, values=[chains.states], ids=None), chains, cells


def _coerce_rows(rows: object) -> Sequences:
    """Convert a string, frame, array or list to one sequence per row."""
    if isinstance(rows, Sequences):
        return rows
    if isinstance(rows, str):
        lines = [line for line in re.split(r"[\n/]", rows) if line.strip()]
        return coerce_sequence_collection(lines if len(lines) > 1 else rows.split())
    if hasattr(rows, "columns") and hasattr(rows, "to_numpy"):
        rows = rows.to_numpy()
    if getattr(rows, "ndim", 2) > 2 or not isinstance(rows, Iterable):
        raise InputError(
            t"With {Argument('grid', True)}, the input must be a two-dimensional array or a list "
            t"of rows."
        )
    return coerce_sequence_collection(rows)


def _concatenate_rows(rows: list[ValueSeries]) -> ValueSeries:
    symbol_rows = [row for row in rows if isinstance(row, pl.Series)]
    if 0 < len(symbol_rows) < len(rows):
        raise InputError("The grid has both numeric rows and rows of symbols. Use one type.")
    return pl.concat(symbol_rows) if symbol_rows else np.concatenate(rows)


def count_grid_patterns(states: np.ndarray, lattice: str, wrap: tuple[bool, bool]) -> np.ndarray:
    """Count the patterns in each tile of a grid. A pattern belongs to the tile of its centre.

    A triplet is a cell with two of its four neighbours that form a right angle. On the zigzag
    lattice, odd rows are shifted half a cell right and the neighbours are in the rows above and
    below. `wrap` states for each axis whether its boundary is periodic.
    """
    padded = states
    for axis, is_periodic in enumerate(wrap):
        pad_widths = [(1, 1) if other_axis == axis else (0, 0) for other_axis in range(2)]
        if is_periodic:
            padded = np.pad(padded, pad_widths, "wrap")
        else:
            padded = np.pad(padded, pad_widths, constant_values=GAP)
    row_edges, column_edges = (_compute_tile_edges(size) for size in states.shape)
    tile_counts = [
        _count_tile_patterns(padded[top : bottom + 2, left : right + 2], lattice, top)
        for top, bottom in pairwise(row_edges)
        for left, right in pairwise(column_edges)
    ]
    return np.array(tile_counts).T


def _compute_tile_edges(size: int) -> list[int]:
    n_tiles = min(max(size // _MIN_TILE_SIZE, 1), _MAX_TILES_PER_AXIS)
    return [size * i // n_tiles for i in range(n_tiles + 1)]


def _count_tile_patterns(tile: np.ndarray, lattice: str, first_row: int) -> np.ndarray:
    """Count the patterns centred on the cells of `tile`, which has a one-cell border."""
    center = tile[1:-1, 1:-1]
    if lattice == "square":
        neighbors = [tile[:-2, 1:-1], tile[1:-1, 2:], tile[2:, 1:-1], tile[1:-1, :-2]]
    else:
        is_odd = (np.arange(first_row, first_row + len(center)) % 2 == 1)[:, None]
        width = center.shape[1]
        up_left, up_right, down_left, down_right = (
            np.where(is_odd, rows[:, shift + 1 :][:, :width], rows[:, shift:][:, :width])
            for rows in (tile[:-2], tile[2:])
            for shift in (0, 1)
        )
        neighbors = [up_left, up_right, down_right, down_left]
    # Five base-3 digits fit in a byte, so one histogram gives the joint counts of all five cells.
    codes = center.copy()
    for neighbor in neighbors:
        codes = codes * 3 + neighbor
    joint_counts = np.bincount(codes.ravel(), minlength=3**5).reshape((3,) * 5)

    def marginalize(*axes: int) -> np.ndarray:
        """Return the gap-free counts over `axes`: 0 is the centre, and 1 to 4 its neighbours."""
        marginal: np.ndarray = np.einsum(joint_counts, range(5), axes)
        return marginal[(slice(GAP),) * len(axes)].ravel()

    counts = np.empty(N_PATTERNS, np.int64)
    counts[TRIPLETS] = sum(marginalize(axis, 0, axis % 4 + 1) for axis in range(1, 5))
    counts[PAIRS], counts[UNITS] = marginalize(0, 1) + marginalize(0, 2), marginalize(0)
    return counts
