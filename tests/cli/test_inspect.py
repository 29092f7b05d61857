import numpy as np
import pandas as pd
import typer
from typer.testing import CliRunner

from faultgraph.cli.inspect import inspect


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def line_of(output, start):
    return next(line for line in output.splitlines() if line.startswith(start))


def test_it_tells_what_was_read_and_what_will_hurt(tmp_path):
    noise = np.random.default_rng(0).normal(size=(4, 300))
    columns = {
        "[b]supply [°C]": np.where(np.arange(300) < 200, 70 + noise[0], 70.5),
        "outdoor": np.where(np.arange(300) == 7, -39.9, noise[1]),
        "heat": (5 + noise[2]).cumsum(),
        "setpoint": 70.0,
    }
    frame = pd.DataFrame(columns, pd.date_range("2026-01-20", periods=300, freq="min"))
    frame.drop(frame.index[50:80]).to_csv(tmp_path / "run.csv")
    (tmp_path / "log.csv").write_text("start,end,fault\n2026-01-20 02:00,2026-01-20 02:59,leak\n")

    output = run(tmp_path, "--events", tmp_path / "log.csv")
    assert line_of(output, "run").split() == [
        "run",
        "270",
        "4",
        "2026-01-20",
        "00:00:00",
        "2026-01-20",
        "04:59:00",
        "1min",
        "1",
    ]
    assert "frozen for 100 rows" in line_of(output, "[b]supply [°C]  °C")
    assert line_of(output, "heat").endswith("cumulative")
    assert line_of(output, "setpoint").endswith("constant")
    assert line_of(output, "leak").split()[1:4] == ["1", "1", "60"]
    assert "2026-01-20 00:49:00 to 2026-01-20 01:20:00" in output
    assert "--missing -39.9" in output
    assert 'Fewer than 3 events: "leak"' in output

    output = run(tmp_path / "run.csv", "--missing", "-39.9", "--ignore", "heat,set*")
    assert "--missing" not in output
    assert line_of(output, "run").split()[2] == "2"


def test_a_real_export(shared_data):
    output = run(shared_data / "air-handler" / "SZCAV.csv")
    assert '90 cells with words ("#VALUE!")' in output
    assert "3 gaps" in output
    assert '"Fault Detection Ground Truth" (a flag' in output


def test_times_centuries_apart(tmp_path):
    (tmp_path / "run.csv").write_text(
        "time,a\n1700-01-01 00:00,1.5\n2250-01-01 00:00,3.5\n2250-01-01 00:01,3.1\n"
    )
    output = run(tmp_path / "run.csv")
    assert line_of(output, "run").split()[1] == "3"
    assert "1700-01-01 00:00:00 to 2250-01-01 00:00:00" in output
