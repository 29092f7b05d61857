"""The network in time: control, then hydraulics, then heat, for a batch of episodes at once."""

from collections.abc import Iterator

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.topology.installation import Measure
from faultgraph.simulation.conditions import Conditions
from faultgraph.simulation.faults import Damage
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.control import Control
from faultgraph.simulation.network.hydraulics import solve_flows
from faultgraph.simulation.network.resistance import Resistances
from faultgraph.simulation.network.state import State
from faultgraph.simulation.network.stations import Buildings, Exchangers, Sources, approach
from faultgraph.simulation.network.strikes import Strikes
from faultgraph.simulation.network.transport import Outlets, Pipes, mix
from faultgraph.simulation.substation.solver import SubstationSolver

SETTLING_ROUNDS = 60
FASTEST_PACE = 0.6  # at full pace, a flow and the supply temperature that it brings can chase each other
BATCH_VALUES = 16_000  # branches times episodes; arrays of this size stay in the processor's cache
LEAST_BATCH = 32


class NetworkSolver:
    """An episode begins in the steady state of its first row."""

    def __init__(self, plant: Plant, step_s: float) -> None:
        self.plant, self.step_s = plant, step_s
        self.arrays = arrays = NetworkArrays(plant)
        self.pipes = Pipes(arrays, step_s)
        self._resistances, self._control = Resistances(arrays), Control(arrays)
        self._sources, self._buildings = Sources(arrays), Buildings(arrays)
        self._exchangers = Exchangers(arrays)
        self._bypasses, self._substations = arrays.of_kind("bypass"), arrays.of_kind("substation")
        self._bypass_kg_s = arrays.column(self._bypasses, "bypass_kg_h") / 3600
        self._suppliers = set(arrays.of_kind("source", "secondary").tolist())
        self.batch = max(BATCH_VALUES // len(arrays.branches), LEAST_BATCH)

    def states(self, conditions: Conditions, damage: Damage) -> Iterator[State]:
        """The whole network, row by row."""
        rows, strikes = conditions.outdoor_c.shape[1], Strikes(self.arrays, damage)
        substations = SubstationSolver(self.plant, conditions, damage, self.step_s)
        pace = approach(conditions.response_s, self.step_s).clip(max=FASTEST_PACE)
        state = self.steady(conditions)
        self.pipes.fill(state.flow_kg_s, state.inlet_c)
        for row in range(rows):
            outdoor_c = conditions.outdoor_c[:, row]
            wanted = self._wanted_kg_s(state, outdoor_c, conditions.demand_kw[:, row])
            wanted[self._substations] = substations.wanted_kg_s(row, state.inlet_c[self._substations])
            opening = self._control.opening(state, wanted, pace, conditions.known_opening(row))
            wear, leak = strikes.apply(row, state, opening)
            flow, pressure = self._flows(
                state, self._control.limit_kg_s(state, wanted, pace), opening, wear, leak
            )
            outlets = self._outlets(state, flow, outdoor_c, self.step_s)
            inside = self._cool_substations(substations, row, flow, outlets)
            self.pipes.push(flow, outlets)
            node_c, inlet_c, outlet_c = mix(self.arrays, flow, outlets, state.node_c)
            self.pipes.refill(inlet_c)
            state = State(flow, opening, inlet_c, outlet_c, pressure, node_c, leak, inside)
            yield state

    def steady(self, conditions: Conditions) -> State:
        """The healthy network at rest under the conditions of the first row."""
        outdoor_c, demand_kw = conditions.outdoor_c[:, 0], conditions.demand_kw[:, 0]
        state = self._first_guess(outdoor_c)
        healthy = Damage(self.plant, [None] * len(conditions), conditions.outdoor_c.shape[1])
        substations = SubstationSolver(self.plant, conditions, healthy, self.step_s)
        wear, pace = np.ones_like(state.opening), np.array(FASTEST_PACE)
        for _ in range(SETTLING_ROUNDS):
            wanted = self._wanted_kg_s(state, outdoor_c, demand_kw)
            wanted[self._substations] = substations.wanted_kg_s(0, state.inlet_c[self._substations])
            opening = self._control.opening(state, wanted, pace, conditions.known_opening(0))
            limit = self._control.limit_kg_s(state, wanted, pace)
            flow, pressure = self._flows(state, limit, opening, wear, state.leak_kg_s)
            outlets = self._outlets(state, flow, outdoor_c, np.inf)
            inside = self._cool_substations(substations, 0, flow, outlets)
            self.pipes.steady(flow, outlets)
            node_c, inlet_c, outlet_c = mix(self.arrays, flow, outlets, state.node_c)
            before = state
            state = State(flow, opening, inlet_c, outlet_c, pressure, node_c, state.leak_kg_s, inside)
            if np.allclose(flow, before.flow_kg_s, rtol=1e-4) and np.allclose(
                node_c, before.node_c, atol=1e-3
            ):
                break
        return state

    def read(self, state: State, outdoor_c: np.ndarray) -> np.ndarray:
        """(episode, sensor) for the network's measuring points, in inside units."""
        points, kj_kg_k = self.arrays.network.points.values(), self.plant.water.kj_kg_k
        values = np.empty((len(points), len(outdoor_c)))
        for number, point in enumerate(points):
            at = point.branch
            match point.quantity:
                case _ if point.part:
                    values[number] = state.in_substations[point.part]
                case "outdoor":
                    values[number] = outdoor_c
                case "temperature":
                    values[number] = state.outlet_c[at] if point.node is None else state.node_c[point.node]
                case "pressure":
                    lower = 0.0 if point.minus is None else state.pressure_kpa[point.minus]
                    values[number] = state.pressure_kpa[point.node] - lower
                case "flow":
                    values[number] = state.flow_kg_s[at]
                case "opening":
                    values[number] = state.opening[at]
                case "heat":
                    taken_kw = kj_kg_k * state.flow_kg_s[at] * (state.inlet_c[at] - state.outlet_c[at])
                    values[number] = -taken_kw if at in self._suppliers else taken_kw
        return values.T

    def _first_guess(self, outdoor_c: np.ndarray) -> State:
        arrays, episodes = self.arrays, len(outdoor_c)
        branches, nodes = np.ones((len(arrays.branches), episodes)), np.ones((arrays.nodes, episodes))
        opening, valves = branches.copy(), arrays.of_kind("valve")
        opening[valves] = arrays.column(valves, "opening")
        hot_c = np.max([source.set_point_c(outdoor_c) for source in self.plant.sources.values()], axis=0)
        return State(
            flow_kg_s=branches * (self._buildings.design_kg_s.mean() if self.plant.buildings else 1.0),
            opening=opening,
            inlet_c=branches * hot_c,
            outlet_c=branches * hot_c,
            pressure_kpa=nodes * self.plant.static_pressure_kpa,
            node_c=nodes * hot_c,
            leak_kg_s=0 * nodes,
        )

    def _wanted_kg_s(self, before: State, outdoor_c: np.ndarray, demand_kw: np.ndarray) -> np.ndarray:
        wanted = np.zeros_like(before.flow_kg_s)
        buildings = self._buildings.branches
        wanted[buildings] = self._buildings.wanted_kg_s(before, demand_kw.T[: len(buildings)])
        wanted[self._exchangers.branches] = self._exchangers.wanted_kg_s(before, outdoor_c)
        wanted[self._bypasses] = self._bypass_kg_s
        return wanted

    def _cool_substations(
        self, substations: SubstationSolver, row: int, flow_kg_s: np.ndarray, outlets: Outlets
    ) -> dict[Measure, np.ndarray]:
        """Set their outlets, and give what the sensors within them would read."""
        inside = substations.granted(row, flow_kg_s[self._substations])
        for branch, name in zip(self._substations, self.plant.substations, strict=True):
            outlets.hold(branch, inside[name, "return_temperature"])
        return inside

    def _flows(
        self, before: State, limit: np.ndarray, opening: np.ndarray, wear: np.ndarray, leak: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        guess = np.where(np.isfinite(limit), limit, before.flow_kg_s)
        law = self._resistances.law(opening, limit, wear)
        return solve_flows(self.arrays, law, leak, guess, before.pressure_kpa)

    def _outlets(self, before: State, flow_kg_s: np.ndarray, outdoor_c: np.ndarray, step_s: float) -> Outlets:
        outlets = Outlets.unchanged(flow_kg_s.shape)
        self._sources.heat(before, flow_kg_s, outdoor_c, step_s, outlets)
        self._buildings.cool(before, flow_kg_s, step_s, outlets)
        self._exchangers.exchange(before, flow_kg_s, outlets)
        return outlets
