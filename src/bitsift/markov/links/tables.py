"""The result tables of the links: their tests, support, effect curves and treatment responses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.markov.baseline.treatments import TreatmentTest
from bitsift.markov.links.effect_curves import LinkTerm, Record, describe_effect, format_partner
from bitsift.markov.links.structure import Structure, split_into_subsets

_KEY_SCHEMA = {"source": pl.String, "target": pl.String, "lag": pl.Int64}
_LINK_SCHEMA = _KEY_SCHEMA | {
    "bits": pl.Float64,
    "sign": pl.Int64,
    "shape": pl.String,
    "n": pl.Int64,
    "p_value": pl.Float64,
    "p_adjusted": pl.Float64,
    "partner": pl.String,
    "supported_in": pl.Int64,
    "tested_in": pl.Int64,
}
_SUPPORT_SCHEMA = _KEY_SCHEMA | {"part": pl.String, "n": pl.Int64, "relative_effect": pl.Float64}
_EFFECT_SCHEMA = _KEY_SCHEMA | {
    "value": pl.Float64,
    "category": pl.String,
    "when": pl.String,
    "effect": pl.Float64,
}
_MIN_SUBSET_ROWS = 8


@dataclass(frozen=True)
class _Link:
    """One link. `support` holds each subset's name, row count and relative effect."""

    key: Record
    bits: float
    statistics: Record
    support: list[tuple[str, int, float]]
    curve_points: list[Record]

    def to_record(self) -> Record:
        positive_count = sum(bool(relative_effect > 0) for _, _, relative_effect in self.support)
        counts = {"supported_in": positive_count, "tested_in": len(self.support)}
        return {**self.key, "bits": self.bits, **self.statistics, **counts}


