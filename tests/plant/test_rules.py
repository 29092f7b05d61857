import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.plant import (
    Plant,
    built_in_plants,
    derive_rules,
    load_plant,
    memory,
    plant_from,
    residuals,
    tolerances,
)
from faultgraph.simulation import Simulator, draw_conditions, simulate

HABITS = ("demand", "supply_control", "valve_travel")


def noiseless(plant, rows=90):
    simulator = Simulator(plant, 60.0)
    values = simulator.readings(draw_conditions(plant, 2, rows, 60.0, np.random.default_rng(0), (-5, 5)))
    return simulator.meters.sensors, values


def steady(plant):
    simulator = Simulator(plant, 60.0)
    conditions = draw_conditions(plant, 2, 1, 60.0, np.random.default_rng(0), (-5, 5))
    state = simulator.solver.steady(conditions)
    values = simulator.solver.read(state, conditions.outdoor_c[:, 0])
    return simulator.meters.sensors, simulator.meters.to_readings(values[:, None])


def by_name(plant, **readings):
    rules = derive_rules(plant, list(readings))
    values = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, readings.values())))
    return dict(zip((rule.name for rule in rules), residuals(rules, values).T, strict=True))


def test_residuals_match_the_formulas_written_out(plant):
    found = by_name(
        plant,
        F_main=3,
        B1_flow=1.5,
        B2_flow=1.1,
        DP_pump=370,
        DP_split=300,
        B1_valve=60,
        B1_T_supply=80,
        B1_T_return=40,
        B1_heat=260,
    )

    def pipes_kpa(length, diameter, flow):  # Darcy and Weisbach, there and back
        speed = flow / 978 / (np.pi * diameter**2 / 4)
        return 2 * 0.021 * length / diameter * 978 * speed**2 / 2 / 1000

    valve_kpa = 100 * 0.978 * (1.5 / 978 * 3600 / (16 * 30**-0.4)) ** 2
    building_kpa = 25 * (1.5 / (320 / 4.19 / 40)) ** 2
    expected = {
        "mass balance at pump": 0.4,
        "valve travel at V1": 0,
        "pump curve at pump": 370 - (420 - 4 * 9),
        "pressure drop at main": 70 - pipes_kpa(650, 0.0703, 2.6),
        "valve law at V1": 300 - pipes_kpa(180, 0.0545, 1.5) - valve_kpa - building_kpa,
        "heat balance at B1": 260 - 1.5 * 4.19 * 40,
        "radiator law at B1": 40 - (20 + 60 * np.exp(-320 / 47 / (1.5 * 4.19))),
    }
    assert {name: value.item() for name, value in found.items()} == pytest.approx(expected, abs=1e-3)


def test_a_front_arrives_when_the_pipes_have_been_flushed(plant):
    sent = np.where(np.arange(60) < 10, 70.0, 80.0)
    arriving = -by_name(plant, T_supply=sent, B1_T_supply=0, B1_flow=1.5, B2_flow=1)[
        "pipe loss at B1_T_supply"
    ]
    minutes = 978 * np.pi / 4 * (650 * 0.0703**2 / 2.5 + 180 * 0.0545**2 / 1.5) / 60
    kept = np.exp(-0.25 * (650 / 2.5 + 180 / 1.5) / 4190)
    assert arriving[[0, -1]] == pytest.approx(8 + np.array([62, 72]) * kept, abs=1e-3)
    assert np.argmax(arriving > arriving.mean()) == pytest.approx(10 + minutes, abs=1)


def test_a_broken_rule_reads_as_a_sentence(plant):
    balance = derive_rules(plant)[0]
    assert balance.sentence(0.4) == "0.4 kg/s more leaves the pump than reaches the buildings"
    assert balance.sentence(-123.4) == "120 kg/s less leaves the pump than reaches the buildings"


@pytest.mark.parametrize("name", sorted(set(built_in_plants()) - {"substation"}))
def test_the_laws_hold_on_the_simulator(name):
    plant = load_plant(name)
    sensors, values = noiseless(plant)
    laws = [rule for rule in derive_rules(plant, sensors) if rule.kind not in HABITS]
    misfit = abs(residuals(laws, values) / tolerances(laws, values))
    assert len(laws) >= 8
    assert np.median(misfit, axis=1).max() < 0.25


@pytest.fixture(scope="module")
def ring():
    plant = load_plant("ring")
    return plant, *noiseless(plant, rows=30)


