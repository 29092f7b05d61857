"""A recording's states over time, as lanes of coloured bars."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from faultgraph.data import NO_DATA, Recording
from faultgraph.report.charts import LONGEST_LABEL, Chart, on_axis
from faultgraph.report.theme import plain
from faultgraph.report.words import spoken

LANE_PX = 22


class Bar(NamedTuple):
    first: int
    stop: int  # one past the last row
    state: str


def timeline(recording: Recording, lanes: Mapping[str, Iterable[Bar]], colours: Mapping[str, str]) -> Chart:
    """No bar crosses a break in time. The first lane shows each break as `no_data`."""
    lefts = np.array(on_axis(range(len(recording)) if recording.times is None else recording.times))
    step = 1 if recording.times is None else recording.step.value / 1e6 if recording.step else 1000
    # In steps from the start, which are short numbers. A clock that is put back must not leave the axis.
    origin, breaks = int(lefts.min()), np.array([first for first, _ in recording.stretches()[1:]], int)
    lefts = (lefts - origin) / step

    def edge(row: int, past: int = 0) -> float:
        place = round(float(lefts[row]) + past, 2)
        return int(place) if place.is_integer() else place

    drawn: list[list] = []
    for lane, bars in lanes.items():
        edges: dict[str, list[float]] = {}
        for first, stop, state in _cut(_joined(bars), breaks):
            edges.setdefault(state, []).extend((edge(first), edge(stop - 1, 1)))
        for row in () if drawn else breaks:
            edges.setdefault(NO_DATA, []).extend((edge(row - 1, 1), edge(row)))
        states = [[plain(spoken(state)), colours[state], own] for state, own in edges.items()]
        drawn.append([plain(_shortened(lane)), states])
    return {
        "kind": "timeline",
        "height": LANE_PX * len(lanes) + 44,
        "dated": recording.times is not None,
        "origin": origin,
        "step": step,
        "end": edge(int(lefts.argmax()), 1),
        "lanes": drawn,
    }


def _shortened(name: str) -> str:
    half = LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _joined(bars: Iterable[Bar]) -> list[Bar]:
    """Neighbours in one state become one bar. Of overlaps, the later wins."""
    joined: list[Bar] = []
    for bar in sorted(bars):
        if joined and joined[-1].stop >= bar.first:
            earlier = joined.pop()
            if earlier.state == bar.state:
                bar = Bar(earlier.first, max(earlier.stop, bar.stop), bar.state)
            else:
                joined.append(Bar(earlier.first, bar.first, earlier.state))
        joined.append(bar)
    return [bar for bar in joined if bar.first < bar.stop]


def _cut(bars: list[Bar], breaks: np.ndarray) -> Iterable[Bar]:
    for first, stop, state in bars:
        within = breaks[(first < breaks) & (breaks < stop)].tolist()
        yield from map(Bar, [first, *within], [*within, stop], [state] * (len(within) + 1))
