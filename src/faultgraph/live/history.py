"""The kept rows and the operators' verdicts, as the recordings and the fault log that `train` reads."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.times import as_index
from faultgraph.io import write_recordings, write_table
from faultgraph.live.service import Service

LOG_NAME = "events.csv"

_LOG_COLUMNS = ["recording", "start", "end", "fault", "component"]


def recording_of(service: Service, name: str, newest: int | None = None) -> Recording:
    """A stream's rows as they were sent."""
    sensors = service.model.sensors.names
    with service.locked() as store:
        stream = service.stream(name)
        times, values = store.rows(name, stream.taken - newest if newest else 0, len(sensors))
    assert stream.clock is not None
    return Recording(
        name, sensors, values, as_index(times, stream.clock.zone) if stream.clock.timed else None
    )


def moments(recording: Recording, rows: np.ndarray) -> pd.Index:
    return pd.Index(rows) if recording.times is None else recording.times[rows]


def write_fault_log(service: Service, folder: Path) -> Path:
    with service.locked() as store:
        names = [
            name for name in sorted(service.watched) if store.verdicts(name) and _trainable(service, name)
        ]
    lines = [line for name in names for line in _labelled(service, name)[1]]
    write_table(pd.DataFrame(lines, columns=_LOG_COLUMNS), folder / LOG_NAME)
    return folder / LOG_NAME


def write_archive(service: Service, folder: Path) -> Path:
    """A ZIP archive of `recordings/*.csv` and their fault log, made with one stream in memory at a time.

    Streams that `train` would refuse go to `set_aside/`, so that they do not hold up the others.
    """
    with service.locked():
        streams = {name: _trainable(service, name) for name in sorted(service.watched)}
    path, lines = folder / "recordings.zip", []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, trainable in streams.items():
            recording, own = _labelled(service, name)
            write_recordings([recording], folder)
            written = folder / "recordings" / f"{name}.csv"
            archive.write(written, Path("recordings" if trainable else "set_aside", written.name))
            written.unlink()
            lines += own if trainable else []
        write_table(pd.DataFrame(lines, columns=_LOG_COLUMNS), folder / LOG_NAME)
        archive.write(folder / LOG_NAME, LOG_NAME)
    return path


def _trainable(service: Service, name: str) -> bool:
    """Whether the stream has filled a window, and keeps up with the model's step."""
    return bool(service.watched[name].timeline) and not service.stream(name).notes


def _labelled(service: Service, name: str) -> tuple[Recording, list[tuple]]:
    with service.locked() as store:
        recording = recording_of(service, name)
        return recording, list(_log_lines(recording, service.stream(name).taken, store.verdicts(name)))


def _log_lines(recording: Recording, taken: int, verdicts: list[tuple]) -> Iterator[tuple]:
    """An alarm without a verdict is logged as `unknown`, or training would take its rows for healthy ones."""
    times = recording.times
    ticks = np.arange(taken - len(recording), taken) if times is None else times.to_numpy("M8[ns]").view("i8")
    free = 0  # with a short stride, one alarm's last window overlaps the next one's first
    for start, end, fault, component in verdicts:
        first, last = max(free, int(ticks.searchsorted(start))), int(ticks.searchsorted(end, "right")) - 1
        if first <= last:
            yield recording.name, *moments(recording, np.array([first, last])), fault or UNKNOWN, component
            free = last + 1
