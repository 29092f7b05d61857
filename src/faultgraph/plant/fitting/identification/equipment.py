"""Identifying what a substation is built of: its radiators, exchangers, water heaters and valves."""

import numpy as np

from faultgraph.plant.components import heating_circuit, water_heater
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.estimates.substation import CircuitEstimates, SubstationEstimates
from faultgraph.plant.fitting.identification.regression import Misses, Unknown, fit_numbers
from faultgraph.plant.signals.signal import Signal
from faultgraph.plant.topology.installation import VALVE_RESERVE, Installation

LIGHTEST = 0.15  # the share of a history's lightest loads that are too few to judge others by


def identify_radiators(rough: Installation, given: Installation, history: AssetReadings) -> Installation:
    """Their flow from the circuits' returns, and all sizes from each day's heat.

    `rough` has first sizes where the `given` installation has none.
    """
    steady, known = _steady_rows(rough, history), history.estimates(rough)
    installation, unknowns = rough, []
    for name, circuit in rough.circuits.items():
        if given.circuits[name].lacks("design_kw"):
            installation = installation.without(name, "design_kw")
        if name in steady:
            unknowns.append(Unknown(name, "radiator_exponent", 1.3, 0.07, (1.0, 1.6)))
            if known.heat_kw or known.circuits[name].measured("flow"):
                unknowns.append(Unknown(name, "design_kw", circuit.design_kw, 0.7))
            if known.circuits[name].measured_return_c:
                unknowns += [
                    *_flow_unknowns(rough, name),
                    Unknown(name, "throttling_per_k", 0.02, 0.02, (0.0, 0.2)),
                ]
    for name, heater in rough.installed_heaters.items():
        if given.heaters[name].lacks("mean_kw") and known.heat_kw:
            installation = installation.without(name, "mean_kw")
            unknowns.append(Unknown(name, "mean_kw", heater.mean_kw, 1.0))
    states = [history.values(circuit.is_running, circuit.is_steady) for circuit in known.circuits.values()]
    counts = np.all([running == warm for running, warm in states], axis=0)  # none is warming up
    counts &= np.any(list(steady.values()), axis=0) | bool(rough.installed_heaters)

    def errors_of(trial: Installation) -> list[Misses]:
        known = history.estimates(trial)
        circuits = [known.circuits[name] for name in steady]
        unexplained_kw, *misses = history.values(
            _less(known.heat_kw, known.radiators_kw),
            *(_less(circuit.measured_return_c, circuit.expected_return_c) for circuit in circuits),
            *map(_flow_miss, circuits),
        )
        daily = history.daily(np.where(counts, unexplained_kw - trial.hot_water_kw, np.nan)) / rough.design_kw
        by_row = zip(2 * list(steady.values()), misses, strict=True)
        return [
            Misses(daily, 0.002, alike=2),
            *(Misses(np.where(rows, miss, np.nan), 0.02) for rows, miss in by_row),
        ]

    return fit_numbers(installation, unknowns, errors_of)


