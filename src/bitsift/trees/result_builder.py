"""The tables and notes of a `TreeProfile`."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bitsift.data.result import SIGNIFICANCE_LEVEL
from bitsift.trees.counts import LevelCounts
from bitsift.trees.measures import compute_root_measures

_LEADING_COLUMNS = (
    *("group", "nodes", "trees", "share", "mutual_information_bits"),
    *("adjusted_information_bits", "p_value", "p_adjusted"),
)


def build_tables(
    counts: LevelCounts, cells: pl.DataFrame, levels: pl.DataFrame, first_group: int, weighted: bool
) -> dict[str, pl.DataFrame]:
    """Build the tables of the result, keyed by field name."""
    n_nodes = levels["nodes"].to_numpy()
    is_root_group = np.arange(len(n_nodes)) < first_group
    weights = np.where(is_root_group, 0, n_nodes / n_nodes[first_group:].sum())
    label_names = pl.Series(counts.label_names, dtype=pl.String)

    def decode_table(table: pl.DataFrame) -> pl.DataFrame:
        """Replace group indices by levels and label codes by names, and apply the weights."""
        groups = table["group"].to_numpy()
        if weighted:
            table = table.with_columns(pl.col("^.*_bits$") * pl.Series(weights[groups]))
        names = {key: label_names.gather(table[key]) for key in ("root", "label") if key in table}
        return table.with_columns(group=counts.groups[groups], **names).rename({"group": "level"})

    levels = levels.with_columns(share=n_nodes / n_nodes.sum())
    label_fractions = cells.group_by("group", "label").agg(
        pl.col("nodes").sum(), share=pl.col("p_label").first()
    )
    return {
        "levels": decode_table(levels.select(*_LEADING_COLUMNS, pl.exclude(_LEADING_COLUMNS))),
        "by_root": decode_table(compute_root_measures(cells)),
        "label_shares": decode_table(label_fractions.sort("group", "label")),
        "root_by_node": decode_table(cells.select("group", "root", "label", "nodes")),
    }


def build_notes(counts: LevelCounts, null: str, resamples: int) -> Iterator[str]:
    """Yield a note for each condition that makes the test powerless or anti-conservative."""
    trees_per_root = np.bincount(counts.root_labels)
    if np.count_nonzero(trees_per_root) == 1:
        name = counts.label_names[counts.root_labels[0]]
        yield f"Every root has the label {name!r}, so there is nothing about it for nodes to tell."
    elif trees_per_root.max() == 1:
        yield "No two roots share a label, so shuffling them changes nothing and finds nothing."
    if 1 / (resamples + 1) > SIGNIFICANCE_LEVEL:
        yield f"With {resamples} resamples no p-value can reach {SIGNIFICANCE_LEVEL}. Use 1,000."
    if null == "within-level":
        yield "Permuting a table's rows cannot change its entropies, so every p-value is 1."
    elif null != "tree-shuffle":
        yield (
            f"The null {null!r} treats the nodes of a tree as independent, so its p-values may be "
            "too small. The informative levels come from shuffling whole trees."
        )
