"""One model for many like assets."""

import copy

import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.cli import app
from faultgraph.diagnosis.diagnose import diagnose
from faultgraph.evaluation import evaluate
from faultgraph.io import write_recordings

SIZES = np.geomspace(0.2, 6, 9)
FAULTS = {
    "bypass": {"T_return": lambda t: t + 5 * (t > 25), "flow": lambda v: 1.3 * v},
    "cold_tap": {"T_tap": lambda t: t - 6},
}
ONSET = "2026-01-20"


@pytest.fixture(scope="module")
def asset(building):
    def make(number, **when):
        return building(f"S{number}", seed=number, size=SIZES[number % 9], hot_water=number != 4, **when)

    return make


@pytest.fixture(scope="module")
def history(asset, changed):
    """S0 to S3 have a logged fault, S4 no hot water, S8 a high return throughout, and S9 three weeks."""
    assets = [asset(number, start="2024-11-01", days=120) for number in range(9)]
    for number, fault in enumerate([*FAULTS] * 2):
        assets[number] = changed(
            assets[number], f"2025-01-{5 + 4 * number}", f"2025-01-{15 + 4 * number}", fault, **FAULTS[fault]
        )
    assets[8] = changed(assets[8], "2024", "2027", T_return=lambda t: t + 9 * (t > 25))
    return [*assets, asset(9, start="2025-03-10", days=21)]


@pytest.fixture(scope="module")
def fleet(history):
    return fg.Diagnoser(fleet=True, model="trees").fit(history)


@pytest.fixture(scope="module")
def watched(asset, changed):
    assets = {number: asset(number, start="2026-01-05", days=25) for number in range(10)}
    assets[8] = changed(assets[8], "2024", "2027", T_return=lambda t: t + 9 * (t > 25))
    return assets


def with_faults(watched, changed, **faults):
    assets = {recording.name: recording for recording in watched.values()}
    for name, own in faults.items():
        for fault in own.split():
            assets[name] = changed(assets[name], ONSET, "2027", **FAULTS[fault])
    return list(assets.values())


def test_a_healthy_fleet_is_quiet_and_a_missing_sensor_is_not_dead(fleet, watched):
    diagnosis = fleet.diagnose(list(watched.values()))
    assert diagnosis.alarms.empty
    assert diagnosis.sensors.empty


def test_a_fault_seen_on_small_assets_is_named_on_a_large_one_and_on_a_new_one(fleet, watched, changed):
    diagnosis = fleet.diagnose(with_faults(watched, changed, S7="bypass", S9="cold_tap"))
    assert diagnosis.alarms[["recording", "fault"]].to_numpy().tolist() == [
        ["S7", "bypass"],
        ["S9", "cold_tap"],
    ]
    ranking = diagnosis.ranking.set_index("asset")
    assert (set(ranking.index[:2]), ranking.index[2], len(ranking)) == ({"S7", "S9"}, "S8", 10)
    assert (ranking["fault"]["S8"], ranking["history"]["S9"], ranking["fault"].iloc[-1]) == (
        "unlike_peers",
        "short",
        "normal",
    )
    extra = 0.3 * watched[7][ONSET:].to_frame()["flow"].sum()
    assert (ranking["excess_volume"]["S7"], ranking["volume_unit"]["S7"]) == (
        pytest.approx(extra, rel=0.35),
        "m³",
    )


def test_two_faults_at_once_get_an_alarm_each(fleet, watched, changed):
    alarms = fleet.diagnose(with_faults(watched, changed, S6="bypass cold_tap")).alarms
    assert sorted(zip(alarms["recording"], alarms["fault"], strict=True)) == [
        ("S6", "bypass"),
        ("S6", "cold_tap"),
    ]


def test_what_all_assets_see_is_one_alarm_beside_an_assets_own(fleet, watched, changed):
    assets = with_faults(watched, changed, S5="cold_tap")
    assets = [
        changed(own, "2026-01-10", "2026-01-13", T_supply=lambda t: t - 12 * (t > 30)) for own in assets
    ]
    alarms = fleet.diagnose(assets).alarms
    apart, members = alarms[alarms["event"].isna()], alarms[alarms["event"].notna()]
    assert apart[["recording", "fault"]].to_numpy().tolist() == [
        ["all assets", "fleet_event"],
        ["S5", "cold_tap"],
    ]
    assert (set(members["event"]), members["recording"].nunique()) == ({apart["id"][0]}, 10)


