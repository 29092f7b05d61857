"""What a baseline expects each sensor to read, in the sensor's own unit."""

from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.times import nanoseconds
from faultgraph.runtime.baseline import Baseline
from faultgraph.runtime.model import Model
from faultgraph.runtime.relations import CHANNELS
from faultgraph.runtime.summaries import LEVEL, SPREAD

_BAND = 2.0  # healthy spreads on each side


class Expected(NamedTuple):
    """Each is (row, channel, sensor)."""

    value: np.ndarray
    departure: np.ndarray  # the reading less the expected value; an angle's is the shorter way round
    band: np.ndarray  # healthy readings lie within this of the value


def expected(model: Model, baseline: Baseline, readings: np.ndarray, clock: float, rows: int) -> Expected:
    """For the last `rows` of unbroken readings (row, sensor). `clock` is that of the last."""
    sensors, features, relations = model.sensors, model.features, baseline.relations
    signals, terms = sensors.signals(readings)[None], relations.terms
    with np.errstate(all="ignore"):
        (value,), (spread,) = relations.expected(signals, np.array([clock]), rows)
    band = np.full_like(value, np.nan)
    if features.summaries:
        level, swing = ([features.place(n, name) for n in range(len(CHANNELS))] for name in (LEVEL, SPREAD))
        centre, scale = baseline.centre[: terms.signals], baseline.scale[: terms.signals]
        value = value + centre[:, level].T * spread * terms.scale
        band = _BAND * np.hypot(np.exp(centre[:, swing]), scale[:, level]).T * spread * terms.scale
    value, band = sensors.readings(value), band[..., : len(sensors.names)]
    departure, angles = readings[-rows:, None] - value, np.isin(sensors.names, sensors.angles)
    departure[..., angles], band[..., angles] = (
        (departure[..., angles] + 180) % 360 - 180,
        np.degrees(band[..., angles]),
    )
    return Expected(value, departure, band)


def against_baseline(
    model: Model, recording: Recording, begin: int, end: int, baseline: int
) -> list[np.ndarray]:
    """Those rows' readings (row, sensor), and their expected values and bands (row, channel, sensor)."""
    asset, parts = model.asset(recording.name), []
    for first, stop in recording.stretches():
        if (rows := min(stop, end) - max(first, begin)) > 0:
            stop = min(stop, end)
            readings = model.sensors.rates(recording.values[max(first, begin - model.span) : stop])
            clock = np.nan
            if (times := recording.times) is not None:
                clock = model.sensors.clock(nanoseconds(times[stop - 1 : stop]), times.tz)[0]
            value, _, band = expected(
                model, asset.baselines[baseline], asset.health.possible(readings), clock, rows
            )
            parts.append((readings[-rows:], value, band))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
