"""The report on generated episodes: the measures, and the KG-GAN paper's Figs. 7 to 10."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from faultgraph.data import NORMAL
from faultgraph.data.names import counted
from faultgraph.plant import Plant
from faultgraph.plant.recorded import units_of
from faultgraph.report.figures import MODEL_COLOURS
from faultgraph.report.page import write_page
from faultgraph.report.theme import HEALTHY, INK, new_figure, plain, state_colours
from faultgraph.report.words import in_words, with_unit
from faultgraph.synthesis import Comparison, Measures, Synthesis

LOSS_POINTS = 150
_RECOGNISED = 0.7  # the F1 from which a fault counts as recognised
_TOLD_APART = 0.8  # the two-sample AUC from which generated windows are plainly not real ones
_WIDER = 1.1  # the diversity from which they vary more than those
_MEASURES = {
    "f1": "F1",
    "two_sample_auc": "Two-sample AUC",
    "diversity": "Diversity",
    "nearest_real": "Nearest real",
}


def write_generation_report(
    synthesis: Synthesis,
    measures: Measures,
    comparisons: Mapping[str, list[Comparison]],
    path: str | Path,
    plant: Plant | None = None,
) -> None:
    """`plant` gives the units that the recordings lack."""
    colours = state_colours([*measures.by_state.index, *measures.map["state"], *comparisons])
    first = synthesis.recordings[0]
    units = (units_of(plant, first.sensors) if plant else {}) | {**first.units}
    headline, account = verdict(synthesis, measures)
    write_page(
        "generation.html",
        path,
        headline=headline,
        account=account,
        synthesis=synthesis,
        measures=measures,
        columns={name: title for name, title in _MEASURES.items() if measures.by_state[name].notna().any()},
        states=measures.by_state.to_dict("index"),
        telling={
            state: measures.telling.get(str(state), [])
            for state, area in measures.by_state["two_sample_auc"].items()
            if area >= _TOLD_APART
        },
        colours=colours,
        losses=None if synthesis.losses is None else _losses(synthesis.losses),
        map=_map(measures.map, colours),
        comparisons={
            state: [
                (with_unit(one.sensor, units), _density(one, sides), _courses(one, sides))
                for one in shown
                for sides in [{"generated": _solid(state, colours), "real": INK}]
            ]
            for state, shown in comparisons.items()
        },
    )


def verdict(synthesis: Synthesis, measures: Measures) -> tuple[str, str]:
    """A headline, and a few sentences on what to do with the episodes."""
    f1 = measures.by_state["f1"].drop(NORMAL, errors="ignore")
    tested, made = f1.dropna(), counted(len(synthesis.recordings), "episode")
    good, poor = tested.index[tested >= _RECOGNISED], tested.index[tested < _RECOGNISED]
    if tested.empty:
        return (
            f"{made} made, but not checked: the recordings have no real fault to test them on.",
            "Nothing says that your plant's faults will look like these. Log the first real ones, and run "
            "this again.",
        )
    areas = measures.by_state.loc[good, "two_sample_auc"]
    unlike = areas.index[areas >= _TOLD_APART]
    use = "fit to train on beside your real ones" if len(unlike) else "fit to train on"
    if poor.empty:
        headline = f"The generated faults are {use}."
    elif good.empty:
        headline = "The generated faults are too unlike your real ones to rely on."
    elif len(good) < len(poor):
        headline = f"Of the generated faults, only those of {in_words(good)} are {use}."
    else:
        headline = f"The generated faults are {use}, except for {in_words(poor)}."
    sentences = [
        f"A model trained on these {made} alone recognised {len(good)} of the "
        f"{counted(len(tested), 'fault')} in your recordings, with an F1 of {_RECOGNISED} or more.",
        "The generator built on those recordings, so expect less on new ones.",
    ]
    if len(unlike):
        sentences.append(_why_told_apart(measures, list(unlike)))
    if len(untested := f1.index[f1.isna()]):
        sentences.append(f"There is no real example to test {in_words(untested)} on.")
    return headline, " ".join(sentences)


def _why_told_apart(measures: Measures, states: list[str]) -> str:
    """A fault can be recognised from copies that are plainly not its real examples."""
    found = measures.by_state.loc[states]
    telling = Counter(name for state in states for name in measures.telling[state])
    spread, area = found["diversity"].mean(), found["two_sample_auc"].mean()
    cause = (
        f"They vary {spread:.1f} times as much, in more sizes and conditions than your events have. "
        if spread >= _WIDER
        else "They lack something there that the real ones have. "
    )
    return (
        f"Trees still tell generated from real {in_words(states)} (AUC {area:.2f}), "
        f"mostly by {in_words([name for name, _ in telling.most_common(2)])}. {cause}"
        f"{'Those were' if states[1:] else 'It was'} recognised all the same, "
        "but the episodes cannot replace real examples."
    )


def _solid(state: str, colours: Mapping[str, str]) -> str:
    """The colour of `normal` is too pale for a line."""
    return HEALTHY if state == NORMAL else colours[state]


def _losses(losses: pd.DataFrame) -> go.Figure:
    span = -(-len(losses) // LOSS_POINTS)
    means = losses.groupby(losses.index // span * span).mean()
    figure = new_figure(340, xaxis_title="Step", yaxis={"title": "Loss", "type": "log", "tickformat": "~g"})
    figure.update_layout(colorway=MODEL_COLOURS)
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
                marker={"color": _solid(str(state), colours), **look},
                name=f"{plain(state)}, {'generated' if generated else 'real'}",
                hoverinfo="name",
            )
    return figure


def _density(comparison: Comparison, sides: Mapping[str, str]) -> go.Figure:
    figure = new_figure(130, showlegend=False, yaxis_visible=False)
    for side, density in comparison.densities.items():
        line = {"color": sides[side], "width": 1.5, "shape": "hvh"}
        figure.add_scatter(
            x=comparison.bins,
            y=density,
            name=side,
            mode="lines",
            line=line,
            fill="tozeroy" if side == "generated" else None,
        )
    return figure


def _courses(comparison: Comparison, sides: Mapping[str, str]) -> go.Figure:
    figure = new_figure(180, showlegend=False, xaxis_title="Rows since onset", yaxis_title="Change")
    for side, courses in comparison.courses.items():
        for course in courses:
            figure.add_scatter(
                x=course.index, y=course, name=side, mode="lines", line={"color": sides[side], "width": 1}
            )
    return figure
