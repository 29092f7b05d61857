"""What a baseline expects each sensor to read, in the sensor's own unit."""

from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.times import nanoseconds
from faultgraph.runtime.baselines.bands import FROM_CONTEXT, FROM_OTHERS, Expected
from faultgraph.runtime.baselines.baseline import Asset
from faultgraph.runtime.baselines.terms import WEEK_H
from faultgraph.runtime.detection.departures import Glimpse
from faultgraph.runtime.detection.shapes import Scored
from faultgraph.runtime.model import Model, expect_rows, score_rows

# A third way to expect a signal that is on or off: as the timetable has it, whichever it is now
BY_TIMETABLE = 2
BAND = 2.0  # healthy spreads on each side
_BEYOND = 0.05  # of a sensor's range in training: no expected value lies further outside it


class Compared(NamedTuple):
    """Each is (row, way, sensor), for the ways FROM_CONTEXT, FROM_OTHERS and BY_TIMETABLE."""

    value: np.ndarray
    departure: np.ndarray  # the reading less the expected value; an angle's is the shorter way round
    band: np.ndarray  # healthy readings lie within this of the value


def scored(model: Model, asset: str, glimpse: Glimpse) -> Scored:
    """Of all the rows in a glimpse."""
    rows, terms = len(glimpse.span), model.asset(asset).baselines[0].relations.terms
    clock = terms.hours_of_week(np.array([glimpse.clock]), rows) + 0 * glimpse.clock
    return score_rows(model.sensors, model.asset(asset), glimpse.span[None], clock % WEEK_H, rows)


def compared(model: Model, asset: Asset, expected: Expected, readings: np.ndarray) -> Compared:
    """One stream's expected signals as values that its sensors can have, beside readings (row, sensor)."""
    sensors, terms = model.sensors, asset.baselines[0].relations.terms
    ways = [FROM_CONTEXT, FROM_OTHERS, FROM_CONTEXT]
    value, spread = expected.value[0][:, ways], expected.spread[0][:, ways]
    for number, (signal, _) in enumerate(asset.shapes.gates):
        off = asset.shapes.off[number]
        value[:, BY_TIMETABLE, signal] = np.where(
            expected.odds[0, :, number] < 0, off, expected.when_on[0, :, number]
        )
        spread[:, BY_TIMETABLE, signal] = spread[:, FROM_CONTEXT, signal].min()
    value = sensors.readings(value * terms.scale + terms.centre)
    band = (BAND * spread * terms.scale)[..., : len(sensors.names)]
    low, high = asset.screen.usual
    least, most = np.where(low < 0, -np.inf, 0), high + _BEYOND * (high - low)
    value = value.clip(np.maximum(low - _BEYOND * (high - low), least), most)
    departure, angles = readings[:, None] - value, np.isin(sensors.names, sensors.angles)
    departure[..., angles] = (departure[..., angles] + 180) % 360 - 180
    band[..., angles] = np.degrees(band[..., angles])
    return Compared(value, departure, band)


def against_baseline(
    model: Model, recording: Recording, begin: int, end: int, screened: bool = False
) -> list[np.ndarray]:
    """Those rows' readings (row, sensor), and their expected values and bands (row, way, sensor).

    If `screened`, the readings are only those that the model believes.
    """
    asset, parts = model.asset(recording.name), []
    for first, stop in recording.stretches():
        if (rows := min(stop, end) - max(first, begin)) > 0:
            part = recording[max(first, begin - model.span) : min(stop, end)]
            believed, clock = model.believed(part).values, np.full(len(part), np.nan)
            readings = (believed if screened else model.sensors.rates(part.values))[-rows:]
            if part.times is not None:
                clock = model.sensors.clock(nanoseconds(part.times), part.times.tz)
            expected = expect_rows(model.sensors, asset, believed[None], clock[None], rows)
            with np.errstate(all="ignore"):
                value, _, band = compared(model, asset, expected, readings)
            value[np.isnan(believed[-rows:]).all(axis=1)] = np.nan  # there is nothing to go by
            parts.append((readings, value, band))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
