"""The windows and alarms of many streams, as the lines of their tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from faultgraph.live.feed import Feed, Record
from faultgraph.live.verdicts import end_if_elsewhere
from faultgraph.runtime import stream as engine
from faultgraph.runtime.model import Model
from faultgraph.runtime.statement import statements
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
    closed: dict[str, list] = {}
    for stream, start, end, answers, ended in engine.answer(model, due):
        feed = findings.answered[stream.name] = feeds[stream.name]
        columns = {name: column.tolist() for name, column in window_columns(model, answers).items()}
        for first, last, *cells in zip(start.tolist(), end.tolist(), *columns.values(), strict=True):
            place = {"recording": feed.name, "start": moment(stream, first), "end": moment(stream, last)}
            findings.windows.append(place | dict(zip(columns, cells, strict=True)))
        if feed.judged_on:
            ended += end_if_elsewhere(model, feed, len(end), int(end[-1]))
        closed.setdefault(feed.name, []).extend(ended)
        feed.timeline.extend(columns["fault"])
        feed.failed = tuple(compress(model.sensors.names, answers.dead[-1] | answers.frozen[-1]))
    for name, feed in findings.answered.items():
        findings.alarms += _told(model, feed, closed[name])
    return findings


def open_alarms(model: Model, feeds: Iterable[Feed]) -> list[Told]:
    return [told for feed in feeds for told in _told(model, feed, [])]


def _told(model: Model, feed: Feed, ended: list) -> list[Told]:
    found = statements(model, feed.engine, ended, feed.drafts)
    return [Told(alarm_line(feed.engine, said), said.number, said.channel) for said in found]
