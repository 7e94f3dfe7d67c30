"""A simulated survey of five lake types, for `bitsift choose-k --example`."""

import numpy as np
import polars as pl

from bitsift.data.table import Table

#: Each column's name, its standard deviation within a lake type, and its number of decimals.
_COLUMNS = (("ph", 0.22, 2), ("conductivity", 32, 0), ("colour", 9, 0), ("phosphorus", 6, 1))
#: Each lake type's row count and column means.
_LAKE_TYPES = frozendict(
    alpine=(140, (6.7, 110, 30, 20)),
    chalk=(110, (8.2, 420, 35, 28)),
    farmland=(90, (7.8, 380, 60, 65)),
    bog=(60, (5.1, 120, 110, 30)),
    forest=(35, (6.4, 190, 80, 42)),
)


def generate_lake_table() -> Table:
    """Generate the example table, with a fixed seed.

    Returns
    -------
    Table
        An identifier, four measurements in different units, and the ground-truth column `kind`.
    """
    rng = np.random.default_rng(0)
    labels = rng.permutation(
        [name for name, (row_count, _) in _LAKE_TYPES.items() for _ in range(row_count)]
    )
    means = np.array([_LAKE_TYPES[label][1] for label in labels])
    columns = {
        name: rng.normal(mean, standard_deviation).round(decimals)
        for mean, (name, standard_deviation, decimals) in zip(means.T, _COLUMNS, strict=True)
    }
    frame = pl.DataFrame({"lake_id": np.arange(1, len(labels) + 1), **columns, "kind": labels})
    return Table(frame, "the simulated lakes")
