"""Each state's generated readings beside its real ones: how they are spread, and how they run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, Recording
from faultgraph.data.splits import runs

SENSORS_SHOWN, COURSES_SHOWN, BINS = 4, 4, 30
ROWS_BEFORE, ROWS_AFTER = 40, 120


@dataclass(frozen=True)
class Comparison:
    """One sensor in one state. The dictionaries have the keys "generated" and "real"."""

    sensor: str
    bins: np.ndarray  # centres
    densities: dict[str, np.ndarray]
    courses: dict[str, list[pd.Series]]  # the change since the fault began, by row


def compare(generated: Sequence[Recording], real: Sequence[Recording]) -> dict[str, list[Comparison]]:
    """For each state, the sensors that change most at its onset. Both sides have the same sensors."""
    sides = {"generated": _courses(generated), "real": _courses(real)}
    usual = _change(sides["generated"][NORMAL])
    comparisons = {}
    for state, courses in sides["generated"].items():
        change = _change(courses)
        if state != NORMAL:
            change /= usual + 1e-9
        shown = {side: by_state.get(state, []) for side, by_state in sides.items()}
        comparisons[state] = [
            _comparison(str(sensor), shown) for sensor in change.dropna().nlargest(SENSORS_SHOWN).index
        ]
    return comparisons


def variety(samples: np.ndarray) -> float:
    """The root mean square distance of (sample, feature) rows from their centre."""
    return float(np.sqrt(samples.var(axis=0).sum()))


def _courses(recordings: Sequence[Recording]) -> dict[str, list[pd.DataFrame]]:
    courses: dict[str, list[pd.DataFrame]] = {}
    has_healthy = not all(recording.events for recording in recordings)
    for recording in recordings:
        spans = [(event.fault, event.first, event.last + 1) for event in recording.events]
        if not spans or not has_healthy:  # for want of healthy recordings, the time before each fault will do
            spans += [
                (NORMAL, first + min(ROWS_BEFORE, (stop - first) // 2), stop)
                for first, stop, state in runs(recording)
                if state == NORMAL and stop - first > 1 and (stop < len(recording) or not first)
            ]
        for state, first, stop in spans:
            rows = np.arange(max(first - ROWS_BEFORE, 0), min(first + ROWS_AFTER, stop))
            frame = pd.DataFrame(recording.values[rows], rows - first, list(recording.sensors))
            courses.setdefault(state, []).append(frame)
    return courses


def _change(courses: Sequence[pd.DataFrame]) -> pd.Series:
    """For each sensor, the root mean square of its move from before row 0 to after it."""
    moves = pd.DataFrame([course.loc[0:].mean() - course.loc[:-1].mean() for course in courses])
    return (moves**2).mean() ** 0.5


def _comparison(sensor: str, sides: dict[str, list[pd.DataFrame]]) -> Comparison:
    readings = {
        side: pd.concat([course.loc[0:, sensor] for course in courses]).dropna()
        for side, courses in sides.items()
        if courses
    }
    edges = np.histogram_bin_edges(pd.concat(readings), BINS)
    densities = {
        side: np.histogram(found, edges, density=True)[0] for side, found in readings.items() if len(found)
    }
    courses = {
        side: [course[sensor] - course.loc[-5:0, sensor].mean() for course in courses[:COURSES_SHOWN]]
        for side, courses in sides.items()
    }
    return Comparison(sensor, (edges[:-1] + edges[1:]) / 2, densities, courses)
