"""`profile_trees`: the mutual information between each level's labels and the root label."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError, check_choice, check_count
from bitsift.data.progress import report_progress
from bitsift.data.result import SIGNIFICANCE_LEVEL
from bitsift.resampling import Seed, get_recorded_seed, spawn_seeds
from bitsift.treebank.arrays import Treebank
from bitsift.treebank.conversion import coerce_treebank
from bitsift.trees import measures, null_models
from bitsift.trees.counts import LevelCounts, count_nodes
from bitsift.trees.permutation_test import shuffle_trees
from bitsift.trees.result import TreeProfile
from bitsift.trees.result_builder import build_notes, build_tables
from bitsift.trees.topology import compute_node_heights, compute_phrase_lengths, remove_wrappers

#: The limit on levels times resamples. The adjusted p-values need all values in memory.
MAX_RESAMPLED_VALUES = 20_000_000
#: For each `axis`, the function that returns the group of every node.
_AXES: Mapping[str, Callable[[Treebank], np.ndarray]] = frozendict(
    level=lambda trees: trees.levels, height=compute_node_heights, length=compute_phrase_lengths
)


def profile_trees(
    trees: Treebank | Iterable[object],
    *,
    null: str = "tree-shuffle",
    resamples: int = 1000,
    axis: str = "level",
    weighted: bool = False,
    label: str | None = None,
    keep_wrapper: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> TreeProfile:
    """Measure and test the mutual information between node labels and root label, by level.

    The analysis follows the blog post "On The Second Thought" (code: renewang/Symlearn).

    Parameters
    ----------
    trees
        The result of `read_trees`; or NLTK trees, bracketed strings, nested lists or dicts.
    null
        The null model of the p-values, null bands and divergences: "tree-shuffle", "node-shuffle",
        "uniform", "independent-bootstrap", "pooled-bootstrap" or "within-level". The informative
        levels and the bias adjustment always use the tree shuffle.
    resamples
        The number of resamples from the null model.
    axis
        Group the nodes by "level", by "height" above their leaves, or by "length" in words.
    weighted
        Multiply each level's measures by its fraction of the non-root nodes, as the post does.
    label
        For nested dicts, the key of the label.
    keep_wrapper
        Keep an outer bracket such as ``(ROOT ...)`` as the root.
    random_state
        The seed of the resampling.
    n_jobs
        The number of threads; -1 uses all cores. The result does not depend on it.

    Returns
    -------
    TreeProfile
        The measures and p-values of each level, and the informative levels.

    Examples
    --------
    >>> trees = ["(good (good fine) (plain film))", "(bad (bad dull) (plain film))"] * 10
    >>> profile = profile_trees(trees)
    >>> profile.levels["mutual_information_bits"].to_list(), profile.deepest_informative_level
    ([1.0, 0.5], 1)
    """
    check_choice("null", null, null_models.NULL_MODELS)
    check_choice("axis", axis, _AXES)
    resamples = check_count("resamples", resamples)
    seeds = spawn_seeds(random_state, 2)
    treebank = _prepare_treebank(trees, label, keep_wrapper)
    report_progress("Counting")
    # By level, group 0 is the roots and is not tested. The other axes exclude the roots.
    is_by_level = axis == "level"
    first_group = int(is_by_level)
    counts = count_nodes(treebank, _AXES[axis](treebank), include_roots=is_by_level)
    _check_size(counts, null, resamples)
    cells, levels, informative = _measure_levels(
        counts, null, first_group, resamples, seeds, n_jobs
    )
    tables = build_tables(counts, cells, levels, first_group, weighted)
    return TreeProfile(
        settings={"null": null, "resamples": resamples, "axis": axis, "weighted": bool(weighted)},
        seed=get_recorded_seed(random_state),
        notes=(*treebank.guesses, *build_notes(counts, null, resamples)),
        source=treebank.source,
        n_trees=len(counts.root_labels),
        n_nodes=len(treebank.levels),
        label_names=counts.label_names,
        informative_levels=informative,
        deepest_informative_level=informative[-1] if is_by_level and informative else None,
        correlations=measures.compute_correlations(tables["levels"][first_group:]),
        **tables,
    )


def _prepare_treebank(
    trees: Treebank | Iterable[object], label: str | None, keep_wrapper: bool
) -> Treebank:
    """Convert `trees`, remove the wrappers, and check that a level below the root exists."""
    treebank = coerce_treebank(trees, label=label)
    if not len(treebank.levels):
        raise InputError("The input contains no trees. Provide at least one.")
    treebank = treebank if keep_wrapper else remove_wrappers(treebank)
    if not treebank.levels.any():
        raise InputError(
            f"In {treebank.source}, no root has a labelled child, so there are no levels to "
            "compare. Provide nested trees, such as (S (NP dogs) (VP bark))."
        )
    return treebank


def _check_size(counts: LevelCounts, null: str, resamples: int) -> None:
    null_models.check_table_size(counts, null)
    if (max_resamples := MAX_RESAMPLED_VALUES // len(counts.groups)) < resamples:
        raise InputError(
            t"{Argument('resamples', resamples)} times {len(counts.groups):,} levels exceeds the "
            t"limit of {MAX_RESAMPLED_VALUES:,} values. Use at most {max_resamples:,} resamples."
        )


def _measure_levels(
    counts: LevelCounts,
    null: str,
    first_group: int,
    resamples: int,
    seeds: list[int],
    n_jobs: int | None,
) -> tuple[pl.DataFrame, pl.DataFrame, tuple[int, ...]]:
    """Return the cell probabilities, the measures and tests, and the informative levels."""
    joint_counts = counts.compute_joint_counts()
    cells = measures.add_probabilities(
        joint_counts,
        null_models.compute_null_probabilities(counts, joint_counts, null, first_group),
    )
    levels = measures.compute_level_measures(cells, len(counts.label_names))
    tests = _test_levels(levels, shuffle_trees(counts, resamples, seeds[0], n_jobs), first_group)
    is_significant = (tests["p_adjusted"] <= SIGNIFICANCE_LEVEL).fill_null(False).to_numpy()
    bias_adjusted = levels["mutual_information_bits"] - tests["null_mutual_information_bits"]
    if null != "tree-shuffle":
        xlogx_sums = null_models.resample_tables(
            counts, joint_counts, null, first_group, resamples, seeds[1], n_jobs
        )
        tests = _test_levels(levels, xlogx_sums, first_group)
    levels = levels.with_columns(adjusted_information_bits=bias_adjusted).hstack(tests)
    return cells, levels, tuple(counts.groups[is_significant].tolist())


def _test_levels(levels: pl.DataFrame, xlogx_sums: np.ndarray, first_group: int) -> pl.DataFrame:
    """Return each level's p-values, and the mean and central 95% of its null distributions."""
    resampled = measures.compute_resampled_measures(xlogx_sums, levels["nodes"].to_numpy())
    observed = levels["mutual_information_bits"].to_numpy()
    p_values = measures.compute_p_values(
        observed[first_group:], resampled["mutual_information"][:, first_group:]
    )
    columns: dict[str, pl.Series | np.ndarray] = {
        name: pl.Series([None] * first_group + values.tolist(), dtype=pl.Float64)
        for name, values in zip(("p_value", "p_adjusted"), p_values, strict=True)
    }
    for name, values in resampled.items():
        low, high = np.quantile(values, [0.025, 0.975], axis=0)
        columns[f"null_{name}_bits"] = values.mean(axis=0)
        columns |= {f"null_{name}_low_bits": low, f"null_{name}_high_bits": high}
    return pl.DataFrame(columns)
