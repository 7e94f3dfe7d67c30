"""Input size limits. docs/files.md lists the same figures."""

from bitsift.data.errors import InputError

MIB = 2**20

#: Applies to a file after decompression, and to the total text of a directory.
MAX_BYTES = 2048 * MIB
#: Applies to a line of a table, and to a document.
MAX_LINE_BYTES = 32 * MIB
#: Decompressed over compressed size. Applies once the content exceeds `MAX_LINE_BYTES`.
MAX_COMPRESSION_RATIO = 250
MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
#: Applies to a worksheet, empty cells included, and to a table that is mostly null padding.
MAX_SHEET_CELLS = 30_000_000
MAX_JSON_DEPTH = 32


def check_byte_count(source: str, byte_count: int, limit: int | None = None) -> None:
    """Raise `InputError` if the input is too large.

    Parameters
    ----------
    source
        The subject of the error message.
    byte_count
        The size of the input.
    limit
        The maximum size, by default `MAX_BYTES`.
    """
    limit = limit or MAX_BYTES
    if byte_count > limit:
        raise InputError(
            f"{source} exceeds the limit of {limit // MIB:,} MiB. Split it, or pass a subset."
        )


def check_shape(source: str, n_rows: int, n_columns: int, limit: int | None = None) -> None:
    """Raise `InputError` if a table has too many columns or cells.

    Parameters
    ----------
    source
        The subject of the error message.
    n_rows, n_columns
        The shape of the table, or a lower bound on it.
    limit
        The maximum cell count, by default `MAX_CELLS`.
    """
    limit = limit or MAX_CELLS
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Use one row per observation, or fewer columns."
        )
    if n_rows * n_columns > limit:
        raise InputError(
            f"{source} exceeds the limit of {limit:,} cells "
            f"(at least {n_rows:,} rows of {n_columns:,} columns). Use fewer rows or columns."
        )
