"""A recording: one plant's readings over a stretch of time, with the faults logged in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

NORMAL = "normal"
UNKNOWN = "unknown"
NO_DATA = "no_data"

TEXT = "text"  # why a column without numbers is left out


@dataclass(frozen=True)
class Event:
    """A logged fault. `first` and `last` are rows of its recording, both inclusive."""

    first: int
    last: int
    fault: str
    component: str | None = None


@dataclass(frozen=True, eq=False)
class Logged:
    """Readings at the uneven times at which they were logged, kept to be put on a model's step."""

    times: tuple[np.ndarray, ...]  # for each sensor, rising, in int64 nanoseconds
    values: tuple[np.ndarray, ...]
    on_change: bool  # each sensor has its own times, and holds its value between them
    max_gap: pd.Timedelta | None = None


@dataclass(frozen=True, eq=False)
class Recording:
    """Readings in rows one `step` apart, except at breaks in time."""

    name: str
    sensors: tuple[str, ...]
    values: np.ndarray  # (row, sensor), float64; NaN is a missing reading
    times: pd.DatetimeIndex | None = None
    step: pd.Timedelta | None = None
    events: tuple[Event, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what reading it left out or changed, a sentence each
    generated: bool = False
    file: str | None = None
    chosen: tuple[str, ...] = ()  # sensors that the user named, which are never dropped as giveaways
    left_out: Mapping[str, str] = field(default_factory=dict)  # the file's other columns, and why
    logged: Logged | None = None  # None where the readings came evenly sampled

    @property
    def origin(self) -> str:
        """What messages call the recording."""
        return self.file or self.name

    def __len__(self) -> int:
        return len(self.values)

    def stretches(self) -> list[tuple[int, int]]:
        """The half-open ranges of rows between breaks in time."""
        if self.times is None or self.step is None:
            return [(0, len(self))]
        intervals = np.diff(self.times.to_numpy(f"datetime64[{self.times.unit}]"))
        breaks = np.flatnonzero(intervals > (self.step * 1.5).to_timedelta64()) + 1
        edges = [0, *breaks.tolist(), len(self)]
        return list(pairwise(edges))

    def states(self) -> np.ndarray:
        """The state of each row: its logged fault, or `normal`."""
        states = np.full(len(self), NORMAL, dtype=object)
        for event in self.events:
            states[event.first : event.last + 1] = event.fault
        return states
