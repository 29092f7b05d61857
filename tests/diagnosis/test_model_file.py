import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import faultgraph as fg

RELEASED = Path(__file__).with_name(
    "released"
)  # written by released versions, with the windows that they gave


@pytest.fixture
def saved(diagnoser, tmp_path):
    diagnoser.save(tmp_path / "loop.fgm")
    return tmp_path / "loop.fgm"


def rewrite(path, change=lambda content: None, change_arrays=lambda arrays: None):
    with zipfile.ZipFile(path) as archive:
        content, weights = json.loads(archive.read("model.json")), archive.read("weights.safetensors")
    change(content)
    change_arrays(arrays := {name: array.copy() for name, array in safetensors.numpy.load(weights).items()})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(content))
        archive.writestr("weights.safetensors", safetensors.numpy.save(arrays))


def test_it_holds_only_json_and_safetensors(saved):
    with zipfile.ZipFile(saved) as archive:
        assert archive.namelist() == ["model.json", "weights.safetensors"]
        assert json.loads(archive.read("model.json"))["format_version"] == 3
        assert safetensors.numpy.load(archive.read("weights.safetensors"))


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.9999])
def test_a_file_cut_short_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(fg.InputError, match=r"loop\.fgm is cut short"):
        fg.Diagnoser.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(format_version=4, model=None), "newer version"),
        (lambda content: content["model"]["scorers"]["forest"].update(depth=10**12), "damaged"),
        (lambda content: content["model"]["scorers"]["networks"]["weights"][0].popitem(), "damaged"),
        (lambda content: content["model"]["sensors"]["names"].pop(), "damaged"),
        (
            lambda content: content["model"]["decision"]["limits"].update(healthy_distance=float("nan")),
            "damaged",
        ),
        (lambda content: content.update(padding=" " * 2**26), "past the limit"),
    ],
)
def test_a_changed_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(fg.InputError, match=message):
        fg.Diagnoser.load(saved)


def test_an_interrupted_save_leaves_the_earlier_file_whole(diagnoser, saved, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        diagnoser.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("place", [0, 7, -1])
def test_a_weight_that_is_no_number_is_refused(saved, old, place):
    def spoil(arrays):
        [array for _, array in sorted(arrays.items()) if array.dtype.kind == "f" and array.size][place].flat[
            0
        ] = np.nan

    if old:
        saved.write_bytes((RELEASED / "default.fgm").read_bytes())
    rewrite(saved, change_arrays=spoil)
    with pytest.raises(fg.InputError, match="damaged"):
        fg.Diagnoser.load(saved)


@pytest.mark.parametrize(("name", "data"), [("default", "loop"), ("no-faults", "loop"), ("plant", "network")])
def test_a_file_of_format_1_answers_as_it_did_and_can_be_saved_again(name, data, tmp_path):
    fg.Diagnoser.load(RELEASED / f"{name}.fgm").save(tmp_path / "again.fgm")
    windows = fg.Diagnoser.load(tmp_path / "again.fgm").diagnose(RELEASED / f"{data}.csv").windows
    before = pd.read_csv(RELEASED / f"{name}-windows.csv")
    compared = (
        ["fault", "confidence"] if name == "no-faults" else list(before)[3:]
    )  # its p_normal was always 1
    pd.testing.assert_frame_equal(windows[compared], before[compared], atol=1e-4)


@pytest.mark.parametrize("name", ["building", "fleet"])
def test_a_file_of_format_2_gives_its_probabilities_and_alarms(name, tmp_path):
    fg.Diagnoser.load(RELEASED / f"{name}.fgm").save(tmp_path / "again.fgm")
    new = fg.read_recordings(RELEASED / "buildings.csv.gz", asset="building")
    diagnosis = fg.Diagnoser.load(tmp_path / "again.fgm").diagnose(new)
    before = pd.read_csv(RELEASED / f"{name}-windows.csv.gz")
    np.testing.assert_allclose(diagnosis.windows.filter(like="p_"), before.filter(like="p_"), atol=0.01)
    assert set(diagnosis.alarms["fault"]) >= {"cold_tap", "sensor_frozen", "sensor_dead"}


def test_a_file_of_format_1_can_be_adapted():
    table = fg.read_recordings(RELEASED / "loop.csv")[0].to_frame()[100:]
    model = fg.Diagnoser.load(RELEASED / "default.fgm")
    assert set(model.adapt(table, healthy=True).diagnose(table).windows["fault"][1:]) == {"normal"}


def test_diagnosis_loads_no_torch(saved, loop, tmp_path):
    loop("new", "blockage", seed=20).to_frame().to_csv(tmp_path / "new.csv")
    program = "import sys, faultgraph as fg; a = fg.Diagnoser.load(sys.argv[1]).diagnose(sys.argv[2]).alarms"
    command = [
        sys.executable,
        "-c",
        f"{program}; print(len(a), 'torch' in sys.modules)",
        saved,
        tmp_path / "new.csv",
    ]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split() == ["1", "False"]


def test_a_model_whose_rules_have_run_still_pickles():
    diagnoser = fg.Diagnoser.load(RELEASED / "plant.fgm")
    before = diagnoser.diagnose(RELEASED / "network.csv")
    after = pickle.loads(pickle.dumps(diagnoser)).diagnose(RELEASED / "network.csv")
    assert after.windows.equals(before.windows)
