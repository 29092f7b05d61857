"""A substation's exchangers, radiators and valves against their laws."""

from collections.abc import Iterator

from faultgraph.plant.components.heat_transfer import log_mean_k
from faultgraph.plant.estimates.substation import DRAWS_S, CircuitEstimates, SubstationEstimates
from faultgraph.plant.rules.laws import law_rule
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.signals.signal import Signal, constant

EXCHANGER_LOAD = 0.3  # of the design load; at less, even a fouled exchanger is large enough
LEAST_DROP_K = 2.0  # across the radiators; a smaller one says little of their flow
LEAST_COLD_END_K = 0.3  # thermometers cannot tell a smaller difference from none


def equipment_rules(known: SubstationEstimates) -> Iterator[Rule]:
    installation, drawing, needed = known.installation, known.is_drawing or constant(1.0), known.needed_kg_s()
    if known.primary_return_c and known.expected_return_c and known.flow_kg_s and needed:
        seen = _is_seen_load(known, known.radiators_kw or constant(0.0))
        warmer_k = known.primary_return_c - known.expected_return_c
        yield law_rule("primary_return", installation.components, warmer_k.where(drawing * seen))
        # At rest only a flow meter tells of water that passes without cooling.
        flow = known.measured(installation.name, "flow")
        passing = flow * (1 - drawing) + known.flow_kg_s * drawing if flow else known.flow_kg_s
        excess = 100 * ((passing - needed) / installation.design_flow_kg_s).clip(-2, 2)
        yield law_rule("excess_flow", installation.components, excess.where(seen if flow else drawing * seen))
    for circuit in known.circuits.values():
        if circuit.is_steady:
            yield from _circuit_rules(known, circuit, circuit.is_steady)


def _circuit_rules(known: SubstationEstimates, circuit: CircuitEstimates, steady: Signal) -> Iterator[Rule]:
    at = [circuit.name]
    if circuit.capacity_kw_k and circuit.expected_kw_k and circuit.supply_c and circuit.expected_return_c:
        drop_k = circuit.supply_c - circuit.expected_return_c
        share = (circuit.capacity_kw_k / circuit.expected_kw_k).clip(0, 3)
        seen = _is_seen_load(known, drop_k * circuit.expected_kw_k * len(known.circuits))
        yield law_rule(
            "radiator_flow", at, (100 * share - 100).where(steady * seen * drop_k.above(LEAST_DROP_K))
        )
    if ua_share := _ua_share(known, circuit, steady):
        kind = "exchanger_ua" if circuit.measured("primary_return_temperature") else "apparent_ua"
        yield law_rule(kind, at, 100 * ua_share - 100)
    opening, needed = circuit.measured("opening"), circuit.needed_kg_s()
    if opening and needed:
        expected = Signal(circuit.spec.opening, needed / known.installation.max_flow_kg_s(circuit.name))
        yield law_rule("valve_law", at, (100 * (opening - expected)).where(steady))


def _is_seen_load(known: SubstationEstimates, heating_kw: Signal) -> Signal:
    return 1 - (-heating_kw).above(-known.installation.substation.least_heating_kw)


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
    hot_k, sound_k, found_k = (known.mean_over(end_k, DRAWS_S, counts) for end_k in ends_k)
    sound, found = (
        Signal(log_mean_k, hot_k, cold_k.clip(LEAST_COLD_END_K, None)) for cold_k in (sound_k, found_k)
    )
    return (sound / found).clip(0, 2)
