"""A substation's laws, its rules, and what they tell of each fault."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from faultgraph.errors import InputError
from faultgraph.plant import (
    KnowledgeGraph,
    assess,
    check_plant,
    derive_rules,
    load_plant,
    memory,
    residuals,
    separability,
    tolerances,
)
from faultgraph.plant.components.heat_transfer import other_end_k
from faultgraph.plant.graph.assessment import sound_inputs
from faultgraph.simulation import simulate

MORE_SENSORS = {
    "outlet": {"measures": "primary_return_temperature", "at": "heating"},
    "valve": {"measures": "opening", "at": "heating"},
}
SIZES = {
    "fouling": 0.6,
    "valve_stuck": 0.5,
    "valve_leaking": 0.3,
    "valve_hunting": 0.6,
    "pump_failure": 0.4,
    "charging_pump_failure": 0.5,
    "wrong_curve": 7,
    "wrong_schedule": -8,
    "wrong_clock": 4,
    "bypass": 0.1,
    "outdoor_sensor": -8,
    "hot_water_cold": 10,
    "hot_water_hot": 8,
    "meter_error": 0.3,
    "swapped_thermometers": 1,
}


@pytest.fixture(scope="module")
def struck(substation):
    """A plant whose faults each have one size, and a winter's episode of each."""
    faults = {
        name: {"severity": [size, size], "least": 0, "growth_min": [0, 0]} for name, size in SIZES.items()
    }
    faults["meter_error"]["at"] = "heat"
    plant = substation(faults=faults, water_heaters={"hot_water": {"tank_l": 400}})
    episodes = simulate(plant, 1, rows=240, faults=list(SIZES), outdoor_c=(0, 0))
    return plant, {one.states()[-1]: one for one in episodes}


def clock_of(recording):
    return 24 * recording.times[-1].day_of_week + recording.times[-1].hour


def log_mean(first, second):
    return (first - second) / np.log(first / second)


@given(st.floats(1, 60), st.floats(0.05, 200))
def test_the_other_end_inverts_the_log_mean(first, second):
    mean = log_mean(first, second) if abs(first - second) > 1e-6 else first
    assert other_end_k(np.array([first]), np.array([mean])) == pytest.approx(second, rel=1e-3)


def test_residuals_match_the_formulas_written_out(substation):
    plant = substation(
        circuits={"heating": {"outdoor_lag_h": 0}}, water_heaters={"hot_water": {"installed": False}}
    )
    readings = {
        "outdoor": 0, "primary_supply": 90, "primary_return": 47, "primary_flow": 3000, "heat": 150,
        "heating_set_point": 58, "heating_supply": 57, "heating_return": 42,
    }  # fmt: skip
    rules = derive_rules(plant, list(readings))
    found = residuals(rules, np.tile(list(readings.values()), (30, 1)), 3600)[-1]
    ua = 18 * (150 / 240) ** 0.4
    sound_return = brentq(lambda back: ua * log_mean(90 - 57, back - 42) - 150, 42.001, 70)
    radiated = 240 * (log_mean(37, 22) / log_mean(67.6 - 20, 49.6 - 20)) ** 1.3
    carried = 3000 / 3600 * 0.978 * 4.19 * 43
    expected = {
        "network_supply": 90 - (104 - 32 * 16 / 28),
        "heat_balance": 100 * (150 / carried - 1),
        "radiator_heat": 100 * (150 / radiated - 1),
        "primary_return": 47 - sound_return,
        "heating_curve": 3,
        "supply_control": -1,
        "radiator_flow": 100 * (radiated / 15 / (240 / 18 * np.exp(-0.02 * 2)) - 1),
        "apparent_ua": 100 * (150 / log_mean(33, 5) / ua - 1),
    }
    by_kind = {rule.kind: value for rule, value in zip(rules, found, strict=True)}
    assert {kind: by_kind[kind] for kind in expected} == pytest.approx(expected, abs=0.01)


def test_faults_break_the_rules_that_the_graph_says_and_health_breaks_none(struck):
    plant, episodes = struck
    graph = KnowledgeGraph(plant)
    for fault, recording in episodes.items():
        given = graph.rules, recording.values, 3600
        strain = np.nan_to_num(residuals(*given, clock=clock_of(recording)) / tolerances(*given))[-72:]
        broken = {rule.name for rule, size in zip(graph.rules, strain.mean(0), strict=True) if abs(size) > 1}
        foretold = graph.breaks(fault, recording.events[0].component) if recording.events else []
        assert bool(broken & set(foretold)) == (fault not in ("normal", "valve_leaking")), fault
        assert not broken or fault != "normal"


