"""The knowledge graph: components, sensors, fault modes, rules, confidence, updates."""

from faultgraph.plant.components import Building, Exchanger, Manifold, Pipe, Pump, Source, Valve, Water
from faultgraph.plant.graph import KnowledgeGraph, Suspect
from faultgraph.plant.layers import export_graph, layered_graph
from faultgraph.plant.monitoring import FaultMode, Sensor
from faultgraph.plant.neighbours import sensor_edges
from faultgraph.plant.network import Branch, Network, Tap
from faultgraph.plant.reading import built_in_plants, built_in_text, load_plant, plant_from
from faultgraph.plant.rules import Rule, derive_rules, memory, residuals, tolerances
from faultgraph.plant.schema import Plant
from faultgraph.plant.sites import fault_sites
from faultgraph.plant.update import Check, Update, Verdicts, check_plant, read_verdicts, update_plant
from faultgraph.plant.wiring import build_network
from faultgraph.plant.writing import file_schema, save_plant

__all__ = [
    "Branch",
    "Building",
    "Check",
    "Exchanger",
    "FaultMode",
    "KnowledgeGraph",
    "Manifold",
    "Network",
    "Pipe",
    "Plant",
    "Pump",
    "Rule",
    "Sensor",
    "Source",
    "Suspect",
    "Tap",
    "Update",
    "Valve",
    "Verdicts",
    "Water",
    "build_network",
    "built_in_plants",
    "built_in_text",
    "check_plant",
    "derive_rules",
    "export_graph",
    "fault_sites",
    "file_schema",
    "layered_graph",
    "load_plant",
    "memory",
    "plant_from",
    "read_verdicts",
    "residuals",
    "save_plant",
    "sensor_edges",
    "tolerances",
    "update_plant",
]
