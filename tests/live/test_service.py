import io
import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from faultgraph import InputError, read_recordings
from faultgraph.live.guard import check_exposure
from faultgraph.live.limits import MAX_BYTES, MAX_ROWS
from faultgraph.live.replay import Replay
from faultgraph.live.service import Service

TOKEN = "a token for the tests"


@pytest.fixture
def rows(rig):
    return rig.rows(rig.day())


def state_of(client):
    (stream,) = client.get("/streams").json()
    return stream["state"]


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_restarts_anywhere_change_no_answer(rig, diagnoser, tmp_path, zone):
    day = rig.day().drop([30, 31, *range(120, 130)])
    day = day.assign(time=day.time.dt.tz_localize(zone))
    rows, whole = rig.rows(day), diagnoser.diagnose(day, 3)
    for first in range(0, len(rows), 13):
        with closing(Service(diagnoser.fitted, tmp_path, stride=3)) as service:
            service.receive([("a", rows[max(first - 5, 0) : first + 13])])
            windows, alarms = service.store.windows("a"), service.store.alarms()
    rig.assert_same([json.loads(window) for window in windows], whole.windows)
    rig.assert_same(alarms, whole.alarms)
    assert alarms[0]["start"] == whole.alarms.start[0].isoformat()


def test_a_batch_sent_twice_changes_nothing(rig, diagnoser, serving, rows):
    client, whole = serving(), diagnoser.diagnose(rig.day())
    receipts = [client.post("/streams/a/rows", json=rows) for _ in range(2)]
    assert [(r.status_code, r.json()["accepted"], r.json()["repeated"]) for r in receipts] == [
        (200, 210, 0),
        (200, 0, 210),
    ]
    windows = client.get("/streams/a/windows").json()
    assert list(windows[0]) == list(whole.windows)
    rig.assert_same(windows, whole.windows)
    rig.assert_same(client.get("/streams/a/alarms").json(), whole.alarms)
    assert client.get("/streams/a/windows?newest=2").json() == windows[-2:]
    assert client.get("/streams/a/rows?newest=3").json() == rows[-3:]


