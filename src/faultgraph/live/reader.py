"""A message's rows and tags as readings of the model's sensors, by the rules that a file is read by."""

import math
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from faultgraph.data import MAX_SENSORS, closest, match_sensors
from faultgraph.data.clock import LOCAL, UNTIMED, Clock
from faultgraph.data.matching import is_difference
from faultgraph.data.names import counted, heading_key, listing, split_unit
from faultgraph.data.times import duration
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.io.numbers import BAD, SWITCH, read_value
from faultgraph.io.options import Options, new_names, under_new_names
from faultgraph.io.quality import objects, read_headings
from faultgraph.io.tags import TAG
from faultgraph.live.messages import STREAM_KEY, Metric
from faultgraph.live.times import TimeReader
from faultgraph.register.entries import AssetEntry, Form
from faultgraph.register.ordering import longest_silence
from faultgraph.register.rows import Columns, RawReadings
from faultgraph.register.watch import Delivery
from faultgraph.runtime.model import ANY_ASSET, Model

# Of each kind, the first that a row has counts.
_TIME_KEYS = "time", "sourcetimestamp", "t", "timestamp", "datetime", "ts", "date"
_VALUE_KEYS, _UNIT_KEYS = ("value", "val", "v"), ("unit", "units", "uom")
_PARTS_NOTE = "Its first rows have under half the sensors, so each reading is held until that sensor's next."
_UNTIMED_NOTE = 'The rows have no "time", so rows sent twice are taken twice. A rising count will do.'
_MOST_NOTES = 3
_PATH_MARKS = frozenset("./=:")
_SURELY_A_READING = 1e29  # in size; a larger number may be a logger's mark of an overload


Cells = dict[int, float]  # by the sensor's place in the model; NaN or infinite where there is no reading


class Batch(NamedTuple):
    readings: RawReadings  # in the order in which they came
    delivery: Delivery
    notes: list[str]


class _Quality(NamedTuple):
    key: str
    sure: bool  # that it holds quality codes, and no state of the plant


class _RowKeys(NamedTuple):
    """What the keys of a row mean."""

    time: str | None
    sensors: dict[int, str]  # by each sensor's place, its key
    quality: dict[int, list[_Quality]]
    spare: tuple[str, ...]
    plain: bool  # no key gives a unit to convert from, or a quality


class _TagKeys(NamedTuple):
    """What the keys mean in the message of one tag, or in the object that stands for one reading."""

    time: str | None
    tag: str | None
    value: str | None
    unit: str | None
    quality: list[_Quality]


