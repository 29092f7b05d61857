"""Where a substation settles, given its settings and the network's supply. Arrays have any one shape."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from faultgraph.plant.components import HeatingCircuit
from faultgraph.plant.topology.installation import Installation, Measure

GRAVITY_FLOW = 0.1  # of the usual flow, which goes round a circuit whose pump is off
MOST_IN_USE = 1.15  # of the radiators in use, over those in health: few are left for thermostats to open
LEAST_APPROACH_K = 0.2  # of a circuit's supply to the network's
BISECTIONS = 13  # to 0.01 K
STANDING_KG_S = 1e-6  # a thermometer in slower water reads the room's temperature
PLANT_ROOM_C = 20.0


class CircuitSettings(NamedTuple):
    running: np.ndarray
    set_point_c: np.ndarray
    outdoor_c: np.ndarray  # the true one, damped
    room_c: np.ndarray
    flow_factor: np.ndarray
    heat_factor: np.ndarray
    usual_surplus_k: np.ndarray  # at which the flow factor holds
    extra_throttling_per_k: np.ndarray  # beyond the plant file's, away from that surplus
    shutting_per_k: np.ndarray  # likewise; see `Traits`
    ua_share: np.ndarray
    swing: np.ndarray  # the valve's flow over what the set point needs
    least_kg_s: np.ndarray  # through the valve
    most_kg_s: np.ndarray
    leak_kg_s: np.ndarray  # that its opening does not show

    def at(self, index: Any) -> "CircuitSettings":
        """The settings of some episodes or rows."""
        return CircuitSettings(*(values[index] for values in self))


class HeaterSettings(NamedTuple):
    water_c: np.ndarray
    heat_kw: np.ndarray


@dataclass(frozen=True)
class SubstationSettings:
    circuits: dict[str, CircuitSettings]
    heaters: dict[str, HeaterSettings]
    bypass_kg_s: np.ndarray

    def in_row(self, row: int) -> "SubstationSettings":
        return SubstationSettings(
            {name: circuit.at(np.s_[:, row]) for name, circuit in self.circuits.items()},
            {
                name: HeaterSettings(*(values[:, row] for values in heater))
                for name, heater in self.heaters.items()
            },
            self.bypass_kg_s[:, row],
        )


class Operation(NamedTuple):
    """A heating circuit at one supply temperature."""

    supply_c: np.ndarray
    return_c: np.ndarray
    capacity_kw_k: np.ndarray
    heat_kw: np.ndarray
    primary_kg_s: np.ndarray


def settle(
    installation: Installation,
    settings: SubstationSettings,
    primary_c: np.ndarray,
    granted: np.ndarray | float = 1.0,
) -> dict[Measure, np.ndarray]:
    """What a sensor would read at each place, in inside units.

    A network that lacks pressure has `granted` only a share of the flow that the substation wants.
    """
    kj_kg_k = installation.water.kj_kg_k
    values: dict[Measure, np.ndarray] = {}
    flow_kg_s, heat_kw = granted * settings.bypass_kg_s, np.zeros_like(primary_c)
    for name, circuit in installation.circuits.items():
        of_circuit = settings.circuits[name]
        operation = operate(circuit, of_circuit, primary_c, kj_kg_k, granted)
        flow_kg_s, heat_kw = flow_kg_s + operation.primary_kg_s, heat_kw + operation.heat_kw
        shown_c = np.where(
            (of_circuit.running > 0) | (not circuit.set_point_shows_stops),
            of_circuit.set_point_c,
            circuit.room_c,
        )
        values |= {
            (name, "set_point"): shown_c,
            (name, "supply_temperature"): operation.supply_c,
            (name, "return_temperature"): operation.return_c,
            (name, "primary_return_temperature"): _cooled_c(primary_c, *operation[3:], kj_kg_k),
            (name, "flow"): operation.capacity_kw_k / kj_kg_k,
            (name, "heat"): operation.heat_kw,
            (name, "primary_flow"): operation.primary_kg_s,
            (name, "opening"): circuit.opening(
                (operation.primary_kg_s - of_circuit.leak_kg_s) / installation.max_flow_kg_s(name)
            ),
        }
    for name, heater in installation.heaters.items():
        water_c, wanted_kw = settings.heaters[name]
        flow_kg_s = flow_kg_s + granted * heater.primary_kw_k(wanted_kw, primary_c, water_c) / kj_kg_k
        heat_kw = heat_kw + granted * wanted_kw
        absent = 0.0 if heater.installed else np.nan
        values[name, "supply_temperature"] = (
            heater.cold_water_c + granted * (water_c - heater.cold_water_c) + absent
        )
        values[name, "set_point"] = np.full_like(primary_c, heater.set_point_c + absent)
    return values | {
        (installation.name, "supply_temperature"): primary_c,
        (installation.name, "return_temperature"): _cooled_c(primary_c, heat_kw, flow_kg_s, kj_kg_k),
        (installation.name, "flow"): flow_kg_s,
        (installation.name, "heat"): heat_kw,
    }


def operate(
    circuit: HeatingCircuit,
    settings: CircuitSettings,
    primary_c: np.ndarray,
    kj_kg_k: float,
    granted: np.ndarray | float = 1.0,
) -> Operation:
    """The controller holds the set point, unless the valve passes more or less than that takes."""
    hottest_c = np.maximum(primary_c - LEAST_APPROACH_K, settings.room_c)
    held_c = np.where(settings.running > 0, settings.set_point_c, 0.0).clip(settings.room_c, hottest_c)
    held = _at_supply(circuit, settings, held_c, primary_c, kj_kg_k)
    flow_kg_s = granted * (held.primary_kg_s * settings.swing).clip(settings.least_kg_s, settings.most_kg_s)
    forced = flow_kg_s != held.primary_kg_s
    if not forced.any():
        return held
    of_forced, low_c, high_c = settings.at(forced), settings.room_c[forced], hottest_c[forced]
    for _ in range(BISECTIONS):
        trial = _at_supply(circuit, of_forced, (low_c + high_c) / 2, primary_c[forced], kj_kg_k)
        too_warm = trial.primary_kg_s > flow_kg_s[forced]
        low_c, high_c = np.where(too_warm, low_c, trial.supply_c), np.where(too_warm, trial.supply_c, high_c)
    for values, found in zip(
        held, _at_supply(circuit, of_forced, low_c, primary_c[forced], kj_kg_k), strict=True
    ):
        values[forced] = found
    return held._replace(primary_kg_s=flow_kg_s)


def _at_supply(
    circuit: HeatingCircuit,
    settings: CircuitSettings,
    supply_c: np.ndarray,
    primary_c: np.ndarray,
    kj_kg_k: float,
) -> Operation:
    surplus_k = circuit.surplus_k(settings.outdoor_c, supply_c)
    throttled = np.exp(settings.extra_throttling_per_k * (settings.usual_surplus_k - surplus_k))
    capacity_kw_k = circuit.capacity_kw_k(settings.outdoor_c, surplus_k) * throttled * settings.flow_factor
    capacity_kw_k *= np.where(settings.running > 0, 1.0, GRAVITY_FLOW)
    in_use = np.exp(settings.shutting_per_k * (settings.usual_surplus_k - surplus_k)).clip(None, MOST_IN_USE)
    radiators = circuit.radiators._replace(rated_kw=in_use * circuit.design_kw, room_c=settings.room_c)
    return_c = np.minimum(radiators.return_c(supply_c, capacity_kw_k), supply_c)
    heat_kw = settings.heat_factor * capacity_kw_k * (supply_c - return_c)
    cooling_k = circuit.primary_cooling_k(heat_kw, primary_c, supply_c, return_c, settings.ua_share)
    return Operation(supply_c, return_c, capacity_kw_k, heat_kw, heat_kw / (kj_kg_k * cooling_k))


def _cooled_c(
    primary_c: np.ndarray, heat_kw: np.ndarray, flow_kg_s: np.ndarray, kj_kg_k: float
) -> np.ndarray:
    left = flow_kg_s * primary_c - heat_kw / kj_kg_k + STANDING_KG_S * PLANT_ROOM_C
    return left / (flow_kg_s + STANDING_KG_S)
