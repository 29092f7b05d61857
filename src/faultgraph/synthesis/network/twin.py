"""The simulator as a twin of the real plant: with its columns, and under the conditions that it was in."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import Ridge

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.plant import Plant, Point
from faultgraph.plant.recorded import hour_of_week
from faultgraph.simulation import Conditions, Fault, Simulator, draw_conditions, heating_season_c
from faultgraph.simulation.meters import Meters
from faultgraph.synthesis.stretches import ShortHistory

LIBRARY_EPISODES = 60
LOOK_S = 360.0  # a demand shows in the readings this much later
MISFIT = 0.03  # how far a real reading may be from a simulated one, as a share of the sensor's spread
REFINEMENTS = 2
RESPONSE_S = 480.0


class Twin:
    def __init__(self, plant: Plant, history: ShortHistory) -> None:
        self.plant, self._history = plant, history
        self.simulator = Simulator(plant, history.step_s)
        self._network, meters = self.simulator.solver.arrays.network, self.simulator.meters
        self.on_network = np.isin(history.plant_sensors, meters.sensors)
        if not self.on_network.any():
            raise InputError(
                f'The recordings have none of the sensors of the plant "{plant.name}". '
                "Give its sensors the names of the recordings' columns."
            )
        self._meters = [
            meters.sensors.index(name) for name in history.plant_sensors if name in meters.sensors
        ]
        self._recorded_meters = Meters(plant, [meters.sensors[number] for number in self._meters])
        self.quantities = self._spread_out(meters.quantities, "")
        self.scale, self.zero = self._spread_out(meters.scale, 1.0), self._spread_out(meters.zero, 0.0)

    def readings(self, conditions: Conditions, faults: Sequence[Fault | None] | None = None) -> np.ndarray:
        """(episode, row, sensor) in the recordings' columns; 0 for those that are not on the network."""
        return self._spread_out(self.simulator.readings(conditions, faults), 0.0)

    def pairs(self, conditions: Conditions, faults: Sequence[Fault | None]) -> tuple[np.ndarray, np.ndarray]:
        """The readings with and without each fault."""
        faulty, healthy = self.simulator.pairs(conditions, faults)
        return self._spread_out(faulty, 0.0), self._spread_out(healthy, 0.0)

    def noisy(self, readings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With the simulator's own noise on the network's sensors."""
        noisy, recorded = readings.copy(), readings[..., self.on_network]
        noisy[..., self.on_network] = self._recorded_meters.noisy(
            recorded, rng.standard_normal(recorded.shape)
        )
        return noisy

    def follow(
        self, episodes: Sequence[Recording], rng: np.random.Generator
    ) -> tuple[Conditions, np.ndarray]:
        """The conditions under which the twin runs as each real stretch did, and its readings then.

        A regression on simulated runs maps readings to weather and demand, whichever sensors there are.
        Running the twin, and adding what its own readings leave wanting, takes out the regression's bias.
        Weather and valve openings that were measured are taken as they are.
        """
        stretches = [episode.values for episode in episodes]
        rows = max(map(len, stretches))
        hours = np.add.outer(
            [hour_of_week(episode.times, 1)[0] for episode in episodes],
            np.arange(rows) * self._history.step_s / 3600,
        )
        real = np.stack(
            [np.pad(self._history.smoothed(s), ((0, rows - len(s)), (0, 0)), mode="edge") for s in stretches]
        )
        weights = self._inverse(np.isfinite(real).all(axis=1) & self.on_network, rng)
        target = self._features(np.nan_to_num(real)) @ weights
        measured_c = self._measured(real, Point("outdoor"))
        valves = self._network.controls
        opening = (
            np.dstack([self._measured(real, Point("opening", branch=valve)) for valve in valves])
            if valves
            else None
        )
        causes = target.copy()
        for _ in range(REFINEMENTS + 1):
            outdoor_c = np.where(np.isnan(measured_c), causes[..., 0], measured_c)
            conditions = Conditions(
                outdoor_c, causes[..., 1:].clip(0), np.full(len(real), RESPONSE_S), opening, hours % 168
            )
            readings = self.readings(conditions)
            causes = (
                causes
                + target
                - self._features(np.stack([self._history.smoothed(run) for run in readings])) @ weights
            )
        return conditions, readings

    def _measured(self, readings: np.ndarray, point: Point) -> np.ndarray:
        """(episode, row) of the readings at a point, in inside units; NaN where it has no sensor."""
        points = self._network.points
        for column, sensor in enumerate(self._history.plant_sensors):
            if points.get(sensor) == point:
                return self.scale[column] * readings[..., column] + self.zero[column]
        return np.full(readings.shape[:2], np.nan)

    def _inverse(self, present: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each stretch, the (feature, cause) weights that use only the sensors that it has."""
        coldest_c, mildest_c = heating_season_c(self.plant)
        library = draw_conditions(
            self.plant, LIBRARY_EPISODES, 120, self._history.step_s, rng, (coldest_c, mildest_c + 4)
        )
        features = self._features(
            np.stack([self._history.smoothed(run) for run in self.noisy(self.readings(library), rng)])
        )
        features = features.reshape(-1, features.shape[-1])
        causes = np.dstack([library.outdoor_c, library.demand_kw]).reshape(len(features), -1)
        spread = features.std(axis=0) + 1e-9
        patterns, pattern_of = np.unique(present, axis=0, return_inverse=True)
        weights = []
        for pattern in patterns:
            scale = np.r_[np.tile(pattern, 3), 0] / spread
            fit = Ridge(MISFIT**2 * len(features)).fit(features * scale, causes)
            weights.append(np.vstack([(fit.coef_ * scale).T[:-1], fit.intercept_]))
        return np.stack(weights)[pattern_of.ravel()]

    def _features(self, readings: np.ndarray) -> np.ndarray:
        """Each row's readings a little before, now and a little after, and a one for the intercept."""
        rows, look = np.arange(readings.shape[1]), max(round(LOOK_S / self._history.step_s), 1)
        around = [readings[:, (rows + shift).clip(0, rows[-1])] for shift in (-look, 0, look)]
        return np.dstack([*around, np.ones(readings.shape[:2])])

    def _spread_out(self, by_meter: np.ndarray, elsewhere: float | str) -> np.ndarray:
        by_column = np.full((*by_meter.shape[:-1], len(self.on_network)), elsewhere, dtype=by_meter.dtype)
        by_column[..., self.on_network] = by_meter[..., self._meters]
        return by_column
