"""The first stage: a model's sensors, and how a recording is brought to their names, units and step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from faultgraph.data import MAX_SENSORS, Recording, conform, to_rates
from faultgraph.data.kinds import Kind
from faultgraph.runtime.arrays import Array, columns, namespace
from faultgraph.runtime.baselines.terms import WEEK_H
from faultgraph.runtime.stage import Stage

_HOUR_NS = 3600 * 10**9
_DAYS_BACK = 8  # for which a clock tells whether they were holidays
_EPOCH_H = 72  # 1 January 1970 was a Thursday


class Sensors(Stage):
    names: tuple[str, ...] = Field(min_length=1, max_length=MAX_SENSORS)
    units: dict[str, str] = Field(default_factory=dict)
    step_ns: int | None = Field(default=None, gt=0)
    meters: tuple[str, ...] = ()  # cumulative, and read as their rise in each step
    angles: tuple[str, ...] = ()  # degrees that wrap at 360
    context: tuple[str, ...] = ()
    kinds: dict[str, Kind] = Field(default_factory=dict)  # of the sensors that are no measurements
    follows: dict[str, str] = Field(default_factory=dict)  # for a set point, the sensor that it governs
    holidays: np.ndarray | None = None  # days since 1970
    timezone: str | None = None  # whose clock the baselines' rhythms keep to
    reading: dict[str, Any] = Field(default_factory=dict)  # the options that read the training data

    @property
    def step(self) -> pd.Timedelta | None:
        return pd.Timedelta(self.step_ns, "ns") if self.step_ns else None

    @property
    def step_s(self) -> float | None:
        return self.step_ns / 1e9 if self.step_ns else None

    @property
    def signal_names(self) -> tuple[str, ...]:
        """The sensor behind each signal. An angle has two."""
        return self.names + self.angles

    def is_measurement(self, sensor: str) -> bool:
        return sensor not in self.kinds

    def conform(self, recording: Recording, allow_missing: bool = False) -> Recording:
        return conform(recording, self.names, self.step, self.units, allow_missing=allow_missing)

    def rates(self, rows: np.ndarray) -> np.ndarray:
        """Unbroken rows (row, sensor), with each meter as its rise since the row before."""
        return to_rates(rows, [self.names.index(meter) for meter in self.meters])

    def with_rates(self, recording: Recording) -> Recording:
        if not self.meters:
            return recording
        parts = [self.rates(recording.values[first:end]) for first, end in recording.stretches()]
        return replace(recording, values=np.concatenate(parts))

    def unit(self, sensor: str) -> str:
        """The unit of a sensor as the model reads it."""
        unit = self.units.get(sensor, "")
        return f"{unit} a step".lstrip() if sensor in self.meters else unit

    def amount(self, sensor: str, difference: float) -> str:
        """The size of a difference between two of a sensor's readings, with its unit: "4.1 K"."""
        size = np.format_float_positional(abs(difference), precision=2, fractional=False, trim="-")
        return f"{size} {self.difference_unit(sensor)}".strip()

    def difference_unit(self, sensor: str) -> str:
        return "K" if self.unit(sensor).replace(" ", "") in ("°C", "ºC", "degC", "C") else self.unit(sensor)

    def signals(self, readings: Array) -> Array:
        """(..., sensor) to (..., signal): an angle's sine takes its place, and its cosine comes last."""
        if not self.angles:
            return readings
        xp = namespace(readings)
        radians = readings * (np.pi / 180)
        is_angle = xp.asarray(np.isin(self.names, self.angles))
        cosines = xp.cos(columns(radians, [self.names.index(angle) for angle in self.angles]))
        return xp.concat([xp.where(is_angle, xp.sin(radians), readings), cosines], axis=-1)

    def rounding_of_signals(self, rounding: Array) -> Array:
        """The steps that readings are rounded to (..., sensor), as those of their signals."""
        return (
            columns(rounding, [self.names.index(name) for name in self.signal_names])
            if self.angles
            else rounding
        )

    def readings(self, signals: np.ndarray) -> np.ndarray:
        """The inverse of `signals`."""
        readings = signals[..., : len(self.names)].copy()
        for cosine, angle in enumerate(self.angles, len(self.names)):
            sine = self.names.index(angle)
            readings[..., sine] = np.degrees(np.arctan2(signals[..., sine], signals[..., cosine])) % 360
        return readings

    def clock(self, ticks: np.ndarray, zone: object) -> np.ndarray:
        """Hours since Monday 00:00, of times in nanoseconds: since 1970 UTC if they have a `zone`.

        A week times 2 to the power of n is added if the day n days before is a holiday.
        """
        if zone and (local := self.timezone or str(zone)) != "UTC":
            times = pd.DatetimeIndex(np.asarray(ticks, np.int64).view("datetime64[ns]"), tz="UTC")
            ticks = times.tz_convert(local).tz_localize(None).to_numpy("datetime64[ns]").view(np.int64)
        clock = (ticks % (WEEK_H * _HOUR_NS) / _HOUR_NS + _EPOCH_H) % WEEK_H
        if self.holidays is not None:
            days, each = np.unique(ticks // (24 * _HOUR_NS), return_inverse=True)
            back = np.arange(_DAYS_BACK)
            clock += WEEK_H * (np.isin(days[:, None] - back, self.holidays) @ 2**back)[each]
        return clock
