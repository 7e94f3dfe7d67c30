"""`Chart`, the theme of the reports, and builders of Vega-Lite specifications."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
lazy import vl_convert

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import FilePath

#: A Vega-Lite specification, or an object within one, such as a layer, an encoding or a channel.
type ChartSpec = dict[str, object]

# The palettes of Okabe and Ito, then of Paul Tol. Both are designed for colour-blind readers.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
SKY_BLUE = "#56B4E9"
PINK = "#CC79A7"
CATEGORY_COLOURS = (
    *(BLUE, ORANGE, GREEN, RED, SKY_BLUE, PINK),
    *("#332288", "#999933", "#882255", "#44AA99", "#DDCC77", "#555555"),
)
GREY = "#9AA3AD"
#: The colour of text.
TEXT_COLOUR = "#1C2430"

_FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_THEME = {
    "font": _FONT,
    "background": "white",
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": 500,
        "labelColor": "#454F5B",
        "titleColor": "#454F5B",
        "gridColor": "#ECEFF2",
        "domainColor": "#C8CED6",
        "tickColor": "#C8CED6",
        "labelLimit": 240,
    },
    "legend": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": 500, "orient": "top"},
    "header": {"labelFontSize": 12, "titleFontSize": 12},
    "range": {
        "category": list(CATEGORY_COLOURS),
        "heatmap": {"scheme": "blues"},
        "ramp": {"scheme": "blues"},
        "diverging": {"scheme": "blueorange"},
    },
}
#: The width, in pixels, of a responsive chart outside the report.
_STANDALONE_WIDTH = 720


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite chart.

    Attributes
    ----------
    spec
        The specification, without the theme. With ``"width": "container"`` the chart fills the
        width of the page.
    title
        The title in a saved file or a notebook. In the report, a heading or caption replaces it.
    """

    spec: Mapping[str, object]
    title: str = ""

    def to_dict(self) -> ChartSpec:
        """Return the complete specification.

        Returns
        -------
        dict
            `spec`, with the schema and the theme.
        """
        return {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "config": _THEME,
            **self.spec,
        }

    def save(self, path: FilePath) -> None:
        """Write the chart to an image file.

        Parameters
        ----------
        path
            The file to write. Its suffix, ``.png`` or ``.svg``, selects the format.
        """
        path = Path(path)
        if path.suffix.lower() == ".png":
            path.write_bytes(vl_convert.vegalite_to_png(self._build_standalone_spec(), scale=2))
        elif path.suffix.lower() == ".svg":
            path.write_text(self._repr_svg_(), encoding="utf-8")
        else:
            raise InputError(t"{Argument('path')} must end in .png or .svg, got {path.name!r}.")

    def _build_standalone_spec(self) -> ChartSpec:
        spec = self.to_dict()
        if self.title:
            spec["title"] = self.title
        if spec.get("width") == "container":
            spec["width"] = _STANDALONE_WIDTH
        return spec

    def _repr_svg_(self) -> str:
        return vl_convert.vegalite_to_svg(self._build_standalone_spec())

    def __repr__(self) -> str:
        return "<Chart: show it in a notebook, or call save('chart.png')>"


def build_chart_data(frame: pl.DataFrame) -> ChartSpec:
    """Convert a frame to the inline ``data`` object of a specification.

    Parameters
    ----------
    frame
        At most a few thousand rows.

    Returns
    -------
    dict
        The records, with floats rounded to 7 significant digits and non-finite values as null.
    """
    floats = pl.col(pl.Float32, pl.Float64)
    rounded = frame.with_columns(pl.when(floats.is_finite()).then(floats.round_sig_figs(7)))
    return {"values": json.loads(rounded.write_json())}


def build_channel(
    field: str, title: str | None, field_type: str = "quantitative", **properties: object
) -> ChartSpec:
    """Build one channel of an ``encoding`` object.

    Parameters
    ----------
    field
        The data column. Vega-Lite parses it as a path, so it must never be text from user data.
    title
        The title of the axis, legend or tooltip. None hides it.
    field_type
        The Vega-Lite measurement type.
    **properties
        Further channel properties, such as ``scale`` or ``axis``.

    Returns
    -------
    dict
    """
    return {"field": field, "type": field_type, "title": title, **properties}


def build_wide_chart(
    frame: pl.DataFrame, height: float | Mapping[str, object], **spec: object
) -> Chart:
    """Build a chart that fills the width of the page, unless `spec` sets ``width``.

    Parameters
    ----------
    frame
        The data.
    height
        The height in pixels, or a step size such as ``{"step": 24}``.
    **spec
        Further top-level properties, such as ``mark``, ``encoding`` or ``layer``.

    Returns
    -------
    Chart
    """
    responsive = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}}
    size = {"height": height, **({} if "width" in spec else responsive)}
    return Chart({"data": build_chart_data(frame), **size, **spec})
