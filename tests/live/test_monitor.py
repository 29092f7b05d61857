import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from faultgraph import Diagnoser, InputError, read_recordings
from faultgraph.live import Monitor
from faultgraph.runtime.alarms.alarm import PROBLEMS


def identity(alarm):
    """A fault may be named anew, and may be raised in the same window as a failed sensor."""
    return alarm["raised"], alarm["fault"] if alarm["fault"] in PROBLEMS else ""


def follow(diagnoser, frame, sizes=(7,), stride=None):
    """All windows, and each alarm as it was last told."""
    monitor, windows, alarms, first = Monitor(diagnoser, stride), [], {}, 0
    while first < len(frame):
        for size in sizes:
            update = monitor.feed(frame.iloc[first : first + size])
            windows += update.windows.to_dict("records")
            alarms |= {identity(a): a for a in update.alarms.to_dict("records")}
            first += size
    return windows, [alarms[key] for key in sorted(alarms)]


def assert_as_diagnose(rig, diagnoser, frame, sizes=(7,), stride=None):
    whole = diagnoser.diagnose(frame, stride)
    windows, alarms = follow(diagnoser, frame, sizes, stride)
    assert len(whole.alarms)
    rig.assert_same(windows, whole.windows)
    rig.assert_same(alarms, pd.DataFrame(sorted(whole.alarms.to_dict("records"), key=identity)))


CELLS = None, "Bad", "", "I/O Timeout", 9.9e37, "off", float("inf"), "bad quality"
SENSORS = "flow", "pressure", "supply", "back"


@settings(max_examples=15, phases=[Phase.generate])
@given(
    sizes=st.lists(st.integers(1, 150), min_size=1, max_size=4).filter(
        lambda sizes: sum(sizes) > 3 * len(sizes)
    ),
    stride=st.sampled_from([None, 3, 7, 13]),
    spoilt=st.lists(
        st.tuples(st.integers(5, 200), st.integers(1, 25), *map(st.sampled_from, (SENSORS, CELLS))),
        max_size=4,
    ),
    gaps=st.lists(st.tuples(st.integers(1, 200), st.integers(1, 12)), max_size=3),
)
def test_any_cutting_gives_the_answers_of_diagnose(rig, diagnoser, sizes, stride, spoilt, gaps):
    assert diagnoser.fitted.sensors.meters == ("energy_kwh",)
    day = (
        rig.day()
        .astype(dict.fromkeys(SENSORS, object))
        .assign(**{f"{name} quality": "Good" for name in SENSORS})
    )
    for first, length, sensor, cell in spoilt:
        column, cell = (f"{sensor} quality", "Uncertain") if cell == "bad quality" else (sensor, cell)
        day.loc[first : first + length - 1, column] = cell
    day = day.drop(
        sorted({row for first, length in gaps for row in range(first, first + length)} & {*day.index})
    )
    assert_as_diagnose(rig, diagnoser, day, sizes, stride)


def with_holes(day):
    day.loc[np.random.default_rng(0).random(len(day)) < 0.1, "back"] = np.nan
    day.loc[60:85, "flow"] = np.nan
    day.loc[120:145, ["flow", "pressure", "supply", "back"]] = np.nan
    return day


def jittered(day):
    return day.assign(
        time=day.time + pd.to_timedelta(np.random.default_rng(0).integers(-6, 7, len(day)), "s")
    )


