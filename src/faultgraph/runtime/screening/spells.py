"""The stretches of time in which sensors could not be believed, each told once and as what it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data import spell_sensor
from faultgraph.data.names import listing
from faultgraph.runtime.screening.screen import Screened, Trouble

_STANDSTILLS = Trouble.FROZEN, Trouble.LOGGER_STUCK
_MOST_NAMED = 3


class Spell(NamedTuple):
    trouble: Trouble
    sensors: tuple[int, ...]  # those that failed together
    first: int  # rows of the recording, both inclusive
    last: int


def first_rows(trouble: np.ndarray, still: np.ndarray) -> np.ndarray:
    """How many rows before each the trouble began, as far as a standstill tells: it is noticed only later."""
    if not trouble.any():
        return np.zeros(trouble.shape, np.int64)
    stuck = trouble == Trouble.LOGGER_STUCK
    together = np.where(stuck, still, np.inf).min(axis=-1, keepdims=True)
    stood = np.where(
        stuck, together, np.where((trouble == Trouble.FROZEN) | (trouble == Trouble.IMPLAUSIBLE), still, 1)
    )
    return stood.astype(np.int64) - 1


def find_spells(screened: Screened, used: np.ndarray, shortest: int) -> list[Spell]:
    """Those of at least `shortest` rows in one recording, in order. Shorter pauses do not end a spell."""
    found: list[Spell] = []
    trouble = screened.trouble * used
    rows = np.flatnonzero(trouble.any(axis=1))
    before = first_rows(trouble[rows], screened.still[rows])
    for sensor in np.flatnonzero(trouble.any(axis=0)).tolist():
        for kind in np.unique(trouble[rows, sensor][trouble[rows, sensor] > 0]).tolist():
            chosen = trouble[rows, sensor] == kind
            last, first = rows[chosen], (rows[chosen] - before[chosen, sensor]).clip(0)
            cuts = np.flatnonzero(first[1:] - last[:-1] > shortest) + 1
            for begin, end in zip(np.r_[0, cuts], np.r_[cuts, len(last)], strict=True):
                noticed = end - begin + last[begin] - first[begin]
                if noticed >= shortest:
                    found.append(Spell(Trouble(kind), (sensor,), int(first[begin]), int(last[end - 1])))
    merged: list[Spell] = []
    latest: dict[Trouble, int] = {}  # the place in `merged` of each trouble's last spell
    for spell in sorted(found, key=lambda spell: (spell.first, spell.last)):
        other = merged[latest[spell.trouble]] if spell.trouble in latest else None
        if other and spell.first - other.first <= shortest and abs(spell.last - other.last) <= shortest:
            merged[latest[spell.trouble]] = other._replace(
                sensors=tuple(sorted(other.sensors + spell.sensors))
            )
        else:
            latest[spell.trouble] = len(merged)
            merged.append(spell)
    return merged


def without_spells(screened: Screened) -> np.ndarray:
    """The believed readings, less each standstill from its second row on, which hindsight allows."""
    readings, before = screened.readings.copy(), first_rows(screened.trouble, screened.still)
    noticed = (before > 0) & ~np.vstack([np.zeros_like(before[:1]), before[:-1]]).astype(bool)
    for row, sensor in np.argwhere(noticed).tolist():
        readings[max(row - before[row, sensor] + 1, 0) : row, sensor] = np.nan
    return readings


def trouble_in_words(trouble: Trouble, names: Sequence[str], readings: Sequence[str]) -> Iterator[str]:
    """Clauses for sensors with one trouble, given what each read."""
    numbers = {reading.partition(" ")[0] for reading in readings}
    if trouble == Trouble.LOGGER_DOWN:
        yield "the logger is down, and writes 0 for every sensor"
    elif trouble == Trouble.LOGGER_STUCK:
        yield "the logger is stuck, and repeats the same row"
    elif len(names) > _MOST_NAMED or (len(names) > 1 and len(numbers) == 1):
        same = f" at {min(readings, key=len)}" if len(numbers) == 1 else ""
        state = {
            Trouble.MISSING: "give no readings",
            Trouble.DROPOUT: f"are dead{same}, as when their device fails",
            Trouble.FROZEN: f"are frozen{same}",
            Trouble.IMPLAUSIBLE: "give readings that they cannot have",
        }
        yield f"{listing(names, _MOST_NAMED)} {state[trouble]}"
    else:
        for name, reading in zip(names, readings, strict=True):
            state = {
                Trouble.MISSING: "gives no readings",
                Trouble.DROPOUT: f"is dead at {reading}",
                Trouble.FROZEN: f"is frozen at {reading}",
                Trouble.IMPLAUSIBLE: f"reads an implausible {reading}",
            }
            yield f"{spell_sensor(name)} {state[trouble]}"
