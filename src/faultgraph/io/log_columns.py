"""Which columns of a fault log say what."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from faultgraph.data.names import heading_key, listing, name_key
from faultgraph.data.times import DAY
from faultgraph.errors import InputError
from faultgraph.io.dates import join_clock, parse_times
from faultgraph.io.options import Options
from faultgraph.io.spelling import CLOCK, DATE, NUMBER, mostly
from faultgraph.io.tables import Table, encode

_WHAT = r"(fault|failure|malfunct(ion)?|event|alarm|outage|downtime|actual|störungs?|fehler)?"
_WHAT += r"(date|time|timestamp|fecha|heure)?(de)?"
_WHEN = r"(date|datum|time|zeit|tid|datetime|timestamp|at|on|row|index|sample|of\w+)?(utc|local)?"
_SWITCHED = "(date)?time(stamp)?({0})|({0})(date)?time(stamp)?"  # as in TimeOn and ResetTime
_CODE = r"(alarm|error|event|fehler|stop|status)(code|id|no|nr|number)|alarmnummer"
_HEADINGS = {  # for each field, its usual headings, the surest first
    "start": [
        rf"{_WHAT}(start|started|begin|beginn|from|von|anfang|début|inicio|inizio|från|fra|onset|first){_WHEN}",
        rf"{_WHAT}(occurred|detected|reported|opened|raised|gekommen){_WHEN}",
        _SWITCHED.format("on|in|set|active|came"),
    ],
    "end": [
        rf"{_WHAT}(end|ended|ende|stop|finish|to|until|bis|fine?|slut|till?|einde?|last|resolved|cleared){_WHEN}",
        rf"{_WHAT}(repaired|fixed|restored|completed|closed|behoben|gegangen){_WHEN}",
        _SWITCHED.format("off|out|reset|inactive|gone|went|clear|rtn"),
    ],
    "duration": [r".*(duration|dauer|durée|duración).*|downtime\w{0,9}|length|hours|minutes"],
    "fault": [
        r"fault(name|type|class|label|mode|category)?",
        r"failure(mode|type)?|label|fehler(art)?|störung(sart)?|défaut|panne|avería|guasto|storing|fel|fejl",
        r"fault(code|id|description)|diagnosis|problem|issue|defect|damage",
        r"(root)?cause|ursache|event(type|name)?|alarm(name|text)?|message|meldung",
        r"type|class|category",
        r"description|beschreibung",
        r"(state|status)(text)?",
        _CODE,
    ],
    "recording": [r"recording(name|id)?", r"file(name)?|run|episode|datei|aufzeichnung"],
    "component": [r"component", r"equipment|asset|komponente|bauteil"],
    "change": [],  # whether the fault came or went
    "remark": [],
    "date": [],  # of a work order or a logbook's line, which has no span
}
_REMARK = re.compile(
    r"(repair|corrective|technicians?)?(remarks?|comments?|notes?|actions?(taken)?)|remedy|repair|resolution|"
    r"workdone|findings?|(root)?cause|description|bemerkung(en)?|kommentar|ma(ss|ß)nahmen?|ursache|"
    r"beschreibung|commentaires?|åtgärd|opmerking(en)?"
)
_MOMENT = re.compile(r"(event)?(date|time|timestamp|datetime|zeit|datum|uhrzeit)(utc|local)?")
_ORDER_DATE = re.compile(
    r"\w*(date|datum|day)\w*|\w*(reported|opened|created|logged|noted|closed|finished|done|erledigt|gemeldet)(at|on|am)?"
)
_STATE = re.compile(r".*(state|status|zustand|mode)(text|code)?")
_CLOCK_HEADINGS = "", "time", "at", "zeit", "uhrzeit", "heure"  # of a time of day after its date
CAME = re.compile(
    r"came(in)?|come|in|on|set|raised|active|activated|alarm|start(ed)?|kommt|gekommen|\+|1|true"
)
WENT = re.compile(
    r"went(out)?|gone|go|out|off|reset|clear(ed)?|inactive|normal|rtn|end(ed)?|geht|gegangen|-|0|false"
)
_OWNER = re.compile(r"((sub)?station|turbine|site)(id|no|nr|number|name)?")
_DIGITS_CLOCK = re.compile(r"[0-2]\d([0-5]\d){1,2}")
_LONG_LOG = 100  # lines

Stated = Mapping[str, str | Sequence[str]] | None
Fields = dict[str, list[int]]  # each field's columns: none, one, or a date and a time of day


def is_fault_log(table: Table, stated: Stated = None) -> bool:
    if stated:
        with suppress(InputError):
            return bool(_stated(table, stated))
        return False
    numeric = sum(mostly(NUMBER, sample[:2]) for sample in table.samples)
    if numeric > max(5, 0.75 * len(table.names)):
        return False
    fields = _usual(table)
    ends = fields["end"] or fields["duration"]
    if not (fields["start"] and ends and fields["fault"]) or (fields["start"] == ends and table.names[3:]):
        return False
    if not numeric or _says_fault(table, fields):
        return True
    # Readings over intervals have a start and an end too, and may have a column such as "State".
    many = numeric > 1 and table.length > _LONG_LOG
    return not (many or _goes_by_the_clock(table, fields["start"]))


def log_fields(table: Table, stated: Stated, names: Collection[str]) -> Fields:
    """The log's fields, where `names` are those of the recordings and their assets."""
    given, usual = _stated(table, stated), _usual(table)
    taken = {column for columns in given.values() for column in columns}
    fields = {name: [c for c in columns if c not in taken] for name, columns in usual.items()} | given
    if "duration" in given and "end" not in given:
        fields["end"] = []
    if "date" in given:
        fields |= {"start": given["date"], "end": [], "duration": []}

    def spare() -> list[int]:
        return [
            c
            for c, sample in enumerate(table.samples)
            if sample and not any(c in taken for taken in fields.values())
        ]

    def having(pattern: re.Pattern) -> list[int]:
        return [column for column in spare() if mostly(pattern, table.samples[column])]

    if not fields["start"] and not fields["end"]:  # a line for each change of state
        moments = [column for column in spare() if _MOMENT.fullmatch(heading_key(table.names[column]))]
        fields["start"] = ([c for c in moments if c not in having(CLOCK)][:1] + having(CLOCK)[:1]) * bool(
            moments
        )
    if not fields["start"] and fields["end"] and not having(DATE):  # orders, by when they were closed
        fields["date"] = fields["start"] = fields["end"]
        fields["end"] = []
    if not fields["start"] and not fields["end"] and len(dates := having(DATE)) == 1:
        fields["start"] = dates * bool(_ORDER_DATE.fullmatch(heading_key(table.names[dates[0]])))
    if not (fields["end"] or fields["duration"] or fields["change"] or fields["date"]):
        fields["change"] = [column for column in spare() if _says_change(table, column)][:1]
    if not fields["recording"]:
        keys = set(map(name_key, names))
        columns = [*fields["component"] * ("component" not in given), *spare()]
        owners = [c for c in columns if _names_assets(table, c, keys)]
        fields["recording"] = owners[:1]
        fields["component"] = [column for column in fields["component"] if column not in owners[:1]]
    for column in spare() if not fields["recording"] else ():
        heading, sites = table.names[column], [text for text in encode(table.columns[column])[1] if text]
        if _OWNER.fullmatch(heading_key(heading)) and {*sites} - {heading, sites[0]}:
            raise InputError(
                f'{table.origin}: "{heading}" has {listing(sites, 3)}, and no recording is named so. Name '
                f'the recordings after them, or give --log-columns "component={heading}" for parts of one.'
            )

    if not fields["remark"]:
        fields["remark"] = [c for c in spare() if _REMARK.fullmatch(heading_key(table.names[c]))]

    lacking = [name for name in ("start", "fault") if not fields[name]]
    bare = [fields[name][-1] for name in {"start", "end"} - given.keys() if fields[name]]
    bare = [c for c in bare if mostly(DATE, table.samples[c]) and ":" not in "".join(table.samples[c])]
    if lacking or (bare and (having(CLOCK) or all(c + 1 in having(_DIGITS_CLOCK) for c in bare))):
        cause = f'no column "{lacking[0]}", but' if lacking else "times of day apart from its dates, among"
        way_out = f"Name them, as in {example(table, fields)}."
        raise InputError(f"{table.origin} has {cause} {listing(table.names, 8)}. {way_out}")
    if "fault" not in given and not _says_fault(table, fields):
        table.notes.append(
            f'Took "{table.names[fields["fault"][0]]}" in {table.origin} for the names of the faults. '
            'To take another column, give --log-columns "fault=COLUMN".'
        )
    return fields


