"""Structure learning: the discretizations, the baseline and the terms that predict each channel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bitsift.data.progress import report_progress
from bitsift.markov.baseline.amplitude_modulation import Modulation
from bitsift.markov.baseline.backfitting import fit_baseline
from bitsift.markov.baseline.level_shifts import is_piecewise_constant
from bitsift.markov.baseline.model import Baseline
from bitsift.markov.baseline.treatments import TreatmentTest, build_treatments, run_treatment_tests
from bitsift.markov.links.candidates import CandidateSet
from bitsift.markov.links.channels import Channels, build_channels, resolve_max_lag, to_levels
from bitsift.markov.links.level_shift_check import LevelShiftCheck
from bitsift.markov.links.seasonality_check import SeasonalityCheck
from bitsift.markov.links.selected_terms import SelectedTerm, TargetSelection
from bitsift.markov.links.term_selection import StepwiseSearch
from bitsift.markov.regression.basis_functions import BasisFunctions, fit_basis_functions
from bitsift.markov.regression.design import BasisMatrix
from bitsift.markov.regression.outliers import is_mostly_constant
from bitsift.markov.series.derived_columns import find_derived_columns
from bitsift.markov.series.discretization import (
    Discretization,
    Schemes,
    fit_discretization,
    resolve_schemes,
)
from bitsift.markov.series.panel import INPUT, MEASURED, TREATMENT, Panel
from bitsift.resampling.parallel import parallel_map


class FitOptions(NamedTuple):
    """The options that a fit and its validation have in common.

    Attributes
    ----------
    periods
        The seasonal periods in steps, or None to detect them.
    alpha
        The family-wise error rate.
    seed, n_jobs
        The random seed, and the number of workers.
    """

    periods: Sequence[float] | None
    alpha: float
    seed: int
    n_jobs: int | None


@dataclass(frozen=True)
class Structure:
    """Everything that is estimated from a panel before the context trees are grown.

    Attributes
    ----------
    panel, max_lag
        The panel, padded for the longest lag.
    alpha, lagged_alpha_fraction
        The family-wise error rate, and the fraction of it that is allocated to the lagged links.
    discretizations, channels
        The states and the numeric encoding of the variables.
    levels
        The panel's values on the modelling scale, of shape (variables, rows).
    anomalies
        Each channel without its `baseline` and `amplitude_modulations`, in standard deviations.
    bases
        The basis functions of each channel.
    derived_columns
        The variables that are functions of others, each mapped to its operands.
    treatment_tests
        The test of each treatment on each channel. `p_adjusted` includes the lagged tests.
    selections
        The selected terms of each channel that is not a treatment.
    """

    panel: Panel
    max_lag: int
    alpha: float
    lagged_alpha_fraction: float
    discretizations: Sequence[Discretization]
    channels: Channels
    levels: np.ndarray
    anomalies: np.ndarray
    baseline: Baseline
    amplitude_modulations: dict[int, Modulation]
    bases: Sequence[BasisFunctions]
    derived_columns: dict[int, list[int]]
    treatment_tests: Sequence[TreatmentTest]
    selections: Sequence[TargetSelection]

    @cached_property
    def expected_levels(self) -> np.ndarray:
        """The baseline with replicate offsets, of shape (channels, rows)."""
        panel, baseline = self.panel, self.baseline
        offsets = baseline.replicate_offsets * baseline.standard_deviation[:, None]
        levels = baseline.predict(panel.time_index, panel.values)
        levels += offsets[:, panel.replicate_index]
        return levels


def learn_structure(
    panel: Panel,
    max_lag: int | None,
    options: FitOptions,
    *,
    schemes: Schemes = None,
    discretizations: Sequence[Discretization] = (),
) -> Structure:
    """Fit the baseline and select the links.

    Parameters
    ----------
    panel
        The data, without padding.
    max_lag
        The longest lag to test, or None for the default.
    options
        The periods, error rate, seed and number of workers.
    schemes
        The discretization schemes.
    discretizations
        Fitted discretizations, which override `schemes`.

    Returns
    -------
    Structure
    """
    channels = build_channels(panel)
    max_lag = resolve_max_lag(panel, len(channels), max_lag)
    report_progress("Finding seasons and trends")
    derived_columns = find_derived_columns(panel)
    panel = panel.pad_rows(max_lag)
    variable_schemes = resolve_schemes(schemes, panel.names)
    discretizations = discretizations or list(
        map(
            fit_discretization,
            panel.names,
            panel.values,
            variable_schemes,
            panel.labels,
            strict=True,
        )
    )
    levels = to_levels(discretizations, panel.values)
    series = channels.expand_levels(levels)
    roles = np.array(panel.roles)[channels.variable_index]
    series[roles == TREATMENT] *= 0

    treatments = build_treatments(panel)
    alpha_fraction = 0.5 if treatments else 1.0
    measured = {int(channel): series[channel] for channel in np.flatnonzero(roles == MEASURED)}
    treatment_tests = [
        test._replace(p_adjusted=min(test.p_adjusted / alpha_fraction, 1.0))
        for test in run_treatment_tests(panel, treatments, measured, options.seed)
    ]
    significant = [test for test in treatment_tests if test.p_adjusted <= options.alpha]
    treated_channels = [
        [test.channel for test in significant if test.treatment == treatment.variable]
        for treatment in treatments
    ]
    baseline, anomalies, modulations = fit_baseline(
        panel, series, options.periods, treatments, treated_channels
    )
    for channel, modulation in modulations.items():
        anomalies[channel] -= modulation.values
    bases = _fit_bases(anomalies, baseline, discretizations, channels)
    structure = Structure(
        *(panel, max_lag, options.alpha, alpha_fraction, discretizations, channels, levels),
        *(anomalies, baseline, modulations, bases, derived_columns, treatment_tests, ()),
    )
    return replace(structure, selections=_select_terms(structure, options.n_jobs))


def restore_amplitude_modulations(structure: Structure, n_jobs: int | None) -> Structure:
    """Add the amplitude modulations back to the anomalies, and refit with the same links.

    A modulation cannot be extrapolated, so a forecasting model must track it through its
    autoregressive terms, which are selected again.

    Parameters
    ----------
    structure
        The output of `learn_structure`.
    n_jobs
        The number of workers.

    Returns
    -------
    Structure
        A structure without amplitude modulations.
    """
    if not structure.amplitude_modulations:
        return structure
    anomalies = structure.anomalies.copy()
    for channel, modulation in structure.amplitude_modulations.items():
        anomalies[channel] += modulation.values
    bases = _fit_bases(anomalies, structure.baseline, structure.discretizations, structure.channels)
    structure = replace(structure, anomalies=anomalies, bases=bases, amplitude_modulations={})
    return replace(structure, selections=_select_terms(structure, n_jobs))


def get_effective_jobs(panel: Panel, n_jobs: int | None) -> int | None:
    """Disable threads on short series, where their contention outweighs the gain.

    Parameters
    ----------
    panel
        The data.
    n_jobs
        The requested number of workers. The invalid value 0 is passed on, to be rejected later.

    Returns
    -------
    int or None
        `n_jobs`, or None for at most 5,000 rows.
    """
    return n_jobs if panel.row_count > 5000 or n_jobs == 0 else None


def split_into_subsets(panel: Panel) -> tuple[np.ndarray, Sequence[str]]:
    """Return each row's replicate, or its half of a single series, and the subsets' names."""
    if len(panel.replicates) > 1:
        return panel.replicate_index, panel.replicates
    observed_counts = np.cumsum(~np.isnan(panel.values).all(axis=0))
    is_second_half = observed_counts > observed_counts[-1] / 2
    return is_second_half.astype(np.int64), ("first half", "second half")


def _fit_bases(
    anomalies: np.ndarray,
    baseline: Baseline,
    discretizations: Sequence[Discretization],
    channels: Channels,
) -> list[BasisFunctions]:
    bases = []
    for channel, variable in enumerate(channels.variable_index):
        states = discretizations[variable]
        is_binary = bool(states.labels) or (states.scheme == "category" and len(states) == 2)
        rate = 0.0 if states.log_offset is None else baseline.standard_deviation[channel]
        bases.append(fit_basis_functions(anomalies[channel], growth_rate=rate, is_binary=is_binary))
    return bases


def _select_terms(structure: Structure, n_jobs: int | None) -> list[TargetSelection]:
    roles = np.array(structure.panel.roles)[structure.channels.variable_index]
    previous = {selection.target: selection.terms for selection in structure.selections}
    tasks = [
        (target, *_build_channel_masks(structure, target, roles), previous.get(target))
        for target in np.flatnonzero(roles != TREATMENT).tolist()
    ]
    return parallel_map(
        _search_target,
        tasks,
        shared=(_build_candidates(structure, roles),),
        n_jobs=get_effective_jobs(structure.panel, n_jobs),
        label="Finding links",
    )


def _build_candidates(structure: Structure, roles: np.ndarray) -> CandidateSet:
    panel, baseline = structure.panel, structure.baseline
    series = structure.channels.expand_levels(structure.levels)
    parameter_counts = baseline.count_parameters()
    rare_event_channels = [
        int(channel)
        for channel in np.flatnonzero(parameter_counts)
        if is_mostly_constant(series[channel])
    ]
    basis = BasisMatrix(
        structure.anomalies, structure.bases, structure.max_lag, rare_event_channels
    )
    for channel, modulation in structure.amplitude_modulations.items():
        parameter_counts[channel] += modulation.parameter_count
    offset_counts = np.maximum(np.count_nonzero(baseline.replicate_offsets, axis=1), 1)
    slope_counts = np.count_nonzero(baseline.trend_coefficients[:, 1:3], axis=1)
    return CandidateSet(
        basis,
        structure.alpha * structure.lagged_alpha_fraction,
        target_count=int(np.sum(roles == MEASURED)),
        baseline_df_fractions=parameter_counts / np.maximum(basis.is_observed.sum(axis=1), 1),
        centring_counts=offset_counts + slope_counts / 2,
        subset_index=split_into_subsets(panel)[0],
        level_shift_check=LevelShiftCheck(baseline, panel.time_index[basis.max_lag :]),
        seasonality_check=SeasonalityCheck(baseline, panel),
        is_controlled=is_piecewise_constant(series) | (roles == INPUT),
    )


def _search_target(
    candidates: CandidateSet, task: tuple[int, np.ndarray, np.ndarray, list[SelectedTerm] | None]
) -> TargetSelection:
    return StepwiseSearch(candidates, *task).select_terms()


def _build_channel_masks(
    structure: Structure, target: int, roles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the channels that are autoregressors of `target`, and of its sources."""
    variable_index, derived = structure.channels.variable_index, structure.derived_columns
    variable = int(variable_index[target])
    ar_mask = np.isin(variable_index, [variable, *derived.get(variable, [])])
    source_mask = ~ar_mask & (roles != TREATMENT) & ~np.isin(variable_index, list(derived))
    return ar_mask, source_mask & (roles[target] == MEASURED)
