import pandas as pd
from typer.testing import CliRunner

from faultgraph.cli import app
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
