"""Estimators of h, their confidence intervals, and the table of measures per sequence."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from bitsift.cvm import significance, variables
from bitsift.cvm.counting import PAIRS, TRIPLETS, UNITS
from bitsift.cvm.variables import allow_undefined, apply_zero_correction, compute_variables

INTERVALS = ("block", "wald", "likelihood", "exact")
#: The 97.5% quantile of the standard normal distribution.
_NORMAL_CRITICAL_VALUE = 1.959963984540054
_MIN_BLOCKS, _MAX_BLOCKS = 4, 32
#: With fewer blocks, the "block" interval is based on the exact interval.
_MIN_BLOCKS_FOR_JACKKNIFE_ONLY = 6
#: The jackknife may be narrower than the Wald interval only from this many pairs in total, and
#: this many in every cell of the pair table.
_LARGE_SAMPLE_PAIRS, _LARGE_CELL_COUNT = 500, 10

#: ln h and its standard error under the model.
type Estimate = tuple[np.ndarray, np.ndarray]
type Estimator = Callable[[np.ndarray], Estimate]


class Blocks(NamedTuple):
    """The pattern counts of all jackknife blocks, and the number of blocks in each sequence."""

    counts: np.ndarray
    n_blocks: np.ndarray


def _estimate_general(counts: np.ndarray) -> Estimate:
    """Estimate ln h from the log odds ratio of the pair table."""
    bb, ba, ab, aa = pairs = counts[PAIRS]
    # A pseudocount of 0.5 far above the smallest expected count would bias h upwards.
    min_margin_product = np.minimum(aa + ab, bb + ba) * np.minimum(aa + ba, bb + ab)
    min_expected_count = min_margin_product / (pairs.sum(axis=0) + 1)
    pairs = apply_zero_correction(pairs, np.clip(min_expected_count / 2, 1e-9, 0.5))
    return variables.compute_pair_coupling(pairs), np.sqrt((1 / pairs).sum(axis=0)) / 4


def _count_like_and_unlike(counts: np.ndarray) -> np.ndarray:
    bb, ba, ab, aa = counts[PAIRS]
    return apply_zero_correction(np.array([aa + bb, ab + ba]))


def _estimate_equiprobable(counts: np.ndarray) -> Estimate:
    """Estimate ln h from the ratio of like to unlike pairs, assuming x1 = 0.5."""
    like, unlike = _count_like_and_unlike(counts)
    return np.log(like / unlike) / 2, np.sqrt(1 / like + 1 / unlike) / 2


@allow_undefined
def invert_triplet_fractions(triplets: np.ndarray) -> np.ndarray:
    """Solve the x1 = 0.5 equilibrium for h: from the mean of z1 and z6, and of z3 and z4."""
    z1, _, z3, z4, _, z6 = compute_variables(triplets)
    like_fraction = np.sqrt(z1 + z6)
    h_squared = np.array([like_fraction / (1 - like_fraction), 1 / np.sqrt(z3 + z4) - 1])
    h_estimates: np.ndarray = np.sqrt(h_squared)
    return h_estimates


@allow_undefined
def _estimate_averaging(counts: np.ndarray) -> Estimate:
    """Estimate ln h by Maren's method, the mean of the two `invert_triplet_fractions`."""
    bbb, _, bab, _, _, aba, _, aaa = triplets = counts[TRIPLETS]
    is_invertible = (aaa + bbb > 0) & (aba + bab > 0)
    h = invert_triplet_fractions(triplets + 0.5 * ~is_invertible).mean(axis=0)
    # The delta method for x1 = 0.5, where each pair is independently like or unlike.
    like, unlike = _count_like_and_unlike(counts)
    n_pairs, bernoulli_variance = like + unlike, like * unlike / (like + unlike) ** 2
    return np.log(h), np.sqrt((1 + 12 * bernoulli_variance) / n_pairs) / (8 * bernoulli_variance)


def _compute_grid_couplings(counts: np.ndarray) -> np.ndarray:
    return variables.compute_triplet_couplings(apply_zero_correction(counts[TRIPLETS]), grid=True)


