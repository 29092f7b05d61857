"""Readings averaged over even stretches of time, so that a long recording fits a chart."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from faultgraph.data.times import nanoseconds

_HOUR = pd.Timedelta(hours=1).value
# Each fits a day or a week evenly, so that the plant's rhythm does not beat against the bins.
_ROUND_WIDTHS = [
    pd.Timedelta(f"{count}{unit}").value
    for unit, counts in {"s": (1, 2, 5, 10, 30), "min": (1, 2, 5, 10, 30), "h": (1, 2, 3, 6, 12)}.items()
    for count in counts
] + [24 * _HOUR * days for days in (1, 2, 7)]


class Bins(NamedTuple):
    """Even bins from the first row to the last. One that lies in a gap has no rows, and its mean is NaN."""

    first: int  # in nanoseconds, or in rows without times
    step: int  # of the rows
    width: int
    size: int  # their number
    of_row: np.ndarray  # each row's bin
    like: pd.Index  # has the type and the zone of the times

    @classmethod
    def over(cls, times: pd.Index, step: pd.Timedelta | None, most: int) -> Self:
        """At most about so many, for rising times or row numbers."""
        dated = isinstance(times, pd.DatetimeIndex)
        ticks = _ticks(times)
        apart = step.value if dated and step else 1
        width = apart * (int(ticks[-1] - ticks[0]) // apart // most + 1)
        if dated and width > apart:
            width = next((round_ for round_ in _ROUND_WIDTHS if round_ >= width), width)
        of_row = (ticks - ticks[0] + apart // 2) // width
        return cls(int(ticks[0]), apart, width, int(of_row[-1]) + 1, of_row, times[:0])

    def of(self, times: pd.Index) -> Self:
        """The same bins, for other rows that lie within them."""
        return self._replace(of_row=(_ticks(times) - self.first + self.step // 2) // self.width)

    def middles(self) -> pd.Index:
        ticks = self.first + (self.width - self.step) // 2 + self.width * np.arange(self.size)
        if not isinstance(self.like, pd.DatetimeIndex):
            return pd.Index(ticks)
        times = pd.DatetimeIndex(ticks.view("datetime64[ns]"))
        return times.tz_localize("UTC").tz_convert(self.like.tz) if self.like.tz else times

    def means(self, readings: np.ndarray) -> np.ndarray:
        return _means(self.of_row, readings, self.size)

    def extremes(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's lowest and highest reading."""
        starts, found = np.flatnonzero(np.diff(self.of_row, prepend=-1)), np.full((2, self.size), np.nan)
        found[:, self.of_row[starts]] = np.fmin.reduceat(readings, starts), np.fmax.reduceat(readings, starts)
        return found[0], found[1]

    def coverage(self, present: np.ndarray) -> np.ndarray:
        """The share of each bin's time that has a reading. A gap counts as missing."""
        last_row = int(np.count_nonzero(self.of_row == self.size - 1))
        rows = np.append(np.full(self.size - 1, self.width // self.step), last_row)
        return np.minimum(np.bincount(self.of_row, present, self.size) / rows, 1)


def by_day_and_hour(times: pd.DatetimeIndex, readings: np.ndarray) -> np.ndarray:
    """Means as (day, hour) on the recording's own clock, from the first row's day to the last row's."""
    hours = nanoseconds(times.tz_localize(None)) // _HOUR
    hours = hours - hours.min() // 24 * 24
    return _means(hours, readings, (hours.max() // 24 + 1) * 24).reshape(-1, 24)


def daily_means(hourly: np.ndarray) -> np.ndarray:
    """NaN for a day that lacks over a quarter of its hours, since a night's stop would tilt its mean."""
    hours = np.isfinite(hourly).sum(axis=1)
    return np.where(hours >= max(0.75 * hours.max(), 1), np.nansum(hourly, axis=1) / hours.clip(1), np.nan)


def _ticks(times: pd.Index) -> np.ndarray:
    return nanoseconds(times) if isinstance(times, pd.DatetimeIndex) else times.to_numpy(np.int64)


def _means(groups: np.ndarray, readings: np.ndarray, count: int) -> np.ndarray:
    known = np.isfinite(readings)
    rows = np.bincount(groups, known, count)
    return np.bincount(groups, np.where(known, readings, 0), count) / np.where(rows > 0, rows, np.nan)
