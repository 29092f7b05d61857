"""The sensors that a fault in a network moves, by the ways that its water takes."""

from typing import NamedTuple

import networkx as nx

from faultgraph.plant.faults import Mechanism
from faultgraph.plant.topology.network import Network, Point


class Waterways(NamedTuple):
    """The nodes that a branch's water passes, from a source until it is back."""

    before: set[int]
    end: set[int]  # the branch's own
    after: set[int]  # with its end
    along: set[int]  # all of them
    is_supply: bool


class Reach:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._water = nx.DiGraph()  # from a source until it is back
        self._water.add_nodes_from(range(len(network.nodes)))
        for node, feeds in network.routes.feeds.items():
            for branch in (network.branches[number] for number, _ in feeds):
                if branch.kind not in ("source", "secondary"):
                    self._water.add_edge(branch.start + branch.end - node, node)

    def _node(self, point: Point) -> int | None:
        return point.node if point.branch is None else self.network.branches[point.branch].end

    def moved(self, mechanism: Mechanism, number: int) -> set[str]:
        """The sensors that a fault at a branch moves at first hand."""
        branch = self.network.branches[number]
        before = nx.ancestors(self._water, branch.start) | {branch.start}
        after = nx.descendants(self._water, branch.end) | {branch.end}
        ways = Waterways(before, {branch.end}, after, before | after, branch.side == "supply")
        moves, points = mechanism.moves_in_network(ways), self.network.points.items()
        return {name for name, point in points if self._node(point) in moves.get(point.quantity, ())}

    def joined(self, number: int) -> set[str]:
        """The sensors that water or heat joins to a branch, but for the temperature that a source holds."""
        branches = self.network.branches
        graph = nx.Graph((branch.start, branch.end) for branch in branches)
        graph.add_edges_from(
            (branches[self.network.index[name]].end, branches[other].start)
            for name, other in self.network.secondaries.items()
        )
        nodes = nx.node_connected_component(graph, branches[number].start)
        held = {
            Point("temperature", branch=k) for k, branch in enumerate(branches) if branch.kind == "source"
        }
        return {
            name
            for name, point in self.network.points.items()
            if self._node(point) in nodes and point not in held
        }