def _estimate_grid(counts: np.ndarray) -> Estimate:
    """Estimate a grid's ln h from its triplets, or from its pairs if a pair count is zero.

    A zero pair count indicates an ordered grid, whose triplets do not identify h.
    """
    pair_log_h, standard_error = _estimate_general(counts)
    triplet_log_h = _compute_grid_couplings(counts)[0]
    return np.where(counts[PAIRS].all(axis=0), triplet_log_h, pair_log_h), standard_error


ESTIMATORS: Mapping[str, Estimator] = frozendict(
    general=_estimate_general, equiprobable=_estimate_equiprobable, averaging=_estimate_averaging
)


def choose_block_count(lengths: np.ndarray) -> np.ndarray:
    """Choose the number of jackknife blocks for each sequence; 1 if it is too short."""
    n_blocks = np.minimum(np.sqrt(lengths).astype(np.int64), _MAX_BLOCKS)
    return np.where(n_blocks >= _MIN_BLOCKS, n_blocks, 1)


def _compute_jackknife_error(
    statistic: Callable[[np.ndarray], np.ndarray], counts: np.ndarray, blocks: Blocks
) -> np.ndarray:
    """Compute the delete-one-block jackknife standard error of `statistic` (Künsch 1989).

    Unlike the model-based standard error, it reflects dependence beyond the nearest neighbour.
    """
    n_blocks = blocks.n_blocks
    sequence_indices = np.repeat(np.arange(len(n_blocks)), n_blocks)
    replicates = statistic(counts[:, sequence_indices] - blocks.counts)
    means = np.bincount(sequence_indices, replicates) / n_blocks
    sums_of_squares = np.bincount(sequence_indices, (replicates - means[sequence_indices]) ** 2)
    standard_error: np.ndarray = np.sqrt(sums_of_squares * (n_blocks - 1) / n_blocks)
    return standard_error


