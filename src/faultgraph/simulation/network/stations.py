"""Where heat enters and leaves the water: sources, buildings and exchangers.

Each sets its outlets from the state of the step before. A consumer also says what flow it wants.
"""

import numpy as np

from faultgraph.plant.components.heat_transfer import Radiators
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.state import State
from faultgraph.simulation.network.transport import TRICKLE_KG_S, Outlets

MOST_FLOW = 4.0  # that a consumer asks for, in design flows


def approach(lag_s: np.ndarray, step_s: float) -> np.ndarray:
    """The share of the way to its target that a first-order lag goes in one step (Eq. 14)."""
    return -np.expm1(-step_s / np.maximum(lag_s, 1e-9))


class Sources:
    def __init__(self, arrays: NetworkArrays) -> None:
        self._branches = arrays.of_kind("source")
        [(_, self._spec)] = arrays.stacked(self._branches)
        self._capacity_kw = arrays.column(self._branches, "capacity_kw", unset=np.inf)
        self._kj_kg_k = arrays.plant.water.kj_kg_k

    def heat(
        self, before: State, flow_kg_s: np.ndarray, outdoor_c: np.ndarray, step_s: float, outlets: Outlets
    ) -> None:
        branches = self._branches
        most_k = self._capacity_kw / (self._kj_kg_k * np.maximum(flow_kg_s[branches], TRICKLE_KG_S))
        target_c = np.minimum(self._spec.set_point_c(outdoor_c), before.inlet_c[branches] + most_k)
        outlet_c = before.outlet_c[branches]
        outlets.hold(branches, outlet_c + approach(60 * self._spec.lag_min, step_s) * (target_c - outlet_c))


class Buildings:
    """Radiators behind a first-order lag, or a fixed drop in temperature."""

    def __init__(self, arrays: NetworkArrays) -> None:
        self.branches = arrays.of_kind("building")
        water = arrays.plant.water
        self._kj_kg_k = water.kj_kg_k
        specs = [arrays.branches[number].spec for number in self.branches]
        self.design_kg_s = np.array([spec.design_flow_kg_s(water) for spec in specs]).reshape(-1, 1)
        self._radiators = Radiators(*np.reshape([spec.radiators for spec in specs], (-1, 4)).T[..., None])
        self._lag_s = 60 * arrays.column(self.branches, "lag_min")
        self._drop_k = arrays.column(self.branches, "fixed_drop_k", unset=0.0)

    def wanted_kg_s(self, before: State, demand_kw: np.ndarray) -> np.ndarray:
        """The flow that would meet the demand at the present supply temperature."""
        drop_k = self._radiators.drop_k(before.inlet_c[self.branches], demand_kw)
        drop_k = np.where(self._drop_k > 0, self._drop_k, drop_k)
        return np.minimum(demand_kw / (self._kj_kg_k * drop_k), MOST_FLOW * self.design_kg_s)

    def cool(self, before: State, flow_kg_s: np.ndarray, step_s: float, outlets: Outlets) -> None:
        branches = self.branches
        target_c = self._radiators.return_c(
            before.inlet_c[branches], _capacity_kw_k(flow_kg_s[branches], self._kj_kg_k)
        )
        outlet_c = before.outlet_c[branches] + approach(self._lag_s, step_s) * (
            target_c - before.outlet_c[branches]
        )
        fixed = self._drop_k > 0
        outlets.gain[branches] = fixed
        outlets.offset_c[branches] = np.where(fixed, -self._drop_k, outlet_c)
        outlets.floor_c[branches] = np.where(fixed, self._radiators.room_c, -np.inf)


class Exchangers:
    """The primary flow holds the secondary's set point."""

    def __init__(self, arrays: NetworkArrays) -> None:
        self.branches, self._secondaries = arrays.of_kind("primary"), arrays.of_kind("secondary")
        self._spec = next((spec for _, spec in arrays.stacked(self.branches)), None)
        self._kj_kg_k = arrays.plant.water.kj_kg_k

    def wanted_kg_s(self, before: State, outdoor_c: np.ndarray) -> np.ndarray:
        """The primary flow that would bring the secondary flow to its set point."""
        if self._spec is None:
            return before.flow_kg_s[self.branches]
        hot_c, cold_c = before.inlet_c[self.branches], before.inlet_c[self._secondaries]
        cold = _capacity_kw_k(before.flow_kg_s[self._secondaries], self._kj_kg_k)
        warming = (self._spec.set_point_c(outdoor_c) - cold_c) / np.maximum(hot_c - cold_c, 1e-3)
        needed = cold * warming.clip(1e-3, None)
        hot = np.maximum(self._kj_kg_k * before.flow_kg_s[self.branches], needed)
        most = MOST_FLOW * self._kj_kg_k * self._spec.design_flow_kg_s
        for _ in range(6):
            hot = np.minimum(hot * needed / self._spec.conductance_kw_k(hot, cold), most)
        return hot / self._kj_kg_k

    def exchange(self, before: State, flow_kg_s: np.ndarray, outlets: Outlets) -> None:
        if self._spec is None:
            return
        hot, cold = (
            _capacity_kw_k(flow_kg_s[side], self._kj_kg_k) for side in (self.branches, self._secondaries)
        )
        hot_c, cold_c = before.inlet_c[self.branches], before.inlet_c[self._secondaries]
        passed_kw = self._spec.conductance_kw_k(hot, cold) * (hot_c - cold_c)
        outlets.hold(self.branches, hot_c - passed_kw / hot)
        outlets.hold(self._secondaries, cold_c + passed_kw / cold)


def _capacity_kw_k(flow_kg_s: np.ndarray, kj_kg_k: float) -> np.ndarray:
    return kj_kg_k * np.maximum(np.abs(flow_kg_s), TRICKLE_KG_S)
