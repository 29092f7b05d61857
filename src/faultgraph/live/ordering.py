"""Putting a stream's rows in order of time. A row that may have overtaken others waits for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from faultgraph.data import TagResampler
from faultgraph.data.resampling import GAP_STEPS, JITTER
from faultgraph.data.times import DAY, FOREVER, NO_TIME
from faultgraph.live.clock import UNTIMED, Clock
from faultgraph.live.limits import MAX_HELD

Readings = dict[int, float]  # by the sensor's place in the model; NaN or infinite where there is none
Row = tuple[int, Readings]

_WITNESSES = 3  # rows after a break in time, from which it is believed
_FAR = 1_000  # times the last interval: a break, in a stream whose step is not known


class Batch(NamedTuple):
    """Rows in the order in which they came."""

    clock: Clock
    times: list[int]
    rows: list[Readings]
    tagged: bool  # whether sensors come each at its own time, and keep their values in between
    notes: list[str]


class Pace(NamedTuple):
    """In nanoseconds."""

    step: int | None  # the model's
    wait: int  # for the rows that another has overtaken
    eager: bool  # whether a row that comes on its step goes through at once
    max_gap: int | None = None  # the longest silence that a reading is held over


class Admitted(NamedTuple):
    """What became of a batch."""

    new: int
    repeated: int  # of those that wait
    old: list[Row]  # no newer than a row that has gone through: repeated or late
    ahead: list[Row]  # dated too far ahead to be true; also such as came in earlier batches


@dataclass(eq=False)
class Entrance:
    """The rows of one stream that have come and not yet gone through."""

    sensors: int  # how many
    clock: Clock | None = None
    newest: int | None = None  # the time of the last row that went through
    interval: int = 0  # between the last two
    held: dict[int, Readings] = field(default_factory=dict)
    doubted: set[int] = field(default_factory=set)  # held rows after which the stream went on as before
    tags: TagResampler | None = None  # where the sensors come one by one
    tag_times: list[int] = field(default_factory=list)  # of each tag's last reading that went through

    @property
    def settled(self) -> bool:
        """Whether the rows that went through tell all about it."""
        return not self.held and self.tags is None

    @property
    def reached(self) -> int | None:
        """The time of the newest row that is not doubted."""
        return max(self.held.keys() - self.doubted, default=self.newest) if self.held else self.newest

    def has_jumped(self, step: int) -> bool:
        """Whether rows wait that come after a break in time."""
        first = min(self.held.keys() - self.doubted, default=None)
        longest = self.tags.gap if self.tags else GAP_STEPS * step
        return first is not None and self.newest is not None and first - self.newest > longest

    def admit(self, batch: Batch, pace: Pace, now: int) -> Admitted:
        """Hold the new rows of a batch that is not empty, until `release`."""
        self.clock, times = batch.clock, batch.times
        if self.clock.kind == UNTIMED.kind:
            first = 0 if self.newest is None else self.newest + 1
            times = list(range(first, first + len(times)))
        if batch.tagged and pace.step and self.tags is None:
            self.tags = TagResampler(pace.step, self.sensors, pace.max_gap)
            self.tag_times = [NO_TIME if self.newest is None else self.newest] * self.sensors
        waiting, reached, latest = list(self.held), self.reached, None
        new, repeated, old, ahead = 0, 0, [], []
        for row in sorted(zip(times, batch.rows, strict=True), key=lambda row: row[0]):
            time, readings = row
            if time > now + DAY and self.clock.timed and _is_wild(time, reached, now):
                ahead.append(row)
            elif self.newest is not None and time <= self.newest:
                outcome = self._catch_up(row) if self.tags else None
                new, repeated = new + (outcome == "new"), repeated + (outcome == "repeated")
                old += [row] * (outcome is None)
            elif time in self.held and time not in self.doubted and not self._fills(row):
                if same(self.held[time], readings):
                    repeated += 1
                else:
                    old.append(row)
            else:
                if time in self.doubted:  # the stream has come to its time, and has another row for it
                    self.doubted.remove(time)
                    if not same(stray := self.held.pop(time), readings):
                        ahead.append((time, stray))
                self.held[time] = self.held[time] | readings if time in self.held else readings
                new, latest, reached = new + 1, time, max(time, reached or time)
        if waiting and latest is not None:
            ahead += self._doubt(waiting, latest, pace)
        return Admitted(new, repeated, old, ahead)

    def release(self, pace: Pace, everything: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The times and readings (row, sensor) that need wait no longer. A doubtful jump always does."""
        times = sorted(self.held)
        step = pace.step if self.clock and self.clock.timed else None
        believed = times[: self._believed(times, pace)]
        due = believed[-1] - pace.wait if believed and step and not everything else FOREVER
        on_step = 1.5 * step if step and pace.eager and self.tags is None else 0
        before, rows = self.newest, []
        for time in believed:
            if time > due and (before is None or time - before > on_step):
                break
            self.interval, before = 0 if before is None else time - before, time
            rows.append(self.held.pop(time))
        times, self.newest = times[: len(rows)], before
        if self.doubted:
            self.doubted.difference_update(times)
        if self.tags:
            return self._on_step(self.tags, times, rows, everything)
        return np.array(times, np.int64), as_array(rows, self.sensors)

    def convert(self, sensors: int, columns: list[int | None], converted: Callable, step: int | None) -> None:
        """Go on with another model's sensors. `columns` gives each one's place among the present ones."""
        rows = converted(as_array(list(self.held.values()), self.sensors)).tolist()
        self.held = {
            time: {place: row[place] for place, column in enumerate(columns) if column in readings}
            for (time, readings), row in zip(self.held.items(), rows, strict=True)
        }
        self.sensors, tags = sensors, self.tags

        def chosen(values: list, blank: object) -> list:
            return [blank if column is None else values[column] for column in columns]

        if tags and step:
            tags.step, tags.sensors, tags.held = step, sensors, converted(np.array([tags.held]))[0].tolist()
            tags.recent, tags.holds = chosen(tags.recent, []), chosen(tags.holds, 0)
            tags.heartbeats, self.tag_times = chosen(tags.heartbeats, 0), chosen(self.tag_times, NO_TIME)
        else:
            self.tags = None

    def shift(self, by: int) -> None:
        """Move all its times."""
        self.held = {time + by: readings for time, readings in self.held.items()}
        self.doubted = {time + by for time in self.doubted}
        self.newest = None if self.newest is None else self.newest + by
        self.tag_times = [time if time == NO_TIME else time + by for time in self.tag_times]
        if (tags := self.tags) and tags.newest is not None:
            tags.newest, tags.opened, tags.tick = (
                tags.newest + by,
                tags.opened + by,
                tags.tick and tags.tick + by,
            )
            tags.recent = [[time + by for time in own] for own in tags.recent]
            tags.waiting[:2] = [[time + by for time in own] for own in tags.waiting[:2]]

    def _break(self, pace: Pace) -> float:
        """The longest silence that is no break in time."""
        if self.tags:
            return self.tags.gap
        if pace.step and self.clock and self.clock.timed:
            return max((GAP_STEPS + JITTER) * pace.step, pace.max_gap or 0)
        return _FAR * self.interval or math.inf

    def _believed(self, times: list[int], pace: Pace) -> int:
        """How many of the held rows lie before the first jump in time that too few rows bear out.

        A doubted row counts once the stream has passed its time without bringing another for it.
        """
        longest, before = self._break(pace), self.newest
        witnesses = len(times) - len(self.doubted)
        for number, time in enumerate(times):
            jumps = longest < math.inf if before is None else time - before > longest
            if witnesses < (_WITNESSES if jumps else 1):
                return number
            before, witnesses = time, witnesses - (time not in self.doubted)
        return len(times)

    def _doubt(self, waiting: list[int], latest: int, pace: Pace) -> list[Row]:
        """The stream goes on at `latest`. Rows beyond a break from there may yet be caught up with."""
        longest = self._break(pace)
        self.doubted.update(time for time in waiting if time - latest > max(longest, pace.wait))
        doubted = sorted(self.doubted)
        strays = [
            time for n, time in enumerate(doubted) if time - latest > max(DAY, longest) or n >= MAX_HELD
        ]
        self.doubted.difference_update(strays)
        return [(time, self.held.pop(time)) for time in strays]

    def _fills(self, row: Row) -> bool:
        """Whether it adds tags to those of its time."""
        return self.tags is not None and not row[1].keys() <= self.held[row[0]].keys()

    def _catch_up(self, row: Row) -> str | None:
        """A tag that is sent on change may never come again, so its late reading counts from now on."""
        assert self.tags and self.newest is not None
        time, readings = row
        if news := {place: value for place, value in readings.items() if time > self.tag_times[place]}:
            self.held[self.newest + 1] = self.held.get(self.newest + 1, {}) | news
            for place in news:
                self.tag_times[place] = time
            return "new"
        known = all(time == self.tag_times[n] or time in self.tags.recent[n] for n in readings)
        return "repeated" if known else None

    def _on_step(
        self, tags: TagResampler, times: list[int], rows: list[Readings], final: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        series: dict[int, list[tuple[int, float]]] = {}
        for time, readings in zip(times, rows, strict=True):
            for place, value in readings.items():
                series.setdefault(place, []).append((time, value if math.isfinite(value) else math.nan))
                self.tag_times[place] = time
        if not series and not (final and tags.waiting[0]):
            return np.empty(0, np.int64), as_array([], self.sensors)
        arrays = {
            place: (np.array([time for time, _ in own], np.int64), np.array([value for _, value in own]))
            for place, own in series.items()
        }
        found = tags.push(arrays, final and tags.tick is not None)
        return found.times, found.values


def _is_wild(time: int, reached: int | None, now: int) -> bool:
    """Whether a time in the future cannot be true. A replay may run into the future, but not leap there."""
    return time > now + 365 * DAY if reached is None else reached < min(now + DAY, time - DAY)


def as_array(rows: list[Readings], sensors: int) -> np.ndarray:
    """(row, sensor), with NaN for all that is no reading."""
    if len(rows) == 1 and len(rows[0]) == sensors and math.isfinite(sum(rows[0].values())):
        return np.array([[rows[0][place] for place in range(sensors)]], float)  # the usual case, and quicker
    cells = (row.get(place, math.nan) for row in rows for place in range(sensors))
    values = np.fromiter(cells, float, len(rows) * sensors)
    values[np.isinf(values)] = math.nan
    return values.reshape(-1, sensors)


def same(kept: Readings, sent: Readings) -> bool:
    """Whether the readings that were sent are those that are kept."""
    pairs = ((kept.get(place, math.nan), value) for place, value in sent.items())
    return all(one == other or not (math.isfinite(one) or math.isfinite(other)) for one, other in pairs)
