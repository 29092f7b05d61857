"""Placing the events of a fault log on the rows of recordings."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import PureWindowsPath
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from faultgraph.data.names import closest, counted, listing, name_key, similar_pairs
from faultgraph.data.recording import NORMAL, Event, Recording, merge_events
from faultgraph.data.times import DAY, FOREVER, nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.dates import AmbiguousDates
from faultgraph.io.fault_log import LogEntry, Moment, log_entries
from faultgraph.io.log_columns import log_fields
from faultgraph.io.options import Options
from faultgraph.io.tables import Table
from faultgraph.io.timeline import both_readings

Span = tuple[int, int, LogEntry]  # an event's first and last moment on a recording's clock, or its rows

_CLOSED_LATE = 14 * DAY  # an order's date may lie so long after the last row, as a plant stands for repair


def apply_log(recordings: Sequence[Recording], log: Table, options: Options) -> list[Recording]:
    if not log.length and not log.skipped:
        return list(recordings)
    by_name = defaultdict(list)
    for recording in recordings:
        for name in {name_key(recording.name), name_key(recording.asset or recording.name)}:
            by_name[name].append(recording)
    fields = log_fields(log, options.log_columns, by_name)
    # The recordings' date format is tried on the log, which another system may well have written.
    options = replace(options, remembered=frozenset({"date_format", *(options.remembered or ())}))
    try:
        entries = log_entries(log, fields, options)
    except AmbiguousDates:
        # The recordings settle the order if every event falls in them under one order only.
        fitting = []
        for order in "%d %m %y", "%m %d %y", "%y %m %d":
            with suppress(InputError):
                entries = log_entries(log, fields, replace(options, date_format=order, remembered=None))
                fitting += [entries] * (entries not in fitting and not _placed(by_name, entries, options)[1])
        if len(fitting) != 1:
            raise
        (entries,) = fitting
    placed, outside = _placed(by_name, entries, options)
    if outside and len(outside) == len(entries) and options.since is None and options.until is None:
        raise InputError(
            f"{outside[0]} No event of the log matches the recordings: check the files and the dates."
        )
    if outside:
        log.notes.append(
            f"Left out {counted(len(outside), 'event')} outside the recordings. The first is {outside[0]}"
        )
    if places := [entry.place for entry in entries if entry.end is None]:
        log.notes.append(f"Took {counted(len(places), 'open event')} to last to the end, first {places[0]}.")
    return [replace(recording, events=_events(placed[recording.name], recording)) for recording in recordings]


def _placed(
    by_name: dict[str, list[Recording]], entries: list[LogEntry], options: Options
) -> tuple[dict[str, list[Span]], list[str]]:
    """Each recording's events, and a sentence on each event that lies in none."""
    recordings = list({each.name: each for group in by_name.values() for each in group}.values())
    placed: dict[str, list[Span]] = defaultdict(list)
    outside = []
    extents = {each.name: _extent(each) for each in recordings}
    named = {name: _named(name, by_name, recordings) for name in {entry.recording for entry in entries}}
    for entry in entries:
        candidates, covered = named[entry.recording], []
        if isinstance(candidates, str):
            if any(similar_pairs([entry.recording, each.name], 0.75) for each in recordings):
                raise InputError(f"{entry.place}: {candidates} Correct or delete the line.")
            outside.append(f"{entry.place}: {candidates}")
            continue
        for recording in candidates:
            earliest, latest = extents[recording.name]
            if _is_far(entry, recording, earliest, latest):
                continue
            start, end = (
                FOREVER if m is None else _instant(m, entry, recording, options)
                for m in (entry.start, entry.end)
            )
            if end < start:
                raise InputError(
                    f"{entry.place}: {_describe(entry)} ends before it starts. Correct the line."
                )
            first, last = _rows(recording, start, end)
            if first <= last:
                placed[recording.name].append((start, end, entry))
                covered.append(
                    (max(start, earliest), min(end, latest) + (recording.times is None), recording.name)
                )
        for (_, end, one), (start, _, other) in pairwise(sorted(covered)):
            if start < end and not entry.recording:  # it may run on from one file into the next
                raise InputError(
                    f'{entry.place}: {_describe(entry)} fits both "{one}" and "{other}". Say which in a '
                    'column "recording", or name that column with --log-columns "recording=COLUMN".'
                )
        if not covered and entry.dated and (before := _last_before(entry, candidates, options)):
            placed[before[0]].append(before[1])
        elif not covered:
            outside.append(f"{entry.place}: {_describe(entry)} matches no rows. {_spell_extent(candidates)}")
    return placed, outside


