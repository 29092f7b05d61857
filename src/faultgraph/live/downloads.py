"""The kept rows and the operators' verdicts, as the files that `train` reads."""

import hashlib
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from statistics import mode

import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.names import split_unit
from faultgraph.io import write_recordings, write_table
from faultgraph.register.admission import remarks_on
from faultgraph.register.entries import AssetEntry
from faultgraph.register.recordings import fault_log, in_rows, kept_recording
from faultgraph.register.state import Register

LOG_NAME = "events.csv"

_LOG_COLUMNS = ["recording", "start", "end", "fault", "component"]
_LONGEST_STEM = 240  # bytes; most file systems allow a name 255


def write_fault_log(register: Register, folder: Path) -> Path:
    """Of every stream's alarms, also those whose rows are no longer kept."""
    lines = []
    with register.reading():
        for name, asset in sorted(register.rows.assets.items()):
            log, clock = fault_log(register.alarms.of_asset(name), asset.clock.timed), asset.clock
            if log and not clock.timed:  # its rows count from the first that is kept
                log = list(in_rows(log, kept_recording(register, asset).ticks))
            lines += [
                (_stem(name), clock.moment(first), clock.moment(last), *said) for first, last, *said in log
            ]
    return _write_log(lines, folder / LOG_NAME)


def write_archive(register: Register, folder: Path) -> Path:
    """A ZIP archive of `recordings/*.csv` and their fault log, made with one stream in memory at a time.

    Streams that `train` would refuse go to `set_aside/`, with their own log, and do not hold up the others.
    """
    with register.reading():
        assets = register.rows.assets
        kinds = {name: _kind(asset) for name, asset in assets.items() if register.windows.latest(name)}
        kinds = {
            name: kind for name, kind in kinds.items() if not remarks_on(replace(assets[name], doubted=None))
        }
        names, usual = sorted(assets), mode(kinds.values()) if kinds else None
    path = folder / "recordings.zip"
    logs: dict[str, list[tuple]] = {"recordings": [], "set_aside": []}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            with register.reading():
                if (asset := register.rows.assets.get(name)) is None:  # deleted meanwhile
                    continue
                (recording, ticks), alarms = kept_recording(register, asset), register.alarms.of_asset(name)
            part = "recordings" if name in kinds and kinds[name] == usual else "set_aside"
            write_recordings([replace(_with_units(recording), name="rows")], folder)
            archive.write(folder / "recordings" / "rows.csv", f"{part}/{_stem(name)}.csv")
            places = range(len(recording)) if recording.times is None else recording.times
            log = in_rows(fault_log(alarms, asset.clock.timed), ticks)
            logs[part] += [(_stem(name), places[first], places[last], *said) for first, last, *said in log]
        archive.write(_write_log(logs["recordings"], folder / LOG_NAME), LOG_NAME)
        if logs["set_aside"]:
            archive.write(_write_log(logs["set_aside"], folder / LOG_NAME), f"set_aside_{LOG_NAME}")
    return path


def _kind(asset: AssetEntry) -> tuple[bool, int | None]:
    """One fault log cannot mix rows, times with a zone, and times without; nor one model two steps."""
    return asset.clock.zone is not None, asset.step if asset.clock.timed else None


def _stem(name: str) -> str:
    """The name, or if no file can have it, one like it that stays distinct."""
    stem = re.sub(r'^\.|[<>:"/\\|?*\x00-\x1f]', "_", name)
    if stem == name and len(name.encode()) <= _LONGEST_STEM:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{stem.encode()[: _LONGEST_STEM - 9].decode(errors='ignore')} {digest}"


def _with_units(recording: Recording) -> Recording:
    """In the headings, so that a model that is trained on them knows its units."""

    def heading(sensor: str) -> str:
        with_unit = f"{sensor} [{recording.units.get(sensor)}]"
        return with_unit if split_unit(with_unit)[1] and not split_unit(sensor)[1] else sensor

    return replace(recording, sensors=tuple(map(heading, recording.sensors)))


def _write_log(lines: list[tuple], path: Path) -> Path:
    write_table(pd.DataFrame(lines, columns=_LOG_COLUMNS, dtype=object), path)
    return path
