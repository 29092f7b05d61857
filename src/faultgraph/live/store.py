"""The service's state in SQLite: rows, windows, alarms, verdicts and each stream's checkpoint."""

import json
import math
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data import Resampler
from faultgraph.errors import InputError
from faultgraph.live.rows import Batch, Clock
from faultgraph.live.stream import Feed, Record
from faultgraph.runtime.checkpoint import KINDS, packed, unpacked

FORMAT_VERSION = 2
FILE_NAME = "state.sqlite"

# `first` and `last` are ticks: nanoseconds, or row numbers in a stream without times.
_SCHEMA = f"""
BEGIN;
CREATE TABLE origin (model TEXT, stride INTEGER);
CREATE TABLE streams (stream TEXT PRIMARY KEY, heard REAL);
CREATE TABLE checkpoints (stream TEXT PRIMARY KEY, content TEXT);
CREATE TABLE rows (stream TEXT, number INTEGER, time INTEGER, readings BLOB, PRIMARY KEY (stream, number));
CREATE UNIQUE INDEX rows_by_time ON rows (stream, time);
CREATE TABLE windows (stream TEXT, last INTEGER, line TEXT, PRIMARY KEY (stream, last));
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, number INTEGER, first INTEGER, last INTEGER,
    open INTEGER, line TEXT, acknowledged TEXT, verdict TEXT, verdict_component TEXT, UNIQUE (stream, number)
);
CREATE INDEX open_alarms ON alarms (open);
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, line TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""
_KINDS = KINDS | {kind.__name__: kind for kind in (Clock, Feed, Resampler)}
_NEWS = ("fault", "component", "open")  # a change in these is worth a message


class Store:
    """Not for two threads at once. Writes count from the end of a `with store.db` block."""

    def __init__(self, folder: Path | None, model: str, stride: int) -> None:
        """Open the state of the model with that fingerprint. With no folder it lasts until `close`."""
        if folder:
            if folder.is_file():
                raise InputError(f"{folder} is a file. Give --state a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / FILE_NAME if folder else ""
        try:
            self.db = sqlite3.connect(self.path, timeout=2, check_same_thread=False)
            self._open(model, stride)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(
                    f"{self.path} is in use. Stop that service, or give another --state."
                ) from error
            raise InputError(f"{self.path} cannot be used: {error}. Give another --state.") from error

    def _open(self, model: str, stride: int) -> None:
        self.db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if not self._one("SELECT count(*) FROM sqlite_master"):
            self.db.executescript(_SCHEMA)
            with self.db:
                self.db.execute("INSERT INTO origin VALUES (?, ?)", (model, stride))
        if problem := self._mismatch(model, stride):
            self.db.close()
            raise InputError(f"{self.path} {problem}, or give another --state. It was left as it is.")
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = FULL")
        self.db.executescript("BEGIN EXCLUSIVE; COMMIT")  # takes the lock, which is then kept

    def _mismatch(self, model: str, stride: int) -> str | None:
        if (version := self._one("PRAGMA user_version")) != FORMAT_VERSION:
            return (
                f"has format {version}, and this faultgraph reads {FORMAT_VERSION}. Use the one that wrote it"
            )
        own_model, own_stride = self.db.execute("SELECT model, stride FROM origin").fetchone()
        if own_model != model:
            return "holds the answers of another model. Serve that model"
        if own_stride != stride:
            return f"holds windows with a stride of {own_stride}, not {stride}. Give --stride {own_stride}"
        return None

    def heard(self) -> dict[str, float]:
        """For each stream, when its last new row came, in seconds since 1970."""
        return dict(self.db.execute("SELECT stream, heard FROM streams"))

    def checkpoint(self, name: str) -> Feed:
        return unpacked(
            json.loads(self._one("SELECT content FROM checkpoints WHERE stream = ?", name)), _KINDS
        )

    def save_checkpoint(self, stream: Feed) -> None:
        self.db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (stream.name, json.dumps(packed(stream))))

    def add_rows(self, name: str, first: int, batch: Batch, heard: float) -> None:
        rows = enumerate(zip(batch.times.tolist(), batch.values.astype("<f8"), strict=True), first)
        self.db.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?)",
            ((name, n, time, row.tobytes()) for n, (time, row) in rows),
        )
        self.db.execute("REPLACE INTO streams VALUES (?, ?)", (name, heard))

    def has_row(self, name: str, time: int, values: np.ndarray) -> bool:
        kept = self._one("SELECT readings FROM rows WHERE stream = ? AND time = ?", name, time)
        return kept is not None and np.array_equal(np.frombuffer(kept, "<f8"), values, equal_nan=True)

    def rows(self, name: str, first: int, sensors: int) -> tuple[np.ndarray, np.ndarray]:
        """The times and the readings (row, sensor) of the kept rows from number `first` on."""
        query = "SELECT time, readings FROM rows WHERE stream = ? AND number >= ? ORDER BY number"
        found = self.db.execute(query, (name, first)).fetchall()
        readings = np.frombuffer(b"".join(row for _, row in found), "<f8").reshape(-1, sensors)
        return np.array([time for time, _ in found], np.int64), readings

    def add_windows(self, windows: Iterable[Record]) -> None:
        lines = ((window["recording"], _tick(window["end"]), as_json(window)) for window in windows)
        self.db.executemany("INSERT INTO windows VALUES (?, ?, ?)", lines)

    def windows(self, name: str, newest: int | None = None) -> list[str]:
        """A stream's windows as JSON, oldest first."""
        query = "SELECT line FROM windows WHERE stream = ? ORDER BY last DESC LIMIT ?"
        return [line for (line,) in self.db.execute(query, (name, newest or -1))][::-1]

    def save_alarm(self, alarm: Record, announce: bool) -> bool:
        """Add or update an alarm, and tell whether it is new. With `announce`, news go to the outbox."""
        place = alarm["recording"], alarm["number"]
        before = self._one("SELECT line FROM alarms WHERE stream = ? AND number = ?", *place)
        self.db.execute(
            "UPDATE alarms SET first = ?, last = ?, open = ?, line = ? WHERE stream = ? AND number = ?"
            if before
            else "INSERT INTO alarms (first, last, open, line, stream, number) VALUES (?, ?, ?, ?, ?, ?)",
            (_tick(alarm["start"]), _tick(alarm["end"]), alarm["open"], as_json(alarm), *place),
        )
        if announce and (not before or any(json.loads(before)[key] != alarm[key] for key in _NEWS)):
            number = self._one("SELECT id FROM alarms WHERE stream = ? AND number = ?", *place)
            message = as_json(alarm | {"id": number})
            self.db.execute("INSERT INTO outbox (stream, line) VALUES (?, ?)", (place[0], message))
        return not before

    def alarms(self, newest: int | None = None, **equal: Any) -> list[Record]:
        """The alarms whose `id`, `stream` or `open` are as given, oldest first, with what operators said."""
        given = {
            column: equal[column] for column in ("id", "stream", "open") if equal.get(column) is not None
        }
        conditions = " AND ".join([f"{column} = ?" for column in given] or ["1"])
        found = self.db.execute(
            "SELECT line, id, acknowledged, verdict, verdict_component FROM alarms "
            f"WHERE {conditions} ORDER BY id DESC LIMIT ?",
            (*given.values(), newest or -1),
        )
        names = [column[0] for column in found.description[1:]]
        return [json.loads(line) | dict(zip(names, rest, strict=True)) for line, *rest in found][::-1]

    def missed(self, name: str) -> bool:
        """Whether the last of a stream's alarms to end has not been acknowledged."""
        query = "SELECT acknowledged IS NULL FROM alarms WHERE stream = ? AND NOT open ORDER BY first DESC"
        return bool(self._one(f"{query} LIMIT 1", name))

    def acknowledge(self, alarm: int, when: str) -> None:
        self.db.execute(
            "UPDATE alarms SET acknowledged = coalesce(acknowledged, ?) WHERE id = ?", (when, alarm)
        )

    def judge(self, alarm: int, fault: str, component: str | None) -> None:
        query = "UPDATE alarms SET verdict = ?, verdict_component = ? WHERE id = ?"
        self.db.execute(query, (fault, component, alarm))

    def verdicts(self, name: str) -> list[tuple[int, int, str | None, str | None]]:
        """The first and last tick of each of a stream's alarms, and the fault and component found, if any."""
        query = "SELECT first, last, verdict, verdict_component FROM alarms WHERE stream = ? ORDER BY first"
        return self.db.execute(query, (name,)).fetchall()

    def outbox(self) -> list[tuple[int, str, str]]:
        return self.db.execute("SELECT id, stream, line FROM outbox ORDER BY id LIMIT 100").fetchall()

    def sent(self, message: int) -> None:
        self.db.execute("DELETE FROM outbox WHERE id = ?", (message,))

    def prune(self, stream: Feed, keep: int) -> None:
        """Drop all but a stream's newest `keep` rows, and the windows that end before those."""
        name, first = stream.name, stream.taken - keep
        time = self._one("SELECT time FROM rows WHERE stream = ? AND number = ?", name, first)
        if time is not None and stream.clock:
            self.db.execute("DELETE FROM rows WHERE stream = ? AND number < ?", (name, first))
            tick = time if stream.clock.timed else first
            self.db.execute("DELETE FROM windows WHERE stream = ? AND last < ?", (name, tick))

    def remove(self, name: str) -> None:
        for table in "streams", "checkpoints", "rows", "windows", "alarms":
            self.db.execute(f"DELETE FROM {table} WHERE stream = ?", (name,))

    def _one(self, query: str, *values: Any) -> Any:
        found = self.db.execute(query, values).fetchone()
        return None if found is None else found[0]


def as_json(line: Record) -> str:
    """A line with ISO 8601 times, and null for NaN."""
    cells = {
        name: None if isinstance(cell, float) and math.isnan(cell) else cell for name, cell in line.items()
    }
    return json.dumps(cells, default=pd.Timestamp.isoformat)


def _tick(moment: pd.Timestamp | int) -> int:
    return moment.value if isinstance(moment, pd.Timestamp) else moment
