"""Rendering of a result as a self-contained HTML page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from bitsift.data.result import Result
from bitsift.reports.charts.base import Chart


@dataclass(frozen=True)
class Page:
    """The content of a report, as ``build_page(result)`` in each report module returns it.

    The template with the name of that module extends base.html.

    Attributes
    ----------
    title
        The heading of the page.
    charts
        The charts by name.
    context
        The template's variables, in addition to `result`, `title` and `charts`.
    """

    title: str
    charts: Mapping[str, Chart] = field(default_factory=dict)
    context: Mapping[str, object] = field(default_factory=dict)


def build_page(result: Result) -> Page:
    """Build the content of a report, with the report module of ``result.kind``.

    Parameters
    ----------
    result
        The result of any analysis.

    Returns
    -------
    Page
    """
    page: Page = import_module(f"bitsift.reports.{_get_report_name(result)}").build_page(result)
    return page


def render_html(result: Result) -> str:
    """Render the report of a result.

    Parameters
    ----------
    result
        The result of any analysis.

    Returns
    -------
    str
        An HTML page that loads no other file and makes no network request.
    """
    page = build_page(result)
    template = _get_environment().get_template(f"{_get_report_name(result)}.html")
    return template.render(
        result=result,
        title=page.title,
        charts=page.charts,
        chart_library=_read_chart_library() if page.charts else "",
        version=version("bitsift"),
        **page.context,
    )


def format_number(value: object, digits: int = 3) -> str:
    """Format a value for display. Templates call this as the filter ``number``.

    Parameters
    ----------
    value
        A number, a Boolean, None, or a list of those. Other values are converted with `str`.
    digits
        The number of significant digits of a float. The integer part is never rounded.

    Returns
    -------
    str

    Examples
    --------
    >>> [format_number(value) for value in (12345, 0.123456, 2e-7, None)]
    ['12,345', '0.123', '2e-07', '–']
    """
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and 10**digits - 1 < abs(value) < 1e15):
        return f"{value:,.0f}"
    if isinstance(value, list | tuple):
        return ", ".join(format_number(item, digits) for item in value)
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def serialize_for_html(value: object) -> str:
    """Serialize a value as the template filter ``tojson`` does.

    Parameters
    ----------
    value
        JSON types.

    Returns
    -------
    str
        Compact JSON that is safe inside a ``<script>`` element.
    """
    return htmlsafe_json_dumps(value, **_get_environment().policies["json.dumps_kwargs"])


def _format_percent(fraction: float) -> str:
    return "<1%" if 0 < fraction <= 0.005 else f"{fraction:.0%}"


def _get_report_name(result: Result) -> str:
    return result.kind.replace("-", "_")


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bitsift.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    environment.filters["percent"] = _format_percent
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


@cache
def _read_chart_library() -> str:
    """Read the Vega bundle, which hatch_build.py adds to the wheel."""
    return (files("bitsift_assets") / "vega.js").read_text(encoding="utf-8")
