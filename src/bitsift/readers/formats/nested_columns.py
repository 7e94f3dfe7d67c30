"""Flattening of the struct and list columns of JSON and Parquet files."""

import polars as pl

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def flatten_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Unnest structs into dotted columns, and convert lists and unsupported types to strings.

    Examples
    --------
    >>> flatten_frame(pl.DataFrame({"turns": [[{"say": "hi"}, {"say": "bye"}]]})).to_dicts()
    [{'turns.say': 'hi, bye'}]
    """
    return pl.DataFrame({leaf.name: leaf for column in frame for leaf in _flatten_column(column)})


def _flatten_column(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [leaf for field in fields for leaf in _flatten_column(field)]
    if isinstance(column.dtype, pl.List | pl.Array):
        return _join_list_items(column.cast(pl.List(column.dtype.inner)))
    if isinstance(column.dtype, pl.Categorical | pl.Enum | pl.Null | pl.Time):
        return [column.cast(pl.String)]
    if column.dtype == pl.Binary:
        texts = [None if cell is None else cell.decode(errors="replace") for cell in column]
        return [pl.Series(column.name, texts, dtype=pl.String)]
    return [column]


def _join_list_items(lists: pl.Series) -> list[pl.Series]:
    """Flatten the items of a list column, and join those of each row with commas."""
    items = lists.to_frame("item").with_row_index("row").filter(pl.col("item").list.len() > 0)
    items = items.explode("item")
    columns = []
    for leaf in _flatten_column(items["item"].alias(lists.name)):
        leaf = leaf.dt.total_seconds() if leaf.dtype == pl.Duration else leaf
        cells = items.select("row", item=leaf.cast(pl.String)).drop_nulls()
        rows, texts = cells.group_by("row", maintain_order=True).agg(pl.col("item").str.join(", "))
        nulls = pl.repeat(None, len(lists), dtype=pl.String, eager=True)
        columns.append(nulls.scatter(rows, texts).alias(leaf.name))
    return columns
