"""Quality codes, which say whether a historian trusts a reading, and the columns that hold them."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from faultgraph.data.names import heading_key, listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.numbers import parse_numbers
from faultgraph.io.options import Options
from faultgraph.io.spelling import WHOLE
from faultgraph.io.tables import Table, encode

_SURELY_GOOD = r"good.*|gut|valid|gültig|bon(ne)?|buen[ao]|buon[ao]|god|goed"
_NIAGARA_GOOD = r"\{(,?(ok|alarm|unackedalarm|overridden))*\}(@\w+)?"
_WELL = re.compile(rf"{_SURELY_GOOD}|{_NIAGARA_GOOD}|g|ok(ay)?|normal")
_PLANT_STATE = re.compile(r"(?!bad|uncertain|comm).*alarm|warning|tripped|manual|auto|running|stopped")
_UNTRUSTED = re.compile(
    r"bad.*|uncertain.*|questionable|suspect|invalid|schlecht|ungültig|mauvaise?|mal[ao]|stale|offline|nodata|"
    r".*timeout|comm.*(fail|error|lost).*|sensor(fail|error|fault).*|(over|under|outof)range|"
    r"\{.*(fault|down|stale|disabled|null).*\}"
)
_FAILED = re.compile(r".*fail.*|error|fault|fehler")  # said of a reading, or of the pump that it is from
_QUALITY = (
    r"quality|qualit(?:ät|é|à)|kvalitet|kwaliteit|calidad|güte|качество|qual|qc|validity|valid|integrity|good"
)
_HEADING = re.compile(
    rf"(.*?)(?:opc|ua|data|is)*(?:({_QUALITY}|statuscode)|(status|flags?|q|state))(?:code|flag|detail)?"
)
_DOUBT = re.compile(r"(is)?(questionable|bad|invalid)")  # headings under which true is the objection
_TRUE = {"true", "wahr", "1"}
_OPC, _OPC_UA, _UNCERTAIN_UA = "opc", "opc-ua", 0x4000_0000


def is_good(code: Any, good_quality: Sequence[str] = ()) -> bool:
    """Whether one quality code lets its reading stand, as in a file. No code is no objection."""
    key = "" if code is None else _key(str(code))
    good, _ = _good_codes({key}, _named(good_quality), _named(good_quality))
    if key and not good and not good_quality and key.isdecimal() and int(key) < _UNCERTAIN_UA:
        raise InputError(_ambiguous([key]))
    return not key or bool(good)


def objects(code: Any, heading: str, sure: bool, good_quality: Sequence[str] = ()) -> bool:
    """Whether a code speaks against its reading. Unless the heading is `sure`, it may be a state."""
    if _DOUBT.fullmatch(_bare(heading)):
        return _key(str(code)) in _TRUE
    if not sure:
        return bool(_UNTRUSTED.fullmatch(_key(str(code))))
    return not (code if isinstance(code, bool) else is_good(code, good_quality))


def read_headings(names: Mapping[int, str], long: bool) -> dict[int, tuple[int | None, bool | None]]:
    """For each column, the one whose quality it would give, and whether it surely does, or None if not."""
    keys = {column: _bare(name) for column, name in names.items()}
    owners = {heading_key(names[column]): column for column in reversed(keys)}
    owners |= {re.sub("(?<=.)(value|val|wert)$", "", key): column for column, key in keys.items()}
    owners.pop("", None)
    found: dict[int, tuple[int | None, bool | None]] = {}
    for column, key in keys.items():
        heading = _HEADING.fullmatch(key) or _HEADING.fullmatch(heading_key(names[column]))
        before = re.fullmatch("(?:quality|qual|status|qc|q)(.+)", key)
        owner = owners.get(heading[1]) if heading else owners.get(before[1]) if before else None
        found[column] = owner, None
        if _DOUBT.fullmatch(key):
            found[column] = owner, True
        elif owner is not None or (heading and not heading[1]):
            found[column] = owner, bool(heading and heading[2]) or (long and key not in ("q", "state"))
    return found


def quality_columns(
    table: Table, free: Collection[int], long: bool, options: Options
) -> dict[int, int | None]:
    """The columns of quality codes, each with its sensor's column, or None if it is the whole row's."""
    keys = {column: _bare(table.names[column]) for column in free}
    stated, found = table.named(options, "quality"), {}
    for column, (owner, sure) in read_headings(
        {column: table.names[column] for column in free}, long
    ).items():
        key = keys[column]
        if column in stated or sure is not None:
            found[column] = owner, column in stated or bool(sure)
        elif long and _mostly_good(table.samples[column]) and not key.endswith(("value", "wert")):
            found[column] = None, True
    bare = [column for column, (owner, _) in found.items() if owner is None]
    if not long and bare[1:] and not any(column - 1 in bare for column in bare) and bare[0] - 1 in keys:
        found |= {column: (column - 1, found[column][1]) for column in bare}  # one after each sensor
    each = len(found) > 1 and {owner for owner, _ in found.values()} >= keys.keys() - found.keys()
    return {
        column: owner
        for column, (owner, sure) in found.items()
        if column in stated or _holds_codes(table, column, owner, sure, each, options)
    }


def bad_rows(table: Table, columns: Mapping[int, int | None], options: Options) -> dict[int, np.ndarray]:
    """For each of the `quality_columns` that is to be heeded, the rows whose code is not good."""
    encoded = {column: encode(table.columns[column]) for column in columns}
    graded = [column for column in columns if not _DOUBT.fullmatch(name_key(table.names[column]))]
    codes = {_key(text) for column in graded for text in encoded[column][1] if text not in table.names}
    heading = table.names[graded[0]] if graded else ""
    named = _named(options.good_quality)
    given = _named(options.stated("good_quality") or ())
    good, scheme = _good_codes(codes, given, named, heading)
    # Numbers mean other things in other historians: AVEVA's Quality is 0 where its OPCQuality is 192.
    misread = [column for column in graded if _erases_most(*encoded[column], good)]
    if any(columns[column] is None for column in {*graded} - {*misread}):
        encoded = {
            c: encoding for c, encoding in encoded.items() if c not in misread or columns[c] is not None
        }
    elif graded and misread == graded and not given and not named & {_OPC, _OPC_UA}:
        good, scheme = codes & named, ""
    unclear = {
        code for code in codes if code and not _UNTRUSTED.fullmatch(code) and not _FAILED.fullmatch(code)
    }
    stated = options.stated("quality") or unclear != codes - {""}
    blank_is_good = "" in codes and stated and not any(map(str.isdecimal, unclear))
    if unclear and not good and not blank_is_good and not (named & {_OPC, _OPC_UA}):
        raise InputError(
            f"{table.origin}: {_ambiguous(sorted(unclear), heading)} If the column holds no quality, "
            f'keep it as a sensor with --sensors "*,{heading}", or leave it out with --ignore "{heading}".'
        )
    table.form["good_quality"] = None if named or not scheme else [scheme]
    bad = codes - good - {""}
    return {
        column: np.array([_key(text) in (bad if column in graded else _TRUE) for text in texts], bool)[rows]
        for column, (rows, texts) in encoded.items()
    }


def _erases_most(rows: np.ndarray, texts: list[str], good: set[str]) -> bool:
    """Whether small numbers make most readings bad; or nearly all, where OPC's own codes for good occur."""
    keys = list(map(_key, texts))
    doubtful = np.array([key.isdecimal() and int(key) < 256 and key not in good for key in keys], bool)
    return bool(doubtful[rows].mean() > (0.9 if {"128", "192"} & {*keys} else 0.5))