@given(st.data())
def test_the_laws_hold_whichever_sensors_are_absent(ring, data):
    plant, sensors, values = ring
    kept = data.draw(st.permutations(range(len(sensors))))[: data.draw(st.integers(6, len(sensors)))]
    rules = derive_rules(plant, [sensors[column] for column in kept])
    laws = [r for r in rules if r.kind not in HABITS and all(aspect != "guess" for aspect, _ in r.premises)]
    first = values[:, :1, kept]
    assert np.isfinite(residuals(rules, values[..., kept])).all()
    assert (abs(residuals(laws, first)) < 0.3 * tolerances(laws, first)).all()


@st.composite
def networks(draw):
    """A random tree with pipes written either way round, and perhaps a ring."""
    count = draw(st.integers(2, 5))
    places = ["s", *(f"b{n}" for n in range(count))]
    ends = [(places[draw(st.integers(0, n))], places[n + 1]) for n in range(count)]
    ends += draw(st.lists(st.permutations(places).map(lambda order: order[:2]), max_size=1))
    pipes = {
        f"p{n}": dict(
            zip(("from", "to"), draw(st.permutations(pair)), strict=True),
            length_m=draw(st.integers(20, 200)),
            diameter_mm=50,
        )
        for n, pair in enumerate(ends)
    }
    quantities = "flow", "supply_temperature", "return_temperature", "differential_pressure"
    return plant_from(
        {
            "sources": {"s": {"supply_c": 85}},
            "pumps": {"pump": {"at": "s", "head_kpa": 300}},
            "pipes": pipes,
            "buildings": {name: {"design_kw": draw(st.integers(50, 150))} for name in places[1:]},
            "sensors": {f"{at} {what}": {"measures": what, "at": at} for at in places for what in quantities},
        }
    )


@given(networks())
def test_the_laws_hold_on_random_networks(plant):
    sensors, values = steady(plant)
    rules = derive_rules(plant, sensors)
    assert len(rules) >= 3 * len(plant.buildings) + 4
    assert (abs(residuals(rules, values)) < 0.02 * tolerances(rules, values)).all()


def test_the_laws_hold_with_boosters_throttles_bypasses_and_gauges(edited):
    plant = edited(
        pipes={"branch2": {"from": "boosted"}, "branch1": {"from": "throttled"}},
        pumps={
            "booster": {"from": "split", "to": "boosted", "head_kpa": 40},
            "second": {"at": "source", "head_kpa": 420, "droop_kpa_per_kg2_s2": 9},
        },
        valves={
            "throttle": {
                "from": "split",
                "to": "throttled",
                "kvs_m3_h": 20,
                "characteristic": "linear",
                "opening": 0.5,
            }
        },
        buildings={"B1": {"bypass_kg_h": 200}, "B2": {"radiator_exponent": 1.3}},
        sensors={
            "F_main": {"at": "source"},
            "sent": {"measures": "supply_pressure", "at": "source"},
            "left": {"measures": "supply_pressure", "at": "B2"},
        },
    )
    sensors, values = steady(plant)
    laws = [rule for rule in derive_rules(plant, sensors) if rule.kind not in HABITS]
    assert {"pump curve at booster", "pump curve at pump", "valve law at V1"} <= {rule.name for rule in laws}
    assert (abs(residuals(laws, values)) < 0.05 * tolerances(laws, values)).all()


@pytest.mark.parametrize("name", ["two-buildings", "ring", "energy-centre"])
def test_tensors_give_what_arrays_give_and_a_true_gradient(name):
    plant = load_plant(name)
    recording = simulate(plant, 1, rows=40, faults=[])[0]
    rules, values = derive_rules(plant, recording.sensors), recording.values
    single = residuals(rules, torch.tensor(values, dtype=torch.float32))
    assert single.dtype == torch.float32
    np.testing.assert_allclose(single, residuals(rules, values), atol=0.02)
    tensor = torch.tensor(values, requires_grad=True)
    residuals(rules, tensor).sum().backward()
    nudge = 1e-8 * values * np.random.default_rng(0).standard_normal(values.shape)
    change = (residuals(rules, values + nudge) - residuals(rules, values - nudge)).sum() / 2
    assert (tensor.grad.numpy() * nudge).sum() == pytest.approx(change, rel=1e-3)


