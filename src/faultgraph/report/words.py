"""Numbers as people say them."""

import math
from typing import Any

import pandas as pd


def percent(fraction: float | None, digits: int = 0) -> str:
    """A share that never rounds to none or all unless it is so."""
    if fraction is None or math.isnan(fraction):
        return "–"
    least = 10.0 ** -(digits + 2)
    if 0 < fraction <= least / 2:
        return f"<{least:.{digits}%}"
    if 1 - least / 2 <= fraction < 1:
        return f">{1 - least:.{digits}%}"
    return f"{fraction:.{digits}%}"


def span(seconds: float | None, rows: float | None = None) -> str:
    """A length of time, or of rows where the recordings have no times."""
    if seconds is None or math.isnan(seconds):
        return "–" if rows is None or math.isnan(rows) else f"{rows:,.0f} row{'' if rows == 1 else 's'}"
    for unit, size in ("days", 86_400), ("hours", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{rough(seconds / size)} {unit}"
    return f"{rough(seconds)} s"


def moment(when: pd.Timestamp | int) -> str:
    if not isinstance(when, pd.Timestamp):
        return f"row {when:,}"
    return f"{when.day} {when:%b %Y, %H:%M}{f':{when:%S}' if when.second else ''} {when:%Z}".strip()


def lasting(first: Any, last: Any, step_s: float | None) -> str:
    """The length from one time or row to another, both included."""
    if isinstance(first, pd.Timestamp):
        return span((last - first).total_seconds() + (step_s or 0))
    return span(None, last - first + 1)


def rough(number: float) -> str:
    """Two significant digits, or all those before the point."""
    return f"{number:,.0f}" if abs(number) >= 10 else f"{number:.2g}"
