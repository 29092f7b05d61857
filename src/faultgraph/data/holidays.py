"""The days on which a plant keeps Sunday's timetable."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from faultgraph.errors import InputError

_YEARS_AHEAD = 30  # a model holds the dates, so that diagnosis needs no calendar


def is_region(given: object) -> bool:
    return isinstance(given, str) and bool(
        re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,4})?", given.strip())
    )


def holiday_days(given: str | Iterable[object], first_year: int) -> np.ndarray:
    """Days since 1970, of dates and of regions such as "DE-BY" from that year on."""
    dates = [
        date
        for item in ([given] if isinstance(given, str) else given)
        for date in (_of_region(str(item), first_year) if is_region(item) else [item])
    ]
    days = pd.DatetimeIndex([pd.Timestamp(str(date)).tz_localize(None) for date in dates])
    return np.unique(days.to_numpy("datetime64[D]").astype(np.int64))


def _of_region(region: str, first_year: int) -> Iterable[object]:
    import holidays

    country, _, part = region.strip().upper().replace("_", "-").partition("-")
    last_year = max(first_year, pd.Timestamp.now().year) + _YEARS_AHEAD
    try:
        return holidays.country_holidays(country, part or None, range(first_year - 1, last_year))
    except NotImplementedError as error:
        known = holidays.list_supported_countries().get(country)
        hint = f"{country} has {', '.join(known)}" if known else "Give ISO codes such as DE or DE-BY"
        raise InputError(
            f"--holidays {region}: there is no such region. {hint}, or a file of dates."
        ) from error
