"""The simulator against DESTEST's reference results and a measured pipe. The last line is JSON.

DESTEST: IBPSA Project 1, common exercise 1. The pipe: Schweiger et al., Energy (2018).
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

from faultgraph.plant import Plant, plant_from
from faultgraph.simulation import Conditions, Simulator
from faultgraph.simulation.network.transport import Outlets

DATA = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
DESIGN_KW, BUILDINGS, WEEK_S = 19.34728, 16, 7 * 86400
# Where each result stands in the reference files, whose headers differ, and what brings it to our unit.
STEADY = {
    "flow_kg_h": (1, 1.0),
    "supply_drop_i_to_e_kpa": (2, 1e-3),
    "supply_at_building_1_c": (10, 1.0),
    "return_at_source_c": (11, 1.0),
    "heat_kw": (18, 1e-3),
}


def destest_plant(data: Path, supply_c: float = 70.0, drop_k: float = 30.0) -> Plant:
    pipes = {
        row["to"]: {
            "from": row["from"],
            "to": row["to"],
            "length_m": row["length_m"],
            "diameter_mm": 1000 * row["inner_diameter_m"],
            "wall_mm": 1000 * row["wall_m"],
            "insulation_mm": 1000 * row["insulation_m"],
        }
        for row in pd.read_csv(data / "destest" / "pipes.csv").to_dict("records")
    }
    plastic = {"roughness_mm": 0.007, "wall_w_m_k": 0.35, "wall_heat_capacity_j_m3_k": 1.9e6}
    building = {"design_kw": DESIGN_KW, "fixed_drop_k": drop_k, "bypass_kg_h": 1.77}
    return plant_from(
        {
            "water": {"density_kg_m3": 988, "heat_capacity_j_kg_k": 4180, "viscosity_pa_s": 5.47e-4},
            "ground_c": 10,
            "sources": {"i": {"supply_c": supply_c}},
            "pumps": {"pump": {"at": "i", "head_kpa": 300}},
            "pipes": {f"to_{name}": pipe | plastic for name, pipe in pipes.items()},
            "buildings": {f"SimpleDistrict_{number + 1}": building for number in range(BUILDINGS)},
        }
    )


def demanding(demand_kw: np.ndarray) -> Conditions:
    """One episode in which every building has this demand, row by row."""
    demand = np.repeat(demand_kw[None, :, None], BUILDINGS, axis=2)
    return Conditions(np.zeros((1, len(demand_kw))), demand, np.ones(1))


def destest_steady(data: Path) -> dict[str, dict[str, float]]:
    simulator = Simulator(destest_plant(data))
    state, network = simulator.solver.steady(demanding(np.array([DESIGN_KW]))), simulator.network
    (supply, back), flow = network.places["i"], state.flow_kg_s[network.index["i"], 0]
    ours = [
        3600 * flow,
        state.pressure_kpa[supply, 0] - state.pressure_kpa[network.places["e"][0], 0],
        state.node_c[network.places["SimpleDistrict_1"][0], 0],
        state.node_c[back, 0],
        4.18 * flow * (state.node_c[supply, 0] - state.node_c[back, 0]),
    ]
    theirs = np.array([pd.read_csv(path).iloc[-1] for path in data.glob("destest/results/*_Network_0.csv")])
    return {
        name: {"ours": value, "lowest": unit * theirs[:, at].min(), "highest": unit * theirs[:, at].max()}
        for (name, (at, unit)), value in zip(STEADY.items(), ours, strict=True)
    }


def our_week(data: Path, supply_c: float, drop_k: float) -> pd.DataFrame:
    """Every quarter of an hour, as in the reference files."""
    demand = pd.read_csv(data / "destest" / "building-demand.csv").to_numpy()
    times = np.arange(0, WEEK_S + 1, 300)
    simulator = Simulator(destest_plant(data, supply_c, drop_k), 300.0)
    network, pipes = simulator.network, simulator.solver.pipes.branches
    source, first = network.index["i"], network.index["SimpleDistrict_1"]
    rows = []
    for state in simulator.states(demanding(np.interp(times, *demand.T) / 1000)):
        given_kw = 4.18 * (state.flow_kg_s * (state.inlet_c - state.outlet_c))[:, 0]
        rows.append(
            (-given_kw[source], given_kw[pipes].sum(), state.inlet_c[first, 0], state.inlet_c[source, 0])
        )
    week = pd.DataFrame(rows, times, ["heat_kw", "loss_kw", "supply_c", "return_c"])
    return week.assign(loss_kw=week["loss_kw"].mean()).iloc[::3]


def destest_week(data: Path) -> dict[str, dict[str, float]]:
    """One reference ran the week at 70 °C. The other four show 50 °C, and are set beside a run at that."""
    hot, warm = our_week(data, 70.0, 30.0), our_week(data, 50.0, 20.0)
    result = {
        f"ours at {name}": {"heat_kw": week["heat_kw"].mean(), "loss_kw": week["loss_kw"].mean()}
        for name, week in {"70 °C": hot, "50 °C": warm}.items()
    }
    for path in sorted(data.glob("destest/results/*_Network_1.csv")):
        table = pd.read_csv(path).to_numpy()[1:]  # each tool starts from a state of its own
        if table.shape[1] > 5:
            misses = np.abs(hot[["supply_c", "return_c"]].to_numpy()[1:] - table[:, [1, 3]])
            supply_k, return_k = np.median(misses, axis=0)
            found = {
                "loss_kw": table[:, 7].mean() / 1000,
                "median_supply_k": supply_k,
                "median_return_k": return_k,
            }
        else:
            heat_kw, loss_kw = table[:, 1:3].T / 1000
            miss_kw = np.median(np.abs(warm["heat_kw"].to_numpy()[1:] - heat_kw))
            found = {"heat_kw": heat_kw.mean(), "loss_kw": loss_kw.mean(), "median_heat_kw": miss_kw}
        result[path.stem.removesuffix("_Network_1")] = found
    return result


def pipe_outlet(inlet_c: np.ndarray, flow_kg_s: np.ndarray, ambient_c: float) -> np.ndarray:
    pipe = {
        "length_m": 60.33,
        "diameter_mm": 20,
        "wall_mm": 1,
        "insulation_mm": 13,
        "insulation_w_m_k": 0.0442,
    }
    plant = plant_from(
        {
            "water": {"density_kg_m3": 990, "heat_capacity_j_kg_k": 4180},
            "ground_c": ambient_c,
            "sources": {"tank": {}},
            "pumps": {"pump": {"at": "tank", "head_kpa": 100}},
            "pipes": {"rig": {"from": "tank", "to": "drain", **pipe}},
            "buildings": {"drain": {"design_kw": 1}},
        }
    )
    simulator = Simulator(plant, step_s=1.0)
    pipes, ones = simulator.solver.pipes, np.ones((len(simulator.network.branches), 1))
    pipes.fill(flow_kg_s[0] * ones, inlet_c[0] * ones)
    outlet_c = []
    for inlet, flow in zip(inlet_c, flow_kg_s, strict=True):
        outlets = Outlets.unchanged(ones.shape)
        pipes.push(flow * ones, outlets)
        pipes.refill(inlet * ones)
        outlet_c.append((outlets.gain * inlet + outlets.offset_c)[pipes.branches[0], 0])
    return np.array(outlet_c)


def measured_pipe(data: Path) -> dict[str, dict[str, float]]:
    """Root mean square errors of the outlet in kelvin, over the rows that all eight tools give."""
    inputs, results = (
        pd.read_excel(
            data / "pipe-experiment" / name, sheet_name=None, header=None, engine="calamine"
        ).values()
        for name in ("SimulationInputs.xlsx", "SimulationResults.xlsx")
    )
    errors = {}
    for case, given, found in zip(("warm front", "cold front"), inputs, results, strict=True):
        inlet_c, _, flow_l_h, ambient_c = given.iloc[2:, 2:6].dropna().to_numpy(float).T
        if case == "cold front":  # its sheet is named for 270 l/h; its flow column holds the other case's
            flow_l_h, ambient_c = np.full_like(inlet_c, 270.0), ambient_c[:1800]
        table = found.iloc[1 : len(inlet_c) + 1, 2:11].to_numpy(float)
        ours = pipe_outlet(inlet_c, 0.99 * flow_l_h / 3600, ambient_c.mean())[: len(table)]
        table = np.column_stack([table, ours])
        table = table[np.isfinite(table).all(axis=1)]
        *tools, ours = np.sqrt(np.mean((table[:, 1:] - table[:, :1]) ** 2, axis=0))
        errors[case] = {"ours": ours, "best": min(tools), "median": np.median(tools), "worst": max(tools)}
    return errors


def main() -> None:
    result = {"steady": destest_steady(DATA), "week": destest_week(DATA), "pipe": measured_pipe(DATA)}
    for name, table in result.items():
        print(f"{name}\n{pd.DataFrame(table).T.round(3).to_string(na_rep='')}\n")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
