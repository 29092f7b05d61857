"""Filling a template to make one HTML file that opens offline."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import jinja2
import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from faultgraph.data.names import counted
from faultgraph.diagnosis.costs import wasted
from faultgraph.io import replacing
from faultgraph.report.charts import Chart
from faultgraph.report.words import day, lasting, moment, percent, rough, signed, span, spoken

if TYPE_CHECKING:
    from faultgraph.plant import Rule


def render_page(template: str, **context: Any) -> str:
    """Fill a template that extends `base.html`. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(plotly=get_plotlyjs, **context)


def write_page(template: str, path: str | Path, **context: Any) -> None:
    page = render_page(template, **context)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def chart(figure: go.Figure | Chart, label: str = "Chart") -> Markup:
    """A figure as inert JSON, which the page draws when it comes into view."""
    if isinstance(figure, go.Figure):
        height, content = figure.layout.height or 320, figure.to_json()
    else:
        height, content = figure["height"], json.dumps(figure, separators=(",", ":"), ensure_ascii=False)
    return Markup(
        '<div class="chart" role="figure" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(label, height, Markup(content.replace("<", "\\u003c")))


def address(asset: str) -> str:
    """Of an asset's page. It stays the same from one report to the next."""
    return f"#asset-{quote(asset, safe='', errors='replace')}"


def when_broken(rule: "Rule") -> str:
    """As in: Broken when T_return reads … K above the mixture, or below."""
    above, below = (text.replace("{}", f"… {rule.unit}".strip(), 1) for text in rule.wording)
    other_way = [word for word in below.split() if word not in above.split()]
    return f"Broken when {above}{', or ' + ' '.join(other_way) if other_way else ''}."


def breakable(name: str) -> Markup:
    """A name that may go on in the next line after any `_`."""
    return Markup("_<wbr>").join(name.split("_"))


def with_code(sentence: str) -> Markup:
    """A message for the terminal, with its `commands` and --options set as code."""
    parts = re.split(r"`([^`]+)`|(?<![\w-])(--[a-z][a-z-]+)", sentence)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 3 else part for n, part in enumerate(parts) if part
    )


def with_moments(sentence: str) -> str:
    """A message for the terminal, with its times as the page writes them."""
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\S*", lambda time: moment(pd.Timestamp(time[0])), sentence)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("faultgraph.report"),
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    {
        own.__name__: own
        for own in (
            address,
            breakable,
            chart,
            counted,
            day,
            lasting,
            moment,
            percent,
            rough,
            signed,
            span,
            spoken,
            wasted,
            when_broken,
            with_code,
            with_moments,
        )
    }
)
