"""A substation's rules. Each is in kelvin, hours or percent, and so means the same at any size.

A rule has no residual while what it judges stands still, on an asset that lacks the part, or until its
numbers are given or identified.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faultgraph.plant.components.heat_transfer import log_mean_k
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.estimates.substation import CircuitEstimates, SubstationEstimates
from faultgraph.plant.rules.rule import Rule, draft
from faultgraph.plant.signals.dynamics import earlier, lagged, recent_mean
from faultgraph.plant.signals.signal import DAY_S, HOUR_S, Signal, constant, total
from faultgraph.plant.topology.installation import Installation

# Each rule's unit, the least tolerance, and its wording.
KINDS = {
    "network_supply": (
        "K",
        3.0,
        "the network's supply is {} <warmer|colder> than usual at this outdoor reading",
    ),
    "heat_balance": (
        "%",
        5.0,
        "the heat meter of NAME reads {} <more|less> than its flow and temperatures give",
    ),
    "radiator_heat": ("%", 10.0, "NAME meters {} <more|less> heat than its radiators and taps account for"),
    "daily_demand": ("%", 20.0, "NAME took {} <more|less> heat in a day than the weather asks for"),
    "primary_return": ("K", 1.5, "NAME returns water {} <warmer|colder> than sound exchangers would"),
    "excess_flow": ("%", 2.0, "{} of the design flow <more|less> passes NAME than its heat needs"),
    "heating_curve": ("K", 1.0, "the set point of NAME is {} <above|below> its curve"),
    "heating_supply": ("K", 2.0, "NAME supplies water {} <above|below> its curve"),
    "setback": ("h", 3.0, "NAME was set back {} <longer|shorter> in a day than its schedule says"),
    "supply_control": ("K", 1.5, "NAME supplies water {} <above|below> its set point"),
    "hunting": ("K", 1.0, "the supply of NAME swings {} about its set point"),
    "standstill": ("K", 4.0, "NAME is {} <warmer|colder> than the room while its heat is off"),
    "radiator_flow": ("%", 15.0, "{} <more|less> water goes round NAME than is usual in this weather"),
    "exchanger_ua": ("%", 15.0, "the UA of the exchanger of NAME is {} <up|down>"),
    "apparent_ua": ("%", 15.0, "the primary return is as if the UA of NAME were {} <up|down>"),
    "valve_law": ("%", 8.0, "the valve of NAME is {} of its stroke <more|less> open than its heat needs"),
    "hot_water": ("K", 2.0, "the water from NAME is {} <above|below> its set point"),
}
# The numbers without which a rule would judge by typical ones, and so raise false alarms.
NEEDS = {
    "network_supply": ("supply_curve",),
    "hot_water": ("set_point_c",),
    "radiator_flow": ("design_drop_k",),
    "valve_law": ("ua_kw_k", "max_flow_kg_h"),
    **dict.fromkeys(("heating_curve", "heating_supply", "setback"), ("curve",)),
    **dict.fromkeys(("radiator_heat", "daily_demand"), ("design_kw", "mean_kw")),
    **dict.fromkeys(("primary_return", "excess_flow", "exchanger_ua", "apparent_ua"), ("ua_kw_k",)),
}
LEAST_LOAD = 0.15  # of the design load; a smaller one is too uncertain to divide by
EXCHANGER_LOAD = 0.3  # of the design load; at less, even a fouled exchanger is large enough
LEAST_DROP_K = 2.0  # across the radiators; a smaller one says little of their flow
DRAWS_S = 6 * HOUR_S  # over which the draws of hot water even out
COOLING_S = 4 * HOUR_S  # that a stopped circuit takes to cool down
LEAST_COLD_END_K = 0.3  # thermometers cannot tell a smaller difference from none
SURELY_HEATED_K = 2.0  # below the summer stop
HUNTING_S = 3 * HOUR_S
NEAR_SETBACK = 0.5  # of the setback; a set point nearer than this to the lower curve is set back
Residuals = Iterator[tuple[str, Signal]]


def substation_rules(installation: Installation, sensors: SensorSignals) -> Iterator[Rule]:
    estimates = SubstationEstimates(installation, sensors)
    residuals = {installation.name: _primary_side(estimates)}
    residuals |= {name: _circuit(estimates, circuit) for name, circuit in estimates.circuits.items()}
    residuals |= {name: _water_heater(estimates, name) for name in installation.heaters}
    for name, own in residuals.items():
        components = installation.components if name == installation.name else [name]
        for kind, residual in own:
            unit, least, wording = KINDS[kind]
            rule = draft(kind, name, components, unit, residual, constant(least), wording)
            allowed = constant(installation.substation.tolerances.get(rule.name, least))
            above, below = (sentence.replace("NAME", name) for sentence in rule.wording)
            if is_unidentified(installation, kind, components):
                rule = replace(rule, signal=residual.where(constant(0.0)))
            yield replace(rule, allowed=allowed, wording=(above, below))


def is_unidentified(installation: Installation, kind: str, components: Sequence[str]) -> bool:
    parts = [installation.part(name) for name in components]
    installed = [part for part in parts if getattr(part, "installed", True)]
    return any(hasattr(part, key) and part.lacks(key) for part in installed for key in NEEDS.get(kind, ()))


def _primary_side(known: SubstationEstimates) -> Residuals:
    installation = known.installation
    drawing, least_kw = known.is_drawing or constant(1.0), LEAST_LOAD * installation.design_kw
    if known.outdoor_c and known.primary_supply_c:
        usual_c = Signal(
            installation.substation.supply_c,
            lagged(known.outdoor_c, HOUR_S * installation.substation.supply_lag_h),
        )
        yield "network_supply", (known.primary_supply_c - usual_c).where(drawing)
    heat_kw, flow = known.measured(installation.name, "heat"), known.measured(installation.name, "flow")
    if (
        heat_kw and flow and known.cooling_k and not installation.place
    ):  # a network has this rule for every meter
        carried_kw = flow * known.cooling_k * known.kj_kg_k
        yield "heat_balance", 100 * (heat_kw - carried_kw) / carried_kw.clip(least_kw, None)
    circuits = known.circuits.values()
    if known.heat_kw and known.radiators_kw and any(circuit.measured_supply_c for circuit in circuits):
        given_kw = known.radiators_kw + installation.hot_water_kw
        yield "radiator_heat", _share_over(known, known.heat_kw, given_kw, DRAWS_S, least_kw, drawing)
    if known.heat_kw and known.outdoor_c:
        asked_kw = total(filter(None, map(_demand_kw, circuits))) + installation.hot_water_kw
        foreseen = math.prod(map(_is_foreseen, circuits), start=constant(1.0))
        yield "daily_demand", _share_over(known, known.heat_kw, asked_kw, DAY_S, least_kw, foreseen)
    needed = known.needed_kg_s()
    if known.primary_return_c and known.expected_return_c and known.flow_kg_s and needed:
        seen = _is_seen_load(known, known.radiators_kw or constant(0.0))
        yield "primary_return", (known.primary_return_c - known.expected_return_c).where(drawing * seen)
        # At rest only a flow meter tells of water that passes without cooling.
        passing = flow * (1 - drawing) + known.flow_kg_s * drawing if flow else known.flow_kg_s
        excess = 100 * ((passing - needed) / installation.design_flow_kg_s).clip(-2, 2)
        yield "excess_flow", excess.where(seen if flow else drawing * seen)


def _is_seen_load(known: SubstationEstimates, heating_kw: Signal) -> Signal:
    return 1 - (-heating_kw).above(-known.installation.substation.least_heating_kw)


def _demand_kw(circuit: CircuitEstimates) -> Signal | None:
    """What the radiators give on their curve, as a mean over the hours of a day."""
    spec, curve_c = circuit.spec, circuit.curve_c
    if not (curve_c and circuit.is_called):
        return None
    set_back = spec.nightly_setback_h / 24 * (spec.setback_k > 0 or spec.night_stop)
    supply_c = curve_c - set_back * spec.setback_k
    capacity = Signal(spec.capacity_kw_k, circuit.outdoor_c, supply_c - curve_c)
    drop_k = (supply_c - Signal(spec.radiators.return_c, supply_c, capacity)).clip(0, None)
    return capacity * drop_k * circuit.is_called * (1 - set_back * spec.night_stop)


def _is_foreseen(circuit: CircuitEstimates) -> Signal:
    """Where no set point tells whether the heat should be on, only cold weather does."""
    if circuit.spec.set_point_shows_stops or circuit.season_c is None:
        return constant(1.0)
    return 1 - circuit.season_c.above(circuit.spec.summer_stop_c - SURELY_HEATED_K)


def _circuit(known: SubstationEstimates, circuit: CircuitEstimates) -> Residuals:
    spec, steady = circuit.spec, circuit.is_steady
    if steady is None or circuit.is_running is None or circuit.is_called is None:
        return
    set_point_c, supply_c = circuit.set_point_c, circuit.measured_supply_c
    if circuit.curve_c and (wanted_c := set_point_c or supply_c):
        above = wanted_c - circuit.curve_c
        off_curve = (above - above.clip(-spec.setback_k, 0)).where(steady)
        yield "heating_curve" if set_point_c else "heating_supply", off_curve
        yield "setback", _setback_h(known, circuit, above)
    if set_point_c and supply_c:
        miss = supply_c - set_point_c
        yield "supply_control", miss.where(steady)
        yield "hunting", _mean_over(known, abs(miss - earlier(miss, 0)) / 2, HUNTING_S, steady)
        at_rest = 1 - recent_mean(circuit.is_called, COOLING_S).above(0)
        yield "standstill", (supply_c - spec.room_c).where(at_rest)
    if circuit.capacity_kw_k and circuit.expected_kw_k and circuit.supply_c and circuit.expected_return_c:
        drop_k = circuit.supply_c - circuit.expected_return_c
        share = (circuit.capacity_kw_k / circuit.expected_kw_k).clip(0, 3)
        seen = _is_seen_load(known, drop_k * circuit.expected_kw_k * len(known.circuits))
        yield "radiator_flow", (100 * share - 100).where(steady * seen * drop_k.above(LEAST_DROP_K))
    if ua_share := _ua_share(known, circuit, steady):
        yield (
            "exchanger_ua" if circuit.measured("primary_return_temperature") else "apparent_ua",
            100 * ua_share - 100,
        )
    opening, needed = circuit.measured("opening"), circuit.needed_kg_s()
    if opening and needed:
        expected = Signal(spec.opening, needed / known.installation.max_flow_kg_s(circuit.name))
        yield "valve_law", (100 * (opening - expected)).where(steady)


def _ua_share(known: SubstationEstimates, circuit: CircuitEstimates, steady: Signal) -> Signal | None:
    """UA as found over as it should be. The cold end differs by little, so its noise is averaged first."""
    primary_c, cooling_k = known.primary_supply_c, circuit.cooling_k()
    if not (
        primary_c
        and cooling_k
        and circuit.outlet_c
        and circuit.supply_c
        and circuit.return_c
        and circuit.heat_kw
    ):
        return None
    counts = steady * circuit.heat_kw.above(EXCHANGER_LOAD * circuit.spec.design_kw)
    counts = counts * known.sensors.complete(circuit.outlet_c, cooling_k)
    ends_k = (
        primary_c - circuit.supply_c,
        primary_c - cooling_k - circuit.return_c,
        circuit.outlet_c - circuit.return_c,
    )
    hot_k, sound_k, found_k = (_mean_over(known, end_k, DRAWS_S, counts) for end_k in ends_k)
    sound, found = (
        Signal(log_mean_k, hot_k, cold_k.clip(LEAST_COLD_END_K, None)) for cold_k in (sound_k, found_k)
    )
    return (sound / found).clip(0, 2)


def _setback_h(known: SubstationEstimates, circuit: CircuitEstimates, above_curve_k: Signal) -> Signal:
    """Rules have no clock, so they count the hours of setback in the last day."""
    spec, called = circuit.spec, circuit.is_called or constant(1.0)
    depth = above_curve_k / max(spec.setback_k, 1e-9)
    lowered = 1 - abs(depth + 1).above(NEAR_SETBACK)
    on_a_curve = lowered + 1 - abs(depth).above(NEAR_SETBACK)  # else the curve is wrong, not the schedule
    hours = _mean_over(known, 24 * lowered, DAY_S, called * on_a_curve, least_share=0.9)
    scheduled = hours.clip(spec.nightly_setback_h, 24 if spec.setback_days else spec.nightly_setback_h)
    return (hours - scheduled).where(constant(float(spec.setback_k > 0)))


def _water_heater(known: SubstationEstimates, name: str) -> Residuals:
    heater = known.installation.heaters[name]
    if water_c := known.measured(name, "supply_temperature"):
        miss = water_c - (known.measured(name, "set_point") or heater.set_point_c)
        yield "hot_water", miss.where(constant(float(heater.installed)))


def _mean_over(
    known: SubstationEstimates, signal: Signal, seconds: float, counts: Signal, least_share: float = 0.5
) -> Signal:
    """The recent mean of the rows that count, once they make up `least_share` of the time."""
    counts = counts * known.sensors.complete(signal, counts)
    share = recent_mean(counts, seconds)
    return (recent_mean(signal * counts, seconds) / share.clip(1e-9, None)).where(share.above(least_share))


def _share_over(
    known: SubstationEstimates, found: Signal, expected: Signal, seconds: float, least: float, counts: Signal
) -> Signal:
    """By how many percent the recent mean of `found` is above that of `expected`."""
    counts = counts * known.sensors.complete(found, expected)
    return (
        100
        * _mean_over(known, found - expected, seconds, counts)
        / _mean_over(known, expected, seconds, counts).clip(least, None)
    )
