import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from faultgraph.cli import app
from faultgraph.errors import InputError


@pytest.fixture
def run(tmp_path):
    """`evaluate` on one export in which a leak comes twice."""
    leaking = np.arange(500) // 100 % 2
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(500, 2)) + 8 * leaking[:, None], columns=["a", "b"]
    )
    table.assign(state=np.where(leaking, "leak", "normal")).to_csv(tmp_path / "rig.csv", index=False)

    def invoke(*words):
        arguments = [
            "evaluate",
            tmp_path / "rig.csv",
            "--label",
            "state",
            "--window",
            10,
            "--jobs",
            1,
            *words,
        ]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output

    return invoke


def test_it_says_what_it_held_out_writes_both_files_and_resumes(run, tmp_path):
    words = "--preset", "paper", "--epochs", 1, "--out", tmp_path / "out"
    assert "whole events were held out" in run(*words)
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text(), parse_constant=pytest.fail)
    assert list(metrics["models"]) == ["default"]
    assert (metrics["split"], metrics["folds"]) == ("events", 2)
    assert "On events kept out of its training" in (tmp_path / "out" / "report.html").read_text("utf-8")

    assert "Reused 2 finished folds" in run(*words, "--models", "trees, default")
    both = json.loads((tmp_path / "out" / "metrics.json").read_text())["models"]
    assert both["default"] == metrics["models"]["default"]
    assert both["trees"]["accuracy"] == both["trees"]["macro_f1"] == 1


def test_a_file_is_no_place_for_the_results(run, tmp_path):
    with pytest.raises(InputError, match="Give --out a folder"):
        run("--out", tmp_path / "rig.csv")
