"""Quality codes, which say whether a historian trusts a reading."""

import re
from collections.abc import Sequence

import numpy as np

from faultgraph.data.names import listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.tables import Table, encode

_GOOD = re.compile(r"good.*|g|ok(ay)?|gut|valid|gültig|bon(ne)?|buen[ao]|buon[ao]|god|goed|normal")
_BAD = re.compile(
    r"bad.*|uncertain.*|questionable|invalid|schlecht|ungültig|mauvaise?|mal[ao]|.*fail.*|error"
)
_DOUBT = re.compile(r"(is)?(questionable|bad|invalid)")  # headings under which true is the objection
_OPC_UA_UNCERTAIN = 0x4000_0000


def looks_like_quality(cells: Sequence[str]) -> bool:
    return any(_GOOD.fullmatch(key) or _BAD.fullmatch(key) or key == "192" for key in map(_key, cells))


def mostly_good(cells: Sequence[str]) -> bool:
    """Whether cells are quality codes by their look alone, whatever the heading."""
    keys = [key for key in map(_key, cells) if key not in {"normal", "ok", "g"}]  # labels say so too
    return sum(bool(_GOOD.fullmatch(key)) or key == "192" for key in keys) > len(cells) / 2


def is_doubt(heading: str) -> bool:
    return bool(_DOUBT.fullmatch(name_key(heading)))


def bad_rows(table: Table, columns: Sequence[int], options: Options) -> dict[int, np.ndarray]:
    """For each column of quality codes, the rows whose code is not good. A blank is no objection."""
    encoded = {column: encode(table.take(column)) for column in columns}
    graded = {column: texts for column, (_, texts) in encoded.items() if not is_doubt(table.names[column])}
    bad = _bad_codes(table, graded, options) if graded else set()
    return {
        column: np.isin(list(map(_key, texts)), list(bad if column in graded else {"true", "wahr", "1"}))[
            rows
        ]
        for column, (rows, texts) in encoded.items()
    }


def _bad_codes(table: Table, graded: dict[int, list[str]], options: Options) -> set[str]:
    heading = table.names[next(iter(graded))]
    codes = {_key(text) for texts in graded.values() for text in texts} - set(map(name_key, table.names))
    good = _good_codes(codes, options)
    if not options.good_quality and re.search("good|valid", name_key(heading)):
        good |= {"true", "wahr", "1"}  # the heading says what they mean
    unclear = {code for code in codes if code and not _BAD.fullmatch(code)}
    blank_is_good = "" in codes and unclear != codes - {""} and not any(map(str.isdecimal, unclear))
    if unclear and not good and not blank_is_good:
        raise InputError(
            f'{table.origin}: the quality codes {listing(sorted(unclear))} in "{heading}" '
            "are ambiguous: 0, for one, is bad in OPC and WinCC, and good in Aspen. "
            "Name the good ones, as in --good-quality 0."
        )
    return codes - good - {""}


def _key(code: str) -> str:
    key = re.sub(r"(?<=\d)[.,]0+$", "", name_key(code).strip("{}"))
    key = re.sub(r"^\d+\((\D+)\)$", r"\1", key)  # 192 (Good)
    return str(int(key, 16)) if re.fullmatch("0x[0-9a-f]+", key) else key


def _good_codes(codes: set[str], options: Options) -> set[str]:
    if options.good_quality:
        return {_key(code) for given in options.good_quality for code in str(given).split(",")}
    numbers = {int(code) for code in codes if code.isdecimal()}
    if any(number >= _OPC_UA_UNCERTAIN for number in numbers):
        good = {number for number in numbers if number < _OPC_UA_UNCERTAIN}
    else:  # the low byte is 192 to 219 for good in OPC, and WinCC adds 128
        good = {number for number in numbers if 192 <= number % 256 < 220 or number == 128}
    return {code for code in codes if _GOOD.fullmatch(code)} | set(map(str, good))
