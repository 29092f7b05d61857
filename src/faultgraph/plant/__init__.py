"""The knowledge graph: components, sensors, fault modes, rules, confidence, updates."""

from faultgraph.plant.components import Building, Exchanger, Manifold, Pipe, Pump, Source, Valve, Water
from faultgraph.plant.monitoring import FaultMode, Sensor
from faultgraph.plant.network import Branch, Network, Tap, build_network
from faultgraph.plant.reading import load_plant, plant_from
from faultgraph.plant.schema import Plant
from faultgraph.plant.sites import fault_sites

__all__ = [
    "Branch",
    "Building",
    "Exchanger",
    "FaultMode",
    "Manifold",
    "Network",
    "Pipe",
    "Plant",
    "Pump",
    "Sensor",
    "Source",
    "Tap",
    "Valve",
    "Water",
    "build_network",
    "fault_sites",
    "load_plant",
    "plant_from",
]