def test_an_asset_without_history_borrows_until_it_is_adapted_to(fleet, asset, changed):
    new = asset(12, start="2026-01-05", days=25)
    assert fleet.diagnose(new).alarms.empty
    cold = fleet.diagnose(changed(new, ONSET, "2027", **FAULTS["cold_tap"]))
    assert (list(cold.alarms["fault"]), cold.ranking["history"][0]) == (["cold_tap"], "none")
    assert "no history" in cold.notes[-1]
    adapted = copy.copy(fleet).adapt(asset(12, start="2025-12-01", days=10))
    assert adapted.diagnose(new).alarms.empty
    assert list(adapted.diagnose(changed(new, ONSET, "2027", **FAULTS["bypass"])).alarms["fault"]) == [
        "bypass"
    ]


def test_a_daily_job_carries_its_alarms_over(fleet, watched, changed, tmp_path):
    assets = with_faults(watched, changed, S7="bypass")[6:8]
    for first in range(0, 600, 120):  # each export repeats the last hours of the one before
        last = fleet.diagnose(
            [own[max(first - 3, 0) : first + 120] for own in assets], state=tmp_path / "state.json"
        )
    pd.testing.assert_frame_equal(last.alarms, fleet.diagnose(assets).alarms.assign(status="standing"))
    silent = fleet.diagnose(assets[:1], state=tmp_path / "state.json")
    assert list(silent.ranking["asset"]) == ["S7", "S6"]
    pd.testing.assert_frame_equal(silent.windows, last.windows)  # it is the last run again


def test_a_daily_job_whose_output_fails_can_be_repeated(fleet, watched, tmp_path):
    def full_disk(diagnosis):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        diagnose(fleet.fitted, [watched[0]], state=tmp_path / "state.json", write=full_disk)
    assert len(fleet.diagnose(watched[0], state=tmp_path / "state.json").windows) == 100


def test_one_bad_file_is_reported_and_the_others_are_diagnosed(fleet, watched, changed, tmp_path, capsys):
    fleet.save(tmp_path / "fleet.fgm")
    write_recordings(with_faults(watched, changed, S7="bypass")[5:8], tmp_path / "today")
    (tmp_path / "today/recordings/S5.csv").write_bytes(b"time,T_outdoor\n2026-01-01,1,2,3\n")
    (tmp_path / "today/log.csv").write_text("recording,start,end,fault\nS7,2026-01-20,2026-01-22,bypass\n")
    words = ["diagnose", tmp_path / "fleet.fgm", tmp_path / "today", "--ranking", tmp_path / "ranking.csv"]
    assert app(list(map(str, words)), standalone_mode=False) == 1
    (error,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Error")]
    assert "S5.csv" in error
    assert list(pd.read_csv(tmp_path / "ranking.csv")["asset"]) == ["S7", "S6"]


def test_one_table_with_a_numeric_asset_column_is_a_fleet(fleet, watched):
    table = pd.concat(watched[n].to_frame().assign(station=7100 + n) for n in range(3)).reset_index()
    model = fg.Diagnoser(fleet=True).fit(fg.read_recordings(table, asset="station"))
    assert sorted(model.diagnose(table).ranking["asset"]) == ["7100", "7101", "7102"]


def test_a_dask_cluster_gives_the_same_answers(fleet, watched, changed):
    from distributed import LocalCluster

    assets = with_faults(watched, changed, S7="bypass")[6:8]
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address=None,
        protocol="tcp://",
        host="127.0.0.1",
    ) as cluster:
        remote = fleet.diagnose(assets, dask=cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count >= 2
    pd.testing.assert_frame_equal(remote.alarms, fleet.diagnose(assets).alarms)


def test_held_out_assets_have_their_faults_named(history):
    model = fg.Diagnoser(fleet=True, model="trees")
    counts = evaluate(history[:6], model, split="assets", folds=2, jobs=1).metrics["models"]["trees"][
        "operator"
    ]
    assert (counts["events"], counts["events_named"]) == (4, 4)
