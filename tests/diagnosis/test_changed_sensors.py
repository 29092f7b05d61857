"""`adapt` after a sensor was added or removed."""

import copy
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.cli import app
from faultgraph.diagnosis.onnx_export import export_onnx
from faultgraph.io import write_recordings
from faultgraph.plant import plant_from
from faultgraph.training.padding import with_room

WARM = {"T_loop": lambda t: t + 4}


def with_column(recording, name, readings):
    values = np.column_stack([recording.values, readings])
    return replace(recording, sensors=(*recording.sensors, name), values=values)


def without(recording, name):
    kept = [n for n, sensor in enumerate(recording.sensors) if sensor != name]
    return replace(
        recording, sensors=tuple(recording.sensors[n] for n in kept), values=recording.values[:, kept]
    )


def with_loop(recording):
    """A thermometer in a floor's loop, which is not linear in the supply."""
    supply, noise = (
        recording.values[:, 1],
        np.random.default_rng(len(recording)).normal(0, 0.2, len(recording)),
    )
    return with_column(recording, "T_loop", (4.4 * supply**0.5 + noise).round(2))


def with_vane(recording):
    turning = np.random.default_rng(len(recording)).normal(0, 25, len(recording)).cumsum() % 360
    return replace(with_column(recording, "vane", turning.round(1)), angles=("vane",))


@pytest.fixture(scope="module")
def year(building, changed):
    history = building()
    for start, end in ("2024-11-10", "2024-11-18"), ("2025-02-01", "2025-02-09"):
        history = changed(history, start, end, "cold_tap", T_tap=lambda t: t - 6)
    return fg.Diagnoser(model="trees").fit(history)


@pytest.fixture(scope="module")
def gained(year, building):
    return copy.copy(year).adapt(with_loop(building(start="2026-01-01", days=21)))


def test_room_for_more_sensors_changes_no_answer(building, changed):
    plant = plant_from({"name": "site", "sensors": {"T_tap": {}}, "rules": {"taps": "T_tap >= 50"}})
    history = changed(building(days=120), "2024-11-10", "2024-11-18", "cold_tap", T_tap=lambda t: t - 6)
    before = fg.Diagnoser(model="trees", plant=plant).fit(with_vane(history))
    old, after = before.fitted.sensors, copy.copy(before)
    sensors = old.but(names=(*old.names, "more", "yaw"), angles=(*old.angles, "yaw"))
    after.model_ = with_room(before.fitted, sensors, lambda asset: (np.zeros(11), np.ones(11)))
    new = changed(building(start="2025-12-01", days=30), "2025-12-10", "2025-12-16", T_tap=lambda t: t - 6)
    new = with_vane(changed(new, "2025-12-22", "2026", T_return=lambda t: t + 5))
    was, now = before.diagnose(new), after.diagnose(new)
    assert {"cold_tap", "unknown"} <= set(was.alarms["fault"])
    pd.testing.assert_frame_equal(now.windows, was.windows, atol=1e-4)
    pd.testing.assert_frame_equal(now.alarms, was.alarms, atol=1e-3)


def test_an_added_sensor_is_watched_and_old_faults_keep_their_names(gained, building, changed, tmp_path):
    assert "T_loop is watched from now on." in gained.notes_
    gained.save(tmp_path / "gained.fgm")
    new = changed(with_loop(building(start="2026-02-01", days=40)), "2026-02-08", "2026-02-14", **WARM)
    new = changed(new, "2026-02-25", "2026-03-03", T_tap=lambda t: t - 6)
    alarms = fg.Diagnoser.load(tmp_path / "gained.fgm").diagnose(new).alarms
    assert alarms["fault"].tolist() == ["unknown", "cold_tap"]
    assert alarms["sensors"][0] == "T_loop" and alarms["severity"][0] == pytest.approx(4, abs=0.7)
    assert abs(alarms["start"][0] - pd.Timestamp("2026-02-08")) <= pd.Timedelta("6h")


def test_a_sensor_that_was_added_in_january_is_quiet_in_all_seasons(gained, building):
    assert gained.diagnose(with_loop(building(start="2026-02-01", days=330))).alarms.empty


def test_the_onnx_file_reads_the_added_sensor(gained, building, tmp_path):
    export_onnx(gained.fitted, tmp_path / "gained.onnx")
    session, new = (
        onnxruntime.InferenceSession(tmp_path / "gained.onnx"),
        building(start="2026-02-02", days=4),
    )
    readings = with_loop(new).values[None, -gained.fitted.span :].astype(np.float32)
    probabilities, _ = session.run(None, {"readings": readings, "clock": np.array([4 * 24 - 1], np.float32)})
    last = gained.diagnose(with_loop(new)).windows.iloc[-1]
    assert probabilities[0] == pytest.approx([last["p_normal"], last["p_cold_tap"]], abs=1e-4)


def test_a_later_adapt_learns_a_fault_that_only_the_added_sensor_shows(gained, building, changed):
    logged = with_loop(building(start="2026-02-01", days=50))
    for start, end in ("2026-02-08", "2026-02-14"), ("2026-03-05", "2026-03-11"):
        logged = changed(logged, start, end, "warm_loop", **WARM)
    new = changed(with_loop(building(start="2027-02-01", days=40)), "2027-02-08", "2027-02-14", **WARM)
    new = changed(new, "2027-02-25", "2027-03-03", T_tap=lambda t: t - 6)
    assert copy.copy(gained).adapt(logged).diagnose(new).alarms["fault"].tolist() == ["warm_loop", "cold_tap"]


