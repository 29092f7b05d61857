"""Cells to numbers, with words counted rather than fatal."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.names import is_unit, listing
from faultgraph.data.tables.spelling import NUMBER, TWO_WAYS, own_mark
from faultgraph.data.tables.table import Cells, Table
from faultgraph.errors import InputError

# A word or a bad quality code. It differs from a blank, NaN, in that it ends the hold of a tag logged on change.
BAD = np.inf

_SWITCH = dict.fromkeys(["true", "on", "yes", "open", "running", "wahr", "ein", "ja"], 1.0)
_SWITCH |= dict.fromkeys(["false", "off", "no", "closed", "stopped", "falsch", "aus", "nein"], 0.0)
_PLAIN = {".": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$", ",": r"^-?\d+(,\d+)?([eE][-+]?\d+)?$", None: r"^-?\d+$"}


@dataclass
class Numbers:
    values: np.ndarray
    words: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)  # typed beside the numbers


def parse_numbers(
    cells: Cells, table: Table, name: str, out: np.ndarray | None = None, *, switches: bool = False
) -> Numbers:
    """The column `name` as float64, written into `out`. With `switches`, on and off always count as 1 and 0."""
    numbers = Numbers(np.empty(sum(map(len, cells))) if out is None else out)
    switched = []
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
            try:
                read[code] = _number(text, table.decimal, numbers.units)
            except ValueError:
                raise InputError(
                    f'{table.place(start + rows[codes == code][0])}: "{text}" in "{name}" may have a decimal mark '
                    'or a thousands mark. Name the decimal mark with --decimal "." or --decimal ",".'
                ) from None
            if read[code] == BAD:
                numbers.words[text] += count
                if text.casefold() in _SWITCH:
                    switched.append((start + rows[codes == code], text))
        target[rows] = read[codes]
    if switched and (switches or not np.isfinite(numbers.values).any()):
        for rows, text in switched:
            numbers.values[rows] = _SWITCH[text.casefold()]
            numbers.words.pop(text, None)
    if len(numbers.units) > 1 and not switches:
        raise InputError(
            f'{table.origin}: "{name}" mixes the units {listing(sorted(numbers.units))}. Export it in one.'
        )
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


def _number(cell: str, mark: str | None, units: set[str]) -> float:
    """One cell's value: NaN for a blank and BAD for a word. Raises ValueError if it reads two ways."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").strip("\0'")
    found = NUMBER.match(text)
    unit = text[found.end() :].strip() if found else ""
    if not found or (unit and not is_unit(unit)):
        return BAD if text else np.nan
    digits = re.sub(r"[ '’]", "", found[0].strip("+-()"))
    if TWO_WAYS.fullmatch(digits) and mark is None:
        raise ValueError(cell)
    mark = own_mark(digits) or mark or "."
    try:
        value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return BAD
    if unit:
        units.add(unit)
    return -value if found[0][0] in "-(" or found[0][-1] == "-" else value
