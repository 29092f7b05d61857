"""Every command and its Python call as a whole process, beside the first release. The last line is JSON.

interfaces.py                      all of it, which takes about half an hour
interfaces.py diagnose demo        the work whose name has one of those words
interfaces.py --alone diagnose     without the release
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import DATA
from processes import command, python

RELEASE, ROOT = "1a2840c", Path(__file__).parents[1]
WINDOW = 50
START = "import faultgraph as fg; read = fg.read_recordings\n"


class Work(NamedTuple):
    words: str | None  # of the command
    call: str | None = None
    released: bool = True
    busy: bool = False  # beside a process that takes a whole core


def readings(rows, sensors=24, first=0, every=20_000):
    """Sensors that follow three slow loads. One is offset in the last tenth of each `every` rows."""
    row, rng = np.arange(first, first + rows), np.random.default_rng(first)
    mixing = np.random.default_rng(0).normal(size=(3, sensors))
    values = np.sin(row[:, None] / [301, 517, 883]) @ mixing + rng.normal(0, 0.1, (rows, sensors))
    faulty = row % every >= 0.9 * every
    values[faulty, 5] += 1
    table = pd.DataFrame(values.round(4)).add_prefix("sensor")
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(10 * row, "s")
    return table.assign(time=times, state=np.where(faulty, "offset", "normal"))


def write_inputs(folder):
    for sensors in 24, 240:
        readings(60_000, sensors).to_parquet(folder / f"history{sensors}.parquet")
    readings(6000, every=2000).to_parquet(folder / "short.parquet")
    new = {
        "day.csv": readings(8640, first=100_000),
        "rows100k.parquet": readings(100_000, first=100_000),
        "rows1m.parquet": readings(1_000_000, first=100_000),
        "alarms500.parquet": readings(1_000_000, first=100_000, every=2000),
    }
    for files in 50, 500:
        (folder / f"files{files}").mkdir()
        new |= {f"files{files}/{n}.csv": readings(300, first=1000 * n) for n in range(files)}
    for name, table in new.items():
        table = table.drop(columns="state")
        table.to_csv(folder / name, index=False) if name.endswith("csv") else table.to_parquet(folder / name)


def all_work():
    """Each side reads its own `model.fgm`, and `../` holds the inputs."""
    work, rig, log = {}, sorted(map(str, DATA.glob("cranfield/*.mat"))), DATA / "cranfield/events.csv"
    heating, events = DATA / "heating/train/recordings", DATA / "heating/train/events.csv"
    history = f"read('{heating}', events='{events}')"
    for name, file in ("a day", "day.csv"), ("1M rows", "rows1m.parquet"):
        work[f"inspect, {name}"] = Work(f"inspect ../{file}", f"read('../{file}')")
    files = {"a day": "day.csv", "100k rows": "rows100k.parquet", "1M rows": "rows1m.parquet"}
    files |= {"500 alarms": "alarms500.parquet", "50 files": "files50", "500 files": "files500"}
    for name, file in files.items():
        work[f"diagnose, {name}"] = Work(
            f"diagnose model.fgm ../{file} --out out/windows.csv --alarms out/alarms.csv",
            f"fg.Diagnoser.load('model.fgm').diagnose(read('../{file}'))"
            if name in ("a day", "1M rows")
            else None,
        )
    work["diagnose, 500 files, busy"] = Work(work["diagnose, 500 files"].words, released=False, busy=True)
    for name, file in ("a day", "day.csv"), ("100k rows", "rows100k.parquet"):
        work[f"adapt, {name}"] = Work(
            f"adapt model.fgm ../{file} --out out/new.fgm",
            f"fg.Diagnoser.load('model.fgm').adapt(read('../{file}'))",
            released=False,
        )
    labelled = f"--label state --window {WINDOW}"
    work["train, 6k rows"] = Work(
        f"train ../short.parquet {labelled} --out out/new.fgm",
        f"fg.Diagnoser({WINDOW}).fit(read('../short.parquet', label='state'))",
    )
    work["train, Cranfield"] = Work(
        f"train {' '.join(rig)} --events {log} --window {WINDOW} --out out/new.fgm",
        f"fg.Diagnoser({WINDOW}).fit(read({rig}, events='{log}'))",
    )
    for sensors in 24, 240:
        work[f"train, {sensors} sensors"] = Work(
            f"train ../history{sensors}.parquet {labelled} --epochs 2 --out out/new.fgm"
        )
    for name, file in ("6k rows", "short.parquet"), ("60k rows", "history24.parquet"):
        work[f"evaluate, {name}"] = Work(
            f"evaluate ../{file} {labelled} --models trees --folds 2 --out out/evaluation",
            "from faultgraph.evaluation import evaluate\n"
            f"evaluate(read('../{file}', label='state'), "
            f"{{'trees': fg.Diagnoser({WINDOW}, model='trees')}}, folds=2)",
        )
    plant = "from faultgraph.plant import load_plant, update_plant; plant = load_plant('two-buildings')\n"
    for episodes in 4, 40:
        work[f"simulate, {episodes} episodes"] = Work(
            f"simulate two-buildings --episodes {episodes} --out out/episodes",
            f"{plant}from faultgraph.simulation import simulate; simulate(plant, {episodes})",
        )
        work[f"generate, {episodes} episodes"] = Work(
            f"generate two-buildings {heating} --events {events} --method transplant --episodes {episodes} "
            "--out out/episodes",
            f"{plant}from faultgraph.synthesis import Synthesizer; history = {history}\n"
            "fitted = update_plant(plant, history).plant\n"
            f"Synthesizer(fitted, history, method='transplant').sample({episodes})",
        )
    work["plant check"] = Work("plant check two-buildings")
    work["plant update"] = Work(
        f"plant update two-buildings {heating} --events {events} --out out/plant.yaml",
        f"{plant}update_plant(plant, {history})",
    )
    work["export"] = Work("export model.fgm --onnx out/model.onnx", released=False)  # it needed onnxscript
    work["demo"] = Work("demo --out out/demo")
    return work


@contextmanager
def beside(busy):
    spinning = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if busy else None
    try:
        yield
    finally:
        if spinning:
            spinning.kill()


def measure(work, interface, side, source):
    if "model.fgm" in work.words and not (side / "model.fgm").exists():
        words = f"train ../history24.parquet --label state --window {WINDOW} --epochs 2 --out model.fgm"
        command(*words.split(), source=source, cwd=side)
    shutil.rmtree(side / "out", ignore_errors=True)
    (side / "out").mkdir(parents=True)
    with beside(work.busy):
        if interface == "Python":
            return python("-c", START + work.call, source=source, cwd=side)
        return command(*work.words.split(), source=source, cwd=side)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="WORD")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--interfaces", nargs="+", default=["command", "Python"])
    options, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        sides = {"now": ROOT / "src"} | ({} if options.alone else {"release": folder / "release/src"})
        for side, source in sides.items():
            (folder / side).mkdir()
            if side == "release":
                archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
                subprocess.run(["tar", "-x"], input=archive, cwd=folder / side, check=True)
            python("-m", "compileall", "-q", source)
        for title, work in all_work().items():
            if options.only and not any(word in title for word in options.only):
                continue
            for interface in options.interfaces:
                if interface == "Python" and not work.call:
                    continue
                costs = {
                    side: measure(work, interface, folder / side, source)
                    for side, source in sides.items()
                    if side == "now" or work.released
                }
                cells = [f"{cost.seconds:.1f} s, {cost.mib} MiB" for cost in costs.values()]
                if "release" in costs:
                    cells.append(f"{costs['release'].seconds / costs['now'].seconds:.1f}")
                print("|", " | ".join([title, interface, *cells]), "|", flush=True)
                results[f"{title} ({interface})"] = {side: cost._asdict() for side, cost in costs.items()}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
