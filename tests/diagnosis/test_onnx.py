import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import faultgraph as fg
from faultgraph.diagnosis import onnx_export
from faultgraph.diagnosis.onnx_export import export_onnx, onnx_inputs
from faultgraph.plant import load_plant
from faultgraph.simulation import simulate


def with_gaps(recording):
    """Scattered missing readings, a dead sensor and a frozen one."""
    values = recording.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    values[40:70, 0], values[80:110, 3] = np.nan, values[79, 3]
    return replace(recording, values=values)


def assert_as_diagnose(path, diagnoser, recording, spans=1):
    """Cut the rows by the file's own metadata, as a program without faultgraph would.

    A sensor that froze before the span needs more `spans` than one.
    """
    session = onnxruntime.InferenceSession(path)
    facts = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    readings = recording.values[:, [recording.sensors.index(sensor) for sensor in facts["sensors"]]]
    diagnosis = diagnoser.diagnose(recording)
    windows = diagnosis.windows
    ours = windows[[f"p_{state}" for state in facts["states"]]].to_numpy()
    ends = range(facts["window"], len(readings) + 1, facts["window"])
    rows = spans * facts["span"]
    cut = [readings[max(end - rows, 0) : end].astype(np.float32) for end in ends]
    batches = [part[None] for part in cut if len(part) < rows]
    if whole := cut[len(batches) :]:
        batches.append(np.stack(whole))
    inputs = [onnx_inputs(diagnoser.fitted, b) if facts["rules"] else {"readings": b} for b in batches]
    if "clock" in {given.name for given in session.get_inputs()}:
        hours = (24 * windows["end"].dt.day_of_week + windows["end"].dt.hour).to_numpy(np.float32)
        for given, clock in zip(inputs, np.split(hours, range(1, len(inputs))), strict=True):
            given["clock"] = clock
    theirs, faults = map(np.concatenate, zip(*(session.run(None, given) for given in inputs), strict=True))
    # The detectors stay outside the file. What they alone see is `unknown` in `diagnose`, under an alarm.
    for window in windows[faults != windows["fault"]].itertuples():
        assert window.fault == "unknown" and faults[window.Index] in ("normal", "unfamiliar")
        assert ((diagnosis.alarms["start"] <= window.end) & (window.start <= diagnosis.alarms["end"])).any()
    assert np.nanstd(ours, axis=0).max() > 0.0005  # or any constant would pass
    np.testing.assert_allclose(theirs, ours, atol=2e-4)


def test_the_command_exports_the_default_model_without_noise(diagnoser, loop, tmp_path):
    model, path = tmp_path / "loop.fgm", tmp_path / "loop.onnx"
    diagnoser.save(model)
    command = [sys.executable, "-m", "faultgraph", "export", model, "--onnx", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Wrote", "Give"]
    assert str(Path(fg.__file__).parent).encode() not in path.read_bytes()
    new = loop("new", "blockage", seed=20)
    assert_as_diagnose(path, diagnoser, new)
    assert_as_diagnose(path, diagnoser, with_gaps(new), spans=2)


@pytest.mark.parametrize("settings", [{"model": "trees"}, {"preset": "paper", "epochs": 2}], ids=str)
def test_other_models_answer_as_diagnose(settings, loop_history, loop, tmp_path):
    diagnoser = fg.Diagnoser(window=10, **settings).fit(loop_history)
    export_onnx(diagnoser.fitted, tmp_path / "loop.onnx")
    new = with_gaps(loop("new", "cavitation", seed=21))
    assert_as_diagnose(tmp_path / "loop.onnx", diagnoser, new, spans=2)


def test_a_model_with_a_plant_takes_its_rules_residuals(tmp_path):
    plant = load_plant("two-buildings")
    *history, new = simulate(plant, 3, rows=120, faults=["pump_failure"], seed=0)
    diagnoser = fg.Diagnoser(10, plant=plant, generator=None, epochs=1).fit(history)
    assert diagnoser.fitted.rules
    export_onnx(diagnoser.fitted, tmp_path / "plant.onnx")
    assert_as_diagnose(tmp_path / "plant.onnx", diagnoser, with_gaps(new), spans=2)


def test_a_file_that_answers_otherwise_is_not_written(diagnoser, tmp_path, monkeypatch):
    model, path, padded = diagnoser.fitted, tmp_path / "loop.onnx", onnx_export._padded
    monkeypatch.setattr(onnx_export, "_padded", lambda rows, span: padded(rows * 2, span))
    path.write_text("the export before")
    with pytest.raises(fg.FaultgraphError, match="was not written"):
        export_onnx(model, path)
    assert path.read_text() == "the export before"


def test_a_seasonal_model_gives_every_kind_of_answer(building, changed, tmp_path):
    diagnoser = fg.Diagnoser().fit(building(start="2024-11-15", days=100))
    diagnoser.adapt(building(start="2025-03-01", days=20))
    new = changed(building(start="2026-03-01", days=120), "2026-03-10", "2026-03-14", T_tap=lambda t: t - 3)
    new = changed(new, "2026-03-20", "2026-03-21", **dict.fromkeys(new.sensors, lambda readings: np.nan))
    assert set(diagnoser.diagnose(new).windows["fault"]) == {"normal", "unknown", "unfamiliar", "no_data"}
    export_onnx(diagnoser.fitted, tmp_path / "building.onnx")
    assert_as_diagnose(tmp_path / "building.onnx", diagnoser, new)
