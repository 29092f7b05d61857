"""The loop of verdicts, downloads, training and a new model; and the state that outlasts it."""

import gzip
import io
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultgraph import Diagnoser, InputError, read_recordings
from faultgraph.live.service import Service
from faultgraph.register.state import StateError

TESTS = Path(__file__).parents[1]


def download(client, folder):
    zipfile.ZipFile(io.BytesIO(client.get("/recordings.zip").content)).extractall(folder)
    return {own.name: own for own in read_recordings(folder / "recordings", folder / "events.csv")}


@pytest.mark.parametrize("verdict", ["normal", "leak", "burst"])
def test_another_fault_after_a_verdict_is_a_new_alarm(rig, serving, tmp_path, verdict):
    client = serving(state=tmp_path / "state")
    rows = rig.rows(rig.frame(("normal", 40), ("leak", 30), ("drift", 80)).drop(columns="label"))
    client.post("/streams/a/rows", json=rows[:70])
    client.post("/alarms/1/verdict", json={"fault": verdict})
    client.stop()
    client = serving(state=tmp_path / "state")
    client.post("/streams/a/rows", json=rows[70:])
    newest = client.get("/alarm-list").json()["items"][0]
    assert (newest["fault"], newest["acknowledged"], newest["open"]) == ("drift", None, True)
    states = download(client, tmp_path)["a"].states()
    assert (set(states[40:70]), set(states[80:])) == ({verdict}, {"unknown"})


def test_an_unknown_fault_at_another_sensor_is_not_hidden_by_a_false_alarm(rig, serving):
    healthy = [rig.frame(("normal", 200), seed=seed).drop(columns="label") for seed in range(3)]
    client = serving(Diagnoser(rig.window, model="trees").fit(healthy))
    rows = rig.rows(rig.frame(("normal", 40), ("leak", 100), ("drift", 60)).drop(columns="label"))
    client.post("/streams/a/rows", json=rows[:70])
    client.post("/alarms/1/verdict", json={"fault": "normal"})
    for first in range(70, 200, 10):
        assert first > 140 or len(client.get("/alarms").json()) == 1
        client.post("/streams/a/rows", json=rows[first : first + 10])
    dismissed, new = client.get("/alarms").json()
    assert (dismissed["verdict"], new["open"], new["acknowledged"]) == ("normal", True, None)
    assert (new["fault"], new["sensors"].split(";")[0]) == ("unknown", "supply")


def test_rows_after_a_false_alarm_was_called_are_not_learned_as_healthy(serving, rows, tmp_path):
    client = serving()
    client.post("/streams/a/rows", json=rows[:60])
    client.post("/alarms/1/verdict", json={"fault": "normal"})
    client.post("/streams/a/rows", json=rows[60:100])
    assert list(download(client, tmp_path)["a"].states()[[59, 60, 99]]) == ["normal", "unknown", "unknown"]


@pytest.mark.parametrize("timed", [True, False])
def test_verdicts_and_kept_rows_download_as_training_data(rig, serving, tmp_path, timed):
    client, day = serving(), rig.day() if timed else rig.day().drop(columns="time")
    client.post("/streams/boiler house/rows", json=rig.rows(day))
    client.post("/streams/new/rows", json=rig.rows(day[:3]))
    leak, _ = client.get("/streams/boiler house/alarms").json()
    judged = client.post(f"/alarms/{leak['id']}/verdict", json={"fault": "=burst", "component": "P1"}).json()
    assert judged["acknowledged"]
    assert client.post("/alarms/99/acknowledge").status_code == 404

    (recording,) = download(client, tmp_path).values()
    assert (tmp_path / "events.csv").read_bytes() == client.get("/events.csv").content
    assert [path.name for path in (tmp_path / "set_aside").iterdir()] == ["new.csv"]
    np.testing.assert_array_equal(recording.values, day[list(recording.sensors)])
    burst, unjudged = recording.events
    assert (burst.first, burst.fault, burst.component) == (40, "=burst", "P1")
    assert (unjudged.first, unjudged.last, unjudged.fault) == (160, 209, "unknown")


