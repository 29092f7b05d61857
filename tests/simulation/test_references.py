"""The simulator against other people's results, through the benchmark that reports them."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def accuracy():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "simulator_accuracy.py"))


def test_destest_steady_case_lies_within_the_reference_results(accuracy, shared_data):
    for name, result in accuracy["destest_steady"](shared_data).items():
        slack = 0.1 if name.endswith("_c") else 0.01 * result["highest"]
        assert result["lowest"] - slack <= result["ours"] <= result["highest"] + slack, name


def test_measured_pipe_is_matched_as_well_as_by_the_median_tool(accuracy, shared_data):
    errors = accuracy["measured_pipe"](shared_data)
    assert len(errors) == 2
    for case, error in errors.items():
        assert error["ours"] <= error["median"], case
