"""A recording's states over time, as lanes of coloured bars."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from faultgraph.data import Recording
from faultgraph.report.theme import MUTED, new_figure, plain

LANE_PX = 22
MOST_TIMELINES = 300  # on one page


class Bar(NamedTuple):
    first: int
    stop: int  # one past the last row
    state: str


def timeline(
    recording: Recording, lanes: Mapping[str, Iterable[Bar]], colours: Mapping[str, str]
) -> go.Figure:
    """Each state is one shape for each lane, so that thousands of bars stay quick to draw."""
    figure = new_figure(LANE_PX * len(lanes) + 42, showlegend=False, margin={"l": 70, "t": 2, "b": 40})
    for level, (lane, bars) in enumerate(lanes.items()):
        outlines: dict[str, list[Any]] = {}
        for first, stop, state in _joined(bars, recording.stretches()):
            left, right = _edges(recording, first, stop)
            outlines.setdefault(state, []).extend([left, right, right, left, left, None])
        for state, x in outlines.items():
            top, bottom = level - 0.42, level + 0.42
            figure.add_scatter(
                x=x,
                y=[top, top, bottom, bottom, top, None] * (len(x) // 6),
                text=f"{lane}: {plain(state)}",
                mode="lines",
                fill="toself",
                fillcolor=colours[state],
                line={"color": colours[state], "width": 0.5},
                hoveron="fills",
                hoverinfo="text",
            )
    labels = {"tickvals": list(range(len(lanes))), "ticktext": list(lanes), "ticklabelstandoff": 6}
    figure.update_yaxes(**labels, range=[len(lanes) - 0.5, -0.5], fixedrange=True, showgrid=False)
    figure.update_xaxes(range=_edges(recording, 0, len(recording)), tickfont={"color": MUTED, "size": 11})
    return figure.update_xaxes(tickprefix="row ", tickformat=",d") if recording.times is None else figure


def on_axis(moment: pd.Timestamp | int) -> str | int:
    """Plotly knows no time zones, so a time goes to it as the recording's own clock read."""
    return moment.tz_localize(None).isoformat() if isinstance(moment, pd.Timestamp) else int(moment)


def _edges(recording: Recording, first: int, stop: int) -> tuple[Any, Any]:
    if recording.times is None:
        return first, stop
    end = recording.times[stop - 1]
    times = recording.times[first], end if recording.step is None else end + recording.step
    return on_axis(times[0]), on_axis(times[1])


def _joined(bars: Iterable[Bar], stretches: list[tuple[int, int]]) -> list[Bar]:
    """Neighbours in one state become one bar, unless a break parts them. Of overlaps, the later wins."""
    breaks = {first for first, _ in stretches}
    joined: list[Bar] = []
    for bar in sorted(bars):
        if joined and joined[-1].stop >= bar.first and bar.first not in breaks:
            earlier = joined.pop()
            if earlier.state == bar.state:
                bar = bar._replace(first=earlier.first)
            else:
                joined.append(earlier._replace(stop=bar.first))
        joined.append(bar)
    return joined
