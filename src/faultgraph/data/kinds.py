"""What kind of signal each column is. Only a measurement can freeze, drop out or be rounded."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

import numpy as np
import pandas as pd

from faultgraph.data.meters import cumulative_sensors
from faultgraph.data.names import closest, is_difference, listing, match_sensors, name_words, split_unit
from faultgraph.data.recording import Recording
from faultgraph.errors import InputError


class Kind(StrEnum):
    MEASUREMENT = "measurement"
    SET_POINT = "setpoint"
    COMMAND = "command"
    SWITCH = "switch"
    COUNTER = "counter"  # read as its rise in each step
    ID = "id"  # also a date, a clock or a heartbeat; it is left out


_SET_POINT = re.compile(
    r"\b(set ?(point|pt|value|temp\w*)?|sp|spt|stpt|sv|ref|reference|target|desired|wanted)\b|"
    r"setpoint|soll|consigne|börvärde|settpunkt"
)
_COMMAND = re.compile(
    r"\b(cmd|command\w*|op|request|enable|(control|valve|damper) (signal|output))\b|stell(signal|wert|gr)"
)
_STATE = re.compile(r"\b(status|state|mode|stage|step|gear|on off|zustand|stufe|betriebsart)\b")
_COUNTER = re.compile(
    r"\b(count(er|s)?|starts|cycles|total\w*|(run|operating|op) ?(time|hours))\b|zähler|stunden"
)
_LABEL = re.compile(r"\b(id|uid|serial|version|firmware|batch|lot|order|charge|recipe|address)\b|nummer")
_DEGREES = re.compile(r"temp|°|℃|\b(t|tt|te|deg ?[cf]|oat)\b|^t(amb|sup|ret|in|out|ext)|(vor|r(ü|ue)ck)lauf")
_NO_DEGREES = re.compile(r"\b(press\w*|flow|valve|pump|speed|level|angle|dir\w*|power|[plfs] t)\b|%")
_FEWEST_ROWS, _MOST_ROWS = 10, 50_000
_MOST_STATES = 12


def signal_kinds(recordings: Sequence[Recording], given: Mapping[str, str] | None = None) -> dict[str, Kind]:
    """The kind of each sensor, by its name and its readings unless it is `given`."""
    names = list(dict.fromkeys(name for recording in recordings for name in recording.sensors))
    meters, chosen = cumulative_sensors(recordings), {name for part in recordings for name in part.chosen}
    declared = {name for recording in recordings for name in recording.meters}
    kinds = {}
    for name in names:
        columns = [
            (part, part.values[:_MOST_ROWS, part.sensors.index(name)])
            for part in recordings
            if name in part.sensors
        ]
        kinds[name] = (
            Kind.COUNTER if name in declared else _kind(name, columns[:20], name in meters, name in chosen)
        )
    return kinds | dict(_given(given or {}, names))


def kind_notes(kinds: Mapping[str, Kind]) -> list[str]:
    """A sentence for each kind that is no measurement."""
    told = {
        Kind.SET_POINT: "Set points, which may stand still",
        Kind.COMMAND: "Commands, which may stand still",
        Kind.SWITCH: "Switches, which may stand still",
        Kind.COUNTER: "Cumulative meters, each read as its rise in a step",
        Kind.ID: "Dates, clocks and ids, which are left out",
    }
    found = {kind: [name for name in kinds if kinds[name] == kind] for kind in told}
    notes = [f"{told[kind]}: {listing(names, 8)}." for kind, names in found.items() if names]
    return [*notes[:-1], f"{notes[-1]} --kind NAME=measurement overrules that."] if notes else []


def is_thermometer(name: str, unit: str = "") -> bool:
    """Whether it gives a temperature, and no difference of two."""
    if is_difference(name):
        return False
    if unit := unit or split_unit(name)[1]:
        return bool(re.fullmatch(r"(°|º|deg ?)?[cf]|℃|k", unit.casefold()))
    words = name_words(name)
    return bool(_DEGREES.search(words)) and not _NO_DEGREES.search(words.replace("flow temp", "temp"))


def governed_sensors(recordings: Sequence[Recording], kinds: Mapping[str, Kind]) -> dict[str, str]:
    """For each set point, the measurement that often keeps close to it."""
    names, found = recordings[0].sensors, {}
    measured = [n for n, name in enumerate(names) if kinds[name] == Kind.MEASUREMENT]
    rows = np.concatenate([part.values[part.healthy()][:: len(part) // 2000 + 1] for part in recordings[:20]])
    for column, name in enumerate(names):
        if kinds[name] == Kind.SET_POINT and measured and (set_to := rows[rows[:, column] != 0]).size:
            with np.errstate(all="ignore"):
                gaps = np.abs(set_to[:, measured] / set_to[:, [column]] - 1)
            near = (gaps < 0.03).mean(axis=0)
            if near.max() > 0.1:
                found[name] = names[measured[near.argmax()]]
    return found


def _given(given: Mapping[str, str], names: list[str]) -> Iterator[tuple[str, Kind]]:
    for (name, kind), column in zip(given.items(), match_sensors(list(given), names), strict=True):
        if column is None:
            raise InputError(f'--kind names "{name}", and there is no such sensor.{closest(name, names)}')
        if (word := re.sub(r"[\W_]", "", kind.casefold())) not in list(Kind):
            raise InputError(f"--kind {name}={kind}: there is no such kind. Use one of {', '.join(Kind)}.")
        yield names[column], Kind(word)


def _kind(name: str, columns: list[tuple[Recording, np.ndarray]], is_meter: bool, is_chosen: bool) -> Kind:
    words, readings = name_words(split_unit(name)[0]), np.concatenate([column for _, column in columns])
    readings = readings[np.isfinite(readings)]
    if not is_chosen and all(_tells_time(*pair) or _beats(pair[1]) for pair in columns):
        return Kind.ID
    whole = bool(len(readings)) and not (readings[:1000] % 1).any() and not (readings % 1).any()
    changes = [np.diff(column[np.isfinite(column) & (column != 0)]) for _, column in columns]
    steady = np.mean(np.concatenate([*changes, [0]]) == 0) > 0.9
    if whole and steady and _LABEL.search(words) and not is_chosen:
        return Kind.ID
    if _SET_POINT.search(words):
        return Kind.SET_POINT
    values = np.unique(readings) if whole else readings
    if whole and (set(values) <= {0, 1} or (len(values) <= _MOST_STATES and _STATE.search(words))):
        return Kind.COUNTER if _COUNTER.search(words) and _rises(changes) else Kind.SWITCH
    unnamed_count = whole and steady and len(values) > 3 and set(np.concatenate(changes)) <= {0, 1, 2, 3}
    if is_meter or (
        _rises(changes) and (_COUNTER.search(words) or unnamed_count) and not is_thermometer(name)
    ):
        return Kind.COUNTER
    if _COUNTER.search(words) and not is_chosen and whole and _rises([-change for change in changes], 0.02):
        return Kind.ID  # it counts down to a service
    return Kind.COMMAND if _COMMAND.search(words) else Kind.MEASUREMENT


def _rises(changes: list[np.ndarray], resets: float = 0.0) -> bool:
    change = np.concatenate(changes)
    return bool((change < 0).sum() <= resets * (change > 0).sum())


def _tells_time(recording: Recording, column: np.ndarray) -> bool:
    """Whether it is some part of the row's date or time, give or take a clock that is off."""
    known = np.flatnonzero(np.isfinite(column) & (column != 0))
    known = known[:: len(known) // 300 + 1]
    if recording.times is None or len(known) < _FEWEST_ROWS:
        return False
    readings = column[known]
    if (readings[:20] % 1).any():  # such as a spreadsheet's days
        ticks = recording.ticks()[known].astype(float)
        line = np.interp(ticks, ticks[[0, -1]], readings[[0, -1]])
        return bool(np.abs(readings - line).max() < 1e-4 * np.ptp(readings) and readings[0] > 1e4)
    times = recording.times[known].tz_localize(None)
    return any(
        np.mean(readings == part) > 0.9 and (len(set(part)) > 1 or part[0] > 1900) for part in _parts(times)
    )


def _parts(times: pd.DatetimeIndex) -> Iterator[np.ndarray]:
    year, month, day, hour, minute, second, weekday, of_year = (
        getattr(times, part).to_numpy(np.int64)
        for part in ("year", "month", "day", "hour", "minute", "second", "day_of_week", "day_of_year")
    )
    date, clock = 10_000 * year + 100 * month + day, 100 * hour + minute
    yield from (year, month, day, hour, minute, weekday, weekday + 1, (weekday + 1) % 7, of_year)
    yield times.isocalendar().week.to_numpy(np.int64)
    yield from (date, date // 100, date % 10**6, date % 10**4, 100 * date + hour, 10**4 * date + clock)
    yield from (10**6 * day + 10**4 * month + year, 10**6 * month + 10**4 * day + year)
    yield from (10**4 * day + 100 * month + year % 100, clock, 100 * clock + second, 60 * hour + minute)
    yield from (10**6 * date + 100 * clock + second, (times - pd.Timestamp("1899-12-30")).days.to_numpy())


def _beats(column: np.ndarray) -> bool:
    """Whether it counts evenly, up or down, but for where it wraps round or the logger was away."""
    if len(column) < _FEWEST_ROWS or (column[:20] % 1 > 0).any():
        return False
    changes = np.diff(column)
    changes = changes[np.isfinite(changes) & ((column[1:] != 0) | (column[:-1] != 0))]
    usual = np.median(changes) if len(changes) >= _FEWEST_ROWS - 1 else 0
    return bool(
        usual
        and np.mean(changes == usual) > 0.8
        and len(np.unique(column)) > 4
        and (changes * usual < 0).any()
    )
