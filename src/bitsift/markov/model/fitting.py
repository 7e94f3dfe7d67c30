"""Fitting of each variable's predictor, given the learned structure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bitsift.markov.links.selected_terms import SelectedTerm
from bitsift.markov.links.structure import Structure, get_effective_jobs
from bitsift.markov.model.context_tree import (
    BASELINE,
    CATEGORY,
    DIFFERENCE,
    LEVEL,
    Context,
    Node,
    TreeBuilder,
    estimate_node_distributions,
)
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.predictor import VALUES_PER_OUTCOME, Predictor
from bitsift.markov.model.rules import Rule, extract_rules
from bitsift.markov.regression.basis_functions import N_KNOTS, evaluate_piecewise_linear
from bitsift.markov.series.discretization import compute_steady_band
from bitsift.markov.series.panel import TREATMENT, apply_lag
from bitsift.resampling.parallel import parallel_map

#: The quantiles that bin a continuous variable into the classes on which its tree is grown.
_SPLIT_QUANTILES = np.array([0.1, 0.35, 0.65, 0.9])
#: The marginal probabilities of the residual bins that are a continuous variable's outcomes.
_OUTCOME_PRIOR = np.diff(np.array([0, 1, 3, 7, 14, 24, 36, 50, 64, 76, 86, 93, 97, 99, 100])) / 100
_MAX_DISCRETE_STATES = 32


@dataclass(frozen=True)
class _VariableFit:
    """A variable's predictor and rules, and its quantile residual in each row."""

    predictor: Predictor
    rules: list[Rule]
    quantile_residuals: np.ndarray


def fit_model(structure: Structure, n_jobs: int | None) -> tuple[FittedModel, list[Rule]]:
    """Grow the context tree of every variable.

    Parameters
    ----------
    structure
        The learned structure, without amplitude modulations.
    n_jobs
        The number of workers.

    Returns
    -------
    model : FittedModel
    rules : list of Rule
        The nodes of the trees as sentences.
    """
    panel, n_jobs = structure.panel, get_effective_jobs(structure.panel, n_jobs)
    variables = range(len(panel.names))
    fits = parallel_map(
        _fit_variable, variables, shared=(structure,), n_jobs=n_jobs, label="Growing trees"
    )
    predictors = [fit.predictor for fit in fits]
    order = max(predictor.order for predictor in predictors)
    rows = np.flatnonzero(panel.replicate_index == panel.replicate_index[-1])[structure.max_lag :]
    last_rows = panel.select_rows(rows[-2 * order - 8 :])
    model = FittedModel(
        last_rows=replace(last_rows, values=np.ascontiguousarray(last_rows.values)),
        discretizations=structure.discretizations,
        channels=structure.channels,
        baseline=structure.baseline,
        knots=np.array([basis.knots for basis in structure.bases]),
        predictors=predictors,
        noise_mixing=_estimate_noise_mixing(np.array([fit.quantile_residuals for fit in fits])),
        is_integer=[not np.nansum(np.abs(row - row.round())) for row in panel.values],
    )
    return model, [rule for fit in fits for rule in fit.rules]


