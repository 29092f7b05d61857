"""One asset's readings, over which estimates are worked out: its healthy time, or an alarm's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faultgraph.data import Recording
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.estimates.substation import SubstationEstimates
from faultgraph.plant.recorded import hour_of_week, readings_of, recorded_sensors
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import HOUR_S, UNTIMED_STEP_S, Readings, Signal, evaluate
from faultgraph.plant.topology.installation import Installation

ENOUGH_ROWS = 9000  # rows finer than an hour are thinned to about this many
SAMPLE_DAYS = 3  # in a row, so that what the estimates remember is mostly of the same days


@dataclass(frozen=True)
class AssetReadings:
    sensors: SensorSignals  # those that have readings
    blank: frozenset[str]  # those that are columns of the recordings, but have none
    readings: Readings

    @classmethod
    def of(cls, plant: Plant, recordings: Sequence[Recording], *, thinned: bool = True) -> Self:
        """The recordings end to end, with logged faults blanked. Those on an unusual step are left out."""
        names = recorded_sensors(plant, recordings)
        step = max(recordings, key=len).step
        recordings = [one for one in recordings if one.step == step]
        step_s = step.total_seconds() if step else UNTIMED_STEP_S
        stride = (
            max(min(sum(map(len, recordings)) // ENOUGH_ROWS, round(HOUR_S / step_s)), 1) if thinned else 1
        )
        parts = [readings_of(plant, one, names) for one in recordings]
        seen = np.any([np.isfinite(part).any(0) for part in parts], axis=0)
        for part, one in zip(parts, recordings, strict=True):
            for event in one.events:
                part[event.first : event.last + 1] = np.nan
        hours = np.concatenate([hour_of_week(one.times, len(one)) for one in recordings])
        return cls(
            SensorSignals(plant, [name for name, has in zip(names, seen, strict=True) if has]),
            frozenset(name for name, has in zip(names, seen, strict=True) if not has),
            Readings.of(np.concatenate(parts)[::stride, seen], step_s * stride, hours[::stride]),
        )

    @classmethod
    def of_rows(cls, plant: Plant, values: np.ndarray, sensors: Sequence[str], step_s: float) -> Self:
        """From (row, sensor) in the plant's units."""
        return cls(SensorSignals(plant, sensors), frozenset(), Readings.of(values, step_s))

    @property
    def hours(self) -> np.ndarray:
        return self.readings.hours

    @property
    def day_rows(self) -> int:
        return max(round(24 * HOUR_S / self.readings.step_s), 1)

    def estimates(self, installation: Installation) -> SubstationEstimates:
        return SubstationEstimates(installation, self.sensors)

    def values(self, *signals: Signal | None) -> list[np.ndarray]:
        """Each signal in every row; NaN where it is not known."""
        found = iter(evaluate([one for one in signals if one], self.readings, self.sensors.columns))
        return [next(found) if signal else np.full(len(self.hours), np.nan) for signal in signals]

    def where_known(self, *signals: Signal | None) -> list[np.ndarray]:
        """Each signal in the rows in which all are known."""
        found = np.array(self.values(*signals))
        return list(found[:, np.isfinite(found).all(0)])

    def lasts_a_day(self, rows: np.ndarray) -> bool:
        """Whether so many rows are enough to fit anything to."""
        return rows.sum() >= max(self.day_rows, 10)

    def sample(self, rows: int) -> Self:
        """Evenly spread days with about so many rows in all."""
        blocks = np.arange(len(self.hours)) // (SAMPLE_DAYS * self.day_rows)
        kept = blocks % math.ceil(len(blocks) / rows) == 0
        readings = replace(
            self.readings,
            columns=self.readings.columns[:, kept].copy(),
            present=self.readings.present[:, kept],
            hours=self.hours[kept],
        )
        return replace(self, readings=readings)

    def daily(self, values: np.ndarray) -> np.ndarray:
        """The mean of each day that has a quarter of its rows."""
        days, known = np.arange(len(values)) // self.day_rows, np.isfinite(values)
        sums, counts = np.bincount(days, np.where(known, values, 0)), np.bincount(days, known)
        return np.where(counts >= self.day_rows / 4, sums / counts.clip(1), np.nan)
