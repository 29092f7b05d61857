"""Faults in episodes: how they are drawn, how they grow, and what a batch of them comes to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import FaultMode, Plant, build_network, fault_sites
from faultgraph.plant.faults import Effects, Mechanism
from faultgraph.plant.topology.installation import installations

LONGEST_GROWTH = 0.75  # of what is left of the episode, so that a slow fault is seen at its full size too


@dataclass(frozen=True)
class Fault:
    """It shows from row `onset`, grows evenly over `growth` rows, and stays. `FaultMode` defines severity."""

    name: str
    component: str | None
    severity: float
    onset: int
    growth: float = 1.0

    def progress(self, rows: int) -> np.ndarray:
        """How far it has grown in each row, from 0 to 1."""
        return np.clip((np.arange(rows) - self.onset + 1) / max(self.growth, 1.0), 0.0, 1.0)

    def event(self, rows: int) -> Event:
        return Event(self.onset, rows - 1, self.name, self.component)


# For each episode its fault, or several, or None
Faults = Sequence[Fault | Sequence[Fault] | None]


def simulated_sites(plant: Plant) -> dict[str, list[str]]:
    """The components where each fault with a mechanism can be simulated."""
    network, modes = build_network(plant), plant.fault_modes
    sensors = set(network.points).union(*(found.sensor_names for found in installations(plant).values()))
    sites: dict[str, list[str]] = {}
    for fault, component in fault_sites(plant, network):
        if modes[fault].like and (component in sensors or not modes[fault].mechanism.at_sensor):
            sites.setdefault(fault, []).append(component)
    return sites


def draw_fault(
    name: str, component: str | None, mode: FaultMode, rows: int, step_s: float, rng: np.random.Generator
) -> Fault:
    """A fault of random severity and growth, which begins in the second quarter of its episode."""
    low, high = mode.severity or (1.0, 1.0)
    severities = np.linspace(low, high, 1001)
    felt = severities[np.abs(severities) >= mode.least]
    if not felt.size:
        raise InputError(f'All severities of the fault "{name}" are below its `least`. Lower that.')
    onset = int(rng.integers(rows // 4, rows // 2, endpoint=True))
    severity, growth = float(rng.choice(felt)), 60 * rng.uniform(*mode.growth_min) / step_s
    severity = mode.mechanism.likely_severity(severity, float(felt[0]), float(felt[-1]), rng)
    return Fault(name, component, severity, onset, min(growth, LONGEST_GROWTH * (rows - onset)))


class Damage:
    """What the faults of a batch of episodes do to the plant, and to its sensors' readings."""

    def __init__(self, plant: Plant, faults: Faults, rows: int) -> None:
        self._plant, self.shape = plant, (len(faults), rows)
        modelled = {name: mode.mechanism for name, mode in plant.fault_modes.items() if mode.like}
        self.strikes: list[tuple[int, Fault, Mechanism]] = []  # each with its episode
        self.effects: dict[str, list[tuple[int, Effects]]] = defaultdict(list)  # by component, likewise
        for episode, given in enumerate(faults):
            for fault in [given] if isinstance(given, Fault) else given or ():
                if fault.name not in modelled:
                    raise InputError(
                        f'The plant has no model of the fault "{fault.name}". It has: {", ".join(modelled)}.'
                    )
                self.strikes.append((episode, fault, mechanism := modelled[fault.name]))
                if effects := mechanism.effects(fault.progress(rows), fault.severity):
                    self.effects[str(fault.component)].append((episode, effects))

    @property
    def struck_episodes(self) -> list[int]:
        """Those in which the plant itself runs otherwise, and not only a sensor."""
        return sorted({episode for strikes in self.effects.values() for episode, _ in strikes})

    def at(self, component: str) -> Effects:
        """The sum of the effects on a component, each as (episode, row)."""
        sums = [np.zeros(self.shape) for _ in Effects._fields]
        for episode, effects in self.effects.get(component, ()):
            for total, effect in zip(sums, effects, strict=True):
                if np.any(effect):
                    total[episode] += effect
        return Effects(*sums)

    def misread(self, sensors: Sequence[str], values: np.ndarray) -> np.ndarray:
        """The true `values`, (episode, row, sensor) in inside units, as the faulty sensors read them."""
        values = values.copy() if self.strikes else values
        for episode, fault, mechanism in self.strikes:
            if mechanism.at_sensor:
                by_sensor = dict(zip(sensors, values[episode].T, strict=True))
                progress = fault.progress(self.shape[1])
                mechanism.misread(self._plant, str(fault.component), by_sensor, progress, fault.severity)
        return values