def build_link_tables(structure: Structure) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Tabulate the significant links between different variables.

    Parameters
    ----------
    structure
        The output of `learn_structure`.

    Returns
    -------
    links : polars.DataFrame
        One row per link, in descending order of bits.
    support : polars.DataFrame
        Each link's relative effect in each replicate, or in each half of a single series.
    effects : polars.DataFrame
        The points of each lagged link's effect curves.
    """
    variable_index = structure.channels.variable_index
    terms_by_link: dict[tuple[int, int, int], list[LinkTerm]] = {}
    for selection in structure.selections:
        target = int(variable_index[selection.target])
        autoregressors = [target, *structure.derived_columns.get(target, [])]
        for selected in selection.terms:
            for member_index, (channel, lag) in enumerate(selected.test.term.members):
                if (source := int(variable_index[channel])) not in autoregressors:
                    link_term = LinkTerm(selected, selection.target, member_index)
                    terms_by_link.setdefault((source, target, lag), []).append(link_term)
    subset_names = split_into_subsets(structure.panel)[1]
    links = [
        _build_lagged_link(structure, subset_names, *key, link_terms)
        for key, link_terms in terms_by_link.items()
    ]
    links += [_build_treatment_link(structure, test) for test in _get_significant_tests(structure)]
    links.sort(key=lambda link: -link.bits)
    support = [
        link.key | {"part": name, "n": row_count, "relative_effect": relative_effect}
        for link in links
        for name, row_count, relative_effect in link.support
    ]
    effects = [link.key | point for link in links for point in link.curve_points]
    return (
        pl.DataFrame([link.to_record() for link in links], _LINK_SCHEMA),
        pl.DataFrame(support, _SUPPORT_SCHEMA),
        pl.DataFrame(effects, _EFFECT_SCHEMA),
    )


def _build_lagged_link(
    structure: Structure,
    subset_names: Sequence[str],
    source: int,
    target: int,
    lag: int,
    link_terms: list[LinkTerm],
) -> _Link:
    best = min(link_terms, key=lambda item: item.selected.log_p_adjusted)
    # A text target has one search per category. The most significant one represents the link.
    link_terms = [item for item in link_terms if item.target == best.target]
    sign, shape, curve_points = describe_effect(structure, source, link_terms)
    interactions = [item for item in link_terms if item.is_interaction]
    counts, ratios = best.selected.support
    subsets = np.flatnonzero((counts >= _MIN_SUBSET_ROWS) & ~np.isnan(ratios)).tolist()
    p_adjusted = math.exp(best.selected.log_p_adjusted) / structure.lagged_alpha_fraction
    names = structure.panel.names
    return _Link(
        key={"source": names[source], "target": names[target], "lag": lag},
        bits=sum(item.selected.test.bits for item in link_terms),
        statistics={
            "sign": sign,
            "shape": shape,
            "n": best.selected.test.row_count,
            "p_value": max(math.exp(best.selected.test.log_p), 1e-300),
            "p_adjusted": max(p_adjusted, 1e-300),
            "partner": format_partner(structure, interactions[0]) if interactions else None,
        },
        support=[(subset_names[index], int(counts[index]), ratios[index]) for index in subsets],
        curve_points=curve_points,
    )


def _get_significant_tests(structure: Structure) -> list[TreatmentTest]:
    """Return the significant test of most bits for each pair of treatment and variable."""
    best: dict[tuple[int, int], TreatmentTest] = {}
    for test in sorted(structure.treatment_tests, key=lambda test: -test.bits):
        if test.p_adjusted <= structure.alpha:
            best.setdefault((test.treatment, structure.channels.variable_index[test.channel]), test)
    return list(best.values())


def _build_treatment_link(structure: Structure, test: TreatmentTest) -> _Link:
    """Build a link of lag 0. Its support compares each replicate with those at the lowest dose."""
    panel, target = structure.panel, structure.channels.variable_index[test.channel]
    series = structure.channels.expand_levels(structure.levels)[test.channel]
    series = np.where(panel.time_index >= panel.onset, series, np.nan)
    means = panel.compute_replicate_means(series)
    doses = panel.compute_replicate_means(panel.values[test.treatment])
    doses[np.isnan(means)] = np.nan
    treated = np.flatnonzero(doses > np.nanmin(doses))
    differences = means[treated] - means[doses == np.nanmin(doses)].mean()
    counts = np.bincount(panel.replicate_index[~np.isnan(series)], minlength=len(means))
    ratios = differences / (differences.mean() or 1) if len(treated) else differences
    sign = 0 if panel.labels[target] else test.sign
    return _Link(
        key={"source": panel.names[test.treatment], "target": panel.names[target], "lag": 0},
        bits=test.bits,
        statistics={
            "sign": sign,
            "shape": {1: "raises", -1: "lowers", 0: "differs by category"}[sign],
            "n": test.replicate_count,
            "p_value": test.p_value,
            "p_adjusted": test.p_adjusted,
        },
        support=[
            (panel.replicates[index], int(counts[index]), ratio)
            for index, ratio in zip(treated.tolist(), ratios, strict=True)
        ],
        curve_points=[],
    )


def build_response_table(structure: Structure) -> pl.DataFrame:
    """Tabulate the significant responses to treatments.

    Parameters
    ----------
    structure
        The output of `learn_structure`.

    Returns
    -------
    polars.DataFrame
        The mean of each responding variable at each time and treatment level.
    """
    panel = structure.panel
    schema = {
        "source": pl.String(),
        "target": pl.String(),
        "level": pl.String(),
        "time": panel.time_grid.to_times(panel.time_index[:0]).dtype,
        "mean": pl.Float64(),
        "n": pl.UInt32(),
    }
    frames = [pl.DataFrame(schema=schema)]
    for test in _get_significant_tests(structure):
        target, labels = (
            structure.channels.variable_index[test.channel],
            panel.labels[test.treatment],
        )
        series = structure.channels.expand_levels(structure.levels)[test.channel]
        columns = {"dose": panel.values[test.treatment], "step": panel.time_index, "mean": series}
        means = _compute_response_means(pl.DataFrame(columns).drop_nans())
        level_names = [labels[int(dose)] if labels else f"{dose:.12g}" for dose in means["dose"]]
        frames.append(
            means.select(
                source=pl.lit(panel.names[test.treatment]),
                target=pl.lit(panel.names[target]),
                level=pl.Series(level_names),
                time=panel.time_grid.to_times(means["step"].to_numpy()),
                mean=structure.discretizations[target].from_level(means["mean"].to_numpy()),
                n="n",
            )
        )
    return pl.concat(frames)


def _compute_response_means(observations: pl.DataFrame) -> pl.DataFrame:
    """Average the column "mean" by dose and step, in sorted order, with the group sizes as "n"."""
    # The order of summation in a Polars grouped mean varies between runs, and so do its last bits.
    rows = observations.sort("dose", "step", maintain_order=True)
    groups = rows.group_by("dose", "step", maintain_order=True).len("n")
    counts = groups["n"].to_numpy()
    group_indices = np.repeat(np.arange(len(counts)), counts)
    return groups.with_columns(mean=np.bincount(group_indices, rows["mean"].to_numpy()) / counts)
