"""Flattening a plant into its circuit, and refusing one that is none.

networkx is slow to load, so it is imported only for a plant that has a network.
"""

from collections import Counter
from copy import copy
from typing import Any

from faultgraph.data import closest
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import SECTIONS, Plant
from faultgraph.plant.topology.installation import installations
from faultgraph.plant.topology.measuring_points import find_points
from faultgraph.plant.topology.network import Branch, Kind, Network


def build_network(plant: Plant) -> Network:
    """Flatten `plant`, or raise a PlantError that says why it is no circuit."""
    _check_names(plant)
    network = Network()
    pumps = _by_owner(plant, "pumps", [*plant.sources, *plant.exchangers], "source or exchanger")
    valves = _by_owner(plant, "valves", [*plant.buildings, *plant.exchangers], "building or exchanger")
    for name, source in plant.sources.items():
        _add_supplier(network, plant, name, "source", source, source.at or name, 0.0, pumps.get(name, []))
    for name, exchanger in plant.exchangers.items():
        resistance = exchanger.pressure_drop_kpa / exchanger.design_flow_kg_s**2
        _add_consumer(
            network, plant, name, "primary", exchanger, exchanger.start, resistance, valves.get(name, [])
        )
        _add_supplier(
            network, plant, name, "secondary", exchanger, exchanger.end, resistance, pumps.get(name, [])
        )
    _add_lines(network, plant)
    for name, building in plant.buildings.items():
        resistance = building.pressure_drop_kpa / building.design_flow_kg_s(plant.water) ** 2
        place = building.at or name
        _add_consumer(network, plant, name, "building", building, place, resistance, valves.get(name, []))
        if building.bypass_kg_h:
            network.add(Branch(name, "bypass", *network.place(place), building, name))
    substations = installations(plant)
    for name, installation in substations.items():
        if installation.place:
            resistance = installation.substation.pressure_drop_kpa / installation.design_flow_kg_s**2
            _add_consumer(
                network,
                plant,
                name,
                "substation",
                installation.substation,
                installation.place,
                resistance,
                [],
            )
    _check_circuits(network, plant)
    network.points = find_points(network, plant, substations)
    return network


def with_sensors(network: Network, plant: Plant) -> Network:
    """The network of a plant that differs only in its sensors. What is known of its routes is shared."""
    other = copy(network)
    other.points = find_points(network, plant, installations(plant))
    return other


def _add_supplier(
    network: Network,
    plant: Plant,
    name: str,
    kind: Kind,
    spec: Any,
    place: str,
    resistance: float,
    pumps: list[str],
) -> None:
    supply, back = network.place(place)
    outlet = network.node(f"{name} outlet") if pumps else supply
    network.add(Branch(name, kind, back, outlet, spec, name, resistance=resistance))
    for pump in pumps:  # several at one source run side by side
        network.add(Branch(pump, "pump", outlet, supply, plant.pumps[pump], pump))


def _add_consumer(
    network: Network,
    plant: Plant,
    name: str,
    kind: Kind,
    spec: Any,
    place: str,
    resistance: float,
    valves: list[str],
) -> None:
    if len(valves) > 1:
        raise PlantError(
            ("valves", valves[1], "at"), f'"{name}" already has the valve "{valves[0]}". Keep one.'
        )
    supply, back = network.place(place)
    inlet = network.node(f"{name} inlet") if valves else supply
    consumer = network.add(Branch(name, kind, inlet, back, spec, name, resistance=resistance))
    for valve in valves:
        number = network.add(Branch(valve, "valve", supply, inlet, plant.valves[valve], valve))
        network.controls[number] = consumer


def _add_lines(network: Network, plant: Plant) -> None:
    for name, pipe in plant.pipes.items():
        near, far = network.place(pipe.start), network.place(pipe.end)
        paired = pipe.side == "both"
        if pipe.side != "return":
            network.add(Branch(f"supply_{name}" if paired else name, "pipe", near[0], far[0], pipe, name))
        if pipe.side != "supply":
            network.add(
                Branch(f"return_{name}" if paired else name, "pipe", far[1], near[1], pipe, name, "return")
            )
    lines: dict[Kind, dict[str, Any]] = {"pump": plant.pumps, "valve": plant.valves}
    if all(part.at for parts in lines.values() for part in parts.values()):
        return
    from networkx.utils import UnionFind

    linked = UnionFind()
    for kind, parts in lines.items():
        for name, part in parts.items():
            if part.at is None:
                near, far = network.place(part.start), network.place(part.end)
                network.add(Branch(name, kind, near[0], far[0], part, name))
                if linked[part.start] != linked[part.end]:  # a ring of links would have no one flow
                    linked.union(part.start, part.end)
                    network.add(Branch(name, "link", far[1], near[1], part, name, "return"))


def _by_owner(plant: Plant, section: str, owners: list[str], what: str) -> dict[str, list[str]]:
    owned: dict[str, list[str]] = {}
    for name, part in getattr(plant, section).items():
        if part.at is not None:
            if part.at not in owners:
                raise PlantError(
                    (section, name, "at"), f'no {what} is named "{part.at}".{closest(part.at, owners)}'
                )
            owned.setdefault(part.at, []).append(name)
    return owned


def _check_names(plant: Plant) -> None:
    taken = {
        f"{side}_{name}": "pipes"
        for name, pipe in plant.pipes.items()
        if pipe.side == "both"
        for side in ("supply", "return")
    }
    for section in SECTIONS:
        for name, part in getattr(plant, section).items():
            if name in taken:
                raise PlantError((section, name), f"one of the {taken[name]} has this name too. Rename one.")
            if getattr(part, "start", None) is not None and part.start == part.end:
                raise PlantError((section, name, "to"), "it ends where it starts. Name another place.")
            taken[name] = section


def _check_circuits(network: Network, plant: Plant) -> None:
    """Refuse loose ends, and find each circuit's reference node."""
    sections = {name: section for section in SECTIONS for name in getattr(plant, section)}
    for name in plant.manifolds:
        if name not in network.places:
            raise PlantError(("manifolds", name), f"nothing leads to it.{closest(name, network.places)}")
    degree = Counter(node for branch in network.branches for node in (branch.start, branch.end))
    places = {node: name for name, pair in network.places.items() for node in pair}
    for branch in network.branches:
        for node in (branch.start, branch.end):
            if degree[node] == 1:
                place, side = places[node], network.nodes[node].rpartition(" ")[2]
                hint = closest(place, set(network.places) - {place}) or " Join a pipe or a building to it."
                cause = f'nothing else is joined to the {side} side of "{place}".{hint}'
                raise PlantError((sections[branch.entry], branch.entry), cause)
    if not network.branches:
        return
    import networkx as nx

    graph = nx.Graph((branch.start, branch.end) for branch in network.branches)
    for nodes in nx.connected_components(graph):
        circuit = [branch for branch in network.branches if branch.start in nodes]
        for kinds, part in {
            ("source", "secondary"): "source",
            ("pump",): "pump",
            ("building", "substation", "primary"): "building",
        }.items():
            if not any(branch.kind in kinds for branch in circuit):
                cause = f"it is joined to no {part}. Add one, or check the names of its places."
                raise PlantError((sections[circuit[0].entry], circuit[0].entry), cause)
        network.references.append(next(b.start for b in circuit if b.kind in ("source", "secondary")))
