"""One plant through its year, with no fault log."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.data.heating import is_outdoor_temperature
from faultgraph.plant import plant_from

ONSET, END = "2026-01-15", "2026-01-25"


@pytest.fixture(scope="module")
def year(building):
    return fg.Diagnoser().fit(building())


@pytest.fixture(scope="module")
def winter(building):
    return building("winter", start="2025-12-20", days=45)


@pytest.fixture(scope="module")
def summer(building):
    return building("summer", start="2025-06-15", days=60)


@pytest.fixture
def winter_only(building):
    return fg.Diagnoser().fit(building(start="2024-11-15", days=110))


def test_training_says_what_it_took_and_found(year):
    notes = " ".join(year.notes_)
    assert (year.context_, year.window_) == (("T_outdoor",), 6)
    assert all(words in notes for words in ('"T_outdoor" as context', "operating modes", "weekly rhythm"))
    rate, low, high = year.trust_.false_alarms_a_year
    assert low <= rate <= 2 < high


def test_the_next_year_is_quiet_and_a_stand_still_is_not_frozen(year, building):
    diagnosis = year.diagnose(building(start="2025-09-01"))
    assert len(diagnosis.alarms) <= 2
    assert diagnosis.sensors.empty


def test_an_offset_is_told_as_an_engineer_would(year, winter, changed):
    faulty = changed(winter, ONSET, END, T_return=lambda t: t + 4 * (t > 25))
    diagnosis = year.diagnose(faulty)
    (alarm,) = diagnosis.alarms.itertuples()
    assert alarm.explanation.startswith("unknown: T_return is ")
    assert " K above the expected " in alarm.explanation
    assert "°C since 15 January" in alarm.explanation
    assert (alarm.severity, alarm.unit, alarm.open) == (pytest.approx(4, abs=0.5), "K", False)
    trace = diagnosis.traces(0).query("sensor == 'T_return' and reading > 25").set_index("time")
    inside = trace["reading"].between(trace["low"], trace["high"])
    assert inside[:"2026-01-14"].mean() > 0.8
    assert inside["2026-01-16":"2026-01-24"].mean() < 0.1


def test_a_gross_fault_alarms_sooner_than_a_slight_one(year, winter, changed):
    def delay(offset):
        alarms = year.diagnose(changed(winter, ONSET, END, T_tap=lambda t: t - offset)).alarms
        return alarms["raised"][0] - pd.Timestamp(ONSET)

    assert delay(10) <= pd.Timedelta("6h") < pd.Timedelta("1D") < delay(0.28) < pd.Timedelta("7D")


def test_a_drift_is_growing(year, winter, changed):
    drifting = changed(winter, ONSET, "2027", T_tap=lambda t: t + np.linspace(0, 5, len(t)))
    assert year.diagnose(drifting).alarms[["open", "trend"]].to_numpy().tolist() == [[True, "growing"]]


def stopped(recording, changed):
    cold = {"T_supply": lambda t: 22 + t % 0.4, "T_return": lambda t: 21 + t % 0.4}
    return changed(recording, ONSET, END, heat=np.zeros_like, flow=np.zeros_like, **cold)


def test_a_known_mode_in_the_wrong_weather_is_a_fault(year, winter, changed):
    (alarm,) = year.diagnose(stopped(winter, changed)).alarms.itertuples()
    assert alarm.fault == "unknown"
    assert alarm.raised - pd.Timestamp(ONSET) < pd.Timedelta("2D")


def test_the_context_sensor_can_itself_fail(year, winter, changed):
    alarms = year.diagnose(changed(winter, ONSET, END, T_outdoor=lambda t: t + 8)).alarms
    assert alarms["sensors"][0].startswith("T_outdoor")


@pytest.mark.parametrize(
    ("reading", "fault"), [(np.nan, "sensor_dead"), (55.0, "sensor_frozen"), (-39.9, "sensor_dead")]
)
def test_a_failed_sensor_raises_an_alarm(year, winter, changed, reading, fault):
    alarms = year.diagnose(changed(winter, ONSET, END, T_tap=lambda t: reading)).alarms
    assert alarms.query("fault == @fault")["sensors"].tolist() == ["T_tap"]


def test_a_spike_raises_none(year, winter, changed):
    assert year.diagnose(
        changed(winter, "2026-01-15 10:00", "2026-01-15 11:00", heat=lambda q: 8e6)
    ).alarms.empty


def test_an_unseen_season_is_unfamiliar_until_it_is_adapted_to(
    winter_only, summer, winter, building, changed
):
    diagnosis = winter_only.diagnose(summer)
    assert diagnosis.alarms.empty
    assert (diagnosis.windows["fault"] == "unfamiliar").mean() > 0.5
    assert 'could not be judged, as "T_outdoor" lay outside' in diagnosis.notes[0]
    winter_only.adapt(building(start="2024-06-01", days=90))
    assert (winter_only.diagnose(summer).windows["fault"] == "normal").mean() > 0.9
    assert list(winter_only.diagnose(stopped(winter, changed)).alarms["fault"]) == ["unknown"]


def test_a_relation_that_holds_is_judged_in_an_unseen_season(winter_only, summer, changed):
    alarms = winter_only.diagnose(changed(summer, "2025-07-10", "2025-07-20", T_tap=lambda t: t - 10)).alarms
    assert [sensors.split("; ")[0] for sensors in alarms["sensors"]] == ["T_tap"]


def test_unlogged_faults_and_dropouts_in_the_history_do_not_blunt_it(building, winter, changed):
    history = changed(building(), "2025-01-05", "2025-02-05", T_return=lambda t: t + 6 * (t > 25))
    history = changed(
        history, "2024-09", "2026", T_supply=lambda t: np.where(np.arange(len(t)) % 97, t, -39.9)
    )
    model = fg.Diagnoser().fit(changed(history, "2025-03-01", "2025-04-01", T_tap=lambda t: np.nan))
    notes = " ".join(model.notes_)
    assert 'stray readings that cannot be true, in "T_supply"' in notes
    assert "site 2025-01-0" in notes
    assert len(model.diagnose(changed(winter, ONSET, END, T_return=lambda t: t + 4 * (t > 25))).alarms) == 1


def test_data_too_short_for_an_alarm_says_so(year, winter):
    assert "too short to raise an alarm" in year.diagnose(winter[:24]).notes[0]


def test_a_tighter_budget_widens_the_limit(building):
    history = building(days=120)
    loose, tight = (fg.Diagnoser(false_alarms=rate).fit(history).fitted for rate in ("1/month", "0.2/year"))
    lower, higher = (model.asset("").detectors.limits for model in (loose, tight))
    assert (lower <= higher).all()
    assert lower.min() < higher.min()


def test_an_angle_wraps():
    def turbine(seed, start, misaligned=0):
        rng, times = np.random.default_rng(seed), pd.date_range(start, periods=24 * 60, freq="h")
        wind = rng.normal(0, 25, len(times)).cumsum()
        nacelle = wind + rng.normal(0, 3, len(times)) + misaligned * (np.arange(len(times)) > 700)
        return pd.DataFrame(
            {"wind": wind % 360, "nacelle": nacelle % 360, "oil": rng.normal(60, 1, len(times))}, times
        )

    model = fg.Diagnoser(context="wind").fit(turbine(0, "2025-01-01"))
    assert model.fitted.sensors.angles == ("wind", "nacelle")
    assert model.diagnose(turbine(1, "2025-04-01")).alarms.empty
    alarms = model.diagnose(turbine(1, "2025-04-01", misaligned=25)).alarms
    assert abs(alarms["severity"].iloc[-1]) == pytest.approx(25, abs=5)


def test_the_rhythm_keeps_to_the_training_clock(building, winter):
    def in_zone(recording, zone):
        return replace(recording, times=recording.times.tz_localize("Etc/GMT-8").tz_convert(zone))

    model = fg.Diagnoser().fit(in_zone(building(), "Etc/GMT-8"))
    own, utc = (model.diagnose(in_zone(winter, zone)).windows for zone in ("Etc/GMT-8", "UTC"))
    assert list(own["p_normal"]) == list(utc["p_normal"])


@pytest.mark.parametrize(
    "name",
    ["T_outdoor", "t_amb", "OAT", "Outside Air Temp (°F)", "Außentemperatur", "OutdoorTemp", "AHU1 OA Temp"],
)
def test_an_outdoor_temperature_is_plainly_context(name):
    assert is_outdoor_temperature(name)


@pytest.mark.parametrize(
    "name", ["T_out", "Outlet temp", "Outdoor Air Damper", "outdoor humidity", "OAT lockout", "chamber temp"]
)
def test_other_names_are_not(name):
    assert not is_outdoor_temperature(name)


def test_a_context_that_is_no_sensor_is_refused(building):
    with pytest.raises(fg.InputError, match='Closest: "T_outdoor"'):
        fg.Diagnoser(context=["T_outdor"]).fit(building(days=20))


def test_a_users_rule_that_stays_broken_raises_an_alarm_though_training_saw_it_broken(building, winter):
    plant = plant_from({"name": "site", "sensors": {"T_tap": {}}, "rules": {"taps": "T_tap >= 50"}})
    model = fg.Diagnoser(plant=plant).fit(building(start="2024-12-01", days=60))
    assert model.diagnose(winter).alarms.empty
    strict = plant_from({"name": "site", "sensors": {"T_tap": {}}, "rules": {"taps": "T_tap >= 60"}})
    alarms = fg.Diagnoser(plant=strict).fit(building(start="2024-12-01", days=60)).diagnose(winter).alarms
    assert alarms[["fault", "rules", "open"]].to_numpy().tolist() == [["rule_broken", "taps", True]]


@pytest.mark.parametrize("rule", ["T_tap >= 50", {"relation": "T_tap >= 50", "for_min": 60}], ids=str)
def test_a_broken_rule_has_no_unknown_beside_it_but_another_sensors_fault_has(building, changed, rule):
    plant = plant_from({"name": "site", "sensors": {"T_tap": {}}, "rules": {"taps": rule}})
    model = fg.Diagnoser(plant=plant).fit(building(start="2024-11-15", days=90))
    new = changed(building(start="2026-01-01", days=40), "2026-01-05", "2026-01-25", T_tap=lambda t: t - 8)
    new = changed(new, "2026-01-15", "2026-01-20", T_return=lambda t: t + 10)
    rule_alarm, other = model.diagnose(new).alarms.itertuples()
    assert (rule_alarm.fault, rule_alarm.rules, str(rule_alarm.start.date())) == (
        "rule_broken",
        "taps",
        "2026-01-05",
    )
    assert (other.fault, other.sensors.split()[0].strip(",;")) == ("unknown", "T_return")
