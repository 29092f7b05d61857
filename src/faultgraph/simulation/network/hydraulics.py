"""Flows and pressures by Newton's method, for many episodes at once. Arrays are (branch or node, episode)."""

from collections.abc import Callable

import numpy as np

from faultgraph.errors import FaultgraphError
from faultgraph.simulation.network.arrays import NetworkArrays

LEAST_SLOPE = 1e-4  # kPa per kg/s; a little laminar loss keeps Newton's step finite at zero flow
TOLERANCE = 1e-3  # of the last step, as a share of the flow; the error that is left is about its square
MAX_ITERATIONS = 120
FULL_STEPS = 30  # shorter steps follow, which break a cycle around the kink of a non-return valve


class ConvergenceError(FaultgraphError):
    """The simulator found no flows that satisfy the plant's hydraulics."""


def solve_flows(
    arrays: NetworkArrays,
    drop_kpa: Callable[[np.ndarray], np.ndarray],
    leak_kg_s: np.ndarray,
    flow_kg_s: np.ndarray,
    pressure_kpa: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The flows and pressures at which each branch loses `drop_kpa(flow)` and each node `leak_kg_s`.

    The given flows and pressures are the first guess. Reference nodes keep their pressure, and make up
    the water that leaks.
    """
    free = arrays.free[:, None]
    for iteration in range(MAX_ITERATIONS):
        drop, nudge = drop_kpa(flow_kg_s), 1e-7 * (np.abs(flow_kg_s) + 0.1)
        slope = np.maximum((drop_kpa(flow_kg_s + nudge) - drop) / nudge, 0.0) + LEAST_SLOPE
        conductance = 1 / slope
        step = conductance * (arrays.across(pressure_kpa) - drop - LEAST_SLOPE * flow_kg_s)
        correction = arrays.solver.solve(
            arrays.leaving(conductance) + arrays.entering(conductance) + arrays.untouched[:, None],
            -conductance * free[arrays.start],
            -conductance * free[arrays.end],
            free * (arrays.net_inflow(flow_kg_s + step) - leak_kg_s),
        )
        step += conductance * arrays.across(correction)
        share = 1.0 if iteration < FULL_STEPS or iteration % 4 == 0 else 0.4
        flow_kg_s, pressure_kpa = flow_kg_s + share * step, pressure_kpa + share * correction
        unsettled = ~(np.abs(step) <= TOLERANCE * np.abs(flow_kg_s) + 1e-6)
        if share == 1.0 and not unsettled.any():
            return flow_kg_s, pressure_kpa
    worst = arrays.branches[int(unsettled.sum(axis=1).argmax())].component
    raise ConvergenceError(
        f'The flow through "{worst}" does not settle in {MAX_ITERATIONS} iterations. Check its values in '
        "the plant file, and that each pump's head falls as its flow rises."
    )
