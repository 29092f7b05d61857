"""The flow in each branch, from the meters, the balance of mass and, in rings, the balance of pressure."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

import networkx as nx
import numpy as np

from faultgraph.plant.arrays import Array, like, namespace
from faultgraph.plant.estimates.network import Law, NetworkEstimates
from faultgraph.plant.signals.signal import Premise, Signal, constant, total
from faultgraph.plant.topology.network import Point

MAX_LOOPS = 12  # that hang together; more would cost too much at every row
NEWTON_STEPS = 8
LEAST_DROP_K = 2.0  # below this a heat meter tells nothing of the flow

Loop = dict[int, int]  # branch to +1 or −1, as the loop runs with it or against it


@dataclass
class Flows:
    meters: dict[int, Signal]  # measured, or as good as measured
    known: dict[int, Signal] = field(default_factory=dict)
    zones: list[set[int]] = field(default_factory=list)  # nodes joined by branches without a meter
    chords: set[int] = field(default_factory=set)  # whose pressure law was spent on finding the flows


def find_flows(survey: NetworkEstimates) -> Flows:
    meters = {number: flow for number in range(len(survey.branches)) if (flow := _meter(survey, number))}
    flows = _spread(survey, meters)
    guesses = {
        number: _guess(survey, number, survey.outdoor)
        for number, branch in enumerate(survey.branches)
        if branch.kind == "building" and number not in flows.known and survey.outdoor
    }
    if guesses:
        rough = _spread(survey, meters | guesses)
        flows.known = rough.known | flows.known
        flows.chords |= rough.chords
    return flows


def _meter(survey: NetworkEstimates, number: int) -> Signal | None:
    branch = survey.branches[number]
    if measured := survey.at(Point("flow", branch=number)):
        return measured
    if branch.kind == "bypass":
        return constant(branch.spec.bypass_kg_h / 3600)
    if branch.kind == "valve" and branch.spec.at is None and branch.spec.opening == 0:
        return None if survey.law(number) else constant(0.0)
    heat = survey.at(Point("heat", branch=number))
    inlet = survey.at(Point("temperature", node=survey.inlet_node(number)))
    outlet = survey.at(Point("temperature", branch=number))
    if heat and inlet and outlet:
        return heat / (survey.heat_capacity * abs(inlet - outlet).clip(LEAST_DROP_K, None))
    return None


def _guess(survey: NetworkEstimates, number: int, outdoor: Signal) -> Signal:
    branch = survey.branches[number]
    per_kw = branch.spec.design_flow_kg_s(survey.plant.water) / branch.spec.design_kw
    return (Signal(branch.spec.demand_kw, outdoor) * per_kw).given(("guess", branch.component))


def _spread(survey: NetworkEstimates, meters: dict[int, Signal]) -> Flows:
    """Sum the meters up a spanning tree of each zone, then balance the loops that the tree leaves out."""
    flows = Flows(meters, dict(meters))
    graph = nx.MultiGraph()
    graph.add_nodes_from(range(len(survey.network.nodes)))
    taken: dict[int, list[Signal]] = defaultdict(list)  # what leaves each node, other than towards the root
    ending: dict[int, list[Premise]] = defaultdict(list)
    for number, branch in enumerate(survey.branches):
        if branch.kind == "pipe":
            ending[branch.end].append(("tight", branch.component))
        if number in meters:
            taken[branch.start].append(meters[number])
            taken[branch.end].append(-meters[number])
        else:
            graph.add_edge(branch.start, branch.end, number)
    routes: dict[int, Loop] = {}  # from each node's root down to it
    for root in _from_the_sources(survey):
        if root in routes:
            continue
        routes[root] = {}
        tree = [(near, far, next(iter(graph[near][far]))) for near, far in nx.bfs_edges(graph, root)]
        for near, far, number in tree:
            routes[far] = routes[near] | {number: 1 if survey.branches[number].end == far else -1}
        for near, far, number in reversed(tree):
            beyond = total(taken[far]).given(*ending[far])
            taken[near].append(beyond)
            flows.known[number] = beyond if routes[far][number] > 0 else -beyond
        flows.zones.append({root, *(far for _, far, _ in tree)})
    chords = [number for _, _, number in graph.edges if number not in flows.known]
    for mesh in _meshes({number: _loop(survey, number, routes) for number in chords}):
        _balance(survey, flows, mesh)
    return flows


def _from_the_sources(survey: NetworkEstimates) -> list[int]:
    """Nodes by their distance from a source, so that a pipe's flow is that of the buildings beyond it."""
    graph = nx.Graph((branch.start, branch.end) for branch in survey.branches)
    return [node for layer in nx.bfs_layers(graph, survey.network.references) for node in layer]


def _loop(survey: NetworkEstimates, chord: int, routes: dict[int, Loop]) -> Loop:
    down, up = routes[survey.branches[chord].start], routes[survey.branches[chord].end]
    return (
        {number: sign for number, sign in down.items() if number not in up}
        | {chord: 1}
        | {number: -sign for number, sign in up.items() if number not in down}
    )


def _meshes(loops: dict[int, Loop]) -> list[dict[int, Loop]]:
    """Group the loops that share branches."""
    joined = nx.utils.UnionFind()
    for loop in loops.values():
        joined.union(*loop)
    return [{chord: loops[chord] for chord in sorted(group & loops.keys())} for group in joined.to_sets()]


def _balance(survey: NetworkEstimates, flows: Flows, mesh: dict[int, Loop]) -> None:
    """Replace the tree's flows in a mesh by those that balance its pressures, or drop them if none can."""
    numbers = sorted({number for loop in mesh.values() for number in loop})
    start = [flows.known.pop(number, constant(0.0)) for number in numbers]
    laws = [law for number in numbers if (law := survey.law(number))]
    if len(laws) < len(numbers) or len(mesh) > MAX_LOOPS:
        return
    signs = np.array([[loop.get(number, 0) for loop in mesh.values()] for number in numbers])
    buildings = survey.plant.buildings.values()
    typical = sum(building.design_flow_kg_s(survey.plant.water) for building in buildings) or 1.0
    settings = [Signal(lambda *values: values, *law.inputs) for law in laws]
    solved = Signal(
        lambda *values: _newton(laws, values[: len(laws)], values[len(laws) :], signs, typical),
        *start,
        *settings,
        premises=[("hydraulic", survey.branches[number].component) for number in numbers],
    )
    flows.chords |= mesh.keys()
    for position, number in enumerate(numbers):
        flows.known[number] = Signal(itemgetter((..., position)), solved)


def _newton(laws: list[Law], start: tuple, settings: tuple, signs: np.ndarray, typical_kg_s: float) -> Array:
    """Flows (..., row, branch) that differ from `start` only round the loops, and leave no pressure over."""
    xp = namespace(start[0])
    flows = xp.stack(start, -1)
    loops, floor = like(signs, flows), like(1e-6 * np.eye(signs.shape[1]), flows)

    def drops(trial: Array) -> Array:
        return xp.stack([law.drop(trial[..., k], *settings[k]) for k, law in enumerate(laws)], -1)

    for step in range(NEWTON_STEPS):
        span = typical_kg_s * max(
            0.25 ** (step + 1), 1e-3
        )  # a wide secant at first: the slope is 0 at no flow
        here = drops(flows)
        slopes = abs(drops(flows + span) - here) / span
        stiffness = loops.T @ (slopes[..., None] * loops) + floor
        flows = flows - xp.linalg.solve(stiffness, (here @ loops)[..., None])[..., 0] @ loops.T
    return flows
