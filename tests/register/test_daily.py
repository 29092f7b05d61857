"""The daily job: however the days come, it ends as one long run. What it has not seen is not normal."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from faultgraph import InputError
from faultgraph.diagnosis.diagnose import diagnose
from faultgraph.live.service import Service
from faultgraph.register.state import Register

JOB = "diagnose fleet.fgm --state state --alarms alarms.csv --ranking ranking.csv --out windows.csv"
DATES = [f"2025-01-{day}" for day in range(12, 22)]


@pytest.fixture
def exports(fleet, tmp_path):
    """A folder for each day, with three assets' files. S5 has a fault from the 13th to the 15th."""
    fleet[0].save(tmp_path / "fleet.fgm")
    for date in DATES:
        (tmp_path / date).mkdir()
        for name in "S3", "S4", "S5":
            fleet[1][name].loc[date].to_csv(tmp_path / date / f"{name}.csv")


def ranking():
    return pd.read_csv("ranking.csv", index_col="asset")


def in_parts(diagnoser, frame, state, size, **options):
    edges = frame.time.searchsorted(pd.date_range(frame.time.iloc[0].floor("h"), periods=9, freq=size))
    parts = [
        frame[first:end]
        for first, end in zip(edges, [*edges[1:], None], strict=True)
        if len(frame[first:end])
    ]
    return pd.concat(diagnoser.diagnose(part, state=state, **options).windows for part in parts)


def jitter(day, seconds):
    shifts = np.random.default_rng(0).integers(0, seconds, len(day))
    return day.assign(time=day.time + pd.to_timedelta(shifts, "s"))


def long_table(day):
    table = day.melt("time", var_name="tag").sort_values("time", kind="stable", ignore_index=True)
    return table[(table.tag != "back") | (table.time < "2026-01-05 00:45")]


