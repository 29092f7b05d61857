"""Cells to numbers, for files and for streams. A word is a missing reading, and never an error."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.units import convert, is_unit
from faultgraph.errors import InputError
from faultgraph.io.spelling import NUMBER, TWO_WAYS, evident_mark
from faultgraph.io.tables import Table, spelled

# A word or a bad quality code. Unlike a blank, which is NaN, it ends the hold of a tag logged on change.
BAD = np.inf

_ON = "true on yes open opened running run start active enabled occupied occ wahr ein an auf ja vrai marche"
_OFF = "false off no closed close stopped stop inactive disabled unoccupied unocc falsch aus zu nein faux"
SWITCH = dict.fromkeys(f"{_ON} til aan".split(), 1.0) | dict.fromkeys(f"{_OFF} arrêt fra uit".split(), 0.0)
_OVERLOAD = 9e29  # loggers write 1e30, 9.9e37 or the largest float for no reading
DROPOUTS = -39.9, -99.9, -999.0, -999.9, -3276.8, -9999.0, -32768.0  # and these for a dead sensor
_WRAPPED = re.compile(
    r'^="(.*)"$|(.*?) ?\{(?:,?(?:ok|alarm|unackedAlarm|overridden))+\}.*$'
)  # Excel; Niagara
_PLAIN = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+(,\d+)?([eE][-+]?\d+)?$", None: r"^-?\d+$"}


def read_value(
    cell: Any, missing: Sequence[float] = (), unit: str = "", decimal: str | None = None, switch: bool = False
) -> float:
    """One reading as a file's cell is read: NaN for a blank, a word, an overload or a `missing` number.

    One that is written with another unit is converted to `unit`. For a `switch`, on and off are 1 and 0.
    """
    written_unit = ""
    if isinstance(cell, str):
        word = cell.strip().casefold()
        cell, written_unit = (
            (SWITCH[word], "") if switch and word in SWITCH else _number(cell, decimal or ".")
        )
    try:
        value = float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    if abs(value) > _OVERLOAD or (missing and _is_among(value, missing)):
        return math.nan
    return convert(value, written_unit, unit) if written_unit else value


def is_reading(cell: str) -> bool:
    """Whether a cell is a number, with or without a unit, or a word such as on or off."""
    return (
        bool(NUMBER.fullmatch(cell))
        or cell.casefold() in SWITCH
        or _number(cell, ".")[0] not in (BAD, math.nan)
    )


def mark_stand_ins(values: np.ndarray, missing: Sequence[float]) -> None:
    """Mark the numbers that `read_value` takes for no reading."""
    if (
        missing
        or np.fmax.reduce(values, initial=0) > _OVERLOAD
        or np.fmin.reduce(values, initial=0) < -_OVERLOAD
    ):
        values[(np.abs(values) > _OVERLOAD) | _is_among(values, missing)] = BAD


def _is_among(values: np.ndarray | float, codes: Sequence[float]) -> np.ndarray:
    """In single precision, in which loggers and databases store −3276.8 as −3276.800049."""
    with np.errstate(over="ignore"):
        return np.isin(np.asarray(values, np.float32), np.array(codes, np.float32))


def dropout(values: np.ndarray) -> float | None:
    """The number that a sensor reads when it is dead: a usual one for that, far below all its others."""
    lowest = float(np.fmin.reduce(values, initial=0))
    for code in (code for code in DROPOUTS if _is_among(lowest, [code])):
        others = values[(values < BAD) & ~_is_among(values, [code])]
        return code if len(others) and 0 < np.ptp(others) < 2 * (others.min() - code) else None
    return None


@dataclass
class Numbers:
    """A column of readings. Where it was text, `codes` gives each row's place in `texts`, or -1."""

    values: np.ndarray
    codes: np.ndarray | None = None
    texts: list[str] = field(default_factory=list)  # the cells that are no plain numbers
    units: list[str] = field(default_factory=list)  # of each of them

    def words(self, rows: slice) -> Counter[str]:
        """The words in one sensor's rows. On and off become 1 and 0 first, if it has no numbers."""
        if self.codes is None:
            return Counter()
        values, codes = self.values[rows], self.codes[rows]
        present, places, counts = np.unique(codes[values == BAD], return_inverse=True, return_counts=True)
        texts = [self.texts[code] if code >= 0 else "inf" for code in present]
        states = np.array([SWITCH.get(text.casefold(), BAD) for text in texts])
        if not np.isfinite(values).any() and counts[states < BAD].sum() * 10 > counts.sum():
            values[values == BAD], counts[states < BAD] = states[places], 0
        return +Counter(dict(zip(texts, counts.tolist(), strict=True)))


def parse_numbers(table: Table, column: int, rows: np.ndarray | slice = slice(None)) -> Numbers:
    cells = table.columns[column]
    if cells.type != "string" or table.decimal == ".":
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return Numbers(cells.cast(pa.float64(), safe=False).to_numpy()[rows])
    cells = pc.utf8_trim_whitespace(spelled(cells))
    plain = pc.match_substring_regex(cells, _PLAIN[table.decimal])
    ordinary = pc.if_else(plain, cells, None)
    ordinary = pc.replace_substring(ordinary, ",", ".") if table.decimal == "," else ordinary
    others = pc.if_else(plain, None, cells)
    texts = pc.unique(others).drop_null()
    codes = pc.index_in(others, texts).fill_null(-1).to_numpy()
    numbers = Numbers(ordinary.cast(pa.float64()).to_numpy()[rows], codes[rows], texts.to_pylist())
    read = [_number(text, table.decimal) for text in numbers.texts]
    values = np.array([value for value, _ in read] + [np.nan], float)
    unsettled = (code for code, (value, _) in enumerate(read) if value is None and code in codes[rows])
    for code in unsettled:
        raise InputError(
            f'{table.place(int((codes == code).argmax()))}: "{texts[code]}" in "{table.names[column]}" '
            'may have a decimal or a thousands mark. Name the decimal mark with --decimal "." or ",".'
        )
    numbers.values = np.where(codes[rows] < 0, numbers.values, values[codes[rows]])
    numbers.units = [unit for _, unit in read]
    return numbers


def _number(cell: str, mark: str | None) -> tuple[float | None, str]:
    """One cell's value and unit: NaN for a blank, BAD for a word, and None if it reads two ways."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").strip("\0' ")
    text = _WRAPPED.sub(r"\1\2", text)
    found = NUMBER.match(text)
    unit = text[found.end() :].strip() if found else ""
    if not found or (unit and not is_unit(unit)):
        return BAD if text else math.nan, ""
    digits = re.sub(r"[ '’]", "", found[0].strip("+-()"))
    if TWO_WAYS.fullmatch(digits) and mark is None:
        return None, unit
    mark = evident_mark(digits) or mark or "."
    try:
        value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return BAD, ""
    return -value if found[0][0] in "-(" or found[0][-1] == "-" else value, unit
