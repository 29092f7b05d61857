"""How fast a clean CSV file loads, against `pandas.read_csv` with its dates parsed, and in how much memory.

python benchmarks/reading.py [--rows N] [--sensors N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

READERS = {
    "pandas": "pd.read_csv(path, parse_dates=['time'])",
    "faultgraph": "read_recordings(path)",
}
# Each reading has a process of its own, so that its peak memory is its own. Linux only.
PROGRAM = """
import json, re, sys, time
import pandas as pd
from faultgraph.io import read_recordings
def peak_mib():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
path, before, began, began_cpu = sys.argv[1], peak_mib(), time.perf_counter(), time.process_time()
{}
s, cpu_s = time.perf_counter() - began, time.process_time() - began_cpu
print(json.dumps(dict(s=s, cpu_s=cpu_s, mib=peak_mib() - before)))
"""


def write_files(folder: Path, rows: int, sensors: int) -> None:
    rng = np.random.default_rng(0)
    times = pd.date_range("2026-01-01", periods=rows, freq="s", unit="s")
    table = pa.table(
        {"time": times} | {f"sensor_{i}": rng.normal(50, 9, rows).round(2) for i in range(sensors)}
    )
    pyarrow.csv.write_csv(table, folder / "clean.csv")
    pyarrow.parquet.write_table(table, folder / "clean.parquet")


def measure(reader: str, path: Path, repeats: int) -> dict[str, float]:
    command = [sys.executable, "-c", PROGRAM.format(READERS[reader]), str(path)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    return {figure: round(float(np.median([run[figure] for run in runs])), 3) for figure in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sensors", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, given.rows, given.sensors)
        results = {reader: measure(reader, folder / "clean.csv", given.repeats) for reader in READERS}
        results["faultgraph_parquet"] = measure("faultgraph", folder / "clean.parquet", given.repeats)
    summary = {
        "readings_mib": round(given.rows * given.sensors * 8 / 2**20),
        "ratio": round(results["faultgraph"]["s"] / results["pandas"]["s"], 2),
    }
    print(json.dumps(vars(given) | results | summary))


if __name__ == "__main__":
    main()
