"""What is asked of a healthy substation: by the weather, its schedule and its tenants."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from faultgraph.plant.components import HeatingCircuit
from faultgraph.plant.components.heating_circuit import SEASON_LAG_H
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import HOUR_S
from faultgraph.plant.topology.installation import Installation

PLAUSIBLE = (0.2, 5.0)  # for a measured flow or heat over the expected one; beyond it a sensor is wrong


class CircuitDuty(NamedTuple):
    running: np.ndarray  # 1 or 0
    above_curve_k: np.ndarray  # of the set point; the setback, mostly
    flow_factor: np.ndarray  # the radiators' flow over what is usual in this weather
    heat_factor: np.ndarray  # their output over what their temperatures give


@dataclass(frozen=True)
class Duty:
    outdoor_c: np.ndarray
    primary_c: np.ndarray  # the network's supply
    hour_of_week: np.ndarray  # NaN where there is no clock
    hot_water_kw: np.ndarray  # of all its water heaters
    circuits: dict[str, CircuitDuty]

    def __getitem__(self, index: Any) -> "Duty":
        """The duty of some episodes, or of some rows."""
        circuits = {
            name: CircuitDuty(*(part[index] for part in duty)) for name, duty in self.circuits.items()
        }
        return Duty(
            self.outdoor_c[index],
            self.primary_c[index],
            self.hour_of_week[index],
            self.hot_water_kw[index],
            circuits,
        )


class Traits(NamedTuple):
    """What healthy readings do not tell of a building, since only a fault brings it out; (episode, 1)."""

    throttling_per_k: np.ndarray | None = None  # of its thermostats, when the supply stays wrong for days
    # The share of its radiators that thermostats shut for each kelvin too much while the flow stays as it is,
    # as in a one-pipe system or behind an overflow valve. The return then warms, where throttling cools it.
    shutting_per_k: np.ndarray | float = 0.0
    valve_size: np.ndarray | float = 1.0  # over the plant file's
    room_lag_h: float = 30.0

    def of_episodes(self, episodes: slice | np.ndarray) -> "Traits":
        return Traits._make(value[episodes] if isinstance(value, np.ndarray) else value for value in self)


def is_in_season(circuit: HeatingCircuit, outdoor_c: np.ndarray, step_s: float) -> np.ndarray:
    return first_order_lag(outdoor_c, HOUR_S * SEASON_LAG_H, step_s) <= circuit.summer_stop_c


def scheduled_duty(
    installation: Installation,
    outdoor_c: np.ndarray,
    hour_of_week: np.ndarray | None,
    hot_water_kw: np.ndarray,
    step_s: float,
    primary_c: np.ndarray | None = None,
) -> Duty:
    """By the plant file alone. The network's supply follows its curve unless it is given."""
    hour_of_week = np.nan * outdoor_c if hour_of_week is None else hour_of_week
    if primary_c is None:
        damped_c = first_order_lag(outdoor_c, HOUR_S * installation.substation.supply_lag_h, step_s)
        primary_c = installation.substation.supply_c(damped_c)
    circuits, usual = {}, np.ones_like(outdoor_c)
    for name, circuit in installation.circuits.items():
        set_back = circuit.is_set_back(hour_of_week)
        running = is_in_season(circuit, outdoor_c, step_s) & ~(set_back & circuit.night_stop)
        circuits[name] = CircuitDuty(running * 1.0, -circuit.setback_k * set_back, usual, usual)
    return Duty(outdoor_c, primary_c, hour_of_week, hot_water_kw, circuits)


def measured_duty(installation: Installation, history: AssetReadings) -> Duty:
    """The duty, as (row,), under which the model runs as the real substation did."""
    known, step_s = history.estimates(installation), history.readings.step_s
    outdoor_c, primary_c, hot_water_kw, drawing = history.values(
        known.outdoor_c, known.primary_supply_c, known.hot_water_kw, known.is_drawing
    )
    outdoor_c = _bridged(outdoor_c.clip(-60, 60), 0.0)
    mean_kw = np.full_like(outdoor_c, installation.hot_water_kw)
    planned = scheduled_duty(installation, outdoor_c, history.hours, mean_kw, step_s)
    circuits = {}
    for name, circuit in known.circuits.items():
        wanted_c = circuit.set_point_c or circuit.measured_supply_c
        running, above_curve_k, flow_factor, heat_factor = history.values(
            circuit.is_running,
            wanted_c and circuit.curve_c and wanted_c - circuit.curve_c,
            circuit.capacity_kw_k and circuit.expected_kw_k and circuit.capacity_kw_k / circuit.expected_kw_k,
            circuit.heat_kw and circuit.radiators_kw and circuit.heat_kw / circuit.radiators_kw,
        )
        found = running, above_curve_k, flow_factor.clip(*PLAUSIBLE), heat_factor.clip(*PLAUSIBLE)
        tells = np.isfinite(running), *((running == 1) & np.isfinite(values) for values in found[1:])
        circuits[name] = CircuitDuty(*map(np.where, tells, found, planned.circuits[name]))
    # A thermometer in standing water does not tell what the network would supply if a fault asked for it.
    primary_c = np.where(drawing == 0, np.fmax(primary_c, planned.primary_c), primary_c)
    return Duty(
        outdoor_c,
        np.where(np.isfinite(primary_c), primary_c.clip(0, 200), planned.primary_c),
        history.hours,
        np.where(np.isfinite(hot_water_kw), hot_water_kw.clip(0, 10 * installation.design_kw), mean_kw),
        circuits,
    )


def _bridged(values: np.ndarray, otherwise: float) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return np.full_like(values, otherwise)
    return np.interp(np.arange(len(values)), known, values[known])
