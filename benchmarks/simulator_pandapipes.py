"""The pandapipes side of simulator_speed.py: a network as JSON in, its flows and an episode's time out."""

import json
import math
import sys
import time

import numpy as np
import pandapipes as pp

BORE_MM = 30.0  # of the valves that stand for buildings; the loss coefficient makes up for it
LOSS_W_M_K = 0.25


def pipework(job: dict):
    water = job["water"]
    fluid = pp.create_constant_fluid(
        "water",
        "liquid",
        density=water["density_kg_m3"],
        viscosity=water["viscosity_pa_s"],
        heat_capacity=water["heat_capacity_j_kg_k"],
    )
    net = pp.create_empty_network(fluid=fluid)
    for node in sorted({node for pipe in job["pipes"] for node in pipe[:2]}):
        pp.create_junction(net, pn_bar=5, tfluid_k=340, index=node)
    supply, back, head_kpa = job["source"]
    pp.create_circ_pump_const_pressure(
        net, back, supply, p_flow_bar=6, plift_bar=head_kpa / 100, t_flow_k=356
    )
    for start, end, length_m, diameter_mm, roughness_mm in job["pipes"]:
        loss = LOSS_W_M_K / (math.pi * diameter_mm / 1000)
        pp.create_pipe_from_parameters(
            net, start, end, length_m / 1000, diameter_mm, k_mm=roughness_mm, u_w_per_m2k=loss, text_k=281
        )
    return net


def steady_flows(job: dict) -> list[float]:
    net, area_m2 = pipework(job), math.pi / 4 * (BORE_MM / 1000) ** 2
    for start, end, resistance in job["consumers"]:
        loss = 2000 * resistance * job["water"]["density_kg_m3"] * area_m2**2
        pp.create_valve(net, start, end, "ju", BORE_MM, loss_coefficient=loss)
    pp.pipeflow(net, friction_model="swamee-jain", iter=100, tol_m=1e-7)
    return [*net.res_pipe["mdot_from_kg_per_s"], *net.res_valve["mdot_from_kg_per_s"]]


def episode_seconds(job: dict, use_numba: bool) -> float:
    """Flows and temperatures for each row. They are steady ones, which is less work than a transient."""
    net, demand_w = pipework(job), 1000 * np.array(job["demand_kw"])
    for start, end, _ in job["consumers"]:
        pp.create_heat_consumer(net, start, end, qext_w=4e4, controlled_mdot_kg_per_s=0.3)
    options = {"mode": "sequential", "friction_model": "swamee-jain", "iter": 100, "use_numba": use_numba}
    pp.pipeflow(net, **options)  # compiles
    began = time.perf_counter()
    for row in demand_w:
        net.heat_consumer["qext_w"] = row
        net.heat_consumer["controlled_mdot_kg_per_s"] = row / (40 * job["water"]["heat_capacity_j_kg_k"])
        pp.pipeflow(net, **options)
    return time.perf_counter() - began


if __name__ == "__main__":
    given = json.load(sys.stdin)
    quickest = min(episode_seconds(given, use_numba) for use_numba in (False, True))
    print(json.dumps({"flow_kg_s": steady_flows(given), "episode_s": quickest}))
