"""Cumulative meters: telling them from sensors that merely rise, and turning them into rates."""

import re
from collections.abc import Sequence

import numpy as np

from faultgraph.data.names import split_unit
from faultgraph.data.recording import Recording

_REGISTER = re.compile(
    r"(?<![a-z])([kmg]?wh|[kmg]j|m3|m³|cum|meter)(?![a-z/])|total|cumul|energ|volum|count|zähler|"
    r"menge|verbrauch|consum|run.?time|hours|stunden"
)
_LEVEL = re.compile(r"°|(?<![a-z])(temp\w*|t|deg[cf]?|press\w*|bar|k?pa|level)(?![a-z])|%|/[hs]\b")
_FEWEST_RISES, _MANY_RISES = 10, 100


def cumulative_sensors(recordings: Sequence[Recording]) -> tuple[str, ...]:
    """The sensors that count up: those declared so, and those that only ever rise, but for resets."""
    sensors = dict.fromkeys(name for recording in recordings for name in recording.sensors)
    declared = {name for recording in recordings for name in recording.meters}
    return tuple(name for name in sensors if name in declared or _counts_up(name, recordings))


def to_rates(values: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """`values` with those columns as the rise since the row before; NaN in row 0 and at a reset.

    The rise from 0 is NaN too: a meter that drops out reads 0, and then returns to its whole count.
    """
    if not len(columns):
        return values
    counts = values[:, list(columns)]
    rises = np.diff(counts, axis=0, prepend=np.nan)
    rates = values.astype(float)
    rates[:, list(columns)] = np.where((rises == 0) | (rises > 0) & (rises < counts), rises, np.nan)
    return rates


def _counts_up(name: str, recordings: Sequence[Recording]) -> bool:
    rises = resets = steps = jolts = 0
    description = name
    for recording in recordings:
        if name in recording.angles:
            return False
        if name not in recording.sensors:
            continue
        bare, unit = split_unit(name)
        unit = unit or recording.units.get(name, "")
        description = f"{bare} {'tonnes' if unit == 't' else unit}".casefold()
        readings = recording.values[:, recording.sensors.index(name)]
        readings = _without_dropouts(readings)
        if _wavers(readings[:1000]) or _wavers(readings):
            return False
        change = np.diff(readings)
        steps += len(change)
        rises += int(np.count_nonzero(change > 0))
        resets += int(np.count_nonzero(change < 0))
        jolts += _jolts(change)
    if rises < _FEWEST_RISES * (1 + resets):
        return False
    if _LEVEL.search(description):
        return False
    # With no name to go by, a meter rises often, and by an amount that follows a noisy flow.
    return bool(_REGISTER.search(description)) or (rises > min(steps / 2, _MANY_RISES) and jolts > rises / 20)


def _without_dropouts(readings: np.ndarray) -> np.ndarray:
    """A meter that drops out reads 0 for a while. After a true reset the next reading shows the fall."""
    return readings[(readings != 0) & ~np.isnan(readings)]


def _wavers(readings: np.ndarray) -> bool:
    """Whether the readings fall more often than resets, which lose most of the count, and a rare slip."""
    falls = np.flatnonzero(readings[1:] < readings[:-1])
    slips = np.count_nonzero(readings[falls + 1] > readings[falls] / 2) + np.count_nonzero(readings < 0)
    return bool(slips > (len(readings) >= 100) + len(readings) // 500)


def _jolts(change: np.ndarray) -> int:
    """How often the rise turns by more than rounding explains. A smooth ramp never does."""
    bends = np.diff(change[change >= 0])
    sizes = np.abs(bends)
    sizes = sizes[sizes > 1e-6 * change.max(initial=0)]
    if not len(sizes):
        return 0
    turns = bends[np.abs(bends) > 1.5 * sizes.min()]
    return int(np.count_nonzero(turns[1:] * turns[:-1] < 0))
