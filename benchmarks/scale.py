"""Time and peak memory of `diagnose` on 1 and 10 million rows of 24 sensors. The last line is JSON."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

SENSORS, WINDOW, PIECE = 24, 50, 100_000
MIXING = np.random.default_rng(0).normal(size=(3, SENSORS))


def piece(first, rows):
    """Sensors that follow three slow loads. One is offset for 2,000 rows in every 20,000."""
    row, rng = np.arange(first, first + rows), np.random.default_rng(first)
    values = np.sin(row[:, None] / [301, 517, 883]) @ MIXING + rng.normal(0, 0.1, (rows, SENSORS))
    faulty = row % 20_000 >= 18_000
    values[faulty, 5] += 1
    table = pd.DataFrame(values).add_prefix("sensor")
    return table.assign(time=pd.Timestamp("2026-01-01") + pd.to_timedelta(row, "s")), faulty


def faultgraph(*words):
    """Seconds and peak bytes of one command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "faultgraph", *map(str, words)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"faultgraph {words[0]} failed")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    results = {}
    with tempfile.TemporaryDirectory() as name:
        history, model, data = (Path(name, file) for file in ("history.parquet", "model.fgm", "data.parquet"))
        table, faulty = piece(0, 60_000)
        table.assign(state=np.where(faulty, "offset", "normal")).to_parquet(history)
        faultgraph("train", history, "--label", "state", "--window", WINDOW, "--epochs", 2, "--out", model)
        for rows in parser.parse_args().rows:
            with pq.ParquetWriter(data, pa.Schema.from_pandas(table, preserve_index=False)) as writer:
                for first in range(0, rows, PIECE):
                    writer.write_table(pa.Table.from_pandas(piece(first, PIECE)[0], preserve_index=False))
            seconds, peak = faultgraph("diagnose", model, data, "--out", Path(name, "windows.csv"))
            readings = rows * SENSORS * 8
            results[rows] = {
                "seconds": round(seconds, 1),
                "readings_gb": round(readings / 1e9, 2),
                "peak_gb": round(peak / 1e9, 2),
                "allowed_gb": round(3 * readings / 1e9 + 1, 2),
            }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
