"""What each column of a table is for: time, label, tag, value, quality, a sensor, or none of these."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from faultgraph.data.names import closest, heading_key, listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.options import Options, matching
from faultgraph.io.quality import is_doubt, looks_like_quality, mostly_good
from faultgraph.io.tables import CLOCK, DATE, Table
from faultgraph.io.writing import GENERATED

_TIME = re.compile(
    r"elapsed.*|millitm|(source|local|utc|unix|epoch|excel|sample|log|sim)?"
    r"(time|timestamp|datetime|dateandtime|date|epoch|unix|zeit|zeitstempel|uhrzeit|datum|datumzeit|tid|tijd|aika|"
    r"fecha|heure|horodatage|时间)(utc|local|s|sec|seconds|ms|us|ns|min|h|serial|epoch|unix)?"
)
_TAG = re.compile(
    r"(tag|point|sensor|signal|variable|var|item|channel|metric|parameter|entity|datapoint)(name|id|path)?|"
    r"field|name|messstelle|datenpunkt|signalnamn|repère|capteur|тег"
)
_TAG_PREFIX = re.compile(
    r"measurement|device(id|name)?|host|equipment|asset|building|station|location|meter(id)?"
)
_VALUE = re.compile(
    r"(v|var|tag|raw|num|numeric|real|float|ip|iptrend)?(value|val)|reading|(mess|ist)?wert|valeur|valore?|"
    r"värde|værdi|verdi|waarde|arvo|wartość|hodnota|значение|值"
)
_TYPED_VALUE = re.compile(r"(int|long|bool|float|double|real)(value|val|v)")
_QUALITY = re.compile(
    r"(?:opc|data|is)?(?:quality|qualit(?:ät|é|à)|kvalitet|kwaliteit|calidad|güte|качество|qual|qc|status|"
    r"validity|valid|integrity|good|q)(?:code|flag|detail)?"
)
_UNIT = re.compile(r"(eng|engineering)?units?|uom|einheit|enhet|enhed|eenheid|unité|unidad")
_ROW_NUMBER = re.compile(
    r"unnamed\d+|level0|index|idx|row|(row|line|record|sample|seq|scan)(no|nr|num|number|id|index)"
)
_MAYBE_ROW_NUMBER = re.compile(r"|id|no|nr|line|record|sample|seq|scan")  # or a fan, or nitric oxide
_LABEL = re.compile(
    r".*groundtruth.*|.*fault(flag|label).*|(is|has)?(label|fault|faulty|class|anomaly)s?(id|code|no|number|type|name)?"
)
_REMARK = re.compile("comment|note|remark|mode|state|operator|shift|weather")
_MAYBE_TIME = re.compile(r"|t|ts|.*(time|stamp|date).*")
_CALENDAR = "year", "month", "day", "hour", "minute", "second"
_OFFSET = re.compile(r"(utc|gmt|tz|timezone)?offset|timezone|tz")

# These describe cells, not headings.
_EPOCH_OR_SERIAL = re.compile(r"1\d{9}(\d{3}){0,3}([.,]\d+)?|4\d{4}[.,]\d{5,}")
_BARE_DAY = re.compile(r"[^:]*([ T]00:00(:00)?)?")
_PLAIN_CLOCK = re.compile(r"([01]?\d|2[0-4])\.[0-5]\d(\.[0-5]\d)?|([01]\d|2[0-4])([0-5]\d){1,2}")
_HALF_DAY = re.compile(r"[ap]\.?m\.?", re.IGNORECASE)
_ZONE = re.compile(r"(UTC|GMT)?[+-]\d\d:?\d\d")
_WHOLE = re.compile(r"-?\d+([.,]0+)?|true|false", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d].*|\S*[^\W\d_eE]\S*\d.*|[\\#/].*")


@dataclass
class Roles:
    """Columns by their place in the table."""

    times: list[int] = field(default_factory=list)  # several, where each sensor has its own
    clock: list[int] = field(default_factory=list)  # beside a date: the time of day, or hour, minute, second
    after_clock: list[int] = field(default_factory=list)  # AM or PM, and the offset
    calendar: dict[str, int] = field(default_factory=dict)  # year, month, day and so on, in place of a time
    label: int | None = None
    tags: list[int] = field(default_factory=list)  # of a long table; the last names the sensor
    unit: int | None = None
    device: int | None = None  # of a wide table that has a row for each device at each time
    sensors: list[int] = field(default_factory=list)  # of a long table, the values: one column, or one a type
    quality: dict[int, int | None] = field(default_factory=dict)  # to its sensor, or None for the whole row
    left_out: dict[str, str] = field(default_factory=dict)
    generated: bool = False


def find_roles(table: Table, label: str | None, options: Options) -> Roles:
    roles = Roles()
    free = dict(enumerate(map(heading_key, table.names)))
    if label is not None:
        roles.label = _named(table, label, "--label")
        del free[roles.label]
    for column in list(free):
        if (table.names[column], *table.samples[column][:1]) == GENERATED:
            roles.generated = True
            del free[column]
    _find_time(table, free, roles, options)
    if not (roles.times or roles.calendar) or not _find_long(table, free, roles):
        _find_wide(table, free, roles, options)
    return roles


def choose(names: list[str], options: Options, table: Table) -> list[str]:
    """The names that `--sensors` and `--ignore` leave, in their own order."""
    wanted = matching(options.sensors, names)
    for pattern, found in wanted.items():
        if not found:
            raise InputError(
                f'{table.origin} has no sensor "{pattern}", which --sensors names.{closest(pattern, names)}'
            )
    for pattern, found in matching(options.ignore, [*names, *table.names]).items():
        if not found:
            table.notes.append(f'Has no column "{pattern}", which --ignore names.{closest(pattern, names)}')
    kept = {name for found in wanted.values() for name in found} if wanted else set(names)
    kept -= {name for found in matching(options.ignore, names).values() for name in found}
    return [name for name in names if name in kept]


def _named(table: Table, name: str, option: str) -> int:
    if name in table.names:
        return table.names.index(name)
    for column, heading in enumerate(table.names):
        if name_key(heading) == name_key(name):
            return column
    hint = closest(name, table.names) or f" It has {listing(table.names)}."
    raise InputError(f'{table.origin} has no column "{name}", which {option} names.{hint}')


def _mostly(pattern: re.Pattern, cells: list[str]) -> bool:
    return sum(1 for cell in cells if pattern.fullmatch(cell)) >= max(1, len(cells) / 2)


def _find_time(table: Table, free: dict[int, str], roles: Roles, options: Options) -> None:
    ignored = {name for found in matching(options.ignore, table.names).values() for name in found}
    usable = [column for column in free if table.names[column] not in ignored]
    dates = [column for column in usable if _mostly(DATE, table.samples[column][:8])]
    clocks = [
        column
        for column in usable
        if _mostly(CLOCK, table.samples[column][:8])
        or (column - 1 in dates and _TIME.fullmatch(free[column]) and _is_plain_clock(table, column))
    ]
    dates = [column for column in dates if column not in clocks]
    named = [column for column in usable if _TIME.fullmatch(free[column]) and column not in clocks]
    calendar = {free[column]: column for column in usable if free[column] in _CALENDAR}
    others = [column for column in usable if column not in dates and table.samples[column]]
    halves = [column for column in usable if _mostly(_HALF_DAY, table.samples[column])]
    zones = [c for c in usable if _OFFSET.fullmatch(free[c]) and _mostly(_ZONE, table.samples[c])]
    if options.time is not None:
        roles.times = [_named(table, options.time, "--time")]
    elif len(dates) > 1 and [column + 1 for column in dates] == others:
        roles.times = dates
    elif dates:
        roles.times = [max(dates, key=lambda column: (_has_hours(table.samples[column]), column in named))]
    elif calendar.keys() >= set(_CALENDAR[:3]):
        roles.calendar = calendar
    else:
        likely = named + [c for c in usable if _MAYBE_TIME.fullmatch(free[c])]
        likely += [c for c in usable[:1] if table.samples[c] == sorted(table.samples[c])]
        roles.times = ([c for c in likely if _mostly(_EPOCH_OR_SERIAL, table.samples[c])] or named)[:1]
    if len(roles.times) == 1 and not _has_hours(table.samples[roles.times[0]]):
        in_parts = [calendar[part] for part in takewhile(calendar.__contains__, _CALENDAR[3:])]
        roles.clock = clocks[:1] or (in_parts if roles.times[0] in dates else [])
    if len(roles.times) == 1 and roles.times[0] in dates:
        last = max(roles.clock or roles.times)
        roles.after_clock = [column for column in halves if column == last + 1]
        if not any(re.search(r":\d\d ?([+-]|Z)", cell) for cell in table.samples[last]):
            roles.after_clock += zones[:1]
    used = {*roles.times, *roles.calendar.values(), *roles.clock, *roles.after_clock}
    for column in [column for column in free if column in {*used, *named, *dates, *clocks}]:
        del free[column]
        if column not in used:
            roles.left_out[table.names[column]] = "a time" if roles.times else "a time without a date"


def _is_plain_clock(table: Table, column: int) -> bool:
    """Whether a column after one of bare dates holds times of day such as 14.30 or 143000."""
    return not _has_hours(table.samples[column - 1]) and all(
        map(_PLAIN_CLOCK.fullmatch, table.samples[column])
    )


def _has_hours(dates: list[str]) -> bool:
    return not all(map(_BARE_DAY.fullmatch, dates))


def _find_long(table: Table, free: dict[int, str], roles: Roles) -> bool:
    """Whether the table has a row for each reading: a time, a tag and a value."""

    def having(pattern: re.Pattern) -> list[int]:
        return [column for column, key in free.items() if pattern.fullmatch(key)]

    quality, units, tags = having(_QUALITY), having(_UNIT), having(_TAG)
    doubts = [column for column in free if is_doubt(table.names[column])]
    rest = [column for column in free if column not in quality + units + doubts and table.samples[column]]
    unnamed = [c for c in rest if c not in tags + having(_VALUE) and mostly_good(table.samples[c])]
    quality, rest = quality + unnamed, [column for column in rest if column not in unnamed]
    words = [column for column in rest if _mostly(_WORD, table.samples[column][:8])]
    numbers = sorted({*rest} - {*words, *tags, *having(_ROW_NUMBER), *having(_MAYBE_ROW_NUMBER)})
    values = (
        numbers if len(numbers) == 1 else sorted(having(_VALUE), key=lambda column: column not in numbers)
    )
    tags.sort(key=lambda column: column not in words)
    if len(numbers) == 1:
        # With no usual name to go by, the tags are the words that are no label and no remark.
        filled = [column for column in words if len(table.samples[column]) >= len(table.samples[numbers[0]])]
        unusual = [c for c in filled if not _LABEL.fullmatch(free[c]) and not _REMARK.search(free[c])]
        likely = list(dict.fromkeys(tags + [c for c in unusual if not tags or c not in having(_TAG_PREFIX)]))
        if likely[1:] and table.distinct(likely[0]) == 1 and _times_repeat(table, roles):
            likely.sort(key=lambda column: table.distinct(column) == 1)  # the first names the site
        if likely and likely[0] not in tags:
            table.notes.append(f'Took "{table.names[likely[0]]}" for the names of the sensors.')
        tags = likely
    if not tags or not values or (len(numbers) > 2 and tags[0] not in words):
        return False
    typed = having(_TYPED_VALUE)
    roles.sensors = typed if values[0] in typed else values[:1]
    roles.left_out |= {
        table.names[c]: f'beside "{table.names[values[0]]}"' for c in numbers if c not in roles.sensors
    }
    roles.tags = [*(column for column in having(_TAG_PREFIX) if column != tags[0]), tags[0]]
    roles.unit = units[0] if units else None
    quality.sort(key=lambda column: not looks_like_quality(table.samples[column]))
    roles.quality = dict.fromkeys(quality[:1] + doubts)
    return True


def _times_repeat(table: Table, roles: Roles) -> bool:
    return len(roles.times) == 1 and table.distinct(max(roles.clock or roles.times)) <= table.length * 0.6


def _find_wide(table: Table, free: dict[int, str], roles: Roles, options: Options) -> None:
    by_hand = {
        name
        for pattern, found in matching(options.sensors, table.names).items()
        for name in found
        if "*" not in pattern
    }
    qualities = _quality_columns(table, free)
    for column, key in free.items():
        name, sample = table.names[column], table.samples[column]
        if name in by_hand:
            roles.sensors.append(column)
        elif column in qualities:
            roles.quality[column] = qualities[column]
        elif roles.device is None and _names_devices(table, column, key, roles):
            roles.device = column
        elif reason := _why_no_sensor(key, sample):
            roles.left_out[name or f"column {column + 1}"] = reason
        elif name or sample:
            roles.sensors.append(column)
    for column in roles.sensors:
        if len(roles.times) > 1 and (not table.names[column] or _VALUE.fullmatch(free[column])):
            table.names[column] = table.names[column - 1]  # the tag stands over its times
        table.names[column] = table.names[column] or f"column {column + 1}"
    kept = set(choose([table.names[column] for column in roles.sensors], options, table))
    roles.sensors = [column for column in roles.sensors if table.names[column] in kept]
    for name, count in Counter(table.names[column] for column in roles.sensors).items():
        if count > 1:
            raise InputError(f'{table.origin} has {count} columns named "{name}". Rename or --ignore them.')


def _names_devices(table: Table, column: int, key: str, roles: Roles) -> bool:
    named = (_TAG.fullmatch(key) or _TAG_PREFIX.fullmatch(key)) and _mostly(_WORD, table.samples[column])
    return bool(named) and roles.label is None and table.distinct(column) > 1 and _times_repeat(table, roles)


def _quality_columns(table: Table, free: dict[int, str]) -> dict[int, int | None]:
    """The columns of quality codes, each with its sensor's column, or None if it is the whole row's."""
    keys = {column: re.sub(r"[\W_]+", "", name_key(table.names[column])) for column in free}
    owners = {key: column for column, key in reversed(free.items()) if key}
    owners |= {re.sub("(?<=.)(value|val|wert)$", "", key): column for column, key in keys.items() if key}
    found = {column: _quality_of(key, table.samples[column]) for column, key in keys.items()}
    found |= {c: _quality_of(free[c], table.samples[c]) for c in free if found[c] not in owners}
    bare = [column for column, owner in found.items() if owner == ""]
    columns: dict[int, int | None] = {c: owners[owner] for c, owner in found.items() if owner in owners}
    if len(bare) > 1 and not any(column - 1 in bare for column in bare):  # one after each sensor
        return columns | {column: column - 1 for column in bare}
    for column in bare:  # a lone status in words is the plant's, and a lone Q is a flow
        if keys[column] not in {"q", "status"} or set(table.samples[column]) == {"192"}:
            columns[column] = None
    return columns


def _quality_of(key: str, sample: list[str]) -> str | None:
    """The sensor whose quality codes a column holds: empty for the whole row, None for no such column."""
    found = re.fullmatch(f"(.*?)({_QUALITY.pattern})", key)
    if not found or not sample:
        before = re.fullmatch("(?:quality|qual|status|qc|q)(.+)", key)
        return before[1] if before and mostly_good(sample) else None
    whole = all(map(_WHOLE.fullmatch, sample))
    if whole and "qual" in found[2]:
        return found[1] if found[1] or len(set(sample)) <= 3 else None
    return found[1] if looks_like_quality(sample) and (whole or _mostly(_WORD, sample)) else None


def _why_no_sensor(key: str, sample: list[str]) -> str | None:
    if not sample or not all(map(_WHOLE.fullmatch, sample)):
        return None
    if _ROW_NUMBER.fullmatch(key) or (_MAYBE_ROW_NUMBER.fullmatch(key) and _in_sequence(sample)):
        return "row numbers"
    return "a flag that gives the label away" if _LABEL.fullmatch(key) else None


def _in_sequence(sample: list[str]) -> bool:
    numbers = [int(cell) for cell in sample if cell.isdecimal()]
    return len(set(numbers)) == len(sample) and sorted(numbers) in (numbers, numbers[::-1])
