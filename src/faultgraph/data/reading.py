"""The one reader behind every command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from faultgraph.data.options import Options
from faultgraph.data.recording import NORMAL, Event, Recording


def read_recordings(
    data: Any, events: Any = None, label: str | None = None, **options: Any
) -> list[Recording]:
    Options(**options)
    recordings = _gather(data, label)
    if events is None:
        return recordings
    log = events if isinstance(events, pd.DataFrame) else pd.read_csv(events)
    return [replace(recording, events=_events(recording, log)) for recording in recordings]


def _gather(data: Any, label: str | None) -> list[Recording]:
    if isinstance(data, Recording):
        return [data]
    if isinstance(data, pd.DataFrame):
        return [_recording("data", data, label)]
    if isinstance(data, dict):
        return [_recording(name, frame, label) for name, frame in data.items()]
    if not isinstance(data, str | Path):
        return [recording for part in data for recording in _gather(part, label)]
    path = Path(data)
    if path.is_dir():
        return _gather([p for p in sorted(path.rglob("*.csv")) if p.name != "events.csv"], label)
    if path.suffix == ".mat":
        from scipy.io import loadmat

        arrays = {name: array for name, array in loadmat(path).items() if name.startswith(("Set", "T"))}
        return [Recording(n, tuple(str(i + 1) for i in range(a.shape[1])), a) for n, a in arrays.items()]
    return [
        _recording(
            path.stem, pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path), label
        )
    ]


def _recording(name: str, frame: pd.DataFrame, label: str | None) -> Recording:
    times = frame.index if isinstance(frame.index, pd.DatetimeIndex) else None
    if "time" in frame:
        times = pd.DatetimeIndex(pd.to_datetime(frame["time"]))
    events = []
    if label:
        states = frame[label].astype(str).reset_index(drop=True)
        runs = states.groupby((states != states.shift()).cumsum())
        events = [Event(r.index[0], r.index[-1], r.iloc[0]) for _, r in runs if r.iloc[0] != NORMAL]
    numbers = frame.drop(columns=["time", label], errors="ignore").select_dtypes("number")
    step = None if times is None else times.to_series().diff().median()
    values = numbers.to_numpy(float, copy=True)
    return Recording(
        name, tuple(map(str, numbers)), values, times, step, tuple(events), generated="origin" in frame
    )


def _events(recording: Recording, log: pd.DataFrame) -> tuple[Event, ...]:
    events = []
    for row in log.to_dict("records"):
        if row.get("recording", recording.name) == recording.name:
            first, last = row["start"], row["end"]
            if recording.times is not None:
                first = recording.times.searchsorted(pd.Timestamp(first))
                last = recording.times.searchsorted(pd.Timestamp(last), "right") - 1
            component = row["component"] if isinstance(row.get("component"), str) else None
            if first <= last:
                events.append(Event(int(first), int(last), row["fault"], component))
    return tuple(events)
