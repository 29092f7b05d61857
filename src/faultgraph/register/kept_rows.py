"""The assets and their kept rows. Rows are appended to one journal, and later folded into blocks.

A table in order of asset and time would have a page written for each asset in each second. Blocks and entries
of the journal may overlap in time: of rows for one time, the one that was written last counts.
"""

import json
import sqlite3
import zlib
from dataclasses import dataclass, field, replace

from faultgraph.data.times import FOREVER, NO_TIME
from faultgraph.register.entries import ENTRY, AssetEntry
from faultgraph.register.rows import Columns, RawReadings, merged
from faultgraph.register.schema import one

BLOCK_ROWS = 256
KEEP_ROWS = 100_000  # of each asset, by default
KEEP_SET_ASIDE = 10_000  # of each asset's conflicting and stray rows

_LAGGING_AT_ONCE = 20  # assets that are folded before their time, in one transaction


@dataclass
class _Tail:
    """An asset's rows in the journal."""

    entry: int  # the first
    parts: list[tuple[int, bool, bytearray]] = field(default_factory=list)  # columns, tagged, content

    def extend(self, columns: int, tagged: bool, content: bytes) -> None:
        if self.parts and self.parts[-1][:2] == (columns, tagged):
            self.parts[-1][2].extend(content)
        else:
            self.parts.append((columns, tagged, bytearray(content)))


