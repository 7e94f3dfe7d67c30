"""The discrete states of one variable, and the scale on which it is modelled."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bitsift.data.errors import InputError
from bitsift.data.table import find_column
from bitsift.markov.series.panel import apply_lag

#: One scheme for every variable, or schemes by variable name.
type Schemes = str | Mapping[str, str] | None

MAX_STATES = 1000
_SCHEMES = ("auto", "scalar", "log", "quantile", "category", "dynamic")
_DEFAULT_STATE_COUNT = 14
_MAX_AUTO_CATEGORIES = 8
_LOG_FACTORS = (1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2.0, 3.0, 5.0, 10.0, 100.0, 1e4, 1e10, 1e100)


@dataclass(frozen=True)
class Discretization:
    """The ordered states of one variable. Its values on the modelling scale are called levels.

    Attributes
    ----------
    scheme, size
        The scheme's name and parameter: the step, growth factor, bin count or steady band.
    edges
        The boundaries between states. A value on an edge belongs to the upper state.
    centres
        The representative value of each state; under the dynamic scheme, its median change.
    labels
        The categories of a text variable.
    log_offset
        The level is ``log(value + log_offset)``, or the value itself if this is None.
    """

    scheme: str
    size: float | None
    edges: np.ndarray
    centres: np.ndarray
    labels: Sequence[str] = ()
    log_offset: float | None = None

    def __post_init__(self) -> None:
        if len(self.centres) != len(self.edges) + 1 or len(self.labels) not in (0, len(self)):
            raise ValueError(
                f"Invalid discretization: {len(self)} states have {len(self.edges)} edges and "
                f"{len(self.labels)} labels"
            )

    def __len__(self) -> int:
        return len(self.centres)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the state index of each value of a series, or -1 where it is missing."""
        if self.scheme == "dynamic":
            values = values - apply_lag(values, 1)
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, side="right"))

    def to_level(self, values: np.ndarray) -> np.ndarray:
        """Transform values to the modelling scale."""
        if self.log_offset is None:
            return values
        levels: np.ndarray = np.log(np.maximum(values + self.log_offset, 1e-300))
        return levels

    def from_level(self, levels: np.ndarray) -> np.ndarray:
        """Transform levels back to the original units."""
        if self.log_offset is None:
            return levels
        values = np.exp(np.minimum(levels, 700)) - self.log_offset
        return np.where(values < 1e-9 * self.log_offset, 0.0, values)

    def get_state_names(self) -> list[str]:
        """Return the name of each state, in the original units."""
        if self.scheme == "dynamic":
            return ["falling", "steady", "rising"]
        if self.scheme == "category" or len(self) == 1:
            return list(self.labels) or [f"{centre:.12g}" for centre in self.centres]
        edges = [self.format_value(edge) for edge in self.edges]
        intervals = (f"{low} to {high}" for low, high in pairwise(edges))
        return [f"below {edges[0]}", *intervals, f"above {edges[-1]}"]

    def format_value(self, value: float) -> str:
        """Format `value` with enough significant digits to distinguish the adjacent edges."""
        digits = 3
        if len(self.edges) > 1 and value:
            nearest = min(bisect_left(self.edges, value), len(self.edges) - 2)
            adjacent_edges = self.edges[max(nearest - 1, 0) : nearest + 2].tolist()
            width = min(high - low for low, high in pairwise(adjacent_edges))
            digits = max(3, math.ceil(math.log10(abs(value) / width)) + 1)
        rounded = float(f"{value:.{digits}g}")
        return f"{rounded:,.12g}"

    def describe_scheme(self) -> str:
        """Return the scheme and its parameter as text for the report."""
        return {
            "scalar": "steps of {:g}",
            "log": "factors of {:g}",
            "quantile": "equally full bins",
            "category": "categories",
            "dynamic": "falling, rising, or steady within {:g}",
        }[self.scheme].format(self.size)


def resolve_schemes(schemes: Schemes, names: Sequence[str]) -> list[str]:
    """Assign a scheme to each variable.

    Parameters
    ----------
    schemes
        One scheme, or schemes by variable name. The key "*" sets the default.
    names
        The variable names.

    Returns
    -------
    list of str
        One scheme per name.
    """
    if schemes is None or isinstance(schemes, str):
        return [schemes or "auto"] * len(names)
    if not isinstance(schemes, Mapping):
        raise InputError(
            f"Expected a scheme such as 'log:2', or a dict of schemes by column, got {schemes!r}."
        )
    by_name = {find_column(names, key): scheme for key, scheme in schemes.items() if key != "*"}
    return [by_name.get(name, schemes.get("*", "auto")) for name in names]


