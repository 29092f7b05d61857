"""Finding the header, the units and the first row of data under whatever stands above them."""

import re
from collections import Counter
from statistics import median_high, mode
from typing import TypeVar

import pyarrow as pa

from faultgraph.data.limits import check_columns
from faultgraph.data.names import heading_key, tidy
from faultgraph.data.units import is_unit
from faultgraph.io.spelling import CLOCK, DATE, is_value
from faultgraph.io.tables.table import Cells, NoReadings, Table
from faultgraph.io.writing import from_text

HEAD_ROWS = 1_000  # within which the data must begin
_SAMPLE_ROWS = 16
_DIVISORS = re.compile("divisors?|dividers?|teiler")
_SCALE = re.compile("(scale|scaling|multiplier|gain|slope|offset|skalierung)?(factor|faktor)?s?(?<=...)")

Row = list[str]
T = TypeVar("T")


def find_layout(rows: list[Row], name: str, origin: str) -> Table:
    """A table as its first rows lay it out, as yet without columns."""
    check_columns(origin, max(map(len, rows), default=0))
    scaling = next(
        (row for row in rows[:_SAMPLE_ROWS] if row and _DIVISORS.fullmatch(heading_key(row[0]))), []
    )
    table = _laid_out([[] if row is scaling else row for row in rows], name, origin)
    for column, cell in enumerate(scaling[1:], 1):
        if re.fullmatch(r"\d+([.,]\d+)?", cell.strip()) and (divisor := float(cell.replace(",", "."))):
            table.divisors[column] = divisor
    table.notes += [f'Divided the readings by the row "{scaling[0]}".'] if table.divisors else []
    dated = _date_column(rows[-1:]) == 0  # or the first row of data may be a fault named offset
    for row in rows[: (table.first_line or 1) - (not dated)]:
        if row is not scaling and _has_value(row[1:]) and _SCALE.fullmatch(heading_key(row[0])):
            table.notes.append(f'Did not apply the row "{row[0]}", which the readings may already include.')
    return table


def _laid_out(rows: list[Row], name: str, origin: str) -> Table:
    start = _first_sure_row(rows)
    above = {place: [tidy(cell) for cell in row] for place, row in enumerate(rows[:start]) if _filled(row)}
    body = [row for row in spread(rows[start:]) if _filled(row)]
    if not above and not body:
        raise NoReadings(f"{origin} is empty.")
    width = mode(map(len, body)) if body else 0
    header = _header(above, body, width)
    if header is None:
        names = [str(column + 1) for column in range(width)]
        return Table(name, origin, names, _no_cells(names), _samples(names, body), first_line=start + 1)
    units: dict[int, str] = {}
    skipped = {}
    for place, row in above.items():
        if place > header and not units and _holds_units(row):
            units = {column: cell.strip("[]()") for column, cell in enumerate(row) if cell}
        elif place > header and _opens_data(row, body):
            start = place
            break
        elif place > header:
            skipped[place + 1] = row
    names = _aligned(_grouped(above[header], above.get(header - 1, [])), body, width)
    samples = _samples(names, body)
    return Table(
        name, origin, list(map(from_text, names)), _no_cells(names), samples, units, start + 1, skipped
    )


