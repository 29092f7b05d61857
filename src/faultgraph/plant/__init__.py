"""The knowledge graph: components, sensors, fault modes, rules, confidence, updates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.plant.assessment import Assessment, assess
from faultgraph.plant.components import (
    Building,
    Exchanger,
    HeatingCircuit,
    Manifold,
    Pipe,
    Pump,
    Source,
    Substation,
    Valve,
    Water,
    WaterHeater,
)
from faultgraph.plant.fault_modes import FaultMode
from faultgraph.plant.graph import KnowledgeGraph, Suspect
from faultgraph.plant.monitoring import Sensor
from faultgraph.plant.network import Branch, Network, Point
from faultgraph.plant.reading import built_in_plants, built_in_text, load_plant, plant_from
from faultgraph.plant.rules import Rule, derive_rules, memory, residuals, tolerances
from faultgraph.plant.schema import Plant
from faultgraph.plant.separability import Separability, separability
from faultgraph.plant.sites import fault_sites
from faultgraph.plant.substations.identification import identify
from faultgraph.plant.wiring import build_network

if TYPE_CHECKING:
    from faultgraph.plant.layers import export_graph, layered_graph
    from faultgraph.plant.neighbours import sensor_edges
    from faultgraph.plant.update import Check, RuleCounts, Update, check_plant, read_rule_counts, update_plant
    from faultgraph.plant.writing import file_schema, save_plant

# These load networkx, SciPy or the writers, so each waits for its first use.
_MODULE_OF = {
    name: module
    for module, names in {
        "layers": ("export_graph", "layered_graph"),
        "neighbours": ("sensor_edges",),
        "update": ("Check", "RuleCounts", "Update", "check_plant", "read_rule_counts", "update_plant"),
        "writing": ("file_schema", "save_plant"),
    }.items()
    for name in names
}

__all__ = [
    "Assessment",
    "Branch",
    "Building",
    "Check",
    "Exchanger",
    "FaultMode",
    "HeatingCircuit",
    "KnowledgeGraph",
    "Manifold",
    "Network",
    "Pipe",
    "Plant",
    "Point",
    "Pump",
    "Rule",
    "RuleCounts",
    "Sensor",
    "Separability",
    "Source",
    "Substation",
    "Suspect",
    "Update",
    "Valve",
    "Water",
    "WaterHeater",
    "assess",
    "build_network",
    "built_in_plants",
    "built_in_text",
    "check_plant",
    "derive_rules",
    "export_graph",
    "fault_sites",
    "file_schema",
    "identify",
    "layered_graph",
    "load_plant",
    "memory",
    "plant_from",
    "read_rule_counts",
    "residuals",
    "save_plant",
    "sensor_edges",
    "separability",
    "tolerances",
    "update_plant",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'faultgraph.plant' has no attribute {name!r}")
    return getattr(import_module(f"faultgraph.plant.{_MODULE_OF[name]}"), name)
