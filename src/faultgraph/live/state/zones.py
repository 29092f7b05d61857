"""Giving a stream of local times the zone that --timezone names."""

import json
from zoneinfo import ZoneInfo

import numpy as np

from faultgraph.data.times import NO_TIME, nanoseconds
from faultgraph.io.timeline import both_readings
from faultgraph.live.clock import Clock
from faultgraph.live.messages import as_json
from faultgraph.live.ordering import Entrance
from faultgraph.live.state.store import Store

_MOMENTS = "start", "end", "raised"


def place_in_zone(store: Store, name: str, entrance: Entrance, zone: str) -> bool:
    """Rewrite all its times; the journal must be empty. False if one of them does not exist in that zone."""
    db, clock = store.db, Clock("a time with a zone", named=zone)

    def placed(times: list[int] | np.ndarray) -> np.ndarray:
        return nanoseconds(both_readings(np.array(times, np.int64), ZoneInfo(zone))[0])

    def told(text: str) -> str:
        line = json.loads(text)
        moments = {key: np.datetime64(line[key], "ns").item() for key in _MOMENTS if key in line}
        return as_json(
            line | dict(zip(moments, map(clock.moment, placed([*moments.values()]).tolist()), strict=True))
        )

    rows, reached = store.rows.numbered(name), entrance.reached or 0
    times = placed([*rows.times, reached])
    if NO_TIME in times:
        return False
    db.execute("DELETE FROM blocks WHERE stream = ?", (name,))
    for part in np.split(np.arange(len(rows.times)), np.flatnonzero(np.diff(rows.numbers) > 1) + 1):
        if len(part):
            store.rows.add_blocks(name, int(rows.numbers[part[0]]), times[part], rows.values[part])
    windows = db.execute("SELECT last, line FROM windows WHERE stream = ?", (name,)).fetchall()
    db.execute("DELETE FROM windows WHERE stream = ?", (name,))
    for last, (_, line) in zip(placed([last for last, _ in windows]).tolist(), windows, strict=True):
        db.execute("REPLACE INTO windows VALUES (?, ?, ?)", (name, last, told(line)))
    query = "SELECT id, line, first, last, coalesce(judged_until, last) FROM alarms WHERE stream = ?"
    for number, line, *ticks in db.execute(query, (name,)).fetchall():
        change = *placed(ticks).tolist(), told(line), number
        db.execute("UPDATE alarms SET first = ?, last = ?, judged_until = ?, line = ? WHERE id = ?", change)
    entrance.shift(int(times[-1]) - reached)
    entrance.clock = clock
    return True
