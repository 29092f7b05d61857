"""How fast tables of each shape are read, beside pandas doing the same, and in how much memory.

python benchmarks/reading.py [--cells 100000 10000000] [--shapes wide long ...] [--repeats N]

pandas parses the dates, and for a long table or a fleet also gives each sensor or asset its own series.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

SENSORS, ASSETS = 16, 50
CSV = "pd.read_csv(path, parse_dates=['time'])"
SHAPES = {  # the file, what pandas does with it, and our options
    "wide": ("wide.csv", CSV, ""),
    "words": ("words.csv", "pd.read_csv(path, parse_dates=['time'], na_values='Bad')", ""),
    "german": (
        "german.csv",
        "pd.read_csv(path, sep=';', decimal=',', parse_dates=['time'], date_format='%d.%m.%Y %H:%M:%S')",
        "",
    ),
    "parquet": ("wide.parquet", "pd.read_parquet(path)", ""),
    "long": ("long.csv", f"{CSV}.pivot(index='time', columns='tag', values='value')", ""),
    "fleet": ("fleet.csv", f"dict(list({CSV}.groupby('asset')))", "asset='asset'"),
    "devices": ("fleet.csv", f"{CSV}.pivot(index='time', columns='asset')", ""),
    "workbook": ("wide.xlsx", "pd.read_excel(path, engine='calamine')", ""),
}
# Each reading has a process of its own, so that its peak memory is its own. Linux only.
PROGRAM = """
import json, re, sys, time
import pandas as pd
from faultgraph import read_recordings
def peak_mib():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
path, before, began = sys.argv[1], peak_mib(), time.perf_counter()
{}
print(json.dumps(dict(s=time.perf_counter() - began, mib=peak_mib() - before)))
"""


def wide(rows: int) -> pd.DataFrame:
    times = pd.date_range("2026-01-13", periods=rows, freq="s", name="time")
    values = np.random.default_rng(0).normal(50, 9, (rows, SENSORS)).round(2)
    return pd.DataFrame(values, times).add_prefix("sensor_")


def write(path: Path, cells: int) -> None:
    frame = wide(cells // (SENSORS + 1))
    if path.stem == "long":
        wide(cells // 3 // SENSORS).stack().rename_axis(["time", "tag"]).rename("value").to_csv(path)
    elif path.stem == "fleet":
        frame = wide(cells // (SENSORS + 2))
        rows = np.arange(len(frame))
        frame.set_axis(frame.index[rows // ASSETS]).assign(asset=[f"S{n}" for n in rows % ASSETS]).to_csv(
            path
        )
    elif path.stem == "words":
        frame.mask(frame > 75).to_csv(path, na_rep="Bad")
    elif path.stem == "german":
        frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [("time", *frame), *frame.itertuples()]:
            sheet.append(row)
        book.save(path)
    else:
        frame.to_csv(path) if path.suffix == ".csv" else frame.to_parquet(path)


def measure(statements: dict[str, str], path: Path, repeats: int) -> dict[str, float]:
    """The median of each figure. The readers take turns, so that a busy spell slows both."""
    runs = [
        {
            f"{reader}_{figure}": value
            for reader, statement in statements.items()
            for figure, value in json.loads(
                subprocess.check_output([sys.executable, "-c", PROGRAM.format(statement), path])
            ).items()
        }
        for _ in range(repeats)
    ]
    return pd.DataFrame(runs).median().round(3).to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[100_000, 10_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder in which the files are kept for the next run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for cells in given.cells:
            for shape in given.shapes:
                name, by_pandas, options = SHAPES[shape]
                path = Path(given.keep or scratch, str(cells), name)
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write(path, cells)
                readers = {"pandas": by_pandas, "faultgraph": f"read_recordings(path, {options})"}
                result = measure(readers, path, given.repeats)
                ratio = round(result["faultgraph_s"] / result["pandas_s"], 2)
                print(json.dumps({"shape": shape, "cells": cells, **result, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    main()
