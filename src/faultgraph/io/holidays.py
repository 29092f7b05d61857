"""The holidays that a user names: regions, dates, and files of dates."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from faultgraph.data.holidays import is_region
from faultgraph.data.names import listing
from faultgraph.data.recording import Recording
from faultgraph.data.times import DAY, NO_TIME
from faultgraph.errors import InputError
from faultgraph.io.dates import parse_times
from faultgraph.io.log_columns import span_columns
from faultgraph.io.options import Options
from faultgraph.io.sources import find_sources
from faultgraph.io.spelling import DAY_IN_TEXT
from faultgraph.io.tables import Table, encode, read_tables

_UNTIL = r"\s*(?:[-–—/]|\.\.+|to|until|through|bis)\s*"
# "25.12." or "25 December" with no year, and the "24.-" of "24.-26.12.2025"
_PART_OF_DATE = re.compile(
    rf"(?i)\b\d\d?[-./]\d\d?\b|\d\.?{_UNTIL}\0|\0{_UNTIL}\d\d?\b(?!:)|"
    r"^\W*(?:\d\d?\w{0,2}\.? [^\W\d]{3,9}|[^\W\d]{3,9}\.? \d\d?\w{0,2})\W*$"
)
_TIME_OF_DAY = re.compile(r"(?i)(?<=\0)[T ]\d\d?[:.]\d\d[:.\d]*(?: ?[ap]m)?(?:Z| ?[+-]\d\d:?\d\d)?")
_SERIAL = re.compile(r"\b[3-5]\d{4}\b")  # as a spreadsheet counts days
_TOTAL = re.compile(r"(?i)(grand )?(total|sum|summe|page|seite)\b")
_LONGEST_RANGE = 366  # days


class _Line(NamedTuple):
    place: str
    first: str  # dates as they are written
    last: str


def read_holidays(given: object, recordings: Sequence[Recording] = ()) -> list[str] | None:
    """Regions as they are given, and the rest as days such as "2026-01-31", so that no path is left.

    --day-first and --month-first count as they were given for the `recordings`.
    """
    if given is None:
        return None
    day_first = recordings[0].reading.get("day_first") if recordings else None
    regions, days, typed = list[str](), set[str](), list[_Line]()
    for item in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if isinstance(item, str) and all(map(is_region, item.split(","))):
            regions += map(str.strip, item.split(","))
        elif isinstance(item, os.PathLike | str) and not _is_typed_date(item):
            days |= _days(list(_lines_of_file(item)), str(item), day_first)
        else:
            parts = re.split(r"(?<=\d),(?!\s*\d{4}\s*(?:,|$|to|-\s))", str(item))
            if not (lines := [line for part in parts for line in _line("--holidays", [part])]):
                raise InputError(f'--holidays takes a region such as DE-BY, a file or a date; not "{item}".')
            typed += lines
    return regions + sorted(days | _days(typed, "--holidays", day_first))


def _is_typed_date(item: str | os.PathLike) -> bool:
    """And not a file such as 2026-01-31.csv."""
    return isinstance(item, str) and bool(DAY_IN_TEXT.match(item)) and not re.search(r"\.[A-Za-z]+$", item)


def _lines_of_file(path: str | os.PathLike) -> Iterator[_Line]:
    if not Path(path).exists():
        raise InputError(f'--holidays "{path}" is neither a file nor a region such as DE or DE-BY.')
    sources = find_sources(path, Options())
    tables = [table for source in sources for table in read_tables(source, Options(), spaces_part=False)]
    if not (lines := [line for table in tables for line in _lines_of_table(table)]):
        raise InputError(f"{path} holds no dates. Write one such as 2026-12-25 on each line.")
    yield from lines


def _lines_of_table(table: Table) -> Iterator[_Line]:
    if table.notes:  # the only notes on rows are of those that were left out
        raise InputError(f"{table.origin} has a line that is cut short or garbled. Mend it, or delete it.")
    columns = [[texts[code] for code in codes] for codes, texts in map(encode, table.columns)]
    dated = [
        name
        for name, cells in zip(table.names, columns, strict=False)
        if any(map(DAY_IN_TEXT.search, cells)) and not name.isdecimal()
    ]
    if span := span_columns(table):
        columns = [columns[column] for column in span if columns]
    elif dated[1:] and not any(map(DAY_IN_TEXT.search, table.names)):
        raise InputError(
            f"{table.origin} has dates in {listing(dated)}. Keep one such column, "
            'or call two of them "from" and "to".'
        )
    # A list without a header may have had its first lines taken for one.
    if any(map(DAY_IN_TEXT.match, table.names)):
        yield from _line(table.origin, table.names)
    for number, cells in table.skipped.items():
        yield from _line(f"{table.origin}, line {number}", cells)
    for row, cells_of_row in enumerate(zip(*columns, strict=True)):
        yield from _line(table.place(row), list(cells_of_row))


def _line(place: str, cells: list[str]) -> Iterator[_Line]:
    """Nothing for a heading or a remark. The cells are joined, since a comma may part one date."""
    text = ", ".join(filter(None, cells)).strip()
    if text.startswith("#") or _TOTAL.match(text):
        return
    dates = DAY_IN_TEXT.findall(text)
    if dates[2:]:
        raise InputError(f"{place} has {len(dates)} dates. Write one date, or one range, on each line.")
    rest = _TIME_OF_DAY.sub("", DAY_IN_TEXT.sub("\0", text))
    if _PART_OF_DATE.search(rest) or (not dates and any(map(_PART_OF_DATE.search, cells))):
        raise InputError(
            f'{place}: "{text}" has part of a date. Write it in full, as 2026-12-24 or '
            "2026-12-24 to 2027-01-01."
        )
    if serial := not dates and _SERIAL.search(text):
        raise InputError(f'{place}: "{serial[0]}" is no date. In a spreadsheet, format the cell as a date.')
    if dates:
        yield _Line(place, dates[0], dates[-1])


def _days(lines: list[_Line], origin: str, day_first: bool | None) -> set[str]:
    """All are parsed together, since one date may settle the order of day and month in the others."""
    if not lines:
        return set()
    texts = [text for line in lines for text in (line.first, line.last)]
    stamps = parse_times(
        pa.chunked_array([[f"{text} 00:00" for text in texts]]),
        lambda row: origin if row is None else lines[row // 2].place,
        Options(day_first=day_first),
    )
    assert stamps is not None
    days = set()
    for line, (first, last) in zip(lines, stamps.values.reshape(-1, 2).tolist(), strict=True):
        if NO_TIME in (first, last):
            raise InputError(f'{line.place}: "{line.first}" is no date. Write it as 2026-12-25.')
        if not 0 <= last - first <= _LONGEST_RANGE * DAY:
            problem = "ends before it begins" if last < first else "lasts over a year"
            raise InputError(f"{line.place}: the range from {line.first} to {line.last} {problem}.")
        days |= set(np.arange(first // DAY, last // DAY + 1).astype("datetime64[D]").astype(str).tolist())
    return days
