"""One asset's way into the engine: its rows are put on the model's step, and their windows fall due."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from faultgraph.data import Resampler, TagResampler
from faultgraph.data.amounts import Amount, amounts_among
from faultgraph.data.resampling import JITTER, Rows
from faultgraph.register.entries import AssetEntry
from faultgraph.register.rows import Columns, RawReadings
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.stream import Due, Stream

_POLLS = 4  # even intervals in a row, from which a tag is known to be polled


@dataclass
class PollResampler(TagResampler):
    """For a gateway that polls its tags and leaves out those that are bad: one that misses a poll is down."""

    def _take(self, sensors: list[int], times: np.ndarray, values: np.ndarray) -> np.ndarray:
        known = np.concatenate([np.array(self.recent[sensors[0]][-_POLLS:], np.int64), times])
        holds = super()._take(sensors, times, values)
        if self.max_gap is None and len(known) > _POLLS:
            between = np.lib.stride_tricks.sliding_window_view(np.diff(known), _POLLS)
            shortest, longest = between.min(axis=1), between.max(axis=1)
            even, latest = longest - shortest <= 2 * JITTER * shortest, holds[:, -len(between) :]
            latest[:, even] = (longest + (JITTER * shortest).astype(np.int64))[even]
            for sensor, hold in zip(sensors, holds[:, -1].tolist(), strict=True):
                self.holds[sensor] = hold
        return holds


_RESAMPLERS = {"rows": Resampler, "tags": TagResampler, "polled": PollResampler}
_NO_READINGS = np.empty(0, np.int64), np.empty(0)


@dataclass(eq=False)
class Stepper:
    """Puts an asset's readings on its step, by the rules of a file."""

    resampler: Resampler | TagResampler
    amounts: list[Amount]

    @classmethod
    def new(cls, asset: AssetEntry, columns: Columns) -> Self:
        resampler = _RESAMPLERS[asset.form](asset.step or 1, len(columns.sensors), asset.max_gap)
        return cls(resampler, amounts_among(*columns))

    def push(self, readings: RawReadings, silent: bool) -> Rows:
        """If nothing more is coming, a row does not wait for other tags that may report for its time."""
        if isinstance(resampler := self.resampler, Resampler):
            rows = resampler.push(readings.times, readings.values)
            series = {one.column: (readings.times, readings.values[:, one.column]) for one in self.amounts}
        else:
            rows = resampler.push(series := readings.by_tag())
            if silent and resampler.waiting[0]:
                rows = Rows(*map(np.concatenate, zip(rows, resampler.push({}, final=True), strict=True)))
        for amount in self.amounts:
            amount.blank_repeats(*series.get(amount.column, _NO_READINGS), rows.times, rows.values)
        return rows


@dataclass(eq=False)
class Follower:
    """All that is remembered of the rows up to the `cursor`. This is what a checkpoint holds."""

    stream: Stream
    stepper: Stepper | None  # None where rows have no times
    first: int | None = None  # the first tick that it has had
    tick: int = -1  # the last
    cursor: int | None = None  # the time of the last row, as it came
    taken: int = 0  # rows on the step

    @classmethod
    def new(cls, model: Model, asset: AssetEntry, columns: Columns, stride: int, skipped: int = 0) -> Self:
        """Where rows have no times, so many were `skipped` before the first that it gets."""
        if not asset.clock.timed:
            return cls(Stream.new(model, asset.name, stride), None, tick=skipped - 1)
        stream = Stream.new(model, asset.name, stride, asset.step)
        return cls(stream, Stepper.new(asset, columns))

    def take(self, model: Model, asset: AssetEntry, readings: RawReadings, silent: bool) -> Iterator[Due]:
        """Take the rows that follow the cursor, and yield the windows that they complete."""
        if readings.size:
            self.cursor = int(readings.times[-1])
        elif not (silent and asset.tagged and self.cursor is not None):
            return
        if self.stepper is None:
            ticks, values = self.tick + 1 + np.arange(readings.size), readings.values
        else:
            ticks, values, _ = self.stepper.push(readings, silent)
        if len(ticks):
            self.first, self.tick = int(ticks[0]) if self.first is None else self.first, int(ticks[-1])
            self.taken += len(ticks)
            zone = asset.clock.zone
            self.stream.zone, self.stream.absent = str(zone) if zone else None, asset.absent
            yield from self.stream.take(model, ticks, values)
