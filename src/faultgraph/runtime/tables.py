"""Windows and alarms as the lines of windows.csv and alarms.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.runtime.alarms import Alarm
from faultgraph.runtime.explanation import Explanation, assessed, explain, severity
from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.stream import Stream

SEPARATOR = "; "  # between the names in one cell
_MOMENT = "moment"  # stands for the type of a recording's times, or of its row numbers
ALARM_TYPES = {
    "recording": "str",
    "start": _MOMENT,
    "end": _MOMENT,
    "fault": "str",
    "confidence": "float64",
    "component": "object",
    "sensors": "str",
    "rules": "str",
    "explanation": "str",
    "raised": _MOMENT,
    "open": "bool",
    "severity": "float64",
    "unit": "str",
    "trend": "str",
    "size": "str",
    "check": "str",
}
SENSOR_TYPES = {
    "recording": "str",
    "sensor": "str",
    "problem": "str",
    "start": _MOMENT,
    "end": _MOMENT,
    "windows": "int64",
}
ALARM_COLUMNS = tuple(ALARM_TYPES)

_DECIMALS = 6
_TREND = 1.15  # of an alarm's recent size over its earlier one


def moments(stream: Stream, ticks: np.ndarray) -> pd.Index:
    """The times of a stream's ticks, or the rows where it has no times."""
    if not stream.timed:
        return pd.Index(ticks)
    times = pd.DatetimeIndex(np.asarray(ticks, np.int64).view("datetime64[ns]"))
    return times.tz_localize("UTC").tz_convert(stream.zone) if stream.zone else times


def moment(stream: Stream, tick: int) -> pd.Timestamp | int:
    return pd.Timestamp(tick, unit="ns", tz=stream.zone) if stream.timed else tick


def window_columns(model: Model, answers: Answers) -> dict[str, np.ndarray]:
    """Those after `recording`, `start` and `end`."""
    probabilities = zip(model.probable, answers.probabilities.round(_DECIMALS).T, strict=True)
    columns = {"fault": answers.fault, "confidence": answers.confidence.round(_DECIMALS)}
    return columns | {f"p_{state}": column for state, column in probabilities}


def alarm_line(
    model: Model, stream: Stream, alarm: Alarm, is_open: bool, why: Explanation | None = None
) -> dict[str, Any]:
    """`why` may be kept from an earlier line, while the alarm's fault and clearest window are the same."""
    why = why or explain(model, stream.asset, alarm)
    start = moment(stream, alarm.start)
    first, *others = why.findings
    text = SEPARATOR.join([first + since(start), *others])
    # The last window of an alarm that has ended holds the recovery, and would understate it.
    measured = model, stream.asset, alarm, why, alarm.latest if is_open else alarm.clearest
    departure, found = severity(*measured), assessed(*measured)
    what = " or ".join([alarm.fault, *found.alike]) + (f" at {found.component}" if found.component else "")
    return {
        "recording": stream.name,
        "start": start,
        "end": moment(stream, alarm.end),
        "fault": alarm.fault,
        "confidence": round(alarm.confidence, _DECIMALS),
        "component": found.component,
        "sensors": SEPARATOR.join(why.sensors),
        "rules": SEPARATOR.join(why.rules),
        "explanation": f"{what}, {found.size}: {text}" if found.size else f"{what}: {text}",
        "raised": moment(stream, alarm.raised or 0),
        "open": is_open,
        "severity": departure,
        "unit": "" if np.isnan(departure) else model.sensors.difference_unit(why.sensors[0]),
        "trend": _trend(alarm),
        "size": found.size,
        "check": found.check,
    }


def since(start: pd.Timestamp | int) -> str:
    """What an explanation's first finding ends in."""
    if isinstance(start, pd.Timestamp):
        return f" since {start.day} {start.month_name()} {start:%H:%M}"
    return f" since row {start}"


def named_columns(model: Model, sensors: str) -> list[int]:
    """The columns of those in an alarm's `sensors`, in its order. A name may itself hold the separator."""
    listed = f"{SEPARATOR}{sensors}{SEPARATOR}"
    places = {listed.find(f"{SEPARATOR}{name}{SEPARATOR}"): n for n, name in enumerate(model.sensors.names)}
    return [column for place, column in sorted(places.items()) if place >= 0]


def typed(lines: Sequence[Any], types: dict[str, str], moment_type: Any) -> pd.DataFrame:
    """A table of lines, whose columns have their types even if there are none."""
    table = pd.DataFrame(lines, columns=list(types), dtype=object)
    return table.astype({name: moment_type if kind == _MOMENT else kind for name, kind in types.items()})


def _trend(alarm: Alarm) -> str:
    if alarm.subjects:
        return "steady"
    ratio = alarm.recent_size / alarm.earlier_size
    return "growing" if ratio > _TREND else "easing" if ratio < 1 / _TREND else "steady"
