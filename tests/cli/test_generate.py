import pandas as pd
import pytest
from typer.testing import CliRunner

from faultgraph.cli import app
from faultgraph.errors import InputError
from faultgraph.io import read_recordings


def run(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_generate_writes_episodes_a_report_and_verdicts_that_plant_update_reads(tmp_path):
    real, out = tmp_path / "real", tmp_path / "out"
    run("simulate", "two-buildings", "--episodes", 2, "--rows", 60, "--faults", "leak", "--out", real)
    log = real / "events.csv"
    log.write_text(log.read_text().replace("leak", "<b>burst</b>", 1))
    data = "two-buildings", real / "recordings", "--events", log
    run(
        "generate",
        *data,
        "--episodes",
        3,
        "--rows",
        60,
        "--steps",
        40,
        "--faults",
        "leak,<b>burst</b>",
        "--out",
        out,
    )

    recordings = read_recordings(out / "recordings", out / "events.csv")
    assert all(recording.generated for recording in recordings)
    assert {recording.states()[-1] for recording in recordings} == {"normal", "leak", "<b>burst</b>"}
    assert pd.read_csv(out / "measures.csv").state.tolist() == ["normal", "leak", "<b>burst</b>"]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Losses during training" in page
    assert "<b>burst" not in page

    run("plant", "update", *data, "--verdicts", out / "verdicts.csv", "--out", tmp_path / "new.yaml")
    assert "heat balance at B1" in (tmp_path / "new.yaml").read_text(encoding="utf-8")


def test_generate_needs_no_plant_but_then_needs_events(tmp_path):
    real, out = tmp_path / "real", tmp_path / "out"
    run("simulate", "two-buildings", "--episodes", 3, "--rows", 90, "--faults", "leak", "--out", real)
    for path in (real / "recordings").iterdir():
        pd.read_csv(path).drop(columns="origin").to_csv(path, index=False)
    options = "--window", 10, "--episodes", 3, "--steps", 10, "--out", out
    run("generate", real / "recordings", "--events", real / "events.csv", *options)

    recordings = read_recordings(out / "recordings", out / "events.csv")
    assert [(own.generated, own.states()[0], own.states()[-1]) for own in recordings] == [
        (True, "normal", "leak")
    ] * 3
    assert set(pd.read_csv(out / "origins.csv").events_from) <= set(
        pd.read_csv(real / "events.csv").recording
    )
    assert pd.read_csv(out / "rules.csv").confidence.between(0, 1).all()
    assert "Losses during training" in (out / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="Give --events"):
        run("generate", real / "recordings", *options)
