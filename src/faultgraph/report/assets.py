"""Each asset or history of a diagnosis as a report shows it: its timeline, last weeks and sparkline."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NO_DATA, Recording
from faultgraph.data.binning import Bins
from faultgraph.data.clock import Clock
from faultgraph.data.times import DAY, nanoseconds
from faultgraph.diagnosis.expected import expected_table
from faultgraph.diagnosis.past import WEEKS, Past
from faultgraph.register.alarm import Alarm
from faultgraph.report.alarms import ShownAlarm, heading
from faultgraph.report.charts import Chart
from faultgraph.report.heating import HeatingPlots, HeatingSensors, heating_plots, heating_sensors_of
from faultgraph.report.timeline import Bar, timeline
from faultgraph.report.traces import View, view, weather_of
from faultgraph.report.words import spoken
from faultgraph.runtime.alarms.evidence import GROSS
from faultgraph.runtime.alarms.statement import PROBLEMS
from faultgraph.runtime.baselines.expected import BY_TIMETABLE

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

# Days in the heating plots: the first assets get the most, and the others share what the page can hold.
_IN_FULL, _MOST_DAYS, _FEWEST_DAYS, _DAYS_IN_ALL = 30, 750, 14, 28_000
_WITH_WEEKS, _WEEKS_POINTS = 100, 240  # the first assets, whose last weeks are drawn against the baseline
_SPARK_POINTS = 60
SPARK_HEIGHT = 24


class Earlier(NamedTuple):
    """An alarm that an earlier run reported as ended."""

    record: Alarm
    title: str
    start: Any
    end: Any


@dataclass(frozen=True)
class ShownAsset:
    number: int  # its place in the ranking, from 1
    line: Mapping[Any, Any]  # of the ranking
    alarms: list[ShownAlarm]  # the worst first
    earlier: list[Earlier]
    sent: bool  # whether this run has readings of it
    timeline: Chart | None  # None without readings
    states: list[str]  # in the timeline
    weeks: View | None
    heating: HeatingPlots | None
    sparkline: str  # an SVG path

    @property
    def name(self) -> str:
        return self.line["asset"]

    @property
    def open(self) -> list[ShownAlarm]:
        return [alarm for alarm in self.alarms if alarm.record.standing]

    @property
    def worst(self) -> ShownAlarm | None:
        return next(iter(self.open), None)

    @property
    def faults(self) -> list[str]:
        """Those that a filter finds it by."""
        return list(dict.fromkeys([self.line["fault"], *(alarm.line["fault"] for alarm in self.open)]))


def shown_assets(
    diagnosis: "Diagnosis", alarms: Sequence[ShownAlarm], colours: Mapping[str, str]
) -> list[ShownAsset]:
    """In the order of the ranking."""
    model, pasts = diagnosis.model, diagnosis.pasts or dict(_whole(diagnosis))
    sensors, chief = model.sensors, heating_sensors_of(model)
    units = {name: sensors.unit(name) for name in sensors.names}
    by_asset, clocks = defaultdict(list), {asset.name: asset.clock for asset in diagnosis.assets}
    for alarm in alarms:
        by_asset[alarm.asset].append(alarm)
    sparks = _spark_bins(diagnosis, pasts) if model.fleet else None
    share = int(np.clip(_DAYS_IN_ALL // len(diagnosis.ranking), _FEWEST_DAYS, _MOST_DAYS))
    shown = []
    for place, line in enumerate(diagnosis.ranking.to_dict("records")):
        name = line["asset"]
        chart, weeks, heating, states, earlier, path = None, None, None, [], [], ""
        if (past := pasts.get(name)) and len(recording := past.recording):
            records, clock = [*(alarm.record for alarm in by_asset[name]), *past.earlier], clocks[name]
            earlier = [
                Earlier(alarm, heading(alarm.statement), *_period(alarm, clock)) for alarm in past.earlier
            ]
            raised, lanes = _alarm_bars(recording, records), {"Answers": _answer_bars(past)}
            for bar in raised:
                lanes.setdefault(f"⚑ {spoken(bar.state)}", []).append(bar)
            chart = timeline(recording, lanes, colours)
            states = list(dict.fromkeys(bar.state for bars in lanes.values() for bar in bars))
            states += [NO_DATA] * (NO_DATA not in states and len(recording.stretches()) > 1)
            if place < _WITH_WEEKS and (model.fleet or diagnosis.daily):
                shades = [(*_period(alarm, clock), colours[alarm.statement.fault]) for alarm in records]
                weeks = _last_weeks(diagnosis, recording, chief, shades)
            days, ticks = _MOST_DAYS if place < _IN_FULL else share, recording.ticks()
            lately = recording[
                int(ticks.searchsorted(ticks[-1] - (days + 1) * DAY)) :
            ]  # screening takes long
            bars = sorted(_alarm_bars(lately, records), key=lambda bar: bar.state not in PROBLEMS)
            heating = heating_plots(model.believed(lately), chief, units, bars, colours, days)
            path = _sparkline(sparks, past) if sparks else ""
        sent = name in diagnosis.by_name
        shown.append(
            ShownAsset(
                place + 1, line, by_asset[name], earlier[::-1], sent, chart, states, weeks, heating, path
            )
        )
    return shown


def spark_level(strength: Any) -> Any:
    """From the top of a sparkline, where a gross fault is."""
    return np.rint(SPARK_HEIGHT * (1 - np.clip(strength / GROSS, 0, 1)))


def _whole(diagnosis: "Diagnosis") -> Iterator[tuple[str, Past]]:
    """Without a state, an asset's past is all that was diagnosed."""
    edges = {edge: pd.Index(diagnosis.windows[edge]) for edge in ("start", "end")}
    columns = {
        **{
            n: nanoseconds(t) if isinstance(t, pd.DatetimeIndex) else t.to_numpy(int)
            for n, t in edges.items()
        },
        "fault": diagnosis.windows["fault"].to_numpy(),
        "strength": diagnosis.window_details["strength"].to_numpy(),
    }
    rows = diagnosis.window_details.groupby("asset", observed=True).indices
    for name, recording in diagnosis.by_name.items():
        yield name, Past(recording, {key: column[rows.get(name, [])] for key, column in columns.items()})


