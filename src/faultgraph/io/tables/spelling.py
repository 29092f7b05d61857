"""What numbers and dates look like in a cell."""

import re
from collections.abc import Iterable

_DAY = r"\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}[.日]?"
_MONTH = r"[^\W\d_]{3,9}"
_NAMED_DAY = (
    rf"(?:\d{{1,2}}(?:st|nd|rd|th)?[-/. ]*|\d{{4}}[-/ ]){_MONTH}[-/., ]*\d{{2,4}}"
    rf"|{_MONTH}[-. ]+\d{{1,2}}\w{{0,2}}(?:,? |-)\d[\d:]+"
)

DATE = re.compile(
    rf"(?:[^\W\d_]{{2,9}}\.?,? (?=.*\d:\d\d|.*\d{{4}}))??(?:{_DAY}|{_NAMED_DAY}|(?:19|20)\d{{6}}(?=[T _]\d))"
    r"(?:[T _,:-].*)?",
)
CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:Z|[+-][\d:]+)?", re.IGNORECASE)
NUMBER = re.compile(
    r"[-+−(]?(?:\d{1,3}(?:[.,'’\xa0\u202f ]\d{3})+|\d+|(?=[.,]\d))(?:[.,]\d*)?(?:[eE][-+]?\d+)?[-)]?"
)

# Either a decimal or a group of thousands.
TWO_WAYS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_POINT = re.compile(r"[-+−]?(?:[\d,' \xa0\u202f]*\.\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:,\d{3}){2,})")
_COMMA = re.compile(r"[-+−]?(?:[\d.' \xa0\u202f]*,\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:\.\d{3}){2,})")


def is_value(cell: str) -> bool:
    """Whether a cell is a number, with or without a unit after it, or a time."""
    cell = cell.removeprefix('="').removesuffix('"')
    return bool(NUMBER.fullmatch(cell.partition(" ")[0]) or DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def own_mark(number: str) -> str | None:
    """The decimal mark that a number shows by itself: `0,7` and `1.234,5` do, `1,234` does not."""
    if TWO_WAYS.fullmatch(number):
        return None
    return "." if _POINT.fullmatch(number) else "," if _COMMA.fullmatch(number) else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    marks = [own_mark(cell) or own_mark(cell.partition(" ")[0]) for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    return None if points == commas else "." if points > commas else ","
