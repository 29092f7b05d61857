"""The accuracy figures of the README and docs/accuracy.md, from the scoring tools beside the public data.

python benchmarks/scores.py                  all cases over three seeds; about an hour
python benchmarks/scores.py water pump-loop --seeds 0
python benchmarks/scores.py --check          two minutes; exits with 1 if a score has slipped
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
from cases import DATA

CASES = {
    "shapes": "shapes.py --seed {seed} --",
    "substations": "watch.py substations --",
    "substations-plant": "watch.py substations -- --plant real-substation.yaml",
    "summer": "watch.py summer --",
    "water": "watch.py water --",
    "fleet": "watch.py fleet --examples 4 -- --fleet",
    "fleet-work-orders": "watch.py fleet --work-orders -- --fleet",
    "fleet-plant": "watch.py fleet --examples 0 -- --fleet --plant substation.yaml",
    "pump-loop": "judge.py pump-loop --",
    "cranfield": "judge.py cranfield --",
    "tennessee-eastman": "judge.py tennessee-eastman --",
    "hydraulic": "judge.py hydraulic --adapt --",
    "heating": "judge.py heating --anonymous --",
}
# What seed 0 must stay within, a little beyond the seeds' spread
CHECKED = {
    "water": {"score": (0.93, 1), "time_in_false_alarm": (0, 0.02)},
    "substations": {"caught": (0.9, 1), "false_alarms_a_year": (0, 2)},
    "pump-loop": {"macro_f1": (0.7, 1), "false_alarms": (0, 0.04)},
    "heating": {"macro_f1": (0.83, 1), "false_alarms": (0, 0.03)},
}


def scored(case, seed):
    tool, *words = CASES[case].format(seed=seed).split()
    done = subprocess.run(
        [sys.executable, DATA.resolve().parent / "tools" / tool, *words, "--seed", str(seed)],
        env={"FAULTGRAPH": shlex.join([sys.executable, "-m", "faultgraph"]), **os.environ},
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{case} failed:\n{done.stderr[-2000:]}")
    return pd.json_normalize(json.loads(done.stdout.splitlines()[-1])).iloc[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--check", action="store_true")
    options, slipped = parser.parse_args(), []
    seeds = options.seeds or ([0] if options.check else [0, 1, 2])
    for case in options.cases or (CHECKED if options.check else CASES):
        table = pd.DataFrame({f"seed {seed}": scored(case, seed) for seed in seeds})
        table["mean"] = table.apply(pd.to_numeric, errors="coerce").mean(axis=1).round(3)
        print(f"\n{case}\n{table.to_string()}", flush=True)
        for name, (low, high) in CHECKED.get(case, {}).items() if options.check else ():
            if not low <= table["mean"][name] <= high:
                slipped.append(f"{case}: {name} is {table['mean'][name]}, outside {low} to {high}.")
    sys.exit("\n".join(slipped) or 0)


if __name__ == "__main__":
    main()
