"""Piecewise linear basis functions with knots at a channel's quantiles."""

from dataclasses import dataclass

import numpy as np

from bitsift.information.kernels import kernel
from bitsift.markov.regression.least_squares import compute_whitening_matrix

_KNOT_PROBABILITIES = np.sort(np.append(np.linspace(0, 1, 33), [0.003, 0.01, 0.99, 0.997]))
_HINGE_INDICES = np.searchsorted(
    _KNOT_PROBABILITIES, np.array([8, 24, 16, 3, 29, 12, 20, 6, 26]) / 32
)
N_KNOTS = len(_KNOT_PROBABILITIES) + 2
#: The entries of `BasisFunctions.quantiles` from the 3rd to the 97th percentile.
CENTRAL_QUANTILES = slice(3, -3)
MAX_BASIS_SIZE = 12
_MAX_SAMPLE_SIZE = 1024
#: A source is clipped at this fraction of its training range beyond that range.
EXTRAPOLATION_MARGIN = 0.25


@dataclass(frozen=True)
class BasisFunctions:
    """Functions of one channel's anomaly, each stored as its values at `knots`.

    Attributes
    ----------
    knots
        The distinct quantiles, padded with distant points on both sides to `N_KNOTS`.
    quantiles
        The anomaly's quantiles, including ties.
    main_functions
        Orthonormal functions in order of complexity: linear, Huberized quadratic, sigmoid, then
        hinges. All but the linear one are constant outside the training range.
    interaction_factors
        The functions whose products form an interaction: a soft sign, a hard sign and the value.
    """

    knots: np.ndarray
    quantiles: np.ndarray
    main_functions: np.ndarray
    interaction_factors: np.ndarray


def fit_basis_functions(
    anomaly: np.ndarray, *, growth_rate: float = 0.0, is_binary: bool = False
) -> BasisFunctions:
    """Fit the basis of one channel.

    Parameters
    ----------
    anomaly
        The channel's residuals from its baseline, with NaN for missing values.
    growth_rate
        If non-zero, the basis includes ``exp(growth_rate * anomaly)``.
    is_binary
        Whether the channel has two values, so that the linear function suffices.

    Returns
    -------
    BasisFunctions
    """
    observed = np.sort(anomaly[~np.isnan(anomaly)])
    observed = observed if len(observed) else np.zeros(1)
    quantiles = observed[np.rint(_KNOT_PROBABILITIES * (len(observed) - 1)).astype(int)]
    interior = quantiles[np.diff(quantiles, prepend=-np.inf) > 1e-9]
    outer_spacing = 100 * (np.ptp(interior) + 1)
    upper_knots = interior[-1] + outer_spacing * np.arange(1, N_KNOTS - len(interior))
    knots = np.concatenate([[interior[0] - outer_spacing], interior, upper_knots])

    low, median, high = quantiles[np.searchsorted(_KNOT_PROBABILITIES, [5 / 32, 0.5, 27 / 32])]
    z = (knots - median) / (max((high - low) / 2, observed.std() / 4) + 1e-9)
    raw = [np.ones(N_KNOTS), z]
    if not is_binary:
        raw += [np.where(np.abs(z) < 2.5, z**2, 5 * np.abs(z) - 6.25), np.tanh(1.5 * z)]
        if growth_rate:
            raw.append(np.exp(growth_rate * (np.minimum(knots, interior[-1]) - interior[-1])))
        raw += list(np.maximum(knots - quantiles[_HINGE_INDICES, None], 0))
    functions = np.array(raw[: MAX_BASIS_SIZE + 1])
    sample_size = min(len(observed), _MAX_SAMPLE_SIZE)
    sample = observed[np.linspace(0, len(observed) - 1, sample_size).astype(int)]
    values = evaluate_piecewise_linear(sample, knots, functions).astype(float)
    gram = values @ values.T / len(sample) + 1e-10 * np.eye(len(values))
    whitening = compute_whitening_matrix(gram)
    # A nearly collinear function would consist of amplified rounding error.
    scales = np.diag(whitening)[1:]
    main_functions = (whitening @ functions)[1:][(scales > 0) & (scales < 2e3)]
    clipped_indices = np.clip(np.arange(N_KNOTS), 1, len(interior))
    main_functions[1:] = main_functions[1:, clipped_indices]

    factors = np.array([np.tanh(z), np.tanh(8 * z), z])[:, clipped_indices]
    values = evaluate_piecewise_linear(sample, knots, factors).astype(float)
    factors = (factors - values.mean(axis=1)[:, None]) / (values.std(axis=1)[:, None] + 1e-9)
    return BasisFunctions(knots, quantiles, main_functions, np.ascontiguousarray(factors))


def compute_knot_dispersion(knots: np.ndarray) -> float:
    """Compute the standard deviation of the knots within the training range.

    Parameters
    ----------
    knots
        One channel's knots.

    Returns
    -------
    float
        For normal data, about 1.4 times the standard deviation of the data.
    """
    return float(_get_interior_knots(knots).std())


def compute_extrapolation_bounds(knots: np.ndarray) -> tuple[float, float]:
    """Compute the bounds to which a channel is clipped when it acts on another variable.

    Parameters
    ----------
    knots
        One channel's knots.

    Returns
    -------
    tuple of float
        The lower and upper bound, as fractional knot indices.
    """
    interior = _get_interior_knots(knots)
    margin = EXTRAPOLATION_MARGIN * np.ptp(interior) / (knots[1] - knots[0])
    return 1 - margin, len(interior) + margin


def _get_interior_knots(knots: np.ndarray) -> np.ndarray:
    interior: np.ndarray = knots[np.abs(knots - knots[1]) < (knots[1] - knots[0]) / 2]
    return interior


@kernel
def evaluate_piecewise_linear(
    points: np.ndarray, knots: np.ndarray, functions: np.ndarray
) -> np.ndarray:
    """Interpolate piecewise linear functions.

    Parameters
    ----------
    points
        Arguments within the range of `knots`, or NaN.
    knots, functions
        The ascending knots, and each function's values at them.

    Returns
    -------
    numpy.ndarray
        Values of shape (functions, points), which are 0 where the point is NaN.
    """
    values = np.zeros((len(functions), len(points)), np.float32)
    for t in range(len(points)):
        if points[t] == points[t]:
            segment = 0
            for knot in range(1, len(knots) - 1):
                segment += knots[knot] <= points[t]
            fraction = (points[t] - knots[segment]) / (knots[segment + 1] - knots[segment])
            for k in range(len(functions)):
                start = functions[k, segment]
                values[k, t] = start + fraction * (functions[k, segment + 1] - start)
    return values
