"""Reading a fault log: which columns it has, and what each line says."""

import re
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from faultgraph.data.labels import fault_key, state_of
from faultgraph.data.names import heading_key, listing
from faultgraph.errors import InputError
from faultgraph.io.tables import CLOCK, DAY, NO_TIME, Table, encode, parse_times

_WHAT = (
    r"(fault|failure|malfunction|event|outage|downtime|actual|störungs?|fehler)?(date|time|fecha|heure)?(de)?"
)
_WHEN = r"(date|datum|time|zeit|tid|datetime|timestamp|at|on|row|index|sample|of\w+)?(utc|local)?"
_HEADINGS = {  # for each field, its usual headings, the surest first
    "start": [
        rf"{_WHAT}(start|started|begin|beginn|from|von|anfang|début|inicio|inizio|från|fra|onset|first){_WHEN}",
        rf"{_WHAT}(occurred|detected|reported|opened|raised){_WHEN}",
    ],
    "end": [
        rf"{_WHAT}(end|ended|ende|stop|finish|to|until|bis|fine?|slut|till?|einde?|last|resolved|cleared){_WHEN}",
        rf"{_WHAT}(repaired|fixed|restored|completed|closed|behoben){_WHEN}",
    ],
    "fault": [
        r"fault(name|type|class|label|mode|category)?",
        r"failure(mode|type)?|label|fehler(art)?|störung(sart)?|défaut|panne|avería|guasto|storing|fel|fejl",
        r"fault(code|id|description)|diagnosis|problem|issue|defect|damage",
        r"(root)?cause|ursache|event(type|name)?",
        r"type|class|category",
        r"description|beschreibung",
        r"state",
    ],
    "recording": [r"recording(name|id)?", r"file(name)?|run|episode|datei|aufzeichnung"],
    "component": [r"component", r"equipment|asset|komponente|bauteil"],
}
_CLOCK_HEADINGS = "", "time", "at", "zeit", "uhrzeit", "heure"  # of a time of day after its date
_ROW = re.compile(r"-?\d{1,8}([.,]0{1,2})?|\d{1,3}([.,' ]\d{3})+")
_BARE_NUMBER = re.compile(r"\d+([.,]\d+)?")
_OFFSET = re.compile(r":\d\d[.\d]* ?(Z|UTC|GMT|(UTC|GMT)?[+-][\d:]+)$")
_DAY_OF = re.compile(r"(.+?)[ T]\d\d?:\d\d")
_LONG_LOG = 100  # lines
_TOTAL = re.compile(r"(grand )?(total|sum|summe)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Moment:
    text: str
    row: int | None  # what it means for a recording without times
    time: int | None = None  # nanoseconds, as `Stamps` holds them
    zoned: bool = False
    utc: bool = False
    whole_day: bool = False


@dataclass(frozen=True)
class Entry:
    """One line of a fault log."""

    place: str
    recording: str
    start: Moment
    end: Moment
    fault: str
    component: str | None


def is_fault_log(table: Table) -> bool:
    fields = _fields(table)
    numeric = sum(bool(sample) and all(map(_BARE_NUMBER.fullmatch, sample)) for sample in table.samples)
    if numeric > 1 and table.length > _LONG_LOG and not _says_fault(table, fields):
        return False  # readings over intervals, beside a column such as "State"
    return all(fields[name] for name in ("start", "end", "fault")) and (
        fields["start"] != fields["end"] or len(table.names) <= 3
    )


def _says_fault(table: Table, fields: dict[str, list[int]]) -> bool:
    surest = "|".join(_HEADINGS["fault"][:3])
    return any(re.fullmatch(surest, heading_key(table.names[column])) for column in fields["fault"])


def log_lines(table: Table) -> list[tuple[int, dict[str, str]]]:
    """The row and the fields of each line that is meant as an event."""
    fields = _fields(table)
    if absent := [name for name in ("start", "end", "fault") if not fields[name]]:
        raise InputError(
            f'{table.origin} has no column "{absent[0]}", but {listing(table.names, 8)}. '
            "A fault log has the columns recording,start,end,fault."
        )
    if not _says_fault(table, fields):
        table.notes.append(
            f'Took "{table.names[fields["fault"][0]]}" in {table.origin} for the names of the faults. '
            'To take another column, name that one "fault".'
        )
    texts = {}
    for column in {column for columns in fields.values() for column in columns}:
        codes, distinct = encode(table.take(column))
        texts[column] = [distinct[code] for code in codes]
    lines = []
    for row in range(table.length):
        line = {name: _joined([texts[column][row] for column in columns]) for name, columns in fields.items()}
        if _is_event(line, [cells[row] for cells in texts.values()], table.names, fields):
            if CLOCK.fullmatch(line["end"]) and (day := _DAY_OF.match(line["start"])):
                line["end"] = f"{day[1]} {line['end']}"
            lines.append((row, line))
    return lines


def _is_event(line: dict[str, str], cells: list[str], names: list[str], fields: dict[str, list[int]]) -> bool:
    """False for a repeated header, a total, a blank line and a remark in the first column."""
    if heading_key(line["fault"]) == heading_key(names[fields["fault"][0]]):
        return line["start"][:1].isdigit()
    if any(map(_TOTAL.fullmatch, cells)):
        return bool(line["fault"]) and ":" in line["end"]
    if line["fault"]:
        return bool(line["start"] or line["end"] or line["recording"]) or fields["fault"] != [0]
    return line["start"][:1].isdigit() and line["end"][:1].isdigit()


def log_entries(table: Table, lines: list[tuple[int, dict[str, str]]], day_first: bool | None) -> list[Entry]:
    for row, line in lines:
        for name in "start", "end", "fault":
            if not line[name]:
                raise InputError(
                    f"{table.place(row)}: the event has no {name}. Fill it in, or delete the line."
                )
    texts = [line[name] for name in ("start", "end") for _, line in lines]
    moments = _moments(table, [row for row, _ in lines] * 2, texts, day_first)
    spellings: dict[str, str] = {}
    entries = []
    for (row, line), start, end in zip(lines, moments[: len(lines)], moments[len(lines) :], strict=True):
        if end.whole_day and end.time is not None:
            end = replace(end, time=end.time + DAY - 1)
        state = state_of(line["fault"])
        fault = spellings.setdefault(fault_key(state), state)
        entries.append(
            Entry(table.place(row), line["recording"], start, end, fault, line["component"] or None)
        )
    return entries


def _fields(table: Table) -> dict[str, list[int]]:
    """Each field's columns: none, one, or for `start` and `end` a date and a time of day."""
    keys = [heading_key(name) for name in table.names]
    dates = [column for column, key in enumerate(keys) if key in ("date", "datum")]
    fields = {}
    for name, patterns in _HEADINGS.items():
        ranked = ([c for c, key in enumerate(keys) if re.fullmatch(pattern, key)] for pattern in patterns)
        found = next(filter(None, ranked), [])
        fields[name] = sorted(found, key=lambda column: keys[column] != name)[:1]
        beside = [c + 1 for c in found[:1] if keys[c + 1 : c + 2] and keys[c + 1] in _CLOCK_HEADINGS]
        clocks = [c for c in found + beside if table.samples[c] and CLOCK.fullmatch(table.samples[c][0])]
        if name in ("start", "end") and clocks:
            days = [column for column in found if column not in clocks] or dates
            fields[name] = days[:1] + clocks[:1]
    whole_days = dates and not any(":" in cell for cell in table.samples[dates[0]])
    if whole_days and not fields["start"] and not fields["end"]:
        fields["start"] = fields["end"] = dates[:1]
    return fields


def _joined(parts: list[str]) -> str:
    if len(parts) == 2:
        return f"{parts[0].removesuffix(' 00:00:00')} {parts[1]}".strip()
    return "".join(parts)


def _moments(table: Table, rows: list[int], texts: list[str], day_first: bool | None) -> list[Moment]:
    """Cells of a kind are parsed together, since one date may settle the order of day and month in all."""
    utc = any("utc" in table.names[column].casefold() for column in _fields(table)["start"])
    moments = [Moment(text, _row(text)) for text in texts]
    kinds = [(bool(_OFFSET.search(text)), bool(_BARE_NUMBER.fullmatch(text))) for text in texts]
    for kind in set(kinds):
        members = [index for index, own in enumerate(kinds) if own == kind]
        place = partial(_place, table, [rows[index] for index in members])
        stamps = parse_times([pa.array([texts[index] for index in members])], place, day_first)
        for position, index in enumerate(members):
            if stamps is not None and (time := int(stamps.values[position])) != NO_TIME:
                whole_day = stamps.whole_days is not None and bool(stamps.whole_days[position])
                moments[index] = replace(
                    moments[index],
                    time=time,
                    zoned=stamps.zone is not None,
                    utc=stamps.utc or utc,
                    whole_day=whole_day,
                )
    for row, moment in zip(rows, moments, strict=True):
        if moment.row is None and moment.time is None:
            raise InputError(
                f'{table.place(row)}: "{moment.text}" is neither a time nor a row. '
                "Write it as 2026-01-31 14:30:00."
            )
    return moments


def _row(text: str) -> int | None:
    if re.fullmatch(r"\d(\.\d+)?[eE]\+?0?\d", text):
        return round(float(text))
    return int(re.sub(r"[.,]0{1,2}$|[.,' ]", "", text)) if _ROW.fullmatch(text) else None


def _place(table: Table, rows: list[int], position: int | None) -> str:
    return table.place(None if position is None else rows[position])
