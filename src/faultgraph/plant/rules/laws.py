"""The laws that a substation's rules state, and those that a network shares with it.

A substation's residuals are in kelvin, hours or percent, and so mean the same at any size.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from faultgraph.plant.rules.rule import Rule, named_rule
from faultgraph.plant.signals.signal import Signal, constant
from faultgraph.plant.topology.installation import Installation

LEAST_LOAD = 0.15  # of the design load; a smaller one is too uncertain to divide by


class Law(NamedTuple):
    unit: str
    tolerance: float  # the least; a substation's own scatter may widen it
    wording: str  # NAME stands for the component
    needs: tuple[str, ...] = ()  # without these numbers it would judge by typical ones, and so alarm falsely
    side: int = 0  # 1 or −1 if faults break it on that side only; on the other a sensor is likelier at fault


# A component's rules come in this order.
LAWS = {
    "network_supply": Law(
        "K",
        3.0,
        "the network's supply is {} <warmer|colder> than usual at this outdoor reading",
        ("supply_curve",),
    ),
    "heat_balance": Law(
        "%", 5.0, "the heat meter of NAME reads {} <more|less> than its flow and temperatures give"
    ),
    "radiator_heat": Law(
        "%",
        10.0,
        "NAME meters {} <more|less> heat than its radiators and taps account for",
        ("design_kw", "mean_kw"),
    ),
    "demand": Law("%", 10.0, "NAME gets {} <more|less> heat than the weather asks for"),
    "daily_demand": Law(
        "%",
        20.0,
        "NAME took {} <more|less> heat in a day than the weather asks for",
        ("design_kw", "mean_kw"),
    ),
    "primary_return": Law(
        "K", 1.5, "NAME returns water {} <warmer|colder> than sound exchangers would", ("ua_kw_k",), 1
    ),
    "excess_flow": Law(
        "%", 2.0, "{} of the design flow <more|less> passes NAME than its heat needs", ("ua_kw_k",), 1
    ),
    "heating_curve": Law("K", 1.0, "the set point of NAME is {} <above|below> its curve", ("curve",)),
    "heating_supply": Law("K", 2.0, "NAME supplies water {} <above|below> its curve", ("curve",)),
    "setback": Law(
        "h", 3.0, "NAME was set back {} <longer|shorter> in a day than its schedule says", ("curve",)
    ),
    "setback_time": Law("h", 1.0, "NAME was set back at the wrong time for {} of a day", ("curve",)),
    "supply_control": Law("K", 1.5, "NAME supplies water {} <above|below> its set point"),
    "hunting": Law("K", 1.0, "the supply of NAME swings {} about its set point"),
    "standstill": Law("K", 4.0, "NAME is {} <warmer|colder> than the room while its heat is off"),
    "radiator_flow": Law(
        "%",
        15.0,
        "{} <more|less> water goes round NAME than is usual in this weather",
        ("design_drop_k",),
        -1,
    ),
    "exchanger_ua": Law("%", 15.0, "the UA of the exchanger of NAME is {} <up|down>", ("ua_kw_k",), -1),
    "apparent_ua": Law(
        "%", 15.0, "the primary return is as if the UA of NAME were {} <up|down>", ("ua_kw_k",), -1
    ),
    "valve_law": Law(
        "%",
        8.0,
        "the valve of NAME is {} of its stroke <more|less> open than its heat needs",
        ("ua_kw_k", "max_flow_kg_h"),
    ),
    "hot_water": Law("K", 2.0, "the water from NAME is {} <above|below> its set point", ("set_point_c",)),
}


def law_rule(kind: str, components: Sequence[str], residual: Signal, tolerance: float | None = None) -> Rule:
    """A law at the first of the components."""
    law, name = LAWS[kind], components[0]
    rule = named_rule(
        kind, name, components, law.unit, residual, constant(tolerance or law.tolerance), law.wording
    )
    above, below = (sentence.replace("NAME", name) for sentence in rule.wording)
    return replace(rule, wording=(above, below))


def percent_of(surplus_kw: Signal, due_kw: Signal, design_kw: float) -> Signal:
    return 100 * surplus_kw / due_kw.clip(LEAST_LOAD * design_kw, None)


def as_identified(rule: Rule, installation: Installation) -> Rule:
    """With the substation's own tolerance, and with no residual until its numbers are known."""
    if rule.name in installation.substation.tolerances:
        rule = replace(rule, allowed=constant(installation.substation.tolerances[rule.name]))
    if is_unidentified(installation, rule.kind, rule.components):
        return replace(rule, signal=rule.signal.where(constant(0.0)))
    return rule


def is_unidentified(installation: Installation, kind: str, components: Sequence[str]) -> bool:
    parts = [installation.part(name) for name in components]
    installed = [part for part in parts if getattr(part, "installed", True)]
    return any(hasattr(part, key) and part.lacks(key) for part in installed for key in LAWS[kind].needs)
