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
    assert line_of(output, "[b]supply [°C]  °C").split()[-3:] == ["36.7%", "frozen", "once"]
    assert line_of(output, "- run 2026-01-20 03:20 to 2026-01-20 04:59").endswith("is frozen at 70.5 °C.")
    assert line_of(output, "heat").split()[1] == "counter"
    assert line_of(output, "setpoint").split()[1:3] == ["set", "point"]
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


def logger(days=10):
    noise = np.random.default_rng(0).normal(size=(4, 24 * days))
    columns = {
        "T_supply": 70 + noise[0],
        "T_return": 40 + noise[1],
        "T_tap": 55 + noise[2],
        "x7": 60 + noise[3],
    }
    return pd.DataFrame(columns, pd.date_range("2026-01-01", periods=24 * days, freq="h"))


def test_a_dead_logger_is_told_once_across_daily_files_and_counts_as_missing(tmp_path):
    frame = logger()
    frame["2026-01-04 12:00":"2026-01-06 11:00"] = 0
    frame["day"], frame["pump"] = (
        frame.index.day * (frame["x7"] > 0),
        (frame.index.hour > 5) * (frame["x7"] > 0) * 1,
    )
    for day, rows in frame.groupby(frame.index.day):
        rows.to_csv(tmp_path / f"day{day:02}.csv")
    output = run(tmp_path)
    assert output.count("logger is down") == 1
    assert "2026-01-04 12:00 to 2026-01-06 11:00, when the logger is down" in output
    _, kind, lowest, _, _, missing, *_ = line_of(output, "T_supply").split()
    assert (kind, missing) == ("measurement", "20.0%")
    assert float(lowest) > 60
    assert [line_of(output, f"{name} ").split()[1] for name in ("day", "pump")] == ["id", "switch"]


def test_a_kind_that_is_given_overrules_the_screen(command, refused, tmp_path):
    frame = logger()
    frame.loc["2026-01-04":"2026-01-05", "x7"] = 60.5
    frame.to_csv(tmp_path / "run.csv")
    assert "x7 is frozen at 60.5" in command("inspect", "run.csv")[1]
    (tmp_path / "plant.yaml").write_text("kind:\n  x7: command\nholidays: [DE-BY, 2026-01-02]\n")
    for words in ("--kind", "x7=command,T_tap=set point"), ("--settings", "plant.yaml"):
        printed = command("inspect", "run.csv", *words)[1]
        assert "frozen" not in printed
        assert line_of(printed, "x7").split()[1] == "command"
    assert "NAME=KIND" in refused("inspect", "run.csv", "--kind", "x7")
    assert 'Closest: "x7"' in refused("inspect", "run.csv", "--kind", "x77=id")


def test_files_that_cannot_be_trained_on_together_are_still_screened(tmp_path):
    frame = logger()
    frame["2026-01-04":"2026-01-05"] = 0
    frame.to_csv(tmp_path / "a.csv")
    frame.drop(columns="x7").to_csv(tmp_path / "b.csv")
    output = run(tmp_path, "--kind", "x7=command")
    assert 'has no sensor "x7"' in output
    assert output.count("logger is down") == 2


def test_it_names_modes_as_training_does(building, command, tmp_path):
    building(days=60).to_frame().to_csv(tmp_path / "run.csv")
    inspected = command("inspect", "run.csv", "--report", "data.html")[1]
    trained = command("train", "run.csv", "--out", "run.fgm")[1]
    assert line_of(inspected, "Found ") == line_of(trained, "Found ")
