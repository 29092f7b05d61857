import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultgraph.diagnosis import Diagnoser
from faultgraph.io import read_recordings

DIAGNOSE = "diagnose", "rig.fgm", "today.csv", "--out", "windows.csv"
EARLIER = "an earlier result"


@pytest.fixture(scope="module")
def model(exported_history):
    history = read_recordings(exported_history / "recordings", exported_history / "events.csv")
    Diagnoser(30, model="trees").fit(history).save(path := exported_history.parent / "rig.fgm")
    return path


@pytest.fixture(autouse=True)
def today(model, loop, tmp_path):
    """The readings in today.csv, with a blockage from 02:00."""
    shutil.copy(model, tmp_path)
    (tmp_path / "windows.csv").write_text(EARLIER)
    run = loop("today", "blockage", seed=40)
    frame = pd.DataFrame(run.values, run.times.rename("time"), run.sensors)
    frame.to_csv(tmp_path / "today.csv")
    return frame


def assert_nothing_was_written():
    assert Path("windows.csv").read_text() == EARLIER
    assert sorted(path.name for path in Path().iterdir()) == ["rig.fgm", "today.csv", "windows.csv"]


def test_without_a_report_it_loads_neither_the_report_code_nor_torch(tmp_path):
    program = "import sys; from faultgraph.cli import app; app(standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", program, *DIAGNOSE], cwd=tmp_path, text=True
    ).split()
    assert "faultgraph.diagnosis.diagnose" in loaded
    assert not {"faultgraph.report", "plotly", "jinja2", "torch"} & set(loaded)


def test_it_tells_and_writes_what_it_found(command):
    status, printed, _ = command(*DIAGNOSE, "--alarms", "alarms.csv", "--report", "report.html")
    assert status == 0
    assert "1 alarm in 1 recording." in printed
    assert list(pd.read_csv("windows.csv")["fault"] == "blockage") == [False] * 4 + [True] * 6
    assert list(pd.read_csv("alarms.csv")["fault"]) == ["blockage"]
    assert "blockage" in Path("report.html").read_text("utf-8")


def test_a_second_run_replaces_its_results_beside_the_recordings(command):
    for _ in range(2):
        assert command("diagnose", "rig.fgm", ".", "--out", "new.csv", "--alarms", "alarms.csv")[0] == 0


def test_another_export_of_the_same_readings_gives_the_same_file(command, today):
    command(*DIAGNOSE)
    today.iloc[::-1, ::-1].to_csv("today.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    command(*DIAGNOSE, "--out", "again.csv")
    assert Path("again.csv").read_text() == Path("windows.csv").read_text()


def test_a_constant_sensor_and_missing_readings_give_no_nan(command, today):
    holes = np.random.default_rng(0).random(today.shape) < 0.02
    today.assign(level=8.0).mask(holes).to_csv("today.csv")
    assert command(*DIAGNOSE)[0] == 0
    assert np.allclose(pd.read_csv("windows.csv").filter(regex="^p_").to_numpy().sum(axis=1), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: run.rename(columns={"inlet": "inlett"}), 'no sensor "inlet". Closest: "inlett"'),
        (lambda run: run.iloc[::2], "step of 2min, and the model was trained on 1min"),
        (lambda run: run.iloc[:29], "window"),
    ],
)
def test_a_recording_that_does_not_suit_the_model(refused, today, change, cause):
    change(today).to_csv("today.csv")
    message = refused(*DIAGNOSE)
    assert "today" in message
    assert cause in message
    assert_nothing_was_written()


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_model_that_is_cut_short(refused, model, share):
    whole = model.read_bytes()
    Path("rig.fgm").write_bytes(whole[: int(share * len(whole))])
    assert "rig.fgm is cut short" in refused(*DIAGNOSE)
    assert_nothing_was_written()


def test_a_model_from_a_newer_version(refused, model):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile("rig.fgm", "w") as new:
        card = json.loads(old.read("model.json"))
        new.writestr("model.json", json.dumps(card | {"format_version": card["format_version"] + 1}))
        new.writestr("weights.safetensors", old.read("weights.safetensors"))
    assert "newer version" in refused(*DIAGNOSE)
    assert_nothing_was_written()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--stride", 0), "stride"),
        (("--alarms", "today.csv"), "already an input"),
        (("--alarms", "windows.csv"), "another result"),
        (("--report", "today.csv/report.html"), "today.csv is a file"),
    ],
)
def test_options_that_cannot_work(refused, options, cause):
    assert cause in refused(*DIAGNOSE, *options)
    assert_nothing_was_written()


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (OSError("Disk full"), 1)])
def test_a_run_that_stops_while_writing_leaves_the_earlier_result(command, monkeypatch, failure, status):
    def fail(_, path, **__):
        path.write_text("recording,sta")
        raise failure

    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    assert command(*DIAGNOSE)[0] == status
    assert_nothing_was_written()


def test_sensors_that_fail_together_are_told_once(command, today):
    stuck = today.copy()
    stuck.iloc[20:110] = stuck.iloc[20].to_numpy()
    stuck.to_csv("today.csv")
    printed = command(*DIAGNOSE)[1]
    assert printed.count("frozen") == printed.count("the logger is stuck") == 1

    today.iloc[30:55, :2] = np.nan  # too briefly for an alarm
    today.to_csv("today.csv")
    (line,) = [line for line in command(*DIAGNOSE)[1].splitlines() if "no readings" in line]
    first, second = today.columns[:2]
    when = f"from {today.index[30]} to {today.index[54]}"
    assert line.strip() == f'"{first}", "{second}" gave no readings in today {when}.'


def test_uneven_rows_go_straight_to_the_models_step(command, today):
    step = today.index[1] - today.index[0]
    command(*DIAGNOSE)
    even = Path("windows.csv").read_text()
    between = [
        today.shift(freq=step * share)[:-1:every] * 9 for share, every in ((0.3, 1), (0.45, 2), (0.8, 1))
    ]
    pd.concat([today, *between]).sort_index().to_csv("today.csv")
    assert "Put uneven rows on the model's step" in command(*DIAGNOSE)[2]
    assert Path("windows.csv").read_text() == even
