"""Putting rows in order of time: newest first, clock changes and repeated rows."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from faultgraph.data.times import DAY, as_index, nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.dates import Stamps

_HOUR = DAY // 24


class Timeline:
    """Orders the rows of one file, or of each of its tags in turn, and counts the repeats."""

    def __init__(self, stamps: Stamps, timezone: str | None, origin: str) -> None:
        self.origin = origin
        self.zone = ZoneInfo(timezone) if timezone else stamps.zone
        self.local = stamps.zone is None and not stamps.utc
        self.repeats = self.conflicts = 0

    def order(self, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Strictly rising times, and `values` (column, row) rearranged in place to match."""
        if not (self.local and self.zone) and (times[1:] > times[:-1]).all():
            return times, values
        rows = np.arange(len(times))
        if np.count_nonzero(times[1:] < times[:-1]) > np.count_nonzero(times[1:] > times[:-1]):
            rows, times = rows[::-1], times[::-1]
        if self.local:
            self._refuse_half_days(times)
        if self.local and self.zone:
            times = self._to_utc(times, values, rows)
        elif self.local:
            self._refuse_hour_put_back(times, values, rows)
        blocks = np.append(0, np.cumsum(times[1:] < times[:-1]))  # the runs of rows in which time goes on
        by_time = np.argsort(times, kind="stable")
        times, rows = times[by_time], rows[by_time]
        first = np.append(True, times[1:] > times[:-1])[: len(times)]
        again = np.flatnonzero(~first)
        if len(again) > 2 and _gives_old_and_new(values, rows, again):
            rows[again - 1] = rows[again]
        owners = np.cumsum(first)[again] - 1
        differs = np.zeros(len(again), bool)
        for column in values:
            kept, repeated = column[rows[first]], column[rows[again]]
            blank = np.isnan(kept[owners]) & ~np.isnan(repeated)
            kept[owners[blank][::-1]] = repeated[blank][::-1]
            differs |= np.isfinite(repeated) & (kept[owners] != repeated)
            column[: len(kept)] = kept
        self.repeats += len(again)
        self.conflicts += int(differs.sum())
        self._refuse_several_series(times[again][differs], blocks[by_time][first], len(times))
        return times[first], values[:, : np.count_nonzero(first)]

    def instants(self, times: np.ndarray) -> np.ndarray:
        """The times in UTC if there is a zone, in their own order."""
        return nanoseconds(both_readings(times, self.zone)[0]) if self.local and self.zone else times

    def notes(self) -> list[str]:
        if not self.repeats:
            return []
        differing = f" In {self.conflicts:,} the readings differ, and the first are kept."
        return [f"Left out rows that repeat a time ({self.repeats:,}).{differing * bool(self.conflicts)}"]

    def _refuse_several_series(self, conflicts: np.ndarray, blocks: np.ndarray, rows: int) -> None:
        way_out = "If a column says which sensor or asset a row is of, name it with --tag or --asset."
        if len(conflicts) > max(2, rows / 4):
            raise InputError(
                f"{self.origin}: {len(conflicts):,} rows repeat a time with other readings, first "
                f"{pd.Timestamp(conflicts[0])}. {way_out} Else export the times with seconds, and one "
                "series to a file."
            )
        if blocks.max(initial=0) < rows / 10 and np.count_nonzero(np.diff(blocks)) > max(
            rows / 4, 4 * blocks.max(initial=0)
        ):
            raise InputError(
                f"{self.origin}: the time starts again and covers the same hours, as when several sensors "
                f"stand one below the other. {way_out} Else save each in a file of its own, and give --join."
            )

    def _refuse_half_days(self, times: np.ndarray) -> None:
        """A 12-hour clock without AM and PM would sort the afternoon into the night."""
        hours = times // _HOUR % 24
        falls = (hours[:-1] == 12) & (hours[1:] == 1) & (times[1:] // DAY == times[:-1] // DAY)
        if falls.any() and 1 <= hours.min() <= hours.max() <= 12 and (np.diff(times) < 0).mean() < 0.2:
            raise InputError(
                f"{self.origin}: the time falls to 1 o'clock after {pd.Timestamp(times[falls.argmax()])}, "
                "as on a 12-hour clock without AM and PM. Export the times with 24 hours."
            )

    def _refuse_hour_put_back(self, times: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
        """Clocks go back by an hour, in the night to a Sunday in the autumn of either hemisphere."""
        back = np.flatnonzero((times[1:] <= times[:-1]) & (times[:-1] - times[1:] <= _HOUR)) + 1
        moments = as_index(times[back] + _HOUR, None)
        back = back[(moments.day_of_week == 6) & (moments.hour < 5) & moments.month.isin([3, 4, 9, 10, 11])]
        for night in np.unique((times[back] + _HOUR) // DAY):
            turns = back[(times[back] + _HOUR) // DAY == night]
            hour = times[turns[0]] // _HOUR
            inside = np.flatnonzero(times // _HOUR == hour)
            distinct = np.unique(
                np.nan_to_num(np.vstack([times[inside] % _HOUR, values[:, rows[inside]]])), axis=1
            )
            twice = distinct.shape[1] - len(np.unique(times[inside]))
            fell_far = (times[turns - 1] - times[turns]).max() > _HOUR / 2 and distinct.shape[1] == len(
                inside
            )
            if twice > len(inside) / 3 or (fell_far and len(back) <= 1 + len(times) / 1000):
                raise InputError(
                    f"{self.origin}: the hour from {pd.Timestamp(hour * _HOUR)} is repeated, as when the "
                    "clock changes at the end of daylight saving time. Name the time zone, as in "
                    "--timezone Europe/Berlin."
                )

    def _to_utc(self, times: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of an hour that comes twice, the rows after the clock goes back are the second."""
        early, late = both_readings(times, self.zone)
        for row in np.flatnonzero(early.isna())[:1]:
            raise InputError(
                f"{self.origin}: {pd.Timestamp(times[row])} does not exist in the time zone {self.zone}, "
                "whose clocks skip that hour. If the logger keeps winter time, name a fixed zone: "
                "--timezone Etc/GMT-1 is UTC+1."
            )
        utc = nanoseconds(early).copy()
        twice = np.flatnonzero(early != late)
        for night in np.unique(times[twice] // DAY):
            inside = twice[times[twice] // DAY == night]
            change = np.diff(times[inside], prepend=times[inside[0]] - 1)
            other = np.diff(np.nan_to_num(values[:, rows[inside]]), prepend=np.nan).any(axis=0)
            second = np.cumsum(change < 0) > 0 if (change < 0).any() else (change == 0) & other
            utc[inside[second]] = nanoseconds(late)[inside[second]]
        return utc


def _gives_old_and_new(values: np.ndarray, rows: np.ndarray, again: np.ndarray) -> bool:
    """Whether each change is logged in two rows at its time, first with the old value and then the new."""
    again = again[again > 1]
    before, old, new = (np.nan_to_num(values[:, rows[again - back]]) for back in (2, 1, 0))
    changed = (old != new).any(axis=0)
    return bool((changed & (before == old).all(axis=0)).sum() > 0.9 * changed.sum())


def both_readings(times: np.ndarray, zone: dt.tzinfo | None) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Local times in a zone. The two differ in a repeated hour, and are NaT in a skipped one."""
    local = as_index(times, None)
    summer = np.ones(len(times), bool)
    return local.tz_localize(zone, summer, "NaT"), local.tz_localize(zone, ~summer, "NaT")
