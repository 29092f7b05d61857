"""The stored alarms. Each change that matters is added to their history, and some are worth a message."""

import datetime as dt
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from faultgraph.data import NORMAL
from faultgraph.data.clock import Clock
from faultgraph.errors import InputError
from faultgraph.register.alarm import ALL_ASSETS, Alarm, HistoryLine
from faultgraph.register.lines import as_json, full_line, spoken
from faultgraph.register.outbox import Outbox
from faultgraph.register.schema import one

Show = Literal["active", "unacknowledged", "open", "unjudged", "shelved", "all"]

_ACTIVE = "(open OR NOT acknowledged)"  # worded as its index is
_UNSHELVED = f"{_ACTIVE} AND NOT withdrawn AND +shelved_until <= :now"
_SHOWN: dict[Show, str] = {
    "active": _UNSHELVED,
    "unacknowledged": f"{_UNSHELVED} AND NOT acknowledged",
    "open": f"{_UNSHELVED} AND open AND verdict IS NOT '{NORMAL}'",
    "unjudged": "verdict IS NULL AND NOT withdrawn",
    "shelved": "shelved_until > :now",
    "all": "NOT withdrawn",
}
_ORDER = "acknowledged, tier, urgency DESC, last DESC, id DESC"  # `Alarm.rank`, the unacknowledged apart
_UPDATE = (
    "UPDATE alarms SET (asset, number, first, last, open, acknowledged, verdict, shelved_until, withdrawn, "
    "event, tier, urgency, words, record) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?"
)


class NotFound(InputError):
    """There is no such asset or alarm."""


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


