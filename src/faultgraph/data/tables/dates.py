"""Cells to times: any usual spelling, epoch and spreadsheet numbers, and the order of day and month."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from faultgraph.data.tables.spelling import DATE
from faultgraph.data.tables.table import Cells, as_strings, encode
from faultgraph.errors import InputError

Place = Callable[[int | None], str]  # names a row in messages, or the whole file

NO_TIME = np.iinfo(np.int64).min  # as NaT is stored
SECOND = 10**9
DAY = 86_400 * SECOND

_PARTS = (
    r"(?i)^(?P<day>.*?)(?:[T\s_,:-]+(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?|\d{1,2}\.\d\d(?:\.\d\d)?)"
    r"\s*(?P<half>[AP]\.?M\.?)?\s*(?P<zone>[A-Z]{1,5}|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?(?P<year> \d{4})?(?:\s*[\[(].*|\s[A-Z]+)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d):?(\d\d):?(\d\d)?"
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.年]) ?(\d{1,2})[-/.月] ?(\d{1,4})")
_OTHER_MONTHS = (
    "januar jän janv ene gen|februar févr fév|mär märz mrz mars mrt|avr abr|mai maj mei mag|juni juin giu|"
    "juli juil lug|août ago|set|okt oktober ott||dez dezember déc dic des"
)


class AmbiguousDates(InputError):
    """Nothing in the file tells the day from the month."""


class _Months(parser.parserinfo):
    MONTHS: ClassVar = [  # type: ignore[misc]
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


def parse_times(
    cells: Cells, place: Place, day_first: bool | None, clocks: Cells | None = None
) -> Stamps | None:
    """The times in a column, or in a column of dates and one of `clocks`. None if its numbers are no dates."""
    if clocks is None and cells and pa.types.is_timestamp(cells[0].type):
        with suppress(pa.ArrowInvalid):
            return Stamps(_nanoseconds(pa.chunked_array(cells), cells[0].type.tz), _zone(cells[0]))
    text = as_strings(cells)
    if clocks is not None:
        days = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"[ T]00:00(:00(\.0*)?)?$", "")
        hours = pc.replace_substring_regex(
            pc.utf8_trim_whitespace(as_strings(clocks)), r"^(1899|1900)\S+ ", ""
        )
        text = pc.binary_join_element_wise(days, hours.fill_null(""), " ")
    with suppress(pa.ArrowInvalid):
        return Stamps(
            _nanoseconds(text, None),
            whole_days=pc.equal(pc.binary_length(text), 10).fill_null(False).to_numpy(),
        )
    text = pc.utf8_trim_whitespace(text).fill_null("")
    numeric = pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$")
    compact = pc.match_substring_regex(text, r"^(19|20)\d\d[01]\d[0-3]\d([0-2]\d[0-5]\d(\d\d)?)?$")
    if _count(numeric) > max(_count(compact), _count(pc.not_equal(text, "")) / 2):
        numbers = pc.replace_substring(pc.if_else(numeric, text, None), ",", ".").cast(pa.float64())
        return _from_numbers(numbers.to_numpy())
    return _from_text(text, place, day_first)


def _count(mask: pa.ChunkedArray) -> int:
    return pc.sum(mask, min_count=0).as_py()


def _nanoseconds(column: pa.ChunkedArray, zone: str | None) -> np.ndarray:
    return column.cast(pa.timestamp("ns", zone)).cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _zone(piece: pa.Array) -> dt.tzinfo | None:
    return pd.DatetimeTZDtype(tz=piece.type.tz).tz if piece.type.tz else None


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
    text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6")
    text = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)([01]\d)(\d\d)( |$)", r"\1-\2-\3\4")
    parts = pc.extract_regex(pc.utf8_rtrim(text, ":"), _PARTS)

    def part(*names: str) -> tuple[np.ndarray, list[str]]:
        return encode(
            pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "").chunks
        )

    (day_codes, days), (clock_codes, clocks), (zone_codes, zones) = (
        part("day", "year"),
        part("clock", "half"),
        part("zone"),
    )
    dated = np.array([bool(DATE.fullmatch(day)) for day in days], bool)[day_codes]
    since_midnight = np.array([_clock(clock) for clock in clocks], np.int64)[clock_codes]

    def times(order: str) -> np.ndarray:
        midnight = np.array([_day(day, order) for day in days], np.int64)[day_codes]
        return np.where(
            dated & (midnight != NO_TIME) & (since_midnight != NO_TIME), midnight + since_midnight, NO_TIME
        )

    numeric = [found for day in days if (found := _NUMERIC_DAY.search(day)) and len(found[1]) < 3]
    orders = ["dmy", "mdy", "ymd"] if numeric else ["dmy"]
    values = _settle({order: times(order) for order in orders}, numeric, place, day_first)
    for row in np.flatnonzero(dated & (values == NO_TIME))[:1]:
        raise InputError(
            f'{place(row)}: "{text[row]}" is not a time that exists. Write it as 2026-01-31 14:30:00.'
        )
    offsets = np.array([_offset(zone) for zone in zones], np.int64)[zone_codes]
    whole_days = np.array([not clock for clock in clocks], bool)[clock_codes]
    zoned = offsets != NO_TIME
    if not zoned[dated].any():
        return Stamps(values, whole_days=whole_days)
    for row in np.flatnonzero(dated & ~zoned)[:1]:
        raise InputError(
            f'{place(row)}: "{text[row]}" has no time zone, while other times have. Give all an offset, or none.'
        )
    distinct = np.unique(offsets[dated])
    zone = dt.timezone(dt.timedelta(seconds=int(distinct[0]) // SECOND if len(distinct) == 1 else 0))
    return Stamps(np.where(dated, values - offsets, NO_TIME), zone)


def _settle(
    readings: dict[str, np.ndarray], numeric: list[re.Match], place: Place, day_first: bool | None
) -> np.ndarray:
    """The one order of day and month that the dates allow, that runs on over midnight, or that was asked for."""
    if not numeric:
        return readings["dmy"]
    valid = {order: np.count_nonzero(values != NO_TIME) for order, values in readings.items()}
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
        f'{place(None)}: the date "{numeric[0][0]}" is ambiguous, as nothing in the file tells the day from the month. '
        "Say which comes first with --day-first or --month-first."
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
