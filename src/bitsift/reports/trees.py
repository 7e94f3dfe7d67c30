"""The report page of `profile_trees`."""

import numpy as np
import polars as pl

from bitsift.reports.charts.base import Chart
from bitsift.reports.charts.trees import (
    MAX_LABELS,
    MEASURE_TITLES,
    MIN_TREES,
    LevelChartBuilder,
    build_heat_map,
)
from bitsift.reports.page import Page
from bitsift.trees.null_models import NULL_MODELS
from bitsift.trees.result import TreeProfile

#: The charts show at most this many levels. The CSV tables contain all of them.
_MAX_LEVELS = 100
_MAX_HEAT_MAPS = 6

#: The columns and legend labels of the two chain rule decompositions of the divergence.
_ROOT_FIRST_TERMS = frozendict(kl_root_bits="root", kl_node_given_root_bits="node given root")
_NODE_FIRST_TERMS = frozendict(kl_node_bits="node", kl_root_given_node_bits="root given node")


def build_page(result: TreeProfile) -> Page:
    """Build the charts and the template context of the report.

    Parameters
    ----------
    result
        The result of `profile_trees`.

    Returns
    -------
    Page
        The input of the template trees.html.
    """
    tested_levels = result.levels.drop_nulls("p_value")
    levels = tested_levels.head(_MAX_LEVELS)
    is_informative = pl.col("level").is_in(list(result.informative_levels))
    reliable_levels = levels.filter((pl.col("trees") >= MIN_TREES) | is_informative)
    reliable_levels = reliable_levels if len(reliable_levels) > 1 else levels
    charts = _build_level_charts(result, levels, reliable_levels)
    ranks = np.unique(np.geomspace(1, len(reliable_levels), _MAX_HEAT_MAPS).round().astype(int))
    heat_map_levels = reliable_levels["level"].gather(ranks - 1).to_list()
    charts |= {f"root_by_node_{level}": build_heat_map(result, level) for level in heat_map_levels}
    correlations = result.correlations.filter(pl.col("measure").is_in(list(MEASURE_TITLES)))
    context = {
        "axis": result.settings["axis"],
        "tested_levels": tested_levels,
        "heat_map_levels": heat_map_levels,
        "null_description": NULL_MODELS[str(result.settings["null"])],
        "n_sparse_levels": len(levels) - len(reliable_levels),
        "min_trees": MIN_TREES,
        "n_truncated_levels": len(tested_levels) - len(levels),
        "max_labels": MAX_LABELS,
        "correlations": correlations.with_columns(pl.col("measure").replace(dict(MEASURE_TITLES))),
    }
    return Page(result.headline, charts, context)


def _build_level_charts(
    result: TreeProfile, levels: pl.DataFrame, reliable_levels: pl.DataFrame
) -> dict[str, Chart]:
    """Build the charts over `levels`. Those without a null band show only `reliable_levels`."""
    unit = "weighted bits" if result.settings["weighted"] else "bits"
    builder = LevelChartBuilder(levels, str(result.settings["axis"]), unit)
    uniform_terms = reliable_levels.with_columns(
        kl_root_bits=0.0,
        kl_node_given_root_bits="kl_uniform_bits",
        kl_node_bits="kl_uniform_node_bits",
        kl_root_given_node_bits="mutual_information_bits",
    )
    by_root = result.by_root.filter(pl.col("level") <= reliable_levels["level"][-1])
    return {
        "adjusted_information": builder.build_adjusted_information_chart(
            reliable_levels, result.informative_levels
        ),
        "histogram": builder.build_histogram(),
        "label_shares": builder.build_label_distribution_chart(result.label_shares),
        "mutual_information": builder.build_null_band_chart("mutual_information"),
        "root_given_node": builder.build_null_band_chart("root_given_node"),
        "node_given_root": builder.build_null_band_chart("node_given_root"),
        "split_by_root": builder.build_divergence_chart(reliable_levels, _ROOT_FIRST_TERMS),
        "split_by_node": builder.build_divergence_chart(reliable_levels, _NODE_FIRST_TERMS),
        "uniform_split_by_root": builder.build_divergence_chart(uniform_terms, _ROOT_FIRST_TERMS),
        "uniform_split_by_node": builder.build_divergence_chart(uniform_terms, _NODE_FIRST_TERMS),
        "by_root": builder.build_root_information_chart(by_root),
    }
