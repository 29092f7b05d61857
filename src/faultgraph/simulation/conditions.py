"""What a plant is put through besides faults: weather, demand and the pace of its controllers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import DAY_S
from faultgraph.plant.topology.installation import Installation, installations
from faultgraph.simulation.substation.duty import Duty, Traits

WEATHER_SWING_K = 4.0  # the most that a day's outdoor temperature departs from its mean
SPELL_K, SPELL_S = 3.0, 3 * DAY_S  # cold and mild spells: their standard deviation, and how long they last
RHYTHM, DRAW_RHYTHM = 0.1, 0.8  # the shares of the heating and the hot water that follow the time of day
LOAD_MEMORY_S = 2700.0  # of the random part of the demand
RESPONSE_S = (240.0, 900.0)  # time constants of control valves


@dataclass(frozen=True)
class Conditions:
    outdoor_c: np.ndarray  # (episode, row)
    demand_kw: np.ndarray  # (episode, row, consumer), as `mean_demand_kw` orders them
    response_s: np.ndarray  # (episode,)
    opening: np.ndarray | None = None  # (episode, row, control valve) where it is known, else NaN
    hour_of_week: np.ndarray | None = None  # (episode, row); without it no substation is set back
    # By substation, what was measured of it, in place of what the weather and its schedule would ask
    duties: Mapping[str, Duty] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)

    @classmethod
    def measured(cls, duties: Mapping[str, Duty], traits: Traits | None = None) -> Self:
        """For substations that stand alone, from their duties as (episode, row)."""
        first = next(iter(duties.values()))
        hot_water_kw = np.dstack([duty.hot_water_kw for duty in duties.values()])
        response_s = np.zeros(len(first.outdoor_c))  # they settle within a row
        return cls(first.outdoor_c, hot_water_kw, response_s, duties=duties, traits=traits or Traits())

    @property
    def rows(self) -> int:
        return self.outdoor_c.shape[1]

    def known_opening(self, row: int) -> np.ndarray | None:
        return None if self.opening is None else self.opening[:, row]

    def __len__(self) -> int:
        return len(self.outdoor_c)

    def __getitem__(self, episodes: slice | np.ndarray) -> Self:
        arrays = {name: part[episodes] for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        duties = {name: duty[episodes] for name, duty in self.duties.items()}
        return type(self)(**arrays, duties=duties, traits=self.traits.of_episodes(episodes))


def heating_season_c(plant: Plant) -> tuple[float, float]:
    """From the design outdoor temperature up to where a quarter of the design demand is left."""
    ranges = [(one.design_outdoor_c, one.no_heat_outdoor_c) for one in plant.buildings.values()]
    ranges += [(one.design_outdoor_c, one.summer_stop_c) for one in plant.circuits.values()]
    coldest, warmest = (min(ranges)[0], max(high for _, high in ranges)) if ranges else (-12.0, 18.0)
    return coldest, warmest - (warmest - coldest) / 4


def mean_demand_kw(plant: Plant, outdoor_c: np.ndarray) -> np.ndarray:
    """Each building's demand and then each substation's for hot water, on a new last axis."""
    demands = [building.demand_kw(outdoor_c) for building in plant.buildings.values()]
    demands += [np.full(outdoor_c.shape, one.hot_water_kw) for one in installations(plant).values()]
    return np.stack(demands, axis=-1)


def draw_conditions(
    plant: Plant,
    episodes: int,
    rows: int,
    step_s: float,
    rng: np.random.Generator,
    outdoor_c: tuple[float, float] | None = None,
    hour_of_week: np.ndarray | None = None,
) -> Conditions:
    """Random days whose mean outdoor temperatures lie in `outdoor_c`, by default the heating season.

    They begin at random times of day, unless `hour_of_week`, as (episode, row), gives their clock.
    """
    days = rng.random((episodes, 1)) + np.arange(rows) * step_s / DAY_S
    hour_of_week = 24 * days % 168 if hour_of_week is None else hour_of_week
    day = 2 * np.pi * hour_of_week / 24  # 0 at midnight
    swing = -WEATHER_SWING_K * rng.random((episodes, 1)) * np.cos(day - np.pi / 3)  # coldest at four
    if rows * step_s > 2 * DAY_S:
        swing += SPELL_K * wander((episodes, rows), SPELL_S, step_s, rng)
    weather = rng.uniform(*(outdoor_c or heating_season_c(plant)), (episodes, 1)) + swing
    weather -= swing.mean(axis=1, keepdims=True)

    buildings = len(plant.buildings)
    shape = (episodes, rows, buildings + len(plant.substations))
    habit = rng.normal(0.0, 0.5, (episodes, 1, shape[2]))
    rhythm = np.cos(2 * day[..., None] - 4 * np.pi / 3 + habit)  # peaks at eight and at twenty
    chance = np.clip(wander(shape, LOAD_MEMORY_S, step_s, rng) / 3, -1, 1)
    variation = np.array([building.variation for building in plant.buildings.values()])
    heating = (1 + RHYTHM * rhythm[..., :buildings]) * (1 + variation * chance[..., :buildings])  # Eq. 16
    draws = (1 + DRAW_RHYTHM * rhythm[..., buildings:]) * (1 + chance[..., buildings:])
    for column, installation in enumerate(installations(plant).values() if plant.substations else ()):
        draws[..., column] = _as_heaters_see(installation, draws[..., column], step_s)
    response_s = np.exp(rng.uniform(np.log(RESPONSE_S[0]), np.log(RESPONSE_S[1]), episodes))
    demand_kw = mean_demand_kw(plant, weather) * np.dstack([heating, draws])
    return Conditions(weather, demand_kw, response_s, hour_of_week=hour_of_week)


def _as_heaters_see(installation: Installation, draws: np.ndarray, step_s: float) -> np.ndarray:
    """The water heaters' load over its mean: tanks even the draws out, and circulation never ends."""
    load = np.zeros_like(draws)
    for heater in installation.installed_heaters.values():
        evened = first_order_lag(draws, 3600 * min(heater.turnover_h(installation.water), 24), step_s)
        load += (
            heater.circulation_kw + (heater.mean_kw - heater.circulation_kw) * evened
        ) / installation.hot_water_kw
    return load


def wander(shape: tuple[int, ...], memory_s: float, step_s: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance that forgets its past along axis 1."""
    memory = np.exp(-step_s / memory_s)
    values = rng.standard_normal(shape)
    values[:, 1:] *= np.sqrt(1 - memory**2)
    for row in range(1, shape[1]):  # scipy.signal's filter would take longer to load than this to run
        values[:, row] += memory * values[:, row - 1]
    return values
