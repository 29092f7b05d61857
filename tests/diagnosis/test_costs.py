"""What alarms cost, the order that follows, and the advice that comes without a plant file."""

from dataclasses import replace

import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.data.heating import role_of
from faultgraph.diagnosis.costs import Tariff
from faultgraph.errors import InputError
from faultgraph.runtime.explaining.advice import advice
from faultgraph.runtime.explaining.waste import metered, waste
from faultgraph.runtime.sensors import Sensors

ONSET, SIZES = "2025-01-21", {"large": 4, "small": 1, "leaky": 2, "cold": 0.5, "well": 1}
HOUR = 3600 * 10**9


@pytest.fixture(scope="module")
def fleet(building):
    history = [
        building(name, seed=seed, start="2024-12-01", days=45, size=size)
        for seed, (name, size) in enumerate(SIZES.items())
    ]
    return fg.Diagnoser(fleet=True, model="trees").fit(history)


@pytest.fixture(scope="module")
def healthy(building):
    return {
        name: building(name, seed=seed, start="2025-01-15", days=16, size=size)
        for seed, (name, size) in enumerate(SIZES.items())
    }


@pytest.fixture(scope="module")
def faulty(healthy, changed):
    def times(factor):
        return lambda readings: readings * factor

    changes = {
        "large": {"heat": times(1.5), "flow": times(1.5)},
        "small": {"heat": times(2), "flow": times(2)},
        "leaky": {"flow": times(3), "T_return": lambda t: t + 8 * (t > 25)},
        "cold": {"T_tap": lambda t: t - 12},
    }
    return [changed(own, ONSET, "2026", **changes.get(name, {})) for name, own in healthy.items()]


def test_waste_is_what_the_fault_added_and_a_loss_of_supply_comes_first(fleet, healthy, faulty):
    ranking = fleet.diagnose(faulty).ranking.set_index("asset")
    assert list(ranking.index) == ["cold", "large", "small", "leaky", "well"]
    assert list(ranking["supply_lost"]) == [True, False, False, False, False]
    for recording in faulty[:4]:
        line, change = ranking.loc[recording.name], recording.to_frame() - healthy[recording.name].to_frame()
        added = change[line["since"] :].sum()
        assert (line["energy_unit"], line["water_unit"]) == ("kWh", "m³")
        assert line["wasted_energy"] == pytest.approx(added["heat"], rel=0.15)
        assert line["wasted_water"] == pytest.approx(added["flow"], rel=0.15)
        assert line["wasted_energy_a_day"] == pytest.approx(change["heat"][-7 * 24 :].sum() / 7, rel=0.2)
    assert ranking["cost"].isna().all()


def test_prices_give_money_and_may_change_the_order_also_in_a_daily_job(fleet, faulty, tmp_path):
    price = ["10 €/MWh", "€0,8 per m3"]
    whole = fleet.diagnose(faulty, price=price)
    ranking = whole.ranking.set_index("asset")[:4]
    assert list(ranking.index[:2]) == ["cold", "leaky"]
    money = 0.01 * ranking["wasted_energy"] + 0.8 * ranking["wasted_water"]
    assert (list(ranking["cost"]), set(ranking["currency"])) == (pytest.approx(list(money), rel=1e-3), {"€"})
    for days in slice(None, "2025-01-29"), slice("2025-01-30", None):
        daily = fleet.diagnose([own[days] for own in faulty], state=tmp_path / "state", price=price)
    columns = ["asset", "supply_lost", "wasted_energy", "wasted_water_a_day", "cost"]
    pd.testing.assert_frame_equal(daily.ranking[columns], whole.ranking[columns])


