"""The daily job's state of 0.2.0: one JSON file with each asset's last rows and open alarms."""

import base64
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from faultgraph.data.clock import clock_in
from faultgraph.errors import InputError
from faultgraph.io import replacing
from faultgraph.register import schema
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import ONLY_PLANT, AssetEntry
from faultgraph.register.rows import Columns, RawReadings
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import Statement


def convert_job_state(path: Path) -> None:
    """If the file is one, put a register in its place."""
    if not _is_json(path):
        return
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not _is_json(path):  # another run was quicker
            return
        with replacing(path) as draft, closing(sqlite3.connect(draft, isolation_level=None)) as db:
            schema.create(db)
            try:
                content = json.loads(path.read_bytes())
                sensors = tuple(content["shape"][0])
                with Register(db).writing() as register:
                    register.rows.use(Columns(sensors, ("",) * len(sensors)))
                    for name, stream in _plain(content["streams"]).items():
                        _add(register, name or ONLY_PLANT, stream, path.stat().st_mtime)
            except (ValueError, LookupError, TypeError) as error:
                raise InputError("is damaged, or no state of faultgraph. Restore it") from error


def _is_json(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1) == b"{"


def _plain(value: Any) -> Any:
    """All but numbers and text was written as [its type's name, its parts]."""
    match value:
        case ["ndarray", [dtype, shape, content]]:
            return np.frombuffer(base64.b64decode(content), dtype).reshape(shape)
        case ["list" | "tuple", parts]:
            return [_plain(part) for part in parts]
        case [_, dict(parts)]:
            return {name: _plain(part) for name, part in parts.items()}
    return value


def _add(register: Register, name: str, stream: dict[str, Any], written: float) -> None:
    step, unbroken, last = stream["step"], stream["unbroken"], int(stream["ticks"][-1])
    if not step or not unbroken:  # that release could not go on without times either
        return
    # The rows begin where a window did, so that the next windows fall where they would have.
    count = min(unbroken, len(stream["recent"]))
    count -= (count - unbroken) % stream["stride"]
    count = count if count > 0 else min(unbroken, len(stream["recent"]))
    known = stream["ticks"][-count:]  # it kept the times of one window
    times = np.append(known[0] - step * np.arange(count - len(known), 0, -1), known)
    clock = clock_in(pd.Timestamp(0, tz=stream["zone"]).tz)
    asset = AssetEntry(name, clock, step=step, by_files=True, absent=tuple(stream["absent"]), rows=count)
    asset.newest = asset.front = asset.answered = last
    asset.dropped, asset.heard = int(times[0]) - 1, written
    register.rows.append(asset, RawReadings(times, stream["recent"][-count:]))
    for statement in _open_alarms(stream["tracker"]):
        alarm = Alarm(id=register.alarms.new_id(), asset=name, statement=statement, frozen=True, pinned=True)
        register.alarms.put(alarm, None)
    register.db.execute("UPDATE alarms SET raised_in = 0 WHERE asset = ?", (name,))


def _open_alarms(tracker: dict[str, Any]) -> Iterator[Statement]:
    """That state kept no explanations. The model gives them as it finds each alarm again."""
    faults = [alarm for alarm in tracker["faults"].values() if alarm["raised"] is not None]
    if len(faults) == 1:
        faults[0]["end"] = tracker["last_faulty"]
    for alarm in (*faults, *(alarm for alarm in tracker["problems"] if alarm["raised"] is not None)):
        confidence = alarm["support"] / alarm["faulty"]
        yield Statement(
            **{name: alarm[name] for name in ("number", "fault", "start", "raised", "end")},
            sensors=() if alarm["fault"] == "rule_broken" else alarm["subjects"],
            open=True,
            confidence=round(confidence, 6),
            urgency=confidence * np.log1p(alarm["recent_size"]),
        )
