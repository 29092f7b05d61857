"""The windows and alarms of many streams, as the lines of their tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress

from faultgraph.live.stream import Feed, Record
from faultgraph.runtime import stream as engine
from faultgraph.runtime.alarms import Alarm
from faultgraph.runtime.explanation import explain
from faultgraph.runtime.model import Model
from faultgraph.runtime.tables import alarm_line, moments, window_columns


@dataclass
class Findings:
    windows: list[Record] = field(default_factory=list)
    alarms: list[Record] = field(default_factory=list)  # those that ended, then those that stand


def answer(model: Model, due: Iterable[engine.Due], streams: Mapping[str, Feed]) -> Findings:
    findings = Findings()
    moved: dict[Feed, None] = {}
    for own, start, end, answers, ended in engine.answer(model, due):
        stream = streams[own.name]
        columns = {"start": moments(own, start), "end": moments(own, end)} | window_columns(model, answers)
        for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
            findings.windows.append({"recording": own.name} | dict(zip(columns, cells, strict=True)))
        findings.alarms += [_line(model, stream, alarm, is_open=False) for alarm in ended]
        stream.failed = tuple(compress(model.sensors.names, answers.dead[-1] | answers.frozen[-1]))
        moved[stream] = None
    findings.alarms += open_alarms(model, moved)
    return findings


def open_alarms(model: Model, streams: Iterable[Feed]) -> list[Record]:
    return [_line(model, stream, alarm, True) for stream in streams for alarm in stream.engine.tracker.open]


def _line(model: Model, stream: Feed, alarm: Alarm, is_open: bool) -> Record:
    why = explain(model, stream.engine.asset, alarm)
    return alarm_line(model, stream.engine, alarm, is_open, why) | {"number": alarm.number}
