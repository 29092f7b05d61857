"""Substations alone and in a network, and energy devices."""

from dataclasses import replace

import numpy as np
import pytest

from faultgraph.errors import InputError
from faultgraph.plant import check_plant, derive_rules, load_plant, residuals, tolerances
from faultgraph.simulation import Conditions, Fault, Simulator, draw_conditions, simulate
from faultgraph.simulation.substation.duty import Traits

NETWORK = {
    "sources": {"plant": {"supply_c": 86, "weather_slope": 1.1}},
    "pumps": {"pump": {"at": "plant", "head_kpa": 200}},
    "pipes": {"main": {"from": "plant", "to": "substation", "length_m": 300, "diameter_mm": 54.5}},
    "sensors": {"sent": {"measures": "flow", "at": "pump"}},
}


def last_row(plant, *faults, outdoor_c=0.0):
    """After two days at noon in steady weather, without hot water; in inside units."""
    simulator, steady = Simulator(plant, 3600.0), np.ones((1, 48))
    conditions = Conditions(outdoor_c * steady, 0 * steady[..., None], np.ones(1), hour_of_week=12 * steady)
    values = simulator.true_values(conditions, [faults])[0, -1]
    return dict(zip(simulator.meters.sensors, values, strict=True))


@pytest.mark.parametrize(
    ("fault", "ua_share"),
    [(None, 1), (("fouling", 0.6), 0.4), (("valve_stuck", 0.5), 1), (("pump_failure", 0.4), 1)],
)
def test_the_exchanger_keeps_the_textbook_effectiveness(substation, fault, ua_share):
    plant = substation(sensors={"circulated": {"measures": "flow", "at": "heating"}})
    row = last_row(plant, *([Fault(fault[0], "heating", fault[1], onset=10)] if fault else []))
    least, most = sorted(4.19 * row[name] for name in ("primary_flow", "circulated"))
    decay = np.exp(-ua_share * 18 * (row["heat"] / 240) ** 0.4 / least * (1 - least / most))
    effectiveness = (1 - decay) / (1 - least / most * decay)
    assert row["heat"] == pytest.approx(
        effectiveness * least * (row["primary_supply"] - row["heating_return"]), rel=3e-3
    )
    assert row["heat"] == pytest.approx(
        4.19 * row["circulated"] * (row["heating_supply"] - row["heating_return"])
    )
    assert row["heat"] == pytest.approx(
        4.19 * row["primary_flow"] * (row["primary_supply"] - row["primary_return"]), rel=1e-4
    )


def test_a_stuck_valve_keeps_its_share_of_the_flow(substation):
    healthy, stuck = (
        last_row(substation()),
        last_row(substation(), Fault("valve_stuck", "heating", 0.5, onset=30)),
    )
    assert stuck["primary_flow"] == pytest.approx(healthy["primary_flow"] / 2)
    assert stuck["heating_supply"] < healthy["heating_supply"] - 5 == 50


def test_thermostats_on_a_steady_flow_answer_a_warm_supply_with_a_warm_return(substation):
    simulator, steady = Simulator(substation(), 3600.0), np.ones((1, 48))

    def change(traits):
        conditions = Conditions(
            0 * steady, 0 * steady[..., None], np.ones(1), None, 12 * steady, traits=traits
        )
        faulty, healthy = simulator.pairs(conditions, [Fault("wrong_curve", "heating", 6, onset=5)])
        return dict(zip(simulator.meters.sensors, (faulty - healthy)[0, -1], strict=True))

    throttled, shut = (
        change(Traits(np.array([[0.06]]))),
        change(Traits(np.array([[0.0]]), np.array([[0.04]]))),
    )
    assert throttled["heating_return"] < 2 < 5 < shut["heating_return"]
    assert abs(shut["heat"]) < 0.04 * 150


def test_in_summer_a_leaking_valve_and_a_cold_outdoor_sensor_heat_the_circuit(substation):
    faults = [], [Fault("valve_leaking", "heating", 0.1, 5)], [Fault("outdoor_sensor", "outdoor", -10, 5)]
    healthy, leaking, misled = (last_row(substation(), *own, outdoor_c=22) for own in faults)
    assert (healthy["heating_set_point"], healthy["heat"]) == (20, 0)
    assert (leaking["heating_set_point"], leaking["heating_supply"] > 40) == (20, True)
    assert misled["heating_set_point"] == misled["heating_supply"] == pytest.approx(39)


def test_a_substation_runs_on_measured_weather_and_supply(substation):
    [weather] = simulate(substation(), 1, rows=2000, faults=[], seed=4)
    weather = replace(weather, values=weather.values + np.eye(9)[1] * 7)
    [run] = simulate(substation(), 1, faults=[], weather=weather)
    assert run.times.equals(weather.times)
    np.testing.assert_allclose(run.values[:, :2], weather.values[:, :2], atol=0.6)
    with pytest.raises(InputError, match="Ask for at most that many"):
        simulate(substation(), 1, rows=3000, weather=weather)


def test_in_a_network_its_rules_hold_and_a_weak_pump_starves_it(substation):
    plant = substation(**NETWORK)
    simulator = Simulator(plant, 600.0)
    conditions = draw_conditions(plant, 1, 40, 600.0, np.random.default_rng(0), (-10, -10))
    faulty, healthy = simulator.pairs(conditions, [Fault("pump_failure", "pump", 0.1, onset=20)])
    rules = [
        rule
        for rule in derive_rules(plant)
        if rule.kind in ("primary_return", "supply_control", "mass_balance")
    ]
    assert np.nanmax(abs(residuals(rules, healthy, 600) / tolerances(rules, healthy, 600))) < 0.5
    assert residuals(rules, faulty, 600)[0, -1, [rule.kind for rule in rules].index("supply_control")] < -5


def test_energy_devices_keep_their_laws_and_follow_the_network():
    plant = load_plant("energy-centre")
    [recording] = simulate(plant, 1, rows=120, faults=[])
    table, rules = recording.to_frame(), check_plant(plant, [recording]).rules.set_index("rule")
    assert set(table) == set(plant.sensors)
    assert (table.heat_pump_heat / table.heat_pump_power).mean() == pytest.approx(2.8, rel=0.01)
    stored_kw = 1000 * (table.store_level.iloc[-1] - table.store_level.iloc[0]) / (119 / 60)
    balance = table.recovered_heat + table.heat_pump_heat + table.boiler_heat - table.centre_heat - 3
    assert balance.mean() == pytest.approx(stored_kw, abs=2)
    assert table.boiler_power.min() > 0
    assert rules.loc[["grid at cable", "power balance at switchboard"], "confidence"].tolist() == [1, 1]