def fit_discretization(
    name: str, values: np.ndarray, scheme: str = "auto", labels: Sequence[str] = ()
) -> Discretization:
    """Fit the states and the modelling scale of one series.

    Parameters
    ----------
    name
        The variable's name, for error messages.
    values
        The series in time order, with NaN for missing values.
    scheme
        A scheme such as "log:2"; see `Discretizer`.
    labels
        The categories of a text variable, which override `scheme`.

    Returns
    -------
    Discretization
    """
    kind, size = _parse_scheme(name, scheme)
    if labels:
        codes = np.arange(len(labels), dtype=float)
        return Discretization("category", None, codes[1:] - 0.5, codes, tuple(labels))
    observed = np.sort(values[~np.isnan(values)])
    if not len(observed):
        raise InputError(f"{name!r} has no values. Remove the column.")
    distinct = observed[np.diff(observed, prepend=-np.inf) > 0]
    if kind == "category" or (kind in ("auto", "log") and len(distinct) == 1):
        return _fit_categories(name, distinct)
    if kind == "auto" and len(distinct) <= _MAX_AUTO_CATEGORIES:
        return _fit_categories(name, distinct)
    if kind == "log" and observed[0] < 0:
        raise InputError(
            f"{name!r} has negative values, so the scheme {scheme!r} is undefined. Use scalar."
        )
    log_offset = None
    if kind in ("auto", "log", "quantile") and observed[0] >= 0 and len(distinct) > 1:
        log_offset = 0.0 if observed[0] > 0 else _choose_log_offset(values, observed[observed > 0])
        if kind != "log" and not (
            observed[-1] > 2 * observed[0] and _is_multiplicative(values, observed, log_offset)
        ):
            log_offset = None
    if kind == "auto":
        interquartile_range = observed[len(observed) * 3 // 4] - observed[len(observed) // 4]
        has_long_tails = np.ptp(observed) > 8 * interquartile_range
        kind = "log" if log_offset is not None else "quantile" if has_long_tails else "scalar"
    if kind == "dynamic":
        return _fit_dynamic(name, values, size)
    if kind == "scalar":
        size = size or _round_to_preferred_number(np.ptp(observed) / _DEFAULT_STATE_COUNT)
        multiples = _build_integer_range(name, observed[0] / size, observed[-1] / size)
        return Discretization(kind, size, (multiples[1:] - 0.5) * size, multiples * size)
    if kind == "log":
        return _fit_logarithmic(name, observed, distinct, size, log_offset)
    bin_count = int(size or np.clip(len(observed) // 20, 3, 12))
    return _fit_quantiles(observed, distinct, bin_count, log_offset)


def compute_steady_band(changes: np.ndarray) -> float:
    """Compute the threshold below which a change counts as steady.

    Parameters
    ----------
    changes
        First differences, with NaN for missing values.

    Returns
    -------
    float
        The lower tercile of the absolute changes, rounded to the 1-2-5 series.
    """
    magnitudes = np.sort(np.abs(changes[~np.isnan(changes)]))
    if not magnitudes.any():
        return 1.0
    tercile = magnitudes[len(magnitudes) // 3]
    return _round_to_preferred_number(tercile or magnitudes[magnitudes > 0].min() / 2)


def _parse_scheme(name: str, scheme: str) -> tuple[str, float | None]:
    kind, _, size_text = (token.strip() for token in str(scheme).lower().partition(":"))
    kind = {"logarithmic": "log", "categories": "category"}.get(kind, kind)
    try:
        size = float(size_text) if size_text else None
    except ValueError:
        size = math.nan
    lower, upper = {"log": (1, math.inf), "quantile": (1.99, MAX_STATES)}.get(kind, (0, math.inf))
    if kind not in _SCHEMES or (size is not None and not lower < size < upper):
        raise InputError(
            f"Invalid scheme {scheme!r} for {name!r}. Use auto, scalar:STEP (above 0), log:FACTOR "
            "(above 1), quantile:BINS (2 or more), category or dynamic:BAND. "
            "The number is optional."
        )
    return kind, size


def _choose_log_offset(values: np.ndarray, positive: np.ndarray) -> float:
    """Choose the offset for the logarithm of a series with zeros.

    Frequent, persistent zeros are signal, and the offset is half of about the smallest positive
    value. Otherwise it is half of the lower quartile, so that isolated zeros do not become
    outliers that dominate the variance.
    """
    is_zero = values[~np.isnan(values)] == 0
    is_persistent = np.sum(is_zero[1:] & is_zero[:-1]) >= max(0.8 * is_zero.sum(), len(is_zero) / 3)
    return float(positive[int(len(positive) * (0.0025 if is_persistent else 0.25))] / 2)


def _is_multiplicative(values: np.ndarray, observed: np.ndarray, log_offset: float) -> bool:
    """Compare the one-step likelihood on the linear and the log scale (Box and Cox 1964)."""
    rows = np.flatnonzero((values[1:] > 0) & ~np.isnan(values[:-1]))
    rows = rows[:: len(rows) // 2000 + 1]
    if len(rows) < 15:
        rows, values = np.flatnonzero(observed[1:] > 0), observed
        design = np.ones((len(rows), 1))
    else:
        previous = values[rows] + log_offset
        logs = np.log(previous)
        design = np.column_stack([previous / previous.max(), logs, logs**2, np.ones(len(rows))])
    current = values[rows + 1] + log_offset
    targets = np.column_stack([current / observed[-1], np.log(current)])
    residuals = targets - design @ np.linalg.lstsq(design, targets)[0]
    linear_loss, log_loss = np.log(np.abs(residuals).mean(axis=0) + 1e-12)
    gain = linear_loss + np.log(observed[-1]) - log_loss - targets[:, 1].mean()
    return bool(gain > 0.004 + 2 / len(rows))


def _round_to_preferred_number(value: float) -> float:
    """Round to 1, 2 or 5 times a power of ten."""
    if not value > 0:
        return 1.0
    candidates = 10.0 ** math.floor(math.log10(value)) * np.array([1, 2, 5, 10])
    return float(f"{candidates[np.argmin(np.abs(np.log(candidates / value)))]:.1g}")


def _build_integer_range(name: str, low: float, high: float) -> np.ndarray:
    _check_state_count(name, high - low + 1)
    return np.arange(math.floor(low + 0.5), math.floor(high + 0.5) + 1, dtype=float)


def _check_state_count(name: str, state_count: float) -> None:
    if state_count > MAX_STATES:
        raise InputError(
            f"{name!r} would have {state_count:,.0f} states, and the limit is {MAX_STATES:,}. "
            "Choose a coarser scheme."
        )


def _fit_categories(name: str, distinct: np.ndarray) -> Discretization:
    _check_state_count(name, len(distinct))
    return Discretization("category", None, (distinct[1:] + distinct[:-1]) / 2, distinct)


def _fit_logarithmic(
    name: str,
    observed: np.ndarray,
    distinct: np.ndarray,
    factor: float | None,
    log_offset: float | None,
) -> Discretization:
    # Zeros, or a point mass at a detection limit, form a separate state.
    minimum = observed[0]
    has_floor = minimum == 0 or observed[max(2, len(observed) // 20) % len(observed)] == minimum
    low, high = np.log(distinct[[int(has_floor), -1]])
    target_width = (high - low) / _DEFAULT_STATE_COUNT
    factor = factor or next(base for base in _LOG_FACTORS if math.log(base) >= 0.8 * target_width)
    powers = _build_integer_range(name, low / math.log(factor), high / math.log(factor))
    edges, centres = factor ** (powers[1:] - 0.5), factor**powers
    if has_floor:
        edges = np.append(distinct[:2].mean(), edges)
        centres = np.concatenate([observed[:1], np.maximum(centres[:1], distinct[1]), centres[1:]])
    return Discretization("log", factor, edges, centres, log_offset=log_offset)


def _fit_quantiles(
    observed: np.ndarray, distinct: np.ndarray, bin_count: int, log_offset: float | None
) -> Discretization:
    """Build equal-frequency bins. A point mass of at least one bin forms a separate state."""
    counts = np.diff(np.searchsorted(observed, distinct), append=len(observed))
    point_masses = np.flatnonzero(counts * bin_count >= len(observed))
    other_counts = np.delete(counts, point_masses)
    cuts = np.concatenate([point_masses, point_masses + 1])
    if len(other_counts) and (remaining_bins := bin_count - len(point_masses)) > 1:
        target_counts = other_counts.sum() * np.arange(1, remaining_bins) / remaining_bins
        ranks = np.searchsorted(other_counts.cumsum(), target_counts, "right")
        cuts = np.append(cuts, np.delete(np.arange(len(counts)), point_masses)[ranks])
    cuts = np.unique(cuts[(cuts > 0) & (cuts < len(distinct))])
    edges = (distinct[cuts - 1] + distinct[cuts]) / 2
    bins = np.split(observed, np.searchsorted(observed, edges))
    centres = np.array([members[len(members) // 2] for members in bins])
    return Discretization("quantile", float(bin_count), edges, centres, log_offset=log_offset)


def _fit_dynamic(name: str, values: np.ndarray, band: float | None) -> Discretization:
    changes = np.diff(values)
    if np.isnan(changes).all():
        raise InputError(f"{name!r} has no two consecutive values, which the dynamic scheme needs.")
    band = band or compute_steady_band(changes)
    decreases, increases = changes[changes < -band], changes[changes >= band]
    decrease = np.median(decreases) if len(decreases) else -2 * band
    increase = np.median(increases) if len(increases) else 2 * band
    centres = np.array([decrease, 0.0, increase])
    return Discretization("dynamic", band, np.array([-band, band]), centres)
