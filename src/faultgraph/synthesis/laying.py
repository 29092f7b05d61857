"""Laying a departure on real readings, so that the result is one that the plant could have."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from faultgraph.plant import Sensor

SMOOTHING_ROWS = 9  # what is left after a median of so many is noise
NOISE = 0.01  # of a sensor's range; so far past a stop, a reading is still at it
RESTING = 0.05  # of its rows; a sensor that reads 100 so often, and never more, is at its stop
_OPENING = re.compile(r"valve|ventil|damper|opening|position|stroke|humidity|percent|%", re.IGNORECASE)


class SensorLimits(NamedTuple):
    """What each sensor can read, (sensor,)."""

    low: np.ndarray
    high: np.ndarray
    is_switch: np.ndarray  # it reads `low` or `high`, and nothing between

    @classmethod
    def of_plant(cls, sensors: Sequence[Sensor | None]) -> Self:
        """The simulator keeps to the laws, but real scatter on top of it may carry a valve past its stops."""
        wide_open = [
            (100.0 if sensor.unit == "%" else 1.0) if sensor and sensor.measures == "opening" else np.inf
            for sensor in sensors
        ]
        return cls(
            np.where(np.isinf(wide_open), -np.inf, 0.0), np.array(wide_open), np.zeros(len(sensors), bool)
        )

    @classmethod
    def of_readings(cls, readings: np.ndarray, names: Sequence[str], units: Mapping[str, str]) -> Self:
        """From healthy readings (row, sensor).

        What is never negative stays so. A share, known by its unit or its name, stays within 100% or 1.
        """
        limits = cls(np.full(len(names), -np.inf), np.full(len(names), np.inf), np.zeros(len(names), bool))
        for column, name in enumerate(names):
            read = readings[np.isfinite(readings[:, column]), column]
            if not len(read) or (lowest := read.min()) == (highest := read.max()):
                continue
            if np.isin(read, [0, 1]).all():
                limits.low[column], limits.high[column], limits.is_switch[column] = 0, 1, True
            elif lowest > -NOISE * highest:
                is_share = units[name] == "%" if units.get(name) else bool(_OPENING.search(name))
                is_share |= highest == 100 and np.mean(read == 100) > RESTING
                wholes = [whole for whole in (1, 100) if is_share and highest < whole * (1 + NOISE)]
                limits.low[column], limits.high[column] = min(lowest, 0), min(wholes, default=np.inf)
        return limits

    def __call__(self, real: np.ndarray, departure: np.ndarray) -> np.ndarray:
        """Their sum within the limits, (row, sensor). A real reading that nothing moves stays as it is."""
        return np.where((departure == 0) & ~self.is_switch, real, self.within(real + departure))

    def within(self, values: np.ndarray) -> np.ndarray:
        """At its upper stop a sensor keeps its noise, below the stop, or it would seem to be frozen."""
        values, stopped = values.copy(), (values > self.high).any(0) & ~self.is_switch
        if stopped.any():
            excess = values[:, stopped] - self.high[stopped]
            excess -= median_filter(np.nan_to_num(excess), (SMOOTHING_ROWS, 1), mode="nearest").clip(0)
            values[:, stopped] = self.high[stopped] - abs(excess)
        values = values.clip(self.low, self.high)
        return np.where(self.is_switch, values.round(), values)


def scaled_like(real: np.ndarray, healthy: np.ndarray, faulty: np.ndarray, trickle: np.ndarray) -> np.ndarray:
    """A meter's real readings, moved by the ratio of two simulated runs, so that it never runs backwards."""
    return ((real + trickle) * (faulty + trickle) / (healthy + trickle) - trickle).clip(real.clip(None, 0))
