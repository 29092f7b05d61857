"""Recordings with their log as it was written, to recordings with the events that the readings bear out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from faultgraph.data import UNKNOWN, Event, Recording
from faultgraph.data.findings import LogFinding, Outcome
from faultgraph.data.recording import merge_events
from faultgraph.data.times import DAY
from faultgraph.parallel import Progress, run_all
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.dating.account import findings_of, notes_on
from faultgraph.training.dating.dates import date_lines
from faultgraph.training.dating.lines import History, Span, by_fault, histories_with_lines, rows_in, runs_of
from faultgraph.training.dating.model_trace import model_trace
from faultgraph.training.dating.quick_fit import fitted_trace
from faultgraph.training.dating.repairs import Repair, find_repairs
from faultgraph.training.dating.spans import correct_spans
from faultgraph.training.dating.traces import Trace
from faultgraph.training.pace import Pace
from faultgraph.training.settings import Settings

_STAGE = "Holding the log against the readings"
_DOUBTED_BEFORE, _DOUBTED_AFTER, _MOST_DOUBTED = 35, 7, 0.4  # days around a date, and a share of the history
_ENOUGH_SINCE = 183 * DAY  # of history after a repair, to need none from before it


class Reviewed(NamedTuple):
    recordings: list[Recording]
    findings: tuple[LogFinding, ...] = ()
    notes: tuple[str, ...] = ()
    # The time since a repair that changed what is normal, to which the fitted baseline must still be moved
    since_repairs: tuple[Recording, ...] = ()


def review_log(
    sensors: Sensors, recordings: list[Recording], pace: Pace, settings: Settings, progress: Progress
) -> Reviewed:
    """Of screened recordings."""
    if settings.exact_log:
        return as_logged(recordings)
    assets = histories_with_lines(recordings, settings.fleet, pace.seasonal)
    tasks = ((sensors, pace, *_with_doubts(histories)) for histories in assets.values())
    traces = run_all(fitted_trace, tasks, len(assets), partial(progress, _STAGE))
    return _reviewed(recordings, _traced(assets.values(), traces), sensors.signal_names, adapting=False)


def review_by_model(model: Model, recordings: list[Recording], progress: Progress) -> Reviewed:
    """The same for data that a model is adapted to."""
    assets = histories_with_lines(recordings, model.fleet, model.layout.seasonal)
    tasks = ((model, asset, *_with_doubts(histories)) for asset, histories in assets.items())
    traces = run_all(model_trace, tasks, len(assets), partial(progress, _STAGE), jobs=1)
    return _reviewed(recordings, _traced(assets.values(), traces), model.sensors.signal_names, adapting=True)


def as_logged(recordings: list[Recording]) -> Reviewed:
    findings: list[LogFinding] = []
    for histories in histories_with_lines(recordings, fleet=False, seasonal=False).values():
        for history in histories:
            for line in history.lines:
                line.span = line.logged
            findings += findings_of(history, (), ())
    return Reviewed(recordings, tuple(findings))


def _with_doubts(histories: list[History]) -> tuple[list[Recording], list[np.ndarray]]:
    """An asset's recordings, and the rows of each that are logged as faulty or lie near a date."""
    recordings, doubted = [], []
    for history in histories:
        dated = [line for line in history.lines if line.dated]
        weeks = history.around_dates(dated, _DOUBTED_BEFORE, _DOUBTED_AFTER, _MOST_DOUBTED)
        recordings += history.recordings
        doubted += [rows_in(recording, weeks) | ~recording.healthy() for recording in history.recordings]
    return recordings, doubted


def _traced(assets: Iterable[list[History]], traces: Iterable[Trace | None]) -> list[History]:
    """The histories that have lines, each with its part of its asset's trace."""
    traced = []
    for histories, trace in zip(assets, traces, strict=True):
        ends = np.cumsum([len(history.recordings) for history in histories])
        for history, end in zip(histories, ends, strict=True):
            if trace and history.lines:
                begin = end - len(history.recordings)
                history.trace = trace[(begin <= trace.recording) & (trace.recording < end)] or None
            traced += [history] * bool(history.lines)
    return traced


@np.errstate(all="ignore")
def _reviewed(
    recordings: list[Recording], histories: list[History], signals: Sequence[str], adapting: bool
) -> Reviewed:
    lines = [line for history in histories for line in history.lines]
    correct_spans(lines)
    date_lines(lines)
    of_fault = by_fault(lines)
    repairs = {history: find_repairs(history, of_fault) for history in histories}
    changed, since_repairs, findings = dict[Recording, Recording](), list[Recording](), list[LogFinding]()
    for history, its_repairs in repairs.items():
        findings += findings_of(history, its_repairs, signals)
        if its_repairs or any(line.outcome != Outcome.AS_LOGGED or line.unsure for line in history.lines):
            fitted_on, moved_to = _healthy_times(history, its_repairs, adapting)
            changed |= {part: _relabelled(history, part, fitted_on) for part in history.recordings}
            since_repairs += [_relabelled(history, part, moved_to) for part in history.recordings if moved_to]
    notes = notes_on(lines, [repair for its_repairs in repairs.values() for repair in its_repairs], signals)
    recordings = [changed.get(recording, recording) for recording in recordings]
    return Reviewed(recordings, tuple(findings), tuple(notes), tuple(since_repairs))


def _healthy_times(history: History, repairs: list[Repair], adapting: bool) -> tuple[Span, Span | None]:
    """The time between repairs that the baseline is fitted on, and that to which it is then moved, if any.

    A few weeks since a repair cannot stand in for all seasons.
    """
    first, last = history.span
    begins = [first, *(repair.since for repair in repairs)]
    times = list(zip(begins, [*(repair.until for repair in repairs), last], strict=True))
    if adapting:
        return times[-1], times[-1] if repairs else None
    longest = max(times, key=lambda time: time[1] - time[0])
    if longest == times[-1] or last - begins[-1] >= _ENOUGH_SINCE:
        return times[-1], None
    return longest, times[-1]


def _relabelled(history: History, recording: Recording, healthy: Span) -> Recording:
    """With its lines' events. What is unsure, or lies outside the `healthy` time, is `unknown`."""
    events = [
        replace(line.event, first=first, last=end - 1, date=None)
        for line in history.lines
        if line.span
        for first, end in runs_of(rows_in(recording, [line.span]))
    ]
    unsure = rows_in(recording, [span for line in history.lines for span in line.unsure])
    unknown = (unsure | ~rows_in(recording, [healthy])) & ~rows_in(recording, history.event_spans())
    events += [Event(first, end - 1, UNKNOWN) for first, end in runs_of(unknown)]
    return replace(recording, events=merge_events(events))
