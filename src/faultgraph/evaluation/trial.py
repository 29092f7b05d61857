"""A model fitted on one fold, and what it said of the rows held out."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import joblib
import numpy as np
from pydantic import BaseModel, ConfigDict

from faultgraph.data import Recording
from faultgraph.data.splits import Fold, RowRange, rows_in
from faultgraph.data.windows import Windows, cut_windows
from faultgraph.diagnosis import Diagnoser, Diagnosis
from faultgraph.diagnosis.diagnose import diagnose_apart
from faultgraph.diagnosis.representation import represent
from faultgraph.evaluation.events import RaisedAlarm
from faultgraph.evaluation.fitting import fit_on_fold
from faultgraph.evaluation.planting import Planted, plant_faults
from faultgraph.evaluation.views import Views, look_inside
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
    alarms: list[RaisedAlarm]
    learned: tuple[str, ...]  # the states that it had examples of
    history: dict[str, list[float]]  # by epoch
    fit_s: float
    rank_agreement: float = math.nan
    planted: list[Planted] = []
    views: Views | None = None


def run_trials(
    recordings: Sequence[Recording],
    diagnosers: Sequence[Diagnoser],
    fold: Fold,
    with_views: bool,
    with_alarms: bool,
) -> list[Trial]:
    """Of models that differ in their scorers alone."""
    # On a Dask worker, scikit-learn would otherwise send each tree to the cluster as a task of its own.
    with _ONE_AT_A_TIME, joblib.parallel_config("threading"):
        return [
            _trial(recordings, diagnoser, fit_s, fold, with_views, with_alarms)
            for diagnoser, fit_s in fit_on_fold(recordings, diagnosers, fold)
        ]


def _trial(
    recordings: Sequence[Recording],
    diagnoser: Diagnoser,
    fit_s: float,
    fold: Fold,
    with_views: bool,
    with_alarms: bool,
) -> Trial:
    if fold.adapted:
        diagnoser.adapt([recordings[place][first:stop] for place, first, stop in fold.adapted], healthy=True)
    tested = rows_in(recordings, fold.test)
    # A recording is diagnosed whole, as in use: an answer may look back past the rows that are tested.
    whole = [RowRange(place, 0, len(recordings[place])) for place in tested]
    diagnosis = diagnose_apart(diagnoser.fitted, recordings, whole)
    windows = cut_windows(diagnosis.recordings, diagnoser.window_)
    held_out, answers = _held_out_answers(diagnosis, windows, tested)
    alarms = []
    if with_alarms:
        # An alarm that began in rows that were trained on would carry their name into the test.
        apart = (
            diagnosis
            if set(fold.test) == set(whole)
            else diagnose_apart(diagnoser.fitted, recordings, fold.test)
        )
        alarms = _alarms(apart, {recordings[place].name: (place, recordings[place]) for place in tested})
    trial = Trial(
        answers=answers,
        alarms=alarms,
        learned=diagnoser.states_,
        history={str(name): list(values) for name, values in diagnoser.history_.items() if len(values)},
        fit_s=fit_s,
        planted=[] if any(r.events for r in recordings) else plant_faults(diagnoser.fitted, recordings, fold),
    )
    truths = {row: answer.truth for row, answer in zip(held_out, answers, strict=True) if answer.truth}
    viewed = list(truths)[:: len(truths) // _MOST_VIEWED + 1]
    if viewed and (with_views or diagnoser.fitted.scorers.networks):
        inside = represent(diagnoser.fitted, _spans(diagnoser.fitted, windows[np.array(viewed)]))
        if inside.pooled[1:]:
            trial.rank_agreement = _rank_agreement(inside.pooled)
        if with_views:
            trial.views = look_inside(inside, np.array([truths[row] for row in viewed]))
    return trial


def _rank_agreement(pooled: Sequence[np.ndarray]) -> float:
    """PyTorch is loaded only here: neither trees nor the process that gathers the trials need it."""
    import torch

    from faultgraph.nn import rank_agreement

    return fmean(rank_agreement(*pair) for pair in pairwise(map(torch.from_numpy, pooled)))


def _spans(model: Model, windows: Windows) -> Iterator[Spans]:
    windows = replace(windows, recordings=[model.believed(own) for own in windows.recordings])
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


def _alarms(diagnosis: Diagnosis, named: dict[str, tuple[int, Recording]]) -> list[RaisedAlarm]:
    alarms = []
    for name, *moments, fault in diagnosis.alarms[["recording", "raised", "end", "fault"]].to_numpy():
        if name in named:  # and not an event of the whole fleet
            place, recording = named[name]
            raised, last = moments if recording.times is None else recording.times.searchsorted(moments)
            alarms.append(RaisedAlarm(place, int(raised), int(last), fault))
    return alarms
