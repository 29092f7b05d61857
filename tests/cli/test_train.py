import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultgraph.diagnosis import Diagnoser

TRAIN = "train", "recordings", "--events", "events.csv", "--model", "trees", "--out", "rig.fgm"
EARLIER = b"an earlier model"


@pytest.fixture(autouse=True)
def folder(exported_history, tmp_path):
    shutil.copytree(exported_history, tmp_path, dirs_exist_ok=True)
    (tmp_path / "rig.fgm").write_bytes(EARLIER)


def assert_nothing_was_written():
    assert Path("rig.fgm").read_bytes() == EARLIER
    assert sorted(path.name for path in Path().iterdir()) == ["events.csv", "recordings", "rig.fgm"]


def test_it_writes_a_model_and_says_what_it_chose(command):
    status, printed, _ = command(*TRAIN)
    model = Diagnoser.load("rig.fgm")
    assert status == 0
    assert set(model.states_) == {"normal", "blockage", "cavitation"}
    assert f"Wrote rig.fgm: 2 faults, 6 sensors, windows of {model.window_} rows." in printed
    assert "How far to trust it" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rum1,2026-03-02 00:10,2026-03-02 00:20,leak", 'there is no recording "rum1"'),
        ("run1,2026-03-02 00:20,2026-03-02 00:10,leak", "ends before it starts"),
    ],
)
def test_a_wrong_event_is_named_by_its_line(refused, line, cause):
    with Path("events.csv").open("a") as log:
        print(line, file=log)
    message = refused(*TRAIN)
    assert cause in message
    assert "events.csv, line 6" in message
    assert_nothing_was_written()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: run.drop(columns="inlet"), 'run0.csv has no sensor "inlet"'),
        (lambda run: run.iloc[::5], "--step 5min"),
        (lambda run: run.iloc[:0], "run0.csv has no rows"),
    ],
)
def test_a_recording_unlike_the_others(refused, change, cause):
    path = Path("recordings/run0.csv")
    change(pd.read_csv(path)).to_csv(path, index=False)
    assert cause in refused("train", *sorted(path.parent.iterdir()), *TRAIN[2:])
    assert_nothing_was_written()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--window", 301), "window"),
        (("--model", "forest"), 'no model "forest"'),
        (("--out", "events.csv"), "already an input"),
        (("--out", "recordings"), "is a folder"),
        (("--out", "recordings/run0.csv"), "already an input"),
        (("--events", "nowhere.csv"), "nowhere.csv does not exist"),
    ],
)
def test_options_that_cannot_work(refused, options, cause):
    assert cause in refused(*TRAIN, *options)
    assert_nothing_was_written()


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (OSError("Disk full"), 1)])
def test_a_run_that_stops_while_writing_leaves_the_earlier_model(command, monkeypatch, failure, status):
    def fail(*_):
        raise failure

    monkeypatch.setattr(zipfile.ZipFile, "writestr", fail)
    assert command(*TRAIN, "--window", 100)[0] == status
    assert_nothing_was_written()


def test_help_does_not_import_torch():
    program = """
import sys
from faultgraph.cli import app
for words in [], *([command.callback.__name__] for command in app.registered_commands), ["plant"]:
    app([*words, "--help"], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    assert "A window's length" in ran.stdout


def test_a_file_of_holidays_keeps_them_quiet_and_its_path_out_of_the_model(command):
    times, rng = pd.date_range("2025-10-06", "2026-01-15", freq="h"), np.random.default_rng(0)
    closed = np.isin(times.strftime("%m-%d"), ["11-05", "12-29", "12-30", "12-31"])
    working = (times.hour >= 6) & (times.hour < 18) & (times.day_of_week < 5) & ~closed
    columns = {"T_supply": np.where(working, 55, 42), "power": np.where(working, 60, 15), "x": 5}
    (pd.DataFrame(columns, times) + rng.normal(size=(len(times), 3)) / 2).to_csv("works.csv")
    Path("shut-days.txt").write_text("05.11.2025\n29.12.2025 - 31.12.2025 stocktaking\n")
    said = []
    for words in (), ("--holidays", Path("shut-days.txt").resolve(), "--kind", "x=command"):
        assert command("train", "works.csv", "--until", "2025-12-14", *words, "--out", "rig.fgm")[0] == 0
        said.append(command("diagnose", "rig.fgm", "works.csv", "--since", "2025-12-15")[1])
    assert "works, 2025-12-29" in said[0]
    assert said[1].startswith("0 alarms")
    assert Diagnoser.load("rig.fgm").fitted.sensors.kinds == {"x": "command"}
    with zipfile.ZipFile("rig.fgm") as archive:
        assert not any(b"shut-days" in archive.read(name) for name in archive.namelist())
