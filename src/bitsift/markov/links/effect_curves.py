"""The effect curves of a lagged link, and the classification of their shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitsift.markov.links.selected_terms import SelectedTerm
from bitsift.markov.links.structure import Structure
from bitsift.markov.regression.basis_functions import CENTRAL_QUANTILES

#: One row of a table, by column name.
type Record = dict[str, object]

#: The quantile indices, near 1/6 and 5/6, at which the partner of an interaction is fixed.
_PARTNER_QUANTILES = frozendict(low=7, high=-8)


@dataclass(frozen=True)
class LinkTerm:
    """One member of a selected term. A link consists of those with equal source, target and lag.

    Attributes
    ----------
    selected, target
        The term, and its target channel.
    member_index
        The index of the link's source in the term's members.
    """

    selected: SelectedTerm
    target: int
    member_index: int

    @property
    def is_interaction(self) -> bool:
        """Whether the term is a product of two channels."""
        return self.selected.test.term.is_interaction


def format_partner(structure: Structure, link_term: LinkTerm) -> str:
    """Format the other variable and lag of an interaction."""
    channel, lag = link_term.selected.test.term.members[1 - link_term.member_index]
    return f"{structure.panel.names[structure.channels.variable_index[channel]]} at lag {lag}"


def describe_effect(
    structure: Structure, source: int, link_terms: Sequence[LinkTerm]
) -> tuple[int, str, list[Record]]:
    """Return a link's sign, the name of its shape, and the points of its effect curves."""
    states, target = structure.discretizations[source], link_terms[0].target
    channel, baseline = structure.channels.get_first_channel(source), structure.baseline
    anomaly_quantiles = structure.bases[channel].quantiles
    quantiles = baseline.mean[channel] + baseline.standard_deviation[channel] * anomaly_quantiles
    min_level = np.nanmin(structure.levels[source])
    grid = states.centres if states.labels else np.unique(quantiles[2:-2].clip(min_level))
    central = (
        quantiles[CENTRAL_QUANTILES] if np.ptp(quantiles[CENTRAL_QUANTILES]) > 0 else quantiles
    )
    main_effects = [item for item in link_terms if not item.is_interaction]
    interactions = [item for item in link_terms if item.is_interaction][:1]
    conditions: dict[str | None, int] = {None: 0}
    if interactions:
        partner = format_partner(structure, interactions[0])
        conditions = {f"{partner} {name}": index for name, index in _PARTNER_QUANTILES.items()}
    values = [None] * len(grid) if states.labels else states.from_level(grid).tolist()
    labels: Sequence[str | None] = states.labels or [None] * len(grid)
    points, signs = list[Record](), set()
    for condition, quantile_index in conditions.items():
        effect = _evaluate_effect(structure, main_effects + interactions, grid, quantile_index)
        changes = _to_original_units(structure, target, effect).tolist()
        points += [
            {"value": value, "category": label, "when": condition, "effect": change}
            for value, label, change in zip(values, labels, changes, strict=True)
        ]
        if interactions:
            effect = _evaluate_effect(
                structure, main_effects + interactions, central, quantile_index
            )
            signs.add(_classify_shape(effect)[0])
    if not main_effects or signs == {1, -1}:
        return 0, "jointly", points
    effect = _evaluate_effect(structure, main_effects, grid if states.labels else central, 0)
    return *_describe_shape(structure, source, target, effect), points


def _evaluate_effect(
    structure: Structure, link_terms: Sequence[LinkTerm], levels: np.ndarray, quantile_index: int
) -> np.ndarray:
    """Return the effect in standard deviations at the source's `levels`.

    The partner of an interaction is fixed at its quantile of index `quantile_index`.
    """
    baseline, total = structure.baseline, np.zeros(len(levels))
    for item in link_terms:
        members, coefficients = item.selected.test.term.members, item.selected.coefficients
        channel = members[item.member_index][0]
        basis, code = structure.bases[channel], structure.channels.category_code[channel]
        functions = basis.main_functions
        if item.is_interaction:
            partner = structure.bases[members[1 - item.member_index][0]]
            knot = np.searchsorted(partner.knots, partner.quantiles[quantile_index] - 1e-9)
            functions = basis.interaction_factors
            coefficients = coefficients * partner.interaction_factors[: len(coefficients), knot]
        values = levels == code if code >= 0 else levels
        anomalies = (values - baseline.mean[channel]) / baseline.standard_deviation[channel]
        total += np.interp(anomalies, basis.knots, coefficients @ functions[: len(coefficients)])
    return total


def _describe_shape(
    structure: Structure, source: int, target: int, effect: np.ndarray
) -> tuple[int, str]:
    """Return the sign and the description of an effect on the channel `target`."""
    code = structure.channels.category_code[target]
    target_labels = structure.discretizations[structure.channels.variable_index[target]].labels
    suffix = f" the chance of {target_labels[code]}" if code >= 0 else ""
    if labels := structure.discretizations[source].labels:
        strongest = int(np.abs(effect - np.median(effect)).argmax()) if len(effect) > 2 else 1
        verb = "raises" if effect[strongest] > np.median(effect) else "lowers"
        return 0, f"{labels[strongest]} {verb}{suffix or ' it'}"
    sign, shape = _classify_shape(effect)
    return (0, shape + suffix) if sign and suffix else (sign, shape)


def _classify_shape(effect: np.ndarray) -> tuple[int, str]:
    """Return the sign and the shape of an effect that is sampled at evenly spaced quantiles."""
    max_increase = np.max(effect - np.minimum.accumulate(effect))
    max_decrease = np.max(np.maximum.accumulate(effect) - effect)
    if max_decrease < 0.4 * max_increase:
        return 1, "raises"
    if max_increase < 0.4 * max_decrease:
        return -1, "lowers"
    middle = np.array_split(effect, 3)[1].mean()
    if (effect[0] - middle) * (effect[-1] - middle) <= 0:
        return 0, "up and down"
    return 0, "U-shaped" if middle < effect[0] else "hump-shaped"


def _to_original_units(structure: Structure, channel: int, effect: np.ndarray) -> np.ndarray:
    """Convert an effect in standard deviations to a change of the target from its mean level."""
    mean, scale = structure.baseline.mean[channel], structure.baseline.standard_deviation[channel]
    states = structure.discretizations[structure.channels.variable_index[channel]]
    change: np.ndarray = states.from_level(mean + scale * effect) - states.from_level(
        np.array(mean)
    )
    return change
