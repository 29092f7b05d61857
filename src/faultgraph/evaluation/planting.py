"""With no fault log to score against: which shapes of fault a model would catch, how small and how soon."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.heating import can_stop
from faultgraph.data.kinds import Kind, is_thermometer
from faultgraph.data.splits import Fold
from faultgraph.evaluation.shapes import OFFSET, SHAPES, Host, PlantedShape
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.stream import Stream, answer

_SIZES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 20)  # of a sensor's standard deviation
_LASTING, _AT_ONCE = 28, 7  # windows: of a fault, and between looks at whether it has been caught
_STARTS, _MOST_TRIED = 3, 12  # stretches in a fold
_MOST_SENSORS, _MOST_SHAPED = 40, 12  # that get an offset, and every shape
_ENOUGH = 0.75  # of the trials, for a size to count as caught
_NEAR_ZERO = 0.03  # of its highest usual reading


class Planted(NamedTuple):
    """The smallest size that raised an alarm in one stretch: infinite if none did, 0 if it has no size."""

    sensor: str
    shape: str
    size: float
    unit: str
    delay_s: float  # from the first reading that was changed
    delay_rows: float


class _Stretch(NamedTuple):
    """Held-out rows that raise no alarm as they are."""

    stream: Stream  # which has taken the rows before them
    ticks: np.ndarray
    values: np.ndarray
    rates: np.ndarray  # the values, with each meter as its rise


@dataclass
class _Search:
    """A bisection for the smallest of `sizes` that is caught, which lies from `low` up to `high`."""

    column: int
    shape: PlantedShape
    host: Host
    sizes: np.ndarray
    high: int
    low: int = 0
    delay_rows: float = np.nan

    @property
    def middle(self) -> int:
        return (self.low + self.high) // 2


def plant_faults(model: Model, recordings: Sequence[Recording], fold: Fold) -> list[Planted]:
    """Each shape that fits each sensor, in a few stretches of the fold's test rows."""
    sensors, trials = model.sensors, []
    turn = fold.test[0].first  # so that the folds differ in their signs and hours
    for stretch in _quiet_stretches(model, recordings, fold):
        searches = list(_searches(model, stretch, turn := turn + 1))
        while waiting := [search for search in searches if search.low < search.high]:
            planted, firsts = zip(*(_planted(model, stretch, search) for search in waiting), strict=True)
            for search, first, row in zip(
                waiting, firsts, _first_alarms(model, stretch, planted), strict=True
            ):
                if row is None:
                    search.low = search.middle + 1
                else:
                    search.high, search.delay_rows = search.middle, max(row - first, 0)
        for search in searches:
            name, size = sensors.names[search.column], np.append(search.sizes, np.inf)[search.high]
            unit = sensors.difference_unit(name) if search.shape.is_sized else ""
            delays = search.delay_rows * (sensors.step_s or np.nan), search.delay_rows
            trials.append(Planted(name, search.shape.name, float(f"{size:.2g}"), unit, *delays))
    return trials


