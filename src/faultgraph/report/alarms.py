"""Each alarm as a report shows it: in words, with its sensors against their expected band."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import UNKNOWN, spell_sensor
from faultgraph.data.binning import Bins
from faultgraph.register.alarm import ALL_ASSETS, FLEET_EVENT, Alarm
from faultgraph.register.lines import title
from faultgraph.report.charts import Chart, averaged, readings_chart
from faultgraph.report.words import elapsed, lasting, percent, signed, sort_key, spoken, with_unit
from faultgraph.runtime.statement import (
    PROBLEMS,
    RULE_BROKEN,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SENSOR_IMPLAUSIBLE,
    SETTING_CHANGED,
    Statement,
)

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

_MOST_SENSORS = 3
_DAILY_FROM = 28  # days; over more, the swing of each day would hide the band
# Points in a chart: the worst alarms get the most, and the others share what the page can hold.
_IN_FULL, _MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 30, 600, 40, 90_000
_ADVICE = {
    UNKNOWN: "This is like no fault that the model has learned. Start with the sensors named here.",
    SENSOR_DEAD: "Check the sensor, its wiring and the logger.",
    SENSOR_FROZEN: "Check the sensor, and whether the logger repeats its last reading.",
    SENSOR_IMPLAUSIBLE: "Check the sensor and its wiring for a break or a short circuit.",
    SETTING_CHANGED: "If the change was meant, `faultgraph adapt` makes it the new normal.",
    RULE_BROKEN: "Check the sensors that the rule reads, and then the plant between them.",
    FLEET_EVENT: "Check what the assets share, such as the network's supply, before any one of them.",
}


@dataclass(frozen=True)
class ShownAlarm:
    record: Alarm
    number: int  # its id
    line: Mapping[Any, Any]  # of alarms.csv
    asset: str  # its history's name, or ALL_ASSETS
    component: str
    title: str
    size: str
    sure: str
    check: str
    findings: list[str]
    explained: Any  # the end of the window that they are from
    length: float  # in seconds, or in rows without times
    lasted: str
    began: float  # to sort by
    sensors: list[str]
    charts: dict[str, Chart]  # by title, the most telling first
    averaged: str


class Repeats(NamedTuple):
    """The alarms of one fault at one component, the worst first."""

    alarms: list[ShownAlarm]

    @property
    def worst(self) -> ShownAlarm:
        return self.alarms[0]

    @property
    def name(self) -> str:
        component = self.worst.component
        return spoken(self.worst.line["fault"]) + (f" at {component}" if component else "")

    @property
    def open(self) -> int:
        return sum(alarm.line["open"] for alarm in self.alarms)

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
    lines = diagnosis.alarms.to_dict("records")
    share = int(np.clip(_POINTS_IN_ALL // max(len(lines), 1), _FEWEST_POINTS, _MOST_POINTS))
    shown = []
    for place, row in enumerate(diagnosis.by_urgency):
        line, points = lines[row], _MOST_POINTS if place < _IN_FULL else share
        record, said = diagnosis.records[row], diagnosis.records[row].statement
        fault, of_fleet = said.fault, record.asset == ALL_ASSETS
        length = elapsed(line["start"], line["end"], diagnosis.model.sensors.step_s)
        shown.append(
            ShownAlarm(
                record,
                record.id,
                line,
                record.asset,
                said.component or "",
                heading(said),
                size(said),
                sureness(record),
                advice(said),
                list(said.findings),
                line["end"] if of_fleet else diagnosis.clock_of(record).moment(said.explained or said.end),
                length,
                lasting(length, line["start"]),
                sort_key(line["start"]),
                list(said.sensors),
                *_charts(diagnosis, row, line, colours[fault], points),
            )
        )
    return shown


def repeats(alarms: Sequence[ShownAlarm]) -> list[Repeats]:
    """In the order of their worst alarms."""
    groups = defaultdict(list)
    for alarm in alarms:
        groups[alarm.line["fault"], alarm.component].append(alarm)
    return list(map(Repeats, groups.values()))


def heading(said: Statement) -> str:
    return title(spoken(said.fault), said.component, said.alike) + _subject(said)


def sureness(alarm: Alarm) -> str:
    said = alarm.statement
    return "" if alarm.asset == ALL_ASSETS or said.fault in PROBLEMS else percent(min(said.confidence, 0.99))


def advice(said: Statement) -> str:
    return said.check or _ADVICE.get(said.fault, "")


def _subject(said: Statement) -> str:
    """What has failed, in an alarm that needs no example."""
    if said.fault not in PROBLEMS or not (said.rules or said.sensors):
        return ""
    first, *others = said.rules or said.sensors
    return f" ({first} and {len(others)} more)" if others else f" ({first})"


def size(said: Statement) -> str:
    if said.size or said.severity is None or not said.sensors:
        return said.size
    return f"{spell_sensor(said.sensors[0])} {signed(said.severity)}\N{NO-BREAK SPACE}{said.unit}".strip()


def _charts(
    diagnosis: "Diagnosis", row: int, line: Mapping[Any, Any], colour: str, points: int
) -> tuple[dict[str, Chart], str]:
    traces, charts = diagnosis.traces(row), {}
    if traces.empty:
        return {}, ""
    rows = len(traces) // traces["sensor"].nunique()
    times = pd.Index(traces["time"].iloc[:rows])
    if isinstance(times, pd.DatetimeIndex) and (days := (times[-1] - times[0]).days) > _DAILY_FROM:
        points = min(points, days + 2)
    bins = Bins.over(times, diagnosis.model.sensors.step, points)
    values = np.array([traces[column] for column in ("reading", "low", "high")]).reshape(3, -1, rows)
    values[1:, np.isnan(values[0])] = np.nan  # a mean of readings is set against that of the same rows
    for place in range(min(values.shape[1], _MOST_SENSORS)):
        sensor, unit = traces["sensor"].iloc[place * rows], traces["unit"].iloc[place * rows]
        readings, low, high = map(bins.means, values[:, place])
        charts[with_unit(sensor, {sensor: unit})] = readings_chart(
            bins,
            readings,
            (low, high),
            [(line["start"], line["end"], colour)],
            expected=True,
            height=160 if place else 210,
        )
    return charts, averaged(bins)
