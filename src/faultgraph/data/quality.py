"""Quality codes, which say whether a historian trusts a reading."""

import re
from collections.abc import Sequence

import numpy as np

from faultgraph.data.names import listing, name_key
from faultgraph.data.options import Options
from faultgraph.data.tables import Table, encode
from faultgraph.errors import InputError

_GOOD = re.compile(r"good.*|ok(ay)?|gut|valid|gültig|bon(ne)?|normal")
_BAD = re.compile(r"bad.*|uncertain.*|questionable|invalid|schlecht|ungültig|.*fail.*|error")
_OPC_UA_UNCERTAIN = 0x4000_0000


def looks_like_quality(cells: Sequence[str]) -> bool:
    return any(_GOOD.fullmatch(key) or _BAD.fullmatch(key) or key == "192" for key in map(_key, cells))


def bad_rows(table: Table, columns: Sequence[int], options: Options) -> dict[int, np.ndarray]:
    """For each column of quality codes, the rows whose code is not good. A blank is no objection."""
    encoded = {column: encode(table.take(column)) for column in columns}
    if not encoded:
        return {}
    headings = {name_key(name) for name in table.names}
    codes = {_key(text) for _, texts in encoded.values() for text in texts} - {""} - headings
    good = _good_codes(codes, options)
    if not options.good_quality and re.search("good|valid", name_key(table.names[columns[0]])):
        good |= {"true", "1"}  # the heading says what they mean
    if codes and not good and not any(map(_BAD.fullmatch, codes)) and not options.good_quality:
        raise InputError(
            f'{table.origin}: the quality codes {listing(sorted(codes))} in "{table.names[columns[0]]}" '
            "are ambiguous: 0, for one, is bad in OPC and WinCC, and good in Aspen. "
            "Name the good ones, as in --good-quality 0."
        )
    bad = codes - good
    return {
        column: np.array([_key(text) in bad for text in texts], bool)[rows]
        for column, (rows, texts) in encoded.items()
    }


def _key(code: str) -> str:
    key = re.sub(r"(?<=\d)[.,]0+$", "", name_key(code))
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
