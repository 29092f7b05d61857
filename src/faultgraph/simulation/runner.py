"""Any plant through random or measured weather: its network or its lone substations, and then its devices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import Recording, conform
from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.recorded import hour_of_week
from faultgraph.simulation.conditions import Conditions, draw_conditions
from faultgraph.simulation.devices import Devices
from faultgraph.simulation.faults import Fault, misread
from faultgraph.simulation.meters import Meters
from faultgraph.simulation.simulator import Simulator
from faultgraph.simulation.substation.duty import Duty, measured_duty, scheduled_duty
from faultgraph.simulation.substation.simulator import SubstationSimulator

BATCH_ROWS = 200_000  # of episodes without a network, which bounds the memory


class Runner:
    def __init__(
        self,
        plant: Plant,
        step: pd.Timedelta,
        rows: int,
        outdoor_c: tuple[float, float] | None,
        weather: Recording | None,
    ) -> None:
        self._plant, self._step_s, self._rows, self._outdoor_c = plant, step.total_seconds(), rows, outdoor_c
        self._network = Simulator(plant, self._step_s) if plant.sources or plant.exchangers else None
        self._substations = SubstationSimulator(plant, self._step_s) if plant.stands_alone else None
        water = self._network or self._substations
        self._water_sensors = water.meters.sensors if water else ()
        self._devices = Devices(plant, self._water_sensors)
        self.meters = Meters(plant, [*self._water_sensors, *self._devices.sensors])
        if not self.meters.sensors:
            raise InputError(
                f'The plant "{plant.name}" has no sensor on a network, a substation or a device to simulate. '
                "Add some under `sensors`."
            )
        self.batch = self._network.batch if self._network else max(BATCH_ROWS // max(rows, 1), 1)
        self._weather = None if weather is None else conform(weather, weather.sensors, step)
        self._measured = {} if self._weather is None else self._measured_duties(self._weather)

    def run(
        self, faults: Sequence[Fault | None], times: list[pd.DatetimeIndex], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[pd.DatetimeIndex]]:
        """(episode, row, sensor) in the sensors' units, without noise; and the times, or the weather's."""
        starts = np.zeros(len(faults), dtype=int)
        if self._weather is not None:
            starts = rng.integers(len(self._weather) - self._rows, size=len(faults), endpoint=True)
            if self._weather.times is not None:
                times = [self._weather.times[start : start + self._rows] for start in starts]
        own = [[fault] if fault else [] for fault in faults]
        values = np.zeros((len(faults), self._rows, 0))
        if self._network or self._substations:
            # Only a substation's schedule reads the clock.
            clock = (
                np.array([hour_of_week(one, self._rows) for one in times])
                if self._plant.substations
                else None
            )
            conditions = draw_conditions(
                self._plant, len(faults), self._rows, self._step_s, rng, self._outdoor_c, clock
            )
            if self._network:
                values = self._network.true_values(conditions, faults)
            elif self._substations:
                values = self._substations.true_values(self._duties(conditions, starts), own)
        values = self._devices.run(values, self._step_s, rng)
        misread(self._plant, self.meters.sensors, values, own)
        return self.meters.to_readings(values), times

    def _duties(self, conditions: Conditions, starts: np.ndarray) -> dict[str, Duty]:
        assert self._substations and conditions.hour_of_week is not None
        duties, rows = {}, starts[:, None] + np.arange(self._rows)
        for column, (name, one) in enumerate(self._substations.installations.items()):
            measured = self._measured.get(name)
            outdoor_c, primary_c = (
                (measured.outdoor_c[rows], measured.primary_c[rows])
                if measured
                else (conditions.outdoor_c, None)
            )
            hot_water_kw = conditions.demand_kw[..., column]
            duties[name] = scheduled_duty(
                one, outdoor_c, conditions.hour_of_week, hot_water_kw, self._step_s, primary_c
            )
        return duties

    def _measured_duties(self, weather: Recording) -> dict[str, Duty]:
        if self._substations is None:
            raise InputError(
                "Only a substation that stands alone runs on measured weather. "
                "Leave the recording out, or use `faultgraph generate`."
            )
        if len(weather) < self._rows:
            raise InputError(
                f"{weather.origin} has {len(weather):,} rows. Ask for at most that many with --rows."
            )
        history = AssetReadings.of(self._plant, [replace(weather, events=())], thinned=False)
        for one in self._substations.installations.values():
            if history.estimates(one).outdoor_c is None:
                raise InputError(
                    f"{weather.origin} has no outdoor temperature. The plant file must name its column as a "
                    "sensor with `measures: outdoor_temperature`."
                )
        return {name: measured_duty(one, history) for name, one in self._substations.installations.items()}
