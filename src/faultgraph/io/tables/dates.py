"""Cells to times: any usual spelling, epoch and spreadsheet numbers, and the order of day and month."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from faultgraph.errors import InputError
from faultgraph.io.tables.spelling import DATE
from faultgraph.io.tables.table import Cells, as_strings, encode

Place = Callable[[int | None], str]  # names a row in messages, or the whole file

NO_TIME = np.iinfo(np.int64).min  # as NaT is stored
SECOND = 10**9
DAY = 86_400 * SECOND

_PARTS = (
    r"(?i)^(?P<day>.*?)(?:[T\s_,:-]+"
    r"(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?|\d{1,2}\.\d\d(?:\.\d\d)?)\s*(?P<half>[AP]\.?M\.?)?\s*"
    r"(?P<zone>[A-Z]{1,5}|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?(?P<year> \d{4})?(?:\s*[\[(].*|\s[A-Z]+)?)?$"
)
_COMPACT = {  # 20260131T143000 and its shorter forms
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)": r"\1-\2-\3 \4:\5",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)": r"\1-\2-\3",
}
_LOCAL = {  # how some locales write the time of day
    r"[\x{a0}\x{202f}]": " ",
    r" (?:klo|kl\.?|at|um|à|@|г\.|р\.) (\d\d?[:.h]\d\d)": r" \1",
    r"(?i:([ap])\. m\.)": r"\1m",
    r"(\d)[时時](\d\d)分(\d\d)秒": r"\1:\2:\3",
    r"(\d)(?:[时時]| ?h ?)(\d\d)分?$": r"\1:\2",
    r"(\d[ T_]\d\d)-(\d\d)-(\d\d)$": r"\1:\2:\3",
    r" (?:上午|午前|오전) ?([\d:]+)$": r" \1 AM",
    r" (?:下午|午後|오후) ?([\d:]+)$": r" \1 PM",
}
_COMPACT_NUMBER = r"^(19|20)\d\d[01]\d[0-3]\d([0-2]\d[0-5]\d(\d\d)?)?$"
_NUMBER = r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$"
_SAMPLE_ROWS = 1_000
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.年]) ?(\d{1,2})[-/.月] ?(\d{1,4})")
_OTHER_MONTHS = (
    "januar januari janvier jän janv ene gen|februar februari février févr fév|mär märz mrz mars maart mrt|"
    "avril avr abr|mai maj mei mag|juni juin giu|juli juillet juil lug|augusti augustus août ago|"
    "septembre set|okt oktober octobre ott|novembre|dez dezember décembre déc dic des"
)


class AmbiguousDates(InputError):
    """Nothing in the file tells the day from the month."""


class _Months(parser.parserinfo):
    MONTHS: list = [  # noqa: RUF012 (dateutil reads it from the class)
        (*english, *others.split())
        for english, others in zip(parser.parserinfo.MONTHS, _OTHER_MONTHS.split("|"), strict=True)
    ]


_PARSER = parser.parser(_Months())


@dataclass(frozen=True)
class Stamps:
    """Times in int64 nanoseconds; NO_TIME where a cell holds none."""

    values: np.ndarray  # in UTC if there is a zone, else as written
    zone: dt.tzinfo | None = None
    utc: bool = False  # written without a zone, and yet known to be in UTC
    whole_days: np.ndarray | None = None  # the cells that hold a date alone


def parse_times(cells: Cells, place: Place, day_first: bool | None) -> Stamps | None:
    """The times in a column. None if its numbers are no dates."""
    with suppress(pa.ArrowInvalid):
        if not any(pa.types.is_integer(piece.type) or pa.types.is_floating(piece.type) for piece in cells):
            return _from_iso(cells)
    text = _trimmed(cells)
    sample = text[:: len(text) // _SAMPLE_ROWS | 1]
    if _count(sample, _NUMBER) > max(_count(sample, _COMPACT_NUMBER), _count(sample, ".") / 2):
        numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
        return _from_numbers(pc.replace_substring(numbers, ",", ".").cast(pa.float64()).to_numpy())
    for pattern, spelled in _COMPACT.items() if _count(sample, r"^\d{8}") else ():
        text = pc.replace_substring_regex(text, pattern, spelled)
    if _count(sample, "|".join(_LOCAL)):
        for pattern, spelled in _LOCAL.items():
            text = pc.replace_substring_regex(text, pattern, spelled)
    return _from_text(text, place, day_first)


def _trimmed(cells: Cells) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(as_strings(cells)).fill_null("")


def _count(text: pa.ChunkedArray, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def _from_iso(cells: Cells) -> Stamps:
    """Typed times, and ISO 8601 text without offsets."""
    zone = getattr(cells[0].type, "tz", None)
    values = np.empty(sum(map(len, cells)), np.int64)
    whole_days = np.zeros(len(values), bool)
    end = 0
    for piece in cells:
        start, end = end, end + len(piece)
        if not pa.types.is_timestamp(piece.type):
            piece = piece.cast(pa.string())
            whole_days[start:end] = pc.binary_length(piece).fill_null(0).to_numpy() == len("2026-01-31")
        values[start:end] = piece.cast(pa.timestamp("ns", zone)).view(pa.int64()).fill_null(NO_TIME)
    return Stamps(values, zone and pd.DatetimeTZDtype(tz=zone).tz, whole_days=whole_days)


def _from_numbers(numbers: np.ndarray) -> Stamps | None:
    """Epoch numbers from 1980 to 2100 in any unit, and spreadsheet days from 1954 to 2119."""
    known = numbers[np.isfinite(numbers)]
    middle = np.median(known)
    values = np.full(len(numbers), NO_TIME)
    for per_second in 1, 1e3, 1e6, 1e9:
        if 3.2e8 < middle / per_second < 4.1e9:
            fits = (numbers > 3.2e8 * per_second) & (numbers < 4.1e9 * per_second)
            values[fits] = np.round(numbers[fits] * (1e6 / per_second)).astype(np.int64) * 1000
            return Stamps(values, utc=True)
    fits = (numbers > 20_000) & (numbers < 80_000)
    if fits.sum() < max(1, len(known) - 5) or not (known % 1).any():  # seconds since the start, perhaps
        return None
    seconds = (numbers[fits] - 25_569) * 86_400  # 25,569 is the spreadsheet's 1970-01-01
    # A spreadsheet prints so few digits that whole seconds come out a little off.
    grain = 1 if len(np.unique(seconds.round())) == len(np.unique(seconds)) else 1000
    values[fits] = (seconds * grain).round().astype(np.int64) * (SECOND // grain)
    return Stamps(values)


def _from_text(text: pa.ChunkedArray, place: Place, day_first: bool | None) -> Stamps:
    """Each distinct day, clock time and zone is parsed once, however many rows share it."""
    parts = pc.extract_regex(text, _PARTS)

    def part(*names: str) -> tuple[np.ndarray, list[str]]:
        return encode(
            pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "").chunks
        )

    def by_row(parse: Callable[[str], int], codes: np.ndarray, texts: list[str]) -> np.ndarray:
        return np.array([parse(each) for each in texts], np.int64)[codes]

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            raise InputError(f'{place(int(rows.argmax()))}: "{text[rows.argmax()]}" {problem}')

    (day_codes, days), (clock_codes, clocks) = part("day", "year"), part("clock", "half")
    dated = np.array([bool(DATE.fullmatch(day)) for day in days], bool)[day_codes]
    hours = by_row(_clock, clock_codes, clocks)

    def times(order: str) -> np.ndarray:
        midnight = by_row(partial(_day, order=order), day_codes, days)
        return np.where(dated & (midnight != NO_TIME) & (hours != NO_TIME), midnight + hours, NO_TIME)

    numeric = [found for day in days if (found := _NUMERIC_DAY.search(day)) and len(found[1]) < 3]
    values = _settle(times, numeric, place, day_first) if numeric else times("dmy")
    refuse(dated & (values == NO_TIME), "is not a time that exists. Write it as 2026-01-31 14:30:00.")
    offsets = by_row(_offset, *part("zone"))
    if (offsets[dated] == NO_TIME).all():
        return Stamps(values, whole_days=np.array([not clock for clock in clocks], bool)[clock_codes])
    refuse(
        dated & (offsets == NO_TIME), "has no time zone, while other times have. Give all an offset, or none."
    )
    distinct = np.unique(offsets[dated])
    zone = dt.timezone(dt.timedelta(seconds=int(distinct[0]) // SECOND if len(distinct) == 1 else 0))
    return Stamps(np.where(dated, values - offsets, NO_TIME), zone)


def _settle(
    times: Callable[[str], np.ndarray], numeric: list[re.Match], place: Place, day_first: bool | None
) -> np.ndarray:
    """The times in the one order that the dates allow, that runs on over midnight, or that was asked for."""
    readings = {order: times(order) for order in ("dmy", "mdy", "ymd")}
    valid = {order: int(np.count_nonzero(values != NO_TIME)) for order, values in readings.items()}
    allowed = [order for order in readings if valid[order] == max(valid.values())]
    unbroken = [order for order in allowed if _crosses_midnight(readings[order])]
    if len(unbroken) == 1 and day_first is None:
        return readings[unbroken[0]]
    if valid["dmy"] != valid["mdy"]:
        return readings[max("dmy", "mdy", key=valid.__getitem__)]
    if day_first is not None:
        return readings["dmy" if day_first else "mdy"]
    if all(found[2] == "." or int(found[1]) == int(found[3]) for found in numeric) or not valid["dmy"]:
        return readings["dmy"]
    raise AmbiguousDates(
        f'{place(None)}: the date "{numeric[0][0]}" is ambiguous, as nothing in the file tells the day '
        "from the month. Say which comes first with --day-first or --month-first."
    )


def _crosses_midnight(values: np.ndarray) -> bool:
    known = values[values != NO_TIME]
    return bool(((np.diff(known // DAY) != 0) & (np.abs(np.diff(known)) <= DAY // 4)).any())


def _day(text: str, order: str) -> int:
    try:
        if found := _NUMERIC_DAY.search(text):
            order = "ymd" if len(found[1]) > 2 else order
            year = "%Y" if len(found[1 if order == "ymd" else 4]) > 2 else "%y"
            pattern = " ".join({"d": "%d", "m": "%m", "y": year}[letter] for letter in order)
            day = dt.datetime.strptime(" ".join(found.group(1, 3, 4)), pattern)
            if text[found.end() :].strip(".日"):
                return NO_TIME
        else:
            day = _PARSER.parse(
                text, default=dt.datetime(1, 1, 1), dayfirst=not text[:4].isdigit(), ignoretz=True
            )
        return pd.Timestamp(day).as_unit("ns").value
    except (ValueError, OverflowError):
        return NO_TIME


def _clock(text: str) -> int:
    hour, minute, second, fraction = [*re.findall(r"\d+", text), "0", "0", "0", "0"][:4]
    hours = int(hour)
    if half := re.search("[ap]", text.lower()):
        hours = hours % 12 + 12 * (half[0] == "p")
    seconds = hours * 3600 + int(minute) * 60 + int(second)
    if seconds > 86_400 or int(minute) > 59 or int(second) > 60:
        return NO_TIME
    return seconds * SECOND + int(fraction.ljust(9, "0")[:9])


def _offset(zone: str) -> int:
    """NO_TIME for none, and for a name such as CST, which several zones share: that time stays as written."""
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        minutes = int(found[2]) * 60 + int(found[3] or 0)
        return NO_TIME if minutes > 14 * 60 else int(f"{found[1]}1") * minutes * 60 * SECOND
    return 0 if zone.upper() in {"Z", "UTC", "GMT"} else NO_TIME
