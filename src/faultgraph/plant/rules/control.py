"""Rules of control: set points keep their curves, supplies keep their set points, and valves move."""

from collections.abc import Iterator

import numpy as np

from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.substation import CircuitEstimates, SubstationEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.laws import law_rule
from faultgraph.plant.rules.rule import Rule, named_rule
from faultgraph.plant.signals.dynamics import earlier, lagged, recent_mean
from faultgraph.plant.signals.signal import DAY_S, HOUR_S, Signal, constant, on_the_clock, presence, total
from faultgraph.plant.topology.network import Point

STILL = 0.005  # of the stroke; a valve that moves less is at rest
LOOK_S, LOOKS, SMOOTHING_S = 300.0, 9, 120.0
ALLOWED_REST_MIN = 30.0
EXCHANGER_MISS_K = 5.0  # a network's exchanger is seen minute by minute, before it has settled
COOLING_S = 4 * HOUR_S  # that a stopped circuit takes to cool down
HUNTING_S = 3 * HOUR_S
NEAR_SETBACK = 0.5  # of the setback; a set point nearer than this to the lower curve is set back


def exchanger_control(network: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """An exchanger's valve holds the secondary supply near its set point."""
    for name, number in network.topology.secondaries.items():
        supply_c = network.at(Point("temperature", branch=number))
        set_point_c = temperatures.set_point(number)
        if supply_c and set_point_c:
            served = network.with_valve(name)
            miss = (supply_c - set_point_c).given(*(("control", component) for component in served))
            yield law_rule("supply_control", served, miss, EXCHANGER_MISS_K)


def substation_control(known: SubstationEstimates) -> Iterator[Rule]:
    installation = known.installation
    if known.supply_weather_c and known.primary_supply_c:
        miss = known.primary_supply_c - Signal(installation.substation.supply_c, known.supply_weather_c)
        yield law_rule(
            "network_supply", installation.components, miss.where(known.is_drawing or constant(1.0))
        )
    for circuit in known.circuits.values():
        yield from _circuit_control(known, circuit)
    for name, heater in installation.heaters.items():
        if water_c := known.measured(name, "supply_temperature"):
            miss = water_c - (known.measured(name, "set_point") or heater.set_point_c)
            yield law_rule("hot_water", [name], miss.where(constant(float(heater.installed))))


def _circuit_control(known: SubstationEstimates, circuit: CircuitEstimates) -> Iterator[Rule]:
    spec, steady, at = circuit.spec, circuit.is_steady, [circuit.name]
    if steady is None or circuit.is_called is None:
        return
    set_point_c, supply_c = circuit.set_point_c, circuit.measured_supply_c
    if circuit.curve_c and (wanted_c := set_point_c or supply_c):
        above = wanted_c - circuit.curve_c
        off_curve = (above - above.clip(-spec.setback_k, 0)).where(steady)
        yield law_rule("heating_curve" if set_point_c else "heating_supply", at, off_curve)
        lowered, told = _set_back(circuit, above)
        yield law_rule("setback", at, _setback_h(known, circuit, lowered, told))
        yield law_rule("setback_time", at, _setback_moved_h(known, circuit, lowered, told))
    if set_point_c and supply_c:
        miss = supply_c - set_point_c
        yield law_rule("supply_control", at, miss.where(steady))
        yield law_rule("hunting", at, known.mean_over(abs(miss - earlier(miss, 0)) / 2, HUNTING_S, steady))
        at_rest = 1 - recent_mean(circuit.is_called, COOLING_S).above(0)
        yield law_rule("standstill", at, (supply_c - spec.room_c).where(at_rest))


def _set_back(circuit: CircuitEstimates, above_curve_k: Signal) -> tuple[Signal, Signal]:
    """Two switches: whether the set point is on the lower curve, and whether it is on either."""
    depth = above_curve_k / max(circuit.spec.setback_k, 1e-9)
    lowered = 1 - abs(depth + 1).above(NEAR_SETBACK)
    on_a_curve = lowered + 1 - abs(depth).above(NEAR_SETBACK)  # else the curve is wrong, not the schedule
    return lowered, on_a_curve * (circuit.is_called or constant(1.0))


def _setback_h(
    known: SubstationEstimates, circuit: CircuitEstimates, lowered: Signal, told: Signal
) -> Signal:
    """The last day's hours of setback beyond the schedule's. This needs no clock."""
    spec, hours = circuit.spec, known.mean_over(24 * lowered, DAY_S, told, least_share=0.9)
    scheduled = hours.clip(spec.nightly_setback_h, 24 if spec.setback_days else spec.nightly_setback_h)
    return (hours - scheduled).where(constant(float(spec.setback_k > 0)))


def _setback_moved_h(
    known: SubstationEstimates, circuit: CircuitEstimates, lowered: Signal, told: Signal
) -> Signal:
    """The last day's hours of setback, or of a night stop, that were missed and made up for elsewhere."""
    spec, has_schedule = circuit.spec, circuit.spec.setback_k > 0 or circuit.spec.night_stop
    if spec.night_stop and circuit.is_running and circuit.season_c:
        lowered, told = 1 - circuit.is_running, 1 - circuit.season_c.above(spec.summer_stop_c)
    told, due = told * on_the_clock(np.isfinite), on_the_clock(spec.is_set_back)
    missed, added = (
        known.mean_over(24 * wrong, DAY_S, told, least_share=0.9)
        for wrong in (due * (1 - lowered), (1 - due) * lowered)
    )
    return (missed - (missed - added).clip(0, None)).where(constant(float(has_schedule)))


def travel_rules(network: NetworkEstimates) -> Iterator[Rule]:
    """A valve that follows a demand keeps moving, unless it is shut or wide open."""
    for number in network.topology.controls:
        for sensor in network.sensors_at.get(Point("opening", branch=number), [])[:1]:
            name = network.branches[number].component
            rest = _minutes_at_rest(network.readings[sensor], presence(network.columns[sensor]))
            allowed = constant(ALLOWED_REST_MIN)
            yield named_rule(
                "valve_travel",
                name,
                [name],
                "min",
                rest.given(("control", name)),
                allowed,
                f"{name} has not moved for {{}}",
            )


def _minutes_at_rest(opening: Signal, present: Signal) -> Signal:
    """How far back the opening was seen where it is now, counted smoothly so that it has a gradient."""
    now = lagged(opening, SMOOTHING_S)
    resting = ((0.48 - abs(now - 0.5)) / 0.02).clip(0, 1)
    looks = []
    for look in range(1, LOOKS + 1):
        moved = (now - earlier(now, look * LOOK_S)) / STILL
        near = Signal(lambda distance: 1 / (1 + (distance.clip(-100, 100) ** 2) ** 2), moved)
        resting = resting * near * earlier(present, look * LOOK_S, before_start=0.0)
        looks.append(resting)
    return total(looks) * (LOOK_S / 60)
