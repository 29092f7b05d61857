"""Recordings with their log as it was written, to recordings with the events that the readings bear out."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import UNKNOWN, Event, Recording
from faultgraph.data.findings import LogFinding, Outcome
from faultgraph.data.recording import merge_events
from faultgraph.data.times import DAY
from faultgraph.parallel import Progress
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.dating.account import findings_of, logged_findings, notes_on
from faultgraph.training.dating.dates import date_lines
from faultgraph.training.dating.lines import History, Span, histories_with_lines, rows_in
from faultgraph.training.dating.measuring import MeasuredBlocks, blocks_by_model, measure_blocks
from faultgraph.training.dating.repairs import Repair, find_repairs
from faultgraph.training.dating.spans import correct_span
from faultgraph.training.dating.traces import Trace
from faultgraph.training.pace import Pace
from faultgraph.training.settings import Settings

_DOUBTED_BEFORE, _DOUBTED_AFTER, _MOST_DOUBTED = 35, 7, 0.4  # days around a date, and a share of the history
_ENOUGH_SINCE = 183 * DAY  # of history after a repair, to need none from before it

Measure = Callable[[str, list[Recording], list[np.ndarray]], MeasuredBlocks | None]


class Reviewed(NamedTuple):
    recordings: list[Recording]
    findings: tuple[LogFinding, ...] = ()
    notes: tuple[str, ...] = ()
    # The time since a repair that changed what is normal, where it is left out of `recordings`
    since_repairs: tuple[Recording, ...] = ()


def review_log(
    sensors: Sensors, recordings: list[Recording], pace: Pace, settings: Settings, progress: Progress
) -> Reviewed:
    """Of screened recordings. A paper's protocol takes spans as they are."""

    def measure(asset: str, parts: list[Recording], doubted: list[np.ndarray]) -> MeasuredBlocks | None:
        return measure_blocks(sensors, parts, doubted, pace.window, pace.seasonal)

    dates = any(event.date is not None for recording in recordings for event in recording.events)
    if settings.exact_log or (settings.preset and not dates):
        return as_logged(recordings)
    return _reviewed(sensors, recordings, settings.fleet, pace.seasonal, measure, False, progress)


def as_logged(recordings: list[Recording]) -> Reviewed:
    histories = (
        history for of_asset in histories_with_lines(recordings, False, False) for history in of_asset
    )
    return Reviewed(recordings, tuple(found for history in histories for found in logged_findings(history)))


def review_by_model(model: Model, recordings: list[Recording], progress: Progress) -> Reviewed:
    """The same for data that a model is adapted to."""

    def measure(asset: str, parts: list[Recording], doubted: list[np.ndarray]) -> MeasuredBlocks | None:
        return blocks_by_model(model, asset, parts, doubted)

    return _reviewed(model.sensors, recordings, model.fleet, model.layout.seasonal, measure, True, progress)


@np.errstate(all="ignore")
def _reviewed(
    sensors: Sensors,
    recordings: list[Recording],
    fleet: bool,
    seasonal: bool,
    measure: Measure,
    adapting: bool,
    progress: Progress,
) -> Reviewed:
    assets = histories_with_lines(recordings, fleet, seasonal)
    for done, of_asset in enumerate(assets):
        progress("Holding the log against the readings", done / len(assets))
        _trace(of_asset, measure, adapting)
    histories = [history for of_asset in assets for history in of_asset if history.lines]
    lines = [line for history in histories for line in history.lines]
    for line in lines:
        if not line.dated:
            correct_span(line)
    date_lines(histories)
    repairs = {history: find_repairs(history, lines) for history in histories}
    changed, since_repairs, findings = dict[Recording, Recording](), list[Recording](), list[LogFinding]()
    for history in histories:
        findings += findings_of(history, repairs[history], sensors.signal_names)
        if repairs[history] or any(
            line.outcome != Outcome.AS_LOGGED or line.unsure for line in history.lines
        ):
            learned, since = _times_to_learn(history, repairs[history], adapting)
            changed |= {part: _relabelled(history, part, learned) for part in history.recordings}
            since_repairs += (
                [_relabelled(history, part, since) for part in history.recordings] if since else []
            )
    notes = notes_on(
        lines, [repair for of_one in repairs.values() for repair in of_one], sensors.signal_names
    )
    recordings = [changed.get(recording, recording) for recording in recordings]
    return Reviewed(recordings, tuple(findings), tuple(notes), tuple(since_repairs))


def _trace(histories: list[History], measure: Measure, anchored: bool) -> None:
    """One asset's histories, from one fit."""
    recordings, doubted, owners = [], [], []
    for number, history in enumerate(histories):
        dated = [line for line in history.lines if line.dated]
        weeks = history.around_dates(dated, _DOUBTED_BEFORE, _DOUBTED_AFTER, _MOST_DOUBTED)
        recordings += history.recordings
        doubted += [rows_in(recording, weeks) | ~recording.healthy() for recording in history.recordings]
        owners += [number] * len(history.recordings)
    if blocks := measure(histories[0].asset, recordings, doubted):
        owner, healthy = np.array(owners)[blocks.recording], blocks.healthy
        for number, history in enumerate(histories):
            if history.lines and (chosen := owner == number).any():
                history.trace = Trace(
                    blocks.first[chosen],
                    blocks.last[chosen],
                    blocks.scores[chosen],
                    healthy,
                    blocks.weight[chosen],
                    anchored,
                )


def _times_to_learn(history: History, repairs: list[Repair], adapting: bool) -> tuple[Span, Span | None]:
    """The time between repairs that the baseline is fitted on; and the last such, if it is another, to which
    the baseline is then shifted. A few weeks since a repair cannot stand in for all seasons.
    """
    first, last = history.span
    begins, ends = (
        [first, *(repair.since for repair in repairs)],
        [*(repair.until for repair in repairs), last],
    )
    times = list(zip(begins, ends, strict=True))
    if adapting:
        return times[-1], times[-1] if repairs else None
    longest = max(times, key=lambda time: time[1] - time[0])
    if longest == times[-1] or last - begins[-1] >= _ENOUGH_SINCE:
        return times[-1], None
    return longest, times[-1]


def _relabelled(history: History, recording: Recording, healthy: Span) -> Recording:
    """With its lines' events. What is unsure, or lies outside the `healthy` time, is `unknown`."""
    events, ticks = [], recording.ticks()
    unsure = rows_in(recording, [span for line in history.lines for span in line.unsure])
    unsure |= ~rows_in(recording, [healthy])
    for line in history.lines:
        if line.span:
            first, end = int(ticks.searchsorted(line.span[0])), int(ticks.searchsorted(line.span[1], "right"))
            events += [replace(line.event, first=first, last=end - 1, date=None)] * (first < end)
            unsure[first:end] = False
    edges = np.flatnonzero(np.diff(unsure, prepend=False, append=False)).reshape(-1, 2).tolist()
    events += [Event(first, end - 1, UNKNOWN) for first, end in edges]
    return replace(recording, events=merge_events(events))
