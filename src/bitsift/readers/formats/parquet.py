"""Parquet files."""

import io
import tempfile

import polars as pl

from bitsift.data.text_store import BATCH_BYTES, Collector
from bitsift.readers.core import limits
from bitsift.readers.core.source import Source, build_corruption_error
from bitsift.readers.formats.nested_columns import POLARS_ERRORS, flatten_frame

#: Each batch may decompress an entire row group again, so their number is bounded.
_MAX_BATCHES = 16


def read_parquet(source: Source, collect: Collector) -> pl.DataFrame:
    """Read a Parquet file, and flatten its nested columns."""
    # The metadata is in the footer, so a pipe or a compressed stream needs a seekable copy.
    with io.BytesIO() if source.size < BATCH_BYTES else tempfile.TemporaryFile() as content:
        content.writelines(source.iter_blocks())
        n_batches = min(content.tell() // BATCH_BYTES + 1, _MAX_BATCHES)
        content.seek(0)
        try:
            table = pl.scan_parquet(content)
            n_rows = table.select(pl.len()).collect().item()
            limits.check_shape(source.name, n_rows, len(table.collect_schema()))
            batch_size = n_rows // n_batches + 1
            starts = range(0, n_rows or 1, batch_size)
            batches = (table.slice(start, batch_size).collect() for start in starts)
            return pl.concat(collect(map(flatten_frame, batches)), rechunk=False)
        except POLARS_ERRORS as error:
            raise build_corruption_error(source.name, error) from None
