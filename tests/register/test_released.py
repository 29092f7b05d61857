"""States that 0.2.0 wrote, with models like those of these tests. That of 0.1.0 is in `live/`."""

import gzip
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from faultgraph import InputError
from faultgraph.live.service import Service


def unpacked(name, path):
    path.write_bytes(gzip.decompress((Path(__file__).parent / "released" / f"{name}.gz").read_bytes()))
    return path


def test_a_plants_daily_job_goes_on_from_its_file(rig, diagnoser, whole_day, tmp_path, stored):
    """It had had the first 85 rows of the day, in which the leak is open."""
    state = unpacked("plant.json", tmp_path / "state.json")
    first = diagnoser.diagnose(rig.day()[:95], state=state)
    (leak,) = first.alarms.itertuples()
    assert (leak.status, leak.fault, leak.sensors.split(";")[0]) == ("standing", "leak", "pressure")
    assert (leak.start, leak.raised) == (pd.Timestamp("2026-01-05 00:40"), pd.Timestamp("2026-01-05 00:49"))
    second = diagnoser.diagnose(rig.day()[90:], state=state)
    assert list(second.alarms.status) == ["ended", "new"]
    windows = pd.concat([first.windows, second.windows])
    assert list(windows.end) == list(whole_day.windows.end[8:])
    assert list(windows.fault) == list(whole_day.windows.fault[8:])
    assert stored(state).end.tolist() == whole_day.alarms.end.tolist()
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == ["state.json"]


def test_a_fleets_alarm_stays_open_also_if_its_asset_sends_nothing(fleet, tmp_path, command):
    """S3, S4 and S5 had sent up to 14 January, when S5's tap water was cold."""
    (diagnoser, days), state = fleet, unpacked("fleet.json", tmp_path / "state.json")
    assert "Alarm 1: S5, open, not acknowledged" in command("alarms state.json")[1]
    day = diagnoser.diagnose({name: days[name].loc["2025-01-15"] for name in ("S3", "S4")}, state=state)
    assert day.alarms[["recording", "status", "sensors"]].to_numpy().tolist() == [["S5", "standing", "T_tap"]]
    assert (day.alarms.start[0], day.alarms.raised[0]) == tuple(
        pd.to_datetime(["2025-01-13 00:00", "2025-01-13 11:00"])
    )
    assert (day.ranking.asset[0], len(day.windows)) == ("S5", 4)
    later = diagnoser.diagnose({"S5": days["S5"]["2025-01-15":"2025-01-21"]}, state=state)
    assert later.alarms[["id", "status"]].to_numpy().tolist() == [[1, "ended"]]


def test_a_damaged_file_is_refused_and_kept(rig, diagnoser, tmp_path):
    state = unpacked("plant.json", tmp_path / "state.json")
    state.write_bytes(cut := state.read_bytes()[:900])
    with pytest.raises(InputError, match="is damaged"):
        diagnoser.diagnose(rig.day(), state=state)
    assert state.read_bytes() == cut


def test_the_services_folder_opens_whole(rig, diagnoser, whole_day, tmp_path):
    """`a` had rows 0 to 184, row 186 waiting and one set aside, a verdict and a shelf; the others 75 rows."""
    unpacked("service.sqlite", tmp_path / "state.sqlite")
    day, rows = rig.day(), rig.rows(rig.day())
    with closing(Service(diagnoser.fitted, tmp_path)) as service:
        register = service.register
        assert (len(register.rows.aside("a")), len(register.outbox.waiting("mqtt"))) == (1, 4)
        tags = [
            {"tag": tag, "value": row[tag], "time": row["time"]} for row in rows[75:] for tag in [*row][1:]
        ]
        untimed = rig.rows(day[75:].drop(columns="time"))
        receipts = service.receive([("a", rows), ("counted", untimed), ("tags", tags)])
        assert [(receipt.accepted, receipt.late) for receipt in receipts] == [(24, 0), (135, 0), (675, 0)]
        leak, drift = rig.alarms(service, "a")
        assert (leak["id"], leak["verdict"], leak["verdict_component"]) == (1, "burst", "P1")
        assert leak["explanation"].startswith(
            "leak: pressure is 2 below the expected 4.03 since 5 January 00:40; "
        )
        assert (drift["id"], drift["open"], drift["end"]) == (2, True, rows[-1]["time"])
        assert drift["shelved_until"].startswith("3928")
        for name, first_id, windows in ("counted", 3, 21), ("tags", 4, 20):
            alarms = rig.alarms(service, name)
            assert [(alarm["fault"], alarm["open"]) for alarm in alarms] == [("leak", False), ("drift", True)]
            assert (alarms[0]["id"], len(rig.windows(service, name))) == (first_id, windows)
        assert [window["end"] for window in rig.windows(service, "a")] == list(whole_day.windows.end)
