"""`evaluate` beside as many separate trainings on the Cranfield rig, in wall time and in CPU time."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from cases import DATA
from processes import command

FOLDS = 3


def cost(*words):
    """Seconds on the clock, and of all the command's processes on the CPU."""
    before = os.times()
    seconds = command(*words).seconds
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return np.array([seconds, cpu])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["default", "default,gcn,trees"], metavar="A,B")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    data = *sorted(DATA.glob("cranfield/*.mat")), "--events", DATA / "cranfield/events.csv", "--window", 50
    print("| Models | Trainings, s | evaluate, s | Ratio | Trainings, CPU s | evaluate, CPU s | Ratio |")
    print("|---" * 7 + "|")
    for models in arguments.models:
        runs = []
        for _ in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as folder:
                out = Path(folder)
                once = [
                    cost("train", *data, "--model", name, "--out", out / "m.fgm")
                    for name in models.split(",")
                ]
                together = cost(
                    "evaluate", *data, "--models", models, "--folds", FOLDS, "--out", out / "folds"
                )
            runs.append((FOLDS * sum(once), together))
        cells = [f"{apart:.1f} | {whole:.1f} | {whole / apart:.2f}" for apart, whole in np.median(runs, 0).T]
        print(f"| {models} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
