"""What the knowledge graph answers: what a fault disturbs, and what could explain a disturbance."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import networkx as nx

from faultgraph.data import closest
from faultgraph.errors import InputError
from faultgraph.plant.directions import find_feeds
from faultgraph.plant.monitoring import FaultMode
from faultgraph.plant.network import Tap
from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.sites import fault_sites
from faultgraph.plant.wiring import build_network

# What each mechanism makes untrue of its component, and so of every rule that takes it for granted.
VOIDS = {"leak": "tight", "blockage": "hydraulic", "pump_failure": "hydraulic", "valve_stuck": "control"}


class Suspect(NamedTuple):
    fault: str
    component: str
    score: float  # 1 if it would show in just what was seen


class KnowledgeGraph:
    """A plant as seen through `sensors`; by default, through all that it has."""

    def __init__(self, plant: Plant, sensors: Sequence[str] | None = None) -> None:
        self.plant = plant
        self.network = build_network(plant)
        self.sensors = [
            name for name in (plant.sensors if sensors is None else sensors) if name in plant.sensors
        ]
        self.rules = derive_rules(plant, sensors)
        self.sites = fault_sites(plant, self.network)
        self._taps = {name: self.network.taps[name] for name in self.sensors if name in self.network.taps}
        self._water = nx.DiGraph()  # the ways that water takes from a source until it is back
        self._water.add_nodes_from(range(len(self.network.nodes)))
        for node, feeds in find_feeds(self.network)[0].items():
            for branch in (self.network.branches[number] for number, _ in feeds):
                if branch.kind not in ("source", "secondary"):
                    self._water.add_edge(branch.start + branch.end - node, node)

    def reaches(self, fault: str, component: str, knock_on: bool = False) -> list[str]:
        """The sensors that a fault moves at first hand; with `knock_on`, all that it can move at all."""
        mode = self._mode(fault)
        reached = set(mode.reaches)
        if mode.like == "sensor_drift":
            reached.add(component)
        elif mode.like and component in self.network.index:
            number = self.network.index[component]
            reached |= self._joined(number) if knock_on else self._moved(mode.like, number)
        elif not reached:
            reached = set(self.mounted_on(component))
        return [name for name in self.sensors if name in reached]

    def breaks(self, fault: str, component: str) -> list[str]:
        """The names of the rules that a fault breaks."""
        mode = self._mode(fault)
        voided = VOIDS.get(mode.like or "", "device"), component
        return [
            rule.name
            for rule in self.rules
            if rule.name in mode.breaks
            or voided in rule.premises
            or (mode.like == "sensor_drift" and component in rule.sensors)
        ]

    def explain(self, sensors: Iterable[str] = (), rules: Iterable[str] = ()) -> list[Suspect]:
        """The faults that could explain these moved sensors and broken rules, likeliest first.

        The score is mostly the share of them that a fault explains, less for what else it would disturb.
        """
        moved, broken = set(sensors), set(rules)
        suspects = []
        for site in self.sites:
            reached = set(self.reaches(*site)) if moved else set()
            voided = set(self.breaks(*site)) if broken else set()
            if explained := len(reached & moved) + len(voided & broken):
                recall = explained / (len(moved) + len(broken))
                precision = explained / (len(reached) + len(voided))
                suspects.append(Suspect(*site, round(recall * (0.75 + 0.25 * precision), 3)))
        return sorted(suspects, key=lambda suspect: -suspect.score)

    def _mode(self, fault: str) -> FaultMode:
        if fault not in self.plant.fault_modes:
            raise InputError(
                f'The plant has no fault mode "{fault}".{closest(fault, self.plant.fault_modes)}'
            )
        return self.plant.fault_modes[fault]

    def mounted_on(self, component: str) -> list[str]:
        """The sensors mounted on a component."""
        names = {component}
        if component in self.network.index:
            names.add(self.network.branches[self.network.index[component]].entry)
        bound = (
            {sensor for _, sensor, _ in self.plant.devices[component].bound()}
            if component in self.plant.devices
            else set()
        )
        return [name for name in self.sensors if self.plant.sensors[name].at in names or name in bound]

    def _node(self, tap: Tap) -> int | None:
        return tap.node if tap.branch is None else self.network.branches[tap.branch].end

    def _moved(self, mechanism: str, number: int) -> set[str]:
        """Control valves make up for lost pressure, so only a stuck one changes what a building gets."""
        branch = self.network.branches[number]
        before = nx.ancestors(self._water, branch.start) | {branch.start}
        after = nx.descendants(self._water, branch.end) | {branch.end}
        everywhere = before | after
        moves = {
            "valve_stuck": {
                "opening": {branch.end},
                "flow": everywhere,
                "heat": everywhere,
                "temperature": after,
            },
            "pump_failure": {"pressure": everywhere, "opening": after},
            "leak": {"flow": before | {branch.end}, "heat": before, "pressure": everywhere, "opening": after},
            "blockage": {"pressure": after if branch.side == "supply" else before, "opening": everywhere},
        }[mechanism]
        return {name for name, tap in self._taps.items() if self._node(tap) in moves.get(tap.quantity, ())}

    def _joined(self, number: int) -> set[str]:
        """The sensors that water or heat joins to a branch, but for the temperature that a source holds."""
        branches = self.network.branches
        graph = nx.Graph((branch.start, branch.end) for branch in branches)
        graph.add_edges_from(
            (branches[self.network.index[name]].end, branches[other].start)
            for name, other in self.network.secondaries.items()
        )
        nodes = nx.node_connected_component(graph, branches[number].start)
        held = {Tap("temperature", branch=k) for k, branch in enumerate(branches) if branch.kind == "source"}
        return {name for name, tap in self._taps.items() if self._node(tap) in nodes and tap not in held}
