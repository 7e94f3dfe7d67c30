"""The charts of the `profile_trees` report."""

from collections.abc import Mapping

import polars as pl

from bitsift.reports.charts.base import (
    BLUE,
    CATEGORY_COLOURS,
    GREY,
    ORANGE,
    TEXT_COLOUR,
    Chart,
    ChartSpec,
    build_channel,
    build_wide_chart,
)
from bitsift.trees.result import TreeProfile

#: A chart shows at most this many labels. The CSV tables contain all of them.
MAX_LABELS = 10
#: With fewer trees than this, the unadjusted measures of a level are dominated by bias.
MIN_TREES = 30

MEASURE_TITLES = frozendict(
    mutual_information_bits="Mutual information",
    adjusted_information_bits="Mutual information less bias",
    root_given_node_bits="Entropy of the root given the node",
    node_given_root_bits="Entropy of the node given the root",
    node_entropy_bits="Entropy of the node",
    kl_bits="Divergence from the null",
    kl_uniform_bits="Divergence from uniform labels",
)


class LevelChartBuilder:
    """Builds the charts that have the level on the x axis.

    Attributes
    ----------
    levels
        The rows of `TreeProfile.levels` to plot.
    axis_title
        The title of the x axis: "Level", "Height" or "Length".
    unit
        The unit of the measures, for the titles of the y axis.
    """

    def __init__(self, levels: pl.DataFrame, axis_name: str, unit: str) -> None:
        self.levels, self.axis_title, self.unit = levels, axis_name.capitalize(), unit
        axis = {"labelAngle": 0, "labelOverlap": "parity", "labelSeparation": 6}
        self._x = build_channel("level", self.axis_title, "ordinal", axis=axis)

    def _build_tooltip(self, **titles: str) -> list[ChartSpec]:
        channels = [build_channel(name, title, format=",.4~f") for name, title in titles.items()]
        return [build_channel("level", self.axis_title), *channels]

    def build_adjusted_information_chart(
        self, levels: pl.DataFrame, informative_levels: tuple[int, ...]
    ) -> Chart:
        """Plot the bias-adjusted mutual information of `levels`, coloured by significance."""
        labels = ["tells about the root", "not beyond chance"]
        is_informative = pl.col("level").is_in(list(informative_levels))
        label = pl.when(is_informative).then(pl.lit(labels[0])).otherwise(pl.lit(labels[1]))
        frame = levels.select(
            "level", "nodes", bits="adjusted_information_bits", significance=label
        )
        scale = {"domain": labels, "range": [BLUE, GREY]}
        encoding = {
            "x": self._x,
            "y": build_channel("bits", f"Information less bias ({self.unit})"),
            "color": build_channel("significance", None, "nominal", scale=scale),
            "tooltip": self._build_tooltip(bits="Bits", nodes="Nodes"),
        }
        return build_wide_chart(frame, 260, mark="bar", encoding=encoding)

    def build_histogram(self) -> Chart:
        """Plot the number of nodes and of trees at each level."""
        frame = self.levels.select("level", "nodes", "trees")
        layers = [
            {
                "mark": "bar",
                "encoding": {"y": build_channel("nodes", "Count"), "color": {"datum": "nodes"}},
            },
            {
                "mark": {"type": "line", "point": True},
                "encoding": {"y": build_channel("trees", "Count"), "color": {"datum": "trees"}},
            },
        ]
        encoding = {"x": self._x, "tooltip": self._build_tooltip(nodes="Nodes", trees="Trees")}
        return build_wide_chart(frame, 220, encoding=encoding, layer=layers)

    def build_label_distribution_chart(self, fractions: pl.DataFrame) -> Chart:
        """Plot `TreeProfile.label_shares` as stacked bars, with the rare labels merged."""
        fractions = fractions.filter(pl.col("level").is_in(self.levels["level"].implode()))
        frequent_labels = _select_frequent_labels(fractions, "label")
        label = pl.when(pl.col("label").is_in(frequent_labels.implode())).then("label")
        frame = fractions.group_by("level", label.fill_null("(others)"), maintain_order=True).agg(
            pl.col("share").sum()
        )
        colors = [*CATEGORY_COLOURS[: len(frequent_labels)], GREY]
        domain = [*frequent_labels.sort(), "(others)"][: frame["label"].n_unique()]
        scale = {"domain": domain, "range": colors}
        encoding = {
            "x": self._x,
            "y": build_channel("share", "Share of nodes", axis={"format": "%"}, stack="normalize"),
            "color": _build_label_color_channel(frame["label"], "Node label") | {"scale": scale},
            "tooltip": [
                build_channel("label", "Label", "nominal"),
                *self._build_tooltip(share="Share"),
            ],
        }
        return build_wide_chart(frame, 220, mark="bar", encoding=encoding)

    def build_null_band_chart(self, measure: str) -> Chart:
        """Plot the observed `measure` over the central 95% of its null distribution."""
        frame = self.levels.select(
            "level",
            bits=f"{measure}_bits",
            low=f"null_{measure}_low_bits",
            high=f"null_{measure}_high_bits",
        )
        title = f"{MEASURE_TITLES[f'{measure}_bits'].replace(' the ', ' ')} ({self.unit})"
        y_scale = {"zero": measure == "mutual_information"}
        band_label = "null, middle 95%"
        color_scale = {"domain": ["observed", band_label], "range": [BLUE, ORANGE]}
        band = {
            "mark": {"type": "area", "opacity": 0.35, "stroke": ORANGE},
            "encoding": {
                "y": build_channel("low", title, scale=y_scale),
                "y2": {"field": "high"},
                "color": {
                    "datum": band_label,
                    "scale": color_scale,
                    "legend": {"symbolOpacity": 1},
                },
            },
        }
        curve = {
            "mark": {"type": "line", "point": True},
            "encoding": {
                "y": build_channel("bits", title, scale=y_scale),
                "color": {"datum": "observed"},
            },
        }
        tooltip = self._build_tooltip(bits="Observed", low="Null, low", high="Null, high")
        encoding = {"x": self._x, "tooltip": tooltip}
        return build_wide_chart(frame, 240, encoding=encoding, layer=[band, curve])

    def build_divergence_chart(self, levels: pl.DataFrame, terms: Mapping[str, str]) -> Chart:
        """Stack the terms of a divergence. `terms` maps columns of `levels` to legend labels."""
        frame = levels.select("level", *terms).rename(dict(terms)).unpivot(index="level")
        encoding = {
            "x": self._x,
            "y": build_channel("value", f"Divergence ({self.unit})"),
            "color": build_channel("variable", None, "nominal", sort=list(terms.values())),
            "order": {"field": "stack_order"},
            "tooltip": [
                build_channel("variable", "Part", "nominal"),
                *self._build_tooltip(value="Bits"),
            ],
        }
        # The marginal term has the shorter label, and is stacked first.
        frame = frame.with_columns(stack_order=pl.col("variable").str.len_chars())
        return build_wide_chart(frame, 200, mark="bar", encoding=encoding)

    def build_root_information_chart(self, by_root: pl.DataFrame) -> Chart:
        """Plot the information in `TreeProfile.by_root`, with one line per frequent root label."""
        by_root = by_root.filter(pl.col("level").is_in(self.levels["level"].implode()))
        is_plotted = pl.col("root").is_in(_select_frequent_labels(by_root, "root").implode())
        if (by_root["trees"] >= MIN_TREES).any():
            is_plotted &= pl.col("trees") >= MIN_TREES
        frame = by_root.filter(is_plotted).select("level", "root", "trees", bits="information_bits")
        encoding = {
            "x": self._x,
            "y": build_channel("bits", f"Information ({self.unit})"),
            "color": _build_label_color_channel(frame["root"], "Root label"),
            "tooltip": [
                build_channel("root", "Root", "nominal"),
                *self._build_tooltip(bits="Bits", trees="Trees"),
            ],
        }
        return build_wide_chart(frame, 240, mark={"type": "line", "point": True}, encoding=encoding)


