"""Windows merged into alarms, with enough persistence that they do not chatter."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NO_DATA, NORMAL

Moment = pd.Timestamp | int  # a time, or a row where the recording has no times

# In window lengths: how long faulty answers must last to raise an alarm, healthy ones to end it, and
# both of two faults in turn to be given an alarm each.
RAISE_AFTER, CLEAR_AFTER, SPLIT_AFTER = 2, 3, 6


class Sighting(NamedTuple):
    """One window's answer."""

    start: Moment
    end: Moment
    fault: str
    confidence: float
    sites: np.ndarray  # the probability of each of the model's fault sites
    span: np.ndarray  # the rows that the answer read


class Support(NamedTuple):
    """The windows of an alarm that named one fault: their number, their sums, and the surest of them."""

    windows: int
    confidence: float
    sites: np.ndarray
    clearest: Sighting


@dataclass(frozen=True)
class Alarm:
    start: Moment
    end: Moment
    raised: Moment | None = None  # when it had lasted long enough to be announced
    support: dict[str, Support] = field(default_factory=dict)

    @property
    def fault(self) -> str:
        return max(self.support, key=lambda fault: self.support[fault].confidence)

    @property
    def evidence(self) -> Support:
        return self.support[self.fault]

    @property
    def confidence(self) -> float:
        return self.evidence.confidence / self.evidence.windows


class AlarmTracker:
    """Follows one recording or stream, a window at a time, in bounded memory."""

    def __init__(self, window: int, stride: int) -> None:
        self._to_raise, self._to_clear, self._to_split = (
            math.ceil((lengths - 1) * window / stride) + 1
            for lengths in (RAISE_AFTER, CLEAR_AFTER, SPLIT_AFTER)
        )
        self.whole: Alarm | None = None  # all faulty windows since the last clearing, raised or not
        self.latest: Alarm | None = None  # the newest of them that named the same fault
        self.earlier: Alarm | None = None  # the ones before those
        self.healthy = 0  # normal windows in a row

    @property
    def open(self) -> Alarm | None:
        """The alarm that stands now."""
        return self.whole if self.whole and self.whole.raised is not None else None

    def see(self, sighting: Sighting) -> Alarm | None:
        """Take the next window, and return the alarm that it ends, if any. `no_data` ends none."""
        if sighting.fault == NO_DATA:
            return None if self.open else self.close()
        if sighting.fault == NORMAL:
            self.healthy += 1
            return None if self.open and self.healthy < self._to_clear else self.close()
        self.healthy = 0
        if self.latest and self.latest.fault != sighting.fault:
            self.earlier, self.latest = self.whole, None
        self.whole, self.latest = _extended(self.whole, sighting), _extended(self.latest, sighting)
        ended = self._split(self.latest)
        if not self.open and sum(s.windows for s in self.whole.support.values()) >= self._to_raise:
            self.whole = replace(self.whole, raised=sighting.end)
        return ended

    def close(self) -> Alarm | None:
        """End and return the open alarm, as a break in time does."""
        ended = self.open
        self.whole = self.latest = self.earlier = None
        return ended

    def _split(self, latest: Alarm) -> Alarm | None:
        earlier = self.earlier
        if not earlier or earlier.fault == latest.fault:
            return None
        if min(earlier.evidence.windows, latest.evidence.windows) < self._to_split:
            return None
        self.whole, self.earlier = latest, None
        return earlier


def _extended(alarm: Alarm | None, sighting: Sighting) -> Alarm:
    alarm = alarm or Alarm(sighting.start, sighting.end)
    before = alarm.support.get(sighting.fault)
    if before and before.clearest.confidence >= sighting.confidence:
        clearest = before.clearest
    else:
        clearest = sighting._replace(span=sighting.span.copy())  # a view would keep its whole batch alive
    support = Support(1, sighting.confidence, sighting.sites, clearest)
    if before:
        support = Support(
            before.windows + 1, before.confidence + support.confidence, before.sites + support.sites, clearest
        )
    return replace(alarm, end=sighting.end, support={**alarm.support, sighting.fault: support})
