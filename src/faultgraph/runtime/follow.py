"""One asset's recordings through the engine, into the lines of its tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import UNFAMILIAR, Recording, concatenate, follows, join_histories, match_sensors
from faultgraph.errors import InputError
from faultgraph.runtime.alarms import Alarm
from faultgraph.runtime.explanation import explain
from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.ranking import Volumes, volumes
from faultgraph.runtime.stream import Stream, answer
from faultgraph.runtime.tables import alarm_line, moment, moments, window_columns


class History(NamedTuple):
    """Recordings that follow on from each other, as one."""

    recording: Recording  # conformed to the model
    parts: Sequence[Recording]  # its files in order of time; a window or alarm goes by the one it starts in
    absent: tuple[str, ...] = ()  # the sensors that it has no column for


class Followed(NamedTuple):
    """What was found in one history."""

    stream: Stream
    windows: dict[str, Any]  # the columns of windows.csv
    alarms: list[dict[str, Any]]
    failures: list[tuple]  # each spell in which a sensor was dead or frozen
    unfamiliar: Counter[bool]  # windows, by whether it was their context
    volumes: Volumes | None
    recording: Recording | None


def histories(model: Model, recordings: Sequence[Recording], allow_missing: bool) -> list[History]:
    """In a fleet each asset is a history. Otherwise files are one while each begins where the last ended,
    unless any two overlap, which shows that they are of different runs or assets.
    """
    recordings = join_histories(recordings)
    chains = [[recording] for recording in recordings]
    if not model.fleet and all(recording.times is not None and len(recording) for recording in recordings):
        ordered = sorted(recordings, key=lambda recording: recording.ticks()[0])
        pairs = list(pairwise(ordered))
        apart = all(earlier.ticks()[-1] <= later.ticks()[0] for earlier, later in pairs)
        if apart and any(links := [follows(*pair) for pair in pairs]):
            cuts = [0, *(np.flatnonzero(np.logical_not(links)) + 1), len(ordered)]
            chains = [ordered[first:end] for first, end in pairwise(cuts)]
    return [_conformed(model, chain, allow_missing) for chain in chains]


def _conformed(model: Model, chain: list[Recording], allow_missing: bool) -> History:
    whole, names = concatenate(chain), model.sensors.names
    used = model.asset(whole.name).health.used
    absent = tuple(
        name
        for name, column in zip(names, match_sensors(names, whole.sensors), strict=True)
        if column is None
    )
    # An asset that never had a sensor needs no column for it, and a newcomer may lack any.
    excused = whole.name not in model.assets or not any(used[names.index(name)] for name in absent)
    return History(model.sensors.conform(whole, allow_missing or (model.fleet and excused)), chain, absent)


def follow(
    model: Model,
    history: History,
    stride: int,
    before: Stream | None = None,
    threads: int = 1,
    progress: Callable[[int], None] = lambda rows: None,
) -> Followed:
    """`before` is the stream as an earlier run left it. Rows that it has had are skipped."""
    recording, ticks = history.recording, history.recording.ticks()
    stream, first = Stream.of(model, recording, stride), 0
    if before and before.unbroken:
        if not (before.timed and stream.timed) or (before.zone is None) != (stream.zone is None):
            raise InputError(f"{recording.origin} and --state need times, both with a zone or both without.")
        stream, first = (
            replace(before, name=recording.name),
            int(np.searchsorted(ticks, before.ticks[-1], "right")),
        )
    stream.absent = history.absent
    starts, ends, parts, alarms = [ticks[:0]], [ticks[:0]], [model.no_answers()], []
    for finding in answer(model, stream.take(model, ticks[first:], recording.values[first:]), threads):
        starts.append(finding.start)
        ends.append(finding.end)
        parts.append(finding.answers)
        alarms += [(alarm, False) for alarm in finding.ended]
        progress(len(finding.end) * stride)
    start, end = np.concatenate(starts), np.concatenate(ends)
    answers = Answers(*map(np.concatenate, zip(*parts, strict=True)))
    alarms = sorted(
        alarms + [(alarm, True) for alarm in stream.tracker.open], key=lambda pair: pair[0].number
    )
    files, begins = (
        np.array([part.name for part in history.parts], object),
        [part.ticks()[0] for part in history.parts[1:]],
    )

    def file_at(tick: Any) -> Any:
        return files[np.searchsorted(begins, tick, "right")]

    return Followed(
        stream,
        {"recording": file_at(start), "start": moments(stream, start), "end": moments(stream, end)}
        | window_columns(model, answers),
        [
            _line(model, stream, alarm, is_open) | {"recording": file_at(alarm.start)}
            for alarm, is_open in alarms
        ],
        [(file_at(tick), *spell) for tick, *spell in _failures(model, stream, answers, start, end)],
        Counter((answers.beyond[answers.fault == UNFAMILIAR] > 0).tolist()),
        volumes(model.sensors, recording),
        recording,
    )


def _line(model: Model, stream: Stream, alarm: Alarm, is_open: bool) -> dict[str, Any]:
    """With what the ranking and the traces need. A large, sure and present fault is the most urgent."""
    why = explain(model, stream.asset, alarm)
    quiet = 0 if alarm.subjects else stream.tracker.evidence.healthy + alarm.absent
    urgency = alarm.confidence * np.log1p(alarm.recent_size) / (1 + quiet)
    return alarm_line(model, stream, alarm, is_open, why) | {
        "urgency": urgency,
        "baseline": why.baseline,
        "channel": why.channel,
    }


def _failures(
    model: Model, stream: Stream, answers: Answers, start: np.ndarray, end: np.ndarray
) -> Iterator[tuple]:
    """Each spell of windows in which a sensor was dead or frozen, after the tick at which it began."""
    # A sensor is known to be frozen only once it has stood still for a while.
    lead = (model.asset(stream.asset).health.frozen_rows - model.window) * (stream.step or 1)
    for problem, failed, early in ("dead", answers.dead, 0), ("frozen", answers.frozen, lead):
        for sensor in np.flatnonzero(failed.any(axis=0)):
            edges = np.flatnonzero(np.diff(failed[:, sensor], prepend=False, append=False))
            for first, stop in edges.reshape(-1, 2):
                began, last = int(start[first]) - early, int(end[stop - 1])
                yield (
                    began,
                    model.sensors.names[sensor],
                    problem,
                    moment(stream, began),
                    moment(stream, last),
                    stop - first,
                )


def silent(model: Model, stream: Stream) -> Followed:
    """An asset of an earlier run that has no new rows."""
    no_times = moments(stream, stream.ticks[:0])
    assert isinstance(no_times, pd.DatetimeIndex)
    empty = Recording(
        stream.name, model.sensors.names, stream.recent[:0], no_times, pd.Timedelta(stream.step or 1)
    )
    return follow(model, History(empty, [empty], stream.absent), stream.stride, stream)._replace(
        recording=None
    )
