"""Rules that a plant file binds straight to sensors: energy devices and users' relations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.errors import InputError
from faultgraph.plant import derive_rules, load_plant, plant_from, residuals, update_plant
from faultgraph.runtime.baselines.baseline import FittedPlant


def residual(plant, name, **readings):
    [rule] = [rule for rule in derive_rules(plant, list(readings)) if rule.name == name]
    values = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, readings.values()))).astype(float)
    np.testing.assert_allclose(rule.residual(torch.tensor(values)), rule.residual(values), atol=1e-9)
    return rule.residual(values)[-1]


def related(relation):
    return plant_from({"sensors": {"a": None, "b": None, "FT-1 = x": None}, "rules": {"mine": relation}})


@pytest.fixture(scope="module")
def centre():
    return load_plant("energy-centre")


@pytest.mark.parametrize(
    ("rule", "readings", "expected"),
    [
        ("heat pump at heat_pump", {"heat_pump_power": 100, "heat_pump_heat": 250}, -30),
        ("boiler at boiler", {"boiler_power": 100, "boiler_heat": 99}, 1),
        ("gas turbine at turbine", {"gas_flow": 36, "turbine_power": 141.3}, 0),
        ("hub at recovery, recovered_heat", {"turbine_power": 100, "recovered_heat": 150}, -10),
        (
            "power balance at switchboard",
            {
                "turbine_power": 90,
                "grid_power": 20,
                "heat_pump_power": 30,
                "boiler_power": 40,
                "campus_power": 25,
                "cable_loss": 5,
            },
            10,
        ),
        (
            "storage at store",
            {
                "recovered_heat": 100,
                "heat_pump_heat": 50,
                "boiler_heat": 0,
                "centre_heat": 80,
                "store_level": 1 + 0.001 * np.arange(99),
            },
            150 - 80 - 3 - 60,
        ),
    ],
)
def test_device_laws(centre, rule, readings, expected):
    assert residual(centre, rule, **readings) == pytest.approx(expected, abs=1e-6)


def test_grid_loss_is_the_double_sum_over_the_admittance_matrix(centre):
    volts, angles = np.array([400, 394]), np.radians([0, -0.4])
    admittance = np.array([[1, -1], [-1, 1]]) / (0.012 + 0.009j)
    terms = np.outer(volts, volts) * abs(admittance) * np.cos(np.angle(admittance) - angles[:, None] + angles)
    readings = {"intake_voltage": 400, "board_voltage": 394, "intake_angle": 0, "board_angle": -0.4}
    assert residual(centre, "grid at cable", cable_loss=0, **readings) == pytest.approx(-terms.sum() / 1000)


@pytest.mark.parametrize(("hot_out", "log_mean"), [(50, 10 / np.log(2)), (60, 20)])
def test_an_exchanger_passes_ua_times_the_log_mean(hot_out, log_mean):
    ends = {"hot_in": 90, "hot_out": hot_out, "cold_in": 40, "cold_out": 70}
    sensors = {name: {"measures": "temperature"} for name in ends} | {"heat": {"measures": "heat"}}
    device = {"type": "exchanger", "ua_kw_k": 5} | {name: name for name in sensors}
    plant = plant_from({"sensors": sensors, "devices": {"hx": device}})
    assert residual(plant, "exchanger at hx", heat=0, **ends) == pytest.approx(-5 * log_mean, rel=1e-5)


def test_a_device_refuses_a_sensor_of_the_wrong_kind(edited):
    with pytest.raises(InputError, match='"outdoor" must have `measures: power`'):
        edited("energy-centre", devices={"boiler": {"power": "outdoor"}})


def test_update_finds_a_heat_pumps_cop(centre, recorded):
    power = 100 + 30 * np.sin(np.arange(600) / 50)
    heat = 2.5 * power + np.random.default_rng(0).normal(0, 2, 600)
    update = update_plant(centre, [recorded(heat_pump_power=power, heat_pump_heat=heat)])
    assert update.plant.devices["heat_pump"].cop == pytest.approx(2.5, rel=0.01)


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("a = 2 * b + 1", 2),
        ("sqrt(a) == b^2 / 3", 0),
        ('"FT-1 = x" = max(a, -b) - abs(-1)', -3),
        ("a <= b", 6),
        ("a >= b", 0),
        ("log(exp(b)) = min(a, 1)", 2),
    ],
)
def test_relations(relation, expected):
    assert residual(related(relation), "mine", a=9, b=3, **{"FT-1 = x": 5}) == pytest.approx(expected)


def test_relations_can_delay_and_lag():
    ramp = np.arange(100.0)
    assert residual(related("a = delay(a, 7)"), "mine", a=ramp) == 7
    assert residual(related("a = lag(a, 10)"), "mine", a=ramp >= 90) == pytest.approx(np.exp(-1), abs=0.01)


def test_a_division_by_zero_gives_no_answer():
    assert np.isnan(residuals(derive_rules(related("a / b = 1")), np.array([[1.0, 0, 0]]))).all()


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        ("a = print(1)", "not allowed"),
        ("a = b.real", "not allowed"),
        ("a = [b][0]", "not allowed"),
        ("a = c", 'no sensor is named "c"'),
        ("a + b", "two sides"),
        ("a = (b", "no arithmetic"),
        ("1 = 2", "names no sensor"),
        ("a = lag(b, 1e9)", "at most 1440"),
    ],
)
def test_only_arithmetic_on_sensors_is_a_relation(relation, message):
    with pytest.raises(InputError, match=message):
        related(relation)


def test_a_plant_of_relations_alone_gains_confidence(recorded):
    level = np.linspace(10, 20, 600)
    update = update_plant(related("a = b"), [recorded(a=level, b=np.where(level < 17.5, level, 0))])
    [rule] = derive_rules(update.plant)
    assert (rule.confidence, rule.standing, len(update.conflicts)) == (0.75, "weighted", 1)


@given(
    st.lists(
        st.tuples(st.sampled_from([-2, 0, 1, 3]), st.sampled_from([0, 1, 1, 1, np.nan])),
        min_size=1,
        max_size=30,
    )
)
def test_a_rule_is_broken_once_it_has_failed_for_its_duration_under_its_condition(rows):
    [rule] = derive_rules(
        related({"relation": "a = 0", "while": "0.5 < b < 2 and not a > 9", "for_min": 30}), ["a", "b"]
    )
    expected = []
    for end in range(1, len(rows) + 1):
        recent = rows[max(end - 4, 0) : end]  # four rows span 30 minutes
        errors = [error for error, _ in recent]
        lasted = min(errors, key=abs) if min(errors) > 0 or max(errors) < 0 else 0
        expected.append(lasted if [running for _, running in recent] == [1] * 4 else np.nan)
    np.testing.assert_array_equal(rule.residual(np.array(rows, dtype=float), 600), expected)
    assert (rule.duration_s, rule.memory(600)) == (1800, 3)


def test_a_condition_must_be_a_comparison():
    with pytest.raises(InputError, match=r"rules\.mine\.while: it needs a comparison"):
        related({"relation": "a = 0", "while": "b"})


def test_an_alarm_gives_a_timed_rule_s_miss_undiluted_by_the_rest_of_its_window():
    plant = related({"relation": "a >= 2", "for_min": 30})
    names = tuple(plant.rules)
    fitted = FittedPlant(content=plant.model_dump(mode="json"), sensors=("a", "b"), rule_names=names)
    assert fitted.misses(np.array([[np.nan], [0.0], [0.0], [-0.15]])) == [-0.15]
