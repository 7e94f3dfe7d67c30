"""The result of `profile_trees`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

import polars as pl

from bitsift.data.formatting import format_count
from bitsift.data.result import SIGNIFICANCE_LEVEL, Result

_MAX_SUMMARY_ROWS = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TreeProfile(Result):
    """The mutual information between node labels and the root label, by level.

    With ``axis="height"`` or ``"length"``, each ``level`` below is a height or a phrase length.

    Attributes
    ----------
    source, n_trees, n_nodes, label_names
        The name of the input, its size, and its labels in natural sort order.
    informative_levels
        The levels whose adjusted p-value under the tree shuffle is at most 0.05. The tree shuffle
        determines them for every value of `null`.
    deepest_informative_level
        The largest informative level, or None.
    levels
        One row per level: counts, entropies, divergences, null bands and p-values.
    by_root
        One row per level and root label: the entropy of the node labels, and their divergence
        from the label distribution of the level.
    label_shares
        The fraction of each label among the nodes of each level.
    root_by_node
        The nonzero cells of each level's contingency table of root label by node label.
    correlations
        The correlation of each measure with the level.
    """

    kind: ClassVar[str] = "trees"
    null_reasons: ClassVar[Mapping[str, str]] = {
        "deepest_informative_level": "No level tells about the root, or nodes were not grouped "
        "by level.",
        **dict.fromkeys(
            ("p_value", "p_adjusted"), "Level 0 is the root itself, and is not tested."
        ),
        **dict.fromkeys(
            ("pearson", "spearman", "pearson_by_nodes"),
            "The measure is constant, or there are fewer than three levels.",
        ),
        **dict.fromkeys(
            ("kl_bits", "kl_node_bits", "kl_node_given_root_bits", "kl_root_given_node_bits"),
            "Infinite: the null never gives a label that level 0 has.",
        ),
    }

    source: str
    n_trees: int
    n_nodes: int
    label_names: tuple[str, ...]
    informative_levels: tuple[int, ...]
    deepest_informative_level: int | None
    levels: pl.DataFrame
    by_root: pl.DataFrame
    label_shares: pl.DataFrame
    root_by_node: pl.DataFrame
    correlations: pl.DataFrame

    @property
    def headline(self) -> str:
        """The informative levels in one sentence."""
        axis = self.settings["axis"]
        if not self.informative_levels:
            return f"No {axis} tells more about the root than chance would"
        if axis == "level":
            return f"Nodes tell about the root down to level {self.deepest_informative_level}"
        n_informative = len(self.informative_levels)
        if len(_find_consecutive_runs(self.informative_levels)) > 1:
            return f"Nodes tell about the root at {n_informative:,} of {len(self.levels):,} {axis}s"
        ranges = _format_ranges(self.informative_levels)
        return f"Nodes tell about the root at {axis}{'s' * (n_informative > 1)} {ranges}"

    def format_evidence(self) -> str:
        """Describe the test behind the headline.

        Returns
        -------
        str
            The significant levels, the significance level and the number of resamples.
        """
        ranges = _format_ranges(self.informative_levels) or "none"
        return (
            f"Significant {self.settings['axis']}s: {ranges} (p ≤ {SIGNIFICANCE_LEVEL}, corrected "
            f"for testing them all, against {self.settings['resamples']:,} shuffles of whole "
            "trees)."
        )

    def summary(self) -> str:
        """Summarise the result as text.

        Returns
        -------
        str
            The headline, its evidence, and the measures of the first tested levels.
        """
        tested_levels = self.levels.drop_nulls("p_value")
        lines = [
            f"{format_count(self.n_trees, 'tree')}, {format_count(self.n_nodes, 'node')}, "
            f"{format_count(len(self.label_names), 'label')}.",
            f"{self.headline}.",
            self.format_evidence(),
            "",
            f"{self.settings['axis']:>6} {'nodes':>10} {'trees':>9} {'bits':>8} {'less bias':>10}"
            f"  corrected p ({self.settings['null']})",
        ]
        lines += [
            f"{row['level']:>6} {row['nodes']:>10,} {row['trees']:>9,} "
            f"{row['mutual_information_bits']:>8.4f} {row['adjusted_information_bits']:>10.4f}"
            f"  {row['p_adjusted']:.3g}"
            for row in tested_levels.head(_MAX_SUMMARY_ROWS).iter_rows(named=True)
        ]
        if len(tested_levels) > _MAX_SUMMARY_ROWS:
            lines.append(f"... and {len(tested_levels) - _MAX_SUMMARY_ROWS:,} more.")
        if self.settings["weighted"]:
            lines.append("Bits are weighted by each row's share of the nodes below the roots.")
        return "\n".join(lines)


def _find_consecutive_runs(numbers: tuple[int, ...]) -> list[list[int]]:
    """Split ascending integers into runs of consecutive values."""
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]


def _format_ranges(numbers: tuple[int, ...]) -> str:
    """Format ascending integers as a list of ranges.

    Examples
    --------
    >>> _format_ranges((1, 2, 3, 5))
    '1 to 3, 5'
    """
    ranges = [
        f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0])
        for run in _find_consecutive_runs(numbers)
    ]
    return ", ".join(ranges if len(ranges) <= 12 else [*ranges[:10], "...", ranges[-1]])