@pytest.mark.parametrize(
    ("fault", "component", "words", "size"),
    [
        ("fouling", "heating", "UA down {}%", 60),
        ("pump_failure", "heating", "flow down {}%", 60),
        ("wrong_curve", "heating", "set point {} K too high", 7),
        ("outdoor_sensor", "outdoor", "reads {} K low", 8),
        ("hot_water_cold", "hot_water", "water {} K too cold", 10),
        ("meter_error", "heat", "reads {}% high", 30),
        ("bypass", "substation", ", {}% of the design flow", 10),
        ("wrong_schedule", "heating", "was set back {} h shorter", 8),
    ],
)
def test_an_alarm_gets_its_component_and_physical_size(struck, fault, component, words, size):
    plant, episodes = struck
    found = assess(plant, fault, episodes[fault].values[-100:], episodes[fault].sensors, 3600)
    number = re.search(words.format(r"([\d.]+)"), found.size)
    assert (found.component, float(number[1])) == (component, pytest.approx(size, rel=0.12))
    assert found.check.startswith("Check ")


@pytest.mark.parametrize("counts", [0, 1])
def test_swapped_thermometers_read_each_other_s_water_and_no_heat_or_heat_backwards(substation, counts):
    plant = substation(faults={"swapped_thermometers": {"severity": [counts, counts]}})
    [_, episode] = simulate(plant, 1, rows=120, faults=["swapped_thermometers"], outdoor_c=(0, 0))
    table = episode.to_frame()[episode.events[0].first :]
    cooling_k = table.primary_return - table.primary_supply
    carried_kw = table.primary_flow / 3600 * 0.978 * 4.19 * cooling_k
    assert cooling_k.min() > 20
    assert table.heat.sum() == pytest.approx(-counts * carried_kw.sum(), rel=0.01)
    found = assess(plant, "swapped_thermometers", table.to_numpy(), episode.sensors, 3600)
    assert (found.component, found.size) == (
        "heat",
        f"return reads {cooling_k.median():.0f} K above the supply",
    )


@pytest.mark.parametrize("schedule", [{}, {"setback_days": "sun"}, {"night_stop": True, "setback_k": 0}])
@pytest.mark.parametrize(
    ("fault", "hours", "moved"), [("wrong_clock", 3, 3), ("wrong_clock", -5, 5), ("wrong_schedule", 5, 0)]
)
def test_a_setback_that_has_moved_breaks_a_rule_by_as_many_hours(substation, schedule, fault, hours, moved):
    plant = substation(
        substations={"substation": {"tolerances": {}}},
        circuits={"heating": schedule},
        faults={fault: {"severity": [hours, hours]}},
    )
    healthy, episode = simulate(plant, 1, rows=400, faults=[fault], outdoor_c=(0, 0))
    rules = [rule for rule in derive_rules(plant) if rule.kind == "setback_time"]
    assert np.nanmax(residuals(rules, healthy.values, 3600, clock=clock_of(healthy))) == 0
    assert np.median(residuals(rules, episode.values, 3600, clock=clock_of(episode))[-168:]) == pytest.approx(
        moved
    )
    assert np.isnan(residuals(rules, episode.values, 3600)).all()
    conflicts = check_plant(plant, [replace(episode, events=())]).conflicts
    assert ("setback time at heating" in set(conflicts.rule)) == bool(moved)


def test_an_alarm_names_the_faults_that_its_readings_cannot_rule_out(struck):
    plant, episodes = struck

    def alike(fault, rows):
        return assess(plant, fault, episodes[fault].values[rows], episodes[fault].sensors, 3600).alike

    assert alike("hot_water_cold", np.s_[-100:]) == ("sensor_drift", "charging_pump_failure")
    assert "bypass" in alike("fouling", np.full(8, -1))  # at one load the two are the same
    assert alike("wrong_curve", np.s_[-100:]) == ()
    assert alike("valve_stuck", np.s_[-6:]) == ()  # a leaking valve would not leave the supply too cold


