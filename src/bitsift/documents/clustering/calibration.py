"""The calibration of confidence, typicality and outliers on held-out documents."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from bitsift.stability.metrics.agreement import contingency

#: A new document whose inlier score is below this quantile of the held-out scores is flagged.
OUTLIER_QUANTILE = 0.05
#: A training document is an outlier this many interquartile ranges below the lower quartile.
_OUTLIER_FENCE = 1.5


class CalibrationState(TypedDict):
    """The saved form of `Calibration`."""

    margins: np.ndarray
    agreement: np.ndarray
    familiarities: np.ndarray


@dataclass(frozen=True)
class Calibration:
    """Statistics of held-out documents. The arrays are empty if the corpus is too small.

    Attributes
    ----------
    margins, agreement_rates
        The knots of an isotonic regression: at each margin, the fraction of documents that a
        model fitted without them assigned to the matching cluster.
    inlier_quantiles
        Evenly spaced quantiles of the held-out documents' inlier scores.
    """

    margins: np.ndarray
    agreement_rates: np.ndarray
    inlier_quantiles: np.ndarray

    def compute_confidence(self, margins: np.ndarray) -> np.ndarray:
        """Return the probability that a model fitted on other documents gives the same label."""
        if not len(self.margins):
            return np.full(len(margins), np.nan)
        return np.asarray(np.interp(margins, self.margins, self.agreement_rates))

    def compute_typicality(self, inlier_scores: np.ndarray) -> np.ndarray:
        """Return the fraction of held-out documents with a lower inlier score."""
        if not len(self.inlier_quantiles):
            return np.full(len(inlier_scores), np.nan)
        levels = np.linspace(0, 1, len(self.inlier_quantiles))
        return np.asarray(np.interp(inlier_scores, self.inlier_quantiles, levels))

    def detect_outliers(self, inlier_scores: np.ndarray) -> np.ndarray:
        """Mark the scores that are far below the bulk of the held-out scores."""
        if not len(self.inlier_quantiles):
            return np.zeros(len(inlier_scores), np.bool_)
        lower, upper = np.quantile(self.inlier_quantiles, [0.25, 0.75])
        is_outlier: np.ndarray = inlier_scores < lower - _OUTLIER_FENCE * (upper - lower)
        return is_outlier

    def to_state(self) -> CalibrationState:
        """Return the state that a model file stores."""
        return {
            "margins": self.margins,
            "agreement": self.agreement_rates,
            "familiarities": self.inlier_quantiles,
        }

    @classmethod
    def from_state(cls, state: CalibrationState) -> Calibration:
        """Validate and restore the output of `to_state`."""
        arrays = state["margins"], state["agreement"], state["familiarities"]
        margins, rates, quantiles = (array.astype(float).ravel() for array in arrays)
        if len(margins) != len(rates):
            raise ValueError(
                f"the calibration has {len(margins)} margins but {len(rates)} agreement rates"
            )
        return cls(margins, rates, quantiles)


def fit_calibration(
    labels: np.ndarray,
    margins: np.ndarray,
    inlier_scores: np.ndarray,
    resamples: list[tuple[np.ndarray, np.ndarray]],
) -> Calibration:
    """Relate margins to the agreement of refits, and summarize the inlier scores.

    Parameters
    ----------
    labels, margins
        The label and the cross-validated margin of each resampled document.
    inlier_scores
        Cross-validated inlier scores, NaN for a document that was never held out.
    resamples
        For each refit: its labels of the same documents, and the indices that it held out.

    Returns
    -------
    Calibration
    """
    inlier_scores = inlier_scores[~np.isnan(inlier_scores)]
    if not resamples or not len(inlier_scores):
        return Calibration(*np.empty((3, 0)))
    held_out_margins, agreements = [], []
    for refit_labels, held_out in resamples:
        # Each refitted cluster is matched to the reference cluster that has most of its documents.
        matches = np.append(contingency(refit_labels, labels).argmax(axis=1), -1)
        held_out_margins.append(margins[held_out])
        agreements.append(matches[refit_labels[held_out]] == labels[held_out])
    curve = _fit_isotonic_curve(np.concatenate(held_out_margins), np.concatenate(agreements))
    return Calibration(*curve, np.quantile(inlier_scores, np.linspace(0, 1, 201)))


def _fit_isotonic_curve(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average in up to 40 quantile bins of `x`, and pool adjacent violators of monotonicity.

    Importing `scipy.optimize` for `isotonic_regression` would add 0.13 s of CPU time to a command
    that takes 2.2 s on 737 documents.
    """
    bins: list[np.ndarray] = []
    for members in np.array_split(np.argsort(x, kind="stable"), np.clip(len(x) // 50, 1, 40)):
        bins.append(np.array([len(members), x[members].sum(), y[members].sum()], float))
        while len(bins) > 1 and bins[-2][2] / bins[-2][0] > bins[-1][2] / bins[-1][0]:
            bins.append(bins.pop() + bins.pop())
    sizes, x_sums, y_sums = np.transpose(bins)
    return x_sums / sizes, y_sums / sizes
