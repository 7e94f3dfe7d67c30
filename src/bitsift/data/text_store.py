"""String columns that are too large for memory, backed by a memory-mapped temporary file.

The file is unlinked, so it is deleted when the process exits. The operating system loads pages on
access, and `iter_batches` releases them. All Polars operations work on such a column, but the
memory of an operation on all of its text is bounded only if it uses the functions of this module.
"""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import IO

import numpy as np
import polars as pl
lazy import nanoarrow

from bitsift.data.errors import InputError

#: The size of text above which `spill_frames` writes to a temporary file.
SPILL_THRESHOLD_BYTES = 64_000_000
#: The default size of the text in one batch.
BATCH_BYTES = 16_000_000

#: Collects the chunks of a table as they are read: `spill_frames`, or `list` for no spilling.
type Collector = Callable[[Iterable[pl.DataFrame]], list[pl.DataFrame]]
type RowIndices = Sequence[int] | np.ndarray | pl.Series

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


@dataclass(frozen=True)
class _SpilledColumn:
    """A string column on disk. Cell i spans ``offsets[i]`` to ``offsets[i + 1]`` after `start`."""

    name: str
    start: int
    offsets: np.ndarray
    is_valid: np.ndarray

    def to_series(self, mapping: mmap.mmap) -> pl.Series:
        text = memoryview(mapping)[self.start : self.start + self.offsets[-1]]
        buffers = np.packbits(self.is_valid, bitorder="little"), self.offsets, text
        array = nanoarrow.c_array_from_buffers(
            nanoarrow.large_string(), len(self.is_valid), buffers
        )
        column = pl.Series(array).alias(self.name)
        _release_pages()
        return column


def spill_frames(frames: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """Collect the chunks of a table, spilling text above `SPILL_THRESHOLD_BYTES` to disk.

    Parameters
    ----------
    frames
        The chunks, in order.

    Returns
    -------
    list of polars.DataFrame
        Equal chunks, whose string columns may be memory-mapped.
    """
    frames, buffered, total_bytes = iter(frames), [], 0
    for frame in frames:
        buffered.append(frame)
        if (total_bytes := total_bytes + _count_row_bytes(frame).sum()) > SPILL_THRESHOLD_BYTES:
            break
    else:
        return buffered
    with tempfile.TemporaryFile(buffering=0) as file:
        drained = (buffered.pop(0) for _ in range(len(buffered)))
        chunks = [
            [_spill_column(column, file) for column in frame] for frame in chain(drained, frames)
        ]
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _mappings.add(mapping)
    return [pl.DataFrame([_map_column(column, mapping) for column in chunk]) for chunk in chunks]


def _spill_column(column: pl.Series, file: IO[bytes]) -> pl.Series | _SpilledColumn:
    if column.dtype != pl.String:
        return column
    start = file.tell()
    _write_all(column.str.join("").cast(pl.Binary).item(), file)
    offsets = np.concatenate([[0], np.cumsum(_count_row_bytes(column))])
    return _SpilledColumn(column.name, start, offsets, column.is_not_null().to_numpy())


def _map_column(column: pl.Series | _SpilledColumn, mapping: mmap.mmap) -> pl.Series:
    return column.to_series(mapping) if isinstance(column, _SpilledColumn) else column


def _write_all(content: bytes, file: IO[bytes]) -> None:
    remaining = memoryview(content)
    try:
        while remaining:
            remaining = remaining[file.write(remaining) :]
    except OSError as error:
        raise InputError(
            f"The text of a large input is stored in {tempfile.gettempdir()}, and writing there "
            f"failed ({error.strerror}). Free disk space, or set TMPDIR to another directory."
        ) from None


def _release_pages() -> None:
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)


def _count_row_bytes(rows: pl.Series | pl.DataFrame) -> np.ndarray:
    """Return the number of bytes of text in each row, without reading the text."""
    sizes = np.zeros(len(rows), np.int64)
    for column in [rows] if isinstance(rows, pl.Series) else rows:
        if column.dtype == pl.String:
            sizes += column.str.len_bytes().fill_null(0).to_numpy()
    return sizes


def split_by_size(sizes: np.ndarray, batch_size: int) -> Iterator[tuple[int, int]]:
    """Partition items into contiguous batches of similar total size.

    Parameters
    ----------
    sizes
        The size of each item.
    batch_size
        The approximate total size of a batch.

    Returns
    -------
    iterator of (int, int)
        The start and stop index of each batch. There is at least one.
    """
    boundaries = np.flatnonzero(np.diff(np.cumsum(sizes, dtype=np.int64) // batch_size)) + 1
    return pairwise([0, *boundaries.tolist(), len(sizes)])


def iter_batches[Data: (pl.Series, pl.DataFrame)](
    rows: Data, batch_bytes: int | None = None
) -> Iterator[Data]:
    """Iterate over slices of rows, releasing the mapped pages after each slice.

    Parameters
    ----------
    rows
        A series or a frame.
    batch_bytes
        The approximate size of the text in a slice. None is `BATCH_BYTES`.

    Yields
    ------
    polars.Series or polars.DataFrame
    """
    for start, stop in split_by_size(_count_row_bytes(rows), batch_bytes or BATCH_BYTES):
        yield rows[start:stop]
        _release_pages()


def map_batches(function: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """Apply an elementwise function to a column, batch by batch.

    Parameters
    ----------
    function
        An elementwise function whose output is smaller than its input.
    column
        A column that may be memory-mapped.

    Returns
    -------
    polars.Series
        The same values as ``function(column)``.
    """
    return pl.concat(map(function, iter_batches(column))) if _mappings else function(column)


def count_characters(column: pl.Series) -> pl.Series:
    """Count the characters in each cell.

    Parameters
    ----------
    column
        A string column that may be memory-mapped.

    Returns
    -------
    polars.Series
    """
    return map_batches(lambda batch: batch.str.len_chars(), column)


def gather_cells(column: pl.Series, rows: RowIndices, length: int | None = None) -> pl.Series:
    """Gather cells by index, without loading the other cells.

    Parameters
    ----------
    column
        A column that may be memory-mapped.
    rows
        The row indices, in any order and with any repetitions.
    length
        The number of characters at which each cell is truncated. None does not truncate.

    Returns
    -------
    polars.Series
    """

    def gather_truncated(batch: pl.Series, indices: RowIndices) -> pl.Series:
        cells = batch.gather(indices)  # type: ignore[arg-type]
        return cells if length is None else cells.str.head(length)

    if not _mappings or column.dtype != pl.String:
        return gather_truncated(column, rows)
    unique_rows, inverse = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    chunks, start = [], 0
    for batch in iter_batches(column):
        low, high = np.searchsorted(unique_rows, [start, start + len(batch)])
        # Conversion to a list forces a copy. A Polars gather may keep references into the file.
        cells = gather_truncated(batch, unique_rows[low:high] - start).to_list()
        chunks.append(pl.Series(column.name, cells, pl.String))
        start += len(batch)
    return pl.concat(chunks).gather(inverse)
