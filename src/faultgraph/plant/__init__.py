"""The knowledge graph: components, sensors, fault modes, rules, confidence, updates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.plant.components import HeatingCircuit, Water, WaterHeater
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.faults.mode import FaultMode
from faultgraph.plant.file.reading import built_in_plants, built_in_text, load_plant, plant_from
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.graph.separability import separability
from faultgraph.plant.rules import Rule, derive_rules, memory, residuals, tolerances
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.network import Point
from faultgraph.plant.topology.sites import fault_sites
from faultgraph.plant.topology.wiring import build_network

if TYPE_CHECKING:
    from faultgraph.plant.file.writing import file_schema, save_plant
    from faultgraph.plant.fitting.checking import check_plant
    from faultgraph.plant.fitting.identification.steps import identify
    from faultgraph.plant.fitting.rule_counts import read_rule_counts
    from faultgraph.plant.fitting.update import PlantUpdate, update_plant
    from faultgraph.plant.graph.assessment import assess
    from faultgraph.plant.graph.export import export_graph
    from faultgraph.plant.graph.neighbours import sensor_edges

# These load pandas, networkx, SciPy or the writers, so each waits for its first use.
_MODULE_OF = {
    "PlantUpdate": "fitting.update",
    "assess": "graph.assessment",
    "check_plant": "fitting.checking",
    "export_graph": "graph.export",
    "file_schema": "file.writing",
    "identify": "fitting.identification.steps",
    "read_rule_counts": "fitting.rule_counts",
    "save_plant": "file.writing",
    "sensor_edges": "graph.neighbours",
    "update_plant": "fitting.update",
}

__all__ = [
    "FaultMode",
    "HeatingCircuit",
    "KnowledgeGraph",
    "Plant",
    "PlantUpdate",
    "Point",
    "Rule",
    "Sensor",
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
