import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from faultgraph.cli.plant import app
from faultgraph.errors import InputError
from faultgraph.io import write_recordings
from faultgraph.plant import built_in_text, load_plant
from faultgraph.simulation import simulate

DATA = "recordings", "--events", "events.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*words):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


@pytest.fixture
def worn(tmp_path):
    """Recordings of two-buildings with a worn pump."""
    path = tmp_path / "worn.yaml"
    path.write_text(
        built_in_text("two-buildings").replace("head_kpa: 420", "head_kpa: 420, head_factor: 0.9")
    )
    write_recordings(simulate(load_plant(path), 2, faults=["leak"]), tmp_path)


def test_new_writes_a_sound_plant_and_overwrites_nothing(run):
    run("new", "mine.yaml")
    assert "mine is sound" in run("check", "mine.yaml")
    with pytest.raises(InputError, match="already there"):
        run("new", "mine.yaml")


def test_update_corrects_what_check_finds(run, worn):
    assert "doubtful" in run("check", "two-buildings", *DATA)
    run("update", "two-buildings", *DATA, "--out", "new.yaml", "--changes", "changes.csv")
    changes = pd.read_csv("changes.csv").iloc[:, :4].to_dict("records")
    assert changes == [
        {"component": "pump", "parameter": "head_factor", "before": 1, "after": pytest.approx(0.9, abs=0.01)}
    ]
    assert "doubtful" not in run("check", "new.yaml", *DATA)


def test_update_tells_of_an_unlogged_leak(run, worn):
    output = run("update", "two-buildings", "recordings", "--out", "new.yaml", "--conflicts", "conflicts.csv")
    assert "more leaves the pump than reaches the buildings. Like leak at supply_main." in output
    assert "mass balance at pump" in set(pd.read_csv("conflicts.csv")["rule"])


def test_update_takes_verdicts(run, worn, tmp_path):
    (tmp_path / "verdicts.csv").write_text("rule,matched,total\nheat balance at B1,0,1000\n")
    run("update", "worn.yaml", *DATA, "--out", "new.yaml", "--verdicts", "verdicts.csv")
    assert load_plant("new.yaml").evidence["heat balance at B1"].confidence < 0.1


def test_update_leaves_the_old_file_alone(run, worn):
    with pytest.raises(InputError, match="Give another name"):
        run("update", "worn.yaml", *DATA, "--out", "./worn.yaml")


def test_show_and_export_write_their_formats(run, tmp_path):
    for command, name, mark in [
        ("show", "a.html", "valve law at V1"),
        ("show", "a.svg", 'data-component="supply_main"'),
        ("export", "a.graphml", "<graphml"),
        ("export", "a.ttl", "fg:monitored_by"),
    ]:
        run(command, "two-buildings", "--out", name)
        assert mark in (tmp_path / name).read_text("utf-8")
    with pytest.raises(InputError, match="names no format"):
        run("export", "two-buildings", "--out", "a.txt")


def test_show_replaces_only_its_own_page_unasked(run, tmp_path):
    run("show", "starter")
    run("show", "starter")
    (tmp_path / "starter.html").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        run("show", "starter")
    assert (tmp_path / "starter.html").read_text() == "mine"


def test_explain_puts_the_likeliest_fault_first(run):
    output = run("explain", "two-buildings", "B2_valve", "B2_heat")
    assert output.index("valve_stuck") < output.index("blockage")


def test_schema_is_json(run):
    assert "pipes" in json.loads(run("schema"))["properties"]


def test_import_writes_a_sound_plant_with_what_it_assumed(run, tmp_path):
    (tmp_path / "pipes.csv").write_text("from,to,length_m,diameter_mm\nplant,house,100,40\n")
    assert "A building of 50 kW is assumed" in run("import", "pipes.csv", "--out", "town.yaml")
    assert "# A building of 50 kW is assumed" in (tmp_path / "town.yaml").read_text("utf-8")
    assert "One more sensor would help most as {measures: differential_pressure" in run("check", "town.yaml")


def test_a_fleet_goes_from_its_columns_to_a_check_of_every_asset(run, substation, tmp_path):
    healthy, _, bypassed = simulate(
        substation(faults={"bypass": {"severity": [0.2, 0.2]}}), 1, faults=["fouling", "bypass"]
    )
    twin = replace(healthy, name="twin", values=np.vstack([healthy.values[:450], bypassed.values[450:]]))
    write_recordings([healthy, twin], tmp_path)
    assert "# by its name and its readings" in run("new", "--like", "substation", "--data", "recordings")
    output = run("check", "plant.yaml", "recordings")
    assert "on 1,008.0 hours" in output
    assert re.search("twin, .* bypass at substation", output)


def test_check_without_data_loads_neither_pandas_nor_scipy():
    program = "import sys; from faultgraph.cli import app; app(standalone_mode=False); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "plant", "check", "two-buildings"], text=True
    )
    assert "is sound" in printed and not {"pandas", "scipy"} & set(printed.split())
