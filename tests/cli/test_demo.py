import subprocess
import sys

import pandas as pd


def test_the_demo_explains_its_faults_and_shows_a_second_morning(tmp_path):
    command = sys.executable, "-m", "faultgraph", "demo", "--out", tmp_path / "demo"
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    drifts = pd.read_csv(tmp_path / "demo/alarms.csv").query("fault == 'sensor_drift'")
    assert set(drifts["shape"]) == {"level"}  # a sensor's step is no noise
    monday = pd.read_csv(tmp_path / "demo/fleet/alarms.csv")
    assert set(monday["status"]) == {"new", "standing", "ended"} and "swing" in set(monday["shape"])
    assert "Caught 5 of 5 faults" in printed
    assert (tmp_path / "demo/report.html").exists() and (tmp_path / "demo/fleet/report.html").exists()
