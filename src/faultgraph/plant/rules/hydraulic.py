"""Hydraulic rules: mass balance, pressure drop, pump curve and valve law (Eqs. 6 and 11 to 13)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from faultgraph.plant.estimates.flows import Flows
from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.rules.rule import Rule, named_rule
from faultgraph.plant.signals.signal import Signal, constant, total
from faultgraph.plant.topology.network import Branch, Point

MASS_SHARE, MASS_FLOOR_KG_S = 0.03, 0.01
GAUGE_SHARE, LAW_SHARE, VALVE_SHARE, PRESSURE_FLOOR_KPA = 0.015, 0.015, 0.08, 1.0
SEATED, LIFTED = 0.02, 0.05  # between these openings, a valve's law goes from no weight to full weight
OVERPRESSURE = 1.1  # γ of Eq. 24
ATMOSPHERE = -1  # the node that gauges measure against


def mass_rules(network: NetworkEstimates, flows: Flows) -> Iterator[Rule]:
    """What enters a zone between meters leaves it. The source's own zone would only repeat the others."""
    for zone in flows.zones:
        if zone.intersection(network.topology.references):
            continue
        ends = {
            number: (network.branches[number].start in zone, network.branches[number].end in zone)
            for number in flows.meters
        }
        entering = [number for number, inside in ends.items() if inside == (False, True)]
        leaving = [number for number, inside in ends.items() if inside == (True, False)]
        if not entering or not leaving:
            continue
        inflow = total(flows.meters[number] for number in entering)
        pipes = [
            branch.component for branch in network.branches if branch.kind == "pipe" and branch.end in zone
        ]
        lost = inflow - total(flows.meters[number] for number in leaving)
        feeding, fed = ([network.branches[number] for number in side] for side in (entering, leaving))
        yield named_rule(
            "mass_balance",
            feeding[0].component,
            pipes or [branch.component for branch in feeding + fed],
            "kg/s",
            lost.given(*(("tight", pipe) for pipe in pipes)),
            MASS_SHARE * abs(inflow) + MASS_FLOOR_KG_S,
            f"{{}} <more|less> leaves {_listed(feeding)} than reaches {_listed(fed)}",
        )


def _listed(branches: list[Branch]) -> str:
    names = list(dict.fromkeys(branch.component for branch in branches))
    if len(names) > 1 and all(branch.kind in ("building", "substation", "bypass") for branch in branches):
        return "the buildings"
    if len(names) == 1 and names[0] == branches[0].kind:
        return f"the {names[0]}"
    return " and ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} others"


class Leg(NamedTuple):
    """A known pressure drop from one node to another: a gauge's reading, or a branch's law."""

    start: int
    end: int
    drop: Signal
    name: str
    branch: Branch | None = None
    opening: Signal | None = None


def pressure_rules(network: NetworkEstimates, flows: Flows) -> Iterator[Rule]:
    """Round any loop the drops sum to zero. Legs join surest first, and each that closes a loop is tested."""
    graph, joined = nx.Graph(), nx.utils.UnionFind()
    for leg in _legs(network, flows):
        back = nx.shortest_path(graph, leg.end, leg.start) if joined[leg.end] == joined[leg.start] else []
        joined.union(leg.start, leg.end)
        if back:
            others = [(graph.edges[near, far]["leg"], near) for near, far in pairwise(back)]
            yield _loop_rule(
                [(leg, 1.0), *((other, 1.0 if other.start == near else -1.0) for other, near in others)]
            )
        if not back or (leg.branch and leg.branch.kind == "pipe" and len(back) > 2):
            graph.add_edge(leg.start, leg.end, leg=leg)


def _legs(network: NetworkEstimates, flows: Flows) -> Iterator[Leg]:
    for point, names in network.sensors_at.items():
        if point.quantity == "pressure" and point.node is not None:
            yield Leg(
                point.node,
                ATMOSPHERE if point.minus is None else point.minus,
                network.readings[names[0]],
                names[0],
            )
    order = [
        "source",
        "link",
        "secondary",
        "pipe",
        "building",
        "substation",
        "primary",
        "pump",
        "valve",
        "bypass",
    ]
    for number, branch in sorted(enumerate(network.branches), key=lambda pair: order.index(pair[1].kind)):
        law = network.law(number)
        if branch.kind in ("source", "link"):
            yield Leg(branch.start, branch.end, total([]), branch.component, branch)
        elif law and number in flows.known and number not in flows.chords:
            drop = Signal(
                law.drop, flows.known[number], *law.inputs, premises=[("hydraulic", branch.component)]
            )
            if branch.kind != "valve" or ("guess", branch.spec.at) not in drop.premises:
                yield Leg(
                    branch.start,
                    branch.end,
                    drop,
                    branch.component,
                    branch,
                    network.at(Point("opening", branch=number)),
                )


def _loop_rule(loop: list[tuple[Leg, float]]) -> Rule:
    """The residual is how much more pressure the first leg takes than its law says."""
    excess = -total(sign * leg.drop for leg, sign in loop)
    shares = [VALVE_SHARE if leg.opening else LAW_SHARE if leg.branch else GAUGE_SHARE for leg, _ in loop]
    allowed = (
        total(share * abs(leg.drop) for share, (leg, _) in zip(shares, loop, strict=True))
        + PRESSURE_FLOOR_KPA
    )
    for leg, _ in loop:
        if leg.opening:
            excess = excess * ((leg.opening - SEATED) / (LIFTED - SEATED)).clip(0, 1)
    parts = [leg.branch for leg, _ in loop if leg.branch and leg.branch.kind not in ("source", "link")]
    names = [part.component for part in parts]
    if not parts:
        gauge = loop[0][0].name
        return named_rule(
            "agreement", gauge, [], "kPa", excess, allowed, f"{gauge} and the gauges beside it differ by {{}}"
        )
    if parts[0].kind == "pump":
        wording = f"{_listed(parts[:1])} gives {{}} <more|less> than its curve at this flow"
        return named_rule("pump_curve", names[0], names, "kPa", -excess, allowed, wording)
    if parts[0].kind == "valve":
        wording = f"{{}} <more|less> is lost on the way through {names[0]} than its opening and flow explain"
        return named_rule("valve_law", names[0], names, "kPa", excess, allowed, wording)
    wording = f"{{}} <more|less> is lost along {_listed(parts[::-1])} than the flow explains"
    return named_rule("pressure_drop", parts[0].entry, names, "kPa", excess, allowed, wording)


def limit_rules(network: NetworkEstimates) -> Iterator[Rule]:
    """No manifold has more pressure than it is rated for."""
    for name, manifold in network.plant.manifolds.items():
        supply, back = network.topology.places[name]
        limit, gauge = manifold.max_pressure_kpa, network.at(Point("pressure", node=supply, minus=back))
        if limit and gauge:
            excess, allowed = (gauge - limit).clip(0, None), constant((OVERPRESSURE - 1) * limit)
            yield named_rule(
                "pressure_limit", name, [name], "kPa", excess, allowed, f"{name} is {{}} above its rating"
            )
