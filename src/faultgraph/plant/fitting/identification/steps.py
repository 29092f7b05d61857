"""The numbers that a plant file leaves out of a substation, from one asset's healthy readings."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.fitting.identification.controller import (
    identify_heating_curve,
    identify_stops,
    identify_supply_curve,
    identify_water_heaters,
)
from faultgraph.plant.fitting.identification.equipment import (
    identify_exchangers,
    identify_radiators,
    identify_valve,
)
from faultgraph.plant.recorded import by_asset, in_recorded_units
from faultgraph.plant.rules.derivation import substation_rules
from faultgraph.plant.rules.laws import LAWS, is_unidentified
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import Installation, installations

FITTED_ROWS = 3000
TOLERATED = 3.2  # times the residual that four fifths of the rows stay under: four standard deviations


def identify(plant: Plant, recordings: Sequence[Recording]) -> Plant:
    """The plant with the numbers that its substations leave out, as one asset's healthy time shows them.

    Numbers that the file gives are kept, and those that the readings do not show stay left out. Its sensors
    take the units that the recordings state.
    """
    plant = in_recorded_units(plant, recordings)
    lacking = [
        installation for installation in installations(plant).values() if not _is_complete(installation)
    ]
    if not lacking or not sum(map(len, recordings)):
        return plant
    if len(assets := by_asset(recordings)) > 1:
        raise InputError(
            f"The recordings are of several assets ({listing(assets)}), and a substation's numbers belong to "
            "one. Give one asset's recordings, or train on all with --fleet."
        )
    history = AssetReadings.of(plant, recordings)
    for installation in lacking if history.sensors.columns else ():
        plant = _identified(installation, history).put_into(plant)
    return plant


def _is_complete(installation: Installation) -> bool:
    return not installation.substation.lacks("tolerances") and not any(
        is_unidentified(installation, kind, installation.components) for kind in LAWS
    )


def _identified(given: Installation, history: AssetReadings) -> Installation:
    given = identify_water_heaters(given, history)
    installation = _roughly_sized(given, history)
    for name in installation.circuits:
        installation = identify_heating_curve(identify_stops(installation, history, name), history, name)
    installation = identify_supply_curve(installation, history)
    sample = history.sample(FITTED_ROWS)
    installation = identify_exchangers(identify_radiators(installation, given, sample), sample)
    for name in installation.circuits:
        installation = identify_valve(installation, sample, name)
    return _with_tolerances(installation, history)


def _roughly_sized(installation: Installation, history: AssetReadings) -> Installation:
    """A first size, which tells running from standing still and which the fit then starts from."""
    known = history.estimates(installation)
    heat_kw, outdoor_c = history.values(known.heat_kw, known.outdoor_c)
    if not (heat_kw > 0).any():
        return installation
    high_kw = float(np.quantile(heat_kw[heat_kw > 0], 0.9))
    cold_c = np.nanquantile(outdoor_c, [0.1]) if np.isfinite(outdoor_c).any() else np.zeros(1)
    for name, circuit in installation.circuits.items():
        load = max(circuit.weather_load(cold_c).item(), 0.2)
        installation = installation.filled(name, design_kw=0.85 * high_kw / load / len(installation.circuits))
    for name in installation.installed_heaters:
        installation = installation.filled(
            name, mean_kw=(0.15 if installation.circuits else 0.5) * high_kw / len(installation.heaters)
        )
    return installation


def _with_tolerances(installation: Installation, history: AssetReadings) -> Installation:
    """Wide enough for this asset's healthy scatter."""
    rules = substation_rules(installation, history.sensors)
    tolerances = {}
    for rule, residual in zip(rules, history.values(*(rule.signal for rule in rules)), strict=True):
        if history.lasts_a_day(known := np.isfinite(residual)):
            allowed = float(f"{TOLERATED * np.quantile(abs(residual[known]), 0.8):.2g}")
            if allowed > LAWS[rule.kind].tolerance:
                tolerances[rule.name] = allowed
    tolerances |= installation.substation.tolerances
    return installation.without(installation.name, "tolerances").filled(
        installation.name, tolerances=tolerances
    )
