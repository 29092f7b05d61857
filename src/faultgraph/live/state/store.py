"""The state's file, and its smaller tables."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from faultgraph.errors import InputError
from faultgraph.live.feed import Record
from faultgraph.live.messages import line_as_json
from faultgraph.live.state import schema
from faultgraph.live.state.alarms import AlarmLog, tick
from faultgraph.live.state.rows import KeptRows
from faultgraph.runtime.sensors import Sensors

FILE_NAME = "state.sqlite"

_OF_STREAMS = "streams", "checkpoints", "trackers", "journal", "blocks", "set_aside", "windows", "alarms"


class Store:
    """Not for two threads at once. Writes count from the end of a `with store.db` block."""

    def __init__(self, folder: Path | None, sensors: Sensors) -> None:
        """With no folder it lasts until it is closed. `sensors` are those of a state in the first format."""
        if folder:
            if folder.is_file():
                raise InputError(f"{folder} is a file. Give --state a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / FILE_NAME if folder else ""
        try:
            self.db = sqlite3.connect(self.path, timeout=2, check_same_thread=False)
            try:
                self._open(sensors)
                self.rows, self.alarms = KeptRows(self.db), AlarmLog(self.db)
            except BaseException:
                self.db.close()
                raise
        except InputError as error:
            raise InputError(f"{self.path} {error}, or give another --state. It was left as it is.") from None
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(
                    f"{self.path} is in use. Stop that service, or give another --state."
                ) from error
            raise InputError(f"{self.path} cannot be used: {error}. Give another --state.") from error

    def _open(self, sensors: Sensors) -> None:
        self.db.execute("PRAGMA locking_mode = EXCLUSIVE")
        with self.db:
            self.db.execute("BEGIN EXCLUSIVE")  # the lock is then kept
            version = self._one("PRAGMA user_version")
            if not self._one("SELECT count(*) FROM sqlite_master"):
                schema.create(self.db)
            elif version == 1:
                schema.migrate(self.db, sensors.names, sensors.units)
            elif version != schema.FORMAT_VERSION:
                raise InputError(
                    f"has format {version}, and this faultgraph reads up to {schema.FORMAT_VERSION}. "
                    "Use the one that wrote it"
                )
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = FULL")
        self.db.execute("PRAGMA secure_delete = OFF")  # or the journal is written a second time, in zeros

    def origin(self) -> dict[str, Any]:
        """What the checkpoints were made with; empty if there are none."""
        return json.loads(self._one("SELECT content FROM origin") or "{}")

    def set_origin(self, origin: dict[str, Any]) -> None:
        self.db.execute("REPLACE INTO origin (rowid, content) VALUES (1, ?)", (json.dumps(origin),))

    def streams(self) -> dict[str, tuple[float, str]]:
        """For each, when its last new row came and its entrance. The journal may know of later rows."""
        return {name: (heard, entrance) for name, heard, entrance in self.db.execute("SELECT * FROM streams")}

    def save_streams(self, streams: Iterable[tuple[str, float, str]]) -> None:
        self.db.executemany("REPLACE INTO streams VALUES (?, ?, ?)", streams)

    def checkpoint(self, name: str) -> str | None:
        return self._one("SELECT content FROM checkpoints WHERE stream = ?", name)

    def save_checkpoint(self, name: str, content: str) -> None:
        self.db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (name, content))

    def tracker(self, name: str) -> str | None:
        return self._one("SELECT content FROM trackers WHERE stream = ?", name)

    def save_tracker(self, name: str, content: str | None) -> None:
        if content is None:
            self.db.execute("DELETE FROM trackers WHERE stream = ?", (name,))
        else:
            self.db.execute("REPLACE INTO trackers VALUES (?, ?)", (name, content))

    def add_windows(self, windows: Iterable[Record]) -> None:
        lines = [(window["recording"], tick(window["end"]), line_as_json(window)) for window in windows]
        self.db.executemany("REPLACE INTO windows VALUES (?, ?, ?)", lines)

    def windows(self, name: str, newest: int | None = None) -> list[str]:
        """A stream's windows as JSON, oldest first."""
        query = "SELECT line FROM windows WHERE stream = ? ORDER BY last DESC LIMIT ?"
        return [line for (line,) in self.db.execute(query, (name, newest or -1))][::-1]

    def faults(self, name: str, newest: int) -> list[str]:
        """The answers of a stream's latest windows."""
        query = (
            "SELECT json_extract(line, '$.fault') FROM windows WHERE stream = ? ORDER BY last DESC LIMIT ?"
        )
        return [fault for (fault,) in self.db.execute(query, (name, newest))][::-1]

    def last_window(self, name: str) -> int | None:
        return self._one("SELECT max(last) FROM windows WHERE stream = ?", name)

    def prune(self, name: str, keep: int, timed: bool) -> None:
        """Drop a stream's oldest rows, and the windows that end before the newest `keep`."""
        if (oldest := self.rows.prune(name, keep, timed)) is not None:
            self.db.execute("DELETE FROM windows WHERE stream = ? AND last < ?", (name, oldest))

    def remove(self, name: str) -> None:
        self.rows.tails.pop(name, None)
        for table in _OF_STREAMS:
            self.db.execute(f"DELETE FROM {table} WHERE stream = ?", (name,))
        self.alarms.drop_empty_events()

    def _one(self, query: str, *values: Any) -> Any:
        found = self.db.execute(query, values).fetchone()
        return None if found is None else found[0]
