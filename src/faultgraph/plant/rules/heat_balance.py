"""Heat is neither made nor lost: a meter against its water (Eq. 32), and against where the heat goes."""

from collections.abc import Iterator
from dataclasses import replace

from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.substation import DRAWS_S, SubstationEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.laws import LAWS, law_rule, percent_of
from faultgraph.plant.rules.rule import Rule, named_rule
from faultgraph.plant.signals.signal import Signal, constant
from faultgraph.plant.topology.network import Point

FLOOR_K = 0.5  # what two thermometers may be off, which counts at low load


def network_heat_balance(network: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """Each heat meter against its water, and each exchanger's two sides against each other. In kW."""

    def in_kw(rule: Rule, heat_kw: Signal, number: int) -> Rule:
        share_kw = LAWS["heat_balance"].tolerance / 100 * abs(heat_kw)  # Eq. 33
        least_kw = FLOOR_K * network.heat_capacity * (abs(temperatures.flows[number]) + network.trickle_kg_s)
        return replace(rule, unit="kW", allowed=least_kw + (share_kw - least_kw).clip(0, None))

    for point, (sensor, *_) in network.sensors_at.items():
        if point.quantity == "heat" and point.branch is not None:
            heat_kw, carried_kw = network.readings[sensor], temperatures.carried_kw(point.branch)
            if carried_kw and sensor not in carried_kw.sensors:  # else the flow came from this very meter
                at = [network.branches[point.branch].component]
                yield in_kw(law_rule("heat_balance", at, heat_kw - carried_kw), heat_kw, point.branch)
    for name, secondary in network.topology.secondaries.items():
        sides = network.topology.index[name], secondary
        given_kw, taken_kw = map(temperatures.carried_kw, sides)
        if given_kw and taken_kw and all(network.at(Point("temperature", branch=side)) for side in sides):
            wording = f"{{}} <more|less> enters {name} than leaves it"
            rule = named_rule(
                "heat_balance", f"both sides of {name}", [name], "kW", given_kw - taken_kw, given_kw, wording
            )
            yield in_kw(rule, given_kw, secondary)


def substation_heat_balance(known: SubstationEstimates) -> Iterator[Rule]:
    installation = known.installation
    at, design_kw = installation.components, installation.design_kw
    heat_kw = known.measured(installation.name, "heat")
    if heat_kw and known.carried_kw and not installation.place:  # a network has this rule for every meter
        yield law_rule(
            "heat_balance", at, percent_of(heat_kw - known.carried_kw, known.carried_kw, design_kw)
        )
    if (
        known.heat_kw
        and known.radiators_kw
        and any(circuit.measured_supply_c for circuit in known.circuits.values())
    ):
        given_kw, drawing = known.radiators_kw + installation.hot_water_kw, known.is_drawing or constant(1.0)
        surplus_kw, due_kw = known.surplus_over(known.heat_kw, given_kw, DRAWS_S, drawing)
        yield law_rule("radiator_heat", at, percent_of(surplus_kw, due_kw, design_kw))
