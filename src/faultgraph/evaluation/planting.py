"""With no fault log to score against: how small an offset in one sensor a model would catch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.splits import Fold
from faultgraph.runtime.model import Model
from faultgraph.runtime.stream import Stream, answer

_SIZES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5)  # of a sensor's healthy standard deviation
_LASTING = 28  # windows
_STARTS, _MOST_SENSORS = 4, 40  # in a fold
_ENOUGH = 0.75  # of the trials, for an offset to count as caught


class Planted(NamedTuple):
    """The smallest offset that raised an alarm in one stretch; infinite if none did."""

    sensor: str
    offset: float
    unit: str
    delay_s: float
    delay_rows: float


def plant_offsets(model: Model, recordings: Sequence[Recording], fold: Fold) -> list[Planted]:
    """Offsets go up and down in turn, in stretches of the fold's test rows that raise no alarm untouched."""
    rows, sensors, trials = _LASTING * model.window, model.sensors, []
    stretches = [
        (place, start)
        for place, first, stop in fold.test
        for begin, end in recordings[place].stretches()
        for start in range(max(first, begin + model.span), min(stop, end) - rows + 1, rows)
    ]
    for turn, (place, start) in enumerate(stretches[:: -(-len(stretches) // _STARTS) or 1]):
        untouched = sensors.conform(recordings[place][start - model.span : start + rows], model.fleet)
        if _first_alarm(model, untouched, untouched.values) is not None:
            continue
        asset, step_s = model.asset(untouched.name), sensors.step_s or np.nan
        for column in np.flatnonzero(asset.screen.used)[:_MOST_SENSORS]:
            name = sensors.names[column]
            spread = 90 if name in sensors.angles else asset.baselines[0].relations.terms.scale[column]
            found = Planted(name, np.inf, sensors.difference_unit(name), np.nan, np.nan)
            for offset in np.multiply(_SIZES, spread):
                added, values = np.full(rows, offset * (-1) ** turn), untouched.values.copy()
                values[model.span :, column] += added.cumsum() if name in sensors.meters else added
                if (raised := _first_alarm(model, untouched, values)) is not None:
                    delay = raised - model.span
                    found = found._replace(
                        offset=float(f"{offset:.2g}"), delay_s=delay * step_s, delay_rows=delay
                    )
                    break
            trials.append(found)
    return trials


def _first_alarm(model: Model, recording: Recording, values: np.ndarray) -> int | None:
    """The row at which it is raised."""
    stream, ticks = Stream.of(model, recording), recording.ticks()
    ended = [alarm for finding in answer(model, stream.take(model, ticks, values)) for alarm in finding.ended]
    raised = [alarm.raised for alarm in (*ended, *stream.tracker.open) if alarm.raised is not None]
    return int(np.searchsorted(ticks, min(raised))) if raised else None


def smallest_caught(trials: Sequence[Planted]) -> pd.DataFrame:
    """For each sensor the offset that three trials in four caught, or NaN, and the median delay."""
    table = pd.DataFrame(trials, columns=list(Planted._fields)).astype(
        {"offset": float, "delay_s": float, "delay_rows": float}
    )
    found = table.groupby("sensor", sort=False).agg(
        offset=("offset", lambda offsets: np.quantile(offsets, _ENOUGH, method="inverted_cdf")),
        unit=("unit", "first"),
        delay_s=("delay_s", "median"),
        delay_rows=("delay_rows", "median"),
    )
    return found.replace(np.inf, np.nan).reset_index()
