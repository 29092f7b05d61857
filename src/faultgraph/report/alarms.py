"""Each alarm as a report shows it: in words, with its sensors against their expected band."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import UNKNOWN, spell_sensor
from faultgraph.register.alarm import ALL_ASSETS, FLEET_EVENT, Alarm
from faultgraph.register.lines import logger_trouble, sure_of, title
from faultgraph.report.heating import heating_sensors_of
from faultgraph.report.traces import MOST_POINTS, View, alarm_views, weather_of
from faultgraph.report.words import elapsed, lasting, rough, signed, sort_key, spoken
from faultgraph.runtime.alarms.statement import (
    PROBLEMS,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SETTING_CHANGED,
    Statement,
)
from faultgraph.runtime.explaining.advice import BY_FAULT

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

# Points in a chart: the worst alarms get the most, and the others share what the page can hold.
_IN_FULL, _FEWEST_POINTS, _POINTS_IN_ALL = 30, 40, 90_000
_ADVICE = BY_FAULT | {
    FLEET_EVENT: "Check what the assets share, such as the network's supply, before any one of them."
}
_MOST_FAILED = 3  # sensors that are drawn of a device or a logger


@dataclass(frozen=True)
class ShownAlarm:
    record: Alarm
    number: int  # its id
    line: Mapping[Any, Any]  # of alarms.csv
    asset: str  # its history's name, or ALL_ASSETS
    component: str
    title: str
    size: str
    present: bool  # whether it showed in the latest window, so that its size is that of now
    certainty: str
    confidence: str
    check: str
    findings: list[str]
    explained: Any  # the end of the window that they are from
    length: float  # in seconds, or in rows without times
    lasted: str
    began: float  # to sort by
    sensors: list[str]
    views: list[View]


class Repeats(NamedTuple):
    """The alarms with one title, the worst first."""

    alarms: list[ShownAlarm]

    @property
    def worst(self) -> ShownAlarm:
        return self.alarms[0]

    @property
    def name(self) -> str:
        return self.worst.title

    @property
    def open(self) -> int:
        return sum(alarm.record.standing for alarm in self.alarms)

    @property
    def assets(self) -> int:
        return len({alarm.asset for alarm in self.alarms})

    @property
    def first(self) -> Any:
        return min(alarm.line["start"] for alarm in self.alarms)

    @property
    def lasted(self) -> str:
        return lasting(sum(alarm.length for alarm in self.alarms), self.first)


def shown_alarms(diagnosis: "Diagnosis", colours: Mapping[str, str]) -> list[ShownAlarm]:
    """All of them, the worst first."""
    model, lines = diagnosis.model, diagnosis.alarms.to_dict("records")
    share = int(np.clip(_POINTS_IN_ALL // max(len(lines), 1), _FEWEST_POINTS, MOST_POINTS))
    seen = {a.name: a.latest[0] for a in diagnosis.assets if a.latest and a.name not in diagnosis.unseen}
    seen[ALL_ASSETS] = max(seen.values(), default=0)
    shown = []
    for place, row in enumerate(diagnosis.by_urgency):
        line, points = lines[row], MOST_POINTS if place < _IN_FULL else share
        record, said = diagnosis.records[row], diagnosis.records[row].statement
        clock, length = diagnosis.clock_of(record), elapsed(line["start"], line["end"], model.sensors.step_s)
        a_window = model.window * (model.sensors.step_ns or 1 if clock.timed else 1)
        explained, shade = (
            clock.moment(said.explained or said.end),
            (line["start"], line["end"], colours[said.fault]),
        )
        traces = _traces(diagnosis, row, line["supply_lost"])
        shown.append(
            ShownAlarm(
                record,
                record.id,
                line,
                record.asset,
                said.component or "",
                heading(said),
                size(said),
                said.open and seen.get(record.asset, np.inf) - said.end < a_window,
                *sure_of(said),
                advice(said),
                list(said.findings),
                explained,
                length,
                lasting(length, line["start"]),
                sort_key(line["start"]),
                list(said.sensors),
                alarm_views(model, traces, said, shade, explained, points),
            )
        )
    return shown


def _traces(diagnosis: "Diagnosis", row: int, supply_lost: bool) -> pd.DataFrame:
    """Beside its own sensors the weather, and the heat if that was lost."""
    said, weather = diagnosis.records[row].statement, weather_of(diagnosis.model)
    heat = heating_sensors_of(diagnosis.model).heat if supply_lost else None
    traces = diagnosis.traces(row, [heat, *weather] if heat else weather)
    if said.fault not in PROBLEMS or said.rules:
        return traces
    if logger_trouble(said):  # nothing is left to expect a reading from
        traces = traces.assign(low=np.nan, high=np.nan)
    return traces[traces["sensor"].isin([*said.sensors[:_MOST_FAILED], *weather])]


def repeats(alarms: Sequence[ShownAlarm]) -> list[Repeats]:
    """In the order of their worst alarms."""
    groups = defaultdict(list)
    for alarm in alarms:
        groups[alarm.title].append(alarm)
    return list(map(Repeats, groups.values()))


def heading(said: Statement) -> str:
    several = said.fault in (SENSOR_DEAD, SENSOR_FROZEN) and len(said.sensors) > 1
    what = spoken(said.fault) + "s" * several
    return logger_trouble(said) or title(what, said.component, said.alike) + _subject(said)


def advice(said: Statement) -> str:
    return said.check or _ADVICE.get(said.fault, "")


def _subject(said: Statement) -> str:
    """What has failed or strays, in an alarm that needs no example."""
    if said.fault in (UNKNOWN, SETTING_CHANGED) and said.sensors and not said.component:
        return f" ({spell_sensor(said.sensors[0])})"
    if said.fault not in PROBLEMS or not (said.rules or said.sensors):
        return ""
    first, *others = said.rules or said.sensors
    return f" ({first} and {len(others)} more)" if others else f" ({first})"


def size(said: Statement) -> str:
    if said.size or said.severity is None or not said.sensors:
        return said.size
    if said.shape == "starts":  # what is amiss is their number, which the findings give
        return ""
    amount = f"±{rough(said.severity)}" if said.shape == "swing" else signed(said.severity)
    return f"{spell_sensor(said.sensors[0])} {amount}\N{NO-BREAK SPACE}{said.unit}".strip()
