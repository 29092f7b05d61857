"""The sensors' readings out of a wide or a long table, with words and bad quality marked."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from faultgraph.data.limits import check_sensors
from faultgraph.data.names import counted, listing, name_key, split_unit
from faultgraph.data.recording import TEXT
from faultgraph.errors import InputError
from faultgraph.io.columns import Roles, choose
from faultgraph.io.options import Options
from faultgraph.io.quality import bad_rows
from faultgraph.io.tables import BAD, Numbers, Table, encode, parse_numbers

_OVERLOAD = 9e29  # loggers write 1e30, 9.9e37 or the largest float for no reading
_LARGE = 100_000  # rows, from which freed memory is worth handing back at once


@dataclass
class Readings:
    values: np.ndarray  # (column, row); a long table has one column
    sensors: list[str] = field(default_factory=list)
    tags: np.ndarray | None = None  # of a long table: each row's sensor (or device), or -1
    columns: list[int] = field(default_factory=list)  # of a wide table: where each sensor stood
    units: dict[str, str] = field(default_factory=dict)
    words: Counter[str] = field(default_factory=Counter)
    bad_quality: int = 0

    def notes(self) -> list[str]:
        causes = []
        if self.words:
            commonest = listing((word for word, _ in self.words.most_common()), 3)
            causes.append(f"{counted(self.words.total(), 'cell')} with words ({commonest})")
        if self.bad_quality:
            causes.append(f"{counted(self.bad_quality, 'reading')} of bad quality")
        return [f"Took as missing readings: {' and '.join(causes)}."] if causes else []


def wide_readings(table: Table, roles: Roles, rows: np.ndarray | None, options: Options) -> Readings:
    """The sensors' columns, at the `rows` that hold data. Columns of text move to `roles.left_out`."""
    check_sensors(table.origin, len(roles.sensors))
    bad = bad_rows(table, list(roles.quality), options)
    readings = Readings(table.room_for(len(roles.sensors)))
    for column in roles.sensors:
        name, target = table.names[column], readings.values[len(readings.sensors)]
        numbers = parse_numbers(table.take(column), table, name, target)
        _check_one_quantity(table, name, numbers)
        if numbers.switches and not np.isfinite(target).any():
            numbers.read_switches()
        numbers.words.pop(name, None)
        if table.length > _LARGE and table.space is None:
            pa.default_memory_pool().release_unused()
        if numbers.words and np.count_nonzero(np.isfinite(target)) <= min(3, numbers.words.total() / 10):
            roles.left_out[name] = TEXT
            continue
        for quality, owner in roles.quality.items():
            if owner in (None, column):
                readings.bad_quality += _mark(target, bad[quality])
        _mark(target, _stand_ins(target, options))
        readings.words += _among_data(numbers.words, target, rows)
        readings.sensors.append(name)
        readings.columns.append(column)
        if unit := table.units.get(column) or split_unit(name)[1] or next(iter(numbers.units), ""):
            readings.units[name] = unit
    readings.values = readings.values[: len(readings.sensors)]
    return readings


def long_readings(table: Table, roles: Roles, rows: np.ndarray | None, options: Options) -> Readings:
    tags, names = _tags(table, roles.tags, rows)
    kept = choose([name for name in names if name], options, table)
    check_sensors(table.origin, len(kept))
    numbers, *typed = (parse_numbers(table.take(c), table, table.names[c]) for c in roles.sensors)
    values = numbers.values
    for other in typed:  # whole numbers and decimals in columns of their own
        np.copyto(values, other.values, where=np.isnan(values))
    if numbers.switches:
        numbers.read_switches(among=~np.isin(tags, tags[np.isfinite(values)]))
    numeric = {names[tag] for tag in np.unique(tags[np.isfinite(values)])}
    roles.left_out |= {name: TEXT for name in kept if name not in numeric}
    sensors = {name: place for place, name in enumerate(name for name in kept if name in numeric)}
    tags = np.array([sensors.get(name, -1) for name in names], np.int32)[tags]

    readings = Readings(
        values[None], list(sensors), tags, words=_among_data(numbers.words, values, tags >= 0)
    )
    for bad in bad_rows(table, list(roles.quality), options).values():
        readings.bad_quality += _mark(values, bad & (tags >= 0))
    _mark(values, _stand_ins(values, options) | np.isnan(values))  # a logged blank ends a hold too
    if roles.unit is not None:
        codes, units = encode(table.take(roles.unit))
        firsts = zip(*np.unique(tags, return_index=True), strict=True)
        readings.units = {
            readings.sensors[t]: units[codes[row]] for t, row in firsts if t >= 0 and units[codes[row]]
        }
    return readings


