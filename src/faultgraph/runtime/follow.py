"""One asset's recordings through the engine, into the lines of its tables."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import UNFAMILIAR, Recording, concatenate, join_histories, match_sensors
from faultgraph.data.histories import chains
from faultgraph.errors import InputError
from faultgraph.runtime.health import standstills
from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.ranking import Volumes, volumes
from faultgraph.runtime.statement import Statement, statements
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
    strength: np.ndarray  # of each window; above 1 where it is faulty
    alarms: list[dict[str, Any]]
    failures: list[tuple]  # each spell in which a sensor was dead or frozen
    unfamiliar: Counter[bool]  # windows, by whether it was their context
    volumes: Volumes | None
    recording: Recording | None


def histories(model: Model, recordings: Sequence[Recording], allow_missing: bool) -> list[History]:
    """In a fleet each asset is a history. Otherwise files that follow on from each other are one."""
    recordings = join_histories(recordings)
    found = [[recording] for recording in recordings] if model.fleet else chains(recordings)
    return [_conformed(model, chain, allow_missing) for chain in found]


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
    unanswered: int = 0,
) -> Followed:
    """`before` is the stream as an earlier run left it. Rows that it has had are skipped.

    Windows that end in the first `unanswered` rows are passed over, though later ones look back on them.
    """
    recording, ticks = history.recording, history.recording.ticks()
    stream, first = Stream.of(model, recording, stride), 0
    if before and before.unbroken:
        if not (before.timed and stream.timed) or (before.zone is None) != (stream.zone is None):
            raise InputError(f"{recording.origin} and --state need times, both with a zone or both without.")
        stream, first = (
            replace(before, name=recording.name),
            int(np.searchsorted(ticks, before.ticks[-1], "right")),
        )
    elif first := unanswered:
        deque(stream.take(model, ticks[:first], recording.values[:first]), maxlen=0)
    stream.absent = history.absent
    starts, ends, parts, ended = [ticks[:0]], [ticks[:0]], [model.no_answers()], []
    for finding in answer(model, stream.take(model, ticks[first:], recording.values[first:]), threads):
        starts.append(finding.start)
        ends.append(finding.end)
        parts.append(finding.answers)
        ended += finding.ended
        progress(len(finding.end) * stride)
    start, end = np.concatenate(starts), np.concatenate(ends)
    answers = Answers(*map(np.concatenate, zip(*parts, strict=True)))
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
        answers.strength,
        [
            _line(stream, said) | {"recording": file_at(said.start)}
            for said in statements(model, stream, ended)
        ],
        [
            (file_at(tick), *spell)
            for tick, *spell in _failures(model, stream, recording, answers, start, end)
        ],
        Counter((answers.beyond[answers.fault == UNFAMILIAR] > 0).tolist()),
        volumes(model.sensors, recording),
        recording,
    )


def _line(stream: Stream, said: Statement) -> dict[str, Any]:
    """With what the ranking and the traces need."""
    return alarm_line(stream, said) | {
        "urgency": said.urgency,
        "baseline": said.baseline,
        "channel": said.channel,
        "explained": moment(stream, said.explained or said.end),
    }


def _failures(
    model: Model, stream: Stream, recording: Recording, answers: Answers, start: np.ndarray, end: np.ndarray
) -> Iterator[tuple]:
    """Each spell in which a sensor was dead or frozen, after the tick at which it began."""
    spells = []
    for sensor in np.flatnonzero(answers.dead.any(axis=0)):
        edges = np.flatnonzero(np.diff(answers.dead[:, sensor], prepend=False, append=False)).reshape(-1, 2)
        spells += [(sensor, "dead", start[first], end[stop - 1], stop - first) for first, stop in edges]
    if answers.frozen.any():
        ticks = recording.ticks()
        readings = model.asset(stream.asset).health.possible(model.sensors.with_rates(recording).values)
        for sensor in np.flatnonzero(answers.frozen.any(axis=0) & ~np.isnan(readings).all(axis=0)):
            # A spell is the whole run of equal readings, and not just the windows in which it was noticed.
            noticed = np.searchsorted(ticks, end[answers.frozen[:, sensor]])
            runs = Counter(zip(*standstills(readings[:, sensor], noticed), strict=True))
            spells += [(sensor, "frozen", ticks[first], ticks[last], n) for (first, last), n in runs.items()]
    for sensor, problem, first, last, windows in spells:
        during = moment(stream, int(first)), moment(stream, int(last))
        yield first, model.sensors.names[sensor], problem, *during, windows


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
