"""The nodes of a context tree as sentences, in the original units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bitsift.markov.links.structure import Structure
from bitsift.markov.model.context_tree import BASELINE, CATEGORY, DIFFERENCE, Context, Node
from bitsift.markov.model.predictor import Predictor

#: Besides the leaves, the internal nodes with at most this many conditions become rules.
_MAX_INTERNAL_CONDITIONS = 2
_DIRECTIONS = ("falls", "stays the same", "rises")
#: The columns of rules.csv and the keys in result.json, in the order of the fields of `Rule`.
_RULE_SCHEMA = {
    "target": pl.String(),
    "rule": pl.String(),
    "cases": pl.Int64(),
    "share": pl.Float64(),
    "usual_share": pl.Float64(),
    "bits": pl.Float64(),
    "sources": pl.List(pl.String),
    "conditions": pl.Int64(),
    "is_super_state": pl.Boolean(),
}

#: The splits on one context: each threshold, and whether the path takes the second child.
type Decisions = list[tuple[float, bool]]


class Rule(NamedTuple):
    """The outcome of a variable in the rows that satisfy a node's conditions.

    Attributes
    ----------
    target, text
        The variable's name, and the rule as a sentence.
    row_count, frequency, marginal_frequency
        The number of rows that satisfy the conditions, and the outcome's relative frequency in
        them and in all rows.
    bits
        The KL divergence of those rows' outcomes from the marginal, times their fraction of rows.
    sources, condition_count
        The other variables in the conditions, and the number of conditions.
    is_super_state
        True for a leaf, and False for an internal node, which aggregates several leaves.
    """

    target: str
    text: str
    row_count: int
    frequency: float
    marginal_frequency: float
    bits: float
    sources: list[str]
    condition_count: int
    is_super_state: bool


def build_rule_table(rules: Sequence[Rule]) -> pl.DataFrame:
    """Tabulate rules.

    Parameters
    ----------
    rules
        The rules from `fit_model`.

    Returns
    -------
    polars.DataFrame
        One row per rule, with the columns of rules.csv.
    """
    return pl.DataFrame(rules, _RULE_SCHEMA, orient="row")


def extract_rules(
    structure: Structure,
    variable: int,
    predictor: Predictor,
    nodes: Sequence[Node],
    rows: np.ndarray,
) -> list[Rule]:
    """Describe the nodes of the tree of `variable`, which was grown on `rows`."""
    if len(nodes) == 1:
        return []
    names, name = structure.panel.names, structure.panel.names[variable]
    outcomes, phrases = _classify_outcomes(structure, variable, rows)
    totals = np.bincount(outcomes + 1, minlength=len(phrases) + 1)[1:]
    marginal = totals / max(int(totals.sum()), 1)
    paths: list[dict[Context, Decisions]] = [{}]
    rules = []
    for index, node in enumerate(nodes[1:], start=1):
        *context_fields, first_child = predictor.splits[node.parent].tolist()
        context, parent_path = Context(*context_fields), paths[node.parent]
        decision = (float(predictor.thresholds[node.parent]), index != first_child)
        paths.append(path := parent_path | {context: [*parent_path.get(context, []), decision]})
        counts = np.bincount(outcomes[node.rows] + 1, minlength=len(phrases) + 1)[1:]
        row_count = int(counts.sum())
        if (node.children and len(path) > _MAX_INTERNAL_CONDITIONS) or not row_count:
            continue
        frequencies = counts / row_count
        divergences = frequencies * np.log2((frequencies + 1e-12) / (marginal + 1e-12))
        best = int(divergences.argmax())
        conditions = " and ".join(_format_condition(structure, *item) for item in path.items())
        sources = dict.fromkeys(item.variable for item in path if item.kind != BASELINE)
        outcome = f"{name} {phrases[best]}: {frequencies[best]:.0%} of {row_count:,} cases"
        rules.append(
            Rule(
                target=name,
                text=f"When {conditions}, {outcome}",
                row_count=row_count,
                frequency=float(frequencies[best]),
                marginal_frequency=float(marginal[best]),
                bits=float(divergences.sum() * row_count / len(rows)),
                sources=[names[source] for source in sources if source != variable],
                condition_count=len(path),
                is_super_state=not node.children,
            )
        )
    return rules


def _classify_outcomes(
    structure: Structure, variable: int, rows: np.ndarray
) -> tuple[np.ndarray, Sequence[str]]:
    """Return each row's outcome index, or -1 if it is missing, and a phrase for each outcome."""
    states, values = structure.discretizations[variable], structure.panel.values[variable]
    directions = np.sign(values[rows] - values[rows - 1]) + 1
    if states.scheme == "category":
        return states.encode(values[rows]), [f"is {name}" for name in states.get_state_names()]
    if np.isnan(directions).mean() > 0.5:
        median = np.median(values[rows])
        phrases = [f"is {side} {states.format_value(median)}" for side in ("at most", "above")]
        return (values[rows] > median).astype(int), phrases
    return np.nan_to_num(directions, nan=-1).astype(int), _DIRECTIONS


def _format_condition(structure: Structure, context: Context, decisions: Decisions) -> str:
    low = max((threshold for threshold, is_right in decisions if is_right), default=-math.inf)
    high = min((threshold for threshold, is_right in decisions if not is_right), default=math.inf)
    if context.kind == BASELINE:
        return _format_baseline_condition(structure, context.variable, low, high)
    panel, states = structure.panel, structure.discretizations[context.variable]
    subject = (
        f"{panel.names[context.variable]} {panel.time_grid.format_duration(context.lag)} ago was"
    )
    if context.kind == CATEGORY:
        if low > -math.inf:
            return f"{subject} {states.labels[int(low)]}"
        return f"{subject} not {' or '.join(states.labels[int(code)] for code, _ in decisions)}"
    if context.kind == DIFFERENCE:
        if low > 0 or high < 0:
            return f"{subject} {'rising' if low > 0 else 'falling'}"
        trend = "not rising" if math.isinf(low) else "not falling" if math.isinf(high) else "steady"
        return f"{subject} {trend}"
    edges = states.to_level(states.edges)
    first, last = np.searchsorted(edges, low, "right"), np.searchsorted(edges, high, "left")
    is_zero_state = first == 0 and states.log_offset and not states.centres[0]
    if first == last and (states.scheme == "category" or is_zero_state):
        return f"{subject} {states.centres[first]:.12g}"
    lower = states.format_value(states.edges[first - 1]) if first else None
    upper = states.format_value(states.edges[last]) if last < len(edges) else None
    return f"{subject} {_format_interval(lower, upper)}"


def _format_baseline_condition(structure: Structure, channel: int, low: float, high: float) -> str:
    variable = structure.channels.variable_index[channel]
    code = structure.channels.category_code[channel]
    states, name = structure.discretizations[variable], structure.panel.names[variable]

    def format_bound(level: float) -> str | None:
        if math.isinf(level):
            return None
        value = float(states.from_level(np.array(level)))
        return f"{value:.0%}" if code >= 0 else states.format_value(value)

    subject = f"chance of {name} being {states.labels[code]}" if code >= 0 else name
    interval = _format_interval(format_bound(low), format_bound(high))
    return f"the usual {subject} at this time is {interval}"


def _format_interval(lower: str | None, upper: str | None) -> str:
    if lower is None:
        return f"below {upper}"
    return f"above {lower}" if upper is None else f"from {lower} to {upper}"