@given(step_s=st.sampled_from([60, 100, 600, 3600]), slowing=st.sampled_from([1, 0.1, 0]), gaps=st.booleans())
def test_a_residual_needs_only_its_row_and_its_memory(plant, episodes, step_s, slowing, gaps):
    rules, values = derive_rules(plant), episodes[0].values.copy()
    values[:, [sensor.measures == "flow" for sensor in plant.sensors.values()]] *= slowing
    if gaps:
        values[20:215][np.random.default_rng(0).random((195, 16)) < 0.3] = np.nan
    whole = residuals(rules, values, step_s)
    assert memory(rules, step_s) == max(rule.memory(step_s) for rule in rules) < 220
    for number, rule in enumerate(rules):
        alone = rule.residual(values[220 - rule.memory(step_s) : 221], step_s)
        assert alone[-1] == pytest.approx(whole[220, number], abs=1e-6)


def test_a_missing_reading_blanks_its_own_rules_in_its_own_row(plant, episodes):
    rules, values = derive_rules(plant), torch.tensor(episodes[0].values)
    values[50, list(plant.sensors).index("T_supply")] = np.nan
    found = residuals(rules, values.requires_grad_())
    found.nansum().backward()
    assert found.isnan().nonzero().tolist() == [
        [50, k] for k, rule in enumerate(rules) if "T_supply" in rule.sensors
    ]
    assert values.grad.isfinite().all()


def test_units_do_not_change_a_residual(plant, edited, episodes):
    other = edited(
        sensors={"T_supply": {"unit": "°F"}, "F_main": {"unit": "m³/h"}, "DP_pump": {"unit": "bar"}}
    )
    values = episodes[0].values.copy()
    values[:, [1, 3, 4]] = values[:, [1, 3, 4]] * [1.8, 3600 / 978, 0.01] + [32, 0, 0]
    np.testing.assert_allclose(
        residuals(derive_rules(other), values), residuals(derive_rules(plant), episodes[0].values), atol=1e-8
    )


def test_the_smallest_drift_of_any_thermometer_breaks_a_rule(plant, episodes):
    rules = derive_rules(plant)
    for column, sensor in enumerate(plant.sensors.values()):
        if sensor.measures in ("supply_temperature", "return_temperature"):
            values = episodes[0].values + 1.5 * (np.arange(16) == column)
            assert (abs(residuals(rules, values).mean(0)) > tolerances(rules, values).mean(0)).any()


@pytest.mark.parametrize(("opening", "minutes"), [(50, 45), (100, 0), (0, 0)])
def test_a_valve_is_at_rest_only_as_far_as_it_was_seen_and_could_move(plant, opening, minutes):
    rest = by_name(plant, B1_valve=np.full(60, opening))["valve travel at V1"]
    assert rest[[0, -1]].tolist() == [0, minutes]


def test_twin_sensors_and_a_pressure_rating_give_rules(edited):
    plant = edited(
        sensors={"spare": {"measures": "flow", "at": "pump"}}, manifolds={"split": {"max_pressure_kpa": 300}}
    )
    found = by_name(plant, F_main=2, spare=2.5, DP_split=340)
    assert (found["agreement at spare"], found["pressure limit at split"]) == (0.5, 40)


def test_a_start_in_the_midst_of_a_change_is_skipped_and_not_misjudged(plant):
    rules, values = [rule for rule in derive_rules(plant) if rule.unit == "K"], noiseless(plant, 160)[1][0]
    values[:100, 1] += 10  # the supply falls by 10 K just before the cut
    whole, cut = residuals(rules, values)[100:], values[100:]
    assert abs(residuals(rules, cut) - whole).max() > 5
    skipped = residuals(rules, cut, skip_start=True)
    assert np.nanmax(abs(skipped - whole)) < 0.8
    assert np.isfinite(skipped[45:]).all()
    assert np.isfinite(residuals(derive_rules(plant)[:1], cut, skip_start=True)).all()  # the mass balance
    padded = np.vstack([np.full((300, 16), np.nan), cut])
    np.testing.assert_allclose(residuals(rules, padded, skip_start=True)[300:], skipped, atol=1e-6)


def test_a_plant_from_the_first_release_gives_the_residuals_that_it_gave():
    saved = json.loads((Path(__file__).parent / "release-0.1.0.json").read_text("utf-8"))
    rules = derive_rules(Plant.model_validate(saved["plant"]), saved["sensors"])
    assert {rule.name: rule.memory(300) for rule in rules} == saved["memory"]
    np.testing.assert_allclose(
        residuals(rules, np.array(saved["values"]), 300), saved["residuals"], atol=1e-5
    )