class AlarmLog:
    def __init__(self, db: sqlite3.Connection, outbox: Outbox, clock_of: Callable[[Alarm], Clock]) -> None:
        self._db, self._outbox, self._clock_of = db, outbox, clock_of
        # Since the register was opened: the alarms that were raised, and how often any has changed
        self.raised = self.changes = 0

    def get(self, alarm: int) -> Alarm:
        for found in self.where("id = ?", alarm):
            return found
        raise NotFound(f"There is no alarm {alarm}.")

    def where(self, condition: str, *values: Any) -> list[Alarm]:
        """The oldest first."""
        return self._select(f"{condition} ORDER BY +id", values)

    def of_asset(self, name: str) -> list[Alarm]:
        return self.where("asset = ? AND NOT withdrawn", name)

    def active(self) -> list[Alarm]:
        """Those that are open, or that nobody has acknowledged."""
        return self.where(f"{_ACTIVE} AND NOT withdrawn")

    def newest(
        self, most: int | None = None, asset: str | None = None, open: bool | None = None
    ) -> list[Alarm]:
        """The oldest first."""
        conditions = ["NOT withdrawn"] + ["asset = :asset"] * (asset is not None)
        conditions += [] if open is None else [f"{_ACTIVE} AND open" if open else "NOT open"]
        values = {"asset": asset, "most": most or -1}
        return self._select(f"{' AND '.join(conditions)} ORDER BY id DESC LIMIT :most", values)[::-1]

    def listed(
        self,
        show: Show,
        search: str = "",
        offset: int = 0,
        limit: int = -1,
        asset: str | None = None,
        event: int | None = None,
        members: bool = False,
    ) -> tuple[int, list[Alarm]]:
        """How many there are, and one page of them: the unacknowledged, then the others, each by urgency.

        Unless its `members` are wanted, searched for or chosen, a fleet event stands for them.
        """
        words = {f"word{number}": word for number, word in enumerate(search.casefold().split()[:10])}
        conditions = [f"instr(words, :{word})" for word in words]
        conditions += ["asset = :asset"] * (asset is not None) + ["event = :event"] * (event is not None)
        where = " AND ".join([_SHOWN[show], *(conditions or [self._top_level(show)] * (not members))])
        values = words | {
            "asset": asset,
            "event": event,
            "now": time.time(),
            "limit": limit,
            "offset": offset,
        }
        (total,) = self._db.execute(f"SELECT count(*) FROM alarms WHERE {where}", values).fetchone()
        page = f"SELECT id FROM alarms WHERE {where} ORDER BY {_ORDER} LIMIT :limit OFFSET :offset"
        return total, self._select(f"id IN ({page}) ORDER BY {_ORDER}", values)

    def with_ids(self, ids: Sequence[int]) -> list[Alarm]:
        return self.where("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def counts(self) -> dict[str, int]:
        shows: tuple[Show, ...] = "active", "unacknowledged", "open", "shelved"
        return {show: self.listed(show, limit=0)[0] for show in shows}

    def by_asset(self) -> dict[str, tuple[str | None, bool, bool]]:
        """Of assets with active alarms: the most urgent fault, and if an open or an ended alarm is unseen."""
        found: dict[str, tuple[str | None, bool, bool]] = {}
        fault = "coalesce(verdict, json_extract(record, '$.statement.fault'))"
        for name, standing, is_open, unseen in self._db.execute(
            f"SELECT asset, CASE WHEN open AND verdict IS NOT '{NORMAL}' THEN {fault} END, open, "
            f"{_SHOWN['unacknowledged']} FROM alarms WHERE {_ACTIVE} ORDER BY tier, urgency DESC",
            {"now": time.time()},
        ):
            worst, new, missed = found.get(name, (None, False, False))
            found[name] = (
                worst or standing,
                new or bool(unseen and is_open),
                missed or bool(unseen and not is_open),
            )
        return found

    def history(self, alarm: int) -> list[HistoryLine]:
        query = "SELECT record FROM history WHERE alarm = ? ORDER BY id"
        return [HistoryLine.model_validate_json(text) for (text,) in self._db.execute(query, (alarm,))]

    def new_id(self, wanted: int | None = None) -> int:
        """`put` must follow in the same transaction."""
        return self._db.execute("INSERT INTO alarms (id) VALUES (?)", (wanted,)).lastrowid or 0

    def put(self, alarm: Alarm, before: Alarm | None) -> Alarm:
        """Store the alarm, which was `before` until now or is new."""
        said = alarm.statement
        renamed = before is None or (before.statement.fault, before.place) != (said.fault, alarm.place)
        if renamed and alarm.asset != ALL_ASSETS:
            alarm = alarm.but(shelved_until=self._shelf_of(alarm))
        if alarm == before:
            return alarm
        self.store(alarm)
        self.raised, self.changes = self.raised + (before is None), self.changes + 1
        changes = list(_changes(alarm, before))
        self._db.executemany(
            "INSERT INTO history VALUES (NULL, ?, ?)",
            [(alarm.id, entry.model_dump_json()) for entry in changes],
        )
        if before is None or _gist(before) != _gist(alarm):
            line = full_line(alarm, self._clock_of(alarm)) | {"changes": [entry.what for entry in changes]}
            self._outbox.add(alarm.asset, as_json(line).decode())
        if before and said.open and not before.statement.open:
            self._db.execute("UPDATE alarms SET ended_in = NULL WHERE id = ?", (alarm.id,))
        return alarm

    def store(self, alarm: Alarm) -> None:
        """Without a line in its history."""
        said, verdict, (tier, urgency, *_) = alarm.statement, alarm.verdict, alarm.rank
        words = [alarm.asset, said.fault, spoken(said.fault), said.component, *said.sensors, *said.findings]
        words += [verdict.fault, verdict.component] if verdict else []
        cells = (
            *(alarm.asset, alarm.number, said.start, said.end, said.open, alarm.acknowledged is not None),
            *(verdict and verdict.fault, alarm.shelved_until.timestamp() if alarm.shelved_until else 0),
            *(alarm.withdrawn, alarm.event, tier, -urgency, " ".join(filter(None, words)).casefold()),
        )
        self._db.execute(_UPDATE, (*cells, alarm.model_dump_json(), alarm.id))

    def set_shelf(self, alarm: Alarm, until: dt.datetime | None) -> None:
        """For later alarms of that fault at that place."""
        place = alarm.asset, alarm.statement.fault, alarm.place
        self._db.execute(
            "REPLACE INTO shelves VALUES (?, ?, ?, ?)", (*place, until.timestamp() if until else 0)
        )

    def delete(self, condition: str, *values: Any) -> None:
        self._db.execute(
            f"DELETE FROM history WHERE alarm IN (SELECT id FROM alarms WHERE {condition})", values
        )
        self._db.execute(f"DELETE FROM alarms WHERE {condition}", values)

    def _shelf_of(self, alarm: Alarm) -> dt.datetime | None:
        query = "SELECT until FROM shelves WHERE (asset, fault, place) = (?, ?, ?) AND until > ?"
        until = one(self._db, query, alarm.asset, alarm.statement.fault, alarm.place, time.time())
        return dt.datetime.fromtimestamp(until, dt.UTC) if until else None

    @staticmethod
    def _top_level(show: Show) -> str:
        if show != "shelved":
            return "+event IS NULL"
        return "(event IS NULL OR event NOT IN (SELECT id FROM alarms WHERE shelved_until > :now))"

    def _select(self, condition: str, values: Any) -> list[Alarm]:
        found = self._db.execute(f"SELECT record FROM alarms WHERE {condition}", values)
        return [Alarm.model_validate_json(text) for (text,) in found]


def _gist(alarm: Alarm) -> tuple:
    """A change in this is worth a message."""
    return alarm.statement.fault, alarm.statement.component, alarm.statement.open, alarm.withdrawn


def _changes(alarm: Alarm, before: Alarm | None) -> Iterator[HistoryLine]:
    said, verdict = alarm.statement, alarm.verdict

    def entry(what: Any) -> HistoryLine:
        return HistoryLine(
            at=now(), what=what, **said.model_dump(include={"fault", "component", "sensors", "findings"})
        )

    if before is None:
        yield entry("raised")
        before = Alarm(id=alarm.id, asset=alarm.asset, statement=said.model_copy(update={"open": True}))
    was = before.statement
    if (was.fault, was.component, was.sensors[:1]) != (said.fault, said.component, said.sensors[:1]):
        yield entry("revised")
    if alarm.withdrawn and not before.withdrawn:
        yield entry("withdrawn")
    elif said.open != was.open:
        yield entry("reopened" if said.open else "ended")
    if alarm.acknowledged and not before.acknowledged:
        yield entry("acknowledged")
    if verdict and verdict != before.verdict:
        yield HistoryLine(at=now(), what="judged", fault=verdict.fault, component=verdict.component)
    elif before.verdict and not verdict:
        yield entry("unjudged")
    if alarm.shelved_until != before.shelved_until:
        yield entry("shelved" if alarm.shelved_until else "unshelved")
