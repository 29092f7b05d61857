"""A plant's substations under a batch of conditions, whether a network feeds them or they stand alone."""

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.topology.installation import OUTDOOR, Measure, installations
from faultgraph.simulation.conditions import Conditions
from faultgraph.simulation.faults import Damage
from faultgraph.simulation.substation.duty import scheduled_duty
from faultgraph.simulation.substation.settings import settings_of
from faultgraph.simulation.substation.steady import settle

ENOUGH = 0.999  # of the wanted flow; the rest is the hydraulic solver's error
NO_FLOW_KG_S = 1e-7  # keeps the share of no flow defined


class SubstationSolver:
    def __init__(self, plant: Plant, conditions: Conditions, damage: Damage, step_s: float) -> None:
        self._installations = list(installations(plant).values())
        outdoor_c, hours = conditions.outdoor_c, conditions.hour_of_week
        self._duties = [
            conditions.duties.get(installation.name)
            or scheduled_duty(installation, outdoor_c, hours, conditions.demand_kw[..., column], step_s)
            for column, installation in enumerate(self._installations, len(plant.buildings))
        ]
        self._settings = [
            settings_of(installation, duty, damage, step_s, conditions.traits)
            for installation, duty in zip(self._installations, self._duties, strict=True)
        ]
        self._wanted: list[dict[Measure, np.ndarray]] = []

    def alone(self) -> dict[str, np.ndarray]:
        """By sensor, (episode, row), with their duties' supply as the boundary and any flow to be had."""
        by_sensor: dict[str, np.ndarray] = {}
        for installation, settings, duty in zip(
            self._installations, self._settings, self._duties, strict=True
        ):
            values = settle(installation, settings, duty.primary_c) | {OUTDOOR: duty.outdoor_c}
            by_sensor |= {name: values[at] for at, names in installation.sensors.items() for name in names}
        return by_sensor

    def wanted_kg_s(self, row: int, supply_c: np.ndarray) -> np.ndarray:
        """The flows that they ask of a network at this supply. Both are (substation, episode)."""
        self._wanted, flows = [], np.empty_like(supply_c)
        for number, installation in enumerate(self._installations):
            self._wanted.append(settle(installation, self._settings[number].in_row(row), supply_c[number]))
            flows[number] = self._wanted[number][installation.name, "flow"]
        return flows

    def granted(self, row: int, flow_kg_s: np.ndarray) -> dict[Measure, np.ndarray]:
        """Where they settle at the flows that the network has granted since `wanted_kg_s`."""
        inside: dict[Measure, np.ndarray] = {}
        for number, installation in enumerate(self._installations):
            values, name = self._wanted[number], installation.name
            share = (flow_kg_s[number].clip(0) + NO_FLOW_KG_S) / (values[name, "flow"] + NO_FLOW_KG_S)
            if (share < ENOUGH).any():
                settings, supply_c = self._settings[number].in_row(row), values[name, "supply_temperature"]
                values = settle(installation, settings, supply_c, np.where(share < ENOUGH, share, 1.0))
            inside |= values
        return inside
