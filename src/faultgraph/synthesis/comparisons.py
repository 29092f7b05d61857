"""Each state's generated readings beside its real ones: how they are spread, and how they run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNKNOWN, Recording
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


class Course(NamedTuple):
    """The readings around an onset, (row, sensor)."""

    before: np.ndarray
    after: np.ndarray

    def change_of(self, column: int) -> pd.Series:
        """One sensor's change since the last rows before the onset, by row."""
        values = np.concatenate([self.before, self.after])[:, column]
        readings = pd.Series(values, np.arange(-len(self.before), len(self.after)), dtype=float)
        return readings - readings.loc[-5:0].mean()


def compare(generated: Sequence[Recording], real: Sequence[Recording]) -> dict[str, list[Comparison]]:
    """For each state, the sensors that change most at its onset. Both sides have the same sensors."""
    sides = {"generated": _courses(generated), "real": _courses(real)}
    usual, sensors = _change(sides["generated"][NORMAL]), generated[0].sensors
    comparisons = {}
    for state, courses in sides["generated"].items():
        change = _change(courses) / (1 if state == NORMAL else usual + 1e-9)
        shown = {side: by_state.get(state, []) for side, by_state in sides.items()}
        most = pd.Series(change).dropna().nlargest(SENSORS_SHOWN).index
        comparisons[state] = [_comparison(sensors[column], column, shown) for column in most]
    return comparisons


def sole_states(recording: Recording) -> np.ndarray:
    """Each row's state, or `unknown` where it has two faults."""
    faults = np.zeros(len(recording), int)
    for event in recording.events:
        faults[event.first : event.last + 1] += 1
    return np.where(faults > 1, UNKNOWN, recording.states())


def variety(samples: np.ndarray) -> float:
    """The root mean square distance of (sample, feature) rows from their centre."""
    return float(np.sqrt(samples.var(axis=0).sum()))


def _courses(recordings: Sequence[Recording]) -> dict[str, list[Course]]:
    courses: dict[str, list[Course]] = {}
    has_healthy = not all(recording.events for recording in recordings)
    for recording in recordings:
        # An event that shares rows with another fault would show that one's sensors as its own.
        states = sole_states(recording)
        spans = [
            (event.fault, event.first, event.last + 1)
            for event in recording.events
            if (
                states[max(event.first - ROWS_BEFORE, 0) : event.last + 1][: ROWS_BEFORE + ROWS_AFTER]
                != UNKNOWN
            ).all()
        ]
        # For want of healthy recordings, the time before each fault will do.
        if not recording.events or not has_healthy:
            spans += [
                (NORMAL, first + min(ROWS_BEFORE, (stop - first) // 2), stop)
                for first, stop, state in runs(recording)
                if state == NORMAL and stop - first > 1 and (stop < len(recording) or not first)
            ]
        for state, first, stop in spans:
            before = recording.values[max(first - ROWS_BEFORE, 0) : first]
            courses.setdefault(state, []).append(
                Course(before, recording.values[first : min(first + ROWS_AFTER, stop)])
            )
    return courses


def _change(courses: Sequence[Course]) -> np.ndarray:
    """For each sensor, the root mean square of its move from before the onset to after it."""
    moves = np.array([_mean(course.after) - _mean(course.before) for course in courses])
    return _mean(moves**2) ** 0.5


def _mean(values: np.ndarray) -> np.ndarray:
    """Of the readings that there are, along the rows."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def _comparison(sensor: str, column: int, sides: dict[str, list[Course]]) -> Comparison:
    readings = {
        side: np.concatenate([course.after[:, column] for course in courses])
        for side, courses in sides.items()
        if courses
    }
    readings = {side: found[np.isfinite(found)] for side, found in readings.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(readings.values())), BINS)
    densities = {
        side: np.histogram(found, edges, density=True)[0] for side, found in readings.items() if len(found)
    }
    changes = {
        side: [course.change_of(column) for course in courses[:COURSES_SHOWN]]
        for side, courses in sides.items()
    }
    return Comparison(sensor, (edges[:-1] + edges[1:]) / 2, densities, changes)
