"""The figures of an evaluation, among them the paper's Figs. 4 to 9. Fig. 7 is a table in the template."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from faultgraph.report.theme import ACCENT, CARD, MUTED, new_figure, plain

# Muted, so that a model is not taken for a state.
MODEL_COLOURS = ["#3b62a8", "#8fb4e0", "#a9b2bd", "#5f9c98", "#c9b287", "#8c7fae", "#6b7787", "#c79a9a"]
SHARE_AXIS = {"tickformat": ".0%", "range": [0, 1.03]}


def curves(history: Mapping[str, Sequence[float]], measure: str) -> go.Figure:
    """Figs. 4 and 5: `measure` is accuracy or loss."""
    figure = new_figure(260, xaxis_title="Epoch", hovermode="x unified")
    for part, colour in ("train", "#a9b2bd"), ("validation", ACCENT):
        values = history[f"{part}_{measure}"]
        figure.add_scatter(x=list(range(1, len(values) + 1)), y=values, name=part, line_color=colour)
    return figure.update_yaxes(SHARE_AXIS if measure == "accuracy" else {"rangemode": "tozero"})


def accuracy_by_state(models: Mapping[str, Mapping[str, Any]]) -> go.Figure:
    """Fig. 6, from each model's scores by state. Whiskers reach the worst and the best fold."""
    figure = new_figure(360, bargap=0.25, yaxis=SHARE_AXIS, xaxis_type="category", showlegend=True)
    for place, (name, states) in enumerate(models.items()):
        scores = pd.DataFrame.from_dict(dict(states), orient="index")
        whiskers = {
            "array": scores.recall_max - scores.recall,
            "arrayminus": scores.recall - scores.recall_min,
        }
        figure.add_bar(
            x=[_wrapped(state) for state in states],
            y=scores.recall,
            name=plain(name),
            marker_color=MODEL_COLOURS[place % len(MODEL_COLOURS)],
            error_y=whiskers | {"thickness": 1, "width": 0, "color": MUTED},
        )
    return figure


def reliability_diagram(bins: pd.DataFrame) -> go.Figure:
    figure = new_figure(300, showlegend=False)
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": MUTED, "dash": "dot", "width": 1})
    figure.add_scatter(
        x=bins.confidence,
        y=bins.right,
        customdata=bins.windows,
        mode="markers",
        cliponaxis=False,
        marker={"color": ACCENT, "size": 6 + 22 * np.sqrt(bins.windows / bins.windows.max())},
        hovertemplate="%{customdata} answers, %{x:.0%} sure, %{y:.0%} right<extra></extra>",
    )
    figure.update_xaxes(SHARE_AXIS, title_text="How sure it said it was")
    return figure.update_yaxes(SHARE_AXIS, title_text="How often it was right")


def scatter_map(
    points: Sequence[Sequence[float]], states: Sequence[str], colours: Mapping[str, str]
) -> go.Figure:
    """Fig. 8."""
    hidden = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True}
    figure = new_figure(340, showlegend=False, xaxis=hidden, yaxis=hidden)
    for state, own in pd.DataFrame(points, columns=["x", "y"]).groupby(np.array(states), sort=False):
        marker = {"color": colours[str(state)], "size": 7, "line": {"color": CARD, "width": 0.5}}
        figure.add_scatter(
            x=own.x, y=own.y, name=plain(state), mode="markers", marker=marker, hoverinfo="name"
        )
    return figure


def _wrapped(name: str) -> str:
    """A label on several lines, so that an axis need not slant it."""
    lines = textwrap.wrap(name.replace("_", "_\t"), 14, expand_tabs=False, replace_whitespace=False)
    return "<br>".join(plain(line.replace("\t", "")) for line in lines)


def ring(count: int) -> list[tuple[float, float, float]]:
    """Where Fig. 9 puts its sensors: x, y and the angle in degrees, clockwise from the top."""
    angles = [2 * math.pi * place / count - math.pi / 2 for place in range(count)]
    return [
        (round(100 * math.cos(a), 1), round(100 * math.sin(a), 1), round(math.degrees(a), 1)) for a in angles
    ]
