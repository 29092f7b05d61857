"""Properties that hold on any network, checked on random ones with rings, faults and shut valves."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.plant import plant_from
from faultgraph.simulation import Simulator, draw_conditions, draw_fault, simulated_sites
from faultgraph.simulation.network.elimination import GraphSolver

ROWS = 12
seeds = st.integers(0, 2**32 - 1)


def random_plant(rng):
    places = int(rng.integers(3, 9))
    links = [(rng.integers(place), place) for place in range(1, places)]
    links += [rng.choice(places, 2, replace=False) for _ in range(rng.integers(1, 4))]
    pipes = {
        f"pipe{number}": {
            "from": f"p{start}",
            "to": f"p{end}",
            "length_m": rng.uniform(2, 400),
            "diameter_mm": rng.uniform(25, 90),
            "wall_mm": rng.uniform(0, 3),
            "friction_factor": rng.choice([None, 0.02]),
        }
        for number, (start, end) in enumerate(links)
    }
    sources = {
        f"source{place}": {"at": f"p{place}", "supply_c": rng.uniform(60, 90)}
        for place in range(rng.integers(1, 3))
    }
    buildings = {
        f"b{place}": {
            "at": f"p{place}",
            "design_kw": rng.uniform(20, 300),
            "fixed_drop_k": rng.choice([None, 25]),
        }
        for place in range(places)
    }
    valves = {
        f"v{name}": {
            "at": name,
            "kvs_m3_h": rng.uniform(2, 16),
            "characteristic": str(rng.choice(["linear", "equal_percentage"])),
        }
        for name in buildings
        if rng.random() < 0.6
    }
    valves["gate"] = {"from": "p0", "to": "p2", "kvs_m3_h": 20, "opening": rng.choice([0.0, 0.5])}
    pumps = {
        f"pump {name}": {"at": name, "head_kpa": rng.uniform(150, 400), "droop_kpa_per_kg2_s2": 2}
        for name in sources
    }
    return plant_from(
        {"sources": sources, "pumps": pumps, "pipes": pipes, "valves": valves, "buildings": buildings}
    )


def random_run(seed):
    """A simulator and its states, for an episode of each fault, in weather up to where no heat is wanted."""
    rng = np.random.default_rng(seed)
    plant, step_s = random_plant(rng), rng.choice([10.0, 60.0, 900.0])
    faults = [
        draw_fault(name, str(rng.choice(components)), plant.fault_modes[name], ROWS, 600.0, rng)
        for name, components in simulated_sites(plant).items()
    ]
    simulator = Simulator(plant, step_s)
    return simulator, simulator.states(
        draw_conditions(plant, len(faults), ROWS, step_s, rng, (-15, 24)), faults
    )


@given(seeds)
def test_mass_and_energy_close_and_nothing_freezes(seed):
    simulator, states = random_run(seed)
    circuit, pipes, ground_c = (
        simulator.solver.arrays,
        simulator.solver.pipes.branches,
        simulator.plant.ground_c,
    )
    reference = circuit.network.references[0]
    loss_kw_k = circuit.column(pipes, "loss_w_k") / 1000
    stored_kj = None
    for state in states:
        surplus = -state.leak_kg_s.copy()
        np.add.at(surplus, circuit.end, state.flow_kg_s)
        np.subtract.at(surplus, circuit.start, state.flow_kg_s)
        surplus[reference] += state.leak_kg_s.sum(axis=0)
        np.testing.assert_allclose(surplus, 0, atol=1e-6)
        assert ground_c - 1e-6 <= state.node_c.min() <= state.node_c.max() <= 90

        # What the branches add to the water is what leaks take away, less what replaces them.
        added_kw = 4.19 * np.abs(state.flow_kg_s) * (state.outlet_c - state.inlet_c)
        leaked_kw = 4.19 * (state.leak_kg_s * (state.node_c - state.node_c[reference])).sum(axis=0)
        np.testing.assert_allclose(added_kw.sum(axis=0), leaked_kw, atol=0.01)

        # What a pipe takes and does not store is lost, and no faster than at the hottest water.
        before_kj, stored_kj = stored_kj, simulator.solver.pipes.stored_kj()
        if before_kj is not None:
            lost_kw = -added_kw[pipes] - (stored_kj - before_kj) / simulator.step_s
            assert (lost_kw > -1e-3).all()
            assert (lost_kw < loss_kw_k * (90 - ground_c) + 1e-3).all()


@given(seeds)
def test_every_pipe_obeys_darcy_weisbach(seed):
    simulator, _ = random_run(seed)
    plant = simulator.plant
    state = simulator.solver.steady(draw_conditions(plant, 2, 1, 60.0, np.random.default_rng(seed)))
    for number, branch in enumerate(simulator.network.branches):
        if branch.kind == "pipe" and branch.spec.friction_factor:
            diameter_m = branch.spec.diameter_mm / 1000
            speed = state.flow_kg_s[number] / (978 * np.pi / 4 * diameter_m**2)
            drop_pa = 0.02 * branch.spec.length_m / diameter_m * 978 * speed * np.abs(speed) / 2
            found_kpa = state.pressure_kpa[branch.start] - state.pressure_kpa[branch.end]
            np.testing.assert_allclose(found_kpa, drop_pa / 1000, rtol=1e-4, atol=2e-3)


@given(seeds)
def test_elimination_agrees_with_a_dense_solver(seed):
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(2, 30))
    start, end = np.array([rng.choice(nodes, 2, replace=False) for _ in range(2 * nodes)]).T
    at_start, at_end = -rng.random((2, len(start), 1))
    matrix = np.zeros((nodes, nodes))
    np.add.at(matrix, (start, end), at_start[:, 0])
    np.add.at(matrix, (end, start), at_end[:, 0])
    diagonal, right_side = 0.1 - matrix.sum(axis=1, keepdims=True), rng.normal(size=(nodes, 1))
    found = GraphSolver(nodes, start, end).solve(diagonal, at_start, at_end, right_side)
    np.testing.assert_allclose(found, np.linalg.solve(matrix + np.diagflat(diagonal), right_side), atol=1e-9)
