"""What each column of a table is for: time, label, asset, tag, unit, quality, a sensor, or none of these."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from faultgraph.data.names import heading_key, listing, name_key, split_unit
from faultgraph.data.recording import TEXT
from faultgraph.data.times import NO_TIME
from faultgraph.data.units import is_unit
from faultgraph.errors import InputError
from faultgraph.io.dates import Stamps
from faultgraph.io.numbers import is_reading
from faultgraph.io.options import Options, matching
from faultgraph.io.quality import quality_columns
from faultgraph.io.spelling import WHOLE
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


class Roles:
    """Every column by its place in the table. Each is given one role, or is left out for a reason."""

    def __init__(self, table: Table, label: str | None, options: Options) -> None:
        self._table, names = table, table.names
        self.label = table.find([label] if label else [], "--label")[:1]
        self.asset, self.tags, self.values = (
            table.named(options, name) for name in ("asset", "tag", "value")
        )
        marks = [
            column for column, name in enumerate(names) if (name, *table.samples[column][:1]) == GENERATED
        ]
        self.generated = bool(marks)
        self.left_out: dict[str, str] = {}
        self.quality: dict[int, int | None] = {}  # to its sensor's column, or None for the whole row
        self._by_hand, ignored = _named_in_full(table, options.sensors), _named_in_full(table, options.ignore)
        taken = {*self.label, *self.asset, *self.tags, *marks, *ignored}
        self._free = {column: heading_key(name) for column, name in enumerate(names) if column not in taken}

        self.stamps = self._times(options)  # by their column: none, one, or one before each sensor
        dated = [stamps.values != NO_TIME for stamps in self.stamps.values()]
        self.rows = np.any(dated, axis=0) if dated else _untimed_rows(table)  # which hold data
        counts = {c: why for c in self._open() if (why := _why_no_sensor(self._free[c], table.samples[c]))}
        for column, reason in counts.items():
            self._leave_out([column], reason)
        usual = self.values or [column for column, key in self._free.items() if VALUE.fullmatch(key)]
        usual = sorted(usual, key=lambda column: column not in self._numeric())
        self.unit = self._quality_and_tags(usual, list(counts), options)
        self.long = self._values(usual)  # a row has one value, of the sensor that its tags name

    def _open(self) -> list[int]:
        """The columns that have no role yet, and that the user has not named as readings."""
        return [c for c in self._free if c not in self._by_hand and c not in self.values]

    def _numeric(self) -> list[int]:
        return [column for column in self._free if any(map(is_reading, self._table.samples[column]))]

    def _leave_out(self, columns: Iterable[int], reason: str | None) -> None:
        for column in list(columns):
            if self._free.pop(column, None) is not None and reason:
                self.left_out[self._table.names[column] or f"column {column + 1}"] = reason

    def _times(self, options: Options) -> dict[int, Stamps]:
        table = self._table
        found = find_time_columns(
            table, {c: k for c, k in self._free.items() if c not in self.values}, options
        )
        stamps = read_times(table, found, options)
        self._leave_out(found.used, None if stamps else "a count and no date, so rows are numbered from 0")
        unused = [column for column in found.unused if column not in self._by_hand]
        self._leave_out(unused, "a time" if stamps else "a time without a date")
        self._leave_out((c for c in self._free if not table.names[c] and not table.samples[c]), None)
        return dict(zip(found.used, stamps, strict=False))

    def _quality_and_tags(self, usual: list[int], counts: list[int], options: Options) -> list[int]:
        """Find those, and return the column of units if there is one. `usual` are headed like values."""
        table, free, stamps = self._table, self._free, list(self.stamps.values())
        tagged = bool(self.tags) or any(map(TAG.fullmatch, free.values()))
        long = len(stamps) <= 1 and bool(usual) and (len(usual) == 1 or tagged)
        headless = len(stamps) == 1 and table.names[0] == "1" and len(self._numeric()) < len(free)
        self.quality = quality_columns(
            table, [c for c in free if c not in self._by_hand], long or headless, options
        )
        self._leave_out(self.quality, None)
        long = long or len(self._numeric()) == 1
        # A column "Unit" may as well say which air handling unit, as with A, B and C.
        units = [column for column in self._open() if long and _UNIT.fullmatch(free[column])]
        sure = [c for c in units if any(len(cell) > 1 and is_unit(cell) for cell in table.samples[c])]
        if len(stamps) <= 1:
            others = [
                c for c in self._open() if c not in usual + sure and not _TYPED_VALUE.fullmatch(free[c])
            ]
            search = TagSearch(table, self.rows, stamps[0].values if stamps else None, self._numeric(), long)
            found = search.among(others + counts, self.asset + self.tags)
            for column in (column for column in found if not TAG.fullmatch(free.get(column, ""))):
                table.notes.append(f'Took "{table.names[column]}" for the names of the sensors.')
            self.tags = found + self.tags
            table.form["tag"] = [table.names[column] for column in self.tags]
        if self.tags and not stamps:
            raise InputError(
                f"{table.origin} has a row for each sensor, and no dates. Name theirs with --time."
            )
        self._leave_out([*self.tags, *units], None)
        return [column for column in units if column not in self.tags][:1]

    def _values(self, usual: list[int]) -> bool:
        table, free, names = self._table, self._free, self._table.names
        self._leave_out(
            (column for column in self._open() if names[column] in table.partitions), "a partition"
        )
        self._leave_out(
            (c for c in self._open() if self.tags and c not in usual and names_in(table, c)), TEXT
        )
        long = bool(self.tags) and len(free) == 1
        if self.values or (usual and any(TAG.fullmatch(heading_key(names[column])) for column in self.tags)):
            typed = [column for column in free if _TYPED_VALUE.fullmatch(free[column])]
            long = bool(self.tags) and not self.values[1:]
            self.values = self.values or (typed if usual[0] in typed else usual[:1])
            self._leave_out((c for c in free if c not in self.values), f'beside "{names[usual[0]]}"')
        self.values = list(free)
        for column in self.values:
            if len(self.stamps) > 1 and (not names[column] or VALUE.fullmatch(free[column])):
                names[column] = names[column - 1]  # the tag stands over its times
            names[column] = names[column] or f"column {column + 1}"
        for name, count in Counter(names[column] for column in self.values).items():
            if count > 1:
                _tell_apart(table, [column for column in self.values if names[column] == name])
        return long


def _tell_apart(table: Table, columns: list[int]) -> None:
    """Name the columns that share a heading by their units, if those differ, or else by their order."""
    heading, units = table.names[columns[0]], [table.units.get(column, "") for column in columns]
    name = split_unit(heading)[0]
    by_unit = len(set(units)) == len(units) and all(map(is_unit, units))
    for place, column in enumerate(columns):
        numbered = f"{name} ({place + 1}){heading.removeprefix(name)}"
        table.names[column] = f"{name} [{units[place]}]" if by_unit else numbered
    table.notes.append(f'Named the columns "{heading}" {listing(table.names[column] for column in columns)}.')


def _named_in_full(table: Table, patterns: Sequence[str]) -> set[int]:
    """A pattern with * chooses among sensors, and leaves the columns of times and tags alone."""
    found = (
        (p, name)
        for p, matches in matching(patterns, table.names).items()
        if "*" not in p
        for name in matches
    )
    names = {name for p, name in found if table.names.count(name) == 1 or name_key(p) == name_key(name)}
    return {column for column, name in enumerate(table.names) if name in names}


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
