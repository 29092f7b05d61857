"""How every figure looks."""

import html
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN

INK, MUTED, LINE, ACCENT = "#17212b", "#5a6776", "#e3e7ec", "#1c5fb0"
RESERVED = {NORMAL: "#c5d0cc", UNKNOWN: "#2b2f36", UNFAMILIAR: "#dde3f3", NO_DATA: "#f1e9d2"}
PALETTE = (
    *("#2a72c8", "#e8862a", "#1f9d7a", "#d1495b", "#8561c5", "#d9b514", "#4db8dc", "#9c6644"),
    *("#e377b4", "#7a9a2e", "#1b3f7a", "#f4b183", "#0d5c4d", "#8f1d3a", "#c3a6ec", "#86700a"),
    *("#0f8a9d", "#ff6b4a", "#9b2f96", "#8fd17f", "#6b7fa3", "#5c3a21"),
)

_AXIS = {
    "gridcolor": "#edf0f3",
    "linecolor": LINE,
    "zeroline": False,
    "automargin": True,
    "ticks": "",
    "ticklabelstandoff": 4,
    "title": {"font": {"size": 12, "color": MUTED}, "standoff": 10},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": LINE, "font": {"color": INK}, "namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def new_figure(height: int = 320, **layout: Any) -> go.Figure:
    """An empty figure in the house style."""
    return go.Figure(layout={"template": _TEMPLATE, "height": height, **layout})


def plain(name: object) -> str:
    """A user's text, made safe for Plotly, which reads tags, `%{fields}` and `$maths$` in any label."""
    return html.escape(str(name), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def state_colours(states: Iterable[str]) -> dict[str, str]:
    """A colour for each state, the same on every page that is given the same faults in any order."""
    faults = sorted(set(states) - set(RESERVED))
    return RESERVED | {fault: PALETTE[place % len(PALETTE)] for place, fault in enumerate(faults)}
