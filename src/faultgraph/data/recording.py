"""A recording: one plant's readings over a stretch of time, with the faults logged in it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from faultgraph.data.times import Moment, intervals, nanoseconds, period
from faultgraph.errors import InputError

NORMAL = "normal"
UNKNOWN = "unknown"
UNFAMILIAR = "unfamiliar"
NO_DATA = "no_data"

TEXT = "text"  # why a column without numbers is left out


@dataclass(frozen=True)
class Event:
    """A logged fault. `first` and `last` are rows of its recording, both inclusive.

    A work order or a logbook gives a `date` and no span. The rows are then those of that day or moment, or
    the last row before it, and training seeks the event around them.
    """

    first: int
    last: int
    fault: str
    component: str | None = None
    remark: str = field(default="", compare=False)  # what the log says was found or done
    date: pd.Timestamp | None = None


def merge_events(events: Iterable[Event]) -> tuple[Event, ...]:
    """The events in order of their start, with those of one fault that overlap or adjoin as one."""
    merged: list[Event] = []
    latest: dict[tuple, int] = {}  # the last place in `merged` of each fault's spans, and of each date
    for event in sorted(events, key=lambda event: event.first):
        kind = event.fault, event.date
        earlier = merged[latest[kind]] if kind in latest else None
        if earlier and event.first <= earlier.last + (event.component == earlier.component):
            last, component = max(earlier.last, event.last), earlier.component or event.component
            remark = event.remark or earlier.remark
            merged[latest[kind]] = replace(earlier, last=last, component=component, remark=remark)
        else:
            latest[kind] = len(merged)
            merged.append(event)
    return tuple(merged)


@dataclass(frozen=True, eq=False)
class Logged:
    """Readings at the uneven times at which they were logged, kept to be put on a model's step."""

    times: tuple[np.ndarray, ...]  # for each sensor, rising, in int64 nanoseconds
    values: tuple[np.ndarray, ...]
    on_change: bool  # each sensor has its own times, and holds its value between them
    max_gap: pd.Timedelta | None = None

    def between(self, first: int, last: int) -> Self:
        """The readings in that time. One that was being held at its start counts as logged then."""
        times, values = [], []
        for stamps, readings in zip(self.times, self.values, strict=True):
            begin, end = np.searchsorted(stamps, [first, last], "right")
            begin = max(begin - 1, 0)
            times.append(stamps[begin:end].clip(first))
            values.append(readings[begin:end])
        return replace(self, times=tuple(times), values=tuple(values))


@dataclass(frozen=True, eq=False)
class Recording:
    """Readings in rows one `step` apart, except at breaks in time."""

    name: str
    sensors: tuple[str, ...]
    values: np.ndarray  # (row, sensor), float64; NaN is a missing reading
    times: pd.DatetimeIndex | None = None
    step: pd.Timedelta | None = None
    events: tuple[Event, ...] = ()  # those of different faults may overlap
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what reading it left out or changed, a sentence each
    generated: bool = False
    file: str | None = None
    chosen: tuple[str, ...] = ()  # sensors that the user named, which training never leaves out
    left_out: Mapping[str, str] = field(default_factory=dict)  # the file's other columns, and why
    logged: Logged | None = None  # None where the readings came evenly sampled
    asset: str | None = None  # where a column names it
    meters: tuple[str, ...] = ()  # sensors that the user declared to be cumulative
    angles: tuple[str, ...] = ()  # sensors that the user declared to be degrees that wrap at 360
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that read its export, as JSON

    @property
    def origin(self) -> str:
        """What messages call the recording."""
        return self.file or self.name

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: slice) -> Self:
        """A part by time, as `recording["2024-01":"2024-03"]`, or by row, as `recording[:500]`."""
        if not isinstance(chosen, slice) or chosen.step is not None:
            raise KeyError(
                f'{chosen!r}: slice a recording by time, as in ["2024-01":"2024-03"], or use to_frame().'
            )
        if not all(end is None or isinstance(end, int | np.integer) for end in (chosen.start, chosen.stop)):
            return self.between(chosen.start, chosen.stop)
        first, end, _ = chosen.indices(len(self))
        events = tuple(
            replace(event, first=max(event.first, first) - first, last=min(event.last, end - 1) - first)
            for event in self.events
            if max(event.first, first) <= min(event.last, end - 1)
        )
        times, logged = None if self.times is None else self.times[chosen], None
        if self.logged and times is not None and len(times):
            logged = self.logged.between(times[0].value, times[-1].value)
        return replace(self, values=self.values[chosen], times=times, events=events, logged=logged)

    def between(self, start: Moment = None, end: Moment = None) -> Self:
        """The part from `start` to `end`, both inclusive. An end such as "2024-03" takes in all March."""
        if self.times is None:
            raise InputError(f"{self.origin} has no times. Slice it by row, as in recording[100:500].")
        first, last = period(start, end, self.times.tz)
        times = nanoseconds(self.times)
        return self[np.searchsorted(times, first) : np.searchsorted(times, last, "right")]

    def to_frame(self) -> pd.DataFrame:
        """A copy of the readings, with the times as the index and a column for each sensor."""
        index = None if self.times is None else self.times.rename("time")
        return pd.DataFrame(self.values, index, list(self.sensors), copy=True)

    def as_logged(self) -> Logged:
        """The readings at the times at which they were logged, evenly or not."""
        assert self.times is not None
        rows = (nanoseconds(self.times),) * len(self.sensors)
        return self.logged or Logged(rows, tuple(self.values.T), on_change=False)

    def stretches(self) -> list[tuple[int, int]]:
        """The half-open ranges of rows between breaks in time."""
        if self.times is None or self.step is None:
            return [(0, len(self))]
        breaks = np.flatnonzero(intervals(nanoseconds(self.times)) > self.step.value * 1.5) + 1
        return list(pairwise([0, *breaks.tolist(), len(self)]))

    def ticks(self) -> np.ndarray:
        """Each row's time in nanoseconds, or its number where there are no times."""
        return np.arange(len(self)) if self.times is None else nanoseconds(self.times)

    def healthy(self) -> np.ndarray:
        """Whether each row lies outside all events."""
        healthy = np.ones(len(self), bool)
        for event in self.events:
            healthy[event.first : event.last + 1] = False
        return healthy

    def states(self) -> np.ndarray:
        """The state of each row: `normal`, or its logged fault. Of two at once, the one that began later."""
        states = np.full(len(self), NORMAL, dtype=object)
        for event in sorted(self.events, key=lambda event: event.first):
            states[event.first : event.last + 1] = event.fault
        return states
