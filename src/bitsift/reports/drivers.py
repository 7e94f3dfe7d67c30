"""The report of ``bitsift drivers``."""

from typing import NamedTuple

import polars as pl

from bitsift.markov.evaluation.backtest import MODEL_METHOD
from bitsift.markov.result import CAUSALITY_CAVEAT, SIGN_REVERSAL_NOTE, DriversResult
from bitsift.reports.charts.base import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY_BLUE,
    TEXT_COLOUR,
    Chart,
    ChartSpec,
    build_channel,
    build_chart_data,
)
from bitsift.reports.charts.driver_graph import (
    aggregate_pairs,
    build_driver_graph,
    build_lag_heatmap,
)
from bitsift.reports.charts.series import (
    MAX_PANELS,
    build_panel_spec,
    build_time_channel,
    build_value_channel,
)
from bitsift.reports.page import Page

_METHOD_COLOURS = {
    MODEL_METHOD: BLUE,
    "linear VAR": ORANGE,
    "persistence": GREEN,
    "seasonal mean": GREY,
}


class _LinkCard(NamedTuple):
    """One link's row of the table, its chart, and its relative effect in each subset."""

    link: dict[str, object]
    chart: Chart
    support: list[tuple[str, float]]


def build_page(result: DriversResult) -> Page:
    """Build the link graph, each link's effect chart and the validation charts.

    Parameters
    ----------
    result
        The result of `find_drivers`.

    Returns
    -------
    Page
    """
    charts = {}
    if len(result.links):
        pairs = aggregate_pairs(result.links)
        charts = {
            "graph": build_driver_graph(pairs, result.variables),
            "lags": build_lag_heatmap(result.links, pairs),
        }
    cards = [
        _build_link_card(result, index) for index in range(min(len(result.links), 2 * MAX_PANELS))
    ]
    charts |= {f"link_{index}": card.chart for index, card in enumerate(cards)}
    validation, bands = result.validation, []
    if len(relative := validation.compute_relative_crps()):
        charts["error"] = _build_horizon_chart(
            relative, "relative", "CRPS, relative to the seasonal mean"
        )
        charts["correlation"] = _build_horizon_chart(
            relative, "correlation", "Correlation with what happened"
        )
    if len(validation.bands):
        by_variable = validation.bands.partition_by("variable", maintain_order=True)
        by_variable.sort(key=lambda band: band["variable"][0] not in result.links["target"])
        bands = [
            (band["variable"][0], _build_band_chart(band)) for band in by_variable[:MAX_PANELS]
        ]
        charts |= {f"held_out_{index}": chart for index, (_, chart) in enumerate(bands)}
    context: dict[str, object] = {
        "caveat": CAUSALITY_CAVEAT,
        "reversal": SIGN_REVERSAL_NOTE * result.has_sign_reversal(),
        "cards": cards,
        "bands": bands,
        "rules": _select_rules(result),
        "one_step": _build_one_step_table(validation.scores),
    }
    context["details"] = result.variable_details.with_columns(pl.col("states").list.len())
    return Page(
        "What drives what" + " in a simulated microcosm" * result.is_example, charts, context
    )


def _build_link_card(result: DriversResult, index: int) -> _LinkCard:
    link = result.links.row(index, named=True)
    key = {name: link[name] for name in ("source", "target")}
    if link["lag"]:
        chart = _build_effect_chart(result.effects.filter(**key, lag=link["lag"]), link["sign"])
    else:
        chart = _build_response_chart(result.responses.filter(**key))
    support = result.support.filter(**key, lag=link["lag"]).select("part", "relative_effect")
    title = "Effect of {source} on {target} at lag {lag}".format(**link).removesuffix(" at lag 0")
    return _LinkCard(link, Chart(chart.spec, title), support.head(48).rows())


def _build_effect_chart(points: pl.DataFrame, sign: int) -> Chart:
    colour: ChartSpec = {"value": {1: BLUE, -1: RED, 0: GREEN}[sign]}
    if points["when"].count():
        legend = {"direction": "vertical", "labelLimit": 280}
        colour = build_channel(
            "when", None, "nominal", scale={"range": [ORANGE, BLUE]}, legend=legend
        )
    encoding = {"y": build_channel("effect", None, axis={"tickCount": 4}), "color": colour}
    if points["category"].count():
        mark: ChartSpec = {"type": "bar"}
        encoding["x"] = build_channel(
            "category", None, "nominal", axis={"labelAngle": 0, "labelOverlap": True}
        )
        encoding |= {"xOffset": {"field": "when"}} if points["when"].count() else {}
    else:
        mark = {"type": "line", "strokeWidth": 2.5}
        encoding["x"] = build_value_channel("value", points["value"])
    zero_line = {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": GREY},
        "encoding": {"y": {"datum": 0}},
    }
    curve = {
        "data": build_chart_data(points.drop("source", "target")),
        "mark": mark,
        "encoding": encoding,
    }
    return Chart(build_panel_spec([zero_line, curve]))