def _holds_codes(
    table: Table, column: int, owner: int | None, sure: bool, each: bool, options: Options
) -> bool:
    """Whether a column that is headed like one of quality is one. A status may as well be the plant's."""
    name, sample = table.names[column], table.samples[column]
    if any(re.match(r"-?[\d.,]+$", cell) and not WHOLE.fullmatch(cell) for cell in sample):
        return False
    rows, texts = encode(table.columns[column])
    codes = {_key(text) for text in texts if text != name} - {""}
    numbers = {int(code) for code in codes if code.isdecimal()}
    if len(codes) > 50 or (owner is None and len(numbers) > 3 and not numbers & {0, 128, 192}):
        return False
    unwell = {code for code in codes if not _WELL.fullmatch(code)}
    beside_good = unwell != codes or "" in texts
    distrusts = any(map(_UNTRUSTED.fullmatch, unwell)) and beside_good
    if (
        (sure and codes)
        or distrusts
        or (_mostly_good(sample) and (owner is not None or all(map(str.isdecimal, unwell))))
    ):
        return True
    if max(numbers, default=0) >= _UNCERTAIN_UA or codes & _named(options.good_quality):
        return heading_key(name) != "q" or owner is not None  # a lone Q is a flow
    if numbers and owner is not None and (each or not numbers <= {0, 1}):
        return True
    # A sensor that stands still whenever its status objects may be dead, or its pump may have stopped.
    objections = {c for c in unwell if (c == "1" and 0 in numbers) or _FAILED.fullmatch(c) or "" in texts}
    failed = np.array([_key(text) in objections for text in texts], bool)[rows]
    if (
        owner is not None
        and failed.sum() > 1
        and len(np.unique(parse_numbers(table, owner, failed).values)) == 1
    ):
        raise InputError(
            f'{table.origin}: "{name}" may be the quality of "{table.names[owner]}", or a state of the '
            f'plant. Say which with --quality "{name}" or --ignore "{name}".'
        )
    return False


