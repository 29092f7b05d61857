"""The page "Running it every day", with its servers on loopback."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "every-day.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGE)


def assert_shown(shown, text):
    for part in re.split("[…\n]", shown):
        assert " ".join(part.split()) in " ".join(text.split())


@pytest.mark.parametrize(("database", "receiver"), [("postgres", "smtp")], indirect=True)
def test_from_a_database_to_an_email(command, database, receiver, building, six_buildings, monkeypatch):
    def store(frames):
        rows = pd.concat(frame.assign(substation=name) for name, frame in frames.items())
        rows.rename_axis("time").to_sql("readings", database.engine, if_exists="append")

    def follow(step):
        line, _, shown = step.partition("\n")
        status, printed, errors = command(*shlex.split(line)[2:])
        assert status == 0, errors
        assert_shown(shown, printed)

    days = six_buildings[1]
    past = {
        name: building(seed=number, start="2024-12-01", days=42, hot_water=number != 4).to_frame()
        for number, name in enumerate(days)
    }
    store({name: pd.concat([past[name], days[name][:"2025-01-12"]]) for name in days})
    (settings,), (secrets,) = blocks("yaml"), blocks("sh")
    Path("daily.yaml").write_text(
        settings.replace("monitor@historian/plant", f"plant@127.0.0.1:{database.server.port}/postgres")
    )
    variables = [line.partition("=")[0] for line in secrets.splitlines()]
    for variable, secret in zip(variables, (database.server.password, receiver.url), strict=True):
        monkeypatch.setenv(variable, secret)
    train, first_run, verdict, learn = blocks("console")
    follow(train)
    follow(first_run)
    assert receiver.inbox == []

    on_linux, on_windows = re.findall(r"ExecStart=\S+ (.*)", PAGE) + re.findall(r"-Argument '(.*)'", PAGE)
    store({name: frame["2025-01-13":"2025-01-14"] for name, frame in days.items()})
    for line in on_linux, on_windows:
        follow(f"$ faultgraph {line}")
    (message,) = receiver.inbox
    assert_shown(*blocks("text"), f"{message.title} {message.body}")
    assert pd.read_sql_table("faultgraph_ranking", database.engine).sort_values("rank").asset.iloc[0] == "S5"

    store({name: frame["2025-01-15":"2025-01-17"] for name, frame in days.items()})
    for step in f"$ faultgraph {on_linux}", verdict, learn, f"$ faultgraph {on_linux}":
        follow(step)
    assert [message.title for message in receiver.inbox[1:]] == [
        "fleet: ended alarm at S5, unknown fault (T_tap)"
    ]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / f"faultgraph.{kind}" for kind in ("service", "timer")]
    for unit, text in zip(units, blocks("ini"), strict=True):
        unit.write_text(text.replace("/srv/faultgraph/venv/bin/faultgraph", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (checked.returncode, "faultgraph." in checked.stderr) == (0, False), checked.stderr
