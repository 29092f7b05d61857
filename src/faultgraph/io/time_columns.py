"""Which columns of a table tell the time, and the time of each row."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from faultgraph.data.limits import MAX_COLUMNS
from faultgraph.data.times import NO_TIME, nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.dates import Stamps, fits_format, join_clock, parse_times
from faultgraph.io.numbers import parse_numbers
from faultgraph.io.options import Options
from faultgraph.io.spelling import CLOCK, DATE, mostly
from faultgraph.io.tables import Cells, Table, spelled

_TIME = re.compile(
    r"elapsed.*|millitm|(source|local|utc|unix|epoch|excel|sample|log|sim)?"
    r"(time|timestamp|datetime|dateandtime|date|epoch|unix|zeit|zeitstempel|uhrzeit|datum|datumzeit|tid|tijd|aika|"
    r"fecha|heure|horodatage|时间|datenum)(utc|local|s|sec|seconds|ms|us|ns|min|h|serial|epoch|unix|ticks)?"
)
_MAYBE_TIME = re.compile(r"|t|ts|.*(time|stamp|date|ticks).*")
_CALENDAR = "year", "month", "day", "hour", "minute", "second"
_OFFSET = re.compile(r"(utc|gmt|tz|timezone)?offset|timezone|tz")

# These describe cells, not headings.
_COUNTED = re.compile(
    r"(1\d{9}(\d{3}){0,3}|3[4-9]\d{8}|[16]3\d{16})([.,]\d+)?|(4|7[34])\d{4}[.,]\d{5,}|.*e\+?(09|9|17)"
)
_PACKED = re.compile(r"\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(\d\d)?")  # as 2601311430
_BARE_DAY = re.compile(r"[^:]*([ T]00:00(:00(\.0*)?)?)?")
_PLAIN_CLOCK = re.compile(r"([01]?\d|2[0-4])\.[0-5]\d(\.[0-5]\d)?|([01]\d|2[0-4])([0-5]\d){1,2}")
_HALF_DAY = re.compile(r"[ap]\.?m\.?", re.IGNORECASE)
_ZONE = re.compile(r"(UTC|GMT)?[+-]\d\d:?\d\d")


@dataclass
class TimeColumns:
    times: list[int] = field(default_factory=list)  # several, where each sensor has its own
    clock: list[int] = field(default_factory=list)  # beside a date: the time of day, or hour, minute, second
    after_clock: list[int] = field(default_factory=list)  # AM or PM, and the offset
    calendar: dict[str, int] = field(default_factory=dict)  # year, month, day and so on, in place of a time
    unused: list[int] = field(default_factory=list)  # further times

    @property
    def used(self) -> list[int]:
        return [*self.times, *self.calendar.values(), *self.clock, *self.after_clock]


def find_time_columns(table: Table, free: dict[int, str], options: Options) -> TimeColumns:
    """Among the `free` columns, each with the key of its heading."""
    samples, found = table.samples, TimeColumns()

    def has_hours(column: int) -> bool:
        return not all(map(_BARE_DAY.fullmatch, samples[column]))

    dates = [c for c in free if mostly(DATE, samples[c]) or fits_format(samples[c], options.date_format)]
    after_day = [c for c in free if c - 1 in dates and _TIME.fullmatch(free[c]) and not has_hours(c - 1)]
    clocks = [
        c for c in free if mostly(CLOCK, samples[c]) or (c in after_day and mostly(_PLAIN_CLOCK, samples[c]))
    ]
    dates = [column for column in dates if column not in clocks]
    named = [column for column in free if _TIME.fullmatch(free[column]) and column not in clocks]
    calendar = {key: column for column, key in free.items() if key in _CALENDAR}
    if stated := table.named(options, "time"):
        found.times = stated[:1]
    elif _stand_in_turn(dates, [c for c in free if samples[c]], free):
        found.times = dates
    elif dates:
        found.times = [max(dates, key=lambda c: (has_hours(c), "source" in free[c], c in named))]
    elif calendar.keys() >= set(_CALENDAR[:3]):
        found.calendar = calendar
    else:
        likely = named + [column for column in free if _MAYBE_TIME.fullmatch(free[column])]
        likely += [column for column in list(free)[:1] if samples[column] == sorted(samples[column])]
        counted = [column for column in likely if mostly(_COUNTED, samples[column])]
        found.times = (counted or named or (likely if options.stated("date_format") else []))[:1]
    if len(found.times) == 1 and not has_hours(found.times[0]):
        in_parts = [calendar[part] for part in takewhile(calendar.__contains__, _CALENDAR[3:])]
        found.clock = clocks[:1] or (in_parts if found.times[0] in dates else [])
    if len(found.times) == 1 and found.times[0] in dates:
        last = max(found.clock or found.times)
        found.after_clock = [last + 1] if last + 1 in free and mostly(_HALF_DAY, samples[last + 1]) else []
        if not any(re.search(r":\d\d ?([+-]|Z)", cell) for cell in samples[last]):
            found.after_clock += [
                c for c in free if _OFFSET.fullmatch(free[c]) and mostly(_ZONE, samples[c])
            ][:1]
    found.unused = sorted({*named, *dates, *clocks} - {*found.used})
    return found


def _stand_in_turn(dates: list[int], filled: list[int], keys: dict[int, str]) -> bool:
    """Whether like groups of columns each begin with a time. A logger's times of peaks are no such times."""
    widths = {len([c for c in filled if first <= c < end]) for first, end in pairwise([*dates, MAX_COLUMNS])}
    peaks = any(re.search("tm[xn]$|peak|timeofm", keys[column]) for column in dates)
    return (
        len(dates) > 1
        and len([c for c in filled if c < dates[0]]) <= 1
        and len(widths) == 1
        and widths != {1}
        and not peaks
    )


