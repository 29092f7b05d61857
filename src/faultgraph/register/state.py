"""The register's file. Daily jobs, a service and `faultgraph alarms` may all use it at once."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from faultgraph.data.clock import UTC, Clock
from faultgraph.data.names import closest, listing
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.register import schema
from faultgraph.register.alarm import ALL_ASSETS, Alarm
from faultgraph.register.alarm_log import AlarmLog, NotFound
from faultgraph.register.entries import AssetEntry
from faultgraph.register.kept_rows import KeptRows
from faultgraph.register.outbox import Outbox
from faultgraph.register.rows import Columns
from faultgraph.register.windows import WindowLog

FILE_NAME = "state.sqlite"
TURN_S = 0.005  # a program that pauses for this long between transactions lets the others have theirs

_PATIENCE_S, _OPENING_S = 120, 2


class StateError(FaultgraphError):
    """The state cannot be written now. Nothing was changed."""


def file_of(state: str | Path) -> Path:
    """A state is a folder that holds the file, or the file: one that exists, or a name with a suffix."""
    state = Path(state)
    return state if state.is_file() or (state.suffix and not state.is_dir()) else state / FILE_NAME


class Register:
    """Safe for any thread. Its parts are used only inside `reading()` or `writing()`."""

    def __init__(self, db: sqlite3.Connection, path: Path | None = None) -> None:
        self.db, self.path = db, path
        self.rows, self.windows, self.outbox = KeptRows(db), WindowLog(db), Outbox(db)
        self.alarms = AlarmLog(db, self.outbox, self.clock_of)
        self.lock = threading.RLock()
        self._read_until: int | None = None  # SQLite's count of what other programs have written

    @classmethod
    def open(cls, state: str | Path | None, columns: Columns | None = None, in_memory: bool = False) -> Self:
        """With no `state` it lasts until it is closed: `in_memory`, or else in a temporary file.

        `columns` are a model's, which the state of the first release needs.
        """
        from faultgraph.register import migration

        path = file_of(state) if state else None
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                migration.convert_job_state(path)
            db = sqlite3.connect(
                path or ":memory:" * in_memory, _OPENING_S, isolation_level=None, check_same_thread=False
            )
            register = cls(db, path)
            try:
                register._prepare(columns)
            except BaseException:
                db.close()
                raise
        except InputError as error:
            raise InputError(f"{path} {error}, or give another --state. It was left as it is.") from None
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(f"{path} is in use. Stop that service, or give another --state.") from error
            raise InputError(f"{path} cannot be used: {error}. Give another --state.") from error
        return register

    @classmethod
    def existing(cls, state: str | Path, columns: Columns | None = None) -> Self:
        if not file_of(state).is_file():
            raise InputError(f"There is no state {state}. `diagnose --state` and `serve --state` make one.")
        return cls.open(state, columns)

    def close(self) -> None:
        """The last program to close it moves SQLite's write-ahead log into the one file."""
        with self.lock:
            self.db.close()

    @contextmanager
    def reading(self) -> Iterator[Self]:
        """The register as it is at one moment. Other programs can write meanwhile."""
        with self._transaction("BEGIN"):
            yield self

    @contextmanager
    def writing(self) -> Iterator[Self]:
        """All that is done inside is on disk at the end, or nothing is."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield self

    def asset(self, name: str) -> AssetEntry:
        if name not in (assets := self.rows.assets):
            raise NotFound(f"There is no stream {listing([name])}.{closest(name, assets)}")
        return assets[name]

    def clock_of(self, alarm: Alarm) -> Clock:
        """A fleet event is told on the clock of the fleet's first asset with times."""
        if alarm.asset != ALL_ASSETS:
            return self.rows.assets[alarm.asset].clock
        return next((asset.clock for asset in self.rows.assets.values() if asset.clock.timed), UTC)

    def remove(self, name: str) -> None:
        """An asset with its rows, windows, alarms and verdicts."""
        self.alarms.delete("asset = ?", self.asset(name).name)
        for table in schema.OF_ASSETS:
            self.db.execute(f"DELETE FROM {table} WHERE asset = ?", (name,))
        self.rows.drop(name)
        self.windows.forget([name])

    def fact(self, name: str, default: Any = None) -> Any:
        text = schema.one(self.db, "SELECT value FROM facts WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def set_fact(self, name: str, value: Any) -> None:
        self.db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def _prepare(self, columns: Columns | None) -> None:
        from faultgraph.register import migration

        db = self.db
        if schema.one(db, "PRAGMA user_version") != schema.FORMAT_VERSION:
            self._begin("BEGIN IMMEDIATE")
            with db:
                version = schema.one(db, "PRAGMA user_version")
                if not schema.one(db, "SELECT count(*) FROM sqlite_master"):
                    schema.create(db)
                elif version in migration.OF_THE_SERVICE:
                    migration.convert_service_state(self, version, columns)
                elif version != schema.FORMAT_VERSION:
                    raise InputError(
                        f"has format {version}, and this faultgraph reads up to {schema.FORMAT_VERSION}. "
                        "Use the one that wrote it"
                    )
        self._begin("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = OFF")  # or the journal is written a second time, in zeros
        self._forget()

    def _begin(self, statement: str) -> None:
        """SQLite's own waiting backs off to a tenth of a second, and would miss the pauses of a daily job."""
        self.db.execute("PRAGMA busy_timeout = 0")
        until = time.monotonic() + _PATIENCE_S
        try:
            while True:
                try:
                    self.db.execute(statement)
                    return
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > until:
                        raise
                    time.sleep(TURN_S / 3)
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {1000 * _OPENING_S}")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self.lock:
            if self.db.in_transaction:
                yield
                return
            written = self.db.total_changes
            try:
                self._begin(begin)
                if (version := schema.one(self.db, "PRAGMA data_version")) != self._read_until:
                    self.windows.forget(self.rows.refresh())
                    self._read_until = version
                yield
                self.rows.write()
                self.db.commit()
            except BaseException as error:
                with suppress(sqlite3.Error):
                    self.db.rollback()
                refused = isinstance(error, InputError) and self.db.total_changes == written
                if not (refused and self.rows.written):
                    self._forget()
                if isinstance(error, sqlite3.OperationalError):
                    raise StateError(f"The state cannot be written ({error}).") from error
                raise

    def _forget(self) -> None:
        self.rows.forget()
        self.windows.forget()
        self._read_until = None
