"""The register's tables. Times are ticks (see `data.clock`), and `record` columns hold JSON."""

import sqlite3
from typing import Any

FORMAT_VERSION = 3

_TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE assets (asset TEXT PRIMARY KEY, version INTEGER, record TEXT);
CREATE INDEX assets_by_version ON assets (version);

CREATE TABLE columns (id INTEGER PRIMARY KEY, record TEXT);
CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT, asset TEXT, heard REAL, rows INTEGER, front INTEGER,
    columns INTEGER, tagged INTEGER, content BLOB
);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, asset TEXT, first INTEGER, last INTEGER, steps INTEGER,
    columns INTEGER, tagged INTEGER, content BLOB
);
CREATE INDEX blocks_by_time ON blocks (asset, last, first, steps);
CREATE TABLE set_aside (id INTEGER PRIMARY KEY, asset TEXT, line TEXT, UNIQUE (asset, line));

CREATE TABLE windows (
    id INTEGER PRIMARY KEY, asset TEXT, last INTEGER, answer TEXT, failed TEXT, run INTEGER, record TEXT
);
CREATE INDEX windows_by_time ON windows (asset, last);
CREATE INDEX windows_by_run ON windows (run) WHERE run IS NOT 0;
CREATE TABLE checkpoints (asset TEXT, slot INTEGER, cursor INTEGER, content BLOB, PRIMARY KEY (asset, slot));

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT, asset TEXT, number INTEGER, first INTEGER, last INTEGER,
    open INTEGER, acknowledged INTEGER, verdict TEXT, shelved_until REAL, withdrawn INTEGER, event INTEGER,
    tier INTEGER, urgency REAL, raised_in INTEGER, ended_in INTEGER, words TEXT, record TEXT
);
CREATE INDEX alarms_by_asset ON alarms (asset, last);
CREATE INDEX alarms_by_time ON alarms (last);
CREATE INDEX alarms_by_event ON alarms (event) WHERE event IS NOT NULL;
CREATE INDEX active_alarms ON alarms (id) WHERE (open OR NOT acknowledged);
CREATE INDEX shelved_alarms ON alarms (shelved_until);
CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, alarm INTEGER, record TEXT);
CREATE INDEX history_by_alarm ON history (alarm);
CREATE TABLE shelves (asset TEXT, fault TEXT, place TEXT, until REAL, PRIMARY KEY (asset, fault, place));

CREATE TABLE runs (id INTEGER PRIMARY KEY, reached INTEGER);
CREATE TABLE channels (channel TEXT PRIMARY KEY);
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT, asset TEXT, line TEXT)
"""
OF_ASSETS = "assets", "journal", "blocks", "set_aside", "windows", "checkpoints", "alarms", "shelves"


def create(db: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):  # `executescript` would commit
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def one(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """The first cell that the query finds, or None."""
    found = db.execute(query, values).fetchone()
    return None if found is None else found[0]
