"""The windows that have been answered, in blocks of one asset each."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from pydantic_core import from_json

from faultgraph.register.lines import as_json
from faultgraph.register.schema import one

Block = dict[str, list]  # by column: those of windows.csv from `start` on, as ticks, and `strength`

SERVED = 0  # the run of windows that no daily job is to report
_BLOCK_WINDOWS = 256


class Latest(NamedTuple):
    end: int
    answer: str
    failed: tuple[str, ...]  # the sensors that were dead or frozen


class WindowLog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._latest: dict[str, Latest | None] = {}

    def forget(self, names: Iterable[str] | None = None) -> None:
        """What is remembered of these assets, or of all, may no longer be what is stored."""
        for name in list(self._latest) if names is None else names:
            self._latest.pop(name, None)

    def latest(self, name: str) -> Latest | None:
        if name not in self._latest:
            query = "SELECT last, answer, failed FROM windows WHERE asset = ? ORDER BY last DESC LIMIT 1"
            found = self._db.execute(query, (name,)).fetchone()
            self._latest[name] = found and Latest(found[0], found[1], tuple(from_json(found[2])))
        return self._latest[name]

    def add(self, name: str, windows: Block, failed: tuple[str, ...] = (), run: int | None = SERVED) -> None:
        """They follow the stored ones. With no `run` they wait for a daily job to report them."""
        for first in range(0, count := len(windows["end"]), _BLOCK_WINDOWS):
            block = (
                windows if count <= _BLOCK_WINDOWS else _part(windows, slice(first, first + _BLOCK_WINDOWS))
            )
            latest = self._latest[name] = Latest(block["end"][-1], block["fault"][-1], failed)
            cells = name, latest.end, latest.answer, as_json(failed), run, as_json(block)
            self._db.execute("INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?)", cells)

    def read(self, name: str, newest: int | None = None) -> Iterator[dict]:
        """An asset's windows, the newest first."""
        query = "SELECT record FROM windows WHERE asset = ? ORDER BY last DESC LIMIT ?"
        count = 0
        for (text,) in self._db.execute(query, (name, newest or -1)):
            block = from_json(text)
            for cells in zip(*map(reversed, block.values()), strict=True):
                yield dict(zip(block, cells, strict=True))
                if (count := count + 1) == newest:
                    return

    def start_before(self, name: str, tick: int) -> int | None:
        """Where a window starts that ended by then, and is among the last to."""
        query = "SELECT record FROM windows WHERE asset = ? AND last {} ? ORDER BY last {} LIMIT 1"
        for sides in (">=", "ASC"), ("<", "DESC"):
            if text := one(self._db, query.format(*sides), name, tick):
                block = from_json(text)
                if starts := [
                    start for start, end in zip(block["start"], block["end"], strict=True) if end <= tick
                ]:
                    return starts[-1]
        return None

    def cut(self, name: str, first: int) -> None:
        """Delete those that end at that tick or later."""
        query = "SELECT run, record FROM windows WHERE asset = ? AND last >= ? ORDER BY last LIMIT 1"
        found = self._db.execute(query, (name, first)).fetchone()
        self._db.execute("DELETE FROM windows WHERE asset = ? AND last >= ?", (name, first))
        self.forget([name])
        if found:
            block = from_json(found[1])
            self.add(name, _part(block, slice(sum(end < first for end in block["end"]))), run=found[0])

    def move(self, name: str, moved: Callable[[list[int]], list[int]]) -> None:
        """Give all an asset's windows other ticks."""
        for number, text in self._db.execute(
            "SELECT id, record FROM windows WHERE asset = ?", (name,)
        ).fetchall():
            block = from_json(text)
            block |= {edge: moved(block[edge]) for edge in ("start", "end")}
            cells = block["end"][-1], as_json(block), number
            self._db.execute("UPDATE windows SET last = ?, record = ? WHERE id = ?", cells)
        self.forget([name])

    def prune(self, name: str, last: int) -> None:
        self._db.execute("DELETE FROM windows WHERE asset = ? AND last <= ?", (name, last))
        self.forget([name])

    def of_run(self, run: int) -> tuple[Mapping[str, list[int]], int]:
        """The ids of each asset's blocks that this run has reported or that none has, and the last of all."""
        found = self._db.execute(
            "SELECT asset, last, id FROM windows WHERE run IS NOT 0 AND run IS ?1 UNION ALL "
            "SELECT asset, last, id FROM windows WHERE run IS NOT 0 AND run IS NULL",
            (run,),
        )
        by_asset = {
            name: [row[2] for row in group] for name, group in groupby(sorted(found), lambda row: row[0])
        }
        return by_asset, one(self._db, "SELECT max(id) FROM windows") or 0

    def blocks(self, ids: Iterable[int]) -> list[Block]:
        """Those that late rows have not cut since."""
        texts = (one(self._db, "SELECT record FROM windows WHERE id = ?", block) for block in ids)
        return [from_json(text) for text in texts if text]

    def reported(self, run: int, last_block: int) -> None:
        query = "UPDATE windows SET run = ? WHERE run IS NOT 0 AND run IS NULL AND id <= ?"
        self._db.execute(query, (run, last_block))


def _part(windows: Block, chosen: slice) -> Block:
    return {name: column[chosen] for name, column in windows.items()}