def _last_before(entry: LogEntry, recordings: list[Recording], options: Options) -> tuple[str, Span] | None:
    """For a date without rows, the recording that ran until shortly before it or went on after it."""
    found = []
    for recording in recordings:
        earliest, latest = _extent(recording)
        if recording.times is not None and not _is_far(entry, recording, earliest, latest + _CLOSED_LATE):
            moment = _instant(entry.start, entry, recording, options)
            if earliest < moment <= latest + _CLOSED_LATE:
                found.append((min(latest, moment), recording.name, (moment, moment, entry)))
    found.sort(key=lambda candidate: -candidate[0])
    return found[0][1:] if found and not (found[1:] and found[0][0] == found[1][0]) else None


def _named(
    name: str, by_name: dict[str, list[Recording]], recordings: list[Recording]
) -> list[Recording] | str:
    """The recordings that a line is about, or else a sentence that says that there are none."""
    stem = PureWindowsPath(name.removesuffix(".gz")).stem
    found = by_name.get(name_key(name)) or by_name.get(name_key(stem)) if name else recordings
    if found:
        return [each for each in found if name in (each.name, each.asset)] or found
    names = [recording.name for recording in recordings]
    return f'there is no recording "{name}".{closest(name, names) or f" There are {listing(names)}."}'


def _extent(recording: Recording) -> tuple[int, int]:
    return (
        (0, len(recording) - 1)
        if recording.times is None
        else (recording.times[0].value, recording.times[-1].value)
    )


def _is_far(entry: LogEntry, recording: Recording, earliest: int, latest: int) -> bool:
    """Whether the event misses the recording in any time zone, so that its own need not be known."""
    start, end = entry.start.time, entry.end.time if entry.end else FOREVER
    if recording.times is None or start is None or end is None or end < start:
        return False
    return start > latest + 2 * DAY or end < earliest - 2 * DAY


def _rows(recording: Recording, start: int, end: int) -> tuple[int, int]:
    """The first and last row of an event. One that falls between two rows gets the later, which shows it."""
    if recording.times is None:
        return start, min(end, len(recording) - 1)
    times = nanoseconds(recording.times)
    first, last = int(np.searchsorted(times, start)), int(np.searchsorted(times, end, "right")) - 1
    between = (
        0 < first < len(times) and recording.step and int(times[first]) - start < 1.5 * recording.step.value
    )
    return first, max(first, last) if between else last


def _instant(moment: Moment, entry: LogEntry, recording: Recording, options: Options) -> int:
    """A logged moment on the recording's clock, or as its row."""
    if recording.times is None:
        if moment.row is None:
            raise InputError(
                f"{entry.place}: {recording.origin} has no times, so the start and end must be rows from 0, "
                f'not "{moment.text}".'
            )
        return moment.row
    zone = recording.times.tz
    if moment.time is None:
        raise InputError(
            f'{entry.place}: {recording.origin} has times, so "{moment.text}" must be a time, not a row. '
            "In a spreadsheet, format the cell as a date."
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


def _events(spans: list[Span], recording: Recording) -> tuple[Event, ...]:
    """Where one event ends as another begins, that moment is the later one's."""
    starts = {start for start, _, _ in spans}
    healthy = [span for span in spans if span[2].fault == NORMAL]
    events = []
    for start, end, entry in (span for span in spans if span[2].fault != NORMAL):
        if entry.dated and recording.times is not None:
            first, last = _rows(recording, start, end)
            date = pd.Timestamp(start, tz="UTC").tz_convert(recording.times.tz)
            events.append(Event(min(first, last), last, entry.fault, entry.component, entry.remark, date))
            continue
        for other in (other for first, last, other in healthy if first < end and start < last):
            raise InputError(
                f"{entry.place}: {_describe(entry)} overlaps {_describe(other)} ({other.place}) in "
                f"{recording.origin}. Shorten one of them."
            )
        first, last = _rows(recording, start, end - (end in starts and end > start))
        events.append(Event(first, max(first, last), entry.fault, entry.component, entry.remark))
    return merge_events(events)


def _describe(entry: LogEntry) -> str:
    if entry.dated:
        return f'the event "{entry.fault}" of {entry.start.text}'
    return f'the event "{entry.fault}" from {entry.start.text}{f" to {entry.end.text}" if entry.end else ""}'


def _spell_extent(recordings: Sequence[Recording]) -> str:
    if len(recordings) > 1:
        return f"None of the {len(recordings)} recordings has rows then."
    (recording,) = recordings
    if recording.times is None:
        return f"{recording.origin} has rows 0 to {len(recording) - 1}."
    return f"{recording.origin} runs from {recording.times[0]} to {recording.times[-1]}."
