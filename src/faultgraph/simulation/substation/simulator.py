"""The simulator for substations that stand alone, with their primary supply as the boundary."""

from collections.abc import Mapping, Sequence

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.topology.installation import OUTDOOR, installations
from faultgraph.simulation.faults import Fault
from faultgraph.simulation.meters import Meters
from faultgraph.simulation.substation.damage import Damage, Traits, settings_of
from faultgraph.simulation.substation.duty import Duty
from faultgraph.simulation.substation.steady import settle


class SubstationSimulator:
    """Duties go by the substation's name. Each episode has any number of faults."""

    def __init__(self, plant: Plant, step_s: float) -> None:
        self.plant, self.step_s = plant, step_s
        self.installations = installations(plant)
        found = {
            sensor: (name, measure)
            for name, one in self.installations.items()
            for measure, sensors in one.sensors.items()
            for sensor in sensors
        }
        self._measures = {sensor: found[sensor] for sensor in plant.sensors if sensor in found}
        self.meters = Meters(plant, list(self._measures))

    def true_values(
        self, duties: Mapping[str, Duty], faults: Sequence[Sequence[Fault]], traits: Traits | None = None
    ) -> np.ndarray:
        """(episode, row, sensor) in inside units, as sound sensors would give them."""
        values = {}
        for name, one in self.installations.items():
            duty = duties[name]
            damage = Damage(self.plant, faults, duty.outdoor_c.shape[1])
            settings = settings_of(one, duty, damage, self.step_s, traits or Traits())
            values[name] = settle(one, settings, duty.primary_c) | {OUTDOOR: duty.outdoor_c}
        return np.stack([values[name][measure] for name, measure in self._measures.values()], axis=-1)
