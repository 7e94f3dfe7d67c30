"""The report of `cluster_documents`."""

import numpy as np
import polars as pl

from bitsift.documents.clustering.results import ClusterResult
from bitsift.reports.charts.base import Chart
from bitsift.reports.charts.document_map import build_document_map
from bitsift.reports.charts.documents import (
    build_breakdown_chart,
    build_dendrogram,
    build_level_chart,
    build_word_heat_map,
    widen_name_axes,
)
from bitsift.reports.charts.stability import (
    build_stability_bars,
    build_stability_curve,
)
from bitsift.reports.document_sections import (
    FilterGroup,
    build_comparison_charts,
    build_document_list,
    format_chart_labels,
    get_excerpts,
)
from bitsift.reports.page import Page
from bitsift.reports.theme_tree import (
    build_theme_tree,
    get_level_column,
    get_selected_level,
    get_unnested_subclusters,
)

#: A subcluster of format 1 is nested in a cluster that has at least this fraction of it.
_MIN_NESTED_FRACTION = 0.7


def build_page(result: ClusterResult) -> Page:
    """Build the overview, the charts, a card for each cluster and the document list."""
    source = result.corpus.source
    title = f"{result.k} clusters in {source}" if result.k > 1 else f"No clusters in {source}"
    charts = (
        _build_charts(result) | _build_selection_charts(result) | build_comparison_charts(result)
    )
    other_breakdowns = []
    for level in result.hierarchy:
        if level.breakdown and level.k != result.k:
            names = format_chart_labels(level.clusters)
            charts[f"breakdown_{level.k}"] = build_breakdown_chart(level.breakdown, names)
            other_breakdowns.append(level)
    subclusters = get_unnested_subclusters(result)
    if len(subclusters):
        subclusters = subclusters.filter(pl.col("share_in_cluster") < _MIN_NESTED_FRACTION)
    context = {
        "tree": build_theme_tree(result),
        "cards": _build_cards(result),
        "encoder_description": _describe_encoder(result.encoder),
        "outlier_count": int(result.is_outlier.sum()),
        "other_breakdowns": other_breakdowns,
        "listing": build_document_list(result, _build_filter_groups(result)),
        "crosscutting_subclusters": subclusters,
    }
    return Page(title, charts, context)


def _describe_encoder(encoder: dict[str, object] | None) -> str:
    if encoder is None:
        return "The documents were clustered by their words alone."
    source = f"from {encoder['name']}" if "name" in encoder else "that you supplied"
    approximation = ", approximated by a faster model" if encoder["is_distilled"] else ""
    return (
        f"The documents were clustered by their words and by embeddings {source}{approximation}. "
        f"The embeddings have {encoder['weight']:.0%} of the weight."
    )


def _build_filter_groups(result: ClusterResult) -> list[FilterGroup]:
    selected_level, groups = get_selected_level(result), []
    for index, level in enumerate(result.hierarchy):
        if index != selected_level:
            column, names = (
                get_level_column(index, selected_level),
                level.clusters["name"].to_list(),
            )
            title = f"Level of {level.k} themes"
            groups.append(FilterGroup(title, column, level.labels, names, index > selected_level))
    if names := get_unnested_subclusters(result)["name"].to_list():
        groups.append(
            FilterGroup("Sub-clusters", "subcluster", result.subcluster_labels, names, False)
        )
    return groups


def _build_selection_charts(result: ClusterResult) -> dict[str, Chart]:
    """Build the charts of the scores of each k, if k was selected."""
    curve, k = result.stability_curve, result.builder.fit_state.k
    if len(curve) < 2:
        return {}
    charts = {"stability_curve": build_stability_curve(curve, k, max_score=1)}
    # Format 1 has no kink, and its merit is another criterion than the one that the caption states.
    if "kink" in curve.columns:
        merits = curve.select("k", score="merit", standard_error=np.nan)
        charts["merit"] = build_stability_curve(merits, k, title="Log merit")
    return charts


def _build_charts(result: ClusterResult) -> dict[str, Chart]:
    names, builder = format_chart_labels(result.clusters), result.builder
    fit_state, charts = builder.fit_state, {}
    points = pl.DataFrame(fit_state.layout.round(2), ["x", "y"], orient="row")
    points = points.with_columns(cluster=result.labels[fit_state.sample_indices[: len(points)]])
    name = pl.Series(names, dtype=pl.Enum(names))
    points = points.filter(pl.col("cluster").is_between(0, len(names) - 1))
    charts["map"] = build_document_map(points.with_columns(name=name.gather(points["cluster"])))
    if result.k == 1:
        return charts
    if len(fit_state.levels[fit_state.selected_level].resample_labels):
        bars = result.clusters.head(len(names)).with_columns(name=pl.Series(names))
        charts["stability"] = widen_name_axes(build_stability_bars(bars))
    # Only the levels of format 1 are outside the hierarchy, and so need a cross-tabulation.
    if len(result.hierarchy) == 1:
        for (k,), level in result.levels.group_by("k", maintain_order=True):
            charts[f"level_{k}"] = build_level_chart(level, names)
    charted = slice(len(names))
    charts["words"] = build_word_heat_map(
        builder.word_cluster_masses[charted], names, result.word_clusters
    )
    # The dendrogram merges by words alone, so it could contradict a coarser level.
    if get_selected_level(result) == 0:
        charts["hierarchy"] = build_dendrogram(builder.cluster_masses[charted], names)
    return charts


def _build_cards(result: ClusterResult) -> list[dict[str, object]]:
    ids, typical = result.ids, result.clusters["typical_documents"].explode().drop_nulls()
    excerpts = dict(zip(typical, get_excerpts(result.corpus.texts, typical, 200), strict=True))
    outlier_counts = np.bincount(result.labels[result.is_outlier], minlength=result.k).tolist()
    return [
        row
        | {
            "outlier_count": outlier_counts[row["cluster"]],
            "typical": [
                (ids[document], excerpts[document]) for document in row["typical_documents"]
            ],
        }
        for row in result.clusters.iter_rows(named=True)
    ]