class KeptRows:
    """`refresh` begins each transaction in which another program may have written, and `write` ends each."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._wanted: Columns | None = None
        self.forget()

    def forget(self) -> None:
        """After a failed transaction. The next `refresh` reads everything again."""
        self.assets: dict[str, AssetEntry] = {}
        self._tails: dict[str, _Tail] = {}  # in the order of their first entries
        self._columns: dict[Columns, int] = {}
        self._numbered: dict[int, Columns] = {}
        self._version = self._entry = 0  # the last of each that has been read or written
        self._unwritten: list[tuple] = []
        self._unsaved: dict[str, AssetEntry] = {}

    def refresh(self) -> list[str]:
        """Read what others have written. Each asset that they changed gets a new entry, and is named."""
        for number, text in self._db.execute("SELECT id, record FROM columns"):
            self._numbered[number] = Columns(*map(tuple, json.loads(text)))
            self._columns[self._numbered[number]] = number
        changed: dict[str, AssetEntry] = {}
        query = "SELECT version, record FROM assets WHERE version > ? ORDER BY version"
        for self._version, text in self._db.execute(query, (self._version,)):  # noqa: B020
            asset = ENTRY.validate_json(text)
            if (before := self.assets.get(asset.name)) and before.folded != asset.folded:
                self._tails.pop(asset.name, None)
            changed[asset.name] = asset
        for entry, name, heard, rows, front, *part in self._db.execute(
            "SELECT * FROM journal WHERE id > ? ORDER BY id", (self._entry,)
        ):
            asset = changed.get(name) or changed.setdefault(name, replace(self.assets[name]))
            if entry > asset.folded:
                asset.heard, asset.rows, asset.front = heard, rows, front
                asset.newest = front if asset.newest is None else max(asset.newest, front)
                self._tail(name, entry).extend(*part)
        self._entry = one(self._db, "SELECT seq FROM sqlite_sequence WHERE name = 'journal'") or 0
        self.assets |= changed
        if one(self._db, "SELECT count(*) FROM assets") < len(self.assets):
            for name in self.assets.keys() - {
                name for (name,) in self._db.execute("SELECT asset FROM assets")
            }:
                self.drop(name)
        return list(changed)

    @property
    def columns(self) -> Columns:
        """Those of all readings that are handed in and out: the model's, or else the last that were used."""
        return self._wanted or self._numbered.get(max(self._numbered, default=0), Columns((), ()))

    @property
    def written(self) -> bool:
        """Whether nothing waits for `write`."""
        return not (self._unwritten or self._unsaved)

    def use(self, columns: Columns) -> None:
        """Older blocks keep their own columns. Units that cannot be converted are refused."""
        for earlier in self._columns:
            earlier.converted(earlier.unpacked(b"", False), columns)
        self._wanted = columns

    def save(self, asset: AssetEntry) -> None:
        """Needed after any change but those of `append`."""
        if asset.name not in self.assets:  # no earlier entry is its own, though one of its name may have been
            asset.folded = self._entry
        self.assets[asset.name] = self._unsaved[asset.name] = asset

    def drop(self, name: str) -> None:
        for known in self.assets, self._tails, self._unsaved:
            known.pop(name, None)

    def append(self, asset: AssetEntry, readings: RawReadings) -> None:
        """Rows that its entry has counted. Those of a daily job go straight into blocks."""
        if asset.by_files or readings.size >= self._block_size(asset):
            self.fold(asset)
            self.add_blocks(asset, readings)
            return
        self._entry += 1
        part = self._number(), asset.tagged, self.columns.packed(readings)
        self._unwritten.append((self._entry, asset.name, asset.heard, asset.rows, asset.front, *part))
        self._tail(asset.name, self._entry).extend(*part)
        # Assets that began together must not all fill their blocks in the same second.
        if (asset.rows + zlib.crc32(asset.name.encode())) % self._block_size(asset) < readings.size:
            self.fold(asset)

    def write(self) -> None:
        if self._unwritten:
            oldest = self._entry - 2 * BLOCK_ROWS * len(self.assets)
            for _ in range(_LAGGING_AT_ONCE):  # those that send so little that they keep the journal long
                name, tail = next(iter(self._tails.items()), (None, None))
                if name and tail and tail.entry < oldest:
                    self.fold(self.assets[name])
            self._db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._unwritten)
            self._unwritten.clear()
        if self._unsaved:
            # Counted apart, since the row with the highest version may be deleted.
            self._version = int(one(self._db, "SELECT value FROM facts WHERE name = 'version'") or 0) + 1
            self._db.execute("REPLACE INTO facts VALUES ('version', ?)", (self._version,))
            entries = [(name, self._version, ENTRY.dump_json(entry)) for name, entry in self._unsaved.items()]
            self._db.executemany("REPLACE INTO assets VALUES (?, ?, ?)", entries)
            self._unsaved.clear()
            needed = next((tail.entry for tail in self._tails.values()), self._entry + 1)
            self._db.execute("DELETE FROM journal WHERE id < ?", (needed,))

    def fold(self, asset: AssetEntry) -> None:
        if tail := self._tails.pop(asset.name, None):
            self.add_blocks(asset, self._merged(asset, tail.parts))
        asset.folded = self._entry
        self.save(asset)

    def add_blocks(self, asset: AssetEntry, readings: RawReadings) -> None:
        size, step = self._block_size(asset), asset.step if asset.clock.timed else None
        for begin in range(0, readings.size, size):
            block = readings.only(slice(begin, begin + size))
            first, last = int(block.times[0]), int(block.times[-1])
            steps = min(block.size, (last - first) // step + 1) if step else block.size
            cells = first, last, steps, self._number(), block.places is not None, self.columns.packed(block)
            self._db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (asset.name, *cells))

    def between(self, asset: AssetEntry, first: int = NO_TIME, last: int = FOREVER) -> RawReadings:
        first, last = max(first, NO_TIME), min(last, FOREVER)
        blocks = self._db.execute(
            "SELECT columns, tagged, content FROM blocks WHERE asset = ? AND last >= ? AND first <= ? "
            "ORDER BY +id",
            (asset.name, first, last),
        ).fetchall()
        tail = self._tails.get(asset.name)
        return self._merged(asset, blocks + tail.parts if tail else blocks).between(first, last)

    def newest(self, asset: AssetEntry, steps: int) -> RawReadings:
        """The rows of at least so many of the last steps, as far as they are kept."""
        return self.between(asset, self._reaching_back(asset, steps) or NO_TIME)

    def replace_from(self, asset: AssetEntry, first: int, readings: RawReadings | None = None) -> None:
        """Put these in the place of all rows from that time on."""
        self.fold(asset)
        place = asset.name, first
        begin = one(self._db, "SELECT min(first) FROM blocks WHERE asset = ? AND last >= ?", *place)
        before = self.between(asset, begin, first - 1) if begin is not None and begin < first else None
        self._db.execute("DELETE FROM blocks WHERE asset = ? AND last >= ?", place)
        for part in before, readings:
            if part is not None:
                self.add_blocks(asset, part)
        asset.newest = one(self._db, "SELECT max(last) FROM blocks WHERE asset = ?", asset.name)

    def prune(self, asset: AssetEntry, keep: int) -> bool:
        """Drop answered blocks before the newest `keep` steps, and tell whether there are any such.

        Where rows have times, those of an alarm with a verdict stay, with as many again before them.
        """
        oldest = self._reaching_back(asset, keep) if asset.rows > keep else None
        if oldest is None or asset.answered is None:
            return False
        oldest = min(oldest, asset.answered)
        query = "SELECT max(last) FROM blocks WHERE asset = ? AND last < ?"
        if (dropped := one(self._db, query, asset.name, oldest)) is None:
            return False
        self._db.execute(
            "DELETE FROM blocks WHERE asset = ?1 AND last < ?2 AND NOT (?3 AND EXISTS ("
            "SELECT 1 FROM alarms WHERE asset = ?1 AND verdict IS NOT NULL AND blocks.first <= alarms.last "
            "AND blocks.last >= 2 * alarms.first - alarms.last))",
            (asset.name, oldest, asset.clock.timed),
        )
        asset.dropped = dropped if asset.dropped is None else max(asset.dropped, dropped)
        self.save(asset)
        return True

    def set_aside(self, name: str, lines: list[str]) -> None:
        self._db.executemany(
            "INSERT OR IGNORE INTO set_aside VALUES (NULL, ?, ?)", ((name, n) for n in lines)
        )
        self._db.execute(
            "DELETE FROM set_aside WHERE id IN (SELECT id FROM set_aside WHERE asset = ? ORDER BY id DESC "
            "LIMIT -1 OFFSET ?)",
            (name, KEEP_SET_ASIDE),
        )

    def aside(self, name: str) -> list[str]:
        query = "SELECT line FROM set_aside WHERE asset = ? ORDER BY id"
        return [line for (line,) in self._db.execute(query, (name,))]

    def _tail(self, name: str, entry: int) -> _Tail:
        return self._tails.get(name) or self._tails.setdefault(name, _Tail(entry))

    def _block_size(self, asset: AssetEntry) -> int:
        return BLOCK_ROWS * (len(self.columns.sensors) if asset.tagged else 1)

    def _number(self) -> int:
        if (number := self._columns.get(columns := self.columns)) is None:
            number = self._columns[columns] = max(self._numbered, default=0) + 1
            self._numbered[number] = columns
            self._db.execute("INSERT INTO columns VALUES (?, ?)", (number, json.dumps(columns)))
        return number

    def _reaching_back(self, asset: AssetEntry, steps: int) -> int | None:
        """Where the newest blocks begin that hold so many steps; None if all of them hold fewer."""
        query = "SELECT first, steps FROM blocks WHERE asset = ? ORDER BY last DESC"
        for first, held in self._db.execute(query, (asset.name,)).fetchall():
            if (steps := steps - held) <= 0:
                return first
        return None

    def _merged(self, asset: AssetEntry, stored: list) -> RawReadings:
        wanted, parts = self.columns, []
        for number, tagged, content in stored:
            columns = self._numbered[number]
            part = columns.converted(columns.unpacked(bytes(content), tagged), wanted)
            parts.append(part.as_tags() if asset.tagged else part)
        return merged(parts) if parts else wanted.unpacked(b"", asset.tagged)
