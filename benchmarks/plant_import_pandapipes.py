"""The pandapipes side of plant_import.py: it saves networks in a folder, and prints their flows as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import pandapipes as pp
from pandapipes import networks

FRICTIONS = "nikuradse", "colebrook"


def ring(second_source: bool = False, houses: int = 12):
    """A ring with a cross link, a valve, unlike return pipes, a dead end and three kinds of consumer."""
    rng, net = np.random.default_rng(0), pp.create_empty_network(fluid="water")
    supply, back = (pp.create_junctions(net, houses + 2, 5, 340) for _ in range(2))
    pp.create_circ_pump_const_pressure(net, back[0], supply[0], 8, 4, t_flow_k=353.15, name="plant")
    if second_source:
        pp.create_circ_pump_const_mass_flow(
            net, back[7], supply[7], None, 2.0, t_flow_k=353.15, type="t", name="peak"
        )
    for number, (near, far) in enumerate([*((k, k + 1) for k in range(houses + 1)), (houses, 0), (3, 9)]):
        length_km, diameter_mm = rng.uniform(0.04, 0.15), rng.choice([43.1, 54.5, 70.3])
        for side, junctions in ("s", supply), ("r", back):
            ends = junctions[near], junctions[far]
            if number == 5 and side == "s":
                pp.create_valve(net, *ends, "ju", 50, loss_coefficient=8, name="v")
            else:
                wider = 1.2 if side == "r" and number % 4 == 0 else 1
                make = {"k_mm": 0.05, "u_w_per_m2k": 1.2, "text_k": 281.15, "name": f"{side}{number}"}
                pp.create_pipe_from_parameters(net, *ends, length_km, wider * diameter_mm, **make)
    for house in range(1, houses + 1):
        heat_w, ends = rng.uniform(4e4, 12e4), (supply[house], back[house])
        if house % 3 == 0:
            middle = pp.create_junction(net, 5, 340)
            pp.create_flow_control(net, ends[0], middle, heat_w / 4190 / 28)
            pp.create_heat_exchanger(net, middle, ends[1], heat_w, 50, name=f"h{house}")
        else:
            second = (
                {"deltat_k": 32.0} if house % 3 == 1 else {"controlled_mdot_kg_per_s": heat_w / 4190 / 35}
            )
            pp.create_heat_consumer(net, *ends, qext_w=heat_w, name=f"h{house}", **second)
    return net


def open_mesh(size: int = 4):
    """A square mesh with an external grid and sinks, and no return."""
    rng, net = np.random.default_rng(1), pp.create_empty_network(fluid="water")
    junctions = np.reshape(pp.create_junctions(net, size * size, 5, 343.15), (size, size))
    pp.create_ext_grid(net, junctions[0, 0], 5, 343.15, name="grid")
    for lines in junctions, junctions.T:
        for near, far in zip(lines[:, :-1].ravel(), lines[:, 1:].ravel(), strict=True):
            pp.create_pipe_from_parameters(
                net, near, far, rng.uniform(0.05, 0.2), rng.choice([54.5, 70.3]), k_mm=0.1
            )
    for junction in junctions.ravel()[1:]:
        pp.create_sink(net, junction, rng.uniform(0.3, 0.8))
    return net


def flows(net, friction: str) -> dict[str, float]:
    mode = "hydraulics" if len(net.ext_grid) else "bidirectional"
    if friction != "nikuradse":  # the default
        pp.set_user_pf_options(net, friction_model=friction)
    pp.pipeflow(net, mode=mode, iter=200, max_iter_colebrook=100)
    return dict(zip(net.pipe["name"], net.res_pipe["mdot_from_kg_per_s"].abs(), strict=True))


if __name__ == "__main__":
    cases = {
        "ring": ring(),
        "two-sources": ring(True),
        "open-mesh": open_mesh(),
        "schutterwald": networks.schutterwald_heat(),
    }
    results = {}
    for name, network in cases.items():
        network.pipe["name"] = [f"p{index}" for index in network.pipe.index]
        for friction in FRICTIONS:
            results[f"{name}, {friction}"] = flows(network, friction)
            pp.to_json(network, str(Path(sys.argv[1]) / f"{name}, {friction}.json"))
    print(json.dumps(results))