def span_columns(table: Table) -> list[int]:
    """Those under the usual headings of a start and an end; none unless it has both."""
    fields = _usual(table)
    columns = list(dict.fromkeys(fields["start"][:1] + fields["end"][:1]))
    return columns if columns[1:] else []


def may_be_logbook(table: Table, fields: Fields, chosen: bool) -> bool:
    """Whether lines with one time each may be notes of faults, and not changes of state. Where faults are
    `chosen` among other lines, which may be the healthy states, the headings must say so.
    """
    when, what = (heading_key(table.names[fields[name][0]]) for name in ("start", "fault"))
    taken = {column for columns in fields.values() for column in columns}
    other_date = any(s and mostly(DATE, s) for column, s in enumerate(table.samples) if column not in taken)
    if fields["change"] or other_date or (_STATE.fullmatch(what) and not what.startswith(("fail", "fault"))):
        return False
    of_orders = bool(_ORDER_DATE.fullmatch(when)) and "time" not in when and not re.match(_CODE, what)
    return of_orders or (not chosen and _says_fault(table, fields))


def field_texts(table: Table, columns: list[int], is_time: bool) -> list[str]:
    """A field's text in each row, from all its columns."""
    parts = [[texts[code] for code in codes] for codes, texts in (encode(table.columns[c]) for c in columns)]
    if is_time and parts[1:]:
        days, clocks = (
            pa.chunked_array([[cell or None for cell in part]], pa.string()) for part in parts[:2]
        )
        return join_clock(days, clocks).fill_null("").to_pylist()
    return [" ".join(cells).strip() for cells in zip(*parts, strict=True)] or [""] * table.length