TROUBLES = {
    "a missing last row": lambda day: day.drop([29, 59, 60, 119]),
    "a little jitter": lambda day: jitter(day, 10),
    "much jitter": lambda day: jitter(day, 50),
    "a tag that stops": long_table,
    "tags at their own times": lambda day: jitter(long_table(day), 50).sort_values("time"),
    "a day of two rows": lambda day: day.drop([*range(121, 149)]),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_days_join_as_they_would_in_one_file(rig, diagnoser, state, stored, trouble):
    frame = TROUBLES[trouble](rig.day())
    whole = diagnoser.diagnose(frame)
    rig.assert_same(in_parts(diagnoser, frame, state, "30min"), whole.windows)
    rig.assert_same(stored(), whole.alarms.sort_values("raised", kind="stable"))


def test_a_logger_that_goes_to_a_finer_step_is_resampled(rig, diagnoser, whole_day, state, stored):
    day = rig.day()
    finer = day[90:].set_index("time").resample("15s").ffill().reset_index()
    windows = in_parts(diagnoser, pd.concat([day[:90], finer]), state, "30min")
    rig.assert_same(windows, whole_day.windows)
    rig.assert_same(stored(), whole_day.alarms)


def test_a_zone_can_be_given_when_the_clocks_go_back(rig, diagnoser, tmp_path, command, stored):
    diagnoser.save(tmp_path / "rig.fgm")
    day = rig.day().assign(
        time=pd.date_range("2026-10-25 00:50", periods=210, freq="min", tz="Europe/Berlin")
    )
    local = day.assign(time=day.time.dt.tz_localize(None))
    for name, part in {"a": local[:65], "b": local[65:195], "c": local[195:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    assert command("diagnose rig.fgm a.csv --state state")[0] == 0
    assert "--timezone" in command("diagnose rig.fgm b.csv --state state")[1]
    assert command("diagnose rig.fgm b.csv --state state --timezone Europe/Berlin")[0] == 0
    assert command("diagnose rig.fgm c.csv --state state")[0] == 0
    rig.assert_same(stored(), diagnoser.diagnose(day).alarms)


@pytest.mark.parametrize(
    "dates",
    [
        ["2062-01-05"],
        ["2000-01-01"],
        ["2026-03-01"],
        ["2026-03-01 00:00", "2026-03-01 00:01", "2026-03-01 00:02"],
    ],
)
def test_misdated_rows_blind_nobody(rig, diagnoser, whole_day, state, stored, dates):
    day = rig.day()
    strays = day[: len(dates)].assign(time=pd.to_datetime(dates))
    diagnoser.diagnose(pd.concat([day[:30], strays]).sort_values("time"), state=state)
    last = [diagnoser.diagnose(day[first : first + 60], state=state) for first in (30, 90, 150)][-1]
    rig.assert_same(stored(), whole_day.alarms)
    assert (last.ranking.fault[0], last.ranking.last_seen[0]) == ("drift", day.time.iloc[-1])


def test_each_alarm_is_new_once_and_ends_once_and_a_day_can_be_run_again(exports, command, tmp_path):
    statuses = []
    for date in DATES:
        assert command(JOB, date)[0] == 0
        outputs = [(tmp_path / name).read_text() for name in ("alarms.csv", "ranking.csv", "windows.csv")]
        assert command(JOB, date)[0] == 0
        assert outputs == [
            (tmp_path / name).read_text() for name in ("alarms.csv", "ranking.csv", "windows.csv")
        ]
        statuses += pd.read_csv("alarms.csv")[["id", "status"]].to_numpy().tolist()
    assert statuses == [[1, "new"], *[[1, "standing"]] * (len(statuses) - 2), [1, "ended"]]


def test_late_days_bring_their_fault_as_news(fleet, exports, command, rig, stored):
    for date in DATES[0], *DATES[5:]:
        command(JOB, date)
    assert stored().empty
    assert "1 new" in command(JOB, *DATES[1:5])[1]
    whole = fleet[0].diagnose({"S5": fleet[1]["S5"][: DATES[-1]]})
    rig.assert_same(stored(), whole.alarms)
    assert set(ranking().last_seen) == {"2025-01-21T23:00:00"}


def test_two_days_folders_are_one_history_also_without_a_state(exports, command):
    assert command("diagnose fleet.fgm --out windows.csv", *DATES[:2])[0] == 0
    assert pd.read_csv("windows.csv").recording.value_counts().to_dict() == {"S3": 4, "S4": 4, "S5": 4}


def test_a_silent_asset_is_not_normal(exports, command, tmp_path):
    command(JOB, DATES[0])
    for date in DATES[1:6]:
        (tmp_path / date / "S3.csv").unlink()
    status, printed = command(JOB, DATES[1])
    assert (status, 'how 1 asset stood at the end: "S3"' in printed) == (0, True)
    assert ranking().loc["S3", ["fault", "last_seen"]].tolist() == ["no_data", "2025-01-12T23:00:00"]
    assert list(ranking().index) == ["S5", "S3", "S4"]
    status, printed = command(JOB, *DATES[2:5])
    assert (status, '"S3" has sent nothing new for days' in printed) == (1, True)
    command("alarms state --forget S3")
    assert (command(JOB, DATES[5])[0], "S3" in ranking().index) == (0, False)


@pytest.mark.parametrize("content", ["", "time,T_outdoor\n", "dead"])
def test_an_empty_or_dead_file_is_not_normal(fleet, exports, command, tmp_path, content):
    command(JOB, DATES[0])
    dead = fleet[1]["S3"].loc[DATES[1]].assign(T_supply=np.nan, T_return=np.nan, heat=np.nan, flow=np.nan)
    (tmp_path / DATES[1] / "S3.csv").write_text(dead.to_csv() if content == "dead" else content)
    assert command(JOB, DATES[1])[0] == (content != "dead")
    assert ranking().fault["S3"] != "normal"


def test_an_export_that_has_stopped_fails_and_says_so_of_every_asset(exports, command, state):
    command(JOB, DATES[0])
    assert (command(JOB, "nothing")[0], set(ranking().fault)) == (1, {"no_data"})
    assert (command(JOB, DATES[0])[0], set(ranking().fault)) == (0, {"normal"})
    with closing(Register.open(state)) as register, register.writing():
        for asset in register.rows.assets.values():
            asset.heard -= 3 * 86_400
            register.rows.save(asset)
    assert (command(JOB, DATES[0])[0], set(ranking().fault)) == (1, {"no_data"})


def test_the_news_of_a_run_that_failed_come_with_the_next(rig, diagnoser, state):
    def full_disk(diagnosis):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        diagnose(diagnoser.fitted, rig.day()[:150], state=state, write=full_disk)
    later = diagnoser.diagnose(rig.day()[150:], state=state)
    assert (list(later.alarms.status), len(later.windows)) == (["new", "new"], 21)


def test_two_runs_at_once_lose_nothing(fleet, exports, rig, stored, tmp_path):
    job = [sys.executable, "-m", "faultgraph", "diagnose", "fleet.fgm", "--state", "state"]
    runs = [subprocess.Popen([*job, *DATES[n::2]], cwd=tmp_path, stdout=subprocess.DEVNULL) for n in (0, 1)]
    assert [run.wait() for run in runs] == [0, 0]
    rig.assert_same(stored(), fleet[0].diagnose({"S5": fleet[1]["S5"][: DATES[-1]]}).alarms)


def test_a_service_shows_what_a_daily_job_writes_meanwhile(fleet, exports, command, rig, state):
    with closing(Service(fleet[0].fitted, state, announcing=True)) as service:
        command(JOB, *DATES[:3])
        service.tick()
        (alarm,) = rig.alarms(service)
        command("alarms state --id 1 --verdict cold_tap --component tank")
        assert rig.alarms(service)[0]["verdict"] == "cold_tap"
        assert [message.asset for message in service.register.outbox.waiting("mqtt")] == [alarm["recording"]]
    command(JOB, DATES[3])
    assert pd.read_csv("alarms.csv")[["id", "status", "verdict"]].to_numpy().tolist() == [
        [1, "standing", "cold_tap"]
    ]


@pytest.mark.parametrize("state", [None, "state"])
def test_one_damaged_partition_holds_up_no_other(fleet, tmp_path, state):
    diagnoser, days = fleet
    table = pd.concat(
        days[name][:48].rename_axis("time").reset_index().assign(site=name) for name in ("S3", "S4", "S5")
    )
    table.to_parquet(tmp_path / "rows", partition_cols=["site"], index=False)
    next((tmp_path / "rows/site=S4").iterdir()).write_bytes(b"PAR1 and no more")
    model = diagnoser.fitted.but(sensors=diagnoser.fitted.sensors.but(reading={"asset": "site"}))
    found = diagnose(model, tmp_path / "rows", state=state and tmp_path / state)
    assert (list(found.ranking.asset), len(found.errors), "site=S4" in found.errors[0]) == (
        ["S5", "S3"],
        1,
        True,
    )


def test_in_python_a_bad_file_is_a_warning(fleet, exports, tmp_path):
    (tmp_path / DATES[0] / "S4.csv").write_text("time,level\n2025-01-12 00:00,1\n2025-01-12 01:00,2\n")
    with pytest.warns(UserWarning, match="S4.csv"):
        assert sorted(fleet[0].diagnose(tmp_path / DATES[0]).ranking.asset) == ["S3", "S5"]


def test_other_plants_files_and_models_are_refused(rig, diagnoser, fleet, state, stored):
    other = rig.frame(("normal", 100), seed=3).drop(columns="label")
    with pytest.raises(InputError, match="follows one plant"):
        diagnoser.diagnose([rig.day(), other], state=state)
    diagnoser.diagnose(rig.day(), state=state)
    with pytest.raises(InputError, match="another plant's"):
        fleet[0].diagnose({"S3": fleet[1]["S3"]}, state=state)
    assert list(stored().open) == [False, True]
