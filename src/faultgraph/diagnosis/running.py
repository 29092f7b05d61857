"""Running a model over whole recordings, a batch of windows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.windows import Windows, cut_windows
from faultgraph.diagnosis.alarms import Alarm, AlarmTracker, Sighting
from faultgraph.diagnosis.model import Answers, Model
from faultgraph.diagnosis.results import (
    ALARM_COLUMNS,
    SENSOR_COLUMNS,
    Diagnosis,
    alarm_row,
    moments,
    sensor_rows,
    window_table,
)
from faultgraph.diagnosis.training import Progress


def run_model(model: Model, recordings: Sequence[Recording], stride: int, progress: Progress) -> Diagnosis:
    cut = [cut_windows([recording], model.card.window, stride) for recording in recordings]
    total, done = sum(map(len, cut)), 0
    tables, alarms = [], []
    sensors: list[tuple] = []
    for recording, windows in zip(recordings, cut, strict=True):
        tracker, parts = AlarmTracker(windows.length, stride), []
        for answers, ended in _follow(model, windows, tracker):
            parts.append(answers)
            alarms += [alarm_row(model, recording.name, alarm, is_open=False) for alarm in ended]
            done += len(answers.fault)
            progress("Diagnosing", done / total)
        if tracker.open:
            alarms.append(alarm_row(model, recording.name, tracker.open, is_open=True))
        whole = Answers(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Answers)))
        tables.append(window_table(model, recording.name, *_edges(windows), whole))
        sensors += sensor_rows(recording, windows, "dead", whole.dead)
        sensors += sensor_rows(recording, windows, "frozen", whole.frozen)
    return Diagnosis(
        pd.concat(tables, ignore_index=True),
        pd.DataFrame(alarms, columns=list(ALARM_COLUMNS)),
        pd.DataFrame(sensors, columns=list(SENSOR_COLUMNS)),
        recordings,
        model,
    )


def _follow(model: Model, windows: Windows, tracker: AlarmTracker) -> Iterator[tuple[Answers, list[Alarm]]]:
    """For each batch of one recording's windows, its answers and the alarms that ended in it."""
    places = zip(*_edges(windows), windows.start == windows.earliest, strict=True)
    for spans in windows.batches(model.span):
        answers, ended = model.answer(spans), []
        for *seen, (start, end, after_break) in zip(
            answers.fault, answers.confidence.tolist(), answers.sites, spans, places, strict=False
        ):
            ended += [tracker.close() if after_break else None, tracker.see(Sighting(start, end, *seen))]
        yield answers, [alarm for alarm in ended if alarm]


def _edges(windows: Windows) -> tuple[pd.Index, pd.Index]:
    (recording,) = windows.recordings
    return moments(recording, windows.start), moments(recording, windows.start + windows.length - 1)
