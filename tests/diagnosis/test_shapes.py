"""Faults of every shape, dead data and a plant's ordinary life, all with no fault log and no options."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faultgraph as fg

ONSET, END, HOUR = pd.Timestamp("2026-01-15"), pd.Timestamp("2026-01-23"), pd.Timedelta("1h")
NOISE = np.random.default_rng(1).normal(size=(END - ONSET) // HOUR)
HOURS = np.arange(len(NOISE))


@pytest.fixture(scope="module")
def year(building):
    return fg.Diagnoser().fit(building())


@pytest.fixture(scope="module")
def winter(building):
    return building("winter", start="2026-01-01", days=35)


def by_day(readings):
    return np.where(HOURS % 24 < 5, readings[HOURS // 24 * 24 + 5] + NOISE / 50, readings)


@pytest.mark.parametrize(
    ("changes", "within", "first", "words"),
    [
        (
            {
                "heat": np.zeros_like,
                "flow": np.zeros_like,
                "T_supply": lambda t: 22 + NOISE / 5,
                "T_return": lambda t: 21 - NOISE / 5,
            },
            "8h",
            ("heat", "flow"),
            r"has been 0 .* at T_outdoor -?[\d.]+, where [\d.]+ .* is expected",
        ),
        (
            {"T_tap": lambda t: t + 3 * np.sin(HOURS / 3 * 2 * np.pi + 1)},
            "1D",
            ("T_tap",),
            r"swings ±(2\.\d|3) every 3 hours",
        ),
        ({"T_return": lambda t: t + 3 * NOISE}, "1D", ("T_return",), r"is noisy, and scatters by ±[4-7]"),
        (
            {"T_return": lambda t: t + 3 * np.isin(HOURS % 24, (7, 8, 9))},
            "4D",
            ("T_return",),
            r"is (2\.\d|3(\.\d)?) K above the expected .*, from 07:00 to 10:00 each day",
        ),
        (
            dict.fromkeys(["heat", "flow", "T_supply", "T_return"], by_day),
            "5D",
            ("heat", "flow"),
            r"has run at .* when it should rest, from 00:00 to 05:00 each day",
        ),
    ],
    ids=["outage", "hunting", "noise", "mornings", "no night stop"],
)
def test_each_shape_is_one_alarm_that_says_what_it_saw(year, winter, changed, changes, within, first, words):
    diagnosis = year.diagnose(changed(winter, ONSET, END, **changes))
    assert diagnosis.alarms["explanation"].str.contains(words.replace("(", "(?:")).tolist() == [True]
    (alarm,) = diagnosis.alarms.itertuples()
    assert alarm.sensors.split("; ")[0] in first
    assert ONSET - HOUR <= alarm.start <= ONSET + 8 * HOUR, (alarm.raised, alarm.explanation)
    assert alarm.raised <= ONSET + pd.Timedelta(within)
    assert END - 24 * HOUR <= alarm.end <= END + 6 * HOUR
    assert alarm.certainty > 0.95
    during = diagnosis.windows[diagnosis.windows["start"].between(alarm.raised, alarm.end)]
    assert (during["fault"] == "unknown").mean() >= 0.2


def test_a_gross_fault_does_not_wait_for_its_window(year, winter, changed):
    (alarm,) = year.diagnose(
        changed(winter, "2026-01-15 12:00", END, T_supply=lambda t: t - 15)
    ).alarms.itertuples()
    assert (alarm.start, alarm.raised) == (ONSET + 12 * HOUR, ONSET + 13 * HOUR)


def test_a_standing_alarm_hides_no_later_fault(year, winter, changed):
    first = changed(winter, "2026-01-05", "2027", T_return=lambda t: t + 3)
    alarms = year.diagnose(changed(first, "2026-01-25", "2027", T_tap=lambda t: t - 2)).alarms
    assert [sensors.split("; ")[0] for sensors in alarms["sensors"]] == ["T_return", "T_tap"]
    assert alarms["open"].all()


def table(days=70, step="h", start="2026-01-01"):
    """The weather, and a plant that is added to it."""
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, inclusive="left")
    hours, rng = ((times - times[0]) / HOUR).to_numpy(), np.random.default_rng(0)
    outdoor = (
        4 + 3 * np.sin((hours - 9) / 24 * 2 * np.pi) + 3 * np.sin(hours / 37) + rng.normal(0, 0.3, len(times))
    )
    return pd.DataFrame({"T_outdoor": outdoor}, times), hours, lambda size: rng.normal(0, size, len(times))


def split(frame, day, **options):
    model = fg.Diagnoser(**options).fit(frame[frame.index < day])
    return model, model.diagnose(frame[frame.index >= day])


def test_rows_without_times_are_not_taken_for_a_year_that_has_shown_every_level():
    def run(seed, level):
        rng = np.random.default_rng(seed)
        load = level + np.sin(np.arange(600) / 15)
        return fg.Recording("run", ("a", "b"), rng.normal(load[:, None] * [1, 2], 0.05))

    assert fg.Diagnoser(20).fit([run(0, 5)]).diagnose(run(1, 5.5)).alarms.empty


def test_a_compressor_that_starts_too_often():
    frame, hours, noise = table(28, "2min")
    minutes = np.where(hours >= 24 * 24, 14, 80) * np.exp(0.1 * np.sin(hours / 5))
    on = np.cumsum(2 / minutes) % 1 < (18 - frame["T_outdoor"]) / 26
    frame = frame.assign(power=on * (3 + noise(0.1)), T_flow=35 + 4 * on + noise(0.2))
    model, diagnosis = split(frame, "2026-01-21")
    assert "Found 2 operating modes: stopped; running." in model.notes_
    assert diagnosis.alarms["explanation"].str.contains(r"power has started \d\d+ times a day").tolist() == [
        True
    ]


@pytest.mark.parametrize(("jump", "starts"), [(6, True), (0.25, False)])
def test_only_a_signal_that_is_seldom_halfway_is_on_or_off(jump, starts):
    frame, hours, noise = table(40, "15min")
    load = np.sin(hours / 1.3) + np.sin(hours / 3.1)
    speed = 20 + load + jump * (load > 0.3)
    frame = frame.assign(speed=speed + noise(0.02), T_oil=40 + np.abs(load - 0.3) + noise(0.05), T_air=load)
    model = fg.Diagnoser().fit(frame).fitted
    assert model.layout.mode_names and bool(model.assets[""].shapes.gates) == starts


def test_a_thermometer_in_whole_degrees_may_rest_as_long_as_it_has_before():
    frame, hours, noise = table(400, "10min")
    winding = (90 + 6 * np.sin(hours / 2) + noise(2)).round()
    for first, rows in [*((7000 * n, 30) for n in range(1, 8)), (56_000, 110)]:
        winding[first : first + rows] = winding[first]
    _, diagnosis = split(frame.assign(T_winding=winding, T_oil=50 + noise(1)), "2027-01-10", window=36)
    assert diagnosis.sensors.empty


def test_a_solar_park_that_trips_or_whose_meter_sticks():
    frame, hours, noise = table(45, "15min")
    sun = (np.sin((hours - 6) / 24 * 2 * np.pi) * (700 + 200 * np.sin(hours / 17))).clip(0)
    frame = frame.assign(irradiance=sun, T_module=frame["T_outdoor"] + sun / 35 + noise(0.4))
    frame = frame.assign(power=sun * (0.12 + noise(0.001)), current=sun * (0.2 + noise(0.002)))
    model, noon = fg.Diagnoser().fit(frame[:"2026-02-04"]), pd.Timestamp("2026-02-10 12:00")
    assert model.context_ == ("T_outdoor", "irradiance")
    tripped, stuck = frame["2026-02-05":].copy(), frame["2026-02-05":].copy()
    tripped.loc[noon:, ["power", "current"]], stuck.loc[noon:, "power"] = 0, stuck.loc[noon, "power"]
    (alarm,) = model.diagnose(tripped).alarms.itertuples()
    assert alarm.sensors.startswith(("power", "current"))
    assert alarm.raised - noon <= HOUR
    assert model.diagnose(stuck).alarms[["fault", "sensors", "start"]].to_numpy().tolist() == [
        ["sensor_frozen", "power", noon]
    ]


def test_a_set_point_that_was_changed_is_told_once_and_hides_nothing():
    frame, _, noise = table(75)
    frame["T_room_set"] = np.where(frame.index >= "2026-02-28", 22.0, 20.5)
    frame["T_room"] = frame["T_room_set"] + noise(0.2)
    frame["valve"] = (
        2 * (frame["T_room"] - frame["T_outdoor"]) + noise(1) - 12 * (frame.index >= "2026-03-08")
    )
    alarms = split(frame, "2026-02-20")[1].alarms
    assert alarms[["fault", "sensors"]].to_numpy().tolist() == [
        ["setting_changed", "T_room_set"],
        ["unknown", "valve"],
    ]
    assert "was changed from 20.5 to 22, and T_room has followed" in alarms["explanation"][0]


def test_commands_dates_and_a_first_stop_are_neither_frozen_nor_dead():
    frame, _, noise = table()
    late = frame.index >= "2026-03-01"
    frame["T_supply"], frame["date"] = (
        50 - frame["T_outdoor"] + noise(0.4),
        frame.index.strftime("%Y%m%d").astype(int),
    )
    frame["valve cmd"], frame["pump speed"] = (
        np.where(late, 100, 60 + noise(5)),
        np.where(late, 0, 70 + noise(1)),
    )
    model, diagnosis = split(frame, "2026-02-20")
    assert "date" not in model.sensors_
    assert diagnosis.sensors.empty
    assert set(diagnosis.alarms["fault"]) == {"unknown"}


def test_holidays_and_a_timetable_of_its_own_are_ordinary_life():
    frame, _, noise = table(105, "30min", "2025-10-06")
    times = frame.index
    hour, closed = (
        times.hour + times.minute / 60,
        np.isin(times.strftime("%m-%d"), ["12-25", "12-26", "01-01"]),
    )
    on = (hour >= 5.5) & (hour < np.choose(times.day_of_week, [18, 18, 21, 18, 13, 12, 0])) & ~closed
    frame["T_supply"] = np.where(on, 55, 42) - frame["T_outdoor"] + noise(0.4)
    frame["power"] = np.where(on, 60, 15) + noise(2)
    assert split(frame, "2025-12-15", holidays="DE")[1].alarms.empty
    assert split(frame, "2025-12-15")[1].alarms["start"].dt.strftime("%m-%d").tolist()[0] == "12-25"


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_an_export_with_fewer_decimals_is_quiet_and_still_shows_a_fault(decimals):
    frame, _, noise = table()
    frame["T_supply"] = 50 - frame["T_outdoor"] + noise(0.05)
    frame["T_return"], frame["p"] = (
        20 + 0.3 * frame["T_supply"] + noise(0.03),
        12.98 + 1e-4 * frame["T_supply"] + noise(2e-5),
    )
    model, new = fg.Diagnoser().fit(frame[:"2026-02-19"]), frame["2026-02-20":].round(decimals)
    assert model.diagnose(new).alarms.empty
    new.loc["2026-03-05":, "T_return"] += 4
    assert model.diagnose(new).alarms["sensors"].tolist() == ["T_return"]


def test_a_logger_that_writes_zeros_is_no_data_in_training_and_in_use(building, winter, changed):
    zeros = dict.fromkeys(winter.sensors, np.zeros_like)
    model = fg.Diagnoser().fit(changed(building(), "2025-01-10", "2025-01-25", **zeros))
    told = "site 2025-01-10 00:00 to 2025-01-24 23:00, when the logger is down"
    assert any(told in note for note in model.notes_)
    diagnosis = model.diagnose(changed(winter, ONSET, END, **zeros))
    assert set(diagnosis.windows.set_index("start")["fault"][ONSET : END - HOUR]) == {"no_data"}
    assert diagnosis.alarms[["fault", "start", "end"]].to_numpy().tolist() == [
        ["sensor_dead", ONSET, END - HOUR]
    ]


@pytest.fixture(scope="module")
def season(building, changed):
    new = changed(building("new", start="2026-01-01", days=30), ONSET, END, T_return=lambda t: t + 4)
    return building(start="2024-11-01", days=120), new


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_dead_spells_rounding_and_counters_change_no_alarm_on_the_other_sensors(season, seed):
    rng = np.random.default_rng(seed)

    def spoiled(recording, spells):
        values, rows = recording.values.copy(), np.arange(len(recording))
        for first in rng.integers(1, len(rows) - 100, spells):
            dead = slice(first, first + rng.integers(5, 100))
            columns = slice(None) if spells > 1 and rng.random() < 0.5 else recording.sensors.index("T_tap")
            values[dead, columns] = [0, np.nan, values[first - 1, columns]][rng.integers(3)]
        counters = {"watchdog": rows % 200, "starts": 900 + (rng.random(len(rows)) < 0.05).cumsum()}
        values = np.column_stack([values.round(1 if spells == 1 else 2), *counters.values()])
        return replace(recording, sensors=(*recording.sensors, *counters), values=values)

    history, new = season
    alarms = fg.Diagnoser().fit(spoiled(history, 4)).diagnose(spoiled(new, 1)).alarms
    others = alarms[alarms["sensors"] != "T_tap"]
    assert len(others) == 1, others["explanation"].tolist()
    (alarm,) = others.itertuples()
    assert (alarm.fault, alarm.sensors) == ("unknown", "T_return")
    assert ONSET <= alarm.start <= alarm.raised <= ONSET + 12 * HOUR


def test_a_meter_that_now_and_then_reads_below_nothing_still_rests_at_nothing(season):
    history, _ = season
    values, meter = history.values.copy(), [history.sensors.index(name) for name in ("heat", "flow")]
    values[np.ix_(np.flatnonzero(values[:, meter[0]] == 0)[::40], meter)] = -10, -0.5
    assert fg.Diagnoser().fit(replace(history, values=values)).fitted.layout.mode_names[0] == "stopped"
