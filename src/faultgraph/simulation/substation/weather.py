"""A recording's outdoor and supply temperatures, as the conditions of substations that stand alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import Recording, conform
from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.recorded import hour_of_week
from faultgraph.plant.topology.installation import installations
from faultgraph.simulation.conditions import Conditions, draw_conditions
from faultgraph.simulation.substation.duty import measured_duty, scheduled_duty


class MeasuredWeather:
    def __init__(self, plant: Plant, recording: Recording, step: pd.Timedelta, rows: int) -> None:
        if not plant.stands_alone:
            raise InputError(
                "Only a substation that stands alone runs on measured weather. "
                "Leave the recording out, or use `faultgraph generate`."
            )
        self._plant, self._step_s, self._rows = plant, step.total_seconds(), rows
        self._recording = recording = conform(recording, recording.sensors, step)
        if len(recording) < rows:
            raise InputError(
                f"{recording.origin} has {len(recording):,} rows. Ask for at most that many with --rows."
            )
        readings = AssetReadings.of(plant, [replace(recording, events=())], thinned=False)
        substations = installations(plant).values()
        if any(readings.estimates(installation).outdoor_c is None for installation in substations):
            raise InputError(
                f"{recording.origin} has no outdoor temperature. The plant file must name its column as a "
                "sensor with `measures: outdoor_temperature`."
            )
        self._measured = [
            (installation, measured_duty(installation, readings)) for installation in substations
        ]

    def draw(
        self, clocks: list[pd.DatetimeIndex], rng: np.random.Generator
    ) -> tuple[Conditions, list[pd.DatetimeIndex]]:
        """A random stretch for each episode, with random draws of hot water; and its times, if it has any."""
        starts = rng.integers(len(self._recording) - self._rows, size=len(clocks), endpoint=True)
        if (times := self._recording.times) is not None:
            clocks = [times[start : start + self._rows] for start in starts]
        hours = np.array([hour_of_week(clock, self._rows) for clock in clocks])
        drawn = draw_conditions(self._plant, len(clocks), self._rows, self._step_s, rng, hour_of_week=hours)
        duties = {}
        for column, (installation, duty) in enumerate(self._measured):
            stretch = duty[starts[:, None] + np.arange(self._rows)]
            hot_water_kw = drawn.demand_kw[..., column]
            duties[installation.name] = scheduled_duty(
                installation, stretch.outdoor_c, hours, hot_water_kw, self._step_s, stretch.primary_c
            )
        return Conditions.measured(duties), clocks