def identify_exchangers(installation: Installation, history: AssetReadings) -> Installation:
    """With the water heaters and the bypass, from the primary return."""
    known, steady, unknowns = history.estimates(installation), _steady_rows(installation, history), []
    drawing, radiators_kw = history.values(known.is_drawing, known.radiators_kw)
    # While the heating is off all heat is the hot water's, so those rows are far more exact and weigh apart.
    kinds = [(drawing == 1) & (radiators_kw > 0), (drawing == 1) & (radiators_kw == 0)]
    for name in steady:
        unknowns += [
            Unknown(
                name,
                "ua_kw_k",
                installation.circuits[name].design_kw / heating_circuit.TYPICAL_LOG_MEAN_K,
                0.7,
            ),
            Unknown(name, "ua_exponent", 0.4, 0.2, (0.0, 1.0)),
            # These are still unknown only where the circuit's return is not measured.
            *_flow_unknowns(installation, name),
        ]
    for name, heater in installation.installed_heaters.items():
        unknowns += [
            Unknown(name, "circulation_share", 0.2, 0.1, (0.0, 1.0)),
            Unknown(name, "circulation_drop_k", 6.0, 0.4),
            Unknown(name, "cold_water_c", 10.0, 3.0, (0.0, min(heater.set_point_c - 5, 30.0))),
            Unknown(name, "ua_kw_k", heater.mean_kw / water_heater.TYPICAL_LOG_MEAN_K, 0.4),
        ]
    if installation.installed_heaters and steady:
        unknowns.append(Unknown(installation.name, "steady_draws", 0.6, 0.3, (0.0, 1.5)))
        unknowns.append(Unknown(installation.name, "radiator_error", 0.04, 0.02, (0.0, 0.5)))
    design_kg_h = 3600 * installation.design_flow_kg_s
    unknowns.append(
        Unknown(installation.name, "bypass_kg_h", 0.0, 0.005 * design_kg_h, (0.0, 0.3 * design_kg_h))
    )

    def errors_of(trial: Installation) -> list[Misses]:
        known = history.estimates(trial)
        misses_k = history.values(
            _less(known.primary_return_c, known.expected_return_c),
            *(_outlet_miss(known, known.circuits[name]) for name in steady),
        )
        by_row = zip([*kinds, *steady.values()], [misses_k[0], *misses_k], strict=True)
        return [Misses(np.where(rows, miss_k, np.nan), 0.05) for rows, miss_k in by_row]

    installation = fit_numbers(installation, unknowns, errors_of)
    if history.lasts_a_day(kinds[1]) or not history.lasts_a_day(kinds[0]):
        return installation
    return installation.filled(
        installation.name, least_heating_kw=float(f"{np.quantile(radiators_kw[kinds[0]], LIGHTEST):.3g}")
    )


def identify_valve(installation: Installation, history: AssetReadings, name: str) -> Installation:
    """From its opening if that is measured. Else it must pass somewhat more than it was ever seen to."""
    circuit = history.estimates(installation).circuits[name]
    needed, opening, steady = history.values(
        circuit.needed_kg_s(), circuit.measured("opening"), circuit.is_steady
    )
    rows = (steady == 1) & np.isfinite(needed)
    if not history.lasts_a_day(rows):
        return installation
    most_kg_h = 3600 * max(
        VALVE_RESERVE * installation.circuit_flow_kg_s(name), 1.1 * np.quantile(needed[rows], 0.98)
    )

    def errors_of(trial: Installation) -> list[Misses]:
        expected = trial.circuits[name].opening(needed / trial.max_flow_kg_s(name))
        return [Misses(np.where(rows, opening - expected, np.nan), 0.002)]

    size, bend = (
        Unknown(name, "max_flow_kg_h", most_kg_h, 0.7),
        Unknown(name, "valve_exponent", 1.5, 1.0, (0.2, 5.0)),
    )
    return fit_numbers(installation, [size, bend], errors_of).filled(
        name, max_flow_kg_h=float(f"{most_kg_h:.4g}")
    )


def _steady_rows(installation: Installation, history: AssetReadings) -> dict[str, np.ndarray]:
    """For the circuits that ran long enough to show their numbers, the rows in which they did."""
    found = history.values(
        *(circuit.is_steady for circuit in history.estimates(installation).circuits.values())
    )
    steady = {name: rows == 1 for name, rows in zip(installation.circuits, found, strict=True)}
    return {name: rows for name, rows in steady.items() if history.lasts_a_day(rows)}


def _flow_unknowns(installation: Installation, name: str) -> list[Unknown]:
    excess_k = installation.circuits[name].design_supply_c - installation.circuits[name].room_c
    return [
        Unknown(name, "design_drop_k", 0.35 * excess_k, 0.2 * excess_k, (0.02 * excess_k, 0.9 * excess_k)),
        Unknown(name, "flow_exponent", 0.0, 0.2, (-1.0, 2.0)),
    ]


def _less(found: Signal | None, expected: Signal | None) -> Signal | None:
    return found and expected and found - expected


def _flow_miss(circuit: CircuitEstimates) -> Signal | None:
    """As a share, where the circuit has a flow meter."""
    found, expected = circuit.capacity_kw_k, circuit.expected_kw_k
    return circuit.measured("flow") and found and expected and found / expected - 1


def _outlet_miss(known: SubstationEstimates, circuit: CircuitEstimates) -> Signal | None:
    """In kelvin, where the exchanger's primary outlet has a thermometer."""
    return _less(
        circuit.measured("primary_return_temperature"), _less(known.primary_supply_c, circuit.cooling_k())
    )