def test_sensors_are_added_one_after_another(gained, building, changed):
    def both(recording):
        pressure = 3 + np.random.default_rng(0).normal(0, 0.03, len(recording))
        return with_column(with_loop(recording), "pressure", pressure.round(3))

    twice = copy.copy(gained).adapt(both(building(start="2026-02-01", days=21)))
    new = changed(both(building(start="2026-12-01", days=40)), "2026-12-08", "2026-12-14", **WARM)
    new = changed(new, "2026-12-25", "2026-12-30", pressure=lambda p: p - 0.6)
    assert twice.diagnose(new).alarms["sensors"].tolist() == ["T_loop", "pressure"]


@pytest.mark.parametrize(
    ("days", "name", "readings", "why"),
    [
        (5, "T_loop", np.sin, "To add a sensor, give at least two weeks"),
        (
            21,
            "wind_speed",
            lambda hours: 4 + np.sin(hours),
            "It adds sensors that move in healthy time, and no",
        ),
        (21, "spare", np.zeros_like, "It adds sensors that move"),
    ],
)
def test_a_column_that_cannot_be_learned_is_told_of(year, building, days, name, readings, why):
    new = with_column(building(start="2026-01-01", days=days), name, readings(np.arange(24.0 * days)))
    adapted = copy.copy(year).adapt(new)
    assert any(note.startswith(f'The model does not read "{name}". {why}') for note in adapted.notes_)
    assert adapted.fitted.sensors.names == year.fitted.sensors.names


def test_a_removed_sensor_is_not_asked_for_and_can_come_back(year, building, changed):
    adapted = copy.copy(year).adapt(without(building(start="2026-01-01", days=21), "T_return"))
    assert "There is no T_return now, and the model does without." in adapted.notes_
    new = changed(building(start="2026-02-01", days=30), "2026-02-10", "2026-02-16", T_tap=lambda t: t - 6)
    assert adapted.diagnose(without(new, "T_return")).alarms["fault"].tolist() == ["cold_tap"]
    adapted.adapt(building(start="2026-12-01", days=21))
    new = changed(building(start="2027-01-01", days=30), "2027-01-10", "2027-01-16", T_return=lambda t: t + 4)
    assert adapted.diagnose(new).alarms["sensors"].tolist() == ["T_return"]


def test_a_rig_gains_a_sensor_from_one_run(diagnoser, loop):
    def with_motor(recording, by=0.0):
        motor = 3 * recording.values[:, 0] + np.random.default_rng(len(recording)).normal(
            0, 0.05, len(recording)
        )
        return with_column(recording, "motor", motor + by * (np.arange(len(recording)) >= 120))

    adapted = copy.copy(diagnoser).adapt(with_motor(loop("new", seed=20, rows=600)))
    assert adapted.diagnose(with_motor(loop("well", seed=21))).alarms.empty
    assert adapted.diagnose(with_motor(loop("hot", seed=21), 3)).alarms["sensors"].tolist() == ["motor"]
    assert adapted.diagnose(with_motor(loop("old", "blockage", seed=22))).alarms["fault"].tolist() == [
        "blockage"
    ]


def test_some_assets_of_a_fleet_gain_a_sensor(building, changed):
    def asset(number, start, days, hot_water=True):
        return building(f"S{number}", seed=number, start=start, days=days, hot_water=hot_water)

    fleet = fg.Diagnoser(fleet=True).fit([asset(n, "2024-11-01", 100, n != 1) for n in range(4)])
    fleet.adapt(
        [with_loop(asset(0, "2025-12-01", 21)), asset(1, "2025-12-01", 21), asset(4, "2025-12-01", 21)]
    )
    assert {'T_loop of "S0" is watched from now on.', 'T_tap of "S1" is watched from now on.'} <= {
        *fleet.notes_
    }
    new = [with_loop(asset(0, "2026-01-01", 20)), *(asset(n, "2026-01-01", 20) for n in range(1, 6))]
    new[0] = changed(new[0], "2026-01-10", "2027", **WARM)
    new[1] = changed(new[1], "2026-01-10", "2027", T_tap=lambda t: t - 6)
    alarms = fleet.diagnose(new).alarms
    assert alarms[["recording", "sensors"]].to_numpy().tolist() == [["S0", "T_loop"], ["S1", "T_tap"]]


def test_a_daily_job_goes_on_with_the_added_sensor(year, gained, building, changed, tmp_path):
    days = changed(with_loop(building(start="2026-02-01", days=30)), "2026-02-22", "2027", **WARM)
    for name, model, rows in ("old", year, without(days[:300], "T_loop")), ("new", gained, days[300:]):
        model.save(tmp_path / f"{name}.fgm")
        write_recordings([rows], tmp_path / name)
        words = "diagnose", tmp_path / f"{name}.fgm", tmp_path / name, "--state", tmp_path / "state"
        app([*map(str, words), "--alarms", str(tmp_path / "alarms.csv")], standalone_mode=False)
    alarms = pd.read_csv(tmp_path / "alarms.csv")
    assert alarms[["fault", "sensors"]].to_numpy().tolist() == [["unknown", "T_loop"]]