def read_times(table: Table, found: TimeColumns, options: Options) -> list[Stamps]:
    """The times in each time column; none if the table has no dates."""
    if found.calendar:
        parts = pd.DataFrame({part: parse_numbers(table, c).values for part, c in found.calendar.items()})
        times = pd.to_datetime(parts.where(parts.abs() < 2262), errors="coerce")
        return [Stamps(nanoseconds(pd.DatetimeIndex(times.where(times.dt.year > 1677))))]
    read = []
    for column in found.times:
        name, cells = table.names[column], _whole_times(table, column, found)
        stamps = parse_times(cells, table.place, options)
        if stamps is None and not mostly(_PACKED, table.samples[column]):
            return []
        if (
            stamps is None
            or np.count_nonzero(stamps.values != NO_TIME) <= (len(cells) - cells.null_count) // 4
        ):
            example = f'holds "{table.samples[column][0]}"' if table.samples[column] else "is blank"
            raise InputError(
                f'{table.origin}: the time column "{name}" {example}, which is no date. Give its form, as in '
                '--date-format "%d/%m/%Y %H:%M", name another column with --time, or --ignore this one.'
            )
        read.append(replace(stamps, utc=stamps.utc or (not stamps.zone and "utc" in name.casefold())))
    for stamps in read[:1]:
        table.form["date_format"] = stamps.format
        table.notes += [stamps.note] * bool(stamps.note)
        if stamps.utc and not options.timezone:
            table.notes.append("Its times are in UTC. If the fault log is in local time, give --timezone.")
    return read


def _whole_times(table: Table, column: int, found: TimeColumns) -> Cells:
    """A column of dates, with what other columns add: the time of day, AM or PM, and the offset."""
    if not found.clock and not found.after_clock:
        return table.columns[column]

    def text(column: int) -> Cells:
        cells = pc.utf8_trim_whitespace(spelled(table.columns[column]))
        return pc.if_else(pc.equal(cells, ""), None, cells)

    times = text(column)
    if found.clock:
        clocks = pc.binary_join_element_wise(*(pc.utf8_lpad(text(part), 2, "0") for part in found.clock), ":")
        # Reports print a date once, beside the first of its times.
        times = join_clock(pc.if_else(pc.is_valid(clocks), pc.fill_null_forward(times), times), clocks)
    whole = pc.binary_join_element_wise(times, *map(text, found.after_clock), " ", null_handling="replace")
    return pc.if_else(pc.is_valid(times), whole, None)
