"""The result of `measure_patterns`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from bitsift.data.result import NOT_IN_JSON, SIGNIFICANCE_LEVEL, Result

_MAX_SUMMARY_ROWS = 20
_UNDEFINED_H_REASON = "Only one of the two states occurs, or there are no three units in a row."
#: The array columns whose flattened columns are named and not numbered.
_FLATTENED_NAMES = frozendict(h_interval=("h_low", "h_high"))
_HEADLINES = frozendict(alternates="The two states alternate", clumps="The two states clump")


@dataclass(frozen=True)
class Preview:
    """The first units of one sequence, or the top left corner of a grid, for the report.

    Attributes
    ----------
    sequence_index
        The row of the sequence in `PatternResult.sequences`.
    states
        The state of each unit.
    characters
        For a text, the character of each unit.
    """

    sequence_index: int
    states: np.ndarray
    characters: str = ""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PatternResult(Result):
    """The local pattern statistics of one or more sequences, or of a grid.

    With one sequence, the columns of `sequences` are also attributes: ``n``, ``z``, ``h``,
    ``h_interval``, ``p_value`` and the rest.

    Attributes
    ----------
    source, states
        The name of the input, and descriptions of the states A and B.
    sequences
        One row per sequence: h with its interval and tests, and the variables x, y, w and z.
    triplets
        The count of each triplet over all sequences, and its expected counts at each sequence's
        h and at h = 1.
    windows, changes
        With `window`: h in each window, and the change points of h or of the fraction of A.
    clusters, stability_curve
        With `cluster`: the clusters of sequences, and the stability of each number of clusters.
    """

    kind: ClassVar[str] = "patterns"
    null_reasons: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("h", "p_value", "p_adjusted", "pattern", "cluster"), _UNDEFINED_H_REASON),
        **dict.fromkeys(("h_before", "h_after"), _UNDEFINED_H_REASON),
        **dict.fromkeys(
            ("h_interval", "h_low", "h_high"), "h is undefined, or the data set it no upper bound."
        ),
        **dict.fromkeys(("x", "y", "w", "z", "x1"), "The sequence is too short for this pattern."),
        "expected": "h is outside the range in which the grid has a solution.",
    }

    source: str
    states: tuple[str, str]
    sequences: pl.DataFrame
    triplets: pl.DataFrame
    windows: pl.DataFrame = field(default_factory=pl.DataFrame)
    changes: pl.DataFrame = field(default_factory=pl.DataFrame)
    clusters: pl.DataFrame = field(default_factory=pl.DataFrame)
    stability_curve: pl.DataFrame = field(default_factory=pl.DataFrame)
    preview: Preview = field(metadata=NOT_IN_JSON)

    def __getattr__(self, name: str) -> Any:
        sequences = vars(self).get("sequences")
        if sequences is None or name not in sequences.columns:
            raise AttributeError(f"'PatternResult' object has no attribute {name!r}")
        if len(sequences) > 1:
            raise AttributeError(f"The result has several sequences. Use .sequences[{name!r}].")
        value = sequences[name][0]
        return tuple(value) if isinstance(value, pl.Series) else value

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables that the analysis computed.

        Returns
        -------
        dict of str to polars.DataFrame
            The tables by name, with the array columns of `sequences` flattened.
        """
        tables = {name: table for name, table in super().tables().items() if table.width}
        return tables | {"sequences": self.flatten_sequences()}

    def flatten_sequences(self) -> pl.DataFrame:
        """Expand the array columns of `sequences` into scalar columns.

        Returns
        -------
        polars.DataFrame
            `sequences` with the columns h_low, h_high, x1, x2, y1 and so on.
        """
        columns = []
        for name, dtype in self.sequences.schema.items():
            if isinstance(dtype, pl.Array):
                names = _FLATTENED_NAMES.get(name) or [f"{name}{i + 1}" for i in range(dtype.size)]
                columns += [pl.col(name).arr.get(i).alias(alias) for i, alias in enumerate(names)]
            else:
                columns.append(pl.col(name))
        return self.sequences.select(columns).fill_nan(None)

    @property
    def headline(self) -> str:
        """The main finding in one sentence."""
        n_sequences = len(self.sequences)
        if n_sequences == 1:
            finding = _HEADLINES.get(self.pattern, "No interaction beyond chance")
            return f"{finding}: h = {self.h:.3g}"
        all_counts = Counter(self.sequences["pattern"])
        counts = {pattern: all_counts[pattern] for pattern in _HEADLINES if all_counts[pattern]}
        if not counts:
            return f"None of {n_sequences:,} sequences shows an interaction beyond chance"
        # A pattern's name is a verb, whose plural drops the final "s".
        if n_sequences in counts.values():
            subject = "Both" if n_sequences == 2 else f"All {n_sequences:,}"
            return f"{subject} sequences {next(iter(counts))[:-1]}"
        clauses = (f"{n:,} {verb if n == 1 else verb[:-1]}" for verb, n in counts.items())
        return f"Of {n_sequences:,} sequences, {' and '.join(clauses)}"

    def format_evidence(self) -> list[str]:
        """Describe the statistics behind the headline, and any change points and clusters.

        Returns
        -------
        list of str
            The lines of the description.
        """
        if len(self.sequences) == 1:
            low, high = self.h_interval
            p_text, fit_p_text = _format_p_value(self.p_value), _format_p_value(self.fit_p_value)
            lines = [f"95% interval {low:.3g} to {high:.3g}; {p_text} against h = 1."]
            if self.fit_p_value <= SIGNIFICANCE_LEVEL:
                lines.append(
                    f"One parameter is not enough ({fit_p_text}): units two apart "
                    f"interact too, with g = {self.next_nearest_g:.3g}."
                )
            else:
                lines.append(f"The data do not call for a second parameter ({fit_p_text}).")
        else:
            low, median, high = np.quantile(self.sequences["h"].drop_nulls(), [0.25, 0.5, 0.75])
            lines = [
                f"The median h is {median:.3g}, and the middle half lies from {low:.3g} to "
                f"{high:.3g}. Each is tested at a false discovery rate of {SIGNIFICANCE_LEVEL:.0%}."
            ]
        if self.windows.width:
            n_changes = len(self.changes)
            count_text = "one change" if n_changes == 1 else f"{n_changes:,} changes"
            lines.append(
                f"The windows show {count_text} beyond chance, in h or in the share of A."
                if n_changes
                else "The windows show no change in h beyond chance."
            )
        if self.clusters.width:
            n_clusters = len(self.clusters)
            lines.append(
                f"The sequences fall into {n_clusters} clusters."
                if n_clusters > 1
                else "They form no separate clusters."
            )
        return lines

    def summary(self) -> str:
        """Summarise the result as text.

        Returns
        -------
        str
            The headline, its evidence, and the first sequences, change points and clusters.
        """
        lines = [
            f"{self.sequences['n'].sum():,} units. A: {self.states[0]}. B: {self.states[1]}.",
            f"{self.headline}.",
            *self.format_evidence(),
        ]
        if 1 < len(self.sequences) <= _MAX_SUMMARY_ROWS:
            lines += [
                f"  {row['id'][:28]:<28} h = {row['h']:.3f} ({row['h_interval'][0]:.3f} to "
                f"{row['h_interval'][1]:.3f})  {row['pattern']}"
                for row in self.sequences.drop_nulls("h").iter_rows(named=True)
            ]
        lines += [
            (f"  {row['id']}, unit" if len(self.sequences) > 1 else "  Unit")
            + f" {row['position']:,}: h goes from {_format_h(row['h_before'])}"
            + f" to {_format_h(row['h_after'])}"
            + f", and A from {row['x1_before']:.0%} to {row['x1_after']:.0%}"
            + (f", near {row['near']}" if row["near"] else "")
            for row in self.changes.head(_MAX_SUMMARY_ROWS).iter_rows(named=True)
        ]
        if len(self.changes) > _MAX_SUMMARY_ROWS:
            lines.append(f"  ... and {len(self.changes) - _MAX_SUMMARY_ROWS:,} more.")
        lines += [
            f"  Cluster {row['cluster']}: {row['size']:,} sequences, h = {row['h']:.3g}, "
            f"g = {row['next_nearest_g']:.3g}, {row['x1']:.0%} A"
            for row in self.clusters.head(_MAX_SUMMARY_ROWS).iter_rows(named=True)
            if len(self.clusters) > 1
        ]
        return "\n".join(lines)


def _format_h(h: float | None) -> str:
    return "undefined" if h is None else f"{h:.3g}"


def _format_p_value(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
