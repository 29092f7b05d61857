"""One model fitted on one fold, and what it said of the rows held out."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import joblib
import numpy as np
import torch
from pydantic import BaseModel, ConfigDict

from faultgraph.data import Recording
from faultgraph.data.splits import Fold, rows_in
from faultgraph.data.windows import Windows, cut_windows
from faultgraph.diagnosis import Diagnoser, Diagnosis
from faultgraph.diagnosis.representation import represent
from faultgraph.evaluation.events import Alarm
from faultgraph.evaluation.planting import Planted, plant_offsets
from faultgraph.evaluation.views import Views, look_inside
from faultgraph.nn import rank_agreement
from faultgraph.runtime.diagnose import diagnose_apart
from faultgraph.runtime.model import Model, Spans, spans_of

_MOST_VIEWED = 600  # windows
# PyTorch has one random generator for a process, which the threads of a Dask worker would share.
_ONE_AT_A_TIME = threading.Lock()


class Answer(NamedTuple):
    recording: int
    first: int
    truth: str | None  # None where the state changes within the window
    answer: str
    confidence: float


class Trial(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    answers: list[Answer]
    alarms: list[Alarm]
    learned: tuple[str, ...]  # the states that it had examples of
    history: dict[str, list[float]]  # by epoch
    fit_s: float
    rank_agreement: float = math.nan
    planted: list[Planted] = []
    views: Views | None = None


def run_trial(recordings: Sequence[Recording], diagnoser: Diagnoser, fold: Fold, with_views: bool) -> Trial:
    # On a Dask worker, scikit-learn would otherwise send each tree to the cluster as a task of its own.
    with _ONE_AT_A_TIME, joblib.parallel_config("threading"):
        began = time.perf_counter()
        diagnoser.fit(fold.training(recordings))
        fit_s = time.perf_counter() - began
        if fold.adapted:
            diagnoser.adapt([recordings[place][first:stop] for place, first, stop in fold.adapted])
    tested = rows_in(recordings, fold.test)
    places = list(tested)
    # A recording is diagnosed whole, as in use: an answer may look back past the rows that are tested.
    diagnosis = diagnose_apart(diagnoser.fitted, [recordings[place] for place in places])
    windows = cut_windows(diagnosis.recordings, diagnoser.window_)
    held_out, answers = _held_out_answers(diagnosis, windows, tested)
    trial = Trial(
        answers=answers,
        alarms=_held_out_alarms(diagnosis, places, fold),
        learned=diagnoser.states_,
        history={str(name): list(values) for name, values in diagnoser.history_.items() if len(values)},
        fit_s=fit_s,
        planted=[]
        if any(r.events for r in recordings)
        else plant_offsets(diagnoser.fitted, recordings, fold),
    )
    truths = {row: answer.truth for row, answer in zip(held_out, answers, strict=True) if answer.truth}
    if viewed := list(truths)[:: len(truths) // _MOST_VIEWED + 1]:
        inside = represent(diagnoser.fitted, _spans(diagnoser.fitted, windows[np.array(viewed)]))
        if layers := list(pairwise(map(torch.from_numpy, inside.pooled))):
            trial.rank_agreement = fmean(rank_agreement(*pair) for pair in layers)
        if with_views:
            trial.views = look_inside(inside, np.array([truths[row] for row in viewed]))
    return trial


def _spans(model: Model, windows: Windows) -> Iterator[Spans]:
    windows = replace(windows, recordings=[model.sensors.with_rates(own) for own in windows.recordings])
    for number in np.unique(windows.recording):
        yield from spans_of(
            windows[windows.recording == number], windows.recordings[number].name, model.sensors, model.span
        )


def _held_out_answers(
    diagnosis: Diagnosis, windows: Windows, tested: dict[int, np.ndarray]
) -> tuple[list[int], list[Answer]]:
    """The windows that lie wholly in tested rows: their rows in the diagnosis, and their answers."""
    places, states = list(tested), [recording.states() for recording in diagnosis.recordings]
    said = zip(
        windows.recording, windows.start, diagnosis.windows.fault, diagnosis.windows.confidence, strict=True
    )
    rows, answers = [], []
    for row, (number, first, fault, confidence) in enumerate(said):
        own = slice(first, first + windows.length)
        if tested[places[number]][own].all():
            truth, *others = set(states[number][own])
            rows.append(row)
            answers.append(Answer(places[number], int(first), None if others else truth, fault, confidence))
    return rows, answers


def _held_out_alarms(diagnosis: Diagnosis, places: list[int], fold: Fold) -> list[Alarm]:
    """The parts of alarms that stand within the fold's test spans."""
    named = {r.name: (place, r) for place, r in zip(places, diagnosis.recordings, strict=True)}
    alarms = []
    for name, *moments, fault in diagnosis.alarms[["recording", "raised", "end", "fault"]].to_numpy():
        if name not in named:  # an event of the whole fleet
            continue
        place, recording = named[name]
        raised, last = map(int, moments if recording.times is None else recording.times.searchsorted(moments))
        alarms += [
            Alarm(place, max(raised, first), min(last, stop - 1), fault)
            for held, first, stop in fold.test
            if held == place and raised < stop and last >= first
        ]
    return alarms
