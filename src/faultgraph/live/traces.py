"""A stream's sensors against the band in which its baseline expects them."""

from typing import Any

import numpy as np

from faultgraph.register.alarm_log import NotFound
from faultgraph.register.entries import AssetEntry
from faultgraph.register.recordings import kept_recording
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import PROBLEMS, Statement
from faultgraph.runtime.baselines.bands import FROM_OTHERS
from faultgraph.runtime.baselines.expected import against_baseline
from faultgraph.runtime.model import Model

_WINDOWS, _MARGIN, _MOST_WINDOWS = 12, 4, 48  # window lengths: of the latest rows, around an alarm, in all
_POINTS = 240


def traces(register: Register, model: Model, name: str, alarm: int | None, most: int) -> dict[str, Any]:
    """The latest rows, or those around an alarm, whose sensors then come first."""
    with register.reading():
        entry, found = register.asset(name), register.alarms.with_ids([alarm] if alarm else [])
        if alarm and [alarm.asset for alarm in found] != [name]:
            raise NotFound(f"That stream has no alarm {alarm}.")
        said = found[0].statement if found else None
        step = (entry.step or 1) if entry.clock.timed else 1
        first, last = _period(entry, said, model.window * step)
        recording, ticks = kept_recording(register, entry, first - model.span * step, last)
    begin, names = int(ticks.searchsorted(first)), model.sensors.names
    if begin >= len(recording) - 1 or recording.sensors != names:
        return {"times": [], "sensors": [], "more": 0}
    screened = said is not None and said.fault not in PROBLEMS
    readings, value, band = against_baseline(model, recording, begin, len(recording), screened)
    shown = slice((len(readings) - 1) % (every := len(readings) // _POINTS + 1), None, every)
    asset = model.asset(name)
    named = [names.index(sensor) for sensor in (said.sensors if said else ()) if sensor in names]
    order = list(dict.fromkeys([*named, *np.flatnonzero(asset.screen.used).tolist()]))
    sensors, ways = [], dict(zip(said.sensors, said.ways, strict=False)) if said else {}
    for column in order[:most]:
        sensor = names[column]
        way = ways.get(sensor, FROM_OTHERS)
        middle, width = value[shown, way, column], band[shown, way, column]
        if sensor in model.sensors.context:  # a cause from outside is not expected to be anything
            middle = middle + np.nan
        series = {"reading": readings[shown, column], "low": middle - width, "high": middle + width}
        about = {"name": sensor, "unit": model.sensors.unit(sensor), "named": column in named}
        sensors.append(about | {key: _numbers(values) for key, values in series.items()})
    times = entry.clock.moments(ticks[begin:][shown]).tolist()
    return {"times": times, "sensors": sensors, "more": len(order[most:])}


def _period(entry: AssetEntry, said: Statement | None, window: int) -> tuple[int, int]:
    """The first and last tick of the picture."""
    last = (entry.answered or entry.front or 0) if entry.clock.timed else entry.rows - 1
    if said is None:
        return last - _WINDOWS * window, last
    last = last if said.open else min(last, said.end + _MARGIN * window)
    first = min(said.start - _MARGIN * window, last - _WINDOWS * window)
    return max(first, last - _MOST_WINDOWS * window), last


def _numbers(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.7g}") if abs(value) < np.inf else None for value in values.tolist()]
