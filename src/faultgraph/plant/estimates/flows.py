"""The flow in each branch, from the meters, the balance of mass and, in rings, the balance of pressure."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from faultgraph.plant.arrays import Array, like, namespace
from faultgraph.plant.estimates.network import NetworkEstimates, PressureLaw
from faultgraph.plant.signals.signal import Premise, Signal, constant, total
from faultgraph.plant.topology.network import Point

MAX_LOOPS = 12  # that hang together; more would cost too much at every row
NEWTON_STEPS = 8
LEAST_DROP_K = 2.0  # below this a heat meter tells nothing of the flow


@dataclass
class Flows:
    meters: dict[int, Signal]  # measured, or as good as measured
    known: dict[int, Signal] = field(default_factory=dict)
    zones: list[set[int]] = field(default_factory=list)  # nodes joined by branches without a meter
    chords: set[int] = field(default_factory=set)  # whose pressure law was spent on finding the flows


def find_flows(network: NetworkEstimates) -> Flows:
    meters = {number: flow for number in range(len(network.branches)) if (flow := _meter(network, number))}
    flows = _spread(network, meters)
    guesses = {
        number: _guess(network, number, network.outdoor)
        for number, branch in enumerate(network.branches)
        if branch.kind == "building" and number not in flows.known and network.outdoor
    }
    if guesses:
        rough = _spread(network, meters | guesses)
        flows.known = rough.known | flows.known
        flows.chords |= rough.chords
    return flows


def _meter(network: NetworkEstimates, number: int) -> Signal | None:
    branch = network.branches[number]
    if measured := network.at(Point("flow", branch=number)):
        return measured
    if branch.kind == "bypass":
        return constant(branch.spec.bypass_kg_h / 3600)
    if branch.kind == "valve" and branch.spec.at is None and branch.spec.opening == 0:
        return None if network.law(number) else constant(0.0)
    heat = network.at(Point("heat", branch=number))
    inlet = network.at(Point("temperature", node=network.inlet_node(number)))
    outlet = network.at(Point("temperature", branch=number))
    if heat and inlet and outlet:
        return heat / (network.heat_capacity * abs(inlet - outlet).clip(LEAST_DROP_K, None))
    return None


def _guess(network: NetworkEstimates, number: int, outdoor: Signal) -> Signal:
    branch = network.branches[number]
    per_kw = branch.spec.design_flow_kg_s(network.plant.water) / branch.spec.design_kw
    return (Signal(branch.spec.demand_kw, outdoor) * per_kw).given(("guess", branch.component))


def _spread(network: NetworkEstimates, meters: dict[int, Signal]) -> Flows:
    """Sum the meters up a spanning tree of each zone, then balance the loops that the tree leaves out."""
    flows = Flows(meters, dict(meters))
    taken: dict[int, list[Signal]] = defaultdict(list)  # what leaves each node, other than towards the root
    ending: dict[int, list[Premise]] = defaultdict(list)
    for number, branch in enumerate(network.branches):
        if branch.kind == "pipe":
            ending[branch.end].append(("tight", branch.component))
        if number in meters:
            taken[branch.start].append(meters[number])
            taken[branch.end].append(-meters[number])
    zones, meshes = network.topology.routes.zones(frozenset(meters))
    for zone in zones:
        for near, far, number in reversed(zone.tree):
            beyond = total(taken[far]).given(*ending[far])
            taken[near].append(beyond)
            flows.known[number] = beyond if network.branches[number].end == far else -beyond
        flows.zones.append(zone.nodes)
    for mesh in meshes:
        _balance(network, flows, mesh)
    return flows


def _balance(network: NetworkEstimates, flows: Flows, mesh: dict[int, dict[int, int]]) -> None:
    """Replace the tree's flows in a mesh by those that balance its pressures, or drop them if none can."""
    numbers = sorted({number for loop in mesh.values() for number in loop})
    start = [flows.known.pop(number, constant(0.0)) for number in numbers]
    laws = [law for number in numbers if (law := network.law(number))]
    if len(laws) < len(numbers) or len(mesh) > MAX_LOOPS:
        return
    signs = np.array([[loop.get(number, 0) for loop in mesh.values()] for number in numbers])
    settings = [Signal(lambda *values: values, *law.inputs) for law in laws]
    solved = Signal(
        lambda *values: _newton(laws, values[: len(laws)], values[len(laws) :], signs, network.design_kg_s),
        *start,
        *settings,
        premises=[("hydraulic", network.branches[number].component) for number in numbers],
    )
    flows.chords |= mesh.keys()
    for position, number in enumerate(numbers):
        flows.known[number] = Signal(itemgetter((..., position)), solved)


def _newton(
    laws: list[PressureLaw], start: tuple, settings: tuple, signs: np.ndarray, typical_kg_s: float
) -> Array:
    """Flows (..., row, branch) that differ from `start` only round the loops, and leave no pressure over."""
    xp = namespace(start[0])
    flows = xp.stack(start, -1)
    loops, floor = like(signs, flows), like(1e-6 * np.eye(signs.shape[1]), flows)

    def drops(trial: Array) -> Array:
        return xp.stack([law.drop(trial[..., k], *settings[k]) for k, law in enumerate(laws)], -1)

    for step in range(NEWTON_STEPS):
        # A wide secant at first, since the slope is 0 at no flow.
        span = typical_kg_s * max(0.25 ** (step + 1), 1e-3)
        here = drops(flows)
        slopes = abs(drops(flows + span) - here) / span
        stiffness = loops.T @ (slopes[..., None] * loops) + floor
        flows = flows - xp.linalg.solve(stiffness, (here @ loops)[..., None])[..., 0] @ loops.T
    return flows
