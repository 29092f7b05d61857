"""What each line of a fault log says: which fault, where, from when and until when."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace

import pyarrow as pa

from faultgraph.data.labels import fault_key, state_of
from faultgraph.data.names import closest, heading_key, name_key
from faultgraph.data.recording import NO_DATA, NORMAL, UNKNOWN
from faultgraph.data.times import DAY, FOREVER, NO_TIME, parse_duration
from faultgraph.errors import InputError
from faultgraph.io.dates import parse_times
from faultgraph.io.log_columns import CAME, WENT, Fields, example, field_texts, may_be_logbook
from faultgraph.io.numbers import read_value
from faultgraph.io.options import Options, matched
from faultgraph.io.spelling import CLOCK, whole_number
from faultgraph.io.tables import Table

_BARE_NUMBER = re.compile(r"\d+([.,]\d+)?")
_OFFSET = re.compile(r":\d\d[.\d]* ?(Z|UTC|GMT|(UTC|GMT)?[+-][\d:]+)$")
_DAY_OF = re.compile(r"(.+?)[ T]\d\d?:\d\d")
_TOTAL = re.compile(r"(grand )?(total|sum|summe)\W*", re.IGNORECASE)
_NO_END = re.compile(  # in words, and as the dates that databases put for none
    r"(?i)\W*|open|offen|ongoing|active|pending|null|none|na[nt]|n/a|infinity|0+[-./]0+[-./]0+.*|"
    r"(0001|1753|1899|1900|2999|9999|10000)-.*|\d\d[./]\d\d[./](0001|1753|1900|2999|9999).*"
)
_WELL = re.compile(r"(system|status|all)(ok|normal)|running|inoperation|inbetrieb|good|no(error|alarm)")
_UNITS = {"D": "d|days?|tage?", "h": "h|hrs?|hours?|std|stunden", "min": "min.*", "s": "s|se[ck].*"}
_UNITS["ms"] = "ms|milli.*"
_MANY_FAULTS = 30

Line = dict[str, str]  # each field's text, and the `place` for messages


@dataclass(frozen=True)
class Moment:
    text: str
    row: int | None  # what it means for a recording without times
    time: int | None = None  # nanoseconds, as `Stamps` holds them
    zoned: bool = False
    utc: bool = False
    whole_day: bool = False

    def later(self, rows: int | None, time: int) -> "Moment":
        row = None if self.row is None or rows is None else self.row + rows
        return replace(self, row=row, time=self.time and min(self.time + time, FOREVER - DAY))


@dataclass(frozen=True)
class LogEntry:
    """One event of a fault log."""

    place: str
    recording: str
    start: Moment
    end: Moment | None  # None while it is open
    fault: str
    component: str | None
    remark: str = ""
    dated: bool = False  # the log has no span, and these are the ends of a day, or one moment twice


def log_entries(table: Table, fields: Fields, options: Options) -> list[LogEntry]:
    lines = _lines(table, fields)
    endless = not fields["end"] and not fields["duration"]
    if endless:
        well = any(not line["fault"] or _is_well(line["fault"]) for line in lines)
        chosen = bool(options.log_faults)
        of_states = well or (chosen and "start" in (options.log_columns or {}))
        dated = bool(fields["date"]) or (not of_states and may_be_logbook(table, fields, chosen))
    else:
        moments_only = all(line["start"] == line["end"] and ":" in line["end"] for line in lines)
        dated = fields["start"] == fields["end"] or moments_only
    changes = endless and not dated
    faults = _faults(table, [line["fault"] for line in lines], options, changes)
    lines = [line for line in lines if changes or line["fault"] in faults]
    for line in lines:
        if not line["start"] or not (line["fault"] or changes):
            lacking = "fault" if line["start"] else "start"
            raise InputError(f"{line['place']}: the event has no {lacking}. Fill it in, or delete the line.")
    moments = _moments(table, fields, lines, options)
    entries = []
    for line in lines:
        start, end = moments[line["start"]], moments.get(line["start" if dated else "end"])
        if end is None and line["duration"]:
            end = _after(start, line, table.names[fields["duration"][0]], options)
        elif end is not None and end.whole_day:
            end = end.later(0, DAY - 1)
        elif end is not None and line["undated"] and (end.time or 0) < (start.time or 0):
            end = end.later(0, DAY)
        fault = faults.get(line["fault"], NORMAL)
        sought = dated and fault not in (NORMAL, UNKNOWN, NO_DATA)
        what = fault, line["component"] or None, line["remark"]
        entries.append(LogEntry(line["place"], line["recording"], start, end, *what, sought))
    if not changes:
        return entries
    if lines and not fields["change"] and not options.log_faults and all(e.fault != NORMAL for e in entries):
        raise InputError(
            f'{table.origin} has no column "end" or "duration". Name it, as in {example(table, fields)}. '
            "If each line is a change of state, name the states that are faults with --log-faults. "
            'If it is a work order, give --log-columns "date=COLUMN".'
        )
    return _from_changes(entries, [name_key(line["change"]) for line in lines] if fields["change"] else None)


def _lines(table: Table, fields: Fields) -> list[Line]:
    """The lines that are meant as events."""
    for number, cells in table.skipped.items():
        if any(cells[column] for column in fields["fault"] if column < len(cells) > 1):
            raise InputError(
                f"{table.origin}, line {number}: the event has no start. Fill it in or delete it."
            )
    texts = {name: field_texts(table, columns, name in ("start", "end")) for name, columns in fields.items()}
    lines, heading = [], heading_key(table.names[fields["fault"][0]])
    for row in range(table.length):
        line = {name: cells[row] for name, cells in texts.items()}
        if not _is_event(line, heading, remarks=fields["fault"] == [0]):
            if line["fault"] and heading_key(line["fault"]) != heading:
                table.notes.append(f'Passed over {table.place(row)}, "{line["fault"][:40]}", as no event.')
            continue
        undated = bool(fields["end"][1:]) and fields["end"][0] in fields["start"]
        if CLOCK.fullmatch(line["end"]) and (day := _DAY_OF.match(line["start"])):
            line["end"], undated = f"{day[1]} {line['end']}", True
        line |= {name: "" for name in ("end", "duration") if _NO_END.fullmatch(line[name])}
        lines.append(line | {"place": table.place(row), "undated": "yes" if undated else ""})
    return lines


def _is_event(line: Line, heading: str, remarks: bool) -> bool:
    """False for a repeated header, a total, a blank line and a remark in the first column."""
    begins = line["start"][:1].isdigit()
    if heading_key(line["fault"]) == heading:
        return begins
    if any(_TOTAL.fullmatch(text) for name, text in line.items() if name != "remark"):
        return bool(line["fault"]) and ":" in line["end"]
    if line["fault"]:
        return bool(line["start"] or line["end"] or line["recording"]) or not remarks
    return begins and (":" in line["start"] or line["end"][:1].isdigit())


def _is_well(name: str) -> bool:
    return bool(_WELL.fullmatch(name_key(name))) or state_of(name) == NORMAL


def _faults(table: Table, logged: list[str], options: Options, changes: bool) -> dict[str, str]:
    """The state that each logged name stands for. With --log-faults, only for the names that it chooses."""
    spellings: dict[str, str] = {}
    states = {}
    for name in dict.fromkeys(logged):
        state = NORMAL if changes and _is_well(name) else state_of(name)
        states[name] = spellings.setdefault(fault_key(state), state)
    if not options.log_faults:
        if len(spellings) > _MANY_FAULTS:
            table.notes.append(f"{table.origin} has {len(spellings):,} faults. Choose with --log-faults.")
        return states
    chosen = {name: state for name, state in states.items() if state in (UNKNOWN, NO_DATA)}
    for given in options.log_faults:
        for choice in [given] if given in states else given.split(","):
            pattern, _, fault = (choice, "", "") if choice in states else choice.strip().partition("=")
            found = {states[name] for name in matched([pattern], [*states])}
            for name in (name for name, state in states.items() if state in found):
                chosen.setdefault(name, state_of(fault.strip()) if fault else states[name])
            if not found:
                hint = closest(pattern, states)
                table.notes.append(f'{table.origin} has no "{pattern}", which --log-faults names.{hint}')
    if logged and not chosen:
        raise InputError(table.notes[-1])
    return chosen


def _moments(table: Table, fields: Fields, lines: list[Line], options: Options) -> dict[str, Moment]:
    """Cells of a kind are parsed together, since one date may settle the order of day and month in all."""
    utc = any("utc" in table.names[column].casefold() for column in fields["start"])
    kinds: dict[tuple[bool, bool], dict[str, str]] = defaultdict(dict)  # each text, and its first place
    for line in lines:
        for text in filter(None, (line["start"], line["end"])):
            kind = bool(_OFFSET.search(text)), bool(_BARE_NUMBER.fullmatch(text))
            kinds[kind].setdefault(text, line["place"])
    moments = {}
    for places in kinds.values():
        names = {None: table.origin} | dict(enumerate(places.values()))
        stamps = parse_times(pa.chunked_array([list(places)]), names.__getitem__, options)
        for row, (text, place) in enumerate(places.items()):
            moments[text] = moment = Moment(text, whole_number(text))
            if stamps is not None and (time := int(stamps.values[row])) != NO_TIME:
                whole_day = stamps.whole_days is not None and bool(stamps.whole_days[row])
                moments[text] = Moment(
                    text, moment.row, time, bool(stamps.zone), stamps.utc or utc, whole_day
                )
            elif moment.row is None:
                raise InputError(f'{place}: "{text}" is neither a time nor a row. Write 2026-01-31 14:30:00.')
    return moments


def _after(start: Moment, line: Line, heading: str, options: Options) -> Moment:
    """The end of an event from its duration, whose unit stands in the cell, the heading or the option."""
    text = unicodedata.normalize("NFKC", line["duration"])
    if start.time is None and (rows := whole_number(text)) is not None:
        return start.later(rows - 1, 0)
    if found := re.fullmatch(r"([\d.,]+) ?([^\W\d]*)\.?", text):
        named = found[2] or str((options.log_columns or {}).get("unit", heading))
        words = re.findall(r"[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", named).lower())
        unit = next((unit for word in words for unit in _UNITS if re.fullmatch(_UNITS[unit], word)), found[2])
        if not unit:
            raise InputError(
                f'{line["place"]}: the duration "{text}" has no unit. '
                f'Give it, as in --log-columns "duration={heading},unit=min".'
            )
        text = f"{read_value(found[1], decimal=',' if unit in 'Dh' and '.' not in text else '.'):f} {unit}"
    try:
        length = parse_duration(f"{text}:00" if text.count(":") == 1 else text).as_unit("ns").value
    except (ValueError, OverflowError, AttributeError):
        raise InputError(f'{line["place"]}: "{text}" is no duration. Write 90 min or 1:30:00.') from None
    return replace(start.later(None, length), text=f"{text} later")


def _from_changes(entries: list[LogEntry], changes: list[str] | None) -> list[LogEntry]:
    """Each state lasts until the next of its recording and component; each alarm that came, until it went."""
    moments = [entry.start.time or entry.start.row or 0 for entry in entries]
    as_logged = range(len(entries))[:: -1 if moments[:1] > moments[-1:] else 1]
    events: list[LogEntry] = []
    running: dict[tuple, int] = {}
    for line in sorted(as_logged, key=moments.__getitem__):
        entry = entries[line]
        key = entry.recording, entry.component, entry.fault if changes else None
        if key in running and (not changes or WENT.fullmatch(changes[line])):
            began = running.pop(key)
            end = entry.start if moments[began] == moments[line] else entry.start.later(-1, -1)
            events.append(replace(entries[began], end=end))
        if entry.fault != NORMAL and (not changes or CAME.fullmatch(changes[line])):
            running.setdefault(key, line)
    return events + [entries[line] for line in running.values()]