def _fit_variable(structure: Structure, variable: int) -> _VariableFit:
    """Fit one predictor, using only the variable's own lags and its links."""
    variable_index, levels = structure.channels.variable_index, structure.levels[variable]
    selections = [item for item in structure.selections if variable_index[item.target] == variable]
    selected = [term for selection in selections for term in selection.terms]
    is_continuous = bool(selections) and _is_continuous(structure, variable)
    terms, curves = _build_curves(structure, selected if is_continuous else [])
    if is_continuous:
        channel, intercept = selections[0].target, selections[0].intercept
        ar_effect, link_effect = _sum_effects(structure, variable, terms, curves)
        ar_residuals = structure.anomalies[channel] - intercept - ar_effect
        rows = np.flatnonzero(~np.isnan(ar_residuals - link_effect))
        classes = _bin_by_quantile(ar_residuals[rows], _SPLIT_QUANTILES)
        scale = structure.baseline.standard_deviation[channel]
        observed = (ar_residuals - link_effect)[rows] * scale
        outcomes = _bin_by_quantile(observed, _OUTCOME_PRIOR.cumsum()[:-1])
        outcome_values, prior = _tabulate_residuals(observed), _OUTCOME_PRIOR
    else:
        intercept, rows = 0.0, np.flatnonzero(~np.isnan(levels))
        codes = structure.discretizations[variable].encode(structure.panel.values[variable])
        classes = outcomes = observed = codes[rows]
        outcome_values, prior = _tabulate_states(structure, variable, levels[rows], outcomes)

    nodes, splits, thresholds = _grow_tree(
        structure, variable, selected, is_continuous, rows, classes
    )
    ordered = np.sort(levels[~np.isnan(levels)]) if not np.isnan(levels).all() else np.zeros(1)
    predictor = Predictor(
        *(is_continuous, intercept, terms, curves, splits, thresholds),
        probabilities=estimate_node_distributions(nodes, outcomes, prior),
        outcome_values=outcome_values,
        minimum=float(ordered[0]),
        median=float(ordered[len(ordered) // 2]),
        maximum=float(ordered[-1]),
        row_count=len(rows),
    )
    quantile_residuals = np.full(len(levels), np.nan, np.float32)
    quantile_residuals[rows] = _compute_quantile_residuals(predictor, nodes, observed)
    rules = extract_rules(structure, variable, predictor, nodes, rows)
    return _VariableFit(predictor, rules, quantile_residuals)


def _grow_tree(
    structure: Structure,
    variable: int,
    selected: Sequence[SelectedTerm],
    is_continuous: bool,
    rows: np.ndarray,
    classes: np.ndarray,
) -> tuple[list[Node], np.ndarray, np.ndarray]:
    """Return the nodes, and their `splits` and `thresholds` in the layout of `Predictor`."""
    contexts, required, interactions = _collect_contexts(
        structure, variable, selected, is_continuous
    )
    codes, edges = zip(*(_encode_context(structure, item, rows) for item in contexts), strict=True)
    is_ordered = np.array([context.kind != CATEGORY for context in contexts])
    builder = TreeBuilder(np.array(codes, np.int16), is_ordered, classes, interactions)
    # A treatment is never predicted, so its tree is only the root.
    is_treatment = structure.panel.roles[variable] == TREATMENT
    nodes = builder.nodes if is_treatment else builder.grow_tree(required)
    splits = [
        (*contexts[node.context], node.children[0]) if node.children else (0, 0, 0, 0)
        for node in nodes
    ]
    thresholds = [edges[node.context][node.cut] if node.children else 0.0 for node in nodes]
    return nodes, np.array(splits, np.int64), np.array(thresholds)


def _tabulate_residuals(residuals: np.ndarray) -> np.ndarray:
    """Return evenly spaced quantiles of `residuals` within each outcome's bin."""
    offsets = (np.arange(VALUES_PER_OUTCOME) + 0.5) / VALUES_PER_OUTCOME - 1
    probabilities = _OUTCOME_PRIOR.cumsum()[:, None] + _OUTCOME_PRIOR[:, None] * offsets
    ordered = np.sort(residuals) if len(residuals) else np.zeros(1)
    ranks = probabilities * len(ordered) - 0.5
    quantiles: np.ndarray = np.interp(ranks, np.arange(len(ordered)), ordered)
    return quantiles


def _tabulate_states(
    structure: Structure, variable: int, levels: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return quantiles of the levels in each state, and the states' frequencies as a prior."""
    states = structure.discretizations[variable]
    values = np.repeat(states.to_level(states.centres)[:, None], VALUES_PER_OUTCOME, axis=1)
    probabilities = (np.arange(VALUES_PER_OUTCOME) + 0.5) / VALUES_PER_OUTCOME
    for code in np.unique(codes):
        members = np.sort(levels[codes == code])
        values[code] = members[(probabilities * len(members)).astype(int)]
    counts = np.bincount(codes, minlength=len(states)) + 1e-12
    return values, counts / counts.sum()


def _estimate_noise_mixing(residuals: np.ndarray) -> np.ndarray:
    """Return a square root of the pairwise-complete correlation matrix of `residuals`."""
    indicator = (~np.isnan(residuals)).astype(np.float32)
    residuals = np.nan_to_num(residuals)
    squares = (residuals**2 @ indicator.T).astype(float)
    has_overlap = indicator @ indicator.T >= 10
    correlation = residuals @ residuals.T / (np.sqrt(squares * squares.T) + 1e-9) * has_overlap
    np.fill_diagonal(correlation, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    mixing: np.ndarray = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 1e-9))) @ eigenvectors.T
    mixing /= np.linalg.norm(mixing, axis=0)
    return mixing


def _is_continuous(structure: Structure, variable: int) -> bool:
    """Test whether a variable is continuous, rather than categorical or often at its minimum."""
    states = structure.discretizations[variable]
    if states.labels:
        return False
    channel = structure.channels.get_first_channel(variable)
    is_treated = any(block[channel].any() for block in structure.baseline.treatment_coefficients)
    if is_treated or states.scheme == "dynamic" or len(states) > _MAX_DISCRETE_STATES:
        return True
    levels = structure.levels[variable]
    observed = levels[~np.isnan(levels)]
    if states.scheme == "category" or not len(observed):
        return False
    return bool(np.mean(observed == observed.min()) < 0.4)


def _build_curves(
    structure: Structure, selected: Sequence[SelectedTerm]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `terms` and `curves` of a `Predictor`."""
    terms, curves = [], []
    for item in selected:
        if not item.is_in_fit:
            continue
        term, coefficients = item.test.term, item.coefficients
        basis = structure.bases[term.channel]
        if not term.is_interaction:
            terms.append(term)
            curve = coefficients @ basis.main_functions[: len(coefficients)]
            curves.append([curve, np.ones(N_KNOTS)])
            continue
        partner_factors = structure.bases[term.partner].interaction_factors
        for index, coefficient in enumerate(coefficients):
            terms.append(term)
            curves.append([coefficient * basis.interaction_factors[index], partner_factors[index]])
    return np.array(terms, np.int64).reshape(-1, 4), np.array(curves).reshape(-1, 2, N_KNOTS)


def _sum_effects(
    structure: Structure, variable: int, terms: np.ndarray, curves: np.ndarray
) -> np.ndarray:
    """Return the sums of the autoregressive terms and of the links; NaN where one is missing."""
    totals = np.zeros((2, structure.levels.shape[1]))
    for term, curve_pair in zip(terms, curves, strict=True):
        product: np.ndarray | float = 1.0
        is_link = False
        for (channel, lag), curve in zip(term.reshape(2, 2), curve_pair, strict=True):
            if channel >= 0:
                anomaly, knots = structure.anomalies[channel], structure.bases[channel].knots
                values = evaluate_piecewise_linear(anomaly, knots, curve[None])[0]
                # Adding 0 * anomaly restores the NaN that the kernel replaces with 0.
                product = product * apply_lag(values + 0 * anomaly, lag)
                is_link |= structure.channels.variable_index[channel] != variable
        totals[int(is_link)] += product
    return totals


def _bin_by_quantile(values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if not len(values):
        return np.zeros(0, np.int64)
    edges = np.sort(values)[(probabilities * len(values)).astype(int)]
    return np.searchsorted(edges, values, "right")


def _collect_contexts(
    structure: Structure, variable: int, selected: Sequence[SelectedTerm], is_continuous: bool
) -> tuple[list[Context], list[int], list[tuple[int, int]]]:
    """Return the candidate contexts, and the indices of the links and of the interacting pairs."""
    contexts: dict[Context, int] = {}

    def add_context(source: int, lag: int) -> int:
        states = structure.discretizations[source]
        kind = CATEGORY if states.labels else DIFFERENCE if states.scheme == "dynamic" else LEVEL
        return contexts.setdefault(Context(kind, source, lag), len(contexts))

    for lag in range(1, 2 if is_continuous else min(3, structure.max_lag) + 1):
        add_context(variable, lag)
    if not structure.discretizations[variable].labels and structure.max_lag > 1:
        contexts.setdefault(Context(DIFFERENCE, variable, 1), len(contexts))
    variable_index = structure.channels.variable_index
    has_baseline = structure.baseline.count_parameters() > 0
    for channel in np.flatnonzero((variable_index == variable) & has_baseline):
        contexts[Context(BASELINE, int(channel), 0)] = len(contexts)
    required, interactions = [], []
    for item in selected:
        members = [(int(variable_index[channel]), lag) for channel, lag in item.test.term.members]
        indices = [add_context(*member) for member in members]
        required += [
            index for index, (source, _) in zip(indices, members, strict=True) if source != variable
        ]
        if len(indices) == 2:
            interactions.append((indices[0], indices[1]))
    return list(contexts), required, interactions


def _encode_context(
    structure: Structure, context: Context, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the state of `context` in each of `rows`, and the threshold of each cut."""
    if context.kind == BASELINE:
        values, edges = structure.expected_levels[context.variable, rows], np.zeros(1)
        if len(rows):
            edges = np.unique(np.quantile(values, np.arange(1, 8) / 8)) + 1e-9
    else:
        states = structure.discretizations[context.variable]
        levels = structure.levels[context.variable]
        values, edges = levels[rows - context.lag], states.to_level(states.edges)
    if context.kind == DIFFERENCE:
        values = values - levels[np.maximum(rows - context.lag - 1, 0)]
        band = states.size if states.scheme == "dynamic" else compute_steady_band(values)
        edges = np.array([-1.0, 1.0]) * band
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, "right"))
    return codes, np.arange(len(edges) + 1.0) if context.kind == CATEGORY else edges


def _compute_quantile_residuals(
    predictor: Predictor, nodes: Sequence[Node], observed: np.ndarray
) -> np.ndarray:
    """Return the normal score of each residual or state under its row's deepest node."""
    leaves = np.zeros(len(observed), np.int64)
    for index, node in enumerate(nodes):
        leaves[node.rows] = index
    if predictor.is_continuous:
        cdf = predictor.compute_cdf(leaves, observed[:, None])[:, 0]
    else:
        mid_cdf = predictor.probabilities.cumsum(axis=1) - predictor.probabilities / 2
        cdf = mid_cdf[leaves, observed]
    epsilon = 0.5 / (len(observed) + 1)
    scores: np.ndarray = ndtri(np.clip(cdf, epsilon, 1 - epsilon))
    return scores
