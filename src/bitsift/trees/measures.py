"""Entropies, divergences and p-values, vectorised over levels. All measures are in bits."""

import numpy as np
import polars as pl

from bitsift.resampling import compute_permutation_p_value

#: The measures whose null distribution is reported.
RESAMPLED_MEASURES = ("mutual_information", "root_given_node", "node_given_root")
#: Differences in a measure below this are floating-point rounding error.
_TOLERANCE = 1e-11

_NODES = pl.col("nodes")


def _average_log2(ratio: pl.Expr) -> pl.Expr:
    """Average log2 of `ratio` over the nodes. A negative result is rounding error, and clipped."""
    return ((_NODES * ratio.log(2)).sum() / _NODES.sum()).clip(0) + 0.0


def add_probabilities(
    joint_counts: pl.DataFrame, null_probabilities: tuple[np.ndarray, np.ndarray, np.ndarray]
) -> pl.DataFrame:
    """Add the observed probabilities p, p_root and p_label, and the null q, q_root and q_label."""
    total = _NODES.sum().over("group")
    q_root, q_label, q = null_probabilities
    return joint_counts.with_columns(
        p=_NODES / total,
        p_root=_NODES.sum().over("group", "root") / total,
        p_label=_NODES.sum().over("group", "label") / total,
        q_root=q_root,
        q_label=q_label,
        q=q,
    )


def compute_level_measures(cells: pl.DataFrame, n_labels: int) -> pl.DataFrame:
    """Compute each group's counts, entropies and divergences from `add_probabilities`."""
    p, p_root, p_label, q, q_root, q_label = map(
        pl.col, ("p", "p_root", "p_label", "q", "q_root", "q_label")
    )
    return cells.group_by("group", maintain_order=True).agg(
        _NODES.sum(),
        pl.col("trees").filter(pl.col("root").is_first_distinct()).sum(),
        root_entropy_bits=_average_log2(1 / p_root),
        node_entropy_bits=_average_log2(1 / p_label),
        root_given_node_bits=_average_log2(p_label / p),
        node_given_root_bits=_average_log2(p_root / p),
        mutual_information_bits=_average_log2(p / p_root / p_label),
        kl_bits=_average_log2(p / q),
        kl_root_bits=_average_log2(p_root / q_root),
        kl_node_given_root_bits=_average_log2(p / p_root / (q / q_root)),
        kl_node_bits=_average_log2(p_label / q_label),
        kl_root_given_node_bits=_average_log2(p / p_label / (q / q_label)),
        kl_uniform_bits=_average_log2(p / p_root * n_labels),
        kl_uniform_node_bits=_average_log2(p_label * n_labels),
    )


def compute_root_measures(cells: pl.DataFrame) -> pl.DataFrame:
    """Compute the measures per root label. Their node-weighted mean is the group's measure."""
    p, p_root, p_label, q, q_root = map(pl.col, ("p", "p_root", "p_label", "q", "q_root"))
    return cells.group_by("group", "root", maintain_order=True).agg(
        _NODES.sum(),
        pl.col("trees").first(),
        share=p_root.first(),
        node_entropy_bits=_average_log2(p_root / p),
        information_bits=_average_log2(p / p_root / p_label),
        kl_bits=_average_log2(p / p_root / (q / q_root)),
    )


def compute_resampled_measures(
    xlogx_sums: np.ndarray, n_nodes: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute `RESAMPLED_MEASURES` from the sums of x log2 x that the null models return."""
    joint_term, root_term, label_term = xlogx_sums / n_nodes
    information = joint_term - root_term - label_term + np.log2(n_nodes)
    values = information, label_term - joint_term, root_term - joint_term
    return {
        name: np.maximum(value, 0) for name, value in zip(RESAMPLED_MEASURES, values, strict=True)
    }


def compute_p_values(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each level's p-value, unadjusted and adjusted for testing all levels.

    Each level is standardised and compared with the maximum over levels of each resample (Westfall
    and Young's maximum statistic). The mean and standard deviation include the observed value,
    which keeps the test exact.

    Examples
    --------
    >>> null = np.array([[0.1, 0.0], [0.2, 0.1], [0.1, 0.9]])
    >>> [p.tolist() for p in compute_p_values(np.array([0.3, 0.0]), null)]
    [[0.25, 1.0], [0.5, 1.0]]
    """
    null = np.where(np.abs(null - observed) < _TOLERANCE, observed, null)
    pooled = np.vstack([observed, null])
    standard_deviation = pooled.std(axis=0)
    is_varying = np.ptp(pooled, axis=0) > 0
    unadjusted, adjusted = compute_permutation_p_value(observed, null), np.ones(len(observed))
    if is_varying.any():
        z_scores = (pooled - pooled.mean(axis=0))[:, is_varying] / standard_deviation[is_varying]
        adjusted[is_varying] = compute_permutation_p_value(
            z_scores[0], z_scores[1:].max(axis=1, keepdims=True)
        )
    return unadjusted, np.maximum(unadjusted, adjusted)


def compute_correlations(levels: pl.DataFrame) -> pl.DataFrame:
    """Compute the Pearson, Spearman and node-weighted correlation of each measure with level."""
    measures = [name for name in levels.columns if name.endswith("_bits") and "null" not in name]
    level = levels["level"]
    rows = [
        {
            "measure": name,
            "pearson": _compute_pearson(level, levels[name]),
            "spearman": _compute_pearson(level.rank(), levels[name].round(11).rank()),
            "pearson_by_nodes": _compute_pearson(level, levels[name], levels["nodes"]),
        }
        for name in measures
    ]
    return pl.DataFrame(rows).fill_nan(None)


def _compute_pearson(x: pl.Series, y: pl.Series, weights: pl.Series | None = None) -> float:
    """Return NaN for fewer than three values, or if `y` is constant or not finite."""
    if len(x) < 3 or not y.is_finite().all() or np.ptp(y.to_numpy()) < _TOLERANCE:
        return np.nan
    (x_variance, covariance), (_, y_variance) = np.cov(x, y, aweights=weights)
    return float(np.clip(covariance / np.sqrt(x_variance * y_variance), -1, 1))
