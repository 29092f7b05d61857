"""The alarms of all streams, what operators have said of them, and the messages that wait for the broker."""

import json
import sqlite3
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.live.answering import Told
from faultgraph.live.feed import Record
from faultgraph.live.messages import line_as_json, spell_moment
from faultgraph.runtime.fleet_events import ALL_ASSETS

Show = Literal["active", "unacknowledged", "open", "unjudged", "shelved", "all"]

_NEWS = "fault", "component", "open"  # a change in these is worth a message
_ACTIVE = "(open OR acknowledged IS NULL)"  # worded as its index is
_STANDING = f"open AND verdict IS NOT '{NORMAL}'"
_SHOWN: dict[Show, str] = {
    "active": f"{_ACTIVE} AND shelved_until <= :now",
    "unacknowledged": f"{_ACTIVE} AND acknowledged IS NULL AND shelved_until <= :now",
    "open": f"{_ACTIVE} AND {_STANDING} AND shelved_until <= :now",
    "unjudged": "verdict IS NULL",
    "shelved": f"{_ACTIVE} AND shelved_until > :now",
    "all": "1",
}
_SAID = "id", "acknowledged", "verdict", "verdict_component", "shelved_until", "event"


class Stored(NamedTuple):
    """An alarm without its line."""

    id: int
    stream: str
    number: int
    first: int
    last: int
    open: bool
    fault: str
    verdict: str | None
    verdict_component: str | None
    judged_until: int | None  # its end when the verdict was given
    event: int | None  # the fleet-wide event that stands for it
    channel: int | None


_STORED = ", ".join(Stored._fields)