def test_a_substation_s_inputs_are_cleared_unless_a_rule_or_the_fault_s_name_doubts_them(substation):
    plant, sensors = (
        substation(),
        ["heat", "Outdoor", "heating_set_point", "primary_supply", "heating_supply"],
    )

    def cleared(suspect=None, **strains):
        found = {rule: strains.get(rule.kind, np.nan) for rule in derive_rules(plant)}
        return sorted(sound_inputs(plant, sensors, found, suspect))

    assert cleared(daily_demand=3, heating_curve=0.2) == [1, 2, 3]
    assert cleared("outdoor", daily_demand=3) == [2, 3]
    assert cleared(daily_demand=3, network_supply=0.8) == []
    assert cleared(daily_demand=0.9) == []


def test_a_fault_without_a_mode_gets_the_worst_rule(struck):
    plant, episodes = struck
    found = assess(plant, "unknown", episodes["hot_water_hot"].values, episodes["normal"].sensors, 3600)
    assert (found.component, found.size) == (
        "hot_water",
        "the water from hot_water is 8 K above its set point",
    )


def test_a_thermometer_at_the_exchanger_separates_fouling_from_a_bypass(substation):
    pair = {("fouling", "heating"), ("bypass", "substation")}
    found = separability(substation())
    assert any(pair <= set(group) for group in found.alike)
    assert (found.further.measures, found.further.at) == ("primary_return_temperature", "heating")
    assert not any(pair <= set(group) for group in separability(substation(sensors=MORE_SENSORS)).alike)


@given(st.data())
def test_rule_names_do_not_hang_on_what_was_identified(substation, data):
    known = substation(sensors=MORE_SENSORS)
    other = known.model_copy(
        update={
            "circuits": {"heating": known.circuits["heating"].filled(set_point_shows_stops=False)},
            "water_heaters": {"hot_water": known.water_heaters["hot_water"].filled(installed=False)},
        }
    )
    sensors = data.draw(st.lists(st.sampled_from(list(known.sensors)), unique=True, min_size=3))
    assert [rule.name for rule in derive_rules(known, sensors)] == [
        r.name for r in derive_rules(other, sensors)
    ]


def test_until_its_numbers_are_known_a_rule_gives_no_residual(struck):
    rules = derive_rules(load_plant("substation"))
    found = residuals(rules, struck[1]["normal"].values, 3600)
    assert {rule.kind for rule, own in zip(rules, found.T, strict=True) if np.isfinite(own).any()} == {
        "heat_balance",
        "supply_control",
        "hunting",
    }


@given(step_s=st.sampled_from([1800, 3600, 7200]), gaps=st.booleans())
def test_a_residual_needs_only_its_row_and_its_memory(substation, struck, step_s, gaps):
    rules = derive_rules(substation(substations={"substation": {"steady_draws": 0.7}}))
    values = struck[1]["bypass"].values.copy()
    if gaps:
        values[:-1][np.random.default_rng(0).random((239, 9)) < 0.03] = np.nan
    whole = residuals(rules, values, step_s)[-1]
    assert residuals(rules, values[-1 - memory(rules, step_s) :], step_s)[-1] == pytest.approx(
        whole, nan_ok=True
    )
    assert memory(rules, step_s) * step_s <= 60 * 3600


def test_tensors_give_what_arrays_give(struck):
    rules, values = derive_rules(struck[0]), struck[1]["fouling"].values
    np.testing.assert_allclose(
        residuals(rules, torch.tensor(values), 3600), residuals(rules, values, 3600), atol=1e-8
    )


def test_a_log_s_name_takes_the_place_of_the_built_in_one(substation):
    modes = substation(faults={"scaled": {"like": "fouling", "check": "Call the cleaners."}}).fault_modes
    assert "fouling" not in modes
    assert (modes["scaled"].severity, modes["scaled"].check) == ((0.25, 0.85), "Call the cleaners.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"circuits": {"floor": {"at": "substaton"}}}, 'no substation is named "substaton". Closest'),
        ({"substations": {"second": {}}}, "`at` is missing"),
        ({"circuits": {"heating": {"curve": [[60, -12], [30, 15]]}}}, r"each point as \[outdoor, supply\]"),
        ({"sensors": {"heat": {"at": "hot_water"}}}, '"hot_water" has no heat. Use one of'),
        ({"faults": {"fouling": {"at": "hot_water"}}}, 'fouling cannot happen at "hot_water"'),
        ({"faults": {"fouling": {"severity": [45, 75]}}}, "a share here, from 0 to 1"),
    ],
)
def test_mistakes_are_told(substation, change, message):
    with pytest.raises(InputError, match=message):
        substation(**change)
