"""The simulator against pandapipes, and its growth with the network. The last line is JSON.

pandapipes needs pandas 2, so it runs in an environment of its own:

    python -m venv ../pandapipes-env
    ../pandapipes-env/bin/pip install -r benchmarks/requirements-pandapipes.txt
    python benchmarks/simulator_speed.py --pandapipes ../pandapipes-env/bin/python
"""

import argparse
import json
import subprocess
import time
import tracemalloc
from pathlib import Path

import numpy as np

from faultgraph.plant import Plant, plant_from
from faultgraph.simulation import Simulator, draw_conditions

ROWS, HEAD_KPA = 240, 350.0


def district(buildings: int) -> Plant:
    """Streets of eight buildings, in pairs whose far ends are joined into a ring."""
    pipes, valves, sensors = {}, {}, {}
    for number in range(buildings):
        street, house = divmod(number, 8)
        start = f"j{number - 1}" if house else "plant"
        pipes[f"s{number}"] = {
            "from": start,
            "to": f"j{number}",
            "length_m": 50 + 30 * (street % 2),
            "diameter_mm": 70 - 4 * house,
        }
        pipes[f"d{number}"] = {"from": f"j{number}", "to": f"b{number}", "length_m": 15, "diameter_mm": 27}
        valves[f"v{number}"] = {"at": f"b{number}", "kvs_m3_h": 2.5}
        for quantity in "flow", "supply_temperature", "return_temperature":
            sensors[f"b{number} {quantity}"] = {"measures": quantity, "at": f"b{number}"}
        if number % 16 == 15:
            pipes[f"r{number}"] = {
                "from": f"j{number - 8}",
                "to": f"j{number}",
                "length_m": 60,
                "diameter_mm": 42,
            }
    return plant_from(
        {
            "sources": {"plant": {"supply_c": 78, "weather_slope": 1}},
            "pumps": {"pump": {"at": "plant", "head_kpa": HEAD_KPA}},
            "pipes": pipes,
            "valves": valves,
            "buildings": {f"b{number}": {"design_kw": 60 + 10 * (number % 4)} for number in range(buildings)},
            "sensors": sensors,
        }
    )


def cost(buildings: int, episodes: int) -> dict[str, float]:
    """Seconds for each episode of a batch, and the peak memory of one batch of 32."""
    plant, rng = district(buildings), np.random.default_rng(0)
    conditions = draw_conditions(plant, episodes, ROWS, 60.0, rng)
    began = time.perf_counter()
    Simulator(plant).readings(conditions)
    seconds = time.perf_counter() - began
    tracemalloc.start()
    Simulator(plant).readings(draw_conditions(plant, 32, ROWS, 60.0, rng))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"episode_s": seconds / episodes, "peak_mb": peak / 1e6}


def against_pandapipes(python: str) -> dict[str, float]:
    """pandapipes gets each building with its valve as a fixed resistance, and finds the flows itself."""
    plant = district(16)
    simulator = Simulator(plant)
    conditions = draw_conditions(plant, 1, ROWS, 60.0, np.random.default_rng(0), (-5, -5))
    state, network = simulator.solver.steady(conditions), simulator.network
    pipes = [network.branches[number] for number in simulator.solver.pipes.branches]
    consumers = []
    for number, consumer in network.controls.items():
        valve, building = network.branches[number], network.branches[consumer]
        resistance = valve.spec.resistance(state.opening[number, 0], plant.water) + building.resistance
        consumers.append((valve.start, building.end, resistance))
    job = {
        "water": plant.water.model_dump(),
        "source": [*network.places["plant"], HEAD_KPA],
        "pipes": [(p.start, p.end, p.spec.length_m, p.spec.diameter_mm, p.spec.roughness_mm) for p in pipes],
        "consumers": consumers,
        "demand_kw": conditions.demand_kw[0].tolist(),
    }
    command = [python, str(Path(__file__).with_name("simulator_pandapipes.py"))]
    answer = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
    theirs = json.loads(answer.stdout.splitlines()[-1])
    ours = state.flow_kg_s[[*simulator.solver.pipes.branches, *network.controls], 0]
    return {
        "worst_flow_error": np.abs(ours / theirs["flow_kg_s"] - 1).max(),
        "episode_s": theirs["episode_s"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pandapipes", metavar="PYTHON", help="the interpreter that has pandapipes")
    python = parser.parse_args().pandapipes
    small, large = cost(16, 320), cost(160, 32)
    result = {"16": small, "160": large, "growth": {key: large[key] / small[key] for key in small}}
    if python:
        peer = against_pandapipes(python)
        result["pandapipes"] = peer | {"ratio": peer["episode_s"] / small["episode_s"]}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
