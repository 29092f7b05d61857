"""What Windows does otherwise, imitated."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import typer.core

TABLE = "time,ΔT,B1 flow,B2 flow\n" + "".join(
    f"2026-01-20 00:1{n},{n % 3}.5,{n % 4}.1,2.{n}\n" for n in range(9)
)


def test_redirected_output_holds_any_sign(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE, encoding="utf-8")
    command = [sys.executable, "-m", "faultgraph", "inspect", tmp_path / "a.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, "ΔT" in done.stdout.decode()) == (0, True)


@pytest.fixture
def exports(tmp_path, monkeypatch):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    for name in "B2 monday.csv", "B2 tuesday.csv":
        (tmp_path / name).write_text(TABLE, encoding="utf-8")


def test_a_star_lists_files_in_data_alone(command, exports):
    status, printed, _ = command("inspect", "*.csv", "--ignore", "B2*")
    assert status == 0
    assert [name in printed for name in ("monday", "tuesday", "B1 flow", "B2 flow")] == [True] * 3 + [False]


def test_a_file_that_a_star_lists_is_not_overwritten(refused, exports):
    assert "already an input" in refused("train", "*.csv", "--out", "B2 monday.csv")