def test_streams_of_any_rate_and_clock_are_trained_on_and_no_verdict_is_missing(rig, serving, tmp_path):
    client = serving(keep_rows=400)

    def stream(step, rows, seed, zone="UTC"):
        frame = rig.frame(("normal", 80 * rows), ("leak", 40 * rows), seed=seed).drop(columns="label")
        return rig.rows(
            frame.assign(time=pd.date_range("2026-01-05", periods=len(frame), freq=step, tz=zone))
        )

    long = rig.frame(("normal", 40), ("leak", 40), ("normal", 1100), seed=5).drop(columns="label")
    long = rig.rows(long.assign(time=long.time.dt.tz_localize("Asia/Kolkata")))
    streams = {"even": stream("1min", 1, 1), "fast": stream("20s", 3, 2), "slow": stream("2min", 1, 3)}
    client.post("/rows", json=streams | {"local": stream("1min", 1, 4, None), "long": long[:140]})
    alarms = client.get("/alarms").json()
    for alarm in alarms:
        client.post(
            f"/alarms/{alarm['id']}/verdict",
            json={"fault": "burst" if alarm["fault"] == "leak" else "normal"},
        )
    for first in range(140, len(long), 260):
        client.post("/streams/long/rows", json=long[first : first + 260])

    recordings = download(client, tmp_path)
    assert (list(recordings), len(recordings["long"]) < 1000) == (["even", "fast", "long"], True)
    assert "burst" in recordings["long"].states()
    logs = pd.concat(pd.read_csv(tmp_path / name) for name in ("events.csv", "set_aside_events.csv"))
    for log in logs, pd.read_csv(io.BytesIO(client.get("/events.csv").content)):
        assert {alarm["recording"] for alarm in alarms} <= set(log.recording[log.fault != "unknown"])
    assert Diagnoser(10, model="trees").fit(list(recordings.values())).states_ == ("normal", "burst")


def test_one_replay_is_enough_to_train_on(serving, rows, tmp_path):
    client = serving()
    client.post("/streams/a/rows", json=rows)
    client.post("/alarms/1/verdict", json={"fault": "leak"})
    assert Diagnoser(10, model="trees").fit(list(download(client, tmp_path).values())).states_ == (
        "normal",
        "leak",
    )


def test_a_retrained_model_takes_over_with_no_row_lost(rig, diagnoser, serving, rows, tmp_path):
    path, retrained = tmp_path / "rig.fgm", rig.train(seed=1)
    client = serving(state=tmp_path / "state", model_file=path)
    client.post("/streams/a/rows", json=rows[:75])
    client.post("/alarms/1/verdict", json={"fault": "burst"})
    before = client.get("/streams/a/windows").json()
    path.write_text("half a file")
    assert client.post("/model/reload").status_code == 422
    retrained.save(path)
    assert client.post("/model/reload").status_code == 200
    client.post("/streams/a/rows", json=rows[75:133])
    client.stop()

    client = serving(retrained, state=tmp_path / "state")
    client.post("/streams/a/rows", json=rows[133:])
    whole, windows = retrained.diagnose(rig.day()), client.get("/streams/a/windows").json()
    assert windows[:7] == before
    rig.assert_same(windows[7:], whole.windows[7:])
    alarms = client.get("/alarms").json()
    rig.assert_same(alarms, whole.alarms[["recording", "start", "end", "fault", "open"]])
    assert [(alarm["id"], alarm["verdict"]) for alarm in alarms] == [(1, "burst"), (2, None)]
    assert client.get("/streams/a/rows?newest=999").json() == rows


def test_a_model_with_other_sensors_and_windows_keeps_the_history(rig, serving, rows, tmp_path):
    client = serving(state=tmp_path)
    client.post("/streams/a/rows", json=[*rows[:74], rows[75]])
    client.stop()
    frames = [rig.frame(("normal", 90), ("leak", 50), seed=seed) for seed in range(3)]
    frames = [frame[["time", "supply", "back", "pressure", "label"]] for frame in frames]
    client = serving(Diagnoser(8, model="trees").fit(read_recordings(frames, label="label")), state=tmp_path)
    assert client.post("/streams/a/rows", json=rows[:100]).json()["accepted"] == 25
    kept = [{name: row[name] for name in ("time", "supply", "back", "pressure")} for row in rows[:100]]
    assert client.get("/streams/a/rows").json() == kept
    (alarm,) = client.get("/alarms").json()
    assert (alarm["start"], alarm["open"], alarm["end"] > rows[90]["time"]) == (rows[40]["time"], True, True)


def test_a_stream_of_local_times_can_be_given_its_zone_before_the_clocks_go_back(
    rig, diagnoser, serving, tmp_path
):
    times = pd.date_range("2026-10-25 00:30", periods=210, freq="min", tz="Europe/Berlin")
    day = rig.day().assign(time=times).drop(73)
    rows, whole = rig.rows(day.assign(time=day.time.dt.tz_localize(None))), diagnoser.diagnose(day)
    client = serving(state=tmp_path)
    client.post("/streams/a/rows", json=rows[:75])
    client.post("/streams/unzoned/rows", json=rows[:149])
    assert "--timezone" in client.post("/streams/unzoned/rows", json=rows[149:160]).json()["notes"][0]
    client.stop()
    client = serving(state=tmp_path, options={"timezone": "Europe/Berlin"})
    assert client.post("/streams/a/rows", json=rows[70:]).json()["accepted"] == 134
    rig.assert_same(client.get("/streams/a/windows").json(), whole.windows)
    rig.assert_same(client.get("/streams/a/alarms").json(), whole.alarms)