TROUBLES = {
    "missing readings": with_holes,
    "a frozen sensor": lambda day: day.assign(back=day.back.where(day.index < 50, 40.0)),
    "short gaps": lambda day: day.drop([1, 18, 19, 20, 21, 55, 99]),
    "breaks": lambda day: day.drop([*range(73, 78), *range(79, 90), *range(180, 187)]),
    "jitter": jittered,
    "jitter and gaps": lambda day: jittered(day).drop([8, 9, 10, *range(70, 80)]),
    "a clock that slips": lambda day: day.assign(time=day.time + pd.to_timedelta(25 * (day.index > 64), "s")),
    "a meter reset": lambda day: day.assign(energy_kwh=day.energy_kwh % 900),
    "a zone": lambda day: day.assign(time=day.time.dt.tz_localize("Asia/Kolkata")),
    "a clock change": lambda day: day.assign(
        time=pd.date_range("2026-10-25 01:00", periods=len(day), freq="min", tz="Europe/Berlin")
    ),
    "times as text": lambda day: day.assign(time=day.time.dt.strftime("%Y-%m-%d %H:%M:%S")),
    "times since 1970": lambda day: day.assign(time=day.time.dt.as_unit("s").astype(int)),
    "milliseconds as text": lambda day: day.assign(time=day.time.dt.as_unit("ms").astype(int).astype(str)),
    "times with Z": lambda day: day.assign(time=day.time.dt.strftime("%Y-%m-%dT%H:%M:%S.000Z")),
    "times with UTC": lambda day: day.assign(time=day.time.dt.strftime("%Y-%m-%d %H:%M:%S UTC")),
    "another name for the time": lambda day: day.astype({"time": str}).rename(columns={"time": "Date Time"}),
    "times under any name": lambda day: day.rename(columns={"time": "logged at"}),
    "numbers as text": lambda day: with_holes(day).astype({"flow": str, "back": str}).fillna({"flow": "N/A"}),
    "dates as in Germany": lambda day: day.assign(time=day.time.dt.strftime("%d.%m.%Y %H:%M")),
    "a quality for the row": lambda day: day.assign(quality=np.where(day.index % 17 == 3, "Bad", "Good")),
    "other columns": lambda day: day.assign(site="north", spare=1.5),
    "times in the index": lambda day: day.set_index("time"),
    "no times": lambda day: day.drop(columns="time"),
    "a count": lambda day: day.assign(time=day.index + 1),
    "other spellings": lambda day: day.rename(columns=str.upper).iloc[:, ::-1],
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_troubled_rows_give_the_answers_of_diagnose(rig, diagnoser, trouble):
    assert_as_diagnose(rig, diagnoser, TROUBLES[trouble](rig.day()), sizes=(1, 30), stride=4)


def test_units_and_stand_ins_are_those_of_the_training_files(rig):
    def exported(frame, heading="pressure [bar]", scale=1):
        frame = frame.assign(pressure=frame.pressure * scale).rename(columns={"pressure": heading})
        return frame.assign(back=frame.back.mask(frame.index % 23 == 0, -999))

    frames = [exported(rig.frame(("normal", 90), ("leak", 50), seed=seed)) for seed in range(3)]
    diagnoser = Diagnoser(10, model="trees").fit(read_recordings(frames, label="label", missing=-999))
    day = exported(rig.day(), "Pressure (kPa)", 100)
    assert_as_diagnose(rig, diagnoser, day)
    assert follow(diagnoser, day)[0][0]["fault"] == "normal"
    with pytest.raises(InputError, match="kg cannot be converted to bar"):
        Monitor(diagnoser).feed(exported(rig.day(), "pressure [kg]"))


@pytest.mark.parametrize("step", ["1min", "1h"])
def test_the_hour_that_comes_twice_in_autumn_is_kept(rig, untimed, step):
    diagnoser, day = copy.copy(untimed), rig.day()
    diagnoser.model_ = diagnoser.fitted.but(
        sensors=diagnoser.fitted.sensors.but(step_ns=pd.Timedelta(step).value)
    )
    start = pd.Timestamp("2026-10-25 02:00+02:00") - 30 * pd.Timedelta(step)
    times = pd.date_range(start, periods=len(day), freq=step).tz_convert("Europe/Berlin")
    local = day.assign(time=times.strftime("%Y-%m-%d %H:%M"))
    assert local.time.duplicated().any()
    monitor = Monitor(diagnoser, timezone="Europe/Berlin")
    windows = [monitor.feed(local[first : first + 31]).windows for first in range(0, len(day), 31)]
    rig.assert_same(pd.concat(windows), diagnoser.diagnose(day.assign(time=times)).windows)


def test_a_model_without_a_step_takes_it_from_the_rows(rig, untimed):
    assert untimed.fitted.sensors.step is None
    for trouble in "no times", "short gaps", "breaks", "jitter":
        assert_as_diagnose(rig, untimed, TROUBLES[trouble](rig.day()), sizes=(3, 40))


@pytest.mark.parametrize("step", ["2min", "1h"])
def test_rows_too_far_apart_are_remarked_on(rig, diagnoser, step):
    monitor, day = Monitor(diagnoser), rig.day()[:40]
    times = pd.date_range("2026-01-04", periods=len(day), freq=step)
    (note,) = monitor.feed(day.assign(time=times)).notes
    assert f"Rows are {step} apart, and the model expects 1min." in note
    assert monitor.feed(day.assign(time=day.time + pd.Timedelta(days=9))).notes == ()


def test_rows_on_a_finer_step_are_resampled_as_a_file_is(rig, diagnoser):
    fine = rig.frame(("normal", 150), ("leak", 150)).drop(columns="label")
    fine = fine.assign(time=pd.date_range("2026-01-05 00:00:20", periods=len(fine), freq="20s"))
    update, whole = Monitor(diagnoser).feed(fine), diagnoser.diagnose(read_recordings(fine, step="1min"))
    rig.assert_same(update.windows, whole.windows)
    assert update.notes == ()


def test_a_frame_can_be_fed_by_its_rows(rig, diagnoser):
    monitor, day = Monitor(diagnoser), rig.day()[:20]
    for stream, frame in {"column": day, "index": day.set_index("time")}.items():
        windows = [monitor.feed(row, stream).windows for _, row in frame.iterrows()]
        rig.assert_same(pd.concat([windows[9], windows[19]]), diagnoser.diagnose(day).windows)


def test_rows_without_times_are_warned_of_once(rig, diagnoser):
    monitor, day = Monitor(diagnoser), rig.day().drop(columns="time")
    assert "sent twice are taken twice" in monitor.feed(day[:5]).notes[0]
    assert monitor.feed(day[5:]).notes == ()


def test_networks_and_rules_give_the_answers_of_diagnose(rig, plant_diagnoser, episodes):
    failing = episodes[-1]
    frame = pd.DataFrame(failing.values, columns=failing.sensors).assign(time=failing.times)
    assert_as_diagnose(rig, plant_diagnoser, frame, stride=5)


def test_memory_does_not_grow_with_the_rows(rig, diagnoser):
    phases = [("normal", 200), ("leak", 100)] * 12
    monitor, frame, sizes = Monitor(diagnoser), rig.frame(*phases).drop(columns="label"), []
    for first in range(0, len(frame), 100):
        monitor.feed(frame[first : first + 100])
        sizes.append(len(monitor._register.db.serialize()))
    assert sizes[-1] < 1.1 * sizes[12]
    assert list(monitor.open_alarms.fault) == ["leak"]


def test_streams_are_apart_and_old_rows_are_left_out(rig, diagnoser):
    monitor, day = Monitor(diagnoser), rig.day()
    first, again, other = monitor.feed(day, "a"), monitor.feed(day, "a"), monitor.feed(day[::-1], "b")
    assert (len(again.windows), len(again.alarms)) == (0, 0)
    assert list(again.windows) == list(first.windows)
    assert "Left out 210 rows" in again.notes[0]
    rig.assert_same(other.windows, first.windows)
    monitor.forget("a")
    assert list(monitor.open_alarms.recording) == ["b"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "06/01/2026 00:01"}, "Row 2 of 2.* is ambiguous"),
        ({"time": "soon"}, "Row 2 of 2.* is no time"),
        ({"time": [1]}, "is no time"),
        ({"time": float("nan")}, "is no time"),
        ({"time": 10**400}, "is no time"),
        ({"time": None}, "is no time"),
        ({"time": "9999-01-01"}, "not a time that exists"),
        ({"time": 1e30}, "is no time"),
        ({"time": "2026-01-05T00:01:00Z"}, "Keep to one form"),
    ],
)
def test_a_malformed_row_refuses_its_batch_and_leaves_no_trace(rig, diagnoser, change, message):
    monitor, rows = Monitor(diagnoser), rig.rows(rig.day())
    with pytest.raises(InputError, match=message):
        monitor.feed([rows[0], rows[1] | change])
    update = monitor.feed(rows[:10])
    assert (len(update.windows), update.notes) == (1, ())


def test_the_monitor_needs_no_extras():
    absent = (
        "import sys; sys.modules.update(dict.fromkeys(['fastapi', 'uvicorn', 'prometheus_client', 'paho']))"
    )
    assert (
        subprocess.run([sys.executable, "-c", f"{absent}; from faultgraph.live import Monitor"]).returncode
        == 0
    )
