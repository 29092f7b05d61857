"""One stream of rows: the little that must be remembered of it, and the windows that fall due."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from faultgraph.data import Resampler
from faultgraph.data.names import spell_step
from faultgraph.data.recording import Logged
from faultgraph.data.resampling import JITTER
from faultgraph.data.sampling import usual_step
from faultgraph.errors import InputError
from faultgraph.live.rows import Batch, Clock, parse_rows
from faultgraph.runtime import stream as engine
from faultgraph.runtime.model import Model
from faultgraph.runtime.stream import Due

Record = dict[str, Any]  # one line of windows.csv or alarms.csv

_FARTHEST_AHEAD = pd.Timedelta(days=365).value
_SLOW_ROWS = 8  # so many in a row are no longer rows that went missing


@dataclass(eq=False)
class Feed:
    name: str
    engine: engine.Stream
    early: tuple[np.ndarray, np.ndarray]  # the first rows, while they have yet to settle the step
    resampler: Resampler | None = None
    clock: Clock | None = None
    newest: int | None = None  # the time of the last row taken
    taken: int = 0  # rows
    failed: tuple[str, ...] = ()  # the sensors that were dead or frozen in the last window
    interval: int = 0  # between the last two rows
    slow: int = 0  # rows in a row that came over a step after the row before

    @classmethod
    def new(cls, name: str, model: Model, stride: int) -> Self:
        own = engine.Stream.new(model, name, stride)
        return cls(name, own, (own.ticks[:0], own.recent[:0]))

    @property
    def filling(self) -> bool:
        """Whether no window is complete since the start or the last break."""
        return self.engine.unbroken < len(self.engine.ticks)

    @property
    def notes(self) -> list[str]:
        """What the sender should mend. `diagnose` refuses a file with such rows."""
        if self.slow < _SLOW_ROWS:
            return []
        own, wanted = (
            spell_step(pd.Timedelta(step or 0, "ns")) for step in (self.interval, self.engine.step)
        )
        return [f"Rows are {own} apart, and the model expects {wanted}. Send a row every {wanted}."]

    def sort_out(self, rows: Any, model: Model) -> tuple[Batch, Batch]:
        """The rows that are newer than all before them, and the others. Nothing is taken yet."""
        batch = parse_rows(rows, model.sensors.names, self.clock)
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
        """Take new rows, and yield the windows that they complete."""
        times, values, before = batch.times, batch.values, self.newest
        if not len(times):
            return
        self.clock, self.newest, self.taken = batch.clock, int(times[-1]), self.taken + len(times)
        if not batch.clock.timed:
            yield from self.engine.take(model, np.arange(self.taken - len(times), self.taken), values)
            return
        if self.resampler is None:
            times, values = np.append(self.early[0], times), np.vstack([self.early[1], values])
            step, before = model.sensors.step, None
            if step is None and len(times) >= model.window:
                step, _ = usual_step(Logged((times[: model.window],), (), on_change=False))
            if step is None:
                self.early = times, values
                return
            self.resampler, self.engine.step = Resampler(step.value, values.shape[1]), step.value
        for self.interval in np.diff(times if before is None else np.append(before, times)).tolist():
            self.slow = self.slow + 1 if self.interval > (1 + JITTER) * self.resampler.step else 0
        self.engine.zone = str(batch.clock.zone) if batch.clock.zone else None
        yield from self.engine.take(model, *self.resampler.push(times, values)[:2])

    def _check_ahead(self, batch: Batch) -> None:
        """One row with a wild date would make all later rows late."""
        first, last = int(batch.times[0]), int(batch.times[-1])
        if last > max(self.newest or first, pd.Timestamp.now("UTC").value) + _FARTHEST_AHEAD:
            raise InputError(
                f"A row's time, {batch.clock.moment(last)}, is over a year after both today and the rows "
                "before it. Check the sender's clock. No row was taken."
            )
