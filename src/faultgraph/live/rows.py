"""Rows as they arrive, each a mapping of `time` and sensors, checked and put in order."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from faultgraph.data import MAX_SENSORS, Recording, closest, conform, name_key
from faultgraph.data.names import listing
from faultgraph.data.tables import parse_times
from faultgraph.diagnosis.alarms import Moment
from faultgraph.errors import InputError

_TIME_KEYS = ("time", "timestamp")
_LARGEST_COUNT = 3.2e8  # a larger number is a time since 1970, as it is in a file
_SECOND = 10**9


@dataclass(frozen=True)
class Clock:
    """How a stream tells its time."""

    kind: Literal["no time", "a count", "a time without a zone", "a time with a zone"]
    offset_s: float = 0

    @property
    def timed(self) -> bool:
        return self.kind not in ("no time", "a count")

    @property
    def zone(self) -> dt.timezone | None:
        return dt.timezone(dt.timedelta(seconds=self.offset_s)) if self.kind == "a time with a zone" else None

    def moment(self, tick: int) -> Moment:
        return pd.Timestamp(tick, tz=self.zone) if self.timed else tick

    def joined(self, later: "Clock") -> "Clock":
        """The clock for the rows of both. As in a file, times with several offsets are told in UTC."""
        if later.kind != self.kind:
            raise InputError(
                f"It has {later.kind}, and the rows before it have {self.kind}. Keep to one form."
            )
        return self if later == self else replace(self, offset_s=0)


@dataclass(frozen=True)
class Batch:
    clock: Clock
    times: np.ndarray  # (row,) int64, in order: nanoseconds, or billionths of a count
    values: np.ndarray  # (row, sensor) in the model's order
    notes: tuple[str, ...] = ()

    def __getitem__(self, chosen: np.ndarray) -> "Batch":
        return replace(self, times=self.times[chosen], values=self.values[chosen])


class _Layout(NamedTuple):
    time: str | None  # the key that holds it
    sensors: tuple[str | None, ...]  # the key of each of the model's sensors
    note: str | None


def parse_rows(rows: Any, sensors: tuple[str, ...], clock: Clock | None = None) -> Batch:
    """Check rows that follow others on `clock`. One malformed row refuses them all."""
    rows = [rows] if isinstance(rows, Mapping) else rows
    if isinstance(rows, str) or not isinstance(rows, Sequence):
        raise InputError(
            f'Send a list of rows, such as [{{"time": "2026-01-31T14:30:00", "{sensors[0]}": 1.5}}].'
        )
    times, values = np.empty(len(rows), np.int64), np.empty((len(rows), len(sensors)))
    notes: dict[str | None, None] = {}
    for number, row in enumerate(rows):
        try:
            layout = _layout(_keys(row), sensors)
            own, times[number] = _time(row[layout.time]) if layout.time else (Clock("no time"), number)
            clock = clock.joined(own) if clock else own
            values[number] = [math.nan if key is None else _reading(key, row[key]) for key in layout.sensors]
        except InputError as error:
            raise InputError(f"Row {number + 1} of {len(rows)}: {error} No row was taken.") from None
        notes[layout.note] = None
    values[np.isinf(values)] = np.nan
    batch = Batch(clock or Clock("no time"), times, values, tuple(filter(None, notes))[:3])
    return batch[np.argsort(times, kind="stable")]


def _keys(row: Any) -> tuple[str, ...]:
    if not isinstance(row, Mapping):
        raise InputError(f"It is {listing([row])}, and not an object of names and readings.")
    if len(row) > 2 * MAX_SENSORS:
        raise InputError(f"It has {len(row):,} names; the limit is {2 * MAX_SENSORS:,}.")
    return tuple(row)


@lru_cache(maxsize=32)
def _layout(keys: tuple[str, ...], sensors: tuple[str, ...]) -> _Layout:
    """Match a row's names to the model's sensors as a file's columns are matched."""
    time = next((key for key in keys if name_key(str(key)) in _TIME_KEYS and key not in sensors), None)
    places = Recording("It", tuple(map(str, keys)), np.arange(len(keys), dtype=float)[None])
    try:
        (found,) = conform(places, sensors, None, allow_missing=True).values
    except InputError:
        raise InputError(f"It has none of the model's sensors, which are {listing(sensors)}.") from None
    matched = tuple(None if math.isnan(place) else keys[int(place)] for place in found)
    spare = [str(key) for key in keys if key not in (time, *matched)]
    notes = []
    if absent := [sensor for sensor, key in zip(sensors, matched, strict=True) if key is None]:
        notes.append(f"Took as missing readings, since rows lack them: {listing(absent)}.")
        notes.append(closest(absent[0], spare).strip())
    if spare:
        notes.append(f"Left out, as no sensors of the model: {listing(spare)}.")
    return _Layout(time, matched, " ".join(filter(None, notes)) or None)


def _time(cell: Any) -> tuple[Clock, int]:
    with suppress(ValueError, OverflowError):
        if isinstance(cell, Real) and not isinstance(cell, bool):
            if abs(float(cell)) <= _LARGEST_COUNT:
                return Clock("a count"), round(float(cell) * _SECOND)
            if math.isfinite(cell) and (stamps := parse_times([pa.array([float(cell)])], str, None)):
                return Clock("a time without a zone"), int(stamps.values[0])
        moment = dt.datetime.fromisoformat(cell.strip()) if isinstance(cell, str) else cell
        if isinstance(moment, dt.datetime) and moment is not pd.NaT:
            offset, nanoseconds = moment.utcoffset(), pd.Timestamp(moment).value
            if offset is None:
                return Clock("a time without a zone"), nanoseconds
            return Clock("a time with a zone", offset.total_seconds()), nanoseconds
    raise InputError(f"Its time {listing([cell])} is no time. Write it as 2026-01-31T14:30:00+01:00.")


def _reading(sensor: str, cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        if cell is None or cell is pd.NA or cell == "":
            return math.nan
    raise InputError(f'"{sensor}" is {listing([cell])}, which is no number. Send null for a missing reading.')
