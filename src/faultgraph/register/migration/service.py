"""The service's states of 0.1.0 and 0.2.0: formats 1 and 2."""

import datetime as dt
import json
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data.clock import Clock
from faultgraph.errors import InputError
from faultgraph.register import schema
from faultgraph.register.alarm import ALL_ASSETS, SEPARATOR, Alarm, Verdict
from faultgraph.register.entries import AssetEntry
from faultgraph.register.outbox import MQTT
from faultgraph.register.rows import Columns, RawReadings, merged
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import Statement

OF_THE_SERVICE = 1, 2

_SINCE = re.compile(r" since (row \d+|\d+ \w+ \d\d:\d\d)")


def convert_service_state(register: Register, version: int, columns: Columns | None) -> None:
    """Format 1 does not name its sensors: they are taken to be the model's `columns`."""
    db = register.db
    tables = _names(db, "table")
    for index in _names(db, "index"):
        db.execute(f'DROP INDEX "{index}"')
    for table in tables:
        db.execute(f'ALTER TABLE "{table}" RENAME TO "old_{table}"')
    schema.create(db)
    for asset, readings in _streams_of_1(register, columns) if version == 1 else _streams_of_2(register):
        _add_asset(register, asset, readings)
    cursor = db.execute("SELECT * FROM old_alarms ORDER BY id")
    for cells in cursor.fetchall():
        _add_alarm(register, dict(zip((column[0] for column in cursor.description), cells, strict=True)))
    # No later alarm may take the id of one that was deleted.
    db.execute(
        "INSERT INTO sqlite_sequence SELECT 'alarms', 0 WHERE NOT EXISTS (SELECT 1 FROM alarms)",
    )
    db.execute(
        "UPDATE sqlite_sequence SET seq = (SELECT max(seq) FROM sqlite_sequence "
        "WHERE name IN ('alarms', 'old_alarms')) WHERE name = 'alarms'"
    )
    db.execute("INSERT INTO outbox SELECT id, ?, stream, line FROM old_outbox", (MQTT,))
    if version == 2:
        db.execute("INSERT INTO set_aside SELECT * FROM old_set_aside")
        origin = json.loads(schema.one(db, "SELECT content FROM old_origin") or "{}")
        register.set_fact("reading", origin.get("reading", {}))
    register.rows.write()
    for table in tables:
        db.execute(f'DROP TABLE "old_{table}"')


def _names(db: sqlite3.Connection, kind: str) -> list[str]:
    query = (
        "SELECT name FROM sqlite_master WHERE type = ? AND name NOT LIKE 'sqlite%' AND name NOT LIKE '%\"%'"
    )
    return [name for (name,) in db.execute(query, (kind,))]


def _streams_of_1(register: Register, columns: Columns | None) -> Iterator[tuple[AssetEntry, RawReadings]]:
    db = register.db
    size = schema.one(db, "SELECT length(readings) / 8 FROM old_rows")
    if columns is None or size not in (None, len(columns.sensors)):
        given = f", and the model has {len(columns.sensors)}" if columns else ""
        raise InputError(
            f"holds rows of {size} sensors from faultgraph 0.1{given}. "
            "Serve the model that wrote it once, and change the model after that"
        )
    register.rows.use(columns)
    query = "SELECT * FROM old_streams JOIN old_checkpoints USING (stream)"
    for name, heard, content in db.execute(query).fetchall():
        found = db.execute("SELECT number, time, readings FROM old_rows WHERE stream = ? ORDER BY 1", (name,))
        numbers, times, readings = zip(*found, strict=True)
        values = np.frombuffer(b"".join(readings), "<f8").reshape(len(times), -1)
        clock = Clock(**json.loads(content)[1]["clock"][1])
        yield AssetEntry(name, clock, heard=heard, rows=numbers[-1] + 1), RawReadings(np.array(times), values)


