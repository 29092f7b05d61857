"""Placing the lines of a fault log on the rows of recordings."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import PureWindowsPath
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from faultgraph.data.names import closest, listing, name_key
from faultgraph.data.recording import NORMAL, Event, Recording
from faultgraph.data.times import nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.fault_log import Entry, Moment, log_entries, log_lines
from faultgraph.io.options import Options
from faultgraph.io.tables import AmbiguousDates, Table
from faultgraph.io.timeline import both_readings


def apply_log(recordings: Sequence[Recording], log: Table, options: Options) -> list[Recording]:
    lines = log_lines(log)
    try:
        return _labelled(recordings, log_entries(log, lines, options.day_first), options)
    except AmbiguousDates:
        # The recordings settle the order if every event falls in them under one order only.
        fitting = []
        for day_first in True, False:
            with suppress(_Misplaced):
                fitting.append(_labelled(recordings, log_entries(log, lines, day_first), options))
        if len(fitting) != 1:
            raise
        return fitting[0]


class _Misplaced(InputError):
    """An event that covers no rows."""


def _labelled(recordings: Sequence[Recording], entries: list[Entry], options: Options) -> list[Recording]:
    by_name = {recording.name: recording for recording in recordings}
    placed: dict[str, list[tuple[Event, Entry]]] = defaultdict(list)
    for entry in entries:
        candidates = [_named(entry, by_name)] if entry.recording else recordings
        spans = [(recording, *_rows(entry, recording, options)) for recording in candidates]
        spans = [span for span in spans if span[1] <= span[2]]
        if not spans:
            raise _Misplaced(
                f"{entry.place}: {_describe(entry)} matches no rows. {_extent(candidates)} "
                "Correct or delete the line."
            )
        _check_settled(entry, spans)
        for recording, first, last in spans:
            placed[recording.name].append((Event(first, last, entry.fault, entry.component), entry))
    return [replace(recording, events=_merged(placed[recording.name], recording)) for recording in recordings]


def _named(entry: Entry, by_name: dict[str, Recording]) -> Recording:
    if entry.recording in by_name:
        return by_name[entry.recording]
    stem = PureWindowsPath(entry.recording.removesuffix(".gz")).stem
    for spelling in entry.recording, stem:
        found = [recording for name, recording in by_name.items() if name_key(name) == name_key(spelling)]
        if len(found) == 1:
            return found[0]
    hint = closest(entry.recording, by_name) or f" There are {listing(by_name)}."
    raise InputError(
        f'{entry.place}: there is no recording "{entry.recording}".{hint} '
        "Add its file, or correct or delete the line."
    )


def _rows(entry: Entry, recording: Recording, options: Options) -> tuple[int, int]:
    """The first and last row that the entry covers; the last is before the first if there are none."""
    if recording.times is None:
        first, last = entry.start.row, entry.end.row
        if first is None or last is None or first < 0:
            raise InputError(
                f"{entry.place}: {recording.origin} has no times, so the start and end must be rows from 0, "
                f'not "{entry.start.text}" and "{entry.end.text}".'
            )
        _check_order(entry, first, last)
        return first, min(last, len(recording) - 1)
    start, end = (_instant(moment, entry, recording, options) for moment in (entry.start, entry.end))
    _check_order(entry, start, end)
    times = nanoseconds(recording.times)
    return int(np.searchsorted(times, start)), int(np.searchsorted(times, end, "right")) - 1


def _check_order(entry: Entry, start: int, end: int) -> None:
    if end < start:
        raise _Misplaced(f"{entry.place}: {_describe(entry)} ends before it starts. Correct the line.")


def _instant(moment: Moment, entry: Entry, recording: Recording, options: Options) -> int:
    """A logged time on the recording's clock."""
    assert recording.times is not None
    zone = recording.times.tz
    if moment.time is None:
        raise InputError(
            f'{entry.place}: {recording.origin} has times, so "{moment.text}" must be a time, not a row.'
        )
    if moment.zoned == (zone is not None) or moment.utc:
        return moment.time
    if zone is None or not (options.timezone or _is_local(recording.times)):
        having, lacking = ("the log", recording.origin) if zone is None else (recording.origin, "the log")
        raise InputError(
            f"{entry.place}: the times of {having} have a time zone, and those of {lacking} have none. "
            f"Name the zone of {lacking}, as in --timezone Europe/Berlin or --timezone UTC."
        )
    early, late = both_readings(
        np.array([moment.time]), ZoneInfo(options.timezone) if options.timezone else zone
    )
    if early[0] != late[0]:
        raise InputError(
            f'{entry.place}: "{moment.text}" comes twice or never in {early.tz}, as the clocks change then. '
            "Write it with its offset, such as +01:00."
        )
    return int(nanoseconds(early)[0])


def _is_local(times: pd.DatetimeIndex) -> bool:
    """Times in UTC say nothing of the clock on the wall where the log was written. Other zones do."""
    return bool(times[0].utcoffset()) or "/" in str(times.tz).removeprefix("Etc/")


def _check_settled(entry: Entry, spans: list[tuple[Recording, int, int]]) -> None:
    """An event without a recording may run on from one file into the next, but not lie in two at once."""
    extents = [
        (0, 1, recording.name)
        if recording.times is None
        else (recording.times[first].value, recording.times[last].value, recording.name)
        for recording, first, last in spans
    ]
    for (_, end, one), (start, _, other) in pairwise(sorted(extents)):
        if start < end:
            raise InputError(
                f'{entry.place}: {_describe(entry)} fits both "{one}" and "{other}". '
                'Say which in a column "recording".'
            )


def _merged(placed: list[tuple[Event, Entry]], recording: Recording) -> tuple[Event, ...]:
    """The events in order, with overlapping ones of one fault as one."""
    events: list[Event] = []
    reaching = None  # the entry that reaches furthest so far
    for event, entry in sorted(placed, key=lambda pair: pair[0].first):
        if reaching is None or event.first > events[-1].last:
            events.append(event)
        elif event.fault != events[-1].fault:
            raise InputError(
                f"{entry.place}: {_describe(entry)} overlaps {_describe(reaching)} ({reaching.place}) in "
                f"{recording.origin}. A row has one state, and both ends count: shorten one of them."
            )
        elif event.last > events[-1].last:
            events[-1] = replace(
                events[-1], last=event.last, component=events[-1].component or event.component
            )
        else:
            continue
        reaching = entry
    return tuple(event for event in events if event.fault != NORMAL)


def _describe(entry: Entry) -> str:
    return f'the event "{entry.fault}" from {entry.start.text} to {entry.end.text}'


def _extent(recordings: Sequence[Recording]) -> str:
    if len(recordings) > 1:
        return f"None of the {len(recordings)} recordings has rows then."
    (recording,) = recordings
    if recording.times is None:
        return f"{recording.origin} has rows 0 to {len(recording) - 1}."
    breaks = ", with gaps" if len(recording.stretches()) > 1 else ""
    return f"{recording.origin} runs from {recording.times[0]} to {recording.times[-1]}{breaks}."
