"""Inputs that are constant within each replicate, tested by permuting whole replicates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bitsift.markov.series.panel import TREATMENT, Panel
from bitsift.resampling.significance import compute_permutation_p_value

_PERMUTATION_COUNT = 9999
_KNOT_COUNT = 6


@dataclass(frozen=True)
class Treatment:
    """The design of a treatment: contrast scores of its levels, times a linear spline in time.

    Attributes
    ----------
    variable
        The index of the treatment variable.
    levels, scores
        Its distinct values, and their centred contrasts, of shape (contrasts, levels). A dose has
        one contrast, on a log scale if the doses span a factor of 10. Categories are dummy coded.
    knots
        The spline's time indices, starting at the onset.
    """

    variable: int
    levels: np.ndarray
    scores: np.ndarray
    knots: np.ndarray

    def compute_scores(self, values: np.ndarray) -> np.ndarray:
        """Interpolate the contrasts at `values`, giving shape (contrasts, values)."""
        return np.array([np.interp(values, self.levels, row) for row in self.scores])

    def build_design(self, values: np.ndarray, time_index: np.ndarray) -> np.ndarray:
        """Return the regressors of a response, of shape (columns, rows)."""
        spline = np.array(
            [np.interp(time_index, self.knots, hat, 0) for hat in np.eye(len(self.knots))]
        )
        # Without the time course common to all replicates, the controls would appear to respond.
        scores = np.vstack([np.ones(len(time_index)), np.nan_to_num(self.compute_scores(values))])
        return np.vstack([scores[0], (scores[:, None] * spline).reshape(-1, len(time_index))])


class TreatmentTest(NamedTuple):
    """The permutation test of one treatment on one channel.

    Attributes
    ----------
    treatment, channel
        The indices of the treatment variable and of the response channel.
    bits, sign
        The information between them across replicates, and the slope's sign (0 for categories).
    replicate_count
        The number of replicates with a known treatment level.
    p_value, p_adjusted
        The p-value, and the same corrected for the number of channels and treatments.
    """

    treatment: int
    channel: int
    bits: float
    sign: int
    replicate_count: int
    p_value: float
    p_adjusted: float


def build_treatments(panel: Panel) -> list[Treatment]:
    """Build the design of each treatment.

    Parameters
    ----------
    panel
        The data.

    Returns
    -------
    list of Treatment
        One per variable with the role `TREATMENT`.
    """
    treatments = []
    last_index = max(panel.time_index.max(), panel.onset)
    knots = np.unique(np.linspace(panel.onset, last_index, _KNOT_COUNT).round())
    for variable in panel.get_variables(TREATMENT):
        values = panel.values[variable]
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        frequencies = counts / counts.sum()
        doses, positive = levels, levels[levels > 0]
        if len(positive) and levels[0] >= 0 and positive[-1] >= 10 * positive[0]:
            doses = np.log1p(levels / positive[0])
        scores = (
            np.eye(len(levels))[1:]
            if len(levels) > 2 and panel.labels[variable]
            else doses[None] / (np.ptp(doses) or 1)
        )
        centred = scores - scores @ frequencies[:, None]
        treatments.append(Treatment(variable, levels, centred, knots))
    return treatments


def run_treatment_tests(
    panel: Panel, treatments: list[Treatment], series: dict[int, np.ndarray], seed: int
) -> list[TreatmentTest]:
    """Test each treatment on each channel.

    Each replicate is summarized by its mean from the onset, and by that mean's change from before
    the onset. The statistic is the larger R-squared of the two on the treatment. Its maximum over
    the channels corrects for their number (Westfall and Young 1993).

    Parameters
    ----------
    panel, treatments
        The data, and the output of `build_treatments`.
    series
        The levels of each channel to test, by channel index.
    seed
        The seed of the permutations.

    Returns
    -------
    list of TreatmentTest
    """
    if not treatments or not series:
        return []
    summaries = np.array([_summarize_replicates(panel, values) for values in series.values()])
    tests = []
    for treatment in treatments:
        doses = panel.compute_replicate_means(panel.values[treatment.variable])
        is_known = ~np.isnan(doses)
        scores = treatment.compute_scores(doses[is_known])
        scores = scores - scores.mean(axis=1, keepdims=True)
        contrasts = np.linalg.qr(scores.T)[0]
        normalized = _normalize_rows(summaries[..., is_known])
        null = _compute_null_statistics(normalized, contrasts, seed)
        r_squared = np.sum((normalized @ contrasts) ** 2, axis=2)
        observed = r_squared.max(axis=1)
        p_values = compute_permutation_p_value(observed, null)
        p_adjusted = compute_permutation_p_value(observed, null.max(axis=1, keepdims=True))
        for row, channel in enumerate(series):
            slope = normalized[row, r_squared[row].argmax()] @ scores[0]
            tests.append(
                TreatmentTest(
                    treatment.variable,
                    channel,
                    bits=float(-0.5 * np.log2(max(1 - observed[row], 1e-9))),
                    sign=0 if panel.labels[treatment.variable] else int(np.sign(slope)),
                    replicate_count=int(is_known.sum()),
                    p_value=float(p_values[row]),
                    p_adjusted=float(p_adjusted[row] * len(treatments)),
                )
            )
    return tests


def _compute_null_statistics(summaries: np.ndarray, contrasts: np.ndarray, seed: int) -> np.ndarray:
    """Return the statistic under permuted replicates, of shape (permutations, channels)."""
    identity = np.tile(np.arange(len(contrasts)), (_PERMUTATION_COUNT, 1))
    permutations = np.random.default_rng(seed).permuted(identity, axis=1)
    r_squared = np.zeros((*summaries.shape[:2], _PERMUTATION_COUNT))
    for contrast in contrasts.T:
        r_squared += (summaries @ contrast[permutations].T) ** 2
    statistics: np.ndarray = r_squared.max(axis=1)
    return statistics.T


def _summarize_replicates(panel: Panel, values: np.ndarray) -> np.ndarray:
    is_post_onset = panel.time_index >= panel.onset
    post_means = panel.compute_replicate_means(np.where(is_post_onset, values, np.nan))
    pre_means = panel.compute_replicate_means(np.where(is_post_onset, np.nan, values))
    return np.array([post_means, post_means - pre_means])


def _normalize_rows(values: np.ndarray) -> np.ndarray:
    """Centre and scale to unit norm along the last axis, imputing NaN with the mean."""
    is_observed = ~np.isnan(values)
    mean = np.nansum(values, -1, keepdims=True) / np.maximum(is_observed.sum(-1, keepdims=True), 1)
    centred = np.where(is_observed, values - mean, 0)
    centred /= np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12 * np.abs(mean) + 1e-300
    return centred