def spread(rows: list[T]) -> list[T]:
    """A few of the rows, from first to last."""
    return rows[:: len(rows) // _SAMPLE_ROWS | 1]  # odd, so that lines of two kinds in turn both show


def _no_cells(names: list[str]) -> list[Cells]:
    return [pa.chunked_array([], pa.string())] * len(names)


def _samples(names: list[str], body: list[Row]) -> list[list[str]]:
    columns = ([row[column].strip() for row in body if column < len(row)] for column in range(len(names)))
    return [
        [cell for cell in cells if cell and (cell != name or is_value(cell))]
        for name, cells in zip(names, columns, strict=True)
    ]


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _values(row: Row) -> int:
    return sum(is_value(cell.strip()) for cell in row)


def _has_value(row: Row) -> bool:
    return any(is_value(cell.strip()) for cell in row)


def _has_date(row: Row, column: int) -> bool:
    return column < len(row) and bool(DATE.fullmatch(row[column].strip()))


def _first_sure_row(rows: list[Row]) -> int:
    """The first row that resembles those further down: as many values, and a date where they have one."""
    sample = list(filter(_has_value, spread(rows[len(rows) // 2 :]))) or list(filter(_has_value, rows))
    if not sample:
        return len(rows)
    usual = median_high(map(_values, sample[-7:]))
    date = _date_column(sample)
    for place, row in enumerate(rows):
        below = rows[place + 1 : place + 2]
        if _values(row) > usual / 2 and (
            not _is_numeric_header(row, below) if date is None else _has_date(row, date)
        ):
            return place
    return len(rows)


def _date_column(rows: list[Row]) -> int | None:
    widest = max(rows, key=len, default=[])
    dated = (column for column in range(len(widest)) if _has_date(widest, column))
    return next((c for c in dated if sum(_has_date(row, c) for row in rows) > len(rows) / 2), None)


def _is_numeric_header(row: Row, below: list[Row]) -> bool:
    """Whether a row of numbers still names the columns, as `0,1,2` and `time,101,102` do."""
    numbers = [cell.strip() for cell in row if is_value(cell.strip())]
    runs = [[str(first + offset) for offset in range(len(numbers))] for first in (0, 1)]
    counts = len(numbers) > 1 and numbers in runs and row[-1].strip() == numbers[-1]
    return (counts and below != [row]) or row[0].strip().casefold() in {"time", "timestamp"}


def _header(above: dict[int, Row], body: list[Row], width: int) -> int | None:
    """The row that names the most columns of the data. Of equals, one that is nothing but their names."""
    used = max((column for row in body for column in range(len(row)) if row[column].strip()), default=0)
    date = _date_column(body) or 0

    def merit(place: int) -> tuple[int, ...]:
        row = above[place]
        comment = bool(re.match(r"#.", row[0]))
        covers = 1 + _filled(row[1:]) > width / 2
        names = _filled(row[1:]) if covers and not _holds_units(row) else _filled(row[1:]) // 2
        names = min(names, width - 1, used) if width else names
        # Rows of keys and values can be as full. They overhang the data, hold values, and stand apart.
        fits = not _filled(row[width:])
        pairs = any(cell.endswith((":", "=")) for cell in row) or 0 < _values(row[1:]) < _filled(row[1:])
        timed = [bool(re.search("(?i)time|date|zeit|datum", cell)) for cell in row]
        apart = sum(line >= place and line + 1 not in above for line in above)
        likeness = -apart, any(timed[date:][:1]) and not pairs, fits, not pairs, any(timed)
        return covers, not comment, names, *likeness, len(set(row)), -place

    best = max(above, key=merit, default=None)
    return None if best is None or (width > 2 and _filled(above[best]) < 2) else best


def _holds_units(row: Row) -> bool:
    cells = [cell for cell in row if cell and not cell.isdigit()]
    units = [cell for cell in cells if re.fullmatch(r"\[.*\]", cell) or (is_unit(cell) and cell != "T")]
    return len(units) > len(cells) / 3 and not any(map(DATE.fullmatch, row))


def _opens_data(row: Row, body: list[Row]) -> bool:
    """Whether a row between the header and the first sure row may be data, and so must not be skipped."""
    date = _date_column(body)
    if date is not None and any(row[date : date + 1]):
        return True
    return _has_value(row) or all(cell.casefold() == "nan" for cell in row)


def _grouped(names: Row, groups: Row) -> Row:
    """Names that repeat are told apart by the group names above them."""
    counts = Counter(names)
    over: Row = []
    for cell in groups + [""] * len(names):
        over.append(cell or "".join(over[-1:]))  # a merged cell has its text on the left
    if _filled(groups) < 2 or len({*zip(over, names, strict=False)}) == len(counts):
        return names
    return [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or cell_above
        for group, cell_above, name in zip(over, groups + [""] * len(names), names, strict=False)
    ]


def _aligned(names: Row, body: list[Row], width: int) -> Row:
    """The names over their columns, where the header has a cell too many or too few."""
    rows = [row for row in body if len(row) == width]
    if not rows:
        return names
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    if len(names) == width - 1 and _has_unnamed_lead(rows):
        return ["", *names]
    while len(names) > width and not names[-1]:
        names.pop()
    blank_beyond = not any(_filled(row[len(names) :]) for row in rows)
    return names + [""] * (width - len(names)) if blank_beyond else names


def _has_unnamed_lead(rows: list[Row]) -> bool:
    """Whether the rows begin with a date that a space parts from its time, or with rising row numbers."""
    if _has_date(rows[0], 0):
        return bool(CLOCK.fullmatch(rows[0][1].strip()))
    numbers = [int(row[0]) for row in rows if row[0].strip().isdecimal() and row[-1].strip()]
    return len(numbers) == len(rows) and numbers[0] <= 1 and numbers == sorted(set(numbers))
