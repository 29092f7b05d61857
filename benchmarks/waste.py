"""How near an alarm's wasted energy and water come to the truth.

    python benchmarks/waste.py [--seeds N]

A simulated fleet runs twice under the same weather and noise, with faults and without. The truth is the
difference of the two over an alarm's rows. The baselines know only the year before.
"""

import argparse

import numpy as np
import pandas as pd

from faultgraph.data.units import convert
from faultgraph.diagnosis import Diagnoser
from faultgraph.simulation.fleet import Planned, simulate_fleet

FAULTS = {"bypass": 0.1, "valve_leaking": 0.3, "fouling": 0.6, "wrong_curve": 8, "wrong_schedule": 8}
ONSETS = "2025-04-05", "2025-11-10", "2026-01-15"
WATCHED_FROM = "2025-03-01"


def compared(seed: int) -> list[dict]:
    planned = [
        Planned(asset, fault, severity, onset, f"{pd.Timestamp(onset) + pd.Timedelta(days=21):%F}")
        for asset, (fault, severity) in enumerate(FAULTS.items())
        for onset in ONSETS
    ]
    faulty, well = (
        simulate_fleet(len(FAULTS), "2024-03-01", "2026-03-01", faults, seed) for faults in (planned, ())
    )
    diagnoser = Diagnoser(fleet=True, model="trees", seed=seed).fit([asset[:"2025-02"] for asset in well])
    twins = {one.name: (one.to_frame(), other.to_frame()) for one, other in zip(faulty, well, strict=True)}
    lines = []
    for alarm in diagnoser.diagnose([asset[WATCHED_FROM:] for asset in faulty]).alarms.itertuples():
        with_fault, without = (frame[alarm.start : alarm.end].sum() for frame in twins[alarm.recording])
        for amount, sensor, found, unit in (
            ("energy", "heat", alarm.wasted_energy, "kW"),
            ("water", "primary_flow", alarm.wasted_water, "m³/h"),
        ):
            factor = convert(1.0, well[0].units[sensor], unit)
            true, usual = factor * (with_fault - without)[sensor], factor * without[sensor]
            lines.append({"amount": amount, "found": found, "true": max(true, 0), "usual": usual})
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    table = pd.DataFrame(
        [line for seed in range(parser.parse_args().seeds) for line in compared(seed)]
    ).dropna()
    table["true waste"] = np.select(
        [table["true"] < 0.01 * table["usual"], table["true"] < 0.05 * table["usual"]],
        ["under 1% of the use", "1% to 5%"],
        "over 5%",
    )
    for (amount, size), alarms in table.groupby(["amount", "true waste"]):
        error = (alarms["found"] - alarms["true"]).abs()
        print(
            f"{amount}, {size}: {len(alarms)} alarms, {(alarms['found'] == 0).sum()} given none; "
            f"median error {(error / alarms['usual']).median():.1%} of the use, "
            f"worst {(error / alarms['usual']).max():.1%} of the use"
        )


if __name__ == "__main__":
    main()
