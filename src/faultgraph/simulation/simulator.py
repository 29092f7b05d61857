"""A plant in time: control, then hydraulics, then heat, for a batch of episodes at once."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.simulation.conditions import Conditions
from faultgraph.simulation.faults import OF_SENSORS, Damage, Fault, mechanism, misread
from faultgraph.simulation.meters import NetworkMeters
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.control import Control
from faultgraph.simulation.network.hydraulics import solve_flows
from faultgraph.simulation.network.resistance import Resistances
from faultgraph.simulation.network.state import State
from faultgraph.simulation.network.stations import Buildings, Exchangers, Sources, approach
from faultgraph.simulation.network.transport import Outlets, Pipes, mix
from faultgraph.simulation.substation.connected import Substations

SETTLING_ROUNDS = 60
FASTEST_PACE = 0.6  # at full pace, a flow and the supply temperature that it brings can chase each other
BATCH_VALUES = 16_000  # branches times episodes; arrays of this size stay in the processor's cache
LEAST_BATCH = 32


class Simulator:
    """Runs chosen faults under chosen conditions. An episode begins in the steady state of its first row."""

    def __init__(self, plant: Plant, step_s: float = 60.0) -> None:
        if not step_s > 0:
            raise InputError("The step between rows must be longer than zero.")
        self.plant, self.step_s = plant, step_s
        self.circuit = circuit = NetworkArrays(plant)
        self.meters, self.pipes = NetworkMeters(circuit), Pipes(circuit, step_s)
        self._resistances, self._control = Resistances(circuit), Control(circuit)
        self._sources, self._buildings = Sources(circuit), Buildings(circuit)
        self._exchangers = Exchangers(circuit)
        self._bypasses = circuit.of_kind("bypass")
        self._bypass_kg_s = circuit.column(self._bypasses, "bypass_kg_h") / 3600
        self.batch = max(BATCH_VALUES // len(circuit.branches), LEAST_BATCH)

    def readings(self, conditions: Conditions, faults: Sequence[Fault | None] | None = None) -> np.ndarray:
        """(episode, row, sensor) in the sensors' own units, without noise."""
        faults = faults or [None] * len(conditions)
        values = self.true_values(conditions, faults)
        misread(self.plant, self.meters.sensors, values, [[fault] if fault else [] for fault in faults])
        return self.meters.to_readings(values)

    def true_values(self, conditions: Conditions, faults: Sequence[Fault | None]) -> np.ndarray:
        """(episode, row, sensor) in inside units, as sound sensors would give them."""
        rows = conditions.outdoor_c.shape[1]
        values = np.empty((len(conditions), rows, len(self.meters.sensors)))
        size = math.ceil(
            len(conditions) / max(round(len(conditions) / self.batch), 1)
        )  # with no small last one
        for first in range(0, len(conditions), max(size, 1)):
            batch = slice(first, first + size)
            for row, state in enumerate(self.states(conditions[batch], faults[batch])):
                values[batch, row] = self.meters.true_values(state, conditions.outdoor_c[batch, row])
        return values

    def pairs(
        self, conditions: Conditions, faults: Sequence[Fault | None], rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Readings with and without each fault. Given `rng`, both carry one and the same noise."""
        # All run as one batch, and a fault of a sensor alone needs no run of its own.
        struck = [
            k for k, fault in enumerate(faults) if fault and mechanism(self.plant, fault) not in OF_SENSORS
        ]
        episodes = np.array([*range(len(faults)), *struck], dtype=int)
        values = self.true_values(conditions[episodes], [*[None] * len(faults), *(faults[k] for k in struck)])
        faulty = values[: len(faults)].copy()
        faulty[struck] = values[len(faults) :]
        misread(self.plant, self.meters.sensors, faulty, [[fault] if fault else [] for fault in faults])
        faulty, healthy = self.meters.to_readings(faulty), self.meters.to_readings(values[: len(faults)])
        if rng is None:
            return faulty, healthy
        shocks = rng.standard_normal(faulty.shape)
        return self.meters.noisy(faulty, shocks), self.meters.noisy(healthy, shocks)

    def states(self, conditions: Conditions, faults: Sequence[Fault | None] | None = None) -> Iterator[State]:
        """The whole network, row by row."""
        rows = conditions.outdoor_c.shape[1]
        faults = faults or [None] * len(conditions)
        damage = Damage(self.circuit, faults, rows)
        substations = Substations(self.circuit, conditions, faults, self.step_s)
        pace = approach(conditions.response_s, self.step_s).clip(max=FASTEST_PACE)
        state = self.steady(conditions)
        self.pipes.fill(state.flow_kg_s, state.inlet_c)
        for row in range(rows):
            outdoor_c = conditions.outdoor_c[:, row]
            wanted = self._wanted_kg_s(state, outdoor_c, conditions.demand_kw[:, row])
            wanted[substations.branches] = substations.wanted_kg_s(state, row)
            opening = self._control.opening(state, wanted, pace, conditions.known_opening(row))
            wear, leak = damage.strike(row, state, opening)
            flow, pressure = self._flows(
                state, self._control.limit_kg_s(state, wanted, pace), opening, wear, leak
            )
            outlets = self._outlets(state, flow, outdoor_c, self.step_s)
            inside = substations.cool(state, row, flow, outlets)
            self.pipes.push(flow, outlets)
            node_c, inlet_c, outlet_c = mix(self.circuit, flow, outlets, state.node_c)
            self.pipes.refill(inlet_c)
            state = State(flow, opening, inlet_c, outlet_c, pressure, node_c, leak, inside)
            yield state

    def steady(self, conditions: Conditions) -> State:
        """The healthy network at rest under the conditions of the first row."""
        outdoor_c, demand_kw = conditions.outdoor_c[:, 0], conditions.demand_kw[:, 0]
        state = self._first_guess(outdoor_c)
        substations = Substations(self.circuit, conditions, [None] * len(conditions), self.step_s)
        wear, pace = np.ones_like(state.opening), np.array(FASTEST_PACE)
        for _ in range(SETTLING_ROUNDS):
            wanted = self._wanted_kg_s(state, outdoor_c, demand_kw)
            wanted[substations.branches] = substations.wanted_kg_s(state, 0)
            opening = self._control.opening(state, wanted, pace, conditions.known_opening(0))
            limit = self._control.limit_kg_s(state, wanted, pace)
            flow, pressure = self._flows(state, limit, opening, wear, state.leak_kg_s)
            outlets = self._outlets(state, flow, outdoor_c, np.inf)
            inside = substations.cool(state, 0, flow, outlets)
            self.pipes.steady(flow, outlets)
            node_c, inlet_c, outlet_c = mix(self.circuit, flow, outlets, state.node_c)
            before = state
            state = State(flow, opening, inlet_c, outlet_c, pressure, node_c, state.leak_kg_s, inside)
            if np.allclose(flow, before.flow_kg_s, rtol=1e-4) and np.allclose(
                node_c, before.node_c, atol=1e-3
            ):
                break
        return state

    def _first_guess(self, outdoor_c: np.ndarray) -> State:
        circuit, episodes = self.circuit, len(outdoor_c)
        branches, nodes = np.ones((len(circuit.branches), episodes)), np.ones((circuit.nodes, episodes))
        opening, valves = branches.copy(), circuit.of_kind("valve")
        opening[valves] = circuit.column(valves, "opening")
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

    def _flows(
        self, before: State, limit: np.ndarray, opening: np.ndarray, wear: np.ndarray, leak: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        guess = np.where(np.isfinite(limit), limit, before.flow_kg_s)
        law = self._resistances.law(opening, limit, wear)
        return solve_flows(self.circuit, law, leak, guess, before.pressure_kpa)

    def _outlets(self, before: State, flow_kg_s: np.ndarray, outdoor_c: np.ndarray, step_s: float) -> Outlets:
        outlets = Outlets.unchanged(flow_kg_s.shape)
        self._sources.heat(before, flow_kg_s, outdoor_c, step_s, outlets)
        self._buildings.cool(before, flow_kg_s, step_s, outlets)
        self._exchangers.exchange(before, flow_kg_s, outlets)
        return outlets
