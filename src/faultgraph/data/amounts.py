"""The energy or volume of an interval is not held beyond that interval, which would make up more of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from faultgraph.data.names import split_unit
from faultgraph.data.resampling import JITTER
from faultgraph.data.times import NO_TIME, intervals, median_interval
from faultgraph.data.units import is_amount

_NAME = re.compile(r"(?i)energ|consum|usage|verbr[au]|volum|pulses|(?<![a-z])[kmg]?wh(?![a-z/])")
_EVIDENCE = 500  # a sensor's first readings, which tell what it is


@dataclass(eq=False)
class Amount:
    """A sensor that may be one, as its readings arrive. A file is one long batch."""

    column: int
    first_times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    first_readings: np.ndarray = field(default_factory=lambda: np.empty(0))
    count: int = 0  # of its readings
    newest: int = NO_TIME  # the time of the last
    shown: int = NO_TIME  # the time of the one that the last row took

    def blank_repeats(
        self, times: np.ndarray, readings: np.ndarray, ticks: np.ndarray, values: np.ndarray
    ) -> None:
        """Change the (row, sensor) `values` that a resampler has made for `ticks`, of these next readings."""
        if (room := _EVIDENCE - self.count) > 0:
            self.first_times = np.append(self.first_times, times[:room])
            self.first_readings = np.append(self.first_readings, readings[:room])
        if ticks is times and len(times):  # each row is a reading of its own
            self.shown = int(times[-1])
        elif len(ticks):
            taken = np.searchsorted(times, ticks, "right")
            dated = np.append(self.newest, times)[taken]
            again = np.flatnonzero((dated == np.append(self.shown, dated[:-1])) & (dated != NO_TIME))
            # Only earlier readings count, so that it makes no difference how they come in batches.
            evidence, which = np.unique(np.minimum(self.count + taken[again], _EVIDENCE), return_inverse=True)
            lasts = np.array([self._lasts(known) for known in evidence])
            if len(beyond := again[ticks[again] - dated[again] >= lasts[which]]):
                values[beyond, self.column] = np.nan
            self.shown = int(dated[-1])
        self.count, self.newest = self.count + len(times), int(times[-1]) if len(times) else self.newest

    def _lasts(self, known: int) -> float:
        """For how long a reading holds, if so many show that each is the amount of an interval.

        A meter's count hardly ever falls, and a tank's content, logged on change, has no usual interval.
        """
        if known < 3:
            return np.inf
        readings = self.first_readings[:known]
        interval = median_interval(spacings := intervals(self.first_times[:known]))
        by_the_clock = np.mean(np.abs(spacings - interval) <= interval * JITTER) > 0.6
        changes = np.diff(readings[np.isfinite(readings)])
        is_count = 0 < np.count_nonzero(changes > 0) >= 10 * np.count_nonzero(changes < 0)
        return interval * (1 - JITTER) if by_the_clock and not is_count else np.inf


def amounts_among(sensors: Sequence[str], units: Sequence[str]) -> list[Amount]:
    """They are known by their unit, or without one by their name."""
    return [
        Amount(column)
        for column, (sensor, given) in enumerate(zip(sensors, units, strict=True))
        if (is_amount(unit) if (unit := given or split_unit(sensor)[1]) else _NAME.search(sensor))
    ]