def _build_response_chart(means: pl.DataFrame) -> Chart:
    # Long series are averaged into at most 21 time bins, to limit the size of the page.
    bin_width = means["time"].n_unique() // 21 + 1
    time_bin = ((pl.col("time").rank("dense") - 1) // bin_width).alias("time_bin")
    means = means.group_by("level", time_bin, maintain_order=True).agg(
        pl.first("time"), pl.mean("mean")
    )
    scale = {"scheme": {"name": "plasma", "extent": [0, 1]}}
    encoding = {
        "x": build_time_channel(means),
        "y": build_value_channel("mean", means["mean"]),
        "color": build_channel(
            "level", None, "ordinal", sort=None, scale=scale, legend={"columns": 6}
        ),
    }
    layer = {"mark": {"type": "line", "strokeWidth": 1.8}, "encoding": encoding}
    return Chart(build_panel_spec([layer], data=build_chart_data(means)))


def _build_horizon_chart(scores: pl.DataFrame, field: str, title: str) -> Chart:
    colours = {"domain": list(_METHOD_COLOURS), "range": list(_METHOD_COLOURS.values())}
    encoding = {
        "x": build_channel("horizon", "Steps ahead", "ordinal", axis={"labelAngle": 0}),
        "y": build_channel(field, title, scale={"zero": False}),
        "color": build_channel("method", None, "nominal", scale=colours, legend={"columns": 2}),
    }
    layer = {"mark": {"type": "line", "point": True, "tooltip": True}, "encoding": encoding}
    return Chart(build_panel_spec([layer], data=build_chart_data(scores), height=240))


def _build_band_chart(band: pl.DataFrame) -> Chart:
    y = build_value_channel("low", pl.concat([band["low"], band["high"], band["observed"]]))
    is_sparse = band["observed"].null_count() > len(band) / 4
    layers: list[ChartSpec] = [
        {
            "mark": {"type": "area", "color": SKY_BLUE, "opacity": 0.3},
            "encoding": {"y": y, "y2": {"field": "high"}},
        },
        {
            "mark": {"type": "line", "color": BLUE, "strokeWidth": 1, "opacity": 0.8},
            "encoding": {"y": y | {"field": "example"}},
        },
        {
            "mark": {
                "type": "circle" if is_sparse else "line",
                "color": TEXT_COLOUR,
                "strokeWidth": 1.4,
            },
            "encoding": {"y": y | {"field": "observed"}},
        },
    ]
    rows = build_chart_data(band.drop("variable", "median"))
    title = f"{band['variable'][0]}: observed (black) and simulated (blue)"
    return Chart(
        build_panel_spec(layers, data=rows, encoding={"x": build_time_channel(band)}), title
    )


def _select_rules(result: DriversResult) -> pl.DataFrame:
    """Select each target's best rules by bits and brevity, preferring those with a source."""
    rules = result.rules.filter(pl.col("sources").list.len() > 0, pl.col("cases") >= 20)
    rules = (rules if len(rules) else result.rules).sort(
        pl.col("bits") / pl.col("conditions").sqrt(), descending=True, maintain_order=True
    )
    rules = rules.filter(pl.int_range(pl.len()).over("target") < 3).head(2 * MAX_PANELS)
    return rules.with_columns(
        usual=(100 * pl.col("usual_share")).round().cast(pl.Int64).cast(pl.String) + "%"
    )


def _build_one_step_table(scores: pl.DataFrame) -> pl.DataFrame:
    """Pivot the one-step scores to one row per variable, with each method's bits."""
    scores = scores.filter(horizon=1)
    model_scores = {
        name: pl.col(name).filter(method=MODEL_METHOD).first()
        for name in ("n", "correlation", "crps")
    }
    bits = {method: pl.col("bits").filter(method=method).first() for method in _METHOD_COLOURS}
    return scores.group_by("variable", maintain_order=True).agg(**model_scores, **bits)
