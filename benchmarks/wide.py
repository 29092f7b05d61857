"""Training and diagnosis as the sensors grow in number: six runs of 1,000 rows with two faults.

python benchmarks/wide.py 250 500 1000 2000
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import command

ROWS, FAULTS = 1000, ["normal", "first", "second"]


def run(sensors, seed, fault):
    """Every ten sensors follow a load of their own. In the second half, a fault shifts one sensor."""
    rng, loads = np.random.default_rng(seed), max(sensors // 10, 1)
    load = np.sin(np.arange(ROWS)[:, None] / rng.uniform(10, 60, loads) + rng.uniform(0, 6, loads))
    gain = np.random.default_rng(0).uniform(0.5, 2, sensors)
    values = rng.normal(load, 0.2)[:, np.arange(sensors) % loads] * gain + rng.normal(
        50, 0.1, (ROWS, sensors)
    )
    values[ROWS // 2 :, 7 * fault] += bool(fault)
    table = pd.DataFrame(values.round(3)).add_prefix("s")
    times = pd.date_range(f"2026-01-{seed + 1}", periods=ROWS, freq="min")
    return table.assign(time=times, label=np.repeat(["normal", FAULTS[fault]], ROWS // 2))


for sensors in map(int, sys.argv[1:] or [500, 2000]):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        files = [work / f"run{seed}.parquet" for seed in range(6)]
        for seed, file in enumerate(files):
            run(sensors, seed, seed % 3).to_parquet(file)
        run(sensors, 9, 1).drop(columns="label").to_parquet(work / "new.parquet")
        trained = command("train", *files, "--label", "label", "--out", "model.fgm", cwd=work)
        used = command("diagnose", "model.fgm", "new.parquet", "--alarms", "alarms.csv", cwd=work)
        alarms = pd.read_csv(work / "alarms.csv")[["fault", "sensors"]].to_numpy().tolist()
        print(f"{sensors} sensors: train {trained}, diagnose {used}, {alarms}", flush=True)
