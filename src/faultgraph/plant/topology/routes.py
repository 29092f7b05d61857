"""Which ways water can take, whatever way round the plant file has its pipes. No reading bears on it."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import networkx as nx

from faultgraph.plant.topology.network import Network

Feed = tuple[int, int]  # a branch, and 1 or −1 as the water runs with it or against it
Loop = dict[int, int]  # likewise, by branch


class Zone(NamedTuple):
    """Nodes joined by branches without a meter."""

    nodes: set[int]
    tree: list[tuple[int, int, int]]  # that spans it, from the source's side: near node, far node, branch


class Routes:
    def __init__(self, network: Network) -> None:
        self._branches = network.branches
        self.feeds, self.reversible = _find_feeds(network)
        feeds = self.feeds.items()
        self._origins = {node: [self._origin(*feed) for feed in entering] for node, entering in feeds}
        self._entrances = {node for node, entering in feeds if not self.reversible >= dict(entering).keys()}
        self._graph = nx.MultiGraph()
        self._graph.add_edges_from((branch.start, branch.end, k) for k, branch in enumerate(self._branches))
        # From the sources outwards, so that a pipe's flow is that of the buildings beyond it.
        self._outwards = [node for layer in nx.bfs_layers(self._graph, network.references) for node in layer]
        self.possible_feeds, self.zones = cache(self._possible_feeds), cache(self._zones)

    def _possible_feeds(self, node: int, barred: frozenset[int]) -> list[Feed]:
        """What can flow into a node without having passed it, or the `barred` nodes of a ring."""
        return [
            feed
            for feed in self.feeds[node]
            if feed[0] not in self.reversible or self._is_fed(self._origin(*feed), barred | {node})
        ]

    def _zones(self, metered: frozenset[int]) -> tuple[list[Zone], list[dict[int, Loop]]]:
        """And the meshes: loops that share branches, each by the branch that closes it."""
        zones: list[Zone] = []
        paths: dict[int, Loop] = {}  # from each node's root down to it
        for root in (node for node in self._outwards if node not in paths):
            paths[root], reached, tree = {}, [root], []
            for near in reached:  # it grows as it is walked, which makes this breadth first
                for far, joining in self._graph.adj[near].items():
                    number = next((number for number in joining if number not in metered), None)
                    if number is not None and far not in paths:
                        paths[far] = paths[near] | {number: 1 if self._branches[number].end == far else -1}
                        reached.append(far)
                        tree.append((near, far, number))
            zones.append(Zone(set(reached), tree))
        spanning = metered.union(number for zone in zones for _, _, number in zone.tree)
        loops = {
            chord: self._loop(chord, paths) for chord in range(len(self._branches)) if chord not in spanning
        }
        joined = nx.utils.UnionFind()
        for loop in loops.values():
            joined.union(*loop)
        return zones, [
            {chord: loops[chord] for chord in sorted(mesh & loops.keys())} for mesh in joined.to_sets()
        ]

    def _loop(self, chord: int, paths: dict[int, Loop]) -> Loop:
        down, up = paths[self._branches[chord].start], paths[self._branches[chord].end]
        return (
            {number: sign for number, sign in down.items() if number not in up}
            | {chord: 1}
            | {number: -sign for number, sign in up.items() if number not in down}
        )

    def _is_fed(self, node: int, barred: frozenset[int]) -> bool:
        """Whether water from outside a ring can reach `node` without passing the `barred` nodes."""
        seen, waiting = set(barred), [node]
        while waiting:
            if (here := waiting.pop()) not in seen:
                if here in self._entrances:
                    return True
                seen.add(here)
                waiting += self._origins.get(here, ())
        return False

    def _origin(self, number: int, sign: int) -> int:
        branch = self._branches[number]
        return branch.start if sign > 0 else branch.end


def _find_feeds(network: Network) -> tuple[dict[int, list[Feed]], set[int]]:
    """The (branch, sign) pairs that can flow into each node, and the branches that can flow either way."""
    lines = {
        number: branch
        for number, branch in enumerate(network.branches)
        if branch.kind in ("pipe", "link") or (branch.kind in ("pump", "valve") and branch.spec.at is None)
    }
    graph = nx.MultiGraph((branch.start, branch.end) for branch in lines.values())
    graph.add_nodes_from(["supply", "return"])
    places = {back: supply for supply, back in network.places.values()}
    for back in {branch.start for branch in network.branches if branch.kind in ("source", "secondary")}:
        graph.add_edges_from([("supply", places[back]), ("return", back)])
    bridges = {frozenset(ends) for ends in nx.bridges(graph)}
    distance = nx.multi_source_dijkstra_path_length(graph, {"supply", "return"})
    feeds, reversible = defaultdict(list), set()
    for number, branch in enumerate(network.branches):
        signs = [1]
        if number in lines and branch.kind != "pump" and branch.start in distance:
            outward = distance[branch.end] > distance[branch.start]
            signs = [1 if outward == (branch.side == "supply") else -1]
            if frozenset((branch.start, branch.end)) not in bridges:
                signs = [1, -1]
                reversible.add(number)
        for sign in signs:
            feeds[branch.end if sign > 0 else branch.start].append((number, sign))
    return feeds, reversible
