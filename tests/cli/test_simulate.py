import sys

import pandas as pd
from typer.testing import CliRunner

from faultgraph.cli import app
from faultgraph.errors import InputError
from faultgraph.io import read_recordings, write_table
from faultgraph.simulation import simulate as episodes_of


def simulate(folder, *options):
    return CliRunner().invoke(
        app, ["simulate", "two-buildings", "--rows", "20", "--out", str(folder), *options]
    )


def test_a_second_run_replaces_the_first_and_reads_back(tmp_path):
    assert simulate(tmp_path, "--episodes", "2").exit_code == 0
    assert "2 episodes of normal, leak" in simulate(tmp_path, "--episodes", "1", "--faults", "leak").output
    healthy, leaking = read_recordings(tmp_path / "recordings", tmp_path / "events.csv")
    assert (healthy.events, healthy.generated, healthy.values.shape) == ((), True, (20, 16))
    assert [(event.fault, event.component, event.last) for event in leaking.events] == [
        ("leak", "supply_main", 19)
    ]


def test_a_run_that_is_stopped_while_writing_leaves_the_earlier_one_whole(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def stopped_at_the_log(frame, path):
        write_table(frame, path) if path.name != "events.csv" else sys.exit(143)  # as SIGTERM does

    assert simulate(tmp_path, "--episodes", "1").exit_code == 0
    before = contents()
    with monkeypatch.context() as patch:
        patch.setattr("faultgraph.io.writing.write_table", stopped_at_the_log)
        assert simulate(tmp_path, "--episodes", "2", "--seed", "1").exit_code == 143
    assert contents() == before
    assert simulate(tmp_path, "--episodes", "2").exit_code == 0


def test_somebody_elses_fault_log_is_left_alone(tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    error = simulate(tmp_path).exception
    assert isinstance(error, InputError)
    assert "a folder of its own" in str(error)
    assert (tmp_path / "events.csv").read_text() == "mine"


def test_a_substation_s_recordings_take_the_reading_options(substation, tmp_path):
    table = episodes_of(substation(), 1, faults=[])[0].to_frame()
    table.to_csv(tmp_path / "history.csv")
    words = "simulate", "substation", tmp_path / "history.csv", "--until", "2000-01-14", "--step", "2h"
    words += "--episodes", 1, "--faults", "normal", "--out", tmp_path / "out"
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    [made] = read_recordings(tmp_path / "out" / "recordings")
    assert (len(made), made.step) == (14 * 12, pd.Timedelta("2h"))
