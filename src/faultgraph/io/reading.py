"""The one reader behind every command."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data.labels import settle_states
from faultgraph.data.names import closest, listing
from faultgraph.data.recording import Recording
from faultgraph.errors import InputError
from faultgraph.io.assembly import assemble
from faultgraph.io.events import apply_log
from faultgraph.io.fault_log import is_fault_log
from faultgraph.io.options import Options
from faultgraph.io.tables import SUFFIXES, NoReadings, Table, frame_table, read_tables

Source = str | os.PathLike | pd.DataFrame | Recording


def read_recordings(
    data: Source | Iterable[Source] | Mapping[str, pd.DataFrame],
    events: str | os.PathLike | pd.DataFrame | None = None,
    label: str | None = None,
    *,
    remembered: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Recording]:
    """Read files, folders or DataFrames, labelled by the fault log `events` or by the column `label`.

    The options are the fields of `faultgraph.io.options.Options`. What was left out or changed is told
    in each recording's `notes`; what cannot be settled raises `InputError`.
    """
    known = [field.name for field in fields(Options)]
    for name in options.keys() - known:
        raise TypeError(f'read_recordings has no option "{name}".{closest(name, known)}')
    settings = Options(**{**(remembered or {}), **{k: v for k, v in options.items() if v is not None}})
    if events is not None and label is not None:
        raise InputError("Give the faults either by --events or by --label, not by both.")
    log = None if events is None else _log_table(events, settings)
    recordings, passed_over = [], []
    for name, source, in_folder in _sources(data):
        try:
            recordings += _read(name, source, label, settings, in_folder)
        except _IsFaultLog as reason:
            if log is None:
                passed_over.append(str(reason))
        except NoReadings as reason:
            if not in_folder:
                raise
            passed_over.append(str(reason))
    if not recordings:
        raise InputError(" ".join(["There are no recordings to read.", *passed_over[:3]]))
    _check_names(recordings)
    notes = [f"Passed over another file: {reason}" for reason in passed_over]
    if log is not None:
        recordings = apply_log(recordings, log, settings)
        notes += log.notes
    if notes:
        recordings[0] = replace(recordings[0], notes=(*recordings[0].notes, *notes))
    return settle_states(recordings)


class _IsFaultLog(NoReadings):
    pass


def _sources(data: Any) -> Iterator[tuple[str, Any, bool]]:
    """Each source once, with its name if it is a DataFrame, and whether it was found in a folder."""
    if isinstance(data, Mapping):
        yield from ((str(name), source, False) for name, source in data.items())
        return
    several = (
        list(data)
        if isinstance(data, Iterable) and not isinstance(data, str | pd.DataFrame | pd.Series | np.ndarray)
        else [data]
    )
    seen = set()
    for number, source in enumerate(several, 1):
        if not isinstance(source, str | os.PathLike):
            yield "data" if len(several) == 1 else f"data_{number}", source, False
            continue
        path = Path(source).expanduser()
        for file in _files_in(path) if path.is_dir() else [path]:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file.stem, file, path.is_dir()


def _files_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} holds no recordings: no CSV, text, Excel, Parquet or .mat file.")
    return files


def _read(name: str, source: Any, label: str | None, options: Options, in_folder: bool) -> list[Recording]:
    if isinstance(source, Recording):
        return [source]
    if isinstance(source, pd.DataFrame):
        return [assemble(frame_table(source, name, options), label, options)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A recording is a file, a folder or a DataFrame, not a {type(source).__name__}.")
    path = Path(source)
    recordings, reasons = [], []
    for table in read_tables(path, options):
        try:
            recordings.append(_recording(table, label, options, in_folder or table.origin != path.name))
        except NoReadings as reason:
            reasons.append(reason)
    if not recordings:
        raise reasons[0]
    if len({recording.name for recording in recordings}) < len(recordings):
        sheets = listing(recording.origin.partition(", sheet ")[2] for recording in recordings)
        raise InputError(f"{path.name} has readings on the sheets {sheets}. Choose one with --sheet.")
    return recordings


def _recording(table: Table, label: str | None, options: Options, among_others: bool) -> Recording:
    if is_fault_log(table):
        raise _IsFaultLog(f"{table.origin} is a fault log, which is given with --events.")
    if among_others and not table.holds_values():
        raise NoReadings(f"{table.origin} holds text rather than readings.")
    return assemble(table, label, options)


def _log_table(events: str | os.PathLike | pd.DataFrame, options: Options) -> Table:
    if isinstance(events, pd.DataFrame):
        return frame_table(events, "the fault log", options)
    tables = read_tables(Path(events).expanduser(), replace(options, sheet=None))
    logs = [table for table in tables if is_fault_log(table)]
    if len(logs) > 1:
        raise InputError(
            f"There are several fault logs: {listing(log.origin for log in logs)}. Put them on one sheet."
        )
    return (logs or tables)[0]


def _check_names(recordings: list[Recording]) -> None:
    origins: dict[str, str] = {}
    for recording in recordings:
        if recording.name in origins:
            raise InputError(
                f'Two recordings are named "{recording.name}": {origins[recording.name]} and '
                f"{recording.origin}. Rename one, so that fault logs and results can tell them apart."
            )
        origins[recording.name] = recording.origin