def build_heat_map(result: TreeProfile, level: int) -> Chart:
    """Plot P(root | node) at `level` for the most frequent labels.

    Parameters
    ----------
    result
        The result of `profile_trees`.
    level
        The level, height or length to plot.

    Returns
    -------
    Chart
        A heat map of root label by node label.
    """
    table = result.root_by_node.filter(level=level)
    label_ranks = {name: rank for rank, name in enumerate(result.label_names)}
    roots, labels = (
        sorted(_select_frequent_labels(table, column), key=label_ranks.__getitem__)
        for column in ("root", "label")
    )
    frame = table.with_columns(share=pl.col("nodes") / pl.col("nodes").sum().over("label")).filter(
        pl.col("root").is_in(roots), pl.col("label").is_in(labels)
    )
    y_axis = {"labelLimit": 70, "ticks": False, "domain": False, "labelPadding": 4}
    x_axis = y_axis | {"labelAngle": 0 if max(map(len, labels)) < 3 else -45}
    color_scale = {"domain": [0, 1], "range": ["#F2F7FB", BLUE], "interpolate": "rgb"}
    cell_layer = {
        "mark": {"type": "rect", "stroke": "white"},
        "encoding": {"color": build_channel("share", None, scale=color_scale, legend=None)},
    }
    text_color = {
        "condition": {"test": "datum.share > 0.7", "value": "white"},
        "value": TEXT_COLOUR,
    }
    text_layer = {
        "mark": {"type": "text", "fontSize": 10},
        "encoding": {"text": build_channel("percent", None, format=".0f"), "color": text_color},
    }
    encoding = {
        "x": build_channel("label", "Node label", "nominal", scale={"domain": labels}, axis=x_axis),
        "y": build_channel("root", "Root label", "nominal", scale={"domain": roots}, axis=y_axis),
        "tooltip": [build_channel("share", "Share", format=".1%"), build_channel("nodes", "Nodes")],
    }
    frame = frame.with_columns(percent=100 * pl.col("share"))
    height = max(28 * len(roots), 80)
    return build_wide_chart(frame, height, encoding=encoding, layer=[cell_layer, text_layer])


def _select_frequent_labels(frame: pl.DataFrame, column: str) -> pl.Series:
    """Return the `MAX_LABELS` values of `column` that have the most nodes."""
    totals = frame.group_by(column, maintain_order=True).agg(pl.col("nodes").sum())
    return totals.filter(pl.col("nodes").rank("ordinal", descending=True) <= MAX_LABELS)[column]


def _build_label_color_channel(labels: pl.Series, title: str) -> ChartSpec:
    """Build a colour channel for `labels`, with a legend that fits a narrow screen."""
    legend = {"columns": 6 if max(map(len, labels), default=0) < 3 else 3, "labelLimit": 60}
    return build_channel(labels.name, title, "nominal", legend=legend)