def _mostly_good(cells: Sequence[str]) -> bool:
    """Whether cells are quality codes by their look alone. "OK" and "normal" are not: labels say so too."""
    sure = re.compile(rf"{_SURELY_GOOD}|\{{ok\}}|192")
    return sum(bool(sure.fullmatch(_key(cell))) for cell in cells) > len(cells) / 2


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]+", "", name_key(heading))


def _ambiguous(codes: Sequence[str], heading: str = "") -> str:
    where = heading and f' in "{heading}"'
    return (
        f"the quality codes {listing(codes)}{where} are ambiguous: 0, for one, is bad in OPC and WinCC, and "
        "good in Aspen and AVEVA. Name the good ones, as in --good-quality 0,133, or their standard: opc."
    )


@lru_cache(maxsize=1024)
def _key(code: str) -> str:
    key = re.sub(r"(?<=\d)[.,]0+$", "", name_key(code))
    key = re.sub(r"^\d+\((\D+)\)$", r"\1", key)  # 192 (Good)
    # As Telegraf words OPC UA's codes: "OK (0x0)", or a sentence that ends "StatusBadTimeout (0x800A0000)"
    key = re.sub(r"^(?:(ok)|.*status(good|bad|uncertain)\w*)\(0x[0-9a-f]+\)$", r"\1\2", key)
    if re.fullmatch(r"0x[0-9a-f]{1,8}|-?\d{1,10}", key):  # OPC UA's codes are sometimes stored with a sign
        number = int(key, 16 if "x" in key else 10)
        return str(number % 2**32 if number <= -_UNCERTAIN_UA else number)
    return key[:100]


def _named(good_quality: Sequence[str]) -> set[str]:
    return {_key(code) for given in good_quality for code in re.split(r",(?![^{]*\})", str(given))}


def _good_codes(
    codes: set[str], stated: set[str], named: set[str], heading: str = ""
) -> tuple[set[str], str]:
    """The good ones among the codes, and the standard that their numbers follow, if one."""
    numbers = {int(code) for code in codes if code.isdecimal()}
    # In OPC DA, WinCC and PROFIBUS the top bit of the low byte says good. OPC UA has its two top bits clear.
    good_in = {
        _OPC: {number for number in numbers if 128 <= number % 256 < 228},
        _OPC_UA: {number for number in numbers if number < _UNCERTAIN_UA},
    }
    says_ua = "statuscode" in name_key(heading) and not any(0 < number < 256 for number in numbers)
    by_numbers = (
        _OPC_UA if says_ua or max(numbers, default=0) >= _UNCERTAIN_UA else _OPC if good_in[_OPC] else ""
    )
    scheme = next(iter(stated & good_in.keys()), by_numbers or next(iter(named & good_in.keys()), ""))
    # A reading that is in alarm is a true one, and the one that matters most.
    good = {code for code in codes if _WELL.fullmatch(code) or _PLANT_STATE.fullmatch(code)} | set(
        map(str, good_in.get(scheme, ()))
    )
    good |= codes & _TRUE if re.search("good|valid", name_key(heading)) else set()
    # What a model remembers gives way to a file whose codes speak for themselves.
    if not named & good_in.keys() and (stated or good <= named):
        good = set()
    return good | (codes & named if stated or not good else set()), scheme
