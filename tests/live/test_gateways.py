"""What gateways send: single tags, their own envelopes, rows out of order, and rows with a wrong date."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph import InputError, read_recordings
from faultgraph.data.clock import LOCAL
from faultgraph.io.dates import parse_times
from faultgraph.io.options import Options
from faultgraph.live import Monitor
from faultgraph.live.service import Service
from faultgraph.live.times import TimeReader
from faultgraph.register.recordings import kept_recording

GOOD, BAD = (
    "The operation succeeded. StatusGood (0x0)",
    "The operation timed out. StatusBadTimeout (0x800A0000)",
)


@pytest.fixture(scope="module")
def tags(rig):
    """A historian's long table: each sensor at its own second, and one for a while of bad quality."""
    table = rig.day().melt("time", var_name="tag").sort_values("time", kind="stable", ignore_index=True)
    table["time"] = (table.time + pd.to_timedelta(3 + 11 * (table.index % 5), "s")).dt.tz_localize("UTC")
    return table.assign(
        quality=np.where((table.tag == "back") & table.index.isin(range(500, 640)), "Bad", "Good")
    )


@pytest.fixture(scope="module")
def from_file(diagnoser, tags):
    found = diagnoser.diagnose(read_recordings(tags))
    assert {"leak", "drift", "sensor_dead"} <= set(found.alarms.fault)
    return found


def telegraf(time, tag, value, quality):
    """As its OPC UA listener sends a node. The input that polls leaves a bad one out."""
    fields = {tag: value, "Quality": GOOD if quality == "Good" else BAD}
    return {
        "fields": fields,
        "name": "opcua",
        "tags": {"id": f"ns=2;s={tag}", "stream": "a"},
        "timestamp": time.value // 10**9,
    }


