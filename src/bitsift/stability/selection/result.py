"""The result of `choose_k`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.stability.metrics.agreement import TruthScore

_NOT_MEASURED = "Not measured for this k, or measured only once."
_MAX_SUMMARY_CLUSTERS = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Choice(Result):
    """The selected number of clusters, the clustering, and its scores.

    Attributes
    ----------
    k
        The number of clusters; 1 if there is no significant cluster structure.
    reason
        One sentence that explains the selection.
    runners_up
        Other values of k with good scores, best first.
    p_value
        The fraction of uniform null samples whose clusters are at least as well separated.
    method
        The selected algorithm and scaling.
    source, columns
        The name of the input, and the columns that were clustered.
    labels
        Each row's cluster, numbered in descending order of size; -1 for an excluded row.
    consensus_labels, confidence
        Each row's most frequent cluster in the resamples, and its relative frequency.
    clusters
        Each cluster's size, its mean Jaccard index in the resamples, and the fraction of
        resamples in which that index is at most 0.5 (`dissolved`).
    stability_curve
        For each k, the criterion's `score` with its standard error and its components.
    checks
        The prediction strength and Lange's instability of the best values of k.
    comparison
        The best k and score of each method that was searched.
    runs
        The score of each run at each k.
    centres
        Each cluster's mean of each column, and its distance from the overall mean in standard
        deviations.
    assignments
        The input rows with their clusters.
    picture, picture_axes
        A two-dimensional projection of the rows, and its axis titles if the axes are columns.
    truth
        The agreement with the ground-truth labels, if any were given.
    uses_connected_components
        Whether the clusters are the connected components of the neighbour graph.
    """

    kind: ClassVar[str] = "choose-k"
    null_reasons: ClassVar[Mapping[str, str]] = frozendict(
        p_value="No clustering was a candidate, so none was tested.",
        truth="No known labels were given.",
        score="The method found no clusters, or the score is undefined for this k.",
        confidence="The row was left out, or fell in no resample.",
        standard_error=_NOT_MEASURED,
        agreement_error=_NOT_MEASURED,
        prediction_strength=_NOT_MEASURED,
    )

    k: int
    reason: str
    runners_up: tuple[int, ...]
    p_value: float | None
    method: str
    source: str
    columns: tuple[str, ...]
    labels: np.ndarray
    consensus_labels: np.ndarray
    confidence: np.ndarray
    clusters: pl.DataFrame
    stability_curve: pl.DataFrame
    checks: pl.DataFrame
    comparison: pl.DataFrame
    runs: pl.DataFrame
    centres: pl.DataFrame = field(metadata=NOT_IN_JSON)
    assignments: pl.DataFrame = field(metadata=NOT_IN_JSON)
    picture: pl.DataFrame = field(metadata=NOT_IN_JSON)
    picture_axes: tuple[str, str] | None = field(metadata=NOT_IN_JSON)
    truth: TruthScore | None
    uses_connected_components: bool = field(default=False, metadata=NOT_IN_JSON)

    @property
    def headline(self) -> str:
        """The number of clusters and the source, as a title."""
        count_text = f"{self.k} clusters" if self.k > 1 else "No clear clusters (k = 1)"
        return f"{count_text} in {self.source}"

    def summary(self) -> str:
        """Format the result for a terminal.

        Returns
        -------
        str
            The selected k, the reason, and the size and stability of the 20 largest clusters.
        """
        lines = [
            f"{self.headline}, from {np.sum(self.labels >= 0):,} rows by {self.method}.",
            self.reason,
        ]
        if self.runners_up:
            lines.append(f"Next best: k = {', '.join(map(str, self.runners_up))}.")
        if self.k > 1:
            lines += ["", "cluster     rows  stability"]
            listed = self.clusters.select("cluster", "size", "stability").head(
                _MAX_SUMMARY_CLUSTERS
            )
            for cluster, size, stability in listed.iter_rows():
                lines.append(f"{cluster:>7} {size:>8,} {stability:>10.2f}")
            if omitted_count := len(self.clusters) - len(listed):
                lines.append(f"and {omitted_count} more")
        if self.truth:
            lines += ["", self.truth.summary()]
        return "\n".join(lines)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables of the output directory.

        Returns
        -------
        dict
            The non-empty tables other than `picture`, and the confusion table of `truth`, by file
            name without ``.csv``.
        """
        tables = super().tables() | ({"confusion": self.truth.confusion} if self.truth else {})
        return {name: table for name, table in tables.items() if len(table) and name != "picture"}