class Reader:
    def __init__(self, model: Model, columns: Columns, options: Options, epoch: Clock = LOCAL) -> None:
        self.model, self.options, self.names = model, options, model.sensors.names
        self._times = TimeReader(options, model.sensors.step_ns or 0, epoch)
        # Gateways often hold readings in single precision.
        self._stand_ins = {*options.missing, *np.array(options.missing, np.float32).tolist()}
        self._units = [unit or split_unit(name)[1] for name, unit in zip(*columns, strict=True)]
        self._max_gap = gap.value if (gap := duration(options.max_gap, "--max-gap")) else None
        # A file's on and off count in a column without numbers. Such a sensor averages between 0 and 1.
        centre = model.assets[ANY_ASSET].baselines[0].relations.terms.centre
        self._switches = [
            0 <= mean <= 1 and not unit for mean, unit in zip(centre, self._units, strict=False)
        ]
        self._layout = lru_cache(maxsize=2 * len(self.names) + 256)(self._new_layout)
        self._place = lru_cache(maxsize=2**14)(self._new_place)
        self._tag_layout = lru_cache(maxsize=256)(self._new_tag_layout)

    def read(self, given: list[Any], stream: str, asset: AssetEntry | None) -> Batch:
        """The next rows of a stream, whose entry is None if it is new. One malformed row refuses them all."""
        clock = asset.clock if asset else None
        form: Form = asset.form if asset else "rows"
        cells, rows = [], []
        notes: dict[str, None] = {}
        tags: dict[str, int | None] = {}  # each one's sensor
        layouts: dict[int, _RowKeys] = {}
        for number, row in enumerate(given):
            try:
                keys = _keys(row)
                layout = self._layout(keys)
                if layout.sensors:
                    found, key, layouts[id(layout)] = self._row(row, layout, notes), layout.time, layout
                    if form == "rows" and type(row) is Metric and self._absent(layout, stream):
                        form = "polled"
                elif (parts := self._tag_layout(keys)).tag and parts.value:
                    found, key = self._tag(row, parts, notes, tags), parts.time
                    form = "tags" if form == "rows" else form
                elif type(row) is Metric or form != "rows":
                    found, tags = {}, tags | dict.fromkeys(layout.spare)
                else:
                    raise InputError(f"It has none of the model's sensors, which are {listing(self.names)}.")
            except InputError as error:
                raise InputError(f"Row {number + 1} of {len(given)}: {error} No row was taken.") from None
            if found:
                rows.append(found)
                cells.append(row[key] if key else UNTIMED)
        if (
            clock is None
            and layouts
            and form == "rows"
            and UNTIMED not in cells
            and self.model.sensors.step_ns
        ):
            # No window of such rows could be answered, unless they are parts of a row.
            lacking = (len(self._absent(layout, stream)) > len(layout.sensors) for layout in layouts.values())
            if all(lacking):
                form, notes[_PARTS_NOTE] = "tags", None
        if tagged := form != "rows":
            cells = [time.time() if cell is UNTIMED else cell for cell in cells]
        clock, times = self._times.read(cells, clock, asset.front if asset else None)
        if tagged and rows and not (clock.timed and self.model.sensors.step_ns):
            raise InputError(
                "Single tags need times, and a model that was trained with times. Send whole rows."
            )
        for layout in layouts.values():
            if layout.spare or len(layout.sensors) < len(self.names):
                notes[self._remark([] if tagged else self._absent(layout, stream), layout.spare)] = None
        if strangers := tuple(tag for tag, place in tags.items() if place is None):
            notes[self._remark([], strangers) + closest(strangers[0], self.names)] = None
        told = list(filter(None, notes))[:_MOST_NOTES]
        if rows and clock is UNTIMED and asset is None:
            told.append(_UNTIMED_NOTE)
        paths = self._new_paths(tags, asset, min(times)) if tags and times else None
        return Batch(
            self._stacked(times, rows, form), Delivery(clock, form, self._max_gap, paths=paths), told
        )

    def _stacked(self, times: list[int], rows: list[Cells], form: Form) -> RawReadings:
        """With NaN for all that is no reading."""
        ticks, places = np.array(times, np.int64), None
        if form == "rows":
            sensors = range(len(self.names))
            cells = [
                [*row.values()] if len(row) == len(sensors) else [row.get(n, math.nan) for n in sensors]
                for row in rows
            ]
            values = np.array(cells, float).reshape(-1, len(sensors))
        else:
            ticks = ticks.repeat([len(row) for row in rows])
            places = np.array([place for row in rows for place in row], np.int64)
            values = np.array([value for row in rows for value in row.values()], float)[:, None]
        values[np.isinf(values)] = math.nan
        return RawReadings(ticks, values, places)

    def _new_paths(self, tags: dict[str, int | None], asset: AssetEntry | None, first: int) -> dict[str, str]:
        """One tag feeds a sensor. Another takes its place only after a break in time, as when renamed."""
        going_on = asset and asset.newest is not None and first - asset.newest <= longest_silence(asset)
        known = asset.paths if asset and going_on else {}
        paths: dict[str, str] = {}
        for tag, place in tags.items():
            if place is not None and not _PATH_MARKS.isdisjoint(tag):
                sensor = self.names[place]
                if (other := paths.setdefault(sensor, known.get(sensor, tag))) != tag:
                    raise InputError(
                        f'The tags {listing([other, tag])} would both feed "{sensor}". Send each device to a '
                        "stream of its own, as POST /rows does for Kepware. No row was taken."
                    )
        return {sensor: tag for sensor, tag in paths.items() if not asset or asset.paths.get(sensor) != tag}

    def _row(self, row: Mapping[str, Any], layout: _RowKeys, notes: dict[str, None]) -> Cells:
        if layout.plain:
            readings = {place: row[key] for place, key in layout.sensors.items()}
            try:  # nearly all rows hold nothing but ordinary numbers
                if math.hypot(*readings.values()) < _SURELY_A_READING and not (
                    self._stand_ins and self._stand_ins.intersection(readings.values())
                ):
                    return readings
            except (TypeError, OverflowError):
                pass
        readings = {}
        for place, key in layout.sensors.items():
            unit, cell = split_unit(str(key))[1], row[key]
            if isinstance(cell, dict) and (parts := self._tag_layout(_keys(cell))).value:
                readings[place] = self._described(place, unit, cell, parts, notes)
            else:
                readings[place] = self._reading(place, unit, cell, notes)
            if self._distrusted(row, layout.quality[place], notes):
                readings[place] = BAD
        return readings

    def _tag(
        self, row: Mapping[str, Any], parts: _TagKeys, notes: dict[str, None], tags: dict[str, int | None]
    ) -> Cells:
        tag = str(row[parts.tag or ""])[:500]
        place = tags[tag] = self._place(tag)
        if place is None:
            return {}
        return {place: self._described(place, split_unit(tag)[1], row, parts, notes)}

    def _described(
        self, place: int, unit: str, cells: Mapping[str, Any], parts: _TagKeys, notes: dict[str, None]
    ) -> float:
        """A reading that comes with its own quality and unit."""
        if self._distrusted(cells, parts.quality, notes):
            return BAD
        unit = str(cells[parts.unit] or unit) if parts.unit else unit
        return self._reading(place, unit, cells[parts.value or ""], notes)

    def _reading(self, place: int, unit: str, cell: Any, notes: dict[str, None]) -> float:
        name, wanted = self.names[place], self._units[place]
        try:
            value = read_value(cell, self.options.missing, unit or wanted, self.options.decimal)
            if math.isnan(value) and isinstance(cell, str) and cell.strip():
                if self._switches[place] and cell.strip().casefold() in SWITCH:
                    return SWITCH[cell.strip().casefold()]
                notes[f'Took a word for a missing reading: "{name}" is {listing([cell])}.'] = None
                return BAD
            return convert(value, unit, wanted, is_difference(name)) if unit else value
        except InputError as error:
            raise InputError(f'"{name}" is in another unit than the model: {error} Send {wanted}.') from None

    def _distrusted(self, cells: Mapping[str, Any], quality: list[_Quality], notes: dict[str, None]) -> bool:
        try:
            return any(objects(cells[key], key, sure, self.options.good_quality) for key, sure in quality)
        except InputError as error:
            notes[f"Took a reading for missing, as {error}"] = None
            return True

    def _new_layout(self, keys: tuple[str, ...]) -> _RowKeys:
        names = list(map(str, keys))
        columns = {
            place: at
            for place, at in enumerate(match_sensors(self.names, self._renamed(names)))
            if at is not None
        }
        taken = set(columns.values())
        free = [key for at, key in enumerate(keys) if at not in taken]
        if (parts := self._tag_layout(keys)).tag in free and parts.value and len(columns) < len(self.names):
            columns = {}  # a tag's message, whose `t`, `v` or `q` is named like a sensor
        when = self._time_key(free)
        graded = {
            keys[at]: (owner, sure or keys[at] in self.options.quality)
            for at, (owner, sure) in read_headings(dict(enumerate(names)), long=False).items()
            if (sure is not None or keys[at] in self.options.quality) and keys[at] in free
        }
        quality = {
            place: [_Quality(key, sure) for key, (owner, sure) in graded.items() if owner in (None, at)]
            for place, at in columns.items()
        }
        same_units = all(
            split_unit(names[at])[1] in ("", self._units[place]) for place, at in columns.items()
        )
        return _RowKeys(
            when,
            {place: keys[at] for place, at in columns.items()},
            quality,
            tuple(str(key) for key in free if key not in (when, STREAM_KEY, *graded)),
            same_units and not any(quality.values()),
        )

    def _new_tag_layout(self, keys: tuple[str, ...]) -> _TagKeys:
        tags = [key for key in keys if key in self.options.tag or TAG.fullmatch(heading_key(str(key)))]
        tag = _first(keys, ("tag",)) or next(iter(tags), None) or _first(keys, ("id", "nodeid"))
        graded = read_headings(dict(enumerate(map(str, keys))), long=True)
        quality = [_Quality(keys[at], True) for at, (_, sure) in graded.items() if sure or keys[at] == "q"]
        return _TagKeys(
            self._time_key(keys), tag, _first(keys, _VALUE_KEYS), _first(keys, _UNIT_KEYS), quality
        )

    def _time_key(self, keys: Any) -> str | None:
        return _first(keys, (heading_key(self.options.time or "time"), *_TIME_KEYS))

    def _new_place(self, tag: str) -> int | None:
        """A gateway may put its own path before the name, as in `Channel1.Device1.flow`."""
        ends = [tag, *(tag[at + 1 :] for at, letter in enumerate(tag) if letter in _PATH_MARKS)]
        return next(
            (at for end in self._renamed(ends) for at in match_sensors([end], self.names) if at is not None),
            None,
        )

    def _renamed(self, names: list[str]) -> list[str]:
        return under_new_names(names, new_names(self.options.rename))

    def _absent(self, layout: _RowKeys, stream: str) -> list[str]:
        used = self.model.asset(stream).screen.used
        return [name for place, name in enumerate(self.names) if used[place] and place not in layout.sensors]

    @staticmethod
    def _remark(absent: list[str], spare: tuple[str, ...]) -> str:
        parts = []
        if absent:
            parts += [f"Took as missing readings, since rows lack them: {listing(absent)}."]
            parts += [closest(absent[0], spare).strip()]
        if spare:
            parts += [f"Left out, as no sensors of the model: {listing(spare)}."]
        return " ".join(filter(None, parts))


def _keys(row: Any) -> tuple[str, ...]:
    if not isinstance(row, (dict, Mapping)):
        raise InputError(f"It is {listing([row])}, and not an object of names and readings.")
    if len(row) > 2 * MAX_SENSORS + 2:
        raise InputError(f"It has {counted(len(row), 'name')}; the limit is {2 * MAX_SENSORS + 2:,}.")
    return tuple(row)


def _first(keys: Any, wanted: tuple[str, ...]) -> str | None:
    headings = {heading_key(str(key)): key for key in reversed(keys)}
    return next((headings[name] for name in wanted if name in headings), None)
