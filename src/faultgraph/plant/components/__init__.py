"""The parts of a heating plant as a data sheet gives them, each with its law.

The rules and the simulator both call these laws, on arrays or tensors.

In a network, parts stand at places. A place is any name: it has a supply side and a return side, which pipes
join to those of other places, and which a source or a consumer joins to each other.
"""

from faultgraph.plant.components.building import Building
from faultgraph.plant.components.entry import (
    Celsius,
    Entry,
    Minutes,
    Name,
    Names,
    NonNegative,
    Positive,
    Water,
)
from faultgraph.plant.components.exchanger import Exchanger
from faultgraph.plant.components.heating_circuit import HeatingCircuit
from faultgraph.plant.components.pipe import Manifold, Pipe
from faultgraph.plant.components.pump import Pump
from faultgraph.plant.components.source import Source
from faultgraph.plant.components.substation import Substation
from faultgraph.plant.components.valve import Valve
from faultgraph.plant.components.water_heater import WaterHeater

__all__ = [
    "Building",
    "Celsius",
    "Entry",
    "Exchanger",
    "HeatingCircuit",
    "Manifold",
    "Minutes",
    "Name",
    "Names",
    "NonNegative",
    "Pipe",
    "Positive",
    "Pump",
    "Source",
    "Substation",
    "Valve",
    "Water",
    "WaterHeater",
]
