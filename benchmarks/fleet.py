"""Time and peak memory of `train --fleet` and `diagnose` as a fleet grows. The last line is JSON.

Each made-up substation has hourly readings of seven sensors: a year to train on, half a year to diagnose, and
then one more day, which a daily job diagnoses with the alarms that `--state` carries over.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import command

TIMES = pd.date_range("2024-09-01", "2026-03-01 23:00", freq="h")
PARTS = {
    "history": slice("2025-08-31"),
    "watched": slice("2025-09-01", "2026-02-28"),
    "day": slice("2026-03-01", None),
}
FAULTS = {"bypass": ("T_return", 5), "cold_tap": ("T_tap", -7), "wrong_curve": ("T_heating", 6)}


def weather():
    hour = np.arange(len(TIMES))
    spells = pd.Series(np.random.default_rng(0).normal(0, 35, len(hour))).ewm(span=120).mean().to_numpy()
    return 8 + 11 * np.cos(2 * np.pi * (hour + 1000) / 8766) - 3 * np.cos(2 * np.pi * hour / 24) + spells


def substation(outdoor, rng):
    def noisy(values, spread):
        return values + rng.normal(0, spread, len(outdoor))

    load = (16 - outdoor).clip(0) / 28 * np.where(TIMES.hour < 5, 0.8, 1)
    supply, back = noisy(72 + 30 * load, 0.6), noisy(rng.uniform(28, 36) + 14 * load, 0.4)
    heat = rng.uniform(20, 600) * (load + 0.08) * noisy(1, 0.04)
    columns = {
        "T_outdoor": noisy(outdoor, 0.3),
        "T_supply": supply,
        "T_return": back,
        "flow": 860 * heat / (supply - back),
        "heat": heat,
        "T_heating": noisy(22 + rng.uniform(35, 50) * load**0.8, 0.4),
        "T_tap": noisy(55, 0.5),
    }
    return pd.DataFrame(columns, TIMES.rename("time"))


def write_fleet(folder, assets):
    """The first twelve have a logged fault, and every tenth one that lasts to the end."""
    outdoor, rng, events = weather(), np.random.default_rng(1), []
    for part in PARTS:
        (folder / part).mkdir()
    for number in range(assets):
        name, table, fault = f"S{number:04}", substation(outdoor, rng), list(FAULTS)[number % 3]
        sensor, offset = FAULTS[fault]
        if number < 12:
            start = pd.Timestamp("2024-11-01") + pd.Timedelta(days=9 * number)
            events.append((name, start, end := start + pd.Timedelta(days=14), fault))
            table.loc[start:end, sensor] += offset
        if number % 10 == 0:
            table.loc[pd.Timestamp("2025-11-01") + pd.Timedelta(days=number % 97) :, sensor] += offset
        for part, span in PARTS.items():
            table[span].round(2).reset_index().to_parquet(folder / part / f"{name}.parquet")
    pd.DataFrame(events, columns=["recording", "start", "end", "fault"]).to_csv(
        folder / "log.csv", index=False
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="+", default=[100, 1000])
    results, job = {}, "--state state.json --ranking ranking.csv --alarms alarms.csv"
    steps = {
        "train": "train history --events log.csv --fleet --out fleet.fgm",
        "half a year": f"diagnose fleet.fgm watched {job}",
        "one more day": f"diagnose fleet.fgm day {job}",
    }
    for assets in parser.parse_args().assets:
        with tempfile.TemporaryDirectory() as name:
            write_fleet(folder := Path(name), assets)
            results[assets] = {
                step: command(*words.split(), cwd=folder)._asdict() for step, words in steps.items()
            }
            alarmed = pd.read_csv(folder / "ranking.csv").query("open_alarms > 0")["asset"]
            faulty = alarmed.str[1:].astype(int) % 10 == 0
            results[assets] |= {"faulty in alarm": int(faulty.sum()), "others in alarm": int((~faulty).sum())}
            print(assets, results[assets], flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