def test_a_plant_that_stops_has_lost_its_supply_and_one_that_runs_all_night_wastes(fleet, healthy, changed):
    stopped = changed(healthy["small"], ONSET, "2026", heat=lambda h: 0 * h, flow=lambda f: 0 * f)
    frame = healthy["large"].to_frame()
    as_before = (frame["heat"] > 0) | (frame.index < ONSET)
    nights = frame.where(as_before, frame.shift(8)).assign(T_outdoor=frame["T_outdoor"])
    restless = replace(healthy["large"], values=nights.to_numpy())
    diagnosis = fleet.diagnose(stopped)
    assert diagnosis.ranking.loc[0, ["supply_lost", "wasted_energy"]].tolist() == [True, 0]
    assert "has stopped" in diagnosis.ranking["check"][0]
    found = waste(fleet.fitted, restless, diagnosis.records[0].statement)  # over the same days
    assert found.energy.so_far == pytest.approx((nights - frame)["heat"].sum(), rel=0.15)
    assert "runs when it should rest" in advice(fleet.fitted, "unknown", "heat", "on_off", 100)


@pytest.mark.parametrize(
    ("unit", "is_meter", "factor", "amount"),
    [
        ("MW", False, 500, "kWh"),
        ("GJ", True, 1e6 / 3600, "kWh"),
        ("kWh", False, 1, "kWh"),
        ("", False, 0.5, "heat × h"),
        ("", True, 1, "units of heat"),
    ],
)
def test_half_hourly_heat_is_counted_in_kwh_where_its_unit_is_known(unit, is_meter, factor, amount):
    sensors = Sensors(names=("heat",), units={"heat": unit}, step_ns=HOUR // 2, meters=("heat",) * is_meter)
    assert metered(sensors) == {"kWh": ("heat", pytest.approx(factor), amount)}


@pytest.mark.parametrize(
    ("price", "words"),
    [
        ("cheap", "is no price"),
        ("-3/kWh", "is no price"),
        ("1,200 kr/MWh", "decimals or thousands"),
        ("3 EUR/kW", "no amount"),
        (["1 EUR/kWh", "2 EUR/MWh"], "second price"),
        ("1 EUR/m³", 'needs the unit of "flow"'),
    ],
)
def test_a_price_that_cannot_be_used_is_refused(price, words):
    with pytest.raises(InputError, match=words):
        Tariff.of(Sensors(names=("heat", "flow"), units={"heat": "kW"}, step_ns=HOUR), price)


def test_advice_follows_the_sensors_role_and_side(fleet, faulty):
    check = fleet.diagnose(faulty).ranking.set_index("asset")["check"]
    assert "legionella" in check["cold"]
    assert "bypass" in check["leaky"]
    names = [
        "t_amb",
        "t_sup_sec",
        "Rücklauf",
        "T_hot_water",
        "primary_flow",
        "heat",
        "T_supply_set",
        "p_return",
    ]
    roles = ["outdoor", "supply", "return", "hot_water", "flow", "heat", None, None]
    assert [role_of(name, names, {}) for name in names] == roles
    assert role_of("return air temp", ["return air temp", "supply air temp"], {}) is None


def test_advice_quotes_the_logs_remarks_and_the_model_file_keeps_them(loop, loop_history, tmp_path):
    frames = pd.concat([own.to_frame() for own in loop_history])
    log = pd.DataFrame(
        [
            (own.times[event.first], own.times[event.last], event.fault, f"Cleaned strainer {own.name}")
            for own in loop_history
            for event in own.events
        ],
        columns=["start", "end", "fault", "Action taken"],
    )
    log.loc[log["fault"] == "cavitation", "Action taken"] = "Total"
    fg.Diagnoser(10, model="trees").fit(fg.read_recordings(frames, events=log)).save(tmp_path / "model.fgm")
    diagnoser = fg.Diagnoser.load(tmp_path / "model.fgm")
    assert diagnoser.fitted.remarks["cavitation"] == ("Total",)
    check = diagnoser.diagnose(loop("new", "blockage", seed=20)).alarms["check"][0]
    assert check.startswith("Check inlet against a reference. If it reads true, look for what makes it high.")
    assert check.endswith("“Cleaned strainer run7”; “Cleaned strainer run4”; “Cleaned strainer run1”.")
