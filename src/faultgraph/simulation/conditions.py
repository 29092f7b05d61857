"""What a plant is put through besides faults: weather, demand and the pace of its controllers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import lfilter

from faultgraph.plant import Plant

DAY_S = 86400.0
WEATHER_SWING_K = 4.0  # the most that a day's outdoor temperature departs from its mean
RHYTHM = 0.1  # the share of the demand that follows the time of day
LOAD_MEMORY_S = 2700.0  # of the random part of the demand
RESPONSE_S = (240.0, 900.0)  # time constants of control valves


@dataclass(frozen=True)
class Conditions:
    outdoor_c: np.ndarray  # (episode, row)
    demand_kw: np.ndarray  # (episode, row, building), in the order of the plant file
    response_s: np.ndarray  # (episode,)
    opening: np.ndarray | None = None  # (episode, row, control valve) where it is known, else NaN

    def known_opening(self, row: int) -> np.ndarray | None:
        return None if self.opening is None else self.opening[:, row]

    def __len__(self) -> int:
        return len(self.outdoor_c)

    def __getitem__(self, episodes: slice | np.ndarray) -> Self:
        given = {name: part[episodes] for name, part in vars(self).items() if part is not None}
        return type(self)(**given)


def heating_season_c(plant: Plant) -> tuple[float, float]:
    """From the design outdoor temperature up to where a quarter of the design demand is left."""
    coldest = min(building.design_outdoor_c for building in plant.buildings.values())
    warmest = max(building.no_heat_outdoor_c for building in plant.buildings.values())
    return coldest, warmest - (warmest - coldest) / 4


def mean_demand_kw(plant: Plant, outdoor_c: np.ndarray) -> np.ndarray:
    """Each building's demand, on a new last axis."""
    return np.stack([building.demand_kw(outdoor_c) for building in plant.buildings.values()], axis=-1)


def draw_conditions(
    plant: Plant,
    episodes: int,
    rows: int,
    step_s: float,
    rng: np.random.Generator,
    outdoor_c: tuple[float, float] | None = None,
) -> Conditions:
    """Random days whose mean outdoor temperatures lie in `outdoor_c`, by default the heating season."""
    day = 2 * np.pi * (rng.random((episodes, 1)) + np.arange(rows) * step_s / DAY_S)  # 0 at midnight
    swing = -WEATHER_SWING_K * rng.random((episodes, 1)) * np.cos(day - np.pi / 3)  # coldest at four
    weather = rng.uniform(*(outdoor_c or heating_season_c(plant)), (episodes, 1)) + swing
    weather -= swing.mean(axis=1, keepdims=True)

    shape = (episodes, rows, len(plant.buildings))
    habit = rng.normal(0.0, 0.5, (episodes, 1, shape[2]))
    rhythm = RHYTHM * np.cos(2 * day[..., None] - 4 * np.pi / 3 + habit)  # peaks at eight and at twenty
    variation = np.array([building.variation for building in plant.buildings.values()])
    load = (1 + rhythm) * (1 + variation * np.clip(_wander(shape, step_s, rng) / 3, -1, 1))  # Eq. 16
    response_s = np.exp(rng.uniform(np.log(RESPONSE_S[0]), np.log(RESPONSE_S[1]), episodes))
    return Conditions(weather, mean_demand_kw(plant, weather) * load, response_s)


def _wander(shape: tuple[int, ...], step_s: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that forgets its past along axis 1."""
    memory = np.exp(-step_s / LOAD_MEMORY_S)
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1.0], [1.0, -memory], shocks, axis=1)
