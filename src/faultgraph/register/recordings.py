"""The kept rows and the operators' verdicts, as the recordings and events that training reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNKNOWN, Recording
from faultgraph.data.times import FOREVER, NO_TIME, as_index
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import AssetEntry
from faultgraph.register.follower import Stepper
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import PROBLEMS


class Kept(NamedTuple):
    recording: Recording
    ticks: np.ndarray  # of its rows. Without times, they count from the first row that the asset ever had


class LogLine(NamedTuple):
    """A line of a fault log, in ticks."""

    first: int
    last: int
    fault: str
    component: str | None = None


def kept_recording(register: Register, asset: AssetEntry, first: int = NO_TIME, last: int = FOREVER) -> Kept:
    """The rows between those ticks, on the asset's step. Doubted rows are left out."""
    kept = register.rows
    sensors, units = kept.columns
    units_of = {sensor: unit for sensor, unit in zip(sensors, units, strict=True) if unit}
    if not asset.clock.timed:
        values = kept.newest(asset, asset.rows - max(first, 0)).values
        ticks = np.arange(asset.rows - len(values), asset.rows)
        chosen = (ticks >= first) & (ticks <= last)
        return Kept(Recording(asset.name, sensors, values[chosen], units=units_of), ticks[chosen])
    last = last if asset.doubted is None else min(last, asset.doubted - 1)
    # A tag that is sent on change may have come long before.
    readings = kept.between(asset, NO_TIME if asset.form == "tags" else first, last)
    ticks, values = readings.times, readings.values
    if asset.step and (readings.size > 1 or asset.tagged):
        ticks, values, _ = Stepper.new(asset, kept.columns).push(readings, silent=True)
    begin, step = ticks.searchsorted(first), pd.Timedelta(asset.step, "ns") if asset.step else None
    ticks, values = np.ascontiguousarray(ticks[begin:]), values[begin:]
    times = as_index(ticks, asset.clock.zone)
    return Kept(Recording(asset.name, sensors, values, times, step, units=units_of), ticks)


def covered(alarm: Alarm, others: Sequence[Alarm]) -> int:
    """The last tick that an alarm's verdict holds for.

    A false alarm is healthy only as far as the operator saw it. A fault lasts while its alarm does, but a
    name that is not the model's only until the asset has another alarm.
    """
    said, verdict = alarm.statement, alarm.verdict
    assert verdict is not None
    if alarm.false:
        return min(verdict.until, said.end)
    if verdict.fault == said.fault:
        return said.end
    later = (other.statement for other in others if other.statement.fault not in PROBLEMS)
    return min([said.end, *(max(s.start, verdict.until) for s in later if s.raised > verdict.until)])


def fault_log(alarms: Sequence[Alarm], timed: bool) -> list[LogLine]:
    """Of one asset's alarms. What nobody has judged is `unknown`, or training would take it for healthy.

    Time that is `normal` by one alarm may be faulty by another.
    """
    grain = 1000 if timed else 1  # the least that two lines of a log can be apart: a microsecond, or a row
    faults, healthy = [], []
    ends = {alarm.id: alarm.statement.end for alarm in alarms}
    for alarm in alarms:
        said, verdict = alarm.statement, alarm.verdict
        start = max(said.start, ends[alarm.follows] + grain) if alarm.follows in ends else said.start
        until = start - grain
        if verdict and verdict.fault not in PROBLEMS:
            until = covered(alarm, alarms)
            if alarm.false:
                healthy.append((start, until))
            else:
                faults.append(LogLine(start, until, verdict.fault, verdict.component))
        if until < said.end:
            faults.append(LogLine(until + grain, said.end, UNKNOWN))
    return sorted([*faults, *_outside(healthy, faults, grain)], key=lambda line: line[:2])


def in_rows(log: Sequence[LogLine], ticks: np.ndarray) -> Iterator[LogLine]:
    """With rows of those ticks in the place of ticks. Lines that have none are left out."""
    for line in log:
        first, last = int(ticks.searchsorted(line.first)), int(ticks.searchsorted(line.last, "right")) - 1
        if first <= last:
            yield line._replace(first=first, last=last)


def _outside(healthy: list[tuple[int, int]], faults: list[LogLine], grain: int) -> Iterator[LogLine]:
    spans = sorted(fault[:2] for fault in faults)
    for first, last in healthy:
        for start, end in spans:
            if start <= last and end >= first:
                if first < start:
                    yield LogLine(first, start - grain, NORMAL)
                first = end + grain
        if first <= last:
            yield LogLine(first, last, NORMAL)
