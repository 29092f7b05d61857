"""`plant update` on 160 buildings and a day of 1,000, each as a whole command. The last line is JSON."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from simulator_speed import district

from faultgraph.io import write_recordings
from faultgraph.plant import save_plant
from faultgraph.simulation import simulate

DAY_ROWS = 1440


def timed(*words: object) -> dict[str, float]:
    began, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "faultgraph", *map(str, words)], check=True, stdout=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - used.ru_utime - used.ru_stime
    return {"wall_s": round(time.perf_counter() - began, 1), "cpu_s": round(cpu_s, 1)}


def update(folder: Path) -> dict[str, float]:
    """From ten healthy recordings of four hours, with three sensors in each building."""
    save_plant(plant := district(160), folder / "district.yaml")
    write_recordings(simulate(plant, 10, faults=[]), folder)
    return timed(
        "plant", "update", folder / "district.yaml", folder / "recordings", "--out", folder / "new.yaml"
    )


def day(folder: Path) -> dict[str, float]:
    """At a step of one minute."""
    save_plant(district(1000), folder / "town.yaml")
    options = "--episodes", 1, "--faults", "normal", "--rows", DAY_ROWS, "--out", folder / "day"
    return timed("simulate", folder / "town.yaml", *options)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({"update_160": update(Path(folder)), "day_1000": day(Path(folder))}))


if __name__ == "__main__":
    main()