def _quiet_stretches(model: Model, recordings: Sequence[Recording], fold: Fold) -> Iterator[_Stretch]:
    """The first quiet one in each of some equal parts of the test rows."""
    rows = _LASTING * model.window
    starts = [
        (place, start)
        for place, first, stop in fold.test
        for begin, end in recordings[place].stretches()
        for start in range(max(first, begin + model.span), min(stop, end) - rows + 1, rows)
    ]
    for part in np.array_split(np.arange(len(starts)), _STARTS):
        for place, start in (starts[n] for n in part[: _MOST_TRIED // _STARTS]):
            before = min(start, model.memory)
            recording = model.sensors.conform(recordings[place][start - before : start + rows], model.fleet)
            stream, ticks, values = Stream.of(model, recording), recording.ticks(), recording.values
            list(answer(model, stream.take(model, ticks[:before], values[:before], heeded=False)))
            stretch = _Stretch(stream, ticks[before:], values[before:], model.sensors.rates(values)[before:])
            if _first_alarms(model, stretch, [stretch.values]) == [None]:
                yield stretch
                break


def _searches(model: Model, stretch: _Stretch, turn: int) -> Iterator[_Search]:
    sensors, stream = model.sensors, stretch.stream
    asset, hours = model.asset(stream.asset), None
    if stream.timed:
        hours = sensors.clock(stretch.ticks[:1], stream.zone) + (stretch.ticks - stretch.ticks[0]) / 3600e9
    for number, column in enumerate(np.flatnonzero(asset.screen.used)[:_MOST_SENSORS].tolist()):
        name, (lowest, highest) = sensors.names[column], asset.screen.usual[:, column]
        kind = Kind.COUNTER if name in sensors.meters else sensors.kinds.get(name, Kind.MEASUREMENT)
        rests = abs(lowest) <= _NEAR_ZERO * highest or (lowest > 0 and can_stop(name))
        rests &= highest > 0 and name not in (*sensors.angles, *sensors.context)
        rests &= not is_thermometer(name, sensors.units.get(name, ""))
        host = Host(stretch.rates[:, column], kind, highest if rests else None, hours, model.window, turn)
        spread = 90 if name in sensors.angles else asset.baselines[0].relations.terms.scale[column]
        # To catch an outdoor thermometer that is 100 K off says nothing.
        telling = np.multiply(_SIZES, spread)
        telling = telling[telling <= max(highest - lowest, highest, -lowest, spread)]
        for shape in SHAPES if number < _MOST_SHAPED else [OFFSET]:
            if shape.fits(host):
                sizes = telling if shape.is_sized else np.zeros(1)
                yield _Search(column, shape, host, sizes, high=len(sizes))


def _planted(model: Model, stretch: _Stretch, search: _Search) -> tuple[np.ndarray, int]:
    """The stretch's values with the fault at its next size, and the first row that it changes."""
    values, readings = stretch.values.copy(), search.shape.planted(search.host, search.sizes[search.middle])
    change = np.nan_to_num(readings - search.host.readings)
    if search.host.kind == Kind.COUNTER:
        values[:, search.column] += change.cumsum()
    else:
        values[:, search.column] = readings
    return values, int((change != 0).argmax())


def _first_alarms(model: Model, stretch: _Stretch, versions: Sequence[np.ndarray]) -> list[int | None]:
    """The row at which each version of the stretch's values raises one. All are answered together."""
    known = stretch.stream.tracker.known
    waiting = {deepcopy(stretch.stream, {id(known): known}): n for n in range(len(versions))}
    found: list[int | None] = [None] * len(versions)
    for first in range(0, len(stretch.ticks), size := _AT_ONCE * model.window):
        rows = slice(first, first + size)
        due = [
            part
            for stream, n in waiting.items()
            for part in stream.take(model, stretch.ticks[rows], versions[n][rows])
        ]
        for finding in answer(model, due):
            alarms = *finding.ended, *finding.stream.tracker.open
            raised = [alarm.raised for alarm in alarms if alarm.raised is not None]
            if raised and finding.stream in waiting:
                found[waiting.pop(finding.stream)] = int(np.searchsorted(stretch.ticks, min(raised)))
    return found


def smallest_caught(trials: Sequence[Planted]) -> pd.DataFrame:
    """For each sensor and shape: whether three trials in four `caught` it, from what `size`, and the median
    delay at each trial's smallest size. What is undefined is NaN.
    """
    numbers = dict.fromkeys(("size", "delay_s", "delay_rows"), float)
    table = pd.DataFrame(trials, columns=list(Planted._fields)).astype(numbers)
    found = table.groupby(["sensor", "shape"], sort=False, as_index=False).agg(
        trials=("size", "size"),
        size=("size", lambda sizes: np.quantile(sizes, _ENOUGH, method="inverted_cdf")),
        unit=("unit", "first"),
        delay_s=("delay_s", "median"),
        delay_rows=("delay_rows", "median"),
    )
    found.insert(2, "caught", found["size"] < np.inf)
    found.loc[~found["caught"], list(numbers)] = np.nan
    found["size"] = found["size"].where(found["size"] > 0)
    sensor, shape = (
        pd.factorize(found["sensor"])[0],
        pd.Index([s.name for s in SHAPES]).get_indexer(pd.Index(found["shape"])),
    )
    return found.iloc[np.lexsort([shape, sensor])].reset_index(drop=True)
