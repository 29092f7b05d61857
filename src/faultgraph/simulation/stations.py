"""Where heat enters and leaves the water: sources, buildings and exchangers.

Each sets its outlets from the state of the step before. A consumer also says what flow it wants.
"""

import numpy as np

from faultgraph.simulation.circuit import Circuit
from faultgraph.simulation.state import State
from faultgraph.simulation.transport import TRICKLE_KG_S, Outlets

MOST_FLOW = 4.0  # that a consumer asks for, in design flows

# A radiator with x transfer units cools its water by 1 − exp(−x) of the inlet's excess over the room,
# and has a log-mean excess of (1 − exp(−x))/x times the inlet's. This table inverts that.
_UNITS = np.geomspace(1e3, 1e-3, 600)
_COOLING = -np.expm1(-_UNITS)
_MEAN_EXCESS = _COOLING / _UNITS


def approach(lag_s: np.ndarray, step_s: float) -> np.ndarray:
    """The share of the way to its target that a first-order lag goes in one step (Eq. 14)."""
    return -np.expm1(-step_s / np.maximum(lag_s, 1e-9))


class Sources:
    def __init__(self, circuit: Circuit) -> None:
        self._branches = circuit.of_kind("source")
        [(_, self._spec)] = circuit.stacked(self._branches)
        self._capacity_kw = circuit.column(self._branches, "capacity_kw", unset=np.inf)
        self._kj_kg_k = circuit.plant.water.heat_capacity_j_kg_k / 1000

    def heat(
        self, before: State, flow_kg_s: np.ndarray, outdoor_c: np.ndarray, step_s: float, outlets: Outlets
    ) -> None:
        own = self._branches
        most_k = self._capacity_kw / (self._kj_kg_k * np.maximum(flow_kg_s[own], TRICKLE_KG_S))
        target_c = np.minimum(self._spec.set_point_c(outdoor_c), before.inlet_c[own] + most_k)
        outlet_c = before.outlet_c[own]
        outlets.hold(own, outlet_c + approach(60 * self._spec.lag_min, step_s) * (target_c - outlet_c))


class Buildings:
    """Radiators give design_kw · (log-mean excess / design excess)^exponent, behind a first-order lag."""

    def __init__(self, circuit: Circuit) -> None:
        self.branches = circuit.of_kind("building")
        water = circuit.plant.water
        self._kj_kg_k = water.heat_capacity_j_kg_k / 1000
        specs = [circuit.branches[number].spec for number in self.branches]
        self.design_kg_s = np.array([spec.design_flow_kg_s(water) for spec in specs]).reshape(-1, 1)
        self._room_c = circuit.column(self.branches, "room_c")
        self._lag_s = 60 * circuit.column(self.branches, "lag_min")
        self._drop_k = circuit.column(self.branches, "fixed_drop_k", unset=0.0)
        self._exponent = circuit.column(self.branches, "radiator_exponent")
        rated_kw = circuit.column(self.branches, "design_kw") * circuit.column(
            self.branches, "radiator_factor"
        )
        self._output = rated_kw / circuit.column(self.branches, "radiator_excess_k") ** self._exponent

    def wanted_kg_s(self, before: State, demand_kw: np.ndarray) -> np.ndarray:
        """The flow that would meet the demand at the present supply temperature."""
        excess_k = self._excess_k(before)
        needed_k = (demand_kw / self._output) ** (1 / self._exponent)
        drop_k = excess_k * np.interp(needed_k / excess_k, _MEAN_EXCESS, _COOLING)
        drop_k = np.where(self._drop_k > 0, self._drop_k, drop_k)
        return np.minimum(demand_kw / (self._kj_kg_k * drop_k), MOST_FLOW * self.design_kg_s)

    def cool(self, before: State, flow_kg_s: np.ndarray, step_s: float, outlets: Outlets) -> None:
        own = self.branches
        excess_k = self._excess_k(before)
        target_c = self._room_c + excess_k * np.exp(-self._transfer_units(excess_k, flow_kg_s[own]))
        outlet_c = before.outlet_c[own] + approach(self._lag_s, step_s) * (target_c - before.outlet_c[own])
        fixed = self._drop_k > 0
        outlets.gain[own] = fixed
        outlets.offset_c[own] = np.where(fixed, -self._drop_k, outlet_c)
        outlets.floor_c[own] = np.where(fixed, self._room_c, -np.inf)

    def _excess_k(self, before: State) -> np.ndarray:
        return np.maximum(before.inlet_c[self.branches] - self._room_c, 1e-3)

    def _transfer_units(self, excess_k: np.ndarray, flow_kg_s: np.ndarray) -> np.ndarray:
        """Solve x = k·((1 − exp(−x))/x)^(exponent − 1), by Newton's method on log x."""
        bend = self._exponent - 1
        k = self._output * excess_k**bend / (self._kj_kg_k * np.maximum(np.abs(flow_kg_s), TRICKLE_KG_S))
        units = k
        for _ in range(3):
            mean = -np.expm1(-units) / units
            slope = 1 + bend * (1 - np.exp(-units) / mean)
            units = units * (k * mean**bend / units) ** (1 / slope)
        return units


