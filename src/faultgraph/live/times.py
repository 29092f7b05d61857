"""The times of a message's rows. All but the two usual spellings go to the reader of files."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from faultgraph.data.clock import COUNTED, LOCAL, UNTIMED, Clock, clock_in, zoned
from faultgraph.data.names import listing
from faultgraph.data.times import FOREVER, NO_TIME, SECOND
from faultgraph.errors import InputError
from faultgraph.io.dates import parse_times
from faultgraph.io.options import Options

_LARGEST_COUNT = 3.2e8  # as seconds since 1970, it is 1980
_LAST_SECOND = 3e9  # from here on the numbers are LabVIEW's
_LONGEST_TEXT = 100  # of a time
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?")
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)


_SINCE_1970 = Clock("a time without a zone")  # told from LOCAL by identity: in UTC, though it does not say so

Stamp = tuple[Clock, int]  # nanoseconds, or billionths of a count


@dataclass(frozen=True)
class TimeReader:
    options: Options
    step: int  # the model's, or 0
    epoch: Clock  # that times since 1970 are told on. A file's have no zone

    def read(self, cells: list[Any], clock: Clock | None, newest: int | None) -> tuple[Clock, list[int]]:
        """The times of rows that follow `newest` on `clock`. A row without a time has UNTIMED for a cell."""
        stamps = [self._usual(cell) for cell in cells]
        if None in stamps:
            self._read_as_a_file(cells, stamps)
        times = []
        for number, stamp in enumerate(stamps):
            try:
                if stamp is None:
                    raise InputError(
                        f"Its time {listing([cells[number]])} is no time. Write it as "
                        "2026-01-31T14:30:00+01:00, or in seconds since 1970."
                    )
                told, newest = self._placed(*stamp, clock, newest)
                clock = told if clock is None or told is clock else clock.joined(told)
            except InputError as error:
                raise InputError(f"Row {number + 1} of {len(cells)}: {error} No row was taken.") from None
            times.append(newest)
        return clock or UNTIMED, times

    def _placed(self, told: Clock, time: int, clock: Clock | None, before: int | None) -> Stamp:
        """In the zone that was named, if one was. A stream that began without a zone stays so."""
        if clock and clock.kind == LOCAL.kind:
            return (clock if told.kind == LOCAL.kind else told), time
        named = (clock and clock.named) or self.options.timezone
        if not named or not told.timed:
            return (self.epoch if told is _SINCE_1970 else told), time
        if told is LOCAL:
            # Of an hour that comes twice, it is the one that follows on from the row before.
            wall, zone = _EPOCH + time // 1000 * _MICROSECOND, ZoneInfo(named)
            both = [time - zone.utcoffset(wall.replace(fold=n)) // _MICROSECOND * 1000 for n in (0, 1)]  # type: ignore[operator]
            time = both[0] if before is None else min(both, key=lambda each: abs(each - before - self.step))
        return zoned(0, named), time

    def _usual(self, cell: Any) -> Stamp | None:
        """ISO 8601 and Unix times, at a thousandth of the cost of the reader of files."""
        if cell is UNTIMED:
            return UNTIMED, 0
        if isinstance(cell, dt.datetime):
            return None if cell is pd.NaT else _from_datetime(cell)
        if self.options.date_format and self.options.stated("date_format"):
            return None
        if isinstance(cell, str):
            return _from_text(cell) if len(cell) < _LONGEST_TEXT else None
        return _from_number(cell) if isinstance(cell, (int, float, Real)) and type(cell) is not bool else None

    def _read_as_a_file(self, cells: list[Any], stamps: list[Stamp | None]) -> None:
        places = [n for n, stamp in enumerate(stamps) if stamp is None and isinstance(cells[n], str | Real)]
        texts = [str(cells[n])[:_LONGEST_TEXT].encode(errors="replace").decode() for n in places]

        def place(row: int | None) -> str:
            return f"Row {places[row or 0] + 1} of {len(cells)}"

        with np.errstate(all="ignore"):
            found = parse_times(pa.chunked_array([texts]), place, self.options) if places else None
        if found:
            clock = clock_in(found.zone)
            for n, time in zip(places, found.values.tolist(), strict=True):
                stamps[n] = None if time == NO_TIME else (_SINCE_1970 if found.utc else clock, time)


@lru_cache(maxsize=1024)  # a gateway gives many streams and tags the same time
def _from_text(text: str) -> Stamp | None:
    text = text.strip()
    try:
        return (
            _from_number(float(text))
            if _NUMBER.fullmatch(text)
            else _from_datetime(dt.datetime.fromisoformat(text))
        )
    except ValueError:
        return None


def _from_datetime(moment: dt.datetime) -> Stamp | None:
    offset = moment.utcoffset()
    if isinstance(moment, pd.Timestamp):
        time = moment.value if 1677 < moment.year < 2262 else FOREVER
    else:
        time = (moment - (_EPOCH if offset is None else _UTC_EPOCH)) // _MICROSECOND * 1000
    if abs(time) >= FOREVER:
        return None
    if offset is None:
        return LOCAL, time
    named = moment.tzinfo.key if isinstance(moment.tzinfo, ZoneInfo) else None
    return zoned(0 if named else offset.total_seconds(), named), time


def _from_number(number: Any) -> Stamp | None:
    if abs(number) <= _LARGEST_COUNT:
        return COUNTED, round(float(number) * SECOND)
    for per_second in 1, 1e3, 1e6, 1e9:
        if _LARGEST_COUNT * per_second < number < _LAST_SECOND * per_second:
            return _SINCE_1970, round(float(number) * (1e6 / per_second)) * 1000
    return None
