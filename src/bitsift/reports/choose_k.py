"""The report page of `choose_k`."""

import polars as pl

from bitsift.reports.charts.base import (
    BLUE,
    ORANGE,
    TEXT_COLOUR,
    Chart,
    build_channel,
    build_chart_data,
)
from bitsift.reports.charts.stability import (
    NAME_AXIS,
    build_cluster_scatter,
    build_confusion_chart,
    build_stability_bars,
    build_stability_curve,
)
from bitsift.reports.page import Page
from bitsift.stability.selection.criteria import CRITERIA
from bitsift.stability.selection.result import Choice

_MAX_HEATMAP_FEATURES = 14
#: A row whose consensus confidence is below this counts as uncertain.
_MIN_CONFIDENCE = 0.8


def build_page(result: Choice) -> Page:
    """Build the charts and the template context of the report.

    Parameters
    ----------
    result
        The result of `choose_k`.

    Returns
    -------
    Page
        The scatter plot, the score curves and, if k > 1, the per-cluster charts.
    """
    criterion = CRITERIA[str(result.settings["criterion"])]
    context = {
        "is_default_criterion": criterion.is_default,
        "score_title": criterion.title,
        "curve": result.stability_curve.with_columns(pl.col(pl.Float64).round(3)),
        "row_count": int((result.labels >= 0).sum()),
        "uncertain_row_count": int((result.confidence < _MIN_CONFIDENCE).sum()),
    }
    return Page(result.headline, _build_charts(result, criterion.title), context)


def _build_charts(result: Choice, score_title: str) -> dict[str, Chart]:
    name_dtype = pl.Enum([str(cluster) for cluster in result.clusters["cluster"]])
    name = pl.col("cluster").cast(pl.String).cast(name_dtype).alias("name")
    charts = {
        "map": build_cluster_scatter(
            result.picture.with_columns(name), axis_titles=result.picture_axes
        )
    }
    curve = result.stability_curve
    if len(curve) > 1:
        axis_title = score_title[0].upper() + score_title[1:]
        charts["stability_curve"] = build_stability_curve(curve, result.k, title=axis_title)
        agreement = curve.select("k", score="agreement", standard_error="agreement_error")
        charts["agreement"] = build_stability_curve(
            agreement, result.k, title="Agreement between resamples", max_score=1
        )
    if result.k > 1:
        bar_label = pl.format("{} ({} rows)", "cluster", "size")
        charts["stability"] = build_stability_bars(result.clusters.with_columns(name=bar_label))
        if len(result.centres):
            charts["profiles"] = _build_centre_heatmap(result.centres)
        if result.truth and len(result.truth.confusion):
            charts["confusion"] = build_confusion_chart(result.truth.confusion.with_columns(name))
    return charts


def _build_centre_heatmap(centres: pl.DataFrame) -> Chart:
    """Build a heatmap of the cluster means of the features whose z-scores vary most."""
    variation = centres.group_by("column", maintain_order=True).agg(pl.col("deviations").std())
    ranked = variation.sort("deviations", descending=True, maintain_order=True)
    feature_names = ranked["column"].head(_MAX_HEATMAP_FEATURES).to_list()
    cells = centres.filter(pl.col("column").is_in(feature_names))
    colour_scale = {
        "domain": [-2, 0, 2],
        "range": [ORANGE, "#F7F7F7", BLUE],
        "clamp": True,
        "interpolate": "rgb",
    }
    fill_colour = build_channel("deviations", None, scale=colour_scale, legend=None)
    text_colour = {
        "condition": {"test": "datum.deviations > 1.2", "value": "white"},
        "value": TEXT_COLOUR,
    }
    cluster_axis = NAME_AXIS | {"orient": "top", "labelAngle": 0}
    encoding = {
        "x": build_channel("cluster", "Cluster", "ordinal", axis=cluster_axis),
        "y": build_channel(
            "column", None, "nominal", scale={"domain": feature_names}, axis=NAME_AXIS
        ),
    }
    layers = [
        {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": fill_colour}},
        {
            "mark": {"type": "text", "fontSize": 11, "limit": 56},
            "encoding": {"text": build_channel("mean", None, format=",.3~r"), "color": text_colour},
        },
    ]
    data = build_chart_data(cells.with_columns(pl.col("mean").round_sig_figs(3)))
    size = {"width": {"step": 58}, "height": {"step": 26}}
    return Chart({"data": data, **size, "encoding": encoding, "layer": layers})
