"""Heat carried by the water: delay and loss in pipes, and mixing at nodes.

Within a step each branch's outlet is linear in its inlet, so one solve gives all node temperatures,
however many short pipes the water passes on the way. Arrays are (branch, node or cell, episode).
"""

from dataclasses import dataclass

import numpy as np

from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.elimination import Sum

TRICKLE_KG_S = 1e-7  # standing water counts as moving this much, which keeps every mean defined
CELL_SPEED_M_S = 0.5  # water this fast crosses one cell a step, and a front then keeps its shape
MAX_CELLS = 40


@dataclass
class Outlets:
    """For each branch, outlet = max(gain · inlet + offset_c, floor_c)."""

    gain: np.ndarray
    offset_c: np.ndarray
    floor_c: np.ndarray

    @classmethod
    def unchanged(cls, shape: tuple[int, ...]) -> "Outlets":
        return cls(np.ones(shape), np.zeros(shape), np.full((shape[0], 1), -np.inf))

    def hold(self, branches: np.ndarray | int, outlet_c: np.ndarray) -> None:
        self.gain[branches], self.offset_c[branches] = 0.0, outlet_c


def mix(
    arrays: NetworkArrays, flow_kg_s: np.ndarray, outlets: Outlets, before_c: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Temperatures at the nodes, and at each branch's inlet and outlet."""
    rate = np.maximum(np.abs(flow_kg_s), TRICKLE_KG_S)
    forward = np.where(flow_kg_s >= 0, rate, 0.0)
    backward = rate - forward
    memory = TRICKLE_KG_S / 100  # a node that nothing enters keeps its temperature
    inflow = arrays.entering(forward) + arrays.leaving(backward) + memory
    gain, offset_c = outlets.gain, outlets.offset_c
    while True:
        given = arrays.entering(forward * offset_c) + arrays.leaving(backward * offset_c)
        node_c = arrays.solver.solve(inflow, -backward * gain, -forward * gain, given + memory * before_c)
        inlet_c = arrays.upstream(node_c, flow_kg_s)
        outlet_c = gain * inlet_c + offset_c
        low = outlet_c < outlets.floor_c
        if not low.any():
            return node_c, inlet_c, outlet_c
        gain, offset_c = np.where(low, 0.0, gain), np.where(low, outlets.floor_c, offset_c)


class Pipes:
    """Plug flow through cells of equal size. The wall takes the water's temperature, and so slows a front."""

    def __init__(self, arrays: NetworkArrays, step_s: float) -> None:
        water = arrays.plant.water
        self.branches = arrays.of_kind("pipe")
        self._step_s, self._ground_c = step_s, arrays.plant.ground_c
        self._heat_capacity = water.heat_capacity_j_kg_k
        # Both as the water that would hold or carry off as much heat.
        pipes = [arrays.branches[number].spec for number in self.branches]
        self._mass_kg = np.reshape([pipe.thermal_mass_kg(water) for pipe in pipes], (-1, 1))
        self._loss_kg_s = self._mass_kg * np.reshape([pipe.cooling_per_s(water) for pipe in pipes], (-1, 1))

        cells = arrays.column(self.branches, "length_m") / (CELL_SPEED_M_S * step_s)
        self._cells = np.ceil(cells).clip(1, MAX_CELLS).astype(np.intp)
        self._pipe = np.repeat(np.arange(len(self.branches)), self._cells[:, 0])  # of each cell
        self._first = (np.cumsum(self._cells)[:, None] - self._cells)[self._pipe]
        self._place = np.arange(len(self._pipe))[:, None] - self._first
        self._per_pipe = Sum(self._pipe, len(self.branches))
        self._excess_k = self._vacant = np.zeros((len(self._pipe), 1))  # above the ground; share to refill

    def steady(self, flow_kg_s: np.ndarray, outlets: Outlets) -> None:
        """Set the pipes' outlets as they would be after a long time at these flows."""
        gain = np.exp(-self._loss_kg_s / self._rate(flow_kg_s))
        outlets.gain[self.branches], outlets.offset_c[self.branches] = gain, (1 - gain) * self._ground_c

    def fill(self, flow_kg_s: np.ndarray, inlet_c: np.ndarray) -> None:
        """Give the cells their steady temperatures."""
        along = (self._place + 0.5) / self._cells[self._pipe]
        along = np.where(flow_kg_s[self.branches][self._pipe] >= 0, along, 1 - along)
        cooling = np.exp(-along * (self._loss_kg_s / self._rate(flow_kg_s))[self._pipe])
        self._excess_k = (inlet_c[self.branches] - self._ground_c)[self._pipe] * cooling

    def push(self, flow_kg_s: np.ndarray, outlets: Outlets) -> None:
        """Move the water on by one step, and set the pipes' outlets. `refill` completes the step."""
        passes = self._rate(flow_kg_s) * self._step_s / self._mass_kg  # times that the pipe is emptied
        share = np.minimum(passes, 1.0)
        # Water that enters or leaves spends half its time in the pipe on either side of the move.
        cooling = np.exp(-self._loss_kg_s / self._mass_kg * self._step_s / np.maximum(passes, 1.0) / 2)
        shift = np.where(flow_kg_s[self.branches] >= 0, share, -share) * self._cells
        kept, vacant = self._shifted(shift)
        left_k = cooling * self._per_pipe(self._excess_k - kept) / (self._cells * passes)
        gain = (1 - share / passes) * cooling**2
        outlets.gain[self.branches] = gain
        outlets.offset_c[self.branches] = left_k + (1 - gain) * self._ground_c
        cooling = cooling[self._pipe]
        self._excess_k, self._vacant = kept * cooling**2, vacant * cooling

    def refill(self, inlet_c: np.ndarray) -> None:
        self._excess_k += self._vacant * (inlet_c[self.branches] - self._ground_c)[self._pipe]

    def stored_kj(self) -> np.ndarray:
        """The heat in each pipe's water and wall, above the ground's temperature."""
        return self._per_pipe(self._excess_k) / self._cells * self._mass_kg * self._heat_capacity / 1000

    def _rate(self, flow_kg_s: np.ndarray) -> np.ndarray:
        return np.maximum(np.abs(flow_kg_s[self.branches]), TRICKLE_KG_S)

    def _shifted(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each cell holds after a move by so many cells, and the share of it that is left empty."""
        whole = np.floor(cells)
        fraction = (cells - whole)[self._pipe]
        # Each cell takes from two neighbouring ones; those outside its own pipe give nothing.
        nearer = self._place - whole.astype(np.intp)[self._pipe]
        count, episodes = self._cells[self._pipe], cells.shape[1]
        near = (1 - fraction) * ((nearer >= 0) & (nearer < count))
        far = fraction * ((nearer > 0) & (nearer <= count))
        flat = (self._first + nearer) * episodes + np.arange(episodes)
        kept = near * self._excess_k.take(flat, mode="clip")
        kept += far * self._excess_k.take(flat - episodes, mode="clip")
        return kept, 1 - near - far
