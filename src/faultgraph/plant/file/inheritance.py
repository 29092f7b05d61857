"""A new pipe or valve whose size is left out takes it from its neighbours (Eq. 25)."""

from collections.abc import Collection

from faultgraph.plant.components import Pipe, Valve
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.wiring import build_network

INHERITED = {"pipes": "diameter_mm", "valves": "kvs_m3_h"}
MAKE = (
    "friction_factor",
    "friction_model",
    "roughness_mm",
    "loss_w_m_k",
    "insulation_mm",
    "insulation_w_m_k",
    "wall_mm",
    "wall_w_m_k",
)


def inherit(plant: Plant, heirs: Collection[tuple[str, str]]) -> Plant:
    """Size the `heirs`, (section, name), whose sizes in `plant` only hold their place."""
    if not heirs:
        return plant
    import networkx as nx  # slow to load, and most plants inherit nothing

    network = build_network(plant)
    graph = nx.Graph((branch.start, branch.end) for branch in network.branches)
    from_source = nx.multi_source_dijkstra_path_length(graph, network.references)
    starts = {branch.entry: branch.start for branch in reversed(network.branches)}
    ends = {branch.entry: branch.end for branch in reversed(network.branches)}
    sections = {section: dict(getattr(plant, section)) for section in INHERITED}
    for section, name in heirs:
        steps = nx.single_source_shortest_path_length(graph, starts[name])
        donors = [
            other for other in sections[section] if (section, other) not in heirs and ends[other] in steps
        ]
        if not donors:
            raise PlantError((section, name), f"`{INHERITED[section]}` is missing, and no neighbour has one.")
        donor = min(donors, key=lambda other: (steps[ends[other]], from_source[ends[other]]))
        heir, giver = sections[section][name], sections[section][donor]
        taken = _pipe_make(heir, giver) if section == "pipes" else _valve_size(plant, heir, giver)
        sections[section][name] = heir.model_copy(update=taken | {"inherited_from": donor})
    return plant.model_copy(update=sections)


def _pipe_make(heir: Pipe, donor: Pipe) -> dict[str, object]:
    """The donor's diameter and, unless the heir says anything of its own, its friction and insulation."""
    keys = ("diameter_mm", *(MAKE if heir.model_fields_set.isdisjoint(MAKE) else ()))
    return {key: getattr(donor, key) for key in keys}


def _valve_size(plant: Plant, heir: Valve, donor: Valve) -> dict[str, object]:
    """The same pressure drop at the design flow, so a Kvs in step with that flow."""
    flows = {name: building.design_flow_kg_s(plant.water) for name, building in plant.buildings.items()}
    flows |= {name: exchanger.design_flow_kg_s for name, exchanger in plant.exchangers.items()}
    share = flows[heir.at] / flows[donor.at] if heir.at and donor.at else 1.0
    return {"kvs_m3_h": float(f"{share * donor.kvs_m3_h:.3g}")}
