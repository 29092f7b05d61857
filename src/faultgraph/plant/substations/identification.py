"""The numbers that a plant file leaves out of a substation, from one asset's healthy readings."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.plant.recorded import by_asset, in_recorded_units
from faultgraph.plant.rules.substation import KINDS, is_unidentified, substation_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.substations.controller import (
    identify_heating_curve,
    identify_stops,
    identify_supply_curve,
    identify_water_heaters,
)
from faultgraph.plant.substations.equipment import identify_exchangers, identify_radiators, identify_valve
from faultgraph.plant.substations.history import History
from faultgraph.plant.substations.installation import Installation, installations

FITTED_ROWS = 3000
TOLERATED = 3.2  # times the residual that four fifths of the rows stay under: four standard deviations


def identify(plant: Plant, recordings: Sequence[Recording]) -> Plant:
    """The plant with the numbers that its substations leave out, as one asset's healthy time shows them.

    Numbers that the file gives are kept, and those that the readings do not show stay left out. Its sensors
    take the units that the recordings state.
    """
    plant = in_recorded_units(plant, recordings)
    lacking = [one for one in installations(plant).values() if not _is_complete(one)]
    if not lacking or not sum(map(len, recordings)):
        return plant
    if len(assets := by_asset(recordings)) > 1:
        raise InputError(
            f"The recordings are of several assets ({listing(assets)}), and a substation's numbers belong to "
            "one. Give one asset's recordings, or train on all with --fleet."
        )
    history = History.of(plant, recordings)
    for one in lacking if history.sensors.columns else ():
        plant = _identified(one, history).put_into(plant)
    return plant


def _is_complete(one: Installation) -> bool:
    return not one.substation.lacks("tolerances") and not any(
        is_unidentified(one, kind, one.components) for kind in KINDS
    )


def _identified(given: Installation, history: History) -> Installation:
    given = identify_water_heaters(given, history)
    one = _roughly_sized(given, history)
    for name in one.circuits:
        one = identify_heating_curve(identify_stops(one, history, name), history, name)
    one = identify_supply_curve(one, history)
    sample = history.sample(FITTED_ROWS)
    one = identify_exchangers(identify_radiators(one, given, sample), sample)
    for name in one.circuits:
        one = identify_valve(one, sample, name)
    return _with_tolerances(one, history)


def _roughly_sized(one: Installation, history: History) -> Installation:
    """A first size, which tells running from standing still and which the fit then starts from."""
    known = history.estimates(one)
    heat_kw, outdoor_c = history.values(known.heat_kw, known.outdoor_c)
    if not (heat_kw > 0).any():
        return one
    high_kw = float(np.quantile(heat_kw[heat_kw > 0], 0.9))
    cold_c = np.nanquantile(outdoor_c, [0.1]) if np.isfinite(outdoor_c).any() else np.zeros(1)
    for name, circuit in one.circuits.items():
        load = max(circuit.weather_load(cold_c).item(), 0.2)
        one = one.filled(name, design_kw=0.85 * high_kw / load / len(one.circuits))
    for name in one.installed_heaters:
        one = one.filled(name, mean_kw=(0.15 if one.circuits else 0.5) * high_kw / len(one.heaters))
    return one


def _with_tolerances(one: Installation, history: History) -> Installation:
    """Wide enough for this asset's healthy scatter."""
    rules = list(substation_rules(one, history.sensors))
    tolerances = {}
    for rule, residual in zip(rules, history.values(*(rule.signal for rule in rules)), strict=True):
        if history.lasts_a_day(known := np.isfinite(residual)):
            allowed = float(f"{TOLERATED * np.quantile(abs(residual[known]), 0.8):.2g}")
            if allowed > KINDS[rule.kind][1]:
                tolerances[rule.name] = allowed
    tolerances |= one.substation.tolerances
    return one.without(one.name, "tolerances").filled(one.name, tolerances=tolerances)