def example(table: Table, fields: Fields) -> str:
    """The option that would likely read the log: its dates in order, each with a time of day after it."""
    columns = [column for column, sample in enumerate(table.samples) if sample]
    clocks = [column for column in columns if mostly(CLOCK, table.samples[column])]
    dates = [column for column in columns if mostly(DATE, table.samples[column])]
    clocks = clocks or [c for c in columns if c - 1 in dates and mostly(_DIGITS_CLOCK, table.samples[c])]
    clocks = [] if any(re.search(r":[1-9]|[1-9]0?:", "".join(table.samples[c])) for c in dates) else clocks
    moments = [[date, *clocks[place : place + 1]] for place, date in enumerate(dates)]
    words = sorted({*columns} - {*dates, *clocks}, key=lambda c: (not mostly(NUMBER, table.samples[c]), c))
    guess = dict(zip(("start", "end"), [*moments, [], []], strict=False)) | {
        "fault": fields["fault"] or words[-1:]
    }
    parts = (
        f"{name}={'+'.join(table.names[c] for c in places) or 'COLUMN'}" for name, places in guess.items()
    )
    return f'--log-columns "{",".join(parts)}"'


def _stated(table: Table, stated: Stated) -> Fields:
    fields = {}
    for name, given in (stated or {}).items():
        if name not in (*_HEADINGS, "asset", "unit"):
            raise InputError(f'--log-columns has no "{name}", but {", ".join(_HEADINGS)}, asset and unit.')
        if name != "unit":
            parts = (
                given if not isinstance(given, str) else [given] if given in table.names else given.split("+")
            )
            columns = [table.find([part], "--log-columns")[:1] for part in parts]
            fields["recording" if name == "asset" else name] = [
                column for matching in columns for column in matching
            ]
    return fields


def _usual(table: Table) -> Fields:
    keys = [heading_key(name) for name in table.names]
    dates = [column for column, key in enumerate(keys) if key in ("date", "datum")]
    clocks = [column for column, sample in enumerate(table.samples) if sample and CLOCK.fullmatch(sample[0])]
    fields = {}
    for name, patterns in _HEADINGS.items():
        ranked = (
            [c for c, key in enumerate(keys) if fits(key)]
            for fits in (re.compile(p).fullmatch for p in patterns)
        )
        found = next(filter(None, ranked), [])
        fields[name] = sorted(found, key=lambda column: keys[column] != name)[:1]
        beside = [c + 1 for c in found[:1] if keys[c + 1 : c + 2] and keys[c + 1] in _CLOCK_HEADINGS]
        if name in ("start", "end") and (timed := [column for column in found + beside if column in clocks]):
            fields[name] = ([column for column in found if column not in timed] or dates)[:1] + timed[:1]
    whole_days = dates and not clocks and not any(":" in cell for cell in table.samples[dates[0]])
    if whole_days and not fields["start"] and not fields["end"]:
        fields["start"], fields["end"] = dates[:1], [] if fields["duration"] else dates[:1]
    return fields


def _goes_by_the_clock(table: Table, start: list[int]) -> bool:
    """Whether the lines begin at even intervals of up to a day, as events do not."""
    texts = pa.chunked_array([field_texts(table, start, True)[:_LONG_LOG]], pa.string())
    for order in "%d %m %y", "%m %d %y":
        with suppress(InputError):
            stamps = parse_times(texts, table.place, Options(date_format=order))
            between = np.diff(np.unique(stamps.values)) if stamps else np.empty(0)
            if len(between) > 4 and np.mean(between == between[between <= DAY].min(initial=DAY)) > 0.7:
                return True
    return False


def _says_fault(table: Table, fields: Fields) -> bool:
    surest = "|".join([*_HEADINGS["fault"][:3], _CODE.replace("|status", "")])
    return any(re.fullmatch(surest, heading_key(table.names[column])) for column in fields["fault"])


def _says_change(table: Table, column: int) -> bool:
    texts = set(map(name_key, encode(table.columns[column])[1]))
    if not re.search("active|stat|value", name_key(table.names[column])):
        texts -= {"0", "1", "true", "false"}
    return any(map(CAME.fullmatch, texts)) and any(map(WENT.fullmatch, texts))


def _names_assets(table: Table, column: int, keys: set[str]) -> bool:
    """A number that equals an asset's may be chance, so then the heading must tell as well."""
    found = keys & set(map(name_key, encode(table.columns[column])[1]))
    headed = re.search(
        "asset|station|building|site|equip|device|unit|meter|serial|anlage|turbine|machine",
        name_key(table.names[column]),
    )
    return bool(found) and (bool(headed) or not all(map(str.isdecimal, found)))
