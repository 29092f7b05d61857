"""A substation's numbers from its readings. The truth is the simulator's, run on a file that gives them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import (
    Plant,
    derive_rules,
    identify,
    load_plant,
    plant_from,
    residuals,
    save_plant,
    update_plant,
)
from faultgraph.simulation import simulate


def history(plant, outdoor_c=(-4, 20), episodes=8, **options):
    return simulate(
        plant, episodes, rows=336, faults=options.pop("faults", []), outdoor_c=outdoor_c, **options
    )


def without(recordings, *sensors):
    kept = [k for k, name in enumerate(recordings[0].sensors) if name not in sensors]
    return [
        replace(one, sensors=tuple(one.sensors[k] for k in kept), values=one.values[:, kept])
        for one in recordings
    ]


def misses(plant, recording):
    rules = derive_rules(plant, recording.sensors)
    found = pd.DataFrame(residuals(rules, recording.values, 3600), columns=[rule.kind for rule in rules])
    return found.mean().abs()


@pytest.fixture(scope="module")
def blank():
    return load_plant("substation")


@pytest.fixture(scope="module")
def year(substation):
    return history(substation(circuits={"heating": {"setback_days": ["sun"]}}))


@pytest.fixture(scope="module")
def found(blank, year):
    return identify(blank, year)


@pytest.fixture(scope="module")
def winter(substation):
    return history(substation(), (-8, -8), 1, seed=5)[0]


def test_it_finds_the_numbers_that_the_simulator_ran_on(found):
    circuit, heater = found.circuits["heating"], found.water_heaters["hot_water"]
    assert (circuit.setback_hours, circuit.setback_days, circuit.outdoor_lag_h) == ((21, 5), ("sun",), 2)
    numbers = (
        circuit.design_kw,
        circuit.design_drop_k,
        circuit.setback_k,
        circuit.summer_stop_c,
        circuit.ua_kw_k,
    )
    assert numbers == pytest.approx((240, 18, 6, 16, 18), rel=0.06)
    assert (heater.set_point_c, heater.mean_kw) == pytest.approx((57, 20), rel=0.05)
    assert circuit.curve_c(np.array([-4, 0, 12])) == pytest.approx([59.2, 55, 39], abs=0.2)


def test_what_was_left_out_stays_so_in_json_and_yaml(blank, found, tmp_path):
    assert Plant.model_validate_json(blank.model_dump_json()).circuits["heating"].lacks("design_kw")
    save_plant(found, tmp_path / "found.yaml")
    assert load_plant(tmp_path / "found.yaml") == Plant.model_validate_json(found.model_dump_json()) == found
    assert len(found.model_dump_json()) < 5000


def test_given_numbers_are_kept_and_update_lists_the_others(blank, year):
    given = blank.model_copy(update={"circuits": {"heating": blank.circuits["heating"].filled(ua_kw_k=25.0)}})
    update = update_plant(given, year[:3])
    listed = set(zip(update.changes["component"], update.changes["parameter"], strict=True))
    assert update.plant.circuits["heating"].ua_kw_k == 25
    assert ("heating", "design_kw") in listed
    assert ("heating", "ua_kw_k") not in listed


def test_unlogged_faults_gaps_and_absurd_readings_do_not_lead_it_astray(blank, substation, year, found):
    faulty = history(substation(), (0, 5), 1, faults=["bypass", "wrong_curve", "pump_failure"], seed=3)[1:]
    later = [replace(one, events=(), times=one.times + pd.Timedelta(weeks=52)) for one in faulty]
    spoilt = [replace(one, values=one.values.copy()) for one in year]
    spoilt[0].values[50:120], spoilt[1].values[::40, 4] = np.nan, 8e6
    circuit = identify(blank, spoilt + later).circuits["heating"]
    assert (circuit.design_kw, circuit.design_drop_k, circuit.ua_kw_k) == pytest.approx(
        (240, 18, 18), rel=0.12
    )


def test_logged_time_is_never_read(blank, year):
    logged = [replace(one, events=(Event(100, 199, "fouling"),)) for one in year[:3]]
    zeroed = [replace(one, values=one.values * (one.states() == "normal")[:, None]) for one in logged]
    assert identify(blank, zeroed) == identify(blank, logged)


def test_two_weeks_of_spring_carry_over_to_winter(blank, substation, winter):
    missed = misses(identify(blank, history(substation(), (7, 7), 1)), winter)
    assert (missed[["primary_return", "heating_curve", "network_supply"]] < 2).all()
    assert (missed[["radiator_flow", "daily_demand"]] < 12).all()


def test_a_summer_alone_leaves_the_heating_unjudged(blank, substation, winter):
    missed = misses(identify(blank, history(substation(), (28, 28), 1)), winter)
    assert missed[["primary_return", "heating_curve", "radiator_flow", "daily_demand"]].isna().all()
    assert missed["hot_water"] < 0.2


def test_a_blank_thermometer_means_no_hot_water(blank, substation, found):
    recordings = history(substation(water_heaters={"hot_water": {"installed": False}}), episodes=3)
    plant = identify(blank, recordings)
    assert not plant.water_heaters["hot_water"].installed
    assert [rule.name for rule in derive_rules(plant)] == [rule.name for rule in derive_rules(found)]
    assert np.isnan(misses(plant, recordings[0])["hot_water"])


def test_a_heat_meter_and_the_weather_suffice_for_the_primary_return(blank, year, winter):
    absent = "heating_set_point", "heating_supply", "heating_return", "hot_water_supply"
    missed = misses(identify(blank, without(year, *absent)), without([winter], *absent)[0])
    assert (missed[["primary_return", "daily_demand"]] < [1.5, 10]).all()


def test_it_finds_a_night_stop_that_the_set_point_does_not_show(blank, substation):
    stopping = {"night_stop": True, "set_point_shows_stops": False, "setback_k": 0}
    recordings = history(substation(circuits={"heating": stopping}), (-4, 8), 3)
    circuit = identify(blank, recordings).circuits["heating"]
    assert (circuit.night_stop, circuit.set_point_shows_stops, circuit.setback_hours) == (
        True,
        False,
        (21, 5),
    )


def test_two_circuits_each_get_their_own_curve_and_size(substation):
    sensors = {
        f"floor {what}": {"measures": what, "at": "floor"}
        for what in ("set_point", "supply_temperature", "return_temperature", "flow")
    }
    floor = {"design_kw": 60, "design_drop_k": 7, "curve": [[-12, 40], [20, 24]], "ua_kw_k": 4}
    truth = substation(circuits={"floor": floor}, sensors=sensors)
    blank = plant_from(truth.model_dump(by_alias=True) | {"circuits": {"heating": {}, "floor": {}}})
    found = identify(blank, history(truth, episodes=4)).circuits
    assert (found["heating"].design_kw, found["floor"].design_kw) == pytest.approx((240, 60), rel=0.08)


def test_recordings_of_several_assets_are_refused(blank, year):
    with pytest.raises(InputError, match="several assets"):
        identify(blank, [year[0], replace(year[0], name="other")])
