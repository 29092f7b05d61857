"""Finding the columns that part a table's rows into several series: tags, devices and assets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultgraph.data.names import heading_key, listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.numbers import is_reading, parse_numbers
from faultgraph.io.spelling import WHOLE
from faultgraph.io.tables import Table, encode

TAG = re.compile(
    r"(tag|point|sensor|signal|variable|var|item|channel|metric|parameter|entity|datapoint)(name|id|path)?|"
    r"field|name|messstelle|datenpunkt|signalnamn|repère|capteur|тег"
)
_DEVICE = re.compile(r"(device|equipment|asset|building|station|measurement|host|location|meter)(id|name)?")
_ASSET = re.compile(  # under these a number, too, is no reading
    r"(device|equipment|asset|building|(sub)?station|site|machine|turbine|gerät|anlage)(id|name|no|nr|number)?|"
    r"(meter|unit|sensor|tag|point)(id|no|nr|number)|serial.*"
)
_ID = re.compile(  # headings that hint at one
    r"(^|[\W_])(?i:id|nr|sn|node|logger|channel|address|port|room|zone|unit|ahu)$|[a-z]I[dD]$"
)
_CALENDAR = re.compile(r"hour.*|minute|second|(week)?day.*|month|week|dow")  # these come round by themselves
_MOST_DEVICES = 10  # more, under a heading that does not say what they are, are likelier a fleet
_STRETCH = 5_000  # rows


def series_codes(table: Table, columns: Sequence[int], rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A code for each of the `rows`, and each code's name from those columns, which may be blank."""
    codes, names = np.zeros(np.count_nonzero(rows), np.int8), [""]
    for column in columns:
        column_codes, texts = encode(table.columns[column])
        if (
            "" in texts and (blank := column_codes == texts.index("")).mean() > 0.5
        ):  # printed once, over its rows
            column_codes = column_codes[
                np.maximum.accumulate(np.where(blank, 0, np.arange(len(column_codes))))
            ]
        if column == columns[0]:
            codes, names = column_codes if len(column_codes) == len(codes) else column_codes[rows], texts
        else:
            codes, pairs = pd.factorize(codes.astype(np.int64) * len(texts) + column_codes[rows])
            names = [f"{names[pair // len(texts)]} {texts[pair % len(texts)]}".strip() for pair in pairs]
    names = ["" if "$RT_" in name else name for name in names]  # WinCC's marks of its own runtime
    firsts: dict[str, int] = {}
    for code in sorted(range(len(names)), key=lambda code: names[code].endswith(".")):
        firsts.setdefault(name_key(names[code]).rstrip("."), code)
    same = [firsts[name_key(name).rstrip(".")] for name in names]
    return np.array(same, np.min_scalar_type(len(same)))[codes], names


def names_in(table: Table, column: int) -> list[str]:
    """The names in a column of text. There are none in one of numbers, or of on and off."""
    if table.columns[column].type != "string" or all(map(is_reading, table.samples[column] or [""])):
        return []
    distinct = table.columns[column].unique().drop_null()[:10_000].to_pylist()
    texts = [text for text in map(str.strip, distinct) if text not in ("", table.names[column])]
    names = sum(not is_reading(text) for text in texts[:99])
    return texts if names > len(texts[:99]) / 2 else []


