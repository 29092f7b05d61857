"""How an asset tells its time. Inside the program a moment is a whole number: a tick."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from faultgraph.data.times import SECOND, as_index
from faultgraph.errors import InputError


@dataclass(frozen=True)
class Clock:
    """A tick is a nanosecond since 1970, in UTC if there is a zone. Without times it is a row's number."""

    kind: Literal["no time", "a count", "a time without a zone", "a time with a zone"]
    offset_s: float = 0
    named: str | None = None  # the zone, where it has a name

    @cached_property
    def timed(self) -> bool:
        return self.kind not in ("no time", "a count")

    @cached_property
    def zone(self) -> dt.tzinfo | None:
        if self.named:
            return ZoneInfo(self.named)
        return dt.timezone(dt.timedelta(seconds=self.offset_s)) if self.kind == "a time with a zone" else None

    def moment(self, tick: int) -> pd.Timestamp | int:
        return pd.Timestamp(tick, unit="ns", tz=self.zone) if self.timed else tick

    def moments(self, ticks: np.ndarray) -> pd.Index:
        ticks = np.asarray(ticks, np.int64)
        return as_index(ticks, self.zone) if self.timed else pd.Index(ticks)

    def as_sent(self, time: int) -> pd.Timestamp | float:
        """A row's time. A sender's count is kept in billionths."""
        return time / SECOND if self.kind == "a count" else self.moment(time)

    def joined(self, later: "Clock") -> "Clock":
        """The clock for the rows of both. As in a file, times with several offsets are told in UTC."""
        if later.kind != self.kind:
            raise InputError(
                f"It has {later.kind}, and the rows before it have {self.kind}. Keep to one form."
            )
        return self if later == self or self.named else later if later.named else Clock(self.kind)


@lru_cache(maxsize=256)
def zoned(offset_s: float = 0, named: str | None = None) -> Clock:
    return Clock("a time with a zone", offset_s, named)


UNTIMED, COUNTED, LOCAL, UTC = Clock("no time"), Clock("a count"), Clock("a time without a zone"), zoned()


def clock_in(zone: dt.tzinfo | None) -> Clock:
    if zone is None:
        return LOCAL
    offset = zone.utcoffset(None)
    return zoned(0, str(zone)) if offset is None else zoned(offset.total_seconds())


def clock_of(times: pd.DatetimeIndex | None) -> Clock:
    return UNTIMED if times is None else clock_in(times.tz)
