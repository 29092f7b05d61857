"""Identifying how a substation is run: its stops, curves, setback and set points."""

from typing import Any

import numpy as np

from faultgraph.plant.components.curve import on_curve
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.estimates.substation import RUNNING_LOAD, STOPPED_MISS_K, WARM_K
from faultgraph.plant.fitting.identification.regression import (
    KNOTS_C,
    by_hour_of_week,
    fit_curve,
    fit_schedule,
)
from faultgraph.plant.fitting.robust import scatter
from faultgraph.plant.signals.dynamics import lagged
from faultgraph.plant.signals.signal import HOUR_S
from faultgraph.plant.topology.installation import Installation

LAGS_H = (0.0, 1.0, 2.0, 4.0, 8.0)
BETTER = 0.9  # a longer lag costs memory, so it must leave less than this share of the scatter
LEAST_SETBACK_K = 1.0
UNSEEN_STOPS = 0.15  # of the time in which heat is asked for; a fault seldom lasts so long
CURVE_ROWS = 750  # that suffice to compare lags


def identify_water_heaters(installation: Installation, history: AssetReadings) -> Installation:
    for name in installation.heaters:
        thermometers = set(installation.sensors.get((name, "supply_temperature"), ()))
        [water_c] = history.values(history.estimates(installation).measured(name, "supply_temperature"))
        if np.isfinite(water_c).any():
            set_point_c = max(
                round(float(np.nanmedian(water_c)), 1), installation.heaters[name].cold_water_c + 1
            )
            installation = installation.filled(name, set_point_c=set_point_c)
        elif installation.circuits and thermometers & history.blank:
            installation = installation.filled(name, installed=False)
    return installation


def identify_stops(installation: Installation, history: AssetReadings, name: str) -> Installation:
    """Whether the set point shows when the heat is off, and in what weather and at what hours it is."""
    known = history.estimates(installation)
    circuit = known.circuits[name]
    called, supply_c, set_point_c, heat_kw, season_c = history.values(
        circuit.is_called, circuit.measured_supply_c, circuit.set_point_c, known.heat_kw, circuit.season_c
    )
    idle = np.isnan(heat_kw) | (heat_kw < RUNNING_LOAD * _high(heat_kw) + installation.hot_water_kw)
    cold = supply_c < np.fmax(set_point_c - STOPPED_MISS_K, circuit.spec.room_c + WARM_K)
    if circuit.set_point_c is None:  # then only the meter tells of a circuit that is still warm but off
        cold = np.isfinite(heat_kw) & (season_c < circuit.spec.summer_stop_c - 5)
    if (called == 1).any():
        installation = installation.filled(
            name, set_point_shows_stops=bool((idle & cold)[called == 1].mean() < UNSEEN_STOPS)
        )
    circuit = history.estimates(installation).circuits[name]
    tells = circuit.set_point_c or circuit.measured_supply_c
    [running] = history.values(circuit.is_running if tells else circuit.takes_heat)
    rows = np.isfinite(running + season_c)
    if not history.lasts_a_day(rows):
        return installation
    timed = rows & np.isfinite(history.hours) & (season_c < circuit.spec.summer_stop_c - 5)
    if timed.any() and (schedule := fit_schedule(by_hour_of_week(history.hours[timed], running[timed]), 0.5)):
        installation = installation.filled(
            name, night_stop=True, setback_hours=schedule[0], setback_days=schedule[1]
        )
        rows &= ~installation.circuits[name].is_set_back(history.hours)
    order = np.argsort(season_c[rows])
    # The best limit has the most running rows below it and the most stopped ones above.
    limit_c = season_c[rows][order][np.cumsum(2 * running[rows][order] - 1).argmax()]
    if running[rows].min() == 1:
        limit_c = max(limit_c, circuit.spec.summer_stop_c)
    elif running[rows].max() == 0:
        limit_c = min(limit_c, circuit.spec.summer_stop_c)
    return installation.filled(name, summer_stop_c=round(float(np.clip(limit_c, -20, 40)), 1))


