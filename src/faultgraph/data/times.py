"""Times as whole nanoseconds, and moments and durations as users write them."""

import datetime as dt
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from faultgraph.errors import InputError

SECOND = 10**9
DAY = 86_400 * SECOND
_UNITS = {unit.lower(): unit for unit in ("W", "D", "h", "min", "s")}  # as pandas spells them
NO_TIME = np.iinfo(np.int64).min  # as NaT is stored
FOREVER = np.iinfo(np.int64).max

Moment = str | dt.date | np.datetime64 | None


def as_index(times: np.ndarray, zone: dt.tzinfo | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(times.view("datetime64[ns]"), copy=False)
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def nanoseconds(index: pd.DatetimeIndex) -> np.ndarray:
    return index.to_numpy("datetime64[ns]").view(np.int64)


def intervals(times: np.ndarray) -> np.ndarray:
    """Between rising times. One of over 292 years does not fit the type, and comes out as the longest."""
    between = times[1:] - times[:-1]
    between[between < 0] = FOREVER
    return between


def median_interval(spacings: np.ndarray) -> int:
    middle = (len(spacings) - 1) // 2
    return int(np.partition(spacings, middle)[middle])


def merge_times(series: Iterable[np.ndarray]) -> np.ndarray:
    """The distinct times of several rising series, in order."""
    times = np.concatenate([np.empty(0, np.int64), *{id(stamps): stamps for stamps in series}.values()])
    times.sort(kind="stable")  # which makes use of the rising runs
    return times[np.append(True, times[1:] != times[:-1])[: len(times)]]


def period(start: Moment, end: Moment, zone: dt.tzinfo | None) -> tuple[int, int]:
    """The first and last nanosecond from `start` to `end`. An end such as "2024-03" takes in all March."""

    def instant(given: Moment, last: bool) -> int:
        text = str(given).strip()
        try:
            if not re.match(r"\d{4}(-|$)", text):
                raise ValueError
            moment = pd.Timestamp(text)
            if last and ":" not in text:
                moment = pd.Period(text).end_time
            if moment.tz is None:
                return moment.tz_localize(zone, ambiguous=not last, nonexistent="shift_forward").value
            return (moment if zone else moment.tz_localize(None)).value
        except (ValueError, OverflowError):
            raise InputError(f'"{given}" is no time. Write it as 2026-01-31 or 2026-01-31 14:30.') from None

    return NO_TIME if start is None else instant(start, False), FOREVER if end is None else instant(end, True)


def parse_duration(text: str) -> pd.Timedelta:
    """Units may be in either case, which pandas is ceasing to allow."""
    if text.lstrip("-").startswith("P"):  # ISO 8601
        return pd.Timedelta(text)
    return pd.Timedelta(re.sub("[a-zA-Z]+", lambda unit: _UNITS.get(unit[0].lower(), unit[0]), text))


def duration(given: str | pd.Timedelta | None, option: str) -> pd.Timedelta | None:
    if given is None:
        return None
    try:
        length = (parse_duration(given) if isinstance(given, str) else pd.Timedelta(given)).as_unit("ns")
    except (ValueError, OverflowError, AttributeError):
        length = pd.Timedelta(0)
    # pandas takes a bare number for nanoseconds, which nobody means.
    if not length >= pd.Timedelta(1, "us") or str(given).strip().isdigit():
        raise InputError(f'{option} "{given}" is not a duration. Write it with its unit: 30s, 5min, 1h.')
    return length
