import json
import mimetypes
from contextlib import closing

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from faultgraph import InputError, read_recordings
from faultgraph.live.guard import check_exposure
from faultgraph.live.limits import MAX_BYTES, MAX_ROWS
from faultgraph.live.replay import Replay
from faultgraph.live.service import Service
from faultgraph.runtime.model import Model

TOKEN = "a token for the tests"


def state_of(client):
    (stream,) = client.get("/streams").json()
    return stream["state"]


@pytest.mark.parametrize(("zone", "keep"), [(None, 1000), ("Asia/Kolkata", 210)])
def test_restarts_anywhere_change_no_answer(rig, diagnoser, tmp_path, zone, keep):
    day = rig.day().drop([30, 31, *range(120, 130)])
    day = day.assign(time=day.time.dt.tz_localize(zone))
    rows, whole = rig.rows(day), diagnoser.diagnose(day, 3)
    for first in range(0, len(rows), 13):
        with closing(Service(diagnoser.fitted, tmp_path, stride=3, keep_rows=keep)) as service:
            service.receive([("a", rows[max(first - 5, 0) : first + 13])])
            windows, alarms = rig.windows(service, "a"), rig.alarms(service)
    rig.assert_same(windows, whole.windows)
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
    client.post("/streams/a/rows", json=rows[:5] + rows[6:19])
    assert client.post("/streams/a/rows", json=rows[5]).json()["accepted"] == 1
    other = client.post("/streams/a/rows", json=[rows[5], rows[6] | {"flow": 0}])
    assert (other.status_code, other.json()["repeated"], other.json()["late"]) == (409, 1, 1)
    assert "2026-01-05 00:06:00" in other.json()["notes"][0]
    assert client.get("/streams/a/set-aside").json() == [rows[6] | {"flow": 0, "set_aside": "late"}]
    assert client.get("/streams/a/rows").json() == rows[:19]
    misspelt = {name.replace("pressure", "presure"): cell for name, cell in rows[19].items()}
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
        (b'[{"flow": 1, "time": "\\ud800"}]', "is no time"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_malformed_rows_are_refused_and_open_no_stream(diagnoser, serving, body, message):
    client = serving()
    answer = client.post("/streams/a/rows", content=body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]
    assert client.get("/streams/a/windows").status_code == 404


def test_a_stream_is_never_normal_without_fresh_answers(serving, rows):
    client, states = serving(), []
    blank = [{"time": row["time"], "flow": None} for row in rows[20:30]]
    for part in rows[:5], rows[5:20], blank, rows[40:45], rows[45:50], rows[50:100]:
        client.post("/streams/a/rows", json=part)
        states.append(state_of(client))
    assert states == ["waiting", "normal", "no_data", "waiting", "alarm", "alarm"]
    client.service.register.asset("a").heard -= 301
    client.post("/streams/a/rows", json=rows[:20])
    assert state_of(client) == "stale"


def test_a_failure_in_one_stream_harms_no_other(rig, diagnoser, whole, rows, monkeypatch):
    with closing(Service(diagnoser.fitted, keep_rows=100)) as service:
        service.receive([("a", rows[:45]), ("b", rows[:45])])
        save = service.register.alarms.store
        monkeypatch.setattr(
            service.register.alarms, "store", lambda alarm: 1 / 0 if alarm.asset == "b" else save(alarm)
        )
        good, bad, failed = service.receive([("a", rows[45:]), ("c", [1]), ("b", rows[45:])])
        assert (good.accepted, type(bad), "could not take" in str(failed)) == (165, InputError, True)
        monkeypatch.undo()
        assert service.receive([("b", rows[45:])])[0].accepted == 165
        for name in "ab":
            rig.assert_same(rig.alarms(service, name), whole.alarms)


def test_a_full_disk_is_told_and_the_same_rows_are_taken_later(rig, serving, whole, rows):
    client = serving()
    client.post("/streams/a/rows", json=rows[:45])
    with rig.full_disk(client.service):
        for name in "ab":
            refused = client.post(f"/streams/{name}/rows", json=rows[45:])
            assert (refused.status_code, "disk is full" in refused.text) == (503, True)
        assert "disk is full" in client.get("/health").json()["problems"][0]
        assert [(stream["name"], stream["rows"]) for stream in client.get("/streams").json()] == [("a", 45)]
    assert client.post("/streams/a/rows", json=rows[45:]).json()["accepted"] == 165
    assert client.get("/health").json() == {"status": "ok"}
    rig.assert_same(client.get("/streams/a/windows").json(), whole.windows)


def test_many_streams_in_one_request_are_scored_in_one_call(rig, serving, whole, rows, monkeypatch):
    client, calls, answer = serving(), [], Model.answer
    monkeypatch.setattr(Model, "answer", lambda *given: calls.append(1) or answer(*given))
    first = client.post("/rows", json={f"s{n}": rows[:20] for n in range(30)})
    assert (first.status_code, first.json()["accepted"], len(calls)) == (200, 600, 1)
    named = [row | {"stream": name} for row in rows[20:] for name in ("s0", "s1", "no/name")]
    second = client.post("/rows", json=named)
    assert (second.status_code, second.json()["accepted"], [*second.json()["refused"]]) == (
        207,
        380,
        ["no/name"],
    )
    rig.assert_same(client.get("/streams/s1/alarms").json(), whole.alarms)
    assert 'has no "stream"' in client.post("/rows", json=rows).json()["detail"]
    assert client.post("/rows", json={"a": [1]}).status_code == 422


def test_times_since_1970_are_told_in_utc(serving, rig):
    client, day = serving(), rig.day()
    client.post("/streams/a/rows", json=rig.rows(day.assign(time=day.time.dt.as_unit("ms").astype(int))))
    alarm = client.get("/alarms").json()[0]
    assert alarm["start"] == "2026-01-05T00:40:00Z"


def test_a_word_is_a_missing_reading_and_half_a_character_breaks_nothing(serving, rows):
    client = serving()
    rows[3] |= {"flow": "Bad", "back": "\ud800", "\ud800": 1}
    receipt = client.post("/streams/a/rows", content=json.dumps(rows)).json()
    assert (receipt["accepted"], '"flow" is "Bad"' in receipt["notes"][0]) == (210, True)
    assert client.get("/streams/a/rows?newest=207").json()[0]["flow"] is None
    assert client.post("/rows", content=json.dumps({"\ud800": rows[:1]})).status_code == 422
    for verdict in {"fault": "\ud800"}, {"fault": "leak", "component": "\ud800"}, {"\ud800": 1}:
        answer = client.post(
            "/alarms/1/verdict", content=json.dumps(verdict), headers={"content-type": "application/json"}
        )
        assert answer.status_code == 422
    assert client.get("/alarms/1").json()["verdict"] is None


def test_the_journal_and_the_rows_stay_bounded(rig, diagnoser):
    rows = rig.rows(rig.frame(("normal", 1200)).drop(columns="label"))
    with closing(Service(diagnoser.fitted, stride=200, keep_rows=20)) as service:
        service.receive([("silent", rows[:7])])
        for row in rows:
            service.receive([("a", row)])
        register = service.register
        assert register.db.execute("SELECT count(*) FROM journal").fetchone()[0] <= 1024
        assert 20 <= register.rows.between(register.asset("a")).size <= 3 * 256
        assert register.rows.between(register.asset("silent")).size == 7


def test_a_fleet_has_a_stream_for_each_asset_and_one_line_for_what_all_see(rig, fleet, serving, eventually):
    (diagnoser, days), client = fleet, serving(fleet[0])
    whole = diagnoser.diagnose(read_recordings(days))
    apart = whole.alarms[whole.alarms.event.isna()]
    assert list(apart.recording) == ["all assets", "S5"]
    for first in range(0, 16 * 24, 48):
        rows = {name: rig.rows(frame[first : first + 48].reset_index()) for name, frame in days.items()}
        assert client.post("/rows", json=rows).json()["notes"] == {}
    for name in "S4", "S5":
        rig.assert_same(
            client.get(f"/streams/{name}/windows").json(), whole.windows.query("recording == @name")
        )
    ends = [end.isoformat() for end in apart.end]
    eventually(lambda: [line["end"] for line in client.get("/alarm-list").json()["items"]] == ends)
    event, own = client.get("/alarm-list").json()["items"]
    rig.assert_same([event, own], apart)
    client.post(f"/alarms/{event['id']}/acknowledge")
    members = client.get(f"/alarm-list?event={event['id']}").json()["items"]
    assert (len(members), all(member["acknowledged"] for member in members)) == (6, True)
    assert client.get("/overview").json()["alarms"]["unacknowledged"] == 1


def test_the_band_holds_healthy_readings_and_not_a_fault(serving, rows):
    client = serving()
    client.post("/streams/a/rows", json=rows)
    found = client.get("/streams/a/sensors?alarm=1&limit=2").json()
    sensor, place = found["sensors"][0], found["times"].index(rows[40]["time"])
    inside = [
        low <= value <= high
        for value, low, high in zip(sensor["reading"], sensor["low"], sensor["high"], strict=True)
    ]
    assert (sensor["name"], found["more"], sensor["reading"][place]) == ("pressure", 3, rows[40]["pressure"])
    assert (np.mean(inside[:place]) > 0.8, any(inside[place : place + 60])) == (True, False)


def test_shelving_holds_for_a_fault_that_comes_again_and_ends_on_time(rig, serving, eventually):
    client = serving()
    rows = rig.rows(
        rig.frame(*[("normal", 80), ("leak", 30)] * 2, ("normal", 80), ("drift", 30)).drop(columns="label")
    )
    client.post("/streams/a/rows", json=rows[:110])
    assert client.post("/alarms/1/shelve", json={"minutes": 60}).json()["shelved_until"]
    client.post("/streams/a/rows", json=rows[110:])

    def listed(show):
        return [alarm["fault"] for alarm in client.get(f"/alarm-list?show={show}").json()["items"]]

    assert (listed("active"), listed("shelved")) == (["drift"], ["leak", "leak"])
    client.post("/alarms/1/shelve", json={"minutes": 0.002})
    eventually(lambda: listed("active") == ["drift", "leak", "leak"])
    assert client.post("/alarms/1/shelve", json={"minutes": 10**6}).status_code == 422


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


def test_under_a_rush_rows_are_taken_first_and_their_windows_answered_after(rig, diagnoser, rows, tmp_path):
    names = [f"s{n}" for n in range(150)]
    with closing(Service(diagnoser.fitted, tmp_path)) as service:
        receipts = service.receive([(name, rows[30:50]) for name in names], hurried=lambda: True)
        assert (sum(receipt.accepted for receipt in receipts), service.due_streams) == (3000, 150)
    with closing(Service(diagnoser.fitted, tmp_path)) as service:
        while service.due_streams:
            service.catch_up()
        assert sorted(alarm["recording"] for alarm in rig.alarms(service)) == sorted(names)


def test_an_answer_to_an_alarm_that_has_changed_since_it_was_shown_is_refused(serving, rows):
    client = serving()
    client.post("/streams/a/rows", json=rows[:60])
    assert client.post("/alarms/1/acknowledge", params={"seen": "unknown at flow"}).status_code == 409
    assert client.post(
        "/alarms/1/acknowledge", params={"seen": client.get("/alarms/1").json()["gist"]}
    ).is_success
    assert [entry["what"] for entry in client.get("/alarms/1/history").json()] == ["raised", "acknowledged"]


def test_scripts_have_their_type_whatever_the_system_says(serving, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes._db.types_map[True], ".js", "text/plain")  # as in many Windows registries
    assert serving().get("/page/page.js").headers["content-type"].startswith("text/javascript")