@dataclass
class TagSearch:
    table: Table
    rows: np.ndarray  # which hold data
    times: np.ndarray | None
    sensors: list[int]  # some columns of readings
    long: bool  # a row has one value

    def among(self, free: Sequence[int], known: list[int]) -> list[int]:
        """The columns that name a series, beside the `known` ones.

        One that may part the rows, and may as well be a sensor or a remark, is an error that asks.
        """
        table, samples = self.table, self.table.samples
        keys = {column: heading_key(table.names[column]) for column in free}
        if (
            self.long
            and len(free) == 1
            and TAG.fullmatch(keys[free[0]])
            and not all(map(is_reading, samples[free[0]]))
        ):
            return list(free)  # time, tag and value: nothing is left to search
        words = {column: len(names) for column in free if (names := names_in(table, column))}
        codes = [c for c in free if samples[c] and all(map(WHOLE.fullmatch, samples[c]))]
        codes = [c for c in codes if not (np.modf(parse_numbers(table, c).values)[0] > 0).any()]
        whole = [c for c in free if c not in words and (c in codes or _ID.search(table.names[c]))]
        self.sensors.sort(key=whole.__contains__)
        candidates = sorted(words, key=lambda column: (not TAG.fullmatch(keys[column]), -words[column]))
        candidates += [column for column in whole if not _CALENDAR.fullmatch(keys[column])]
        tags = [column for column in candidates if self.long and TAG.fullmatch(keys[column])][:1]
        series = None
        for column in [column for column in candidates if column not in tags]:
            series = series or self._in_order([*known, *tags])
            if self._parts(column, column in words, *series):
                tags, series = [*tags, column], None
        if tags[1:] and words.get(tags[0]) == 1 and not _DEVICE.fullmatch(keys[tags[1]]):
            del tags[0]  # it names the site, and tells no series apart
        return sorted(tags, key=lambda column: (bool(TAG.fullmatch(keys[column])), column))

    def _in_order(self, tags: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The rows series by series, and each series in order of time; and the series of each."""
        rows, groups = np.flatnonzero(self.rows), series_codes(self.table, tags, self.rows)[0]
        order = np.argsort(groups, kind="stable")
        if self.times is not None:
            order = np.lexsort([self.times[rows], groups])
        return rows[order], groups[order].astype(np.int64)

    def _parts(self, column: int, is_words: bool, rows: np.ndarray, groups: np.ndarray) -> bool:
        name, key = self.table.names[column], heading_key(self.table.names[column])
        usual = is_words and bool(TAG.fullmatch(key) or _DEVICE.fullmatch(key))
        named = usual or bool(_ASSET.fullmatch(key))
        hinted = is_words or named or bool(_ID.search(name)) or name in self.table.partitions
        if not hinted and len(rows) > 4 * _STRETCH:  # most such columns are sensors, so four stretches do
            at = (np.linspace(0, len(rows) - _STRETCH, 4, dtype=int)[:, None] + np.arange(_STRETCH)).ravel()
            rows, groups = rows[at], groups[at]
        codes, texts = encode(self.table.columns[column].take(rows))
        if not named and "" in texts and np.mean(codes == texts.index("")) > 0.5:
            return False  # remarks
        finer, pairs = pd.factorize(groups * len(texts) + codes)
        count, before, after = len(rows), 1 + np.count_nonzero(np.diff(groups)), len(pairs)
        if after <= before or after > count * (0.75 if named else 0.5):
            return False
        order = np.argsort(finer.astype(np.min_scalar_type(after)), kind="stable")
        # Series run side by side, so that other rows come between those of one. A state lasts for a while.
        woven = np.count_nonzero((np.diff(finer[order]) == 0) & (np.diff(order) > 1))
        if self.times is None or woven < 2:
            proven = usual and self.long
            doubtful = not proven and named and (woven > 1 or bool(_ASSET.fullmatch(key)))
        else:
            sensors = [sensor for sensor in self.sensors if sensor != column][: 0 if named else 3]
            values = np.array([parse_numbers(self.table, c, rows).values for c in sensors]).reshape(-1, count)
            old = _Rhythm(groups, self.times[rows], values)
            new = _Rhythm(finer[order], self.times[rows][order], values[:, order])
            resolved = old.repeats - new.repeats
            same_times = resolved >= max(2, count / 20, old.repeats * (0.3 if hinted else 0.95))
            regular = new.steady > 0.8 * (count - 2 * after) > 0
            rhythms_differ = new.steady - old.steady >= max(2, woven / 4) and (hinted or regular)
            levels_differ = ((new.jumps > 0) & (new.jumps < old.jumps / 2)).any()
            take_turns = woven > 0.9 * (count - after) and regular
            mingled = woven >= count / 4 and (take_turns or old.steady < (count - 2 * before) / 2)
            serials = after < count / 10 and all(len(text) > 3 for text in texts)
            proven = bool(named or same_times or rhythms_differ or (mingled and levels_differ))
            doubtful = bool(mingled and (hinted or serials)) or (is_words and resolved >= max(3, woven / 2))
            if proven:  # a number may still be a sensor, and many devices a fleet
                doubtful = not is_words or (len(texts) > _MOST_DEVICES and not self.long and not usual)
        if doubtful:
            raise InputError(
                f'{self.table.origin}: "{name}" ({listing(texts, 3)}) may part the rows into several series. '
                f'Give --asset "{name}" for a recording of each, or --tag "{name}" for sensors of one. If it '
                f'does not, keep it as a sensor with --sensors "*,{name}", or drop it with --ignore "{name}".'
            )
        return proven


class _Rhythm:
    """How rows follow each other within their series."""

    def __init__(self, groups: np.ndarray, times: np.ndarray, values: np.ndarray) -> None:
        same = groups[1:] == groups[:-1]
        intervals = np.where(same, np.diff(times), -1)
        self.repeats = int(np.count_nonzero(intervals == 0))  # rows at the time of the row before
        like_last = np.abs(np.diff(intervals)) <= intervals[:-1] // 10
        self.steady = int(np.count_nonzero(like_last & (intervals[1:] > 0)))  # rows that keep the pace
        with np.errstate(all="ignore"):
            known = same & np.isfinite(changes := np.abs(np.diff(values)))
            self.jumps = changes.sum(axis=1, where=known) / known.sum(axis=1)  # each sensor's mean change
