"""Filling a template to make one HTML file that opens offline."""

from pathlib import Path
from typing import Any

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from faultgraph.data.names import counted
from faultgraph.io import replacing
from faultgraph.report.words import percent, span


def render_page(template: str, **context: Any) -> str:
    """Fill a template that extends `base.html`. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(plotly=get_plotlyjs(), **context)


def write_page(template: str, path: str | Path, **context: Any) -> None:
    page = render_page(template, **context)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def chart(figure: go.Figure, label: str = "Chart") -> Markup:
    """A figure as inert JSON, which the page draws when it comes into view."""
    return Markup(
        '<div class="chart" role="figure" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(label, figure.layout.height or 320, Markup(figure.to_json().replace("<", "\\u003c")))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("faultgraph.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(chart=chart, counted=counted, percent=percent, span=span)
