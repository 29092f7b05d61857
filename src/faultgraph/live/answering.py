"""The windows and alarms of many streams, as the lines of their tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from faultgraph.live.feed import Feed, Record
from faultgraph.live.verdicts import end_if_elsewhere
from faultgraph.runtime import stream as engine
from faultgraph.runtime.alarms import Alarm
from faultgraph.runtime.explanation import explain
from faultgraph.runtime.model import Model
from faultgraph.runtime.tables import alarm_line, moment, window_columns


class Told(NamedTuple):
    """An alarm's line, and what the page needs beside it."""

    line: Record
    number: int  # among its stream's alarms
    channel: int | None  # the relation that its first sensor departs from


@dataclass
class Findings:
    windows: list[Record] = field(default_factory=list)
    alarms: list[Told] = field(default_factory=list)  # those that ended, then those that stand
    answered: dict[str, Feed] = field(default_factory=dict)  # the streams that had a window


def answer(model: Model, due: Iterable[engine.Due], feeds: Mapping[str, Feed]) -> Findings:
    """All streams' windows are scored together, which takes a tenth of the time of one by one."""
    findings = Findings()
    for stream, start, end, answers, ended in engine.answer(model, due):
        feed = findings.answered[stream.name] = feeds[stream.name]
        columns = {name: column.tolist() for name, column in window_columns(model, answers).items()}
        for first, last, *cells in zip(start.tolist(), end.tolist(), *columns.values(), strict=True):
            place = {"recording": feed.name, "start": moment(stream, first), "end": moment(stream, last)}
            findings.windows.append(place | dict(zip(columns, cells, strict=True)))
        if feed.judged_on:
            ended += end_if_elsewhere(model, feed, len(end), int(end[-1]))
        findings.alarms += [_told(model, feed, alarm, is_open=False) for alarm in ended]
        feed.timeline.extend(columns["fault"])
        feed.failed = tuple(compress(model.sensors.names, answers.dead[-1] | answers.frozen[-1]))
    findings.alarms += open_alarms(model, findings.answered.values())
    return findings


def open_alarms(model: Model, feeds: Iterable[Feed]) -> list[Told]:
    return [_told(model, feed, alarm, is_open=True) for feed in feeds for alarm in feed.engine.tracker.open]


def _told(model: Model, feed: Feed, alarm: Alarm, is_open: bool) -> Told:
    """An explanation takes as long as twenty windows, and so is kept while its grounds stay the same."""
    sites = [
        share
        for (fault, _), share in zip(model.scorers.sites, alarm.sites, strict=True)
        if fault == alarm.fault
    ]
    window = alarm.latest if alarm.subjects else alarm.clearest
    grounds = alarm.fault, window.end, sites.index(max(sites)) if sites else None
    before, why = feed.explained.pop(alarm.number, (None, None))
    if why is None or before != grounds:
        why = explain(model, feed.engine.asset, alarm)
    if is_open:
        feed.explained[alarm.number] = grounds, why
    return Told(alarm_line(model, feed.engine, alarm, is_open, why), alarm.number, why.channel)
