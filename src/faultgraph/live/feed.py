"""One stream's way into the engine: its rows are put on the model's step, and their windows fall due."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from faultgraph.data import Resampler
from faultgraph.data.names import spell_step
from faultgraph.data.recording import Logged
from faultgraph.data.resampling import GAP_STEPS, JITTER
from faultgraph.data.sampling import usual_step
from faultgraph.data.times import duration
from faultgraph.io.options import Options
from faultgraph.live.clock import UNTIMED, Clock
from faultgraph.live.ordering import Entrance, Pace
from faultgraph.runtime.model import Model
from faultgraph.runtime.statement import Drafts
from faultgraph.runtime.stream import Due, Stream

Record = dict[str, Any]  # one line of windows.csv or alarms.csv

TIMELINE_WINDOWS = 48
UNTIMED_NOTE = 'The rows have no "time", so rows sent twice are taken twice. A rising count will do.'

_SLOW_ROWS = 8  # so many in a row are no longer rows that went missing


def pace_of(model: Model, options: Options, wait: pd.Timedelta | None) -> Pace:
    """Without a `wait`, only a row that skips a step waits, and for as long as a gap can be bridged."""
    step, max_gap = model.sensors.step_ns, duration(options.max_gap, "--max-gap")
    longest = GAP_STEPS * (step or 0) if wait is None else wait.value
    return Pace(step, longest, wait is None, max_gap.value if max_gap else None)


@dataclass(eq=False)
class Feed:
    name: str
    entrance: Entrance
    engine: Stream
    early: tuple[np.ndarray, np.ndarray]  # the first rows, while they have yet to settle the step
    resampler: Resampler | None = None
    gathered: list[int] = field(default_factory=list)  # the times of rows that the engine has yet to get
    readings: bytearray = field(default_factory=bytearray)  # of those rows
    taken: int = 0  # rows that have gone through the entrance
    slow: int = 0  # rows in a row that came over a step after the row before
    interval: int = 0  # between the last two of them
    heard: float = 0  # when its last new row came, in seconds since 1970
    failed: tuple[str, ...] = ()  # the sensors that were dead or frozen in the last window
    judged_on: tuple[str, ...] = ()  # the sensors that stood out when an open alarm got its verdict
    elsewhere: float = 0  # window lengths for which another has stood out since
    timeline: deque[str] = field(default_factory=lambda: deque(maxlen=TIMELINE_WINDOWS))  # windows' faults
    drafts: Drafts = field(default_factory=dict)

    @classmethod
    def new(cls, name: str, model: Model, stride: int, entrance: Entrance | None = None) -> Self:
        engine = Stream.new(model, name, stride)
        early = engine.ticks[:0].copy(), engine.recent[:0].copy()
        return cls(name, entrance or Entrance(len(model.sensors.names)), engine, early)

    @property
    def clock(self) -> Clock:
        return self.entrance.clock or UNTIMED

    @property
    def filling(self) -> bool:
        """Whether no window is complete since the start or the last break."""
        jumped = self.entrance.held and self.engine.step and self.entrance.has_jumped(self.engine.step)
        return bool(jumped) or self.engine.unbroken < len(self.engine.ticks)

    @property
    def notes(self) -> list[str]:
        """What the sender should mend. `diagnose` refuses a file with such rows."""
        if self.slow < _SLOW_ROWS:
            return []
        own, wanted = (
            spell_step(pd.Timedelta(step or 0, "ns")) for step in (self.interval, self.engine.step)
        )
        return [f"Rows are {own} apart, and the model expects {wanted}. Send a row every {wanted}."]

    def take(self, times: np.ndarray, values: np.ndarray, model: Model, pace: Pace) -> Iterator[Due]:
        """Take rows that have gone through the entrance, and yield the windows that they complete."""
        if not len(times):
            return
        self.taken, clock = self.taken + len(times), self.clock
        if not clock.timed:
            yield from self._gather(np.arange(self.taken - len(times), self.taken), values, model)
            return
        if self.resampler is None:
            times, values = np.append(self.early[0], times), np.vstack([self.early[1], values])
            step = model.sensors.step
            if step is None and len(times) >= model.window:
                step, _ = usual_step(Logged((times[: model.window],), (), on_change=False))
            if step is None:
                self.early = times, values
                return
            self.resampler, self.engine.step = (
                Resampler(step.value, values.shape[1], pace.max_gap),
                step.value,
            )
        before, longest = self.resampler.newest, (1 + JITTER) * self.resampler.step
        for time in times[-_SLOW_ROWS - 1 :].tolist():
            self.interval, before = 0 if before is None else time - before, time
            self.slow = min(self.slow + 1, _SLOW_ROWS) if self.interval > longest else 0
        self.engine.zone = clock.zone_name
        ticks, values, opens = self.resampler.push(times, values)
        yield from self._gather(ticks, values, model, breaks=True in opens.tolist())

    def _gather(
        self, ticks: np.ndarray, values: np.ndarray, model: Model, breaks: bool = False
    ) -> Iterator[Due]:
        """The engine copies a whole span for each call, so it gets rows only once a window is due."""
        self.gathered += ticks.tolist()
        self.readings += values.tobytes()
        unbroken, window = self.engine.unbroken, model.window
        needed = window - unbroken if unbroken < window else (window - unbroken - 1) % self.engine.stride + 1
        if breaks or len(self.gathered) >= needed:
            ticks, values = np.array(self.gathered, np.int64), np.frombuffer(self.readings)
            self.gathered, self.readings = [], bytearray()
            yield from self.engine.take(model, ticks, values.reshape(-1, len(model.sensors.names)))
