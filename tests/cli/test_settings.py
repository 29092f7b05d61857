"""Options from a settings file, and renamings that a model keeps."""

from pathlib import Path

import pandas as pd
import pytest

import faultgraph as fg

SETTINGS = r"""
month-first: yes
ignore: [level, NO]
rename:
  PT 101: inlet
train:
  out: m.fgm
  window: 10
  model: trees
diagnose:
  model: m.fgm
  data: new.csv
  alarms: C\alarms.csv
  allow_missing: true
  stride: 5
  out: windows.csv
"""


@pytest.fixture
def save(loop, tmp_path):
    def save(name, fault=None, **names):
        table = loop(name, fault, seed=3).to_frame().rename(columns=names).assign(NO=1.5)
        table.to_csv(tmp_path / name, date_format="%m/%d/%Y %H:%M")

    return save


def test_a_settings_file_stands_for_the_options_and_typed_ones_win(command, save):
    save("old.csv", inlet="PT101"), save("new.csv", "blockage", inlet="PT101")
    Path("plant.yaml").write_text(SETTINGS, encoding="utf-8-sig")
    assert command("train", "old.csv", "--settings", "plant.yaml")[0] == 0
    assert fg.Diagnoser.load("m.fgm").sensors_ == ("flow", "inlet", "outlet", "supply", "return")
    assert command("diagnose", "--stride", 10, "--settings", "plant.yaml")[0] == 0
    assert len(pd.read_csv("windows.csv")) == 30
    assert pd.read_csv(r"C\alarms.csv").start[0].startswith("2026-03-04T02:0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tabel: r", 'no command has the option "tabel". Closest: "table"'),
        ("diagnose:\n  window: 5", '`diagnose` has no option "window"'),
        ("data: postgresql://u:secret@h/db\nignore: *B2", "line 2 is not YAML"),
        ("--table readings", "holds no options"),
        ("ignore: [[a]]", "takes a value or a list"),
    ],
)
def test_a_mistake_in_it_is_named(refused, text, cause):
    Path("plant.yaml").write_text(text)
    assert cause in refused("diagnose", "--settings", "plant.yaml")


@pytest.mark.parametrize("rename", ["inlet=PT101", "PT101=inlet"])
def test_a_model_remembers_a_renamed_tag(command, refused, save, loop, rename):
    save("old.csv"), save("new.csv", "blockage", inlet="PT101")
    command("train", "old.csv", "--month-first", "--window", 10, "--model", "trees", "--out", "m.fgm")
    assert "--rename" in refused("diagnose", "m.fgm", "new.csv")
    renamed = command("diagnose", "m.fgm", "new.csv", "--rename", rename)
    assert "1 alarm" in renamed[1]
    assert command("adapt", "m.fgm", "--rename", rename, "--out", "next.fgm")[0] == 0
    assert command("diagnose", "next.fgm", "new.csv") == renamed
    assert "0 alarms" in command("diagnose", "next.fgm", "old.csv")[1]
    monitor = fg.Monitor("next.fgm")
    monitor.feed(fg.read_recordings("new.csv", day_first=False)[0].to_frame())
    assert monitor.open_alarms.sensors.str.startswith("inlet").tolist() == [True]
