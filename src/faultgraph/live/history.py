"""The kept rows and the operators' verdicts, as the recordings and the fault log that `train` reads."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNKNOWN, Recording
from faultgraph.data.recording import Logged
from faultgraph.data.resampling import JITTER
from faultgraph.data.sampling import on_step, usual_step
from faultgraph.data.times import as_index
from faultgraph.io import write_recordings, write_table
from faultgraph.live.feed import Feed
from faultgraph.live.ordering import as_array
from faultgraph.live.service import NotFound, Service
from faultgraph.live.state.alarms import Stored
from faultgraph.live.state.rows import Rows
from faultgraph.runtime.statement import PROBLEMS

LOG_NAME = "events.csv"

_LOG_COLUMNS = ["recording", "start", "end", "fault", "component"]

Event = tuple[int, int, str, str | None]  # its first and last time or row, its fault and its component


def rows_of(service: Service, name: str, newest: int | None = None) -> Rows:
    """A stream's rows as they were sent, with those that wait for others. Tags are joined into rows."""
    feed, kept = service.feed(name), service.store.rows
    rows, entrance = kept.numbered(name, feed.taken - newest if newest else 0), feed.entrance
    if times := [] if entrance.tags else sorted(entrance.held.keys() - entrance.doubted):
        values = as_array([entrance.held[time] for time in times], entrance.sensors)
        held = Rows(feed.taken + np.arange(len(times)), np.array(times), values)
        rows = Rows(*map(np.concatenate, zip(rows, held, strict=True)))
    return rows.only(slice(-newest if newest else 0, None))


def recording_of(feed: Feed, sensors: tuple[str, ...], rows: Rows, step: int | None) -> Recording:
    """The rows on that step, unless they came on a longer one."""
    if not feed.clock.timed:
        return Recording(feed.name, sensors, rows.values)
    logged, times, values = Logged((rows.times,), tuple(rows.values.T), False), rows.times, rows.values
    own, _ = usual_step(logged)
    if step and own and own.value <= (1 + JITTER) * step:
        times, values, _ = on_step(logged, own := pd.Timedelta(step, "ns"), feed.name, values)
    return Recording(feed.name, sensors, values, as_index(times, feed.clock.zone), own)


def write_fault_log(service: Service, folder: Path) -> Path:
    """Of every stream's alarms, also those whose rows are no longer kept."""
    with service.locked() as store:
        alarms: dict[str, list[Stored]] = {}
        for alarm in store.alarms.stored():
            alarms.setdefault(alarm.stream, []).append(alarm)
        lines = []
        for name in sorted(alarms.keys() & service.feeds.keys()):
            clock = service.feeds[name].clock
            oldest = 0 if clock.timed else store.rows.oldest(name)  # rows count from the first that is kept
            for first, last, *said in _events(alarms[name], _grain(clock.timed)):
                if clock.timed:
                    lines.append((name, clock.moment(first), clock.moment(last), *said))
                elif last >= oldest:
                    lines.append((name, max(first - oldest, 0), last - oldest, *said))
    return _write_log(lines, folder / LOG_NAME)


def write_archive(service: Service, folder: Path) -> Path:
    """A ZIP archive of `recordings/*.csv` and their fault log, made with one stream in memory at a time.

    Streams that `train` would refuse go to `set_aside/`, with their own log, and do not hold up the others.
    """
    with service.locked():
        feeds = sorted(service.feeds.values(), key=lambda feed: feed.name)
        answered = [feed for feed in feeds if feed.timeline]
        steps = [feed.engine.step for feed in answered if feed.engine.step]
        step = service.model.sensors.step_ns or (mode(steps) if steps else None)
        kind = mode(map(_kind, answered)) if answered else None
    path = folder / "recordings.zip"
    logs: dict[str, list[tuple]] = {"recordings": [], "set_aside": []}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in (feed.name for feed in feeds):
            try:
                with service.locked() as store:
                    feed, sensors = service.feed(name), service.model.sensors.names
                    rows, alarms = rows_of(service, name), store.alarms.stored(stream=name)
            except NotFound:  # deleted meanwhile
                continue
            recording = recording_of(feed, sensors, rows, step)
            in_step = recording.step is None or recording.step.value == step
            part = "recordings" if feed.timeline and in_step and _kind(feed) == kind else "set_aside"
            write_recordings([recording], folder)
            written = folder / "recordings" / f"{name}.csv"
            archive.write(written, Path(part, written.name))
            written.unlink()
            logs[part] += _log_lines(recording, rows, alarms)
        archive.write(_write_log(logs["recordings"], folder / LOG_NAME), LOG_NAME)
        if logs["set_aside"]:
            archive.write(_write_log(logs["set_aside"], folder / LOG_NAME), f"set_aside_{LOG_NAME}")
    return path


def _kind(feed: Feed) -> tuple[bool, bool]:
    """One fault log cannot mix rows, times with a zone, and times without."""
    return feed.clock.timed, feed.clock.zone is not None


def _write_log(lines: list[tuple], path: Path) -> Path:
    write_table(pd.DataFrame(lines, columns=_LOG_COLUMNS, dtype=object), path)
    return path


def _log_lines(recording: Recording, rows: Rows, alarms: list[Stored]) -> Iterator[tuple]:
    ticks = rows.numbers if recording.times is None else recording.ticks()
    places = range(len(recording)) if recording.times is None else recording.times
    for start, end, *said in _events(alarms, _grain(recording.times is not None)):
        first, last = int(ticks.searchsorted(start)), int(ticks.searchsorted(end, "right")) - 1
        if first <= last:
            yield recording.name, places[first], places[last], *said


def _events(alarms: list[Stored], grain: int) -> list[Event]:
    """One stream's alarms. What nobody has judged is `unknown`, or training would take it for healthy.

    A verdict holds for the rows that had come when it was given, and for later ones only if it confirms
    the fault that the model goes on naming. Time that is `normal` by one alarm may be faulty by another.
    """
    faults: list[Event] = []
    healthy = []
    for alarm in alarms:
        verdict = UNKNOWN if alarm.verdict is None or alarm.verdict in PROBLEMS else alarm.verdict
        until = alarm.last if verdict in (alarm.fault, UNKNOWN) else min(alarm.judged_until or 0, alarm.last)
        if verdict == NORMAL:
            healthy.append((alarm.first, until))
        else:
            faults.append((alarm.first, until, verdict, alarm.verdict_component))
        if until < alarm.last:
            faults.append((until + grain, alarm.last, UNKNOWN, None))
    return sorted([*faults, *_outside(healthy, faults, grain)], key=lambda event: event[:2])


def _outside(healthy: list[tuple[int, int]], faults: list[Event], grain: int) -> Iterator[Event]:
    spans = sorted(fault[:2] for fault in faults)
    for first, last in healthy:
        for start, end in spans:
            if start <= last and end >= first:
                if first < start:
                    yield first, start - grain, NORMAL, None
                first = end + grain
        if first <= last:
            yield first, last, NORMAL, None


def _grain(timed: bool) -> int:
    """The least that two lines of a log can be apart: a microsecond, or a row."""
    return 1000 if timed else 1
