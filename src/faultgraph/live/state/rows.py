"""The kept rows. They are appended to one journal, and later folded into blocks of one stream each.

A table in order of stream and time would have a page written for each stream in each second.
"""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.matching import select
from faultgraph.data.times import FOREVER, NO_TIME
from faultgraph.errors import InputError
from faultgraph.live.limits import KEEP_SET_ASIDE

BLOCK_ROWS = 256


class Layout(NamedTuple):
    """The columns of some rows. They change with the model."""

    sensors: tuple[str, ...]
    units: dict[str, str]

    def converted(self, values: np.ndarray, into: "Layout") -> np.ndarray:
        if into == self:
            return values
        try:
            return select(Recording("The state", self.sensors, values, units=self.units), *into).values
        except InputError as error:
            raise InputError(str(error).partition(" Export it")[0]) from None


class Rows(NamedTuple):
    numbers: np.ndarray  # among all of the stream's rows
    times: np.ndarray
    values: np.ndarray  # (row, sensor)

    def only(self, chosen: np.ndarray | slice) -> "Rows":
        return Rows(*(part[chosen] for part in self))


@dataclass
class Tail:
    """A stream's rows in the journal."""

    entry: int  # the first
    number: int  # of its first row
    heard: float = 0
    content: bytearray = field(default_factory=bytearray)


