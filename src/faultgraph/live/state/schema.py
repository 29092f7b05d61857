"""The tables of the state, and how those of the first release become them."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from faultgraph.errors import InputError
from faultgraph.live.state.alarms import words_of
from faultgraph.live.state.rows import KeptRows
from faultgraph.runtime.tables import ALARM_TYPES

FORMAT_VERSION = 2

# Times are nanoseconds. In windows and alarms, a stream without times has row numbers for them.
_TABLES = """
CREATE TABLE origin (content TEXT);
CREATE TABLE layouts (id INTEGER PRIMARY KEY, sensors TEXT);
CREATE TABLE streams (stream TEXT PRIMARY KEY, heard REAL, entrance TEXT);
CREATE TABLE checkpoints (stream TEXT PRIMARY KEY, content TEXT);
CREATE TABLE trackers (stream TEXT PRIMARY KEY, content TEXT);
CREATE TABLE journal (id INTEGER PRIMARY KEY, stream TEXT, number INTEGER, heard REAL, content BLOB);
CREATE TABLE blocks (
    stream TEXT, number INTEGER, count INTEGER, first INTEGER, last INTEGER, layout INTEGER, content BLOB
);
CREATE UNIQUE INDEX blocks_by_number ON blocks (stream, number);
CREATE INDEX blocks_by_time ON blocks (stream, last, first);
CREATE TABLE set_aside (id INTEGER PRIMARY KEY, stream TEXT, line TEXT, UNIQUE (stream, line));
CREATE TABLE windows (stream TEXT, last INTEGER, line TEXT, PRIMARY KEY (stream, last));
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, number INTEGER, first INTEGER, last INTEGER,
    open INTEGER, fault TEXT, acknowledged TEXT, verdict TEXT, verdict_component TEXT, judged_until INTEGER,
    shelved_until REAL DEFAULT 0, event INTEGER, channel INTEGER, words TEXT, line TEXT,
    UNIQUE (stream, number)
);
CREATE INDEX active_alarms ON alarms (id) WHERE (open OR acknowledged IS NULL);
CREATE INDEX alarms_by_event ON alarms (event) WHERE event IS NOT NULL;
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, line TEXT)
"""
_RELEASED = "origin", "streams", "checkpoints", "rows", "windows", "alarms", "outbox"


def create(db: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):  # `executescript` would commit
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def migrate(db: sqlite3.Connection, sensors: Sequence[str], units: dict[str, str]) -> None:
    """From format 1, which does not name its sensors: they are taken to be these, in this order.

    Its checkpoints are of another engine. With no origin, the service makes new ones from the rows.
    """
    for (size,) in db.execute("SELECT length(readings) / 8 FROM rows LIMIT 1").fetchall():
        if size != len(sensors):
            raise InputError(
                f"holds rows of {size} sensors from faultgraph 0.1, and the model has {len(sensors)}. "
                "Serve the model that wrote it once, and change the model after that"
            )
    for table in _RELEASED:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create(db)
    db.execute("INSERT INTO windows SELECT stream, last, line FROM old_windows")
    db.execute("INSERT INTO outbox SELECT id, stream, line FROM old_outbox")
    _migrate_alarms(db)
    kept = KeptRows(db)
    kept.use(sensors, units)
    for name, heard, content in db.execute("SELECT * FROM old_streams JOIN old_checkpoints USING (stream)"):
        entrance = {"sensors": len(sensors), "clock": json.loads(content)[1]["clock"][1]}
        db.execute("INSERT INTO streams VALUES (?, ?, ?)", (name, heard, json.dumps(entrance)))
        found = db.execute("SELECT number, time, readings FROM old_rows WHERE stream = ? ORDER BY 1", (name,))
        for _, part in groupby(found, lambda row: row[0] // 2**16):
            numbers, times, readings = zip(*part, strict=True)
            values = np.frombuffer(b"".join(readings), "<f8").reshape(len(times), -1)
            kept.add_blocks(name, numbers[0], np.array(times), values)
    for table in _RELEASED:
        db.execute(f"DROP TABLE old_{table}")


def _migrate_alarms(db: sqlite3.Connection) -> None:
    blank = {name: "" if kind == "str" else None for name, kind in ALARM_TYPES.items()}
    db.execute(
        "INSERT INTO alarms (id, stream, number, first, last, open, line, acknowledged, verdict, "
        "verdict_component, judged_until) SELECT id, stream, id, first, last, open, line, acknowledged, "
        "verdict, verdict_component, last FROM old_alarms"
    )
    for number, text in db.execute("SELECT id, line FROM old_alarms"):
        line = blank | json.loads(text)
        line["raised"] = line["raised"] or line["start"]
        change = line["fault"], words_of(line), json.dumps(line), number
        db.execute("UPDATE alarms SET fault = ?, words = ?, line = ? WHERE id = ?", change)
