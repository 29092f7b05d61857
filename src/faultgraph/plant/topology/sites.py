"""Where each fault mode can happen."""

from faultgraph.data import closest
from faultgraph.plant.faults import Mechanism
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import installations
from faultgraph.plant.topology.network import Network
from faultgraph.plant.topology.wiring import build_network


def fault_sites(plant: Plant, network: Network | None = None) -> list[tuple[str, str]]:
    """Every (fault, component) pair. The component of a sensor's fault is the sensor."""
    network = network or build_network(plant)
    absent = {name for name, heater in plant.water_heaters.items() if not heater.installed}
    sites = []
    for fault, mode in plant.fault_modes.items():
        usual, possible = mechanism_sites(plant, network, mode.mechanism)
        for component in usual if mode.at is None else mode.at:
            if component in plant.pipes and component not in network.index:
                component = f"supply_{component}"
            if mode.like and mode.at and component not in possible:
                cause = f'{mode.like} cannot happen at "{component}".{closest(component, possible)}'
                raise PlantError(("faults", fault, "at"), cause)
            if absent.isdisjoint([component, getattr(plant.sensors.get(component), "at", None)]):
                sites.append((fault, component))
    return sites


def mechanism_sites(plant: Plant, network: Network, mechanism: Mechanism) -> tuple[list[str], list[str]]:
    """Where it is looked for by default, and everywhere that it may happen."""
    usual, possible = mechanism.network_sites(plant, network)
    substations = installations(plant).values()
    more = [site for installation in substations for site in mechanism.substation_sites(installation)]
    return list(dict.fromkeys(usual + more)), list(dict.fromkeys(possible + more))
