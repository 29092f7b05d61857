"""Windows and alarms as the lines of windows.csv and alarms.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.statement import Statement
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


def alarm_line(stream: Stream, said: Statement) -> dict[str, Any]:
    start = moment(stream, said.start)
    first, *others = said.findings
    text = SEPARATOR.join([first + since(start), *others])
    what = " or ".join([said.fault, *said.alike]) + (f" at {said.component}" if said.component else "")
    return {
        "recording": stream.name,
        "start": start,
        "end": moment(stream, said.end),
        "fault": said.fault,
        "confidence": said.confidence,
        "component": said.component,
        "sensors": SEPARATOR.join(said.sensors),
        "rules": SEPARATOR.join(said.rules),
        "explanation": f"{what}, {said.size}: {text}" if said.size else f"{what}: {text}",
        "raised": moment(stream, said.raised),
        "open": said.open,
        "severity": np.nan if said.severity is None else said.severity,
        "unit": said.unit,
        "trend": said.trend,
        "size": said.size,
        "check": said.check,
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