def test_a_swap_that_cannot_be_written_leaves_the_old_model(rig, diagnoser, whole, serving, rows):
    client = serving()
    client.post("/rows", json={"a": rows[:75]} | {f"s{n}": rows[:30] for n in range(9)})
    other = diagnoser.fitted.but(notes=("another",))
    with rig.full_disk(client.service), pytest.raises(StateError, match="disk is full"):
        client.service.swap(other)
    client.post("/streams/a/rows", json=rows[75:])
    assert client.service.model is diagnoser.fitted
    rig.assert_same(client.get("/alarms").json(), whole.alarms)


def test_the_state_of_the_first_release_opens_whole(rig, diagnoser, serving, tmp_path):
    """That release served `default.fgm`, and took 173 rows of `loop.csv`, and 15 of them without times."""
    path = tmp_path / "state.sqlite"
    path.write_bytes(before := gzip.decompress((TESTS / "live/released/state.sqlite.gz").read_bytes()))
    with pytest.raises(InputError, match="rows of 4 sensors"):
        Service(diagnoser.fitted, tmp_path)
    assert path.read_bytes() == before

    released = Diagnoser.load(TESTS / "diagnosis/released/default.fgm")
    day = pd.read_csv(TESTS / "diagnosis/released/loop.csv")
    client, rows = serving(released, state=tmp_path), rig.rows(day)
    assert [(stream["name"], stream["rows"]) for stream in client.get("/streams").json()] == [
        ("counted", 15),
        ("loop", 173),
    ]
    assert client.post("/streams/loop/rows", json=rows).json() | {"notes": []} == {
        "accepted": 27,
        "repeated": 173,
        "late": 0,
        "ahead": 0,
        "notes": [],
    }
    windows, old = (
        client.get("/streams/loop/windows").json(),
        pd.read_csv(TESTS / "diagnosis/released/default-windows.csv"),
    )
    rig.assert_same(windows[:17], old[:17])
    rig.assert_same(windows[17:], released.diagnose(day).windows[17:])
    (alarm,) = client.get("/alarms").json()
    told = (
        alarm["id"],
        alarm["verdict"],
        alarm["verdict_component"],
        alarm["open"],
        alarm["start"],
        alarm["end"],
    )
    assert told == (1, "clogged strainer", "F1", True, rows[100]["time"], rows[-1]["time"])
    assert "faultgraph_unsent_alarms 1.0" in client.get("/metrics").text
    client.post("/streams/counted/rows", json=rig.rows(day[15:20].drop(columns="time")))
    assert [window["end"] for window in client.get("/streams/counted/windows").json()] == [9, 19]


def test_a_state_that_cannot_be_used_is_refused_and_kept(diagnoser, tmp_path):
    with closing(Service(diagnoser.fitted, tmp_path)), pytest.raises(InputError, match="is in use"):
        Service(diagnoser.fitted, tmp_path)
    path = tmp_path / "state.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="has format 99"):
        Service(diagnoser.fitted, tmp_path)
    path.write_text("my notes, and no database")
    with pytest.raises(InputError, match="cannot be used"):
        Service(diagnoser.fitted, tmp_path)
    assert path.read_text() == "my notes, and no database"


def test_a_long_name_breaks_no_download_and_units_come_with_it(rig, serving, tmp_path):
    def with_unit(frame, unit="bar", scale=1):
        (recording,) = read_recordings(frame.assign(pressure=frame.pressure * scale), label="label")
        return replace(recording, name=str(frame.flow[0]), units={"pressure": unit})

    history = [rig.frame(("normal", 90), ("leak", 50), seed=seed) for seed in range(3)]
    client, name = serving(Diagnoser(10, model="trees").fit(list(map(with_unit, history)))), "𠀀" * 80
    client.post("/rows", json={name: rig.rows(rig.day()), "b": rig.rows(rig.day())})
    client.post("/alarms/1/verdict", json={"fault": "leak"})
    short, long = download(client, tmp_path).values()
    assert (short.name, long.name[:50], long.events[0].fault) == ("b", name[:50], "leak")
    retrained = Diagnoser(10, model="trees").fit([long])
    assert list(retrained.diagnose(with_unit(history[0][:90], "kPa", 100)).alarms.fault) == []


@pytest.mark.parametrize("other", ["sensors", "readings"])
def test_another_plants_model_is_refused(rig, serving, rows, loop_history, tmp_path, other):
    frames = [rig.frame(("normal", 200), seed=seed).drop(columns="label") for seed in range(3)]
    history = (
        loop_history if other == "sensors" else [rows.assign(supply=90 - rows.supply) for rows in frames]
    )
    Diagnoser(10, model="trees").fit(history).save(tmp_path / "rig.fgm")
    client = serving(model_file=tmp_path / "rig.fgm")
    client.post("/streams/a/rows", json=rows)
    before, refusal = client.get("/alarms").json(), client.post("/model/reload")
    assert (refusal.status_code, "another plant's" in refusal.text) == (422, True)
    assert client.get("/alarms").json() == before