def _streams_of_2(register: Register) -> Iterator[tuple[AssetEntry, RawReadings]]:
    """Its blocks keep their columns, unless the stream came in tags. The rest of its rows are given."""
    db, layouts = register.db, {}
    for number, text in db.execute("SELECT * FROM old_layouts").fetchall():
        sensors, units = json.loads(text)
        layouts[number] = Columns(tuple(sensors), tuple(units.get(sensor, "") for sensor in sensors))
        db.execute("INSERT INTO columns VALUES (?, ?)", (number, json.dumps(layouts[number])))
    register.rows.refresh()
    columns = register.rows.columns
    db.execute("CREATE INDEX old_journal_by_stream ON old_journal (stream)")
    db.execute(
        "INSERT INTO blocks SELECT NULL, stream, first, last, count, layout, 0, content FROM old_blocks"
    )
    counts = dict(db.execute("SELECT stream, max(number + count) FROM old_blocks GROUP BY stream").fetchall())
    for name, heard, text in db.execute("SELECT * FROM old_streams").fetchall():
        entrance, folded = json.loads(text), counts.get(name, 0)
        query = "SELECT heard, content FROM old_journal WHERE stream = ? AND number >= ? ORDER BY id"
        entries = db.execute(query, (name, folded)).fetchall()
        readings = columns.unpacked(b"".join(content for _, content in entries), False)
        asset = AssetEntry(name, Clock(**entrance["clock"]), heard=max([heard, *(at for at, _ in entries)]))
        held = [(time, *cell) for time, cells in entrance.get("held", ()) for cell in cells]
        if tags := entrance.get("tags"):
            latest = zip(entrance["tag_times"], tags["held"], strict=True)
            held += [
                (time, place, value) for place, (time, value) in enumerate(latest) if tags["recent"][place]
            ]
            readings = merged([_changes(merged([register.rows.between(asset), readings])), _tags(held)])
            db.execute("DELETE FROM blocks WHERE asset = ?", (name,))
            asset = replace(asset, form="tags", step=tags["step"], max_gap=tags["max_gap"])
        else:
            readings = merged([readings, _rows(_tags(held), len(columns.sensors))])
        asset.rows, asset.doubted = folded + readings.size, min(entrance.get("doubted", ()), default=None)
        yield asset, readings


def _tags(cells: list[tuple[int, int, float]]) -> RawReadings:
    times, places, values = zip(*cells, strict=True) if cells else ((), (), ())
    readings = np.array(values, float)[:, None]
    return RawReadings(
        np.array(times, np.int64), np.where(np.isinf(readings), np.nan, readings), np.array(places, int)
    )


def _rows(tags: RawReadings, sensors: int) -> RawReadings:
    times, rows = np.unique(tags.times, return_inverse=True)
    values = np.full((len(times), sensors), np.nan)
    values[rows, tags.places] = tags.values[:, 0]
    return RawReadings(times, values)


def _changes(rows: RawReadings) -> RawReadings:
    """That release kept tags on the step. A value that it held was not sent again."""
    changed = np.diff(np.nan_to_num(rows.values, nan=1e300), axis=0, prepend=1e300) != 0
    numbers, places = np.nonzero(changed)
    return RawReadings(rows.times[numbers], rows.values[numbers, places, None], places)


def _add_asset(register: Register, asset: AssetEntry, readings: RawReadings) -> None:
    kept, db = register.rows, register.db
    kept.add_blocks(asset, readings)
    kept.save(asset)
    asset.newest = asset.front = schema.one(db, "SELECT max(last) FROM blocks WHERE asset = ?", asset.name)
    found = db.execute("SELECT last, line FROM old_windows WHERE stream = ? ORDER BY last", (asset.name,))
    windows = [json.loads(line) | {"end": last} for last, line in found.fetchall()]
    for names, alike in groupby(windows, tuple):  # another model gave other columns
        lines = list(alike)
        block = {name: [line[name] for line in lines] for name in names if name != "recording"}
        register.windows.add(asset.name, block | {"start": [_tick(start) for start in block["start"]]})


def _add_alarm(register: Register, old: dict[str, Any]) -> None:
    line = json.loads(old["line"])
    findings = _SINCE.sub("", line["explanation"].removeprefix(line["fault"]).partition(": ")[2], 1)
    told = ("fault", "component", "confidence", "severity", "unit", "trend", "size", "check")
    statement = Statement(
        **{name: line[name] for name in told if line.get(name) not in (None, "")},
        sensors=_parts(line["sensors"]),
        rules=_parts(line["rules"]),
        number=old.get("number", 0),
        start=old["first"],
        raised=_tick(line.get("raised") or line["start"]),
        end=old["last"],
        open=old["open"],
        findings=_parts(findings),
    )
    verdict, shelved = None, old.get("shelved_until")
    if old["verdict"]:
        until = old.get("judged_until") or old["last"]
        verdict = Verdict(fault=old["verdict"], component=old["verdict_component"], until=until)
    alarm = Alarm(
        id=register.alarms.new_id(old["id"]),
        asset=old["stream"],
        statement=statement,
        frozen=True,
        pinned=True,
        event=old.get("event"),
        acknowledged=old["acknowledged"],
        verdict=verdict,
        shelved_until=dt.datetime.fromtimestamp(shelved, dt.UTC) if shelved else None,
    )
    if shelved and alarm.asset != ALL_ASSETS:
        register.alarms.set_shelf(alarm, alarm.shelved_until)
    register.alarms.put(alarm, None)


def _parts(cell: str | None) -> tuple[str, ...]:
    return tuple(cell.split(SEPARATOR)) if cell else ()


def _tick(moment: str | int) -> int:
    return pd.Timestamp(moment).value if isinstance(moment, str) else moment
