"""Rows as they arrive, each a mapping of `time` and sensors, checked and put in order."""

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from faultgraph.data import MAX_SENSORS, closest, match_sensors
from faultgraph.data.names import heading_key, listing, split_unit
from faultgraph.data.units import convert
from faultgraph.errors import InputError

_TIME_KEYS = ("time", "timestamp", "datetime", "ts", "date")  # the first that a row has counts
_EPOCH_S = 3.2e8, 4.1e9  # 1980 to 2100, as in a file; a smaller number is a count
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")
_NO_READING = {"", "null", "none", "na", "n/a", "#n/a"}
_SECOND = 10**9


@dataclass(frozen=True)
class Clock:
    """How a stream tells its time."""

    kind: Literal["no time", "a count", "a time without a zone", "a time with a zone"]
    offset_s: float = 0
    named: str | None = None  # the zone, where the times are Python's and name one

    @property
    def timed(self) -> bool:
        return self.kind not in ("no time", "a count")

    @property
    def zone(self) -> dt.tzinfo | None:
        if self.named:
            return ZoneInfo(self.named)
        return dt.timezone(dt.timedelta(seconds=self.offset_s)) if self.kind == "a time with a zone" else None

    def moment(self, tick: int) -> pd.Timestamp | int:
        return pd.Timestamp(tick, tz=self.zone) if self.timed else tick

    def joined(self, later: "Clock") -> "Clock":
        """The clock for the rows of both. As in a file, times with several offsets are told in UTC."""
        if later.kind != self.kind:
            raise InputError(
                f"It has {later.kind}, and the rows before it have {self.kind}. Keep to one form."
            )
        return self if later == self else Clock(self.kind)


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
    units: tuple[tuple[int, str, str], ...]  # the sensors whose key names another unit: from and to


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
            for place, unit, wanted in layout.units:
                values[number, place] = convert(values[number, place], unit, wanted)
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
    headings = {heading_key(str(key)): key for key in reversed(keys) if key not in sensors}
    time = next((headings[name] for name in _TIME_KEYS if name in headings), None)
    matched = tuple(None if at is None else keys[at] for at in match_sensors(sensors, list(map(str, keys))))
    if all(key is None for key in matched):
        raise InputError(f"It has none of the model's sensors, which are {listing(sensors)}.")
    pairs = (
        (split_unit(str(key))[1], split_unit(name)[1]) for key, name in zip(matched, sensors, strict=True)
    )
    units = tuple((place, *pair) for place, pair in enumerate(pairs) if all(pair) and pair[0] != pair[1])
    spare = [str(key) for key in keys if key not in (time, *matched)]
    notes = []
    if absent := [sensor for sensor, key in zip(sensors, matched, strict=True) if key is None]:
        notes.append(f"Took as missing readings, since rows lack them: {listing(absent)}.")
        notes.append(closest(absent[0], spare).strip())
    if spare:
        notes.append(f"Left out, as no sensors of the model: {listing(spare)}.")
    return _Layout(time, matched, " ".join(filter(None, notes)) or None, units)


def _time(cell: Any) -> tuple[Clock, int]:
    with suppress(ValueError, OverflowError):
        moment = cell
        if isinstance(cell, str):
            text = cell.strip().upper()
            moment = float(text) if _NUMBER.fullmatch(text) else _from_iso(text)
        if isinstance(moment, dt.datetime) and moment is not pd.NaT:
            offset, nanoseconds = moment.utcoffset(), pd.Timestamp(moment).value
            if offset is None:
                return Clock("a time without a zone"), nanoseconds
            if isinstance(moment.tzinfo, ZoneInfo):
                return Clock("a time with a zone", 0, moment.tzinfo.key), nanoseconds
            return Clock("a time with a zone", offset.total_seconds()), nanoseconds
        if isinstance(moment, Real) and not isinstance(moment, bool):
            return _from_number(float(moment))
    raise InputError(
        f"Its time {listing([cell])} is no time. Write it as 2026-01-31T14:30:00+01:00, or in seconds "
        "since 1970."
    )


def _from_iso(text: str) -> dt.datetime:
    """Also as Java and Go print it: with the zone's name after the offset."""
    return dt.datetime.fromisoformat(re.sub(r"\[.*\]$|(?<=[+-]\d{4}) [A-Z]+$", "", text).replace(" UTC", "Z"))


def _from_number(number: float) -> tuple[Clock, int]:
    if abs(number) <= _EPOCH_S[0]:
        return Clock("a count"), round(number * _SECOND)
    for per_second in 1, 1e3, 1e6, 1e9:
        if _EPOCH_S[0] < number / per_second < _EPOCH_S[1]:
            return Clock("a time without a zone"), round(number * (1e6 / per_second)) * 1000
    raise ValueError(number)


def _reading(sensor: str, cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        if cell is None or cell is pd.NA or (isinstance(cell, str) and cell.strip().lower() in _NO_READING):
            return math.nan
    raise InputError(
        f'"{sensor}" is {listing([cell])}, which is no number. Send one such as 1.5, 1 or 0 for on and off, '
        "or null for a missing reading."
    )