class Exchangers:
    """Counterflow by effectiveness and transfer units. The primary flow holds the secondary's set point."""

    def __init__(self, circuit: Circuit) -> None:
        self.branches, self._secondaries = circuit.of_kind("primary"), circuit.of_kind("secondary")
        self._specs = [circuit.branches[number].spec for number in self.branches]
        self._most_kg_s = MOST_FLOW * circuit.column(self.branches, "design_flow_kg_s")
        kj_kg_k = circuit.plant.water.heat_capacity_j_kg_k / 1000
        self._ua_kg_s = circuit.column(self.branches, "ua_kw_k") / kj_kg_k

    def wanted_kg_s(self, before: State, outdoor_c: np.ndarray) -> np.ndarray:
        """The primary flow that would bring the secondary flow to its set point."""
        if not self._specs:
            return before.flow_kg_s[self.branches]
        set_point_c = np.array([spec.set_point_c(outdoor_c) for spec in self._specs])
        hot_c, cold_c = before.inlet_c[self.branches], before.inlet_c[self._secondaries]
        cold = np.maximum(before.flow_kg_s[self._secondaries], TRICKLE_KG_S)
        needed = cold * ((set_point_c - cold_c) / np.maximum(hot_c - cold_c, 1e-3)).clip(1e-3, None)
        hot = np.maximum(before.flow_kg_s[self.branches], needed)
        for _ in range(6):
            hot = np.minimum(hot * needed / self._passing_kg_s(hot, cold), self._most_kg_s)
        return hot

    def exchange(self, before: State, flow_kg_s: np.ndarray, outlets: Outlets) -> None:
        hot = np.maximum(np.abs(flow_kg_s[self.branches]), TRICKLE_KG_S)
        cold = np.maximum(np.abs(flow_kg_s[self._secondaries]), TRICKLE_KG_S)
        hot_c, cold_c = before.inlet_c[self.branches], before.inlet_c[self._secondaries]
        passed = self._passing_kg_s(hot, cold) * (hot_c - cold_c)
        outlets.hold(self.branches, hot_c - passed / hot)
        outlets.hold(self._secondaries, cold_c + passed / cold)

    def _passing_kg_s(self, hot_kg_s: np.ndarray, cold_kg_s: np.ndarray) -> np.ndarray:
        """The effectiveness times the smaller flow."""
        least = np.minimum(hot_kg_s, cold_kg_s)
        ratio = np.minimum(least / np.maximum(hot_kg_s, cold_kg_s), 1 - 1e-6)
        decay = np.exp(-self._ua_kg_s / least * (1 - ratio))
        return (1 - decay) / (1 - ratio * decay) * least