class AlarmLog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.announcing = False  # whether somebody empties the outbox
        db.create_function("casefold", 1, lambda text: (text or "").casefold(), deterministic=True)

    def save(self, alarm: Told) -> tuple[int, bool]:
        """Add or update an alarm. Give its id, and whether it is new."""
        line, place = alarm.line, (alarm.line["recording"], alarm.number)
        cells = tick(line["start"]), tick(line["end"]), line["open"], line["fault"], alarm.channel
        before = self._db.execute(
            "SELECT id, line FROM alarms WHERE stream = ? AND number = ?", place
        ).fetchone()
        number, old = (before[0], json.loads(before[1])) if before else (None, {})
        if number is None:
            number = self._db.execute("INSERT INTO alarms (stream, number) VALUES (?, ?)", place).lastrowid
        self._db.execute(
            "UPDATE alarms SET first = ?, last = ?, open = ?, fault = ?, channel = ?, words = ?, line = ? "
            "WHERE id = ?",
            (*cells, words_of(line), line_as_json(line), number),
        )
        if (
            old.get("fault") != line["fault"]
        ):  # shelving holds for one fault of a stream, however often it comes
            self._db.execute(
                "UPDATE alarms SET shelved_until = (SELECT coalesce(max(shelved_until), 0) FROM alarms "
                "WHERE stream = ?1 AND fault = ?2 AND id != ?3 AND event IS NULL) WHERE id = ?3",
                (place[0], line["fault"], number),
            )
        if not old or any(old[key] != line[key] for key in _NEWS):
            self._announce(line | {"id": number})
        return number or 0, not before

    def end(self, number: int) -> None:
        query = "UPDATE alarms SET open = 0, line = json_set(line, '$.open', json('false')) WHERE id = ?"
        self._db.execute(query, (number,))
        for (line,) in self._db.execute("SELECT line FROM alarms WHERE id = ?", (number,)).fetchall():
            self._announce(json.loads(line) | {"id": number})

    def lines(self, newest: int | None = None, **equal: Any) -> list[Record]:
        """The alarms whose `id`, `stream` or `open` are as given, oldest first, with what operators said."""
        return self._lines(
            f"{_conditions(equal)} ORDER BY id DESC LIMIT :most", equal | {"most": newest or -1}
        )[::-1]

    def stored(self, **equal: Any) -> list[Stored]:
        query = f"SELECT {_STORED} FROM alarms WHERE {_conditions(equal)} ORDER BY id"
        return [Stored(*cells) for cells in self._db.execute(query, equal)]

    def listed(
        self, show: Show, search: str, offset: int, limit: int, **equal: Any
    ) -> tuple[int, list[Record]]:
        """How many there are, and one page of them: the unacknowledged first, and then the newest.

        Unless a `stream` or an `event` is given, a fleet-wide event stands for its alarms.
        """
        words = {f"word{number}": word for number, word in enumerate(search.casefold().split()[:10])}
        found = "words || casefold(verdict) || ' ' || casefold(verdict_component)"
        conditions = [_SHOWN[show], _conditions(equal), *(f"instr({found}, :{word})" for word in words)]
        if not words and all(value is None for value in equal.values()):
            conditions.append("+event IS NULL")
        where, values = " AND ".join(conditions), equal | words | {"now": time.time()}
        (total,) = self._db.execute(f"SELECT count(*) FROM alarms WHERE {where}", values).fetchone()
        order = "ORDER BY acknowledged IS NOT NULL, id DESC"
        page = f"id IN (SELECT id FROM alarms WHERE {where} {order} LIMIT :limit OFFSET :offset) {order}"
        return total, self._lines(page, values | {"limit": limit, "offset": offset})

    def with_ids(self, numbers: Sequence[int]) -> list[Record]:
        return self._lines("id IN (SELECT value FROM json_each(:ids))", {"ids": json.dumps(list(numbers))})

    def counts(self) -> dict[str, int]:
        shows: tuple[Show, ...] = "active", "unacknowledged", "open", "shelved"
        sums = ", ".join(f"total({_SHOWN[show]})" for show in shows)
        query = f"SELECT {sums} FROM alarms WHERE {_ACTIVE} AND +event IS NULL"
        return dict(
            zip(shows, map(int, self._db.execute(query, {"now": time.time()}).fetchone()), strict=True)
        )

    def by_stream(self) -> dict[str, tuple[str | None, bool, bool]]:
        """Of streams with active alarms: the fault that stands, and if an open or an ended one is unseen."""
        found: dict[str, tuple[str | None, bool, bool]] = {}
        for name, fault, is_open, unseen in self._db.execute(
            f"SELECT stream, CASE WHEN {_STANDING} THEN coalesce(verdict, fault) END, open, "
            f"{_SHOWN['unacknowledged']} FROM alarms WHERE {_ACTIVE} ORDER BY id",
            {"now": time.time()},
        ):
            standing, new, missed = found.get(name, (None, False, False))
            found[name] = (
                fault or standing,
                new or bool(unseen and is_open),
                missed or bool(unseen and not is_open),
            )
        return found

    def acknowledge(self, number: int) -> None:
        """An event's alarms are acknowledged with it. So are they judged and shelved."""
        now = spell_moment(pd.Timestamp.now("UTC").floor("s"))
        query = "UPDATE alarms SET acknowledged = coalesce(acknowledged, ?2) WHERE id = ?1 OR event = ?1"
        self._db.execute(query, (number, now))

    def judge(self, number: int, fault: str | None, component: str | None) -> None:
        change = "verdict = ?2, verdict_component = ?3, judged_until = last"
        self._db.execute(
            f"UPDATE alarms SET {change} WHERE id = ?1 OR event = ?1", (number, fault, component)
        )

    def shelve(self, number: int, until: float) -> None:
        self._db.execute(
            "UPDATE alarms SET shelved_until = ?2 WHERE event = ?1 OR (stream, fault) = "
            "(SELECT stream, fault FROM alarms WHERE id = ?1)",
            (number, until),
        )

    def recent(self, most: int) -> list[tuple[Stored, Record]]:
        """The streams' open alarms and the newest of the others, with all that share an event with one."""
        chosen = f"SELECT id, event FROM alarms WHERE {_ACTIVE} AND open UNION ALL "
        chosen += "SELECT * FROM (SELECT id, event FROM alarms ORDER BY id DESC LIMIT ?)"
        query = (
            f"WITH chosen AS ({chosen}) SELECT line, {_STORED} FROM alarms WHERE stream != ? "
            "AND (id IN (SELECT id FROM chosen) OR event IN (SELECT event FROM chosen)) ORDER BY id"
        )
        return [
            (Stored(*cells), json.loads(line)) for line, *cells in self._db.execute(query, (most, ALL_ASSETS))
        ]

    def place(self, number: int, event: int | None) -> None:
        """What was said of an event does not hold for an alarm that leaves it."""
        if event is None:
            self._db.execute(
                "UPDATE alarms SET acknowledged = NULL, verdict = NULL, verdict_component = NULL, "
                "shelved_until = 0 WHERE id = ? AND (acknowledged, verdict) IS "
                "(SELECT acknowledged, verdict FROM alarms AS whole WHERE whole.id = alarms.event)",
                (number,),
            )
        seen = "coalesce(acknowledged, (SELECT acknowledged FROM alarms WHERE id = ?1))"
        self._db.execute(
            f"UPDATE alarms SET event = ?1, acknowledged = {seen} WHERE id = ?2", (event, number)
        )

    def drop_empty_events(self) -> None:
        empty = "stream = ? AND NOT EXISTS (SELECT 1 FROM alarms AS own WHERE own.event = alarms.id)"
        for (number,) in self._db.execute(
            f"SELECT id FROM alarms WHERE open AND {empty}", (ALL_ASSETS,)
        ).fetchall():
            self.end(number)
        self._db.execute(f"DELETE FROM alarms WHERE {empty}", (ALL_ASSETS,))

    def last_number(self, stream: str) -> int:
        query = "SELECT coalesce(max(number), 0) FROM alarms WHERE stream = ?"
        return self._db.execute(query, (stream,)).fetchone()[0]

    def outbox(self, after: int, most: int) -> list[tuple[int, str, str]]:
        query = "SELECT id, stream, line FROM outbox WHERE id > ? ORDER BY id LIMIT ?"
        return self._db.execute(query, (after, most)).fetchall()

    def sent(self, messages: Sequence[int]) -> None:
        self._db.executemany("DELETE FROM outbox WHERE id = ?", ((message,) for message in messages))

    def unsent(self) -> int:
        return self._db.execute("SELECT count(*) FROM outbox").fetchone()[0]

    def _announce(self, line: Record) -> None:
        if self.announcing:
            message = line["recording"], line_as_json(line)
            self._db.execute("INSERT INTO outbox (stream, line) VALUES (?, ?)", message)

    def _lines(self, condition: str, values: dict[str, Any]) -> list[Record]:
        lines, now = [], time.time()
        for line, *said in self._db.execute(
            f"SELECT line, {', '.join(_SAID)} FROM alarms WHERE {condition}", values
        ):
            lines.append(own := json.loads(line) | dict(zip(_SAID, said, strict=True)))
            until = own["shelved_until"]
            own["shelved_until"] = (
                spell_moment(pd.Timestamp(int(until), unit="s", tz="UTC")) if until > now else None
            )
        return lines


def words_of(line: Record) -> str:
    """What a search looks through."""
    cells = (line[key] or "" for key in ("recording", "fault", "component", "sensors", "explanation"))
    return " ".join(cells).casefold() + " "


def tick(moment: pd.Timestamp | int) -> int:
    return moment.value if isinstance(moment, pd.Timestamp) else moment


def _conditions(equal: dict[str, Any]) -> str:
    given = [column for column in ("id", "stream", "open", "event") if equal.get(column) is not None]
    return " AND ".join(
        [f"{column} = :{column}" for column in given] + [_ACTIVE] * bool(equal.get("open")) or ["1"]
    )
