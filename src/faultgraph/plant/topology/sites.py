"""Where each fault mode can happen."""

from collections.abc import Iterable

from faultgraph.data import closest
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import OUTDOOR, installations
from faultgraph.plant.topology.network import Network
from faultgraph.plant.topology.wiring import build_network

Candidates = tuple[
    list[str], list[str]
]  # where a mechanism is looked for by default, and all where it may be


def fault_sites(plant: Plant, network: Network | None = None) -> list[tuple[str, str]]:
    """Every (fault, component) pair. The component of a sensor's fault is the sensor."""
    network = network or build_network(plant)
    absent = {name for name, heater in plant.water_heaters.items() if not heater.installed}
    sites = []
    for fault, mode in plant.fault_modes.items():
        usual, possible = _candidates(plant, network, mode.like)
        suited = set(possible)
        for component in usual if mode.at is None else mode.at:
            if component in plant.pipes and component not in network.index:
                component = f"supply_{component}"
            if mode.like and component not in suited:
                cause = f'{mode.like} cannot happen at "{component}".{closest(component, possible)}'
                raise PlantError(("faults", fault, "at"), cause)
            if absent.isdisjoint([component, getattr(plant.sensors.get(component), "at", None)]):
                sites.append((fault, component))
    return sites


def possible_sites(plant: Plant, network: Network, mechanisms: Iterable[str]) -> dict[str, list[str]]:
    """All components where each of the mechanisms may happen."""
    return {mechanism: _candidates(plant, network, mechanism)[1] for mechanism in mechanisms}


def _candidates(plant: Plant, network: Network, mechanism: str | None) -> Candidates:
    usual, possible = _in_network(plant, network, mechanism)
    more = _in_substations(plant, mechanism)
    return list(dict.fromkeys(usual + more)), list(dict.fromkeys(possible + more))


def _in_network(plant: Plant, network: Network, mechanism: str | None) -> Candidates:
    match mechanism:
        case "valve_stuck":
            return [network.branches[valve].component for valve in network.controls], list(plant.valves)
        case "pump_failure":
            return list(plant.pumps), list(plant.pumps)
        case "leak" | "blockage":  # sensors seldom tell a return pipe from its supply pipe
            pipes = [branch for branch in network.branches if branch.kind == "pipe"]
            supply = [pipe.component for pipe in pipes if pipe.side == "supply"]
            return supply, [pipe.component for pipe in pipes]
        case "sensor_drift":
            points = network.points.items()
            return [name for name, at in points if at.quantity == "temperature" and not at.part], list(
                plant.sensors
            )
    return [], []


def _in_substations(plant: Plant, mechanism: str | None) -> list[str]:
    def sensors(*measures: str) -> list[str]:
        found = (pair for one in installations(plant).values() for pair in one.sensors.items())
        return [
            name
            for (at, measure), names in found
            for name in names
            if measure in measures and (measure != "flow" or at in plant.substations)
        ]

    match mechanism:
        case "fouling" | "valve_stuck" | "valve_leaking" | "valve_hunting" | "pump_failure":
            return list(plant.circuits)
        case "wrong_curve" | "wrong_schedule":
            return list(plant.circuits)
        case "bypass":
            return list(plant.substations)
        case "hot_water_cold" | "hot_water_hot":
            return list(plant.water_heaters)
        case "charging_pump_failure":
            return [name for name, heater in plant.water_heaters.items() if heater.tank_l]
        case "outdoor_sensor":
            return sensors(OUTDOOR[1]) if plant.circuits else []
        case "meter_error":
            return sensors("heat", "flow")
        case "sensor_drift":
            return sensors("supply_temperature", "return_temperature", "primary_return_temperature")
    return []
