"""Where each fault mode can happen."""

from faultgraph.data import closest
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.network import Network
from faultgraph.plant.schema import Plant
from faultgraph.plant.wiring import build_network


def fault_sites(plant: Plant, network: Network | None = None) -> list[tuple[str, str]]:
    """Every (fault, component) pair. The component of a drift is the sensor."""
    network = network or build_network(plant)
    sites = []
    for fault, mode in plant.fault_modes.items():
        usual, possible = _candidates(plant, network, mode.like)
        for component in usual if mode.at is None else mode.at:
            if component in plant.pipes and component not in network.index:
                component = f"supply_{component}"
            if mode.like and component not in possible:
                cause = f'{mode.like} cannot happen at "{component}".{closest(component, possible)}'
                raise PlantError(("faults", fault, "at"), cause)
            sites.append((fault, component))
    return sites


def _candidates(plant: Plant, network: Network, mechanism: str | None) -> tuple[list[str], list[str]]:
    """The components where a mechanism is looked for by default, and all where it may be."""
    match mechanism:
        case "valve_stuck":
            return [network.branches[valve].component for valve in network.controls], list(plant.valves)
        case "pump_failure":
            return list(plant.pumps), list(plant.pumps)
        case "leak" | "blockage":  # sensors seldom tell a return pipe from its supply pipe
            pipes = [branch for branch in network.branches if branch.kind == "pipe"]
            return [pipe.component for pipe in pipes if pipe.side == "supply"], [
                pipe.component for pipe in pipes
            ]
        case "sensor_drift":
            return [name for name, tap in network.taps.items() if tap.quantity == "temperature"], list(
                plant.sensors
            )
    return [], []