@allow_undefined
def estimate_h(
    counts: np.ndarray, estimator: str, interval: str, blocks: Blocks | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return h and its 95% confidence interval. ``interval="block"`` requires `blocks`."""
    estimate = _estimate_grid if estimator == "grid" else ESTIMATORS[estimator]
    log_h, standard_error = estimate(counts)
    pairs = counts[PAIRS]
    half_width = wald_half_width = _NORMAL_CRITICAL_VALUE * standard_error
    is_exact = np.full(len(log_h), interval == "exact")
    if interval == "block" and blocks is not None:
        half_width = _compute_block_half_width(estimate, counts, blocks, wald_half_width)
        is_short = blocks.n_blocks < _MIN_BLOCKS_FOR_JACKKNIFE_ONLY
        is_exact = (is_short | ~pairs.all(axis=0)) & (estimator == "general")
    bounds = np.array([log_h - half_width, log_h + half_width])
    if estimator == "general":
        # With a zero cell, the interval is one-sided.
        bounds[0, pairs[[0, 3]].min(axis=0) == 0] = -np.inf
        bounds[1, pairs[1:3].min(axis=0) == 0] = np.inf
    if interval == "likelihood":
        bounds = significance.compute_likelihood_interval(pairs)
    elif is_exact.any():
        exact = significance.compute_exact_interval(pairs[:, is_exact])
        # The exact interval assumes a first-order chain, so even a few blocks may widen it.
        is_wider = (half_width > wald_half_width)[is_exact] & pairs[:, is_exact].all(axis=0)
        low, high = np.where(is_wider, bounds[:, is_exact], exact)
        bounds[:, is_exact] = np.minimum(low, exact[0]), np.maximum(high, exact[1])
    is_defined = is_h_defined(counts)
    return np.where(is_defined, np.exp(log_h), np.nan), np.where(is_defined, np.exp(bounds), np.nan)


def _compute_block_half_width(
    estimate: Estimator, counts: np.ndarray, blocks: Blocks, wald_half_width: np.ndarray
) -> np.ndarray:
    """Compute the half-width of the block jackknife interval of ln h."""
    half_width = _compute_jackknife_error(lambda subset: estimate(subset)[0], counts, blocks)
    # Blocks that contain only gaps contribute no degrees of freedom.
    first_blocks = np.cumsum(blocks.n_blocks) - blocks.n_blocks
    n_nonempty = np.add.reduceat(blocks.counts[PAIRS].any(axis=0), first_blocks, dtype=np.int64)
    degrees_of_freedom, inverse = np.unique(np.maximum(n_nonempty - 1, 1), return_inverse=True)
    half_width *= stdtrit(degrees_of_freedom, 0.975)[inverse]
    # In a short sequence the jackknife may only widen the Wald interval. With a rare pair the
    # jackknife variance is noisy, so it is used only where it far exceeds the Wald variance.
    pairs = counts[PAIRS]
    min_ratio = np.where(pairs.min(axis=0) >= _LARGE_CELL_COUNT, 1e-6, 1.5)
    min_ratio[pairs.sum(axis=0) < _LARGE_SAMPLE_PAIRS] = 1
    return np.where(half_width > min_ratio * wald_half_width, half_width, wald_half_width)


def is_h_defined(counts: np.ndarray) -> np.ndarray:
    """Return whether each sequence has a triplet, and both states among its pairs."""
    bb, ba, ab, aa = counts[PAIRS]
    is_defined: np.ndarray = counts[TRIPLETS].any(axis=0) & (aa + ab + ba > 0) & (bb + ab + ba > 0)
    return is_defined


@allow_undefined
def _compute_grid_fit_test(counts: np.ndarray, blocks: Blocks) -> dict[str, np.ndarray]:
    """Test g = 1 with a jackknife t test: a grid's triplets overlap too much for the G test."""

    def compute_log_g(subset: np.ndarray) -> np.ndarray:
        log_g: np.ndarray = _compute_grid_couplings(subset)[1]
        return log_g

    jackknife_error = _compute_jackknife_error(compute_log_g, counts, blocks)
    t_statistic = compute_log_g(counts) / np.maximum(jackknife_error, _estimate_general(counts)[1])
    degrees_of_freedom = np.where(blocks.n_blocks > 1, blocks.n_blocks - 1, np.inf)
    p_value = 2 * stdtr(degrees_of_freedom, -np.abs(t_statistic))
    return {"fit_statistic": t_statistic**2, "fit_p_value": p_value}


def compute_measures(
    counts: np.ndarray, blocks: Blocks, estimator: str, interval: str
) -> pl.DataFrame:
    """Compute the numeric columns of `PatternResult.sequences` from the pattern counts."""
    grid = estimator == "grid"
    triplets, pairs = counts[TRIPLETS], counts[PAIRS]
    h, bounds = estimate_h(counts, estimator, interval, blocks)
    p_one_sided = significance.compute_one_sided_p_value(pairs)
    corrected = apply_zero_correction(triplets)
    has_field = estimator in ("general", "grid")
    field = variables.compute_field(corrected, grid=grid) if has_field else np.zeros(len(h))
    nearest, next_nearest, three_body = variables.compute_triplet_couplings(corrected, grid=grid)
    fit_tests = (
        _compute_grid_fit_test(counts, blocks) if grid else significance.compute_fit_tests(triplets)
    )
    model_columns = {
        "p_value": np.minimum(2 * p_one_sided, 1),
        "p_one_sided": p_one_sided,
        **fit_tests,
        "coupling": np.log(h),
        "field": field,
        "free_energy": variables.compute_free_energy(triplets, h, field, grid=grid),
        "next_nearest_h": np.exp(nearest),
        "next_nearest_g": np.exp(next_nearest),
        "three_body_coupling": three_body,
    }
    entropy = variables.compute_kikuchi_entropy(triplets, grid=grid)
    columns = {
        "n": counts[UNITS].sum(axis=0),
        "h": h,
        "h_interval": bounds,
        **{name: np.where(np.isnan(h), np.nan, values) for name, values in model_columns.items()},
        "entropy": entropy,
        "entropy_bits": entropy / np.log(2),
        "information_bits": variables.compute_neighbor_information(pairs),
        "x": compute_variables(counts[UNITS]),
        "y": compute_variables(pairs),
        "w": compute_variables(variables.marginalize_middle(triplets)),
        "z": compute_variables(triplets),
    }
    return build_frame(columns)


def build_frame(columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Build a frame from arrays whose last axis indexes the rows."""
    return pl.DataFrame(
        pl.Series(name, values.T, nan_to_null=values.ndim == 1) for name, values in columns.items()
    )
