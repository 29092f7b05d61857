"""Each part of the simulator against its formula, written out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.errors import InputError
from faultgraph.plant import load_plant, plant_from
from faultgraph.simulation import ConvergenceError, Fault, Simulator, draw_conditions, simulate
from faultgraph.simulation.network import hydraulics

SMALL = {
    "sources": {"plant": {"supply_c": 80, "lag_min": 0}},
    "pumps": {"pump": {"at": "plant", "head_kpa": 300}},
    "pipes": {"main": {"from": "plant", "to": "house", "length_m": 600, "diameter_mm": 50}},
    "buildings": {"house": {"design_kw": 200}},
    "sensors": {
        "flow": {"measures": "flow", "at": "house"},
        "supply": {"measures": "supply_temperature", "at": "house"},
        "heat": {"measures": "heat", "at": "house"},
    },
}


def run(plant, conditions, fault=None):
    simulator = Simulator(plant)
    return pd.DataFrame(simulator.readings(conditions, [fault])[0], columns=simulator.meters.sensors)


def test_steady_state_keeps_the_design_laws(two_buildings, calm):
    now = run(two_buildings, calm(two_buildings, rows=30)).iloc[-1]
    assert now.T_supply == pytest.approx(78)
    assert now.DP_pump == pytest.approx(420 - 4 * now.F_main**2)
    assert (now.B1_heat, now.B2_heat) == pytest.approx((320 * 18 / 30, 210 * 18 / 30), rel=2e-3)
    log_mean = (now.B1_T_supply - now.B1_T_return) / np.log((now.B1_T_supply - 20) / (now.B1_T_return - 20))
    assert now.B1_heat == pytest.approx(320 * log_mean / 47, rel=2e-3)
    cooling = np.exp(-0.25 * (650 / now.F_main + 180 / now.B1_flow) / 4190)
    assert now.B1_T_supply == pytest.approx(8 + 70 * cooling, abs=0.02)


def test_radiators_follow_their_exponent(calm):
    sensors = SMALL["sensors"] | {"back": {"measures": "return_temperature", "at": "house"}}
    house = {"design_kw": 200, "radiator_exponent": 1.3}
    plant = plant_from(SMALL | {"buildings": {"house": house}, "sensors": sensors})
    now = run(plant, calm(plant)).iloc[0]
    log_mean = (now.supply - now.back) / np.log((now.supply - 20) / (now.back - 20))
    assert (now.heat, 200 * (log_mean / 47) ** 1.3) == pytest.approx((120, 120), rel=2e-3)


def test_a_front_arrives_when_the_water_does(calm):
    house = {"design_kw": 200, "fixed_drop_k": 30, "no_heat_outdoor_c": 18}
    plant = plant_from(
        SMALL | {"sources": {"plant": {"weather_slope": 1, "lag_min": 0}}, "buildings": {"house": house}}
    )
    conditions = calm(plant, rows=50)
    conditions.outdoor_c[:, 5:] = -10
    rows = run(plant, conditions)
    halfway = np.interp((rows.supply[0] + rows.supply[49]) / 2, rows.supply, rows.index)
    assert halfway - 4.5 == pytest.approx(978 * np.pi * 0.025**2 * 600 / rows.flow[0] / 60, abs=0.3)


def test_an_exchanger_holds_its_set_point_and_passes_on_all_its_heat(calm):
    exchanger = {"from": "house", "to": "inner", "ua_kw_k": 30, "design_flow_kg_s": 2, "supply_c": 65}
    plant = plant_from(
        SMALL
        | {
            "exchangers": {"station": exchanger},
            "pumps": SMALL["pumps"] | {"circulator": {"at": "station", "head_kpa": 100}},
            "buildings": {"flats": {"at": "inner", "design_kw": 150}},
            "sensors": {
                "given": {"measures": "heat", "at": "station"},
                "taken": {"measures": "heat", "at": "flats"},
                "supply": {"measures": "supply_temperature", "at": "flats"},
            },
        }
    )
    np.testing.assert_allclose(run(plant, calm(plant, rows=20)).iloc[[0, -1]], [[90, 90, 65]] * 2, rtol=5e-3)


def test_a_source_gives_no_more_than_its_capacity(calm):
    sensors = {"heat": {"measures": "heat", "at": "plant"}}
    plant = plant_from(SMALL | {"sources": {"plant": {"capacity_kw": 80}}, "sensors": sensors})
    assert run(plant, calm(plant, rows=10)).heat.iloc[-1] == pytest.approx(80, rel=0.05)


def test_water_stands_and_cools_when_no_heat_is_wanted(calm):
    plant = plant_from(SMALL | {"buildings": {"house": {"design_kw": 200, "fixed_drop_k": 30}}})
    conditions = calm(plant, rows=60)
    conditions.demand_kw[:, 5:] = 0
    rows = run(plant, conditions)
    assert rows.flow[59] == pytest.approx(0, abs=1e-4)
    cooling = np.exp(-0.25 * 50 * 60 / (978 * np.pi * 0.025**2 * 4190))
    assert rows.supply[59] - 8 == pytest.approx((rows.supply[9] - 8) * cooling, rel=2e-3)


def test_a_failed_pump_reverses_the_flow_in_a_ring(calm):
    plant = load_plant("ring")
    simulator = Simulator(plant)
    first, *_, last = simulator.states(calm(plant, rows=12), [Fault("pump_failure", "pump_west", 0.4, 3)])
    pipe, pump = (simulator.network.index[name] for name in ("supply_northwest", "pump_west"))
    assert first.flow_kg_s[pipe, 0] > 0 > last.flow_kg_s[pipe, 0]
    assert last.flow_kg_s[pump, 0] == pytest.approx(0, abs=1e-3)


def test_faults_follow_their_equations(two_buildings, calm):
    conditions = calm(two_buildings, rows=40)
    before = run(two_buildings, conditions).iloc[9]

    def after(*fault):
        return run(two_buildings, conditions, Fault(*fault, onset=10, growth=5)).iloc[-1]

    assert after("valve_stuck", "V1", 0.7).B1_valve == pytest.approx(0.7 * before.B1_valve)
    now = after("pump_failure", "pump", 0.5)
    assert now.DP_pump == pytest.approx(0.5 * (420 - 4 * now.F_main**2), rel=1e-5)
    now = after("leak", "supply_main", 0.2)
    assert now.F_main - now.B1_flow - now.B2_flow == pytest.approx(0.2 * before.F_main)
    assert after("sensor_drift", "T_return", -3).T_return == pytest.approx(before.T_return - 3, abs=0.02)
    now = after("blockage", "supply_main", 0.2)
    resistances = [(row.DP_pump - row.DP_split) / row.F_main**2 for row in (before, now)]
    assert resistances[1] / resistances[0] == pytest.approx((1 + 0.8**-5) / 2, rel=1e-3)


def test_a_pair_differs_only_by_its_fault(two_buildings):
    rng = np.random.default_rng(0)
    conditions = draw_conditions(two_buildings, 1, 30, 60.0, rng)
    faulty, healthy = Simulator(two_buildings).pairs(conditions, [Fault("leak", "supply_main", 0.3, 20)], rng)
    np.testing.assert_allclose(faulty[:, :20], healthy[:, :20])
    assert faulty[0, 20, 3] > 1.1 * healthy[0, 20, 3]


def test_known_openings_overrule_the_control(two_buildings, calm):
    conditions = replace(calm(two_buildings, rows=3), opening=np.tile([0.3, np.nan], (1, 3, 1)))
    now = run(two_buildings, conditions).iloc[-1]
    assert (now.B1_valve, now.B2_heat) == pytest.approx((30, 126), rel=2e-3)


def test_sensors_read_in_their_own_units(calm):
    sensors = SMALL["sensors"] | {
        "litres": {"measures": "flow", "at": "house", "unit": "l/h"},
        "fahrenheit": {"measures": "supply_temperature", "at": "house", "unit": "°F"},
    }
    plant = plant_from(SMALL | {"sensors": sensors})
    now = run(plant, calm(plant)).iloc[0]
    assert (now.litres, now.fahrenheit) == pytest.approx((now.flow * 3600 / 0.978, 1.8 * now.supply + 32))


def test_no_convergence_is_a_named_error(two_buildings, calm, monkeypatch):
    monkeypatch.setattr(hydraulics, "MAX_ITERATIONS", 1)
    with pytest.raises(ConvergenceError, match="does not settle"):
        run(two_buildings, calm(two_buildings))


def test_episodes_cover_every_state_and_repeat_with_the_seed(two_buildings):
    first, again, other = (simulate(two_buildings, 6, rows=16, seed=seed) for seed in (1, 1, 2))
    events = pd.DataFrame([vars(event) for recording in first for event in recording.events])
    assert len(first) == 36
    assert all(recording.generated for recording in first)
    components = {"valve_stuck": 2, "pump_failure": 1, "leak": 1, "sensor_drift": 6, "blockage": 3}
    assert events.groupby("fault").component.nunique().to_dict() == components
    np.testing.assert_array_equal(first[-1].values, again[-1].values)
    assert not np.allclose(first[-1].values, other[-1].values)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"episodes": 10**7}, "the limit is"),
        ({"rows": 2}, "at least 8 rows"),
        ({"step": "60"}, "not a duration"),
        ({"faults": ["fire"]}, '"fire" cannot be made'),
    ],
)
def test_impossible_requests_are_refused(two_buildings, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(two_buildings, **options)


def test_a_fault_at_the_wrong_component_is_refused(two_buildings, calm):
    with pytest.raises(InputError, match="Use one of: V1, V2"):
        run(two_buildings, calm(two_buildings), Fault("valve_stuck", "pump", 0.5, 0))