def kepware(time, tag, value, quality):
    return {"id": f"Channel1.Boiler.{tag}", "v": value, "q": quality == "Good", "t": time.value // 10**6}


def opc_da(time, tag, value, quality):
    return {
        "TagName": tag.upper(),
        "Timestamp": time.isoformat(),
        "Value": value,
        "Quality": 192 * (quality == "Good"),
    }


FORMS = {
    "telegraf": lambda part: {"metrics": [telegraf(*line) for line in part]},
    "kepware": lambda part: {"timestamp": 1767571200000, "values": [kepware(*line) for line in part]},
    "opc da": lambda part: [opc_da(*line) for line in part],
    "rows of one sensor": lambda part: [
        {"time": t.isoformat(), tag: {"value": v, "quality": q}} for t, tag, v, q in part
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_single_tags_give_the_answers_of_their_file(rig, diagnoser, tags, from_file, form):
    lines = list(tags.itertuples(index=False))
    order = np.argsort(np.arange(len(lines)) + np.random.default_rng(0).uniform(0, 12, len(lines)))
    lines, monitor = [lines[place] for place in order], Monitor(diagnoser, timezone="UTC")
    updates = [monitor.feed(FORMS[form](lines[first : first + 7])) for first in range(0, len(lines), 7)]
    windows = [
        window for update in (*updates, monitor.flush()) for window in update.windows.to_dict("records")
    ]
    rig.assert_same(windows, from_file.windows)


def test_tags_outlast_restarts_and_stop_waiting_in_silence(rig, diagnoser, tags, from_file, tmp_path):
    lines = list(tags.itertuples(index=False))
    for first in range(0, len(lines), 93):
        with closing(Service(diagnoser.fitted, tmp_path)) as service:
            (receipt,) = service.receive([("a", FORMS["kepware"](lines[max(first - 40, 0) : first + 93]))])
            assert (receipt.accepted, receipt.late) == (len(lines[first : first + 93]), 0)
    with closing(Service(diagnoser.fitted, tmp_path, wait=pd.Timedelta("1us"))) as service:
        service.catch_up()
        service.tick()
        rig.assert_same(rig.windows(service, "a"), from_file.windows)
        rig.assert_same(rig.alarms(service), from_file.alarms)


def test_telegraf_may_post_a_metric_on_each_line_among_others(serving, tags):
    client, metrics = serving(), [telegraf(*line) for line in tags[:200].itertuples(index=False)]
    metrics.append(
        {"fields": {"usage_idle": 99}, "name": "cpu", "tags": {"stream": "a"}, "timestamp": 1767571200}
    )
    receipt = client.post("/rows", content="\n".join(map(json.dumps, metrics)) + "\n").json()
    assert (receipt["accepted"], '"usage_idle"' in receipt["notes"]["a"][0]) == (200, True)
    assert [window["fault"] for window in client.get("/streams/a/windows").json()] == ["normal"] * 3


def test_a_late_tag_that_is_sent_on_change_counts_from_its_time(diagnoser, tags):
    lines = [line for line in tags[:300].itertuples(index=False) if line.tag != "back"]
    with closing(Service(diagnoser.fitted)) as service:
        late = opc_da(lines[0].time, "back", 41.5, "Good")
        receipts = service.receive([("a", FORMS["opc da"](lines[:80]))])
        receipts += service.receive([("a", late), ("a", late), ("a", FORMS["opc da"](lines[80:]))])
        assert [(own.accepted, own.repeated) for own in receipts[1:3]] == [(1, 0), (0, 1)]
        back = kept_recording(service.register, service.register.asset("a")).recording.values[:, 3]
    assert (back[5], back[-1]) == (41.5, 41.5)


def test_a_stream_that_begins_with_parts_of_rows_is_told_so(diagnoser, rows):
    (note,) = Monitor(diagnoser).feed({"time": rows[0]["time"], "flow": 10}).notes
    assert "each reading is held" in note


def test_an_ambiguous_quality_is_remarked_on_and_can_be_named(diagnoser, rows):
    rows = [row | {"quality": 0} for row in rows[:10]]
    doubtful, told = Monitor(diagnoser).feed(rows), Monitor(diagnoser, good_quality="0").feed(rows)
    assert (list(doubtful.windows.fault), "--good-quality 0" in doubtful.notes[0]) == (["no_data"], True)
    assert (list(told.windows.fault), told.notes) == (["normal"], ())


@settings(max_examples=4)
@given(st.randoms(use_true_random=False))
def test_rows_a_little_out_of_order_are_put_in_order(rig, diagnoser, whole, random):
    rows = rig.rows(rig.day())
    order = np.argsort(
        np.arange(len(rows)) + np.random.default_rng(random.getrandbits(32)).uniform(0, 4.5, len(rows))
    )
    with closing(Service(diagnoser.fitted)) as service:
        assert all(service.receive([("a", rows[place])])[0].accepted for place in order)
        rig.assert_same(rig.windows(service, "a"), whole.windows)


def test_a_row_after_a_gap_waits_on_disk(rig, diagnoser, serving, rows, eventually, tmp_path):
    client = serving(state=tmp_path)
    client.post("/streams/a/rows", json=[*rows[:8], rows[9]])
    assert (client.get("/streams/a/windows").json(), client.get("/streams/a/rows").json()[-1]) == (
        [],
        rows[9],
    )
    client.stop()
    client = serving(state=tmp_path, wait=pd.Timedelta("10ms"))
    (window,) = eventually(lambda: client.get("/streams/a/windows").json())
    assert window["end"] == rows[9]["time"]


@pytest.mark.parametrize(
    ("at", "dates"),
    [
        (50, ["2026-02-05T00:00:00"]),
        (0, ["2026-02-05T00:00:00"]),
        (50, ["2026-02-05T00:00:00", "2026-03-05T00:00:00"]),
        (50, [f"2199-01-01T00:0{minute}:00" for minute in range(9)]),
        (50, ["2026-01-05T02:30:00"]),
    ],
    ids=["a month", "the first row", "two", "many in the future", "within the day"],
)
def test_rows_dated_ahead_are_set_aside(rig, diagnoser, whole, rows, tmp_path, at, dates):
    with closing(Service(diagnoser.fitted, tmp_path, wait=pd.Timedelta("1us"))) as service:
        service.receive([("a", rows[:at])])
        receipts = [service.receive([("a", rows[0] | {"time": date})])[0] for date in dates]
        service.tick()
    with closing(Service(diagnoser.fitted, tmp_path)) as service:
        receipts += [service.receive([("a", row)])[0] for row in rows[at:]]
        assert (sum(own.ahead for own in receipts), sum(own.late for own in receipts)) == (len(dates), 0)
        assert [json.loads(line)["time"] for line in service.register.rows.aside("a")] == dates
        rig.assert_same(rig.windows(service, "a"), whole.windows)


def test_a_stray_count_is_set_aside(rig, diagnoser):
    day, monitor = rig.day().assign(time=range(210)), Monitor(diagnoser)
    updates = [monitor.feed(part) for part in (day[:50], day[:1].assign(time=10**6), day[50:])]
    assert sum(len(update.windows) for update in updates) == 21


def test_a_gateway_may_send_a_fresh_row_before_its_backlog(rig, diagnoser, whole, rows):
    with closing(Service(diagnoser.fitted)) as service:
        for part in rows[:30], rows[150:151], rows[30:90], rows[151:152], rows[90:150], rows[152:]:
            assert service.receive([("a", part)])[0].accepted == len(part)
        rig.assert_same(rig.alarms(service), whole.alarms)


@pytest.mark.parametrize("strays", [3, 60])
def test_rows_with_a_wrong_date_that_has_passed_hold_up_no_true_ones(rig, diagnoser, whole, rows, strays):
    wrong = [row | {"time": row["time"].replace("01-05", "03-05")} for row in rows[:strays]]
    with closing(Service(diagnoser.fitted)) as service:
        service.receive([("a", rows[:50]), ("a", wrong)])
        receipts = [service.receive([("a", rows[first : first + 5])])[0] for first in range(50, 210, 5)]
        assert sum(receipt.accepted for receipt in receipts) == 160
        assert "Rows dated up to 2026-03-05" in receipts[-1].notes[0]
        rig.assert_same(rig.windows(service, "a"), whole.windows)
        rig.assert_same(rig.alarms(service)[:2], whole.alarms)


@pytest.mark.parametrize("count", [1, 3, 15])
def test_rows_from_a_clock_that_was_reset_change_no_alarm(rig, diagnoser, whole, rows, count):
    wrong = [row | {"time": row["time"].replace("2026", "2000")} for row in rows[:count]]
    with closing(Service(diagnoser.fitted)) as service:
        service.receive([("a", rows[:190])])
        before = rig.alarms(service)
        (receipt,) = service.receive([("a", wrong)])
        assert (receipt.late, rig.alarms(service)) == (count if count < rig.window else 0, before)
        service.receive([("a", rows[190:])])
        rig.assert_same(rig.alarms(service), whole.alarms)


def test_a_node_that_telegraf_leaves_out_is_missing_and_not_held(rig, diagnoser):
    table = rig.frame(("normal", 120)).drop(columns="label").melt("time", var_name="tag").sort_values("time")
    table = table[(table.tag != "pressure") | (table.time < "2026-01-05 00:30")]
    monitor = Monitor(diagnoser)
    updates = [
        monitor.feed({"metrics": [telegraf(*line, "Good") for line in poll.itertuples(index=False)]})
        for _, poll in table.groupby("time")
    ]
    assert set(pd.concat(update.windows for update in updates).fault) == {"normal"}
    (alarm,) = monitor.open_alarms.itertuples()
    assert (alarm.fault, alarm.sensors, alarm.start) == (
        "sensor_dead",
        "pressure",
        pd.Timestamp("2026-01-05 00:31"),  # its last reading lasts for a step
    )


def test_two_devices_tags_never_feed_one_sensor(rig, diagnoser, serving, tmp_path):
    def device(name, first, end):
        lines = rig.day()[first:end].melt("time", var_name="tag").itertuples(index=False)
        return [kepware(*line, "Good") | {"id": f"Channel1.{name}.{line.tag}"} for line in lines]

    both = {"timestamp": 0, "values": device("Boiler1", 0, 20) + device("Boiler2", 0, 20)}
    with pytest.raises(
        InputError, match=r'"Channel1.Boiler1.flow", "Channel1.Boiler2.flow" would both feed "flow"'
    ):
        Monitor(diagnoser).feed(both)
    client = serving(state=tmp_path)
    assert client.post("/rows", json=both).json()["accepted"] == 200
    assert [stream["name"] for stream in client.get("/streams").json()] == ["Boiler1", "Boiler2"]
    client.stop()
    client = serving(state=tmp_path)
    assert client.post("/streams/Boiler1/rows", json={"values": device("Boiler2", 20, 22)}).status_code == 422
    assert client.post("/streams/Boiler1/rows", json={"values": device("Renamed", 40, 42)}).status_code == 200


@given(
    st.datetimes(pd.Timestamp("1996").to_pydatetime(), pd.Timestamp("2035").to_pydatetime()),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M+05:30", 10**9, 10**6, 10**3]
    ),
)
def test_the_quick_way_to_read_a_time_agrees_with_the_reader_of_files(moment, form):
    cell = moment.strftime(form) if isinstance(form, str) else pd.Timestamp(moment).value // form
    from_file = parse_times(pa.chunked_array([[str(cell)]]), str, Options())
    assert TimeReader(Options(), 0, LOCAL).read([cell], None, None)[1] == from_file.values.tolist()
