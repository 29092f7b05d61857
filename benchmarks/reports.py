"""How long the largest reports take to write and to open, and how large they are. Needs Chromium.

    python benchmarks/reports.py [--out DIR]

Only the report is timed. So the fleet is 20 simulated substations that are diagnosed once, under 1,000 names.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import faultgraph as fg
from faultgraph.data import Event, Recording
from faultgraph.diagnosis.result import from_followed
from faultgraph.diagnosis.tally import tallied
from faultgraph.report import write_diagnosis_report
from faultgraph.runtime.streams.follow import follow, histories
from faultgraph.simulation.fleet import Planned, simulate_fleet

ASSETS, SIMULATED, ALARMS = 1000, 20, 500
FAULTS = {"bypass": 0.1, "pump_failure": 0.45, "hot_water_cold": 9}


def large_fleet():
    """Half a year by the hour, in which every asset has one fault for two weeks."""
    starts = pd.date_range("2025-09-20", "2026-02-22", periods=SIMULATED).floor("h")
    planned = [
        Planned(n, *list(FAULTS.items())[n % 3], str(start), str(start + pd.Timedelta(days=14)))
        for n, start in enumerate(starts)
    ]
    fleet = simulate_fleet(SIMULATED, "2024-09-01", "2026-03-01", planned)
    model = fg.Diagnoser(fleet=True, model="trees").fit([asset[:"2025-08"] for asset in fleet]).fitted
    watched = histories(model, [asset["2025-09":] for asset in fleet], allow_missing=False)
    followed, copies, assets = (
        [follow(model, chain, model.window) for chain in watched],
        [],
        dict(model.assets),
    )
    for number in range(ASSETS):
        asset, name = followed[number % SIMULATED], f"substation {number + 1}"
        assets[name] = assets[asset.name]
        copies.append(asset._replace(name=name, files=[], recording=replace(asset.recording, name=name)))
    return from_followed(model.but(assets=assets), list(map(tallied, copies)), model.window)


def by_the_minute(days, faults, seed):
    """A heated building with twelve sensors. Each fault lifts three of them for three hours."""
    rng, rows = np.random.default_rng(seed), 1440 * days
    outdoor = 5 + 6 * np.sin(np.arange(rows) / 229) + 3 * np.sin(np.arange(rows) / 700)
    values = np.column_stack([outdoor, *(50 + 3 * n - (0.5 + n / 10) * outdoor for n in range(11))])
    values += rng.normal(0, 0.2, values.shape)
    events = []
    for number, first in enumerate(np.linspace(300, rows - 180, faults).astype(int)):
        values[first : first + 180, 1 + 3 * (number % 3) :][:, :3] += 3
        events.append(Event(first, first + 179, f"fault {number % 3 + 1}"))
    sensors = ("T_outdoor", "heat", "T_return", *(f"T{n}" for n in range(9)))
    times = pd.date_range("2025-01-01", periods=rows, freq="min")
    return Recording("plant", sensors, values, times, pd.Timedelta("1min"), tuple(events))


def busy_year():
    diagnoser = fg.Diagnoser(20, model="trees").fit(by_the_minute(6, 12, seed=0))
    return diagnoser.diagnose(by_the_minute(365, ALARMS, seed=1))


def seconds_to_open(path):
    """Until the page has loaded and the charts near the screen are drawn."""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => setTimeout(() => requestAnimationFrame(done))))"
        )
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the reports in this folder")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().out or Path(scratch)
        print(
            "| Report | Assets | Alarms | Written in, s | CPU, s | Size, MB | Opens in, s |\n"
            + "|---" * 7
            + "|"
        )
        for make in large_fleet, busy_year:
            diagnosis, path = make(), folder / f"{make.__name__}.html"
            wall, cpu = time.perf_counter(), time.process_time()
            write_diagnosis_report(diagnosis, path)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(
                f"| {make.__name__} | {len(diagnosis.ranking):,} | {len(diagnosis.alarms):,} | {wall:.1f} | "
                f"{cpu:.1f} | {path.stat().st_size / 1e6:.1f} | {seconds_to_open(path):.1f} |"
            )


if __name__ == "__main__":
    main()