def identify_heating_curve(installation: Installation, history: AssetReadings, name: str) -> Installation:
    circuit = history.estimates(installation).circuits[name]
    spec = circuit.spec
    wanted_c, steady = history.values(circuit.set_point_c or circuit.measured_supply_c, circuit.is_steady)
    lags_h = LAGS_H if spec.lacks("outdoor_lag_h") else (spec.outdoor_lag_h,)
    outdoor_c = _damped(installation, history, lags_h)
    rows = (steady == 1) & np.isfinite(wanted_c + outdoor_c[0])
    if not history.lasts_a_day(rows):
        return installation
    wanted_c, outdoor_c, hours = wanted_c[rows], outdoor_c[:, rows], history.hours[rows]
    load = spec.weather_load(KNOTS_C)
    typical_c = spec.room_c + 40 * load ** (1 / spec.radiator_exponent) + 5 * load  # what radiators need
    timed = np.isfinite(hours).all()
    if timed and not spec.night_stop and spec.lacks("setback_hours") and spec.lacks("setback_days"):
        spec = spec.filled(**_setback_times(outdoor_c, wanted_c, typical_c, hours))
    marked = spec.is_set_back(hours) & timed
    best = _best_lag(outdoor_c, wanted_c, typical_c, marked)
    curve = fit_curve(outdoor_c[best], wanted_c, typical_c, marked)
    if curve.lowered_k < LEAST_SETBACK_K or spec.night_stop:
        curve = fit_curve(outdoor_c[best], wanted_c, typical_c, marked & False)
    else:
        installation = installation.filled(
            name, setback_hours=spec.setback_hours, setback_days=spec.setback_days
        )
    points = tuple(
        (knot_c, max(supply_c, spec.room_c + WARM_K * (knot_c < 0))) for knot_c, supply_c in curve.points
    )
    setback_k = round(float(curve.lowered_k), 1)
    return installation.filled(name, curve=points, outdoor_lag_h=lags_h[best], setback_k=setback_k)


def identify_supply_curve(installation: Installation, history: AssetReadings) -> Installation:
    known = history.estimates(installation)
    supply_c, drawing = history.values(known.primary_supply_c, known.is_drawing)
    lags_h = (
        LAGS_H if installation.substation.lacks("supply_lag_h") else (installation.substation.supply_lag_h,)
    )
    outdoor_c = _damped(installation, history, lags_h)
    rows = (drawing != 0) & np.isfinite(supply_c + outdoor_c[0])
    if not history.lasts_a_day(rows):
        return installation
    typical_c = 70 + (12 - KNOTS_C).clip(0)  # level in mild weather, for the sake of hot water
    given = supply_c[rows], typical_c, np.zeros(rows.sum(), bool)
    best = _best_lag(outdoor_c[:, rows], *given)
    curve = fit_curve(outdoor_c[best, rows], *given)
    return installation.filled(installation.name, supply_curve=curve.points, supply_lag_h=lags_h[best])


def _high(values: np.ndarray) -> float:
    return float(np.nanquantile(values, 0.95)) if np.isfinite(values).any() else np.nan


def _damped(installation: Installation, history: AssetReadings, lags_h: tuple[float, ...]) -> np.ndarray:
    """(lag, row) of the outdoor temperature."""
    outdoor_c = history.estimates(installation).outdoor_c
    return np.array(history.values(*(outdoor_c and lagged(outdoor_c, HOUR_S * lag_h) for lag_h in lags_h)))


def _thinned(rows: int) -> slice:
    """A stride that is prime to the hours of a week, so that it meets them all."""
    return slice(None, None, max((step for step in (1, 5, 11) if rows // step >= CURVE_ROWS), default=1))


def _best_lag(outdoor_c: np.ndarray, found_c: np.ndarray, typical_c: np.ndarray, marked: np.ndarray) -> int:
    some = _thinned(len(found_c))
    fits = (fit_curve(damped_c[some], found_c[some], typical_c, marked[some], 1) for damped_c in outdoor_c)
    scatters = np.array([scatter(fit.errors_k, 1e-3) for fit in fits])
    return int(np.argmax(scatters * BETTER <= scatters.min()))


def _setback_times(
    outdoor_c: np.ndarray, wanted_c: np.ndarray, typical_c: np.ndarray, hours: np.ndarray
) -> dict[str, Any]:
    """A wrong lag leaves a daily wave like a setback's, so lags are compared net of the hour of the week."""
    some, tries = _thinned(len(hours)), []
    for damped_c in outdoor_c:
        curve = fit_curve(damped_c[some], wanted_c[some], typical_c, np.zeros(len(hours), bool)[some], 1)
        errors_k = wanted_c - on_curve(curve.points, damped_c)
        weekly_k = by_hour_of_week(hours, errors_k)
        tries.append((scatter(errors_k - weekly_k[hours.astype(int)], 1e-3), weekly_k))
    schedule = fit_schedule(min(tries, key=lambda tried: tried[0])[1], LEAST_SETBACK_K)
    return dict(zip(("setback_hours", "setback_days"), schedule, strict=True)) if schedule else {}
