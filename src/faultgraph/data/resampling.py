"""Putting readings on an even step as they arrive. A file is one long batch.

A row takes the last reading at or before its time, never a later one. Times are int64 nanoseconds.
A resampler's fields are plain numbers and lists: `Resampler(**json.loads(json.dumps(vars(r))))` goes on
where `r` stopped.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from faultgraph.data.times import FOREVER, NO_TIME, intervals, merge_times

GAP_STEPS = 5  # a longer silence of all sensors is a break in time
ON_CHANGE_GAP_STEPS = 10
BUSY_READINGS, BUSY_STEPS = 30, 60  # a tag that logs so many in so long is not held for longer
JITTER = 0.25  # of a step

_NO_TIMES = np.empty(0, np.int64)


class Rows(NamedTuple):
    times: np.ndarray  # (row,)
    values: np.ndarray  # (row, sensor)
    opens: np.ndarray  # (row,) whether it is the first of all, or the first after a break in time


@dataclass
class _Clock:
    """Gives the times of the rows. Logged times stand until the first that is off the step."""

    gap_steps: ClassVar[int] = GAP_STEPS

    step: int
    sensors: int  # how many
    max_gap: int | None = None  # the longest silence that a reading is held over
    slack: float = 0.0  # of a step: by how much a row may be early or late, and keep its own time
    newest: int | None = None  # the last time that was logged
    tick: int | None = None  # the time of the last row given out since the last break
    opened: int = 0  # the first time that was logged since the last break
    even: bool = True

    @property
    def gap(self) -> int:
        return self.gap_steps * self.step if self.max_gap is None else max(self.max_gap, self.step * 3 // 2)

    def _ticks(self, times: np.ndarray, final: bool) -> np.ndarray:
        """For each row that these times settle: its time, when its stretch opened, and 1 if it opens it."""
        if self.newest is not None:
            times = np.append(self.newest, times)
        if not len(times):
            return np.empty((3, 0), np.int64)
        stretches, parts = np.split(times, np.flatnonzero(intervals(times) > self.gap) + 1), []
        for number, stretch in enumerate(stretches, 1):
            if number > 1 or self.newest is None:
                self.tick, self.opened, self.even = None, int(stretch[0]), True
            opens = self.tick is None
            ticks = self._stretch(stretch, ends=final or number < len(stretches))
            parts.append(part := np.zeros((3, len(ticks)), np.int64))
            part[0], part[1], part[2, :1] = ticks, self.opened, opens
        self.newest = int(times[-1])
        return np.concatenate(parts, axis=1) if parts[1:] else parts[0]

    def _stretch(self, times: np.ndarray, ends: bool) -> np.ndarray:
        """A stretch's first row waits for its second, which tells whether the rows are even."""
        step, ticks = self.step, _NO_TIMES
        if self.even and (len(times) > 1 or ends):
            between = np.diff(times)
            steps = (between + step // 2) // step
            off = np.flatnonzero((steps == 0) | (np.abs(between - steps * step) > int(self.slack * step)))
            self.even, regular = not len(off), off[0] if len(off) else len(between)
            if regular or self.even:
                steps = np.append(steps[:regular], 1)
                within = np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)
                ticks = (np.repeat(times[: regular + 1], steps) + within * step)[int(self.tick is not None) :]
                self.tick = int(times[regular])
        if not self.even:
            first = -(-int(times[0]) // step) * step if self.tick is None else self.tick + step
            if first <= times[-1]:
                ticks = np.append(ticks, first + step * np.arange((int(times[-1]) - first) // step + 1))
                self.tick = int(ticks[-1])
        return ticks


@dataclass
class Resampler(_Clock):
    """For whole rows: all sensors share their times."""

    slack: float = JITTER
    held: list[float] = field(default_factory=list)  # the row that was logged last

    def push(self, times: np.ndarray, values: np.ndarray, final: bool = False) -> Rows:
        """The rows that these (row, sensor) values settle. Their times rise, and follow all earlier ones."""
        before, held = self.newest, self.held
        if len(times):
            self.held = values[-1].tolist()
        if self._on_time(times):
            opens = np.zeros(len(times), bool)
            opens[0], self.newest = before is None, int(times[-1])
            self.tick = self.newest
            return Rows(times, values, opens)
        ticks, _, opens = self._ticks(times, final)
        if before is not None:
            times, values = np.append(before, times), np.vstack([held, values])
        return Rows(ticks, values[np.searchsorted(times, ticks, "right") - 1], opens > 0)

    def _on_time(self, times: np.ndarray) -> bool:
        """Whether each row comes one step after the last, as nearly all do, so that nothing need be done."""
        slack = int(self.slack * self.step)
        if self.newest is None:
            fits = len(times) > 1
        else:
            going = self.even and self.tick is not None and len(times) > 0
            fits = going and abs(int(times[0]) - (self.newest + self.step)) <= slack
        return fits and (len(times) == 1 or bool((np.abs(intervals(times) - self.step) <= slack).all()))


@dataclass
class TagResampler(_Clock):
    """For tags with their own times, each of which keeps its value until its next reading."""

    gap_steps: ClassVar[int] = ON_CHANGE_GAP_STEPS

    recent: list[list[int]] = field(default_factory=list)  # for each tag, the times of its last readings
    held: list[float] = field(default_factory=list)
    holds: list[int] = field(default_factory=list)  # for how long each last reading stays valid
    heartbeats: list[int] = field(default_factory=list)  # the longest interval at which it repeated a value
    waiting: list[list[int]] = field(default_factory=lambda: [[], [], []])  # a row at the newest time

    def __post_init__(self) -> None:
        if not self.held:
            self.recent, self.held = [[] for _ in range(self.sensors)], [np.nan] * self.sensors
            self.holds, self.heartbeats = [0] * self.sensors, [0] * self.sensors

    def push(self, series: Mapping[int, tuple[np.ndarray, np.ndarray]], final: bool = False) -> Rows:
        """The rows that these times and values of some sensors settle. None is older than an earlier batch.

        A row at the newest time waits, unless the batch is `final`: other tags may yet report for that time.
        """
        groups = defaultdict(list)  # sensors that share their times are handled together
        for sensor, (stamps, _) in series.items():
            if len(stamps):
                groups[id(stamps), *self.recent[sensor]].append(sensor)
        times = merge_times([series[sensors[0]][0] for sensors in groups.values()])
        due = self._ticks(times if self.newest is None else times[times > self.newest], final)
        due = np.hstack([np.array(self.waiting, np.int64), due])
        ready = due.shape[1] if final else np.searchsorted(due[0], self.newest or 0)
        (ticks, opened, opens), self.waiting = due[:, :ready], due[:, ready:].tolist()

        values = np.empty((self.sensors, ready))
        if ready:  # until its first reading in this batch, each sensor keeps the last
            lasts = np.array([recent[-1] if recent else NO_TIME for recent in self.recent])[:, None]
            held, holds = np.array(self.held)[:, None], np.array(self.holds)[:, None]
            known = np.flatnonzero(lasts >= opened[0])
            valid = (lasts[known] >= opened) & (ticks - lasts[known] <= holds[known])
            values[:], values[known] = np.nan, np.where(valid, held[known], np.nan)
        for sensors in groups.values():
            stamps, readings = (
                series[sensors[0]][0],
                np.array([series[sensor][1] for sensor in sensors], float),
            )
            holds, first = self._take(sensors, stamps, readings), np.searchsorted(ticks, stamps[0])
            last = np.searchsorted(stamps, ticks[first:], "right") - 1
            ages, readings = ticks[first:] - stamps[last], readings[:, last]
            readings[:, stamps[last] < opened[first:]] = np.nan
            old = np.flatnonzero(ages)
            readings[:, old] = np.where(ages[old] <= holds[:, last[old]], readings[:, old], np.nan)
            values[sensors, first:] = readings
        return Rows(ticks, values.T, opens > 0)

    def _take(self, sensors: list[int], times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """How long each of the (sensor, row) values stays valid, judged by its tag's earlier readings alone.

        A tag logged on change is silent while its value stands. One that has repeated a value is logged by
        the clock, and one that changed in most steps is noisy: their silence means that they are down.
        """
        count, known = len(times), np.concatenate([np.array(self.recent[sensors[0]], np.int64), times])
        repeated = np.empty(values.shape, bool)
        repeated[:, 0] = values[:, 0] == [self.held[sensor] for sensor in sensors]
        repeated[:, 1:] = values[:, 1:] == values[:, :-1]
        beats = repeated * np.minimum(np.append(0, intervals(known))[-count:], FOREVER // 2)
        beats[:, 0] = np.maximum(beats[:, 0], [self.heartbeats[sensor] for sensor in sensors])
        np.maximum.accumulate(beats, axis=1, out=beats)
        busy = np.zeros(len(known), bool)
        busy[BUSY_READINGS:] = known[BUSY_READINGS:] - known[:-BUSY_READINGS] <= BUSY_STEPS * self.step
        gap, brief = min(self.gap, FOREVER), min(BUSY_STEPS * self.step, FOREVER)
        holds = np.where(beats > 0, np.maximum(2 * beats, gap), np.where(busy[-count:], brief, FOREVER))
        if self.max_gap is not None:
            holds[:] = gap
        recent = known[-BUSY_READINGS:].tolist()
        for sensor, *state in zip(
            sensors, *(of[:, -1].tolist() for of in (values, holds, beats)), strict=True
        ):
            self.recent[sensor] = recent
            self.held[sensor], self.holds[sensor], self.heartbeats[sensor] = state
        return holds
