"""Each asset or history of a diagnosis as a report shows it: its timeline, heating plots and sparkline."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from faultgraph.data import NO_DATA, Recording
from faultgraph.data.binning import Bins
from faultgraph.data.times import nanoseconds
from faultgraph.report.alarms import ShownAlarm
from faultgraph.report.charts import Chart
from faultgraph.report.heating import HeatingPlots, heating_plots, heating_sensors
from faultgraph.report.timeline import Bar, timeline
from faultgraph.report.words import spoken
from faultgraph.runtime.evidence import GROSS
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.statement import PROBLEMS

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

# Days in the heating plots: the first assets get the most, and the others share what the page can hold.
_IN_FULL, _MOST_DAYS, _FEWEST_DAYS, _DAYS_IN_ALL = 30, 750, 14, 28_000
_SPARK_POINTS = 60
SPARK_HEIGHT = 24


@dataclass(frozen=True)
class ShownAsset:
    number: int  # its place in the ranking, from 1
    line: Mapping[Any, Any]  # of the ranking
    alarms: list[ShownAlarm]  # the worst first
    timeline: Chart | None  # None if it sent no readings
    states: list[str]  # in the timeline
    heating: HeatingPlots | None
    sparkline: str  # an SVG path

    @property
    def name(self) -> str:
        return self.line["asset"]

    @property
    def worst(self) -> ShownAlarm | None:
        return self.alarms[0] if self.line["open_alarms"] else None


def shown_assets(
    diagnosis: "Diagnosis", alarms: Sequence[ShownAlarm], colours: Mapping[str, str]
) -> list[ShownAsset]:
    """In the order of the ranking."""
    model, recordings = diagnosis.model, diagnosis.by_name
    sensors, plant = model.sensors, model.assets[ANY_ASSET].plant
    chief = heating_sensors(sensors.names, sensors.units, sensors.meters, plant.plant if plant else None)
    units = {name: sensors.unit(name) for name in sensors.names}
    by_asset = defaultdict(list)
    for alarm in alarms:
        by_asset[alarm.asset].append(alarm)
    windows = diagnosis.window_details.groupby("asset", observed=True).indices
    starts, ends = (pd.Index(diagnosis.windows[edge]) for edge in ("start", "end"))
    faults, strength = diagnosis.windows["fault"].to_numpy(), diagnosis.window_details["strength"].to_numpy()
    a_window = sensors.step and sensors.step * model.window
    sparks = Bins.over(ends.sort_values(), a_window, _SPARK_POINTS) if len(ends) else None
    share = int(np.clip(_DAYS_IN_ALL // len(diagnosis.ranking), _FEWEST_DAYS, _MOST_DAYS))
    shown = []
    for place, line in enumerate(diagnosis.ranking.to_dict("records")):
        own, rows, recording = (
            by_asset[line["asset"]],
            windows.get(line["asset"], []),
            recordings.get(line["asset"]),
        )
        chart, heating, states = None, None, []
        if recording is not None and len(recording):
            raised = _alarm_bars(recording, own)
            lanes = {"Answers": _answer_bars(recording, starts[rows], ends[rows], faults[rows])}
            for bar in raised:
                lanes.setdefault(f"⚑ {spoken(bar.state)}", []).append(bar)
            chart = timeline(recording, lanes, colours)
            states = list(dict.fromkeys(bar.state for bars in lanes.values() for bar in bars))
            states += [NO_DATA] * (NO_DATA not in states and len(recording.stretches()) > 1)
            heating = heating_plots(
                model.believed(recording),
                chief,
                units,
                [bar for bar in raised if bar.state not in PROBLEMS],
                colours,
                _MOST_DAYS if place < _IN_FULL else share,
            )
        path = _sparkline(sparks, ends[rows], strength[rows]) if sparks and model.fleet else ""
        shown.append(ShownAsset(place + 1, line, own, chart, states, heating, path))
    return shown


def spark_level(strength: Any) -> Any:
    """From the top of a sparkline, where a gross fault is."""
    return np.rint(SPARK_HEIGHT * (1 - np.clip(strength / GROSS, 0, 1)))


def _sparkline(bins: Bins, ends: pd.Index, strength: np.ndarray) -> str:
    """All assets share the time axis, from 0 to 100. A window that was not judged has no strength."""
    levels = spark_level(bins.of(ends).means(np.where(strength > 0, strength, np.nan)))
    path = ""
    for known, run in groupby(enumerate(levels.tolist()), lambda point: not math.isnan(point[1])):
        if known:  # "h0" makes a dot of a lone point
            path += "M" + " ".join(f"{100 * (n + 0.5) / len(levels):.0f} {y:.0f}" for n, y in run) + "h0"
    return path


def _answer_bars(recording: Recording, starts: pd.Index, ends: pd.Index, faults: np.ndarray) -> list[Bar]:
    """One for each run of windows with the same answer."""
    if not len(faults):
        return []
    first, stop = _rows(recording, starts), _rows(recording, ends) + 1
    cuts = np.flatnonzero((faults[1:] != faults[:-1]) | (first[1:] > stop[:-1])) + 1
    begins, lasts = np.r_[0, cuts], np.r_[cuts - 1, -1]
    return list(map(Bar, first[begins].tolist(), stop[lasts].tolist(), faults[begins]))


def _alarm_bars(recording: Recording, alarms: Sequence[ShownAlarm]) -> list[Bar]:
    first, last = (
        _rows(recording, pd.Index([own.line[edge] for own in alarms])) for edge in ("start", "end")
    )
    stop = np.minimum(last + 1, len(recording))
    return list(map(Bar, first.tolist(), stop.tolist(), (alarm.line["fault"] for alarm in alarms)))


def _rows(recording: Recording, moments: pd.Index) -> np.ndarray:
    """Row 0 for a moment before the recording, which an earlier run has had."""
    if recording.times is None:
        return moments.to_numpy(int)
    return np.searchsorted(recording.ticks(), nanoseconds(pd.DatetimeIndex(moments)))
