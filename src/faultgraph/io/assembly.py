"""From a table to a recording."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from faultgraph.data.labels import label_events
from faultgraph.data.names import counted, listing
from faultgraph.data.recording import Recording
from faultgraph.data.times import duration, nanoseconds
from faultgraph.io.columns import Roles, find_roles
from faultgraph.io.options import Options, matching
from faultgraph.io.series import logged_readings, sampled
from faultgraph.io.tables import NO_TIME, NoReadings, Stamps, Table, encode
from faultgraph.io.time_columns import table_stamps
from faultgraph.io.timeline import Timeline
from faultgraph.io.values import Readings, blanked, by_device, keep_rows, long_readings, wide_readings

_FOOTER = re.compile(
    r"(?i)total|summe|(sum|mean|average|avg|min|max|count|rows|end)\b|export|generated|# |[-=*`]{3}"
)
_FOOTER_ROWS = 10


def assemble(table: Table, label: str | None, options: Options) -> Recording:
    if not table.length:
        raise NoReadings(f"{table.origin} has no rows of readings.")
    roles = find_roles(table, label, options)
    stamps = table_stamps(table, roles, options)
    rows = np.any([each.values != NO_TIME for each in stamps], axis=0) if stamps else _untimed_rows(table)
    labels = None if roles.label is None else encode(table.take(roles.label))
    extract = long_readings if roles.tags else wide_readings
    readings = extract(table, roles, None if rows.all() else rows, options)
    if roles.device is not None and readings.sensors:
        by_device(readings, table, roles.device, rows)
    if not readings.sensors or not rows.any():
        others = f" Left out: {listing(roles.left_out)}." if roles.left_out else ""
        raise NoReadings(f"{table.origin} has no column of numbers that could be a sensor.{others}")
    recording = Recording(
        table.name,
        tuple(readings.sensors),
        readings.values.T,
        units=readings.units,
        notes=(*table.notes, *_omissions(roles, readings, rows), *readings.notes()),
        generated=roles.generated,
        file=table.origin,
        chosen=tuple(
            name for found in matching(options.sensors, readings.sensors).values() for name in found
        ),
        left_out=roles.left_out,
    )
    if stamps:
        timeline = Timeline(stamps[0], options.timezone, table.origin)
        logged, whole = logged_readings(readings, roles, stamps, rows, timeline)
        recording = sampled(
            recording,
            replace(logged, max_gap=duration(options.max_gap, "--max-gap")),
            whole,
            timeline,
            options,
        )
    else:
        recording = replace(recording, values=blanked(keep_rows(readings.values, rows)).T)
    if labels is None:
        return recording
    codes, texts = labels
    codes = _codes_by_time(codes[rows], stamps[0], rows, recording) if stamps else codes[rows]
    return replace(recording, events=label_events(codes, texts))


def _untimed_rows(table: Table) -> np.ndarray:
    """With no time to mark the data, all rows are kept but blank ones, repeated headers and footers."""
    columns = table.held
    if not columns:
        return np.ones(table.length, bool)
    rows = np.zeros(table.length, bool)
    for cells in columns.values():
        rows |= np.concatenate([piece.is_valid().to_numpy(zero_copy_only=False) for piece in cells])
    first = min(columns)
    end = 0
    for piece in columns[first]:
        start, end = end, end + len(piece)
        if pa.types.is_string(piece.type):
            codes, texts = encode([piece])
            rows[start:end] &= np.array(
                [text != table.names[first] or text.isdigit() for text in texts], bool
            )[codes]
            for row in range(max(start, table.length - _FOOTER_ROWS), end):
                rows[row] &= not _FOOTER.match(texts[codes[row - start]])
    return rows


def _omissions(roles: Roles, readings: Readings, rows: np.ndarray) -> Iterator[str]:
    if lost := np.count_nonzero(np.isfinite(readings.values[:, ~rows]).any(axis=0)):
        yield f"Left out {counted(int(lost), 'row')} with numbers but no place in time, such as totals."
    if described := [f'"{name}" ({reason})' for name, reason in roles.left_out.items()]:
        yield f"Left out, as no sensors: {', '.join(described)}."
    if not roles.times and len(readings.sensors) > max(50, len(rows)):
        yield "Has more sensors than rows. If each line holds one sensor, transpose the file."


def _codes_by_time(codes: np.ndarray, stamps: Stamps, rows: np.ndarray, recording: Recording) -> np.ndarray:
    """The label of each of the recording's rows: that of the last table row at or before its time."""
    assert recording.times is not None
    times = stamps.values[rows]
    if np.array_equal(times, nanoseconds(recording.times)):
        return codes
    local = stamps.zone is None and not stamps.utc
    wanted = nanoseconds(recording.times.tz_localize(None) if local else recording.times)
    distinct, first = np.unique(times, return_index=True)
    return codes[first][np.searchsorted(distinct, wanted, "right") - 1]
