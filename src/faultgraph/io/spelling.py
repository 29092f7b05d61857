"""What numbers and dates look like in a cell."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence

_DAY = r"\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}[.日]?"
_MONTH = r"[^\W\d_]{3,9}"
_NAMED_DAY = (
    rf"(?:\d{{1,2}}(?:st|nd|rd|th)?[-/. ]*|\d{{4}}[-/ ]){_MONTH}[-/., ]*\d{{2,4}}"
    rf"|{_MONTH}[-. ]+\d{{1,2}}\w{{0,2}}(?:,? |-)\d[\d:]+"
)

DATE = re.compile(
    r"(?:\d\d?:\d\d[:.\d]*(?: ?[APap][Mm])?,? )?"  # some put the time of day first
    rf"(?:[^\W\d_]{{2,9}}\.?,? (?=.*\d:\d\d|.*\d{{4}}))??(?:{_DAY}|{_NAMED_DAY}|(?:19|20)\d{{6}}(?=[T _]\d))"
    r"(?:[T _,:-].*)?",
)
DAY_IN_TEXT = re.compile(
    rf"(?<![^\W_])(?:\d{{1,4}}[-/.年] ?\d{{1,2}}[-/.月] ?\d{{1,4}}|{_NAMED_DAY}|(?:19|20)\d{{6}})(?!\d)"
)
CLOCK = re.compile(
    r"(?:1899-12-3[01] )?\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:Z|[+-][\d:]+)?",
    re.IGNORECASE,
)
NUMBER = re.compile(
    r"[-+−(]?(?:\d{1,3}(?:[.,'’\xa0\u202f ]\d{3})+(?!\d)|\d+|(?=[.,]\d))(?:[.,]\d*)?(?:[eE][-+]?\d+)?[-)]?"
)
_WITH_UNIT = re.compile(r"(-?\d+[.,]\d+)[%°a-df-zA-DF-Z]")
WHOLE = re.compile(r"-?\d+([.,]0+)?")

# Either a decimal or a group of thousands.
TWO_WAYS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_POINT = re.compile(r"[-+−]?(?:[\d,' \xa0\u202f]*\.\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:,\d{3}){2,})")
_COMMA = re.compile(r"[-+−]?(?:[\d.' \xa0\u202f]*,\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:\.\d{3}){2,})")


def mostly(pattern: re.Pattern, cells: Sequence[str]) -> bool:
    return sum(1 for cell in cells[:8] if pattern.fullmatch(cell)) >= max(1, len(cells[:8]) / 2)


def cell_text(cell: object) -> str:
    """A typed cell as a text file would hold it."""
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else str(cell)
        return f"{text}e0" if TWO_WAYS.fullmatch(text) else text  # a stored 1.234 is never a thousand
    if isinstance(cell, dt.date) and str(cell).startswith("1900-01-01"):  # a spreadsheet's 24:00 and later
        cell = dt.datetime.fromisoformat(str(cell)).replace(tzinfo=None) - dt.datetime(1899, 12, 31)
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)


def _bare(cell: str) -> str:
    """Without the unit after the number."""
    found = _WITH_UNIT.match(cell)
    return found[1] if found else cell.partition(" ")[0]


def is_value(cell: str) -> bool:
    """Whether a cell is a number, with or without a unit after it, or a time."""
    cell = cell.removeprefix('="').removesuffix('"')
    return bool(NUMBER.fullmatch(_bare(cell)) or DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def whole_number(cell: str) -> int | None:
    """A count or a row. It is whole, so a mark before three digits can only part thousands."""
    if found := re.fullmatch(r"(\d{1,3}(?:[.,'’ ]\d{3}){1,3}|\d{1,9})(?:[.,]0{1,2})?", cell):
        return int(re.sub(r"\D", "", found[1]))
    return round(float(cell.replace(",", "."))) if re.fullmatch(r"\d([.,]\d+)?[eE]\+?0?\d", cell) else None


def evident_mark(number: str) -> str | None:
    """The decimal mark that a number shows by itself: `0,7` and `1.234,5` do, `1,234` does not."""
    if TWO_WAYS.fullmatch(number):
        return None
    return "." if _POINT.fullmatch(number) else "," if _COMMA.fullmatch(number) else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    marks = [evident_mark(cell) or evident_mark(_bare(cell)) for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    return None if points == commas else "." if points > commas else ","
