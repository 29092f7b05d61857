"""Cells to numbers, with words counted rather than fatal."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.names import is_unit
from faultgraph.errors import InputError
from faultgraph.io.tables.spelling import NUMBER, TWO_WAYS, own_mark
from faultgraph.io.tables.table import Cells, Table

# A word or a bad quality code. Unlike a blank, which is NaN, it ends the hold of a tag logged on change.
BAD = np.inf

_ON = "true on yes open opened running run start active wahr ein an auf ja vrai marche til aan"
_OFF = "false off no closed close stopped stop inactive falsch aus zu nein faux arrêt fra uit"
_SWITCH = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)
_WRAPPED = re.compile(r'^="(.*)"$|(.*?) ?\{ok\}$')  # a spreadsheet's forced text, and Niagara's status
_PLAIN = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+(,\d+)?([eE][-+]?\d+)?$", None: r"^-?\d+$"}


@dataclass
class Numbers:
    values: np.ndarray
    words: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)  # typed beside the numbers
    switches: list[tuple[np.ndarray, str]] = field(default_factory=list)  # rows that hold a word like "on"

    def read_switches(self, among: np.ndarray | None = None) -> None:
        """Take on and off for 1 and 0, in all rows or `among` some. Beside numbers they are just words."""
        for rows, word in self.switches:
            rows = rows if among is None else rows[among[rows]]
            self.values[rows] = _SWITCH[word.casefold()]
            self.words[word] -= len(rows)
        self.words = +self.words


def parse_numbers(cells: Cells, table: Table, name: str, out: np.ndarray | None = None) -> Numbers:
    """The column `name` as float64, written into `out`."""
    numbers = Numbers(np.empty(sum(map(len, cells))) if out is None else out)
    end = 0
    for piece in cells:
        start, end = end, end + len(piece)
        target = numbers.values[start:end]
        if "string" not in str(piece.type) or table.decimal == ".":
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                target[:] = piece.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
                continue
        rows, codes, texts = _fill_plain(piece.cast(pa.string()), table.decimal, target)
        read = np.empty(len(texts))
        for code, (text, count) in enumerate(zip(texts, np.bincount(codes).tolist(), strict=True)):
            value = _number(text, table.decimal, numbers.units)
            if value is None:
                raise InputError(
                    f'{table.place(start + rows[codes == code][0])}: "{text}" in "{name}" may have a decimal '
                    'mark or a thousands mark. Name the decimal mark with --decimal "." or --decimal ",".'
                )
            read[code] = value
            if value == BAD:
                numbers.words[text] += count
            if text.casefold() in _SWITCH:
                numbers.switches.append((start + rows[codes == code], text))
        target[rows] = read[codes]
    return numbers


def _fill_plain(
    piece: pa.Array, mark: str | None, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Convert the ordinary numbers at once. Returns the other cells' rows, codes and distinct texts."""
    piece = pc.utf8_trim_whitespace(piece)
    plain = pc.match_substring_regex(piece, _PLAIN[mark])
    ordinary = pc.if_else(plain, piece, None)
    if mark == ",":
        ordinary = pc.replace_substring(ordinary, ",", ".")
    target[:] = ordinary.cast(pa.float64()).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(~plain.fill_null(True).to_numpy(zero_copy_only=False))
    others = piece.take(rows).dictionary_encode()
    return rows, others.indices.to_numpy(), others.dictionary.to_pylist()


def _number(cell: str, mark: str | None, units: set[str]) -> float | None:
    """One cell's value: NaN for a blank, BAD for a word, and None if it reads two ways."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").strip("\0'")
    text = _WRAPPED.sub(r"\1\2", text)
    found = NUMBER.match(text)
    unit = text[found.end() :].strip() if found else ""
    if not found or (unit and not is_unit(unit)):
        return BAD if text else np.nan
    digits = re.sub(r"[ '’]", "", found[0].strip("+-()"))
    if TWO_WAYS.fullmatch(digits) and mark is None:
        return None
    mark = own_mark(digits) or mark or "."
    try:
        value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return BAD
    if unit:
        units.add(unit)
    return -value if found[0][0] in "-(" or found[0][-1] == "-" else value
