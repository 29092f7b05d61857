"""Where each card of a plant's drawing goes: a tree left to right, a network with rings as springs settle."""

import math
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist

Size = tuple[float, float]
Point = tuple[float, float]

RUN, GAP = 150.0, 22.0  # between columns, for a pipe's label; and between cards
TRIES = 6  # springs can settle in a tangle, so the layout truest to the distances is kept
WIDER = 1.5  # than high, as cards are
MOST_SPRUNG = 120  # cards; beyond this, rings are drawn as a tree with cross links


def lay_out(graph: nx.Graph, sizes: dict[str, Size], roots: list[str]) -> tuple[dict[str, Point], bool]:
    """The centre of each card, and whether they stand in columns."""
    if nx.is_connected(graph) and not nx.is_tree(graph) and len(graph) <= MOST_SPRUNG:
        return _sprung(graph, sizes, roots), False
    centres: dict[str, Point] = {}
    for root in roots:
        if root not in centres:
            top = max((y + sizes[name][1] / 2 + GAP for name, (_, y) in centres.items()), default=0.0)
            centres |= _columns(nx.bfs_tree(graph, root), sizes, root, top)
    return centres, True


def _columns(tree: nx.DiGraph, sizes: dict[str, Size], root: str, top: float) -> dict[str, Point]:
    xs: dict[str, float] = {}
    left = 0.0
    for layer in nx.bfs_layers(tree, root):
        xs |= {name: left + sizes[name][0] / 2 for name in layer}
        left += max(sizes[name][0] for name in layer) + RUN
    heights: dict[str, float] = {}  # of the band that each card shares with all beyond it
    for name in nx.dfs_postorder_nodes(tree, root):
        heights[name] = max(sizes[name][1] + GAP, sum(heights[child] for child in tree[name]))
    tops = {root: top}
    for name in nx.dfs_preorder_nodes(tree, root):
        y = tops[name] + (heights[name] - sum(heights[child] for child in tree[name])) / 2
        for child in tree[name]:
            tops[child], y = y, y + heights[child]
    return {name: (xs[name], tops[name] + heights[name] / 2) for name in tree}


def _sprung(graph: nx.Graph, sizes: dict[str, Size], names: list[str]) -> dict[str, Point]:
    """Turned so that cards earlier in `names` tend to the left and the top."""
    steps = nx.floyd_warshall_numpy(graph, names)[np.triu_indices(len(names), 1)]
    tries = (nx.kamada_kawai_layout(graph, pos=nx.spring_layout(graph, seed=seed)) for seed in range(TRIES))
    points = max(
        (np.array([one[name] for name in names]) for one in tries),
        key=lambda p: np.corrcoef(pdist(p), steps)[0, 1] if steps.std() else 0,
    )
    points = points @ np.linalg.svd(points - points.mean(0), full_matrices=False)[2].T  # the long way across
    points *= [-1 if points[0, 0] > 0 else 1, -1 if points[:, 1].argmin() > points[:, 1].argmax() else 1]
    points[:, 0] *= WIDER
    scale = 0.0
    for (first, here), (second, there) in combinations(zip(names, points, strict=True), 2):
        room = RUN * 0.6 if graph.has_edge(first, second) else GAP
        needed = (np.add(sizes[first], sizes[second]) / 2 + room) / np.maximum(abs(here - there), 0.02)
        scale = max(scale, needed.min())
    return {
        name: (math.floor(x * scale), math.floor(y * scale))
        for name, (x, y) in zip(names, points, strict=True)
    }
