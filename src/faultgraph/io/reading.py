"""The one reader behind every command."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from faultgraph.data.labels import settle_states
from faultgraph.data.names import closest, listing
from faultgraph.data.recording import Recording
from faultgraph.errors import InputError
from faultgraph.io.assembly import assemble
from faultgraph.io.events import apply_log
from faultgraph.io.joining import check_apart, joined
from faultgraph.io.log_columns import is_fault_log
from faultgraph.io.options import Options, matched, matching, new_names
from faultgraph.io.renaming import renamed
from faultgraph.io.series import Draft, sampled
from faultgraph.io.sources import Source, find_sources
from faultgraph.io.tables import NoReadings, Table, read_tables

Data = str | os.PathLike | pd.DataFrame | Recording | Source

_MOST_NOTES = 5
_IS_A_LOG = "is a fault log, which is given with --events."


class OnlyFaultLogs(NoReadings):
    """All that was given to read are fault logs."""


def read_recordings(
    data: Data | Iterable[Data] | Mapping[str, pd.DataFrame],
    events: str | os.PathLike | pd.DataFrame | None = None,
    label: str | None = None,
    *,
    remembered: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Recording]:
    """Read files, folders, databases or DataFrames, labelled by the log `events` or the column `label`.

    The options are the fields of `faultgraph.io.options.Options`. Those that are `remembered` from another
    recording's `reading` apply where they fit. What was left out or changed is told in each recording's
    `notes`; what cannot be settled raises `InputError`.
    """
    settings = Options.of(options, remembered)
    if events is not None and label is not None:
        raise InputError("Give the faults either by --events or by --label, not by both.")
    log, log_source = (None, None) if events is None else _log_table(events, settings)
    passed_over: list[str] = []
    drafts = []
    for source in find_sources(data, settings):
        parts = [part for part in source.parts or [source] if not log_source or part.key != log_source.key]
        of_source = [
            draft for part in parts for draft in _drafts(part, label, settings, passed_over, log is None)
        ]
        drafts += joined(source, of_source, settings) if source.parts else of_source
    check_apart(drafts, settings)
    if pairs := new_names(settings.rename):
        drafts = [renamed(draft, pairs) for draft in drafts]
        sensors = list(dict.fromkeys(name for draft in drafts for name in draft.recording.sensors))
        # With a model, a sensor that is still absent is told when the readings are matched to it.
        for old in (
            old for old in pairs if remembered is None and drafts and not matched([pairs[old]], sensors)
        ):
            raise InputError(f'--rename names "{old}", which is no sensor.{closest(old, sensors)}')
    recordings = _finished(drafts, settings)
    if not recordings:
        cause = "in the time from --since to --until" if drafts else "to read"
        only_logs = passed_over and all(reason.endswith(_IS_A_LOG) for reason in passed_over)
        refusal = OnlyFaultLogs if only_logs else NoReadings
        raise refusal(" ".join([f"There are no recordings {cause}.", *passed_over[:3]]))
    notes = [f"Passed over another file: {reason}" for reason in passed_over[:_MOST_NOTES]]
    if passed_over[_MOST_NOTES:]:
        notes.append(f"Passed over {len(passed_over) - _MOST_NOTES:,} more files.")
    if log is not None:
        recordings = apply_log(recordings, log, settings)
        notes += log.notes
    if notes:
        recordings[0] = replace(recordings[0], notes=(*recordings[0].notes, *notes))
    return settle_states(recordings)


def _drafts(
    source: Source, label: str | None, options: Options, passed_over: list[str], note_logs: bool
) -> list[Draft]:
    """The drafts in a source. Why one that was found in a folder has none is added to `passed_over`."""
    if isinstance(source.content, Recording):
        return [Draft(source.content)]
    drafts, reasons, sheets = [], [], []
    try:
        tables = read_tables(source, options)
    except NoReadings as reason:
        tables, reasons = [], [str(reason)]
    said = not source.in_folder and any(map(options.stated, ("time", "sensors", "tag")))  # to be readings
    logs = [
        table
        for table in tables
        if not (said or table.find(options.value, "", required=False)) and is_fault_log(table)
    ]
    for table in (table for table in tables if not any(table is log for log in logs)):
        try:
            if (source.in_folder or tables[1:]) and not table.holds_values():
                raise NoReadings(f"{table.origin} holds text rather than readings.")
            drafts += assemble(table, label, options)
            sheets += table.origin.split(", sheet ")[1:]
        except NoReadings as reason:
            reasons.append(str(reason))
    if sheets[1:]:
        raise InputError(
            f"{source.origin} has readings on the sheets {listing(sheets)}. Choose with --sheet."
        )
    if not drafts and logs:
        passed_over += [f"{logs[0].origin} {_IS_A_LOG}"] * note_logs
    elif not drafts and not source.in_folder:
        raise NoReadings(reasons[0])
    elif not drafts:
        passed_over.append(reasons[0])
    return [replace(draft, source=source) for draft in drafts]


def _finished(drafts: list[Draft], options: Options) -> list[Recording]:
    """The recordings on their steps, under distinct names, with what the options declare of their sensors."""
    sensors = list(dict.fromkeys(name for draft in drafts for name in draft.recording.sensors))
    for option in ("meters", "angles") if drafts else ():
        for pattern, found in matching(options.stated(option) or (), sensors).items():
            if not found:
                raise InputError(
                    f'--{option} names "{pattern}", which is no sensor.{closest(pattern, sensors)}'
                )
    # What one file shows to stand for no reading, a model is to remember for all.
    missing = sorted({number for draft in drafts for number in draft.recording.reading.get("missing", ())})
    names = Counter(draft.recording.name for draft in drafts)
    by_hand = [pattern for pattern in matching(options.sensors, sensors) if pattern != "*"]
    recordings: dict[str, Recording] = {}
    for draft in drafts:
        if (recording := sampled(draft, options)) is None:
            continue
        if recording.asset and names[recording.name] > 1 and draft.source:
            recording = replace(recording, name=f"{recording.asset} {draft.source.name}")
        if recording.name in recordings:
            raise InputError(
                f'Two recordings are named "{recording.name}": {recordings[recording.name].origin} and '
                f"{recording.origin}. Rename one, so that fault logs and results can tell them apart."
            )
        recordings[recording.name] = replace(
            recording,
            chosen=tuple(matched(by_hand, recording.sensors)) or recording.chosen,
            meters=tuple(matched(options.meters, recording.sensors)) or recording.meters,
            angles=tuple(matched(options.angles, recording.sensors)) or recording.angles,
            reading={**recording.reading, "missing": missing} if missing else recording.reading,
        )
    return list(recordings.values())


def _log_table(events: str | os.PathLike | pd.DataFrame, options: Options) -> tuple[Table, Source]:
    form = Options(query=options.log_query, encoding=options.encoding, remembered=options.remembered)
    sources = [source for source in find_sources({"the fault log": events}, form) if not source.unknown]
    tables = [(table, source) for source in sources for table in read_tables(source, form)]
    logs = [pair for pair in tables if is_fault_log(pair[0], options.log_columns)]
    if logs[1:] or not tables:
        found = listing(table.origin for table, _ in logs) or "none"
        raise InputError(f"--events takes one fault log, but there are {found}. Put all events in one table.")
    return (logs or tables)[0]
