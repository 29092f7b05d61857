"""Times as whole nanoseconds, and durations as users write them."""

import datetime as dt

import numpy as np
import pandas as pd

from faultgraph.errors import InputError


def as_index(times: np.ndarray, zone: dt.tzinfo | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(times.view("datetime64[ns]"), copy=False)
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def nanoseconds(index: pd.DatetimeIndex) -> np.ndarray:
    return index.to_numpy("datetime64[ns]").view(np.int64)


def duration(given: str | pd.Timedelta | None, option: str) -> pd.Timedelta | None:
    if given is None:
        return None
    try:
        length = pd.Timedelta(given)
    except (ValueError, OverflowError):
        length = pd.Timedelta(0)
    # pandas takes a bare number for nanoseconds, which nobody means.
    if not length >= pd.Timedelta(1, "us") or str(given).strip().isdigit():
        raise InputError(f'{option} "{given}" is not a duration. Write it with its unit: 30s, 5min, 1h.')
    return length
