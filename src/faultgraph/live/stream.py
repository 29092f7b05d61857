"""One stream of rows: the little that must be remembered of it, and the windows that fall due."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from faultgraph.data import to_rates
from faultgraph.data.names import spell_step
from faultgraph.data.resampling import JITTER
from faultgraph.diagnosis import AlarmTracker, Model
from faultgraph.diagnosis.alarms import Moment
from faultgraph.errors import InputError
from faultgraph.live.grid import Grid, Row
from faultgraph.live.rows import Batch, Clock, parse_rows

Record = dict[str, Any]  # one line of windows.csv or alarms.csv

_FARTHEST_AHEAD = pd.Timedelta(days=365).value
_SLOW_ROWS = 8  # so many in a row are no longer rows that went missing


class Due(NamedTuple):
    """A window whose last row has arrived."""

    stream: "Stream"
    start: Moment
    end: Moment
    span: np.ndarray
    after_break: bool


@dataclass(eq=False)
class Stream:
    name: str
    stride: int
    grid: Grid
    tracker: AlarmTracker
    recent: np.ndarray  # (span + 1, sensor) on the step; a meter's rate needs the one more
    ticks: np.ndarray  # (window,) the times of the last of them
    clock: Clock | None = None
    newest: int | None = None  # the time of the last row taken
    taken: int = 0  # rows
    unbroken: int = 0  # rows on the step since the last break
    explained: tuple[tuple, Record] | None = None  # an alarm's line, and what its explanation rests on
    failed: tuple[str, ...] = ()  # the sensors that were dead or frozen in the last window
    interval: int = 0  # between the last two rows
    slow: int = 0  # rows in a row that came over a step after the row before

    @classmethod
    def new(cls, name: str, model: Model, stride: int) -> Self:
        card = model.card
        recent = np.full((model.span + 1, len(card.sensors)), np.nan)
        grid, tracker = Grid(card.step_ns, card.window), AlarmTracker(card.window, stride)
        return cls(name, stride, grid, tracker, recent, np.zeros(card.window, np.int64))

    @property
    def filling(self) -> bool:
        """Whether no window is complete since the start or the last break."""
        return self.unbroken < len(self.ticks)

    @property
    def notes(self) -> list[str]:
        """What the sender should mend. `diagnose` refuses a file with such rows."""
        if self.slow < _SLOW_ROWS:
            return []
        own, wanted = (spell_step(pd.Timedelta(step or 0, "ns")) for step in (self.interval, self.grid.step))
        return [f"Rows are {own} apart, and the model expects {wanted}. Send a row every {wanted}."]

    def sort_out(self, rows: Any, model: Model) -> tuple[Batch, Batch]:
        """The rows that are newer than all before them, and the others. Nothing is taken yet."""
        batch = parse_rows(rows, model.card.sensors, self.clock)
        if batch.clock.kind == "no time":
            batch = replace(batch, times=batch.times + self.taken)
            if len(batch.times) and not self.taken:
                note = 'The rows have no "time", so rows sent twice are taken twice. A rising count will do.'
                batch = replace(batch, notes=(*batch.notes, note))
        if batch.clock.timed and len(batch.times):
            self._check_ahead(batch)
        new = np.ones(len(batch.times), bool) if self.newest is None else batch.times > self.newest
        new[1:] &= batch.times[1:] > batch.times[:-1]
        return batch[new], batch[~new]

    def take(self, batch: Batch, model: Model) -> Iterator[Due]:
        """Take new rows, and yield each window as it is completed."""
        card = model.card
        for time, values in zip(batch.times.tolist(), batch.values, strict=True):
            self.clock = clock = batch.clock
            for row in self.grid.place(time, values) if clock.timed else [Row(self.taken, values)]:
                self._append(row)
                if not self.filling and (self.unbroken - card.window) % self.stride == 0:
                    span = to_rates(self.recent.copy(), [card.sensors.index(m) for m in card.meters])[1:]
                    start, end = clock.moment(int(self.ticks[0])), clock.moment(row.time)
                    yield Due(self, start, end, span, after_break=self.unbroken == card.window)
            if clock.timed and self.grid.tick is None:
                self.unbroken = 0
            if clock.timed and self.newest is not None and (step := self.grid.step):
                self.interval = time - self.newest
                self.slow = self.slow + 1 if self.interval > (1 + JITTER) * step else 0
            self.newest, self.taken = time, self.taken + 1

    def _append(self, row: Row) -> None:
        if row.opens:
            self.recent[:] = np.nan
        self.recent[:-1], self.ticks[:-1] = self.recent[1:], self.ticks[1:]
        self.recent[-1], self.ticks[-1] = row.values, row.time
        self.unbroken += 1

    def _check_ahead(self, batch: Batch) -> None:
        """One row with a wild date would make all later rows late."""
        first, last = int(batch.times[0]), int(batch.times[-1])
        if last > max(self.newest or first, pd.Timestamp.now("UTC").value) + _FARTHEST_AHEAD:
            raise InputError(
                f"A row's time, {batch.clock.moment(last)}, is over a year after both today and the rows "
                "before it. Check the sender's clock. No row was taken."
            )
