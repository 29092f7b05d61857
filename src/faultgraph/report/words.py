"""Numbers as people say them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data import spell_sensor
from faultgraph.data.names import counted
from faultgraph.register.lines import spoken as spoken
from faultgraph.runtime.model import Model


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


def day(when: pd.Timestamp | int) -> str:
    return f"{when.day} {when:%b %Y}" if isinstance(when, pd.Timestamp) else ""


def elapsed(first: Any, last: Any, step_s: float | None) -> float:
    """The seconds from one time to another, or the rows from one row to another, both included."""
    if isinstance(first, pd.Timestamp):
        return (last - first).total_seconds() + (step_s or 0)
    return last - first + 1


def lasting(length: float, like: pd.Timestamp | int) -> str:
    """What `elapsed` gave for times or rows like that one."""
    return span(length if isinstance(like, pd.Timestamp) else None, length)


def sort_key(when: pd.Timestamp | int) -> float:
    return when.timestamp() if isinstance(when, pd.Timestamp) else when


def signed(number: float) -> str:
    number = float(number)
    return "" if math.isnan(number) else f"{'−' * (number < 0)}{'+' * (number > 0)}{rough(abs(number))}"


def in_words(names: Iterable[str]) -> str:
    """As in "a, b (3 times) and c", or of more "a, b and 4 others". Each name is counted."""
    counts = Counter(names)
    words = [
        name + {1: "", 2: " (twice)"}.get(count, f" ({count:,} times)") for name, count in counts.items()
    ]
    *first, last = words if len(words) <= 3 else [*words[:2], counted(sum([*counts.values()][2:]), "other")]
    return f"{', '.join(first)}{' and ' if first else ''}{last}"


def with_unit(sensor: str, units: Mapping[str, str]) -> str:
    unit, name = units.get(sensor), spell_sensor(sensor)
    unit = "rise a step" if unit == "a step" else unit  # a meter whose unit is not known
    return f"{name} ({unit})" if unit and f"[{unit}]" not in sensor and f"({unit})" not in sensor else name


def rough(number: float) -> str:
    """Two significant digits, or all those before the point."""
    return (
        f"{number:,.0f}"
        if abs(number) >= 10
        else np.format_float_positional(number, 2, fractional=False, trim="-")
    )


def false_alarms(model: Model) -> str:
    trust = model.trust
    if trust.false_alarms_a_year:
        each = " for each asset" if model.fleet else ""
        rate, low, high = (
            f"{number:.2g}" if number < 10 else f"{number:,.0f}" for number in trust.false_alarms_a_year
        )
        return f"False alarms: {rate} a year{each}, most likely between {low} and {high}."
    if not trust.false_alarms_range:
        return f"False alarms: too few to judge, with {counted(trust.healthy_windows, 'healthy window')}."
    low, high = (f"{share:.1%}" for share in trust.false_alarms_range)
    return f"False alarms: {trust.false_alarms:.1%} of healthy windows, most likely between {low} and {high}."
