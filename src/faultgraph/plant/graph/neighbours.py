"""The plant's topology as edges between sensors, for graph networks."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.wiring import build_network

LARGEST_CLIQUE = 8  # a rule with more sensors would join nearly all to all


def sensor_edges(plant: Plant, sensors: Sequence[str]) -> np.ndarray:
    """A symmetric bool (sensor, sensor) with an empty diagonal.

    Sensors are joined if they stand at one place, share a small rule, or are the nearest of their kind.
    """
    edges = np.zeros((len(sensors), len(sensors)), dtype=bool)
    for rule in derive_rules(plant, sensors):
        if len(rule.columns) <= LARGEST_CLIQUE:
            edges[np.ix_(rule.columns, rule.columns)] = True
    placed, distances = _distances(plant, sensors)
    if placed:
        kinds = np.array([plant.sensors[sensors[number]].measures for number in placed])
        apart = np.where((kinds[:, None] == kinds) & (distances > 0), distances, np.inf)
        nearest = np.zeros_like(apart, dtype=bool)
        nearest[np.arange(len(placed)), apart.argmin(1)] = True
        edges[np.ix_(placed, placed)] |= (distances == 0) | (nearest & np.isfinite(apart))
    np.fill_diagonal(edges, False)
    return edges | edges.T


def _distances(plant: Plant, sensors: Sequence[str]) -> tuple[list[int], np.ndarray]:
    """The columns that measure the network, and the metres of pipe between them."""
    network = build_network(plant)
    graph = nx.Graph()
    for branch in network.branches:
        graph.add_edge(
            branch.start, branch.end, weight=branch.spec.length_m if branch.kind == "pipe" else 0.0
        )
    nodes = {}
    for number, point in enumerate(map(network.points.get, sensors)):
        if point and point.quantity != "outdoor":
            nodes[number] = point.node if point.branch is None else network.branches[point.branch].end
    lengths = {node: nx.single_source_dijkstra_path_length(graph, node) for node in set(nodes.values())}
    return list(nodes), np.array(
        [[lengths[a].get(b, np.inf) for b in nodes.values()] for a in nodes.values()]
    )
