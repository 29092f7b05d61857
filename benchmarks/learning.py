"""A year of daily jobs on a fleet that begins with no fault log. The last line is JSON.

    python benchmarks/learning.py [--seeds 0 1 2] [--recorded]

Two days after an alarm is raised a technician gives the true verdict, and after each month the model learns
from the verdicts. A fault is named rightly if an alarm that was raised during it had its name before anybody
gave a verdict. The year begins in March, so that its last quarter is a winter, in which all faults show.

The fleet is 60 simulated substations, with a healthy year to train on. With `--recorded` it is the benchmark
data's fleet, from another simulator, which has only the half year before. Its log lacks some true faults,
whose alarms are therefore called false.
"""

import argparse
import json
import os
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import faultgraph as fg
from faultgraph.diagnosis.learning import learn
from faultgraph.register.actions import judge
from faultgraph.register.state import Register
from faultgraph.simulation.fleet import Planned, simulate_fleet

DATA = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
DAYS = pd.date_range("2025-03-01", "2026-02-28")
ASSETS, VISIT, RECOVERY = 60, pd.Timedelta(days=2), pd.Timedelta(days=5)
ALL_YEAR = {"bypass": (0.04, 0.15), "hot_water_cold": (6, 14)}  # each one's range of severity
WHILE_HEATING = {
    "fouling": (0.45, 0.75),
    "valve_stuck": (0.45, 0.7),
    "pump_failure": (0.2, 0.6),
    "wrong_curve": (4, 9),
    "outdoor_sensor": (-10, -5),
}


def simulated(seed):
    """Each asset has a fault of two weeks in each half of the year."""
    rng, planned = np.random.default_rng(seed), []
    for asset in range(ASSETS):
        for half in DAYS[:160], DAYS[190:-14]:
            start = half[rng.integers(len(half))] + pd.Timedelta(hours=rng.integers(24))
            faults = ALL_YEAR | ({} if 5 <= start.month <= 9 else WHILE_HEATING)
            fault = str(rng.choice(list(faults)))
            end = start + pd.Timedelta(days=14)
            planned.append(Planned(asset, fault, rng.uniform(*faults[fault]), str(start), str(end)))
    fleet = simulate_fleet(ASSETS, "2024-03-01", "2026-03-01", planned, seed)
    events = [(fleet[plan.asset].name, plan.start, plan.end, plan.fault) for plan in planned]
    frames = {asset.name: asset.to_frame() for asset in fleet}
    return frames, pd.DataFrame(events, columns=["recording", "start", "end", "fault"])


def recorded():
    rows = pd.read_parquet(DATA / "fleet" / "readings.parquet").set_index("time")
    frames = {name: table.drop(columns="substation") for name, table in rows.groupby("substation")}
    return frames, pd.concat(
        pd.read_csv(DATA / "fleet" / f"{part}-events.csv") for part in ("history", "watched")
    )


def during(frames, first, last):
    parts = {name: frame[first:last] for name, frame in frames.items()}
    return {name: part for name, part in parts.items() if len(part) > 1}


def year(frames, events, seed, state):
    events = events.astype(dict.fromkeys(["start", "end"], "datetime64[ns]")).reset_index(drop=True)
    events = events.assign(caught=False, named=False)
    history = during(frames, None, DAYS[0] - pd.Timedelta(hours=1))
    diagnoser, waiting, false = fg.Diagnoser(fleet=True, seed=seed).fit(history), {}, []
    for day in DAYS:
        alarms = diagnoser.diagnose(during(frames, day, day + pd.Timedelta(hours=23)), state=state).alarms
        unjudged = alarms[alarms.verdict.isna() & (alarms.recording != "all assets")]
        waiting |= {alarm.id: alarm for alarm in unjudged.itertuples()}
        with closing(Register.existing(state)) as register:
            for alarm in [
                alarm for alarm in waiting.values() if alarm.raised + VISIT <= day or day == DAYS[-1]
            ]:
                del waiting[alarm.id]
                of_asset = events[events.recording == alarm.recording]
                found = of_asset[(of_asset.start <= alarm.raised) & (alarm.raised <= of_asset.end + RECOVERY)]
                found = found[found.fault == alarm.fault] if alarm.fault in set(found.fault) else found[:1]
                events.loc[found.index, "caught"] = True
                events.loc[found.index, "named"] |= found.fault == alarm.fault
                false += [alarm.raised] * found.empty
                with register.writing():
                    judge(register, alarm.id, next(iter(found.fault), "normal"))
            if day.is_month_end and day != DAYS[-1]:
                with suppress(fg.InputError):  # a month without verdicts
                    diagnoser.model_ = learn(register, diagnoser.fitted).model
    return by_quarter(events[events.start >= DAYS[0]], pd.Series(false, dtype="datetime64[ns]"))


def by_quarter(events, false):
    def quarter(times):
        return (times.dt.month - DAYS[0].month) % 12 // 3 + 1

    table = events.groupby(quarter(events.start)).agg(
        faults=("fault", "size"), caught=("caught", "mean"), named=("named", "mean")
    )
    return table.assign(false_alarms=quarter(false).value_counts()).fillna(0).rename_axis("quarter")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--recorded", action="store_true")
    given, tables = parser.parse_args(), []
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as state:
            tables.append(year(*(recorded() if given.recorded else simulated(seed)), seed, state))
        print(f"Seed {seed}\n{tables[-1].round(2)}", flush=True)
    print(json.dumps(pd.concat(tables).groupby("quarter").mean().round(3).to_dict("index")))


if __name__ == "__main__":
    main()
