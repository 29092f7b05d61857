"""Substations in a network, which sets their supply temperature and may grant them too little flow."""

from collections.abc import Sequence

import numpy as np

from faultgraph.plant.topology.installation import Measure, installations
from faultgraph.simulation.conditions import Conditions
from faultgraph.simulation.faults import Fault
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.state import State
from faultgraph.simulation.network.transport import TRICKLE_KG_S, Outlets
from faultgraph.simulation.substation.damage import Damage, Traits, settings_of
from faultgraph.simulation.substation.duty import scheduled_duty
from faultgraph.simulation.substation.steady import settle

ENOUGH = 0.999  # of the wanted flow; the rest is the hydraulic solver's error


class Substations:
    """Their settings for a batch of episodes. Each step asks `wanted_kg_s`, and then `cool`."""

    def __init__(
        self, circuit: NetworkArrays, conditions: Conditions, faults: Sequence[Fault | None], step_s: float
    ) -> None:
        plant, outdoor_c = circuit.plant, conditions.outdoor_c
        self._installations = list(installations(plant).values()) if plant.substations else []
        self.branches = np.array([circuit.network.index[one.name] for one in self._installations], dtype=int)
        self._settings = []
        for column, one in enumerate(self._installations, len(plant.buildings)):
            hours = np.nan * outdoor_c if conditions.hour_of_week is None else conditions.hour_of_week
            duty = scheduled_duty(one, outdoor_c, hours, conditions.demand_kw[..., column], step_s)
            damage = Damage(plant, [[fault] if fault else [] for fault in faults], outdoor_c.shape[1])
            self._settings.append(settings_of(one, duty, damage, step_s, Traits()))
        self._wanted: list[dict[Measure, np.ndarray]] = []

    def wanted_kg_s(self, before: State, row: int) -> np.ndarray:
        self._wanted = [
            settle(one, settings.in_row(row), before.inlet_c[branch])
            for one, settings, branch in zip(self._installations, self._settings, self.branches, strict=True)
        ]
        flows = [
            values[one.name, "flow"] for one, values in zip(self._installations, self._wanted, strict=True)
        ]
        return np.reshape(flows, (len(flows), before.inlet_c.shape[1]))

    def cool(
        self, before: State, row: int, flow_kg_s: np.ndarray, outlets: Outlets
    ) -> dict[Measure, np.ndarray]:
        """Set their outlets, and give what the sensors within them would read."""
        inside: dict[Measure, np.ndarray] = {}
        for one, settings, branch, values in zip(
            self._installations, self._settings, self.branches, self._wanted, strict=True
        ):
            granted = (flow_kg_s[branch].clip(0) + TRICKLE_KG_S) / (values[one.name, "flow"] + TRICKLE_KG_S)
            if (granted < ENOUGH).any():
                granted = np.where(granted < ENOUGH, granted, 1.0)
                values = settle(one, settings.in_row(row), before.inlet_c[branch], granted)
            outlets.hold(branch, values[one.name, "return_temperature"])
            inside |= values
        return inside