def test_late_and_incomplete_rows_get_a_clear_answer(serving, rows):
    client = serving()
    client.post("/streams/a/rows", json=rows[:5] + rows[6:9])
    late = client.post("/streams/a/rows", json=[rows[5], rows[6] | {"flow": 0}])
    assert (late.status_code, late.json()["late"]) == (409, 2)
    assert "2026-01-05 00:08:00" in late.json()["notes"][0]
    misspelt = {name.replace("pressure", "presure"): cell for name, cell in rows[9].items()}
    receipt = client.post("/streams/a/rows", json=[misspelt]).json()
    assert receipt["accepted"] == 1
    assert 'lack them: "pressure". Closest: "presure".' in receipt["notes"][0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"time,flow", "not JSON"),
        (b"\xff\xff\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"3", "Send a list of rows"),
        (b"[[1, 2]]", "Row 1 of 1"),
        (b'[{"level": 1}]', "none of the model's sensors"),
        (b'[{"flow": "\\ud800"}]', "no number"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_malformed_rows_are_refused_and_open_no_stream(diagnoser, serving, body, message):
    client = serving()
    answer = client.post("/streams/a/rows", content=body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]
    assert client.get("/streams/a/windows").status_code == 404


def test_a_failure_in_one_stream_harms_no_other(rig, diagnoser, rows, monkeypatch):
    with closing(Service(diagnoser.fitted)) as service:
        service.receive([("a", rows[:45]), ("b", rows[:45])])
        save = service.store.save_alarm

        def fail_for_b(alarm, announce):
            if alarm["recording"] == "b":
                raise sqlite3.OperationalError("database or disk is full")
            return save(alarm, announce)

        monkeypatch.setattr(service.store, "save_alarm", fail_for_b)
        good, bad, failed = service.receive([("a", rows[45:]), ("c", [1]), ("b", rows[45:])])
        assert (good.accepted, type(bad), "disk is full" in str(failed)) == (165, InputError, True)
        monkeypatch.undo()
        assert service.receive([("b", rows[45:])])[0].accepted == 165
        for name in "ab":
            rig.assert_same(service.store.alarms(stream=name), diagnoser.diagnose(rig.day()).alarms)


def test_a_stream_is_never_normal_without_fresh_answers(serving, rows):
    client, states = serving(), []
    blank = [{"time": row["time"], "flow": None} for row in rows[20:30]]
    for part in rows[:5], rows[5:20], blank, rows[40:45], rows[45:50], rows[50:100]:
        client.post("/streams/a/rows", json=part)
        states.append(state_of(client))
    assert states == ["waiting", "normal", "no_data", "waiting", "alarm", "alarm"]
    client.intake.service.watched["a"].heard -= 301
    client.post("/streams/a/rows", json=rows[:40])
    assert state_of(client) == "stale"


def test_the_state_of_another_model_stride_or_format_is_refused_and_kept(rig, diagnoser, rows, tmp_path):
    with closing(Service(diagnoser.fitted, tmp_path)) as service:
        service.receive([("a", rows)])
        with pytest.raises(InputError, match="is in use"):
            Service(diagnoser.fitted, tmp_path)
    path = tmp_path / "state.sqlite"
    before = path.read_bytes()
    with pytest.raises(InputError, match="another model"):
        Service(rig.train(seed=1).fitted, tmp_path)
    with pytest.raises(InputError, match="Give --stride 10"):
        Service(diagnoser.fitted, tmp_path, stride=5)
    assert path.read_bytes() == before
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="has format 99"):
        Service(diagnoser.fitted, tmp_path)
    path.write_text("my notes, and no database")
    with pytest.raises(InputError, match="cannot be used"):
        Service(diagnoser.fitted, tmp_path)


@pytest.mark.parametrize("timed", [True, False])
def test_verdicts_and_kept_rows_download_as_training_data(rig, serving, tmp_path, timed):
    client, day = serving(keep_rows=150), rig.day() if timed else rig.day().drop(columns="time")
    client.post("/streams/boiler house/rows", json=rig.rows(day))
    client.post("/streams/new/rows", json=rig.rows(day[:3]))
    client.post("/streams/slow/rows", json=rig.rows(rig.day()[:40:2]))
    leak, drift = client.get("/streams/boiler house/alarms").json()
    judged = client.post(f"/alarms/{leak['id']}/verdict", json={"fault": "=burst", "component": "P1"}).json()
    assert judged["acknowledged"]
    assert client.post("/alarms/99/acknowledge").status_code == 404
    assert client.get("/alarms?open=true").json()[0] == drift
    assert len(client.get("/streams/boiler house/windows").json()) == 15

    zipfile.ZipFile(io.BytesIO(client.get("/recordings.zip").content)).extractall(tmp_path)
    assert (tmp_path / "events.csv").read_bytes() == client.get("/events.csv").content
    assert {path.name for path in (tmp_path / "set_aside").iterdir()} == {"new.csv", "slow.csv"}
    (recording,) = read_recordings(tmp_path / "recordings", tmp_path / "events.csv")
    np.testing.assert_array_equal(recording.values, day[list(recording.sensors)][60:])
    burst, unjudged = recording.events
    assert (burst.first, burst.fault, burst.component) == (0, "=burst", "P1")
    assert (unjudged.first, unjudged.last, unjudged.fault) == (100, 149, "unknown")


def test_the_limits_are_kept(serving, rows):
    client = serving(max_streams=1)

    def post(name, **body):
        return client.post(f"/streams/{name}/rows", **body or {"json": rows[:1]}).status_code

    assert post("a", content=b" " * (MAX_BYTES + 1)) == 413
    assert post("a", content=iter([b" " * MAX_BYTES, b" "])) == 413
    assert post("a", json=[{}] * (MAX_ROWS + 1)) == 413
    assert [post("<b>"), post("a" * 81), post("a"), post("b")] == [422, 422, 200, 413]
    assert client.delete("/streams/a").status_code == 204
    assert post("b") == 200


def test_other_sites_can_neither_read_nor_post(serving, rows):
    client = serving()
    for header in (
        {"origin": "http://site.example"},
        {"host": "site.example"},
        {"sec-fetch-site": "same-site"},
    ):
        assert client.post("/streams/a/rows", json=rows, headers=header).status_code == 403
        assert client.get("/streams", headers=header).status_code == 403
    own = client.get("/streams", headers={"origin": str(client.base_url)})
    assert (own.json(), "access-control-allow-origin" in own.headers) == ([], False)


def test_any_address_but_loopback_needs_a_token(serving):
    for host in "127.0.0.1", "::1", "localhost":
        check_exposure(host, None)
    for host, token in ("0.0.0.0", None), ("", None), ("plant.example", None), ("0.0.0.0", ""):
        with pytest.raises(InputError, match="token"):
            check_exposure(host, token)
    client = serving(token=TOKEN)
    assert [client.get(path).status_code for path in ("/", "/metrics", "/health")] == [401, 401, 200]
    assert client.get("/streams", headers={"authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/streams", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", auth=("anybody", TOKEN)).status_code == 200


def test_metrics_and_openapi(serving, rows):
    client = serving()
    for batch in rows, rows[:3], [1]:
        client.post("/streams/a/rows", json=batch)
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    expected = {
        ("faultgraph_rows_total", "accepted"): 210,
        ("faultgraph_rows_total", "repeated"): 3,
        ("faultgraph_refused_batches_total",): 1,
        ("faultgraph_windows_total",): 21,
        ("faultgraph_alarms_total",): 2,
        ("faultgraph_streams", "alarm"): 1,
        ("faultgraph_delay_seconds_count",): 3,
    }
    assert expected.items() <= found.items()
    assert "energy_kwh" in json.dumps(client.get("/openapi.json").json()["paths"]["/streams/{name}/rows"])


def test_a_replay_gives_the_answers_of_diagnose(rig, diagnoser, serving, eventually):
    client, day = serving(), rig.day()
    with closing(Replay(client.intake, read_recordings({"day #1": day}), speed=400)):
        eventually(lambda: client.intake.service.counts["accepted"] == len(day))
    rig.assert_same(client.get("/streams/day _1/windows").json(), diagnoser.diagnose(day).windows)