class KeptRows:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.tails: dict[str, Tail] = {}  # in the order of their first entries
        self._entries: list[tuple] = []  # not yet written
        self.reload(None)

    def reload(self, names: Collection[str] | None) -> None:
        """Forget what a failed transaction did to these streams, or to all."""
        self._layouts = {
            number: Layout(tuple((own := json.loads(text))[0]), own[1])
            for number, text in self._db.execute("SELECT id, sensors FROM layouts")
        }
        self._layout = max(self._layouts, default=0)
        self._entries.clear()
        (self._next,) = self._db.execute("SELECT coalesce(max(id), 0) + 1 FROM journal").fetchone()
        tails = {name: tail for name, tail in self.tails.items() if names is not None and name not in names}
        folded: dict[str, int] = {}
        for entry, name, number, heard, content in self._db.execute(
            "SELECT * FROM journal WHERE ?1 = 'null' OR stream IN (SELECT value FROM json_each(?1)) "
            "ORDER BY id",
            (json.dumps(names if names is None else list(names)),),
        ):
            if name not in folded:
                folded[name] = self._folded(name)
            if number >= folded[name]:
                tail = tails.get(name) or tails.setdefault(name, Tail(entry, number))
                tail.heard = heard
                tail.content += content
        self.tails = dict(sorted(tails.items(), key=lambda pair: pair[1].entry))

    @property
    def layout(self) -> Layout:
        """That of the journal, and of all rows that are handed out."""
        return self._layouts[self._layout]

    def use(self, sensors: Sequence[str], units: dict[str, str]) -> None:
        """From now on rows have these columns. Older blocks keep their own."""
        for name in list(self.tails):
            self.fold(name)
        self._db.execute("DELETE FROM journal")
        layout = Layout(tuple(sensors), dict(units))
        if layout != self._layouts.get(self._layout):
            for earlier in self._layouts.values():
                earlier.converted(np.empty((0, len(earlier.sensors))), layout)  # refuses units that clash
            self._layout += 1
            self._layouts[self._layout] = layout
            self._db.execute("INSERT INTO layouts VALUES (?, ?)", (self._layout, json.dumps(layout)))

    def append(self, name: str, number: int, times: np.ndarray, values: np.ndarray, heard: float) -> None:
        """`write` must follow in the same transaction."""
        content = _packed(times, values)
        tail = self.tails.get(name) or self.tails.setdefault(name, Tail(self._next, number))
        tail.heard = heard
        tail.content += content
        self._entries.append((self._next, name, number, heard, content))
        self._next += 1

    def write(self) -> None:
        self._db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", self._entries)
        self._entries.clear()
        needed = next((tail.entry for tail in self.tails.values()), self._next)
        self._db.execute("DELETE FROM journal WHERE id < ?", (needed,))

    def lagging(self, streams: int, most: int) -> list[str]:
        """Some streams that have sent so little of late that they keep the journal from shrinking."""
        oldest = self._next - 2 * BLOCK_ROWS * streams
        found: list[str] = []
        for name, tail in self.tails.items():
            if tail.entry >= oldest or len(found) == most:
                break
            found.append(name)
        return found

    def fold(self, name: str) -> None:
        if tail := self.tails.pop(name, None):
            rows = self._unpacked(tail.number, self._layout, bytes(tail.content))
            self.add_blocks(name, tail.number, rows.times, rows.values)
            self._db.execute("UPDATE streams SET heard = max(heard, ?) WHERE stream = ?", (tail.heard, name))

    def add_blocks(self, name: str, number: int, times: np.ndarray, values: np.ndarray) -> None:
        for first in range(0, len(times), BLOCK_ROWS):
            own, part = times[first : first + BLOCK_ROWS], values[first : first + BLOCK_ROWS]
            block = (
                name,
                number + first,
                len(own),
                int(own[0]),
                int(own[-1]),
                self._layout,
                _packed(own, part),
            )
            self._db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)", block)

    def count(self, name: str) -> int:
        """Of all the rows that the stream has had."""
        if tail := self.tails.get(name):
            return tail.number + len(tail.content) // _row_type(len(self.layout.sensors)).itemsize
        return self._folded(name)

    def oldest(self, name: str) -> int:
        """The number of the first row that is kept."""
        query = "SELECT coalesce(min(number), 0) FROM blocks WHERE stream = ?"
        return self._db.execute(query, (name,)).fetchone()[0]

    def numbered(self, name: str, first: int = 0, last: int = FOREVER) -> Rows:
        rows = self._read(name, "number BETWEEN ? AND ?", first - BLOCK_ROWS + 1, last)
        return rows.only((rows.numbers >= first) & (rows.numbers <= last))

    def between(self, name: str, first: int = NO_TIME, last: int = FOREVER) -> Rows:
        rows = self._read(name, "last >= ? AND first <= ?", max(first, NO_TIME), min(last, FOREVER))
        return rows.only((rows.times >= first) & (rows.times <= last))

    def unfolded(self, name: str) -> Rows:
        return self._read(name, None)

    def prune(self, name: str, keep: int, timed: bool) -> int | None:
        """Drop the blocks before the newest `keep` rows, and give the time or number of the oldest of those.

        Where rows have times, those of an alarm with a verdict stay, with as many again before them.
        """
        oldest = self._db.execute(
            "SELECT number, first FROM blocks WHERE stream = ? AND number <= ? ORDER BY number DESC LIMIT 1",
            (name, self.count(name) - keep),
        ).fetchone()
        if oldest is None:
            return None
        self._db.execute(
            "DELETE FROM blocks WHERE stream = ?1 AND number < ?2 AND NOT (?3 AND EXISTS ("
            "SELECT 1 FROM alarms WHERE stream = ?1 AND verdict IS NOT NULL AND blocks.first <= judged_until "
            "AND blocks.last >= first - (judged_until - first)))",
            (name, oldest[0], timed),
        )
        return oldest[timed]

    def set_aside(self, name: str, lines: list[str]) -> None:
        self._db.executemany(
            "INSERT OR IGNORE INTO set_aside (stream, line) VALUES (?, ?)", ((name, line) for line in lines)
        )
        self._db.execute(
            "DELETE FROM set_aside WHERE id IN (SELECT id FROM set_aside WHERE stream = ? ORDER BY id DESC "
            "LIMIT -1 OFFSET ?)",
            (name, KEEP_SET_ASIDE),
        )

    def aside(self, name: str) -> list[str]:
        query = "SELECT line FROM set_aside WHERE stream = ? ORDER BY id"
        return [line for (line,) in self._db.execute(query, (name,))]

    def _folded(self, name: str) -> int:
        query = "SELECT number + count FROM blocks WHERE stream = ? ORDER BY number DESC LIMIT 1"
        return (self._db.execute(query, (name,)).fetchone() or [0])[0]

    def _read(self, name: str, condition: str | None, *values: int) -> Rows:
        """The blocks that meet the condition, and the rows in the journal."""
        query = (
            f"SELECT number, layout, content FROM blocks WHERE stream = ? AND {condition} ORDER BY +number"
        )
        blocks = self._db.execute(query, (name, *values)).fetchall() if condition else []
        tail = self.tails.get(name) or Tail(0, 0)
        parts = [
            self._unpacked(*block) for block in (*blocks, (tail.number, self._layout, bytes(tail.content)))
        ]
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def _unpacked(self, number: int, layout: int, content: bytes) -> Rows:
        own = self._layouts[layout]
        rows = np.frombuffer(content, _row_type(len(own.sensors)))
        return Rows(number + np.arange(len(rows)), rows["time"], own.converted(rows["values"], self.layout))


@cache
def _row_type(sensors: int) -> np.dtype:
    return np.dtype([("time", "<i8"), ("values", "<f8", (sensors,))])


def _packed(times: np.ndarray, values: np.ndarray) -> bytes:
    rows = np.empty(len(times), _row_type(values.shape[1]))
    rows["time"], rows["values"] = times, values
    return rows.tobytes()
