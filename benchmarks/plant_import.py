"""Networks that pandapipes built and solved, imported and solved here. The last line is JSON.

pandapipes runs in an environment of its own, as for simulator_speed.py:

    python benchmarks/plant_import.py ../pandapipes-env/bin/python
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.importing import import_pandapipes
from faultgraph.simulation import Conditions, Simulator, mean_demand_kw

SMALL = 0.05  # of the largest flow; a pipe with less is judged against this much


def design_flows(plant: Plant) -> dict[str, float]:
    """By the pipes' entries. That of a pair is its supply pipe's."""
    simulator, outdoor_c = Simulator(plant), np.full((1, 1), -12.0)
    state = simulator.solver.steady(Conditions(outdoor_c, mean_demand_kw(plant, outdoor_c), np.ones(1)))
    pairs = reversed(list(zip(simulator.network.branches, state.flow_kg_s[:, 0], strict=True)))
    return {branch.entry: abs(flow) for branch, flow in pairs if branch.kind == "pipe"}


def errors(ours: dict[str, float], theirs: dict[str, float]) -> dict[str, float]:
    found, wanted = np.array([(ours[name], theirs[name]) for name in ours if name in theirs]).T
    shares = abs(found - wanted) / np.maximum(wanted, SMALL * wanted.max())
    return {"pipes": len(found), "median": round(np.median(shares), 5), "worst": round(shares.max(), 5)}


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.argv[1], str(Path(__file__).with_name("plant_import_pandapipes.py")), folder]
        answer = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        for name, theirs in json.loads(answer.stdout.splitlines()[-1]).items():
            imported = import_pandapipes(Path(folder) / f"{name}.json")
            print(name, *imported.notes, sep="\n  ")
            results[name] = errors(design_flows(imported.plant), theirs)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
