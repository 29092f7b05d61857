"""A consumer gets about the heat that the weather asks for (Eq. 16). A stuck valve shows here."""

import math
from collections.abc import Iterator

from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.substation import CircuitEstimates, SubstationEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.laws import LAWS, law_rule, percent_of
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.signals.signal import DAY_S, Signal, constant, total
from faultgraph.plant.topology.network import Point

SURELY_HEATED_K = 2.0  # below the summer stop


def building_demand(network: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """Row by row, within the building's own variation and what the time of day may add to it."""
    if network.outdoor is None:
        return
    for name, building in network.plant.buildings.items():
        number = network.topology.index[name]
        if heat_kw := network.at(Point("heat", branch=number)) or temperatures.carried_kw(number):
            asked_kw, served = Signal(building.demand_kw, network.outdoor), network.with_valve(name)
            excess = percent_of(heat_kw - asked_kw, asked_kw, building.design_kw)
            excess = excess.given(*(("control", component) for component in served))
            yield law_rule("demand", served, excess, 100 * building.variation + LAWS["demand"].tolerance)


def substation_demand(known: SubstationEstimates) -> Iterator[Rule]:
    """Over a day, which evens out its setback and its taps."""
    installation, circuits = known.installation, known.circuits.values()
    if known.heat_kw and known.outdoor_c:
        asked_kw = total(filter(None, map(_demand_kw, circuits))) + installation.hot_water_kw
        foreseen = math.prod(map(_is_foreseen, circuits), start=constant(1.0))
        surplus_kw, due_kw = known.surplus_over(known.heat_kw, asked_kw, DAY_S, foreseen)
        yield law_rule(
            "daily_demand", installation.components, percent_of(surplus_kw, due_kw, installation.design_kw)
        )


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
