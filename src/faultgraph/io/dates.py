"""Cells to times: any usual spelling, epoch and spreadsheet numbers, and the order of day and month."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from faultgraph.data.times import DAY, NO_TIME, SECOND, nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.spelling import DATE
from faultgraph.io.tables import Cells, dictionary, encode, spelled

Place = Callable[[int | None], str]  # names a row in messages, or the whole file

# Times as numbers: the number at 1970, the seconds in one, whether in UTC, and the first year to expect.
EPOCHS = {
    "ticks": (621_355_968_000_000_000, 1e-7, False, 2000),  # .NET
    "filetime": (116_444_736_000_000_000, 1e-7, True, 2000),  # Windows
    "labview": (2_082_844_800, 1, True, 1995),
    "unix": (0, 1, True, 1980),
    "unix-ms": (0, 1e-3, True, 1980),
    "unix-us": (0, 1e-6, True, 1980),
    "unix-ns": (0, 1e-9, True, 1980),
    "excel": (25_569, 86_400, False, 1955),
    "datenum": (719_529, 86_400, False, 1955),  # MATLAB
}
_LAST_YEAR, _YEAR_S = dt.date.today().year + 15, 365.25 * 86_400
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:[T\s_,:-]+"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d{1,9})\d*)?)?\s*"
    r"(?:(?P<half>[AP])\.?M\.?)?\s*"
    r"(?P<zone>[A-Z]{1,5}|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?(?P<year> \d{4})?(?:\s*[\[(].*|\s[A-Z]+)?)?$"
)
_RESPELLED = {  # compact forms such as 20260131T143000, and how some locales write the time of day
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)": r"\1-\2-\3 \4:\5",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)": r"\1-\2-\3",
    r"[\x{a0}\x{202f}]": " ",
    r"^(\d\d?:\d\d[:.\d]*(?: ?[APap][Mm])?),? (.+)$": r"\2 \1",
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
    """Nothing in the file tells the order of day, month and year."""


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
    format: str | None = None  # the --date-format that the cells settled
    note: str = ""


def parse_times(cells: Cells, place: Place, options: Options) -> Stamps | None:
    """The times in a column. None if its numbers are no dates."""
    stated = options.stated("date_format")
    if stated and "%" not in stated and stated not in EPOCHS:
        raise InputError(
            f'--date-format is one such as "%d/%m/%Y %H:%M", or {", ".join(EPOCHS)}; not "{stated}".'
        )
    if pa.types.is_temporal(cells.type) or (cells.type == "string" and not (stated and "%" in stated)):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return _from_iso(cells)
    codes, distinct = dictionary(cells)  # a long table has each time many times
    text = pa.chunked_array([pc.utf8_trim_whitespace(spelled(distinct)).fill_null("")])
    stamps = _from_any(text, lambda code: place(code and int((codes == code).argmax())), options)
    if stamps is None:
        return None
    whole_days = None if stamps.whole_days is None else stamps.whole_days[codes]
    return replace(stamps, values=stamps.values[codes], whole_days=whole_days)


def _from_any(text: Cells, place: Place, options: Options) -> Stamps | None:
    given, stated = options.date_format or "", options.stated("date_format")
    sample = text[:: len(text) // _SAMPLE_ROWS | 1]
    if re.search("%[HIjs]", given) and (stated or fits_format(sample.to_pylist(), given)):
        return _from_format(text, given, place)
    if _count(sample, _NUMBER) > max(_count(sample, _COMPACT_NUMBER), _count(sample, ".") / 2):
        text = pc.replace_substring(pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None), ",", ".")
        return _from_numbers(text.cast(pa.float64()).to_numpy(), given if given in EPOCHS and stated else "")
    for pattern, usual in _RESPELLED.items() if _count(sample, "|".join(_RESPELLED)) else ():
        if _count(sample, pattern):
            text, sample = (pc.replace_substring_regex(cells, pattern, usual) for cells in (text, sample))
    return _from_text(text, place, options)


def fits_format(cells: list[str], date_format: str | None) -> bool:
    """Whether the cells with digits in them are written in that form, but for a footer or two."""
    if not date_format or not re.search("%[HIjs]", date_format):
        return False
    times = _strptime([cell for cell in cells if re.search(r"\d", cell)], date_format)
    return len(times) > 0 and np.mean(times != NO_TIME) > 0.9


def join_clock(days: Cells, clocks: Cells) -> Cells:
    """Dates and times of day as one column. A date without a time of day stays as it is."""
    for pattern, usual in (
        (r"^(1900-01-01|0?1[./]0?1[./]1900) 0?0:00.*", "24:00"),  # a spreadsheet's day 1
        (r"^1899\S+ ", ""),
        (r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3"),
        (r"^(\d\d)(\d\d)$", r"\1:\2"),
        (r"^(\d\d)$", r"\1:00"),
    ):
        clocks = pc.replace_substring_regex(clocks, pattern, usual)
    days = pc.replace_substring_regex(days, r"[ T]00:00(:00(\.0*)?)?$", "")
    return pc.coalesce(pc.binary_join_element_wise(days, clocks, " "), days)


def _count(text: Cells, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def _from_iso(cells: Cells) -> Stamps:
    """Typed times, and ISO 8601 text without offsets or in UTC."""
    zone, whole_days = getattr(cells.type, "tz", None), None
    if not pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.string())
        zone = "UTC" if pc.all(pc.ends_with(cells, "Z")).as_py() else None
        whole_days = pc.equal(pc.binary_length(cells), len("2026-01-31")).fill_null(False).to_numpy()
    values = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return Stamps(values, zone and pd.DatetimeTZDtype(tz=zone).tz, whole_days=whole_days)


def _strptime(texts: list[str], date_format: str) -> np.ndarray:
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f'--date-format "{date_format}" is no format: {error}.') from None
    return nanoseconds(pd.DatetimeIndex(times.where((times.year > 1677) & (times.year < 2262))))


def _from_format(text: Cells, date_format: str, place: Place) -> Stamps:
    values = _strptime(text.to_pylist(), date_format)
    for row in np.flatnonzero(values == NO_TIME).tolist():
        if DATE.fullmatch(str(text[row])):
            raise InputError(f'{place(row)}: "{text[row]}" is not in the --date-format "{date_format}".')
    return Stamps(values, dt.UTC if "%z" in date_format.lower() else None)


def _from_numbers(numbers: np.ndarray, stated: str) -> Stamps | None:
    """Each epoch has its own range of numbers for the years in which sensors have been logged."""
    known = np.count_nonzero(np.isfinite(numbers))
    for name in [stated] if stated else EPOCHS:
        origin, unit, utc, first_year = EPOCHS[name]
        years = (1700, 2250) if stated else (first_year, _LAST_YEAR)
        low, high = ((year - 1970) * _YEAR_S / unit for year in years)
        fits = (numbers - origin > low) & (numbers - origin < high)
        counts = numbers[fits] - origin
        # Numbers as small as days may be seconds since the start, unless all fit and have fractions.
        if len(counts) > known / 2 and (
            unit <= 1 or stated or (known - len(counts) <= 5 and (counts % 1).any())
        ):
            break
    else:
        return None
    # Days and ticks are stored with so few digits that whole seconds come out a little off.
    for per_second in (1, 10**3) if unit > 1 else (10**3, 10**6) if unit == 1e-7 else (10**6,):
        rounded = (counts * (unit * per_second)).round().astype(np.int64) * (SECOND // per_second)
        if per_second == 10**6 or len(np.unique(rounded)) == len(np.unique(counts)):
            break
    values = np.full(len(numbers), NO_TIME)
    values[fits] = rounded
    usual = stated or name.startswith(("unix", "excel"))
    note = "" if usual else f"Took its times for --date-format {name}, by the size of the numbers."
    return Stamps(values, utc=utc, note=note)


def _from_text(text: Cells, place: Place, options: Options) -> Stamps:
    """Each distinct day and zone is parsed once, however many rows share it."""
    parts = pc.extract_regex(text, _PARTS)

    def part(*names: str) -> tuple[np.ndarray, list[str]]:
        return encode(pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), ""))

    def by_row(parse: Callable[[str], int], codes: np.ndarray, texts: list[str]) -> np.ndarray:
        return np.array([parse(each) for each in texts], np.int64)[codes]

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            raise InputError(f'{place(int(rows.argmax()))}: "{text[rows.argmax()]}" {problem}')

    (day_codes, days), hours = part("day", "year"), _clock(parts)
    dated = np.array([bool(DATE.fullmatch(day)) for day in days], bool)[day_codes]

    def times(order: str) -> np.ndarray:
        midnight = by_row(partial(_day, order=order), day_codes, days)
        return np.where(dated & (midnight != NO_TIME) & (hours != NO_TIME), midnight + hours, NO_TIME)

    numeric = [found for day in days if (found := _NUMERIC_DAY.search(day)) and len(found[1]) < 3]
    order, form, note = "dmy", None, ""
    readings = {order: times(order) for order in ("dmy", "mdy", "ymd")[: 3 if numeric else 1]}
    if numeric:
        order, note = _order(readings, numeric, place, options)
        form = numeric[0][2].join(f"%{letter}" for letter in order)
        form = form.replace("y", "Y") if len(numeric[0][4]) > 2 else form
    values = readings[order]
    refuse(
        dated & (values == NO_TIME),
        "is not a time that exists in the years 1678 to 2261. Write it as 2026-01-31 14:30:00.",
    )
    offsets = by_row(_offset, *part("zone"))
    if (offsets[dated] == NO_TIME).all():
        whole_days = pc.equal(pc.struct_field(parts, "hour"), "").fill_null(False).to_numpy()
        return Stamps(values, None, False, whole_days, form, note)
    refuse(dated & (offsets == NO_TIME), "has no time zone, while others have. Give all an offset, or none.")
    distinct = np.unique(offsets[dated])
    zone = dt.timezone(dt.timedelta(seconds=int(distinct[0]) // SECOND if len(distinct) == 1 else 0))
    return Stamps(np.where(dated, values - offsets, NO_TIME), zone, format=form, note=note)


def _order(
    readings: dict[str, np.ndarray], numeric: list[re.Match], place: Place, options: Options
) -> tuple[str, str]:
    """The order of day, month and year that was asked for, or that the dates allow; and a note on a doubt."""
    example, mark = numeric[0][0], numeric[0][2]
    given = "".join(re.findall("%([dmy])", (options.date_format or "").replace("%Y", "%y")))
    if given in readings and options.stated("date_format"):
        return given, ""
    valid = {order: int(np.count_nonzero(values != NO_TIME)) for order, values in readings.items()}
    most = max(valid["dmy"], valid["mdy"]) or valid["ymd"]
    allowed = [order for order in readings if valid[order] >= most]
    preferred = {True: "dmy", False: "mdy", None: ""}[options.day_first]
    if options.stated("day_first") is not None:
        return preferred if preferred in allowed else allowed[0], ""
    unbroken = [order for order in allowed if _crosses_midnight(readings[order])]
    if len(allowed) == 1 or len(unbroken) == 1 or not most:
        return (unbroken or allowed)[0], ""
    if given in allowed and mark in (options.date_format or ""):
        return given, ""
    note = ""
    if "ymd" in allowed:
        # Exports are recent, so the year comes last only if that gives the latest date that has passed.
        soon = pd.Timestamp.now().value + 30 * DAY
        year_first, year_last = readings[allowed.pop()].max(), readings[allowed[0]].max()
        way_out = f'--date-format "{mark.join(["%y", "%m", "%d"])}"'
        if year_first != year_last and (mark == "-" or year_last < year_first < soon or year_last > soon):
            raise AmbiguousDates(
                f'{place(None)}: the date "{example}" is ambiguous, as nothing in the file tells the year '
                f"from the day. Say which comes first with {way_out}, --day-first or --month-first."
            )
        note = f'Took the last number of "{example}" for the year. If it is the first, give {way_out}.'
    if len(allowed) == 1 or all(found[2] == "." or int(found[1]) == int(found[3]) for found in numeric):
        return allowed[0], note
    if preferred:
        return preferred, note
    raise AmbiguousDates(
        f'{place(None)}: the date "{example}" is ambiguous, as nothing in the file tells the day '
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


def _clock(parts: Cells) -> np.ndarray:
    """Nanoseconds since midnight, up to 24:00."""

    def field(name: str, digits: int = 0) -> np.ndarray:
        text = pc.utf8_lpad(pc.utf8_rpad(pc.struct_field(parts, name), digits, "0"), 1, "0")
        return text.cast(pa.int64()).fill_null(0).to_numpy()

    hour, minute, second = field("hour"), field("minute"), field("second")
    codes, halves = encode(pc.utf8_upper(pc.struct_field(parts, "half")))
    half = np.array([{"A": 0, "P": 12}.get(letter, -1) for letter in halves])[codes]
    seconds = np.where(half < 0, hour, hour % 12 + half) * 3600 + minute * 60 + second
    exists = (seconds <= 86_400) & (minute < 60) & (second <= 60)
    return np.where(exists, seconds * SECOND + field("fraction", 9), NO_TIME)


def _offset(zone: str) -> int:
    """NO_TIME for none, and for a name such as CST, which several zones share: that time stays as written."""
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        minutes = int(found[2]) * 60 + int(found[3] or 0)
        return NO_TIME if minutes > 14 * 60 else int(f"{found[1]}1") * minutes * 60 * SECOND
    return 0 if zone.upper() in {"Z", "UTC", "GMT"} else NO_TIME