def _period(alarm: Alarm, clock: Clock) -> tuple[Any, Any]:
    return clock.moment(alarm.statement.start), clock.moment(alarm.statement.end)


def _last_weeks(
    diagnosis: "Diagnosis", recording: Recording, chief: HeatingSensors, shades: list
) -> View | None:
    """Its heat and its return temperature, or else its first two measurements."""
    model, ticks = diagnosis.model, recording.ticks()
    known, weather = diagnosis.sensors_of(recording.name), weather_of(model)
    measured = [
        name for name in known if model.sensors.is_measurement(name) and name not in model.sensors.context
    ]
    sensors = [name for name in (chief.heat, chief.returning) if name and name in measured] or measured[:2]
    if recording.times is None or not sensors:
        return None
    rows = range(int(ticks.searchsorted(ticks[-1] - WEEKS, "right")), len(ticks))
    ways = {sensors[0]: BY_TIMETABLE} if model.sensors.context else {}
    traces = expected_table(
        model, recording, rows, list(dict.fromkeys([*sensors, *weather])), ways, screened=True
    )
    return view(model, "", traces, shades, _WEEKS_POINTS)


def _spark_bins(diagnosis: "Diagnosis", pasts: Mapping[str, Past]) -> Bins | None:
    """All assets share one time axis. A daily job's has the last weeks."""
    ends = np.concatenate([np.empty(0, np.int64), *(past.windows["end"] for past in pasts.values())])
    if not len(ends):
        return None
    first = max(ends.min(), ends.max() - WEEKS) if diagnosis.daily else ends.min()
    a_window = diagnosis.model.window * (diagnosis.model.sensors.step_ns or 1)
    width = a_window * ((ends.max() - first) // a_window // _SPARK_POINTS + 1)
    return Bins(first, a_window, width, (ends.max() - first + a_window // 2) // width + 1, ends, pd.Index([]))


def _sparkline(bins: Bins, past: Past) -> str:
    """It runs from 0 to 100. A window that was not judged has no strength."""
    shown = past.windows["end"] >= bins.first
    ends, strength = pd.Index(past.windows["end"][shown]), past.windows["strength"][shown]
    levels = spark_level(bins.of(ends).means(np.where(strength > 0, strength, np.nan)))
    path = ""
    for known, run in groupby(enumerate(levels.tolist()), lambda point: not math.isnan(point[1])):
        if known:  # "h0" makes a dot of a lone point
            path += "M" + " ".join(f"{100 * (n + 0.5) / len(levels):.0f} {y:.0f}" for n, y in run) + "h0"
    return path


def _answer_bars(past: Past) -> list[Bar]:
    """One for each run of windows with the same answer."""
    faults, ticks = past.windows["fault"], past.recording.ticks()
    if not len(faults):
        return []
    first, stop = ticks.searchsorted(past.windows["start"]), ticks.searchsorted(past.windows["end"], "right")
    cuts = np.flatnonzero((faults[1:] != faults[:-1]) | (first[1:] > stop[:-1])) + 1
    begins, lasts = np.r_[0, cuts], np.r_[cuts - 1, -1]
    return list(map(Bar, first[begins].tolist(), stop[lasts].tolist(), faults[begins]))


def _alarm_bars(recording: Recording, alarms: Sequence[Alarm]) -> list[Bar]:
    ticks = recording.ticks()
    return [
        Bar(int(ticks.searchsorted(said.start)), int(ticks.searchsorted(said.end, "right")), said.fault)
        for said in (alarm.statement for alarm in alarms)
    ]
