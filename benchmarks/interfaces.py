"""Every command and its Python call as a whole process, beside the last release. The last line is JSON.

interfaces.py                      all of it, which takes a quarter of an hour
interfaces.py diagnose demo        the work whose name has one of those words
interfaces.py --alone diagnose     without the release
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import DATA
from processes import command, python
from simulator_speed import district

from faultgraph.io import write_recordings
from faultgraph.plant import save_plant
from faultgraph.simulation import simulate

RELEASE, ROOT = "01227b1", Path(__file__).parents[1]
WINDOW, BATCH, BUILDINGS = 50, 100, (16, 160)
FILES = {"a day": "day.csv", "100k rows": "rows100k.parquet", "1M rows": "rows1m.parquet"}
FILES |= {"500 alarms": "alarms500.parquet", "50 files": "files50", "500 files": "files500"}
START = "import faultgraph as fg; read = fg.read_recordings\n"
# What `plant check` works out. The release only finds which faults break a rule.
DESCRIBE = """graph = p.KnowledgeGraph(plant)
try:
    from faultgraph.plant.graph.separability import separability_in
except ImportError:
    [graph.breaks(*site) for site in graph.sites]
else:
    separability_in(graph)
"""


class Work(NamedTuple):
    words: str  # of the command
    call: str | None = None
    released: bool = True
    busy: bool = False  # beside a process that takes a whole core
    batches: str | None = None  # a file whose lines are posted to the command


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
        if name in (FILES["a day"], FILES["100k rows"]):
            batches = table.groupby(table.index // BATCH)
            lines = (batch.to_json(orient="records", date_format="iso") for _, batch in batches)
            (folder / name).with_suffix(".jsonl").write_text("\n".join(lines))


def write_plants(folder):
    """Each with a table of its pipes, and ten healthy recordings."""
    for buildings in BUILDINGS:
        save_plant(plant := district(buildings), file := folder / f"district{buildings}.yaml")
        file.write_text(file.read_text().replace("version: 2", "version: 1"))  # it uses nothing newer
        write_recordings(simulate(plant, 10, faults=[]), folder / f"district{buildings}")
        pipes = [(f"j{n // 2}", f"j{n}", 50, 80) for n in range(1, 2 * buildings)]
        table = pd.DataFrame(pipes, columns=["from", "to", "length_m", "diameter_mm"])
        table.to_csv(folder / f"pipes{buildings}.csv", index=False)


def using_models():
    """Each side reads its own `model24.fgm` and `model240.fgm`, and `../` holds the inputs."""
    load, results = "fg.Diagnoser.load('model24.fgm')", "--out out/windows.csv --alarms out/alarms.csv"
    for name in "a day", "1M rows":
        yield f"inspect, {name}", Work(f"inspect ../{FILES[name]}")
    for name, file in FILES.items():
        words = f"diagnose model24.fgm ../{file} {results}"
        yield f"diagnose, {name}", Work(words, f"{load}.diagnose(read('../{file}'))")
    yield "diagnose, 500 files, busy", Work(words, released=False, busy=True)
    for name in "a day", "100k rows":
        words, file = f"adapt model24.fgm ../{FILES[name]} --out out/new.fgm", FILES[name]
        yield f"adapt, {name}", Work(words, f"{load}.adapt(read('../{file}'))")
        batches = f"../{Path(file).stem}.jsonl"
        call = f"import json; monitor = fg.Monitor('model24.fgm')\nfor batch in open('{batches}'): "
        words = "serve model24.fgm --port 0 --state out/state"
        yield f"serve, {name}", Work(words, call + "monitor.feed(json.loads(batch))", batches=batches)
    for sensors in 24, 240:
        words = f"export model{sensors}.fgm --onnx out/model.onnx"
        yield f"export, {sensors} sensors", Work(words)


def training():
    rig, log = sorted(map(str, DATA.glob("cranfield/*.mat"))), DATA / "cranfield/events.csv"
    labelled = f"--label state --window {WINDOW}"
    words = f"train ../short.parquet {labelled} --out out/new.fgm"
    yield (
        "train, 6k rows",
        Work(words, f"fg.Diagnoser({WINDOW}).fit(read('../short.parquet', label='state'))"),
    )
    words = f"train {' '.join(rig)} --events {log} --window {WINDOW} --out out/new.fgm"
    yield "train, Cranfield", Work(words, f"fg.Diagnoser({WINDOW}).fit(read({rig}, events='{log}'))")
    for sensors in 24, 240:
        words = f"train ../history{sensors}.parquet {labelled} --epochs 2 --out model{sensors}.fgm"
        call = f"fg.Diagnoser({WINDOW}, epochs=2).fit(read('../history{sensors}.parquet', label='state'))"
        yield f"train, {sensors} sensors", Work(words, call)
    for name, file in ("6k rows", "short.parquet"), ("60k rows", "history24.parquet"):
        words = f"evaluate ../{file} {labelled} --models trees --folds 2 --out out/evaluation"
        call = (
            "from faultgraph.evaluation import evaluate\n"
            f"evaluate(read('../{file}', label='state'), "
            f"{{'trees': fg.Diagnoser({WINDOW}, model='trees')}}, folds=2)"
        )
        yield f"evaluate, {name}", Work(words, call)
    yield "demo", Work("demo --out out/demo")


def generating():
    heating, events = DATA / "heating/train/recordings", DATA / "heating/train/events.csv"
    plant = "from faultgraph.plant import load_plant, update_plant; plant = load_plant('two-buildings')\n"
    for episodes in 4, 40:
        words = f"simulate two-buildings --episodes {episodes} --out out/episodes"
        call = f"{plant}from faultgraph.simulation import simulate; simulate(plant, {episodes})"
        yield f"simulate, {episodes} episodes", Work(words, call)
        words = (
            f"generate two-buildings {heating} --events {events} --method transplant --episodes {episodes} "
            "--out out/episodes"
        )
        call = (
            f"{plant}from faultgraph.synthesis import Synthesizer\n"
            f"history = read('{heating}', events='{events}'); fitted = update_plant(plant, history).plant\n"
            f"Synthesizer(fitted, history, method='transplant').sample({episodes})"
        )
        yield f"generate, {episodes} episodes", Work(words, call)


def on_plants():
    yield "plant new", Work("plant new out/plant.yaml")
    yield "plant schema", Work("plant schema")
    for buildings in BUILDINGS:
        file, data = f"../district{buildings}.yaml", f"../district{buildings}/recordings"
        start = f"import faultgraph.plant as p; plant = p.load_plant('{file}')\n"
        for words, call in [
            (f"check {file}", DESCRIBE),
            (f"update {file} {data} --out out/plant.yaml", f"p.update_plant(plant, read('{data}'))"),
            (f"explain {file} 'b1 flow'", "p.KnowledgeGraph(plant).explain(['b1 flow'])"),
            (f"export {file} --out out/plant.ttl", "p.export_graph(plant, 'out/plant.ttl')"),
            (f"show {file} --out out/plant.html", None),
        ]:
            yield f"plant {words.split()[0]}, {buildings}", Work(f"plant {words}", call and start + call)
        words = f"plant import ../pipes{buildings}.csv --out out/plant.yaml"
        yield f"plant import, {buildings}", Work(words)


@contextmanager
def beside(busy):
    spinning = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if busy else None
    try:
        yield
    finally:
        if spinning:
            spinning.kill()


def measure(work, interface, side, source):
    words = shlex.split(work.words)
    if (model := re.match(r"\w+ (model(\d+).fgm)", work.words)) and not (side / model[1]).exists():
        command(*dict(training())[f"train, {model[2]} sensors"].words.split(), source=source, cwd=side)
    shutil.rmtree(side / "out", ignore_errors=True)
    (side / "out").mkdir(parents=True)
    with beside(work.busy):
        if interface == "Python":
            return python("-c", START + work.call, source=source, cwd=side)
        if work.batches:
            return python(ROOT / "benchmarks/posting.py", work.batches, *words, source=source, cwd=side)
        return command(*words, source=source, cwd=side)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="WORD")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--interfaces", nargs="+", default=["command", "Python"])
    options, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        write_plants(folder)
        sides = {"now": ROOT / "src"} | ({} if options.alone else {"release": folder / "release/src"})
        for side, source in sides.items():
            (folder / side).mkdir()
            if side == "release":
                archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
                subprocess.run(["tar", "-x"], input=archive, cwd=folder / side, check=True)
            python("-m", "compileall", "-q", source)
        for title, work in chain(training(), using_models(), generating(), on_plants()):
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
