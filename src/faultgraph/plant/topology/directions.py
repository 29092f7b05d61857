"""Which way water can flow, whatever way round the plant file has its pipes."""

from collections import defaultdict

import networkx as nx

from faultgraph.plant.topology.network import Network


def find_feeds(network: Network) -> tuple[dict[int, list[tuple[int, int]]], set[int]]:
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