def by_device(readings: Readings, table: Table, column: int, rows: np.ndarray) -> None:
    """Make each device's share of a wide table's columns sensors of their own."""
    tags, names = _tags(table, [column], rows)
    devices = [name for name in names if name]
    check_sensors(table.origin, len(devices) * len(readings.sensors))
    readings.tags = np.array([devices.index(name) if name else -1 for name in names], np.int32)[tags]
    readings.units = {f"{d} {name}": unit for d in devices for name, unit in readings.units.items()}
    readings.sensors = [f"{device} {name}" for device in devices for name in readings.sensors]


def keep_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The (column, row) values at those rows, moved up in place."""
    count = np.count_nonzero(rows)
    if count < len(rows):
        for column in values:
            column[:count] = column[rows]
    return values[:, :count]


def blanked(values: np.ndarray) -> np.ndarray:
    """The (column, row) values with words, bad quality and infinities as NaN, in place."""
    for column in values:
        column[np.isinf(column)] = np.nan
    return values


def _stand_ins(values: np.ndarray, options: Options) -> np.ndarray:
    huge = (values > _OVERLOAD) | (values < -_OVERLOAD)
    return huge | np.isin(values, options.missing) if options.missing else huge


def _mark(values: np.ndarray, bad: np.ndarray) -> int:
    if not bad.any():
        return 0
    count = np.count_nonzero(bad & np.isfinite(values))
    values[bad] = BAD
    return int(count)


def _among_data(words: Counter[str], values: np.ndarray, rows: np.ndarray | None) -> Counter[str]:
    """Words in footers and repeated headers are no missing readings. They are the rarest, so those go."""
    if rows is None or not words:
        return words
    room = int(np.count_nonzero(values[rows] == BAD))
    kept: Counter[str] = Counter()
    for word, count in words.most_common():
        kept[word] = min(count, room - kept.total())
    return +kept


def _check_one_quantity(table: Table, name: str, numbers: Numbers) -> None:
    if len(numbers.units) > 1:
        units = listing(sorted(numbers.units))
        raise InputError(f'{table.origin}: "{name}" mixes the units {units}. Export it in one.')
    if numbers.words and (moved := sorted(numbers.words.keys() & set(table.names) - {name})):
        raise InputError(
            f'{table.origin}: a second header puts "{moved[0]}" in the column of "{name}". '
            "Save each export in a file of its own."
        )


def _tags(table: Table, columns: list[int], rows: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and each code's sensor name; the name is empty for rows that hold no data."""
    codes, names = encode(table.take(columns[-1]))
    if "" in names and (blank := codes == names.index("")).mean() > 0.5:  # printed once, over its rows
        codes = codes[np.maximum.accumulate(np.where(blank, 0, np.arange(len(codes))))]
    names = ["" if name.startswith("$RT_") else name for name in names]  # WinCC's marks of its own runtime
    if rows is not None:
        codes[~rows] = len(names)
        present = set(np.unique(codes).tolist())
        names = [name if code in present else "" for code, name in enumerate([*names, ""])]
    for column in columns[:-1]:
        prefix_codes, prefixes = encode(table.take(column))
        pairs, paired = np.unique(codes.astype(np.int64) * len(prefixes) + prefix_codes, return_inverse=True)
        parts = [(prefixes[pair % len(prefixes)], names[pair // len(prefixes)]) for pair in pairs]
        if (
            max(Counter(name for _, name in parts if name).values(), default=0) > 1
        ):  # the tag alone is not enough
            codes, names = paired, [f"{prefix} {name}".strip() if name else "" for prefix, name in parts]
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(name_key(name), name) for name in names]
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    return np.array([places[name] for name in names], np.int32)[codes], list(places)
