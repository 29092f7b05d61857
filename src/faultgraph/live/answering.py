"""Answering the windows of many streams together, and following each stream's alarms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np
import pandas as pd

from faultgraph.diagnosis import Alarm, Model, Sighting, alarm_row, window_table
from faultgraph.live.stream import Due, Record, Stream

_BATCH_READINGS = 250_000


@dataclass
class Findings:
    windows: list[Record] = field(default_factory=list)
    alarms: list[Record] = field(default_factory=list)  # those that ended, then those that stand


def answer(model: Model, due: Iterable[Due]) -> Findings:
    findings = Findings()
    moved: dict[Stream, None] = {}
    for windows in _batches(iter(due), max(1, _BATCH_READINGS // (model.span * len(model.card.sensors)))):
        answers = model.answer(np.stack([window.span for window in windows]))
        starts, ends = (pd.Index(edge, dtype=object) for edge in zip(*(w[1:3] for w in windows), strict=True))
        lines = window_table(model, "", starts, ends, answers).to_dict("records")
        for number, (stream, start, end, span, after_break) in enumerate(windows):
            findings.windows.append({**lines[number], "recording": stream.name})  # type: ignore[dict-item]
            seen = answers.fault[number], float(answers.confidence[number]), answers.sites[number].copy()
            tracker = stream.tracker
            ended = tracker.close() if after_break else None, tracker.see(Sighting(start, end, *seen, span))
            findings.alarms += [_line(model, stream, alarm, is_open=False) for alarm in ended if alarm]
            stream.failed = tuple(compress(model.card.sensors, answers.dead[number] | answers.frozen[number]))
            moved[stream] = None
    findings.alarms += open_alarms(model, moved)
    return findings


def open_alarms(model: Model, streams: Iterable[Stream]) -> list[Record]:
    return [_line(model, stream, alarm, is_open=True) for stream in streams if (alarm := stream.tracker.open)]


def _batches(due: Iterator[Due], size: int) -> Iterator[list[Due]]:
    while windows := list(islice(due, size)):
        yield windows


def _line(model: Model, stream: Stream, alarm: Alarm, is_open: bool) -> Record:
    """`alarm_row`, but explained anew only if what the explanation rests on has changed."""
    own_sites = alarm.evidence.sites[[fault == alarm.fault for fault, _ in model.card.sites]].tolist()
    likeliest_site = own_sites.index(max(own_sites)) if own_sites else None
    basis = alarm.start, alarm.fault, alarm.evidence.clearest.end, likeliest_site
    if stream.explained is None or stream.explained[0] != basis:
        stream.explained = basis, alarm_row(model, stream.name, alarm, is_open)
    moving = {"end": alarm.end, "confidence": round(alarm.confidence, 6), "raised": alarm.raised}
    return stream.explained[1] | moving | {"open": is_open}
