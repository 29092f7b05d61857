"""An alarm in words and as a line of alarms.csv. Both are made on output, and never read back."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from pydantic_core import to_json

from faultgraph.data import NO_DATA, UNKNOWN
from faultgraph.data.clock import Clock
from faultgraph.register.alarm import FLEET_EVENT, SEPARATOR, Alarm, Status
from faultgraph.runtime.alarms.statement import (
    PROBLEMS,
    RULE_BROKEN,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SENSOR_IMPLAUSIBLE,
    SETTING_CHANGED,
    Statement,
)
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.screening.spells import trouble_in_words

Line = dict[str, Any]

UNLIKE_PEERS = "unlike_peers"
MOMENT = "moment"  # stands for the type of a recording's times, or of its row numbers
ALARM_TYPES = {
    "recording": "str",
    "start": MOMENT,
    "end": MOMENT,
    "fault": "str",
    "confidence": "float64",
    "component": "object",
    "sensors": "str",
    "rules": "str",
    "explanation": "str",
    "raised": MOMENT,
    "open": "bool",
    "severity": "float64",
    "unit": "str",
    "trend": "str",
    "size": "str",
    "check": "str",
    "id": "int64",
    "status": "str",
    "verdict": "object",
    "event": "Int64",
    "certainty": "float64",
    "shape": "str",
}
_SPOKEN = {
    UNKNOWN: "unknown fault",
    NO_DATA: "no data",
    SENSOR_DEAD: "dead sensor",
    SENSOR_FROZEN: "frozen sensor",
    SETTING_CHANGED: "changed setting",
    SENSOR_IMPLAUSIBLE: "implausible readings",
    RULE_BROKEN: "broken rule",
    FLEET_EVENT: "fleet-wide event",
    UNLIKE_PEERS: "unlike its peers",
}
OF_LOGGER = {Trouble.LOGGER_DOWN: "logger down", Trouble.LOGGER_STUCK: "logger stuck"}
_LOGGER_BY_FINDING = {next(trouble_in_words(trouble, (), ())): name for trouble, name in OF_LOGGER.items()}


def spoken(state: str) -> str:
    """A logged fault keeps the log's spelling."""
    return _SPOKEN.get(state, state)


def logger_trouble(said: Statement) -> str:
    """Its name, if it is the logger that failed and not the sensors."""
    return next(filter(None, map(_LOGGER_BY_FINDING.get, said.findings)), "")


def title(fault: str, component: str | None = None, alike: Sequence[str] = ()) -> str:
    return " or ".join([fault, *alike]) + (f" at {component}" if component else "")


def sure_of(said: Statement) -> tuple[str, str]:
    """How sure it is that something is wrong, and of the name. Each is blank where it has no meaning."""
    if said.fault in (*PROBLEMS, FLEET_EVENT):
        return "", ""
    named = said.fault not in (UNKNOWN, SETTING_CHANGED)
    wrong, name = (
        "" if share is None else f"{min(share, 0.99):.0%}"
        for share in (said.certainty, said.confidence if named else None)
    )
    return wrong, name


def how_sure(said: Statement) -> str:
    wrong, name = sure_of(said)
    if wrong and name:
        return f"{wrong} sure of a fault and {name} of its name"
    return f"{wrong} sure of a fault" if wrong else name and f"{name} sure of its name"


def explanation(said: Statement, clock: Clock) -> str:
    start = clock.moment(said.start)
    since = f"{start.day} {start.month_name()} {start:%H:%M}" if isinstance(start, pd.Timestamp) else None
    first, *others = said.findings or ("open",)
    what = title(said.fault, said.component, said.alike) + (f", {said.size}" if said.size else "")
    return SEPARATOR.join([f"{what}: {first} since {since or f'row {start}'}", *others])


def alarm_line(alarm: Alarm, clock: Clock, status: Status | None = None) -> Line:
    """Outside a run, an alarm's `status` is `new` until somebody has acknowledged it."""
    said = alarm.statement
    return {
        "recording": alarm.asset,
        "start": clock.moment(said.start),
        "end": clock.moment(said.end),
        "fault": said.fault,
        "confidence": said.confidence,
        "component": said.component,
        "sensors": SEPARATOR.join(said.sensors),
        "rules": SEPARATOR.join(said.rules),
        "explanation": explanation(said, clock),
        "raised": clock.moment(said.raised),
        "open": said.open,
        "severity": math.nan if said.severity is None else said.severity,
        "unit": said.unit,
        "trend": said.trend,
        "size": said.size,
        "check": said.check,
        "id": alarm.id,
        "status": status or ("new" if not alarm.acknowledged else "standing" if said.open else "ended"),
        "verdict": alarm.verdict and alarm.verdict.fault,
        "event": alarm.event,
        "certainty": math.nan if said.certainty is None else said.certainty,
        "shape": said.shape,
    }


def full_line(alarm: Alarm, clock: Clock) -> Line:
    """With all else that a program or the page may want to know."""
    said, verdict = alarm.statement, alarm.verdict
    return alarm_line(alarm, clock) | {
        "title": logger_trouble(said) or title(spoken(said.fault), said.component),
        "findings": said.findings,
        "sure": how_sure(said),
        "acknowledged": alarm.acknowledged,
        "verdict_component": verdict and verdict.component,
        "shelved_until": alarm.shelved_until if alarm.shelved else None,
        "follows": alarm.follows,
        "withdrawn": alarm.withdrawn,
    }


def typed(lines: Sequence[Any], types: dict[str, str], moment_type: Any) -> pd.DataFrame:
    """A table of lines, whose columns have their types even if there are none."""
    table = pd.DataFrame(lines, columns=list(types), dtype=object)
    return table.astype({name: moment_type if kind == MOMENT else kind for name, kind in types.items()})


def as_json(content: Any) -> bytes:
    """With ISO 8601 times, and null for what is no number."""
    return to_json(content, inf_nan_mode="null")
