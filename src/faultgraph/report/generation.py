"""The report on generated episodes: the measures, and the KG-GAN paper's Figs. 7 to 10."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from faultgraph.report.page import write_page
from faultgraph.report.theme import ACCENT, INK, new_figure, plain, state_colours
from faultgraph.synthesis import Comparison, Measures, Synthesis

SIDES = {"generated": ACCENT, "real": INK}
LOSS_POINTS = 150


def write_generation_report(
    synthesis: Synthesis, measures: Measures, comparisons: Mapping[str, list[Comparison]], path: str | Path
) -> None:
    colours = state_colours(measures.map["state"])
    units = synthesis.recordings[0].units
    write_page(
        "generation.html",
        path,
        synthesis=synthesis,
        measures=measures,
        states=measures.by_state.astype(object).where(measures.by_state.notna(), None).to_dict("index"),
        colours=colours,
        losses=None if synthesis.losses is None else _losses(synthesis.losses),
        map=_map(measures.map, colours),
        comparisons={
            state: [(one.sensor, _density(one, units), _courses(one)) for one in shown]
            for state, shown in comparisons.items()
        },
    )


def _losses(losses: pd.DataFrame) -> go.Figure:
    span = -(-len(losses) // LOSS_POINTS)
    means = losses.groupby(losses.index // span * span).mean()
    figure = new_figure(340, xaxis_title="Step", yaxis={"title": "Loss", "type": "log", "tickformat": "~g"})
    for name, loss in means.items():
        figure.add_scatter(x=means.index, y=loss, name=name, mode="lines")
    return figure


def _map(windows: pd.DataFrame, colours: Mapping[str, str]) -> go.Figure:
    figure = new_figure(480, showlegend=False, xaxis_visible=False, yaxis_visible=False)
    for generated in (True, False):
        for state, points in windows[windows["generated"] == generated].groupby("state"):
            look = (
                {"size": 7, "opacity": 0.55}
                if generated
                else {"size": 8, "symbol": "diamond", "line": {"width": 1, "color": INK}}
            )
            figure.add_scatter(
                x=points["x"],
                y=points["y"],
                mode="markers",
                marker={"color": colours[str(state)], **look},
                name=f"{plain(state)}, {'generated' if generated else 'real'}",
                hoverinfo="name",
            )
    return figure


def _density(comparison: Comparison, units: Mapping[str, str]) -> go.Figure:
    figure = new_figure(190, showlegend=False, xaxis_title=_axis(comparison, units), yaxis_visible=False)
    for side, density in comparison.densities.items():
        line = {"color": SIDES[side], "width": 1.5, "shape": "hvh"}
        figure.add_scatter(
            x=comparison.bins,
            y=density,
            name=side,
            mode="lines",
            line=line,
            fill="tozeroy" if side == "generated" else None,
        )
    return figure


def _courses(comparison: Comparison) -> go.Figure:
    figure = new_figure(220, showlegend=False, xaxis_title="Rows since onset", yaxis_title="Change")
    for side, courses in comparison.courses.items():
        for course in courses:
            figure.add_scatter(
                x=course.index, y=course, name=side, mode="lines", line={"color": SIDES[side], "width": 1}
            )
    return figure


def _axis(comparison: Comparison, units: Mapping[str, str]) -> str:
    unit = units.get(comparison.sensor)
    return plain(f"{comparison.sensor} ({unit})" if unit else comparison.sensor)
