"""What each column of a table is for: time, label, asset, tag, unit, quality, a sensor, or none of these."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from faultgraph.data.names import heading_key, is_unit
from faultgraph.data.recording import TEXT
from faultgraph.data.times import NO_TIME
from faultgraph.errors import InputError
from faultgraph.io.dates import Stamps
from faultgraph.io.numbers import SWITCH
from faultgraph.io.options import Options, matched, matching
from faultgraph.io.quality import quality_columns
from faultgraph.io.spelling import WHOLE, is_value
from faultgraph.io.tables import Table, encode
from faultgraph.io.tags import TAG, TagSearch, names_in
from faultgraph.io.time_columns import find_time_columns, read_times
from faultgraph.io.writing import GENERATED

VALUE = re.compile(
    r"(v|var|tag|raw|num|numeric|real|float|ip|iptrend|present)?(value|val)|reading|(mess|ist)?wert|valeur|"
    r"valore?|värde|værdi|verdi|waarde|arvo|wartość|hodnota|значение|值"
)
_TYPED_VALUE = re.compile(r"(int|long|bool|float|double|real)(value|val|v)")
_UNIT = re.compile(r"(eng|engineering)?units?|uom|einheit|enhet|enhed|eenheid|unité|unidad")
_ROW_NUMBER = re.compile(
    r"unnamed\d+|level0|index|idx|row|(row|line|record|sample|seq|scan)(no|nr|num|number|id|index)"
)
_MAYBE_ROW_NUMBER = re.compile(r"|id|no|nr|line|record|sample|seq|scan")  # or a fan, or nitric oxide
_LABEL = re.compile(
    r".*groundtruth.*|.*fault(flag|label).*|(is|has)?(label|fault|faulty|class|anomaly)s?(id|code|no|number|type|name)?"
)
_FOOTER = re.compile(
    r"(?i)total|summe|(sum|mean|average|avg|min|max|count|rows|end)\b|export|generated|# |[-=*`]{3}"
)
_FOOTER_ROWS = 10


@dataclass
class Roles:
    """Every column by its place in the table, and the rows that hold data."""

    rows: np.ndarray
    stamps: dict[int, Stamps]  # by the column that they are from: none, one, or one before each sensor
    label: list[int]
    asset: list[int]
    tags: list[int]
    values: list[int] = field(default_factory=list)
    long: bool = False  # a row has one value, of the sensor that its tags name
    unit: list[int] = field(default_factory=list)
    quality: dict[int, int | None] = field(default_factory=dict)  # to its sensor, or None for the whole row
    left_out: dict[str, str] = field(default_factory=dict)
    generated: bool = False


def find_roles(table: Table, label: str | None, options: Options) -> Roles:
    names, samples = table.names, table.samples
    labels = table.find([label] if label else [], "--label")[:1]
    assets, tags, values = (table.named(options, option) for option in ("asset", "tag", "value"))
    marks = [column for column, name in enumerate(names) if (name, *samples[column][:1]) == GENERATED]
    by_hand, ignored = (
        {name for pattern, found in matching(given, names).items() if "*" not in pattern for name in found}
        for given in (options.sensors, options.ignore)
    )
    taken = {*labels, *assets, *tags, *marks}
    free = {c: heading_key(name) for c, name in enumerate(names) if c not in taken and name not in ignored}

    clock = find_time_columns(table, {c: key for c, key in free.items() if c not in values}, options)
    stamps = read_times(table, clock, options)
    rows = np.any([each.values != NO_TIME for each in stamps], axis=0) if stamps else _untimed_rows(table)
    roles = Roles(
        rows, dict(zip(clock.used, stamps, strict=False)), labels, assets, tags, generated=bool(marks)
    )

    def leave_out(columns: list[int], reason: str) -> None:
        roles.left_out |= {
            names[c] or f"column {c + 1}": reason for c in columns if free.pop(c, None) is not None
        }

    leave_out([] if stamps else clock.used, "a count and no date, so rows are numbered from 0")
    leave_out(
        [c for c in clock.unused if names[c] not in by_hand], "a time" if stamps else "a time without a date"
    )
    free = {c: key for c, key in free.items() if c not in clock.used and (names[c] or samples[c])}
    for column in [column for column in free if names[column] not in by_hand and column not in values]:
        if reason := _why_no_sensor(free[column], samples[column]):
            leave_out([column], reason)

    def open_columns() -> list[int]:
        return [c for c in free if names[c] not in by_hand and c not in values and c not in roles.quality]

    def numeric() -> list[int]:
        return [c for c in free if c not in roles.quality and any(map(_is_reading, samples[c]))]

    usual = values or sorted((c for c in free if VALUE.fullmatch(free[c])), key=lambda c: c not in numeric())
    tagged = bool(tags) or any(map(TAG.fullmatch, free.values()))
    long = len(stamps) <= 1 and (len(usual) == 1 or tagged) and bool(usual)
    unnamed = (
        len(stamps) == 1 and names[0] == "1" and len(numeric()) < len(free)
    )  # a long table without a header
    roles.quality = quality_columns(
        table, [c for c in free if names[c] not in by_hand], long or unnamed, options
    )
    long = long or len(numeric()) == 1
    units = [c for c in open_columns() if long and _UNIT.fullmatch(free[c])]
    if len(stamps) <= 1:
        candidates = [
            c for c in open_columns() if c not in usual and not (c in units and any(map(is_unit, samples[c])))
        ]
        candidates = [
            c for c in candidates if not _LABEL.fullmatch(free[c]) and not _TYPED_VALUE.fullmatch(free[c])
        ]
        times = stamps[0].values if stamps else None
        found = TagSearch(table, rows, times, [*usual, *numeric()], long).among(candidates, assets + tags)
        roles.tags = found + tags
        table.form["tag"] = [names[column] for column in roles.tags]
        for column in found:
            if not TAG.fullmatch(free.pop(column)):
                table.notes.append(f'Took "{names[column]}" for the names of the sensors.')
    if roles.tags and not stamps:
        raise InputError(
            f"{table.origin} has a row for each sensor, and no dates. Name their column with --time."
        )
    roles.unit = [column for column in units if free.pop(column, None) is not None][:1]
    leave_out([column for column in open_columns() if names[column] in table.partitions], "a partition")

    leave_out([c for c in open_columns() if roles.tags and c not in usual and names_in(table, c)], TEXT)

    roles.values = [column for column in free if column not in roles.quality]
    roles.long = bool(roles.tags) and len(roles.values) == 1
    if values or (usual and any(TAG.fullmatch(heading_key(names[column])) for column in roles.tags)):
        typed = [column for column in free if _TYPED_VALUE.fullmatch(free[column])]
        roles.values = values or (typed if usual[0] in typed else usual[:1])
        roles.long = bool(roles.tags) and not values[1:]
        leave_out([c for c in numeric() if c not in roles.values], f'beside "{names[usual[0]]}"')
        leave_out([c for c in free if c not in roles.values and c not in roles.quality], TEXT)
    for column in roles.values:
        if len(stamps) > 1 and (not names[column] or VALUE.fullmatch(free[column])):
            names[column] = names[column - 1]  # the tag stands over its times
        names[column] = names[column] or f"column {column + 1}"
    for name, count in Counter(names[column] for column in roles.values).items():
        if count > 1 and (not options.sensors or matched(options.sensors, [name])):
            raise InputError(f'{table.origin} has {count} columns named "{name}". Rename or --ignore them.')
    return roles


def _is_reading(cell: str) -> bool:
    return is_value(cell) or cell.casefold() in SWITCH


def _untimed_rows(table: Table) -> np.ndarray:
    """With no time to mark the data, all rows are kept but blank ones, repeated headers and footers."""
    if table.first_line is None:
        return np.ones(table.length, bool)
    rows = np.any([pc.is_valid(cells).to_numpy() for cells in table.columns], axis=0)
    if table.columns[0].type == "string":
        codes, texts = encode(table.columns[0])
        rows &= np.array([text != table.names[0] or text.isdigit() for text in texts], bool)[codes]
        rows[-_FOOTER_ROWS:] &= [not _FOOTER.match(texts[code]) for code in codes[-_FOOTER_ROWS:]]
    return rows


def _why_no_sensor(key: str, sample: list[str]) -> str | None:
    if not sample or not all(
        WHOLE.fullmatch(cell) or cell.casefold() in ("true", "false") for cell in sample
    ):
        return None
    numbers = [int(cell) for cell in sample if cell.isdecimal() and len(cell) < 20]
    in_sequence = len(set(numbers)) == len(sample) and sorted(numbers) in (numbers, numbers[::-1])
    if _ROW_NUMBER.fullmatch(key) or (_MAYBE_ROW_NUMBER.fullmatch(key) and in_sequence):
        return "row numbers"
    return "a flag that gives the label away" if _LABEL.fullmatch(key) else None
