"""Messages that wait until somebody has taken them. Each channel gets its own copy."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from faultgraph.register.schema import one

MQTT = "mqtt"


class Undelivered(NamedTuple):
    id: int
    asset: str
    line: str  # JSON


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def subscribe(self, channel: str, wanted: bool = True) -> None:
        """From now on, whichever program raises an alarm leaves a message for that channel; or no longer."""
        query = "REPLACE INTO channels VALUES (?)" if wanted else "DELETE FROM channels WHERE channel = ?"
        self._db.execute(query, (channel,))

    def channels(self) -> list[str]:
        return [channel for (channel,) in self._db.execute("SELECT channel FROM channels")]

    def add(self, asset: str, line: str) -> None:
        self._db.execute("INSERT INTO outbox SELECT NULL, channel, ?, ? FROM channels", (asset, line))

    def add_for(self, channels: Iterable[str], asset: str, line: str) -> None:
        cells = ((channel, asset, line) for channel in channels)
        self._db.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", cells)

    def waiting(self, channel: str, after: int = 0, most: int = -1) -> list[Undelivered]:
        query = "SELECT id, asset, line FROM outbox WHERE channel = ? AND id > ? ORDER BY id LIMIT ?"
        return [Undelivered(*cells) for cells in self._db.execute(query, (channel, after, most))]

    def delivered(self, messages: Sequence[int]) -> None:
        self._db.executemany("DELETE FROM outbox WHERE id = ?", ((message,) for message in messages))

    def count(self) -> int:
        return one(self._db, "SELECT count(*) FROM outbox")
